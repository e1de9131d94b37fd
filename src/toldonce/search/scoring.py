"""Scores for a search on request, and for entries that resemble another. Age plays no part in either."""

import math
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from toldonce.model.entry import Entry
from toldonce.search.document import IndexedEntry, embedded_texts, indexed_entry, saturation
from toldonce.search.reader import IndexReader, cosines_of
from toldonce.text.terms import content_terms, is_unspaced, terms

_MOST_TERMS = 64
_SHORTEST_PREFIX = 3
_COMPLETION_WEIGHT = 0.7
_LEAST_SHARE_OF_BEST = 0.3
_LEAST_LIKENESS = 0.5


class Scored(NamedTuple):
    id: str
    score: float


class _Wanted(NamedTuple):
    """One term of a query."""

    rarity: float
    forms: dict[str, float]  # itself and its completions, each with its weight


def search(lookup: IndexReader, query: str, k: int, *, postings: int) -> list[Scored]:
    asked = content_terms(query) or terms(query)
    wanted, counts = _wanted(lookup, list(dict.fromkeys(asked))[:_MOST_TERMS])
    weights = {form: each.rarity * weight for each in wanted for form, weight in each.forms.items()}
    meaning = lookup.meaning(query) if asked else None
    most = k * 2 + 40
    numbers = lookup.by_words(weights, counts, most, postings) or lookup.by_keys(counts, most)
    phrase = f" {' '.join(asked)} "
    if len(numbers) == most and len(asked) > 1 and counts.keys() >= set(asked):
        # Very many may hold all of the words, and only their order tells the exact match.
        numbers += lookup.by_phrase(phrase, min(asked, key=counts.__getitem__), most, postings // 8)
    found = lookup.cards(numbers + (lookup.by_meaning(meaning.vector, most) if meaning else []))
    cosines, scored = cosines_of(found, meaning), []
    # A hit that shares no word must be nearer than chance brings one of so many entries.
    least_cosine = min(0.2 + 0.018 * math.log(lookup.size), 0.38)
    for number, (card, _) in found.items():
        by_words = _word_score(card, wanted, phrase)
        # A card that awaits its vectors is taken to be as near in meaning as it is in words.
        by_meaning = max(*cosines[number], 0) if number in cosines else by_words * 0.8
        if by_words or by_meaning >= least_cosine:
            scored.append((min((by_words + by_meaning) / 2, 1.0), number, card.id))
    scored.sort(reverse=True)
    return [Scored(id_, score) for score, _, id_ in scored[:k] if score >= scored[0][0] * _LEAST_SHARE_OF_BEST]


def similar(lookup: IndexReader, entry: Entry, k: int) -> list[Scored]:
    own = indexed_entry(entry)
    counts = lookup.counts(list(dict.fromkeys(own.terms()))[:_MOST_TERMS])
    weights = {term: _rarity(count, lookup.size) for term, count in counts.items()}
    meaning = lookup.meaning(embedded_texts(entry)[0])
    numbers = lookup.by_words(weights, counts, k + 20, 5_000)
    found = lookup.cards(numbers + (lookup.by_meaning(meaning.vector, k + 20) if meaning else []))
    cosines, scored = cosines_of(found, meaning), []
    words, cues = set(own.words.split()), _cues(own)
    for number, (card, _) in found.items():
        shared = _overlap(words, set(card.words.split()))
        if number in cosines:
            text = max(cosines[number][: len(cosines[number]) - card.cue_count])
            shared = max(shared, 0.75 * text + 0.25 * shared)
        likeness = shared + (1 - shared) * 0.3 * _overlap(cues, _cues(card))
        if card.id != entry.id and likeness >= _LEAST_LIKENESS:
            scored.append(Scored(card.id, min(likeness, 1.0)))
    return sorted(scored, key=lambda each: -each.score)[:k]


def near_pairs(lookup: IndexReader, at_least: float, among: Collection[str] | None) -> list[tuple[str, str, float]]:
    if not lookup.embedder:
        return []
    from toldonce.search.vectors import close_pairs

    every = lookup.ids()
    asked = set(every if among is None else among)
    ids, vectors = lookup.text_vectors(sorted(every, key=lambda each: each not in asked))
    pairs = close_pairs(vectors, len(asked.intersection(ids)), at_least)
    return sorted(((ids[one], ids[other], cosine) for one, other, cosine in pairs), key=lambda pair: -pair[2])


def _wanted(lookup: IndexReader, asked: list[str]) -> tuple[list[_Wanted], dict[str, int]]:
    exact = lookup.counts(asked)
    counts, wanted = dict(exact), []
    for term in asked:
        # In a long query a word that is found as it stands is no prefix, and completing it only adds noise.
        may_be_cut = len(term) >= _SHORTEST_PREFIX and not term.isdigit() and (len(asked) <= 4 or term not in exact)
        longer = lookup.completions(term) if may_be_cut or (len(term) == 1 and is_unspaced(term)) else {}
        counts |= longer
        forms = dict.fromkeys(longer, _COMPLETION_WEIGHT) | ({term: 1.0} if term in exact else {})
        wanted.append(_Wanted(_rarity(exact.get(term) or max(longer.values(), default=1), lookup.size), forms))
    return wanted, counts


def _word_score(card: IndexedEntry, wanted: list[_Wanted], phrase: str) -> float:
    """The share of the query's rarity that the card holds, refined by BM25's weights and by the words' order."""
    held = Counter(card.terms())
    length, total = held.total(), 0.0
    for rarity, forms in wanted:
        weights = (forms[form] * (0.6 + 0.4 * saturation(held[form], length)) for form in forms if form in held)
        total += rarity * max(weights, default=0)
    in_order = total and phrase in f" {card.words} {card.situations} {card.labels} ".replace("\n", " ")
    return total and 0.8 * total / sum(each.rarity for each in wanted) + (0.2 if in_order else 0)


def _rarity(count: int, size: int) -> float:
    return math.log(1 + (max(size - count, 0) + 1) / (count + 0.5))


def _cues(card: IndexedEntry) -> set[str]:
    return {*card.situations.split(), *card.paths.split(), *card.commands.split()}


def _overlap(some: set[str], others: set[str]) -> float:
    return len(some & others) / math.sqrt(len(some) * len(others)) if some and others else 0.0
