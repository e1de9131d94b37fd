"""A run's figures."""

from dataclasses import dataclass
from statistics import fmean

from toldonce.experiments.design import Design, Trial
from toldonce.experiments.rates import Estimate, difference, rate
from toldonce.experiments.runs import Run
from toldonce.experiments.subject import Setup
from toldonce.text.display import counted, printable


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
            first, *others = (_shown(arm.rates.get(outcome), "") for outcome in outcomes)
            costs = [f"{arm.steps:.1f}", f"{arm.tokens:,.0f}"]
            rows.append([arm.condition, str(arm.trials), first, _shown(arm.change, "+"), *others, *costs])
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
    by_case = [found for case in design.cases if (found := [trial for trial in usable if trial.case == case])]
    rates = {name: rate([list(map(scored, case)) for case in by_case]) for name, scored in design.outcomes.items()}
    first = next(iter(rates))
    change = difference(rates[first], baseline.rates[first]) if baseline and baseline.rates else None
    steps, tokens = fmean(len(trial.actions) for trial in usable), fmean(trial.tokens for trial in usable)
    return Arm(condition, len(usable), len(trials) - len(usable), rates, change, steps, tokens)


def _shown(estimate: Estimate | None, sign: str) -> str:
    if estimate is None:
        return "-"
    return f"{estimate.value:{sign}.0%} [{estimate.low * 100:{sign}.0f}, {estimate.high * 100:{sign}.0f}]"
