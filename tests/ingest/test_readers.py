import hashlib
import json

import apsw
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ingest.transcripts import (
    REFUSAL,
    Claude,
    Qwen,
    calls,
    codex_event,
    codex_item,
    codex_meta,
    codex_response,
    gemini_header,
    gemini_message,
    read,
    words,
    write_lines,
)
from toldonce.clients.registry import reader_for
from toldonce.clients.transcripts.reader import SubagentFile, own_words
from toldonce.model.conversation import Conversation, Interruption, Turn


def test_claude_code_counts_only_what_the_human_typed(user_home):
    session = Claude("/srv/shop").user("Fix the totals.")
    session.user("Stop hook feedback:\nAlways save.", isMeta=True).user("We did much.", isCompactSummary=True)
    session.user("Never edit files.", isSidechain=True).user("A plan", planContent="A plan")
    session.user("A job ended.", origin={"kind": "task-notification"})
    session.user('<teammate-message teammate_id="pm">Always review.</teammate-message>')
    session.user("<bash-input>ls</bash-input>").user("<local-command-stdout>Bye</local-command-stdout>")
    session.user("<command-name>/ship</command-name>\n<command-args>v2</command-args>")
    session.user("<command-name>/fix</command-name>\n<command-args>the login page without mocks</command-args>")
    session.user([{"type": "text", "text": "<system-reminder>Be brief.</system-reminder>\nRound them down."}])
    session.add("attachment", attachment={"type": "hook_additional_context", "content": ["Prices are in cents."]})
    session.add("last-prompt", lastPrompt="Round them down.")
    items = read(session.save(user_home))
    assert (items[0].id, items[0].client, items[0].folder) == ("s1", "claude-code", "/srv/shop")
    assert words(items) == ["Fix the totals.", "/fix the login page without mocks", "Round them down."]
    assert [item.index for item in items if isinstance(item, Turn)] == [0, 1, 2]


def test_claude_code_tells_failures_from_holds_and_refusals(user_home):
    session = Claude("/srv/shop").runs("make", "Exit code 2\nno rule").runs("make all")
    session.runs("pip install x", "PreToolUse:Bash hook error: held", toolDenialKind="permission-rule")
    session.runs("rm x", "Hook PreToolUse:Bash denied this tool").runs("npm i", "[toldonce] Held:")
    session.runs("git push", REFUSAL, toolDenialKind="user-rejected", userFeedback="not to main")
    session.runs("git tag", f"{REFUSAL} To tell you how to proceed, the user said:\nno tags")
    session.user([{"type": "text", "text": "[Request interrupted by user for tool use]"}])
    session.runs(None, "The name is taken.", tool="mcp__toldonce__remember")
    items = read(session.save(user_home))
    assert [outcome for outcome, _ in calls(items)] == ["failed", "ok", "held", "held", "held", "refused", "refused"]
    assert items[1].output == "Exit code 2\nno rule"
    assert [(item.text, item.tags) for item in items if isinstance(item, Turn)] == [
        ("not to main", ["refusal"]),
        ("no tags", ["refusal"]),
    ]
    assert isinstance(items[-1], Interruption)


@pytest.mark.parametrize(
    ("removal", "attached"), [({}, False), ({}, True), ({"reason": "absorbed_mid_turn"}, True)], ids=str
)
def test_a_message_typed_mid_turn_counts_once_in_each_version(user_home, removal, attached):
    session = Claude("/srv/shop").user("Start.").add("queue-operation", operation="enqueue", content="be brief")
    session.add("queue-operation", operation="remove", **removal)
    if attached:
        session.add("attachment", attachment={"type": "queued_command", "prompt": "be brief"})
    session.add("queue-operation", operation="enqueue", content="Next.").add("queue-operation", operation="dequeue")
    assert words(read(session.user("Next.").save(user_home))) == ["Start.", "be brief", "Next."]


