"""Moving rows from one project to another. It follows foreign keys, and names no other package's table."""

import json
from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple

from toldonce import limits
from toldonce.store.flags import Flags
from toldonce.store.sqlite.database import IN_JSON, Database, placeholders
from toldonce.store.sqlite.files import new_id
from toldonce.store.tables import MEMORY_TABLES, SESSION_TABLES, TextKind
from toldonce.text.display import slug

_COLUMNS_NAMING_A_PROJECT = """
    SELECT t.name, k."from" FROM sqlite_schema t, pragma_foreign_key_list(t.name) k
    WHERE t.type = 'table' AND k."table" = 'projects' AND t.name NOT IN ('entries', 'openings')
"""


class ProjectTable(NamedTuple):
    """A table of `memory.db` whose rows each belong to a project."""

    name: str
    column: str  # that names the project
    columns: list[str]
    key: list[str]  # what tells one project's rows apart

    @property
    def text(self) -> TextKind:
        return MEMORY_TABLES[self.name].text

    @property
    def has_wordless_key(self) -> bool:
        """Whether a row's key may be kept where no purge reaches it."""
        return self.text == "none" or 0 < len(self.key) < len(self.columns) - 1

    @property
    def holds_conversations(self) -> bool:
        return {"id", "folder"} <= set(self.columns)

    def select(self, db: Database, project: str, columns: Sequence[str]) -> list[list[Any]]:
        sql = f'SELECT {_listed(columns)} FROM "{self.name}" WHERE "{self.column}" = ?'
        return list(map(list, db.rows(sql, project)))

    def move(self, db: Database, source: str, target: str, columns: Sequence[str], rows: Iterable[Any]) -> None:
        """Move the rows that have those values. One whose key is taken in the target stays."""
        matches = "".join(f' AND "{column}" IS ?' for column in columns)
        sql = f'UPDATE OR IGNORE "{self.name}" SET "{self.column}" = ? WHERE "{self.column}" = ?{matches}'
        db.run_many(sql, [(target, source, *row) for row in rows])

    def insert(self, db: Database, columns: Sequence[str], row: Sequence[Any]) -> None:
        db.run(f'INSERT OR IGNORE INTO "{self.name}" ({_listed(columns)}) VALUES ({placeholders(columns)})', *row)

    def clear(self, db: Database, project: str) -> None:
        db.run(f'DELETE FROM "{self.name}" WHERE "{self.column}" = ?', project)


def project_tables(db: Database) -> list[ProjectTable]:
    """Return them all but `entries` and `openings`, which have rules of their own."""
    tables = []
    for name, column in db.rows(_COLUMNS_NAMING_A_PROJECT):
        described = db.rows("SELECT name, pk FROM pragma_table_info(?)", name)
        columns = [each for each, _ in described]
        key = [each for each, in_key in described if in_key] or columns
        # A pause that is open has its end filled in later.
        tables.append(ProjectTable(name, column, columns, [each for each in key if each not in (column, "ended")]))
    return tables


def add_project(db: Database, name: str, project_id: str | None = None) -> str:
    """Add a project with no folder yet, and return its id. A taken name gets a number."""
    project_id = project_id or new_id()
    name = free_name(slug(name)[:60] or "project", set(db.column("SELECT name FROM projects")))
    db.run("INSERT INTO projects (id, name) VALUES (?, ?)", project_id, name)
    return project_id


def free_name(name: str, taken: Container[str]) -> str:
    stem, number = name[: limits.NAME_CHARACTERS - 7].rstrip("-"), 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return name


def names_in(db: Database, target: str, wanted: dict[str, str]) -> dict[str, str]:
    """Return, by id, the names that entries get in a project: the one they want, with a number if it is taken."""
    there = set(db.column("SELECT name FROM entries WHERE project = ?", target))
    taken, names = there | set(wanted.values()), {}
    for entry, name in wanted.items():
        names[entry] = free_name(name, taken) if name in there else name
        there.add(names[entry])
        taken.add(names[entry])
    return names


def move_entries(db: Database, target: str, wanted: dict[str, str]) -> None:
    """Move entries, given by id with their names. That is no change to them, so it adds no version."""
    flags = Flags(db)
    names, sequence = names_in(db, target, wanted), flags.sequence()
    db.run_many(
        "UPDATE entries SET project = ?, name = ?, sequence = ? WHERE id = ?",
        [(target, name, number, entry) for number, (entry, name) in enumerate(names.items(), sequence + 1)],
    )
    flags.set("sequence", sequence + len(names) + 1)


def move_sessions(db: Database, source: str, target: str, keys: Sequence[str]) -> None:
    """Move sessions in `sessions.db`, with what they noted."""
    with db.transaction():
        for table in SESSION_TABLES:
            columns = db.column("SELECT name FROM pragma_table_info(?)", table)
            if "project" in columns and (key := next((name for name in ("session", "key") if name in columns), None)):
                sql = f'UPDATE "{table}" SET project = ? WHERE project = ? AND "{key}" {IN_JSON}'
                db.run(sql, target, source, json.dumps(list(keys)))


def _listed(columns: Sequence[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)
