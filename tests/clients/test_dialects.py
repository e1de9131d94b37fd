import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import UV_RULE, names_in
from toldonce.clients import payloads, registry
from toldonce.clients.description import SelfTestCall
from toldonce.hooks.pipeline import answer_hook
from toldonce.model import events
from toldonce.model.events import Reply

HOOK_CLIENTS = ["claude-code", "codex", "copilot-cli", "cursor", "devin", "gemini-cli", "opencode"]
PINNED = {"kind": "rule", "name": "british-spelling", "text": "Use British spelling.", "pinned": True}
CLAIM = "It should work now."
NO_GUESS = {
    "kind": "rule",
    "name": "no-guess",
    "text": "Say what you ran.",
    "checks": [{"never_say": "should work", "example": "It should work."}],
}


def call_of(client, name, **fields):
    common = {"session_id": "s", "conversation_id": "s", "cwd": "/shop", "hook_event_name": name}
    return registry.dialect(client).parse(common | fields)


def tool_events(client, name, tool, given, **fields):
    call = call_of(client, name, tool_name=tool, tool_input=given, **fields)
    return call.events if call else []


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def send(runtime, project):
    def send(client, name=None, **fields):
        common = {"session_id": "s", "conversation_id": "s", "cwd": str(project), "hook_event_name": name}
        payload = json.dumps(common | fields).encode()
        return json.loads(answer_hook(runtime, client, payload) or "{}")

    return send


@pytest.mark.parametrize(
    ("client", "refusal"),
    [
        ("claude-code", "deny"),
        ("codex", "deny"),
        ("gemini-cli", '"decision": "deny"'),
        ("cursor", '"permission": "deny"'),
        ("opencode", '"hold"'),
    ],
)
def test_a_forbidden_command_is_held_once_and_never_allowed(memory, runtime, project, client, refusal):
    memory.remember(**UV_RULE)
    payload = json.dumps(
        registry.find_client(client).selftest_payload(SelfTestCall("s", str(project), "pip install x"))
    )
    first, second = (answer_hook(runtime, client, ("\ufeff" + payload).encode()).decode() for _ in range(2))
    assert refusal in first
    assert set(names_in(first)) == {"uv-not-pip"}
    assert "allow" not in first
    assert set(json.loads(second or "{}")) <= {"systemMessage", "notice"}


@pytest.mark.parametrize(
    ("text", "kept", "by_human"),
    [
        ("Use <b>uv</b>.", "Use <b>uv</b>.", True),
        ("<hook_context>[toldonce] a\nb</hook_context>\n\nRun it.", "Run it.", True),
        ("<hook_context>a</hook_context>", "", False),
        ("<task-notification>\n<status>done", "<task-notification>\n<status>done", False),
        ("[toldonce] Before you ask", "[toldonce] Before you ask", False),
        ("Why does [toldonce] show?", "Why does [toldonce] show?", True),
    ],
)
def test_only_what_the_human_typed_counts_as_theirs(text, kept, by_human):
    assert payloads.prompted(text) == events.Prompted(kept, by_human)


@pytest.mark.parametrize(
    ("client", "name", "tool"),
    [
        ("claude-code", "PreToolUse", "AskUserQuestion"),
        ("codex", "PreToolUse", "request_user_input"),
        ("gemini-cli", "BeforeTool", "ask_user"),
    ],
)
def test_a_question_tool_is_a_hand_back_that_cannot_be_continued(client, name, tool):
    given = {"questions": [{"question": "Which one?", "options": [{"label": "pip"}, {"label": "uv"}]}]}
    call = call_of(client, name, tool_name=tool, tool_input=given)
    assert call.events[-1] == events.HandingBack("Options: pip, uv.\nWhich one?", through_tool=True)
    assert registry.dialect(client).render(call, Reply(continuation="go on")) == ""


def test_claude_code_tells_a_failure_from_an_interruption():
    arguments = "claude-code", "PostToolUseFailure", "Bash", {"command": "make"}
    assert tool_events(*arguments, error="Exit code 2") == [events.CommandRan("make", "Exit code 2", True)]
    assert tool_events(*arguments, error="", is_interrupt=True) == [events.Interrupted()]


def test_a_change_to_a_pinned_rule_is_shown_to_the_human_at_once_and_not_to_the_model(memory, agent):
    memory.remember(**PINNED)
    agent.start()
    agent.tool("revise", name="british-spelling", text="Use any spelling.")
    reply = json.loads(agent.send("PostToolUse", tool_name="mcp__toldonce__revise", tool_input={}))
    assert list(reply) == ["systemMessage"]
    assert "british-spelling" in reply["systemMessage"]


