"""One SQLite file: a connection for each thread, transactions, and forward-only migrations.

A migration is a folder `schema/NAME/NNNN/` whose `.sql` files run in name order, in one transaction. `NNNN` is the
format version that it leads to, kept in `user_version`. A released folder is never edited.

A file that is deleted or replaced is opened anew, and one that cannot be written can still be read.
"""

import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import apsw

from toldonce.errors import Unavailable
from toldonce.faults import log_fault
from toldonce.home import Home
from toldonce.store import cipher, lock, recovery

_SCHEMAS = Path(__file__).with_name("schema")
_OPEN = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI
DAMAGE = (apsw.CorruptError, apsw.NotADBError)
FAILURES = (apsw.FullError, apsw.IOError, apsw.ReadOnlyError, apsw.BusyError, *DAMAGE)
_UNWRITABLE = (apsw.CantOpenError, apsw.ReadOnlyError, apsw.FullError, apsw.IOError, OSError)
_SECONDS_A_FILE_STANDS = 0.01  # for reading; a transaction always looks
_SECONDS_A_STOPGAP_STANDS = 1
Row = tuple[Any, ...]
# For a list of any length, given as one JSON parameter. `placeholders` is for a few values that an index should serve.
IN_JSON = "IN (SELECT value FROM json_each(?))"


def placeholders(values: Sequence[object]) -> str:
    """The placeholders for `IN (...)`."""
    return ",".join("?" * len(values))


def new_id() -> str:
    return os.urandom(16).hex()


def newest_format(schema: str) -> int:
    return len(os.listdir(_SCHEMAS / schema))


def connect(path: Path, key: str | None, *, create: bool = False, options: str = "") -> apsw.Connection:
    """A bare connection, for whole files. A wrong key shows as `NotADBError` at the first read."""
    is_new = create and not path.exists()
    flags = _OPEN | (apsw.SQLITE_OPEN_CREATE if create else 0)
    connection = apsw.Connection(f"{path.absolute().as_uri()}?{options}", flags=flags)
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
        lock.flush(draft)
        draft.replace(target)
    finally:
        for leftover in (draft, *lock.companions(draft)):
            leftover.unlink(missing_ok=True)


def faults_in(connection: apsw.Connection) -> list[str]:
    try:
        return [fault for (fault,) in connection.execute("PRAGMA integrity_check(5)") if fault != "ok"]
    except DAMAGE as error:
        return [str(error)]


class Damaged(Unavailable):
    """The file is not a sound database."""


@dataclass
class _Opened:
    connection: apsw.Connection
    inodes: recovery.Inodes
    stands_until: float
    unwritable: str | None  # the cause, if the connection is a stopgap that only reads


