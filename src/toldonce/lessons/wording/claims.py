"""A claim is the part of a remark that could hold beyond its task. Two remarks are the same if their claims are.

In one project most remarks share a topic, so likeness alone is no recurrence: questions, musings and reports of a
failure claim nothing, and the less two claims sound like rules, the more alike they must be.
"""

import re
from functools import cached_property
from typing import TYPE_CHECKING

from toldonce.lessons.wording.chores import chore_in
from toldonce.lessons.wording.retractions import TakenBack, split_retractions
from toldonce.lessons.wording.stances import ALTERNATIVES, Stance
from toldonce.lessons.wording.statements import NOT_LASTING, statements
from toldonce.text.display import plain_words
from toldonce.text.pasted import LEFT_OUT
from toldonce.text.sentences import sentences
from toldonce.text.similarity import COMMONPLACE, Phrase, are_opposites, disagree, similarity, subject_terms

if TYPE_CHECKING:
    from toldonce.text.similarity import Vectors

LONG_REMARK = 300  # characters. Of a longer one, only the plain statements count
_SAME_BY_RULES = (0.7, 0.6, 0.5)  # the similarity of one claim to another, by how many of the two sound like a rule
_MOST_NEW_TERMS = 2  # of a saying that has the same subject, and does not only mention it
_LASTING = re.compile(
    r"\b(?:always|never(?! mind)|from now on|next time|in (?:the )?future|going forward|every time"
    r"|i (?:already )?told you|we (?:dont |do not |only )?use|in this (?:repo\w*|project|codebase)"
    r"|convention|stop \w+ing)\b"
)
_PRESCRIBES = re.compile(r"\b(?:must|prefer|make sure|remember to|forget to|on purpose)\b")
_CLAUSE_START = r"(?:^|[.,;:!?\n-] ?|\b(?:and|but|so|please|just|also|no|we|you|they|lets) )"
_BAN = re.compile(
    rf"(?:{_CLAUSE_START}(?:dont|do not|never|stop(?= \w+ing)|avoid|no more|shouldnt|(?:should|must) (?:not|never))"
    r"(?! forget| worry| know| see| have| understand| \w+ (?:anything|it|that|this|them)\b)"
    r"|(?:^|[,.;] )not(?! (?:just|only|sure|yet|really|quite|what|like|good|right|\w+ing)\b)"
    r"|\binstead of|\brather than|^no(?= \w+[,.;] ))"
    r" ((?:(?! (?:use|but|just|and|because|since|unless|when|if) )(?:[^,.;:!?\n]|\.(?=\w)))*)"
)
_ASKS = re.compile(
    r"\W*(?:\w+\W+)?(?:what|whats|why|how|where|which|(?:can|could|would|should|do|did|are|is) (?:you|we|it|this))\b"
)
_PASSING = re.compile(
    r"\b(?:hm+|i (?:think|guess|wonder|feel|mean)|might|probably|still"
    r"|(?:dont|do not) \w+ (?:anything|it|that|this|them)"
    r"|errors?|fail\w*|crash\w*|broken|(?:not|doesnt|didnt) work\w*)\b"
)


