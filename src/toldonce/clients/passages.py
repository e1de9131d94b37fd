"""Finding a passage in a file as the agents' edit tools do, which forgive a model that misquotes it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate

_PLAIN = str.maketrans(dict.fromkeys("‐‑‒–—―−", "-") | dict.fromkeys("‘’‚‛", "'") | dict.fromkeys("“”„‟", '"'))
_LIKENESS = 0.9
_MOST_COMPARED = 300_000  # characters, of all the windows that a passage is compared with
_LONGEST_COMPARED = 1500


def _loosely(line: str) -> str:
    return " ".join(line.translate(_PLAIN).split())


_SPELLINGS: tuple[Callable[[str], str], ...] = (str, str.rstrip, str.strip, _loosely)


class Lines:
    """A file's lines, in which a run of lines is found in linear time."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self._spelled: dict[Callable[[str], str], tuple[str, list[int]]] = {}

    def find(self, wanted: Sequence[str], start: int = 0) -> int | None:
        """Return where the run first stands from `start` on: as it is, or else with other white space or quotes."""
        if not wanted or start + len(wanted) > len(self._lines):
            return None
        for spelling in _SPELLINGS:
            text, offsets = self._in(spelling)
            if (found := text.find(_joined(list(map(spelling, wanted))), offsets[start])) >= 0:
                return bisect_left(offsets, found)
        return None

    def _in(self, spelling: Callable[[str], str]) -> tuple[str, list[int]]:
        if spelling not in self._spelled:
            lines = list(map(spelling, self._lines))
            self._spelled[spelling] = _joined(lines), [0, *accumulate(len(line) + 1 for line in lines)]
        return self._spelled[spelling]


def nearest(passage: str, text: str) -> tuple[int, int] | None:
    """Return the span of a text that a misquoted passage most likely stands for."""
    wanted, lines = passage.strip("\n").split("\n"), text.split("\n")
    if not passage.strip():
        return None
    if (first := Lines(lines).find(wanted)) is not None:
        return _span(lines, first, first + len(wanted))
    if span := _without_spaces(passage, text):
        return span
    wanted, stripped = list(map(str.strip, wanted)), list(map(str.strip, lines))
    found = _most_alike(wanted, stripped) or _between_its_ends(wanted, stripped)
    return found and _span(lines, *found)


def reindented(new: str, indentation: str) -> str:
    """Return the lines, shifted so that the first has that indentation."""
    lines = new.split("\n")
    own = indentation_of(lines[0])
    shifted = [line.removeprefix(own) if line.startswith(own) else line.lstrip() for line in lines]
    return "\n".join(indentation + line if line.strip() else "" for line in shifted)


def indentation_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _span(lines: list[str], first: int, end: int) -> tuple[int, int]:
    start = sum(map(len, lines[:first])) + first
    return start, start + len("\n".join(lines[first:end]))


def _without_spaces(passage: str, text: str) -> tuple[int, int] | None:
    """Find the passage whatever its white space, its kind of quotes and its escapes."""
    plain = text.translate(_PLAIN)
    squeezed = "".join(plain.split())
    unescaped = re.sub(r"""\\([nt'"`$\\])""", lambda found: " " if found[1] in "nt" else found[1], passage)
    for spelling in (passage, unescaped):
        wanted = "".join(spelling.translate(_PLAIN).split())
        if wanted and (first := squeezed.find(wanted)) >= 0:
            words = list(re.finditer(r"\S+", plain))
            offsets = [0, *accumulate(len(word[0]) for word in words)]
            start, last = (
                words[word := bisect_right(offsets, place) - 1].start() + place - offsets[word]
                for place in (first, first + len(wanted) - 1)
            )
            line_start = text.rfind("\n", 0, start) + 1
            return start if text[line_start:start].strip() else line_start, last + 1
    return None


def _most_alike(wanted: list[str], lines: list[str]) -> tuple[int, int] | None:
    passage = "\n".join(wanted)
    if not 10 <= len(passage) <= _LONGEST_COMPARED or len(wanted) * sum(map(len, lines)) > _MOST_COMPARED:
        return None
    from difflib import SequenceMatcher

    matcher = SequenceMatcher(b=passage, autojunk=len(passage) > 400)

    def at(first: int) -> SequenceMatcher[str]:
        matcher.set_seq1("\n".join(lines[first : first + len(wanted)]))
        return matcher

    firsts = [first for first in range(len(lines) - len(wanted) + 1) if at(first).real_quick_ratio() >= _LIKENESS]
    likeliest = sorted(firsts, key=lambda first: -at(first).quick_ratio())[:3]
    likeness, first = max(((at(first).ratio(), first) for first in likeliest), default=(0, 0))
    return (first, first + len(wanted)) if likeness >= _LIKENESS else None


def _between_its_ends(wanted: list[str], lines: list[str]) -> tuple[int, int] | None:
    """Find a block of about the same length that has the passage's first and last lines."""
    if len(wanted) < 3 or lines.count(wanted[0]) != 1:
        return None
    first, slack = lines.index(wanted[0]), max(1, len(wanted) // 4)
    lasts = range(first + max(2, len(wanted) - 1 - slack), min(len(lines), first + len(wanted) + slack))
    return next(((first, last + 1) for last in lasts if lines[last] == wanted[-1]), None)


def _joined(lines: Sequence[str]) -> str:
    return "\n".join(["", *lines, ""])
