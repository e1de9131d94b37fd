"""OpenCode: its tools, its signs of failure, its hook dialect and its config files.

It has no command hooks: our plugin, `opencode_plugin.js`, passes its arguments on and applies the reply.
A payload is a plugin hook's `input` and `output`, or its `event`, with `directory` and what the plugin has kept.
In OpenCode 2 the plugin gives its payloads the shapes and names of version 1.
"""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any, Literal

from toldonce.clients import edits, patches, payloads, tool_calls
from toldonce.clients.description import Client, Config, Launch, Plugin, SelfTestCall, Server, folder_from
from toldonce.model import events
from toldonce.model.events import HookCall, Reply

NAME = "opencode"
SHELL_TOOLS = ("bash", "shell")  # in versions 1 and 2
ABORTED_ERROR = "MessageAbortedError"  # the human stopped the agent
QUESTION_TOOL = "question"
_READ_TOOL = "read"
_WRITE_TOOL = "write"
_EDIT_TOOLS = ("edit", "multiedit")
_PATCH_TOOLS = ("apply_patch", "patch")
_BOOKKEEPING_TOOLS = ("todoread", "invalid")
# Any other name with an underscore is taken for an MCP tool's, where the plugin does not list the servers.
_NOT_MCP = r"mcp__.*|apply_patch|plan_\w+|\w+_mcp_resource\w*|[^_]*"


def parse(payload: dict[str, Any]) -> HookCall | None:
    hook_input, output = payload.get("input") or {}, payload.get("output") or {}
    details = payload.get("event", {}).get("properties") or {}
    info = details.get("info") or {}
    name = _hook_name(payload, hook_input, output)
    found = _events(name, payload, hook_input, output)
    if not found and name not in ("experimental.chat.system.transform", "tool.execute.after"):
        return None
    own, parent = hook_input.get("sessionID") or details["sessionID"], payload.get("parent") or info.get("parentID")
    session = events.Session(
        client=NAME,
        id=parent or own,
        folder=payload.get("directory") or payload.get("cwd") or info.get("directory") or "",
        agent=own if parent else None,
        is_scripted=is_headless(payload) or is_sent_by_run(payload.get("sent_with") or {}),
        version=2 if payload.get("version") == 2 else 1,
        is_new=payload.get("is_new"),
    )
    return HookCall(
        session=session, events=found, name=name, infer_events=partial(_lost_briefing, name, payload.get("process"))
    )


def render(call: HookCall, reply: Reply) -> str:
    return payloads.reply_json(
        {
            "context": reply.summary_request or payloads.with_objection(reply),
            "hold": reply.hold,
            "carry_on": reply.continuation,
            "notice": reply.notice,
        }
    )


def command_outcome(result: dict[str, Any]) -> Literal["ok", "failed", "refused"]:
    """Return how a call of the shell tool ended, from its `output` and `metadata`."""
    metadata = result.get("metadata") or {}
    code = None if metadata.get("timeout") is True else metadata.get("exit", 0)
    # The code is null for a command that was killed, by the human or at its timeout.
    if code is None and "User aborted the command" in str(result.get("output"))[-200:]:
        return "refused"
    return "ok" if code == 0 else "failed"


def is_headless(session: dict[str, Any]) -> bool:
    """Return whether `opencode run` made the session, which it forbids to ask questions."""
    rules = session.get("permission") or ()
    return any((rule.get("permission"), rule.get("action")) == ("question", "deny") for rule in rules)


def is_sent_by_run(prompt: dict[str, Any]) -> bool:
    """Return whether a prompt of version 2 is from `opencode run`. The interactive client also lists `agents`."""
    is_typed = "agents" in prompt or (prompt.get("metadata") or {}).get("toldonce") == "typed"
    return "files" in prompt and not is_typed


def describe() -> Client:
    folder = folder_from("XDG_CONFIG_HOME", "~/.config") / "opencode"

    def configs(launch: Launch, project: Path | None) -> list[Config]:
        plugin = Plugin(_plugin_source(launch.hook_command(NAME)))
        entry = {"type": "local", "command": [*launch.program, "mcp"]}
        server = Server("mcp", entry | ({"environment": launch.environment} if launch.home else {}))
        plain = (project or folder) / "opencode.json"
        settings = next(filter(Path.is_file, (plain, plain.with_suffix(".jsonc"))), plain)
        return [
            Config((project / ".opencode" if project else folder) / "plugins/toldonce.js", [plugin]),
            Config(settings, [server]),
        ]

    return Client(
        name=NAME,
        title="OpenCode",
        folder=folder,
        configs=configs,
        programs=("opencode",),
        selftest_payload=_selftest_payload,
    )


def _hook_name(payload: dict[str, Any], hook_input: dict[str, Any], output: dict[str, Any]) -> str:
    """Return the name of the plugin hook, which only the shape of its arguments tells."""
    if "event" in payload:
        return str(payload["event"]["type"])
    if "tool" in hook_input:
        return "tool.execute.after" if "args" in hook_input else "tool.execute.before"
    if "parts" in output:
        return "chat.message"
    return "experimental.session.compacting" if "context" in output else "experimental.chat.system.transform"


