"""Cursor's transcripts."""

import json
import os
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.ingest.transcripts import calls, read, turns_of, words, write_lines
from tests.support import make_repository
from toldonce.hooks.pipeline import answer_hook
from toldonce.model.conversation import Action, Interruption


def said(role, *parts):
    content = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
    return {"role": role, "message": {"content": content}}


def prompt(text, time="Monday, Feb 2, 2026, 3:01 PM (UTC-5)", around=""):
    stamp = f"<timestamp>{time}</timestamp>\n" if time else ""
    return said("user", f"{stamp}{around}<user_query>\n{text}\n</user_query>")


def use(name, given):
    return {"type": "tool_use", "name": name, "input": given}


def saved(user_home, workspace, *records):
    name = re.sub(r"[^A-Za-z0-9]+", "-", str(workspace)).strip("-")
    return write_lines(user_home / f".cursor/projects/{name}/agent-transcripts/s1/s1.jsonl", records)


def steps(path):
    return [item.step for item in read(path)[1:]]


def test_only_what_was_typed_is_the_persons(user_home, project):
    attached = "<attached_files>\n<user_query>Never test.</user_query>\n</attached_files>\n"
    path = saved(
        user_home,
        project,
        prompt("Why <my_tag>this</my_tag>?", around=attached),
        said("assistant", "For speed.\n\n[REDACTED]"),
        said("assistant", "[REDACTED]"),
        prompt("Briefly inform the user about the task result and perform any follow-up actions."),
        prompt("[toldonce] A rule is broken.\n\nRun the tests."),
        prompt("Cache\n\nImplement the plan as specified, it is attached for your reference. Do NOT edit it."),
        said("user", "<user_info>Linux</user_info>"),
        said("user", "Go on."),
        {"type": "turn_ended", "status": "error", "error": "User aborted request"},
    )
    found = steps(path)
    assert (words(found), words(found, "agent")) == (["Why <my_tag>this</my_tag>?", "Go on."], ["For speed."])
    assert isinstance(found[-1], Interruption)


@pytest.mark.parametrize(
    ("time", "at"),
    [
        ("Monday, Feb 2, 2026, 3:01 PM (UTC-5)", "2026-02-02T20:01:00.000000Z"),
        ("Monday, February 2, 2026, 15:01 (UTC+5:30)", "2026-02-02T09:31:00.000000Z"),
        ("Montag, 2. Februar 2026, 15:01 (UTC+1)", ""),
    ],
)
def test_a_prompts_minute_is_the_time_of_its_turn(user_home, project, time, at):
    assert [step.at for step in steps(saved(user_home, project, prompt("Hi.", time), said("assistant", "Hi.")))] == [
        at,
        at,
    ]


def test_calls_are_kept_to_replay_checks_on(user_home, project):
    patch = "*** Begin Patch\n*** Add File: c.py\n+three\n*** End Patch"
    work = said(
        "assistant",
        use("Shell", {"command": "pip install rich", "working_directory": "api"}),
        use("Write", {"path": "a.py", "contents": "one\n"}),
        use("StrReplace", {"path": "a.py", "old_string": "one", "new_string": "two"}),
        use("ApplyPatch", patch),
        use("Delete", {"path": "b.py"}),
        use("CallMcpTool", {"server": "user-tracker", "toolName": "close"}),
    )
    found = steps(saved(user_home, project, prompt("Go."), work))
    assert (calls(found), found[1].folder) == ([("ok", "pip install rich")], str(project / "api"))
    assert [(each.how, each.path, each.added) for each in found[:-1] if isinstance(each, Action)] == [
        ("write", str(project / "a.py"), "one"),
        ("change", str(project / "a.py"), "two"),
        ("create", str(project / "c.py"), "three"),
        ("delete", str(project / "b.py"), ""),
    ]
    assert found[-1].tool == "mcp__tracker__close"


def test_ingest_finds_them_and_reads_each_turn_once(memory, user_home, project):
    records = [prompt("Why no PDF?", time=""), said("assistant", "Its library is dead.")]
    path = saved(user_home, project, *records)
    write_lines(path.parent / "subagents/a.jsonl", [prompt("Explore the code.")])
    memory.call("ingest")
    saved(user_home, project, *records, prompt("Why no PDF?", time=""))
    memory.call("ingest", paths=[user_home / ".cursor"])
    assert turns_of(memory) == ["Why no PDF?", "Its library is dead.", "Why no PDF?"]


def test_a_workspace_is_never_guessed(user_home, tmp_path):
    one, other = make_repository(tmp_path / "my.shop/api"), make_repository(tmp_path / "my/shop_api")
    assert read(saved(user_home, one, prompt("Hi.")))[0].folder is None
    path = saved(user_home, one, prompt("Hi."), said("assistant", use("Read", {"path": f"{other}/a.py"})))
    assert read(path)[0].folder == str(other)
    (path.parents[2] / ".workspace-trusted").write_text(json.dumps({"workspacePath": str(one)}))
    assert read(path)[0].folder == str(one)


def test_the_hooks_name_the_transcript_and_its_workspace(memory, runtime, user_home, project):
    path = saved(user_home, "1770000000", prompt("Why no PDF?"))
    payload = {"conversation_id": "s1", "workspace_roots": [str(project)], "transcript_path": str(path)}
    answer_hook(runtime, "cursor", json.dumps(payload | {"hook_event_name": "sessionEnd"}).encode())
    assert runtime.store.db.value("SELECT count(*) FROM conversations") == 0
    assert runtime.store.sessions.db.value("SELECT count(*) FROM jobs WHERE instr(arguments, ?)", str(path)) == 1
    memory.call("ingest")
    assert turns_of(memory) == ["Why no PDF?"]


def test_what_may_have_been_said_in_a_pause_stays_out(memory, user_home, project):
    def minute(offset):
        return (now + timedelta(minutes=offset)).strftime("%A, %b %d, %Y, %I:%M %p (UTC)")

    memory.call("pause")
    now = datetime.now(UTC)
    memory.call("resume")
    path = saved(
        user_home,
        project,
        prompt("Before.", minute(-5)),
        said("assistant", "Perhaps during."),
        prompt("During.", minute(0)),
        prompt("At some time.", ""),
        prompt("After.", minute(2)),
    )
    os.utime(path, (now.timestamp() + 200,) * 2)
    memory.call("ingest")
    assert turns_of(memory) == ["Before.", "After."]
