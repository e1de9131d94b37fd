"""How alike two short texts are, by their words and, where there is an embedding model, by their meaning."""

import math
import re
from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from toldonce.errors import Unavailable
from toldonce.text import wordlists
from toldonce.text.display import plain_words
from toldonce.text.terms import content_terms

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vectors = NDArray[np.float32]

COMMONPLACE = frozenset(content_terms(wordlists.COMMON_SUBJECTS))
_FILLER = frozenset(content_terms(wordlists.COMMON_IN_CORRECTIONS))
_REJECTING_CLAUSE = re.compile(
    r"\b(?:not|dont|didnt|never|stop|instead of|rather than|avoid|no more|without|no(?= \w))\b([^,.;:!?\n]*)"
)
_START_OF_ALTERNATIVE = re.compile(r"(?<=\w) (?:use|but|just)\b")  # in "dont use pip use uv"
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_COMPARED_CHARACTERS = 600
_MEANING_SHARE = 0.65  # of a similarity; shared words give the rest
_ONE_WORD_DISCOUNT = 0.7
# The similarity at which two texts agree. The fewer words they share, the higher it is.
_AGREE_BY_MANY_WORDS, _AGREE_BY_FEW_WORDS, _AGREE_BY_MEANING = 0.47, 0.54, 0.62


class PhraseEmbedder(Protocol):
    """What this module needs of an embedding model."""

    def trust(self, text: str) -> float: ...
    def query(self, text: str) -> "Vectors": ...


@dataclass
class Phrase:
    """A short text, ready to be compared. Without a vector it is compared by its words alone."""

    text: str
    vector: "Vectors | None" = None

    @cached_property
    def terms(self) -> frozenset[str]:
        return subject_terms(self.text)

    @cached_property
    def rejected(self) -> frozenset[str]:
        """The terms that it speaks against, such as "pip" in "never use pip"."""
        clauses = _REJECTING_CLAUSE.findall(plain_words(self.text))
        return subject_terms(" ".join(_START_OF_ALTERNATIVE.split(clause)[0] for clause in clauses))

    @property
    def wanted(self) -> frozenset[str]:
        return self.terms - self.rejected


def subject_terms(text: str) -> frozenset[str]:
    """Return the stems that say what a text is about."""
    return frozenset(content_terms(text[:_COMPARED_CHARACTERS])) - _FILLER


def phrase_of(text: str, embedder: PhraseEmbedder | None) -> Phrase:
    """Return the text as a phrase, with a vector if a model is at hand and knows its language."""
    try:
        return Phrase(text, embedder.query(text) if embedder and embedder.trust(text) > 0 else None)
    except Unavailable:
        return Phrase(text)


def overlap(some: Set[str], others: Set[str]) -> float:
    """Return the cosine of two sets of terms, from 0 to 1."""
    return len(some & others) / math.sqrt(len(some) * len(others)) if some and others else 0.0


def similarity(one: Phrase, other: Phrase) -> float:
    """Return how alike two phrases are, up to 1. Those about nothing, such as "that's wrong", are like no other."""
    if not (one.terms and other.terms):
        return 0.0
    by_words = overlap(one.terms, other.terms)
    if one.vector is not None and other.vector is not None:
        return _MEANING_SHARE * float(one.vector @ other.vector) + (1 - _MEANING_SHARE) * by_words
    if len(one.terms & other.terms) > 1 or by_words == 1:
        return by_words
    return by_words * _ONE_WORD_DISCOUNT


def similarity_bound(one: Phrase, shared: int, cosine: float) -> float:
    """Return the highest similarity of any phrase that has at most this cosine and so many shared terms."""
    return _MEANING_SHARE * cosine + (1 - _MEANING_SHARE) * math.sqrt(shared / max(len(one.terms), 1)) + 1e-6


def agreement(one: Phrase, other: Phrase) -> float:
    """Return the similarity if both say the same, and else 0. A score alone cannot tell "8080" from "never 8080"."""
    shared = one.terms & other.terms
    if one.terms == other.terms or len(shared) > max(1, min(len(one.terms), len(other.terms)) // 4):
        threshold = _AGREE_BY_MANY_WORDS
    elif shared - COMMONPLACE:
        threshold = _AGREE_BY_FEW_WORDS
    else:
        threshold = _AGREE_BY_MEANING
    score = similarity(one, other)
    return score if score >= threshold and not disagree(one, other) else 0.0


def disagree(one: Phrase, other: Phrase) -> bool:
    """Return whether they give different numbers, or say the opposite."""
    numbers, other_numbers = set(_NUMBER.findall(one.text)), set(_NUMBER.findall(other.text))
    return bool(numbers and other_numbers and numbers != other_numbers) or are_opposites(one, other)


def are_opposites(one: Phrase, other: Phrase) -> bool:
    """Return whether each rejects something that the other wants, or one rejects all that the other wants."""
    if one.rejected & other.wanted and other.rejected & one.wanted:
        return True
    return bool((other.wanted and other.wanted <= one.rejected) or (one.wanted and one.wanted <= other.rejected))
