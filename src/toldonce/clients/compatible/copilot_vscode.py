"""Copilot in VS Code, from its source. It runs the hooks of Copilot CLI and of Claude Code, and has none wired."""

import re
from dataclasses import replace
from typing import Any

from toldonce.clients import payloads
from toldonce.clients.compatible import copilot_cli
from toldonce.clients.compatible.tools import Tools
from toldonce.model import events
from toldonce.model.events import HookCall, Reply

NAME = "copilot-vscode"
_EDITORS = ("create_file", "replace_string_in_file", "multi_replace_string_in_file", "insert_edit_into_file")
TOOLS = Tools(
    shells=("run_in_terminal",),
    readers=("read_file",),
    editors=(*_EDITORS, "edit_notebook_file", "apply_patch"),
    question="vscode_askQuestions",
    mcp_prefix="mcp_",
    mcp_separator="_",
)
_FAILED = r"(?m)^Command exited with code -?[1-9]"


def parse(payload: dict[str, Any]) -> HookCall | None:
    payload = payloads.in_snake_case(payload)
    name = payload["hook_event_name"]
    if not (found := _events(name, payload)):
        return None
    session = replace(payloads.session(NAME, payload), transcript=None)  # its records are not read
    return HookCall(session=session, events=found, name=name, fingerprint=payloads.fingerprint(payload))


def render(call: HookCall, reply: Reply) -> str:
    if not reply.continuation:
        context = payloads.with_objection(reply)
        return payloads.hook_specific_reply(call, replace(reply, objection=None, context=[context] if context else []))
    specific = {"hookEventName": call.name, "decision": "block", "reason": reply.continuation}
    return payloads.reply_json({"hookSpecificOutput": specific, "systemMessage": reply.notice})


def _events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    folder = payload.get("cwd") or ""
    match name:
        case "PreToolUse":
            return TOOLS.proposed(payload["tool_name"], payload["tool_input"], folder)
        case "PostToolUse":
            tool, output = payload["tool_name"], str(payload.get("tool_response") or "")
            failed = tool in TOOLS.shells and bool(re.search(_FAILED, output))
            return TOOLS.finished(tool, payload["tool_input"], folder, output, failed=failed)
        case "Stop":
            message = copilot_cli.last_message(payload.get("transcript_path"))
            return [events.HandingBack(message, continued=bool(payload.get("stop_hook_active")))]
        case "PreCompact":
            return [events.Compacting(), events.Compacted()]
    return payloads.session_events(name, payload)
