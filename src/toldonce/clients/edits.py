"""Turning a call of an edit or write tool into `FileTouched`, with the lines that it adds and removes.

Before a tool runs, the file's old text is on the disk. Afterwards the client gives it, or the edit is undone in memory.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal, NamedTuple

from toldonce.clients import passages
from toldonce.model.events import FileTouched
from toldonce.text.lines import FILE_BYTES, difference, lines_of, read_text, with_line_feeds

# Beyond these, an edit is judged by its own old and new text alone.
_NOTEBOOK_BYTES = 10_000_000  # most of it is output
_MOST_REPLACEMENTS = 100

# What a client does with old text that is not in the file as quoted: it fails, or replaces the nearest passage.
Leniency = Literal["exact", "nearest", "nearest, reindented"]


class Replacement(NamedTuple):
    old: str | None
    new: str | None
    everywhere: bool = False  # else only at the first occurrence


class Target(NamedTuple):
    """The file of a tool call, and what the client says of it once the tool has run."""

    path: str
    folder: str = ""
    done: bool = False
    original: str | None = None
    was_made: bool | None = None

    @property
    def is_new(self) -> bool | None:
        if self.done:
            return False if self.was_made is None and self.original else self.was_made
        path = self._absolute
        return not os.path.lexists(path) if path else None

    def before(self, most_bytes: int = FILE_BYTES) -> str | None:
        if self.is_new:
            return ""
        if not self.done:
            return self.on_disk(most_bytes)
        return None if self.original is None else with_line_feeds(self.original).removeprefix("\ufeff")

    def on_disk(self, most_bytes: int = FILE_BYTES) -> str | None:
        """Return the file's text, or None if it is missing, unreadable or too large."""
        return read_text(path, most_bytes) if (path := self._absolute) else None

    @property
    def _absolute(self) -> str | None:
        path = os.path.join(self.folder, os.path.expanduser(self.path.replace("\0", "")))
        return path if os.path.isabs(path) else None


def written(target: Target, content: str | None) -> FileTouched:
    """Return the event for a tool that writes a whole file. Where its old text is unknown, every line is added."""
    return changed(target, content or "", target.before(), with_line_feeds(content).removeprefix("\ufeff"))


def deleted(target: Target) -> FileTouched:
    return replace(changed(target, "", target.before(), ""), is_new=False, deletes=True)


def edited(target: Target, replacements: Sequence[Replacement], leniency: Leniency = "exact") -> FileTouched:
    """Return the event for a tool that replaces text in a file. With no old text to replace, it makes the file.

    A replacement may cover only part of a line. It gives whole lines where the file's old text is known.
    """
    text = "\n".join(replacement.new or "" for replacement in replacements)
    if target.was_made is None and replacements and replacements[0].old:
        target = target._replace(was_made=False)
    before, after = target.before(), None
    if before is not None:
        after = _apply(replacements, before, leniency)
    elif target.done and (after := target.on_disk()) is not None:
        before = _undo(replacements, after)
    if before is not None and after is not None:
        return changed(target, text, before, after)
    old = [line for replacement in replacements for line in lines_of(replacement.old)]
    new = [line for replacement in replacements for line in lines_of(replacement.new)]
    return replace(with_lines(target, text, old, new), before=before)


def cell_edited(target: Target, cell: str | None, source: str) -> FileTouched:
    """Return the event for a notebook's cell that gets a new source. `cell` is None for one that is inserted."""
    old = ""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        cells = json.loads(target.before(_NOTEBOOK_BYTES) or "")["cells"] if cell else []
        by_place = {f"cell-{place}": each for place, each in enumerate(cells)}
        old = "".join((by_place | {each.get("id"): each for each in cells})[cell or ""]["source"])
    return with_lines(target, source, lines_of(old), lines_of(source))


def changed(target: Target, text: str, before: str | None, after: str) -> FileTouched:
    return replace(with_lines(target, text, lines_of(before), lines_of(after)), before=before, after=after)


def with_lines(target: Target, text: str, old: list[str], new: list[str]) -> FileTouched:
    """Return the event for an edit that puts the new lines in place of the old."""
    added, removed = difference(old, new)
    return FileTouched(target.path, True, text, len(added), len(removed), target.done, added, removed, target.is_new)


def _apply(replacements: Sequence[Replacement], text: str, leniency: Leniency) -> str | None:
    """Return the text after the replacements, or None if one does not fit or the work would be too much."""
    if len(replacements) > _MOST_REPLACEMENTS:
        return None
    for replacement in replacements:
        old, new = with_line_feeds(replacement.old), with_line_feeds(replacement.new)
        if text and not old:
            return None
        if old not in text:
            is_forgiven = leniency != "exact" and len(replacements) == 1
            return _apply_to_nearest(old, new, text, replacement.everywhere, leniency) if is_forgiven else None
        times = text.count(old) if replacement.everywhere else 1
        if len(text) + times * len(new) > 2 * FILE_BYTES:
            return None
        text = text.replace(old, new, times)
    return text


def _apply_to_nearest(old: str, new: str, text: str, everywhere: bool, leniency: Leniency) -> str | None:
    if not (span := passages.nearest(old, text)):
        return None
    start, end = span
    # The span has no line break at its ends.
    new = new.removeprefix("\n") if old.startswith("\n") else new
    new = new.removesuffix("\n") if old.endswith("\n") else new
    if leniency == "nearest, reindented" and text[start - 1 : start] in ("", "\n"):
        new = passages.reindented(new, passages.indentation_of(text[start:end]))
    if everywhere:
        return _apply([Replacement(text[start:end], new, everywhere)], text, "exact")
    return text[:start] + new + text[end:]


def _undo(replacements: Sequence[Replacement], text: str) -> str | None:
    """Return the text before the replacements, or None unless each one's new text is in exactly one place."""
    if len(replacements) > _MOST_REPLACEMENTS:
        return None
    for replacement in reversed(replacements):
        new = with_line_feeds(replacement.new)
        if not new or new not in text or text.find(new) != text.rfind(new):
            return None
        text = text.replace(new, with_line_feeds(replacement.old))
    return text
