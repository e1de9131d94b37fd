"""A conversation's steps, in a form that is the same for every client: turns, and what was done between them."""

from dataclasses import dataclass, field
from typing import Literal

Role = Literal["human", "agent"]
Outcome = Literal["ok", "failed", "held", "refused"]  # a hook or a permission rule holds a call; the human refuses one
# Neither a step that was rewound or edited away, nor a fork's copy of its parent's step, is kept.
Standing = Literal["own", "withdrawn", "copied"]
# write: the transcript does not tell whether the file was there.
Deed = Literal["call", "read", "create", "change", "write", "delete"]
SCRIPTED = "scripted"  # the tag of a prompt that a program sent in the human's role


@dataclass(frozen=True, kw_only=True)
class Conversation:
    id: str  # the client's own session id, or the chat's
    client: str = "chat"
    folder: str | None = None  # where the agent was started
    started: str = ""
    origin: str | None = None  # the memory that it came from; None for this one
    is_named: bool = True  # false for a chat or an event without an id, which is known by what it holds
    # For a client that deletes the messages that were taken back: the times of all that are left.
    message_times: frozenset[str] = field(default=frozenset(), compare=False)


@dataclass(frozen=True, kw_only=True)
class Turn:
    """What the human typed, or what the agent said to them."""

    index: int  # in a chat, its place among the messages; in a transcript, among the turns
    role: Role
    text: str
    at: str = ""  # a step without a time gets one when it is recorded
    speaker: str | None = None
    # `asks` or `offers` on an agent's turn that hands back; `mid-turn` on what the human typed while the agent worked;
    # `refusal` on their reason for refusing a tool call; `answer` on their answer in a question tool; `SCRIPTED`.
    tags: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    """A shell command with any outcome, or a call of another tool that did not succeed."""

    tool: str
    outcome: Outcome
    command: str | None = None
    path: str | None = None
    output: str = ""  # empty when it went well
    at: str = ""
    folder: str | None = None  # where a command began, if not where the conversation started
    branch: str | None = None


@dataclass(frozen=True, kw_only=True)
class Action:
    """A successful call of a tool other than the shell, or one file of it. It is kept only to replay checks on."""

    tool: str
    how: Deed = "call"
    path: str | None = None  # absolute, where the transcript tells
    added: str = ""  # lines
    removed: str = ""
    branch: str | None = None
    at: str = ""


@dataclass(frozen=True, kw_only=True)
class Interruption:
    """The human stopped the agent."""

    at: str = ""


@dataclass(frozen=True, kw_only=True)
class ReportedEvent:
    """A failure or a correction that another program reports. The manual calls it an event."""

    text: str
    kind: Literal["failure", "correction"] = "failure"
    command: str | None = None
    expected: str | None = None
    fix: str | None = None  # what then worked
    at: str = ""


Step = Turn | ToolCall | Action | Interruption | ReportedEvent


@dataclass(frozen=True)
class Aside:
    """A step that is not simply the next one of its conversation."""

    step: Step
    folder: str | None = None  # where it happened, if not where the conversation started
    standing: Standing = "own"
    span: tuple[str, str] | None = None  # the earliest and latest time that it may have, if its own is only rough


def is_persons(step: Step) -> bool:
    """Return whether the step is words that a person typed."""
    return isinstance(step, Turn) and step.role == "human" and SCRIPTED not in step.tags
