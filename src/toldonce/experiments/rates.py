"""Rates and their differences, with 95% intervals that allow for samples of one case being alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, sqrt

_Z = 1.959964


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def rate(cases: Sequence[Sequence[bool]]) -> Estimate:
    """Wilson's interval, on the number of independent trials that these are worth. Each case has at least one."""
    trials = sum(map(len, cases))
    share = sum(map(sum, cases)) / trials
    worth = _worth(cases, trials, share)
    centre = (share + _Z**2 / (2 * worth)) / (1 + _Z**2 / worth)
    reach = _Z * sqrt(share * (1 - share) / worth + _Z**2 / (4 * worth**2)) / (1 + _Z**2 / worth)
    return Estimate(share, max(0.0, min(share, centre - reach)), min(1.0, max(share, centre + reach)))


def difference(treated: Estimate, baseline: Estimate) -> Estimate:
    """Newcombe's interval. It ignores that both saw the same cases, so it errs on the wide side."""
    change = treated.value - baseline.value
    below = hypot(treated.value - treated.low, baseline.high - baseline.value)
    above = hypot(treated.high - treated.value, baseline.value - baseline.low)
    return Estimate(change, change - below, change + above)


def _worth(cases: Sequence[Sequence[bool]], trials: int, share: float) -> float:
    """Between the number of cases, when a case's samples all agree, and the number of trials."""
    count = len(cases)
    if count == 1 or share in (0, 1):
        return count
    variance = sum((sum(case) - share * len(case)) ** 2 for case in cases) / trials**2 * count / (count - 1)
    # The variance is itself estimated from few cases, so it is widened as by Student's t.
    widening = (1 + (_Z**2 + 1) / (4 * (count - 1))) ** 2
    return max(count, min(trials, share * (1 - share) / (variance * widening))) if variance else trials
