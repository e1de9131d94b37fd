"""Splitting text into sentences."""

import re
from collections.abc import Iterator

# Inline code is matched only to be stepped over.
_END = re.compile(
    r"""`[^`\n]*+`|(?P<end>(?<![.!?])(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)[.!?]++[)*_"'”]*+(?=\s)|[。！？]++|\n)""",
    re.IGNORECASE,
)


def sentences(text: str) -> list[str]:
    """Return the sentences, each with its closing punctuation.

    A line break ends one too, so join wrapped lines first. A full stop in inline code or in "e.g." does not.
    """
    return [text[start:end] for start, end in sentence_spans(text)]


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield where each sentence starts and ends, without the white space around it."""
    start = 0
    for end in [*(found.end() for found in _END.finditer(text) if found["end"]), len(text)]:
        piece = text[start:end]
        if stripped := piece.strip():
            first = start + len(piece) - len(piece.lstrip())
            yield first, first + len(stripped)
        start = end
