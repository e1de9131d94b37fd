"""OpenCode 2's history, in the shapes that 2.2.5 writes."""

import json

import apsw
import pytest

from tests.ingest.transcripts import calls, opencode_2_export, opencode_2_tool, read, words, write_lines
from toldonce.clients.transcripts.opencode import OpenCode
from toldonce.model.conversation import SCRIPTED, Action, Aside, Interruption, Turn

TYPED = {"type": "user", "files": [], "agents": []}
NOW = 1_770_000_000_000


def exported(tmp_path, *messages):
    items = read(write_lines(tmp_path / "export.json", [opencode_2_export("/srv/shop", messages)]))
    assert (items[0].id, items[0].folder) == ("ses_1", "/srv/shop")
    return [item.step if isinstance(item, Aside) else item for item in items]


def test_only_the_users_own_messages_count_and_a_run_is_a_script(tmp_path):
    items = exported(
        tmp_path,
        {"type": "synthetic", "text": "Prices are in cents."},
        TYPED | {"text": "From the app."},
        {"type": "user", "text": "From a run.", "files": []},
        {"type": "user", "text": "From an editor.", "files": [], "metadata": {"toldonce": "typed"}},
        {"type": "compaction", "summary": "We did much."},
        {"type": "idle", "outcome": "failed", "error": {"type": "aborted"}},
    )
    said = [(item.text, SCRIPTED in item.tags) for item in items[1:]]
    assert said == [("From the app.", False), ("From a run.", True), ("From an editor.", False)]


def test_failures_holds_refusals_edits_and_answers(tmp_path):
    question = {"questions": [{"question": "Which cache?"}]}
    script = [{"tool": "db.query", "status": "completed"}, {"tool": "db.drop", "status": "error"}]
    content = [
        opencode_2_tool("shell", {"command": "make"}, "no rule", exit=2),
        opencode_2_tool("shell", {"command": "sleep 999"}, "", timeout=True),
        opencode_2_tool("shell", {"command": "pip install x"}, error="[toldonce] Held"),
        opencode_2_tool("shell", {"command": "git push"}, error="The user declined this tool call"),
        opencode_2_tool("execute", {"code": ""}, "[toldonce] Held", toolCalls=script),
        opencode_2_tool("write", {"path": "a.py", "content": "a = 1\n"}, "Created file successfully: a.py"),
        opencode_2_tool("edit", {"path": "a.py", "oldString": "a = 1", "newString": "a = 2"}, "Edited"),
        opencode_2_tool("question", question, "", answers=[["Redis"]]),
        {"type": "reasoning", "text": "Hmm."},
    ]
    items = exported(tmp_path, {"type": "assistant", "content": content, "error": {"type": "aborted"}})
    assert [outcome for outcome, _ in calls(items)] == ["failed", "failed", "held", "refused", "held"]
    actions = [(item.tool, item.how, item.added) for item in items if isinstance(item, Action)]
    assert [action[0] for action in actions] == ["mcp__db__query", "write", "edit", "question"]
    assert actions[1:3] == [("write", "create", "a = 1"), ("edit", "change", "a = 2")]
    assert (words(items), words(items, "agent")) == (["Redis"], ["Which cache?"])
    assert isinstance(items[-1], Interruption)


@pytest.mark.parametrize(("copy_updated", "text"), [(1, "Old."), (3, "New.")])
def test_a_session_that_version_2_has_copied_is_read_once_and_stays_a_scripts(tmp_path, copy_updated, text):
    columns = "(id, parent_id, directory, time_created, time_updated, permission)"
    db = apsw.Connection(str(path := tmp_path / "opencode.db"))
    db.execute(f"""
        CREATE TABLE session {columns}; CREATE TABLE session_v2 {columns};
        CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data);
        CREATE TABLE session_message (id, session_id, type, seq, data)
    """)
    headless, time = json.dumps([{"permission": "question", "action": "deny"}]), {"time": {"created": NOW}}
    rows = {
        "session": ("ses_1", None, "/srv/shop", NOW, 2, headless),
        "session_v2": ("ses_1", None, "/srv/shop", NOW, copy_updated, None),
        "message": ("m", "ses_1", NOW, json.dumps(time | {"role": "user"})),
        "part": ("p", "m", json.dumps({"type": "text", "text": "Old."})),
        "session_message": ("m", "ses_1", "user", 1, json.dumps(time | {"text": "New."})),
    }
    for table, row in rows.items():
        db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
    db.close()
    assert [(item.text, item.tags) for item in read(path) if isinstance(item, Turn)] == [(text, [SCRIPTED])]
    assert OpenCode.count_sessions(path) == 1
