"""Claude Code: its tools, its hook dialect and its config files."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from toldonce.clients import edits, payloads, tool_calls
from toldonce.clients.description import (
    PLUGIN_SERVER,
    SERVER,
    Client,
    Config,
    Hooks,
    Launch,
    Listed,
    Part,
    Server,
    folder_from,
    folder_variable,
    hook_groups,
)
from toldonce.model import events
from toldonce.model.events import HookCall, Reply

NAME = "claude-code"
_MONITOR_TOOL = "Monitor"
_SHELL_TOOLS = ("Bash", "PowerShell", _MONITOR_TOOL)
_READ_TOOL = "Read"
QUESTION_TOOL = "AskUserQuestion"
_EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
# Our own tools that change an entry. After one, a notice for the person may be waiting.
_MEMORY_TOOLS = tuple(
    f"mcp__{SERVER}__{tool}" for tool in ("remember", "chain", "revise", "replace", "resolve", "forget")
)
# These only look at the agent's own lists, tools and background work, or tick a task off.
_BOOKKEEPING_TOOLS = ("TodoRead", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "BashOutput", "ToolSearch")
# The shells, editors and questions of the agents in `compatible`, which run these hooks too.
_OTHER_AGENTS_TOOLS = (
    *("bash", "powershell", "create", "edit", "apply_patch", "str_replace_editor", "ask_user(?:_question)?"),
    *("Shell", "StrReplace", "ApplyPatch", "Delete", "exec", "write", "run_terminal_command", "search_replace"),
    *("run_in_terminal", "create_file", "(?:multi_)?replace_string_in_file", "insert_edit_into_file"),
)
_MATCHERS = {
    "SessionStart": None,
    "SubagentStart": None,
    "InstructionsLoaded": None,
    "UserPromptSubmit": None,
    "PreToolUse": None,  # to leave some tools out takes a lookahead, for which other agents drop the hook
    "PostToolUse": tool_calls.or_mcp_edits(
        *_SHELL_TOOLS, *_EDIT_TOOLS, QUESTION_TOOL, *_MEMORY_TOOLS, *_OTHER_AGENTS_TOOLS
    ),
    "PostToolUseFailure": "|".join((*_SHELL_TOOLS, "bash", "powershell")),
    "Stop": None,
    "PreCompact": None,
    "PostCompact": None,
    "SessionEnd": None,
}
# In the other permission modes, something other than the person may answer.
_MODES_THAT_ASK = (None, "default", "acceptEdits", "plan")
_LONGEST_SLUG = 200


def parse(payload: dict[str, Any]) -> HookCall | None:
    name = payload["hook_event_name"]
    found = _events(name, payload)
    if not found and not (
        name == "PostToolUse" and payload["tool_name"].replace(PLUGIN_SERVER, SERVER) in _MEMORY_TOOLS
    ):
        return None
    # The hook client adds `entrypoint` from its environment.
    session = payloads.session(NAME, payload, is_scripted=is_headless(payload.get("entrypoint")))
    can_ask = name == "PreToolUse" and not session.is_scripted and payload.get("permission_mode") in _MODES_THAT_ASK
    return HookCall(session=session, events=found, name=name, can_ask=can_ask)


def render(call: HookCall, reply: Reply) -> str:
    # Before a compaction, plain text joins the summariser's instructions.
    return reply.summary_request or payloads.hook_specific_reply(call, reply)


def is_headless(entrypoint: object) -> bool:
    """Return whether a program drives the client, as with `claude -p`. Editors and the desktop app have other names."""
    return str(entrypoint).startswith("sdk-") or entrypoint in ("mcp", "claude-code-github-action")


def user_folder() -> Path:
    return folder_from("CLAUDE_CONFIG_DIR", "~/.claude")


def describe() -> Client:
    folder = user_folder()

    def configs(launch: Launch, project: Path | None) -> list[Config]:
        settings: list[Part] = [
            Hooks(hook_groups(launch.hook_line(NAME), 5, _MATCHERS), newer=("InstructionsLoaded",)),
            Listed(("permissions", "allow"), f"mcp__{SERVER}"),
        ]
        server = Server("mcpServers", {"type": "stdio", **launch.server()})
        if project:
            # The local file is the one that stays out of git, and these paths hold on this machine only.
            settings.append(Listed(("enabledMcpjsonServers",), SERVER))
            return [Config(project / ".claude/settings.local.json", settings), Config(project / ".mcp.json", [server])]
        state = (folder if folder_variable("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
        return [Config(folder / "settings.json", settings), Config(state, [server])]

    return Client(
        name=NAME,
        title="Claude Code",
        folder=folder,
        configs=configs,
        programs=("claude",),
        selftest_payload=partial(payloads.selftest_payload, event="PreToolUse", tool=_SHELL_TOOLS[0]),
        switched_off=lambda settings: "disableAllHooks" if settings.get("disableAllHooks") else None,
        session_variable="CLAUDE_CODE_SESSION_ID",
        memory=lambda project: _memory_folder(folder, project),
        memories="projects/*/memory",
    )


def _events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    match name:
        case "PreToolUse" if payload["tool_name"] in _BOOKKEEPING_TOOLS:
            return []
        case "PreToolUse":
            found = tool_calls.proposed_in(payload.get("cwd") or "", payload["tool_name"], payload["tool_input"])
            return [*found, *tool_events(name, payload)]
        case "PostToolUse" | "PostToolUseFailure":
            return tool_events(name, payload)
        case "InstructionsLoaded":
            return [events.RulesLoaded(payload["file_path"], at_start=_is_of_the_start(payload))]
        case "PostCompact":
            return [events.Compacted(payload.get("compact_summary"), restarts=True)]
    return payloads.session_events(name, payload)


def _is_of_the_start(report: dict[str, Any]) -> bool:
    """An import may also be a nested file's, and then it names the file whose reading brought that in."""
    return report.get("load_reason") in ("session_start", "compact", "include") and not report.get("trigger_file_path")


