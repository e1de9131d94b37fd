"""The record of changes. While one is open, triggers note each effect on entries, links, doubts and exceptions."""

import json
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from toldonce.model.entry import CONTENT_FIELDS, Actor, Version
from toldonce.model.link import LinkType
from toldonce.store.entries import Entries
from toldonce.store.sqlite.database import Database, Row

Operation = Literal[
    "remember", "revise", "replace", "link", "chain", "resolve", "forget", "accept", "proposal", "restore", "undo",
    "not_here", "lift", "unlink",
]  # fmt: skip


class State(NamedTuple):
    """An entry at one moment."""

    version: Version
    accepted: bool
    stale: str | None
    reminded: str | None
    project: str | None  # None if that project is gone


class Step(NamedTuple):
    """What a change did to one entry."""

    entry: str
    before: State | None  # None if it made the entry
    after: State
    first_author: Actor

    def fields(self) -> list[str]:
        """Return the fields of the content that it changed. To make an entry is to give it a status."""
        if self.before is None:
            return ["status"]
        before, after = vars(self.before.version.content), vars(self.after.version.content)
        return [name for name in CONTENT_FIELDS if before[name] != after[name] and name != "name"]


class LinkEffect(NamedTuple):
    is_added: bool
    source: str
    target: str
    type: LinkType
    weight: float
    author: Actor


class DoubtEffect(NamedTuple):
    is_added: bool
    entry: str
    cause: str


@dataclass(kw_only=True)
class Change:
    """One operation with all its effects, each list in the order in which they came about."""

    number: int | None  # None for one that was not recorded, and is inferred from a version
    operation: Operation | None
    author: Actor
    is_undone: bool = False
    steps: list[Step] = field(default_factory=list)
    links: list[LinkEffect] = field(default_factory=list)
    doubts: list[DoubtEffect] = field(default_factory=list)
    exceptions: list[tuple[str, bool]] = field(default_factory=list)  # each one's id, and whether it was lifted

    def step_of(self, entry_id: str) -> Step | None:
        return next((step for step in self.steps if step.entry == entry_id), None)

    def discredited(self) -> list[str]:
        """Return the entries that it put in doubt, or marked as disproved or contradicted."""
        links = [link for link in self.links if link.is_added]
        return [
            *(doubt.entry for doubt in self.doubts if doubt.is_added),
            *(link.target for link in links if link.type in ("disproves", "contradicts")),
            *(link.source for link in links if link.type == "contradicts"),
        ]

    def replacements(self) -> list[LinkEffect]:
        return [link for link in self.links if link.is_added and link.type == "replaces"]


class Journal:
    def __init__(self, db: Database, entries: Entries) -> None:
        self._db = db
        self._entries = entries

    def open_number(self) -> int | None:
        """Return the number of the change that this transaction has open."""
        number: int | None = self._db.value("SELECT number FROM changes WHERE state = 'open'")
        return number

    def open(self, operation: Operation, author: Actor) -> int:
        sql = "INSERT INTO changes (operation, author, state) VALUES (?, ?, 'open') RETURNING number"
        return int(self._db.value(sql, operation, author))

    def name(self, entry_id: str) -> None:
        """Count an entry as part of the open change, so that an undo of that entry finds it."""
        self._db.run("UPDATE entries SET stale = stale WHERE id = ?", entry_id)  # fires the trigger

    def close(self, number: int) -> bool:
        """End the open change. Return whether it changed anything; if not, it leaves no record."""
        sql = "SELECT 1 FROM effects WHERE change = ? AND (kind != 'entry' OR before IS NOT after) LIMIT 1"
        if self._db.value(sql, number):
            return bool(self._db.run("UPDATE changes SET state = 'done' WHERE number = ?", number))
        self._db.run("DELETE FROM changes WHERE number = ?", number)
        return False

    def mark_undone(self, number: int) -> None:
        self._db.run("UPDATE changes SET state = 'undone' WHERE number = ?", number)

    def numbers_of(self, entry_id: str, *, after: int = 0) -> list[int]:
        """Return the changes that altered or named an entry and were neither undone nor an undo, newest first."""
        sql = """SELECT DISTINCT change FROM effects CROSS JOIN changes c ON c.number = change
                 WHERE entry = ? AND kind = 'entry' AND state = 'done' AND operation != 'undo' AND change > ?
                 ORDER BY change DESC"""
        return self._db.column(sql, entry_id, after)

    def find(self, number: int) -> Change | None:
        found = 0 < number < 2**62 and self._db.rows(
            "SELECT operation, author, state FROM changes WHERE number = ?", number
        )
        if not found:
            return None
        operation, author, state = found[0]
        change = Change(number=number, operation=operation, author=author, is_undone=state == "undone")
        by_entry: dict[str, list[Row]] = {}
        sql = "SELECT kind, entry, other, project, before, after FROM effects WHERE change = ? ORDER BY number"
        for kind, entry, other, project, before, after in self._db.rows(sql, number):
            if kind == "entry":
                by_entry.setdefault(entry, []).append((project, before, after))
            elif kind in ("linked", "unlinked"):
                change.links.append(LinkEffect(kind == "linked", entry, other, *json.loads(after)))
            elif kind == "exception":
                exception, is_lifted = json.loads(after)
                change.exceptions.append((exception, bool(is_lifted)))
            else:
                change.doubts.append(DoubtEffect(kind == "doubted", entry, other))
        change.steps = [self._step(entry, rows) for entry, rows in by_entry.items()]
        return change

    def _step(self, entry_id: str, rows: list[Row]) -> Step:
        """Fold all that one change did to an entry into one step."""
        history = self._entries.history(entry_id)
        versions = {version.id: version for version in history}

        def state(stored: str) -> State:
            head, accepted, *rest = json.loads(stored)
            # A merge that nothing was built on is dropped when the next one is worked out.
            return State(versions.get(head, history[-1]), bool(accepted), *rest)

        (project, before, _), (_, _, after) = rows[0], rows[-1]
        return Step(
            entry_id, state(before)._replace(project=project) if before else None, state(after), history[0].author
        )
