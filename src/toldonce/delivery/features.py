"""Finding the candidate entries for a situation, and the features by which `ranking` scores each.

Only the request is embedded, once. An action adds words and cues, and what earlier actions added still counts.
"""

import threading
from collections.abc import Mapping, Sequence, Set
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

from toldonce.delivery import prompts
from toldonce.delivery.situation import Situation
from toldonce.model.session import Trail
from toldonce.runtime import Runtime
from toldonce.search.document import COMMAND_KEY, PATH_KEY, IndexedEntry, lines
from toldonce.search.reader import IndexReader, QueryEmbedding, cosines_of
from toldonce.text.globs import matching_glob, path_keys
from toldonce.text.shell import command_keys, related_cue
from toldonce.text.shell.plain import simple_commands, with_inner
from toldonce.text.small_talk import has_substance
from toldonce.text.terms import content_terms, is_unspaced

SMALL_POOL = 300

_REQUEST_TERMS, _ACTION_TERMS = 96, 40
_TRAIL_TERMS, _TRAIL_CUES = 48, 16
_REQUESTS_KEPT = 32
_POWER = 1.5  # a second shared word adds less than the first
_USUAL_REQUEST, _USUAL_ENTRY = 24, 80  # in terms; longer ones share more words by chance
_USUAL_POOL = 30
_NOT_CUED = (0.0, 0.0)
_UNCROWDED = 8  # a cue that more entries match says less about each


class _Limits(NamedTuple):
    """How many candidates each way of finding them gives. These bound a hook's time."""

    by_meaning: int
    by_words: int
    by_action: int
    postings: int
    by_cues: int
    kept_for_actions: int  # of those that the request found


# In a large pool only a strong similarity can be over the threshold, and that is found with fewer tries.
_IN_A_SMALL_POOL, _IN_A_LARGE_POOL = _Limits(20, 12, 12, 600, 24, 32), _Limits(18, 8, 4, 400, 8, 12)


class Features(NamedTuple):
    entry: str
    kind: str
    has_when: bool
    length: int  # of its text and notes, in terms
    meaning: float | None  # the request's cosine to the cues and the text together; None without vectors
    closest: float  # its cosine to the nearest cue or passage
    nearest_when: int | None  # which `when` cue is nearest, unless the text is nearer
    request_overlap: float  # rare words shared with the request
    words: float  # rare words shared with the request and the actions
    cue_coverage: float  # how much of one `when` cue those words spell out
    phrases: int  # pairs of adjacent words shared with a failure's output
    path: float  # whether a path cue matched during the task, from 0 to 1
    command: float
    can_match: bool  # whether it has path or command cues at all
    cue: str | None  # the cue that matches this very action
    rivals: int  # how many entries match this action
    pool_size: int  # how many entries it was found among


class _Words(NamedTuple):
    weights: dict[str, float]  # of the terms of the request and the actions
    terms: set[str]  # the same terms
    request: set[str]
    brevity: float  # 1 for a request of the usual length, and less for a longer one
    pairs: set[str]


class _Action(NamedTuple):
    """What a moment adds to the request."""

    terms: list[str]  # of its command or path, and of what it writes
    earlier_terms: list[str]  # of the task's earlier actions
    cue_keys: list[str]  # under which the index lists the path or command cues that may match
    error_pairs: set[str]  # adjacent words of a failure's output


