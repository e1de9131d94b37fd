"""What each client's tool calls become, which of them the wiring asks about, and how a reply is worded."""

import json
import re

import pytest

from tests.support import UV_RULE, Agent
from toldonce.clients import registry
from toldonce.clients.description import Hooks, Launch
from toldonce.model.events import CommandProposed, CommandRan, FileTouched, HandingBack, Reply, ToolProposed

BEFORE = {"claude-code": "PreToolUse", "codex": "PreToolUse", "gemini-cli": "BeforeTool", "cursor": "preToolUse"}
AFTER = {"claude-code": "PostToolUse", "codex": "PostToolUse", "gemini-cli": "AfterTool", "cursor": "postToolUse"}
SHELL = {
    "claude-code": "Bash",
    "codex": "Bash",
    "gemini-cli": "run_shell_command",
    "cursor": "Shell",
    "opencode": "bash",
}
PATCH = "*** Begin Patch\n*** Update File: a.txt\n@@\n-old\n+it's new\n*** End Patch"
HOLD = "[toldonce] Held:\n- [frozen] (rule) Never edit these.\n  db/001.sql"


def call_of(client, tool, given, *, done=False, cwd="/shop", **fields):
    if client == "opencode":
        tool_call = {"tool": tool, "sessionID": "s"}
        after = {"input": tool_call | {"args": given}, "output": {"output": ""}}
        payload = {"directory": str(cwd)} | (after if done else {"input": tool_call, "output": {"args": given}})
    else:
        payload = {"hook_event_name": (AFTER if done else BEFORE)[client], "session_id": "s", "cwd": str(cwd)}
        payload |= {"tool_name": tool, "tool_input": given}
    return registry.dialect(client).parse(payload | fields)


def printed(client, call, **reply):
    return json.loads(registry.dialect(client).render(call, Reply(**reply)) or "{}")


CURSOR_MCP = {"hook_event_name": "beforeMCPExecution"}


@pytest.mark.parametrize(
    ("client", "tool", "fields", "name"),
    [
        ("claude-code", "mcp__my_db__run_sql", {}, "mcp__my_db__run_sql"),
        ("claude-code", "WebFetch", {}, "WebFetch"),
        ("codex", "mcp__my_db__run_sql", {}, "mcp__my_db__run_sql"),
        (
            "gemini-cli",
            "mcp_my_db_run_sql",
            {"mcp_context": {"server_name": "my_db", "tool_name": "run_sql"}},
            "mcp__my_db__run_sql",
        ),
        ("gemini-cli", "mcp_db_run_sql", {}, "mcp__db__run_sql"),
        ("gemini-cli", "google_web_search", {}, "google_web_search"),
        ("opencode", "my_db_run_sql", {"servers": ["my", "my.db"]}, "mcp__my_db__run_sql"),
        ("opencode", "db_run_sql", {}, "mcp__db__run_sql"),
        ("opencode", "own_tool", {"servers": ["db"]}, "own_tool"),
        ("opencode", "webfetch", {}, "webfetch"),
        ("cursor", "run_sql", CURSOR_MCP | {"mcp_server_name": "my db"}, "mcp__my_db__run_sql"),
        (
            "cursor",
            "merge",
            CURSOR_MCP | {"command": "npx -y @modelcontextprotocol/server-github"},
            "mcp__github__merge",
        ),
        ("cursor", "search", CURSOR_MCP | {"url": "https://mcp.example.com/sse"}, "mcp__example__search"),
    ],
)
def test_a_tool_has_one_form_of_name_in_every_client(client, tool, fields, name):
    given = json.dumps({"q": 1}) if client == "cursor" else {"q": 1}
    assert call_of(client, tool, given, **fields).events == [ToolProposed(name, {"q": 1})]


@pytest.mark.parametrize(
    ("client", "tool", "fields"),
    [
        ("claude-code", "mcp__toldonce__forget", {}),
        ("codex", "mcp__toldonce__forget", {}),
        ("gemini-cli", "mcp_toldonce_forget", {}),
        ("opencode", "toldonce_forget", {}),
        ("cursor", "forget", CURSOR_MCP | {"mcp_server_name": "toldonce"}),
        ("cursor", "forget", CURSOR_MCP | {"command": "/opt/bin/toldonce mcp"}),
        ("cursor", "MCP:merge", {}),  # it comes again, with its server
    ],
)
def test_our_own_tools_reach_no_handler(client, tool, fields):
    assert call_of(client, tool, {}, **fields) is None


