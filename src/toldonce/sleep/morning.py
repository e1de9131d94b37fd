"""The morning report. It covers all that was learned since the last one that was read, up to a week."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from toldonce.lessons.delegation import Tally, tally
from toldonce.lessons.failures import Failure
from toldonce.lessons.lesson import Lesson, by_importance, ending
from toldonce.lessons.predictions import Prediction, predictions
from toldonce.model import times
from toldonce.model.entry import GLOBAL
from toldonce.model.lesson import LESSON_KEY
from toldonce.model.project import Project
from toldonce.store.database import placeholders
from toldonce.store.store import Store
from toldonce.text.display import clip, counted, name_or_count, printable

_LONGEST_DAYS = 7
_MOST_LISTED = 6
_MOST_FIXES = 3
_MOST_NOTES = 40
_PREDICTED = {
    True: "As predicted, a session met:",
    False: "Against the prediction, no session met:",
    None: "Predicted: a coming session will again meet…",
}


@dataclass(frozen=True)
class Learned:
    name: str
    of: str  # correction or failure
    subject: str
    sessions: int
    context: str  # what the agent had said, or what then worked


@dataclass(frozen=True)
class Fix:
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
    lessons: list[Learned]  # new, or met again
    fixes: list[Fix]  # of failures that are no lesson yet
    active_lessons: int
    predictions: list[Prediction]  # open, or lately settled
    notes: list[str]  # from the other nightly steps
    delegation: Tally

    def render(self) -> str:
        where = name_or_count(self.projects, "project")
        slept = f"Last sleep: {_when(self.slept)}." if self.slept else "There has been no sleep yet: toldonce sleep"
        recurring = [each for each in self.lessons if each.sessions > 1]
        parts = [
            [f"Morning report{f' for {where}' if self.projects else ''}. {slept}", *self._totals()],
            _listed("Met in more than one session:", recurring),
            _listed("You corrected an agent:", [each for each in self.lessons if each.sessions == 1]),
            self._fixes(),
            self._predictions(),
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
        lines = [f"  {clip(each.error, 110)}\n    what worked: `{clip(each.worked, 100)}`" for each in self.fixes]
        return ["Failed in one session, and a lesson if it fails again:", *lines] if lines else []

    def _predictions(self) -> list[str]:
        fresh = [each for each in self.predictions if each.settled or each.made > self.since]
        if not fresh:
            return [f"{counted(len(self.predictions), 'prediction is', 'predictions are')} open."]
        lines = []
        for outcome, opening in _PREDICTED.items():
            if subjects := [f"  {clip(each.subject, 80)}" for each in fresh if each.came_true is outcome]:
                lines += [opening, *subjects[:_MOST_LISTED]]
        return lines


def keep_notes(store: Store, project: str, notes: list[str]) -> None:
    """Called at each sleep. A report that nobody has read grows, and one that was read makes way."""
    with store.transaction():
        since, read, lines = _report(store, project)
        kept = list(dict.fromkeys(([] if read else lines) + notes))[-_MOST_NOTES:]
        row = (project, read or since, times.now(), json.dumps(kept))
        store.db.run("INSERT OR REPLACE INTO reports VALUES (?, ?, ?, NULL, ?)", *row)


def morning_report(store: Store, projects: Sequence[Project], *, mark_read: bool = True) -> Morning:
    ids = [project.id for project in projects]
    wide = [*ids, GLOBAL]
    reports = {each: _report(store, each) for each in wide}
    since = min(reports[each][0] for each in ids or wide)
    here = f"project IN ({placeholders(ids)}) AND learned > ?"
    surprises = store.db.rows(f"SELECT kind, conversation, lesson FROM surprises WHERE {here}", *ids, since)
    kinds = Counter(kind for kind, _, _ in surprises)
    touched = store.entries.many({lesson for _, _, lesson in surprises if lesson})
    active = f"SELECT count(*) FROM entries WHERE project IN ({placeholders(wide)}) AND kind = 'lesson' AND status = 'active'"
    names = {project.id: f"{project.name}: " for project in projects if len(projects) > 1}
    report = Morning(
        projects=[project.name for project in projects],
        since=since,
        slept=store.db.value(f"SELECT max(slept) FROM reports WHERE project IN ({placeholders(wide)})", *wide),
        corrections=kinds["correction"],
        failures=kinds["failure"],
        sessions=len({conversation for _, conversation, _ in surprises}),
        lessons=[
            Learned(entry.name, lesson.of, lesson.subject, lesson.sessions, _context(lesson))
            for entry, lesson in by_importance(each for each in touched if each.status == "active")
        ],
        fixes=_fixes(store, ids, since),
        active_lessons=store.db.value(active, *wide),
        predictions=[each for each in predictions(store, wide) if (each.settled or "9") > since],
        notes=[names.get(each, "") + line for each in wide for line in reports[each][2]],
        delegation=tally(store, ids, since),
    )
    if mark_read:
        store.db.run(f"UPDATE reports SET read = ? WHERE project IN ({placeholders(wide)})", times.now(), *wide)
    return report


def _report(store: Store, project: str) -> tuple[str, str | None, list[str]]:
    rows = store.db.rows("SELECT since, read, lines FROM reports WHERE project = ?", project)
    since, read, lines = rows[0] if rows else ("", None, "[]")
    return max(since, times.shifted(times.now(), days=-_LONGEST_DAYS)), read, json.loads(lines)


def _fixes(store: Store, projects: list[str], since: str) -> list[Fix]:
    failures = store.entries.where(
        f"""e.id IN (SELECT entry FROM surprises
                     WHERE project IN ({placeholders(projects)}) AND learned > ? AND lesson IS NULL)
            AND e.kind = 'failure' ORDER BY e.created DESC""",
        *projects,
        since,
    )
    seen = (Failure(**entry.details[LESSON_KEY]) for entry in failures)
    fixed = (each for each in seen if each.worked and each.error and not each.unchanged)
    return [Fix(each.error, each.worked) for each in islice(fixed, _MOST_FIXES)]


def _context(lesson: Lesson) -> str:
    if lesson.quotes:
        return f'after the agent\'s "{ending(lesson.quotes[-1].agent, 90)}"' if lesson.quotes[-1].agent else ""
    return f"what worked: `{clip(lesson.worked, 100)}`" if lesson.worked and not lesson.unchanged else ""


def _listed(title: str, lessons: list[Learned]) -> list[str]:
    lines = [title] if lessons else []
    for each in lessons[:_MOST_LISTED]:
        lines.append(f"  {each.subject}")
        lines += [f"    {each.context}"] if each.context else []
        lines.append(f"    [{each.name}]" + (f", in {each.sessions} sessions" if each.sessions > 1 else ""))
    if len(lessons) > _MOST_LISTED:
        lines.append(f"  and {len(lessons) - _MOST_LISTED} more: toldonce list --kind lesson")
    return lines


def _when(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%a %d %b, %H:%M}"