def tool_events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    tool, arguments, done = payload["tool_name"], payload["tool_input"], name != "PreToolUse"
    response, folder = payloads.tool_response(payload), payload.get("cwd") or ""
    if payload.get("is_interrupt") or response.get("interrupted"):
        return [events.Interrupted()]
    failed = name == "PostToolUseFailure"
    # A monitor may watch something other than a command.
    if tool in _SHELL_TOOLS and (tool != _MONITOR_TOOL or "command" in arguments):
        line, is_powershell = arguments["command"], tool == "PowerShell"
        if not done:
            return tool_calls.command(events.CommandProposed(line, is_powershell=is_powershell), folder)
        pieces = [payload.get("error")] if failed else [response.get("stdout"), response.get("stderr")]
        ran = events.CommandRan(line, "\n".join(filter(None, pieces)), failed, is_powershell=is_powershell)
        return tool_calls.command(ran, folder)
    if failed:
        return []
    if tool == _READ_TOOL:
        return [events.FileTouched(arguments["file_path"], done=done)]
    if tool in _EDIT_TOOLS:
        return [_file_changed(arguments, folder, response, done)]
    if tool == QUESTION_TOOL:
        return [payloads.answered(payload.get("tool_response")) if done else payloads.question_asked(arguments)]
    return tool_calls.finished_in(folder, tool, arguments) if done else []


def _file_changed(arguments: dict[str, Any], folder: str, response: dict[str, Any], done: bool) -> events.FileTouched:
    path = arguments.get("file_path") or arguments["notebook_path"]
    original = response.get("originalFile", response.get("original_file"))
    changes = arguments.get("edits") or [arguments]
    was_made = {"create": True, "update": False}.get(response.get("type", ""))
    if "content" not in arguments:
        was_made = not original and changes[0].get("old_string") == ""
    target = edits.Target(path, folder, done, original, was_made)
    if "content" in arguments:
        return edits.written(target, arguments["content"])
    if "notebook_path" in arguments:
        mode = arguments.get("edit_mode")
        source = "" if mode == "delete" else arguments.get("new_source") or ""
        return edits.cell_edited(target, None if mode == "insert" else arguments.get("cell_id"), source)
    replacements = [
        edits.Replacement(edit.get("old_string"), edit.get("new_string"), bool(edit.get("replace_all")))
        for edit in changes
    ]
    return edits.edited(target, replacements)


def _memory_folder(folder: Path, project: Path) -> Path | None:
    """Return the folder of its notes on a project. `project` is the main repository's root, also for a worktree."""
    name = re.sub(r"[^A-Za-z0-9]", "-", str(project))
    if len(name) <= _LONGEST_SLUG:
        return folder / "projects" / name / "memory"
    # A longer name ends in a hash of the client's own, so only a folder that it has made can be found.
    made = list((folder / "projects").glob(f"{name[:_LONGEST_SLUG]}-*"))
    return made[0] / "memory" if len(made) == 1 else None