class Database:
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
        """`schema` holds the migrations. Only a `durable` file survives a power cut. `patience` is in seconds.

        A `disposable` file starts anew, empty, when it is found damaged.
        """
        self.home = home
        self.path = path
        self._schema = _SCHEMAS / schema
        self._durable = durable
        self._disposable = disposable
        self._busy_timeout = busy_timeout
        self._opened: dict[int, _Opened] = {}  # by thread
        self._lock = threading.Lock()
        self._gate: apsw.Connection | None = None

    @property
    def connection(self) -> apsw.Connection:
        opened = self._opened.get(threading.get_ident())
        if opened and time.monotonic() < opened.stands_until:
            return opened.connection
        del opened
        return self._current().connection

    def rows(self, sql: str, *parameters: Any) -> list[Row]:
        connection = self.connection
        try:
            return connection.execute(sql, parameters).fetchall()
        except DAMAGE:
            if not self._disposable:
                raise
            self._start_anew(self._opened[threading.get_ident()].inodes.file)
            if connection.in_transaction:
                raise
        return self._current().connection.execute(sql, parameters).fetchall()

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
        opened = self._current(writing=True)
        if opened.unwritable:
            raise Unavailable(
                f"Nothing can be saved in {self.path}: {opened.unwritable}. "
                "The disk may be full, or the folder read-only. Run `toldonce doctor`."
            )
        with _transaction(opened.connection):
            with self._lock:
                self._opened[threading.get_ident()] = opened  # another thread may just have dropped it
            yield

    def erase_traces(self) -> None:
        """Rewrite the file and empty its log, so that deleted text is gone from the disk."""
        self.connection.execute("VACUUM")
        self.connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)

    def faults(self) -> list[str]:
        """What SQLite finds damaged in the file; nothing if it is sound."""
        try:
            with closing(self._open()) as connection:
                return faults_in(connection)
        except DAMAGE as error:
            return [str(error)]

    def discard(self) -> None:
        """Delete the file. Every process follows to a new one."""
        recovery.discard(self.path, recovery.inode(self.path))
        self.close()

    def close(self) -> None:
        """It opens again on the next use."""
        with self._lock:
            while self._opened:
                self._opened.popitem()[1].connection.close()
            if self._gate:
                self._gate.close()
                self._gate = None

    def _current(self, *, writing: bool = False) -> _Opened:
        """This thread's connection to the file that stands at the path now."""
        opened = self._opened.get(threading.get_ident())
        if opened and opened.connection.in_transaction:
            return opened
        if opened and not opened.unwritable and self._stands(opened.inodes, writing=writing):
            opened.stands_until = time.monotonic() + _SECONDS_A_FILE_STANDS
            return opened
        del opened  # the last reference closes it, which must come before the next is opened
        try:
            self._drop_outdated()
            connection, unwritable = self._open_somehow()
        except (apsw.Error, OSError) as error:
            kind = Damaged if isinstance(error, DAMAGE) else Unavailable
            raise kind(f"{self.path} cannot be opened: {error}. Run `toldonce doctor`.") from error
        stands = _SECONDS_A_STOPGAP_STANDS if unwritable else _SECONDS_A_FILE_STANDS
        opened = _Opened(connection, recovery.Inodes.at(self.path), time.monotonic() + stands, unwritable)
        with self._lock:
            alive = {thread.ident for thread in threading.enumerate()}
            self._opened = {thread: each for thread, each in self._opened.items() if thread in alive}
            self._opened[threading.get_ident()] = opened
        return opened

    def _stands(self, inodes: recovery.Inodes, *, writing: bool) -> bool:
        # Reading must not bring back a home that was deleted.
        return inodes == recovery.Inodes.at(self.path) or not (writing or self.home.root.exists())

    def _drop_outdated(self) -> None:
        """Those of idle threads too: a process shares what it knows of a file among its connections."""
        with self._lock:
            self._opened = {key: each for key, each in self._opened.items() if not each.unwritable}
            now = recovery.Inodes.at(self.path)
            outdated = {key: each for key, each in self._opened.items() if each.inodes != now}
            if idle := {key: each for key, each in outdated.items() if not each.connection.in_transaction}:
                self.home.folder()
                connections = [each.connection for each in idle.values()]
                recovery.release_stale(connections, self.path, next(iter(idle.values())).inodes)
                self._opened = {key: each for key, each in self._opened.items() if key not in idle}
                self._gate = None  # its file may be gone too

    def _open_somehow(self) -> tuple[apsw.Connection, str | None]:
        """A connection, and why it cannot write, if so."""
        file = recovery.inode(self.path)
        try:
            try:
                connection = self._open()
            except DAMAGE:
                if not self._disposable:
                    raise
                self._start_anew(file)
                connection = self._open()
        except _UNWRITABLE as error:
            if stopgap := self._open_to_read():
                return stopgap, str(error)
            raise
        return connection, "it is read-only" if connection.readonly("main") else None

    def _start_anew(self, file: int | None) -> None:
        log_fault(self.home, f"reading {self.path.name}, which was corrupt and starts anew")
        recovery.discard(self.path, file)

    def _open_to_read(self) -> apsw.Connection | None:
        """Reading in WAL mode writes shared memory beside the file, unless it is told not to."""
        log, steps = lock.companions(self.path)[0], sorted(os.listdir(self._schema))
        with suppress(apsw.Error, OSError):
            options = "mode=ro&readonly_shm=1" if log.exists() and log.stat().st_size else "immutable=1"
            connection = connect(self.path, self._key(), options=options)
            if self._format(connection, len(steps)) == len(steps):
                return connection
        if not self._disposable:
            return None
        empty = apsw.Connection(":memory:")
        self._apply(empty, steps)
        empty.pragma("query_only", True)
        return empty

    def _key(self) -> str | None:
        return cipher.current_key(self.home) if self.path.is_relative_to(self.home.root) else None

    def _open(self) -> apsw.Connection:
        with self._lock:
            self._gate = self._gate or lock.enter(self.home, self._busy_timeout)
        key = self._key()
        recovery.drop_orphaned_log(self.path)
        connection = connect(self.path, key, create=True)
        try:
            connection.set_busy_timeout(int(self._busy_timeout * 1000))
            self._migrate(connection, key)
            connection.pragma("synchronous", "full" if self._durable else "normal")
            connection.pragma("foreign_keys", True)
            connection.pragma("journal_size_limit", 16 * 1024 * 1024)
        except BaseException:
            # Closing would fold the log into a file that we could not read, or must not touch.
            log = lock.companions(self.path)[0]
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
            self._apply(connection, steps[found:])
            # Foreign keys are still off, so that a step can rebuild a table without emptying those that refer to it.
            if connection.execute("PRAGMA foreign_key_check").fetchall():
                raise Unavailable(f"Upgrading {self.path} would break its references. It stays at format {found}.")
            connection.pragma("user_version", len(steps))

    def _apply(self, connection: apsw.Connection, steps: list[str]) -> None:
        for step in steps:
            for script in sorted((self._schema / step).glob("*.sql")):
                connection.execute(script.read_text(encoding="utf-8")).fetchall()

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
        deadline = time.monotonic() + self._busy_timeout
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
