"""Cursor, the editor and its command line, from their documentation."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from toldonce.clients import payloads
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
# What is found at any other event waits for the next of these.
_SPEAKING = ("sessionStart", "postToolUse")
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
    return HookCall(
        session=session,
        events=found,
        name=name,
        carries_context=name in _SPEAKING,
        notifies=False,
        catch_up=partial(_handing_back, name, payload),
    )


def render(call: HookCall, reply: Reply) -> str:
    if reply.hold:
        shown = "toldonce held this command once: a saved entry forbids it."
        return payloads.printed({"permission": "deny", "agent_message": reply.hold, "user_message": shown})
    return payloads.printed({"additional_context": reply.text, "followup_message": reply.carry_on})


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
        proposal=_proposal,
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
        case "preToolUse" if payload["tool_name"] == "Shell":
            return [events.CommandProposed(payload["tool_input"]["command"])]
        case "postToolUse" | "postToolUseFailure":
            return _tool_events(payload, failed=name == "postToolUseFailure")
        case "afterFileEdit":
            changes = [(edit.get("old_string"), edit.get("new_string")) for edit in payload.get("edits") or []]
            return [payloads.edited(payload["file_path"], changes, done=True)]
        case "stop" if payload.get("status") == "aborted":
            return [events.Interrupted()]
        case "preCompact":
            # Nothing follows it, and the next call that can speak comes after the compaction.
            return [events.Compacting(), events.Compacted()]
        case "sessionEnd":
            return [events.Ended()]
    return []


def _tool_events(payload: dict[str, Any], *, failed: bool) -> list[events.Event]:
    tool, given = payload["tool_name"], _decoded(payload.get("tool_input"))
    if payload.get("is_interrupt"):
        return [events.Interrupted()]
    if payload.get("failure_type") == "permission_denied":
        return []
    if tool == "Shell":
        result = _decoded(payload.get("tool_output"))
        printed = (
            [result.get(key) for key in ("output", "stdout", "stderr")] if result else [payload.get("tool_output")]
        )
        output = "\n".join(map(str, filter(None, [payload.get("error_message"), *printed])))
        return [events.CommandRan(given["command"], output, failed or bool(result.get("exitCode")))]
    path = given.get("file_path") or given.get("path")
    if failed or not path or tool not in ("Read", "Write", "Edit", "StrReplace", "Delete"):
        return []
    # An edit's lines are counted at `afterFileEdit`.
    return [events.FileTouched(path, tool != "Read", given.get("content") or given.get("new_string") or "")]


def _decoded(value: object) -> dict[str, Any]:
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _handing_back(name: str, payload: dict[str, Any], notes: dict[str, Any]) -> list[events.Event]:
    """The agent's last words and the end of its turn come in two calls."""
    if name == "afterAgentResponse":
        text = payload.get("text") or ""
        # Cut between paragraphs: half a secret would not be recognised when the notes are redacted.
        notes["said"] = text if len(text) <= _REPLY_CHARACTERS else text[-_REPLY_CHARACTERS:].partition("\n\n")[2]
    if name != "stop":
        return []
    said = notes.pop("said", "")
    is_complete = payload.get("status", "completed") == "completed"
    return [events.HandingBack(said, continued=bool(payload.get("loop_count")))] if is_complete else []


def _proposal(rehearsal: SelfTestCall) -> dict[str, Any]:
    return {
        "hook_event_name": "beforeShellExecution",
        "conversation_id": rehearsal.session,
        "workspace_roots": [rehearsal.folder],
        "command": rehearsal.command,
    }
