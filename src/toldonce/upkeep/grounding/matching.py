"""Finding what an entry names among all that a branch's commits took away. Its cost follows the entry's length.

For a value, sharing a number is not enough: the entry must also be about the same thing as the setting.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from toldonce.text.terms import STOP_TERMS, content_terms
from toldonce.text.wordlists import COMMON_IN_SETTINGS
from toldonce.upkeep.grounding.history import BranchHistory, CodeChange, CommitChange, WrittenAt
from toldonce.upkeep.grounding.mentions import Mentions, is_end_of
from toldonce.upkeep.grounding.outline import file_type_of, is_doc_or_test, runner_of
from toldonce.upkeep.grounding.repository import folders_of
from toldonce.upkeep.values import (
    environments_in,
    is_distinctive,
    is_number,
    setting_terms,
    tokens_in,
    with_shorter_versions,
)

_MOST_LOST_TOKENS = 8  # more is a rewrite, and no change of a value
_MILLISECONDS = re.compile(r"(?i:[_ -]ms\b|milli)|[a-z]Ms\b")
_COMMON_TERMS = frozenset(content_terms(COMMON_IN_SETTINGS))


class SettingSubject(NamedTuple):
    """The terms that say what a setting is about."""

    key: frozenset[str]
    own: frozenset[str]  # those of the key, and the rest of its line
    around: frozenset[str]  # those of its scope and its path


class Suspicion(NamedTuple):
    """An entry names what a later commit took away. It may be back, or elsewhere."""

    event: CommitChange
    named: str  # the path of the file or folder, the name, or the value's token
    mention: str = ""  # how the entry writes that path
    subject: SettingSubject | None = None  # of a value


class Removals:
    """All that a branch's commits took away, indexed by file name, symbol and value."""

    def __init__(self, history: BranchHistory, events: Sequence[CommitChange]) -> None:
        self._history = history
        self._files: dict[str, dict[str, list[CommitChange]]] = defaultdict(
            lambda: defaultdict(list)
        )  # by last name, path
        self._names: dict[str, list[CommitChange]] = defaultdict(list)
        self._values: dict[str, list[CommitChange]] = defaultdict(list)
        self._subjects: dict[str, dict[str, list[Suspicion]]] = {}  # by token, then by word
        for event in events:
            change = event.change
            if change.kind in ("file", "rename"):
                for path in (change.path, *folders_of(change.path)):
                    self._files[path.rpartition("/")[2]][path].append(event)
            elif change.kind == "value":
                for token in _lost_tokens(change):
                    self._values[token].append(event)
            else:
                self._names[change.name].append(event)

    def of_path(self, mention: str, since: WrittenAt) -> Iterator[tuple[str, list[CommitChange]]]:
        """Yield each file or folder that a mention may mean, with the deletions and renames of it or in it."""
        for path, events in self._files.get(mention.rstrip("/").rpartition("/")[2], {}).items():
            if not is_end_of(mention, path):
                continue
            if later := [event for event in events if self._history.is_after(event, since)]:
                yield path, later

    def last_event(self, event: CommitChange) -> CommitChange:
        """Follow a file through its renames from that event, and return the last of them or its deletion."""
        while event.change.kind == "rename":
            path = event.change.name
            events = self._files.get(path.rpartition("/")[2], {}).get(path, [])
            following = next(
                (later for later in events if later.position > event.position and later.change.path == path), None
            )
            if following is None:
                break
            event = following
        return event

    def of_names(self, mentions: Mentions, since: WrittenAt) -> Iterator[Suspicion]:
        """Yield the latest removal of each symbol or script that the entry names."""
        for name in sorted(self._names.keys() & mentions.identifiers):
            for event in reversed(self._names[name]):
                if self._history.is_after(event, since) and _is_named(mentions, event.change):
                    yield Suspicion(event, name)
                    break

    def of_values(self, mentions: Mentions, since: WrittenAt) -> Iterator[Suspicion]:
        """Yield each change to a setting whose old value the entry states, latest first."""
        for token in sorted(self._values.keys() & mentions.tokens):
            by_word = self._by_word(token)
            related = {suspicion for word in ("", *mentions.terms) for suspicion in by_word.get(word, ())}
            for suspicion in sorted(related, key=lambda suspicion: suspicion.event, reverse=True):
                event, subject = suspicion.event, suspicion.subject
                assert subject
                if self._history.is_after(event, since) and _is_stated(mentions, event.change, token, subject):
                    yield suspicion

    def _by_word(self, token: str) -> dict[str, list[Suspicion]]:
        """Return the changes that lost the token, under each word of their subject, or under "" if any will do."""
        if token not in self._subjects:
            by_word = self._subjects[token] = defaultdict(list)
            for event in self._values[token]:
                change = event.change
                subject = subject_of(change.path, change.scope, change.name, change.old, token)
                for word in [""] if is_distinctive(token) else subject.own | subject.around:
                    by_word[word].append(Suspicion(event, token, subject=subject))
        return self._subjects[token]


