"""Codex: its tools, its hook dialect and its config files."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from toldonce.clients import patches, payloads, tool_calls
from toldonce.clients.description import (
    Client,
    Config,
    Hooks,
    Launch,
    Server,
    folder_from,
    hook_groups,
    switched_off,
)
from toldonce.model import events
from toldonce.model.events import HookCall, Reply

NAME = "codex"
COMMAND_ITEM = "CommandExecution"  # the type of the transcript's item for a finished command, with its exit code
_SHELL_TOOL = "Bash"
_PATCH_TOOL = "apply_patch"
QUESTION_TOOL = "request_user_input"
# Changing a command, a timeout or a matcher here makes every user trust the hooks again.
_MATCHERS = {
    "SessionStart": None,
    "SubagentStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": ".*",  # its patterns cannot leave a name out
    "PostToolUse": tool_calls.or_mcp_edits(_SHELL_TOOL, _PATCH_TOOL, QUESTION_TOOL),
    "Stop": None,
    "PreCompact": None,
    "PostCompact": None,
}
# Codex allows these two less time than the others.
_SHORT_EVENTS: dict[str, str | None] = {"Interrupt": None, "SessionEnd": None}
# Codex starts a server with an almost empty environment, and the server may have to start the daemon.
_SERVER_VARIABLES = [
    "TOLDONCE_HOME",
    "TOLDONCE_PORT",
    "HF_HOME",
    "HF_HUB_CACHE",
    "XDG_CACHE_HOME",
    "DBUS_SESSION_BUS_ADDRESS",
]
_RECENT_BYTES = 128_000
_FAILURE = re.compile(
    r"^(?:Traceback \(most|(?:fatal|error|panic)(?:\[\w+\])?:|\w*(?:Error|Exception):|FAILED |npm (?:ERR!|error)"
    r"|make.{0,40}: \*\*\*)|: command not found$",
    re.MULTILINE | re.IGNORECASE,
)


def parse(payload: dict[str, Any]) -> HookCall | None:
    name = payload["hook_event_name"]
    if not (found := _events(name, payload)):
        return None
    is_scripted = name in ("SessionStart", "UserPromptSubmit") and _is_scripted(payload.get("transcript_path"))
    return HookCall(session=payloads.session(NAME, payload, is_scripted=is_scripted), events=found, name=name)


def render(call: HookCall, reply: Reply) -> str:
    return payloads.hook_specific_reply(call, reply)


def is_headless(session_meta: dict[str, Any]) -> bool:
    """Return whether a program drives the client, as with `codex exec`."""
    return session_meta.get("source") in ("exec", "mcp") or session_meta.get("originator") == "codex_exec"


def user_folder() -> Path:
    return folder_from("CODEX_HOME", "~/.codex")


def describe() -> Client:
    folder = user_folder()

    def configs(launch: Launch, project: Path | None) -> list[Config]:
        place, line = project / ".codex" if project else folder, launch.hook_line(NAME)
        hooks = Hooks(hook_groups(line, 5, _MATCHERS) | hook_groups(line, 3, _SHORT_EVENTS))
        entry = {"default_tools_approval_mode": "approve", "env_vars": _SERVER_VARIABLES}
        server = Server("mcp_servers", launch.server() | entry)
        return [Config(place / "hooks.json", [hooks]), Config(place / "config.toml", [server])]

    return Client(
        name=NAME,
        title="Codex",
        folder=folder,
        configs=configs,
        programs=("codex",),
        selftest_payload=partial(payloads.selftest_payload, event="PreToolUse", tool=_SHELL_TOOL),
        windows_shell="powershell",
        switched_off=lambda settings: switched_off(settings, "features", "hooks"),
        next_step='Start `codex` once and trust the hooks at "Hooks need review". Until then it skips them silently.',
        step_after_upgrade=(
            'Codex must trust the hooks again: start `codex` and accept at "Hooks need review". '
            "Until then it skips the changed ones silently, and nothing is held there."
        ),
        instructions=folder / "AGENTS.md",
    )


def _events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    match name:
        case "PreToolUse" if payload["tool_name"] == _PATCH_TOOL and payload.get("parent_tool_use_id"):
            return []  # a shell line's patch, which Codex applies itself. It was judged with that line
        case "PreToolUse":
            return [
                *tool_calls.proposed_in(payload.get("cwd") or "", payload["tool_name"], payload["tool_input"]),
                *_tool_events(payload, done=False),
            ]
        case "PostToolUse":
            return _tool_events(payload, done=True)
        case "PostCompact":
            return [events.Compacted(restarts=True)]
        case "Interrupt":
            return [events.Interrupted()]
    return payloads.session_events(name, payload)


def _tool_events(payload: dict[str, Any], *, done: bool) -> list[events.Event]:
    tool, arguments = payload["tool_name"], payload["tool_input"]
    folder = payload.get("cwd") or ""  # for a command with a working folder of its own, that one
    if done and tool.startswith("mcp__"):
        return [] if payloads.tool_response(payload).get("isError") else tool_calls.finished_in(folder, tool, arguments)
    if tool == _PATCH_TOOL:
        failed = any(payloads.exit_codes(str(payload.get("tool_response") or "")))
        read = tool_calls.patched_by_line if payload.get("parent_tool_use_id") else patches.patched
        return [] if failed else [*read(arguments["command"], done=done, folder=folder)]
    if tool == _SHELL_TOOL and done:
        output = str(payload.get("tool_response") or "")
        code = _exit_code(payload)
        failed = _looks_failed(output[-4000:]) if code is None else code != 0
        ran = events.CommandRan(arguments["command"], output, failed, is_powershell=tool_calls.IS_POWERSHELL_USUAL)
        return tool_calls.command(ran, folder)
    if tool == _SHELL_TOOL:
        line = events.CommandProposed(arguments["command"], is_powershell=tool_calls.IS_POWERSHELL_USUAL)
        return tool_calls.command(line, folder)
    if tool == QUESTION_TOOL:
        return [payloads.answered(payload.get("tool_response")) if done else payloads.question_asked(arguments)]
    return []


def _is_scripted(transcript: str | None) -> bool:
    """Return whether a program began the running turn, or else the session. Only the transcript tells."""
    lines, _ = payloads.transcript_tail(transcript, most=_RECENT_BYTES)
    for record in payloads.records_with(b'"turn_trigger"', lines):
        match record:
            case {"payload": {"turn_attribution": {"turn_trigger": str(trigger)}}}:
                return trigger == "exec"
    if not (transcript and lines):
        return False
    with open(transcript, "rb") as file:
        metas = payloads.records_with(b'"session_meta"', file.readline(payloads.TAIL_BYTES))
    return any(isinstance(meta.get("payload"), dict) and is_headless(meta["payload"]) for meta in metas)


def _looks_failed(output: str) -> bool:
    return bool(_FAILURE.search(output)) or any(code > 0 for code in payloads.exit_codes(output))


def _exit_code(payload: dict[str, Any]) -> int | None:
    """Return the command's exit code, which only the transcript holds. A session can be run without one."""
    call = payload.get("tool_use_id")
    for most in (_RECENT_BYTES, payloads.TAIL_BYTES) if call else ():
        lines, _ = payloads.transcript_tail(payload.get("transcript_path"), most=most)
        for record in payloads.records_with(f'"{COMMAND_ITEM}"'.encode(), lines):
            match record:
                case {"payload": {"item": {"id": found, "exit_code": int(code)}}} if found == call:
                    return code
    return None
