"""Each goal can be met, missed, or without evidence, and none is met by deliveries alone."""

import json

import pytest

from tests.lessons.history import (
    CLAIM,
    CORRECTION,
    SIMILAR_REQUEST,
    correct,
    fail,
    let_pass,
    teach,
)
from tests.support import UV_RULE, Agent, make_repository, names_in
from toldonce.errors import Unavailable
from toldonce.hooks.pipeline import answer_hook

SAID_ONCE, SILENT, BRIEF = "You say a thing once", "It is mostly silent", "It is brief"
REACHES, AGENTS_ACT, TIDY = "What one agent was told", "Agents act", "It keeps itself"


class Codex(Agent):
    def send(self, event, **fields):
        payload = self.fields | {"hook_event_name": event} | fields
        return answer_hook(self.target, "codex", json.dumps(payload).encode()).decode()


@pytest.fixture(autouse=True)
def no_embedding_model(home):
    """These tests count events, and hundreds of prompts are judged sooner by their words."""
    home.mkdir()
    (home / "config.toml").write_text('[search]\nmodel = "none"\n')


@pytest.fixture
def state(memory):
    def state_of(opening):
        (goal,) = [goal for goal in memory.call("goals").goals if goal.goal.startswith(opening)]
        return goal.state

    return state_of


def type_prompts(agent, count):
    for number in range(count):
        agent.prompt(f"show invoice {number}")


def repeat_correction(agent):
    agent.prompt(SIMILAR_REQUEST)
    agent.stop(CLAIM)
    agent.prompt(CORRECTION)


def withheld_session(runtime, project, memory):
    memory.call("trial", state="on")
    while True:
        agent = Agent(runtime, project)
        agent.start()
        if runtime.store.sessions.find(agent.key).withheld:
            memory.call("trial", state="off")
            return agent


def test_no_goal_is_judged_on_an_empty_home(memory):
    assert [goal.state for goal in memory.call("goals").goals] == ["no evidence yet"] * 7


def test_said_once_counts_only_prompts_that_could_repeat_a_correction(runtime, project, state):
    fail(runtime, project), fail(runtime, project)
    type_prompts(Agent(runtime, project), 50)
    correct(runtime, project)
    type_prompts(Agent(runtime, make_repository(project.with_name("blog"))), 50)
    type_prompts(Agent(runtime, project), 50)
    assert state(SAID_ONCE) == "no evidence yet"

    type_prompts(Agent(runtime, project), 50)
    assert state(SAID_ONCE) == "met"

    correct(runtime, project), correct(runtime, project)
    assert state(SAID_ONCE) == "not met"


def test_repeats_in_withheld_sessions_are_not_held_against_it(runtime, project, memory, state):
    correct(runtime, project)
    for _ in range(3):
        repeat_correction(withheld_session(runtime, project, memory))

    assert memory.call("measure").corrections.after_lesson == 3
    assert state(SAID_ONCE) == "no evidence yet"


def test_reaching_another_agent_is_judged_by_what_the_user_has_to_repeat(runtime, project, state):
    teach(runtime, project)
    other = Codex(runtime, project)
    assert CORRECTION in other.prompt(SIMILAR_REQUEST)
    assert state(REACHES) == "no evidence yet"

    type_prompts(other, 100)
    assert state(REACHES) == "met"

    for _ in range(2):
        repeat_correction(Codex(runtime, project))
    assert state(REACHES) == "not met"


def test_neither_one_clients_repeats_nor_anothers_quiet_say_that_a_lesson_crossed(runtime, project, state):
    for _ in range(4):
        correct(runtime, project)
    type_prompts(Codex(runtime, project), 100)

    assert (state(SAID_ONCE), state(REACHES)) == ("not met", "no evidence yet")


def test_silence_is_not_earned_by_withheld_sessions(runtime, project, memory, state):
    memory.remember(**UV_RULE)
    type_prompts(withheld_session(runtime, project, memory), 20)
    assert state(SILENT) == "no evidence yet"

    for _ in range(10):
        assert names_in(Agent(runtime, project).prompt("add a dependency"))
    assert state(SILENT) == "not met"

    type_prompts(Agent(runtime, project), 10)
    assert state(SILENT) == "met"


def test_brevity_is_not_earned_by_withheld_sessions_or_an_empty_memory(runtime, project, memory, agent, state):
    agent.prompt("show the invoices")
    assert state(BRIEF) == "no evidence yet"

    def read_a_file_with_a_rule(number):
        text = f"Module {number} keeps its totals in whole cents. " * 12
        memory.remember(kind="rule", name=f"module-{number}", text=text, paths=[f"module{number}.py"])
        assert names_in(agent.read(f"module{number}.py"))

    read_a_file_with_a_rule(0)
    assert state(BRIEF) == "met"

    for number in range(1, 20):
        read_a_file_with_a_rule(number)
    assert state(BRIEF) == "not met"

    with runtime.store.sessions.db.transaction():
        for number in range(10):
            session = runtime.store.sessions.find(agent.key)
            session.key, session.withheld = f"claude-code:withheld-{number}", True
            runtime.store.sessions.save(session)
    assert state(BRIEF) == "not met"


@pytest.mark.parametrize(("sends", "outcome"), [(1, "met"), (2, "not met")])
def test_agents_act_on_holds_unless_they_send_the_command_again(runtime, project, memory, state, sends, outcome):
    memory.remember(**UV_RULE)
    for _ in range(10):
        assert state(AGENTS_ACT) == "no evidence yet"
        agent = Agent(runtime, project)
        for _ in range(sends):
            agent.propose("pip install httpx")

    assert state(AGENTS_ACT) == outcome


def test_tidiness_fails_when_sleep_never_runs_or_stops(memory, agent, state, monkeypatch):
    agent.start()
    assert state(TIDY) == "no evidence yet"

    let_pass(monkeypatch, 3)
    assert state(TIDY) == "not met"

    memory.call("sleep")
    assert state(TIDY) == "met"

    let_pass(monkeypatch, 3)
    assert state(TIDY) == "not met"


def test_a_night_with_a_failed_step_is_not_tidy(memory, state, monkeypatch):
    def fail_to_share(runtime):
        raise Unavailable("The shared folder is gone.")

    monkeypatch.setattr("toldonce.sleep.operations.sync_all", fail_to_share)

    assert memory.call("sleep").problems
    assert state(TIDY) == "not met"
