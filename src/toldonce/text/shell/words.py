"""Making words of their pieces, once variables have their values."""

import glob
import re
from collections.abc import Sequence

from toldonce.text.shell.commands import Word

_GLOB = re.compile(r"[*?[]|\{[^{}]*(?:,|\.\.)")


def plain_word(text: str, quoted: bool) -> Word:
    return Word(text, quoted, True, text if not quoted and _GLOB.search(text) else "")


def one_word(pieces: Sequence[Word]) -> Word:
    """Return the word that adjacent pieces make."""
    if len(pieces) == 1:
        return pieces[0]
    text = "".join(piece.text for piece in pieces)
    # `--message="a b"` still names its option.
    quoted = any(piece.quoted for piece in pieces) and (pieces[0].quoted or not re.match(r"[\w-]+=", text))
    pattern = ""
    if any(piece.pattern for piece in pieces) or _GLOB.search("".join(p.text for p in pieces if not p.quoted)):
        pattern = "".join(
            piece.pattern or (glob.escape(piece.text) if piece.quoted else piece.text) for piece in pieces
        )
    return Word(text, quoted, all(piece.is_known for piece in pieces), pattern)


def split_value(word: Word) -> list[Word]:
    """Return the words that a variable's value becomes outside quotes."""
    return [plain_word(text, False) for text in word.text.split()] if word.is_known else [word._replace(quoted=False)]
