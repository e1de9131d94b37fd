"""The server's database. SQLite and PostgreSQL take the same SQL, with `?` for parameters."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

import apsw

from toldonce.errors import BadInput, Unavailable
from toldonce.home import Home
from toldonce.store.database import Database, Row

SCHEMA = Path(__file__).with_name("schema")


class Sql(Protocol):
    def rows(self, sql: str, *parameters: Any) -> list[Row]: ...


class TeamDatabase(Protocol):
    def reading(self) -> AbstractContextManager[Sql]: ...

    def writing(self) -> AbstractContextManager[Sql]:
        """One transaction, on disk when the block ends."""

    def counting(self) -> AbstractContextManager[Sql]:
        """For one statement on `rates`, which a power cut may lose. Every request makes one."""

    def holding(self, words: Sequence[str]) -> tuple[str, str]:
        """A query for the `number` in `latest` of rows with all the words, and its one parameter."""

    def close(self) -> None: ...


def open_database(place: str) -> TeamDatabase:
    """`place` is a PostgreSQL URL, or the path of an SQLite file."""
    if "://" not in place:
        return Sqlite(Path(place).expanduser().absolute())
    if not place.startswith(("postgresql://", "postgres://")):
        raise BadInput("The database must be a file's path, or a URL that starts with postgresql://.")
    try:
        from toldonce.team.postgres import Postgres
    except ImportError:
        raise BadInput("PostgreSQL needs psycopg. Install toldonce with its extra: toldonce[postgres].") from None
    return Postgres(place)


def placeholders(rows: Sequence[Sequence[object]]) -> str:
    """For `VALUES` with several rows."""
    return ",".join(f"({','.join('?' * len(row))})" for row in rows)


class Sqlite:
    def __init__(self, path: Path) -> None:
        self._db = Database(Home(path.parent), path, SCHEMA, durable=True)
        self._writer = threading.Lock()  # threads queue here at once; SQLite's own lock would have them poll
        self._db.rows("SELECT 1")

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

    def holding(self, words: Sequence[str]) -> tuple[str, str]:
        query = "SELECT rowid AS number FROM search WHERE search MATCH ? ORDER BY rowid DESC"
        return query, " ".join(f'"{word}"' for word in words)

    def close(self) -> None:
        self._db.close()
