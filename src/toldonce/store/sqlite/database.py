"""Queries and transactions on one SQLite file."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import apsw

from toldonce.errors import Unavailable
from toldonce.home import Home
from toldonce.store.sqlite import files, recovery
from toldonce.store.sqlite.connections import Connections
from toldonce.store.sqlite.files import DAMAGE

Locked = apsw.BusyError
FAILURES = (apsw.FullError, apsw.IOError, apsw.ReadOnlyError, Locked, *DAMAGE)
Row = tuple[Any, ...]
# For a list of any length, given as one JSON parameter. `placeholders` is for a few values that an index should serve.
IN_JSON = "IN (SELECT value FROM json_each(?))"


def placeholders(values: Sequence[object]) -> str:
    """Return `?,?,…` for `IN (…)`."""
    return ",".join("?" * len(values))


class Database:
    """One file, safe to share between threads. It opens on first use, and again after `close`."""

    def __init__(
        self,
        home: Home,
        path: Path,
        schema: Path | str,
        *,
        durable: bool,
        disposable: bool = False,
        busy_timeout: float = 30,
    ) -> None:
        """Describe the file. `schema` is the folder of its migrations, and `busy_timeout` is in seconds.

        Only a `durable` file survives a power cut. A `disposable` one starts anew, empty, when it is found damaged.
        """
        self.home = home
        self.path = path
        self.writes = 0  # how many transactions were begun
        self._disposable = disposable
        self._connections = Connections(
            home, path, files.SCHEMAS / schema, durable=durable, disposable=disposable, busy_timeout=busy_timeout
        )

    @property
    def connection(self) -> apsw.Connection:
        return self._connections.for_reading()

    def rows(self, sql: str, *parameters: Any) -> list[Row]:
        connection = self._connections.for_reading()
        try:
            return connection.execute(sql, parameters).fetchall()
        except DAMAGE:
            if not self._disposable:
                raise
            self._connections.discard_damaged()
            if connection.in_transaction:
                raise
        return self._connections.current().connection.execute(sql, parameters).fetchall()

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *parameters)]

    def value(self, sql: str, *parameters: Any) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def run(self, sql: str, *parameters: Any) -> int:
        """Run a statement, and return how many rows changed."""
        self.rows(sql, *parameters)
        return self.connection.changes()

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self.connection.executemany(sql, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit all of the block or none; it may nest. Keep it short: no embedding, git or network inside."""
        opened = self._connections.current(writing=True)
        if opened.unwritable:
            raise Unavailable(
                f"Nothing can be saved in {self.path}: {opened.unwritable}. "
                "The disk may be full, or the folder read-only. Run `toldonce doctor`."
            )
        self.writes += 1
        with files.transaction(opened.connection):
            self._connections.keep(opened)
            yield

    def erase_traces(self) -> None:
        """Rewrite the file and empty its log, so that deleted text is gone from the disk."""
        self.connection.execute("VACUUM")
        self.connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)

    def faults(self) -> list[str]:
        """Return what SQLite finds damaged in the file; nothing if it is sound."""
        try:
            with closing(self._connections.open()) as connection:
                return files.faults_in(connection)
        except DAMAGE as error:
            return [str(error)]

    def discard(self) -> None:
        """Delete the file. Every process follows to a new one."""
        recovery.discard(self.path, recovery.inode(self.path))
        self.close()

    def close(self) -> None:
        self._connections.close()
