"""A session hears when what it was told has changed."""

import json
from functools import partial

import pytest

from tests.support import git, names_in

REQUEST = "indent the SQL"


@pytest.fixture
def told(memory, agent):
    memory.remember(kind="rule", name="indent", text="Indent SQL with two spaces.", when=[REQUEST])
    assert "two spaces" in agent.start() + agent.prompt(REQUEST)


def test_a_new_wording_arrives_once(memory, agent, told):
    memory.revise(name="indent", text="Indent SQL with tabs.")
    heard = agent.prompt("ok")
    assert (names_in(heard), "with tabs" in heard) == (["indent"], True)
    memory.revise(name="indent", tags=["style"])
    assert agent.prompt(REQUEST) == ""


def test_an_end_is_told_once_and_so_is_a_return(memory, agent, told):
    memory.forget(name="indent")
    assert agent.prompt("ok") == "[toldonce] No longer in force here: indent."
    assert agent.prompt("ok") == ""
    memory.call("undo", name="indent")
    assert names_in(agent.prompt("ok")) == ["indent"]


def test_an_entry_that_was_never_told_is_not(memory, agent, told):
    memory.remember(kind="rule", name="fonts", text="Embed the fonts.", when=["print a receipt"])
    memory.revise(name="fonts", text="Link the fonts.")
    assert agent.prompt("ok") == ""


@pytest.mark.parametrize("is_own", [True, False])
def test_only_another_agents_change_is_told(runtime, memory, agent, told, is_own):
    def forget():
        runtime.store.write.revise(memory.read(name="indent").entry.id, {"status": "archived"}, author="agent")

    for step in (forget, partial(agent.stop, "Done."))[:: 1 if is_own else -1]:
        step()
    assert ("No longer in force" in agent.prompt("ok")) is not is_own


def test_a_branch_without_the_rule_withdraws_it(memory, agent, project):
    (project / "STYLE.md").write_text("- Always indent SQL with tabs.\n- Always write dates in UTC.\n")
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Style")
    name = memory.import_(path=project / "STYLE.md").changes[0].name
    assert name in names_in(agent.start() + agent.prompt("indent SQL with tabs"))
    git(project, "checkout", "-qb", "other")
    (project / "STYLE.md").write_text("- Always write dates in UTC.\n")
    assert f"No longer in force here: {name}." in agent.prompt("ok")


def test_the_person_hears_what_the_agent_saved_in_its_shell(memory, agent):
    call = {"tool_name": "Bash", "tool_input": {"command": "toldonce remember rule 'Use tabs.' --name tabs"}}
    agent.start()
    agent.send("PreToolUse", **call)
    memory.remember(kind="rule", name="tabs", text="Use tabs.", when=[REQUEST])
    assert json.loads(agent.send("PostToolUse", **call))["systemMessage"] == "toldonce: Saved [tabs]: Use tabs."
    assert agent.prompt(REQUEST) == ""
