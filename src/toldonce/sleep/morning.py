"""The morning report, and the table `reports`. It covers what was learned since the last one read, up to a week.

A purge empties the table, since its lines may quote what was purged. The report then covers the whole week again.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from toldonce.calls.caller import AllProjects, Caller, selected_projects
from toldonce.lessons import incidents
from toldonce.lessons.failures import Failure
from toldonce.lessons.incidents import Incident
from toldonce.lessons.lesson import Lesson, by_importance, ending
from toldonce.lessons.pending import learn_pending
from toldonce.lessons.prompt_log import DelegationTally, delegation_tally
from toldonce.model import times
from toldonce.model.entry import GLOBAL, is_in_force
from toldonce.model.project import Project
from toldonce.model.wording import in_turn
from toldonce.store.store import Store
from toldonce.text.display import clip, counted, name_or_count, printable
from toldonce.upkeep.review.proposals import Proposals

_LONGEST_DAYS = 7
_MOST_LISTED = 6
_MOST_FIXES = 3
_MOST_NOTES = 40
# A count is true only when it is made. One that a night's notes hold is passed over, and the report counts anew.
_TO_DECIDE = "your decision: run `toldonce review`."


@dataclass(frozen=True)
class ReportedLesson:
    name: str
    of: str  # correction or failure
    subject: str
    sessions: int
    context: str  # what the agent had said, or what then worked


@dataclass(frozen=True)
class ReportedFix:
    error: str
    worked: str


@dataclass(frozen=True)
class Morning:
    projects: list[str]
    since: str
    slept: str | None
    corrections: int
    failures: int
    sessions: int
    lessons: list[ReportedLesson]  # new, or met again
    fixes: list[ReportedFix]  # of failures that are no lesson yet
    active_lessons: int
    notes: list[str]  # from the other nightly steps
    delegation: DelegationTally

    def render(self) -> str:
        where = name_or_count(self.projects, "project")
        slept = (
            f"Last sleep: {_local_time(self.slept)}." if self.slept else "There has been no sleep yet: toldonce sleep"
        )
        recurring = [lesson for lesson in self.lessons if lesson.sessions > 1]
        one_off = [lesson for lesson in self.lessons if lesson.sessions == 1]
        parts = [
            [f"Morning report{f' for {where}' if self.projects else ''}. {slept}", *self._totals()],
            _lesson_lines("Met in more than one session:", recurring),
            _lesson_lines("Said once, and kept from agents until it recurs:", one_off),
            self._fixes(),
            self.notes,
            self.delegation.lines() or ["No agent waited for an answer."],
        ]
        if self.lessons:
            parts.append(["Wrong or not worth keeping? toldonce veto NAME"])
        gap = "\n\n" if self.lessons or self.fixes else "\n"
        return printable(gap.join("\n".join(part) for part in parts if part))

    def _totals(self) -> list[str]:
        found = f"{counted(self.corrections, 'correction')} and {counted(self.failures, 'failure')}"
        news = f"Found {found} in {counted(self.sessions, 'session')}."
        return [
            news if self.sessions else "A quiet night: no new corrections or failures.",
            f"{counted(self.active_lessons, 'lesson is', 'lessons are')} in force.",
        ]

    def _fixes(self) -> list[str]:
        lines = [f"  {clip(fix.error, 110)}\n    what worked: {in_turn(fix.worked)}" for fix in self.fixes]
        return ["Failed in one session, and a lesson if it fails again:", *lines] if lines else []


class _Row(NamedTuple):
    since: str = ""  # the start of what the report covers
    slept: str | None = None
    read: str | None = None  # when it was last shown; None if a sleep came after
    lines: Sequence[str] = ()


def keep_notes(store: Store, project: str, notes: list[str]) -> None:
    """Save a night's notes. A report that nobody has read grows, and one that was read starts anew."""
    with store.transaction():
        old = _read_row(store, project)
        lines = list(dict.fromkeys(notes if old.read else [*old.lines, *notes]))[-_MOST_NOTES:]
        _write_row(store, project, _Row(since=old.read or old.since, slept=times.now(), lines=lines))


