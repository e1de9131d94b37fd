"""Which written entries bear on a situation: evidence is weighed into log-odds, and each moment has its bar.

The weights are a logistic fit; docs/benchmarks/delivery.md says on what, and how to check a change.
"""

import math
from collections.abc import Set
from typing import NamedTuple

from toldonce.delivery import prompts
from toldonce.delivery.features import SMALL_SHELF, Features, gather
from toldonce.delivery.situation import Judgement, Situation
from toldonce.model.entry import WRITTEN_KINDS
from toldonce.runtime import Runtime


class _Weights(NamedTuple):
    base: float
    meaning: float
    words: float
    written: float
    cover: float
    lead: float
    length: float
    cannot_match: float  # an entry with no path or command cue will never get that evidence


# By whether the entry has `when` cues, and whether vectors could be compared.
_WEIGHTS = {
    (True, True): _Weights(0.9, 10.2, 1.1, 0.35, 1.9, 2.9, -0.86, 0.6),
    (True, False): _Weights(1.8, 0.0, 1.65, 0.15, 4.1, 3.5, -0.96, 0.7),
    (False, True): _Weights(1.9, 6.5, 1.7, 0.5, 0.0, 0.0, -1.04, 0.0),
    (False, False): _Weights(3.2, 0.0, 2.1, 0.3, 0.0, 0.0, -1.27, 0.0),
}
_PATH, _COMMAND = 2.15, 3.7
# A task is about few entries, so they compete: with each other, and with the chance that none applies.
_RIVALRY, _RANK, _NONE_APPLIES = 0.35, 0.25, 3.0

# Strict at a prompt, which may be a mere question, and lower once the agent changes things.
_BAR_AT_A_CHANGE, _BAR_AT_A_REQUEST, _BAR_AT_A_FAILURE, _BAR_OF_A_RULE_AT_A_QUESTION = 0.8, 1.2, 2.0, 3.0
_ALL_BUT_QUOTED = 0.75  # a cosine that is over every bar
_HANDFUL = 5
_FEW_ENTRIES, _FEW_RIVALS, _SURE_MATCHES = 12, 8, 1
_USUAL_ACTIONS = 8


def judge(runtime: Runtime, situation: Situation, seen: Set[str], *, explain: bool = False) -> list[Judgement]:
    """Best first, without the `seen`. Only those that speak, unless `explain` also asks for the near misses."""
    request = _request(situation)
    if not situation.is_action and not prompts.has_substance(request):
        return []
    if situation.moment == "prompt" and not explain:
        situation.trail.clear()
    found = runtime.index.consult(
        lambda lookup: gather(runtime, lookup, situation, request), situation.projects, WRITTEN_KINDS
    )
    scored = _scored(found, situation)
    sure = _sure_matches([each for _, each in scored], situation, request)
    asks = situation.moment != "hand_back" and prompts.only_asks(request)
    changes = situation.edits or (situation.moment == "command" and not prompts.only_looks(situation.command or ""))
    judged: list[Judgement] = []
    for score, each in scored:
        is_over = score > _bar(each, situation, changes=changes, asks=asks) or each.closest > _ALL_BUT_QUOTED
        speaks = each.entry in sure or (is_over and _is_grounded(each, situation))
        if each.entry not in seen and (speaks or explain):
            judged.append(
                Judgement(each.entry, score, speaks, _why(runtime if len(judged) < 3 and not each.cue else None, each))
            )
    return judged


def _request(situation: Situation) -> str:
    if situation.is_action:
        return prompts.latest_request(situation.prompts)
    return prompts.error_lines(situation.text) if situation.moment == "failure" else situation.text


def _scored(found: list[Features], situation: Situation) -> list[tuple[float, Features]]:
    """Best first. An entry competes only with those from pools no larger than its own."""
    odds = sorted(((_log_odds(each, situation), each) for each in found), key=lambda pair: -pair[0])
    scored = []
    for size in {each.among for each in found}:
        field = [pair for pair in odds if pair[1].among <= size]
        total = math.log(math.exp(_NONE_APPLIES) + sum([math.exp(min(own, 50)) for own, _ in field]))
        scored += [
            (own - _RIVALRY * total - _RANK * math.log(rank), each)
            for rank, (own, each) in enumerate(field, 1)
            if each.among == size
        ]
    return sorted(scored, key=lambda pair: -pair[0])


