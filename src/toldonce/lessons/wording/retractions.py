"""Words that take back something said earlier: "forget that", "yarn is fine now"."""

import re
from typing import NamedTuple

from toldonce.text.display import plain_words
from toldonce.text.similarity import subject_terms

_CLAUSE_END = re.compile(r"(?<=[,;.!?\n])\s+|\s[-–—]+\s|\s(?=but\s)")
_LEAD = r"^\W*(?:(?:no|ok|okay|oh|and|but|so|please|actually|sorry|wait|just|you can|lets)\W+)*"
_EARLIER_WORDS = r"(?:what|everything|anything) i (?:\w+ )?(?:said|told you)(?: earlier| before)?"
_RULE = r"(?:rule|ban|instruction|restriction|preference)s?"
_WITHDRAWS = re.compile(
    rf"{_LEAD}(?:(?:forget|scratch|strike|disregard|ignore) (?:about )?(?:that|this|it)\W*$|never ?mind\b"
    rf"|forget (?:that|about)\b|(?:forget|scratch|disregard|ignore) {_EARLIER_WORDS}"
    rf"|(?:forget|scratch|disregard|ignore|drop|lift)(?= (?:the|that|my) (?:\S+ ){{0,4}}{_RULE}\b))"
    r"|\bi (?:take (?:that|it) back|(?:have |ve )?changed my mind|was wrong)\b"
    r"|\b(?:no longer (?:applies|holds|needs? to|have to)|doesnt (?:apply|hold) any ?more)\b"
    r"|\b(?:no need|(?:dont|do not) (?:need|have)) to(?=.* any ?more\b)"
)
_PERMITS = re.compile(
    r"\b(?:is|are|its|thats) (?:(?:now|actually|totally|perfectly) )*(?:fine|ok|okay|allowed|alright)\b"
    r"|\bno longer (?:banned|forbidden|a problem)\b|\b(?:(?<!can )(?:you|we) (?:can|may)|feel free to)\b(?! not)"
)
_HAS_CHANGED = re.compile(r"\b(?:now|again|after all|actually|no longer|these days|going forward)\b")
_ONLY_ONCE = re.compile(r"\b(?:this (?:time|once)|for now|today)\b|\?")
_NO_SUBJECT = subject_terms("rule ban instruction restriction preference earlier again day forward more")


class TakenBack(NamedTuple):
    about: frozenset[str]  # terms. With none, it is about the prompt before
    permits: bool  # it lifts a ban, and leaves alone what asks for the same thing


def split_retractions(text: str) -> tuple[list[TakenBack], str]:
    """Return what a prompt takes back, and its words that still stand."""
    has_changed = _HAS_CHANGED.search(plain_words(text))
    found: list[TakenBack] = []
    standing: list[str] = []
    for clause in _CLAUSE_END.split(text):
        words = plain_words(clause.replace("`", ""))
        withdraws = _WITHDRAWS.search(words)
        may_permit = (has_changed or found) and not _ONLY_ONCE.search(words)
        if not (marker := withdraws or (may_permit and _PERMITS.search(words))):
            standing.append(clause)
            continue
        about = subject_terms(words.replace(marker[0], " ")) - _NO_SUBJECT
        before = subject_terms(" ".join(standing).replace("`", ""))
        if about or withdraws or before:
            found.append(TakenBack(about or before, permits=not withdraws))
        if not about or about & before:  # "I said never to use yarn, but forget that"
            standing = []
    return found, " ".join(standing) if found else text
