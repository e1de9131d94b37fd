"""What the dialects share: tool calls and prompts as events, and the most common form of reply."""

import json
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toldonce.clients.description import SelfTestCall
from toldonce.model import events
from toldonce.model.events import PREFIX, HookCall, Reply
from toldonce.text.display import clip

TAIL_BYTES = 4_000_000
_SHOWN_CHARACTERS = 300
_MACHINE_PROMPT = re.compile(
    r"<(?:task-notification|teammate-message|local-command-\w+|bash-\w+|hook_prompt|user_shell_command|subagent_\w+)\b"
)
_TEAMMATE = re.compile(r"<teammate-message\b[^>]{0,500}>(.*?)(?:</teammate-message>|\Z)", re.DOTALL)
_ADDED_BLOCK = re.compile(r"\s*<(hook_context|system-reminder)>.*?</\1>", re.DOTALL)
_PRIVATE = re.compile(r"<private>.*?(?:</private>|\Z)", re.DOTALL | re.IGNORECASE)
# Compiled at first use, which spares most hooks the time.
_EXIT_CODE = r"(?im)^(?:exit code:?|process exited with code) (-?\d{1,10})"


def session(client: str, payload: dict[str, Any], *, is_scripted: bool = False) -> events.Session:
    """Return the session, from the fields that most clients send."""
    return events.Session(
        client=client,
        id=payload["session_id"],
        folder=payload.get("cwd") or "",
        agent=payload.get("agent_id"),
        agent_type=payload.get("agent_type"),
        transcript=payload.get("transcript_path"),
        is_scripted=is_scripted,
        process=str(payload.get("client_pid") or "")[:20] or None,  # the hook client adds it
    )


def session_events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    """Return the events, other than tool calls, on whose names and fields several clients agree."""
    match name:
        case "SessionStart":
            source: Any = "resume" if payload.get("source") == "fork" else payload.get("source")
            return [events.Started(source if source in ("resume", "clear", "compact") else "startup")]
        case "SubagentStart":
            return [events.Started("subagent")]
        case "UserPromptSubmit":
            return [prompted(payload["prompt"], by_human=not payload.get("agent_id"))]
        case "Stop":
            text = payload.get("last_assistant_message") or ""
            tasks = [task for task in payload.get("background_tasks") or () if isinstance(task, dict)]
            waits = any("agent" in str(task.get("type")) and task.get("status") == "running" for task in tasks)
            return [events.HandingBack(text, continued=bool(payload.get("stop_hook_active")), awaits_subagent=waits)]
        case "PreCompact":
            return [events.Compacting()]
        case "SessionEnd":
            return [events.Ended()]
    return []


def selftest_payload(call: SelfTestCall, *, event: str, tool: str) -> dict[str, Any]:
    """Return what most clients send before they run a shell command."""
    tool_call = {"tool_name": tool, "tool_input": {"command": call.command}}
    return {"hook_event_name": event, "session_id": call.session, "cwd": call.folder, **tool_call}


def prompted(text: str, *, by_human: bool = True) -> events.Prompted:
    """Return the event for a prompt, without the hooks' context that a client may put in front of it."""
    start = 0
    while block := _ADDED_BLOCK.match(text, start):
        start = block.end()
    has_private = bool(private_spans(text[start:]))
    text = without_private(text[start:]).strip()
    # Prompt hooks also fire for text that no human wrote.
    is_generated = text.startswith(PREFIX) or _MACHINE_PROMPT.match(text)
    return events.Prompted(text, by_human and bool(text) and not is_generated, has_private, _teammates_words(text))


def _teammates_words(text: str) -> str:
    """Return the messages of other agents, without their tags and without notices of status, which are JSON."""
    messages = _TEAMMATE.findall(text[:20_000]) if text.startswith("<teammate-message") else ()
    return "\n".join(message.strip() for message in messages if not message.lstrip().startswith("{"))


def answered(response: object) -> events.Answered:
    """Return the event for a question tool's response."""
    return events.Answered(has_private=bool(private_spans(str(response))))


def has_prompt(found: list[events.Event]) -> bool:
    return any(isinstance(event, events.Prompted) for event in found)


def without_private(text: str) -> str:
    """Remove what the user put between `<private>` tags, which is for the model alone."""
    return _PRIVATE.sub("", text)


