"""Claude Code."""

import json
from typing import Any

from toldonce.model import events
from toldonce.model.events import HookCall, Reply

_SPEAKING = {"SessionStart", "SubagentStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"}


def parse(payload: dict[str, Any]) -> HookCall | None:
    name = payload["hook_event_name"]
    session = events.Session(
        client="claude-code",
        id=payload["session_id"],
        folder=payload["cwd"],
        agent=payload.get("agent_id"),
        transcript=payload.get("transcript_path"),
        plan_mode=payload.get("permission_mode") == "plan",
    )
    found = _events(name, payload)
    return HookCall(session=session, events=found, name=name, speaks=name in _SPEAKING) if found else None


def render(call: HookCall, reply: Reply) -> str:
    if reply.summary_request:
        return reply.summary_request
    specific = {"additionalContext": reply.text} if reply.context else {}
    if reply.hold:
        specific |= {"permissionDecision": "deny", "permissionDecisionReason": reply.hold}
    answer: dict[str, Any] = {"hookSpecificOutput": {"hookEventName": call.name, **specific}} if specific else {}
    if reply.carry_on:
        answer |= {"decision": "block", "reason": reply.carry_on}
    if reply.notice:
        answer["systemMessage"] = reply.notice
    return json.dumps(answer) if answer else ""


def _events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    match name:
        case "SessionStart":
            return [events.Started(payload.get("source", "startup"))]
        case "SubagentStart":
            return [events.Started("subagent")]
        case "UserPromptSubmit":
            return [
                events.Prompted(payload["prompt"], by_human=not payload["prompt"].startswith("<task-notification>"))
            ]
        case "PreToolUse" | "PostToolUse" | "PostToolUseFailure":
            return _tool_events(name, payload)
        case "Stop":
            return [
                events.HandingBack(
                    payload.get("last_assistant_message") or "", continued=bool(payload.get("stop_hook_active"))
                )
            ]
        case "PreCompact":
            return [events.Compacting()]
        case "PostCompact":
            return [events.Compacted(payload.get("compact_summary"), restarts=True)]
        case "SessionEnd":
            return [events.Ended()]
    return []


def _tool_events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    tool, given = payload["tool_name"], payload["tool_input"]
    if tool == "Bash":
        if name == "PreToolUse":
            return [events.CommandProposed(given["command"])]
        return [events.CommandRan(given["command"], payload.get("error", ""), failed=name == "PostToolUseFailure")]
    if tool in ("Read", "Edit", "Write") and name != "PostToolUseFailure":
        text = given.get("new_string") or given.get("content") or ""
        added, removed = len(text.splitlines()), len(given.get("old_string", "").splitlines())
        return [
            events.FileTouched(given["file_path"], tool != "Read", text, added, removed, done=name == "PostToolUse")
        ]
    return []