@pytest.mark.parametrize(
    ("client", "asked", "not_asked"),
    [
        ("codex", "Bash apply_patch mcp__a__b view_image", ""),
        ("gemini-cli", "replace write_file web_fetch mcp_a_b", "update_topic tracker_get_task mcp_toldonce_read"),
        ("cursor", "Write Delete Task", "Shell MCP:merge"),
    ],
)
def test_the_wiring_asks_about_every_tool_but_bookkeeping(client, asked, not_asked):
    configs = registry.find_client(client).configs(Launch(["toldonce"], ["toldonce-hook"]), None)
    (hooks,) = (part for config in configs for part in config.parts if isinstance(part, Hooks))
    matcher = hooks.items[BEFORE[client]]["matcher"]
    assert [tool for tool in f"{asked} {not_asked}".split() if re.search(matcher, tool)] == asked.split()


@pytest.mark.parametrize(
    ("client", "key"), [("gemini-cli", "dir_path"), ("opencode", "workdir"), ("cursor", "working_directory")]
)
def test_a_command_comes_with_its_own_folder(client, key):
    given = {"command": "make", key: "api/../web"}
    before, after = (call_of(client, SHELL[client], given, done=done).events for done in (False, True))
    assert before == [ToolProposed(SHELL[client], given), CommandProposed("make", "/shop/web")]
    assert after == [CommandRan("make", folder="/shop/web")]


def test_claude_codes_bookkeeping_is_not_checked():
    assert call_of("claude-code", "TaskGet", {}) is None
    assert call_of("claude-code", "mcp__a__TaskGet", {}).events == [ToolProposed("mcp__a__TaskGet", {})]


def test_claude_codes_other_shells():
    assert call_of("claude-code", "PowerShell", {"command": "ls"}).events[1] == CommandProposed("ls", "", True)
    assert call_of("claude-code", "Monitor", {"command": "make"}).events[1] == CommandProposed("make")
    assert call_of("claude-code", "Monitor", {"ws": {}}).events == [ToolProposed("Monitor", {"ws": {}})]


