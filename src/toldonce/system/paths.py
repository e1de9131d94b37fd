"""The names of the files in a home, erasing them, and showing a path to a person."""

import os
import shutil
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from toldonce.errors import Unavailable
from toldonce.home import Home

EVENTS_FILE = "inbox.jsonl"
DROP_FOLDER = "drop"
CALL_FOLDER = "run/learn"  # where a client runs for one call of `learn`
_HOME_FILES = (
    "memory.db*",
    "sessions.db*",
    "index.db*",
    "exclusions.db*",
    "daemon.log*",
    "config.toml",
    "encryption.json",
    "password.json",
    "proxy.key",
    "setup.json",
    "store.made",
    "open.lock",
    "backups.lock",
    "mending.lock",
    "sleep.lock",
    "sync.lock",
    EVENTS_FILE,
    "inbox-*.reading",
    "token",
    "*.pyw",
    "toldonce*.xml",
    "backups",
    "experiments",
    DROP_FOLDER,
    "rejected",
    "swapping",
    "run",
)


def display_path(path: str | Path) -> str:
    """Return the path with `~` for the user's home folder."""
    path = Path(path)
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)


def erase(home: Home) -> list[str]:
    """Delete our files in the home. Returns the names of what is left: TOLDONCE_HOME may hold other things too."""
    names = sorted(os.listdir(home.root)) if home.root.is_dir() else []
    is_all_ours = home.root.name == ".toldonce"
    others = [name for name in names if not (is_all_ours or any(fnmatch(name, pattern) for pattern in _HOME_FILES))]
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
