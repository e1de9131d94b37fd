"""Gemini CLI."""

import re
import zlib
from functools import partial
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

NAME = "gemini-cli"
_MATCHERS = {
    # A new session is briefed with its first prompt. Context given at the start would be left out when the session is
    # resumed, and in a headless run the user's prompt with it.
    "SessionStart": "clear",
    "BeforeAgent": None,
    # Context given before a tool is dropped, so files are reported after it.
    "BeforeTool": "run_shell_command|ask_user",
    "AfterTool": "run_shell_command|read_file|replace|write_file",
    "AfterAgent": None,
    "SessionEnd": None,
}
_MILLISECONDS = 5000
_RECENT_BYTES = 64_000
_SUMMARY_END = b"</state_snapshot>"
_ACKNOWLEDGEMENT = b'"Got it. Thanks for the additional context!"'
_ENDING = re.compile(r"(?:\nExit Code: (-?\d+))?(\nSignal: \w+)?(?:\n(?:Background PIDs|Process Group PGID): .*)*\Z")


def parse(payload: dict[str, Any]) -> HookCall | None:
    name = payload["hook_event_name"]
    if not (found := _events(name, payload)):
        return None
    session = payloads.session(NAME, payload)
    has_error = name == "AfterTool" and bool(_response(payload).get("error"))
    return HookCall(
        session=session,
        events=found,
        name=name,
        carries_context=name in ("SessionStart", "BeforeAgent", "AfterTool") and not has_error,
        limit=20_000,
        carry_on_looks_like_error=name == "AfterAgent",
        catch_up=partial(_compactions, session.transcript),
    )


def render(call: HookCall, reply: Reply) -> str:
    reason = reply.hold or reply.carry_on
    context = reply.context and {"hookEventName": call.name, "additionalContext": reply.text}
    return payloads.printed(
        {"decision": reason and "deny", "reason": reason, "hookSpecificOutput": context, "systemMessage": reply.notice}
    )


def describe() -> Client:
    folder = folder_from("GEMINI_CLI_HOME", "~") / ".gemini"

    def configs(launch: Launch, project: Path | None) -> list[Config]:
        hooks = Hooks(hook_groups(launch.hook_line(NAME, "powershell"), _MILLISECONDS, _MATCHERS))
        # Without `trust` the tools are absent from a headless run.
        server = Server("mcpServers", launch.server() | {"trust": True})
        return [Config((project / ".gemini" if project else folder) / "settings.json", [hooks, server])]

    return Client(
        name=NAME,
        title="Gemini CLI",
        folder=folder,
        configs=configs,
        programs=("gemini",),
        proposal=partial(payloads.proposal, event="BeforeTool", tool="run_shell_command"),
        windows_shell="powershell",
        switched_off=lambda settings: switched_off(settings, "hooksConfig", "enabled"),
        instructions=folder / "GEMINI.md",
    )


def _events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    match name:
        case "BeforeAgent":
            return [payloads.prompted(payload["prompt"], by_human=not _is_continuation(payload))]
        case "BeforeTool" | "AfterTool":
            return _tool_events(payload, done=name == "AfterTool")
        case "AfterAgent":
            text = payload.get("prompt_response") or ""
            return [events.HandingBack(text, continued=bool(payload.get("stop_hook_active")))]
        case "PreCompress":
            # `auto` comes before every request to the model, whether or not anything is compacted.
            return [events.Compacting()] if payload.get("trigger") == "manual" else []
    return payloads.session_events(name, payload)


def _tool_events(payload: dict[str, Any], *, done: bool) -> list[events.Event]:
    tool, given, response = payload["tool_name"], payload["tool_input"], _response(payload)
    if tool == "run_shell_command":
        return [_command_ran(given["command"], response) if done else events.CommandProposed(given["command"])]
    if tool == "ask_user":
        return [] if done else [payloads.asking(given)]
    if tool not in ("read_file", "replace", "write_file") or response.get("error"):
        return []
    path = given.get("file_path") or given["absolute_path"]
    if tool == "read_file":
        return [events.FileTouched(path, done=done)]
    shown = response.get("returnDisplay")
    old = given.get("old_string") or (shown.get("originalContent") if isinstance(shown, dict) else None)
    return [payloads.edited(path, [(old, given.get("new_string") or given.get("content"))], done=done)]


def _response(payload: dict[str, Any]) -> dict[str, Any]:
    response = payload.get("tool_response")
    return response if isinstance(response, dict) else {}


def _command_ran(command: str, response: dict[str, Any]) -> events.Event:
    """A failed command sets no error: only a line at the end of its report tells."""
    report = str(response.get("llmContent") or "").strip()
    report = report.removeprefix("<untrusted_context>").removesuffix("</untrusted_context>").strip()
    if report.startswith("Command was cancelled by user"):
        return events.Interrupted()
    ending = _ENDING.search(report, max(0, len(report) - 400))
    assert ending  # at worst it matches nothing, at the end
    failed = bool(response.get("error") or ending[2]) or ending[1] not in (None, "0")
    return events.CommandRan(command, report[: ending.start()].removeprefix("Output: "), failed)


def _is_continuation(payload: dict[str, Any]) -> bool:
    """A hook's reason for going on comes back as a prompt. The warning that was just shown quotes it."""
    lines, _ = payloads.transcript_tail(payload.get("transcript_path"), most=_RECENT_BYTES)
    for record in payloads.records_with(b'"type"', lines):
        if record.get("type") != "info":
            quoted = str(record.get("content")).partition("blocked: ")[2].strip()
            return record.get("type") == "warning" and quoted == payload["prompt"].strip()
    return False


def _compactions(transcript: str | None, notes: dict[str, Any]) -> list[events.Event]:
    """No event follows a compaction, so each call looks for a new summary in what the transcript has gained."""
    lines, notes["read"] = payloads.transcript_tail(transcript, notes.get("read", 0))
    summary = _newest_summary(lines)
    # While a session is being resumed its calls name another file, after which the old one is read again.
    if summary is None or notes.get("summary") == (mark := zlib.crc32(repr(summary).encode())):
        return []
    notes["summary"] = mark
    return [events.Compacted(summary[1])]


def _newest_summary(lines: bytes) -> tuple[object, str] | None:
    """Its id and text. It stands as a user's message, which the client acknowledges in fixed words."""
    before, acknowledged, _ = lines.rpartition(_ACKNOWLEDGEMENT)
    candidates = (
        payloads.records_with(b'"user"', before) if acknowledged else payloads.records_with(_SUMMARY_END, lines)
    )
    for record in candidates:
        match record:
            case {"type": "user", "content": [{"text": str(text)}, *_] | str(text)}:
                return record.get("id"), text
    return None
