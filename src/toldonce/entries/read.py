"""The operations that read entries: read, list and the task board. Searching is in `recall`."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Annotated, Literal

from toldonce.calls.caller import Caller
from toldonce.calls.plans import blocked_by, plan_of
from toldonce.entries.why import Story, story_of
from toldonce.errors import NotFound
from toldonce.history.turns import Turns
from toldonce.model import times, wording
from toldonce.model.chain import reversed_ending
from toldonce.model.entry import (
    CUE_FIELDS,
    NOTE_FIELDS,
    RECORDED_KINDS,
    Entry,
    Kind,
    Progress,
    Status,
    Version,
    has_expired,
    is_lacking,
)
from toldonce.model.link import Link, LinkType
from toldonce.model.not_here import NotHere
from toldonce.store.graph.erased import former_wordings
from toldonce.text.display import clip, counted

_TEXT_PAGE = 12_000
_MOST_LINKS_SHOWN = 40
_MOST_FURTHER = 10
_STEP_CHARACTERS = 240
_READ_BACKWARDS = {
    "grew_from": "led to",
    "replaces": "replaced by",
    "disproves": "disproved by",
    "confirms": "confirmed by",
    "blocks": "blocked by",
    "part_of": "has part",
    "contradicts": "contradicted by",
}
_SOURCE_KEYS = ("file", "rule_file", "conversation", "turn")
_SHOWN_FIELDS = (*NOTE_FIELDS, *CUE_FIELDS, "tags", "remind_from", "until", "branches")
_DONE_SHOWN = 15


@dataclass(frozen=True)
class Neighbour:
    """A link as seen from one of its ends."""

    type: LinkType
    direction: Literal["out", "in"]
    name: str  # of the entry at the other end, as `project/name` if that is elsewhere
    source: str
    to: str
    weight: float
    id: str
    status: Status
    text: str


@dataclass(frozen=True)
class EntryDetail:
    entry: Entry
    links: list[Neighbour]
    history: list[Version]
    steps: list[Entry]
    doubts: list[str]  # names of what it rested on and no longer stands
    offset: int = 0
    exceptions: list[NotHere] = field(default_factory=list)
    story: Story | None = None  # as `why` tells it
    is_lacking: bool = False  # it was imported, and this checkout's files do not have it

    def render(self) -> str:
        entry = self.entry
        lines = [f"{wording.label(entry)} {self._state()}", entry.text[self.offset : self.offset + _TEXT_PAGE]]
        if len(entry.text) > self.offset + _TEXT_PAGE:
            lines.append(f"(The text goes on: read with offset={self.offset + _TEXT_PAGE}.)")
        for name in _SHOWN_FIELDS:
            if value := getattr(entry, name):
                value = wording.evidence_line(entry) if name == "evidence" else value
                lines.append(f"{name}: {'; '.join(value) if isinstance(value, list) else value}")
        if entry.checks:  # as `revise` takes them
            lines.append(f"checks: {json.dumps(entry.checks, ensure_ascii=False)}")
        lines += wording.check_lines(entry)
        lines += [f"exception {each.number}: not {each.describe()}" for each in self.exceptions]
        if entry.source:
            lines.append(
                "source: "
                + ", ".join(f"{key} {clip(str(entry.source[key]), 200)}" for key in _SOURCE_KEYS if key in entry.source)
            )
        if entry.stale:
            lines.append(f"MAY BE STALE: {entry.stale}")
        if self.doubts:
            lines.append(f"IN DOUBT: it rested on {', '.join(self.doubts)}, which no longer stands.")
        lines += [f"{number}. {wording.line(step, 600)[2:]}" for number, step in enumerate(self.steps, 1)]
        listed = [link for link in self.links if link.id not in entry.step_ids or link.type != "part_of"]
        parts = list(self.story.parts()) if self.story else []
        reasons = {step.id: step.because for _, steps in parts for step in steps if step.because}
        for link in listed[:_MOST_LINKS_SHOWN]:
            relation = link.type.replace("_", " ") if link.direction == "out" else _READ_BACKWARDS[link.type]
            state = "" if link.status == "active" else f", {link.status}"
            lines.append(f"{relation} [{link.name}] ({link.weight:g}{state}): {link.text}")
            lines[-1] = wording.followed_by(lines[-1], clip(reasons.pop(link.id, ""), _STEP_CHARACTERS))
        shown = {*entry.step_ids, *(link.id for link in listed[:_MOST_LINKS_SHOWN])}
        for title, steps in parts:
            further = [step.line(_STEP_CHARACTERS) for step in steps if step.id not in shown]
            lines += [f"{title} (further off):", *further[-_MOST_FURTHER:]] if further else []
        if len(self.history) > 1:
            lines += [
                f"version {version.version}, {version.recorded[:19]}Z, by {version.origin or version.author}"
                + (f": {clip(version.note, 200)}" if version.note else "")
                for version in self.history[-8:]
            ]
        return "\n".join(lines)

    def _state(self) -> str:
        successors = [f"[{link.name}]" for link in self.links if (link.type, link.direction) == ("replaces", "in")]
        if self.entry.kind == "turn":
            return f"said by the {self.entry.author}:"
        if self.entry.status == "active" and (ending := reversed_ending(self.steps)):
            return f"is NOT current: it ends in [{ending.name}], which was reversed ({ending.status})."
        if self.entry.status == "active" and self.entry.is_closed:
            return f"is {self.entry.progress}."
        if self.is_lacking and self.entry.status == "active":
            if "file" not in (self.entry.source or {}):
                return "is NOT in force here: it is muted, or .toldonce/ words it otherwise or has dropped it."
            return f"is NOT in this checkout's files. It came from the branch {self.entry.branch}."
        if self.entry.status == "active" and not has_expired(self.entry):
            return "is current" + (" and pinned." if self.entry.pinned else ".")
        return f"is NOT current: replaced by {', '.join(successors)}." if successors else "is NOT current."


@dataclass(frozen=True)
class Listing:
    entries: list[Entry]
    is_filtered: bool = True  # if not, the text only counts what was recorded automatically
    blocked: dict[str, list[str]] = field(default_factory=dict)  # by a task's id, the names of what it waits for
    outdated: list[str] = field(default_factory=list)  # the ids of the chains that end in a reversed decision

    def render(self) -> str:
        if not self.entries:
            return "No such entries here. `toldonce status` counts what there is, and says what to try."
        listed = [entry for entry in self.entries if self.is_filtered or not _is_automatic(entry)]
        lines = [
            _row(entry, 100, self.blocked) + " ENDS IN A REVERSED DECISION." * (entry.id in self.outdated)
            for entry in listed
        ]
        lines.append(counted(len(lines), "entry", "entries"))
        if len(listed) < len(self.entries):
            counts = Counter(entry.kind for entry in self.entries if _is_automatic(entry))
            kinds = ", ".join(
                counted(count, kind.replace("lesson", "candidate lesson")) for kind, count in counts.items()
            )
            lines.append(f"Recorded automatically: {kinds}. `toldonce list --kind {next(iter(counts))}` shows those.")
        return "\n".join(lines)


def _is_automatic(entry: Entry) -> bool:
    """An active lesson is delivered like a rule, so it is listed like one."""
    return entry.kind in RECORDED_KINDS and (entry.kind, entry.status) != ("lesson", "active")


def read(
    caller: Caller,
    name: str,
    at: Annotated[str | None, "a past date or time"] = None,
    offset: Annotated[int, "into a long text"] = 0,
) -> EntryDetail:
    """One entry in full, with its links, steps and history."""
    store = caller.store
    current = caller.entry_to_read(name)
    if current.kind == "turn":
        return EntryDetail(current, [], [], [], [], max(offset, 0))
    time = times.parse_time(at, "at", end_of_day=True) if at else None
    entry = store.entries.as_of(current, time) if time else current
    if entry is None:
        raise NotFound(f"[{current.name}] did not exist at {at}. It was written at {current.created}.")
    closed = _closed_versions(caller, current)
    if entry.version_id in closed:
        raise NotFound(f"At {at}, [{current.name}] belonged to a project that is not open to you.")
    steps = store.entries.many(entry.step_ids)
    causes = [] if time else store.lifecycle.causes_of_doubt(entry.id)
    return EntryDetail(
        entry=entry,
        links=_neighbours(caller, entry, store.links.around(entry.id, time)),
        history=[
            version
            for version in store.entries.history(entry.id)
            if version.id not in closed and (not time or version.recorded <= time)
        ],
        steps=[_step_as_of(caller, step, time) for step in steps] if time else steps,
        doubts=[cause.name if caller.may_read(cause.project) else "an entry of another project" for cause in causes],
        offset=max(offset, 0),
        exceptions=[] if time else store.exceptions.select(entry=entry.id, projects=caller.readable),
        story=None if time else story_of(caller, entry),
        is_lacking=not time and is_lacking(entry, store.followed.lacking(caller.project)),
    )


def list_(
    caller: Caller,
    kind: Annotated[Kind | None, "only this kind"] = None,
    status: Annotated[Literal[Status, "any"] | None, "by default, active entries and candidates"] = None,
    progress: Annotated[Progress | None, "only tasks in this state"] = None,
    all_projects: Annotated[bool, "not only this project"] = False,
) -> Listing:
    """Every entry of this project and every global one, newest first. Turns are listed only by their kind."""
    projects = caller.within(all_projects)
    if kind == "turn":
        return Listing(Turns(caller.store.db).entries(projects))
    statuses = None if status == "any" else [status] if status else ["active", "candidate"]
    entries = caller.store.entries.select(projects, kinds=kind and [kind], statuses=statuses, progress=progress)
    lacking = () if status == "any" else caller.store.followed.lacking(caller.project)
    listed = [entry for entry in entries if not is_lacking(entry, lacking)]
    plan = plan_of(caller.store, projects)
    tasks = iter(plan.sorted([entry for entry in listed if entry.is_open_task]))  # in the places that they hold
    blocked = {entry.id: plan.blockers[entry.id] for entry in listed if entry.id in plan.blockers}
    listed = [next(tasks) if entry.is_open_task else entry for entry in listed]
    outdated = [
        each.id for each in listed if each.step_ids and reversed_ending(caller.store.entries.many(each.step_ids))
    ]
    return Listing(listed, bool(kind or status or progress), blocked, outdated)


def _closed_versions(caller: Caller, entry: Entry) -> set[str]:
    """Return the versions that the entry had, before it became global, in a project that the caller may not read."""
    if (readable := caller.readable) is None:
        return set()
    former = former_wordings(caller.store, caller.store.entries.history(entry.id))
    return {version for version, project in former.items() if project not in readable}


def _step_as_of(caller: Caller, step: Entry, time: str) -> Entry:
    then = caller.store.entries.as_of(step, time)
    return then if then and then.version_id not in _closed_versions(caller, step) else step


def _neighbours(caller: Caller, entry: Entry, links: list[Link]) -> list[Neighbour]:
    others = caller.store.entries.many(link.target if link.source == entry.id else link.source for link in links)
    found, readable = [], caller.readable
    for link, other in zip(links, others, strict=True):
        if readable is not None and other.project not in readable:
            continue
        is_near = other.project in caller.visible
        name = other.name if is_near else f"{caller.store.projects.get(other.project).name}/{other.name}"
        ends = (entry.name, name) if link.source == entry.id else (name, entry.name)
        direction: Literal["out", "in"] = "out" if link.source == entry.id else "in"
        found.append(
            Neighbour(link.type, direction, name, *ends, link.weight, other.id, other.status, clip(other.text, 160))
        )
    return found


@dataclass(frozen=True)
class Board:
    open: list[Entry]
    doing: list[Entry]
    done: list[Entry]
    blocked: dict[str, list[str]] = field(default_factory=dict)  # as in a `Listing`

    def render(self) -> str:
        if not (self.open or self.doing or self.done):
            return 'No tasks. Add one with `toldonce remember task "TEXT" --due DATE`.'
        lines = []
        for title, tasks in (("Open", self.open), ("Doing", self.doing), ("Done", self.done)):
            shown = tasks[:_DONE_SHOWN] if title == "Done" else tasks
            lines += [f"{title} ({len(tasks)})", *(f"  {_row(task, 90, self.blocked)}" for task in shown)]
        return "\n".join(lines)


def board(caller: Caller, all_projects: bool = False) -> Board:
    """Open, doing and done tasks. What can be taken comes first, by due date; of the done, the latest."""
    tasks = caller.store.entries.select(caller.within(all_projects), kinds=["task"])
    plan = plan_of(caller.store, caller.within(all_projects))
    return Board(
        open=[task for task in plan.sorted(tasks) if task.progress == "open"],
        doing=[task for task in plan.sorted(tasks) if task.progress == "doing"],
        done=[task for task in tasks if task.progress == "done"],
        blocked=plan.blockers,
    )


def _row(entry: Entry, characters: int, blocked: dict[str, list[str]]) -> str:
    return f"{wording.label(entry)} {clip(entry.text, characters)}{blocked_by(blocked.get(entry.id))}"
