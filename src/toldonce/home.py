"""Where state lives."""

import os
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

USERS = "users"  # the folder of the end users' stores
_REPLACE_TRIES = 20 if sys.platform == "win32" else 1


@dataclass(frozen=True)
class Home:
    root: Path
    outer: "Home | None" = None  # for an end user's store, the home that it lies in

    @classmethod
    def locate(cls, given: str | os.PathLike[str] | None = None) -> Self:
        return cls(Path(os.path.abspath(os.path.expanduser(given or os.environ.get("TOLDONCE_HOME") or "~/.toldonce"))))

    @property
    def main(self) -> "Home":
        """The home whose settings, key, lock and log apply."""
        return self.outer or self

    @property
    def config(self) -> Path:
        return self.main.root / "config.toml"

    @property
    def memory_db(self) -> Path:
        return self.root / "memory.db"

    @property
    def sessions_db(self) -> Path:
        return self.root / "sessions.db"

    @property
    def token(self) -> Path:
        return self.root / "token"

    @property
    def log(self) -> Path:
        return self.main.root / "daemon.log"

    def folder(self, name: str = "") -> Path:
        """Return the home, or a folder in it, made on first use and private to the user."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.root / name).mkdir(mode=0o700, exist_ok=True)
        return self.root / name


def sync(descriptor: int) -> None:
    """Make what was written outlast a power cut."""
    if sys.platform == "darwin":
        import fcntl

        # There fsync leaves it in the drive's cache. Some file systems have nothing better.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def write_whole(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Replace a file so that a reader, or a crash, finds either the old bytes or the new."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            sync(file.fileno())
        _replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _replace(draft: Path, path: Path) -> None:
    # Windows refuses while anyone has either file open, as a hook, a client or a virus scanner does for a moment.
    for _ in range(_REPLACE_TRIES - 1):
        with suppress(PermissionError):
            return os.replace(draft, path)
        time.sleep(0.05)
    return os.replace(draft, path)
