"""GitHub Copilot CLI: its tools, its hook dialect and its config files."""

import json
import re
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from toldonce.clients import file_tools, payloads
from toldonce.clients.compatible.tools import Tools
from toldonce.clients.description import SERVER, Client, Config, Hooks, Launch, Server, folder_from
from toldonce.model import events
from toldonce.model.events import PREFIX, HookCall, Reply

NAME = "copilot-cli"
# Its hooks are told Claude Code's names for these. A matcher and the transcript have its own.
TOOLS = Tools(("Bash",), ("Read",), ("Edit", "Write"), "AskUserQuestion", mcp_prefix="", mcp_separator="-")
SHELL_TOOLS = ("bash", "powershell")
QUESTION_TOOL = "ask_user"
_REPORTED = (*TOOLS.shells, *TOOLS.editors, TOOLS.question, *SHELL_TOOLS, QUESTION_TOOL, "create", "edit")
_MATCHERS = {
    "SessionStart": None,
    "SubagentStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": None,
    "PostToolUse": "|".join((*_REPORTED, "apply_patch", "str_replace_editor", f"{SERVER}-.*", file_tools.MAY_EDIT)),
    "PostToolUseFailure": "|".join((*TOOLS.shells, *SHELL_TOOLS)),
    "Stop": None,
    "PreCompact": None,
    "SessionEnd": None,
}
_WRITTEN_BY_CLIENT = ("<system_notification", "You have not yet marked the task as complete")
_EXIT_LINE = r"(?m)^<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,10})>\s*\Z"
_FLUSH_SECONDS = 1.5
_POLL_SECONDS = 0.01
_TAIL_BYTES = 500_000


def parse(payload: dict[str, Any]) -> HookCall | None:
    # Only the start of a subagent comes in another spelling, and without its name.
    name = "SubagentStart" if "agentName" in payload else payload["hook_event_name"]
    session_id = payload.get("parent_agent_id") or payload["session_id"]
    transcript = Path(payload.get("transcript_path") or user_folder() / f"session-state/{session_id}/events.jsonl")
    found = _events(name, payload, transcript)
    if not found and not (name == "PostToolUse" and TOOLS.is_ours(payload["tool_name"])):
        return None
    session = events.Session(
        client=NAME,
        id=session_id,
        folder=payload.get("cwd") or "",
        agent=payload.get("agent_id"),
        agent_type=payload.get("agent_type"),
        transcript=str(transcript) if transcript.is_file() else None,
        is_scripted=_is_headless(transcript.parent),
    )
    return HookCall(session=session, events=found, name=name, fingerprint=payloads.fingerprint(payload))


def render(call: HookCall, reply: Reply) -> str:
    answer = {
        "additionalContext": payloads.with_objection(reply),
        "permissionDecision": reply.hold and "deny",
        "permissionDecisionReason": reply.hold,
        "decision": reply.continuation and "block",
        "reason": reply.continuation,
    }
    # It takes such a line out of the reply, and shows it to the person. A refusal's reason it shows by itself.
    notice = json.dumps({"type": "progress", "message": reply.notice}) if reply.notice and not reply.hold else ""
    return "\n".join(filter(None, [notice, payloads.reply_json(answer)]))


def user_folder() -> Path:
    return folder_from("COPILOT_HOME", "~/.copilot")


def describe() -> Client:
    folder = user_folder()

    def configs(launch: Launch, project: Path | None) -> list[Config]:
        handler = {"type": "command", "command": launch.hook_line(NAME), "timeout": 5}
        items = {event: handler | ({"matcher": tools} if tools else {}) for event, tools in _MATCHERS.items()}
        hooks = (project / ".github" if project else folder) / f"hooks/{SERVER}.json"
        server = Server("mcpServers", {"type": "stdio", **launch.server()})
        servers = _server_files(project) if project else [folder / "mcp-config.json"]
        return [Config(hooks, [Hooks(items, requires={"version": 1})]), *(Config(path, [server]) for path in servers)]

    return Client(
        name=NAME,
        title="Copilot CLI",
        folder=folder,
        configs=configs,
        programs=("copilot",),
        selftest_payload=partial(payloads.selftest_payload, event="PreToolUse", tool=TOOLS.shells[0]),
        windows_shell="powershell",
        switched_off=lambda settings: "disableAllHooks" if settings.get("disableAllHooks") else None,
        other_settings=(folder / "settings.json",),
    )


