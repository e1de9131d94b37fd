import pytest

from scripts import reference
from toldonce import Memory
from toldonce.operations import registry

RERUN = "Run `python scripts/reference.py`."


@pytest.fixture(scope="module")
def released():
    return set(reference.SNAPSHOT.read_text(encoding="utf-8").splitlines())


def test_nothing_public_was_taken_away(released):
    assert released - reference.surface() == set()


def test_all_that_is_public_is_in_the_snapshot(released):
    assert reference.surface() - released == set(), RERUN


def test_the_reference_is_current():
    assert reference.REFERENCE.read_text(encoding="utf-8") == reference.reference(), RERUN


def test_each_operation_is_a_method():
    assert {each.name for each in registry.every()} <= {name.rstrip("_") for name in vars(Memory)}