@pytest.mark.parametrize("client", SHELL)
@pytest.mark.parametrize(
    "line",
    ["cd sub && apply_patch <<'EOF'\n{}\nEOF", 'cd sub; applypatch "{}"', "cd sub\ncat <<EOF | apply_patch\n{}\nEOF"],
)
def test_a_patch_sent_through_the_shell_is_a_patch(client, line, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.txt").write_text("kept\nold\n")
    _, edit, command = call_of(client, SHELL[client], {"command": line.format(PATCH)}, cwd=tmp_path).events
    assert (edit.path, edit.after, edit.done) == (str(tmp_path / "sub/a.txt"), "kept\nit's new\n", False)
    assert command == CommandProposed(line.format(PATCH))


def test_a_patch_in_a_shell_line_may_have_indented_markers():
    patch = "  *** Begin Patch\n  *** Delete File: a.txt\n  *** End Patch"
    assert call_of("codex", "Bash", {"command": f"apply_patch <<EOF\n{patch}\nEOF"}).events[1].path == "/shop/a.txt"


def test_a_patch_that_is_only_written_down_or_that_failed_is_no_edit():
    noted = {"command": f"cat > notes.md <<'EOF'\n{PATCH}\nEOF"}
    assert not any(isinstance(event, FileTouched) for event in call_of("codex", "Bash", noted).events)
    given = {"command": f"apply_patch <<'EOF'\n{PATCH}\nEOF\nmake"}
    for output, kinds in (("Success. Updated the following files:", [FileTouched]), ("Failed to find", [])):
        call = call_of("codex", "Bash", given, done=True, tool_response=f"{output}\nExit code: 1")
        assert list(map(type, call.events)) == [*kinds, CommandRan]
    assert call_of("codex", "apply_patch", {"command": PATCH}, done=True, tool_response="Exit code: 1\n") is None


def test_codex_is_asked_once_about_a_lines_patch_which_it_reports_again_as_a_tool():
    given, nested = {"command": PATCH}, {"parent_tool_use_id": "call", "cwd": "/shop/sub"}
    assert call_of("codex", "apply_patch", given, **nested) is None
    (edit,) = call_of("codex", "apply_patch", given, done=True, **nested).events
    assert (edit.path, edit.done) == ("/shop/sub/a.txt", True)


def test_an_edit_that_failed_is_not_done():
    given = {"file_path": "a", "old_string": "a", "new_string": "b"}
    assert call_of("claude-code", "Edit", given, hook_event_name="PostToolUseFailure") is None
    assert call_of("gemini-cli", "replace", given, done=True, tool_response={"error": {"message": "no"}}) is None
    assert call_of("cursor", "Delete", given, hook_event_name="postToolUseFailure") is None


def test_cursor_is_asked_before_a_write_a_deletion_and_a_patch(tmp_path):
    (tmp_path / "a.txt").write_text("old\n")
    calls = [("Write", {"file_path": "b.txt", "content": "b"}), ("Delete", {"path": "a.txt"}), ("ApplyPatch", PATCH)]
    found = [call_of("cursor", tool, given, cwd=tmp_path).events[1] for tool, given in calls]
    assert [(edit.is_new, edit.deletes, edit.before, edit.after) for edit in found] == [
        (True, False, "", "b"),
        (False, True, "old\n", ""),
        (False, False, "old\n", "it's new\n"),
    ]


def test_gemini_names_the_files_that_it_read_at_once():
    parts = ["--- /shop/a.md ---\n\nText\n--- /shop/no.md ---\n", {"text": "--- /shop/b c.md ---\n\n"}, "--- End ---"]
    call = call_of(
        "gemini-cli", "read_many_files", {"include": ["*.md"]}, done=True, tool_response={"llmContent": parts}
    )
    assert call.events == [FileTouched("/shop/a.md", done=True), FileTouched("/shop/b c.md", done=True)]


@pytest.mark.parametrize(("last", "closing"), [("Done.\nAll pass.", "Done.\nAll pass."), ("Older.", None)])
def test_gemini_finishes_with_its_last_message_alone(tmp_path, last, closing):
    said = "You are absolutely right.\nDone.\nAll pass."
    (tmp_path / "t").write_text(json.dumps({"type": "gemini", "content": last}) + "\n")
    fields = {"hook_event_name": "AfterAgent", "prompt_response": said, "transcript_path": str(tmp_path / "t")}
    assert call_of("gemini-cli", "", {}, **fields).events == [HandingBack(closing or said)]


@pytest.mark.parametrize(
    ("client", "fields", "asks"),
    [
        ("claude-code", {"entrypoint": "cli"}, True),
        ("claude-code", {"entrypoint": "sdk-cli"}, False),
        ("claude-code", {"permission_mode": "bypassPermissions"}, False),
        *((client, {}, False) for client in SHELL if client != "claude-code"),
    ],
)
def test_the_person_is_asked_only_where_that_is_safe_and_elsewhere_the_call_is_denied(client, fields, asks):
    call = call_of(client, SHELL[client], {"command": "make"}, **fields)
    reply, denial = (printed(client, call, hold=HOLD, asks=each) for each in (True, False))
    assert call.can_ask == asks == (reply != denial) == ('"ask"' in json.dumps(reply))


def test_a_client_that_hides_the_reason_and_shows_no_notice_shows_the_rule():
    call = call_of("cursor", SHELL["cursor"], {"command": "make"})
    assert printed("cursor", call, hold=HOLD)["user_message"] == "toldonce: Held: [frozen] (rule) Never edit these."


@pytest.mark.parametrize(
    ("client", "reply"),
    [
        ("claude-code", {"decision": "block", "reason": "No."}),
        ("codex", {"decision": "block", "reason": "No."}),
        ("gemini-cli", {"hookSpecificOutput": {"hookEventName": "AfterTool", "additionalContext": "No."}}),
        ("cursor", {"additional_context": "No."}),
        ("opencode", {"context": "No."}),
    ],
)
def test_an_objection_follows_a_call_and_never_precedes_one(client, reply):
    before, after = (call_of(client, SHELL[client], {"command": "make"}, done=done) for done in (False, True))
    assert (printed(client, before, objection="No."), printed(client, after, objection="No.")) == ({}, reply)


@pytest.mark.parametrize(
    ("client", "tool", "fields"),
    [
        ("claude-code", "mcp__filesystem__write_file", {}),
        ("codex", "mcp__filesystem__write_file", {}),
        ("gemini-cli", "mcp_filesystem_write_file", {}),
        ("opencode", "filesystem_write_file", {}),
        ("cursor", "write_file", CURSOR_MCP | {"mcp_server_name": "filesystem"}),
    ],
)
def test_an_mcp_file_tool_gives_the_event_of_an_own_one(client, tool, fields, tmp_path):
    (tmp_path / "a").write_text("old\n")
    own = call_of("claude-code", "Write", {"file_path": "a", "content": "new\n"}, cwd=tmp_path).events[1:]
    assert call_of(client, tool, {"path": "a", "content": "new\n"}, cwd=tmp_path, **fields).events[1:] == own != []


@pytest.mark.parametrize(
    ("tool", "given", "edits"),
    [
        ("fs__edit_file", {"path": "a", "edits": [{"oldText": "old", "newText": "new"}]}, [("a", ("new",), False)]),
        ("fs__edit_file", {"path": "a", "edits": [{"oldText": "old", "newText": "new"}], "dryRun": True}, []),
        ("fs__move_file", {"source": "a", "destination": "b"}, [("a", (), True), ("b", (), False)]),
        ("fs__read_file", {"path": "a"}, []),
        ("fs__create_directory", {"path": "d"}, []),
        ("jetbrains__create_new_file", {"pathInProject": "b", "text": "x"}, [("b", ("x",), False)]),
        ("serena__replace_symbol_body", {"relative_path": "a", "body": "x"}, [("a", ("x",), False)]),
        ("serena__delete_lines", {"relative_path": "a", "start_line": 1}, [("a", (), False)]),
        ("any__write_file", {"path": "/shop/a", "content": "x"}, [("/shop/a", ("x",), False)]),
        ("any__write_file", {"path": "a", "content": "x"}, []),
        ("any__write_file", {"path": "/shop/a", "content": "x", "host": "h"}, []),
        ("github__create_or_update_file", {"path": "a", "content": "x", "owner": "o", "repo": "r"}, []),
    ],
)
def test_only_what_plainly_writes_a_local_file_is_an_edit(tool, given, edits, tmp_path):
    (tmp_path / "a").write_text("old\n")
    found = call_of("claude-code", f"mcp__{tool}", given, cwd=tmp_path).events[1:]
    assert [(each.path, each.added_lines, each.deletes) for each in found] == edits


@pytest.mark.parametrize(
    ("client", "prefix"), [("claude-code", "mcp__fs__"), ("codex", "mcp__fs__"), ("gemini-cli", "mcp_fs_")]
)
def test_an_mcp_edit_is_reported_done(client, prefix):
    configs = registry.find_client(client).configs(Launch(["toldonce"], ["toldonce-hook"]), None)
    (hooks,) = (part for config in configs for part in config.parts if isinstance(part, Hooks))
    tools = [SHELL[client], f"{prefix}write_file", f"{prefix}read_file", "TodoWrite"]
    assert [tool for tool in tools if re.search(hooks.items[AFTER[client]]["matcher"], tool)] == tools[:2]
    (event,) = call_of(client, tools[1], {"path": "a", "content": "x"}, done=True).events
    assert (event.path, event.edits, event.done) == ("a", True, True)


@pytest.mark.parametrize(("tool", "line"), [("Monitor", "pip install x"), ("PowerShell", "$out = Pip install x")])
def test_a_line_is_held_in_each_tool_of_claude_code_that_runs_one(memory, runtime, project, tool, line):
    memory.remember(**UV_RULE)
    reply = json.loads(Agent(runtime, project).send("PreToolUse", tool_name=tool, tool_input={"command": line}))
    assert reply["hookSpecificOutput"]["permissionDecision"] == "deny"
