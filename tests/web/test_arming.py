"""Arming a check that `learn` left off, in the form and at a terminal."""

import pytest

from tests.learn.conftest import Past
from toldonce.cli import review

CHECK = {"never_run": ["git stash"]}


@pytest.fixture
def past(memory, project, user_home):
    past = Past(memory, project, user_home)
    session = past.begin().user("Never stash my changes.")
    for number in range(5):
        session.runs(f"git stash -m {number}")
    past.record(session)
    given = {"name": "keep", "text": "Never stash.", "quotes": ["Never stash my changes."], "checks": [CHECK]}
    past.answer(given, yes=False)
    assert not past.entry("keep").checks
    return past


def test_the_form_offers_it(past, visitor):
    assert 'name="arm"' in visitor.get("review/1/edit")
    visitor.post("review/1/edit", arm="yes")
    assert past.entry("keep").checks == [CHECK] and 'name="arm"' not in visitor.get("review/1/edit")


def test_the_terminal_offers_it(past, runtime, project, monkeypatch):
    keys = iter("eaq")
    monkeypatch.setattr("builtins.input", lambda _: next(keys))
    review._Dialogue(review.Caller(runtime=runtime, folder=str(project)), past.proposals()).run()
    assert past.entry("keep").checks == [CHECK]
