"""Naming a path to a person, and erasing a home."""

import os
import shutil
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from toldonce.errors import Unavailable
from toldonce.home import Home

_OURS = (
    "memory.db*",
    "sessions.db*",
    "index.db*",
    "daemon.log*",
    "config.toml",
    "encryption.json",
    "password.json",
    "setup.json",
    "open.lock",
    "mending.lock",
    "sleep.lock",
    "sync.lock",
    "inbox.jsonl",
    "inbox-*.reading",
    "token",
    "*.pyw",
    "backups",
    "experiments",
    "drop",
    "rejected",
    "swapping",
    "run",
)


def shown(path: str | Path) -> str:
    path = Path(path)
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)


def erase(home: Home) -> list[str]:
    """TOLDONCE_HOME may name a folder that holds other things too. They stay, and their names are returned."""
    names = sorted(os.listdir(home.root)) if home.root.is_dir() else []
    is_all_ours = home.root.name == ".toldonce"
    others = [name for name in names if not (is_all_ours or any(fnmatch(name, pattern) for pattern in _OURS))]
    try:
        for path in (home.root / name for name in names if name not in others):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
    except OSError as error:
        raise Unavailable(f"{error.filename} cannot be erased: {error.strerror}.") from None
    with suppress(OSError):
        home.root.rmdir()
    return others