class _Candidate:
    """An indexed entry, taken apart once for a request and all of its actions."""

    def __init__(self, indexed: IndexedEntry, cosines: list[float] | None) -> None:
        self.indexed = indexed
        self.situations = [cue.split() for cue in indexed.situations.splitlines()]
        self.terms = frozenset(indexed.words.split()).union(indexed.labels.split(), *self.situations)
        self.length = indexed.words.count(" ") + 1
        self.brevity = min(_USUAL_ENTRY / max(len(self.terms), 1), 1) ** 0.5
        self.meaning, self.closest, self.nearest_when = None, 0.0, None
        if cosines:
            passages = len(cosines) - indexed.cue_count
            text, cues = max(cosines[:passages]), cosines[passages:]
            self.closest = max(cosines)
            self.nearest_when = cues.index(self.closest) if self.closest > text else None
            self.meaning = 0.1 * text + 0.2 * self.closest + 0.7 * sum(cues) / len(cues) if cues else text

    def features(self, words: _Words, cued: Sequence[float], cue: str | None, rivals: int, pool_size: int) -> Features:
        weights, indexed = words.weights, self.indexed
        cue_coverage, nearest_when, request_overlap, overlap = 0.0, self.nearest_when, 0.0, 0.0
        if shared := self.terms & words.terms:
            overlap = _overlap(weights, shared) * words.brevity * self.brevity
            if shared <= words.request:
                request_overlap = overlap
            elif in_request := shared & words.request:
                request_overlap = _overlap(weights, in_request) * words.brevity * self.brevity
            if cues := [
                (_coverage(weights, terms), terms) for terms in self.situations if not shared.isdisjoint(terms)
            ]:
                cue_coverage, covered = max(cues)
                nearest_when = self.situations.index(covered) if self.meaning is None else nearest_when
        return Features(
            entry=indexed.id,
            kind=indexed.kind,
            has_when=bool(self.situations),
            length=self.length,
            meaning=self.meaning,
            closest=self.closest,
            nearest_when=nearest_when,
            request_overlap=request_overlap,
            words=overlap,
            cue_coverage=cue_coverage * words.brevity,
            phrases=_phrases(indexed, words.pairs) if words.pairs else 0,
            path=cued[0],
            command=cued[1],
            can_match=bool(indexed.paths or indexed.commands),
            cue=cue,
            rivals=rivals,
            pool_size=pool_size,
        )


class _Pool:
    """The entries of some partitions, with what one request and its actions have read of them so far."""

    def __init__(self, reader: IndexReader) -> None:
        self.size = reader.size
        self.limits = _IN_A_SMALL_POOL if reader.partitions[0].size <= SMALL_POOL else _IN_A_LARGE_POOL
        self.by_request: list[int] = []  # the entries that the request found by itself, the likeliest first
        self._counts: dict[str, int] = {}  # 0 for a term that no entry holds
        self._candidates: dict[int, _Candidate] = {}

    def count(self, reader: IndexReader, terms: Sequence[str]) -> dict[str, int]:
        if new := [term for term in terms if term not in self._counts]:
            self._counts |= dict.fromkeys(new, 0) | reader.counts(new)
        return {term: self._counts[term] for term in terms if self._counts[term]}

    def weigh(self, counts: Mapping[str, int]) -> dict[str, float]:
        """Return each term's weight by its rarity.

        A count is discounted in a large pool, but not to a mere share, or unrelated entries would make every word of a
        rule look rare.
        """
        dilution = min(_USUAL_POOL / self.size, 1) ** 0.5
        return {term: _plain_weight(term) / (1 + (count - 1) * dilution) ** 0.4 for term, count in counts.items()}

    def by_words(self, reader: IndexReader, counts: Mapping[str, int], most: int) -> list[int]:
        return reader.by_words(self.weigh(counts), counts, most, self.limits.postings) if counts else []

    def search(self, reader: IndexReader, terms: list[str]) -> list[int]:
        return self.by_words(reader, self.count(reader, terms), self.limits.by_words)

    def find_candidates(
        self, reader: IndexReader, terms: list[str], numbers: list[int], meaning: QueryEmbedding | None
    ) -> None:
        """`numbers` are those that `search` found."""
        weights = self.weigh(self.count(reader, terms))
        if meaning:
            numbers += reader.by_meaning(meaning.vector, self.limits.by_meaning, quickly=True)
        rough_scores = {
            number: 10 * (candidate.meaning or 0) + _overlap(weights, candidate.terms.intersection(weights))
            for number, candidate in self.load(reader, numbers, meaning).items()
        }
        self.by_request = sorted(rough_scores, key=lambda number: -rough_scores[number])

    def load(
        self, reader: IndexReader, numbers: Sequence[int], meaning: QueryEmbedding | None
    ) -> dict[int, _Candidate]:
        if new := {number for number in numbers if number not in self._candidates}:
            found = reader.candidates(new)
            cosines = cosines_of(found, meaning)
            self._candidates |= {
                number: _Candidate(candidate.indexed, cosines.get(number)) for number, candidate in found.items()
            }
        return {number: self._candidates[number] for number in numbers if number in self._candidates}

    @property
    def is_full(self) -> bool:
        return len(self._counts) > 2000 or len(self._candidates) > 200


