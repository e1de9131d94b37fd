"""Simulate trials, to see how often `measure` finds a planted effect, and one where there is none.

    python -m bench.trial [--trials N]

Sessions differ widely in length, so their counts are more spread out than Poisson counts.
"""

import argparse
import math
import random

from toldonce.measure.trial import Effect, estimate_effect

REPEATS_A_SESSION = 0.6  # without deliveries


def simulate(chance: random.Random, sessions: int, reduction: float) -> Effect:
    """Return the finding of one trial, in which deliveries prevent the share `reduction` of repeated corrections."""
    served, withheld = [], []
    for _ in range(sessions):
        is_served = chance.random() < 0.5
        rate = chance.gammavariate(1.5, REPEATS_A_SESSION / 1.5) * (1 - reduction * is_served)
        count, product = 0, chance.random()
        while product > math.exp(-rate):
            count, product = count + 1, product * chance.random()
        (served if is_served else withheld).append(count)
    return estimate_effect(served, withheld)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=2000)
    trials, chance = parser.parse_args().trials, random.Random(1)
    print("sessions  planted  helps  harms  too thin  interval holds the truth")
    for sessions in (20, 60, 200, 500):
        for reduction in (0, 0.3, 0.6):
            found = [simulate(chance, sessions, reduction) for _ in range(trials)]
            shares = [
                sum(effect.finding == name for effect in found) / trials for name in ("helps", "harms", "too thin")
            ]
            held = [
                effect.low <= -reduction * REPEATS_A_SESSION <= effect.high
                for effect in found
                if effect.low is not None
            ]
            coverage = f"{sum(held) / len(held):.3f}" if held else "-"
            print(f"{sessions:8}  {reduction:7.0%}  {shares[0]:5.3f}  {shares[1]:5.3f}  {shares[2]:8.3f}  {coverage}")


if __name__ == "__main__":
    main()