def test_damaged_lines_are_skipped_and_counted(user_home):
    session = Claude("/srv/shop").user("First.").add("novelty").add("user", message=7).user("Cut emoji \ud83d")
    path = session.save(user_home)
    damaged = b"[1]\n\xff\xfe\n" + b"[" * 100_000 + b'\n{"type":"user","message":{"content":"Half'
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n") + damaged)
    reader = reader_for(path)
    assert words(reader.read()) == ["First.", "Cut emoji \ud83d"]
    # Neither the record of a new type nor the half-written line is among them.
    assert reader.skipped == {"TypeError": 1, "AttributeError": 1, "JSONDecodeError": 1, "RecursionError": 1}


def test_codex_with_items(tmp_path):
    def ran(command, code, **fields):
        fields = {"id": command, "exit_code": code, "aggregated_output": "out"} | fields
        return codex_item("CommandExecution", command=["/bin/bash", "-lc", command], **fields)

    def script(code, error):
        output = [{"text": "Script failed\nOutput:\n"}, {"text": f"Script error:\n{error}"}]
        return [
            codex_response("custom_tool_call", call_id=code, name="exec", input=f"text(await tools.{code});"),
            codex_response("custom_tool_call_output", call_id=code, output=output),
        ]

    records = [
        codex_meta("/srv/shop"),
        codex_event("task_started"),
        codex_response("message", role="user", content=[{"text": "# AGENTS.md instructions"}]),
        codex_response("message", role="user", content=[{"text": "Build it."}]),
        codex_item("UserMessage", content=[{"text": "Build it."}]),
        codex_event("user_message", message="Build it."),
        ran("make", 2),
        ran("ls", 0, source="user_shell"),
        ran("sleep 9", -1),
        *script('exec_command({"cmd": "pip install x"})', "Command blocked by PreToolUse hook: held"),
        *script('apply_patch("...")', "apply_patch verification failed: no such line"),
        codex_item("UserMessage", content=[{"text": "quietly"}]),
        codex_item("HookPrompt", fragments=[{"text": "Always save."}]),
        codex_item("AgentMessage", content=[{"text": "Built."}]),
        codex_event("turn_aborted", reason="interrupted"),
    ]
    items = read(write_lines(tmp_path / "rollout.jsonl", records))
    assert (words(items), words(items, "agent")) == (["Build it.", "quietly"], ["Built."])
    assert [item.tags for item in items if isinstance(item, Turn)] == [[], ["mid-turn"], []]
    assert calls(items) == [("failed", "make"), ("held", "pip install x"), ("failed", "apply_patch")]
    assert isinstance(items[-1], Interruption)


def test_codex_before_items(tmp_path):
    records = [
        codex_meta("/srv/shop"),
        codex_event("user_message", message="# Files mentioned by the user:\n\n## My request for Codex:\nAdd it."),
        codex_response("function_call", call_id="a", name="exec_command", arguments='{"cmd": "make"}'),
        codex_event("exec_command_end", call_id="a", command=["zsh", "-lc", "make"], exit_code=1),
        codex_response("function_call_output", call_id="a", output="Process exited with code 1\nOutput:\nno rule"),
        codex_response("function_call", call_id="b", name="shell", arguments='{"command": ["ls", "x"]}'),
        codex_response("function_call_output", call_id="b", output='{"output":"gone","metadata":{"exit_code":2}}'),
    ]
    items = read(write_lines(tmp_path / "rollout.jsonl", records))
    assert (words(items), calls(items)) == (["Add it."], [("failed", "make"), ("failed", "ls x")])
    assert items[-1].output == "gone"


