"""An entry: its versioned content, and what this copy of the memory knows about it."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

WrittenKind = Literal[
    "rule", "rejection", "gotcha", "decision", "hypothesis", "task", "observation", "goal", "question", "document",
    "chain",
]  # fmt: skip
RecordedKind = Literal["turn", "episode", "correction", "failure", "lesson"]
Kind = Literal[WrittenKind, RecordedKind]
Status = Literal["active", "replaced", "archived", "candidate"]
Scope = Literal["project", "global"]
Layer = Literal["core", "hot", "warm", "cold"]
Progress = Literal["open", "doing", "done", "dropped"]
Verdict = Literal["open", "confirmed", "disproven"]
Actor = Literal["person", "agent", "toldonce"]

WRITTEN_KINDS: tuple[WrittenKind, ...] = get_args(WrittenKind)
RECORDED_KINDS: tuple[RecordedKind, ...] = get_args(RecordedKind)

# The id and the name of the project that holds every entry of global scope.
GLOBAL = "global"


@dataclass(frozen=True, kw_only=True)
class Content:
    """What a version holds. It travels with exports and packs."""

    kind: Kind
    text: str
    name: str = ""  # made from the text when empty
    status: Status = "active"
    why: str | None = None
    how: str | None = None
    tags: list[str] = field(default_factory=list)
    weight: float = 0.5
    pinned: bool = False
    scope: Scope = "project"
    happened: str | None = None
    remind_from: str | None = None
    remind_days: int | None = None
    when: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    forbids: list[str] = field(default_factory=list)
    verdict: Verdict | None = None
    evidence: str | None = None
    progress: Progress | None = None
    due: str | None = None
    taken_by: str | None = None  # who is doing a task
    answer: str | None = None
    steps: list[str] = field(default_factory=list)  # a chain's names, as `step_ids` were called when it was saved
    step_ids: list[str] = field(default_factory=list)
    source: dict[str, Any] | None = None  # {"conversation", "turn"} when recorded, {"file", ...} when imported
    commit: str | None = None
    branch: str | None = None
    details: dict[str, Any] = field(default_factory=dict)  # plain JSON, under a key for each feature


CONTENT_FIELDS = tuple(each.name for each in fields(Content))
CONTENT_DEFAULTS = {**vars(Content(kind="turn", text="")), "kind": None}  # a kind is never left unsaid
CUE_FIELDS = ("when", "paths", "commands", "forbids")
LIST_FIELDS = ("tags", *CUE_FIELDS)  # lists whose items stand each for itself, unlike a chain's steps


@dataclass(frozen=True, kw_only=True)
class Entry(Content):
    """An entry at one of its versions."""

    id: str
    project: str
    version: int
    version_id: str
    author: Actor  # who first wrote it
    origin: str | None  # the memory that this version came from; None for this one
    created: str
    updated: str
    # Local and unversioned:
    layer: Layer = "hot"
    stale: str | None = None  # why the repository seems to have outdated it
    accepted: bool = True  # false while another person's entry may neither be pinned nor hold a command

    @property
    def is_open_task(self) -> bool:
        return self.progress in ("open", "doing")

    def content(self) -> Content:
        return Content(**{name: getattr(self, name) for name in CONTENT_FIELDS})


@dataclass(frozen=True, kw_only=True)
class Hit(Entry):
    """An entry that a search found."""

    score: float


@dataclass(frozen=True, kw_only=True)
class Version:
    """One immutable step of an entry's history. Several parents make it a merge."""

    id: str
    entry: str
    version: int  # one more than its highest parent's
    parents: list[str]
    author: Actor
    origin: str | None
    recorded: str
    note: str | None  # why the change was made
    content: Content
