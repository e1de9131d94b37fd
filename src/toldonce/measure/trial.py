"""The trial: deliveries are withheld from a random half of sessions, and the halves are compared.

The session is what was randomised, so it is also the unit of every interval.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from toldonce.model import times
from toldonce.store.store import Store

FEWEST_SESSIONS = 15  # in each half
FEWEST_EVENTS = 10
Finding = Literal["helps", "harms", "no difference shown", "too thin"]


@dataclass(frozen=True)
class Effect:
    """Means per session. `difference` is told minus withheld, and `low` to `high` its 95% confidence interval."""

    finding: Finding
    told: float | None = None
    withheld: float | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None

    def render(self) -> str:
        means = "" if self.told is None else f"{self.told:.2f} with deliveries, {self.withheld:.2f} without; "
        if self.difference is None:
            return f"{means}too little data to say"
        interval = f"95% confidence interval {self.low:+.2f} to {self.high:+.2f}"
        return f"{means}difference {self.difference:+.2f} ({interval}): {self.finding}"


def effect(told: Sequence[int], withheld: Sequence[int]) -> Effect:
    """From a count of bad events for each session, by Welch's t interval."""
    if not (told and withheld):
        return Effect("too thin")
    means = [statistics.fmean(half) for half in (told, withheld)]
    if min(len(told), len(withheld)) < FEWEST_SESSIONS or sum(told) + sum(withheld) < FEWEST_EVENTS:
        return Effect("too thin", round(means[0], 3), round(means[1], 3))
    error = math.sqrt(sum(statistics.variance(half) / len(half) for half in (told, withheld)))
    # Student's 97.5% point, for the cautious number of degrees of freedom.
    freedom = min(len(told), len(withheld)) - 1
    margin = (1.96 + 2.37 / freedom + 2.82 / freedom**2) * error
    difference = means[0] - means[1]
    finding: Finding = "helps" if difference < -margin else "harms" if difference > margin else "no difference shown"
    return Effect(finding, *(round(each, 3) for each in (*means, difference, difference - margin, difference + margin)))


def periods(store: Store) -> list[list[str]]:
    """The start and end of each trial. One that is running ends in the far future."""
    running = store.flags.get("trial")
    return [*(store.flags.get("past_trials") or []), *([[str(running), "9"]] if running else [])]


def switch(store: Store, on: bool) -> None:
    with store.transaction():
        running = store.flags.get("trial")
        if on and not running:
            store.flags.set("trial", times.now())
        elif running and not on:
            store.flags.set("past_trials", [*periods(store)[:-1], [running, times.now()]])
            store.flags.set("trial", None)
