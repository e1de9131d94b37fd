"""Devin's command line, which is also the agent of Devin Desktop, from its documentation and published payloads."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from toldonce.clients import payloads, tool_calls
from toldonce.clients.compatible.tools import Tools
from toldonce.clients.description import Client, Config, Hooks, Launch, Server, folder_from, hook_groups
from toldonce.model import events
from toldonce.model.events import HookCall, Reply

NAME = "devin"
TOOLS = Tools(("exec",), ("read",), ("edit", "write", "apply_patch"), "ask_user_question", "mcp__", "__")
_MATCHERS = {
    "SessionStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": None,
    "PostToolUse": tool_calls.or_mcp_edits(*TOOLS.shells, *TOOLS.readers, *TOOLS.editors, TOOLS.question),
    "Stop": None,
    "PostCompaction": None,
    "SessionEnd": None,
}


def parse(payload: dict[str, Any]) -> HookCall | None:
    name = payload["hook_event_name"]
    found = _events(name, payload)
    return HookCall(session=payloads.session(NAME, payload), events=found, name=name) if found else None


def render(call: HookCall, reply: Reply) -> str:
    if reason := reply.hold or reply.continuation:
        return payloads.reply_json({"decision": "block", "reason": reason})
    context = payloads.with_objection(reply)
    return payloads.hook_specific_reply(call, Reply(context=[context] if context else []))


def describe() -> Client:
    folder = _user_folder()

    def configs(launch: Launch, project: Path | None) -> list[Config]:
        hooks = project / ".devin/config.local.json" if project else folder / "config.json"
        servers = project / ".devin/mcp_config.local.json" if project else folder / "mcp_config.json"
        return [
            Config(hooks, [Hooks(hook_groups(launch.hook_line(NAME), 5, _MATCHERS))]),
            Config(servers, [Server("mcpServers", launch.server())]),
        ]

    return Client(
        name=NAME,
        title="Devin",
        folder=folder,
        configs=configs,
        programs=("devin", "devin-desktop"),
        selftest_payload=partial(payloads.selftest_payload, event="PreToolUse", tool=TOOLS.shells[0]),
    )


def _user_folder() -> Path:
    if os.name == "nt":
        return folder_from("APPDATA", "~/AppData/Roaming") / "devin"
    return folder_from("XDG_CONFIG_HOME", "~/.config") / "devin"


def _events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    if name == "PostCompaction":
        return [events.Compacted(payload.get("summary"))]
    if name not in ("PreToolUse", "PostToolUse"):
        return payloads.session_events(name, payload)
    tool, given, folder = payload["tool_name"], payload["tool_input"], payload.get("cwd") or ""
    if name == "PreToolUse":
        return TOOLS.proposed(tool, given, folder)
    response = payloads.tool_response(payload)
    output = "\n".join(str(response[key]) for key in ("output", "error") if response.get(key))
    failed = response.get("success") is False or (tool in TOOLS.shells and any(payloads.exit_codes(output)[-1:]))
    return TOOLS.finished(tool, given, folder, output, failed=failed)