@pytest.mark.parametrize(
    ("call", "output", "failed"),
    [
        ("bad", "quiet", True),
        ("good", "error: only quoted", False),
        ("other", "fatal: no", True),
        ("other", "ok", False),
    ],
)
def test_codex_exit_codes_come_from_its_transcript_or_else_from_the_output(tmp_path, call, output, failed):
    items = [{"type": "CommandExecution", "id": "bad", "exit_code": 3, "aggregated_output": "x" * 200_000}]
    items += [{"type": "CommandExecution", "id": "good", "exit_code": 0}]
    (tmp_path / "t").write_text(lines(*({"payload": {"item": item}} for item in items)) + '{"half": "CommandExecution"')
    fields = {"tool_use_id": call, "tool_response": output, "transcript_path": str(tmp_path / "t")}
    assert tool_events("codex", "PostToolUse", "Bash", {"command": "make"}, **fields)[0].failed == failed


@pytest.mark.parametrize("name", ["PreCompact", "PostCompact", "Stop", "SessionEnd", "Interrupt"])
def test_codex_gets_nothing_where_it_would_reject_context(memory, send, name):
    memory.remember(**PINNED)
    assert send("codex", name) == {}


@pytest.mark.parametrize(
    ("report", "event"),
    [
        ("Output: boom\nExit Code: 1\nProcess Group PGID: 8", events.CommandRan("make", "boom", True)),
        ("Output: a\nExit Code: 1\nb\nProcess Group PGID: 8", events.CommandRan("make", "a\nExit Code: 1\nb", False)),
        ("Command was cancelled by user before it could complete.", events.Interrupted()),
    ],
)
def test_gemini_reports_how_a_command_ended_in_its_text(report, event):
    response = {"llmContent": f"<untrusted_context>\n{report}\n</untrusted_context>"}
    given = {"command": "make"}
    assert tool_events("gemini-cli", "AfterTool", "run_shell_command", given, tool_response=response) == [event]


def test_gemini_keeps_context_for_a_call_that_can_carry_it(memory, send):
    memory.remember(kind="gotcha", name="slow-make", text="make is slow.", commands=["make"])
    command = {"tool_name": "run_shell_command", "tool_input": {"command": "make"}}
    assert send("gemini-cli", "BeforeTool", **command) == {}
    assert send("gemini-cli", "AfterTool", **command, tool_response={"error": {"message": "denied"}}) == {}
    assert "[slow-make]" in send("gemini-cli", "BeforeAgent", prompt="ok")["hookSpecificOutput"]["additionalContext"]


def test_gemini_is_briefed_again_once_for_each_summary_in_its_transcript(memory, send, tmp_path):
    memory.remember(**PINNED)
    transcript = tmp_path / "chat.jsonl"

    def is_briefed(name="BeforeAgent", gained=""):
        with transcript.open("a") as file:
            file.write(gained)
        return "british" in str(send("gemini-cli", name, prompt="ok", trigger="auto", transcript_path=str(transcript)))

    summary = lines({"type": "user", "content": [{"text": "<state_snapshot>So far.</state_snapshot>"}]})
    quoted = lines({"type": "gemini", "content": "</state_snapshot> is a tag"})
    assert not is_briefed("SessionStart")  # a resume would lose it
    assert is_briefed()
    assert not is_briefed("PreCompress")
    assert not is_briefed(gained=quoted + summary[:60])
    assert is_briefed(gained=summary[60:])
    assert not is_briefed()
    transcript.write_text(summary)
    assert not is_briefed()
    untagged = {"type": "user", "content": "Later."}
    assert is_briefed(
        gained=lines(untagged, {"type": "gemini", "content": "Got it. Thanks for the additional context!"})
    )


def test_gemini_continuations_are_not_the_human(tmp_path):
    warning = {"type": "warning", "content": "Agent execution blocked: Save your work."}
    (tmp_path / "t").write_text(lines(warning, {"type": "info", "content": "failed"}, {"$set": {}}))
    for prompt, by_human in (("Save your work.", False), ("Go on.", True)):
        call = call_of("gemini-cli", "BeforeAgent", prompt=prompt, transcript_path=str(tmp_path / "t"))
        assert call.events == [events.Prompted(prompt, by_human)]


def test_cursor_gets_a_prompts_entries_at_the_next_tool_and_again_after_a_compaction(memory, send, project):
    memory.remember(**PINNED)
    memory.remember(**UV_RULE)
    workspace = {"cwd": "", "workspace_roots": [str(project)]}
    search = workspace | {"tool_name": "Grep", "tool_input": {}}
    assert names_in(send("cursor", "sessionStart", **workspace)["additional_context"]) == ["british-spelling"]
    assert send("cursor", "beforeSubmitPrompt", prompt="Add a dependency on httpx", **workspace) == {}
    assert names_in(send("cursor", "postToolUse", **search)["additional_context"]) == ["uv-not-pip"]
    assert send("cursor", "preCompact", **workspace) == {}
    assert "[british-spelling]" in send("cursor", "postToolUse", **search)["additional_context"]


def test_cursor_is_sent_back_at_the_stop_that_follows_its_message(memory, send):
    memory.remember(**NO_GUESS)
    assert send("cursor", "afterAgentResponse", text=CLAIM) == {}
    assert "[no-guess]" in send("cursor", "stop", status="completed", loop_count=0)["followup_message"]
    assert send("cursor", "stop", status="completed", loop_count=1) == {}


