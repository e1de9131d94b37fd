"""Recognising a conversation from the history that a request resends, and what was added to it before."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from toldonce.model import times
from toldonce.store.database import Database, placeholders
from toldonce.store.sessions import SESSION_DAYS

INSERTION_DAYS = 30
_MARKS_A_QUERY = 200


class Place(NamedTuple):
    conversation: str
    session: str
    position: int
    at: str


class Insertion(NamedTuple):
    briefing: str | None
    beside: str


def mark_after(before: bytes, *said: object) -> bytes:
    return hashlib.sha256(before + json.dumps(said).encode()).digest()[:16]


class Conversations:
    def __init__(self, db: Database) -> None:
        self._db = db

    def place(self, mark: bytes) -> Place | None:
        rows = self._db.rows("SELECT conversation, session, position, at FROM proxy_marks WHERE mark = ?", mark)
        return Place(*rows[0]) if rows else None

    def known(self, chain: list[bytes]) -> int:
        """How many marks of the chain, from its start, belong to a history that was seen."""
        for end in range(len(chain), 0, -_MARKS_A_QUERY):
            some = chain[max(0, end - _MARKS_A_QUERY) : end]
            if found := self._db.column(f"SELECT mark FROM proxy_marks WHERE mark IN ({placeholders(some)})", *some):
                return max(map(chain.index, found)) + 1
        return 0

    def note(self, conversation: str, session: str, positions: Iterable[tuple[bytes, int]]) -> None:
        now = times.now()
        rows = [(mark, conversation, session, position, now) for mark, position in positions]
        with self._db.transaction():
            self._db.run_many("INSERT OR REPLACE INTO proxy_marks VALUES (?, ?, ?, ?, ?)", rows)

    def insertions(self, session: str) -> dict[bytes, Insertion]:
        rows = self._db.rows("SELECT mark, briefing, beside FROM proxy_insertions WHERE session = ?", session)
        return {mark: Insertion(briefing, beside) for mark, briefing, beside in rows}

    def keep(self, session: str, insertions: Mapping[bytes, Insertion]) -> None:
        rows = [(session, mark, *insertion, times.now()) for mark, insertion in insertions.items()]
        with self._db.transaction():
            self._db.run_many("INSERT OR IGNORE INTO proxy_insertions VALUES (?, ?, ?, ?, ?)", rows)

    def expire(self) -> None:
        self._db.run(
            """DELETE FROM proxy_insertions WHERE session IN (
                   SELECT session FROM proxy_insertions GROUP BY session HAVING max(at) < ?)""",
            times.shifted(times.now(), days=-INSERTION_DAYS),
        )
        self._db.run("DELETE FROM proxy_marks WHERE at < ?", times.shifted(times.now(), days=-SESSION_DAYS))
