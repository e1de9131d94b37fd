"""Cursor, the editor and its command line, from their documentation."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from toldonce.clients import edits, payloads
from toldonce.clients.description import Client, Config, Hooks, Launch, SelfTestCall, Server
from toldonce.model import events
from toldonce.model.events import HookCall, Reply

NAME = "cursor"
_EVENTS = (
    "sessionStart",
    "beforeSubmitPrompt",
    "beforeShellExecution",
    "postToolUse",
    "postToolUseFailure",
    "afterFileEdit",
    "afterAgentResponse",
    "stop",
    "preCompact",
    "sessionEnd",
)
_SHELL_TOOL = "Shell"
_READ_TOOL = "Read"
_EDIT_TOOLS = ("Write", "Edit", "StrReplace", "Delete")
_REPLY_CHARACTERS = 40_000


def parse(payload: dict[str, Any]) -> HookCall | None:
    name = payload["hook_event_name"]
    found = _events(name, payload)
    if not found and name not in ("postToolUse", "afterAgentResponse", "stop"):
        return None
    roots = [re.sub(r"^/(?=[A-Za-z]:)", "", root) for root in payload.get("workspace_roots") or []]
    session = events.Session(
        client=NAME,
        id=payload.get("conversation_id") or payload["session_id"],
        folder=payload.get("cwd") or next(iter(roots), ""),
        transcript=payload.get("transcript_path"),
        plan_mode=payload.get("composer_mode") == "plan",
    )
    return HookCall(session=session, events=found, name=name, infer_events=partial(_handing_back, name, payload))


def render(call: HookCall, reply: Reply) -> str:
    if reply.hold:
        shown = "toldonce held this command once: a saved entry forbids it."
        return payloads.reply_json({"permission": "deny", "agent_message": reply.hold, "user_message": shown})
    return payloads.reply_json({"additional_context": reply.text, "followup_message": reply.continuation})


def describe() -> Client:
    folder = Path.home() / ".cursor"

    def configs(launch: Launch, project: Path | None) -> list[Config]:
        place = project / ".cursor" if project else folder
        handler = {"command": launch.hook_line(NAME, "powershell"), "timeout": 5}
        hooks = Hooks(dict.fromkeys(_EVENTS, handler), requires={"version": 1})
        return [
            Config(place / "hooks.json", [hooks]),
            Config(place / "mcp.json", [Server("mcpServers", launch.server())]),
        ]

    return Client(
        name=NAME,
        title="Cursor",
        folder=folder,
        configs=configs,
        programs=("cursor", "cursor-agent"),
        selftest_payload=_selftest_payload,
        windows_shell="powershell",
    )


def _events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    match name:
        case "sessionStart":
            return [events.Started()]
        case "beforeSubmitPrompt":
            return [payloads.prompted(payload["prompt"])]
        case "beforeShellExecution":
            return [events.CommandProposed(payload["command"])]
        case "preToolUse" if payload["tool_name"] == _SHELL_TOOL:
            return [events.CommandProposed(payload["tool_input"]["command"])]
        case "postToolUse" | "postToolUseFailure":
            return _tool_events(payload, failed=name == "postToolUseFailure")
        case "afterFileEdit":
            replacements = [
                edits.Replacement(edit.get("old_string"), edit.get("new_string")) for edit in payload.get("edits") or []
            ]
            return [edits.edited(edits.Target(payload["file_path"], done=True), replacements)]
        case "stop" if payload.get("status") == "aborted":
            return [events.Interrupted()]
        case "preCompact":
            # Nothing follows it, and the next call that carries context comes after the compaction.
            return [events.Compacting(), events.Compacted()]
        case "sessionEnd":
            return [events.Ended()]
    return []


def _tool_events(payload: dict[str, Any], *, failed: bool) -> list[events.Event]:
    tool, arguments = payload["tool_name"], _decoded(payload.get("tool_input"))
    if payload.get("is_interrupt"):
        return [events.Interrupted()]
    if payload.get("failure_type") == "permission_denied":
        return []
    if tool == _SHELL_TOOL:
        result = _decoded(payload.get("tool_output"))
        pieces = [result.get(key) for key in ("output", "stdout", "stderr")] if result else [payload.get("tool_output")]
        output = "\n".join(map(str, filter(None, [payload.get("error_message"), *pieces])))
        return [events.CommandRan(arguments["command"], output, failed or bool(result.get("exitCode")))]
    path = arguments.get("file_path") or arguments.get("path")
    if failed or not path or tool not in (_READ_TOOL, *_EDIT_TOOLS):
        return []
    # An edit's lines come with `afterFileEdit`, which carries no context. This call is for the file's entries.
    return [
        events.FileTouched(path, tool in _EDIT_TOOLS, arguments.get("content") or arguments.get("new_string") or "")
    ]


def _decoded(value: object) -> dict[str, Any]:
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _handing_back(name: str, payload: dict[str, Any], notes: dict[str, Any]) -> list[events.Event]:
    """Return the hand-back at `stop`, with the agent's last message, which came in an earlier call."""
    if name == "afterAgentResponse":
        text = payload.get("text") or ""
        # Cut between paragraphs: half a secret would not be recognised when the notes are redacted.
        notes["said"] = text if len(text) <= _REPLY_CHARACTERS else text[-_REPLY_CHARACTERS:].partition("\n\n")[2]
    if name != "stop":
        return []
    message = notes.pop("said", "")
    is_complete = payload.get("status", "completed") == "completed"
    return [events.HandingBack(message, continued=bool(payload.get("loop_count")))] if is_complete else []


def _selftest_payload(call: SelfTestCall) -> dict[str, Any]:
    return {
        "hook_event_name": "beforeShellExecution",
        "conversation_id": call.session,
        "workspace_roots": [call.folder],
        "command": call.command,
    }
