import json
import shlex

import pytest

from tests.support import UV_RULE, Agent, make_repository
from toldonce import Memory
from toldonce.errors import BadInput

RULE = UV_RULE | {"paths": ["*.toml"], "commands": ["uv add"]}
NAME = RULE["name"]
SUCCESSOR = {"kind": "rule", "name": "any", "text": "Use any installer.", "why": "quicker", "when": ["install"]}


def told(agent):
    message = json.loads(agent.send("UserPromptSubmit", prompt="ok") or "{}").get("systemMessage", "")
    return [line for line in message.splitlines() if "An agent" in line]


def run_in_process(memory, line):
    _, _, name, _, number = shlex.split(line.partition("To take that back: ")[2])
    return memory.undo(name, change=int(number))


@pytest.mark.parametrize("writer", ["person", "agent"])
@pytest.mark.parametrize(
    ("deed", "tool", "arguments"),
    [
        ("reworded", "revise", {"name": NAME, "text": "Install packages with pip."}),
        ("changed", "revise", {"name": NAME, "how": "Only on Sundays."}),
        ("took a check off", "revise", {"name": NAME, "forbids": []}),
        ("took a check off", "revise", {"name": NAME, "forbids": ["pip install --user"]}),
        ("took a cue off", "revise", {"name": NAME, "when": ["add a dependency"]}),
        ("took a cue off", "revise", {"name": NAME, "commands": []}),
        ("narrowed", "revise", {"name": NAME, "paths": ["*.toml", "!pyproject.toml"]}),
        ("narrowed", "revise", {"name": NAME, "remind_from": "2999-01-01", "remind_days": 1}),
        ("narrowed", "revise", {"name": NAME, "kind": "observation"}),
        ("narrowed", "revise", {"name": NAME, "weight": 0}),
        ("reworded and took a check off", "revise", {"name": NAME, "text": "Use pip.", "forbids": []}),
        ("forgot", "forget", {"name": NAME, "reason": "in my way"}),
        ("replaced", "replace", {"old": NAME, "new": "any", "reason": "quicker"}),
        ("replaced", "link", {"name": "any", "type": "replaces", "to": NAME, "weight": 1}),
        ("replaced", "remember", SUCCESSOR | {"name": "b", "links": [{"type": "replaces", "to": NAME, "weight": 1}]}),
    ],
)
def test_the_person_gets_one_line_when_an_agent_weakens_a_rule(memory, agent, writer, deed, tool, arguments):
    before = (memory.remember(**RULE) if writer == "person" else agent.tool("remember", **RULE)).entry
    agent.tool("remember", **SUCCESSOR)
    agent.tool(tool, **arguments)
    [line] = told(agent)
    assert f"An agent {deed} {NAME}. " in line
    assert told(agent) == []
    assert run_in_process(memory, line).entry.content() == before.content()


def test_what_weakens_no_rule_is_not_told(memory, agent):
    memory.remember(**RULE)
    memory.revise(NAME, text="Use uv.")
    agent.tool("revise", name=NAME, when=[*RULE["when"], "bump a version"], forbids=["pip install", "poetry add"])
    agent.tool("resolve", name=NAME, outcome="still_true")
    agent.tool("remember", kind="task", name="t", text="Ship.", due="none")
    agent.tool("revise", name="t", text="Ship it.")
    agent.tool("forget", name="t", reason="done")
    assert told(agent) == []


@pytest.mark.parametrize("order", [list, reversed])
def test_changes_that_pile_up_reach_the_next_session_and_undo_in_any_order(memory, agent, runtime, project, order):
    before = memory.remember(**RULE, pinned=True).entry
    agent.tool("remember", **SUCCESSOR)
    for edit in ({"pinned": False}, {"text": "Use pip."}, {"text": RULE["text"]}, {"forbids": ["x"]}, {"forbids": []}):
        agent.tool("revise", name=NAME, **edit)
    agent.tool("replace", old=NAME, new="any", reason="quicker")
    agent.tool("remember", **SUCCESSOR | {"name": "later", "links": [{"type": "replaces", "to": "any", "weight": 1}]})
    agent.end()
    lines = told(Agent(runtime, project))
    assert len(lines) == 7
    for line in order(lines):
        run_in_process(memory, line)
    assert memory.read(NAME).entry.content() == before.content()


def test_no_line_is_lost_among_many(memory, agent):
    for number in range(25):
        memory.remember("rule", f"Rule {number}.", name=f"r{number}")
        agent.tool("forget", name=f"r{number}", reason="tidying")
    assert len({line for _ in range(3) for line in told(agent)}) == 25


def test_a_change_that_was_undone_is_not_told(memory, agent):
    memory.remember(**RULE)
    agent.tool("revise", name=NAME, forbids=[])
    memory.undo(NAME)
    assert told(agent) == []


def test_the_printed_command_works_from_any_folder(memory, agent, toldonce, home, tmp_path):
    memory.remember(**RULE, scope="global")
    agent.tool("remember", **SUCCESSOR, scope="global")
    agent.tool("revise", name=NAME, scope="project")
    elsewhere = make_repository(tmp_path / "billing")
    with Memory(home, elsewhere) as other:
        namesakes = [other.remember("rule", "Their own.", name=name).entry for name in (NAME, "any")]
        added, narrowed = told(agent)
        assert "An agent added any" in added and f"An agent narrowed {NAME}" in narrowed
        for line in (added, narrowed):
            toldonce(*shlex.split(line.partition("To take that back: toldonce ")[2]), cwd=elsewhere)
        assert [other.read(entry.name).entry for entry in namesakes] == namesakes
    assert memory.read("any").entry.status == "archived"
    assert memory.read(NAME).entry.project == "global"


def test_the_printed_command_works_in_an_agents_shell(memory, agent):
    memory.remember(**RULE)
    number = agent.tool("revise", name=NAME, forbids=[]).change
    assert agent.tool("undo", name=NAME, change=number).entry.forbids == RULE["forbids"]
    assert told(agent) == []


@pytest.mark.parametrize("how", [{}, {"to": 1}])
def test_an_agents_undo_that_weakens_a_rule_is_told(memory, agent, how):
    memory.remember(**RULE | {"forbids": []})
    before = memory.revise(NAME, forbids=["pip install"]).entry
    agent.tool("undo", name=NAME, **how)
    [line] = told(agent)
    now = run_in_process(memory, line).entry
    assert (now.content(), now.updated) == (before.content(), before.updated)
    assert memory.undo(NAME).entry.forbids == []


def test_an_agent_undoes_nothing_in_another_project(agent, home, tmp_path):
    with Memory(home, make_repository(tmp_path / "billing")) as other:
        made = other.remember(**RULE).change
        with pytest.raises(BadInput):
            agent.tool("undo", name=NAME, change=made)
        other.revise(NAME, scope="global", text="For everyone.")
        with pytest.raises(BadInput):
            agent.tool("undo", name=NAME)
        assert other.read(NAME).entry.version == 2