class _Request:
    """What is known of one prompt, for as long as the index does not change."""

    def __init__(self, readers: list[IndexReader], text: str) -> None:
        terms, half = list(dict.fromkeys(content_terms(text))), _REQUEST_TERMS // 2
        self.pools = [_Pool(reader) for reader in readers]
        self.terms = prompts.in_known_words(
            terms[:half] + terms[half:][-half:], partial(self.pools[0].count, readers[0])
        )
        gist = prompts.gist(text, self.pools[0].count(readers[0], self.terms))
        # Words come first, as another core may be embedding the prompt meanwhile.
        searched = [
            (pool, reader, pool.search(reader, self.terms)) for pool, reader in zip(self.pools, readers, strict=True)
        ]
        self.meaning = readers[0].embed_query(gist) if has_substance(gist) else None
        for pool, reader, numbers in searched:
            pool.find_candidates(reader, self.terms, numbers, self.meaning)


class _Requests:
    def __init__(self, runtime: Runtime) -> None:
        self._recent: dict[object, _Request] = {}
        self._lock = threading.Lock()

    def of(self, readers: list[IndexReader], text: str) -> _Request:
        key = (text, *(reader.cache_key for reader in readers))
        request = self._recent.get(key)
        if request is None or any(pool.is_full for pool in request.pools):
            request = _Request(readers, text)
            with self._lock:
                self._recent[key] = request
                if len(self._recent) > _REQUESTS_KEPT:
                    del self._recent[next(iter(self._recent))]
        return request


def features_of(runtime: Runtime, reader: IndexReader, situation: Situation, request_text: str) -> list[Features]:
    """Return the features of each candidate entry, and add an action to the situation's trail.

    Small partitions are searched apart from large ones, so that thousands of notes do not drown a few rules.
    """
    if not (readers := reader.split(SMALL_POOL)):
        return []
    request = runtime.shared(_Requests).of(readers, request_text)
    trail = situation.trail if situation.is_action else Trail()
    action = _action_of(situation, trail, request_text)
    found: list[Features] = []
    indexed_terms: dict[str, int] = {}
    for pool, pool_reader in zip(request.pools, readers, strict=True):
        found += _pool_features(pool, pool_reader, request, action, situation, trail.cued)
        indexed_terms |= pool.count(pool_reader, action.terms)
    trail.actions += 1
    trail.terms = [*action.earlier_terms, *indexed_terms][-_TRAIL_TERMS:]
    trail.cued = dict(sorted(trail.cued.items(), key=lambda item: max(item[1]))[-_TRAIL_CUES:])
    return found


def _action_of(situation: Situation, trail: Trail, request_text: str) -> _Action:
    if not situation.is_action:
        pairs = pairwise(content_terms(request_text)) if situation.moment == "failure" else ()
        return _Action([], [], _cue_keys(situation), {" ".join(pair) for pair in pairs})
    # A file's folders count through path cues. As words they would count twice, and for every file below them.
    subject = situation.command or (situation.path or "").rpartition("/")[2]
    own_terms = content_terms(subject[:400]) + content_terms(situation.text[:2000])
    own_terms = list(dict.fromkeys(own_terms))[:_ACTION_TERMS]
    earlier_terms = [term for term in trail.terms if term not in own_terms]
    return _Action(own_terms, earlier_terms, _cue_keys(situation), set())


