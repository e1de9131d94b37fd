"""The Hugging Face cache, read by its documented layout: importing the hub's client takes longer than a search.

Other programs share it. They move `refs/main` and add snapshots with any few files, so neither says which one is ours.
"""

import hashlib
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path


def hub_cache() -> Path:
    """Return the cache's folder, by the rules of `huggingface_hub.constants`."""
    home = os.environ.get("HF_HOME") or os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    hub = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE") or os.path.join(home, "hub")
    return Path(os.path.expandvars(os.path.expanduser(hub)))


def snapshots(model: str, first: str | None = None) -> list[Path]:
    """Return the model's snapshots: that of the commit `first`, by default the main branch's, and then the newest."""
    cached = hub_cache() / f"models--{model.replace('/', '--')}"
    with suppress(OSError, ValueError):
        first = first or (cached / "refs" / "main").read_text().strip()
    try:
        return sorted((cached / "snapshots").iterdir(), key=lambda path: (path.name != first, -path.stat().st_mtime))
    except (OSError, ValueError):
        return []


def complete_marker(snapshot: Path) -> Path:
    """Return the file that says that we fetched all that the model needs. It is among the commit's absent files."""
    return snapshot.parent.parent / ".no_exist" / snapshot.name / ".toldonce"


def blob_name(path: Path) -> str | None:
    """Return the hash under which the hub keeps the file, or None in a cache without links, as on Windows."""
    return os.path.basename(os.readlink(path)) if path.is_symlink() else None


def has_content(path: Path, blob: str) -> bool:
    """Return whether the file is the one that the hub keeps under that hash."""
    return blob_name(path) == blob or blob in _hashes(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _hashes(path: Path, _modified: int) -> tuple[str, str]:
    """The hub names a large file by its SHA-256, and a small one as git does."""
    data = path.read_bytes()
    return hashlib.sha256(data).hexdigest(), hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()
