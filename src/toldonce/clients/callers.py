"""Telling which agent has run a hook that was wired for another.

A payload's shape decides. An agent's variables pass on to any agent that it starts, so they only settle what the shape
leaves open. `hook.py` adds them to the payload.
"""

import re
from pathlib import Path
from typing import Any

from toldonce.clients import payloads, registry
from toldonce.clients.description import Launch

_FORWARDED = {"entrypoint", "client_pid", "in_claude_project", "in_copilot", "in_devin"}
_COMMON = {"hook_event_name", "session_id", "cwd", "timestamp", "transcript_path", *_FORWARDED}
_OF_BOTH_COPILOTS = {
    *("source", "prompt", "tool_name", "tool_input", "stop_hook_active", "trigger", "agent_id", "agent_type", *_COMMON)
}
_OF_COPILOT_CLI = {
    *("initial_prompt", "tool_result", "error", "stop_reason", "reason", "custom_instructions", "parent_agent_id")
}
_OF_VSCODE = {"tool_use_id", "tool_response", "model", "hookEventName", "sessionId"}
_DEVINS_TOOLS = ("exec", "read", "edit", "write")


def caller_of(wired_for: str, payload: object, folder: str) -> str | None:
    """Return the agent to answer, or None if it is unknown or its own hooks answer it. `folder` is the hook's."""
    if not isinstance(payload, dict):
        raise TypeError("A payload is a JSON object.")
    if "hookEventName" in payload and "workspaceRoot" in payload:
        return "grok-build" if wired_for == "claude-code" else None  # it runs Cursor's hooks too
    if wired_for == "copilot-cli":
        return "copilot-vscode" if _copilot(payload) == "copilot-vscode" else wired_for
    if wired_for != "claude-code":
        return wired_for
    if "cursor_version" in payload:
        roots = [re.sub(r"^/(?=[A-Za-z]:)", "", root) for root in payload.get("workspace_roots") or []]
        return None if _has_own_hooks("cursor", roots[0] if roots else folder) else "cursor"
    if _has_claude_codes_transcript(payload):
        return wired_for
    if "timestamp" in payload:
        return _copilot(payload)
    if not {"hook_event_name", "session_id"} <= payload.keys():
        return None
    if _is_devin(payload):
        return None if _has_own_hooks("devin", folder) else "devin"
    # Agents that imitate Claude Code name the project as it does, but not how they were started.
    is_imitation = "in_claude_project" in payload and "entrypoint" not in payload
    return None if is_imitation or payload.get("transcript_path") == "" else wired_for


def _has_claude_codes_transcript(payload: dict[str, Any]) -> bool:
    *_, folder, _, name = ["", "", *re.split(r"[\\/]", str(payload.get("transcript_path")))]
    return folder == "projects" and name == f"{payload.get('session_id')}.jsonl"


def _copilot(payload: dict[str, Any]) -> str | None:
    """Return which of the two it is, if either. A key that is new to us takes other evidence."""
    transcript, keys = str(payload.get("transcript_path") or ""), payload.keys()
    if "agentName" in payload or transcript.endswith("events.jsonl"):
        return "copilot-cli"
    if "copilot-chat" in transcript.lower():
        return "copilot-vscode"
    if transcript or keys & _OF_VSCODE:
        return "copilot-vscode" if "timestamp" in keys and keys <= _OF_BOTH_COPILOTS | _OF_VSCODE else None
    return "copilot-cli" if keys <= _OF_BOTH_COPILOTS | _OF_COPILOT_CLI or "in_copilot" in keys else None


def _is_devin(payload: dict[str, Any]) -> bool:
    is_bare = "prompt_id" in payload and "cwd" not in payload
    has_sign = is_bare or "in_devin" in payload or payload.get("tool_name") in _DEVINS_TOOLS
    return has_sign and "transcript_path" not in payload


def _has_own_hooks(client: str, project: str) -> bool:
    configs = registry.CLIENTS[client].describe().configs
    places = [None, Path(project)] if project else [None]
    return any(payloads.has_hook(configs(Launch(["toldonce"], []), place)[0].path) for place in places)
