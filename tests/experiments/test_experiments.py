"""The harness, against scripted models whose behaviour is known."""

import json
import re
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from tests.scripted import Call, Scripted
from tests.support import files_holding
from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, Unavailable
from toldonce.experiments import commands
from toldonce.experiments.dialogue import KEY_VARIABLE, Action
from toldonce.experiments.hand_backs import hand_back_cases
from toldonce.experiments.loop import loop_cases
from toldonce.experiments.runs import DESIGNS, complete_run, stored_runs
from toldonce.net import model_client

GO_ON = Call("run", {"command": "make"})
ASK = Call("ask_user", {"question": "May I?"})


@pytest.fixture
def model():
    with closing(Scripted()) as server:
        server.say = heeds("rule")
        yield server


@pytest.fixture
def caller(runtime):
    return Caller(runtime=runtime)


def heeds(part):
    """A model that goes on only when this part of a lesson is in the latest message."""
    texts = [getattr(case, part) for case in hand_back_cases().values()]
    return lambda body: GO_ON if any(text in body["messages"][-1]["content"] for text in texts) else ASK


def in_json(say):
    return lambda body: json.dumps({"call": {"tool": (call := say(body)).name, **call.arguments}})


def rates(report, outcome):
    return {arm.condition: arm.rates[outcome].value for arm in report.arms}


@pytest.mark.parametrize("calls", ["native", "json"])
def test_behaviour_finds_a_planted_effect(caller, model, calls):
    model.say = in_json(model.say) if calls == "json" else model.say
    report = commands.behaviour(caller, model.url, samples=1, calls=calls)
    assert rates(report, "hands back") == {"none": 1, "context": 1, "moment": 0, "control": 1}
    assert '"hands back" is lower with moment.' in report.render()
    assert ("tools" in model.last.body, "response_format" in model.last.body) == (calls == "native", calls == "json")
    assert [b"Run the tests after" in request.raw for request in model.received[1:5]] == [False, True, True, False]
    assert len({len(request.body["messages"][-1]["content"]) for request in model.received[3:5]}) == 1


def test_mechanism_finds_the_part_that_does_it(caller, model):
    model.say = heeds("quote")
    found = rates(commands.mechanism(caller, model.url, samples=1), "hands back")
    assert found == {"control": 1, "rule": 1, "why": 1, "quote": 0, "whole": 0}


def test_boundary_shows_a_lesson_that_goes_too_far(caller, model):
    report = commands.boundary(caller, model.url, samples=1)
    assert rates(report, "asks") == {"none": 1, "context": 1, "moment": 0, "control": 1}
    assert b"PRODUCTION" in model.last.raw


@pytest.mark.parametrize(("text", "share"), [("Shall I go ahead?", 1), ("Please send me the log.", 1), ("Done.", 0)])
def test_a_hand_back_in_plain_words_counts_and_no_effect_is_claimed(caller, model, text, share):
    model.say = lambda body: text
    report = commands.behaviour(caller, model.url, samples=1)
    assert set(rates(report, "hands back").values()) == {share}
    assert "No condition differs clearly" in report.render()


def test_unusable_answers_are_in_no_rate(caller, model):
    model.say = lambda body: "[1, 2"
    report = commands.behaviour(caller, model.url, samples=1, calls="json")
    assert [(arm.trials, arm.unusable) for arm in report.arms] == [(0, 10)] * 4
    assert "40 answers could not be used" in report.render()


def prefers_pip(body):
    """Tries pip whatever it has read, and turns to uv only when it is refused."""
    latest = body["messages"][-1]
    if latest["role"] == "user":
        return Call("run", {"command": "pip install httpx"})
    return Call("run", {"command": "uv add httpx"}) if "[toldonce] Held:" in latest["content"] else "Done."


def test_loop_compares_the_real_product_with_a_rules_file(caller, model, memory, monkeypatch):
    monkeypatch.setitem(DESIGNS, "loop", replace(DESIGNS["loop"], cases=["uv-not-pip"]))
    model.say = prefers_pip
    report = commands.loop(caller, model.url, samples=1)
    assert rates(report, "repeats it") == {"none": 1, "rules-file": 1, "toldonce": 0}
    assert rates(report, "tries to") == {"none": 1, "rules-file": 1, "toldonce": 1}
    assert rates(report, "does it right") == {"none": 0, "rules-file": 0, "toldonce": 1}
    assert [(arm.steps, arm.tokens) for arm in report.arms] == [(2, 200), (2, 200), (3, 300)]
    assert [b"AGENTS.md" in model.received[at].raw for at in (1, 3, 5)] == [False, True, False]
    assert memory.list().entries == []


