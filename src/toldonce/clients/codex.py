"""Codex."""

import re
from pathlib import Path
from typing import Any

from toldonce.clients import payloads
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
# Changing a command, a timeout or a matcher here makes every user trust the hooks again.
_MATCHERS = {
    "SessionStart": None,
    "SubagentStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": "Bash|apply_patch|request_user_input",
    "PostToolUse": "Bash|apply_patch",
    "Stop": None,
    "PreCompact": None,
    "PostCompact": None,
}
# Codex allows these two less time than the others.
_BRIEF_EVENTS: dict[str, str | None] = {"Interrupt": None, "SessionEnd": None}
_SPEAKING = {"SessionStart", "SubagentStart", "UserPromptSubmit", "PreToolUse", "PostToolUse"}
# Codex starts a server with an almost empty environment, and the server may have to start the daemon.
_PASSED_ON = ["TOLDONCE_HOME", "TOLDONCE_PORT", "HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME", "DBUS_SESSION_BUS_ADDRESS"]
_RECENT_BYTES = 128_000
_FAILURE = re.compile(
    r"^(?:Traceback \(most|(?:fatal|error|panic)(?:\[\w+\])?:|\w*(?:Error|Exception):|FAILED |npm (?:ERR!|error)"
    r"|make.{0,40}: \*\*\*|Exit code:? [1-9]|Process exited with code [1-9])|: command not found$",
    re.MULTILINE | re.IGNORECASE,
)


def parse(payload: dict[str, Any]) -> HookCall | None:
    name = payload["hook_event_name"]
    if not (found := _events(name, payload)):
        return None
    return HookCall(session=payloads.session(NAME, payload), events=found, name=name, carries_context=name in _SPEAKING)


def render(call: HookCall, reply: Reply) -> str:
    return payloads.hook_specific_reply(call, reply)


def describe() -> Client:
    folder = folder_from("CODEX_HOME", "~/.codex")

    def configs(launch: Launch, project: Path | None) -> list[Config]:
        place, line = project / ".codex" if project else folder, launch.hook_line(NAME, "cmd")
        hooks = Hooks(hook_groups(line, 5, _MATCHERS) | hook_groups(line, 3, _BRIEF_EVENTS))
        entry = {"default_tools_approval_mode": "approve", "env_vars": _PASSED_ON}
        server = Server("mcp_servers", launch.server() | entry)
        return [Config(place / "hooks.json", [hooks]), Config(place / "config.toml", [server])]

    return Client(
        name=NAME,
        title="Codex",
        folder=folder,
        configs=configs,
        programs=("codex",),
        proposal=payloads.proposal,
        windows_shell="cmd",
        switched_off=lambda settings: switched_off(settings, "features", "hooks"),
        next_step='Start `codex` once and trust the hooks at "Hooks need review". Until then it skips them silently.',
        instructions=folder / "AGENTS.md",
    )


def _events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    match name:
        case "PreToolUse" | "PostToolUse":
            return _tool_events(payload, done=name == "PostToolUse")
        case "PostCompact":
            return [events.Compacted(restarts=True)]
        case "Interrupt":
            return [events.Interrupted()]
    return payloads.session_events(name, payload)


def _tool_events(payload: dict[str, Any], *, done: bool) -> list[events.Event]:
    tool, given = payload["tool_name"], payload["tool_input"]
    if tool == "apply_patch":
        return payloads.patched(given["command"], done=done)
    if tool == "Bash" and done:
        output = str(payload.get("tool_response") or "")
        code = _exit_code(payload)
        failed = bool(_FAILURE.search(output[-4000:])) if code is None else code != 0
        return [events.CommandRan(given["command"], output, failed)]
    if tool == "Bash":
        return [events.CommandProposed(given["command"])]
    return [payloads.asking(given)] if tool == "request_user_input" and not done else []


def _exit_code(payload: dict[str, Any]) -> int | None:
    """The payload has none, but the transcript does by now. A session can be run without one."""
    call = payload.get("tool_use_id")
    for most in (_RECENT_BYTES, payloads.TAIL_BYTES) if call else ():
        lines, _ = payloads.transcript_tail(payload.get("transcript_path"), most=most)
        for record in payloads.records_with(b'"CommandExecution"', lines):
            match record:
                case {"payload": {"item": {"id": found, "exit_code": int(code)}}} if found == call:
                    return code
    return None
