"""The agents that run Claude Code's hooks: each is told apart, answered in its own dialect, and only once."""

import json
import re

import pytest

from tests.clients.machine import install_clients, put, settings, snapshot
from tests.support import UV_RULE
from toldonce.clients import registry
from toldonce.clients.callers import caller_of
from toldonce.clients.description import Launch
from toldonce.clients.wiring import wired_clients
from toldonce.hooks.pipeline import answer_hook
from toldonce.model.events import CommandRan

PINNED = {"kind": "rule", "name": "british-spelling", "text": "Use British spelling.", "pinned": True}
LINT = {"kind": "rule", "name": "lint", "text": "Lint first.", "checks": [{"must_run": ["lint"], "in": ["*.py"]}]}
NO_PRINT = {
    "kind": "rule",
    "name": "quiet",
    "text": "No prints.",
    "checks": [{"never_write": "print", "example": "print"}],
}
NO_CLOSING = {
    "kind": "rule",
    "name": "open",
    "text": "Leave issues.",
    "checks": [{"never_call": ["mcp__my-desk__close*"]}],
}
TIME = "2026-06-01T10:00:00.000Z"
ENVELOPES = {
    "copilot-cli": {"timestamp": TIME},
    "copilot-vscode": {"timestamp": TIME, "transcript_path": "/storage/GitHub.copilot-chat/transcripts/s.jsonl"},
    "cursor": {"cursor_version": "3", "conversation_id": "s"},
    "devin": {"in_devin": "", "in_claude_project": ""},
    "grok-build": {"timestamp": TIME, "workspaceRoot": "/shop"},
}
SHELLS = dict(zip(ENVELOPES, ["Bash", "run_in_terminal", "Shell", "exec", "run_terminal_command"], strict=True))
EDITS = {
    "copilot-cli": ("Edit", "path", "old_str", "new_str"),
    "copilot-vscode": ("replace_string_in_file", "filePath", "oldString", "newString"),
    "cursor": ("StrReplace", "path", "old_string", "new_string"),
    "devin": ("edit", "file_path", "old_string", "new_string"),
    "grok-build": ("search_replace", "file_path", "old_string", "new_string"),
}
NESTED = "hookSpecificOutput"
# Where each reads context, the reason for a refusal, and the reason to go on.
PLACES = {
    "copilot-cli": ("additionalContext", "permissionDecisionReason", "reason"),
    "copilot-vscode": (f"{NESTED}.additionalContext", f"{NESTED}.permissionDecisionReason", f"{NESTED}.reason"),
    "cursor": ("additional_context", "agent_message", "followup_message"),
    "devin": (f"{NESTED}.additionalContext", "reason", "reason"),
    "grok-build": (f"{NESTED}.additionalContext", "reason", "reason"),
}


def payload_of(agent, event, folder, **fields):
    payload = {"hook_event_name": event, "session_id": "s", "cwd": str(folder), **ENVELOPES[agent], **fields}
    if agent == "devin":
        del payload["cwd"]
    elif agent == "cursor":
        payload["hook_event_name"] = event[0].lower() + event[1:]
    elif agent == "grok-build":
        payload["hook_event_name"] = re.sub("(?<=.)([A-Z])", r"_\1", event).lower()
        payload = {re.sub("_(.)", lambda letter: letter[1].upper(), key): value for key, value in payload.items()}
    return payload


@pytest.fixture
def send(runtime, project):
    def send(agent, event, wired_for="claude-code", **fields):
        payload = json.dumps(payload_of(agent, event, project, **fields)).encode()
        return json.loads(answer_hook(runtime, wired_for, payload, str(project)).split(b"\n")[-1] or "{}")

    return send


def at(reply, place):
    for key in place.split("."):
        reply = reply.get(key, {})
    return reply or ""


@pytest.mark.parametrize("agent", ENVELOPES)
def test_a_session_is_the_agents_own_and_each_reply_is_where_it_looks(agent, send, memory, runtime, project):
    for rule in (PINNED, UV_RULE, LINT, NO_PRINT):
        memory.remember(**rule)
    (context, refusal, continuation), (editor, *keys) = PLACES[agent], EDITS[agent]
    (file := project / "cart.py").write_text("a = 1\n")

    def edit(new):
        return {"tool_name": editor, "tool_input": dict(zip(keys, [str(file), "a = 1", new], strict=True))}

    start = send(agent, "SessionStart", source="new")
    install = send(agent, "PreToolUse", tool_name=SHELLS[agent], tool_input={"command": "pip install x"})
    printing = send(agent, "PreToolUse", **edit("print(a)"))
    file.write_text("a = 2\n")
    edited = send(agent, "PostToolUse", **edit("a = 2"))
    assert "[british-spelling]" in at(edited if agent == "grok-build" else start, context)
    assert "[uv-not-pip]" in at(install, refusal)
    assert "[quiet]" in at(printing, refusal)
    assert "[lint]" in at(send(agent, "Stop"), continuation)
    assert [session.client for session in runtime.store.sessions.select()] == [agent]


