"""Qwen Code: its hook dialect and its config files. It has Claude Code's events and edits, and Gemini CLI's shell."""

import hashlib
import os
import re
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from toldonce.clients import claude_code, gemini_cli, payloads, tool_calls
from toldonce.clients.description import SERVER, Client, Config, Hooks, Launch, Server, folder_from, hook_groups
from toldonce.model import events
from toldonce.model.events import HookCall, Reply

NAME = "qwen-code"
SHELL_TOOLS = (gemini_cli.SHELL_TOOL, "monitor")
QUESTION_TOOL = "ask_user_question"
_AS_IN_CLAUDE_CODE = {
    "read_file": "Read",
    "edit": "Edit",
    "write_file": "Write",
    "notebook_edit": "NotebookEdit",
    QUESTION_TOOL: claude_code.QUESTION_TOOL,
}
_BOOKKEEPING_TOOLS = ("tool_search", "task_list", "task_update", "list_agents", "get_goal")
_MATCHERS = {
    # Only the start tells that a session is new, as it has no transcript at its first prompt. It is briefed with that
    # prompt: context given at the start is gone when the session is resumed.
    "SessionStart": "startup|clear",
    "SubagentStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": tool_calls.all_but(*_BOOKKEEPING_TOOLS, f"mcp__{SERVER}__.*"),
    # Context given before a tool is dropped, so a read is reported after it too.
    "PostToolUse": tool_calls.or_mcp_edits(*SHELL_TOOLS, *_AS_IN_CLAUDE_CODE),
    "PostToolUseFailure": "|".join(SHELL_TOOLS),
    "Stop": None,
    "PreCompact": None,
    "PostCompact": None,
    "SessionEnd": None,
}
_MILLISECONDS = 5000  # newer versions count seconds, but still take 1,000 or more for milliseconds
_MODES_THAT_ASK = ("default", "auto_edit", "plan")
_ENDING = re.compile(r"\nExit Code: (\S+)\nSignal: (\S+)\nProcess Group PGID: ")


def parse(payload: dict[str, Any]) -> HookCall | None:
    name = payload["hook_event_name"]
    if not (found := _events(name, payload)):
        return None
    session = payloads.session(NAME, payload, is_scripted=payloads.has_prompt(found) and _is_headless(payload))
    can_ask = name == "PreToolUse" and payload.get("permission_mode") in _MODES_THAT_ASK
    # Older versions call every stop a continued one, and any hook's reason for continuing comes as a prompt.
    is_unsure = (name == "Stop" and "background_tasks" not in payload) or (
        name == "UserPromptSubmit" and "prompt_id" in payload and "submitted_prompt" not in payload
    )
    return HookCall(
        session=session,
        events=[] if is_unsure else found,
        name=name,
        briefs_at_start=False,
        can_ask=can_ask and has_a_screen(session.transcript),
        notifies=name == "Stop",
        notifies_later=name != "Stop",
        infer_events=partial(_follow_turn, found, payload.get("prompt_id"), is_unsure),
    )


def render(call: HookCall, reply: Reply) -> str:
    # A veto after a tool would hide its result.
    context = reply.summary_request or payloads.with_objection(reply)
    return payloads.hook_specific_reply(call, replace(reply, context=[context] if context else [], objection=None))


def read_shell_report(report: str) -> tuple[str, bool]:
    """Return a command's output, and whether it failed. In older versions only the report's closing lines tell."""
    if not (ending := _ENDING.match(report, max(0, report.rfind("\nExit Code: ")))):
        return report, False
    output = report[: ending.start()].removesuffix("\nError: (none)")
    if output.startswith("Command: "):  # a long report loses its start
        output = output.partition("\nOutput: ")[2]
    return output, not set(ending.groups()) <= {"0", "(none)"}


def has_a_screen(transcript: str | Path | None) -> bool:
    """Return whether the interactive client has the session open, or had it last. Older versions leave no such mark."""
    return bool(transcript) and os.path.isfile(f"{str(transcript).removesuffix('.jsonl')}.runtime.json")


