"""Qwen Code's chats, in the shapes that 0.15.10 and 0.24.4 write."""

import hashlib
import json

import pytest

from tests.ingest.transcripts import Qwen, calls, read, words, write_lines
from toldonce.clients.registry import find_transcripts
from toldonce.model.conversation import SCRIPTED, Action, Aside, Turn

LOG = f".qwen/tmp/{hashlib.sha256(b'/srv/shop').hexdigest()}/logs.json"
CHATS = ".qwen/projects/-srv-shop/chats"


def saved(session, home):
    return read(write_lines(home / CHATS / "s1.jsonl", session.records))


def test_only_what_the_user_typed_counts(user_home):
    tagged = "<qwen:user-prompt-submit-context>\nAlways save.\n</qwen:user-prompt-submit-context>"
    session = Qwen("/srv/shop").user("Fix it.", tagged, provenance="real_user")
    session.user("Round down.", "From another hook.\n[toldonce] Remembered:\n\nNever round.")
    session.user("See @a.md", "\n--- Content from referenced files ---", "Never edit files.")
    session.user("A job ended.", subtype="notification").user("And be brief.", subtype="mid_turn_user_message")
    session.add("assistant", [{"text": "Hmm.", "thought": True}, {"text": "Done."}])
    items = saved(session, user_home)
    assert (items[0].client, items[0].folder) == ("qwen-code", "/srv/shop")
    assert words(items) == ["Fix it.", "Round down.", "See @a.md", "And be brief."]
    assert words(items, "agent") == ["Done."]
    assert find_transcripts() == [user_home / CHATS / "s1.jsonl"]


def test_failures_holds_refusals_edits_and_answers(user_home):
    session = Qwen("/srv/shop").user("Go.").runs("make", "no rule", 2).runs("make all", "Exit Code: 1", 0)
    shell = "run_shell_command", {"command": "git push"}
    session.calls(*shell, {"error": "Not this."}, status="error", errorType="execution_denied")
    session.calls(*shell, {"error": "[Operation Cancelled] Reason: no"}, status="cancelled")
    session.calls("write_file", {"file_path": "a.py", "content": "a"}, {}, resultDisplay={"originalContent": ""})
    session.calls("tool_call", {"name": "mcp__db__query"}, {"output": "ok"})
    answer = "User has provided the following answers:\n\n**Cache**: Redis\n\n[toldonce] Never that."
    questions = {"questions": [{"question": "Which cache?", "header": "Cache"}]}
    items = saved(session.calls("ask_user_question", questions, {"output": answer}), user_home)
    assert [outcome for outcome, _ in calls(items)] == ["failed", "ok", "held", "refused"]
    assert items[2].output == "no rule"
    actions = [item for item in items if isinstance(item, Action)]
    assert (actions[0].how, actions[1].tool) == ("create", "mcp__db__query")
    assert words(items) == ["Go.", "Redis"]


def test_a_forks_copies_and_what_was_rewound_are_set_aside(user_home):
    session = Qwen("/srv/shop").user("Copied.", forkedFrom={"sessionId": "s0"}).user("Kept.").user("Taken back.")
    session.add("system", [], subtype="rewind", parentUuid=session.records[1]["uuid"]).user("Instead.")
    items = saved(session, user_home)
    assert words(items) == ["Kept.", "Instead."]
    assert [item.standing for item in items if isinstance(item, Aside)] == ["copied", "withdrawn"]


@pytest.mark.parametrize(
    ("name", "content", "is_scripted"),
    [
        ("nothing", {}, True),
        (LOG, [{"sessionId": "other", "timestamp": "2025-01-01T00:00:00Z"}], True),
        (LOG, [{"sessionId": "s1"}], False),
        (LOG, [{"sessionId": "before-clear", "timestamp": "2026-01-01T09:59:58Z"}], False),
        (f"{CHATS}/s1.runtime.json", {}, False),
    ],
)
def test_a_scripts_session_is_told_from_a_persons(user_home, name, content, is_scripted):
    (user_home / name).parent.mkdir(parents=True, exist_ok=True)
    (user_home / name).write_text(json.dumps(content))
    items = saved(Qwen("/srv/shop").user("Fix it."), user_home)
    assert [SCRIPTED in item.tags for item in items if isinstance(item, Turn)] == [is_scripted]
