"""Telling a folder from its copy, and from another that took its path."""

import os
import struct
import sys
from functools import cache
from typing import Any, NamedTuple

_AT_FDCWD, _STATX_BTIME, _STATX_BYTES, _BTIME_OFFSET = -100, 0x800, 256, 80


class Birth(NamedTuple):
    """What a folder keeps when it is moved on one disk. An inode alone would not do: the next new folder reuses it."""

    time: int  # in nanoseconds
    inode: str


def birth_of(folder: str) -> Birth | None:
    """Return None if the folder is gone, or its file system does not say when it was made."""
    try:
        status = os.stat(folder)
    except (OSError, ValueError):
        return None
    if sys.platform == "linux":
        time = _time_by_statx(folder)
    else:
        time = int(getattr(status, "st_birthtime", status.st_ctime if sys.platform == "win32" else 0) * 1e9)
    return Birth(time, str(status.st_ino)) if time > 0 else None


def _time_by_statx(folder: str) -> int:
    import ctypes

    statx, found = getattr(_libc(), "statx", None), ctypes.create_string_buffer(_STATX_BYTES)
    if statx is None or statx(_AT_FDCWD, os.fsencode(folder), 0, _STATX_BTIME, found):
        return 0
    seconds, nanoseconds = struct.unpack_from("qI", found, _BTIME_OFFSET)
    return int(seconds * 10**9 + nanoseconds) if struct.unpack_from("I", found)[0] & _STATX_BTIME else 0


@cache
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None)


def folder_mark(folder: os.PathLike[str]) -> str:
    """Return a text that stays the same for one folder, and differs for its copy."""
    birth = birth_of(os.fspath(folder))
    return f"{birth.time if birth else ''} {os.stat(folder).st_ino}"
