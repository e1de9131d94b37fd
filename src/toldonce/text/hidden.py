"""Characters that have no glyph, so that a model would read what no person saw.

These are Unicode's default ignorable code points. One stays only where it changes how its neighbours are drawn: in an
emoji, or in a script that is spelled with joiners.
"""

import re
import unicodedata
from functools import cache

_RUN = (
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f"
    "\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)
_ZERO_WIDTH_SPACE, _NON_JOINER, _JOINER = "\u200b", "\u200c", "\u200d"
_EMOJI_SELECTORS = "\ufe0e\ufe0f"
_KEYCAP, _BLACK_FLAG = "\u20e3", "\U0001f3f4"
# The only tag sequences that are drawn: the flags of England, Scotland and Wales.
_FLAGS = ["".join(chr(0xE0000 + ord(letter)) for letter in f"{region}\x7f") for region in ("gbeng", "gbsct", "gbwls")]

Blocks = tuple[tuple[int, int], ...]
# Hebrew to Sinhala, Tibetan and Myanmar, Khmer and Mongolian, Tifinagh, Arabic's presentation forms, Adlam.
_SPELLED_WITH_JOINERS: Blocks = (
    (0x0590, 0x0DFF), (0x0F00, 0x109F), (0x1780, 0x18AF), (0x2D30, 0x2D7F), (0xFB50, 0xFDFF), (0xFE70, 0xFEFC),
    (0x1E900, 0x1E95F),
)  # fmt: skip
_WRITTEN_WITHOUT_SPACES: Blocks = ((0x0E00, 0x109F), (0x1780, 0x17FF))  # Thai to Myanmar, Khmer
_MONGOLIAN: Blocks = ((0x1820, 0x18AF),)
_IDEOGRAPHS: Blocks = ((0x3400, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x323AF))
_PICTOGRAPHS: Blocks = ((0x2190, 0x21FF), (0x2300, 0x2BFF), (0x1F000, 0x1FAFF))
_OTHER_EMOJI = "©®‼⁉™ℹ〰〽㊗㊙"


def without_hidden(text: str) -> str:
    """Return the text without the characters that nobody can see. Doing it again changes nothing."""
    return text if text.isascii() else _runs().sub(_drawn_part, text)


@cache
def _runs() -> re.Pattern[str]:
    return re.compile(_RUN)


def _drawn_part(match: re.Match[str]) -> str:
    run, text = match[0], match.string
    before, after = text[match.start() - 1 : match.start()] or " ", text[match.end() : match.end() + 1] or " "
    if before == _BLACK_FLAG and run[:6] in _FLAGS:
        return run[:6]
    if _is_in(before, _PICTOGRAPHS) or before in _OTHER_EMOJI or (before in "#*0123456789" and after == _KEYCAP):
        selector = run[0] if run[0] in _EMOJI_SELECTORS else ""
        return run if run == selector + _JOINER and _is_in(after, _PICTOGRAPHS) else selector
    return run if len(run) == 1 and _shapes_a_letter(run, before, after) else ""


def _shapes_a_letter(hidden: str, before: str, after: str) -> bool:
    if hidden in (_JOINER, _NON_JOINER):
        # One side is enough: Persian joins its endings to Latin words too.
        return _is_in(before, _SPELLED_WITH_JOINERS) or _is_in(after, _SPELLED_WITH_JOINERS)
    if hidden == _ZERO_WIDTH_SPACE:
        return _is_in(before, _WRITTEN_WITHOUT_SPACES) and _is_in(after, _WRITTEN_WITHOUT_SPACES)
    if hidden == "\u034f":  # keeps two marks in their order
        return bool(unicodedata.combining(before) and unicodedata.combining(after))
    if "\u180b" <= hidden <= "\u180f":
        return _is_in(before, _MONGOLIAN)
    # The registered variants of ideographs, which names are written with.
    return ("\ufe00" <= hidden <= "\ufe02" or "\U000e0100" <= hidden <= "\U000e011f") and _is_in(before, _IDEOGRAPHS)


def _is_in(character: str, blocks: Blocks) -> bool:
    return any(first <= ord(character) <= last for first, last in blocks)
