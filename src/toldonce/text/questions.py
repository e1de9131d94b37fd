"""Telling a question about a past reason, "why did we…?", from a reproach, in the languages that people prompt in."""

import re
from functools import cache

from toldonce.text.display import plain_words
from toldonce.text.sentences import sentences

_READ_CHARACTERS = 1200
# Apostrophes are dropped before matching.
_WHY = r"why|how come|what made|what (?:was|were|is) (?:the|our) (?:reasons?|rationale)"
_OUR_PAST = r"""why\ (?:\w+\ )?(?:(?:did|had|have|were|didnt|hadnt)\ (?:we|i)|we\ (?:\w+ed|chose|went|took|kept))
    |why\ (?:was|were)\ .{1,60}\ (?:\w+ed|chosen|made|kept|taken)|how\ come\ we|what\ made\ us
    |what\ (?:was|were)\ (?:the|our)\ (?:reasons?|rationale)"""
_FOREIGN_WHY = """
    warum wieso weshalb weswegen waarom pourquoi perché perche porquê porqué por_qué por_que per_què de_ce
    varför hvorfor miksi dlaczego czemu proč prečo zakaj zašto miért kodėl kāpēc miks neden niye niçin mengapa kenapa
    bakit tại_sao vì_sao kwa_nini почему зачем отчего чому навіщо защо зашто γιατί لماذا چرا למה מדוע
"""
# These are not set off by spaces, or end in a mark that is no letter.
_FOREIGN_WHY_IN_A_RUN = "为什么 為什麼 为何 為何 为啥 なぜ 何故 どうして なんで 왜 ทำไม क्यों কেন ஏன்"
_OPENINGS = [word.replace("_", " ") for word in f"why how_come what_ {_FOREIGN_WHY} {_FOREIGN_WHY_IN_A_RUN}".split()]
_YOU = r"""\b(?:you|youre|youve|your|u|du|dir|dich|dein\w*|hast|jij|tu|tú|vous|usted|usaste|hiciste|hai|você|voce|ty
    |sen|kamu|anda|bạn|ты|вы|тебе|ти|ви|\w{3,}[łl][ae]ś)\b|你|您|あなた|お前|당신|너는|네가|คุณ|तुम|आप"""


def asks_why(text: str) -> bool:
    """Return whether a query wants a reason of any sort."""
    words = plain_words(text[:_READ_CHARACTERS])
    return bool(re.search(rf"\b(?:{_WHY})\b", words) or _foreign_why().search(words))


def questions_of_reason(text: str) -> list[str]:
    """Return the sentences that ask why something was decided or done, and lay it at nobody's door."""
    if not _may_ask_why(text := text[:_READ_CHARACTERS]):
        return []
    return [sentence for sentence in sentences(text) if _asks_for_our_reason(plain_words(sentence))]


def _may_ask_why(text: str) -> bool:
    """Spare most prompts the patterns, which a hook with no daemon would have to compile."""
    lower = text.lower()
    return any(map(lower.__contains__, _OPENINGS))


def _asks_for_our_reason(words: str) -> bool:
    # Several of the foreign words also mean "because", so there it takes a question mark or the first place.
    foreign = _foreign_why().search(words)
    asks = (foreign and (not foreign.start() or re.search("[?？؟]", words))) or re.search(_OUR_PAST, words, re.VERBOSE)
    return bool(asks) and not re.search(_YOU, words, re.VERBOSE)


@cache
def _foreign_why() -> re.Pattern[str]:
    spaced = "|".join(word.replace("_", " ") for word in _FOREIGN_WHY.split())
    return re.compile(rf"\b(?:{spaced})\b|{'|'.join(_FOREIGN_WHY_IN_A_RUN.split())}")
