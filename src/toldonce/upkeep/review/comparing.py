"""Duplicates and contradictions. Words alone propose only the certain ones; `learn` asks a model about close pairs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any, Literal

from toldonce.model.entry import Entry
from toldonce.runtime import Runtime
from toldonce.store.store import Store
from toldonce.text.terms import content_terms
from toldonce.upkeep.review.proposals import Suggestion, can_merge
from toldonce.upkeep.review.statements import FACT_KINDS, TEXT_CHARACTERS

Relation = Literal["same", "conflict"]

ENTRIES_AT_ONCE = 2000
_KINDS = (*FACT_KINDS, "rejection", "goal", "task", "question", "hypothesis")  # a merge keeps the earlier kind
_CLOSE = 0.6  # a cosine
_CLOSE_IN_TERMS = 0.4  # the share of all their terms that both have, where there are no vectors
_MOST_NEIGHBOURS = 2
_LONGEST_SERIES = 4  # more that differ only in a number are a list, as a note on each release is
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)*(?!\w)")
_STANCE = re.compile(r"(?:(?P<no>never|do not|don['’]t) |always )?")


def certain_suggestions(store: Store, project: str) -> Iterator[Suggestion]:
    """Yield the entries that have another's words, or its words but for one number or a leading "never"."""
    groups: dict[tuple[str, bool], list[Entry]] = defaultdict(list)
    for entry in reversed(store.entries.select([project], kinds=_KINDS)):
        wording = _wording(entry)
        groups[wording, True].append(entry)
        # What stands in a rules file has a context there, which may tell two such lines apart.
        if len(wording) <= TEXT_CHARACTERS and "file" not in (entry.source or {}):
            groups[_NUMBER.sub("0", _STANCE.sub("", wording, 1)), False].append(entry)
    return islice(_within_groups(store, groups), ENTRIES_AT_ONCE)


def _within_groups(store: Store, groups: dict[tuple[str, bool], list[Entry]]) -> Iterator[Suggestion]:
    for (_, is_same), entries in groups.items():
        if is_same or len(entries) <= _LONGEST_SERIES:
            for position, entry in enumerate(entries):
                for other in entries[:position][:_LONGEST_SERIES]:
                    found = _certain(other, entry)
                    is_due = found and (found[0] == "same") == is_same and _are_comparable(store, other, entry)
                    if found and is_due and (made := suggestion(store, other, entry, *found)):
                        yield made


def _wording(entry: Entry) -> str:
    """Return the text without what cannot change its meaning. Case can: `-d` is not `-D`."""
    first, _, rest = " ".join(entry.text.replace("`", "").split()).rstrip(".!").partition(" ")
    return f"{first.lower() if first.capitalize() == first else first} {rest}".strip()


def _certain(one: Entry, other: Entry) -> tuple[Relation, str] | None:
    """Return how two entries of one group are related, with the evidence."""
    ours, theirs = _wording(one), _wording(other)
    if ours == theirs:
        return "same", "The words are the same."
    bans = [bool((stance := _STANCE.match(text)) and stance["no"]) for text in (ours, theirs)]
    numbers = [pair for pair in zip(_NUMBER.findall(ours), _NUMBER.findall(theirs), strict=True) if len(set(pair)) > 1]
    if len(numbers) == 1 and not any(bans):
        return "conflict", "The same words, with another value: {} against {}.".format(*numbers[0])
    return ("conflict", "One rules out just what the other asks for.") if not numbers and bans[0] != bans[1] else None


def close_pairs(runtime: Runtime, project: str) -> Iterator[tuple[Entry, Entry]]:
    """Yield the pairs that are worth a model's look, closest first, and at most two for each entry."""
    store, met = runtime.store, defaultdict[str, int](int)
    heads = store.entries.heads([project], kinds=_KINDS)
    newest, entry = [head.id for head in heads[-ENTRIES_AT_ONCE:]], cache(store.entries.get)
    for one_id, other_id, _ in _near(runtime, project, newest) if heads[1:] else ():
        if max(met[one_id], met[other_id]) < _MOST_NEIGHBOURS:
            one, other = sorted(map(entry, (one_id, other_id)), key=lambda side: (side.created, side.id))
            if _wording(one) != _wording(other) and _are_comparable(store, one, other):
                met[one_id], met[other_id] = met[one_id] + 1, met[other_id] + 1
                yield one, other


def _near(runtime: Runtime, project: str, among: list[str]) -> list[tuple[str, str, float]]:
    index, entries = runtime.index, runtime.store.entries
    if index.embedder:
        return index.near_pairs([project], kinds=_KINDS, at_least=_CLOSE, among=among)
    terms, shares = cache(lambda entry: set(content_terms(entries.get(entry).text[:TEXT_CHARACTERS]))), {}
    for entry in entries.many(among):
        for hit in index.search(entry.text[:300], [project], k=_MOST_NEIGHBOURS + 1, kinds=_KINDS):
            one, other = sorted((entry.id, hit.id))
            shares[one, other] = len(terms(one) & terms(other)) / max(1, len(terms(one) | terms(other)))
    close = [(*pair, share) for pair, share in shares.items() if pair[0] != pair[1] and share >= _CLOSE_IN_TERMS]
    return sorted(close, key=lambda pair: -pair[2])


def suggestion(store: Store, one: Entry, other: Entry, relation: Relation, evidence: str) -> Suggestion | None:
    """Return the merge or the replacement that the relation calls for, if one can be made."""
    if relation == "same":
        kept, copy = sorted((one, other), key=_merge_order)
        gain = f"[{kept.name}] gains its cues and links."
        return Suggestion("duplicate", copy, [evidence, gain], kept) if can_merge(one, other) else None
    are_apart = one.paths and other.paths and set(one.paths).isdisjoint(other.paths)
    if one.kind not in (*FACT_KINDS, "goal") or are_apart:
        return None
    (earlier, older), (later, newer) = sorted(((_stated_at(store, e), e) for e in (one, other)), key=lambda row: row[0])
    return Suggestion("contradiction", older, [evidence, f"Dated {earlier[:10]} and {later[:10]}."], newer)


def _merge_order(entry: Entry) -> tuple[Any, ...]:
    """Return a sort key by which the entry that a merge keeps comes first."""
    terms = set(content_terms(entry.text[:TEXT_CHARACTERS]))
    return _KINDS.index(entry.kind), not entry.pinned, entry.progress != "doing", -len(terms), entry.created


def _stated_at(store: Store, entry: Entry) -> str:
    """Return when someone last wrote or confirmed its text."""
    history = store.entries.history(entry.id)
    first = next(version.recorded for version in history if version.content.text == entry.text)
    confirmed = (version.recorded for version in history if version.note and version.author != "toldonce")
    return f"{entry.happened} {first}" if entry.happened else max([first, *confirmed])


def _are_comparable(store: Store, one: Entry, other: Entry) -> bool:
    is_closed = any(entry.progress in ("done", "dropped") or entry.answer for entry in (one, other))
    are_alike = one.kind == other.kind or (one.kind in FACT_KINDS and other.kind in FACT_KINDS)
    are_alike = are_alike and set(one.branches) == set(other.branches) and one.verdict == other.verdict
    return are_alike and one.accepted and other.accepted and not is_closed and not _were_linked(store, one, other)


def _were_linked(store: Store, one: Entry, other: Entry) -> bool:
    """Return whether someone has seen them side by side."""
    return any(
        link.type != "replaces"
        for source, target in ((one, other), (other, one))
        for link in store.links.select(source=source.id, target=target.id, removed=True)
    )
