"""Querying, starting and stopping the daemon. The lock and an answer are trusted, never a process id alone."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from toldonce.errors import Unavailable
from toldonce.home import Home, write_whole
from toldonce.ipc.client import NoAnswer, NoDaemon, request
from toldonce.ipc.spawn import forget_starts, is_starting, spawn, start_daemon
from toldonce.model.stored import from_known_keys

# filelock and psutil are imported where they are used, as most commands never need them.
if TYPE_CHECKING:
    from filelock import BaseFileLock
    from psutil import Process

__all__ = ["DaemonState", "daemon_lock", "daemon_state", "ensure_started", "spawn", "start", "stop", "token"]
_PING_SECONDS = 2
_WARMING_SECONDS = 3600  # a first start may have a whole store to index


@dataclass(frozen=True)
class DaemonState:
    condition: Literal["running", "stopped", "unresponsive"]
    pid: int | None = None
    url: str | None = None
    version: str | None = None
    warm: bool = False
    port_taken: int | None = None  # the port that it wanted, when it had to take another


def daemon_state(home: Home) -> DaemonState:
    # One that holds the lock and turns us away is starting, or giving way: a moment shows which.
    deadline = time.monotonic() + _PING_SECONDS
    while True:
        with suppress(NoDaemon, NoAnswer):
            answer = json.loads(request(str(home.root), "ping", take=_PING_SECONDS))
            return from_known_keys(DaemonState, answer | {"condition": "running"})
        if not _is_locked(home):
            return DaemonState("stopped")
        if time.monotonic() > deadline:
            holder = proven_daemon(home)
            return DaemonState("unresponsive", holder.pid if holder else None)
        time.sleep(0.03)


def proven_daemon(home: Home) -> "Process | None":
    """Return the process that `run/pid` names, if it is a daemon and has this home's lock open. No other is killed."""
    from toldonce.system import processes

    try:
        process = processes.daemon_process(int((home.root / "run" / "pid").read_text()))
    except (OSError, ValueError):
        return None
    return process if process and processes.has_open(process, _lock_path(home)) else None


def describe_foreign_lock(home: Home) -> str:
    return (
        f"{_lock_path(home)} is held by a process that does not answer, and is no daemon that can be ended from here. "
        "Stop it where it runs: on another machine or in a container that shares this folder."
    )


def start(home: Home) -> DaemonState:
    """Start the daemon if need be, and wait until its index is warm. One that hangs is replaced."""
    wait_until(lambda: not is_starting(home) or is_running(home), 10)
    if not is_running(home):
        process = start_daemon(home)
        wait_until(lambda: is_running(home) or process.poll() is not None, 300)
    wait_until(lambda: (state := daemon_state(home)).warm or state.condition == "stopped", _WARMING_SECONDS)
    if not (state := daemon_state(home)).warm:
        raise Unavailable("The daemon did not start. `toldonce daemon run` shows why, and so does `toldonce doctor`.")
    return state


def ensure_started(home: Home) -> bool:
    """Start the daemon if there is none, wait briefly, and return whether it takes requests."""
    spawn(home)
    wait_until(lambda: not is_starting(home), 3)
    return is_running(home)


def stop(home: Home) -> bool:
    """Stop the daemon, wait until it is gone, and return whether there was one."""
    wait_until(lambda: not is_starting(home), 10)
    state = daemon_state(home)
    if state.condition == "stopped":
        forget_starts(home)
        return False
    with suppress(NoDaemon, NoAnswer):
        request(str(home.root), "stop")
    if not wait_until(lambda: not _is_locked(home), 5 if state.condition == "running" else 0.5):
        from toldonce.system import processes

        if holder := proven_daemon(home):
            processes.kill(holder)
        if not wait_until(lambda: not _is_locked(home), 5) and not holder:
            raise Unavailable(describe_foreign_lock(home))
    forget_starts(home)
    return True


def token(home: Home) -> str:
    """Return the secret that HTTP callers send as `Authorization: Bearer`. It outlives restarts."""
    from filelock import FileLock

    with FileLock(home.folder("run") / "token.lock"):
        if not (home.token.exists() and home.token.read_bytes().strip()):
            write_whole(home.token, os.urandom(24).hex().encode())
        return home.token.read_text(encoding="utf-8-sig").strip()


def daemon_lock(home: Home) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(_lock_path(home), blocking=False, thread_local=False)


def _lock_path(home: Home) -> Path:
    return home.root / "run" / "daemon.lock"


def _is_locked(home: Home) -> bool:
    if not (home.root / "run" / "pid").exists():
        return False
    from filelock import Timeout

    try:
        with daemon_lock(home):
            return False
    except Timeout:
        return True
    except OSError:
        return False


def is_running(home: Home) -> bool:
    try:
        request(str(home.root), "ping")
    except (NoDaemon, NoAnswer):
        return False
    return True


def wait_until(is_done: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.03)
    return True
