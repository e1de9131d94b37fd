"""Whether two statements say the same or contradict each other. Their words decide; a cosine can only assist."""

import re
from collections import defaultdict
from difflib import SequenceMatcher
from functools import cached_property
from typing import Literal, NamedTuple

from toldonce.text import wordlists
from toldonce.text.similarity import Phrase, disagree
from toldonce.text.terms import content_terms
from toldonce.upkeep.values import environments_in, is_distinctive, is_number, tokens_in

FACT_KINDS = ("rule", "decision", "gotcha", "observation")  # in the order in which a merge keeps them
TEXT_CHARACTERS = 600  # a longer text says several things, and is compared only for being equal
_PARAPHRASE_COSINE = 0.8
_ALTERNATIVES_OF = {word: line.strip() for line in wordlists.ALTERNATIVES.splitlines() for word in line.split()}
_COMMON_TERMS = frozenset(content_terms(wordlists.COMMON_IN_STATEMENTS))
_WORD = re.compile(r"\w+(?:[./'-]\w+)*")
_STATES_A_VALUE = ("is", "are", "with", "to", "use", "uses", "via")
_ORDERING = frozenset({"before", "after", "than", "over", "into", "then"})
# In "uv instead of pip for installs", the installs are not what is ruled out.
_CONTRAST = re.compile(r"(?:instead of|rather than|, not|, never) \S+(?= (?:for|when|to (?!the ))\b)", re.IGNORECASE)
_PAST = re.compile(r"\b(?:moved|switched|changed|migrated)(?: away)? (from \S+)", re.IGNORECASE)


class Relation(NamedTuple):
    kind: Literal["same", "conflict"]
    evidence: str


class Statement:
    """A short text, taken apart into its subject and its values."""

    def __init__(self, text: str) -> None:
        self.text = _PAST.sub("", text[:TEXT_CHARACTERS])
        self.phrase = Phrase(_CONTRAST.sub(r"\g<0>,", self.text))

    @cached_property
    def words(self) -> list[str]:
        return _WORD.findall(self.text.lower())

    @cached_property
    def values(self) -> dict[str, set[str]]:
        """The values that it asserts and does not rule out, by group."""
        values = defaultdict(set)
        for token, group in self.groups.items():
            if not (stems := set(content_terms(token))) or not stems <= self.phrase.rejected:
                values[group].add(token)
        return values

    @cached_property
    def subject(self) -> frozenset[str]:
        """Its terms, without values and common words."""
        words = [word for word in _WORD.findall(self.text) if self.groups.keys().isdisjoint(tokens_in(word))]
        return Phrase(" ".join(words)).terms - _COMMON_TERMS

    @cached_property
    def groups(self) -> dict[str, str]:
        """Every value that it names, with its group: numbers, names, or a line of `wordlists.ALTERNATIVES`."""
        return {token: group for token in tokens_in(self.text) if (group := _group_of(token))}


def relation(one: Statement, other: Statement, cosine: float | None) -> Relation | None:
    """Return whether the two say the same or conflict, with the evidence, or None if neither."""
    if one.words == other.words:
        return Relation("same", "The words are the same.")
    if environments_in(one.phrase.terms) != environments_in(other.phrase.terms):
        return None
    if not _have_one_subject(one, other, cosine):
        return _last_word_differs(one, other)
    subject = _quoted(one, one.subject & other.subject)
    differing = differing_values(one, other)
    if len(differing) == 1:
        ours, theirs = (", ".join(sorted(values)) for values in differing[0])
        return Relation("conflict", f"The same subject{subject}, another value: {ours} against {theirs}.")
    if differing:
        return None
    if opposed := opposed_terms(one, other):
        if disagree(one.phrase, other.phrase) or one.subject == other.subject:
            return Relation("conflict", f"One rules out what the other asks for{_quoted(one, opposed)}.")
        return None
    if not _neither_adds_anything(one, other):
        return None
    return Relation("same", f"The same subject{subject}, the same values, and neither rules out what the other asks.")


def differing_values(one: Statement, other: Statement) -> list[tuple[set[str], set[str]]]:
    """Return for each group in which they differ the values that only the one gives, and those of only the other."""
    pairs = ((one.values[group], other.values[group]) for group in sorted(one.values.keys() & other.values.keys()))
    return [(ours - theirs, theirs - ours) for ours, theirs in pairs if ours - theirs and theirs - ours]


def opposed_terms(one: Statement, other: Statement) -> frozenset[str]:
    """Return the shared terms that only one of them rules out."""
    return (one.phrase.rejected ^ other.phrase.rejected) & one.phrase.terms & other.phrase.terms - _COMMON_TERMS


def _group_of(token: str) -> str | None:
    if is_number(token):
        return "number"
    return "name" if is_distinctive(token) else _ALTERNATIVES_OF.get(token)


def _have_one_subject(one: Statement, other: Statement, cosine: float | None) -> bool:
    shared, ours, theirs = one.subject & other.subject, one.subject - other.subject, other.subject - one.subject
    if not (ours or theirs):
        return True
    weight = len(shared) + len(one.groups.keys() & other.groups.keys())
    if not (ours and theirs):
        return weight >= 2 * len(ours | theirs)
    # The same sentence with another noun in it is another fact, however close the vectors are.
    is_template = SequenceMatcher(None, one.words, other.words).ratio() >= 0.6
    return not is_template and (cosine or 0) >= _PARAPHRASE_COSINE and weight >= max(len(ours), len(theirs), 2)


def _neither_adds_anything(one: Statement, other: Statement) -> bool:
    # One more word can narrow a short rule: "never push to main" is not "never force push to main".
    ours, theirs = one.subject - other.subject, other.subject - one.subject
    shared = one.phrase.terms & other.phrase.terms - _COMMON_TERMS
    return (
        one.values == other.values
        and (one.groups.keys() <= other.groups.keys() or other.groups.keys() <= one.groups.keys())
        and len(shared) >= max(1, 0 if ours and theirs else 3 * len(ours | theirs))
        and not _order_differs(one, other)
    )


def _last_word_differs(one: Statement, other: Statement) -> Relation | None:
    """Find a conflict such as that of "the release branch is stable" and "the release branch is next"."""
    start = one.words[:-1]
    if start and start == other.words[:-1] and start[-1] in _STATES_A_VALUE and not one.phrase.rejected:
        shared = one.subject & other.subject
        if len(shared) >= (2 if start[-1] in ("is", "are") else 1):
            values = f"{one.words[-1]} against {other.words[-1]}"
            return Relation("conflict", f"The same subject{_quoted(one, shared)}, another value: {values}.")
    return None


def _order_differs(one: Statement, other: Statement) -> bool:
    shared = one.phrase.terms & other.phrase.terms
    orders = [[term for term in dict.fromkeys(content_terms(side.text)) if term in shared] for side in (one, other)]
    return orders[0] != orders[1] and all(_ORDERING.intersection(side.words) for side in (one, other))


def _quoted(statement: Statement, terms: frozenset[str]) -> str:
    """Return the statement's own words for those terms, in brackets."""
    words = [word for word in dict.fromkeys(statement.words) if terms.intersection(content_terms(word))]
    return f" ({', '.join(words[:6])})" if words else ""
