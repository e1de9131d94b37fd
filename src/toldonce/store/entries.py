"""Reading entries and their history."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from toldonce.errors import NotFound
from toldonce.model.entry import Content, Entry, Version
from toldonce.model.text import clip, slug
from toldonce.store.database import Database, Row, marks

_SELECT = """
    SELECT v.content, e.id, e.project, v.version, v.id, e.author, v.origin, e.created, e.updated,
           e.layer, e.stale, e.accepted, e.name, e.pinned
    FROM entries e CROSS JOIN versions v ON v.id = e.head
"""
_COLUMNS = ("id", "project", "version", "version_id", "author", "origin", "created", "updated", "layer", "stale")
_SELECT_VERSIONS = "SELECT id, entry, version, parents, author, origin, recorded, note, content FROM versions"


class Entries:
    def __init__(self, db: Database) -> None:
        self._db = db

    def where(self, condition: str, *parameters: Any) -> list[Entry]:
        """`condition` is SQL over `entries e` and its head `versions v`, and may end in ORDER BY and LIMIT."""
        return [_entry(row) for row in self._db.rows(f"{_SELECT} WHERE {condition}", *parameters)]

    def find(self, entry_id: str) -> Entry | None:
        return next(iter(self.where("e.id = ?", entry_id)), None)

    def get(self, entry_id: str) -> Entry:
        if entry := self.find(entry_id):
            return entry
        raise NotFound(f"No entry has the id {clip(entry_id, 80)}.")

    def many(self, ids: Iterable[str]) -> list[Entry]:
        """In the order given, without those that are gone."""
        ids = list(ids)
        found = {each.id: each for each in self.where("e.id IN (SELECT value FROM json_each(?))", json.dumps(ids))}
        return [found[each] for each in ids if each in found]

    def named(self, project: str, name: str) -> Entry | None:
        return next(iter(self.where("e.project = ? AND e.name = ?", project, slug(name))), None)

    def resolve(self, visible: Sequence[str], handle: str) -> Entry:
        """`handle` is a name, looked for in the `visible` projects in order, or `project/name`, or an id."""
        project_name, _, name = handle.strip().strip("[]").rpartition("/")
        if project_name:
            visible = self._db.column("SELECT id FROM projects WHERE ? IN (name, id)", slug(project_name))
        for project in visible:
            if entry := self.named(project, name):
                return entry
        if entry := self.find(slug(handle)):
            return entry
        raise NotFound(f"No entry is named {clip(handle, 100)!r}. {self._suggestion(visible, slug(name))}")

    def select(
        self,
        projects: Sequence[str] | None,
        *,
        kinds: Sequence[str] | None = None,
        statuses: Sequence[str] | None = ("active",),
        progress: str | None = None,
        limit: int = -1,
    ) -> list[Entry]:
        """Newest first. None stands for any."""
        filters = {"project": projects, "kind": kinds, "status": statuses, "progress": progress and [progress]}
        given = {column: values for column, values in filters.items() if values is not None}
        condition = " AND ".join(f"e.{column} IN ({marks(values)})" for column, values in given.items())
        values = [value for values in given.values() for value in values]
        # The cut comes before the join, so that only the chosen entries' contents are read.
        order = "ORDER BY e.updated DESC, e.number DESC"
        chosen = f"SELECT number FROM entries e WHERE {condition or 1} {order} LIMIT ?"
        return self.where(f"e.number IN ({chosen}) {order}", *values, limit)

    def pinned(self, projects: Sequence[str]) -> list[Entry]:
        condition = f"""e.number IN (SELECT number FROM entries INDEXED BY entries_pinned
                                     WHERE pinned AND project IN ({marks(projects)}) AND status = 'active')"""
        return sorted(self.where(condition, *projects), key=lambda entry: (-entry.weight, entry.created))

    def history(self, entry_id: str) -> list[Version]:
        """Oldest first; a version always follows its parents."""
        rows = self._db.rows(f"{_SELECT_VERSIONS} WHERE entry = ? ORDER BY version, recorded, id", entry_id)
        return [_version(row) for row in rows]

    def as_of(self, entry: Entry, time: str) -> Entry | None:
        """The entry as it stood then, or None if it was not yet written."""
        earlier = [version for version in self.history(entry.id) if version.recorded <= time]
        if not earlier:
            return None
        then = earlier[-1]
        if then.id == entry.version_id:
            return entry
        versioned = {"version": then.version, "version_id": then.id, "origin": then.origin, "updated": then.recorded}
        changes: dict[str, Any] = {**vars(then.content), **versioned, "name": entry.name, "stale": None}
        return replace(entry, **changes)

    def is_purged(self, tombstone: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM tombstones WHERE id = ?", tombstone))

    def _suggestion(self, projects: Sequence[str], name: str) -> str:
        from difflib import get_close_matches

        elsewhere = (
            "SELECT p.name || '/' || e.name FROM projects p CROSS JOIN entries e ON e.project = p.id AND e.name = ?"
        )
        recent = f"SELECT name FROM entries WHERE project IN ({marks(projects)}) ORDER BY number DESC LIMIT 2000"
        close = self._db.column(elsewhere, name) or get_close_matches(name, self._db.column(recent, *projects))
        return f"Did you mean {', '.join(close[:3])}?" if close else "Find its name with recall."


def _entry(row: Row) -> Entry:
    fields = json.loads(row[0])
    fields.update(zip(_COLUMNS, row[1:], strict=False), accepted=bool(row[-3]), name=row[-2], pinned=bool(row[-1]))
    return Entry(**fields)


def _version(row: Row) -> Version:
    version_id, entry, version, parents, author, origin, recorded, note, content = row
    return Version(
        id=version_id,
        entry=entry,
        version=version,
        parents=json.loads(parents),
        author=author,
        origin=origin,
        recorded=recorded,
        note=note,
        content=Content(**json.loads(content)),
    )
