"""Claude Code."""

import os
import re
from pathlib import Path
from typing import Any

from toldonce.clients import payloads
from toldonce.clients.description import (
    SERVER,
    Client,
    Config,
    Hooks,
    Launch,
    Listed,
    Part,
    Server,
    folder_from,
    hook_groups,
)
from toldonce.model import events
from toldonce.model.events import HookCall, Reply

NAME = "claude-code"
_SHELLS = ("Bash", "PowerShell")
_EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
# After these the person may have a line to see at once.
_CHANGING_MEMORY = tuple(f"mcp__{SERVER}__{tool}" for tool in ("revise", "replace", "resolve", "forget"))
_MATCHERS = {
    "SessionStart": None,
    "SubagentStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": "|".join((*_SHELLS, "Read", *_EDITORS, "AskUserQuestion")),
    "PostToolUse": "|".join((*_SHELLS, *_EDITORS, *_CHANGING_MEMORY)),
    "PostToolUseFailure": "|".join(_SHELLS),
    "Stop": None,
    "PreCompact": None,
    "PostCompact": None,
    "SessionEnd": None,
}
_SPEAKING = {"SessionStart", "SubagentStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"}
_LONGEST_SLUG = 200


def parse(payload: dict[str, Any]) -> HookCall | None:
    # Cursor runs these hooks as well as its own, and is answered once, through its own.
    if "cursor_version" in payload:
        return None
    name = payload["hook_event_name"]
    found = _events(name, payload)
    if not found and payload.get("tool_name") not in _CHANGING_MEMORY:
        return None
    return HookCall(session=payloads.session(NAME, payload), events=found, name=name, carries_context=name in _SPEAKING)


def render(call: HookCall, reply: Reply) -> str:
    # Before a compaction, plain text joins the summariser's instructions.
    return reply.summary_request or payloads.hook_specific_reply(call, reply)


def describe() -> Client:
    folder = folder_from("CLAUDE_CONFIG_DIR", "~/.claude")

    def configs(launch: Launch, project: Path | None) -> list[Config]:
        settings: list[Part] = [
            Hooks(hook_groups(launch.hook_line(NAME, "posix"), 5, _MATCHERS)),
            Listed(("permissions", "allow"), f"mcp__{SERVER}"),
        ]
        server = Server("mcpServers", {"type": "stdio", **launch.server()})
        if project:
            # The local file is the one that stays out of git, and these paths hold on this machine only.
            settings.append(Listed(("enabledMcpjsonServers",), SERVER))
            return [Config(project / ".claude/settings.local.json", settings), Config(project / ".mcp.json", [server])]
        state = (folder if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
        return [Config(folder / "settings.json", settings), Config(state, [server])]

    return Client(
        name=NAME,
        title="Claude Code",
        folder=folder,
        configs=configs,
        programs=("claude",),
        proposal=payloads.proposal,
        switched_off=lambda settings: "disableAllHooks" if settings.get("disableAllHooks") else None,
        session_variable="CLAUDE_CODE_SESSION_ID",
        memory=lambda project: _memory_folder(folder, project),
    )


def _events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    match name:
        case "PreToolUse" | "PostToolUse" | "PostToolUseFailure":
            return _tool_events(name, payload)
        case "PostCompact":
            return [events.Compacted(payload.get("compact_summary"), restarts=True)]
    return payloads.session_events(name, payload)


def _tool_events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    tool, given, done = payload["tool_name"], payload["tool_input"], name != "PreToolUse"
    response = payload.get("tool_response")
    response = response if isinstance(response, dict) else {}
    if payload.get("is_interrupt") or response.get("interrupted"):
        return [events.Interrupted()]
    if name == "PostToolUseFailure":
        return [events.CommandRan(given["command"], payload.get("error") or "", True)] if tool in _SHELLS else []
    if tool in _SHELLS:
        output = "\n".join(filter(None, (response.get("stdout"), response.get("stderr"))))
        return [events.CommandRan(given["command"], output) if done else events.CommandProposed(given["command"])]
    if tool == "Read":
        return [events.FileTouched(given["file_path"], done=done)]
    if tool in _EDITORS:
        changes = [
            (
                edit.get("old_string") or (response.get("originalFile") if tool == "Write" else None),
                edit.get("new_string") or edit.get("content") or edit.get("new_source"),
            )
            for edit in given.get("edits") or [given]
        ]
        return [payloads.edited(given.get("file_path") or given["notebook_path"], changes, done=done)]
    return [payloads.asking(given)] if tool == "AskUserQuestion" and not done else []


def _memory_folder(folder: Path, project: Path) -> Path | None:
    """`project` is the main repository's root, also for a worktree."""
    name = re.sub(r"[^A-Za-z0-9]", "-", str(project))
    if len(name) <= _LONGEST_SLUG:
        return folder / "projects" / name / "memory"
    # A longer name ends in a hash of the client's own, so only a folder that it has made can be found.
    made = list((folder / "projects").glob(f"{name[:_LONGEST_SLUG]}-*"))
    return made[0] / "memory" if len(made) == 1 else None