@pytest.mark.parametrize(
    ("agent", "name"),
    [
        ("copilot-cli", "my-desk-{}"),
        ("copilot-vscode", "mcp_my_desk_{}"),
        ("devin", "mcp__my-desk__{}"),
        ("grok-build", "my-desk__{}"),
    ],
)
def test_an_mcp_tool_is_known_wherever_its_servers_name_ends(agent, name, send, memory):
    memory.remember(**NO_CLOSING, enforce="block")
    for tool, is_held in {"close_issue": True, "close-issue": True, "list_issues": False}.items():
        assert (
            bool(at(send(agent, "PreToolUse", tool_name=name.format(tool), tool_input={}), PLACES[agent][1])) == is_held
        )


@pytest.mark.parametrize(
    ("agent", "result"),
    [
        ("copilot-cli", {"tool_result": {"text_result_for_llm": "No.\n<shellId: 0 completed with exit code 3>"}}),
        ("copilot-vscode", {"tool_response": "No.\n\nCommand exited with code 3"}),
        ("devin", {"tool_response": {"success": True, "output": "No.\nExit code: 3"}}),
        ("grok-build", {"tool_result": {"output_for_prompt": "No.", "exit_code": 3}}),
    ],
)
def test_a_failure_is_told_from_a_success(agent, result):
    for fields, failed in ((result, True), (json.loads(json.dumps(result).replace("3", "0")), False)):
        payload = payload_of(
            agent, "PostToolUse", "/shop", tool_name=SHELLS[agent], tool_input={"command": "make"}, **fields
        )
        (ran,) = registry.dialect_for(agent, "claude-code").parse(payload).events
        assert isinstance(ran, CommandRan) and (ran.output[:3], ran.failed) == ("No.", failed)


@pytest.mark.parametrize("agent", ["copilot-cli", "copilot-vscode"])
def test_an_event_that_comes_through_two_hooks_is_no_override(agent, send, memory, runtime):
    memory.remember(**UV_RULE)
    call = {"tool_name": SHELLS[agent], "tool_input": {"command": "pip install x"}}
    assert at(send(agent, "PreToolUse", "copilot-cli", **call), PLACES[agent][1])
    assert send(agent, "PreToolUse", "claude-code", **call) == {}
    assert runtime.store.sessions.select()[0].notes.overridden == []
    send(agent, "PreToolUse", timestamp=TIME.replace("10", "11"), **call)
    assert runtime.store.sessions.select()[0].notes.overridden


@pytest.mark.parametrize("project_only", [False, True])
@pytest.mark.parametrize("agent", ["cursor", "devin"])
def test_an_agent_with_hooks_of_its_own_is_answered_there(agent, project_only, send, memory):
    memory.remember(**PINNED)
    memory.call("setup", schedule=False, client=[agent], project=project_only)
    assert send(agent, "SessionStart") == {}
    assert "[british-spelling]" in at(send(agent, "SessionStart", agent), PLACES[agent][0])


@pytest.mark.parametrize(
    "inherited", [{"in_copilot": "1"}, {"in_devin": ""}, {"in_claude_project": ""}, {"timestamp": TIME}]
)
def test_claude_code_is_itself_in_another_agents_shell(inherited):
    payload = {"hook_event_name": "SessionStart", "session_id": "s", "transcript_path": "/c/projects/-shop/s.jsonl"}
    assert caller_of("claude-code", payload | inherited, "") == "claude-code"


@pytest.mark.parametrize("agent", ENVELOPES)
def test_an_agent_is_itself_in_the_shell_of_claude_code_and_copilot(agent):
    payload = payload_of(agent, "SessionStart", "/shop") | {"entrypoint": "cli", "in_copilot": "1"}
    assert caller_of("claude-code", payload, "") == agent


