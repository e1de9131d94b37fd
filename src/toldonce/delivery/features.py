"""What speaks for each candidate entry in a situation. `ranking` weighs it.

Only the request is embedded, once. An action adds words and cues, and what earlier actions added still counts.
"""

import math
import threading
from collections.abc import Mapping, Sequence, Set
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

from toldonce.delivery import prompts
from toldonce.delivery.situation import Situation
from toldonce.runtime import Runtime
from toldonce.search.commands import command_keys, matching_command, with_inner
from toldonce.search.document import COMMAND_KEY, PATH_KEY, IndexedEntry, lines
from toldonce.search.reader import IndexReader, QueryEmbedding, cosines_of
from toldonce.text.globs import matching_glob, path_keys
from toldonce.text.shell import simple_commands
from toldonce.text.terms import content_terms, is_unspaced

SMALL_SHELF = 300

_REQUEST_TERMS, _ACTION_TERMS = 96, 40
_TRAIL_TERMS, _TRAIL_CUES = 48, 16
_REQUESTS_KEPT = 32
_POWER = 1.5  # a second shared word adds less than the first
_USUAL_REQUEST, _USUAL_ENTRY = 24, 80  # in terms; longer ones share more words by chance
_USUAL_POOL = 30
_UNCROWDED = 8  # a cue that more entries match says less about each


class _Reach(NamedTuple):
    """How many candidates each way of finding them gives. These bound a hook's time."""

    by_meaning: int
    by_words: int
    by_action: int
    postings: int
    by_cues: int
    kept_for_actions: int  # of those that the request found


# In a large pool only a strong likeness can be over the bar, and that is found with fewer tries.
_IN_A_SMALL_POOL, _IN_A_LARGE_POOL = _Reach(20, 12, 12, 600, 24, 32), _Reach(18, 8, 4, 400, 8, 12)


class Features(NamedTuple):
    entry: str
    kind: str
    has_when: bool
    meaning: float | None  # the request's cosine to the cues and the text together; None without vectors
    closest: float  # its cosine to the nearest cue or passage
    nearest_when: int | None  # which `when` cue is nearest, unless the text is nearer
    asked: float  # rare words shared with the request
    answers: float  # the share of the request's words that it holds
    words: float  # rare words shared with the request and the actions
    written: float  # rare words that the text shares with what is being written
    cover: float  # how much of one `when` cue those words spell out
    lead: float  # whether a `when` cue opens with the request's own first word, which is mostly its verb
    phrases: int  # pairs of adjacent words shared with a failure's output
    length: float
    path: float  # whether a path cue matched during the task, from 0 to 1
    command: float
    can_match: bool  # whether it has path or command cues at all
    cue: str | None  # the cue that matches this very action
    rivals: int  # how many entries match this action
    among: int  # how many entries it was found among


class _Words(NamedTuple):
    weights: dict[str, float]  # of the terms of the request and the actions
    request: list[str]
    request_weight: float
    written: frozenset[str]
    pairs: set[str]


class _Candidate:
    """A card, taken apart once for a request and all of its actions."""

    def __init__(self, card: IndexedEntry, cosines: list[float] | None) -> None:
        self.card = card
        self.text_terms = frozenset(card.words.split())
        self.situations = [cue.split() for cue in card.situations.splitlines()]
        self.terms = self.text_terms.union(card.labels.split(), *self.situations)
        self.meaning, self.closest, self.nearest_when = None, 0.0, None
        if cosines:
            passages = len(cosines) - card.cue_count
            text, cues = max(cosines[:passages]), cosines[passages:]
            self.closest = max(cosines)
            self.nearest_when = cues.index(self.closest) if self.closest > text else None
            self.meaning = 0.1 * text + 0.2 * self.closest + 0.7 * sum(cues) / len(cues) if cues else text

    def evidence(self, words: _Words, cued: Sequence[float], cue: str | None, rivals: int, among: int) -> Features:
        weights, card = words.weights, self.card
        shared = self.terms.intersection(weights)
        in_request = shared.intersection(words.request)
        long_request = min(_USUAL_REQUEST / max(len(words.request), 1), 1) ** 0.5
        long_entry = min(_USUAL_ENTRY / max(len(self.terms), 1), 1) ** 0.5
        cues = [each for each in self.situations if not shared.isdisjoint(each)]
        cover, covered = max([(_cover(weights, each), each) for each in cues], default=(0.0, []))
        return Features(
            entry=card.id,
            kind=card.kind,
            has_when=bool(self.situations),
            meaning=self.meaning,
            closest=self.closest,
            nearest_when=self.situations.index(covered) if cover and self.meaning is None else self.nearest_when,
            asked=_added(weights, in_request) * long_request * long_entry,
            answers=sum(map(_plain_weight, in_request)) / words.request_weight,
            words=_added(weights, shared) * long_request * long_entry,
            written=_added(weights, self.text_terms & words.written) * long_entry,
            cover=cover * long_request,
            lead=max([weights[each[0]] for each in cues if each[:1] == words.request[:1]], default=0.0),
            phrases=_phrases(card, words.pairs) if words.pairs else 0,
            length=math.log(min(len(self.terms), _USUAL_ENTRY * 2) + 4),
            path=cued[0],
            command=cued[1],
            can_match=bool(card.paths or card.commands),
            cue=cue,
            rivals=rivals,
            among=among,
        )


