"""What the system knows of this user's processes. It imports psutil, so keep it off the path of a hook."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_STOPPED = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)


def daemon_process(pid: int) -> psutil.Process | None:
    """Return the process if it is a `toldonce daemon run`, of any home. One that has ended has no command line."""
    with suppress(psutil.Error, ValueError, OverflowError):
        process = psutil.Process(pid)
        if pid != os.getpid() and " daemon run " in f"{' '.join(process.cmdline())} ":
            return process
    return None


def ancestors() -> list[int]:
    """Return the ids of the processes above this one, nearest first."""
    with suppress(psutil.Error):
        return [process.pid for process in psutil.Process().parents()]
    return [os.getppid()]


def has_open(process: psutil.Process, path: Path) -> bool:
    with suppress(psutil.Error, OSError):
        wanted = os.path.realpath(path)
        return any(file.path == wanted for file in process.open_files())
    return False


def is_stopped(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.status() in _STOPPED
    return False


def kill(process: psutil.Process) -> None:
    """Kill it, unless its id has passed to another process since it was found: psutil checks that."""
    with suppress(psutil.Error):
        process.kill()


def lower_own_priority() -> None:
    if sys.platform == "win32":
        psutil.Process().nice(psutil.IDLE_PRIORITY_CLASS)
    else:
        os.nice(19)
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def own_age() -> float:
    """Return the seconds since this process began."""
    return max(0.0, time.time() - psutil.Process().create_time())


def holders_of(path: Path) -> list[str]:
    """Return each other process that has the file open, by its id and the start of its command."""
    found = []
    for process in _others():
        with suppress(psutil.Error):
            if has_open(process, path):
                found.append(f"process {process.pid} ({_short_command(process.cmdline())})")
    return found


def values_in_session(variable: str) -> list[str]:
    """Return the values of a variable in the other processes that have our HOME, the newest process first."""
    found = []
    for process in _others():
        with suppress(psutil.Error, OSError):
            environment = process.environ()
            if environment.get(variable) and environment.get("HOME") == str(Path.home()):
                found.append((process.create_time(), environment[variable]))
    return list(dict.fromkeys(value for _, value in sorted(found, reverse=True)))


def _others() -> Iterator[psutil.Process]:
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and (sys.platform == "win32" or process.uids().real == os.getuid()):
                yield process


def _short_command(words: list[str]) -> str:
    """Return the program, its script and its subcommand. An option's value may be a secret, so none is shown."""
    shown = []
    for before, word in zip(["", *words], words, strict=False):
        if not word.startswith("-") and (not before.startswith("-") or before in ("-m", "-P", "-u")):
            shown.append(os.path.basename(word)[:40])
    return " ".join(shown[:3])
