import pytest

from tests.support import UV_RULE, Agent, names_in
from toldonce.hooks.pipeline import handle_call
from toldonce.model import events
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


def test_memory_answers_once_and_not_as_consent(agent):
    heard = agent.stop(QUESTION)
    assert names_in(heard) == ["uv-not-pip"]
    assert heard.startswith("[toldonce]")
    assert "not the user's answer" in heard
    agent.prompt("ok")
    assert agent.stop(QUESTION) == ""


def test_never_twice_in_a_row_even_if_the_client_does_not_say_so(agent):
    assert agent.stop(QUESTION)
    assert agent.stop(REGION_QUESTION) == ""
    agent.prompt("ok")
    assert agent.stop(REGION_QUESTION, continued=True) == ""
    assert names_in(agent.stop(REGION_QUESTION)) == ["eu-region"]


@pytest.mark.parametrize(
    "text",
    [
        "Shall I install the Python package to add the dependency?",
        "If you like, I can add a dependency and install the Python package.",
        "I installed the Python package to add the dependency.",
        "What colour should the logo be?",
    ],
)
def test_permission_offers_finished_work_and_the_unknown_go_to_the_human(agent, text):
    assert agent.stop(text) == ""


def test_what_the_session_has_seen_is_not_shown_again(agent):
    assert names_in(agent.prompt("add a dependency")) == ["uv-not-pip"]
    assert agent.stop(QUESTION) == ""


def test_never_in_plan_mode(runtime, project):
    assert Agent(runtime, project, permission_mode="plan").stop(QUESTION) == ""


def test_a_question_tool_is_answered_too(agent):
    options = [{"label": "us-east-1", "description": ""}, {"label": "eu-west-1", "description": ""}]
    asked = {
        "tool_name": "AskUserQuestion",
        "tool_input": {"questions": [{"question": REGION_QUESTION, "options": options}]},
    }
    assert names_in(agent.hears("PreToolUse", **asked)) == ["eu-region"]
    assert agent.hears("PreToolUse", **asked) == ""


@pytest.mark.parametrize(
    ("setting", "looks_like_error", "speaks"),
    [("auto", False, True), ("auto", True, False), ("always", True, True), ("never", False, False)],
)
def test_the_setting(runtime, home, project, setting, looks_like_error, speaks):
    (home / "config.toml").write_text(f'hand_back = "{setting}"\n')
    session = events.Session(client="any", id="1", folder=str(project))
    call = events.HookCall(
        session=session, events=[events.HandingBack(QUESTION)], continuation_looks_like_error=looks_like_error
    )
    assert bool(handle_call(runtime, call).continuation) == speaks
