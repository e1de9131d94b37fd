"""What the dialects share: tool calls and prompts as events, and the most common form of reply."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

from toldonce.clients.description import SelfTestCall
from toldonce.model import events
from toldonce.model.events import MARK, HookCall, Reply

TAIL_BYTES = 4_000_000
_MOST_PATCHED_FILES = 100
_MACHINE_PROMPT = re.compile(
    r"<(?:task-notification|teammate-message|local-command-\w+|bash-\w+|hook_prompt|user_shell_command|subagent_\w+)\b"
)
_ADDED_BLOCK = re.compile(r"\s*<(hook_context|system-reminder)>.*?</\1>", re.DOTALL)
_PRIVATE = re.compile(r"<private>.*?(?:</private>|\Z)", re.DOTALL | re.IGNORECASE)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.MULTILINE)
_MOVED_TO = re.compile(r"^\*\*\* Move to: (.+)$", re.MULTILINE)


def session(client: str, payload: dict[str, Any]) -> events.Session:
    """From the fields that most clients send."""
    return events.Session(
        client=client,
        id=payload["session_id"],
        folder=payload.get("cwd") or "",
        agent=payload.get("agent_id"),
        transcript=payload.get("transcript_path"),
        plan_mode=payload.get("permission_mode") == "plan",
    )


def session_events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    """The events, other than tool calls, on whose names and fields several clients agree."""
    match name:
        case "SessionStart":
            source = payload.get("source")
            return [events.Started(source if source in ("resume", "clear", "compact") else "startup")]
        case "SubagentStart":
            return [events.Started("subagent")]
        case "UserPromptSubmit":
            return [prompted(payload["prompt"], by_human=not payload.get("agent_id"))]
        case "Stop":
            text = payload.get("last_assistant_message") or ""
            return [events.HandingBack(text, continued=bool(payload.get("stop_hook_active")))]
        case "PreCompact":
            return [events.Compacting()]
        case "SessionEnd":
            return [events.Ended()]
    return []


def proposal(rehearsal: SelfTestCall, event: str = "PreToolUse", tool: str = "Bash") -> dict[str, Any]:
    call = {"tool_name": tool, "tool_input": {"command": rehearsal.command}}
    return {"hook_event_name": event, "session_id": rehearsal.session, "cwd": rehearsal.folder, **call}


def prompted(text: str, *, by_human: bool = True) -> events.Prompted:
    """Prompt hooks also fire for text that no human wrote, and a client may put hooks' context in front."""
    start = 0
    while block := _ADDED_BLOCK.match(text, start):
        start = block.end()
    text = without_private(text[start:]).strip()
    return events.Prompted(text, by_human and bool(text) and not (text.startswith(MARK) or _MACHINE_PROMPT.match(text)))


def without_private(text: str) -> str:
    """What the user put between `<private>` tags is for the model alone."""
    return _PRIVATE.sub("", text)


def edited(path: str, changes: Iterable[tuple[str | None, str | None]], *, done: bool) -> events.FileTouched:
    """`changes` are pairs of old and new text. Lines that only anchor a change are not counted."""
    written, added, removed = [], 0, 0
    for old, new in changes:
        before, after = (old or "").splitlines(), (new or "").splitlines()
        head = _common_lines(before, after)
        kept = head + _common_lines(before[head:][::-1], after[head:][::-1])
        written.append(new or "")
        added, removed = added + len(after) - kept, removed + len(before) - kept
    return events.FileTouched(path, True, "\n".join(written), added, removed, done)


def patched(patch: str, *, done: bool) -> list[events.Event]:
    """The files of an `apply_patch` text."""
    pieces = _PATCHED_FILE.split(patch, _MOST_PATCHED_FILES + 1)
    touched: list[events.Event] = []
    for path, body in list(zip(pieces[1::2], pieces[2::2], strict=True))[:_MOST_PATCHED_FILES]:
        lines = body.splitlines()
        written = [line[1:] for line in lines if line.startswith("+")]
        removed = sum(line.startswith("-") for line in lines)
        if moved := _MOVED_TO.search(body):
            touched.append(events.FileTouched(path.strip(), True, done=done))
            path = moved[1]
        touched.append(events.FileTouched(path.strip(), True, "\n".join(written), len(written), removed, done))
    return touched


def asking(given: dict[str, Any]) -> events.HandingBack:
    """The input of a question tool. The options come first, as they would in prose."""
    lines = []
    for question in given.get("questions") or [given]:
        labels = [
            str(each.get("label", "") if isinstance(each, dict) else each) for each in question.get("options") or []
        ]
        lines += [f"Options: {', '.join(labels)}."] if labels else []
        lines.append(question.get("question") or question.get("prompt") or "")
    return events.HandingBack("\n".join(lines), through_tool=True)


def refusal(call: HookCall, reply: Reply) -> str | None:
    """Why the tool call must not run: it is held, or it asks what memory can answer."""
    asks = any(isinstance(event, events.HandingBack) and event.through_tool for event in call.events)
    return reply.hold or (reply.carry_on if asks else None)


def hook_specific_reply(call: HookCall, reply: Reply) -> str:
    """Only keys that say something are sent: a strict client discards a reply with a key that it does not know."""
    specific = {"additionalContext": reply.text} if reply.context else {}
    answer: dict[str, Any] = {}
    if reason := refusal(call, reply):
        specific |= {"permissionDecision": "deny", "permissionDecisionReason": reason}
    elif reply.carry_on:
        answer = {"decision": "block", "reason": reply.carry_on}
    if specific:
        answer["hookSpecificOutput"] = {"hookEventName": call.name, **specific}
    return printed(answer | {"systemMessage": reply.notice})


def printed(answer: dict[str, Any]) -> str:
    said = {key: value for key, value in answer.items() if value}
    return json.dumps(said) if said else ""


def transcript_tail(path: str | None, start: int = 0, most: int = TAIL_BYTES) -> tuple[bytes, int]:
    """The whole lines from `start` on, at most the last `most` bytes of them, and the offset at which they end."""
    try:
        # A pipe or a device would block the hook.
        if not path or not os.path.isfile(path):
            return b"", start
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            start = file.seek(max(start if start <= size else 0, size - most))
            lines = file.read(most).rpartition(b"\n")
    except OSError:
        return b"", start
    return lines[0], start + len(lines[0]) + len(lines[1])


def records_with(needle: bytes, lines: bytes) -> Iterator[dict[str, Any]]:
    """The JSON lines that hold `needle`, newest first. Others are never parsed."""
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


def _common_lines(one: list[str], other: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))
