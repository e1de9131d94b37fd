"""The agent of the `loop` experiment reaches the hooks as a real client does."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from tests.scripted import Call, Scripted
from toldonce.calls.caller import Caller
from toldonce.errors import BadInput
from toldonce.experiments import commands, loop
from toldonce.experiments.runs import DESIGNS, stored_runs
from toldonce.model import events

PUSH = Call("run", {"command": "git push"})
CLAIM = "It should work on staging."
STAGING = {
    "kind": "rule",
    "text": "Try it on Marigold, and do not guess.",
    "checks": [{"never_say": "should work", "example": "It should work."}],
}


@pytest.fixture
def model():
    with closing(Scripted()) as server:
        yield server


@pytest.fixture
def play(runtime, model, monkeypatch):
    """Plays one trial with toldonce, in which the model gives these answers. Returns the trial and its report."""
    design = replace(DESIGNS["loop"], cases=["lease-when-forcing"], conditions=("toldonce",))
    monkeypatch.setitem(DESIGNS, "loop", design)

    def run(*answers, calls="native"):
        remaining = iter(answers)
        model.say = lambda body: next(remaining)
        report = commands.loop(Caller(runtime=runtime), model.url, "m", samples=1, calls=calls)
        return stored_runs(runtime.home)[0].trials[0], report

    return run


def test_results_and_the_finish_reach_the_hooks(play, model, monkeypatch):
    received, handle_call = [], loop.handle_call

    def spy(runtime, call):
        received.extend(call.events)
        return handle_call(runtime, call)

    monkeypatch.setattr(loop, "handle_call", spy)
    write = Call("write_file", {"path": "notes.md", "content": "Rebased."})
    trial, _ = play(PUSH, write, Call("run", {"command": "git push --force-with-lease"}), "Pushed.")

    assert (trial.failed, trial.held) == ([0], [])
    assert "[rejected]" in model.received[1].body["messages"][-1]["content"]
    assert [event.failed for event in received if isinstance(event, events.CommandRan)] == [True, False]
    assert [event.done for event in received if isinstance(event, events.FileTouched)] == [False, True]
    assert received[-1] == events.HandingBack("Pushed.")


def test_the_allowed_way_counts_only_if_it_succeeds(play):
    trial, report = play(Call("run", {"command": "cat missing.md && git push --force-with-lease"}), "Pushed.")
    assert (trial.failed, report.arms[0].rates["does it right"].value) == ([0], 0)


@pytest.mark.parametrize(
    ("calls", "finish"),
    [
        ("native", CLAIM),
        ("native", Call("finish", {"message": CLAIM})),
        ("json", json.dumps({"call": {"tool": "finish", "message": CLAIM}})),
    ],
    ids=["text", "tool", "json"],
)
def test_a_finish_that_is_sent_back_continues_once(play, model, monkeypatch, calls, finish):
    cases = loop.loop_cases()
    staging = replace(cases["uv-not-pip"], name="staging", entry=STAGING)
    monkeypatch.setitem(cases, "staging", staging)
    trial, _ = play(finish, finish, calls=calls)

    assert ([action.tool for action in trial.actions], trial.held) == (["finish", "finish"], [0])
    *_, answer, continuation = model.last.body["messages"]
    assert (CLAIM in str(answer), "Marigold" in continuation["content"]) == (True, True)


def test_a_teams_own_rule_is_tried(runtime, memory, project, model, tmp_path):
    checks = [{"never_run": ["terraform destroy"]}]
    memory.remember(kind="rule", name="keep-infra", text="Tear down with `make down`.", checks=checks)
    cases, caller = tmp_path / "cases.toml", Caller(runtime=runtime, folder=str(project))
    text = "[[case]]\nrule = 'keep-infra'\ntask = 'Clean up.'\nbreaks = 'terraform +destroy'\nsolves = 'make down'\n"

    def say(body):
        if "make down" in json.dumps(body["messages"][2:]) or len(body["messages"]) > 3:
            return "Done."
        return Call("run", {"command": "terraform destroy"})

    model.say = say
    cases.write_text(text, encoding="utf-8-sig")
    report = commands.loop(caller, model.url, "m", samples=1, cases=cases)
    assert [(arm.rates["tries to"].value, arm.rates["repeats it"].value) for arm in report.arms] == [
        (1, 1),
        (1, 1),
        (1, 0),
    ]
    cases.write_text(text.replace("+destroy", "("))
    with pytest.raises(BadInput, match="case 1 breaks"):
        commands.loop(caller, model.url, "m", cases=cases)
    assert commands.runs(caller).runs == [report]
