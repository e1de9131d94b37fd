"""What a saying is for and what it is against, by which two that sound alike are told to agree or not."""

import re
from functools import cached_property
from operator import ne

from toldonce.text import wordlists
from toldonce.text.display import plain_words
from toldonce.text.similarity import COMMONPLACE, subject_terms
from toldonce.text.terms import content_terms

ALTERNATIVES = [subject_terms(line) for line in wordlists.ALTERNATIVES.strip().splitlines()]
_CLAUSE_END = re.compile(r"[,;:!?\n]|\.(?!\w)|\s[-–—]+\s|\s(?:but|because|so)\s")
_ASKS_FOR = re.compile(r"\b(?:(?:dont|do not|never) (?:forget|skip)|stop (?:forgett|skipp)ing|you (?:didnt|did not))\b")
_NOT = r"(?:not|dont|wont|shouldnt|mustnt|cant|never|no longer)"
# What follows is turned down, up to what is to come in its place.
_AGAINST_NEXT = re.compile(
    rf"(?:\b(?:{_NOT}|no(?= \w)|stop\w*|quit|avoid|instead of|rather than|without|ditch\w*|abandon\w*|dropp\w+"
    r"|(?:get|got|getting) rid of|(?:done|enough) (?:with|of)|g[ai]ve up|replac\w+"
    r"|(?:mov|switch|migrat)\w+ (?:away from|from|off))|^\W*(?:(?:please|lets|just|you can) )*(?:drop|skip))\b"
    r"((?: (?:ever|to|need|want|you|really|going))* \S+.*?)(?=(?<=\w) (?:use|just)\b|$)"
)
_IN_ITS_PLACE = re.compile(r"^((?:mov|switch|migrat|replac|dropp|ditch)\w* .*?) (?:to|with|by|for) ")
_AGAINST_BEFORE = re.compile(
    r"(.*)\b(?:(?:is|are|was|were|been) (?:now |an? )?(?:not|no longer|banned|forbidden|deprecated|gone|out|dead|over"
    r"|optional|unnecessary|obsolete|mistake|bad idea|dropped|removed|replaced)|isnt|arent)\b"
)
_CIRCUMSTANCE = re.compile(r"(?<=\w) (?:before|after|when|whenever|if|unless)\b.*")
_CHOICE = re.compile(r"\b(?:use|using|prefer|(?:switch|mov|migrat)\w+ to) (\S+)")
_CHANGE = re.compile(
    r"\b(?:any ?more|any longer|no longer|from (?:now|here) on|going forward|after all|these days"
    r"|changed? (?:my|of) \w+|second thought|(?:switch|mov|migrat)(?:ed|ing) (?:to|from|off|away)"
    r"|ditch\w*|abandon\w*|dropp(?:ed|ing)"
    r"|(?:done|enough) with|got rid of|gave up|go ahead and use|(?:is|are) (?:now|banned|deprecated|optional|obsolete)"
    r"|(?:was|were) a (?:mistake|bad idea))\b"
)
_DIRECTS = re.compile(r"\b(?:should|needs? to|has to|have to|forgot|again|please|told you|use|didnt)\b")
_NO_SUBJECT = subject_terms("longer more forward bother please anywhere")


class Stance:
    def __init__(self, text: str) -> None:
        self._words = plain_words(text)
        self._clauses = [clause.strip() for clause in _CLAUSE_END.split(_ASKS_FOR.sub("please", self._words))]
        self._terms = subject_terms(text) - _NO_SUBJECT
        self._row = [term for term in content_terms(text) if term in self._terms]

    @cached_property
    def marks_a_change(self) -> bool:
        return bool(_CHANGE.search(self._words))

    @cached_property
    def refusals(self) -> list[frozenset[str]]:
        """The terms of each thing that it turns down."""
        found = []
        for clause in self._clauses:
            if before := _AGAINST_BEFORE.match(clause):
                found.append(before[1])
                continue
            for each in _AGAINST_NEXT.finditer(clause):
                moved = _IN_ITS_PLACE.match(each[0])
                refused = moved[1][each.start(1) - each.start() :] if moved else each[1]
                found.append(refused.partition(" without ")[0])  # "never merge without squashing" is for squashing
        things = (subject_terms(_CIRCUMSTANCE.sub("", words)) & self._terms for words in found)
        return [_telling(terms) for terms in things if terms]

    @cached_property
    def refused(self) -> frozenset[str]:
        return frozenset[str]().union(*self.refusals)

    @cached_property
    def wanted(self) -> frozenset[str]:
        """What it asks for, without the circumstances."""
        rest = (_CIRCUMSTANCE.sub("", clause) for clause in self._clauses if not _AGAINST_BEFORE.match(clause))
        asked = subject_terms(" ".join(rest)) & self._terms - self.refused
        return asked - COMMONPLACE if self.refusals else _telling(asked)

    @cached_property
    def _chosen(self) -> frozenset[str]:
        return subject_terms(" ".join(_CHOICE.findall(self._words))) & self.wanted

    def crosses(self, other: "Stance") -> bool:
        """Return whether one wants anything that the other turns down, unless both turn down the same."""
        ours, theirs = self.refused & other.wanted, other.refused & self.wanted
        return bool(ours and theirs) if self.refused & other.refused else bool(ours or theirs)

    def differs_in_a_choice(self, other: "Stance") -> bool:
        """Return whether each asks for a thing of its own in the same place."""
        ours, theirs = self.wanted - other._terms, other.wanted - self._terms
        if ours & self._chosen and theirs & other._chosen:
            return True
        is_one_word = len(self._row) == len(other._row) and sum(map(ne, self._row, other._row)) == 1
        is_one_word &= not self._chosen & other._chosen
        return bool(ours and theirs) and (is_one_word or any(ours & each and theirs & each for each in ALTERNATIVES))

    def restates(self, rule: "Stance") -> bool:
        """Return whether, though not worded as a rule, it asks for what the rule does, and not only speaks of it."""
        if self.refused & rule.refused or self._terms <= rule._terms or _DIRECTS.search(self._words):
            return True
        verbs = (clause.partition(" ")[0] for clause in self._clauses)
        return any(not verb.endswith(("ing", "s")) and subject_terms(verb) & rule._terms for verb in verbs)

    def overturns(self, earlier: "Stance") -> bool:
        """Return whether it is against the very thing that the earlier one was for, or the other way round."""
        if self.crosses(earlier):
            if any(_is_mostly_in(thing, earlier._terms) and thing & earlier.wanted for thing in self.refusals):
                return True
            if self.marks_a_change and any(_is_mostly_in(earlier.wanted, thing) for thing in self.refusals):
                return True
            is_on_it = self.marks_a_change or self._chosen & earlier.refused or len(self.wanted - earlier._terms) <= 1
            if is_on_it and any(_is_mostly_in(thing, self.wanted) for thing in earlier.refusals):
                return True
        if not (self.marks_a_change and self.differs_in_a_choice(earlier)):
            return False
        ours, theirs = self.wanted - earlier._terms, earlier.wanted - self._terms
        return bool(self.wanted & earlier.wanted) or any(ours & each and theirs & each for each in ALTERNATIVES)


def _telling(terms: frozenset[str]) -> frozenset[str]:
    return terms - COMMONPLACE or terms


def _is_mostly_in(some: frozenset[str], others: frozenset[str]) -> bool:
    return len(some & others) * 2 > len(some)
