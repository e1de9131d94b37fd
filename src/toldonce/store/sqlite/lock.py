"""The lock that lets a file of the home be replaced: shared while any is open, exclusive to swap some.

It is SQLite's own lock on an empty file, so it holds on every system and between the threads of one process, ends
with the process, and lets no newcomer pass someone who waits for it.
"""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import apsw

from toldonce.errors import Unavailable
from toldonce.home import Home, sync

LOCK = "open.lock"
_STAGE = "swapping"
_DECIDED = "decided"


class InUse(Unavailable):
    """Another process has the home's files open."""


def shared(home: Home, busy_timeout: float) -> apsw.Connection:
    """Take the shared lock, until the result is closed. A swap that a crash cut short is finished first."""
    for _ in range(50):
        held = take_lock(home.folder() / LOCK, "BEGIN; SELECT * FROM sqlite_schema", busy_timeout)
        if not (home.root / _STAGE).exists():
            return held
        held.close()
        with suppress(InUse), exclusive(home, 0.1):
            pass
    raise InUse(f"{home.root / _STAGE} is left from an interrupted change. Stop every toldonce process and try again.")


@contextmanager
def exclusive(home: Home, busy_timeout: float) -> Iterator[None]:
    """Take the exclusive lock: meanwhile no process, this one included, has a `Database` open or can open one."""
    try:
        held = take_lock(home.folder() / LOCK, "BEGIN EXCLUSIVE", busy_timeout)
    except apsw.BusyError:
        from toldonce.system.processes import holders_of

        holders = " and ".join(holders_of(home.root / LOCK)) or "it (it is not among this user's other processes)"
        text = f"Another process has {home.root} open, so nothing was changed. Stop {holders}, then try again."
        raise InUse(text) from None
    with closing(held):
        _finish_swap(home)
        yield


@contextmanager
def swap(home: Home) -> Iterator[Path]:
    """Yield a folder whose files then replace their namesakes in the home, all or none. Hold `exclusive` meanwhile."""
    stage = home.folder(_STAGE)
    try:
        yield stage
        for path in (*stage.rglob("*"), stage):
            flush(path)
        (stage / _DECIDED).touch()
        flush(stage)
    finally:
        _finish_swap(home)


def take_lock(path: Path, statement: str, busy_timeout: float) -> apsw.Connection:
    """Take the lock that `statement` takes on an empty file, until the result is closed."""
    is_new = not path.exists()
    held = apsw.Connection(str(path))
    try:
        if is_new:
            path.chmod(0o600)
        held.set_busy_timeout(int(busy_timeout * 1000))
        held.execute(f"PRAGMA journal_mode = off; {statement}").fetchall()
    except BaseException:
        held.close()
        raise
    return held


def companions(path: Path) -> list[Path]:
    """Return the files that SQLite keeps beside a database."""
    return [path.with_name(path.name + suffix) for suffix in ("-wal", "-shm", "-journal")]


def flush(path: Path) -> None:
    """Make a folder's names, or a file that SQLite does not have open, outlast a power cut."""
    if path.is_dir() and os.name == "nt":
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)


def _finish_swap(home: Home) -> None:
    stage = home.root / _STAGE
    if (stage / _DECIDED).exists():
        for file in sorted(file for file in stage.rglob("*") if file.is_file() and file != stage / _DECIDED):
            target = home.root / file.relative_to(stage)
            for companion in companions(target):
                companion.unlink(missing_ok=True)
            file.replace(target)
            flush(target.parent)
    if stage.exists():
        import shutil

        shutil.rmtree(stage)
