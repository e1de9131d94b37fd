"""Searching turns. A turn is short and leans on its neighbours, so they and its conversation count towards its score.

All turns of the projects are scored at once, from their traits, the postings of the query's terms and the signs of
their vectors; only the best have their vectors read.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toldonce.errors import Unavailable
from toldonce.history.index import TRAITS, Form, TurnIndex
from toldonce.history.query import Query, parse
from toldonce.search.embedder import Embedder
from toldonce.search.index import Index
from toldonce.search.vectors import pack, unpack
from toldonce.store.database import placeholders
from toldonce.store.store import Store
from toldonce.text.terms import is_unspaced

Column = NDArray[Any]  # a value for each turn

# Fitted by `python -m bench.locomo --fit`.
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
_FIELDS = ("turn", "conversation", "speaker", "day", "length", "specifics", "form")
_TRAITS = np.dtype([(name, "<" + code) for name, code in zip(_FIELDS, TRAITS.format[1:], strict=True)])
_NEARBY = (-2, -1, 1, 2)
_VECTORS_READ = 1500
_SHORTEST_PREFIX = 3
_LEAST_COSINE = 0.2  # for a hit with no word of the query in it or around it
_FEW_TURNS = 30
_USUAL_COSINE, _USUAL_SPREAD = 0.1, 0.1


class TurnHit(NamedTuple):
    turn: int  # its number
    rank: float  # higher is better; it compares only within one search
    relevance: float  # from 0 to 1, by the turn's own words and meaning, like an entry's score


class Sheet:
    """The traits and sketches of some projects' turns, in order of conversation and time."""

    def __init__(self, store: Store, projects: tuple[str, ...] | None, sketch_bytes: int) -> None:
        shape = np.dtype([("traits", _TRAITS), ("has_sketch", "?"), ("sketch", "<u8", (sketch_bytes // 8,))])
        sql = """SELECT unhex(group_concat(hex(traits) || iif(length(sketch) = ?2, '01' || hex(sketch),
                                                              hex(zeroblob(?2 + 1))), '' ORDER BY turn))
                 FROM turn_index WHERE conversation = ?1"""
        packed = bytearray()
        for number in store.db.column(f"SELECT number FROM conversations WHERE {_within(projects)}", *projects or ()):
            packed += store.db.value(sql, number, sketch_bytes) or b""
        rows = np.frombuffer(packed, shape)
        self.size = len(rows)
        self.traits = {name: rows["traits"][name].copy() for name in _FIELDS}
        self.has_sketch = rows["has_sketch"].copy()
        self.sketches = rows["sketch"].T.copy()
        opens = np.diff(self.traits["conversation"], prepend=0) != 0
        self.starts = np.flatnonzero(opens)
        self.conversation = np.cumsum(opens) - 1
        self.speakers = set(np.unique(self.traits["speaker"]).tolist())
        self._by_number = np.argsort(self.traits["turn"])
        self._numbers = self.traits["turn"][self._by_number]
        self._together = {step: self.conversation == np.roll(self.conversation, step) for step in _NEARBY}
        for step, together in self._together.items():
            together[slice(step) if step > 0 else slice(step, None)] = False

    def rows_of(self, numbers: Column) -> Column:
        """Without the turns of other projects."""
        at = np.searchsorted(self._numbers, numbers).clip(max=self.size - 1)
        rows: Column = self._by_number[at[self._numbers[at] == numbers]]
        return rows

    def earlier(self, values: Column, step: int) -> Column:
        """For each turn, the value of the one `step` before it in its conversation, or 0."""
        shifted: Column = np.roll(values, step) * self._together[step]
        return shifted

    def has(self, form: Form) -> Column:
        holds: Column = self.traits["form"] & int(form) != 0
        return holds


class TurnFeatures(NamedTuple):
    turns: Column
    features: dict[str, Column]
    relevance: Column
    is_related: Column
    is_literal: Column

    def ranks(self) -> Column:
        weighed = (np.float32(WEIGHTS[name]) * values for name, values in self.features.items())
        ranks: Column = sum(weighed, np.float32(_LITERAL_BONUS) * self.is_literal)
        return ranks


class TurnSearch:
    """Safe to share between threads. It keeps the sheets of the projects last searched until they change."""

    def __init__(self, store: Store, index: Index) -> None:
        self._store = store
        self._index = index
        self._sheets = lru_cache(maxsize=3)(lambda projects, size, _edition: Sheet(store, projects, size))

    def search(self, text: str, projects: Sequence[str] | None, k: int) -> list[TurnHit]:
        if (evidence := self.weigh(text, projects)) is None or not evidence.is_related.any():
            return []
        ranks = evidence.ranks()
        # Once anything bears on the query, the best quarter may: an answer often shares nothing with its question.
        related = np.flatnonzero(evidence.is_related | (ranks > np.quantile(ranks, 0.75)))
        best = related[_best(ranks[related], k)]
        return list(
            map(TurnHit, evidence.turns[best].tolist(), ranks[best].tolist(), evidence.relevance[best].tolist())
        )

    def weigh(self, text: str, projects: Sequence[str] | None) -> TurnFeatures | None:
        turn_index, chosen = TurnIndex(self._store), None if projects is None else tuple(projects)
        turn_index.add_words()
        edition = self._store.db.rows(
            f"SELECT count(*), total(number), total(edition) FROM conversations WHERE {_within(chosen)}", *chosen or ()
        )[0]
        if not edition[0]:
            return None
        embedder = self._index.embedder if turn_index.model() else None
        embedder = embedder if embedder and embedder.name == turn_index.model() else None
        size = embedder and self._store.db.value("SELECT length(sketch) FROM turn_index WHERE sketch NOT NULL LIMIT 1")
        sheet: Sheet = self._sheets(chosen, size or 0, (edition, self._store.flags.get("store"), turn_index.model()))
        if not sheet.size:
            return None
        first, last = (date.fromordinal(int(pick(sheet.traits["day"]))).year for pick in (np.min, np.max))
        query = parse(text, sheet.speakers, range(max(first, last - 20), last + 1))
        features, coverage = self._by_words(sheet, query)
        features |= _by_traits(sheet, query)
        relevance, is_related = coverage * 0.9, (features["words nearby"] > 0) | (features["named time"] > 0.5)
        if embedder and size:
            with suppress(Unavailable):
                cosines = self._by_meaning(sheet, query, embedder, features)
                relevance = np.where(sheet.has_sketch, (coverage + cosines.clip(0)) / 2, relevance)
                is_related |= cosines >= _LEAST_COSINE
        own = features["words"] + features.get("meaning", 0)
        features["best in conversation"] = np.maximum.reduceat(own, sheet.starts)[sheet.conversation]
        return TurnFeatures(
            sheet.traits["turn"], features, relevance, is_related, (coverage > 0.999) & (not query.is_question)
        )

    def _by_words(self, sheet: Sheet, query: Query) -> tuple[dict[str, Column], Column]:
        """Also returns the share of the query's rarity that each turn holds."""
        own, nearby = np.zeros((2, sheet.size), np.float32)
        in_conversation, whole = np.zeros(len(sheet.starts), np.float32), 1e-9
        for term in query.terms:
            rows = self._holding(sheet, f'"{term}"')
            if (not len(rows) and len(term) >= _SHORTEST_PREFIX) or (len(term) == 1 and is_unspaced(term)):
                rows = self._holding(sheet, f'"{term}"*')
            rarity = _rarity(len(rows), sheet.size)
            whole += rarity
            holds = np.zeros(sheet.size, bool)
            holds[rows] = True
            own[rows] += rarity
            nearby[np.logical_or.reduce([holds, *(sheet.earlier(holds, step) for step in _NEARBY)])] += rarity
            counts = np.bincount(sheet.conversation[rows], minlength=len(sheet.starts))
            in_conversation += _rarity(int(np.count_nonzero(counts)), len(counts)) * counts / (counts + 1.2)
        lengths = sheet.traits["length"].astype(np.float32) + 1
        words = _scaled(own / (1.6 + 0.6 * lengths / lengths.mean()))
        coverage = own / np.float32(whole)
        return {
            "words": words,
            "all words": (coverage > 0.999) & (len(query.terms) >= 3),
            "words nearby": _scaled(nearby),
            "words in conversation": _scaled(in_conversation)[sheet.conversation],
            "words in question before": sheet.earlier(words * sheet.has(Form.HOLDS_QUESTION), 1),
        }, coverage

    def _holding(self, sheet: Sheet, match: str) -> Column:
        found = self._store.db.value("SELECT group_concat(rowid) FROM turn_words WHERE turn_words MATCH ?", match)
        return sheet.rows_of(np.fromstring(found or "", np.uint32, sep=","))

    def _by_meaning(self, sheet: Sheet, query: Query, embedder: Embedder, features: dict[str, Column]) -> Column:
        """Adds to the features, and returns the cosines that were read; the others are 0."""
        vector = embedder.query(query.subject)
        signs = np.frombuffer(pack(vector[None])[1], "<u8")
        differing = sum(
            np.bitwise_count(line ^ sign).astype(np.uint16) for line, sign in zip(sheet.sketches, signs, strict=True)
        )
        cosines = np.cos(differing * np.float32(np.pi / len(vector)), dtype=np.float32) * sheet.has_sketch
        promise = cosines * 5 + features["words"] + features["words nearby"] + features["named time"]
        numbers = sheet.traits["turn"][_best(promise, _VECTORS_READ)].tolist()
        sql = "SELECT turn, passages FROM turn_vectors WHERE turn IN (SELECT value FROM json_each(?))"
        nearest, is_read = cosines.copy(), np.zeros(sheet.size, bool)
        if stored := self._store.db.rows(sql, json.dumps(numbers)):
            rows = sheet.rows_of(np.array([number for number, _ in stored]))
            cosines[rows], nearest[rows] = _cosines([packed for _, packed in stored], vector)
            is_read[rows] = True
        for name, values in (("meaning", cosines), ("meaning of a passage", nearest)):
            # A turn that awaits its vectors is taken to be as near in meaning as it is in words.
            features[name] = np.where(sheet.has_sketch, _standardised(values, sheet.has_sketch), features["words"])
        meaning = features["meaning"]
        features["meaning nearby"] = np.mean([sheet.earlier(meaning, step) for step in _NEARBY], axis=0)
        features["meaning of question before"] = sheet.earlier(meaning * sheet.has(Form.HOLDS_QUESTION), 1)
        read: Column = np.maximum(cosines, nearest) * is_read
        return read


def _cosines(packed: list[bytes], query: Column) -> tuple[Column, Column]:
    """For each turn, the cosine of the mean of its passages, and that of the nearest."""
    passages = unpack(b"".join(packed), len(query))
    starts = np.cumsum([0, *map(len, packed[:-1])]) // len(query)
    each = passages @ query
    lengths = np.linalg.norm(np.add.reduceat(passages, starts), axis=1)
    return np.add.reduceat(each, starts) / np.maximum(lengths, 1e-9), np.maximum.reduceat(each, starts)


def _standardised(cosines: Column, is_known: Column) -> Column:
    known = cosines[is_known]
    middle, spread = (known.mean(), known.std()) if len(known) >= _FEW_TURNS else (_USUAL_COSINE, _USUAL_SPREAD)
    standardised: Column = (cosines - middle) / (4 * max(float(spread), 0.02))
    return standardised


def _by_traits(sheet: Sheet, query: Query) -> dict[str, Column]:
    days, in_time = sheet.traits["day"].astype(np.float32), np.zeros(sheet.size, np.float32)
    for first, last in query.spans:
        # People speak of a thing in the days after it, and now and then just before.
        outside = np.where(days > last, 0.9 * np.exp(-abs(days - last) / 7), 0.5 * np.exp(-abs(first - days) / 2))
        in_time = np.maximum(in_time, np.where((first <= days) & (days <= last), 1, outside))
    position = (np.arange(sheet.size) - sheet.starts[sheet.conversation]).astype(np.float32)
    return {
        "named speaker": (sheet.traits["speaker"] == query.speaker) & bool(query.speaker),
        "named time": in_time,
        "tells when": sheet.has(Form.TELLS_TIME) & query.asks_when,
        "tells time": sheet.has(Form.TELLS_TIME),
        "ends in question": sheet.has(Form.ENDS_IN_QUESTION),
        "early": 2 / (2 + position),
        "first person": sheet.has(Form.FIRST_PERSON),
        "specific": np.log1p(sheet.traits["specifics"], dtype=np.float32),
    }


def _best(values: Column, most: int) -> Column:
    """The positions of the highest, highest first."""
    some = np.argpartition(-values, most)[:most] if len(values) > most else np.arange(len(values))
    return some[np.argsort(-values[some], kind="stable")]


def _rarity(count: int, size: int) -> float:
    return float(np.log(1 + (size - count + 0.5) / (count + 0.5)))


def _scaled(values: Column) -> Column:
    scaled: Column = values / max(float(values.max()), 1e-9)
    return scaled


def _within(projects: Sequence[str] | None) -> str:
    return "1" if projects is None else f"project IN ({placeholders(projects)})"