def _log_odds(each: Features, situation: Situation) -> float:
    weights = _WEIGHTS[each.has_when, each.meaning is not None]
    odds = (
        weights.base
        + weights.meaning * (each.meaning or 0)
        + weights.words * each.words
        + weights.written * each.written
        + weights.cover * each.cover
        + weights.lead * each.lead
        + weights.length * each.length
        + weights.cannot_match * (not each.can_match)
    )
    if situation.moment == "failure":
        # The command was weighed when it was proposed. What counts now is the error, best of all word for word.
        odds += each.command + min(each.phrases, 3) + (1 if each.kind == "gotcha" else -1)
    else:
        odds += _PATH * each.path + _COMMAND * each.command
    return odds - (0.25 if each.has_when else 0.55) * _crowding(each)


def _crowding(each: Features) -> float:
    """Among many entries some resemble any request by chance. A matching cue is no such chance."""
    return 0.0 if each.path or each.command else math.log(max(each.among / SMALL_SHELF, 1))


def _bar(each: Features, situation: Situation, *, changes: bool, asks: bool) -> float:
    if situation.moment == "failure":
        return _BAR_AT_A_FAILURE
    if each.cue:
        return _BAR_AT_A_CHANGE
    # Every action is one more chance for a weak match, so the bar creeps up over a long task.
    creep = 0.3 * math.log(max(situation.trail.get("actions", 0) / _USUAL_ACTIONS, 1)) if situation.is_action else 0
    if changes:
        return _BAR_AT_A_CHANGE + creep
    # A question is the very moment for a decision or a fact, but seldom for a rule.
    bar = _BAR_OF_A_RULE_AT_A_QUESTION if asks and each.kind == "rule" else _BAR_AT_A_REQUEST
    if not each.has_when and not asks and situation.moment == "prompt" and each.asked < 0.5:
        bar += 1  # with no cue and no telling word in common, it is only a likeness of tone
    if not asks and each.among <= SMALL_SHELF:
        # "Run the tests" has few words to share, but an entry may hold them all; or a prompt may spell out a cue.
        bar -= max(each.answers**2, 1.5 * each.cover if situation.moment == "prompt" and each.asked > 1 else 0)
    return bar + creep + 0.3 * _crowding(each)


def _is_grounded(each: Features, situation: Situation) -> bool:
    """Words of a path or a command are no ground by themselves when the entry's own cues do not match it."""
    if each.path or each.command or each.phrases or max(each.asked, each.written) >= 1.5:
        return True
    if not situation.is_action:
        if each.meaning is None:
            return each.asked > 0.5 or each.cover > 0.4
        # Among more than a handful of entries, some cue is near any request by its verb alone.
        may_be_chance = each.asked <= 0.5 and each.among > _HANDFUL
        return each.cover > 0.6 or each.closest >= (0.5 if may_be_chance else 0.25)
    return each.closest >= 0.15 or each.asked > 0.5 or (not each.can_match and each.words >= 1.5)


def _sure_matches(ranked: list[Features], situation: Situation, request: str) -> set[str]:
    """A cue is its writer's word that the entry applies here, so the best matches speak whatever the request."""
    matches = [each for each in ranked if each.cue and situation.is_action]
    return {
        each.entry
        for place, each in enumerate(matches)
        if each.among <= _FEW_ENTRIES or (each.rivals <= _FEW_RIVALS and (place < _SURE_MATCHES or not request))
    }


def _why(runtime: Runtime | None, each: Features) -> str:
    """With a runtime it reads the entry, to quote the nearest `when` cue."""
    reasons = []
    if each.cue:
        reasons.append(f"matches `{each.cue}`")
    elif each.path or each.command:
        reasons.append("matched an earlier action")
    if each.nearest_when is not None and (each.closest >= 0.3 or each.cover >= 0.3):
        entry = runtime and runtime.store.entries.find(each.entry)
        cues = entry.when[each.nearest_when :] if entry else []
        reasons.append(f'near the situation "{cues[0][:80]}"' if cues else "near one of its situations")
    elif each.closest >= 0.3:
        reasons.append("near in meaning")
    if each.words >= 0.5:
        reasons.append("shares rare words")
    return ", ".join(reasons) or "little in common"