def read_shell_report(report: str) -> tuple[str, bool]:
    """Return a command's output, and whether it failed. The client reports a failure as a success with this line."""
    found = re.search(_EXIT_LINE, report)
    return (report[: found.start()].rstrip(), int(found[1]) != 0) if found else (report, False)


def is_written_by_client(prompt: str) -> bool:
    return prompt.lstrip().startswith(_WRITTEN_BY_CLIENT)


def last_message(transcript: str | None) -> str:
    """Return the message with which the agent has ended its turn."""
    for record in payloads.records_with(b'.message"', payloads.transcript_tail(transcript, most=_TAIL_BYTES)[0]):
        if record.get("type") in ("user.message", "assistant.message") and not record.get("agentId"):
            return str(record["data"].get("content") or "") if record["type"] == "assistant.message" else ""
    return ""


def _events(name: str, payload: dict[str, Any], transcript: Path) -> list[events.Event]:
    folder, is_subagent = payload.get("cwd") or "", bool(payload.get("agent_id"))
    match name:
        case "PreToolUse":
            return TOOLS.proposed(payload["tool_name"], payload["tool_input"], folder)
        case "PostToolUse" | "PostToolUseFailure":
            output, failed = str(payload.get("error") or ""), name == "PostToolUseFailure"
            if not failed:
                output = str((payload.get("tool_result") or {}).get("text_result_for_llm") or "")
                output, failed = read_shell_report(output) if payload["tool_name"] in TOOLS.shells else (output, False)
            return TOOLS.finished(payload["tool_name"], payload["tool_input"], folder, output, failed=failed)
        case "UserPromptSubmit" if not is_subagent:
            # Our reason for continuing a turn comes back as a prompt, and begins no new one.
            text = payload["prompt"]
            return [] if text.startswith(PREFIX) else [payloads.prompted(text, by_human=not is_written_by_client(text))]
        case "Stop" if is_subagent:
            return []
        case "Stop":
            _await_transcript(transcript, payload.get("timestamp"))
            return [events.HandingBack(last_message(str(transcript)), continued=bool(payload.get("stop_hook_active")))]
        case "SessionStart" if payload.get("source") == "resume":
            return [events.Started("resume", lost_briefing=True)]
        case "PreCompact":
            # Nothing follows it, and the next call that carries context comes after the compaction.
            return [events.Compacting(), events.Compacted()]
    return payloads.session_events(name, payload)


def _await_transcript(transcript: Path, stopped_at: object) -> None:
    """Wait until the transcript has reached this stop, which it records. It is written some 30 ms behind."""
    deadline = time.monotonic() + _FLUSH_SECONDS
    while transcript.is_file() and time.monotonic() < deadline:
        lines = payloads.transcript_tail(str(transcript), most=_TAIL_BYTES)[0]
        if str(next(payloads.records_with(b'"timestamp"', lines), {}).get("timestamp")) >= str(stopped_at or ""):
            return
        time.sleep(_POLL_SECONDS)


def _is_headless(session: Path) -> bool:
    """Return whether its command line runs the session without a screen: each that has one is listed as open."""
    with suppress(OSError, ValueError):
        if b"client_name: github/cli" in (session / "workspace.yaml").read_bytes():
            listed = session.parent.with_name("open-sessions-state.json")
            return not (listed.exists() and session.name.encode() in listed.read_bytes())
    return False


def _server_files(project: Path) -> list[Path]:
    """It reads `.github/mcp.json` only if there is no `.mcp.json`. That one is Claude Code's, where we wired that."""
    shared, claude_codes = project / ".mcp.json", project / ".claude/settings.local.json"
    return [
        project / ".github/mcp.json",
        *([shared] if shared.exists() and not payloads.has_hook(claude_codes) else []),
    ]