def test_gemini_cli_counts_rewritten_and_replayed_messages_once(tmp_path):
    def ran(command, status, **response):
        result = [{"functionResponse": {"response": response}}]
        call = {"id": command, "name": "run_shell_command", "args": {"command": command}, "status": status}
        return gemini_message(2, "gemini", "Building.", toolCalls=[call | {"result": result}])

    records = [
        gemini_header(projectHash=hashlib.sha256(b"/srv/shop").hexdigest()),
        gemini_message(0, "user", "<session_context>Linux</session_context>"),
        gemini_message(1, "user", "<hook_context>Cents.</hook_context>\n\nBuild it."),
        ran("make", "scheduled"),
        ran("make", "success", output="Output: no rule\nExit Code: 2"),
        ran("make", "success", output="Output: no rule\nExit Code: 2"),
        ran("pip install x", "error", error="Tool execution blocked: held"),
        gemini_message(3, "warning", "Agent execution blocked: Always save."),
        gemini_message(4, "user", "Always save."),
        gemini_message(5, "user", "<state_snapshot>So far</state_snapshot>"),
        gemini_message(6, "user", "Build it."),
        {"$patch": {"removeIds": ["1"]}},
        gemini_header(),
        gemini_message(7, "user", "Go on."),
    ]
    write_lines(tmp_path / "projects.json", [{"projects": {"/srv/shop": "shop"}}])
    items = read(write_lines(tmp_path / "tmp/shop/chats/session-1.jsonl", records))
    assert items[0].folder == "/srv/shop"
    assert (words(items), words(items, "agent")) == (["Build it.", "Go on."], ["Building."])
    assert calls(items) == [("failed", "make"), ("held", "pip install x")]


@pytest.mark.parametrize(
    ("report", "outcome"),
    [
        (
            "<untrusted_context>\nOutput: no\nExit Code: 1\n</untrusted_context>\n\n<hook_context>a</hook_context>",
            "failed",
        ),
        ("Output: no\nExit Code: 1\nSignal: (none)\nBackground PIDs: (none)\nProcess Group PGID: 8", "failed"),
        ("Output: fine\nExit Code: 0\nSignal: (none)\nBackground PIDs: (none)\nProcess Group PGID: 8", "ok"),
        ("Output: killed\nSignal: 9\nProcess Group PGID: 8", "failed"),
        ("Output: a log that says\nExit Code: 1\nand goes on\nProcess Group PGID: 8", "ok"),
    ],
)
def test_gemini_cli_judges_a_command_by_the_end_of_its_report(tmp_path, report, outcome):
    result = [{"functionResponse": {"response": {"output": report}}}]
    call = {"name": "run_shell_command", "args": {"command": "make"}, "status": "success", "result": result}
    path = write_lines(tmp_path / "chat.jsonl", [gemini_header(), gemini_message(1, "gemini", "", toolCalls=[call])])
    assert calls(read(path)) == [(outcome, "make")]


@pytest.mark.parametrize(
    ("code", "output", "outcome"),
    [
        (0, "The log says: User aborted the command", "ok"),
        (None, "Terminated after exceeding its timeout", "failed"),
        (None, "User aborted the command", "refused"),
    ],
)
def test_opencode_judges_a_command_as_its_hook_does(tmp_path, code, output, outcome):
    time = {"created": 1_770_000_000_000, "completed": 1_770_000_000_001}
    state = {"status": "completed", "input": {"command": "make"}, "output": output, "metadata": {"exit": code}}
    message = {"info": {"role": "assistant", "time": time}, "parts": [{"type": "tool", "tool": "bash", "state": state}]}
    export = {"info": {"id": "ses_1", "directory": "/srv/shop", "time": time}, "messages": [message]}
    assert calls(read(write_lines(tmp_path / "export.json", [export]))) == [(outcome, "make")]


def test_a_document_whose_messages_have_another_shape_is_counted(tmp_path):
    reader = reader_for(write_lines(tmp_path / "session.json", [gemini_header(messages=7)]))
    assert (words(reader.read()), reader.skipped) == ([], {"TypeError": 1})


def test_gemini_cli_as_one_document(tmp_path):
    path = tmp_path / "session.json"
    path.write_text(json.dumps(gemini_header(messages=[{"id": "1", "type": "user", "content": "Hello."}]), indent=2))
    assert words(read(path)) == ["Hello."]


