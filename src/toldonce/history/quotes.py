"""The user's own words on which an entry rests: the table `quotes`. Each goes with its turn, and with its entry."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from toldonce.history.turns import in_projects
from toldonce.store.sqlite.database import IN_JSON, Database


@dataclass(frozen=True)
class UserQuote:
    text: str
    at: str
    session: str  # the conversation's id
    turn: int  # the step's number: `toldonce read turn-N` shows it whole


def add_quotes(db: Database, entry: str, quotes: Iterable[UserQuote]) -> None:
    """Store redacted quotes, one for each turn that still exists."""
    sql = "INSERT OR IGNORE INTO quotes SELECT ?, number, ? FROM steps WHERE number = ?"
    db.run_many(sql, [(entry, quote.text, quote.turn) for quote in quotes])


def quotes_of(db: Database, entry: str, projects: Sequence[str] | None = None) -> list[UserQuote]:
    """Return the entry's quotes from those projects, oldest first."""
    sql = f"""SELECT q.text, s.at, c.id, s.number FROM quotes q JOIN steps s ON s.number = q.step
              JOIN conversations c ON c.number = s.conversation
              WHERE q.entry = ? AND {in_projects(projects)} ORDER BY s.at, s.number"""
    return [UserQuote(*row) for row in db.rows(sql, entry, *projects or ())]


def entries_quoting(db: Database, turns: Iterable[int]) -> list[str]:
    return db.column(f"SELECT DISTINCT entry FROM quotes WHERE step {IN_JSON}", json.dumps(list(turns)))
