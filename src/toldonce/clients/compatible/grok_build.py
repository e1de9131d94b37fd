"""Grok Build, from its documentation. It runs Claude Code's hooks, and has none wired."""

from typing import Any

from toldonce.clients import payloads
from toldonce.clients.compatible.tools import Tools
from toldonce.model import events
from toldonce.model.events import HookCall, Reply

NAME = "grok-build"
TOOLS = Tools(
    shells=("run_terminal_command", "run_terminal_cmd"),
    readers=("read_file",),
    editors=("search_replace", "write"),
    question="ask_user_question",
    mcp_prefix="",
    mcp_separator="__",
)


def parse(payload: dict[str, Any]) -> HookCall | None:
    name = "".join(word[:1].upper() + word[1:] for word in payload["hookEventName"].split("_"))
    payload = payloads.in_snake_case(payload)
    if not (found := _events(name, payload)):
        return None
    folder, kind = payload.get("cwd") or "", payload.get("subagent_type")
    # A subagent's session has an id of its own, and does not name its parent.
    session = events.Session(client=NAME, id=payload["session_id"], folder=folder, is_scripted=bool(kind))
    return HookCall(session=session, events=found, name=name)


def render(call: HookCall, reply: Reply) -> str:
    if reply.hold:
        return payloads.reply_json({"decision": "deny", "reason": reply.hold})
    return payloads.hook_specific_reply(call, reply)


def _events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    folder = payload.get("cwd") or ""
    match name:
        case "PreToolUse" | "PostToolUse" | "PostToolUseFailure" if payload.get("tool_input_truncated"):
            return []  # what is left of the arguments is no longer JSON
        case "PreToolUse":
            return TOOLS.proposed(payload["tool_name"], payload["tool_input"], folder)
        case "PostToolUse" | "PostToolUseFailure":
            result = payload.get("tool_result")
            report = result if isinstance(result, dict) else {"output_for_prompt": result or payload.get("error")}
            output = str(report.get("output_for_prompt") or "")
            failed = name == "PostToolUseFailure" or bool(report.get("exit_code"))
            return TOOLS.finished(payload["tool_name"], payload["tool_input"], folder, output, failed=failed)
        case "SessionStart":
            return [events.Started("resume" if payload.get("source") in ("load", "resume") else "startup")]
        case "SubagentStart":
            return []
        case "PostCompact":
            return [events.Compacted()]
        case "Stop" if payload.get("reason", "end_turn") != "end_turn":
            return []  # one more comes as the session closes
    return payloads.session_events(name, payload)
