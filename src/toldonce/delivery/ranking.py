"""Ranking written entries for a situation: features are weighed into log-odds, and each moment has a threshold.

The weights are a logistic fit; docs/benchmarks/delivery.md says on what, and how to check a change.
"""

import math
from collections.abc import Set
from typing import NamedTuple

from toldonce.calls.hook_context import Ranked
from toldonce.delivery import prompts
from toldonce.delivery.features import SMALL_POOL, Features, features_of
from toldonce.delivery.situation import Situation
from toldonce.model.entry import WRITTEN_KINDS
from toldonce.runtime import Runtime


class _Weights(NamedTuple):
    base: float
    meaning: float
    words: float
    edit_overlap: float
    cue_coverage: float
    verb_match: float
    length: float
    cannot_match: float  # an entry with no path or command cue can never gain from one


# By whether the entry has `when` cues, and whether vectors could be compared.
_WEIGHTS = {
    (True, True): _Weights(0.9, 10.2, 1.1, 0.35, 1.9, 2.9, -0.86, 0.6),
    (True, False): _Weights(1.8, 0.0, 1.65, 0.15, 4.1, 3.5, -0.96, 0.7),
    (False, True): _Weights(1.9, 6.5, 1.7, 0.5, 0.0, 0.0, -1.04, 0.0),
    (False, False): _Weights(3.2, 0.0, 2.1, 0.3, 0.0, 0.0, -1.27, 0.0),
}
_PATH_WEIGHT, _COMMAND_WEIGHT = 2.15, 3.7
# A task is about few entries, so they compete: with each other, and with the chance that none applies.
_COMPETITION_WEIGHT, _RANK_WEIGHT, _NONE_APPLIES = 0.35, 0.25, 3.0

# Strict at a prompt, which may be a mere question, and lower once the agent changes things.
_THRESHOLD_AT_A_CHANGE = 0.8
_THRESHOLD_AT_A_REQUEST = 1.2
_THRESHOLD_AT_A_FAILURE = 2.0
_THRESHOLD_OF_A_RULE_AT_A_QUESTION = 3.0
_NEAR_VERBATIM_COSINE = 0.75  # a cosine that is over every threshold
_TINY_POOL = 5
_FEW_ENTRIES, _FEW_RIVALS, _CUE_MATCHES_SHOWN = 12, 8, 1
_USUAL_ACTIONS = 8


def rank(runtime: Runtime, situation: Situation, seen: Set[str], *, explain: bool = False) -> list[Ranked]:
    """Return the entries over the threshold that are not `seen`, best first. `explain` returns every candidate."""
    request = _request(situation)
    if not situation.is_action and not prompts.has_substance(request):
        return []
    if situation.moment == "prompt":
        situation.trail.clear()
    found = runtime.index.consult(
        lambda reader: features_of(runtime, reader, situation, request), situation.projects, WRITTEN_KINDS
    )
    scored = _scored(found, situation)
    sure = _best_cue_matches([features for _, features in scored], situation, request)
    asks = situation.moment != "hand_back" and prompts.only_asks(request)
    changes = situation.edits or (situation.moment == "command" and not prompts.only_looks(situation.command or ""))
    ranked: list[Ranked] = []
    for score, features in scored:
        is_over = (
            score > _threshold(features, situation, changes=changes, asks=asks)
            or features.closest > _NEAR_VERBATIM_COSINE
        )
        above_threshold = features.entry in sure or (is_over and _is_more_than_chance(features, situation))
        if explain or (above_threshold and features.entry not in seen):
            ranked.append(
                Ranked(
                    features.entry,
                    score,
                    above_threshold,
                    _why(runtime if len(ranked) < 3 and not features.cue else None, features),
                )
            )
    return ranked


def _request(situation: Situation) -> str:
    if situation.is_action:
        return prompts.latest_request(situation.prompts)
    return prompts.error_lines(situation.text) if situation.moment == "failure" else situation.text


