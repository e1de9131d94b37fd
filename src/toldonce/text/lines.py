"""A file's text as lines, and the lines in which two texts differ."""

import os
from collections import Counter
from itertools import compress, count
from operator import ne

FILE_BYTES = 1_000_000  # beyond this, an edit is judged by its own old and new text alone


def read_text(path: str, most_bytes: int = FILE_BYTES) -> str | None:
    """Return a file's text with line feeds, or None if it is missing, unreadable or too large."""
    try:
        # A pipe or a device would block the hook.
        if not os.path.isfile(path) or os.path.getsize(path) > most_bytes:
            return None
        with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
            return with_line_feeds(file.read(most_bytes))
    except (OSError, ValueError):
        return None


def lines_of(text: str | None) -> list[str]:
    """Split at line feeds only: `str.splitlines` also splits at a form feed, and at U+2028 in a string."""
    return with_line_feeds(text).removesuffix("\n").split("\n") if text else []


def with_line_feeds(text: str | None) -> str:
    return (text or "").replace("\r\n", "\n")


def difference(old: list[str], new: list[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the added and the removed lines. They are compared as multisets, so one that only moves is in neither."""
    head, tail = common_ends(old, new)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    # Only lines whose counts differ need the slow loop.
    differs = {line for line, _ in Counter(old).items() ^ Counter(new).items()}.__contains__
    old, new = list(filter(differs, old)), list(filter(differs, new))
    return _without(new, old), _without(old, new)


def common_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    """Return how many lines the two share at their start, and how many more at their end."""
    shorter = min(len(old), len(new))
    head = next(compress(count(), map(ne, old, new)), shorter)
    return head, min(next(compress(count(), map(ne, reversed(old), reversed(new))), shorter), shorter - head)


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
