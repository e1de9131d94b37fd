"""Predictions: "a coming session will again meet this lesson's situation". They test whether lessons are about
things that recur."""

from collections.abc import Sequence
from dataclasses import dataclass

from toldonce.lessons.lesson import Lesson, by_importance
from toldonce.model import times
from toldonce.store.database import placeholders
from toldonce.store.store import Store

_MOST_OPEN = 3
_SESSIONS = 10
_DAYS = 14


@dataclass(frozen=True)
class Prediction:
    lesson: str  # its name
    subject: str
    made: str
    settled: str | None
    came_true: bool | None  # None while it is open


def predictions(store: Store, projects: Sequence[str]) -> list[Prediction]:
    sql = f"""SELECT lesson, made, settled, came_true FROM predictions JOIN entries ON id = lesson
              WHERE project IN ({placeholders(projects)}) ORDER BY made, name"""
    found = []
    for lesson_id, made, settled, came_true in store.db.rows(sql, *projects):
        if (entry := store.entries.find(lesson_id)) and (lesson := Lesson.read(entry)):
            found.append(Prediction(entry.name, lesson.subject, made, settled, bool(came_true) if settled else None))
    return found


def check_and_predict(store: Store, project: str) -> None:
    """A lesson is the subject of a prediction once, and again each time that it has recurred."""
    now, still_open = times.now(), set()
    unsettled = (
        "SELECT lesson, made, status FROM predictions JOIN entries ON id = lesson WHERE project = ? AND settled IS NULL"
    )
    for lesson, made, status in store.db.rows(unsettled, project):
        came_true = _outcome(store, project, lesson, made)
        if came_true is not None:
            sql = "UPDATE predictions SET settled = ?, came_true = ? WHERE lesson = ? AND made = ?"
            store.db.run(sql, now, came_true, lesson, made)
        elif status == "active":
            still_open.add(lesson)
        else:
            store.db.run("DELETE FROM predictions WHERE lesson = ? AND made = ?", lesson, made)
    for entry, lesson in by_importance(store.entries.select([project], kinds=["lesson"])):
        if len(still_open) >= _MOST_OPEN:
            break
        latest = store.db.value("SELECT max(made) FROM predictions WHERE lesson = ?", entry.id) or ""
        if entry.id not in still_open and lesson.last > latest:
            store.db.run("INSERT INTO predictions VALUES (?, ?, NULL, NULL)", entry.id, now)
            still_open.add(entry.id)


def _outcome(store: Store, project: str, lesson: str, made: str) -> bool | None:
    """It is true once the lesson recurs or its situation comes up, and false only after sessions had the chance."""
    recurred = store.db.value("SELECT 1 FROM surprises WHERE lesson = ? AND at > ? AND learned > ?2", lesson, made)
    if recurred or store.sessions.deliveries("entry = ? AND at > ? LIMIT 1", lesson, made):
        return True
    sql = "SELECT count(DISTINCT conversation) FROM remarks WHERE ? IN (project, 'global') AND at > ?"
    sessions = store.db.value(sql, project, made)
    return False if sessions >= _SESSIONS or (sessions and times.days_between(made, times.now()) > _DAYS) else None
