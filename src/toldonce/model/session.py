"""What is kept of a session between its hook calls, and the work that it sums up to. The field names are stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from toldonce.model.moments import MomentName
from toldonce.model.stored import from_known_keys
from toldonce.text.display import first_few

_MOST_FILES = 60
_MOST_SYMBOLS = 40
_GOAL_WORDS = 3  # a shorter prompt ("ok", "go on") states no goal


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
    """What the lessons' handlers need to tell a correction, a fix, or the agent's reaction to us."""

    request: str = ""  # what the user last asked for
    agent: str = ""  # the end of the agent's latest message, until the user answers it
    agent_at: str = ""
    caught_up: bool = False  # on what earlier sessions left to be learned
    under_way: bool = False  # something has happened besides the start
    at_work: bool = False  # the agent has used a tool since it last handed back
    hands_back: bool = False  # this client reports hand-backs
    interrupted: bool = False
    stopped: bool = False  # the agent has handed back, and nothing has happened since
    held: str = ""  # a hash of the command that was held last
    failing: list[dict[str, Any]] = field(default_factory=list)  # failures that await what fixes them


@dataclass(kw_only=True)
class SessionNotes:
    """The handlers' state. Text is redacted before it is put here."""

    briefed: bool = False
    prompts: list[str] = field(default_factory=list)  # the latest, cut short, newest last
    actions: list[int] = field(default_factory=list)  # hashes of those that were ranked since the latest prompt
    trail: Trail = field(default_factory=Trail)
    held: list[str] = field(default_factory=list)  # ids of the entries that have held a command
    nudges: dict[str, int] = field(default_factory=dict)  # how many of each kind were given
    waiting: list[str] = field(default_factory=list)  # context that no call could carry yet
    sent_back: bool = False  # the latest hand-back was answered by us, and did not reach the human
    turn: int = -1  # the index of the user's latest turn, as far as hooks have seen
    learning: LearningNotes = field(default_factory=LearningNotes)
    client: dict[str, Any] = field(default_factory=dict)  # the client's own, for `HookCall.catch_up`
    unknown: dict[str, Any] = field(default_factory=dict)  # a newer version's

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        notes = from_known_keys(cls, stored)
        notes.trail = from_known_keys(Trail, stored.get("trail", {}))
        notes.learning = from_known_keys(LearningNotes, stored.get("learning", {}))
        notes.unknown = {key: value for key, value in stored.items() if key not in cls.__dataclass_fields__}
        return notes

    def to_stored(self) -> dict[str, Any]:
        stored = vars(self) | {"trail": vars(self.trail), "learning": vars(self.learning)}
        del stored["unknown"]
        return self.unknown | stored

    def without_text(self) -> Self:
        """Return what a purge leaves. A field is dropped unless it is named here, so a new one cannot keep text."""
        flags: dict[str, Any] = {key: value for key, value in vars(self.learning).items() if isinstance(value, bool)}
        return type(self)(
            briefed=self.briefed,
            actions=self.actions,
            held=self.held,
            nudges=self.nudges,
            sent_back=self.sent_back,
            turn=self.turn,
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
    active: str  # the time of its latest hook call, which all that the call records shares as its id
    withheld: bool = False  # in the half of a trial that gets no deliveries
    epoch: int = 0  # how often its context was compacted or cleared
    notes: SessionNotes = field(default_factory=SessionNotes)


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


class Activity(NamedTuple):
    """One thing that a session did, kept until it becomes part of an episode."""

    number: int
    at: str
    kind: str
    detail: dict[str, Any]


@dataclass(kw_only=True)
class WorkingState:
    session: str
    started: str = ""
    ended: str = ""
    branch: str | None = None
    goal: str | None = None
    latest: str | None = None  # the last request, when it is not the goal
    files: dict[str, list[int]] = field(default_factory=dict)  # lines added and removed
    symbols: list[str] = field(default_factory=list)
    question: str | None = None  # handed back and not answered

    @classmethod
    def of(cls, session: str, activity: Sequence[tuple[int, str, str, dict[str, Any]]]) -> Self:
        state = cls(session=session)
        for _, at, kind, detail in activity:
            state.started, state.ended = state.started or at, at
            state.branch = detail.get("branch", state.branch)
            state._add(kind, detail)
        return state

    @property
    def is_work(self) -> bool:
        """Whether anything is in flight. A question that was asked and answered leaves nothing."""
        return bool(self.files or (self.goal and self.question))

    def summary(self) -> list[str]:
        """Return the goal, then a sentence for each thing that is known."""
        changed = [f"{path} (+{added} -{removed})" for path, (added, removed) in self.files.items()]
        sentences = [
            f'the user asked "{self.goal}"' + (f', then "{self.latest}"' if self.latest else "")
            if self.goal
            else "work with no stated goal",
            changed and f"Changed: {first_few(changed, 6)}.",
            self.question and f'Left open: "{self.question}"',
        ]
        return [sentence for sentence in sentences if isinstance(sentence, str)]

    def _add(self, kind: str, detail: dict[str, Any]) -> None:
        if kind == "prompt":
            self.question = None
            if len(detail["text"].split()) >= _GOAL_WORDS or len(detail["text"]) > 12:
                self.goal, self.latest = (self.goal, detail["text"]) if self.goal else (detail["text"], None)
        elif kind == "edit" and (detail["path"] in self.files or len(self.files) < _MOST_FILES):
            added, removed = self.files.get(detail["path"], (0, 0))
            self.files[detail["path"]] = [added + detail["added"], removed + detail["removed"]]
            self.symbols = list(dict.fromkeys(self.symbols + detail["symbols"]))[:_MOST_SYMBOLS]
        elif kind == "question":
            self.question = detail["text"]
