"""Ranking written entries for a situation: evidence is weighed into log-odds, and what is over one bar is said.

`weights.json` holds the weights and the bars. `bench/fit_ranking.py` writes it.
"""

import json
import math
from collections.abc import Sequence, Set
from operator import mul
from pathlib import Path
from typing import NamedTuple

from toldonce.calls.hook_context import Ranked
from toldonce.delivery import prompts
from toldonce.delivery.features import SMALL_POOL, Features, features_of
from toldonce.delivery.situation import Situation
from toldonce.runtime import Runtime
from toldonce.text.small_talk import has_substance

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
# A task is about few entries, so they compete: with each other, and with what the context was told before.
_COMPETITION, _FATIGUE = 0.5, 0.2
_CROWDING = 0.6
_FEW_RIVALS = 2
_LEEWAY = 0.5  # at a prompt: to miss a dead end or a solved symptom costs a whole hunt
_OF_A_HUNT = ("observation", "hypothesis", "rejection")
_ONE_POINT = 30  # the terms of a text that makes one point


class Evidence(NamedTuple):
    """What speaks for an entry at a moment. A weight for each has the same shape."""

    base: float
    meaning: float
    request_words: float
    cue_coverage: float
    path: float
    edited_path: float
    command: float
    no_action_cue: float  # it can never gain from a path or a command
    no_when: float
    words_without_when: float
    length_without_when: float  # some part of a long text resembles any request
    rule_at_a_question: float


class Scorer(NamedTuple):
    weights: Evidence
    bar: float


class Scorers(NamedTuple):
    with_vectors: Scorer
    words_only: Scorer


def read_scorers(path: Path) -> Scorers:
    stored = json.loads(path.read_bytes())
    return Scorers(**{name: Scorer(Evidence(**scorer["weights"]), scorer["bar"]) for name, scorer in stored.items()})


SCORERS = read_scorers(WEIGHTS_FILE)


def rank(runtime: Runtime, situation: Situation, seen: Set[str], *, explain: bool = False) -> list[Ranked]:
    """Return the entries over the bar or near it, best first. `explain` returns every candidate."""
    request = _request(situation)
    if not situation.is_action and not has_substance(request):
        return []
    if situation.moment == "prompt":
        situation.trail.clear()
    found = runtime.index.consult(
        lambda reader: features_of(runtime, reader, situation, request),
        situation.projects,
        situation.kinds,
        situation.statuses,
    )
    ranked: list[Ranked] = []
    for score, features in scored(found, situation, request, SCORERS):
        is_over = is_said(score, features, situation, situation.told)
        is_alike = situation.moment == "prompt" and max(features.closest, features.cue_coverage) >= 0.3
        is_near = (
            is_alike and features.kind in _OF_A_HUNT and is_said(score + _LEEWAY, features, situation, situation.told)
        )
        if explain or is_over or is_near:
            quotes = len(ranked) < 3 and not features.cue and features.entry not in seen
            recurs = not features.can_match or bool(features.cue and situation.command)
            ranked.append(
                Ranked(features.entry, score, is_over, _why(runtime if quotes else None, features), recurs, is_near)
            )
    return ranked


def evidence_of(features: Features, situation: Situation, *, asks: bool) -> Evidence:
    return Evidence(
        base=1,
        meaning=features.meaning or 0,
        request_words=features.request_overlap,
        cue_coverage=features.cue_coverage,
        path=features.path,
        edited_path=bool(features.cue) and situation.edits,
        # A command that failed was weighed when it was proposed.
        command=features.command if situation.is_action else 0,
        no_action_cue=not features.can_match,
        no_when=not features.has_when,
        words_without_when=0 if features.has_when else features.words,
        length_without_when=0 if features.has_when else math.log(max(features.length / _ONE_POINT, 1)),
        rule_at_a_question=asks and features.kind == "rule" and not situation.edits,
    )


def scored(
    found: Sequence[Features], situation: Situation, request: str, scorers: Scorers
) -> list[tuple[float, Features]]:
    """Return how far each is over its bar, best first. It competes only within pools no larger than its own."""
    asks, odds = prompts.only_asks(request), []
    for features in found:
        scorer = scorers.words_only if features.meaning is None else scorers.with_vectors
        own = sum(map(mul, scorer.weights, evidence_of(features, situation, asks=asks)))
        odds.append((own + _unfitted(features, situation), scorer.bar, features))
    totals = {
        size: math.log(1 + sum([math.exp(min(own, 50)) for own, _, other in odds if other.pool_size <= size]))
        for size in {features.pool_size for features in found}
    }
    scores = [(own - _COMPETITION * totals[features.pool_size] - bar, features) for own, bar, features in odds]
    return sorted(scores, key=lambda pair: -pair[0])


def is_said(score: float, features: Features, situation: Situation, told: int) -> bool:
    """Return whether it clears the bar, which rises as a context is `told` more. A telling cue needs no score."""
    if situation.moment == "command" and (features.cue or features.can_match):
        return bool(features.cue)
    if features.cue and situation.moment == "file" and _is_telling(features, situation):
        return True
    if situation.is_action and not features.cue and not _is_tied_to_the_task(features, situation):
        return False
    return score > _FATIGUE * math.log(1 + told)


def _is_telling(features: Features, situation: Situation) -> bool:
    """Return whether a path cue is reason enough. A rule is for changing a file, which a question does not lead to."""
    if not situation.prompts:
        return True
    is_idle = features.kind == "rule" and not situation.edits and prompts.only_asks(_request(situation))
    return features.rivals <= _FEW_RIVALS and not is_idle


def _is_tied_to_the_task(features: Features, situation: Situation) -> bool:
    """Return whether an entry that no cue ties to this action is more than a word shared with its path or command."""
    if features.path:
        return False  # it is about another file of the task
    return situation.edits or not features.has_when or features.request_overlap > 0.5


def _request(situation: Situation) -> str:
    if situation.is_action:
        return prompts.latest_request(situation.prompts)
    return prompts.error_lines(situation.text) if situation.moment == "failure" else situation.text


def _unfitted(features: Features, situation: Situation) -> float:
    """Return the log-odds for what the labelled sessions have too little of: failures and very large memories."""
    odds = 0.0
    if situation.moment == "failure":
        odds += min(features.phrases, 3) + (0 if features.kind == "gotcha" else -2.5)
    if not (features.path or features.command):
        # Among thousands, some entries resemble any request by chance.
        odds -= _CROWDING * math.log(max(features.pool_size / SMALL_POOL, 1))
    return odds


def _why(runtime: Runtime | None, features: Features) -> str:
    """Return why the entry fits, in a few words. With a runtime it reads the entry, to quote its nearest cue."""
    reasons = []
    if features.cue:
        reasons.append(f"matches `{features.cue}`")
    elif features.path or features.command:
        reasons.append("matched an earlier action")
    if features.nearest_when is not None and (features.closest >= 0.3 or features.cue_coverage >= 0.3):
        entry = runtime and runtime.store.entries.find(features.entry)
        cues = entry.when[features.nearest_when :] if entry else []
        reasons.append(f'near the situation "{cues[0][:80]}"' if cues else "near one of its situations")
    elif features.closest >= 0.3:
        reasons.append("near in meaning")
    if features.words >= 0.5:
        reasons.append("shares rare words")
    return ", ".join(reasons) or "little in common"
