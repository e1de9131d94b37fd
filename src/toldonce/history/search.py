"""Searching turns. A turn is short and leans on its neighbours, so they and its conversation count towards its score.

All turns of the projects are scored at once, from their traits, the postings of the query's terms and the signs of
their vectors; only the best have their vectors read.
"""

import calendar
import re
from collections.abc import Container, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toldonce.errors import Unavailable
from toldonce.history.index import TRAIT_NAMES, TRAITS, TurnForm, TurnIndex, speaker_hash
from toldonce.search.embedder import Embedder
from toldonce.search.index import Index
from toldonce.search.scoring import SHORTEST_PREFIX, idf
from toldonce.search.vectors import pack, unpack
from toldonce.store.store import Store
from toldonce.text.terms import content_terms, is_unspaced, terms

Column = NDArray[Any]  # a value for each turn

# Fitted by `python -m bench.locomo --fit`, and so to social chat.
WEIGHTS = {
    "words": 0.91,
    "all words": 1.15,
    "words nearby": 1.54,
    "words in conversation": 0.74,
    "words in question before": 1.05,
    "meaning": 0.88,
    "meaning of a passage": 1.59,
    "meaning nearby": 1.88,
    "meaning of question before": 0.32,
    "best in conversation": 0.8,
    "named speaker": 2.54,
    "named time": 6.01,
    "tells when": 1.13,
    "tells time": 0.58,
    "ends in question": -0.82,
    "early": 0.22,
    "first person": 0.67,
    "specific": 0.73,
}
# Whoever searches for words, and asks no question, wants the turns that hold them before any other.
_LITERAL_BONUS = 6
_TRAITS = np.dtype([(name, "<" + code) for name, code in zip(TRAIT_NAMES, TRAITS.format[1:], strict=True)])
_NEARBY = (-2, -1, 1, 2)
_VECTORS_READ = 1500
_LEAST_COSINE = 0.2  # for a hit with no word of the query in it or around it
_MOST_YEARS = 21
_FEW_TURNS = 30  # fewer do not show the usual cosine and its spread
_USUAL_COSINE, _USUAL_SPREAD = 0.1, 0.1
_MOST_TERMS = 32
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_DAY = r"(\d{1,2})(?:st|nd|rd|th)?\b"
_SPELLED_DATE = re.compile(
    r"\b(?:(in|of|during|since|early|late|mid|last)[ -])?"
    rf"(?:{_DAY} (?:of )?)?({_MONTHS})\b,? ?(?:{_DAY},? ?)?(\d{{4}}\b)?",
    re.IGNORECASE | re.ASCII,
)
_ISO_DATE = re.compile(r"\b(\d{4})-(\d\d)(?:-(\d\d))?\b")
_YEAR = re.compile(r"\b(?:in|of|during|summer|winter|spring|fall|autumn) ((?:19|20)\d\d)\b", re.IGNORECASE)
_RECENT = re.compile(r"\b(today|yesterday|this week|last week)\b", re.IGNORECASE | re.ASCII)
_DAYS_BACK = {"today": (0, 0), "yesterday": (1, 1), "this week": (6, 0), "last week": (13, 3)}
_QUESTION = re.compile(r"^\s*(?:what|when|where|which|who|why|how)\b|[?？]", re.IGNORECASE)
_ASKS_WHEN = re.compile(r"\s*(?:when|how long|(?:in |on )?(?:which|what) (?:year|month|day|date))\b", re.IGNORECASE)


class TurnQuery(NamedTuple):
    subject: str  # without the speakers and the time
    terms: list[str]
    speaker: int  # the hash of the one speaker named, or 0
    spans: list[tuple[int, int]]  # first and last days; several when the year is left out
    is_question: bool
    asks_when: bool


def parse(text: str, speakers: Container[int], years: range) -> TurnQuery:
    """Split a query into its parts. `speakers` and `years` are those of the conversations that are searched."""
    named = {speaker for speaker in map(speaker_hash, re.findall(r"\w+", text)) if speaker and speaker in speakers}
    nameless = re.sub(r"\w+(?:['’]s\b)?", lambda word: "" if speaker_hash(word[0]) in named else word[0], text)
    time, spans = _time_in(nameless, years)
    subject = " ".join(nameless.replace(time, " ", 1).split() if time else nameless.split())
    query_terms = content_terms(nameless) or content_terms(text) or terms(text)
    return TurnQuery(
        subject=subject if content_terms(subject) else text,
        terms=list(dict.fromkeys(query_terms))[:_MOST_TERMS],
        speaker=named.pop() if len(named) == 1 else 0,
        spans=spans,
        is_question=bool(_QUESTION.search(text)),
        asks_when=bool(_ASKS_WHEN.match(text)),
    )