class UserClaim:
    def __init__(self, text: str, vector: "Vectors | None" = None) -> None:
        self.phrase = Phrase(text.replace("`", ""), vector)  # what is rejected is often written as code

    @classmethod
    def of(cls, remark: Phrase) -> "UserClaim":
        """Return the claim of what a user said. It keeps the vector of the whole."""
        _, text = split_retractions(remark.text)
        if len(remark.text) > LONG_REMARK:
            return cls(" ".join(quote for _, quote in statements(text)))
        if chore_in(text) and not (whole := cls(text)).is_rule:
            return whole
        kept = (sentence for sentence in sentences(text.replace(LEFT_OUT, "\n")) if _may_last(sentence))
        return cls(" ".join(kept), remark.vector)

    @property
    def terms(self) -> frozenset[str]:
        return self.phrase.terms

    @cached_property
    def bans(self) -> list[frozenset[str]]:
        """The terms of each thing that it rules out."""
        found = map(subject_terms, _BAN.findall(plain_words(self.phrase.text)))
        return [terms - COMMONPLACE or terms for terms in found if terms]

    @cached_property
    def is_rule(self) -> bool:
        return bool(self.bans or sounds_lasting(self.phrase.text) or _PRESCRIBES.search(plain_words(self.phrase.text)))

    @cached_property
    def chore(self) -> str | None:
        return None if self.is_rule else chore_in(self.phrase.text)

    @cached_property
    def stance(self) -> Stance:
        return Stance(self.phrase.text)

    def sameness(self, other: "UserClaim") -> float:
        """Return how surely both say the same, or 0 unless they are known to agree."""
        score = self._likeness(other)
        if not score or self.chore:
            return score
        is_apart = self.stance.differs_in_a_choice(other.stance) and not self.stance.refused & other.stance.refused
        return score if self._agrees(other) and not is_apart else 0.0

    def _agrees(self, other: "UserClaim") -> bool:
        if self.stance.crosses(other.stance):
            return False
        rule, rest = (self, other) if self.is_rule else (other, self)
        return self.is_rule == other.is_rule or rest.stance.restates(rule.stance)

    def _likeness(self, other: "UserClaim") -> float:
        """Return how surely both are about the same thing, or 0."""
        if self.chore and other.chore:
            return float(self.chore == other.chore)
        shared = self.terms & other.terms
        if not shared or disagree(self.phrase, other.phrase) or self._swaps_a_value(other):
            return 0.0
        score = similarity(self.phrase, other.phrase)
        if any(_is_one_thing(ours, theirs) for ours in self.bans for theirs in other.bans):
            return 1 + score
        if self.bans and other.bans and self.phrase.rejected.isdisjoint(other.phrase.rejected - COMMONPLACE):
            return 0.0
        rules = self.is_rule + other.is_rule
        is_within = shared in (self.terms, other.terms) and rules == 2
        if len(shared - COMMONPLACE) < (1 if is_within else 2) and self.terms != other.terms:
            return 0.0
        return score if is_within or score >= _SAME_BY_RULES[rules] else 0.0

    def reverses(self, earlier: "UserClaim") -> bool:
        """Return whether it is about the same thing and does not agree, or gives another number or tool."""
        if self.chore and earlier.chore:
            return False
        is_on_it = len(self.terms - earlier.terms) <= _MOST_NEW_TERMS and self._likeness(earlier)
        if self._swaps_a_value(earlier) or (is_on_it and not self._agrees(earlier)):
            return True
        is_opposite = bool(self.terms & earlier.terms - COMMONPLACE) and are_opposites(self.phrase, earlier.phrase)
        return (is_opposite or self.is_rule or self.stance.marks_a_change) and self.stance.overturns(earlier.stance)

    def is_taken_back(self, by: TakenBack) -> bool:
        about = by.about - COMMONPLACE or by.about
        if any(_is_one_thing(about, ban) for ban in self.bans):
            return True
        return bool(about) and not by.permits and len(about & self.terms) * 2 > len(about)

    def _swaps_a_value(self, other: "UserClaim") -> bool:
        ours, theirs = self.terms - other.terms, other.terms - self.terms
        if not (ours and theirs) or self.phrase.rejected or other.phrase.rejected:
            return False
        are_numbers = bool(self.terms & other.terms) and all(map(str.isdigit, ours | theirs))
        return are_numbers or any(ours | theirs <= choices for choices in ALTERNATIVES)


def sounds_lasting(text: str) -> bool:
    """Return whether a correction is worded to hold beyond its task, as with "never" or "we use"."""
    return bool(_LASTING.search(plain_words(text)))


def _may_last(sentence: str) -> bool:
    words = plain_words(sentence).strip()
    if NOT_LASTING.search(words.rstrip("?")):
        return False
    if "?" in words or _ASKS.match(words):
        return bool(_BAN.search(words))
    return sounds_lasting(words) or bool(_BAN.search(words)) or not _PASSING.search(words)


def _is_one_thing(some: frozenset[str], others: frozenset[str]) -> bool:
    """Return whether one names the other with a word or two more, as "installing with pip" does "pip"."""
    return bool(some and others) and (some <= others or others <= some) and len(some ^ others) <= 2
