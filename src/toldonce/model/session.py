"""What is kept of a session between its hook calls. The field names are stored."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self, TypedDict

from toldonce.model.moments import MomentName
from toldonce.model.stored import from_known_keys, keeping_unknown_keys


@dataclass(kw_only=True)
class Trail:
    """What ranking keeps of the actions since the latest prompt."""

    actions: int = 0
    terms: list[str] = field(default_factory=list)
    # By an entry's number in the index: how well a path cue and a command cue matched, each from 0 to 1.
    cued: dict[str, list[float]] = field(default_factory=dict)

    def clear(self) -> None:
        self.actions, self.terms, self.cued = 0, [], {}


@dataclass(kw_only=True)
class LearningNotes:
    """What the lessons' handlers need to tell a correction or a fix."""

    request: str = ""  # what the user last asked for
    agent: str = ""  # the end of the agent's latest message, until the user answers it
    agent_at: str = ""
    caught_up: bool = False  # on what earlier sessions left to be learned
    under_way: bool = False  # something has happened besides the start
    at_work: bool = False  # the agent has used a tool since it last handed back
    hands_back: bool = False  # this client reports hand-backs
    interrupted: bool = False
    failing: list[dict[str, Any]] = field(default_factory=list)  # failures that await what fixes them


@dataclass(kw_only=True)
class LoadedRules:
    """What the client has put into the present context by itself. It holds paths and checksums, and no text."""

    folder: str = ""  # where the client was started
    # By id, a checksum of the words with which each entry was loaded; and by path, a length and a checksum.
    entries: dict[str, int] = field(default_factory=dict)
    files: dict[str, list[int]] = field(default_factory=dict)
    # The same for what only the client's rules of discovery speak for, until the transcript confirms it or not.
    expected: dict[str, int] = field(default_factory=dict)
    expected_files: dict[str, list[int]] = field(default_factory=dict)
    is_confirmed: bool = False
    offset: int = 0  # how far the transcript was read
    lessons: list[int] = field(default_factory=list)  # checksums of the rendered lines of which there is evidence
    sequence: int = 0  # of the store, when its entries were last compared
    discovery: int = 0  # a checksum of the paths that were found at the start
    reported: list[str] = field(default_factory=list)  # the paths that the client named at the start

    @property
    def ids(self) -> set[str]:
        return self.entries.keys() | self.expected.keys()


class Proposed(TypedDict):
    """An action that was let through, until the client reports it done."""

    key: int
    at: int
    facts: list[list[Any]]  # what it will add to the session's work
    asked: list[str]  # the tickets of the breaches that the person was asked to allow


