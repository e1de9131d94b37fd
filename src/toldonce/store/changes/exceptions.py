"""The exceptions that "not here" makes."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace

from toldonce.model.not_here import TOMBSTONE, NotHere, leaves_the_briefing
from toldonce.store.entries import Entries
from toldonce.store.redact import redact
from toldonce.store.sqlite.database import IN_JSON, Database, placeholders

_FIELDS = tuple(NotHere.__dataclass_fields__)


class Exceptions:
    def __init__(self, db: Database) -> None:
        self._db = db

    def select(
        self, *, entry: str | None = None, projects: Sequence[str] | None = None, with_lifted: bool = False
    ) -> list[NotHere]:
        """Return those that match all that is given, oldest first."""
        filters = {"entry": entry and [entry], "project": projects}
        given = {column: json.dumps(list(values)) for column, values in filters.items() if values is not None}
        condition = " AND ".join([*(f"{column} {IN_JSON}" for column in given), "is_lifted <= ?"])
        sql = f"SELECT {', '.join(_FIELDS)} FROM exceptions WHERE {condition} ORDER BY number"
        rows = self._db.rows(sql, *given.values(), with_lifted)
        return [NotHere(**dict(zip(_FIELDS, row[:-1], strict=False)), is_lifted=bool(row[-1])) for row in rows]

    def not_for_briefing(self, projects: Sequence[str]) -> set[str]:
        """Return the ids of the entries that no briefing there has."""
        sql = f"""SELECT entry, x.kind FROM exceptions x CROSS JOIN entries e ON e.id = entry
                  WHERE NOT is_lifted AND x.project {IN_JSON}"""
        rows = self._db.rows(sql, json.dumps(list(projects)))
        entries = {entry.id: entry for entry in Entries(self._db).many({entry for entry, _ in rows})} if rows else {}
        return {entry for entry, kind in rows if leaves_the_briefing(entries[entry], kind)}

    def add(self, exception: NotHere) -> None:
        """Store it, redacted, unless one with its id is there."""
        _, *values = vars(replace(exception, text=redact(exception.text))).values()
        sql = f"INSERT OR IGNORE INTO exceptions ({', '.join(_FIELDS[1:])}) VALUES ({placeholders(values)})"
        self._db.run(sql, *values)

    def set_lifted(self, exception_id: str, is_lifted: bool) -> None:
        self._db.run("UPDATE exceptions SET is_lifted = ? WHERE id = ?", is_lifted, exception_id)

    def purge(self, tombstones: Collection[str], conversations: Collection[str]) -> None:
        """Delete those that the tombstones name, and those whose text is from the conversations."""
        ids = [name.removeprefix(TOMBSTONE) for name in tombstones if name.startswith(TOMBSTONE)]
        sql = f"DELETE FROM exceptions WHERE id {IN_JSON} OR conversation {IN_JSON}"
        self._db.run(sql, json.dumps(ids), json.dumps(list(conversations)))
