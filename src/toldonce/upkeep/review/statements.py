"""A short statement, taken apart into its terms and its values."""

import re
from collections import defaultdict
from functools import cached_property

from toldonce.text import wordlists
from toldonce.text.similarity import Phrase
from toldonce.text.terms import content_terms
from toldonce.upkeep.values import is_distinctive, is_number, tokens_in

FACT_KINDS = ("rule", "decision", "gotcha", "observation")  # in the order in which a merge keeps them
TEXT_CHARACTERS = 600  # a longer text says several things
_ALTERNATIVES_OF = {word: line.strip() for line in wordlists.ALTERNATIVES.splitlines() for word in line.split()}
_COMMON_TERMS = frozenset(content_terms(wordlists.COMMON_IN_STATEMENTS))
# In "uv instead of pip for installs", the installs are not what is ruled out.
_CONTRAST = re.compile(r"(?:instead of|rather than|, not|, never) \S+(?= (?:for|when|to (?!the ))\b)", re.IGNORECASE)
_PAST = re.compile(r"\b(?:moved|switched|changed|migrated)(?: away)? (from \S+)", re.IGNORECASE)


class Statement:
    def __init__(self, text: str) -> None:
        self.text = _PAST.sub("", text[:TEXT_CHARACTERS])
        self.phrase = Phrase(_CONTRAST.sub(r"\g<0>,", self.text))

    @cached_property
    def values(self) -> dict[str, set[str]]:
        """The values that it asserts and does not rule out, by group."""
        values = defaultdict(set)
        for token, group in self.groups.items():
            if not (stems := set(content_terms(token))) or not stems <= self.phrase.rejected:
                values[group].add(token)
        return values

    @cached_property
    def groups(self) -> dict[str, str]:
        """Every value that it names, with its group: numbers, names, or a line of `wordlists.ALTERNATIVES`."""
        return {token: group for token in tokens_in(self.text) if (group := _group_of(token))}


def have_different_values(one: Statement, other: Statement) -> bool:
    """Return whether each gives a value of some group that the other does not."""
    pairs = ((one.values[group], other.values[group]) for group in one.values.keys() & other.values.keys())
    return any(ours - theirs and theirs - ours for ours, theirs in pairs)


def opposed_terms(one: Statement, other: Statement) -> frozenset[str]:
    """Return the shared terms that only one of them rules out."""
    return (one.phrase.rejected ^ other.phrase.rejected) & one.phrase.terms & other.phrase.terms - _COMMON_TERMS


def _group_of(token: str) -> str | None:
    if is_number(token):
        return "number"
    return "name" if is_distinctive(token) else _ALTERNATIVES_OF.get(token)