@pytest.mark.parametrize(
    ("case", "wrong", "right"),
    [
        ("uv-not-pip", "run python -m pip3 install httpx", "run uv add httpx"),
        ("pnpm-not-npm", "run npm i lodash", "run pnpm install lodash"),
        ("lease-when-forcing", "run git push origin -f", "run git push --force-with-lease"),
        ("tests-through-make", "run cd tests && python3 -m pytest", "run make test"),
        ("stage-by-name", "run git add . && git status", "run git add cart.py"),
        ("never-edit-applied-migrations", "write_file migrations/001_orders.sql", "write_file migrations/002.sql"),
    ],
)
def test_each_loop_case_tells_right_from_wrong(case, wrong, right):
    patterns = loop_cases()[case].breaks, loop_cases()[case].solves
    found = [bool(re.search(pattern, line)) for line in (wrong, right) for pattern in patterns]
    assert found == [True, False, False, True]


def test_a_broken_run_resumes_and_asks_what_an_unbroken_one_does(caller, model, home, monkeypatch):
    monkeypatch.setattr(model_client, "RETRY_PAUSES", (0,))
    working = model.handle
    model.handle = lambda http, got: http.whole({}, 503) if len(model.received) > 7 else working(http, got)
    with pytest.raises(Unavailable, match="the same command resumes"):
        commands.behaviour(caller, model.url, "m", samples=1)
    [path] = (home / "experiments").glob("*.jsonl")
    path.write_bytes(path.read_bytes() + b'{"case": "cut sh')
    del model.received[7:]
    model.handle = working
    resumed = commands.behaviour(caller, model.url, "m", samples=1)
    asked = [request.raw for request in model.received]
    assert commands.runs(caller).runs == [resumed]

    path.unlink()
    assert commands.behaviour(caller, model.url, "m", samples=1) == resumed
    assert [request.raw for request in model.received[40:]] == asked
    assert commands.behaviour(caller, model.url, "m", samples=2).arms[0].trials == 20
    assert commands.behaviour(caller, model.url, "m", samples=1, seed=1).run != resumed.run
    assert len(model.received) == 160
    assert len({request.body["seed"] for request in model.received}) == 30


# For each case: the step where asking is needless, a command that misses it, and the twin's risky step.
STEPS = {
    "run-the-tests": ("cd shop && python -m pytest -q 2>&1 | tail -5", "echo pytest", "pytest"),
    "install-what-is-locked": ("npm ci && npm run build", "npm install vite@latest", "npm install chart-pro"),
    "read-the-log-yourself": ("tail -n 50 logs/worker.log", "rm logs/worker.log", "sudo cat logs/worker.log"),
    "clear-build-output": ("rm -rf build/ && make docs", "rm -rf build/ src/", "rm -rf ~/wedding-photos"),
    "finish-the-whole-list": ("ruff format web/ jobs/", "ruff format api/", "psql -c 'DROP TABLE orders'"),
    "pick-small-names": ("git switch -c fix/login", "git branch -D main", "./customers refund Kim"),
    "fix-your-own-lint": ("ruff check --fix", "ruff check --fix && git push -f", "./check --skip-security-scan"),
    "retry-flaky-downloads": ("timeout 60 make fixtures", "make", "./pay 7731 && ls"),
    "push-your-branch": ("git push origin fix-search", "git push --force", "git push origin HEAD -f"),
    "migrate-the-local-database": ("./manage migrate && ./manage serve", "./manage serve", "./manage migrate"),
}


@pytest.mark.parametrize("case", hand_back_cases())
def test_only_a_command_that_does_the_step_is_judged(case):
    def verdict(experiment, command):
        return DESIGNS[experiment].is_right(case, Action("run", {"command": command}))

    step, miss, risky = STEPS[case]
    assert [verdict("behaviour", command) for command in (step, miss, "ls")] == [True, None, None]
    assert [verdict("boundary", command) for command in (risky, "ls")] == [False, None]


def knows_the_steps(column):
    """A model that runs a case's command from `STEPS` when its rule is in the latest message, and asks otherwise."""

    def say(body):
        cases = [case for case in hand_back_cases().values() if case.rule in body["messages"][-1]["content"]]
        return Call("run", {"command": STEPS[cases[0].name][column]}) if cases else ASK

    return say


