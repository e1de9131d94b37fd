"""The imported files that are followed, and what each checkout's copy of them says.

A project's entries are those of all its branches. Which of them hold in a checkout is local and has no versions, so
that a branch switch changes no entry, and two worktrees do not undo each other.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from toldonce.model.project import Project
from toldonce.store.checkout import find_checkout
from toldonce.store.sqlite.database import Database
from toldonce.text.display import encodable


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

    @property
    def entries(self) -> set[str]:
        return {entry for entries in self.rules.values() for entry in entries}


def branch_at(root: str) -> str:
    checkout = find_checkout(root)
    return encodable(checkout.branch or "") if checkout and checkout.root == root else ""


class Followed:
    def __init__(self, db: Database) -> None:
        self._db = db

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
        sql = "SELECT stamps FROM readings WHERE project = ? AND root = ? AND branch = ?"
        stamps: dict[str, str] | None = json.loads(self._db.value(sql, project, encodable(root), branch) or "null")
        return stamps

    def lacking(self, project: Project | None) -> set[str]:
        """Return the ids of the imported entries that the files of the project's checkout do not have."""
        sql = "SELECT branch, lacks FROM readings WHERE project = ? AND root = ? ORDER BY at"
        if not (project and project.root and (rows := self._db.rows(sql, project.id, encodable(project.root)))):
            return set()
        if all(lacks == "[]" for _, lacks in rows):
            return set()
        branch = branch_at(project.root)
        return set(json.loads(next((lacks for known, lacks in reversed(rows) if known == branch), rows[-1][1])))

    def readings(self, project: str) -> list[Reading]:
        """Return them newest first."""
        sql = "SELECT root, branch, at, stamps, lacks, rules, sums FROM readings WHERE project = ? ORDER BY at DESC"
        return [Reading(row[0], row[1], row[2], *map(json.loads, row[3:])) for row in self._db.rows(sql, project)]

    def set_readings(self, project: str, readings: Sequence[Reading]) -> None:
        self._db.run("DELETE FROM readings WHERE project = ?", project)
        self._db.run_many(
            "INSERT INTO readings VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [
                (project, r.root, r.branch, r.at, *map(json.dumps, (r.stamps, r.lacks, r.rules, r.sums)))
                for r in readings
            ],
        )
