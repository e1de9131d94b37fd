"""The table `predictions`: that a coming session will be in a lesson's situation again.

Only what the user types and the agent runs settles one. Whether the lesson was delivered plays no part, and a lesson
that prevents its mistake can still come true, because the request or the command comes all the same.

The outcome decides whether the lesson keeps a place in the clients' files (`rendering`) and when it fades
(`maintenance.ageing`).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from toldonce.lessons import incidents
from toldonce.lessons.failures import is_same_command
from toldonce.lessons.lesson import Lesson, by_importance
from toldonce.lessons.prompt_log import conversations_since
from toldonce.lessons.remarks import Remark
from toldonce.model import times
from toldonce.model.conversation import ToolCall
from toldonce.model.entry import GLOBAL
from toldonce.store.store import Store
from toldonce.text.similarity import Phrase, agreement

_MOST_OPEN = 3  # in a project
_FAILS_AFTER_SESSIONS = 10
_FAILS_AFTER_DAYS = 14  # with at least one session


@dataclass(frozen=True)
class Prediction:
    lesson: str  # its name
    subject: str
    made: str
    settled: str | None
    came_true: bool | None  # None while it is open


class _Row(NamedTuple):
    lesson: str  # its id
    made: str
    settled: str | None
    came_true: int | None


def predictions(store: Store, projects: Sequence[str]) -> list[Prediction]:
    """Return the predictions about the lessons of the projects, oldest first."""
    rows = _rows(store, projects)
    entries = {entry.id: entry for entry in store.entries.many({row.lesson for row in rows})}
    found = []
    for row in rows:
        if (entry := entries.get(row.lesson)) and (lesson := Lesson.read(entry)):
            came_true = bool(row.came_true) if row.settled else None
            found.append(Prediction(entry.name, lesson.subject, row.made, row.settled, came_true))
    return sorted(found, key=lambda prediction: (prediction.made, prediction.lesson))


def latest_outcomes(store: Store, project: str) -> dict[str, bool]:
    """Return whether the latest settled prediction came true, by the lesson's id."""
    return {row.lesson: bool(row.came_true) for row in _rows(store, [project]) if row.settled}


def last_came_true(store: Store, lesson: str) -> str:
    """Return when a prediction about the lesson last came true, or "" if none has."""
    return store.db.value("SELECT max(settled) FROM predictions WHERE lesson = ? AND came_true", lesson) or ""


def confirm_predictions(
    store: Store, project: str, conversation: str, remarks: Sequence[Remark], calls: Sequence[ToolCall]
) -> None:
    """Settle as true each open prediction whose request or command comes again in this conversation."""
    if not (remarks or calls):
        return
    for row in _rows(store, [project, GLOBAL], only_open=True):
        entry = store.entries.find(row.lesson)
        if not (entry and (lesson := Lesson.read(entry))) or conversation in _taught_in(store, row):
            continue
        prompts = [remark.text for remark in remarks if remark.at > row.made]
        commands = [call.command for call in calls if call.command and call.at > row.made]
        if _repeats_request(lesson, prompts) or _repeats_command(lesson, commands):
            _settle(store, row, came_true=True)


def check_and_predict(store: Store, project: str) -> None:
    """Settle the predictions that are due, and make new ones. A lesson gets one, and another each time it recurs."""
    rows = _rows(store, [project])
    heads = store.entries.heads_of(row.lesson for row in rows)
    still_open = set()
    for row in (row for row in rows if not row.settled):
        if (came_true := _outcome(store, project, row)) is not None:
            _settle(store, row, came_true=came_true)
        elif heads[row.lesson].status == "active":
            still_open.add(row.lesson)
        else:
            store.db.run("DELETE FROM predictions WHERE lesson = ? AND made = ?", row.lesson, row.made)
    last_made = {row.lesson: row.made for row in _rows(store, [project])}
    for entry, lesson in by_importance(store.entries.select([project], kinds=["lesson"])):
        if len(still_open) >= _MOST_OPEN:
            break
        if entry.id not in still_open and lesson.last > last_made.get(entry.id, ""):
            store.db.run("INSERT INTO predictions VALUES (?, ?, NULL, NULL)", entry.id, times.now())
            still_open.add(entry.id)


def _outcome(store: Store, project: str, row: _Row) -> bool | None:
    """Return True if the lesson recurred, False once enough sessions have passed without its situation, else None."""
    taught_in = _taught_in(store, row)
    if any(incident.conversation not in taught_in for incident in incidents.of_lesson(store, row.lesson)):
        return True
    sessions = len(conversations_since(store, None if project == GLOBAL else project, row.made) - taught_in)
    is_overdue = times.days_between(row.made, times.now()) > _FAILS_AFTER_DAYS
    return False if sessions >= _FAILS_AFTER_SESSIONS or (sessions and is_overdue) else None


def _taught_in(store: Store, row: _Row) -> set[str]:
    """Return the conversations that had met the lesson before the prediction. They cannot settle it."""
    return {incident.conversation for incident in incidents.of_lesson(store, row.lesson) if incident.at <= row.made}


def _repeats_request(lesson: Lesson, prompts: list[str]) -> bool:
    """Return whether a prompt asks for the same as one that led to the correction. A model's cues do not count."""
    requests = [Phrase(quote.request) for quote in lesson.quotes if quote.request]
    return any(agreement(prompt, request) for prompt in map(Phrase, prompts) for request in requests)


def _repeats_command(lesson: Lesson, commands: list[str]) -> bool:
    """Return whether the job that failed was tried again, in the old way or in the one that worked."""
    ways = [way for way in (lesson.command, lesson.worked) if way]
    return any(is_same_command(command, way) for way in ways for command in commands)


def _settle(store: Store, row: _Row, *, came_true: bool) -> None:
    sql = "UPDATE predictions SET settled = ?, came_true = ? WHERE lesson = ? AND made = ? AND settled IS NULL"
    store.db.run(sql, times.now(), came_true, row.lesson, row.made)


def _rows(store: Store, projects: Sequence[str], *, only_open: bool = False) -> list[_Row]:
    """Return the rows about the lessons of the projects, oldest first."""
    sql = "SELECT lesson, made, settled, came_true FROM predictions WHERE settled IS NULL OR NOT ? ORDER BY made"
    rows = list(map(_Row._make, store.db.rows(sql, only_open)))
    heads = store.entries.heads_of({row.lesson for row in rows})
    return [row for row in rows if row.lesson in heads and heads[row.lesson].project in projects]
