"""Finding a passage in a file as the agents' edit tools do, which forgive a model that misquotes it."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate

_PLAIN = str.maketrans(
    dict.fromkeys("‐‑‒–—―−", "-") | dict.fromkeys("‘’‚‛", "'") | dict.fromkeys("“”„‟", '"') | {"…": "..."}
)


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


def _joined(lines: Sequence[str]) -> str:
    return "\n".join(["", *lines, ""])
