"""Starting the daemon without waiting for it, and counting the starts that came to nothing.

Each start leaves an empty file in `run/starts`, named by its process. A daemon that lasts, or that stops in good order,
clears them all. So a file whose process is gone stands for a daemon that died.
"""

import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from toldonce.home import Home

if TYPE_CHECKING:
    from subprocess import Popen

MOST_DEATHS = 3  # from then on the person is told
_BACKOFF_SECONDS = 10
_SLOWEST_START_SECONDS = 300
_MOST_STARTS_KEPT = 10


def spawn(home: Home) -> None:
    """Start the daemon, unless another process is doing so. After a failed start, it waits before the next."""
    with suppress(OSError):
        marker = home.folder("run") / "starting"
        if not is_starting(home) and marker.exists():
            marker.unlink()
        marker.touch(exist_ok=False)
        try:
            start_daemon(home)
        except FileNotFoundError:
            end_starting(home)  # this program was uninstalled, and must not keep another from starting one


def start_daemon(home: Home) -> "Popen[bytes]":
    process = start_child(home, "run")
    note_start(home, process.pid)
    return process


def is_starting(home: Home) -> bool:
    try:
        age = abs(time.time() - (home.root / "run" / "starting").stat().st_mtime)
    except OSError:
        return False
    if not _BACKOFF_SECONDS <= age < _SLOWEST_START_SECONDS:
        return age < _BACKOFF_SECONDS
    # On a starved machine it takes long, and a second start would only slow the first.
    from toldonce.system import processes

    newest = processes.daemon_process(starts[-1]) if (starts := _starts(home)) else None
    return bool(newest and not processes.is_stopped(newest))


def end_starting(home: Home) -> None:
    with suppress(OSError):
        (home.root / "run" / "starting").unlink()


def note_start(home: Home, pid: int) -> None:
    with suppress(OSError):
        home.folder("run")
        (home.folder("run/starts") / str(pid)).touch()
    _forget(home, _starts(home)[:-_MOST_STARTS_KEPT])


def forget_starts(home: Home) -> None:
    _forget(home, _starts(home))


def keeps_dying(home: Home) -> bool:
    if len(starts := _starts(home)) < MOST_DEATHS:
        return False
    from toldonce.system import processes

    return sum(processes.daemon_process(pid) is None for pid in starts) >= MOST_DEATHS


def start_child(home: Home, role: str) -> "Popen[bytes]":
    """Start `toldonce daemon ROLE`, detached: it inherits no handle, terminal or working folder."""
    import subprocess

    return subprocess.Popen(
        [sys.executable, "-P", "-m", "toldonce", "--home", str(home.root), "daemon", role],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=home.root.anchor,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"},
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _starts(home: Home) -> list[int]:
    """Return the process ids, oldest first."""
    try:
        files = sorted(os.scandir(home.root / "run" / "starts"), key=lambda file: file.stat().st_mtime_ns)
    except OSError:
        return []
    return [int(file.name) for file in files if file.name.isdecimal()]


def _forget(home: Home, pids: list[int]) -> None:
    for pid in pids:
        with suppress(OSError):
            (home.root / "run" / "starts" / str(pid)).unlink()
