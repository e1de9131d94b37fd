"""Predictions are settled by what users type and agents run, and decide what becomes of their lesson."""

import json

import pytest

from tests.lessons.history import (
    BANNER,
    CORRECTION,
    REQUEST,
    SIMILAR_REQUEST,
    chat,
    claude_memory_folder,
    correct,
    entries,
    fail,
    let_pass,
    work_for,
)
from tests.support import Agent, names_in

OPEN, CAME_TRUE, DID_NOT = [None], [True], [False]


@pytest.fixture
def outcomes(memory):
    """Sleeps, and returns how each prediction has come out."""

    def after_sleep():
        memory.call("sleep")
        counts = memory.call("measure").predictions
        return DID_NOT * counts["did_not"] + CAME_TRUE * counts["came_true"] + OPEN * counts["open"]

    return after_sleep


def test_a_delivery_does_not_make_a_prediction_true(runtime, project, outcomes, monkeypatch):
    correct(runtime, project)
    assert outcomes() == OPEN
    later = Agent(runtime, project)
    later.prompt("show the invoices")

    assert CORRECTION in later.propose("pip download wheel")
    assert outcomes() == OPEN
    let_pass(monkeypatch, 15)
    assert outcomes() == DID_NOT


def test_the_same_request_makes_it_true_with_no_delivery(runtime, project, memory, outcomes):
    correct(runtime, project)
    assert outcomes() == OPEN

    chat(memory, project, SIMILAR_REQUEST, "Done.")

    assert outcomes() == CAME_TRUE
    assert runtime.store.sessions.delivered(entry=entries(runtime, "lesson")[0].id) == []


def test_the_same_correction_makes_it_true_and_is_predicted_again(runtime, project, outcomes):
    correct(runtime, project)
    assert outcomes() == OPEN

    correct(runtime, project, "get the thumbnails script working")

    assert outcomes() == CAME_TRUE + OPEN


@pytest.mark.parametrize(
    ("command", "outcome"),
    [("python check.py | tail", CAME_TRUE), ("PYTHONPATH=src python check.py", CAME_TRUE), ("python other.py", OPEN)],
)
def test_trying_the_job_again_makes_it_true_for_a_failure(runtime, project, memory, outcomes, command, outcome):
    fail(runtime, project), fail(runtime, project)
    assert outcomes() == OPEN
    call = {"id": "1", "type": "function", "function": {"name": "bash", "arguments": json.dumps({"command": command})}}
    messages = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "content": "fine"}]
    (log := project.parent / "log.json").write_text(json.dumps(messages))

    assert memory.call("ingest", chat=[str(log)]).new["command"] == 1
    assert outcomes() == outcome


def test_neither_the_past_nor_the_session_that_taught_it_settles_one(runtime, project, memory, outcomes, monkeypatch):
    first = correct(runtime, project)
    assert outcomes() == OPEN

    first.stop("It is installed with uv now.")
    first.prompt(REQUEST)
    chat(memory, project, REQUEST, "Done.", started="2025-03-01T12:00:00Z")
    let_pass(monkeypatch, 15)

    assert outcomes() == OPEN


def test_it_fails_after_ten_sessions_without_its_situation(runtime, project, memory, outcomes):
    correct(runtime, project)
    assert outcomes() == OPEN
    for number in range(9):
        chat(memory, project, f"show invoice {number}")
    assert outcomes() == OPEN

    chat(memory, project, "show the last invoice")

    assert outcomes() == DID_NOT


def test_after_a_failed_prediction_a_one_off_lesson_leaves_the_files(runtime, project, memory, user_home, monkeypatch):
    index = claude_memory_folder(user_home, project) / "MEMORY.md"
    correct(runtime, project), correct(runtime, project, *BANNER)
    memory.call("sleep")
    assert BANNER[-1] in index.read_text()

    let_pass(monkeypatch, 15)
    chat(memory, project, "show the invoices")
    memory.call("sleep")

    assert BANNER[-1] not in index.read_text() and CORRECTION in index.read_text()
    assert "only the lasting ones stay" in memory.call("morning").render()
    assert names_in(Agent(runtime, project).prompt(BANNER[0]))


@pytest.mark.parametrize(("request_", "is_kept"), [(BANNER[0], True), ("show the invoices", False)])
def test_a_lesson_that_came_true_fades_later(runtime, project, memory, monkeypatch, request_, is_kept):
    correct(runtime, project, *BANNER)
    memory.call("sleep")
    work_for(runtime, project, monkeypatch, days=12)
    chat(memory, project, request_, "Done.")

    work_for(runtime, project, monkeypatch, days=12)
    memory.call("sleep")

    assert bool(entries(runtime, "lesson")) is is_kept
