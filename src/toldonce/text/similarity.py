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


class Embedder(Protocol):
    def trust(self, text: str) -> float: ...
    def query(self, text: str) -> "Vectors": ...


_EMPTY = frozenset(content_terms(wordlists.COMMON_IN_CORRECTIONS))
COMMONPLACE = frozenset(content_terms(wordlists.COMMON_SUBJECTS))
_REJECTED = re.compile(
    r"\b(?:not|dont|didnt|never|stop|instead of|rather than|avoid|no more|without|no(?= \w))\b([^,.;:!?\n]*)"
)
_TURN = re.compile(r"(?<=\w) (?:use|but|just)\b")  # in "dont use pip use uv"
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_MEANING_SHARE = 0.65
_SAME_THING, _SAME_THING_BY_ONE_WORD, _SAME_IN_OTHER_WORDS = 0.47, 0.54, 0.62


@dataclass
class Phrase:
    text: str
    vector: "Vectors | None" = None

    @cached_property
    def terms(self) -> frozenset[str]:
        return subject_terms(self.text)

    @cached_property
    def rejected(self) -> frozenset[str]:
        clauses = (_TURN.split(each)[0] for each in _REJECTED.findall(plain_words(self.text)))
        return subject_terms(" ".join(clauses))


def subject_terms(text: str) -> frozenset[str]:
    return frozenset(content_terms(text[:600])) - _EMPTY


def phrase_of(text: str, embedder: "Embedder | None") -> Phrase:
    """Without a vector if the model does not know its language."""
    try:
        return Phrase(text, embedder.query(text) if embedder and embedder.trust(text) > 0 else None)
    except Unavailable:
        return Phrase(text)


def overlap(some: Set[str], others: Set[str]) -> float:
    """Return the cosine of two sets of terms, from 0 to 1."""
    return len(some & others) / math.sqrt(len(some) * len(others)) if some and others else 0.0


def similarity(one: Phrase, other: Phrase) -> float:
    """From 0 to 1. Texts about nothing, such as "ok" or "that's wrong", are like no other."""
    if not (one.terms and other.terms):
        return 0.0
    shared = len(one.terms & other.terms)
    by_words = overlap(one.terms, other.terms)
    if one.vector is None or other.vector is None:
        return by_words if shared > 1 or by_words == 1 else by_words * 0.7
    return _MEANING_SHARE * float(one.vector @ other.vector) + (1 - _MEANING_SHARE) * by_words


def similarity_bound(one: Phrase, shared: int, cosine: float) -> float:
    """A bound for any phrase that shares no more terms with this one, and has no higher cosine."""
    return _MEANING_SHARE * cosine + (1 - _MEANING_SHARE) * math.sqrt(shared / max(len(one.terms), 1)) + 1e-6


def agreement(one: Phrase, other: Phrase) -> float:
    """Their likeness if two corrections agree, and else 0. A score alone cannot tell "8080" from "never 8080"."""
    score = similarity(one, other)
    shared = one.terms & other.terms
    is_telling = len(shared) > max(1, min(len(one.terms), len(other.terms)) // 4) or one.terms == other.terms
    bar = _SAME_THING if is_telling else _SAME_THING_BY_ONE_WORD if shared - COMMONPLACE else _SAME_IN_OTHER_WORDS
    return score if score >= bar and not disagree(one, other) else 0.0


def disagree(one: Phrase, other: Phrase) -> bool:
    numbers = [set(_NUMBER.findall(each.text)) for each in (one, other)]
    if all(numbers) and numbers[0] != numbers[1]:
        return True
    wanted = [each.terms - each.rejected for each in (one, other)]
    swapped = one.rejected & wanted[1] and other.rejected & wanted[0]
    reversed_ = (wanted[1] and wanted[1] <= one.rejected) or (wanted[0] and wanted[0] <= other.rejected)
    return bool(swapped or reversed_)