def _scored(found: list[Features], situation: Situation) -> list[tuple[float, Features]]:
    """Return the scores, best first. An entry competes only with those from pools no larger than its own."""
    odds = sorted(((_log_odds(features, situation), features) for features in found), key=lambda pair: -pair[0])
    scored = []
    for size in {features.pool_size for features in found}:
        rivals = [pair for pair in odds if pair[1].pool_size <= size]
        total = math.log(math.exp(_NONE_APPLIES) + sum([math.exp(min(own, 50)) for own, _ in rivals]))
        scored += [
            (own - _COMPETITION_WEIGHT * total - _RANK_WEIGHT * math.log(rank), features)
            for rank, (own, features) in enumerate(rivals, 1)
            if features.pool_size == size
        ]
    return sorted(scored, key=lambda pair: -pair[0])


def _log_odds(features: Features, situation: Situation) -> float:
    weights = _WEIGHTS[features.has_when, features.meaning is not None]
    odds = (
        weights.base
        + weights.meaning * (features.meaning or 0)
        + weights.words * features.words
        + weights.edit_overlap * features.edit_overlap
        + weights.cue_coverage * features.cue_coverage
        + weights.verb_match * features.verb_match
        + weights.length * features.length
        + weights.cannot_match * (not features.can_match)
    )
    if situation.moment == "failure":
        # The command was weighed when it was proposed. What counts now is the error, best of all word for word.
        odds += features.command + min(features.phrases, 3) + (1 if features.kind == "gotcha" else -1)
    else:
        odds += _PATH_WEIGHT * features.path + _COMMAND_WEIGHT * features.command
    return odds - (0.25 if features.has_when else 0.55) * _crowding(features)


def _crowding(features: Features) -> float:
    """Return the penalty for a large pool, where some entries resemble any request by chance. A cue is spared it."""
    return 0.0 if features.path or features.command else math.log(max(features.pool_size / SMALL_POOL, 1))


def _threshold(features: Features, situation: Situation, *, changes: bool, asks: bool) -> float:
    if situation.moment == "failure":
        return _THRESHOLD_AT_A_FAILURE
    if features.cue:
        return _THRESHOLD_AT_A_CHANGE
    # Every action is one more chance for a weak match, so the threshold creeps up over a long task.
    creep = 0.3 * math.log(max(situation.trail.actions / _USUAL_ACTIONS, 1)) if situation.is_action else 0
    if changes:
        return _THRESHOLD_AT_A_CHANGE + creep
    # A question is the very moment for a decision or a fact, but seldom for a rule.
    threshold = _THRESHOLD_OF_A_RULE_AT_A_QUESTION if asks and features.kind == "rule" else _THRESHOLD_AT_A_REQUEST
    if not features.has_when and not asks and situation.moment == "prompt" and features.request_overlap < 0.5:
        threshold += 1  # with no cue and no telling word in common, it is only a similar tone
    if not asks and features.pool_size <= SMALL_POOL:
        # "Run the tests" has few words to share, but an entry may hold them all; or a prompt may spell out a cue.
        threshold -= max(
            features.request_coverage**2,
            1.5 * features.cue_coverage if situation.moment == "prompt" and features.request_overlap > 1 else 0,
        )
    return threshold + creep + 0.3 * _crowding(features)


def _is_more_than_chance(features: Features, situation: Situation) -> bool:
    """Return whether more than chance ties the entry to the moment. The mere words of a path or command do not."""
    if (
        features.path
        or features.command
        or features.phrases
        or max(features.request_overlap, features.edit_overlap) >= 1.5
    ):
        return True
    if not situation.is_action:
        if features.meaning is None:
            return features.request_overlap > 0.5 or features.cue_coverage > 0.4
        # Among more than a handful of entries, some cue is near any request by its verb alone.
        may_be_chance = features.request_overlap <= 0.5 and features.pool_size > _TINY_POOL
        return features.cue_coverage > 0.6 or features.closest >= (0.5 if may_be_chance else 0.25)
    return (
        features.closest >= 0.15 or features.request_overlap > 0.5 or (not features.can_match and features.words >= 1.5)
    )


def _best_cue_matches(ranked: list[Features], situation: Situation, request: str) -> set[str]:
    """Return the best matches of a path or command cue, which are shown whatever their score."""
    matches = [features for features in ranked if features.cue and situation.is_action]
    return {
        features.entry
        for place, features in enumerate(matches)
        if features.pool_size <= _FEW_ENTRIES
        or (features.rivals <= _FEW_RIVALS and (place < _CUE_MATCHES_SHOWN or not request))
    }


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