def private_spans(text: str) -> list[str]:
    return [span.partition(">")[2].rsplit("</", 1)[0] for span in _PRIVATE.findall(text)] if "<" in text else []


def question_asked(arguments: dict[str, Any]) -> events.HandingBack:
    """Return the event for a call of a question tool. The options come first, as they would in prose."""
    lines = []
    for question in arguments.get("questions") or [arguments]:
        options = question.get("options") or []
        if labels := [str(option.get("label", "") if isinstance(option, dict) else option) for option in options]:
            lines.append(f"Options: {', '.join(labels)}.")
        lines.append(question.get("question") or question.get("prompt") or "")
    return events.HandingBack("\n".join(lines), through_tool=True)


def exit_codes(output: str) -> list[int]:
    """Return the codes in the lines such as "Exit code: 2" that a shell tool adds to a command's output."""
    return [int(code) for code in re.findall(_EXIT_CODE, output)]


def tool_response(payload: dict[str, Any]) -> dict[str, Any]:
    """Return the tool's response, or an empty one where it is absent or only text."""
    response = payload.get("tool_response")
    return response if isinstance(response, dict) else {}


def line_about(hold: str) -> str:
    """Return a hold's first line, with the rule that it leads up to, for a client that hides the reason."""
    first, rule, *_ = [*hold.removeprefix(PREFIX).strip().split("\n", 2), ""]
    return clip(f"toldonce: {first} {rule.removeprefix('- ') if first.endswith(':') else ''}", _SHOWN_CHARACTERS)


def with_objection(reply: Reply) -> str:
    """Return the context, led by the objection, for a client in which a veto after a tool would hide its result."""
    return "\n\n".join(filter(None, [reply.objection, reply.text]))


def hook_specific_reply(call: HookCall, reply: Reply) -> str:
    """Return the reply in the JSON form that Claude Code and Codex share."""
    specific = {"additionalContext": reply.text} if reply.context else {}
    answer: dict[str, Any] = {}
    if reason := reply.hold:
        specific |= {"permissionDecision": "ask" if reply.asks else "deny", "permissionDecisionReason": reason}
    elif reason := reply.objection or reply.continuation:
        answer = {"decision": "block", "reason": reason}
    if specific:
        answer["hookSpecificOutput"] = {"hookEventName": call.name, **specific}
    return reply_json(answer | {"systemMessage": reply.notice})


def reply_json(answer: dict[str, Any]) -> str:
    """Return the keys that have a value as JSON: a strict client discards a reply with a key that it does not know."""
    filled = {key: value for key, value in answer.items() if value}
    return json.dumps(filled) if filled else ""


def transcript_tail(path: str | None, start: int = 0, most: int = TAIL_BYTES) -> tuple[bytes, int]:
    """Return the whole lines from `start` on, at most the last `most` bytes, and the offset at which they end."""
    try:
        # A pipe or a device would block the hook.
        if not path or not os.path.isfile(path):
            return b"", start
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            start = file.seek(max(start if start <= size else 0, size - most))
            lines, line_break, _ = file.read(most).rpartition(b"\n")
    except OSError:
        return b"", start
    return lines, start + len(lines) + len(line_break)


def records_with(needle: bytes, lines: bytes) -> Iterator[dict[str, Any]]:
    """Yield the JSON lines that hold `needle`, newest first. Others are never parsed."""
    end = len(lines)
    while (found := lines.rfind(needle, 0, end)) >= 0:
        end = lines.rfind(b"\n", 0, found) + 1
        line_end = lines.find(b"\n", found)
        try:
            record = json.loads(lines[end : line_end if line_end >= 0 else None])
        except ValueError:
            continue
        if isinstance(record, dict):
            yield record


def in_snake_case(payload: dict[str, Any]) -> dict[str, Any]:
    return {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in payload.items()}


def fingerprint(payload: dict[str, Any]) -> int | None:
    """Return what a payload with a time has in common with the same event's, sent to another hook."""
    shared = [payload.get(key) for key in ("timestamp", "hook_event_name", "prompt", "tool_name", "tool_input")]
    return zlib.crc32(ascii(shared).encode()) if shared[0] else None


def has_hook(config: Path) -> bool:
    """Return whether a config names our hook, without parsing it."""
    try:
        return config.is_file() and b"toldonce-hook" in config.read_bytes()
    except (OSError, ValueError):
        return False
