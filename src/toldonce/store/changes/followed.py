"""The files that are followed, imported ones or those of `.toldonce/`, and what each checkout's copy says.

A project's entries are those of all its branches. Which of them hold in a checkout is local and has no versions, so
that a branch switch changes no entry, and two worktrees do not undo each other.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from toldonce.model.project import Project
from toldonce.store.checkout import find_checkout
from toldonce.store.sqlite.database import Database
from toldonce.text.display import encodable

FollowedFiles = Literal["imported", "repository"]


@dataclass
class Reading:
    """What the followed files said in one checkout, on one branch."""

    root: str
    branch: str
    at: str = ""
    stamps: dict[str, str] = field(default_factory=dict)  # by path; empty for one that is missing
    lacks: list[str] = field(default_factory=list)  # ids of the entries that do not hold here
    rules: dict[str, list[str]] = field(default_factory=dict)  # by file, the ids of its entries
    sums: dict[str, int | None] = field(default_factory=dict)  # by file, a checksum of what gave those
    hides: list[str] = field(default_factory=list)  # ids of the entries that another stands for here

    @property
    def entries(self) -> set[str]:
        return {entry for entries in self.rules.values() for entry in entries}


def branch_at(root: str) -> str:
    checkout = find_checkout(root)
    return encodable(checkout.branch or "") if checkout and checkout.root == root else ""


class Followed:
    def __init__(self, db: Database, files: FollowedFiles = "imported") -> None:
        self._db = db
        self._files = files

    def paths(self, project: str) -> list[str]:
        return self._db.column("SELECT path FROM followed WHERE project = ?", project)

    def includers(self, project: str) -> dict[str, str]:
        """Return, by path, the file that includes it; empty for one that was imported itself."""
        return dict(self._db.rows("SELECT path, includer FROM followed WHERE project = ?", project))

    def add(self, project: str, includers: Mapping[str, str]) -> None:
        sql = "INSERT INTO followed VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET includer = ?3 WHERE includer != ''"
        self._db.run_many(sql, [(project, *pair) for pair in includers.items()])

    def remove(self, project: str, paths: Iterable[str]) -> None:
        self._db.run_many("DELETE FROM followed WHERE project = ? AND path = ?", [(project, path) for path in paths])

    def stamps(self, project: str, root: str, branch: str) -> dict[str, str] | None:
        sql = "SELECT stamps FROM readings WHERE project = ? AND files = ? AND root = ? AND branch = ?"
        stored = self._db.value(sql, project, self._files, encodable(root), branch)
        stamps: dict[str, str] | None = json.loads(stored or "null")
        return stamps

    def lacking(self, project: Project | None) -> set[str]:
        """Return the ids of the entries that the project's checkout leaves out, by any followed file or by muting."""
        if not (project and project.root):
            return set()
        sql = "SELECT files, branch, lacks FROM readings WHERE project = ? AND root = ? ORDER BY at"
        rows, lacking = self._db.rows(sql, project.id, encodable(project.root)), set[str]()
        if any(files == "repository" for files, _, _ in rows):
            sql = """SELECT id FROM muted m CROSS JOIN entries e ON e.project = m.project
                     AND e.name BETWEEN m.name || '@' AND m.name || '@~' WHERE m.project = ?"""
            lacking.update(self._db.column(sql, project.id))
        if any(lacks != "[]" for _, _, lacks in rows):
            branch = branch_at(project.root)
            chosen = {files: lacks for files, known, lacks in sorted(rows, key=lambda row: row[1] == branch)}
            lacking.update(*map(json.loads, chosen.values()))
        return lacking

    def has_readings(self, project: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM readings WHERE project = ? AND files = ?", project, self._files))

    def reading(self, project: Project) -> Reading | None:
        """Return that of the project's checkout: on its present branch, or else the newest."""
        here = self._where("project = ? AND root = ?", project.id, encodable(project.root or ""))
        branch = branch_at(project.root or "") if here[1:] else ""
        return min(here, key=lambda reading: reading.branch != branch, default=None)

    def readings(self, project: str) -> list[Reading]:
        """Return them newest first."""
        return self._where("project = ?", project)

    def set_readings(self, project: str, readings: Sequence[Reading]) -> None:
        self._db.run("DELETE FROM readings WHERE project = ? AND files = ?", project, self._files)
        as_json = (map(json.dumps, (r.stamps, r.lacks, r.rules, r.sums, r.hides)) for r in readings)
        self._db.run_many(
            "INSERT INTO readings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(project, r.root, r.branch, r.at, *rest, self._files) for r, rest in zip(readings, as_json, strict=True)],
        )

    def _where(self, condition: str, *parameters: str) -> list[Reading]:
        sql = f"""SELECT root, branch, at, stamps, lacks, rules, sums, hides FROM readings
                  WHERE {condition} AND files = ? ORDER BY at DESC"""
        rows = self._db.rows(sql, *parameters, self._files)
        return [Reading(row[0], row[1], row[2], *map(json.loads, row[3:])) for row in rows]
