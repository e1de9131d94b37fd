"""Saying a thing once in a session when no database can remember it: an empty file, named by a hash, marks it."""

import os
import time
from contextlib import suppress
from pathlib import Path

from toldonce.home import Home

_KEPT_SECONDS = 2 * 86400


def is_marked(home: Home, session: str, text: str) -> bool:
    return any(map(os.path.exists, _paths(home, session, text)))


def mark(home: Home, session: str, text: str) -> bool | None:
    """Make the marker for a text. Return whether it is new, or None if none can be made."""
    if is_marked(home, session, text):
        return False
    for marker in _paths(home, session, text):
        with suppress(OSError):
            marker.parent.parent.mkdir(mode=0o700, exist_ok=True)
            marker.parent.mkdir(mode=0o700, exist_ok=True)
            if _is_ours(marker.parent):
                _expire(marker.parent)
                try:
                    marker.touch(mode=0o600, exist_ok=False)
                except FileExistsError:
                    return False  # a parallel hook was first
                return True
    return None


def _paths(home: Home, session: str, text: str) -> list[Path]:
    """Return where the marker may be: in the home, or else in the temporary folder."""
    from hashlib import blake2b  # few hooks need it

    folders = [home.root / "run" / "said"]
    if hasattr(os, "getuid"):
        folders.append(Path(os.environ.get("TMPDIR") or "/tmp", f"toldonce-said-{os.getuid()}"))
    name = blake2b(f"{folders[0]} {session} {text}".encode(errors="replace"), digest_size=16).hexdigest()
    return [folder / name for folder in folders]


def _is_ours(folder: Path) -> bool:
    return not folder.is_symlink() and (not hasattr(os, "getuid") or folder.stat().st_uid == os.getuid())


def _expire(folder: Path) -> None:
    for marker in folder.iterdir():
        with suppress(FileNotFoundError):
            if time.time() - marker.stat().st_mtime > _KEPT_SECONDS:
                marker.unlink()
