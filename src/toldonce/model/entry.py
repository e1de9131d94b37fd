"""An entry: its versioned content, and what this copy of the memory knows about it."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple, get_args

from toldonce.model import times
from toldonce.model.checks import Check, Enforce
from toldonce.text.globs import alternatives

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
Verdict = Literal["open", "confirmed", "disproven", "inconclusive"]
Actor = Literal["person", "agent", "toldonce"]

WRITTEN_KINDS: tuple[WrittenKind, ...] = get_args(WrittenKind)
RECORDED_KINDS: tuple[RecordedKind, ...] = get_args(RecordedKind)

# The id and the name of the project that holds every entry of global scope.
GLOBAL = "global"
UNCLAIMED = "nobody since the handoff"  # as `taken_by`
REPOSITORY = "the repository"  # the origin of an entry that mirrors a file of `.toldonce/`
LESSON_KEY = "learning"  # in an entry's details


class FieldSpec(NamedTuple):
    """How a field of `Content` is treated. Validation, merging, search, wording, pages and forms all read this."""

    # note: prose beside the text. cue: a list that says when the entry applies. tags: any other list of single items.
    role: Literal["note", "cue", "tags"]
    label: str  # its title for people and models
    hint: str = ""  # how to fill it in, for forms
    kind: str | None = None  # forms offer it only for this kind of entry, unless it is filled
    embedded: bool = False  # whether a note is embedded with the text; its words are always indexed
    # What a cue is compared with: the meaning of a prompt, a file's path, or a command.
    matches: Literal["prompt", "path", "command"] | None = None


def _note(label: str, *, kind: str | None = None, embedded: bool = False) -> Any:
    return field(default=None, metadata={"spec": FieldSpec("note", label, kind=kind, embedded=embedded)})


def _cues(label: str, matches: Literal["prompt", "path", "command"], hint: str = "") -> Any:
    return field(default_factory=list, metadata={"spec": FieldSpec("cue", label, hint, matches=matches)})


@dataclass(frozen=True, kw_only=True)
class Content:
    """What a version holds. It travels with exports and packs. This class is the one table of an entry's fields."""

    kind: Kind
    text: str
    name: str = ""  # made from the text when empty
    status: Status = "active"
    why: str | None = _note("Why", embedded=True)
    how: str | None = _note("How")
    tags: list[str] = field(default_factory=list, metadata={"spec": FieldSpec("tags", "Tags")})
    weight: float = 0.5
    pinned: bool = False
    scope: Scope = "project"
    happened: str | None = None
    remind_from: str | None = None
    remind_days: int | None = None
    when: list[str] = _cues("Situations", "prompt", "as you would type them")
    paths: list[str] = _cues("Files", "path", "such as docs/ or *.sql")
    commands: list[str] = _cues("Commands it bears on", "command")
    forbids: list[str] = _cues("Commands it forbids", "command", "these are held")
    checks: list[dict[str, Any]] = field(default_factory=list)  # see `model.checks`
    enforce: Enforce = "hold"  # what happens at a breach
    until: str | None = None  # its last day in force
    branches: list[str] = field(default_factory=list)  # globs of the git branches on which it is in force
    verdict: Verdict | None = None
    evidence: str | None = _note("Evidence", kind="hypothesis")  # see `model.evidence`
    progress: Progress | None = None  # a goal has one only once it is done or dropped
    due: str | None = None
    taken_by: str | None = None  # who is doing a task
    answer: str | None = _note("Answer", kind="question", embedded=True)
    steps: list[str] = field(default_factory=list)  # a chain's names, as `step_ids` were called when it was saved
    step_ids: list[str] = field(default_factory=list)
    source: dict[str, Any] | None = None  # {"conversation", "turn"} when recorded, {"file", ...} when imported
    commit: str | None = None
    branch: str | None = None
    details: dict[str, Any] = field(default_factory=dict)  # plain JSON, under a key for each feature
    unknown: dict[str, Any] = field(default_factory=dict)  # fields of a newer version, kept and passed on as they are

    @property
    def notes(self) -> dict[str, str]:
        """The notes that are filled, by field name, in the order in which they are shown."""
        return {name: note for name in NOTE_FIELDS if (note := getattr(self, name))}

    @property
    def is_closed(self) -> bool:
        """Whether it is a task or a goal that is done or dropped."""
        return self.progress in ("done", "dropped")

    def cues(self, matches: Literal["prompt", "path", "command"]) -> list[str]:
        """Return the cues of every field that is compared with that."""
        return [cue for name in CUE_FIELDS if FIELDS[name].matches == matches for cue in getattr(self, name)]


