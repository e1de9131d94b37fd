"""One SQLite file: a connection for each thread, transactions, and forward-only migrations.

A migration is a folder `schema/NAME/NNNN/` whose `.sql` files run in name order, in one transaction. `NNNN` is the
format version that it leads to, kept in `user_version`. A released folder is never edited.
"""

import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import apsw

from toldonce.errors import Unavailable
from toldonce.home import Home

_SCHEMAS = Path(__file__).with_name("schema")
Row = tuple[Any, ...]


def marks(values: Sequence[object]) -> str:
    """The placeholders for `IN (...)`."""
    return ",".join("?" * len(values))


def new_id() -> str:
    return os.urandom(16).hex()


class Database:
    def __init__(self, home: Home, path: Path, schema: Path | str, *, durable: bool, patience: float = 30) -> None:
        """`schema` holds the migrations. Only a `durable` file survives a power cut. `patience` is in seconds."""
        self.home = home
        self.path = path
        self._schema = _SCHEMAS / schema
        self._durable = durable
        self._patience = patience
        self._local = threading.local()
        self._connections: dict[threading.Thread, apsw.Connection] = {}
        self._lock = threading.Lock()

    @property
    def connection(self) -> apsw.Connection:
        connection: apsw.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            try:
                connection = self._local.connection = self._open()
            except (apsw.Error, OSError) as error:
                raise Unavailable(f"{self.path} cannot be opened: {error}. Run `toldonce doctor`.") from error
            with self._lock:
                for thread in [thread for thread in self._connections if not thread.is_alive()]:
                    self._connections.pop(thread).close()
                self._connections[threading.current_thread()] = connection
        return connection

    def rows(self, sql: str, *parameters: Any) -> list[Row]:
        return self.connection.execute(sql, parameters).fetchall()

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *parameters)]

    def value(self, sql: str, *parameters: Any) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def run(self, sql: str, *parameters: Any) -> int:
        """Returns how many rows changed."""
        self.rows(sql, *parameters)
        return self.connection.changes()

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self.connection.executemany(sql, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing; it may nest. Keep it short: no embedding, git or network inside."""
        with _transaction(self.connection):
            yield

    def erase_traces(self) -> None:
        """Rewrite the file and empty its log, so that deleted text is gone from the disk."""
        self.connection.execute("VACUUM")
        self.connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)

    def close(self) -> None:
        with self._lock:
            while self._connections:
                self._connections.popitem()[1].close()
            self._local = threading.local()

    def _open(self) -> apsw.Connection:
        self.home.folder()
        is_new = not self.path.exists()
        connection = apsw.Connection(str(self.path))
        try:
            if is_new:
                self.path.chmod(0o600)
            connection.set_busy_timeout(int(self._patience * 1000))
            self._migrate(connection)
            connection.pragma("synchronous", "full" if self._durable else "normal")
            connection.pragma("foreign_keys", True)
            connection.pragma("temp_store", "memory")
            connection.pragma("journal_size_limit", 16 * 1024 * 1024)
        except BaseException:
            connection.close()
            raise
        return connection

    def _migrate(self, connection: apsw.Connection) -> None:
        steps = sorted(os.listdir(self._schema))
        found = connection.pragma("user_version")
        if found > len(steps):
            raise Unavailable(
                f"{self.path} was written by a newer toldonce (format {found}; this one reads up to {len(steps)}). "
                "It was left untouched. Upgrade toldonce."
            )
        self._use_write_ahead_log(connection)
        if found == len(steps):
            return
        if found and self._durable:
            copy = self.home.folder("backups") / f"{self.path.stem}-format-{found}-{new_id()[:8]}.db"
            connection.execute("VACUUM INTO ?", (str(copy),))
        with _transaction(connection):
            # Read again under the lock: another process may have got here first.
            for step in steps[connection.pragma("user_version") :]:
                for script in sorted((self._schema / step).glob("*.sql")):
                    connection.execute(script.read_text(encoding="utf-8")).fetchall()
            connection.pragma("user_version", len(steps))

    def _use_write_ahead_log(self, connection: apsw.Connection) -> None:
        # SQLite does not wait for a lock when it changes the journal mode.
        deadline = time.monotonic() + self._patience
        while True:
            try:
                connection.pragma("journal_mode", "wal")
                return
            except apsw.BusyError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.01)


@contextmanager
def _transaction(connection: apsw.Connection) -> Iterator[None]:
    nested = connection.in_transaction
    connection.execute("SAVEPOINT nested" if nested else "BEGIN IMMEDIATE")
    try:
        yield
        connection.execute("RELEASE nested" if nested else "COMMIT")
    except BaseException:
        if connection.in_transaction:
            connection.execute("ROLLBACK TO nested; RELEASE nested" if nested else "ROLLBACK")
        raise
