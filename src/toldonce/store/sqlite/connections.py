"""The open connections to one SQLite file, one for each thread.

A file that is deleted or replaced is opened anew, and one that cannot be written can still be read. The store alone is
never made anew once the home has had one.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import apsw

from toldonce.errors import Unavailable
from toldonce.faults import log_fault
from toldonce.home import Home
from toldonce.store.sqlite import cipher, files, lock, recovery
from toldonce.store.sqlite.files import DAMAGE, Damaged

_UNWRITABLE = (apsw.CantOpenError, apsw.ReadOnlyError, apsw.FullError, apsw.IOError, OSError)
# How long a read trusts its connection without looking at the file again. A transaction always looks.
_RECHECK_SECONDS = 0.01
_RECHECK_READ_ONLY_SECONDS = 1


class _Waiting(threading.local):
    since = 0.0  # when this thread met the lock that it is waiting for
    seconds_left = float("inf")


_waiting = _Waiting()


@contextmanager
def waiting_at_most(seconds: float) -> Iterator[None]:
    """Bound the time that this thread waits for locks, on all files together. Past it they raise `BusyError`."""
    before, _waiting.seconds_left = _waiting.seconds_left, seconds
    try:
        yield
    finally:
        _waiting.seconds_left = before


@dataclass
class OpenFile:
    connection: apsw.Connection
    inodes: recovery.Inodes
    recheck_at: float
    unwritable: str | None  # the cause, if the connection is a read-only fallback
    modified: int = 0  # the file's time when its cached pages were last known to be its own


class Connections:
    def __init__(
        self, home: Home, path: Path, schema: Path, *, durable: bool, disposable: bool, busy_timeout: float
    ) -> None:
        self._home = home
        self._path = path
        self._schema = schema
        self._is_store = path == home.memory_db
        self._durable = durable
        self._disposable = disposable
        self._busy_timeout = busy_timeout
        self._by_thread: dict[int, OpenFile] = {}
        self._mutex = threading.Lock()
        self._shared_lock: apsw.Connection | None = None

    def for_reading(self) -> apsw.Connection:
        """Return this thread's connection, without looking at the file if it just did."""
        opened = self._by_thread.get(threading.get_ident())
        if opened and time.monotonic() < opened.recheck_at:
            return opened.connection
        del opened
        return self.current().connection

    def current(self, *, writing: bool = False) -> OpenFile:
        """Return this thread's connection to the file that is at the path now."""
        opened = self._by_thread.get(threading.get_ident())
        if opened and opened.connection.in_transaction:
            return opened
        if opened and not opened.unwritable and self._is_usable(opened, writing=writing):
            opened.recheck_at = time.monotonic() + _RECHECK_SECONDS
            return opened
        del opened  # the last reference closes it, which must come before the next is opened
        try:
            self._drop_stale()
            connection, unwritable = self._open_or_fall_back()
        except (apsw.Error, OSError) as error:
            if isinstance(error, DAMAGE) and self._is_store:
                state = str(error) if isinstance(error, recovery.Lost) else f"is damaged ({error})"
                raise Damaged(f"{self._path} {state}. {recovery.remedy(self._home)}") from error
            kind = Damaged if isinstance(error, DAMAGE) else Unavailable
            raise kind(f"{self._path} cannot be opened: {error}. Run `toldonce doctor`.") from error
        seconds = _RECHECK_READ_ONLY_SECONDS if unwritable else _RECHECK_SECONDS
        opened = OpenFile(connection, recovery.Inodes.at(self._path), time.monotonic() + seconds, unwritable)
        with self._mutex:
            alive = {thread.ident for thread in threading.enumerate()}
            self._by_thread = {thread: file for thread, file in self._by_thread.items() if thread in alive}
            self._by_thread[threading.get_ident()] = opened
        return opened

    def keep(self, opened: OpenFile) -> None:
        """Make it this thread's connection again, as another thread may just have dropped it."""
        with self._mutex:
            self._by_thread[threading.get_ident()] = opened

    def discard_damaged(self) -> None:
        """Delete the file that this thread has open. The next use makes it anew."""
        self._discard(self._by_thread[threading.get_ident()].inodes.file)

    def open(self) -> apsw.Connection:
        """Open a new connection, and migrate the file if it is old."""
        with self._mutex:
            self._shared_lock = self._shared_lock or lock.shared(self._home.main, self._busy_timeout)
        key = self._key()
        # Read first: a process that makes the store notes that only afterwards.
        had_store = self._is_store and recovery.has_had_store(self._home)
        if self._is_store:
            self._require_store(key, had_store=had_store)
        recovery.drop_orphaned_log(self._path)
        connection = files.connect(self._path, key, create=not self._is_store)
        try:
            connection.set_busy_timeout(int(self._busy_timeout * 1000))
            is_current = self._is_current(connection)
            if had_store and not connection.pragma("user_version"):
                raise recovery.Lost(recovery.BLANK)
            # On macOS a plain fsync leaves the data in the drive's cache. Other systems pass over this.
            connection.pragma("fullfsync", self._durable)
            self._use_write_ahead_log(connection)
            if not is_current:
                files.migrate(connection, self._path, self._schema, self._back_up)
            connection.pragma("synchronous", "full" if self._durable else "normal")
            connection.pragma("foreign_keys", True)
            connection.pragma("journal_size_limit", 16 * 1024 * 1024)
        except BaseException:
            # Closing would fold the log into a file that we could not read, or must not touch.
            connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, int(self._has_log()))
            connection.close()
            raise
        if self._is_store and not had_store:
            recovery.note_store(self._home)
        connection.set_busy_handler(partial(_wait_for_lock, self._busy_timeout))
        return connection

    def close(self) -> None:
        with self._mutex:
            while self._by_thread:
                self._by_thread.popitem()[1].connection.close()
            if self._shared_lock:
                self._shared_lock.close()
                self._shared_lock = None

    def _require_store(self, key: str | None, *, had_store: bool) -> None:
        """Make the first store of a home. It appears whole, so one of no bytes was always emptied by something else."""
        try:
            if self._path.stat().st_size:
                return
            raise recovery.Lost(recovery.EMPTIED)
        except FileNotFoundError:
            if had_store:
                raise recovery.Lost(recovery.MISSING) from None
        draft = self._path.with_name(f".{self._path.name}.{files.new_id()[:8]}.tmp")
        try:
            with closing(files.connect(draft, key, create=True)) as connection:
                connection.pragma("synchronous", "off")
                files.migrate(connection, draft, self._schema, self._back_up)
                connection.pragma("journal_mode", "wal")
            recovery.put_new(draft, self._path)
        finally:
            for leftover in (draft, *lock.companions(draft)):
                leftover.unlink(missing_ok=True)

    def _is_usable(self, opened: OpenFile, *, writing: bool) -> bool:
        """Return whether the connection is to the file that is at the path now, and that still has our format."""
        file = recovery.status(self._path)
        if opened.inodes != recovery.Inodes.of(self._path, file):
            # Reading must not bring back a home that was deleted.
            return not (writing or self._home.root.exists())
        if not (file and self._is_store):
            return True
        if file.st_mtime_ns != opened.modified:
            # SQLite sees only its own writes, and its cache would hide the damage that another program did.
            opened.modified = file.st_mtime_ns
            opened.connection.release_memory()
        try:
            return bool(opened.connection.execute("PRAGMA user_version").get == self._newest_format)
        except apsw.Error:
            return False

    @cached_property
    def _newest_format(self) -> int:
        return files.newest_format(self._schema)

    def _drop_stale(self) -> None:
        """Drop connections to a replaced file, idle threads' too: a process shares a file's state among them."""
        with self._mutex:
            self._by_thread = {thread: file for thread, file in self._by_thread.items() if not file.unwritable}
            now = recovery.Inodes.at(self._path)
            stale = {thread: file for thread, file in self._by_thread.items() if file.inodes != now}
            if idle := {thread: file for thread, file in stale.items() if not file.connection.in_transaction}:
                self._home.folder()
                connections = [file.connection for file in idle.values()]
                recovery.release_stale(connections, self._path, next(iter(idle.values())).inodes)
                self._by_thread = {thread: file for thread, file in self._by_thread.items() if thread not in idle}
                self._shared_lock = None  # its file may be gone too

    def _open_or_fall_back(self) -> tuple[apsw.Connection, str | None]:
        """Return a connection, and why it cannot write, if so."""
        inode = recovery.inode(self._path)
        try:
            try:
                connection = self.open()
            except DAMAGE:
                if not self._disposable:
                    raise
                self._discard(inode)
                connection = self.open()
        except _UNWRITABLE as error:
            if fallback := self._read_only_fallback():
                return fallback, str(error)
            raise
        return connection, "it is read-only" if connection.readonly("main") else None

    def _read_only_fallback(self) -> apsw.Connection | None:
        """Open the file without writing beside it, as reading in WAL mode would. A disposable one may read as empty."""
        with suppress(apsw.Error, OSError):
            options = "mode=ro&readonly_shm=1" if self._has_log() else "immutable=1"
            connection = files.connect(self._path, self._key(), options=options)
            if self._is_current(connection):
                return connection
        if not self._disposable:
            return None
        empty = apsw.Connection(":memory:")
        files.run_migrations(empty, self._schema)
        empty.pragma("query_only", True)
        return empty

    def _discard(self, inode: int | None) -> None:
        log_fault(self._home, f"reading {self._path.name}, which was corrupt and starts anew")
        recovery.discard(self._path, inode)

    def _back_up(self, old_format: int) -> None:
        if self._durable:
            with closing(files.connect(self._path, self._key())) as reader:
                name = f"{self._path.stem}-format-{old_format}-{files.new_id()[:8]}.db"
                files.copy(reader, self._home.folder("backups") / name, self._key())

    def _key(self) -> str | None:
        return cipher.current_key(self._home) if self._path.is_relative_to(self._home.root) else None

    def _has_log(self) -> bool:
        log = lock.companions(self._path)[0]
        return log.exists() and log.stat().st_size > 0

    def _is_current(self, connection: apsw.Connection) -> bool:
        return files.format_of(connection, self._path, self._schema) == self._newest_format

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


def _wait_for_lock(busy_timeout: float, attempts: int) -> bool:
    """SQLite's busy handler: sleep a little, and return whether to try again."""
    now = time.monotonic()
    if attempts == 0:
        _waiting.since = now
    if now - _waiting.since >= busy_timeout or _waiting.seconds_left <= 0:
        return False
    time.sleep(min(0.001 * (attempts + 1), 0.05, _waiting.seconds_left))
    _waiting.seconds_left -= time.monotonic() - now
    return True
