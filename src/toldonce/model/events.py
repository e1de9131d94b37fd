"""The events of an agent's session and our reply to them, in a form that is the same for every client."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal


def _require_text(value: object) -> None:
    """Refuse a payload's value of another type while it is parsed, before any handler meets it."""
    if not isinstance(value, str):
        raise TypeError(f"Expected text, not {type(value).__name__}.")


@dataclass(frozen=True, kw_only=True)
class Session:
    client: str
    id: str  # the client's own
    folder: str  # the agent's working directory; empty when the client does not say
    agent: str | None = None  # set inside a subagent
    agent_type: str | None = None
    transcript: str | None = None
    tools: bool = True  # false for a chat model, which cannot be asked to call ours
    is_scripted: bool = False  # a program sends its prompts: they are served like any, but are not the person's word
    is_new: bool | None = None  # whether its context is still empty, from a client that reports no start
    process: str | None = None  # the id of the client's process, which may hold one session after another
    version: int | None = None  # the client's major version, where versions behave differently

    def __post_init__(self) -> None:
        _require_text(self.folder)

    @property
    def key(self) -> str:
        """Return the session's unique name. A subagent has a context of its own, so it counts as a session."""
        key = f"{self.client}:{self.id}" + (f"/{self.agent}" if self.agent else "")
        return key.encode(errors="replace").decode()  # JSON can carry half a surrogate pair, and the store cannot

    @property
    def parent_key(self) -> str:
        """Return the key of a subagent's parent, or else the session's own."""
        return replace(self, agent=None).key


@dataclass(frozen=True)
class Started:
    source: Literal["startup", "resume", "clear", "compact", "subagent"] = "startup"
    lost_briefing: bool = field(default=False, compare=False)  # a resumed context lacks what hooks had added to it


@dataclass(frozen=True)
class RulesLoaded:
    """The client has put a rules file before its model. This may be reported before the start, or after a prompt."""

    path: str
    at_start: bool = False

    def __post_init__(self) -> None:
        _require_text(self.path)


@dataclass(frozen=True)
class Prompted:
    text: str
    by_human: bool = True
    has_private: bool = False  # a `<private>` span was taken out of the text
    from_teammate: str = ""  # what another agent of the team says in it, which steers the work as a request does


@dataclass(frozen=True)
class Answered:
    """The human has answered the agent's question tool."""

    has_private: bool = False


@dataclass(frozen=True)
class CommandProposed:
    """A shell line is about to run."""

    command: str
    folder: str = ""  # where it starts, if the call names another than the session's
    is_powershell: bool = False

    def __post_init__(self) -> None:
        _require_text(self.command)


@dataclass(frozen=True)
class CommandRan:
    command: str
    output: str = ""
    failed: bool = False
    folder: str = ""
    is_powershell: bool = False


@dataclass(frozen=True)
class ToolProposed:
    """A tool is about to be called. It comes before the events that say what a known tool does."""

    name: str  # an MCP tool's is `mcp__SERVER__TOOL` in every client
    arguments: Any = None  # plain JSON
    other_names: tuple[str, ...] = field(default=(), compare=False)  # what other clients call this tool


@dataclass(frozen=True)
class FileTouched:
    """A file is read or edited."""

    path: str  # absolute, or from the session's folder
    edits: bool = False
    text: str = ""  # what is being written, with any unchanged lines that anchor it
    added: int = 0  # a count of lines
    removed: int = 0
    done: bool = False  # false before the tool has run
    # Without line endings. A line that stays or only moves is in neither.
    added_lines: tuple[str, ...] = ()
    removed_lines: tuple[str, ...] = ()
    is_new: bool | None = None  # whether the call makes the file; None if that is not known
    deletes: bool = False  # also where the file is moved away
    # The file's whole text, with line feeds, where it is known. Of a new file that was moved here, both are its text.
    before: str | None = None
    after: str | None = None


@dataclass(frozen=True)
class HandingBack:
    """The agent ends its turn, or is about to ask the human through a question tool."""

    text: str
    through_tool: bool = False
    continued: bool = False  # a hook has already sent it back to work in this turn
    awaits_subagent: bool = False  # it only waits for one that works in the background


@dataclass(frozen=True)
class Interrupted:
    """The human stopped the agent, or refused a tool call."""


@dataclass(frozen=True)
class Compacting:
    """The context is about to be summarised."""


@dataclass(frozen=True)
class Compacted:
    """The context was summarised. A client that also sends `Started("compact")` sets `restarts`."""

    summary: str | None = None
    restarts: bool = False


@dataclass(frozen=True)
class Ended:
    """The session is over."""


Event = (
    Started
    | RulesLoaded
    | Prompted
    | Answered
    | CommandProposed
    | CommandRan
    | ToolProposed
    | FileTouched
    | HandingBack
    | Interrupted
    | Compacting
    | Compacted
    | Ended
)


@dataclass(frozen=True, kw_only=True)
class HookCall:
    """One call of a client's hook."""

    session: Session
    events: list[Event]
    name: str = ""  # the client's own name for the event
    # Whether context in the reply reaches the model. If not, it waits for a call where it does.
    carries_context: bool = True
    briefs_at_start: bool = True  # if not, the session is briefed with its next prompt
    limit: int = 9000  # UTF-8 bytes of context that the client passes whole
    can_ask: bool = False  # whether the client can safely ask the human to allow this tool call
    notifies: bool = True  # whether a notice in the reply reaches the human
    fingerprint: int | None = None  # the same in each call, where a client runs several of our hooks for one event
    notifies_later: bool = False  # if not, whether it should wait for a call at which it does
    # Returns the events that show only by comparison with earlier calls, and come before `events`. It is given the
    # notes that the session keeps for the client, and may change them.
    infer_events: Callable[[dict[str, Any]], list[Event]] | None = None

    @property
    def main_events(self) -> list[Event]:
        """The events, without the call of a tool if another tells what that call does."""
        return [event for event in self.events if not isinstance(event, ToolProposed)] or list(self.events)


@dataclass(kw_only=True)
class Reply:
    context: list[str] = field(default_factory=list)  # paragraphs for the model
    hold: str | None = None  # refuse the tool call, for this reason
    asks: bool = False  # let the human decide on the held call, where `HookCall.can_ask`
    is_firm: bool = False  # the hold is given every time
    objection: str | None = None  # to a tool call that has already run
    continuation: str | None = None  # do not end the turn, and tell the model this
    summary_request: str | None = None  # for the summariser, before a compaction
    notice: str | None = None  # for the human alone
    stop_notice: str | None = None  # joins it, unless the stop is dropped as a repeat

    @property
    def text(self) -> str:
        return "\n\n".join(self.context)


# Every text that we put before a model starts with this, so that ingest never learns it back.
PREFIX = "[toldonce]"
