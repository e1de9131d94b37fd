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


def test_the_demo_tells_that_story_and_leaves_the_home_alone(toldonce, home):
    before, _, after = toldonce("demo").stdout.partition("$ pip install httpx")
    assert before.count("(silent)") == 3
    assert "toldonce  Held:" in after
    assert not home.exists()
