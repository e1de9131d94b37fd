"""Cursor, the editor and its command line, from their documentation."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from toldonce.clients import edits, patches, payloads, tool_calls
from toldonce.clients.description import SERVER, Client, Config, Hooks, Launch, SelfTestCall, Server
from toldonce.model import events
from toldonce.model.events import HookCall, Reply

NAME = "cursor"
_EVENTS = (
    "sessionStart",
    "beforeSubmitPrompt",
    "beforeShellExecution",
    "beforeMCPExecution",
    "preToolUse",
    "postToolUse",
    "postToolUseFailure",
    "afterFileEdit",
    "afterAgentResponse",
    "stop",
    "preCompact",
    "sessionEnd",
)
SHELL_TOOL = "Shell"
_READ_TOOL = "Read"
_EDIT_TOOLS = ("Write", "Edit", "StrReplace")
DELETE_TOOL = "Delete"
PATCH_TOOL = "ApplyPatch"
MCP_PREFIX = "MCP:"
# Commands and MCP calls have events of their own, and only that one names the server.
_ASKED_BEFORE = tool_calls.all_but(SHELL_TOOL, f"{MCP_PREFIX}.*")
_SAYS_NOTHING = {"http", "https", "www", "api", "npx", "uvx", "node", "mcp", "server", "modelcontextprotocol"}
_REPLY_CHARACTERS = 40_000


def parse(payload: dict[str, Any], *, reports_edits: bool = True) -> HookCall | None:
    """Without `reports_edits` no `afterFileEdit` comes, so an edit is taken from its tool's call."""
    name = payload["hook_event_name"]
    roots = [re.sub(r"^/(?=[A-Za-z]:)", "", root) for root in payload.get("workspace_roots") or []]
    folder = payload.get("cwd") or next(iter(roots), "")
    found = _events(name, payload, folder)
    if name == "postToolUse" and not (found or reports_edits):
        found = [*_changes(payload["tool_name"], payload.get("tool_input"), folder, done=True)]
    if not found and name not in ("postToolUse", "afterAgentResponse", "stop"):
        return None
    session = events.Session(
        client=NAME,
        id=payload.get("conversation_id") or payload["session_id"],
        folder=folder,
        transcript=payload.get("transcript_path"),
    )
    return HookCall(session=session, events=found, name=name, infer_events=partial(_handing_back, name, payload))


def render(call: HookCall, reply: Reply) -> str:
    if reply.hold:
        shown = payloads.line_about(reply.hold)
        return payloads.reply_json({"permission": "deny", "agent_message": reply.hold, "user_message": shown})
    context = payloads.with_objection(reply)
    return payloads.reply_json({"additional_context": context, "followup_message": reply.continuation})


def describe() -> Client:
    folder = Path.home() / ".cursor"

    def configs(launch: Launch, project: Path | None) -> list[Config]:
        place = project / ".cursor" if project else folder
        handler = {"command": launch.hook_line(NAME, takes_heredoc=True), "timeout": 5}
        items = dict.fromkeys(_EVENTS, handler) | {"preToolUse": handler | {"matcher": _ASKED_BEFORE}}
        hooks = Hooks(items, requires={"version": 1}, newer=("beforeMCPExecution", "preToolUse"))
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


def _events(name: str, payload: dict[str, Any], folder: str) -> list[events.Event]:
    match name:
        case "sessionStart":
            return [events.Started()]
        case "beforeSubmitPrompt":
            return [payloads.prompted(payload["prompt"])]
        case "beforeShellExecution":
            return _proposed(SHELL_TOOL, {"command": payload["command"]}, folder)
        case "beforeMCPExecution":
            tool = tool_calls.mcp_name(_server_of(payload), payload["tool_name"].removeprefix(MCP_PREFIX))
            return tool_calls.proposed_in(folder, tool, _decoded(payload.get("tool_input")))
        case "preToolUse" if not payload["tool_name"].startswith(MCP_PREFIX):
            return _proposed(payload["tool_name"], payload.get("tool_input"), folder)
        case "postToolUse" | "postToolUseFailure":
            return _finished(payload, folder, failed=name == "postToolUseFailure")
        case "afterFileEdit":
            return [_edited(edits.Target(payload["file_path"], folder, done=True), payload)]
        case "stop" if payload.get("status") == "aborted":
            return [events.Interrupted()]
        case "preCompact":
            # Nothing follows it, and the next call that carries context comes after the compaction.
            return [events.Compacting(), events.Compacted()]
        case "sessionEnd":
            return [events.Ended()]
    return []