def _time_in(text: str, years: range) -> tuple[str, list[tuple[int, int]]]:
    """Return the words that name a time, and the spans of days that they may mean."""
    if found := _ISO_DATE.search(text):
        return found[0], _span(int(found[1]), int(found[2]), int(found[3] or 0))
    for found in _SPELLED_DATE.finditer(text):
        lead, day_before, month, day_after, year = found.groups()
        if lead or day_before or day_after or year:  # alone, "may" and "march" are verbs
            month_number = _MONTHS.split("|").index(month.lower()) + 1
            day = int(day_before or day_after or 0)
            meant_years = [int(year)] if year else years
            return found[0], [span for meant in meant_years for span in _span(meant, month_number, day)]
    if found := _YEAR.search(text):
        return found[1], _span(int(found[1]), 0, 0)
    if found := _RECENT.search(text):
        first, last = ((date.today() - timedelta(days)).toordinal() for days in _DAYS_BACK[found[1].lower()])
        return found[0], [(first, last)]
    return "", []


def _span(year: int, month: int, day: int) -> list[tuple[int, int]]:
    """Return one span, or none if there is no such date. A month or day of 0 means all."""
    try:
        last = date(year, month or 12, day or calendar.monthrange(year, month or 12)[1])
        return [(date(year, month or 1, day or 1).toordinal(), last.toordinal())]
    except ValueError:
        return []


class TurnHit(NamedTuple):
    turn: int  # its number
    rank: float  # higher is better; it compares only within one search
    relevance: float  # from 0 to 1, by the turn's own words and meaning, like an entry's score


