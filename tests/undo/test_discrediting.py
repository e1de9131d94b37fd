"""The person hears when an agent makes a rule look doubtful or old, or takes it away from other projects."""

import json
import re

import pytest

from tests.support import UV_RULE, Agent, make_repository

GUESS = {"kind": "hypothesis", "name": "guess", "text": "The cache is slow.", "verdict": "open"}
RESTS = ("link", {"name": "uv-not-pip", "type": "grew_from", "to": "guess", "weight": 1})
DEEDS = {
    "disproven": [RESTS, ("resolve", {"name": "guess", "outcome": "disproven", "note": "measured"})],
    "disproves": [("link", {"name": "guess", "type": "disproves", "to": "uv-not-pip", "weight": 1})],
    "contradicted": [("link", {"name": "guess", "type": "contradicts", "to": "uv-not-pip", "weight": 1})],
    "contradicts": [("link", {"name": "uv-not-pip", "type": "contradicts", "to": "guess", "weight": 1})],
    "dated": [("revise", {"name": "uv-not-pip", "happened": "2001-01-01"})],
}


def told(agent):
    return json.loads(agent.send("SessionStart", source="startup") or "{}").get("systemMessage", "")


@pytest.mark.parametrize("deed", DEEDS)
def test_the_line_s_command_takes_it_back(memory, runtime, project, agent, deed):
    memory.remember(**UV_RULE)
    agent.tool("remember", **GUESS)
    for operation, arguments in DEEDS[deed]:
        agent.tool(operation, **arguments)

    line = r"An agent (?:cast doubt on|redated) uv-not-pip. To take that back: toldonce undo (\S+) --change (\d+)"
    ((name, change),) = re.findall(line, told(Agent(runtime, project)))
    memory.undo(name=name, change=int(change))

    rule = memory.read(name="uv-not-pip")
    assert not (rule.doubts or rule.entry.happened or [link for link in rule.links if link.type != "grew_from"])


def test_a_global_rule_that_an_agent_takes_into_its_project_is_told_of_anywhere(memory, runtime, project, tmp_path):
    memory.remember(**UV_RULE, scope="global")
    Agent(runtime, make_repository(tmp_path / "blog")).tool("revise", name="uv-not-pip", scope="project")

    line = told(Agent(runtime, project))

    assert "An agent narrowed uv-not-pip." in line and "blog" not in line
    assert memory.undo(name="uv-not-pip", change=int(re.search(r"--change (\d+)", line)[1])).entry.scope == "global"
