"""Starting the daemon without waiting for it."""

import os
import sys
import time
from typing import TYPE_CHECKING

from toldonce.home import Home

if TYPE_CHECKING:
    from subprocess import Popen

_BACKOFF_SECONDS = 10


def spawn(home: Home) -> None:
    """Start the daemon, unless another process is doing so. After a failed start, it waits before the next."""
    try:
        marker = home.folder("run") / "starting"
        if not is_starting(home) and marker.exists():
            marker.unlink()
        marker.touch(exist_ok=False)
        start_child(home, "run")
    except OSError:
        return


def is_starting(home: Home) -> bool:
    try:
        return abs(time.time() - (home.root / "run" / "starting").stat().st_mtime) < _BACKOFF_SECONDS
    except OSError:
        return False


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
