"""The log of breaches, in `sessions.db`: each check that was broken, where, and what came of it."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from toldonce.store.sqlite.database import IN_JSON, Database
from toldonce.store.store import Store

# held, blocked and asked await the agent's or the person's answer. They become mended, overridden or allowed.
Outcome = Literal["held", "blocked", "asked", "told", "mended", "overridden", "allowed", "not checked"]


@dataclass(frozen=True, kw_only=True)
class LoggedBreach:
    session: str
    at: str  # that of the hook call, which its deliveries have too
    folder: str  # the project's root
    entry: str
    name: str
    verb: str
    rule: str  # the key of the check
    ticket: str  # the same for the same action, sent again
    place: str  # redacted; for "not checked", with the reason
    outcome: Outcome
    quieted: bool = False  # this override was the one after which its check fell silent for the session


_FIELDS = tuple(LoggedBreach.__dataclass_fields__)
# A session's key, followed by a slash, begins those of its subagents.
_OF_SESSION = "(session = ?1 OR session >= ?1 || '/' AND session < ?1 || '0')"
_OPEN = "outcome IN ('held', 'blocked', 'asked')"


class Breaches:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, breach: LoggedBreach) -> None:
        sql = f"INSERT INTO breaches ({', '.join(_FIELDS)}) VALUES ({', '.join('?' * len(_FIELDS))})"
        self._db.run(sql, *vars(breach).values())

    def settle(self, session: str, ticket: str, outcome: Outcome, *, quieted: bool = False) -> None:
        """Give the latest breach with that ticket its outcome."""
        latest = "SELECT max(number) FROM breaches WHERE session = ? AND ticket = ?"
        sql = f"UPDATE breaches SET outcome = ?, quieted = ? WHERE number = ({latest})"
        self._db.run(sql, outcome, quieted, session, ticket)

    def mend_open(self, session: str, still_broken: Collection[str]) -> None:
        """Count as mended what the session was stopped from and has not done, except for the rules with those keys."""
        sql = f"UPDATE breaches SET outcome = 'mended' WHERE {_OF_SESSION} AND {_OPEN} AND NOT rule {IN_JSON}"
        self._db.run(sql, session, json.dumps(list(still_broken)))

    def select(
        self,
        *,
        sessions: Sequence[str] | None = None,
        entry: str | None = None,
        outcomes: Sequence[Outcome] | None = None,
        after: str = "",
        only_quieted: bool = False,
        limit: int = -1,
    ) -> list[LoggedBreach]:
        """Return those that match all that is given, oldest first. `limit` keeps the latest."""
        filters = {"session": sessions, "entry": entry and [entry], "outcome": outcomes}
        given = {column: json.dumps(list(values)) for column, values in filters.items() if values is not None}
        condition = " AND ".join([*(f"{column} {IN_JSON}" for column in given), "at > ?", *["quieted"] * only_quieted])
        sql = f"SELECT {', '.join(_FIELDS)} FROM breaches WHERE {condition} ORDER BY number DESC LIMIT ?"
        rows = self._db.rows(sql, *given.values(), after, limit)
        return [LoggedBreach(**dict(zip(_FIELDS, row[:-1], strict=False)), quieted=bool(row[-1])) for row in rows[::-1]]


def breaches_of(store: Store) -> Breaches:
    return Breaches(store.sessions.db)
