"""The comparison of results lets additions pass, and nothing else."""

import pytest

from tests.docs.shapes import breaks, shape_of

HIT = {"name": "a", "score": 0.5, "why": None}
RESULT = {"count": 1, "hits": [HIT], "tags": ["a"]}


@pytest.mark.parametrize("change", [{"new": 1}, {"tags": []}, {"hits": [HIT | {"score": 1, "why": "now given"}]}])
def test_an_addition_is_no_break(change):
    assert breaks(shape_of(RESULT), RESULT | change) == []


@pytest.mark.parametrize(
    "change",
    [
        *({"count": value} for value in ("1", 1.5, True, None)),
        *({"tags": value} for value in ("a", [1])),
        *({"hits": value} for value in ([], ["a"], [{"name": "a", "score": 0.5}], [HIT, HIT | {"score": "high"}])),
    ],
)
def test_a_lost_key_or_another_type_is_a_break(change):
    assert len(breaks(shape_of(RESULT), RESULT | change)) == 1