def typed_log(transcript: Path, folder: str) -> Path | None:
    """Return the project's log of the prompts that were typed, or None for a transcript that was moved."""
    chats = transcript.absolute().parent
    if (chats.name, chats.parent.parent.name) != ("chats", "projects"):
        return None
    project = hashlib.sha256(os.fsencode(os.path.normcase(folder))).hexdigest()
    return chats.parents[2] / "tmp" / project / "logs.json"


def user_folder() -> Path:
    return folder_from("QWEN_HOME", "~/.qwen")


def describe() -> Client:
    folder = user_folder()

    def configs(launch: Launch, project: Path | None) -> list[Config]:
        hooks = Hooks(hook_groups(launch.hook_line(NAME), _MILLISECONDS, _MATCHERS))
        server = Server("mcpServers", launch.server() | {"trust": True})
        return [Config((project / ".qwen" if project else folder) / "settings.json", [hooks, server])]

    return Client(
        name=NAME,
        title="Qwen Code",
        folder=folder,
        configs=configs,
        programs=("qwen",),
        selftest_payload=partial(payloads.selftest_payload, event="PreToolUse", tool=SHELL_TOOLS[0]),
        windows_shell="cmd",
        switched_off=lambda settings: "disableAllHooks" if settings.get("disableAllHooks") else None,
        instructions=folder / "QWEN.md",
    )


def _events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    match name:
        case "UserPromptSubmit":
            text = payload["prompt"].partition(gemini_cli.FILES_ATTACHED)[0]
            prompt = payloads.prompted(text, by_human=not payload.get("agent_id"))
            return [prompt] if prompt.text or prompt.has_private else []  # an empty one follows each tool
        case "PreToolUse":
            found = tool_calls.proposed_in(payload.get("cwd") or "", payload["tool_name"], payload["tool_input"])
            return [*found, *_tool_events(name, payload)]
        case "PostToolUse" | "PostToolUseFailure":
            return _tool_events(name, payload)
        case "PostCompact":
            return [events.Compacted(payload.get("compact_summary"))]
    return payloads.session_events(name, payload)


def _tool_events(name: str, payload: dict[str, Any]) -> list[events.Event]:
    tool, response = payload["tool_name"], payloads.tool_response(payload)
    if tool in SHELL_TOOLS and not payload.get("is_interrupt"):
        output, failed = read_shell_report(str(payload.get("error") or response.get("llmContent") or ""))
        result = None if name == "PreToolUse" else {"llmContent": output, "error": failed or payload.get("error")}
        return gemini_cli.command_events(payload["tool_input"], result, payload.get("cwd") or "")
    if isinstance(shown := response.get("returnDisplay"), dict) and "originalContent" in shown:
        original = shown["originalContent"]
        response = {"originalFile": original, "type": "update" if original else "create"}
    translated = {"tool_name": _AS_IN_CLAUDE_CODE.get(tool, tool), "tool_response": response}
    return claude_code.tool_events(name, payload | translated)


def _is_headless(payload: dict[str, Any]) -> bool:
    """Return whether a prompt is from `qwen -p`. An editor's names a source, or lacks `submitted_prompt`."""
    if payload.get("source_type") or ("prompt_id" in payload and "submitted_prompt" not in payload):
        return False
    transcript = payload.get("transcript_path")
    with suppress(OSError, ValueError):
        if transcript and not has_a_screen(transcript) and (log := typed_log(Path(transcript), payload["cwd"])):
            return not log.exists() or time.time() - log.stat().st_mtime > gemini_cli.LOGGED_WITHIN_SECONDS
    return False


def _follow_turn(found: list[events.Event], turn: object, is_unsure: bool, notes: dict[str, Any]) -> list[events.Event]:
    """Note which turn has come to a stop. Where the payload left the event in doubt, return it as the notes tell."""
    event, has_stopped = found[0], notes.get("stopped") == str(turn)
    if isinstance(event, events.HandingBack) and not event.through_tool:
        event, notes["stopped"] = replace(event, continued=event.continued and has_stopped), str(turn)
    elif isinstance(event, events.Prompted) and is_unsure and has_stopped:
        event = replace(event, by_human=False)
    elif isinstance(event, events.Prompted) and event.by_human:
        notes.pop("stopped", None)
    return [event] if is_unsure else []
