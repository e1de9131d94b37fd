"""Cursor, where only Claude Code's hooks are wired. Those have no events for MCP calls and finished edits."""

from typing import Any

from toldonce.clients import cursor
from toldonce.model.events import HookCall, Reply

_EVENTS = {"UserPromptSubmit": "beforeSubmitPrompt"}


def parse(payload: dict[str, Any]) -> HookCall | None:
    given, tool = payload["hook_event_name"], payload.get("tool_name") or ""
    name = _EVENTS.get(given, given[:1].lower() + given[1:])
    if name == "preToolUse" and tool.startswith(cursor.MCP_PREFIX):
        name = "beforeMCPExecution"
    return cursor.parse(payload | {"hook_event_name": name}, reports_edits=False)


def render(call: HookCall, reply: Reply) -> str:
    return cursor.render(call, reply)