class TurnMatrix:
    """The traits and sketches of some projects' turns, a row for each, in order of conversation and time."""

    def __init__(self, packed: bytearray, sketch_bytes: int) -> None:
        shape = np.dtype([("traits", _TRAITS), ("has_sketch", "?"), ("sketch", "<u8", (sketch_bytes // 8,))])
        rows = np.frombuffer(packed, shape)
        self.size = len(rows)
        self.traits = {name: rows["traits"][name].copy() for name in TRAIT_NAMES}
        self.has_sketch = rows["has_sketch"].copy()
        self.sketches = rows["sketch"].T.copy()
        opens = np.diff(self.traits["conversation"], prepend=0) != 0
        self.starts = np.flatnonzero(opens)  # the first row of each conversation
        self.conversation = np.cumsum(opens) - 1
        self.speakers = set(np.unique(self.traits["speaker"]).tolist())
        self._by_number = np.argsort(self.traits["turn"])
        self._numbers = self.traits["turn"][self._by_number]
        self._same_conversation = {step: self.conversation == np.roll(self.conversation, step) for step in _NEARBY}
        for step, is_same in self._same_conversation.items():
            is_same[slice(step) if step > 0 else slice(step, None)] = False

    def years(self) -> range:
        """Return the years of the turns, at most the last `_MOST_YEARS`."""
        first, last = (date.fromordinal(int(pick(self.traits["day"]))).year for pick in (np.min, np.max))
        return range(max(first, last - _MOST_YEARS + 1), last + 1)

    def rows_of(self, numbers: Column) -> Column:
        """Return the rows of the turns of those numbers, without the turns of other projects."""
        at = np.searchsorted(self._numbers, numbers).clip(max=self.size - 1)
        rows: Column = self._by_number[at[self._numbers[at] == numbers]]
        return rows

    def earlier(self, values: Column, step: int) -> Column:
        """Return for each turn the value of the one `step` before it in its conversation, or 0."""
        shifted: Column = np.roll(values, step) * self._same_conversation[step]
        return shifted

    def has(self, form: TurnForm) -> Column:
        holds: Column = self.traits["form"] & int(form) != 0
        return holds


class TurnFeatures(NamedTuple):
    turns: Column
    features: dict[str, Column]  # by their names in `WEIGHTS`
    relevance: Column
    is_related: Column
    is_literal: Column  # it holds every word of a query that is no question

    def ranks(self) -> Column:
        weighed = (np.float32(WEIGHTS[name]) * values for name, values in self.features.items())
        ranks: Column = sum(weighed, np.float32(_LITERAL_BONUS) * self.is_literal)
        return ranks


class TurnSearch:
    """Ranks turns. It is safe to share between threads, and caches the projects last searched until they change."""

    def __init__(self, store: Store, index: Index) -> None:
        self._turn_index = TurnIndex(store)
        self._index = index
        self._matrix = lru_cache(maxsize=3)(self._read_matrix)

    def search(self, text: str, projects: Sequence[str] | None, k: int) -> list[TurnHit]:
        """Return the best turns, best first, or none if nothing relates to the text."""
        features = self.features(text, projects)
        if features is None or not features.is_related.any():
            return []
        ranks = features.ranks()
        # Once any turn is related, the best quarter may be: an answer often shares nothing with its question.
        related = np.flatnonzero(features.is_related | (ranks > np.quantile(ranks, 0.75)))
        best = related[_highest(ranks[related], k)]
        return list(
            map(TurnHit, features.turns[best].tolist(), ranks[best].tolist(), features.relevance[best].tolist())
        )

    def features(self, text: str, projects: Sequence[str] | None) -> TurnFeatures | None:
        """Return the features of every turn of the projects for this query, or None if they have no turns."""
        self._turn_index.add_words()
        if not (fingerprint := self._turn_index.fingerprint(projects)):
            return None
        embedder = self._embedder()
        sketch_bytes = self._turn_index.sketch_bytes() if embedder else 0
        matrix = self._matrix(None if projects is None else tuple(projects), sketch_bytes, fingerprint)
        if not matrix.size:
            return None
        query = parse(text, matrix.speakers, matrix.years())
        features, coverage = self._by_words(matrix, query)
        features |= _by_traits(matrix, query)
        relevance = coverage * 0.9
        is_related = (features["words nearby"] > 0) | (features["named time"] > 0.5)
        if embedder and sketch_bytes:
            with suppress(Unavailable):
                by_meaning, cosines = self._by_meaning(matrix, embedder.query(query.subject), features)
                features |= by_meaning
                relevance = np.where(matrix.has_sketch, (coverage + cosines.clip(0)) / 2, relevance)
                is_related |= cosines >= _LEAST_COSINE
        own = features["words"] + features.get("meaning", 0)
        features["best in conversation"] = np.maximum.reduceat(own, matrix.starts)[matrix.conversation]
        is_literal = (coverage > 0.999) & (not query.is_question)
        return TurnFeatures(matrix.traits["turn"], features, relevance, is_related, is_literal)

    def _read_matrix(self, projects: tuple[str, ...] | None, sketch_bytes: int, _cache_key: object) -> TurnMatrix:
        return TurnMatrix(self._turn_index.packed_rows(projects, sketch_bytes), sketch_bytes)

    def _embedder(self) -> Embedder | None:
        """Return the model only if it made the stored vectors."""
        stored = self._turn_index.model()
        embedder = self._index.embedder if stored else None
        return embedder if embedder and embedder.name == stored else None

    def _by_words(self, matrix: TurnMatrix, query: TurnQuery) -> tuple[dict[str, Column], Column]:
        """Return the features of words, and the share of the query's IDF that each turn holds."""
        own, nearby = np.zeros((2, matrix.size), np.float32)
        in_conversation, total_idf = np.zeros(len(matrix.starts), np.float32), 1e-9
        for term in query.terms:
            rows = self._rows_with(matrix, term)
            if (not len(rows) and len(term) >= SHORTEST_PREFIX) or (len(term) == 1 and is_unspaced(term)):
                rows = self._rows_with(matrix, term, as_prefix=True)
            term_idf = idf(len(rows), matrix.size)
            total_idf += term_idf
            holds = np.zeros(matrix.size, bool)
            holds[rows] = True
            own[rows] += term_idf
            nearby[np.logical_or.reduce([holds, *(matrix.earlier(holds, step) for step in _NEARBY)])] += term_idf
            counts = np.bincount(matrix.conversation[rows], minlength=len(matrix.starts))
            in_conversation += idf(int(np.count_nonzero(counts)), len(counts)) * counts / (counts + 1.2)
        lengths = matrix.traits["length"].astype(np.float32) + 1
        words = _scaled(own / (1.6 + 0.6 * lengths / lengths.mean()))
        coverage = own / np.float32(total_idf)
        return {
            "words": words,
            "all words": (coverage > 0.999) & (len(query.terms) >= 3),
            "words nearby": _scaled(nearby),
            "words in conversation": _scaled(in_conversation)[matrix.conversation],
            "words in question before": matrix.earlier(words * matrix.has(TurnForm.HOLDS_QUESTION), 1),
        }, coverage

    def _rows_with(self, matrix: TurnMatrix, term: str, *, as_prefix: bool = False) -> Column:
        numbers = self._turn_index.turns_with(term, as_prefix=as_prefix)
        return matrix.rows_of(np.fromstring(numbers, np.uint32, sep=","))

    def _by_meaning(
        self, matrix: TurnMatrix, vector: Column, so_far: dict[str, Column]
    ) -> tuple[dict[str, Column], Column]:
        """Return the features of meaning, and the cosines of the turns whose vectors were read; the others are 0."""
        signs = np.frombuffer(pack(vector[None])[1], "<u8")
        differing = sum(
            np.bitwise_count(line ^ sign).astype(np.uint16) for line, sign in zip(matrix.sketches, signs, strict=True)
        )
        # The share of differing signs estimates the angle.
        cosines = np.cos(differing * np.float32(np.pi / len(vector)), dtype=np.float32) * matrix.has_sketch
        estimate = cosines * 5 + so_far["words"] + so_far["words nearby"] + so_far["named time"]
        nearest, is_read = cosines.copy(), np.zeros(matrix.size, bool)
        if stored := self._turn_index.vectors(matrix.traits["turn"][_highest(estimate, _VECTORS_READ)].tolist()):
            rows = matrix.rows_of(np.array(list(stored)))
            cosines[rows], nearest[rows] = _cosines(list(stored.values()), vector)
            is_read[rows] = True
        # A turn that awaits its vectors is taken to be as near in meaning as it is in words.
        meaning, of_a_passage = (
            np.where(matrix.has_sketch, _standardised(values, matrix.has_sketch), so_far["words"])
            for values in (cosines, nearest)
        )
        features = {
            "meaning": meaning,
            "meaning of a passage": of_a_passage,
            "meaning nearby": np.mean([matrix.earlier(meaning, step) for step in _NEARBY], axis=0),
            "meaning of question before": matrix.earlier(meaning * matrix.has(TurnForm.HOLDS_QUESTION), 1),
        }
        return features, np.maximum(cosines, nearest) * is_read


def _cosines(packed: list[bytes], query: Column) -> tuple[Column, Column]:
    """Return for each turn the cosine of the mean of its passages, and that of the nearest."""
    passages = unpack(b"".join(packed), len(query))
    starts = np.cumsum([0, *map(len, packed[:-1])]) // len(query)
    cosines = passages @ query
    lengths = np.linalg.norm(np.add.reduceat(passages, starts), axis=1)
    return np.add.reduceat(cosines, starts) / np.maximum(lengths, 1e-9), np.maximum.reduceat(cosines, starts)


def _standardised(cosines: Column, is_known: Column) -> Column:
    known = cosines[is_known]
    middle, spread = (known.mean(), known.std()) if len(known) >= _FEW_TURNS else (_USUAL_COSINE, _USUAL_SPREAD)
    standardised: Column = (cosines - middle) / (4 * max(float(spread), 0.02))
    return standardised


def _by_traits(matrix: TurnMatrix, query: TurnQuery) -> dict[str, Column]:
    days, in_time = matrix.traits["day"].astype(np.float32), np.zeros(matrix.size, np.float32)
    for first, last in query.spans:
        # People mention a thing in the days after it, and now and then just before.
        outside = np.where(days > last, 0.9 * np.exp(-abs(days - last) / 7), 0.5 * np.exp(-abs(first - days) / 2))
        in_time = np.maximum(in_time, np.where((first <= days) & (days <= last), 1, outside))
    position = (np.arange(matrix.size) - matrix.starts[matrix.conversation]).astype(np.float32)
    return {
        "named speaker": (matrix.traits["speaker"] == query.speaker) & bool(query.speaker),
        "named time": in_time,
        "tells when": matrix.has(TurnForm.TELLS_TIME) & query.asks_when,
        "tells time": matrix.has(TurnForm.TELLS_TIME),
        "ends in question": matrix.has(TurnForm.ENDS_IN_QUESTION),
        "early": 2 / (2 + position),
        "first person": matrix.has(TurnForm.FIRST_PERSON),
        "specific": np.log1p(matrix.traits["specifics"], dtype=np.float32),
    }


def _highest(values: Column, most: int) -> Column:
    """Return the positions of the highest, highest first."""
    some = np.argpartition(-values, most)[:most] if len(values) > most else np.arange(len(values))
    return some[np.argsort(-values[some], kind="stable")]


def _scaled(values: Column) -> Column:
    scaled: Column = values / max(float(values.max()), 1e-9)
    return scaled
