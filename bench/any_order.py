"""The long run of the stateful test across features: `python -m bench.any_order [--runs N] [--steps N] [--seed N]`.

`tests/privacy/machine.py` plays remember, replace, undo, pause, ingest, compaction, sleep, purge, backup, restore,
export, import and sync in random order, in several projects. Each text carries a word of its own. After each step,
paused and purged words must be on no disk and in no reply, no project's words may reach another, and undo must return
the earlier state.
"""

import argparse
from collections import Counter

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.privacy.machine import WorkingLife


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--shrink", action="store_true", help="shorten a failing run, which takes minutes")
    options = parser.parse_args()
    operations: Counter[str] = Counter()

    class Counted(WorkingLife):
        def run(self, place: str, operation: str, /, **arguments: object) -> object:
            operations[operation] += 1
            return super().run(place, operation, **arguments)

    chosen = settings(
        max_examples=options.runs,
        stateful_step_count=options.steps,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate, *[Phase.shrink] * options.shrink],
    )
    run_state_machine_as_test(seed(options.seed)(Counted), settings=chosen)
    print("No invariant was broken by:", ", ".join(f"{count:,} {name}" for name, count in operations.most_common()))


if __name__ == "__main__":
    main()
