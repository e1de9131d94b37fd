"""OpenCode. It has no command hooks: our plugin, `opencode_plugin.js`, passes its arguments on and applies the reply.

A payload is a plugin hook's `input` and `output`, or its `event`, with `directory` and what the plugin has kept.
"""

import json
from functools import partial
from pathlib import Path
from typing import Any

from toldonce.clients import payloads
from toldonce.clients.description import Client, Config, Launch, Plugin, SelfTestCall, Server, folder_from
from toldonce.model import events
from toldonce.model.events import HookCall, Reply

NAME = "opencode"


def parse(payload: dict[str, Any]) -> HookCall | None:
    given, output = payload.get("input") or {}, payload.get("output") or {}
    details = payload.get("event", {}).get("properties") or {}
    info = details.get("info") or {}
    name = _hook_name(payload, given, output)
    found = _events(name, payload, given, output)
    if not found and name not in ("experimental.chat.system.transform", "tool.execute.after"):
        return None
    own, parent = given.get("sessionID") or details["sessionID"], payload.get("parent") or info.get("parentID")
    session = events.Session(
        client=NAME,
        id=parent or own,
        folder=payload.get("directory") or payload.get("cwd") or info.get("directory") or "",
        agent=own if parent else None,
        plan_mode=(payload.get("mode") or given.get("agent")) == "plan",
    )
    carries_context = name in (
        "session.created",
        "chat.message",
        "tool.execute.after",
        "experimental.chat.system.transform",
    )
    catch_up = partial(_lost_briefing, name, payload.get("process"))
    return HookCall(
        session=session, events=found, name=name, carries_context=carries_context, limit=20_000, catch_up=catch_up
    )


def render(call: HookCall, reply: Reply) -> str:
    refusal = payloads.refusal(call, reply)
    return payloads.printed(
        {
            "context": reply.summary_request or reply.text,
            "hold": refusal,
            "carry_on": None if refusal else reply.carry_on,
            "notice": reply.notice,
        }
    )


def describe() -> Client:
    folder = folder_from("XDG_CONFIG_HOME", "~/.config") / "opencode"

    def configs(launch: Launch, project: Path | None) -> list[Config]:
        command = launch.hook_command(NAME)
        source = Path(__file__).with_name("opencode_plugin.js").read_text(encoding="utf-8")
        plugin = Plugin(source.replace('["toldonce-hook", "opencode"]', json.dumps(command)))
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
        proposal=_proposal,
    )


def _hook_name(payload: dict[str, Any], given: dict[str, Any], output: dict[str, Any]) -> str:
    """The arguments' shape tells which hook they were given to."""
    if "event" in payload:
        return str(payload["event"]["type"])
    if "tool" in given:
        return "tool.execute.after" if "args" in given else "tool.execute.before"
    if "parts" in output:
        return "chat.message"
    return "experimental.session.compacting" if "context" in output else "experimental.chat.system.transform"


def _events(name: str, payload: dict[str, Any], given: dict[str, Any], output: dict[str, Any]) -> list[events.Event]:
    match name:
        case "session.created":
            return [events.Started()]
        case "chat.message":
            texts = [part for part in output["parts"] if part.get("type") == "text"]
            typed = [part for part in texts if not part.get("synthetic")]
            text = "\n".join(part["text"] for part in typed or texts)
            return [payloads.prompted(text, by_human=bool(typed) and not payload.get("parent"))]
        case "tool.execute.before":
            return _tool_events(given["tool"], output["args"], None)
        case "tool.execute.after":
            return _tool_events(given["tool"], given["args"], output)
        case "experimental.session.compacting":
            return [events.Compacting()]
        case "session.compacted":
            return [events.Compacted(payload.get("said"))]
        case "session.idle" if not payload.get("parent"):
            return [events.HandingBack(payload.get("said") or "", continued=bool(payload.get("continued")))]
        case "session.error":
            error = payload["event"]["properties"].get("error") or {}
            return [events.Interrupted()] if error.get("name") == "MessageAbortedError" else []
        case "session.deleted" | "server.instance.disposed":
            return [events.Ended()]
    return []


def _tool_events(tool: str, given: dict[str, Any], result: dict[str, Any] | None) -> list[events.Event]:
    done = result is not None
    match tool:
        case "bash" if result is None:
            return [events.CommandProposed(given["command"])]
        case "bash" if result is not None:
            output, code = result.get("output") or "", (result.get("metadata") or {}).get("exit", 0)
            if code is None and "User aborted the command" in output[-200:]:
                return [events.Interrupted()]
            return [events.CommandRan(given["command"], output, failed=code != 0)]
        case "read":
            return [events.FileTouched(given["filePath"], done=done)]
        case "edit" | "multiedit" | "write":
            edits = given.get("edits") or [given]
            changes = [(edit.get("oldString"), edit.get("newString") or edit.get("content")) for edit in edits]
            return [payloads.edited(given["filePath"], changes, done=done)]
        case "apply_patch" | "patch":
            return payloads.patched(given["patchText"], done=done)
        case "question" if not done:
            return [payloads.asking(given)]
    return []


def _lost_briefing(name: str, process: str | None, notes: dict[str, Any]) -> list[events.Event]:
    """A briefing in the system prompt is not part of the history, so it ends with the process that holds it."""
    if name == "experimental.chat.system.transform":
        notes["briefed_in"] = process
    elif name == "chat.message" and notes.get("briefed_in", process) != process:
        del notes["briefed_in"]
        return [events.Started("clear")]
    return []


def _proposal(rehearsal: SelfTestCall) -> dict[str, Any]:
    return {
        "directory": rehearsal.folder,
        "input": {"tool": "bash", "sessionID": rehearsal.session},
        "output": {"args": {"command": rehearsal.command}},
    }
