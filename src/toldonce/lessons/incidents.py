"""The table `surprises`: each correction or failure that was met in a conversation, and the lesson that it fed.

A row outlives its entry, so that a purged correction is not learned again.
"""

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple

from toldonce.store.sqlite.database import IN_JSON
from toldonce.store.store import Store

IncidentKind = Literal["correction", "failure"]


class Incident(NamedTuple):
    conversation: str
    fingerprint: str  # of a correction's words, or of a failure's error
    kind: IncidentKind
    project: str
    at: str
    learned: str  # when toldonce found it, which may be long after. Empty if it was disowned: that counts nowhere
    entry: str | None  # None once that is purged
    lesson: str | None = None


def add(store: Store, incident: Incident) -> None:
    store.db.run("INSERT INTO surprises VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *incident)


def find(store: Store, project: str, conversation: str, fingerprint: str) -> Incident | None:
    condition = "conversation = ? AND fingerprint = ? AND project = ?"
    return next(iter(_incidents_where(store, condition, conversation, fingerprint, project)), None)


def remove(store: Store, incident: Incident) -> None:
    sql = "DELETE FROM surprises WHERE conversation = ? AND fingerprint = ? AND project = ?"
    store.db.run(sql, incident.conversation, incident.fingerprint, incident.project)


def set_fingerprint(store: Store, incident: Incident, fingerprint: str) -> None:
    sql = "UPDATE OR IGNORE surprises SET fingerprint = ? WHERE conversation = ? AND fingerprint = ? AND project = ?"
    store.db.run(sql, fingerprint, incident.conversation, incident.fingerprint, incident.project)


def every(store: Store) -> list[Incident]:
    """Return those of all projects, oldest first."""
    return _incidents_where(store, "learned > '' ORDER BY at, learned")


def in_projects(store: Store, projects: Sequence[str], *, learned_after: str = "") -> list[Incident]:
    """Return those of the projects, oldest first."""
    condition = f"project {IN_JSON} AND learned > ? ORDER BY at, learned"
    return _incidents_where(store, condition, json.dumps(list(projects)), learned_after)


def in_conversation(store: Store, conversation: str) -> list[Incident]:
    return _incidents_where(store, "conversation = ?", conversation)


def with_fingerprint(store: Store, project: str, fingerprint: str) -> list[Incident]:
    """Return each time that the same one was met in the project, oldest first."""
    return _incidents_where(store, "fingerprint = ? AND project = ? ORDER BY at", fingerprint, project)


def corrections_after(store: Store, project: str, time: str) -> list[Incident]:
    return _incidents_where(store, "project = ? AND kind = 'correction' AND at > ? ORDER BY at", project, time)


def of_lesson(store: Store, lesson: str) -> list[Incident]:
    return _incidents_where(store, "lesson = ?", lesson)


def count_conversations(store: Store, lesson: str) -> int:
    """Return in how many conversations the lesson was met."""
    return int(store.db.value("SELECT count(DISTINCT conversation) FROM surprises WHERE lesson = ?", lesson))


def was_corrected_in(store: Store, lesson: str, conversation: str) -> bool:
    """Return whether the user made one of the lesson's corrections in that conversation."""
    return bool(
        _incidents_where(store, "lesson = ? AND conversation = ? AND kind = 'correction'", lesson, conversation)
    )


def attach(store: Store, entry: str, lesson: str) -> bool:
    """Note that the incident of an entry fed a lesson. Returns whether that is new."""
    return bool(store.db.run("UPDATE surprises SET lesson = ?1 WHERE entry = ?2 AND lesson IS NOT ?1", lesson, entry))


def _incidents_where(store: Store, condition: str, *parameters: str) -> list[Incident]:
    rows = store.db.rows(f"SELECT {', '.join(Incident._fields)} FROM surprises WHERE {condition}", *parameters)
    return list(map(Incident._make, rows))