@dataclass(kw_only=True)
class SessionNotes:
    """The handlers' state. Text is redacted before it is put here."""

    briefed: bool = False
    handed_over: bool = False  # the present context has been told of the work in flight
    prompts: list[str] = field(default_factory=list)  # the latest, cut short, newest last
    actions: list[int] = field(default_factory=list)  # hashes of those that were ranked since the latest prompt
    trail: Trail = field(default_factory=Trail)
    told: int = 0  # how many entries ranking has put into the present context
    sequence: int | None = None  # of the store, when the entries that the context holds were last compared with it
    recalled: list[str] = field(default_factory=list)  # the ids of the dead ends that it was pointed back to
    withdrawn: list[str] = field(default_factory=list)  # the ids of those that it was told no longer hold
    # The ids of entries that an exception keeps back until the next request: one for its prompt, and one for an action.
    not_this_turn: list[str] = field(default_factory=list)
    not_this_work: list[str] = field(default_factory=list)
    # Of checks. A ticket names one breach, and a key one check:
    held: list[str] = field(default_factory=list)  # the tickets that the agent was told of
    overridden: list[str] = field(default_factory=list)  # those that it went on with
    unanswered: list[str] = field(default_factory=list)  # keys whose latest hold was not overridden
    streaks: dict[str, int] = field(default_factory=dict)  # overrides in a row, by key
    quiet: list[str] = field(default_factory=list)  # keys that were overridden too often
    put_off: list[str] = field(default_factory=list)  # keys that were finished past, and now wait for the commit
    owed: list[str] = field(default_factory=list)  # keys whose step a question or a subagent kept from a finish
    round: int = 0  # how many turns the agent has finished
    finished: int = 0  # when the agent last finished, in microseconds
    proposed: list[Proposed] = field(default_factory=list)
    turn_began: int = 0  # in microseconds
    continued: bool = False  # a check has sent the agent back in this turn
    nudges: dict[str, int] = field(default_factory=dict)  # how many of each kind were given
    waiting: list[str] = field(default_factory=list)  # context that no call could carry yet
    waiting_notice: str = ""  # the same, of lines for the person
    unpassed: list[int] = field(default_factory=list)  # hashes of the gists of commands that failed, until they pass
    turn: int = -1  # the index of the user's latest turn, as far as hooks have seen
    folders: list[str] = field(default_factory=list)  # where it worked before it moved on, for the purge of a project
    places: list[str] = field(
        default_factory=list
    )  # where the person has spoken, the latest last; see `history.places`
    # Its context holds nothing private, paused or purged, so what the agent says may be kept. See `calls.exposure`.
    is_clean: bool = False
    began_clean: bool = False
    open_names: list[int] = field(default_factory=list)  # hashes of paths and branches that no withheld text gave it
    learning: LearningNotes = field(default_factory=LearningNotes)
    loaded: LoadedRules = field(default_factory=LoadedRules)
    process: str | None = None  # the id of the client's process, by which its MCP server finds the session
    answered: list[int] = field(default_factory=list)  # the fingerprints of the latest calls
    awaits_start: bool = False  # its client has only reported loaded files so far
    client: dict[str, Any] = field(default_factory=dict)  # the client's own, for `HookCall.infer_events`
    unknown: dict[str, Any] = field(default_factory=dict)  # a newer version's

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        notes = keeping_unknown_keys(cls, stored)
        notes.trail = from_known_keys(Trail, stored.get("trail", {}))
        notes.learning = from_known_keys(LearningNotes, stored.get("learning", {}))
        notes.loaded = from_known_keys(LoadedRules, stored.get("loaded", {}))
        return notes

    def to_stored(self) -> dict[str, Any]:
        stored = vars(self) | {"trail": vars(self.trail), "learning": vars(self.learning), "loaded": vars(self.loaded)}
        del stored["unknown"]
        return self.unknown | stored

    def with_changes(self, before: Self, after: Self) -> Self:
        """Return these notes with what another writer changed from `before` to `after`: a three-way merge."""
        merged, old = self.to_stored(), before.to_stored()
        for name, new in after.to_stored().items():
            was, now = old.get(name), merged.get(name)
            if isinstance(new, list) and isinstance(was, list) and isinstance(now, list):
                kept = [item for item in now if item in new or item not in was]
                merged[name] = kept + [item for item in new if item not in was and item not in now]
            elif isinstance(new, dict) and isinstance(was, dict) and isinstance(now, dict):
                merged[name] = now | {key: value for key, value in new.items() if value != was.get(key)}
            elif new != was:
                merged[name] = new
        return self.from_stored(merged)

    def without_text(self) -> Self:
        """Return what a purge leaves. A field is dropped unless it is named here, so a new one cannot keep text."""
        flags: dict[str, Any] = {key: value for key, value in vars(self.learning).items() if isinstance(value, bool)}
        return type(self)(
            briefed=self.briefed,
            handed_over=self.handed_over,
            actions=self.actions,
            not_this_turn=self.not_this_turn,
            not_this_work=self.not_this_work,
            held=self.held,
            overridden=self.overridden,
            quiet=self.quiet,
            put_off=self.put_off,
            owed=self.owed,
            round=self.round,
            finished=self.finished,
            turn_began=self.turn_began,
            continued=self.continued,
            nudges=self.nudges,
            turn=self.turn,
            folders=self.folders,
            places=self.places,
            began_clean=self.began_clean,
            process=self.process,
            learning=LearningNotes(**flags),
            client={key: number for key, number in self.client.items() if isinstance(number, int)},
        )


@dataclass(kw_only=True)
class SessionState:
    key: str
    client: str
    project: str | None
    folder: str
    transcript: str | None
    started: str
    active: str  # when its latest hook call began. All rows of one call have this time, which ties them together
    withheld: bool = False  # in the half of a trial that gets no deliveries
    epoch: int = 0  # how often its context was compacted or cleared
    notes: SessionNotes = field(default_factory=SessionNotes)


@dataclass(frozen=True)
class Trigger:
    """What brought a delivery."""

    kind: Literal["prompt", "file", "command", "tool", "message"]  # a message is the agent's, at the end of its turn
    text: str  # empty if it may not be kept
    folder: str = ""  # the place that the text belongs to


@dataclass(frozen=True, kw_only=True)
class Delivery:
    session: str
    epoch: int
    at: str
    moment: MomentName
    entry: str | None  # None for a nudge
    name: str  # the entry's, or the kind of nudge
    why: str
    characters: int
    withheld: bool = False
    trigger: Trigger | None = None


class Activity(NamedTuple):
    """One thing that a session did, kept until it becomes part of an episode."""

    number: int
    at: str
    kind: str
    detail: dict[str, Any]


def conversation_of(session_key: str) -> str:
    """Return the client's own id of a session, which is its conversation's."""
    return session_key.partition(":")[2]
