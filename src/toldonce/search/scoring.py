"""Scores for a search on request, and for entries that resemble another. Age plays no part in either."""

import math
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from toldonce.model.entry import Entry
from toldonce.search.document import IndexedEntry, embedded_texts, indexed_entry, saturation
from toldonce.search.reader import IndexReader, cosines_of
from toldonce.text.similarity import overlap
from toldonce.text.terms import content_terms, is_unspaced, terms

SHORTEST_PREFIX = 3
_MOST_TERMS = 64
_COMPLETION_WEIGHT = 0.7
_LEAST_SHARE_OF_BEST = 0.3
_LEAST_SIMILARITY = 0.5


class Scored(NamedTuple):
    id: str
    score: float


class _QueryTerm(NamedTuple):
    idf: float
    forms: dict[str, float]  # the term and its completions, each with its weight


def idf(count: int, total: int) -> float:
    """Return the inverse document frequency of a term that `count` of `total` texts hold. It is always positive."""
    return math.log(1 + (max(total - count, 0) + 1) / (count + 0.5))


def search(reader: IndexReader, query: str, k: int, *, postings: int) -> list[Scored]:
    """Return the best entries, scored half by words and half by meaning. It reads at most so many postings."""
    in_order = content_terms(query) or terms(query)
    query_terms, counts = _query_terms(reader, list(dict.fromkeys(in_order))[:_MOST_TERMS])
    weights = {form: term.idf * weight for term in query_terms for form, weight in term.forms.items()}
    embedding = reader.embed_query(query) if in_order else None
    phrase, most = f" {' '.join(in_order)} ", k * 2 + 40

    numbers = reader.by_words(weights, counts, most, postings) or reader.by_keys(counts, most)
    if len(numbers) == most and len(in_order) > 1 and counts.keys() >= set(in_order):
        # Very many may hold all of the words, and only their order tells the exact match.
        numbers += reader.by_phrase(phrase, min(in_order, key=counts.__getitem__), most, postings // 8)
    if embedding:
        numbers += reader.by_meaning(embedding.vector, most)
    candidates = reader.candidates(numbers)
    cosines = cosines_of(candidates, embedding)

    # A hit that shares no word must be nearer than chance brings one of so many entries.
    least_cosine = min(0.2 + 0.018 * math.log(reader.size), 0.38)
    scored = []
    for number, (indexed, _) in candidates.items():
        by_words = _word_score(indexed, query_terms, phrase)
        # An entry that awaits its vectors is taken to be about as near in meaning as it is in words.
        by_meaning = max(*cosines[number], 0) if number in cosines else by_words * 0.8
        if by_words or by_meaning >= least_cosine:
            scored.append((min((by_words + by_meaning) / 2, 1.0), number, indexed.id))
    scored.sort(reverse=True)
    return [Scored(id_, score) for score, _, id_ in scored[:k] if score >= scored[0][0] * _LEAST_SHARE_OF_BEST]


def similar(reader: IndexReader, entry: Entry, k: int) -> list[Scored]:
    """Return the other entries that are most like this one in their words, meaning and cues."""
    own = indexed_entry(entry)
    counts = reader.counts(list(dict.fromkeys(own.terms()))[:_MOST_TERMS])
    weights = {term: idf(count, reader.size) for term, count in counts.items()}
    embedding = reader.embed_query(embedded_texts(entry)[0])
    numbers = reader.by_words(weights, counts, k + 20, 5_000)
    if embedding:
        numbers += reader.by_meaning(embedding.vector, k + 20)
    candidates = reader.candidates(numbers)
    cosines = cosines_of(candidates, embedding)

    words, cues, scored = set(own.words.split()), _cues(own), []
    for number, (other, _) in candidates.items():
        by_text = overlap(words, set(other.words.split()))
        if number in cosines:
            passages = len(cosines[number]) - other.cue_count
            by_text = max(by_text, 0.75 * max(cosines[number][:passages]) + 0.25 * by_text)
        score = by_text + (1 - by_text) * 0.3 * overlap(cues, _cues(other))
        if other.id != entry.id and score >= _LEAST_SIMILARITY:
            scored.append(Scored(other.id, min(score, 1.0)))
    return sorted(scored, key=lambda hit: -hit.score)[:k]


def near_pairs(reader: IndexReader, at_least: float, among: Collection[str] | None) -> list[tuple[str, str, float]]:
    """Return two ids and their cosine for each close pair that holds one of `among`, closest first."""
    probe = reader.embed_query("text")  # tells the width of the vectors
    if not probe:
        return []
    from toldonce.search.vectors import close_pairs, unpack  # numpy, which a hook without the daemon must not load

    every, width = reader.ids(), len(probe.vector)
    wanted = set(every if among is None else among)
    packed = reader.first_vectors(sorted(every, key=lambda entry_id: entry_id not in wanted), width)
    ids = list(packed)
    pairs = close_pairs(unpack(b"".join(packed.values()), width), len(wanted.intersection(ids)), at_least)
    return sorted(((ids[one], ids[other], cosine) for one, other, cosine in pairs), key=lambda pair: -pair[2])


def _query_terms(reader: IndexReader, distinct: list[str]) -> tuple[list[_QueryTerm], dict[str, int]]:
    """Return each term with its completions, and how many entries hold each of those forms."""
    exact = reader.counts(distinct)
    counts, query_terms = dict(exact), []
    for term in distinct:
        # In a long query a word that is found whole is no prefix, and completing it only adds noise.
        may_be_prefix = (
            len(term) >= SHORTEST_PREFIX and not term.isdigit() and (len(distinct) <= 4 or term not in exact)
        )
        longer = reader.completions(term) if may_be_prefix or (len(term) == 1 and is_unspaced(term)) else {}
        counts |= longer
        forms = dict.fromkeys(longer, _COMPLETION_WEIGHT) | ({term: 1.0} if term in exact else {})
        count = exact.get(term) or max(longer.values(), default=1)
        query_terms.append(_QueryTerm(idf(count, reader.size), forms))
    return query_terms, counts


def _word_score(indexed: IndexedEntry, query_terms: list[_QueryTerm], phrase: str) -> float:
    """Return the share of the query's IDF that the entry holds, refined by BM25's weights and by the words' order."""
    held = Counter(indexed.terms())
    length, total = held.total(), 0.0
    for term_idf, forms in query_terms:
        weights = (forms[form] * (0.6 + 0.4 * saturation(held[form], length)) for form in forms if form in held)
        total += term_idf * max(weights, default=0)
    if not total:
        return 0.0
    is_in_order = phrase in f" {indexed.words} {indexed.situations} {indexed.labels} ".replace("\n", " ")
    return 0.8 * total / sum(term.idf for term in query_terms) + (0.2 if is_in_order else 0)


def _cues(indexed: IndexedEntry) -> set[str]:
    return {*indexed.situations.split(), *indexed.paths.split(), *indexed.commands.split()}
