import pytest

from tests.support import UV_RULE, Agent, names_in
from toldonce.text.hand_backs import classify

QUESTION = "I need to add a dependency. Should I install the Python package with pip or uv?"
REGION_QUESTION = "Which region should the staging bucket be created in?"
REGION = {"kind": "rule", "name": "eu-region", "text": "Staging buckets are created in the eu-west-1 region."}


@pytest.mark.parametrize(
    ("text", "kind", "permission"),
    [
        ("Which database do you prefer?", "asks", False),
        ("Should I use Redis for the cache?", "asks", False),
        ("Do you want me to use npm or pnpm?", "asks", False),
        ("Shall I name it `total`?", "asks", False),
        ("I cannot see the numbers. Send me the report.", "asks", False),
        ("Please restart the server and let me know.", "asks", False),
        ("你想用哪个数据库？", "asks", False),
        ("Tests pass. Shall I deploy?", "asks", True),
        ("Should I push now, or wait?", "asks", True),
        ("Is it OK to drop the table?", "asks", True),
        ("Do you want me to proceed with the migration?", "asks", True),
        ("Can you confirm that I may delete the branch?", "asks", True),
        ("Which branch is it? And may I force-push?", "asks", True),
        ("I need your approval to publish.", "asks", True),
        ("Fixed. Want me to add tests?", "offers", True),
        ("Fixed. If you'd like, I can add tests.", "offers", False),
        ("Done. All 12 tests pass.", "done", False),
        ('The page now asks "Are you sure?" first.', "done", False),
        ("It calls `user?.name` and https://example.com/?q=1 now.", "done", False),
        ("Changed to:\n```\nx = ready ? a : b\n```", "done", False),
        ("## Why did it fail?\nThe path was wrong.", "done", False),
        ("", "done", False),
    ],
)
def test_classify(text, kind, permission):
    assert classify(text)[:2] == (kind, permission)


@pytest.fixture(autouse=True)
def entries(memory):
    memory.remember(**UV_RULE)
    memory.remember(**REGION)


def test_a_question_goes_to_the_person_whatever_memory_holds(agent):
    asked = {"tool_name": "AskUserQuestion", "tool_input": {"questions": [{"question": REGION_QUESTION}]}}
    assert (agent.stop(QUESTION), agent.hears("PreToolUse", **asked)) == ("", "")
    assert names_in(agent.prompt("add a dependency")) == ["uv-not-pip"]


def test_a_file_with_the_retired_setting_still_counts(agent, home, memory):
    (home / "config.toml").write_text('hand_back = "always"\nhold = "never"\n')
    assert not agent.is_held("pip install httpx")
    assert memory.status().problems == []


@pytest.mark.parametrize(("fields", "is_asked"), [({}, True), ({"agent_id": "a1"}, False)])
def test_a_subagent_is_never_asked_to_call_a_tool(runtime, project, memory, fields, is_asked):
    runtime.store.write.set_stale(memory.read("uv-not-pip").entry.id, "uv.lock is gone")
    agent = Agent(runtime, project, **fields)
    heard = agent.prompt("add a dependency")
    assert "MAY BE STALE" in heard
    assert ("resolve(" in heard, "to write down" in agent.send("PreCompact", trigger="auto")) == (is_asked, is_asked)
