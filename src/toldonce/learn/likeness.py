"""How alike two short texts are, by their words and, where there is an embedding model, by their meaning."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from toldonce.errors import Unavailable
from toldonce.learn.signs import plain
from toldonce.search.analyser import content_terms

if TYPE_CHECKING:
    from toldonce.search.embedder import Embedder, Vectors

# The words of any correction or request, which say nothing of its subject.
_EMPTY = frozenset(
    content_terms(
        """use wrong stop instead rather told tell said say always never nope nah wait actually sorry meant mean want
        need think like right now still already dont doesnt didnt isnt thats its im ive lets make get go thing way one
        time anymore ever really maybe good great well hmm oh pls sure ask done back revert undo keep try many every
        repo project code yet"""
    )
)
# Two corrections that share only one of these need not be about one thing.
COMMONPLACE = frozenset(content_terms("git gh test commit file version readme pr change branch fix add run remove"))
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
        clauses = (_TURN.split(each)[0] for each in _REJECTED.findall(plain(self.text)))
        return subject_terms(" ".join(clauses))


def subject_terms(text: str) -> frozenset[str]:
    return frozenset(content_terms(text[:600])) - _EMPTY


def phrase_of(text: str, embedder: "Embedder | None") -> Phrase:
    """Without a vector if the model does not know its language."""
    try:
        return Phrase(text, embedder.query(text) if embedder and embedder.trust(text) > 0 else None)
    except Unavailable:
        return Phrase(text)


def likeness(one: Phrase, other: Phrase) -> float:
    """From 0 to 1. Texts about nothing, such as "ok" or "that's wrong", are like no other."""
    if not (one.terms and other.terms):
        return 0.0
    shared = len(one.terms & other.terms)
    overlap = shared / math.sqrt(len(one.terms) * len(other.terms))
    if one.vector is None or other.vector is None:
        return overlap if shared > 1 or overlap == 1 else overlap * 0.7
    return _MEANING_SHARE * float(one.vector @ other.vector) + (1 - _MEANING_SHARE) * overlap


def likeness_at_most(one: Phrase, shared: int, cosine: float) -> float:
    """A bound for any phrase that shares no more terms with this one, and has no higher cosine."""
    return _MEANING_SHARE * cosine + (1 - _MEANING_SHARE) * math.sqrt(shared / max(len(one.terms), 1)) + 1e-6


def say_one_thing(one: Phrase, other: Phrase) -> float:
    """Their likeness if two corrections agree, and else 0. A score alone cannot tell "8080" from "never 8080"."""
    score = likeness(one, other)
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