def _events(
    name: str, payload: dict[str, Any], hook_input: dict[str, Any], output: dict[str, Any]
) -> list[events.Event]:
    match name:
        case "session.created":
            return [events.Started()]
        case "chat.message":
            texts = [part for part in output["parts"] if part.get("type") == "text"]
            typed = [part for part in texts if not part.get("synthetic")]
            text = "\n".join(part["text"] for part in typed or texts)
            return [payloads.prompted(text, by_human=bool(typed) and not payload.get("parent"))]
        case "tool.execute.before":
            tool, arguments = hook_input["tool"], output["args"]
            folder = payload.get("directory") or ""
            found = tool_calls.proposed_in(folder, tool_name(tool, payload.get("servers")), arguments)
            return [*found, *_tool_events(tool, arguments, None, folder)]
        case "tool.execute.after":
            return _tool_events(hook_input["tool"], hook_input["args"], output, payload.get("directory") or "")
        case "experimental.session.compacting":
            return [events.Compacting()]
        case "session.compacted":
            return [events.Compacted(payload.get("said"))]
        case "session.idle" if not payload.get("parent"):
            said, continued = payload.get("said") or "", bool(payload.get("continued"))
            return [events.HandingBack(said, continued=continued, awaits_subagent=bool(payload.get("waits")))]
        case "session.error":
            error = payload["event"]["properties"].get("error") or {}
            return [events.Interrupted()] if error.get("name") == ABORTED_ERROR else []
        case "session.deleted" | "server.instance.disposed":
            return [events.Ended()]
    return []


def tool_name(tool: str, servers: list[str] | None) -> str:
    """Return the tool's name. An MCP tool's is `SERVER_TOOL`, where either part may hold underscores."""
    if re.fullmatch(_NOT_MCP, tool):
        return tool
    names = [tool.partition("_")[0]] if servers is None else [re.sub(r"(?a)[^\w-]", "_", name) for name in servers]
    server = max((name for name in names if tool.startswith(f"{name}_")), key=len, default=None)
    return tool_calls.mcp_name(server, tool[len(server) + 1 :]) if server else tool


def _tool_events(
    tool: str, arguments: dict[str, Any], result: dict[str, Any] | None, folder: str
) -> list[events.Event]:
    done = result is not None
    if tool in SHELL_TOOLS:
        return _command_events(arguments, result, folder)
    if tool == _READ_TOOL:
        return [events.FileTouched(_path(arguments), done=done)]
    if tool in _PATCH_TOOLS:
        return [*patches.patched(arguments["patchText"], done=done, folder=folder)]
    if tool == QUESTION_TOOL:
        return [payloads.answered(result) if done else payloads.question_asked(arguments)]
    if tool not in (_WRITE_TOOL, *_EDIT_TOOLS):
        return []
    target = edits.Target(_path(arguments), folder, done, (result or {}).get("original"), (result or {}).get("made"))
    if tool == _WRITE_TOOL or arguments.get("oldString") == "":
        return [edits.written(target, arguments.get("content") or arguments.get("newString"))]
    replacements = [
        edits.Replacement(edit.get("oldString"), edit.get("newString"), bool(edit.get("replaceAll")))
        for edit in arguments.get("edits") or [arguments]
    ]
    return [edits.edited(target, replacements, "nearest")]


def _path(arguments: dict[str, Any]) -> Any:
    return arguments.get("filePath") or arguments["path"]


def _command_events(arguments: dict[str, Any], result: dict[str, Any] | None, folder: str) -> list[events.Event]:
    line, start = arguments["command"], tool_calls.own_folder(folder, arguments.get("workdir"))
    if result is None:
        return tool_calls.command(events.CommandProposed(line, start, tool_calls.IS_POWERSHELL_USUAL), folder)
    if (outcome := command_outcome(result)) == "refused":
        return [events.Interrupted()]
    ran = events.CommandRan(
        line, result.get("output") or "", outcome == "failed", start, tool_calls.IS_POWERSHELL_USUAL
    )
    return tool_calls.command(ran, folder)


def _plugin_source(command: list[str]) -> str:
    """Return the plugin, with the hook command and the names of the tools filled in."""
    source = Path(__file__).with_name("opencode_plugin.js").read_text(encoding="utf-8")
    lists = {
        "tools not asked about": _BOOKKEEPING_TOOLS,
        "tools after": [*SHELL_TOOLS, _READ_TOOL, *_EDIT_TOOLS, _WRITE_TOOL, *_PATCH_TOOLS, QUESTION_TOOL],
        "tools that write": [*_EDIT_TOOLS, _WRITE_TOOL],
        "hook command": command,
    }
    for placeholder, value in lists.items():
        source = source.replace(f"[/* {placeholder} */]", json.dumps(value))
    return source


def _lost_briefing(name: str, process: str | None, notes: dict[str, Any]) -> list[events.Event]:
    """Return a new start if the process that held the briefing in its system prompt is gone. No history keeps it."""
    if name == "experimental.chat.system.transform":
        notes["briefed_in"] = process
    elif name == "chat.message" and notes.get("briefed_in", process) != process:
        del notes["briefed_in"]
        return [events.Started("resume", lost_briefing=True)]
    return []


def _selftest_payload(call: SelfTestCall) -> dict[str, Any]:
    return {
        "directory": call.folder,
        "input": {"tool": "bash", "sessionID": call.session},
        "output": {"args": {"command": call.command}},
    }
