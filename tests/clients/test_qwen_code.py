"""Qwen Code's dialect, where a headless run of the newest version cannot show it."""

import json

import pytest

from tests.support import UV_RULE
from toldonce.clients import qwen_code
from toldonce.hooks.pipeline import answer_hook
from toldonce.model import events

NEWER_STOP = {"hook_event_name": "Stop", "background_tasks": [], "prompt_id": "1"}


@pytest.fixture
def send(runtime, project):
    def run(name, **fields):
        payload = {"hook_event_name": name, "session_id": "s", "cwd": str(project), **fields}
        return json.loads(answer_hook(runtime, "qwen-code", json.dumps(payload).encode()) or "{}")

    return run


def happenings(*payloads):
    notes, found = {}, []
    for call in filter(None, (qwen_code.parse({"session_id": "s", **payload}) for payload in payloads)):
        found += [*call.infer_events(notes), *call.events]
    return found


def prompt(text, **fields):
    return {"hook_event_name": "UserPromptSubmit", "prompt": text, **fields}


def test_an_older_version_calls_every_stop_a_continued_one_and_sends_empty_prompts():
    stop = {"hook_event_name": "Stop", "stop_hook_active": True}
    found = happenings(prompt("Go."), prompt(""), stop, prompt("[toldonce] Lint."), stop, prompt("More."), stop)
    assert [event.by_human for event in found if isinstance(event, events.Prompted)] == [True, False, True]
    assert [event.continued for event in found if isinstance(event, events.HandingBack)] == [False, True, False]


def test_another_hooks_reason_for_continuing_and_attached_files_are_not_the_users_words():
    recalled = prompt("See @a.md\n--- Content from referenced files ---\nNever lint.", prompt_id="2")
    found = happenings(NEWER_STOP, prompt("Always lint.", prompt_id="1"), recalled)
    assert found[1:] == [events.Prompted("Always lint.", by_human=False), events.Prompted("See @a.md")]


@pytest.mark.parametrize(("code", "signal", "failed"), [(0, 0, False), (3, 0, True), ("(none)", 9, True)])
def test_an_older_version_reports_a_failure_as_a_success(code, signal, failed):
    ending = f"Error: (none)\nExit Code: {code}\nSignal: {signal}\nProcess Group PGID: 7"
    response = {"llmContent": f"Command: make\nDirectory: (root)\nOutput: one\ntwo\n{ending}"}
    call = {"tool_name": "run_shell_command", "tool_input": {"command": "make"}, "tool_response": response}
    (ran,) = happenings({"hook_event_name": "PostToolUse", **call})
    assert (ran.output, ran.failed) == ("one\ntwo", failed)


def test_a_line_for_the_person_waits_for_the_stop_at_which_it_is_shown(send, memory):
    memory.remember(**UV_RULE)
    call = {"tool_name": "run_shell_command", "tool_input": {"command": "pip install x"}}
    assert send("PreToolUse", **call)["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert send("PreToolUse", **call) == {}
    assert "systemMessage" not in send("PostToolUse", **call)
    assert "went on against" in send("Stop", **NEWER_STOP)["systemMessage"]
    assert send("Stop", **NEWER_STOP) == {}


def test_the_person_is_asked_only_where_there_is_a_screen(send, memory, tmp_path):
    memory.remember(**UV_RULE, enforce="ask")
    call = {"tool_name": "monitor", "tool_input": {"command": "pip install x"}, "permission_mode": "default"}
    call["transcript_path"] = str(tmp_path / "s.jsonl")
    assert send("PreToolUse", **call)["hookSpecificOutput"]["permissionDecision"] == "deny"
    (tmp_path / "s.runtime.json").touch()
    assert send("PreToolUse", **call)["hookSpecificOutput"]["permissionDecision"] == "ask"


def test_setup_and_uninstall_keep_the_users_settings_in_a_moved_folder(memory, tmp_path, monkeypatch):
    monkeypatch.setenv("QWEN_HOME", str(tmp_path))
    (settings := tmp_path / "settings.json").write_text(own := '{\n  "$version": 4 // mine\n}\n')
    memory.call("setup", schedule=False)
    assert "qwen-code" in settings.read_text() and "// mine" in settings.read_text()
    assert memory.call("status").clients["qwen-code"].startswith("set up")
    memory.call("uninstall")
    assert settings.read_text() == own


@pytest.mark.parametrize("source", ["startup", "clear"])
def test_a_session_is_briefed_with_its_first_prompt_which_a_resume_keeps(source, send, memory):
    memory.remember(kind="rule", name="british", text="Use British spelling.", pinned=True)
    assert send("SessionStart", source=source) == {}
    assert not memory.call("log").deliveries
    assert str(send("UserPromptSubmit", prompt="Go.")).count("[british]") == 1