CONTENT_FIELDS = tuple(column.name for column in fields(Content))
CONTENT_DEFAULTS = {**vars(Content(kind="turn", text="")), "kind": None}  # a kind is never left unsaid
FIELDS: dict[str, FieldSpec] = {column.name: column.metadata["spec"] for column in fields(Content) if column.metadata}
NOTE_FIELDS = tuple(name for name, spec in FIELDS.items() if spec.role == "note")
CUE_FIELDS = tuple(name for name, spec in FIELDS.items() if spec.role == "cue")
# Lists whose items each stand alone, unlike a chain's steps.
LIST_FIELDS = tuple(name for name, spec in FIELDS.items() if spec.role != "note")
# Lists that are merged item by item when two edits meet.
MERGED_LISTS = (*LIST_FIELDS, "checks", "branches")
# What is checked, how, and where and for how long the entry holds. The first release has none of these.
CHECK_FIELDS = ("checks", "enforce", "until", "branches")
# The kinds that have each state.
STATE_FIELDS = {"progress": ("task", "goal"), "verdict": ("hypothesis",)}
_STORED_FIELDS = frozenset(CONTENT_FIELDS) - {"unknown"}


def to_stored(content: Content) -> dict[str, Any]:
    """Return content as the JSON object that is stored and sent: no defaults, and unknown fields beside the rest."""
    values = {name: getattr(content, name) for name in CONTENT_FIELDS if name in _STORED_FIELDS}
    return content.unknown | {name: value for name, value in values.items() if value != CONTENT_DEFAULTS[name]}


def check_fields(content: Content) -> dict[str, Any]:
    """Return those of `CHECK_FIELDS` that are set."""
    return {name: value for name in CHECK_FIELDS if (value := getattr(content, name)) != CONTENT_DEFAULTS[name]}


def from_stored(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of `Content` for a stored or received object, which a newer version may have written."""
    if _STORED_FIELDS.issuperset(stored):
        return stored
    known = {name: value for name, value in stored.items() if name in _STORED_FIELDS}
    return known | {"unknown": {name: value for name, value in stored.items() if name not in known}}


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
    accepted: bool = True  # false while another person's entry may neither be pinned nor check anything

    @property
    def is_open_task(self) -> bool:
        return self.progress in ("open", "doing")

    def content(self) -> Content:
        return Content(**{name: getattr(self, name) for name in CONTENT_FIELDS})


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


def is_in_force(entry: Content) -> bool:
    """Return whether an entry may be delivered unasked today. Its `branches` are for `is_on_branch`."""
    has_ended = entry.is_closed or has_expired(entry) or is_unproven(entry)
    return entry.status == "active" and not has_ended and not (entry.remind_from and entry.remind_from > times.today())


def is_lacking(entry: Entry, lacking: Container[str]) -> bool:
    """Return whether a checkout's files leave it out. An imported block stands whatever its file says."""
    is_imported = "file" in (entry.source or {})
    return entry.id in lacking and not (entry.enforce == "block" and is_imported)


def file_of(entry: Entry) -> str:
    """Return the path of the file that a repository's entry mirrors."""
    return str((entry.source or {}).get("rule_file"))


def is_unproven(entry: Content) -> bool:
    """Return whether it is a lesson that has not recurred, or one of a failure with no remedy, and nobody chose it."""
    if entry.kind != "lesson" or entry.pinned or entry.scope == "global":
        return False
    details = entry.details.get(LESSON_KEY)
    lesson = details if isinstance(details, dict) else {}
    sessions, needs = lesson.get("sessions"), lesson.get("needs", 2)
    has_recurred = isinstance(sessions, int) and isinstance(needs, int) and sessions >= needs
    return not (has_recurred and (lesson.get("quotes") or lesson.get("worked")))


def has_expired(entry: Content) -> bool:
    return entry.until is not None and entry.until < times.today()


def is_on_branch(globs: Sequence[str], branch: str | None) -> bool:
    """Return whether the globs take in the branch. With no globs any does; with no branch, none.

    `*` also matches a slash, `release/` is all below it, and a later `!glob` takes a branch out again.
    """
    if not globs or branch is None:
        return not globs
    is_in = globs[0].startswith("!")
    for glob in globs:
        choices = (choice + "*" * choice.endswith("/") for choice in alternatives(glob.removeprefix("!")))
        if any(fnmatchcase(branch, choice) for choice in choices):
            is_in = not glob.startswith("!")
    return is_in


def checks_of(content: Content) -> list[Check]:
    """Return the checks that this version can read. `forbids` is the short spelling of a plain `never_run`."""
    stored = [{"never_run": content.forbids}] if content.forbids else []
    return list(filter(None, map(Check.from_stored, [*stored, *content.checks])))


def quotes_the_user(entry: Content) -> bool:
    """Return whether a lesson may hold the user's own words, as all do but those about a failure."""
    details = entry.details.get(LESSON_KEY)
    return not (isinstance(details, dict) and details.get("of") == "failure")


def is_learned(entry: Content) -> bool:
    """Return whether a model drew it from the user's words, through `learn`."""
    return bool(entry.source and entry.source.get("learned"))


def has_faded(entry: Content) -> bool:
    """Return whether it is a lesson that was archived for lack of use, and not by a veto."""
    details = entry.details.get(LESSON_KEY)
    return entry.kind == "lesson" and isinstance(details, dict) and details.get("faded") is True