def _is_named(mentions: Mentions, change: CodeChange) -> bool:
    if change.kind == "script":
        return mentions.names_script(change.name, runner_of(change.path) or "")
    return mentions.names_symbol(change.name, change.path)


def subject_of(path: str, scope: str, key: str, value: str, token: str) -> SettingSubject:
    """Return what a setting is about, apart from one token of its value."""
    itself = setting_terms(token)
    own = ((_words(key) or frozenset(setting_terms(key))) | _words(value)) - itself
    around = (_words(scope) | _words(path)) - own - itself
    return SettingSubject(_words(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", key)), own, around)


def value_tokens(key: str, value: str) -> set[str]:
    """Return the tokens by which a sentence may state the value, such as seconds for milliseconds."""
    tokens = tokens_in(value)
    if value.endswith("000") and _MILLISECONDS.search(key):
        return tokens | {token[:-3] for token in tokens if token.endswith("000")}
    # A timeout of 2.5 is not one of 2.
    is_measure = re.fullmatch(r"\d+\.\d+", value) and key and "version" not in key.lower()
    return tokens if is_measure else with_shorter_versions(tokens)


def _lost_tokens(change: CodeChange) -> set[str]:
    lost = value_tokens(change.name, change.old) - value_tokens(change.name, change.new) - STOP_TERMS
    return lost if len(lost) <= _MOST_LOST_TOKENS else set()


def affinity(mentions: Mentions, path: str, subject: SettingSubject) -> int:
    """Return how many of the entry's terms the setting shares, or -1 if the entry is about something else."""
    meant, there = environments_in(mentions.terms), environments_in(subject.own | subject.around)
    is_named = mentions.names_file(path)
    if not is_named and (is_doc_or_test(path) or (meant and there and not meant & there)):
        return -1
    return len(mentions.terms & (subject.own | subject.around)) + is_named


def _is_stated(mentions: Mentions, change: CodeChange, token: str, subject: SettingSubject) -> bool:
    """Return whether the entry states the old value. The commoner that is, the more terms they must share."""
    shared = affinity(mentions, change.path, subject)
    if shared < 0 or _gives_new_value(mentions, change, token):
        return False
    in_config = file_type_of(change.path) == "config"
    names_part = bool(subject.own & mentions.terms)
    names_key = bool(subject.key) and subject.key <= mentions.terms
    is_long_number = is_number(token) and len(token) >= 2
    if is_distinctive(token):
        return shared >= 1 or (in_config and bool(change.new))
    if not change.new:
        return (names_key and is_long_number) or (shared >= 2 and (names_part if is_number(token) else names_key))
    if is_long_number:
        return names_part or shared >= (1 if in_config or change.name.isupper() else 2)
    if names_key or (names_part and shared >= 2):
        return True
    return in_config and shared >= 1 and (not subject.key or not (is_number(token) or token in ("true", "false")))


def _gives_new_value(mentions: Mentions, change: CodeChange, token: str) -> bool:
    """Return whether the entry has the new value too, as in "the port is 4100 now, not 4000"."""
    gained = value_tokens(change.name, change.new) - value_tokens(change.name, change.old)
    return any(
        is_number(new) if is_number(token) else _words(new) or new in ("true", "false")
        for new in gained & tokens_in(mentions.claim.text)
    )


@lru_cache(maxsize=20_000)
def _words(text: str) -> frozenset[str]:
    return frozenset(term for term in setting_terms(text) if len(term) > 1 and not term[0].isdigit()) - _COMMON_TERMS