@pytest.mark.parametrize(
    "fields",
    [
        {"event": "SessionStart", "session_id": "s"},
        {"hook_event_name": "SessionStart", "taskId": "s"},
        {"hook_event_name": "SessionStart", "session_id": "s", "transcript_path": ""},
        {"hook_event_name": "SessionStart", "session_id": "s", "timestamp": TIME, "workspace": "/shop"},
        {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Read", "in_claude_project": ""},
    ],
)
def test_an_unknown_agent_gets_nothing_and_leaves_nothing(fields, memory, runtime, project):
    memory.remember(**PINNED)
    assert answer_hook(runtime, "claude-code", json.dumps(fields | {"cwd": str(project)}).encode()) == b""
    assert runtime.store.sessions.select() == []


def test_claude_codes_matchers_let_their_tools_through_in_any_regex_engine():
    items = registry.find_client("claude-code").configs(Launch(["toldonce"], ["toldonce-hook"]), None)[0].parts[0].items
    assert "matcher" not in items["PreToolUse"] and not re.search(r"\(\?[=!<]", str(items))
    tools = [*SHELLS.values(), *(edit[0] for edit in EDITS.values()), "bash", "create", "write", "create_file"]
    assert [tool for tool in tools if not re.fullmatch(items["PostToolUse"]["matcher"], tool)] == []


def test_the_hook_tells_by_a_variable_and_always_gives_cursor_json_that_approves_nothing(
    toldonce, memory, runtime, project, monkeypatch
):
    memory.remember(**UV_RULE)
    harmless = payload_of("cursor", "PreToolUse", project, tool_name="Shell", tool_input={"command": "ls"})
    assert toldonce.hook(harmless) == toldonce.hook(harmless | {"hook_event_name": "other"}) == "{}"
    monkeypatch.setenv("DEVIN_PROJECT_DIR", str(project))
    toldonce.hook({"hook_event_name": "SessionStart", "session_id": "s", "source": "startup"})
    toldonce.stop_daemon()
    assert {session.client for session in runtime.store.sessions.select()} == {"cursor", "devin"}


def test_cursor_is_understood_after_two_byte_order_marks(memory, runtime, project):
    memory.remember(**UV_RULE)
    payload = payload_of("cursor", "beforeShellExecution", project, command="pip install x")
    assert b'"deny"' in answer_hook(runtime, "cursor", f"\ufeff\ufeff{json.dumps(payload)}".encode())


@pytest.mark.parametrize("project_only", [False, True])
def test_copilot_and_devin_are_wired_and_unwired_without_a_trace(project_only, memory, runtime, project):
    install_clients(".copilot", ".config/devin")
    (project / ".mcp.json").write_text('{"mcpServers": {}}')  # Copilot then reads no other in the repository
    before = snapshot() | snapshot(project)
    memory.call("setup", schedule=False, project=project_only, client=["copilot", "devin-desktop"])
    assert {"copilot-cli", "devin"} <= {client.name for client in wired_clients(runtime.home, project) if client.wired}
    assert "toldonce" in settings(project / ".mcp.json" if project_only else ".copilot/mcp-config.json")["mcpServers"]
    memory.call("uninstall", project=project_only)
    assert snapshot() | snapshot(project) == before


def test_copilots_switch_for_all_hooks_is_reported(memory, runtime, project):
    put(".copilot/settings.json", '{"disableAllHooks": true}')
    memory.call("setup", schedule=False, client=["copilot-cli"])
    (copilot,) = (client for client in wired_clients(runtime.home, project) if client.name == "copilot-cli")
    assert "disableAllHooks in" in copilot.problem and "settings.json" in copilot.problem


def test_a_resume_does_not_repeat_what_came_in_a_tools_result(send, memory):
    memory.remember(**PINNED)
    send("copilot-cli", "SessionStart", source="new")
    error = "FrobnicatorError: socket gone"
    memory.remember(kind="gotcha", name="db-down", text=f"`{error}` means that the database is down.", when=[error])
    result = {"text_result_for_llm": f"{error}\n<exited with exit code 1>"}
    failed = send("copilot-cli", "PostToolUse", tool_name="Bash", tool_input={"command": "make"}, tool_result=result)
    assert "[db-down]" in str(failed)
    for hour in ("11", "12"):
        briefing = str(send("copilot-cli", "SessionStart", source="resume", timestamp=TIME.replace("T10", f"T{hour}")))
        assert "[british-spelling]" in briefing and "[db-down]" not in briefing


def test_status_and_doctor_say_that_it_is_served_through_claude_codes_hooks(send, memory):
    install_clients(".copilot")
    memory.call("setup", project=True, client=["claude-code"])
    assert memory.call("status").clients["copilot-cli"] == "not set up"  # it may not trust the folder
    send("copilot-cli", "SessionStart", source="new")
    assert memory.call("status").clients["copilot-cli"] == "through Claude Code's hooks, last heard today"
    (finding,) = (each for each in memory.call("doctor").findings if "Copilot" in each.check)
    assert finding.level == "ok" and "through Claude Code's hooks" in str(finding)
    memory.call("uninstall", project=True)
    assert memory.call("status").clients["copilot-cli"] == "not set up"
