"""One sound sample of each thing that toldonce reads, around a text of the caller's choosing."""

import copy
import random

from tests.ingest.transcripts import (
    Claude,
    Qwen,
    codex_event,
    codex_item,
    codex_meta,
    gemini_header,
    gemini_message,
    opencode_2_export,
    opencode_2_tool,
)

ODD_VALUES = [None, True, -1, 10**30, 1e308, 0.5, "", " ", "\0", "\ud800", "../..", "x" * 5000, "9999-12-31T23:59:59Z"]
ODD_VALUES += [[], [[]], [None], ["a", 1], {}, {"a": {}}, [{}]]


def hook_payloads(client, folder, text, path="notes.py"):
    """Every event of one session, in the order in which it might come."""
    make = {"cursor": _cursor, "opencode": _opencode, "gemini-cli": _gemini, "qwen-code": _qwen}.get(
        client, _claude_or_codex
    )
    common = {"session_id": client, "cwd": str(folder)}
    return [common | payload for payload in make(text, f"{folder}/{path}", f"python deploy.py {text}")]


def transcripts(folder, text):
    """Each client's records. The text is a request, an answer, a command, its error and a correction."""
    request, answer, correction = f"Deploy it. {text}", f"I used this. {text}", f"No, never use that. {text}"
    claude = Claude(folder).user(request).runs(f"make {text}", f"Exit code 2\n{text}").agent(answer).user(correction)
    ran = {"id": "1", "command": ["bash", "-lc", f"make {text}"], "exit_code": 2, "aggregated_output": text}
    call = {"id": "1", "name": "run_shell_command", "args": {"command": f"make {text}"}, "status": "success"}
    result = [{"functionResponse": {"response": {"output": f"Output: {text}\nExit Code: 2"}}}]
    state = {"input": {"command": f"make {text}"}, "status": "completed", "output": text, "metadata": {"exit": 2}}
    time = {"created": 1_770_000_000_000, "completed": 1_770_000_000_001}
    parts = [
        ("user", [{"type": "text", "text": request}]),
        ("assistant", [{"type": "text", "text": answer}, {"type": "tool", "tool": "bash", "state": state}]),
    ]
    return {
        "claude-code": claude.records,
        "codex": [
            codex_meta(folder),
            codex_item("UserMessage", content=[{"text": request}]),
            codex_item("CommandExecution", **ran),
            codex_item("AgentMessage", content=[{"text": answer}]),
            codex_event("turn_aborted", reason="interrupted"),
        ],
        "gemini-cli": [
            gemini_header(),
            gemini_message(1, "user", request),
            gemini_message(2, "gemini", answer, toolCalls=[call | {"result": result}]),
        ],
        "qwen-code": Qwen(folder).user(request).runs(f"make {text}", text, 2).user(correction).records,
        "opencode-2": [
            opencode_2_export(
                folder,
                [
                    {"type": "user", "text": request},
                    {"type": "assistant", "content": [opencode_2_tool("shell", state["input"], text, exit=2)]},
                ],
            )
        ],
        "opencode": [
            {
                "info": {"id": "ses_1", "directory": str(folder), "time": time},
                "messages": [{"info": {"role": role, "time": time}, "parts": each} for role, each in parts],
            }
        ],
    }


def mutants(sound, count):
    """Copies of a JSON value, each with one part dropped or swapped for an odd value."""
    chance = random.Random(count)
    for _ in range(count):
        mutant = copy.deepcopy(sound)
        holder, key = chance.choice(list(_slots(mutant)))
        if chance.random() < 0.15:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(chance.choice(ODD_VALUES))
        yield mutant


def _slots(value):
    for key, inner in enumerate(value) if isinstance(value, list) else value.items():
        yield value, key
        yield from _slots(inner) if isinstance(inner, list | dict) else ()


def _event(name, **fields):
    return {"hook_event_name": name, **fields}


def _tool(name, tool, given, **fields):
    return _event(name, tool_name=tool, tool_input=given, **fields)


def _questions(text):
    return {"questions": [{"question": f"{text} Shall I?", "options": [{"label": text}]}]}


