"""Work on the store's tables as a whole, for repair and restore."""

import apsw

from toldonce.store.flags import Flags
from toldonce.store.sqlite.database import Database
from toldonce.store.sqlite.files import new_id
from toldonce.store.store import Store

_HAS_DRIFTED = """(e.kind, e.status, e.pinned, e.progress, e.due, e.remind_from) IS NOT (
    v.content ->> 'kind', coalesce(v.content ->> 'status', 'active'),
    coalesce(v.content ->> 'pinned', 0) AND e.accepted,
    v.content ->> 'progress', v.content ->> 'due', v.content ->> 'remind_from')"""
_CURRENT_IDS = "SELECT e.id FROM entries e CROSS JOIN versions v ON v.id = e.head"
_HELD = "SELECT entry, cue FROM forbidden UNION ALL SELECT entry, '' FROM checked"


def rebuild_lookup_rows(store: Store) -> int:
    """Rewrite the columns that repeat each entry's current version, and the tables that holds are decided from.

    Return for how many entries they were wrong.
    """
    db = store.db
    with store.transaction():
        drifted = db.column(f"{_CURRENT_IDS} WHERE {_HAS_DRIFTED}")
        forbidding = db.column(f"{_CURRENT_IDS} WHERE coalesce(v.content -> 'forbids', v.content -> 'checks') NOTNULL")
        held_before = set(db.rows(_HELD))
        db.run("DELETE FROM forbidden")
        db.run("DELETE FROM checked")
        for head in store.entries.heads_of([*drifted, *forbidding]).values():
            current = next(version for version in store.entries.history(head.id) if version.id == head.version_id)
            store.write.place(current, head.project, accepted=bool(head.accepted), name=head.name)
        return len({*drifted, *(entry for entry, _ in held_before ^ set(db.rows(_HELD)))})


def rebuild_sql_indexes(db: Database) -> None:
    db.run("REINDEX")


def is_store(connection: apsw.Connection) -> bool:
    """Return whether the file has the tables that every format of the store has."""
    return all(connection.table_exists("main", table) for table in ("entries", "versions", "flags"))


def count_entries(connection: apsw.Connection) -> int:
    """Return how many entries a store of any format holds, whatever their status."""
    count: int = connection.execute("SELECT count(*) FROM entries").get
    return count


def renumber(db: Database, after: int) -> None:
    """Give a store a new id and sequence numbers above `after`.

    To whatever follows the store's changes it is then another one, and all that it holds has just changed.
    """
    flags = Flags(db)
    with db.transaction():
        db.run("UPDATE entries SET sequence = sequence + ?", after)
        db.run("UPDATE tombstones SET sequence = sequence + ?", after)
        flags.set("sequence", flags.sequence() + after + 1)
        flags.set("memory", flags.get("memory") or flags.get("store"))  # by which it knows its own exports
        flags.set("store", new_id())
