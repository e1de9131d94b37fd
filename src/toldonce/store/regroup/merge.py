"""Moving one project's memory into another, with a record by which a split takes that back."""

import json
from dataclasses import dataclass
from typing import Any

from toldonce.model import times
from toldonce.model.project import Project
from toldonce.store.regroup.rows import move_entries, move_sessions, project_tables
from toldonce.store.sessions import Sessions
from toldonce.store.sqlite.database import Database

_FORMAT = 1


@dataclass(frozen=True)
class Merge:
    """A merge that stands."""

    source: str  # the id that the merged project had
    project: str
    name: str
    at: str
    before: dict[str, Any]

    def moved(self, table: str) -> list[dict[str, Any]]:
        """Return the keys of a table's rows that came with it, and the whole of those that the target had too."""
        logged = self.before["rows"].get(table, {"key": [], "moved": [], "doubles": []})
        return [*(dict(zip(logged["key"], row, strict=True)) for row in logged["moved"]), *logged["doubles"]]

    @property
    def aliases(self) -> set[str]:
        return {row["alias"] for row in self.moved("aliases")}


def merges(db: Database) -> list[Merge]:
    """Return them newest first."""
    rows = db.rows("SELECT source, project, name, at, before FROM merges ORDER BY at DESC")
    return [Merge(source, project, name, at, json.loads(before)) for source, project, name, at, before in rows]


def merge(db: Database, sessions: Sessions, source: Project, target: Project) -> None:
    """Move all of `source` into `target`. The more private setting of the two wins."""
    keys = [session.key for session in sessions.select(projects=[source.id])]
    with db.transaction():
        settings = "SELECT root, paused, shared FROM projects WHERE id = ?"
        ours, theirs = (
            dict(zip(("root", "paused", "shared"), db.rows(settings, project.id)[0], strict=True))
            for project in (source, target)
        )
        before: dict[str, Any] = {
            "format": _FORMAT,
            "source": ours,
            "target": theirs,
            "sessions": keys,
            # What was opened or shared was one project's words, and nobody has said so of the other's.
            "openings": db.rows(
                "DELETE FROM openings WHERE ?1 IN (project, reader) OR project = ?2 RETURNING project, reader",
                *(source.id, target.id),
            ),
        }
        db.run("UPDATE projects SET paused = ?, shared = 0 WHERE id = ?", ours["paused"] or theirs["paused"], target.id)
        before["rows"] = _move_rows(db, source.id, target.id)
        row = (source.id, target.id, source.name, times.now(), json.dumps(before))
        db.run("INSERT OR REPLACE INTO merges VALUES (?, ?, ?, ?, ?)", *row)
        db.run("INSERT INTO merged_entries SELECT id, project, name FROM entries WHERE project = ?", source.id)
        move_entries(db, target.id, dict(db.rows("SELECT id, name FROM entries WHERE project = ?", source.id)))
        db.run("DELETE FROM projects WHERE id = ?", source.id)
    move_sessions(sessions.db, source.id, target.id, keys)


def restore_rows(db: Database, merge: Merge) -> None:
    """Give the merged project, which exists again, the rows and settings that it had."""
    for table in project_tables(db):
        if logged := merge.before["rows"].get(table.name):
            table.move(db, merge.project, merge.source, logged["key"], logged["moved"])
            for row in logged["doubles"]:
                table.insert(db, list(row), list(row.values()))
    source, target = merge.before["source"], merge.before["target"]
    db.run("UPDATE projects SET root = ?, shared = ? WHERE id = ?", source["root"], source["shared"], merge.source)
    db.run("DELETE FROM merges WHERE source = ?", merge.source)
    existing = {None, *db.column("SELECT id FROM projects")}
    openings = [pair for pair in merge.before["openings"] if existing.issuperset(pair)]
    if db.value("SELECT 1 FROM merges WHERE project = ? AND at > ?", merge.project, merge.at):
        openings = [pair for pair in openings if pair[0] != merge.project]  # it has taken in a third since
    elif target["shared"]:
        db.run("UPDATE projects SET shared = 1 WHERE id = ?", merge.project)
    db.run_many("INSERT INTO openings VALUES (?, ?)", openings)


def _move_rows(db: Database, source: str, target: str) -> dict[str, Any]:
    """Move the rows of every table, and return which they were."""
    logged = {}
    for table in project_tables(db):
        keys = table.select(db, source, table.key) if table.has_wordless_key else []
        table.move(db, source, target, [], [()])
        if keys:
            left = [dict(zip(table.columns, row, strict=True)) for row in table.select(db, source, table.columns)]
            stayed = {tuple(row[column] for column in table.key) for row in left}
            moved = [key for key in keys if tuple(key) not in stayed]
            logged[table.name] = {"key": table.key, "moved": moved, "doubles": left if table.text == "none" else []}
    return logged
