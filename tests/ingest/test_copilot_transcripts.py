"""Copilot CLI's transcripts: whose words each message is, and what became of each call."""

import json

from toldonce.clients.registry import reader_for
from toldonce.model.conversation import Action, Interruption, ToolCall, Turn

HEADLESS = "You are the CLI. You are running in non-interactive mode."


def said(text, **data):
    return "user.message", {"content": text, "transformedContent": f"{text}\n[toldonce] Added.", **data}


def replied(text):
    return "assistant.message", {"content": text}


def called(tool, arguments, content=None, error=None, **start):
    outcome = {"success": False, "error": error} if error else {"success": True, "result": {"content": content}}
    return [
        ("tool.execution_start", {"toolCallId": "c", "toolName": tool, "arguments": arguments, **start}),
        ("tool.execution_complete", {"toolCallId": "c", **outcome}),
    ]


def save(home, project, *events, session="s", without=()):
    events = [("session.start", {"sessionId": session, "context": {"cwd": str(project)}}), *events]
    records = [
        {"type": kind, "data": data, "id": f"e{place}", "timestamp": f"2026-06-01T10:00:{place:02}.000Z", **dict(more)}
        for place, (kind, data, *more) in enumerate(events)
        if place not in without
    ]
    (path := home / f".copilot/session-state/{session}/events.jsonl").parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def steps(path, kind):
    reader = reader_for(path)
    found = [step for item in reader.read() if isinstance(step := getattr(item, "step", item), kind)]
    assert not reader.skipped
    return found


def turns(memory):
    memory.ingest()
    return sorted(entry.text.strip('"') for entry in memory.list(kind="turn").entries)


def test_only_what_the_person_typed_is_theirs(user_home, project):
    path = save(
        user_home,
        project,
        said("Use uv."),
        ("system.message", {"content": "You are an interactive tool."}),
        said("Faster.", delivery="steering"),
        said("[toldonce] Before you finish:\n\n- Lint."),
        said("A skill's text.", source="skill-pdf"),
        said("Go on.", isAutopilotContinuation=True),
        (*replied("A subagent's reply."), ("agentId", "a")),
        *called("ask_user", {"message": "Which?"}, "User responded: uv"),
        *called("bash", {"command": "rm x"}, error={"message": "The user rejected this tool call. User feedback: No."}),
        ("session.resume", {"context": {"cwd": str(project)}}),
        said("Write the log."),
        ("system.message", {"content": HEADLESS}),
    )
    assert [(turn.role, turn.text, *turn.tags) for turn in steps(path, Turn)] == [
        ("human", "Use uv."),
        ("human", "Faster.", "mid-turn"),
        ("agent", "Which?", "asks"),
        ("human", "uv", "answer"),
        ("human", "No.", "refusal"),
        ("human", "Write the log.", "scripted"),
    ]


def test_calls_have_their_outcomes_and_none_of_our_context(user_home, project):
    ours = '\n\nTool "bash" succeeded. Additional guidance from postToolUse hooks:\n[toldonce] One.\n\nTwo.'
    path = save(
        user_home,
        project,
        *called("bash", {"command": "make"}, f"No rule.\n<shellId: 0 completed with exit code 2>{ours}"),
        *called("bash", {"command": "pip"}, error={"message": "Denied by preToolUse hook: No.", "code": "denied"}),
        *called("edit", {"path": "a.py", "old_str": "a", "new_str": "b"}, "Done."),
        *called("create", {"path": "b.py", "file_text": "c"}, "Done."),
        *called("apply_patch", "*** Begin Patch\n*** Delete File: a.py\n*** End Patch", "Done."),
        *called("my-desk-close", {}, "Done.", mcpServerName="my-desk", mcpToolName="close"),
        ("abort", {"reason": "user_initiated"}),
    )
    assert [(call.outcome, call.output) for call in steps(path, ToolCall)] == [("failed", "No rule."), ("held", "")]
    actions = steps(path, Action)
    assert [(each.how, each.added) for each in actions] == [
        ("change", "b"),
        ("create", "c"),
        ("delete", ""),
        ("call", ""),
    ]
    assert (actions[0].path, actions[-1].tool) == (str(project / "a.py"), "mcp__my-desk__close")
    assert len(steps(path, Interruption)) == 1


def test_a_fork_adds_only_its_own_turns_and_a_rewind_takes_turns_back(memory, user_home, project):
    events = [said("Plan the cache."), replied("Redis or files."), said("Use Redis."), replied("Redis it is.")]
    save(user_home, project, *events)
    assert len(turns(memory)) == 4
    save(user_home, project, *events, said("Use files."), without=(3, 4))
    save(user_home, project, *events, replied(""), said("Use neither."), session="fork", without=(3, 4))
    assert turns(memory) == ["Plan the cache.", "Redis or files.", "Use files.", "Use neither."]