class _Pool:
    """The entries on some shelves, as one request and its actions have met them so far."""

    def __init__(self, lookup: IndexReader) -> None:
        self.size = lookup.size
        self.reach = _IN_A_SMALL_POOL if lookup.shelves[0].size <= SMALL_SHELF else _IN_A_LARGE_POOL
        self.own: list[int] = []  # the cards that the request found by itself, the likeliest first
        self._counts: dict[str, int] = {}  # 0 for a term that no entry holds
        self._candidates: dict[int, _Candidate] = {}

    def count(self, lookup: IndexReader, terms: Sequence[str]) -> dict[str, int]:
        if new := [term for term in terms if term not in self._counts]:
            self._counts |= dict.fromkeys(new, 0) | lookup.counts(new)
        return {term: self._counts[term] for term in terms if self._counts[term]}

    def weigh(self, counts: Mapping[str, int]) -> dict[str, float]:
        """A large pool makes a word's count grow, so the count is discounted; but not to a mere share, or unrelated
        entries would make every word of a rule look rare."""
        dilution = min(_USUAL_POOL / self.size, 1) ** 0.5
        return {term: _plain_weight(term) / (1 + (count - 1) * dilution) ** 0.4 for term, count in counts.items()}

    def by_words(self, lookup: IndexReader, counts: Mapping[str, int], most: int) -> list[int]:
        return lookup.by_words(self.weigh(counts), counts, most, self.reach.postings) if counts else []

    def meet(self, lookup: IndexReader, terms: list[str], meaning: QueryEmbedding | None) -> None:
        counts = self.count(lookup, terms)
        numbers, weights = self.by_words(lookup, counts, self.reach.by_words), self.weigh(counts)
        if meaning:
            numbers += lookup.by_meaning(meaning.vector, self.reach.by_meaning, quickly=True)
        promise = {
            number: 10 * (each.meaning or 0) + _added(weights, each.terms.intersection(weights))
            for number, each in self.load(lookup, numbers, meaning).items()
        }
        self.own = sorted(promise, key=lambda number: -promise[number])

    def load(
        self, lookup: IndexReader, numbers: Sequence[int], meaning: QueryEmbedding | None
    ) -> dict[int, _Candidate]:
        if new := {number for number in numbers if number not in self._candidates}:
            found = lookup.cards(new)
            cosines = cosines_of(found, meaning)
            self._candidates |= {number: _Candidate(each.card, cosines.get(number)) for number, each in found.items()}
        return {number: self._candidates[number] for number in numbers if number in self._candidates}

    @property
    def is_full(self) -> bool:
        return len(self._counts) > 2000 or len(self._candidates) > 200


class _Request:
    """What is known of one prompt, for as long as the index stands still."""

    def __init__(self, lookups: list[IndexReader], text: str) -> None:
        terms, half = list(dict.fromkeys(content_terms(text))), _REQUEST_TERMS // 2
        self.pools = [_Pool(lookup) for lookup in lookups]
        self.terms = prompts.in_known_words(
            terms[:half] + terms[half:][-half:], partial(self.pools[0].count, lookups[0])
        )
        self.weight = 0.3 + sum(map(_plain_weight, self.terms))
        gist = prompts.gist(text, self.pools[0].count(lookups[0], self.terms))
        self.meaning = lookups[0].meaning(gist) if prompts.has_substance(gist) else None
        for pool, lookup in zip(self.pools, lookups, strict=True):
            pool.meet(lookup, self.terms, self.meaning)


class _Requests:
    def __init__(self, runtime: Runtime) -> None:
        self._recent: dict[object, _Request] = {}
        self._lock = threading.Lock()

    def of(self, lookups: list[IndexReader], text: str) -> _Request:
        key = (text, *(lookup.edition for lookup in lookups))
        request = self._recent.get(key)
        if request is None or any(pool.is_full for pool in request.pools):
            request = _Request(lookups, text)
            with self._lock:
                self._recent[key] = request
                if len(self._recent) > _REQUESTS_KEPT:
                    del self._recent[next(iter(self._recent))]
        return request


