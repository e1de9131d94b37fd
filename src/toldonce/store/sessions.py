"""Session state: what each session has seen and done. It lives in a second file, which can be thrown away."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from toldonce.model import times
from toldonce.model.session import Activity, Delivery, SessionNotes, SessionState, Trigger, conversation_of
from toldonce.store.redact import redact_value
from toldonce.store.sqlite.database import IN_JSON, Database, Row

ACTIVITY_ROWS_PER_SESSION = 400
ACTIVITY_DAYS = 7
TRIGGER_DAYS = 90
SESSION_DAYS = 400


_SESSION_FIELDS = tuple(SessionState.__dataclass_fields__)
_DELIVERY_FIELDS = tuple(name for name in Delivery.__dataclass_fields__ if name != "trigger")
_SAVE_SESSION = f"""
    INSERT INTO sessions VALUES ({",".join("?" * len(_SESSION_FIELDS))})
    ON CONFLICT (key) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _SESSION_FIELDS[1:])}
"""


class Sessions:
    def __init__(self, db: Database) -> None:
        self.db = db

    def _where(self, condition: str, *parameters: Any) -> list[SessionState]:
        return list(map(_session, self.db.rows(f"SELECT * FROM sessions WHERE {condition}", *parameters)))

    def find(self, key: str) -> SessionState | None:
        return next(iter(self._where("key = ?", key)), None)

    def with_stored_notes(self, key: str) -> tuple[SessionState, str] | None:
        return next(
            ((_session(row), row[-1]) for row in self.db.rows("SELECT * FROM sessions WHERE key = ?", key)), None
        )

    def stored_notes(self, key: str) -> str | None:
        """Return a session's notes as JSON, by which a change shows without parsing them."""
        notes: str | None = self.db.value("SELECT notes FROM sessions WHERE key = ?", key)
        return notes

    def save(self, session: SessionState) -> None:
        self.db.run(_SAVE_SESSION, *(vars(session) | {"notes": json.dumps(session.notes.to_stored())}).values())

    def select(
        self,
        *,
        projects: Sequence[str] | None = None,
        folder: str | None = None,
        client: str | None = None,
        active_after: str = "",
        limit: int = -1,
        offset: int = 0,
    ) -> list[SessionState]:
        """Return sessions, the most recently active first. Given `projects` and `folder`, one of them must match."""
        places = ([f"project {IN_JSON}"] if projects is not None else []) + (["folder = ?"] if folder else [])
        values = ([json.dumps(list(projects))] if projects is not None else []) + ([folder] if folder else [])
        condition = f"({' OR '.join(places) or 1}) AND client = ifnull(?, client) AND active > ?"
        return self._where(
            f"{condition} ORDER BY active DESC LIMIT ? OFFSET ?", *values, client, active_after, limit, offset
        )

    def latest_keys(self, project: str, but: str | None, limit: int) -> list[str]:
        """Return the keys of a project's latest sessions, without subagents."""
        sql = "SELECT key FROM sessions WHERE project = ? AND key IS NOT ? AND NOT instr(key, '/') ORDER BY active DESC"
        return self.db.column(f"{sql} LIMIT ?", project, but, limit)

    def present_in(self, processes: Sequence[int]) -> str | None:
        """Return the key of the latest session in the first of these processes that has had one."""
        sql = """SELECT sessions.key FROM sessions JOIN json_each(?) AS given
                 ON notes ->> 'process' = CAST(given.value AS TEXT) WHERE active > ? AND NOT instr(sessions.key, '/')
                 ORDER BY given.key, active DESC LIMIT 1"""
        return next(iter(self.db.column(sql, json.dumps(processes), times.shifted(times.now(), days=-1))), None)

    def note_complaint(self, session: SessionState, project: str, prompt: str) -> None:
        """Leave word for `lessons.pending` and the episode that the latest prompt was about what memory showed."""
        detail = json.dumps({"complaint": prompt})
        self.add_noted(session.key, conversation_of(session.key), session.folder, project, "remark", True, detail)
        latest = "SELECT max(number) FROM activity WHERE session = ? AND kind = 'prompt'"
        self.db.run(f"UPDATE activity SET kind = 'complaint' WHERE number = ({latest})", session.key)

    def add_noted(self, *row: object) -> None:
        """Queue something to learn from: its session, conversation, folder, project, kind, urgency and detail."""
        self.db.run("INSERT INTO noted VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", *row)

    def noted(self, *, only_urgent: bool) -> list[Row]:
        """Return what waits to be learned from, oldest first; of the urgent, only a few."""
        which = "WHERE urgent ORDER BY number LIMIT 4" if only_urgent else "ORDER BY number"
        return self.db.rows(f"SELECT conversation, folder, project, number, kind, detail FROM noted {which}")

    def drop_noted(self, numbers: Sequence[int]) -> None:
        self.db.run(f"DELETE FROM noted WHERE number {IN_JSON}", json.dumps(numbers))

    def delivered(
        self,
        *,
        sessions: Sequence[str] | None = None,
        entry: str | None = None,
        moments: Sequence[str] | None = None,
        after: str = "",
        limit: int = -1,
    ) -> list[Delivery]:
        """Return the deliveries that match all that is given, oldest first. `limit` keeps the latest.

        What a session wrote itself is recorded with the moment "write", and is left out unless that is asked for.
        """
        filters = {"session": sessions, "entry": entry and [entry], "moment": moments}
        given = {column: json.dumps(list(values)) for column, values in filters.items() if values is not None}
        conditions = [f"{column} {IN_JSON}" for column in given] + ([] if moments else ["moment != 'write'"])
        condition = f"{' AND '.join(conditions)} AND at > ? ORDER BY number DESC LIMIT ?"
        return self._deliveries(condition, *given.values(), after, limit)[::-1]

    def _deliveries(self, condition: str, *parameters: Any) -> list[Delivery]:
        trigger = "SELECT json_array(kind, text, folder) FROM triggers WHERE delivery = number"
        sql = f"SELECT {', '.join(_DELIVERY_FIELDS)}, ({trigger}) FROM deliveries WHERE {condition}"
        return [
            Delivery(**_named(_DELIVERY_FIELDS, row[:-1]), trigger=row[-1] and Trigger(*json.loads(row[-1])))
            for row in self.db.rows(sql, *parameters)
        ]

    def record(self, delivery: Delivery) -> None:
        values = (getattr(delivery, name) for name in _DELIVERY_FIELDS)
        self.db.run("INSERT INTO deliveries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *values)
        if trigger := delivery.trigger:
            sql = "INSERT INTO triggers VALUES (last_insert_rowid(), ?, ?, ?, ?, ?)"
            self.db.run(sql, delivery.session, delivery.at, trigger.kind, trigger.text, trigger.folder)

    def drop_triggers(self, conversations: Iterable[str]) -> None:
        keys = [key for conversation in conversations for key in self.of_conversation(conversation)]
        self.db.run(f"DELETE FROM triggers WHERE session {IN_JSON}", json.dumps(keys))

    def seen(self, session: SessionState, moment: str | None = None) -> set[str]:
        """Return the ids of the entries that its present context holds, or of those that came at one moment."""
        sql = """SELECT entry FROM deliveries
                 WHERE session = ? AND epoch = ? AND entry IS NOT NULL AND moment = coalesce(?, moment)"""
        return set(self.db.column(sql, session.key, session.epoch, moment))

    def carry_over(self, key: str, epoch: int, moment: str) -> None:
        """Count what came at the moment as part of the next context."""
        sql = "UPDATE deliveries SET epoch = epoch + 1 WHERE session = ? AND epoch = ? AND moment = ?"
        self.db.run(sql, key, epoch, moment)

    def add_activity(self, key: str, kind: str, detail: dict[str, Any], at: str) -> None:
        """Store one action, redacted. A caller that cuts a text must redact it first, or the cut may halve a secret."""
        self.db.run("INSERT INTO activity VALUES (NULL, ?, ?, ?, ?)", key, at, kind, json.dumps(redact_value(detail)))
        if self.db.connection.last_insert_rowid() % 16 == 0:
            # The oldest row is spared: it usually states the goal.
            self.db.run(
                """DELETE FROM activity WHERE number IN (
                       SELECT number FROM activity WHERE session = ?1 ORDER BY number DESC LIMIT -1 OFFSET ?2
                   ) AND number > (SELECT min(number) FROM activity WHERE session = ?1)""",
                key,
                ACTIVITY_ROWS_PER_SESSION,
            )

    def activity(self, key: str) -> list[Activity]:
        rows = self.db.rows("SELECT number, at, kind, detail FROM activity WHERE session = ? ORDER BY number", key)
        return [Activity(number, at, kind, json.loads(detail)) for number, at, kind, detail in rows]

    def drop_activity(self, key: str, through: int) -> None:
        self.db.run("DELETE FROM activity WHERE session = ? AND number <= ?", key, through)

    def with_activity(
        self,
        *,
        project: str | None = None,
        folder: str | None = None,
        active_after: str = "",
        active_before: str = "9",
        limit: int = -1,
    ) -> list[SessionState]:
        """Return the sessions whose activity is no episode yet, the most recently active first."""
        place = "(project = ?1 OR folder = ?2)" if project or folder else "1"
        condition = f"""active > ?3 AND active < ?4 AND {place} AND (SELECT 1 FROM activity WHERE session = key LIMIT 1)
                        ORDER BY active DESC LIMIT ?5"""
        return self._where(condition, project, folder, active_after, active_before, limit)

    def of_conversation(self, conversation: str) -> list[str]:
        """Return the keys of a conversation's sessions, subagents included."""
        return self.db.column("SELECT key FROM sessions WHERE instr(key || '/', ':' || ? || '/')", conversation)

    def clear_text_from_notes(self) -> None:
        """Drop all text from every session's notes, as nothing there says where it came from."""
        for session in self._where("notes != '{}'"):
            session.notes = session.notes.without_text()
            self.save(session)

    def expire(self) -> None:
        """Delete old activity and notes, later the triggers, and much later the sessions with their deliveries."""
        old = times.shifted(times.now(), days=-ACTIVITY_DAYS)
        with self.db.transaction():
            self.db.run("DELETE FROM activity WHERE at < ?", old)
            self.db.run("UPDATE sessions SET notes = '{}' WHERE active < ? AND notes != '{}'", old)
            self.db.run("DELETE FROM triggers WHERE at < ?", times.shifted(times.now(), days=-TRIGGER_DAYS))
            self.db.run("DELETE FROM sessions WHERE active < ?", times.shifted(times.now(), days=-SESSION_DAYS))


def _session(row: Row) -> SessionState:
    return SessionState(**_named(_SESSION_FIELDS, (*row[:-1], SessionNotes.from_stored(json.loads(row[-1])))))


def _named(fields: tuple[str, ...], row: Row) -> dict[str, Any]:
    values = dict(zip(fields, row, strict=True))
    values["withheld"] = bool(values["withheld"])
    return values
