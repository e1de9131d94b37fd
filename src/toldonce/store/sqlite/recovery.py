"""Recovering from a database file that was deleted, replaced or damaged while in use.

SQLite finds a log by its name alone, so one that outlives its database would be read into the next of that name.
"""

import os
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import apsw

from toldonce.home import Home
from toldonce.store.sqlite import lock

MADE = "store.made"  # an empty file, which says that the home has had a store
MISSING, EMPTIED, BLANK = LOSSES = ("is missing", "was emptied (0 bytes)", "is blank")


class Lost(apsw.CorruptError):
    """The store is missing or blank, and must not be made anew unasked: the person would never learn of the loss."""


class Inodes(NamedTuple):
    """The file and the log that are at a path. A number is not reused while a connection keeps its file open."""

    file: int | None
    log: int | None
    is_empty: bool  # a file that was cut to nothing keeps its number

    @classmethod
    def at(cls, path: Path) -> "Inodes":
        return cls.of(path, status(path))

    @classmethod
    def of(cls, path: Path, file: os.stat_result | None) -> "Inodes":
        return cls(file.st_ino if file else None, inode(f"{path}-wal"), bool(file and not file.st_size))


def status(path: Path | str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


def inode(path: Path | str) -> int | None:
    return found.st_ino if (found := status(path)) else None


def has_had_store(home: Home) -> bool:
    return os.path.exists(home.root / MADE)


def note_store(home: Home) -> None:
    with suppress(OSError):
        (home.root / MADE).touch(mode=0o600)


def allow_new_store(home: Home) -> None:
    """Let the next use make an empty store, if there is none."""
    (home.root / MADE).unlink(missing_ok=True)


def remedy(home: Home) -> str:
    """Return what to do about a store that is damaged or lost."""
    if any(home.root.glob("backups/*.db")):
        return "Run `toldonce restore` to put the newest sound backup in its place."
    return (
        "This home has no backup. Run `toldonce restore FILE` if you have one elsewhere, "
        "or else `toldonce doctor --start-over`."
    )


def put_new(draft: Path, path: Path) -> None:
    """Move a finished file into place, unless another process has been first."""
    lock.flush(draft)
    with _recovery_lock(path):
        if not path.exists():
            _unlink(lock.companions(path))
            draft.replace(path)
            lock.flush(path.parent)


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
                if not (has_another_log or now.is_empty):
                    connection.wal_checkpoint()
        if now.log == opened.log or (now.file, now.log) == (opened.file, None):
            _unlink(lock.companions(path))


def discard(path: Path, file: int | None) -> None:
    """Delete a damaged file, unless another process has already made it anew."""
    with _recovery_lock(path):
        if inode(path) == file:
            _unlink([path, *lock.companions(path)])


def _recovery_lock(path: Path) -> "closing[apsw.Connection]":
    return closing(lock.take_lock(path.with_name("mending.lock"), "BEGIN EXCLUSIVE", 10))


def _unlink(paths: list[Path]) -> None:
    # Listed first: once the last is gone, another process may make new ones of these names.
    for path in [path for path in paths if path.exists()]:
        path.unlink(missing_ok=True)