def gather(runtime: Runtime, whole: IndexReader, situation: Situation, asked: str) -> list[Features]:
    """`asked` is the text that stands for the request.

    Small shelves are searched apart from large ones, so that thousands of notes do not drown a few rules.
    """
    if not (lookups := whole.split(SMALL_SHELF)):
        return []
    request = runtime.shared(_Requests).of(lookups, asked)
    is_action = situation.is_action
    trail = situation.trail if is_action else {}
    written = content_terms(situation.text[:2000]) if is_action else []
    acted = content_terms((situation.command or situation.path or "")[:400]) + written if is_action else []
    acted, keys = list(dict.fromkeys(acted))[:_ACTION_TERMS], _keys(situation)
    earlier = [term for term in trail.get("terms", []) if term not in acted]
    cued: dict[str, list[float]] = dict(trail.get("cued", {}))  # by card: how well a path and a command matched
    pairs = {" ".join(pair) for pair in pairwise(content_terms(asked))} if situation.moment == "failure" else set()
    found: list[Features] = []
    known: dict[str, int] = {}
    for pool, lookup in zip(request.pools, lookups, strict=True):
        weights = pool.weigh(pool.count(lookup, [*request.terms, *earlier, *acted]))
        acted_counts, key_counts = pool.count(lookup, acted), pool.count(lookup, keys)
        under_keys = lookup.by_keys(key_counts, pool.reach.by_cues) if key_counts else []
        by_action = pool.by_words(lookup, acted_counts, pool.reach.by_action)
        candidates = pool.load(lookup, [*pool.own, *under_keys, *map(int, cued), *by_action], request.meaning)
        matched = _matching_cues(situation, candidates) if key_counts else {}
        # Past the bound on candidates, the matches among those tried stand for the rest.
        rivals = round(len(matched) * max(sum(key_counts.values()) / pool.reach.by_cues, 1))
        for number in map(str, matched):
            path, command = cued.pop(number, (0.0, 0.0))
            strength = round(min(_UNCROWDED / rivals, 1) ** 0.25, 2)
            cued[number] = [max(path, strength), command] if situation.path else [path, max(command, strength)]
        words = _Words(weights, request.terms, request.weight, frozenset(written).intersection(weights), pairs)
        kept = {*pool.own[: pool.reach.kept_for_actions if is_action else None], *map(int, cued), *by_action}
        found += [
            each.evidence(words, cued.get(str(number), (0.0, 0.0)), matched.get(number), rivals, pool.size)
            for number, each in candidates.items()
            if number in kept
        ]
        known |= acted_counts
    trail["actions"] = trail.get("actions", 0) + 1
    trail["terms"] = [*earlier, *known][-_TRAIL_TERMS:]
    trail["cued"] = dict(sorted(cued.items(), key=lambda each: max(each[1]))[-_TRAIL_CUES:])
    return found


@lru_cache(maxsize=16384)
def _plain_weight(term: str) -> float:
    if term in prompts.COMMON_TERMS or len(term) < 2 or term.isdigit():
        return 0.3
    return 0.6 if is_unspaced(term) else 1.0


def _keys(situation: Situation) -> list[str]:
    if situation.path:
        return [PATH_KEY + key for key in path_keys(situation.path)]
    commands = simple_commands(situation.command)[:32] if situation.command else ()
    return [COMMAND_KEY + key for key in command_keys(with_inner(commands))]


def _matching_cues(situation: Situation, candidates: Mapping[int, _Candidate]) -> dict[int, str]:
    if path := situation.path:
        cues = {n: each.card.paths and matching_glob(lines(each.card.paths), path) for n, each in candidates.items()}
    else:
        commands = with_inner(simple_commands(situation.command or "")[:32])
        cues = {number: matching_command(lines(each.card.commands), commands) for number, each in candidates.items()}
    return {number: cue for number, cue in cues.items() if cue}


def _added(weights: Mapping[str, float], shared: Set[str]) -> float:
    return float(sum([weights[term] ** _POWER for term in shared]) ** (1 / _POWER))


def _cover(weights: Mapping[str, float], cue: list[str]) -> float:
    """A term that the request lacks counts as an ordinary one, which spares looking it up."""
    held = sum([weights.get(term, 0.0) for term in cue])
    return held / (0.5 + held + sum([0.75 * _plain_weight(term) for term in cue if term not in weights]))


def _phrases(card: IndexedEntry, pairs: Set[str]) -> int:
    return sum(f" {pair} " in f" {card.words[:4000]} {card.situations} ".replace("\n", " ") for pair in pairs)
