"""What a writer put between `<private>` tags. A text that only mentions the tag hides nothing."""

from collections.abc import Iterator

from toldonce.text.secrets.spans import Span
from toldonce.text.secrets.values import compiled

_OPENING = r"""(?i)<private>(?!(?<=[`"'].{9})[`"'](?!\w)| (?:tag|span|block|marker|element)s?\b)"""
_CLOSING = r"(?i)</private>"
_ONLY_A_JOIN = r"(?i)[\s.…,/-]{0,8}(?:and|or|to|\[REDACTED:[a-z-]+\])?[\s.…]{0,8}"
# Logs and prose use the bare tag as a word, so one that is never closed counts only if it plainly opens a text.
_OPENS_A_TEXT = r"(?m)<private>\w|^<private>[ \t]*\r?\n(?=\s{0,8}\S)"


def private_text(text: str) -> Iterator[Span]:
    """Yield the place of each private span, with its tags."""
    position, may_close = 0, True
    while opening := compiled(_OPENING).search(text, position):
        closing = compiled(_CLOSING).search(text, opening.end()) if may_close else None
        position, may_close = (closing or opening).end(), bool(closing)
        if closing and not compiled(_ONLY_A_JOIN).fullmatch(text, opening.end(), closing.start()):
            yield opening.start(), position
        elif not closing and compiled(_OPENS_A_TEXT).match(text, opening.start()):
            yield opening.start(), len(text)
            return
