"""Whether a rule's rate of breaches differs between two periods by more than its sessions differ among themselves."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

Trend = Literal["fell", "rose", "unclear", "too thin"]

FEWEST_SESSIONS = 5  # with a chance to break it, in each period
_FEWEST_BROKEN = 3  # sessions, in both together
_DEVIATIONS = 1.96  # which chance alone passes one time in twenty


class Tally(NamedTuple):
    """One session, within one period."""

    breaches: int
    chances: int


def trend(before: Sequence[Tally], after: Sequence[Tally]) -> Trend:
    """Test whole sessions, as the breaches of one come in runs: a permutation test, in its normal approximation."""
    both = [*before, *after]
    if min(len(before), len(after)) < FEWEST_SESSIONS or sum(bool(each.breaches) for each in both) < _FEWEST_BROKEN:
        return "too thin"
    rate = sum(each.breaches for each in both) / sum(each.chances for each in both)
    excess = [each.breaches - rate * each.chances for each in both]
    share = len(before) * len(after) / (len(both) * (len(both) - 1))
    deviation, shift = math.sqrt(share * sum(each * each for each in excess)), sum(excess[len(before) :])
    if math.isclose(deviation, 0, abs_tol=1e-9) or abs(shift) < _DEVIATIONS * deviation:
        return "unclear"
    return "fell" if shift < 0 else "rose"
