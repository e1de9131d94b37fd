"""Turning a call of an edit, write or patch tool into `FileTouched`, with the lines that it adds and removes.

This runs inside a hook, so lines are compared as multisets, in linear time: one that only moves is in neither list.
Before a tool runs, the file's old text is read from the disk. Afterwards only the client can give it.
"""

import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from toldonce.model.events import Event, FileTouched

# Beyond these, an edit is judged by its own old and new text alone.
_FILE_BYTES = 1_000_000
_MOST_REPLACEMENTS = 100

_MOST_PATCHED_FILES = 100
# Compiled at first use, which spares most hooks the time.
_PATCHED_FILE = r"(?m)^\*\*\* (Add|Update|Delete) File: (.+)$"
_MOVED_TO = r"(?m)^\*\*\* Move to: (.+)$"


class Replacement(NamedTuple):
    old: str | None
    new: str | None
    everywhere: bool = False  # else only at the first occurrence


def written(
    path: str, content: str | None, *, done: bool, folder: str = "", original: str | None = None
) -> FileTouched:
    """Return the event for a tool that writes a whole file. Where its old text is unknown, every line is added."""
    before = original if done else _read(folder, path)
    return _changed(path, content or "", _lines(before), _lines(content), done)


def edited(
    path: str, replacements: Sequence[Replacement], *, done: bool, folder: str = "", original: str | None = None
) -> FileTouched:
    """Return the event for a tool that replaces text in a file.

    A replacement may cover only part of a line. It gives whole lines where the file's old text is known.
    """
    text = "\n".join(replacement.new or "" for replacement in replacements)
    before = original if done else _read(folder, path)
    if before and (after := _apply(replacements, before)) is not None:
        return _changed(path, text, _lines(before), _lines(after), done)
    old = [line for replacement in replacements for line in _lines(replacement.old)]
    new = [line for replacement in replacements for line in _lines(replacement.new)]
    return _changed(path, text, old, new, done)


def patched(patch: str, *, done: bool, folder: str = "") -> list[Event]:
    """Return an event for each file of an `apply_patch` text, and two for a file that it moves."""
    pieces = re.split(_PATCHED_FILE, patch, maxsplit=_MOST_PATCHED_FILES + 1)
    files = list(zip(pieces[1::3], map(str.strip, pieces[2::3]), pieces[3::3], strict=True))
    touched: list[Event] = []
    unread_characters = _FILE_BYTES
    for action, path, body in files[:_MOST_PATCHED_FILES]:
        lines = _lines(body)
        old = [line[1:] for line in lines if line.startswith("-")]
        new = [line[1:] for line in lines if line.startswith("+")]
        # A patch does not quote a file that it deletes, or adds anew over an old one.
        if action != "Update" and not done and (before := _read(folder, path, unread_characters)):
            old = _lines(before)
            unread_characters -= len(before)
        if moved := re.search(_MOVED_TO, body):
            touched.append(FileTouched(path, edits=True, done=done))
            path = moved[1].strip()
        touched.append(_changed(path, "\n".join(new), old, new, done))
    return touched


def _changed(path: str, text: str, old: list[str], new: list[str], done: bool) -> FileTouched:
    added, removed = _without(new, old), _without(old, new)
    return FileTouched(path, True, text, len(added), len(removed), done, added, removed)


def _without(lines: list[str], others: list[str]) -> tuple[str, ...]:
    """Return the lines, in order, that are left when each of `others` has cancelled one equal line."""
    unmatched = Counter(others)
    left = []
    for line in lines:
        if unmatched.get(line):
            unmatched[line] -= 1
        else:
            left.append(line)
    return tuple(left)


def _apply(replacements: Sequence[Replacement], text: str) -> str | None:
    """Return the text after the replacements, or None if one does not fit or the work would be too much."""
    if len(replacements) > _MOST_REPLACEMENTS:
        return None
    text = _with_line_feeds(text)
    for replacement in replacements:
        old, new = _with_line_feeds(replacement.old), _with_line_feeds(replacement.new)
        if not old or old not in text:
            return None
        times = text.count(old) if replacement.everywhere else 1
        if len(text) + times * len(new) > 2 * _FILE_BYTES:
            return None
        text = text.replace(old, new, times)
    return text


def _read(folder: str, path: str, most_bytes: int = _FILE_BYTES) -> str | None:
    """Return a file's text, or None if it is missing, unreadable or too large."""
    path = os.path.join(folder, path)
    try:
        # A pipe or a device would block the hook.
        if not os.path.isabs(path) or not os.path.isfile(path) or os.path.getsize(path) > most_bytes:
            return None
        with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
            return file.read(most_bytes)
    except OSError:
        return None


def _lines(text: str | None) -> list[str]:
    """Split at line feeds only: `str.splitlines` also splits at a form feed, and at U+2028 in a string."""
    return _with_line_feeds(text).removesuffix("\n").split("\n") if text else []


def _with_line_feeds(text: str | None) -> str:
    return (text or "").replace("\r\n", "\n")