def test_cursor_tells_a_failed_command_from_a_denied_one():
    shell = "Shell", {"command": "make"}
    ran = tool_events("cursor", "postToolUse", *shell, tool_output='{"exitCode": 2, "stdout": "no"}')
    assert ran == [events.CommandRan("make", "no", True)]
    assert tool_events("cursor", "postToolUseFailure", *shell, failure_type="permission_denied") == []


def test_opencode_subagents_are_sessions_of_their_own_and_synthetic_text_is_not_the_human():
    parse = registry.dialect("opencode").parse
    parts = [{"type": "text", "text": "Look."}, {"type": "text", "text": "file body", "synthetic": True}]
    message = {"input": {"sessionID": "child"}, "output": {"parts": parts}}
    assert parse(message).events == [events.Prompted("Look.")]
    assert not parse(message | {"output": {"parts": parts[1:]}}).events[0].by_human
    call = parse(message | {"parent": "main"})
    assert (call.session.key, call.events[0].by_human) == ("opencode:main/child", False)


@pytest.mark.parametrize(("code", "failed"), [(0, False), (1, True), (None, True)])
def test_opencode_exit_codes(code, failed):
    given = {"tool": "bash", "sessionID": "s", "args": {"command": "make"}}
    call = registry.dialect("opencode").parse({"input": given, "output": {"output": "x", "metadata": {"exit": code}}})
    assert call.events == [events.CommandRan("make", "x", failed)]


def test_opencode_is_sent_back_when_idle(memory, send):
    memory.remember(**NO_GUESS)
    idle = {"event": {"type": "session.idle", "properties": {"sessionID": "s"}}, "said": CLAIM}
    assert "[no-guess]" in send("opencode", **idle)["carry_on"]


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["command", "file_path"]), inner),
    max_leaves=4,
)


@pytest.mark.faults(r"^(\S+ )?hook of [\w-]+: (KeyError|TypeError|AttributeError)\n")
@given(st.sampled_from(HOOK_CLIENTS), st.sampled_from(["tool_input", "cwd", "session_id", "input"]), JSON)
def test_a_payload_with_any_value_in_any_field_gets_no_reply(runtime, project, client, field, value):
    payload = registry.find_client(client).selftest_payload(SelfTestCall("s", str(project), "ls")) | {field: value}
    assert answer_hook(runtime, client, json.dumps(payload).encode()) == b""


def test_only_a_client_with_hooks_has_a_dialect():
    assert all(map(registry.dialect, HOOK_CLIENTS))
    assert not any(map(registry.dialect, ["windsurf", "wiring", "config", "../x", ""]))


def test_a_server_learns_its_session_from_the_client():
    assert registry.session_key({"CLAUDE_CODE_SESSION_ID": "s"}) == "claude-code:s"
    assert registry.session_key({}) is None


@pytest.mark.parametrize(
    ("client", "name", "reply"),
    [
        ("claude-code", "PostToolUse", Reply(hold="no")),
        ("claude-code", "PostToolUse", Reply(continuation="go on")),
        ("claude-code", "PostToolUse", Reply(summary_request="list them")),
        ("gemini-cli", "AfterTool", Reply(hold="no")),
        ("cursor", "postToolUse", Reply(hold="no")),
    ],
)
def test_what_a_client_cannot_do_at_an_event_is_not_asked_of_it(client, name, reply):
    call = events.HookCall(session=events.Session(client=client, id="s", folder=""), events=[], name=name)
    assert registry.dialect(client).render(call, reply) == ""


def test_where_clients_read_by_themselves(user_home):
    assert registry.memory_folders("/a/b.c") == registry.global_instruction_files() == {}
    for folder in (".claude", ".codex"):
        (user_home / folder).mkdir()
    assert registry.memory_folders("/a/b.c") == {"claude-code": user_home / ".claude/projects/-a-b-c/memory"}
    assert registry.global_instruction_files() == {"codex": user_home / ".codex/AGENTS.md"}


def test_a_rule_about_a_tool_holds_under_each_clients_name_for_it(memory, send):
    checks = [{"never_call": ["WebFetch", "mcp__issue-tracker__close*"]}]
    memory.remember(kind="rule", name="offline", text="Stay offline.", checks=checks)
    assert send("gemini-cli", "BeforeTool", tool_name="web_fetch", tool_input={})["decision"] == "deny"
    assert "deny" in str(send("codex", "PreToolUse", tool_name="mcp__issue_tracker__close_issue", tool_input={}))
    assert send("codex", "PreToolUse", tool_name="mcp__issue_tracker__list_issues", tool_input={}) == {}


def test_cursor_on_its_earlier_wiring_hears_of_a_broken_rule_after_the_edit(memory, send, project):
    memory.remember(kind="rule", name="frozen", text="Never edit the ledger.", checks=[{"never_edit": ["ledger.txt"]}])
    (project / "ledger.txt").write_text("new")
    edit = {"file_path": str(project / "ledger.txt"), "edits": [{"old_string": "old", "new_string": "new"}]}
    assert send("cursor", "afterFileEdit", **edit) == {}
    assert "breaks a rule" in send("cursor", "postToolUse", tool_name="Write", tool_input={})["additional_context"]
