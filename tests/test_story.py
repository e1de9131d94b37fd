import re

from tests.support import UV_RULE, names_in


def test_a_rule_told_once_holds_the_command_once_and_is_otherwise_silent(memory, agent, home):
    memory.remember(**UV_RULE)

    assert names_in(agent.start()) == []
    assert agent.prompt("what does the cart total do?") == ""
    reason = agent.propose("cd api && pip install httpx")
    assert "[uv-not-pip]" in reason
    assert "pip broke the lock file" in reason
    assert not agent.is_held("cd api && pip install httpx")
    assert not (home / "daemon.log").exists()


def test_the_demo_stops_an_edit_continues_a_finish_and_leaves_the_home_alone(toldonce, home):
    shown = toldonce("demo").stdout
    turns = re.findall(r"^ +(agent|toldonce)  (\S+)", shown.partition("a discount.")[2], re.MULTILINE)
    assert [word for _, word in turns] == ["edits", "Held:", "creates", '"Done."', "Before", "runs", '"Done,']
    assert "Leave migrations/001_orders.py as it is." in shown
    assert "the tests pass" in shown
    assert max(map(len, shown.splitlines())) <= 80
    assert not home.exists()
