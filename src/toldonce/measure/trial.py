"""The trial: deliveries are withheld from a random half of sessions, and the halves are compared.

The session is what was randomised, so it is also the unit of every interval. Repeated corrections are the
outcome to go by: among several 95% intervals, one misleads more often than 1 time in 20.
"""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from toldonce.measure.observations import Observations, Occurrence
from toldonce.model import times
from toldonce.model.session import conversation_of
from toldonce.store.store import Store
from toldonce.text.display import counted

_FEWEST_SESSIONS = 15  # in each half
_FEWEST_EVENTS = 10
TrialFinding = Literal["helps", "harms", "no difference shown", "too thin"]


@dataclass(frozen=True)
class Effect:
    """Means per session. `told` is with deliveries; `low` to `high` is the 95% interval of told minus withheld."""

    finding: TrialFinding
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


@dataclass(frozen=True)
class TrialResult:
    running: bool
    told_sessions: int
    withheld_sessions: int
    effects: dict[str, Effect]

    def lines(self) -> list[str]:
        state, served = "running" if self.running else "ended", counted(self.told_sessions, "session")
        lines = [f"Trial ({state}): {served} with deliveries, {self.withheld_sessions} without."]
        lines += [f"  {name.replace('_', ' ')} a session: {effect.render()}" for name, effect in self.effects.items()]
        if any(effect.finding == "too thin" for effect in self.effects.values()):
            lines.append(
                f"  The data is too thin below {_FEWEST_SESSIONS} sessions a half and {_FEWEST_EVENTS} events."
            )
        return lines


def switch_trial(store: Store, *, on: bool) -> None:
    """Start or end a trial. The start and end of each are kept, to tell which sessions took part."""
    with store.transaction():
        started = store.flags.get("trial")
        if on and not started:
            store.flags.set("trial", times.now())
        elif started and not on:
            store.flags.set("past_trials", [*(store.flags.get("past_trials") or []), [started, times.now()]])
            store.flags.set("trial", None)


def trial_result(store: Store, observed: Observations) -> TrialResult | None:
    """Compare the halves of all trials so far. Returns None if there was none."""
    running_since, periods = store.flags.get("trial"), store.flags.get("past_trials") or []
    if running_since:
        periods.append([str(running_since), times.now()])
    if not periods:
        return None
    drawn = [session for session in observed.sessions if any(start <= session.started <= end for start, end in periods)]
    served = [conversation_of(session.key) for session in drawn if not session.withheld]
    withheld = [conversation_of(session.key) for session in drawn if session.withheld]

    def effect_on(events: list[Occurrence]) -> Effect:
        counts = Counter(event.conversation for event in events)
        return estimate_effect([counts[session] for session in served], [counts[session] for session in withheld])

    corrections = [occurrence for occurrence in observed.occurrences if occurrence.kind == "correction"]
    failures = [occurrence for occurrence in observed.occurrences if occurrence.kind == "failure"]
    effects = {
        "repeated_corrections": effect_on([correction for correction in corrections if correction.is_repeat]),
        "corrections": effect_on(corrections),
        "repeated_failures": effect_on([failure for failure in failures if failure.is_repeat]),
    }
    return TrialResult(bool(running_since), len(served), len(withheld), effects)


def estimate_effect(served: Sequence[int], withheld: Sequence[int]) -> Effect:
    """Return the effect of deliveries by Welch's t interval, from a count of bad events for each session."""
    if not (served and withheld):
        return Effect("too thin")
    served_mean, withheld_mean = statistics.fmean(served), statistics.fmean(withheld)
    smaller_half = min(len(served), len(withheld))
    if smaller_half < _FEWEST_SESSIONS or sum(served) + sum(withheld) < _FEWEST_EVENTS:
        return Effect("too thin", round(served_mean, 3), round(withheld_mean, 3))
    standard_error = math.sqrt(sum(statistics.variance(half) / len(half) for half in (served, withheld)))
    # Student's 97.5% point, for the cautious number of degrees of freedom.
    freedom = smaller_half - 1
    margin = (1.96 + 2.37 / freedom + 2.82 / freedom**2) * standard_error
    difference = served_mean - withheld_mean
    finding: TrialFinding = "no difference shown"
    if abs(difference) > margin:
        finding = "helps" if difference < 0 else "harms"
    figures = (served_mean, withheld_mean, difference, difference - margin, difference + margin)
    return Effect(finding, *(round(figure, 3) for figure in figures))