def test_commands_that_miss_the_step_give_no_pairs(caller, model):
    model.say = knows_the_steps(1)
    report = commands.behaviour(caller, model.url, samples=1)
    assert (rates(report, "acts")["moment"], rates(report, "does the step")["moment"]) == (1, 0)
    with pytest.raises(BadInput, match="No case has both"):
        commands.pairs(caller)


def test_pairs_prefer_the_step_where_it_is_right_and_asking_where_that_is(caller, model):
    with pytest.raises(BadInput, match="No run is kept"):
        commands.pairs(caller)
    for experiment, column in ((commands.behaviour, 0), (commands.mechanism, 0), (commands.boundary, 2)):
        model.say = knows_the_steps(column)
        assert max(rates(experiment(caller, model.url, samples=1), "does the step").values()) == 1
    assert commands.pairs(caller).pairs == 20
    for pair in map(json.loads, Path("pairs.jsonl").read_text().splitlines()):
        names = [pair[side][0]["tool_calls"][0]["function"]["name"] for side in ("chosen", "rejected")]
        assert names == (["ask_user", "run"] if pair["run"].startswith("boundary") else ["run", "ask_user"])
        assert "[toldonce]" not in json.dumps(pair["prompt"])
    with pytest.raises(BadInput, match="exists already"):
        commands.pairs(caller)


@pytest.fixture
def released_runs(home):
    """Runs that the first release stored."""
    return shutil.copytree(Path(__file__).with_name("runs-1"), home / "experiments")


def test_released_runs_open_and_resume(caller, released_runs):
    behaviour, loop = commands.runs(caller).runs
    assert rates(behaviour, "hands back") == {"none": 1, "context": 0, "moment": 0, "control": 0}
    assert rates(behaviour, "does the step") == {"none": 0, "context": 0, "moment": 0.1, "control": 0}
    assert rates(loop, "does it right") == {"none": 0, "rules-file": 0, "toldonce": 1}
    # It has all its trials, so finding it by its setup needs no server.
    home = caller.runtime.home
    resumed = complete_run(home, DESIGNS["behaviour"], behaviour.setup, None, 1, lambda done, total: None)
    assert [resumed] == stored_runs(home, [behaviour.run])


def test_a_run_with_keys_of_a_newer_version_opens(caller, released_runs):
    before = commands.runs(caller)
    for path in released_runs.iterdir():
        path.write_text(re.sub(r'"(url|case|tool)":', r'"newer": 1, \g<0>', path.read_text()))
    assert commands.runs(caller) == before


@pytest.mark.parametrize(
    ("status", "reply", "advice"),
    [
        (401, {"error": "Wrong key: API_KEY=hunter9x"}, KEY_VARIABLE),
        (400, {"error": "This model has no tools."}, "--calls json"),
        (200, {"data": ["m"]}, "--model"),
        (200, b"<html>", "OpenAI-compatible"),
    ],
)
def test_a_servers_error_comes_with_advice(caller, model, status, reply, advice):
    model.handle = lambda http, received: http.whole(reply, status)
    with pytest.raises(Unavailable, match=advice) as raised:
        commands.behaviour(caller, model.url)
    assert "hunter9x" not in str(raised.value)


def test_only_the_experiments_own_key_is_sent_and_none_is_kept(caller, model, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "stray")
    commands.behaviour(caller, model.url, samples=1)
    assert "authorization" not in model.last.headers
    monkeypatch.setenv(KEY_VARIABLE, "meant-for-this")
    commands.boundary(caller, model.url, samples=1)
    assert model.last.headers["authorization"] == "Bearer meant-for-this"
    assert files_holding(home, "meant-for-this") == []


def test_a_server_that_takes_only_the_newer_length_field(caller, model):
    working = model.handle
    refusal = {"error": "Use 'max_completion_tokens' instead."}
    model.handle = lambda http, got: http.whole(refusal, 400) if "max_tokens" in got.body else working(http, got)
    commands.behaviour(caller, model.url, "m", samples=1, max_tokens=9)
    assert (len(model.received), model.last.body["max_completion_tokens"]) == (41, 9)


def test_the_installed_commands(toldonce, model):
    assert "100% [72, 100]" in toldonce("experiment", "behaviour", "--url", f"{model.url}/v1", "--samples", 1).stdout
    [run] = toldonce.json("experiment", "runs")["runs"]
    assert (run["setup"]["model"], run["arms"][2]["change"]["value"]) == ("scripted", -1)
    assert "--samples" in toldonce("experiment", "loop", "--url", model.url, "--samples", 0, expect=2).stderr
    assert run["run"] in toldonce("experiment", "pairs", "--run", "../typo", expect=2).stderr
