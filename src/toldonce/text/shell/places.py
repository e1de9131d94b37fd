"""The files and folders that a line's words name, and the bounded look at the disk that this takes."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fnmatch import fnmatchcase
from typing import NamedTuple

from toldonce.text.shell.commands import Word

MOST_FILES = 500  # of one line's globs and folders
_MOST_ENTRIES = 5000
_MOST_BRACES = 8
_LONGEST_PATH = 4096
_MESSAGE_BYTES = 65_536
_WILDCARD = re.compile(r"[*?[]")
_HAS_DISK = ContextVar("has_disk", default=True)


class Place(NamedTuple):
    """Where a command runs."""

    folder: str | None
    backslashes: bool = False  # they separate folders

    def path(self, word: Word) -> str | None:
        """Return the absolute path, or None if it cannot be told."""
        text = word.text.replace("\\", "/") if self.backslashes else word.text
        if not (word.is_known and text) or "\0" in text or len(text) + len(self.folder or "") > _LONGEST_PATH:
            return None
        if os.name == "nt":
            text = re.sub(r"^/([A-Za-z])(?:/|$)", r"\1:/", text)  # as Git Bash has it
        elif self.backslashes and text[1:2] == ":":
            return None
        if os.path.isabs(text):
            return os.path.normpath(text)
        return self.folder and os.path.normpath(os.path.join(self.folder, text))

    def moved(self, word: Word) -> "Place":
        return self._replace(folder=None if "*" in word.pattern else self.path(word))


@contextmanager
def without_disk() -> Iterator[None]:
    """Read lines as if no file existed. It is for lines of the past, of which today's disk says nothing."""
    token = _HAS_DISK.set(False)
    try:
        yield
    finally:
        _HAS_DISK.reset(token)


def exists(path: str) -> bool:
    return _HAS_DISK.get() and os.path.lexists(path)


def is_folder(path: str) -> bool:
    return _HAS_DISK.get() and os.path.isdir(path)


def repository_of(folder: str) -> str | None:
    while not exists(os.path.join(folder, ".git")):
        if (parent := os.path.dirname(folder)) == folder:
            return None
        folder = parent
    return folder


def start_of(path: str) -> str:
    """Return the start of a regular file's text, or nothing."""
    if not (_HAS_DISK.get() and os.path.isfile(path)):
        return ""
    try:
        with open(path, "rb") as file:
            return file.read(_MESSAGE_BYTES).decode("utf-8-sig", errors="replace")
    except OSError:
        return ""


class FileListing:
    """Lists files for one line. `missed` counts the times that an answer was not whole."""

    def __init__(self) -> None:
        self.missed = 0
        self._entries_left, self._files_left = _MOST_ENTRIES, MOST_FILES

    def paths(self, word: Word, place: Place) -> list[str]:
        """Return what a word names. A glob that matches nothing names nothing, unless it may be `[id].tsx`."""
        if (path := place.path(word)) is None:
            self.missed += 1
            return []
        if not word.pattern:
            return [path]
        patterns = _alternatives(word.pattern) if "{" in word.pattern else [word.pattern]
        self.missed += not patterns or "**" in word.pattern  # which goes deeper in zsh
        found: list[str] = []
        for pattern in patterns:
            if not _WILDCARD.search(pattern):
                found += filter(None, [place.path(Word(pattern))])
            elif not (matches := self._matches(pattern, place)) and not re.search(r"[*?]", pattern):
                found.append(path)
            else:
                found += matches
        return self._within_bound(found)

    def files_in(self, folder: str) -> list[str]:
        files: list[str] = []
        pending = deque([folder])
        while pending and len(files) <= self._files_left:
            for entry in self._entries(pending.popleft()):
                (pending if entry.is_dir(follow_symlinks=False) else files).append(entry.path)
        return self._within_bound(files)

    def _within_bound(self, paths: list[str]) -> list[str]:
        kept = paths[: self._files_left]
        self.missed += len(kept) < len(paths)
        self._files_left -= len(kept)
        return kept

    def _matches(self, pattern: str, place: Place) -> list[str]:
        parts = (pattern.replace("\\", "/") if place.backslashes else pattern).split("/")
        plain = next(at for at, part in enumerate(parts) if _WILDCARD.search(part))
        found = [*filter(None, [place.path(Word("/".join([*parts[:plain], "."])))])]
        for part in filter(None, parts[plain:]):
            if not _WILDCARD.search(part):
                found = [path for folder in found if exists(path := os.path.join(folder, part))]
                continue
            found = [
                entry.path
                for folder in found
                for entry in self._entries(folder)
                if fnmatchcase(entry.name, part) and (part[0] == "." or entry.name[0] != ".")
            ]
        return [*map(os.path.normpath, found)]

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        if not _HAS_DISK.get():
            return []
        entries = []
        self._entries_left -= 1
        try:
            with os.scandir(folder) as listing:
                for entry in listing:
                    self._entries_left -= 1
                    if self._entries_left < 0:
                        self.missed += 1
                        break
                    entries.append(entry)
        except (OSError, ValueError):
            return []
        return sorted(entries, key=lambda entry: entry.name)


def _alternatives(pattern: str) -> list[str]:
    """Return the pattern with its braces expanded; nothing if that is past the bounds."""
    import bracex

    try:
        return bracex.expand(pattern, keep_escapes=True, limit=MOST_FILES) if pattern.count("{") <= _MOST_BRACES else []
    except bracex.ExpansionLimitException:
        return []
