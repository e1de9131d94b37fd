"""Whether a sentence states a setting's value. Sharing a number is not enough: it must speak of the same thing."""

import re
from functools import lru_cache
from typing import NamedTuple

from toldonce.text.terms import FILLER_TERMS, content_terms
from toldonce.upkeep.grounding.changes import CodeChange
from toldonce.upkeep.grounding.mentions import Mentions
from toldonce.upkeep.grounding.outline import genre_of, only_illustrates
from toldonce.upkeep.values import (
    environments_in,
    is_number,
    is_unmistakable,
    setting_terms,
    tokens_in,
    with_shorter_versions,
)

_MOST_LOST_TOKENS = 8  # more is a rewrite, and no change of a value
_MILLISECONDS = re.compile(r"(?i:[_ -]ms\b|milli)|[a-z]Ms\b")
_UNTELLING = frozenset(
    content_terms("""max min default num number count value name version seconds secs ms days get set use run env
    environ getenv os config configuration conf settings src lib app main index py js ts yaml yml json toml ini cfg
    txt sh tool project true false""")
)


class Subject(NamedTuple):
    """The words that say what a setting is about."""

    key: frozenset[str]
    own: frozenset[str]  # those of the key, and the rest of its line
    around: frozenset[str]  # those of its scope and its path


def subject_of(path: str, scope: str, key: str, value: str, token: str) -> Subject:
    itself = setting_terms(token)
    own = ((_words(key) or frozenset(setting_terms(key))) | _words(value)) - itself
    return Subject(
        _words(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", key)), own, (_words(scope) | _words(path)) - own - itself
    )


def value_tokens(key: str, value: str) -> set[str]:
    tokens = tokens_in(value)
    if value.endswith("000") and _MILLISECONDS.search(key):
        return tokens | {token[:-3] for token in tokens if token.endswith("000")}
    # A timeout of 2.5 is not one of 2.
    is_measure = re.fullmatch(r"\d+\.\d+", value) and key and "version" not in key.lower()
    return tokens if is_measure else with_shorter_versions(tokens)


def lost_tokens(change: CodeChange) -> set[str]:
    lost = value_tokens(change.name, change.old) - value_tokens(change.name, change.new) - FILLER_TERMS
    return lost if len(lost) <= _MOST_LOST_TOKENS else set()


def affinity(mentions: Mentions, path: str, subject: Subject) -> int:
    """How much of what the entry speaks of is found at the setting; -1 if it speaks of something else."""
    meant, there = environments_in(mentions.terms), environments_in(subject.own | subject.around)
    is_named = mentions.names_file(path)
    if not is_named and (only_illustrates(path) or (meant and there and not meant & there)):
        return -1
    return len(mentions.terms & (subject.own | subject.around)) + is_named


def is_stated(mentions: Mentions, change: CodeChange, token: str, subject: Subject) -> bool:
    """The commoner the value, the more the entry must have in common with the setting."""
    shared = affinity(mentions, change.path, subject)
    if shared < 0 or _gives_new_value(mentions, change, token):
        return False
    in_config = genre_of(change.path) == "config"
    names_part = bool(subject.own & mentions.terms)
    names_key = bool(subject.key) and subject.key <= mentions.terms
    is_telling_number = is_number(token) and len(token) >= 2
    if is_unmistakable(token):
        return shared >= 1 or (in_config and bool(change.new))
    if not change.new:
        return (names_key and is_telling_number) or (shared >= 2 and (names_part if is_number(token) else names_key))
    if is_telling_number:
        return names_part or shared >= (1 if in_config or change.name.isupper() else 2)
    if names_key or (names_part and shared >= 2):
        return True
    return in_config and shared >= 1 and (not subject.key or not (is_number(token) or token in ("true", "false")))


def _gives_new_value(mentions: Mentions, change: CodeChange, token: str) -> bool:
    """As in "the port is 4100 now, not 4000", written before the change was committed."""
    gained = value_tokens(change.name, change.new) - value_tokens(change.name, change.old)
    return any(
        is_number(each) if is_number(token) else _words(each) or each in ("true", "false")
        for each in gained & tokens_in(mentions.claim.text)
    )


@lru_cache(maxsize=20_000)
def _words(text: str) -> frozenset[str]:
    return frozenset(term for term in setting_terms(text) if len(term) > 1 and not term[0].isdigit()) - _UNTELLING
