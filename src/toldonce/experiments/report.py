"""A run's figures: rates and their differences, with 95% intervals that allow for a case's samples being alike.

There is no correction for making several comparisons. A trial whose first answer is unusable is in no rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, sqrt
from statistics import fmean

from toldonce.experiments.design import Design, Trial
from toldonce.experiments.dialogue import Setup
from toldonce.experiments.runs import Run
from toldonce.text.display import counted, printable

_Z = 1.959964


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def rate(cases: Sequence[Sequence[bool]]) -> Estimate:
    """Return the share of true trials, with Wilson's interval on the effective sample size. No case may be empty."""
    trials = sum(map(len, cases))
    share = sum(map(sum, cases)) / trials
    size = _effective_sample_size(cases, trials, share)
    centre = (share + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    margin = _Z * sqrt(share * (1 - share) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    return Estimate(share, max(0.0, min(share, centre - margin)), min(1.0, max(share, centre + margin)))


def difference(treated: Estimate, baseline: Estimate) -> Estimate:
    """Return the difference with Newcombe's interval, which errs on the wide side: it ignores the shared cases."""
    change = treated.value - baseline.value
    below = hypot(treated.value - treated.low, baseline.high - baseline.value)
    above = hypot(treated.high - treated.value, baseline.value - baseline.low)
    return Estimate(change, change - below, change + above)


def _effective_sample_size(cases: Sequence[Sequence[bool]], trials: int, share: float) -> float:
    """Return a size between the number of cases, when a case's samples all agree, and the number of trials."""
    count = len(cases)
    if count == 1 or share in (0, 1):
        return count
    variance = sum((sum(case) - share * len(case)) ** 2 for case in cases) / trials**2 * count / (count - 1)
    # The variance is itself estimated from few cases, so it is widened as by Student's t.
    widening = (1 + (_Z**2 + 1) / (4 * (count - 1))) ** 2
    return max(count, min(trials, share * (1 - share) / (variance * widening))) if variance else trials


@dataclass(frozen=True)
class Arm:
    condition: str
    trials: int  # those with a usable answer; only they are in the rates
    unusable: int
    rates: dict[str, Estimate]
    change: Estimate | None  # of the first rate, against the baseline
    steps: float
    tokens: float


@dataclass(frozen=True)
class Report:
    run: str
    experiment: str
    question: str
    setup: Setup
    path: str
    arms: list[Arm]

    def render(self) -> str:
        lines = [self.question, f"{printable(self.setup.model)}, seed {self.setup.seed}, run {self.run}", ""]
        if outcomes := next((list(arm.rates) for arm in self.arms if arm.rates), []):
            lines += [*self._table(outcomes), "", "In brackets: 95% confidence intervals.", self._finding(outcomes[0])]
        if unusable := sum(arm.unusable for arm in self.arms):
            lines.append(
                f"{counted(unusable, 'answer')} could not be used, and no rate counts them. "
                "A higher --max-tokens may help, or the other way of --calls."
            )
        return "\n".join([*lines, f"Trials: {self.path}"])

    def _table(self, outcomes: list[str]) -> list[str]:
        rows = [
            ["condition", "trials", outcomes[0], f"against {self.arms[0].condition}", *outcomes[1:], "steps", "tokens"]
        ]
        for arm in self.arms:
            first, *others = (_formatted(arm.rates.get(outcome), "") for outcome in outcomes)
            costs = [f"{arm.steps:.1f}", f"{arm.tokens:,.0f}"]
            rows.append([arm.condition, str(arm.trials), first, _formatted(arm.change, "+"), *others, *costs])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]

    def _finding(self, outcome: str) -> str:
        baseline = self.arms[0].condition
        clear = [
            f"{'higher' if arm.change.value > 0 else 'lower'} with {arm.condition}"
            for arm in self.arms
            if arm.change and not arm.change.low <= 0 <= arm.change.high
        ]
        if clear:
            return f'Against {baseline}, the rate of "{outcome}" is {", ".join(clear)}.'
        return f"No condition differs clearly from {baseline}: these trials neither show an effect nor rule one out."


def report(run: Run) -> Report:
    arms: list[Arm] = []
    for condition in run.design.conditions:
        trials = [trial for trial in run.trials if trial.condition == condition]
        arms.append(_arm(run.design, condition, trials, arms[0] if arms else None))
    return Report(run.name, run.design.name, run.design.question, run.setup, str(run.path), arms)


def _arm(design: Design, condition: str, trials: list[Trial], baseline: Arm | None) -> Arm:
    usable = [trial for trial in trials if trial.is_usable]
    if not usable:
        return Arm(condition, 0, len(trials), {}, None, 0, 0)
    by_case = [[trial for trial in usable if trial.case == case] for case in design.cases]
    rates = {
        outcome: rate([list(map(holds_for, samples)) for samples in by_case if samples])
        for outcome, holds_for in design.outcomes.items()
    }
    first = next(iter(rates))
    change = difference(rates[first], baseline.rates[first]) if baseline and baseline.rates else None
    steps = fmean(len(trial.actions) for trial in usable)
    tokens = fmean(trial.tokens for trial in usable)
    return Arm(condition, len(usable), len(trials) - len(usable), rates, change, steps, tokens)


def _formatted(estimate: Estimate | None, sign: str) -> str:
    if estimate is None:
        return "-"
    return f"{estimate.value:{sign}.0%} [{estimate.low * 100:{sign}.0f}, {estimate.high * 100:{sign}.0f}]"
