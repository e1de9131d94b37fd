"""The interface to the server's database, and SQLite behind it. PostgreSQL takes the same SQL, with `?` for parameters.

A migration is a folder `schema/NNNN/`: SQLite runs its `.sql` files, and PostgreSQL its `.pgsql` files.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

import apsw

from toldonce.errors import Unavailable
from toldonce.home import Home
from toldonce.store.sqlite.database import Database, Row

SCHEMA = Path(__file__).with_name("schema")


class Sql(Protocol):
    def rows(self, sql: str, *parameters: Any) -> list[Row]: ...


class TeamDatabase(Protocol):
    def reading(self) -> AbstractContextManager[Sql]: ...

    def writing(self) -> AbstractContextManager[Sql]:
        """Open one transaction, which is on disk when the block ends."""

    def counting(self) -> AbstractContextManager[Sql]:
        """Open a write for one statement that a crash may lose. Every request makes one, so none waits for the disk."""

    def newest_matches(self, sql: Sql, words: Sequence[str], limit: int) -> list[int]:
        """Return the highest numbers of the rows in `latest` that have all the words, highest first."""

    def close(self) -> None: ...


def row_placeholders(rows: Sequence[Sequence[object]]) -> str:
    """Return the placeholders for `VALUES` with several rows."""
    return ",".join(f"({','.join('?' * len(row))})" for row in rows)


class Sqlite:
    def __init__(self, path: Path) -> None:
        self._db = Database(Home(path.parent), path, SCHEMA, durable=True)
        self._writer = threading.Lock()  # threads queue here; SQLite's own lock would have them poll
        self._db.rows("SELECT 1")  # opens and migrates now, so that a bad file stops the start

    @contextmanager
    def reading(self) -> Iterator[Sql]:
        try:
            yield self._db
        except (apsw.BusyError, apsw.FullError, apsw.IOError, apsw.ReadOnlyError) as error:
            raise Unavailable("The team server's database cannot be used right now.") from error

    @contextmanager
    def writing(self) -> Iterator[Sql]:
        with self.reading() as sql, self._writer, self._db.transaction():
            yield sql

    @contextmanager
    def counting(self) -> Iterator[Sql]:
        self._db.connection.pragma("synchronous", "normal")
        try:
            with self.writing() as sql:
                yield sql
        finally:
            self._db.connection.pragma("synchronous", "full")

    def newest_matches(self, sql: Sql, words: Sequence[str], limit: int) -> list[int]:
        match = " ".join(f'"{word}"' for word in words)
        rows = sql.rows("SELECT rowid FROM search WHERE search MATCH ? ORDER BY rowid DESC LIMIT ?", match, limit)
        return [number for (number,) in rows]

    def close(self) -> None:
        self._db.close()