def morning_report(store: Store, projects: Sequence[Project], *, mark_read: bool = True) -> Morning:
    ids = [project.id for project in projects]
    with_global = list(dict.fromkeys([*ids, GLOBAL]))
    rows = {project: _read_row(store, project) for project in with_global}
    since = min(rows[project].since for project in ids or with_global)
    new = incidents.in_projects(store, ids, learned_after=since)
    kinds = Counter(incident.kind for incident in new)
    notes = labelled_notes(projects, {project: row.lines for project, row in rows.items()})
    if waiting := len(Proposals(store).select(with_global)):
        notes.append(f"{counted(waiting, 'proposal awaits', 'proposals await')} {_TO_DECIDE}")
    report = Morning(
        projects=[project.name for project in projects],
        since=since,
        slept=max((row.slept for row in rows.values() if row.slept), default=store.flags.get("last_sleep")),
        corrections=kinds["correction"],
        failures=kinds["failure"],
        sessions=len({incident.conversation for incident in new}),
        lessons=_lessons(store, new),
        fixes=_fixes(store, new),
        active_lessons=sum(map(is_in_force, store.entries.select(with_global, kinds=["lesson"]))),
        notes=notes,
        delegation=delegation_tally(store, ids, since),
    )
    if mark_read:
        with store.transaction():
            for project in with_global:
                _write_row(store, project, _read_row(store, project)._replace(read=times.now()))
    return report


def labelled_notes(projects: Sequence[Project], notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the notes of the projects and then the global ones. With several projects, each line names its own."""
    labels = {project.id: f"{project.name}: " if len(projects) > 1 else "" for project in projects} | {GLOBAL: ""}
    return [label + line for project, label in labels.items() for line in notes.get(project, ())]


def _read_row(store: Store, project: str) -> _Row:
    earliest = times.shifted(times.now(), days=-_LONGEST_DAYS)
    rows = store.db.rows("SELECT since, slept, read, lines FROM reports WHERE project = ?", project)
    if not rows:
        return _Row(since=earliest)
    since, slept, read, lines = rows[0]
    return _Row(
        max(since, earliest), slept, read, [line for line in json.loads(lines) if not line.endswith(_TO_DECIDE)]
    )


def _write_row(store: Store, project: str, row: _Row) -> None:
    values = (project, row.since, row.slept, row.read, json.dumps(row.lines))
    store.db.run("INSERT OR REPLACE INTO reports VALUES (?, ?, ?, ?, ?)", *values)


def _lessons(store: Store, new: list[Incident]) -> list[ReportedLesson]:
    entries = store.entries.many({incident.lesson for incident in new if incident.lesson})
    return [
        ReportedLesson(entry.name, lesson.of, lesson.subject, lesson.sessions, _context(lesson))
        for entry, lesson in by_importance(entries)
        if entry.status == "active" and (lesson.quotes or lesson.worked)
    ]


def _fixes(store: Store, new: list[Incident]) -> list[ReportedFix]:
    """Return the latest fixes of failures that are no lesson yet."""
    unlearned = (incident for incident in reversed(new) if incident.kind == "failure" and not incident.lesson)
    failures = map(Failure.read, store.entries.many(incident.entry for incident in unlearned if incident.entry))
    fixed = [failure for failure in failures if failure.worked and failure.error]
    return [ReportedFix(failure.error, failure.worked) for failure in fixed[:_MOST_FIXES]]


def _context(lesson: Lesson) -> str:
    if lesson.quotes:
        return f'after the agent\'s "{ending(lesson.quotes[-1].agent, 90)}"' if lesson.quotes[-1].agent else ""
    return f"what worked: {in_turn(lesson.worked)}" if lesson.worked else ""


def _lesson_lines(title: str, lessons: list[ReportedLesson]) -> list[str]:
    lines = [title] if lessons else []
    for lesson in lessons[:_MOST_LISTED]:
        lines.append(f"  {lesson.subject}")
        if lesson.context:
            lines.append(f"    {lesson.context}")
        lines.append(f"    [{lesson.name}]" + (f", in {lesson.sessions} sessions" if lesson.sessions > 1 else ""))
    if len(lessons) > _MOST_LISTED:
        lines.append(f"  and {len(lessons) - _MOST_LISTED} more: toldonce list --kind lesson")
    return lines


def _local_time(time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%a %d %b, %H:%M}"


def morning(caller: Caller, all: AllProjects = False) -> Morning:
    """What was learned since the last report, and how often agents waited for you."""
    learn_pending(caller.runtime)
    return morning_report(caller.store, selected_projects(caller, all))
