"""Tombstones of what is no entry, for the packages that know what their names mean."""

import json
from collections.abc import Sequence

from toldonce.store.flags import Flags
from toldonce.store.sqlite.database import IN_JSON, Database


def add_tombstone(db: Database, name: str) -> None:
    db.run("INSERT OR IGNORE INTO tombstones VALUES (?, ?)", name, Flags(db).sequence())


def tombstones_with_prefix(db: Database, prefix: str) -> list[str]:
    return db.column("SELECT id FROM tombstones WHERE id > ?1 AND id < ?1 || char(0x10ffff)", prefix)


def has_any_tombstone(db: Database, names: Sequence[str]) -> bool:
    return bool(db.value(f"SELECT 1 FROM tombstones WHERE id {IN_JSON} LIMIT 1", json.dumps(names)))


def has_tombstones(db: Database) -> bool:
    """Return whether anything was ever purged."""
    return bool(db.value("SELECT 1 FROM tombstones LIMIT 1"))
