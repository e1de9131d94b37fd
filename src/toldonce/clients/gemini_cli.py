"""Gemini CLI: its tools, its signs of failure, its hook dialect and its config files."""

import json
import os
import re
import time
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from toldonce.clients import edits, payloads, tool_calls
from toldonce.clients.description import (
    SERVER,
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
from toldonce.text.lines import with_line_feeds

NAME = "gemini-cli"
SHELL_TOOL = "run_shell_command"
CONTINUED = "Agent execution blocked: "  # opens a warning that quotes a hook's reason for continuing the turn
FILES_ATTACHED = "--- Content from referenced files ---"  # in a prompt, before the files that it names with `@`
SUMMARY_TAG = "state_snapshot"
QUESTION_TOOL = "ask_user"
_READ_TOOL = "read_file"
_WRITE_TOOL = "write_file"
_FILE_TOOLS = (_READ_TOOL, "replace", _WRITE_TOOL)
_READ_MANY_TOOL = "read_many_files"
_MOST_READ_FILES = 100
_BOOKKEEPING_TOOLS = ("update_topic", "complete_task", "tracker_(?:get|list|update|add|visualize).*")
_MATCHERS = {
    # A new or cleared session is briefed with its first prompt. Context given at the start would be left out when the
    # session is resumed, and in a headless run the user's prompt with it.
    "SessionStart": "clear",
    "BeforeAgent": None,
    "BeforeTool": tool_calls.all_but(*_BOOKKEEPING_TOOLS, f"mcp_{SERVER}_.*"),
    # Context given before a tool is dropped, so a read is reported after it too.
    "AfterTool": tool_calls.or_mcp_edits(SHELL_TOOL, *_FILE_TOOLS, _READ_MANY_TOOL, QUESTION_TOOL),
    "AfterAgent": None,
    "SessionEnd": None,
}
LOGGED_WITHIN_SECONDS = 60  # between typing a prompt and its message
_MILLISECONDS = 5000
_RECENT_BYTES = 64_000
_SUMMARY_END = f"</{SUMMARY_TAG}>".encode()
_ACKNOWLEDGEMENT = b'"Got it. Thanks for the additional context!"'
# Older versions write every one of these lines, with "(none)" for no value.
_ENDING = re.compile(
    r"(?:\nExit Code: (?:(-?\d+)|\(none\)))?(?:\nSignal: (?:(\w+)|\(none\)))?"
    r"(?:\n(?:Background PIDs|Process Group PGID): .*)*\Z"
)


def parse(payload: dict[str, Any]) -> HookCall | None:
    name = payload["hook_event_name"]
    if not (found := _events(name, payload)):
        return None
    is_scripted = payloads.has_prompt(found) and _was_not_typed(payload.get("transcript_path"))
    session = payloads.session(NAME, payload, is_scripted=is_scripted)
    # The client drops context that comes with a tool's error.
    has_error = name == "AfterTool" and bool(payloads.tool_response(payload).get("error"))
    return HookCall(
        session=session,
        events=found,
        name=name,
        briefs_at_start=False,
        carries_context=not has_error,
        infer_events=partial(_compactions, session.transcript),
    )


def render(call: HookCall, reply: Reply) -> str:
    reason = reply.hold or reply.continuation
    text = payloads.with_objection(reply)
    context = text and {"hookEventName": call.name, "additionalContext": text}
    return payloads.reply_json(
        {"decision": reason and "deny", "reason": reason, "hookSpecificOutput": context, "systemMessage": reply.notice}
    )


def read_shell_report(report: str) -> tuple[str, bool]:
    """Return the shell tool's report without its closing lines, and whether the command failed.

    A failed command sets no error: only those closing lines tell.
    """
    report = report.strip().removeprefix("<untrusted_context>").removesuffix("</untrusted_context>").strip()
    ending = _ENDING.search(report, max(0, len(report) - 400))
    assert ending  # at worst it matches nothing, at the end
    code, signal = ending.groups()
    return report[: ending.start()], bool(signal) or code not in (None, "0")


def typed_log(transcript: Path) -> Path:
    """Return the project's log of the prompts that were typed. A headless run adds nothing to it."""
    return transcript.absolute().parent.parent / "logs.json"


def was_never_typed_in(transcript: Path) -> bool:
    """Return whether a project has no such log. A transcript that was moved from its folder tells nothing."""
    log = typed_log(transcript)
    if log.exists() or not transcript.is_file():
        return False
    with transcript.open("rb") as file:
        return json.dumps(f"temporary directory is: {log.parent}\n", ensure_ascii=False)[1:-1].encode() in file.read(
            _RECENT_BYTES
        )


def user_folder() -> Path:
    return folder_from("GEMINI_CLI_HOME", "~") / ".gemini"


def describe() -> Client:
    folder = user_folder()

    def configs(launch: Launch, project: Path | None) -> list[Config]:
        hooks = Hooks(hook_groups(launch.hook_line(NAME), _MILLISECONDS, _MATCHERS))
        # Without `trust` the tools are absent from a headless run.
        server = Server("mcpServers", launch.server() | {"trust": True})
        return [Config((project / ".gemini" if project else folder) / "settings.json", [hooks, server])]

    return Client(
        name=NAME,
        title="Gemini CLI",
        folder=folder,
        configs=configs,
        programs=("gemini",),
        selftest_payload=partial(payloads.selftest_payload, event="BeforeTool", tool=SHELL_TOOL),
        windows_shell="powershell",
        switched_off=lambda settings: switched_off(settings, "hooksConfig", "enabled"),
        instructions=folder / "GEMINI.md",
    )


def _events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    match name:
        case "BeforeAgent":
            return [payloads.prompted(payload["prompt"], by_human=not _is_continuation(payload))]
        case "BeforeTool":
            return [
                *tool_calls.proposed_in(payload.get("cwd") or "", tool_name(payload), payload["tool_input"]),
                *_tool_events(payload, done=False),
            ]
        case "AfterTool":
            return _tool_events(payload, done=True)
        case "AfterAgent":
            return [events.HandingBack(_closing_message(payload), continued=bool(payload.get("stop_hook_active")))]
        case "PreCompress":
            # `auto` comes before every request to the model, whether or not anything is compacted.
            return [events.Compacting()] if payload.get("trigger") == "manual" else []
    return payloads.session_events(name, payload)


def tool_name(payload: dict[str, Any]) -> str:
    """Return the tool's name. An MCP tool's is `mcp_SERVER_TOOL`, which only `mcp_context` parts for certain."""
    match payload.get("mcp_context"), payload["tool_name"].split("_", 2):
        case ({"server_name": str(server), "tool_name": str(tool)}, _) | (_, ["mcp", server, tool]) if server:
            return tool_calls.mcp_name(server, tool)
    return str(payload["tool_name"])


def _tool_events(payload: dict[str, Any], *, done: bool) -> list[events.Event]:
    tool, arguments, response = payload["tool_name"], payload["tool_input"], payloads.tool_response(payload)
    folder = payload.get("cwd") or ""
    if tool == SHELL_TOOL:
        return command_events(arguments, response if done else None, folder)
    if tool == QUESTION_TOOL:
        return [payloads.answered(response) if done else payloads.question_asked(arguments)]
    if response.get("error"):
        return []
    if tool == _READ_MANY_TOOL:
        return [events.FileTouched(path, done=True) for path in _files_read(response.get("llmContent"))]
    if tool not in _FILE_TOOLS:
        return tool_calls.finished_in(folder, tool_name(payload), arguments) if done else []
    path = arguments.get("file_path") or arguments["absolute_path"]
    if tool == _READ_TOOL:
        return [events.FileTouched(path, done=done)]
    display = response.get("returnDisplay")
    shown = display if isinstance(display, dict) else {}
    # The client may have corrected the path, or the edit.
    if shown.get("filePath") and os.path.realpath(shown["filePath"]) != os.path.realpath(os.path.join(folder, path)):
        path = shown["filePath"]
    target = edits.Target(path, folder, done, shown.get("originalContent"), shown.get("isNewFile"))
    if tool == _WRITE_TOOL:
        return [edits.written(target, shown.get("newContent") or arguments.get("content"))]
    if target.original and isinstance(after := shown.get("newContent"), str):
        text = arguments.get("new_string") or ""
        return [edits.changed(target, text, target.before(), with_line_feeds(after).removeprefix("\ufeff"))]
    everywhere = bool(arguments.get("allow_multiple")) or arguments.get("expected_replacements") not in (None, 1)
    replacement = edits.Replacement(arguments.get("old_string"), arguments.get("new_string"), everywhere)
    return [edits.edited(target, [replacement], "nearest, reindented")]


def command_events(arguments: dict[str, Any], response: dict[str, Any] | None, folder: str) -> list[events.Event]:
    line, start = (
        arguments["command"],
        tool_calls.own_folder(folder, arguments.get("dir_path") or arguments.get("directory")),
    )
    if response is None:
        return tool_calls.command(events.CommandProposed(line, start, tool_calls.IS_POWERSHELL_USUAL), folder)
    output, failed = read_shell_report(str(response.get("llmContent") or ""))
    if output.startswith("Command was cancelled by user"):
        return [events.Interrupted()]
    output, failed = output.removeprefix("Output: "), failed or bool(response.get("error"))
    return tool_calls.command(events.CommandRan(line, output, failed, start, tool_calls.IS_POWERSHELL_USUAL), folder)


def _files_read(content: object) -> list[str]:
    """Return the files that were read at once. Each is a part of the result, under a line `--- PATH ---`."""
    parts = content if isinstance(content, list) else [content]
    texts = [str(part.get("text") if isinstance(part, dict) else part) for part in parts[:_MOST_READ_FILES]]
    headings = (re.match(r"(?:<untrusted_context>\n)?--- (.+) ---\n", text) for text in texts)
    return [heading[1] for heading in headings if heading]


def _closing_message(payload: dict[str, Any]) -> str:
    """Return the turn's last message. The payload joins all of them, and the transcript tells where that one begins."""
    said = str(payload.get("prompt_response") or "").removeprefix("[no response text]")
    lines, _ = payloads.transcript_tail(payload.get("transcript_path"), most=_RECENT_BYTES)
    messages = (record for record in payloads.records_with(b'"gemini"', lines) if record.get("type") == "gemini")
    last = next(messages, {}).get("content")
    return last if isinstance(last, str) and last.strip() and said.rstrip().endswith(last.strip()) else said


def _was_not_typed(transcript: str | None) -> bool:
    with suppress(OSError, ValueError):
        if transcript:
            path = Path(transcript)
            return was_never_typed_in(path) or time.time() - typed_log(path).stat().st_mtime > LOGGED_WITHIN_SECONDS
    return False


def _is_continuation(payload: dict[str, Any]) -> bool:
    """Return whether a prompt is only a hook's reason for continuing, which the latest warning then quotes."""
    lines, _ = payloads.transcript_tail(payload.get("transcript_path"), most=_RECENT_BYTES)
    for record in payloads.records_with(b'"type"', lines):
        if record.get("type") != "info":
            quoted = str(record.get("content")).partition(CONTINUED)[2].strip()
            return record.get("type") == "warning" and quoted == payload["prompt"].strip()
    return False


def _compactions(transcript: str | None, notes: dict[str, Any]) -> list[events.Event]:
    """Return a compaction if the transcript has gained a new summary. The client sends no event after one."""
    lines, notes["read"] = payloads.transcript_tail(transcript, notes.get("read", 0))
    summary = _newest_summary(lines)
    # While a session is being resumed its calls name another file, after which the old one is read again.
    if summary is None or notes.get("summary") == (checksum := zlib.crc32(repr(summary).encode())):
        return []
    notes["summary"] = checksum
    return [events.Compacted(summary[1])]


def _newest_summary(lines: bytes) -> tuple[object, str] | None:
    """Return the newest summary's id and text. It is a user's message that the client acknowledges in fixed words."""
    before, acknowledged, _ = lines.rpartition(_ACKNOWLEDGEMENT)
    candidates = (
        payloads.records_with(b'"user"', before) if acknowledged else payloads.records_with(_SUMMARY_END, lines)
    )
    for record in candidates:
        match record:
            case {"type": "user", "content": [{"text": str(text)}, *_] | str(text)}:
                return record.get("id"), text
    return None