def test_opencode_reads_its_database_and_its_export_alike(tmp_path):
    def tool(command, **state):
        return {"type": "tool", "tool": "bash", "state": {"input": {"command": command}, **state}}

    time = {"created": 1_770_000_000_000, "completed": 1_770_000_000_001}
    failed = tool("make", status="completed", output="no rule", metadata={"exit": 2})
    messages = [
        ({"role": "user"}, [{"type": "text", "text": "Build."}, {"type": "text", "text": "Cents.", "synthetic": True}]),
        ({"role": "assistant"}, [{"type": "text", "text": "On it."}, failed, tool("pip", status="error", error="no")]),
        ({"role": "assistant", "summary": True}, [{"type": "text", "text": "So far."}]),
    ]
    exported = [{"info": info | {"time": time}, "parts": parts} for info, parts in messages]
    info = {"id": "ses_1", "directory": "/srv/shop", "time": time}
    write_lines(tmp_path / "export.json", [{"info": info, "messages": exported}])
    db = apsw.Connection(str(tmp_path / "opencode.db"))
    db.execute(
        """CREATE TABLE session (id, directory, time_created, parent_id); CREATE TABLE part (id, message_id, data);
           CREATE TABLE message (id, session_id, time_created, data);
           INSERT INTO session VALUES ('ses_1', '/srv/shop', 1770000000000, NULL), ('ses_2', '/', 0, 'ses_1')"""
    )
    for number, message in enumerate(exported):
        db.execute("INSERT INTO message VALUES (?1, 'ses_1', ?1, ?2)", (number, json.dumps(message["info"])))
        db.executemany(
            "INSERT INTO part VALUES (?, ?, ?)", [(n, number, json.dumps(p)) for n, p in enumerate(message["parts"])]
        )
    db.close()
    items = read(tmp_path / "opencode.db")
    assert items == read(tmp_path / "export.json")
    assert (words(items), words(items, "agent")) == (["Build."], ["On it."])
    assert calls(items) == [("failed", "make"), ("held", "pip")]


@pytest.mark.parametrize(
    "first",
    [
        codex_meta("/work", thread_source="subagent"),
        gemini_header(kind="subagent"),
        Claude("/work").user("Find it.", isSidechain=True, agentId="a1").records[0],
    ],
)
def test_a_subagents_file_is_not_read(tmp_path, first):
    with pytest.raises(SubagentFile):
        read(write_lines(tmp_path / "agent.jsonl", [first]))


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("[toldonce] Saved notes:\n- [a] Use uv.\n\nAdd httpx.", "Add httpx."),
        ("Add httpx.\n\n[toldonce] Saved notes:\n- [a] Use uv.", "Add httpx."),
        ("Why does [toldonce] say that?", "Why does [toldonce] say that?"),
        ("My plan <private>is to quit</private> stands.", "My plan  stands."),
        ("Unclosed <PRIVATE>is to quit", "Unclosed"),
        ("What is a <system-reminder> tag?", "What is a <system-reminder> tag?"),
        ("Is <system-reminder> a tag? <private>quit</private>", "Is <system-reminder> a tag?"),
        ("<div>Centre this</div>", "<div>Centre this</div>"),
    ],
)
def test_own_words(text, kept):
    assert own_words(text) == kept


KEYS = "type role message content payload item id text name input parts info state result toolCalls attachment output"
WORDS = "user assistant gemini event_msg response_item tool_use tool_result item_completed user_message text tool error"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(WORDS.split()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5),
    max_leaves=12,
)


@given(st.lists(st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=5), max_size=8))
def test_no_shape_of_record_stops_a_reader(tmp_path, records):
    cursor = {"role": "user", "message": {"content": "Hi."}}
    openings = [gemini_header(), cursor, codex_meta("/work"), Claude("/work").user("Hi.").records[0]]
    for opening in [*openings, Qwen("/work").user("Hi.").records[0]]:
        reader = reader_for(write_lines(tmp_path / "odd.jsonl", [opening]))
        write_lines(reader.path, [opening, *records])
        assert isinstance(next(iter(list(reader.read()))), Conversation)
