from random import Random

import pytest

from toldonce.experiments.report import difference, rate


def test_independent_trials_get_wilsons_interval():
    estimate = rate([[True]] * 8 + [[False]] * 2)
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)


def test_repeating_the_same_answer_adds_no_confidence():
    assert rate([[True] * 50] * 8 + [[False] * 50] * 2) == rate([[True]] * 8 + [[False]] * 2)


@pytest.mark.parametrize("likeness", [0.3, 30])
def test_intervals_cover_the_truth_whether_cases_differ_or_not(likeness):
    random = Random(0)

    def drawn():
        chances = [random.betavariate(likeness, likeness * 3) for _ in range(10)]
        return rate([[random.random() < chance for _ in range(5)] for chance in chances])

    pairs = [(drawn(), drawn()) for _ in range(500)]
    assert sum(one.low <= 0.25 <= one.high for one, _ in pairs) / 500 >= 0.92
    assert sum(change.low <= 0 <= change.high for change in (difference(*pair) for pair in pairs)) / 500 >= 0.93