def _claude_or_codex(text, path, command):
    patch = f"*** Begin Patch\n*** Update File: {path}\n+def {text}\n*** End Patch"
    return [
        _event("SessionStart", source="startup", transcript_path=f"{path}.jsonl"),
        _event("UserPromptSubmit", prompt=text),
        _tool("PreToolUse", "Bash", {"command": command}),
        _tool("PostToolUseFailure", "Bash", {"command": command}, error=f"Exit code 1\nError: {text}"),
        _tool("PostToolUse", "Bash", {"command": command}, tool_response={"stdout": f"\nerror: {text}"}),
        _tool("PreToolUse", "Read", {"file_path": path}),
        _tool("PostToolUse", "Edit", {"file_path": path, "old_string": text, "new_string": f"def {text}"}),
        _tool("PostToolUse", "apply_patch", {"command": patch}),
        _tool("PreToolUse", "AskUserQuestion", _questions(text)),
        _event("SubagentStart", agent_id="sub"),
        _event("UserPromptSubmit", agent_id="sub", prompt=text),
        _event("Stop", last_assistant_message=f"{text} Shall I go on?", stop_hook_active=False),
        _event("UserPromptSubmit", prompt=f"No, don't do that. Always use this: {text}"),
        _event("PreCompact"),
        _event("PostCompact", compact_summary=text),
        _event("SessionEnd"),
    ]


def _gemini(text, path, command):
    return [
        _event("SessionStart", source="clear"),
        _event("BeforeAgent", prompt=text, transcript_path=f"{path}.jsonl"),
        _tool("BeforeTool", "run_shell_command", {"command": command}),
        _tool(
            "AfterTool",
            "run_shell_command",
            {"command": command},
            tool_response={"llmContent": f"{text}\nExit Code: 1"},
        ),
        _tool("AfterTool", "write_file", {"file_path": path, "content": f"def {text}"}),
        _tool("BeforeTool", "ask_user", _questions(text)),
        _event("AfterAgent", prompt_response=f"{text} Shall I go on?"),
        _event("BeforeAgent", prompt=f"No, don't do that. Always use this: {text}"),
        _event("SessionEnd"),
    ]


def _qwen(text, path, command):
    written = {"returnDisplay": {"originalContent": text}}
    return [
        _event("UserPromptSubmit", prompt=text, transcript_path=f"{path}.jsonl"),
        _tool("PreToolUse", "run_shell_command", {"command": command}),
        _tool("PostToolUseFailure", "run_shell_command", {"command": command}, error=text),
        _tool("PostToolUse", "write_file", {"file_path": path, "content": f"def {text}"}, tool_response=written),
        _tool("PreToolUse", "ask_user_question", _questions(text)),
        _event("Stop", last_assistant_message=f"{text} Shall I go on?", stop_hook_active=True),
        _event("UserPromptSubmit", prompt=f"No, don't do that. Always use this: {text}", prompt_id="2"),
        _event("PostCompact", compact_summary=text),
        _event("SessionEnd"),
    ]


def _cursor(text, path, command):
    return [
        _event("sessionStart", workspace_roots=[path]),
        _event("beforeSubmitPrompt", prompt=text),
        _event("beforeShellExecution", command=command),
        _tool("postToolUseFailure", "Shell", {"command": command}, error_message=text),
        _tool("postToolUse", "Write", {"file_path": path, "content": text}),
        _event("afterFileEdit", file_path=path, edits=[{"old_string": "", "new_string": f"def {text}"}]),
        _event("afterAgentResponse", text=f"{text} Shall I go on?"),
        _event("stop", status="completed"),
        _event("preCompact"),
        _event("sessionEnd"),
    ]


def _opencode(text, path, command):
    own = {"sessionID": "opencode"}

    def event(kind, **fields):
        return {"event": {"type": kind, "properties": own}, **fields}

    failed = {"output": text, "metadata": {"exit": 1}}
    return [
        event("session.created"),
        {"input": own, "output": {"parts": [{"type": "text", "text": text}]}, "process": "1"},
        {"input": own | {"tool": "bash"}, "output": {"args": {"command": command}}},
        {"input": own | {"tool": "bash", "args": {"command": command}}, "output": failed},
        {
            "input": own | {"tool": "write", "args": {"filePath": path, "content": f"def {text}"}},
            "output": {"output": ""},
        },
        {"input": own | {"tool": "question"}, "output": {"args": _questions(text)}},
        event("session.idle", said=f"{text} Shall I go on?"),
        event("session.compacted", said=text),
        event("session.deleted"),
    ]
