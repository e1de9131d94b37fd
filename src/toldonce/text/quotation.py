"""Whether words stand in a Markdown text, whatever its emphasis, its list markers and the breaks in its lines.

Only whole clauses count, so "use tabs" does not stand in "never use tabs".
"""

import re
from functools import cached_property
from itertools import accumulate

from toldonce.text.hidden import without_hidden

_MASK = "[REDACTED:"
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)|\x1b\[[\d;]{0,20}m", re.DOTALL)
_MARKER = re.compile(r"^[ \t>]*(?:#{1,6} |•|(?:[-*+]|\d{1,9}[.)])[ \t]+(?:\[[ xX]\] )?|```\w*|~~~\w*|$)", re.MULTILINE)
_EMPHASIS = str.maketrans("", "", "*_`")
_CLAUSE_END = re.compile(r"[.:;!?](?=\s|$)|[|<>\0]|(?<=\s)[-—–]+(?=\s)|-{3,}")
_WORD = re.compile(r"[^\W_]+")
_ENDING_CHARACTERS = 40


class Quotable:
    def __init__(self, markdown: str) -> None:
        self.markdown = markdown

    def has_item(self, text: str) -> bool:
        """Return whether the text is the whole of a line, or of several in a row."""
        whole = " ".join(_clauses(_plain(text)))
        return bool(whole) and self._find(whole, 0, self._line_edges) >= 0

    def has_clauses(self, text: str) -> bool:
        """Return whether the text's clauses stand here in its order. One with a masked secret cannot be compared."""
        position = 0
        for clause in _clauses(_plain(text)):
            if _MASK.lower() not in clause and (position := self._find(clause, position, self._clause_edges)) < 0:
                return False
        return position > 0

    def may_have(self, text: str) -> bool:
        """Rule most texts out quickly, by their last words."""
        ending = text[-_ENDING_CHARACTERS:].rpartition(": ")[2].translate(_EMPHASIS).lower()
        return self._words.issuperset(_WORD.findall(ending)[1:]) or _MASK in text

    def _find(self, words: str, start: int, edges: set[int]) -> int:
        """Return where the words end at an edge, having begun at one, or -1."""
        while (start := self._text.find(f"{words} ", start)) >= 0:
            if start in edges and (end := start + len(words) + 1) in edges:
                return end
            start += 1
        return -1

    @cached_property
    def _words(self) -> set[str]:
        return set(_WORD.findall(without_hidden(self.markdown).translate(_EMPHASIS).lower()))

    @cached_property
    def _lines(self) -> list[list[str]]:
        return [_clauses(line) for line in _plain(self.markdown).split("\n")]

    @cached_property
    def _text(self) -> str:
        return "".join(f"{clause} " for line in self._lines for clause in line)

    @cached_property
    def _clause_edges(self) -> set[int]:
        return set(accumulate((len(clause) + 1 for line in self._lines for clause in line), initial=0))

    @cached_property
    def _line_edges(self) -> set[int]:
        return set(accumulate((sum(len(clause) + 1 for clause in line) for line in self._lines), initial=0))


def _plain(markdown: str) -> str:
    """Return the text without markup, and with a NUL where a block begins."""
    text = without_hidden(_COMMENT.sub("\n", markdown.replace("\r\n", "\n")))
    return _MARKER.sub("\0", text).translate(_EMPHASIS)


def _clauses(plain: str) -> list[str]:
    # A flag keeps its case: `-d` is not `-D`.
    pieces = (
        [word if word[0] == "-" else word.lower() for word in piece.split()] for piece in _CLAUSE_END.split(plain)
    )
    return [" ".join(words) for words in pieces if words]
