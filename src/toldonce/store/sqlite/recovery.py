"""Recovering from a database file that was deleted, replaced or damaged while in use.

SQLite finds a log by its name alone, so one that outlives its database would be read into the next of that name.
"""

import os
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import apsw

from toldonce.store.sqlite import lock


class Inodes(NamedTuple):
    """The file and the log that are at a path. A number is not reused while a connection keeps its file open."""

    file: int | None
    log: int | None

    @classmethod
    def at(cls, path: Path) -> "Inodes":
        return cls(inode(path), inode(f"{path}-wal"))


def inode(path: Path | str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None


def drop_orphaned_log(path: Path) -> None:
    """Delete a log whose database is gone, before the file is made anew."""
    if not path.exists() and any(each.exists() for each in lock.companions(path)):
        with _recovery_lock(path):
            if not path.exists():
                _unlink(lock.companions(path))


def release_stale(connections: list[apsw.Connection], path: Path, opened: Inodes) -> None:
    """Prepare to close connections whose file or log was replaced, saving into the file what the log still holds."""
    with _recovery_lock(path):
        now = Inodes.at(path)
        has_another_log = now.file == opened.file and now.log is not None
        for connection in connections:
            with suppress(apsw.Error):
                connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
                if not has_another_log:
                    connection.wal_checkpoint()
        if now.log == opened.log or now == (opened.file, None):
            _unlink(lock.companions(path))


def discard(path: Path, file: int | None) -> None:
    """Delete a damaged file, unless another process has already made it anew."""
    with _recovery_lock(path):
        if inode(path) == file:
            _unlink([path, *lock.companions(path)])


def _recovery_lock(path: Path) -> "closing[apsw.Connection]":
    return closing(lock.take_lock(path.with_name("mending.lock"), "BEGIN EXCLUSIVE", 2))


def _unlink(paths: list[Path]) -> None:
    # Listed first: once the last is gone, another process may make new ones of these names.
    for path in [path for path in paths if path.exists()]:
        path.unlink(missing_ok=True)