def _proposed(tool: str, given: object, folder: str) -> list[events.Event]:
    arguments = _decoded(given)
    found = tool_calls.proposed(tool, arguments or given)
    if tool == SHELL_TOOL:
        start = tool_calls.own_folder(folder, arguments.get("working_directory"))
        command = events.CommandProposed(arguments["command"], start, tool_calls.IS_POWERSHELL_USUAL)
        return [*found, *tool_calls.command(command, folder)]
    if tool == _READ_TOOL and (path := _path_in(arguments)):
        return [*found, events.FileTouched(path)]
    return [*found, *_changes(tool, given, folder, done=False)]


def _changes(tool: str, given: object, folder: str, *, done: bool) -> list[events.FileTouched]:
    arguments = _decoded(given)
    if tool == PATCH_TOOL:
        patch = "\n".join(text for text in arguments.values() or [given] if isinstance(text, str))
        return patches.patched(patch, done=done, folder=folder)
    target = edits.Target(_path_in(arguments), folder, done)
    if target.path and tool == DELETE_TOOL:
        return [edits.deleted(target)]
    if target.path and tool in _EDIT_TOOLS:
        content = arguments.get("content", arguments.get("contents"))
        return [_edited(target, arguments) if content is None else edits.written(target, content)]
    return []


def _finished(payload: dict[str, Any], folder: str, *, failed: bool) -> list[events.Event]:
    """Return what a tool has done, unless that was an edit, whose lines come with `afterFileEdit`."""
    tool, arguments = payload["tool_name"], _decoded(payload.get("tool_input"))
    if payload.get("is_interrupt"):
        return [events.Interrupted()]
    if payload.get("failure_type") == "permission_denied":
        return []
    if tool == SHELL_TOOL:
        result = _decoded(payload.get("tool_output"))
        pieces = [result.get(key) for key in ("output", "stdout", "stderr")] if result else [payload.get("tool_output")]
        output = "\n".join(map(str, filter(None, [payload.get("error_message"), *pieces])))
        start = tool_calls.own_folder(folder, arguments.get("working_directory") or arguments.get("cwd"))
        failed = failed or bool(result.get("exitCode"))
        ran = events.CommandRan(arguments["command"], output, failed, start, tool_calls.IS_POWERSHELL_USUAL)
        return tool_calls.command(ran, folder)
    if failed or not (path := _path_in(arguments)):
        return []
    if tool == DELETE_TOOL:
        return [edits.deleted(edits.Target(path, folder, done=True))]
    return [events.FileTouched(path, done=True)] if tool == _READ_TOOL else []


def _edited(target: edits.Target, arguments: dict[str, Any]) -> events.FileTouched:
    replacements = [
        edits.Replacement(edit.get("old_string"), edit.get("new_string"), bool(edit.get("replace_all")))
        for edit in arguments.get("edits") or [arguments]
    ]
    return edits.edited(target, replacements)


def _path_in(arguments: dict[str, Any]) -> str:
    return str(arguments.get("file_path") or arguments.get("path") or "")


def _server_of(payload: dict[str, Any]) -> str:
    """Return an MCP server's name. Older versions give only its address or command, whose gist then stands for it."""
    if name := payload.get("mcp_server_name"):
        return str(name)
    words = re.findall(r"[a-z]\w+", str(payload.get("url") or payload.get("command") or "").lower())
    if SERVER in words:
        return SERVER
    return next((word for word in words if word not in _SAYS_NOTHING), "unknown")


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
