"""Where the followed files are, and a stamp for each that changes when it does."""

import os
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from stat import S_ISREG

from toldonce.clients.registry import RULES_FILES, is_rules_file
from toldonce.store.checkout import find_checkout

MOST_FOLLOWED = 300  # files of one project
OF_MAIN_WORKTREE = "main "  # how the stamp begins of a file that only that has
SAVING = "saving"
_MOST_SUMMED = 1_000_000
_SAVING_SECONDS = 2  # for so long, an empty file counts as one that is being saved


def stamps_of(root: str, paths: Iterable[str]) -> dict[str, str]:
    """Return a stamp for each followed file, and for each place where a new rules file would be."""
    paths = list(paths)
    stamps = {place: stamp_of(path_of(root, place)) for place in places_for_new_files(paths)}
    for file in (path for path in paths if not is_folder(path)):
        stamps[file] = stamp_of(path_of(root, file))
        if not stamps[file] and (main := main_worktree(root)) and (stamp := stamp_of(path_of(main, file))):
            stamps[file] = OF_MAIN_WORKTREE + stamp
    return stamps


def stamp_of(path: str) -> str:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    if S_ISREG(status.st_mode) and not status.st_size and abs(time.time() - status.st_mtime) < _SAVING_SECONDS:
        return SAVING
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def sum_of(path: str) -> int | None:
    """Return a checksum of the file. Git writes a file anew at each switch, mostly with what was read before."""
    with suppress(OSError, ValueError):
        if os.path.isfile(path) and os.path.getsize(path) <= _MOST_SUMMED:
            with open(path, "rb") as file:
                return zlib.crc32(file.read())
    return None


def places_for_new_files(paths: Iterable[str]) -> list[str]:
    places = []
    for folder in (path.removeprefix("./") for path in paths if is_folder(path)):
        places += [folder] if is_rules_file(f"{folder}any.md") else [folder + name for name in RULES_FILES]
    return places


def main_worktree(root: str) -> str | None:
    """Return the root of the main worktree, if this is another."""
    checkout = find_checkout(root)
    return checkout.main_root if checkout and checkout.root == root != checkout.main_root else None


def path_of(root: str, file: str) -> str:
    return os.path.join(root, os.path.expanduser(file) if file.startswith("~/") else file)


def is_folder(path: str) -> bool:
    return path.endswith("/")


def is_in_project(file: str) -> bool:
    return not (os.path.isabs(file) or file.startswith("~/"))


def is_in_imported_folder(file: str, paths: Iterable[str]) -> bool:
    return any(file.startswith(path.removeprefix("./")) for path in paths if is_folder(path))
