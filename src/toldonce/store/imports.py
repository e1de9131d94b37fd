"""What an import needs from the store beyond its named queries."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from toldonce.model.entry import GLOBAL
from toldonce.store.store import Store

_CACHE_KIBIBYTES = 256 * 1024


class EntrySource(NamedTuple):
    """An entry's name, and the file that it was imported from, if any."""

    id: str
    project: str
    name: str
    file: str | None
    digest: str | None  # of what the file said
    removed: bool  # archived because it left its file


def entry_sources(store: Store, project: str) -> list[EntrySource]:
    """Return a row for each entry of the project and each global one, oldest first, without loading contents."""
    rows = store.db.rows(
        """SELECT e.id, e.project, e.name, content ->> '$.source.file', content ->> '$.source.digest',
                  e.status = 'archived' AND content ->> '$.source.removed'
           FROM entries e CROSS JOIN versions v ON v.id = e.head WHERE e.project IN (?, ?) ORDER BY e.number""",
        project,
        GLOBAL,
    )
    return [EntrySource._make(row) for row in rows]


@contextmanager
def large_transaction(store: Store) -> Iterator[None]:
    """Run a transaction with room for its pages in memory, so that other writers wait as little as possible."""
    connection = store.db.connection
    usual = connection.pragma("cache_size")
    connection.pragma("cache_size", -_CACHE_KIBIBYTES)
    try:
        with store.transaction():
            yield
    finally:
        connection.pragma("cache_size", usual)
