"""One SQLite file: a connection for each thread, transactions, and forward-only migrations.

A migration is a folder `schema/NAME/NNNN/` whose `.sql` files run in name order, in one transaction. `NNNN` is the
format version that it leads to, kept in `user_version`. A released folder is never edited.
"""

import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import apsw

from toldonce.errors import Unavailable
from toldonce.home import Home
from toldonce.store import cipher, gate

_SCHEMAS = Path(__file__).with_name("schema")
_OPEN = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI
Row = tuple[Any, ...]


def marks(values: Sequence[object]) -> str:
    """The placeholders for `IN (...)`."""
    return ",".join("?" * len(values))


def new_id() -> str:
    return os.urandom(16).hex()


def newest_format(schema: str) -> int:
    return len(os.listdir(_SCHEMAS / schema))


def connect(path: Path, key: str | None, *, create: bool = False) -> apsw.Connection:
    """A bare connection, for whole files. A wrong key shows as `NotADBError` at the first read."""
    is_new = create and not path.exists()
    connection = apsw.Connection(path.absolute().as_uri(), flags=_OPEN | (apsw.SQLITE_OPEN_CREATE if create else 0))
    if is_new:
        path.chmod(0o600)
    if key:
        connection.pragma("key", key)
    connection.pragma("temp_store", "memory")
    return connection


def copy(source: apsw.Connection, target: Path, key: str | None) -> None:
    """Write what is committed to a new file under `key`. Writers carry on, and `target` appears whole or not at all."""
    draft = target.with_name(f".{target.name}.{new_id()[:8]}.tmp")
    try:
        draft.touch(mode=0o600)
        source.execute("VACUUM INTO ?", (f"{draft.absolute().as_uri()}?key={key or ''}",))
        gate.flush(draft)
        draft.replace(target)
    finally:
        for leftover in (draft, *gate.companions(draft)):
            leftover.unlink(missing_ok=True)


def faults_in(connection: apsw.Connection) -> list[str]:
    try:
        return [fault for (fault,) in connection.execute("PRAGMA integrity_check(5)") if fault != "ok"]
    except (apsw.CorruptError, apsw.NotADBError) as error:
        return [str(error)]


class Damaged(Unavailable):
    """The file is not a sound database."""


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
        self._gate: apsw.Connection | None = None

    @property
    def connection(self) -> apsw.Connection:
        connection: apsw.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            try:
                connection = self._local.connection = self._open()
            except (apsw.Error, OSError) as error:
                kind = Damaged if isinstance(error, apsw.CorruptError | apsw.NotADBError) else Unavailable
                raise kind(f"{self.path} cannot be opened: {error}. Run `toldonce doctor`.") from error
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

    def faults(self) -> list[str]:
        """What SQLite finds damaged in the file; nothing if it is sound."""
        try:
            return faults_in(self.connection)
        except Damaged as error:
            return [str(error.__cause__)]

    def close(self) -> None:
        """It opens again on the next use."""
        with self._lock:
            while self._connections:
                self._connections.popitem()[1].close()
            self._local = threading.local()
            if self._gate:
                self._gate.close()
                self._gate = None

    def _open(self) -> apsw.Connection:
        with self._lock:
            self._gate = self._gate or gate.enter(self.home, self._patience)
        key = cipher.current_key(self.home) if self.path.is_relative_to(self.home.root) else None
        connection = connect(self.path, key, create=True)
        try:
            connection.set_busy_timeout(int(self._patience * 1000))
            self._migrate(connection, key)
            connection.pragma("synchronous", "full" if self._durable else "normal")
            connection.pragma("foreign_keys", True)
            connection.pragma("journal_size_limit", 16 * 1024 * 1024)
        except BaseException:
            # Closing would fold the log into a file that we could not read, or must not touch.
            log = gate.companions(self.path)[0]
            connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, int(log.exists() and log.stat().st_size > 0))
            connection.close()
            raise
        return connection

    def _migrate(self, connection: apsw.Connection, key: str | None) -> None:
        steps = sorted(os.listdir(self._schema))
        is_current = self._format(connection, len(steps)) == len(steps)
        self._use_write_ahead_log(connection)
        if is_current:
            return
        with _transaction(connection):
            # Read again under the lock: another process may have got here first.
            found = self._format(connection, len(steps))
            if 0 < found < len(steps) and self._durable:
                with closing(connect(self.path, key)) as reader:
                    name = f"{self.path.stem}-format-{found}-{new_id()[:8]}.db"
                    copy(reader, self.home.folder("backups") / name, key)
            for step in steps[found:]:
                for script in sorted((self._schema / step).glob("*.sql")):
                    connection.execute(script.read_text(encoding="utf-8")).fetchall()
            # Foreign keys are still off, so that a step can rebuild a table without emptying those that refer to it.
            if connection.execute("PRAGMA foreign_key_check").fetchall():
                raise Unavailable(f"Upgrading {self.path} would break its references. It stays at format {found}.")
            connection.pragma("user_version", len(steps))

    def _format(self, connection: apsw.Connection, newest: int) -> int:
        found: int = connection.pragma("user_version")
        if found > newest:
            raise Unavailable(
                f"{self.path} was written by a newer toldonce (format {found}; this one reads up to {newest}). "
                "It was left untouched. Upgrade toldonce."
            )
        return found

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