def _pool_features(
    pool: _Pool,
    reader: IndexReader,
    request: _Request,
    action: _Action,
    situation: Situation,
    cued: dict[str, list[float]],
) -> list[Features]:
    """Return the features of one pool's candidates, and note in `cued` those whose cues match the action."""
    terms = [*request.terms, *action.earlier_terms, *action.terms]
    pool.count(reader, [*terms, *action.cue_keys])  # in one query
    weights = pool.weigh(pool.count(reader, terms))
    key_counts = pool.count(reader, action.cue_keys)
    by_cues = reader.by_keys(key_counts, pool.limits.by_cues) if key_counts else []
    by_action = pool.by_words(reader, pool.count(reader, action.terms), pool.limits.by_action)
    candidates = pool.load(reader, [*pool.by_request, *by_cues, *map(int, cued), *by_action], request.meaning)

    matched = _matching_cues(situation, candidates) if key_counts else {}
    # Past the bound on candidates, the matches among those tried are taken as a sample of the rest.
    rivals = round(len(matched) * max(sum(key_counts.values()) / pool.limits.by_cues, 1))
    for number in map(str, matched):
        path, command = cued.pop(number, _NOT_CUED)
        strength = round(min(_UNCROWDED / rivals, 1) ** 0.25, 2)
        cued[number] = [max(path, strength), command] if situation.path else [path, max(command, strength)]

    brevity = min(_USUAL_REQUEST / max(len(request.terms), 1), 1) ** 0.5
    words = _Words(weights, set(weights), set(request.terms), brevity, action.error_pairs)
    by_request = pool.by_request[: pool.limits.kept_for_actions if situation.is_action else None]
    kept = {*by_request, *map(int, cued), *by_action}
    return [
        candidate.features(words, cued.get(str(number), _NOT_CUED), matched.get(number), rivals, pool.size)
        for number, candidate in candidates.items()
        if number in kept
    ]


@lru_cache(maxsize=16384)
def _plain_weight(term: str) -> float:
    if term in prompts.COMMON_TERMS or len(term) < 2 or term.isdigit():
        return 0.3
    return 0.6 if is_unspaced(term) else 1.0


def _cue_keys(situation: Situation) -> list[str]:
    if situation.path:
        return [PATH_KEY + key for key in path_keys(situation.path)]
    commands = simple_commands(situation.command)[:32] if situation.command else ()
    return [COMMAND_KEY + key for key in command_keys(with_inner(commands))]


def _matching_cues(situation: Situation, candidates: Mapping[int, _Candidate]) -> dict[int, str]:
    if path := situation.path:
        cues = {
            n: candidate.indexed.paths and matching_glob(lines(candidate.indexed.paths), path)
            for n, candidate in candidates.items()
        }
    else:
        commands = with_inner(simple_commands(situation.command or "")[:32])
        cues = {
            number: related_cue(lines(candidate.indexed.commands), commands)
            for number, candidate in candidates.items()
            if candidate.indexed.commands
        }
    return {number: cue for number, cue in cues.items() if cue}


def _overlap(weights: Mapping[str, float], shared: Set[str]) -> float:
    return float(sum([weights[term] ** _POWER for term in shared]) ** (1 / _POWER))


def _coverage(weights: Mapping[str, float], cue: list[str]) -> float:
    """Return the share of a cue that the words cover. A missing term counts as ordinary, which spares a lookup."""
    held = sum([weights.get(term, 0.0) for term in cue])
    return held / (0.5 + held + sum([0.75 * _plain_weight(term) for term in cue if term not in weights]))


def _phrases(indexed: IndexedEntry, pairs: Set[str]) -> int:
    return sum(f" {pair} " in f" {indexed.words[:4000]} {indexed.situations} ".replace("\n", " ") for pair in pairs)
