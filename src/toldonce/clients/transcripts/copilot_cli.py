"""Copilot CLI's sessions: a JSON line for each event, those of subagents among them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from toldonce.clients import tool_calls
from toldonce.clients.compatible import copilot_cli
from toldonce.clients.compatible.tools import as_question
from toldonce.clients.transcripts.actions import actions_of
from toldonce.clients.transcripts.reader import (
    SHAPE_ERRORS,
    Reader,
    Record,
    Said,
    branch_of,
    folder_of,
    json_or_none,
    numbered_lines,
    parse_timestamp,
    question_and_answer,
    tool_call_of,
    turn_of,
)
from toldonce.model.conversation import Conversation, Interruption, Outcome
from toldonce.model.events import PREFIX

_RUNS = ("session.start", "session.resume")
_HEADLESS = "running in non-interactive mode"  # in the opening of the system prompt
_HOOK_CONTEXT = re.compile(r'\s*^Tool "[^"\n]*" \w+\. Additional guidance from \w+ hooks:.*', re.MULTILINE | re.DOTALL)
_ANSWER = re.compile(r"User (?:responded|selected): (.*)", re.DOTALL)
_FEEDBACK = re.compile(r"feedback: (.*)", re.DOTALL)
_REFUSED = ("The user rejected", "Denied by user")
_USUAL_KEYS = {"path": "file_path", "old_str": "old_string", "new_str": "new_string", "file_text": "content"}
_USUAL_TOOLS = {"view": "Read", "create": "Write", "edit": "Edit", "str_replace": "Edit", "insert": "Edit"}


class CopilotCli(Reader):
    client = copilot_cli.NAME

    def __init__(self, path: Path, folders: Sequence[str] = ()) -> None:
        super().__init__(path, folders)
        self._calls: dict[str, Record] = {}
        self._headless: dict[str, bool] = {}  # by the id of the event with which a run began
        self._copied: set[str] = set()

    @staticmethod
    def find() -> Iterable[Path]:
        sessions = copilot_cli.user_folder() / "session-state"
        return [*sessions.glob("*/events.jsonl"), *sessions.glob("*.jsonl")]

    @staticmethod
    def recognises(head: str) -> bool:
        return bool(re.search(r'"type"\s*:\s*"session\.start"', head.lstrip().partition("\n")[0]))

    def items_of(self, record: Record) -> Iterator[Conversation | Said]:
        kind, data, at = record["type"], record["data"], parse_timestamp(record.get("timestamp"))
        if record.get("agentId") or data.get("parentToolCallId"):
            return  # a subagent's
        if kind == "session.start":
            yield self._open(data)
        if kind in (*_RUNS, "session.context_changed"):
            place = data.get("context") or data
            self.folder, self.branch = folder_of(place.get("cwd")) or self.folder, branch_of(place.get("branch"))
            self.is_scripted = self._headless.get(record.get("id", ""), self.is_scripted)
        match kind:
            case "user.message" if _is_typed(data):
                self.standing = "copied" if record.get("id") in self._copied else "own"
                tags = ["mid-turn"] if data.get("delivery") == "steering" else []
                yield from turn_of("human", data["content"], at, *tags)
            case "assistant.message":
                yield from turn_of("agent", data.get("content"), at)
            case "tool.execution_start":
                self._calls[data["toolCallId"]] = data
            case "tool.execution_complete" if call := self._calls.pop(data["toolCallId"], None):
                yield from _steps_of(call, data, at)
            case "abort" if str(data.get("reason")).startswith("user"):
                yield Interruption(at=at)

    def _open(self, start: Record) -> Conversation:
        """Look ahead, since the system prompt comes after the first message, and a rewind deletes its events."""
        run, prompts, times = "", [], set()
        for _, line in numbered_lines(self.path):
            with suppress(*SHAPE_ERRORS):
                if (record := json_or_none(line)).get("agentId"):
                    continue
                times.add(parse_timestamp(record.get("timestamp")))
                if record["type"] in _RUNS:
                    run = record["id"]
                elif record["type"] == "system.message":
                    self._headless.setdefault(run, _HEADLESS in record["data"]["content"][:500])
                elif record["type"] == "user.message":
                    prompts.append(str(record["id"]))
        folder = (start.get("context") or {}).get("cwd") or self.folder_seen_by_hooks(str(start["sessionId"]))
        conversation = self.conversation(start["sessionId"], folder, start.get("startTime"))
        self._copied = self.claim_prompts(conversation.id, prompts)
        return replace(conversation, message_times=frozenset() if "" in times else frozenset(times))


def _is_typed(message: Record) -> bool:
    """Skills, other agents, the autopilot and a hook that continues a turn all speak in the user's role."""
    text = message["content"]
    is_generated = message.get("isAutopilotContinuation") or copilot_cli.is_written_by_client(text)
    return message.get("source") in (None, "user") and not (is_generated or text.startswith(PREFIX))


def _steps_of(call: Record, result: Record, at: str) -> Iterator[Said]:
    tool, given, error = call["toolName"], call.get("arguments"), result.get("error") or {}
    if call.get("mcpServerName"):
        tool = tool_calls.mcp_name(call["mcpServerName"], call["mcpToolName"])
    output = _HOOK_CONTEXT.sub("", str(error.get("message") or (result.get("result") or {}).get("content") or ""))
    outcome: Outcome = "ok" if result["success"] else _failure(error, output)
    if tool in copilot_cli.SHELL_TOOLS:
        output, failed = copilot_cli.read_shell_report(output)
        outcome = "failed" if failed else outcome
    elif tool == "str_replace_editor" and isinstance(given, dict):
        tool, given = given["command"], {key: value for key, value in given.items() if key != "command"}
    yield from tool_call_of(tool, given, outcome, output, at)
    if outcome == "refused" and (feedback := _FEEDBACK.search(output)):
        yield from turn_of("human", feedback[1], at, "refusal")
    elif outcome == "ok":
        yield from actions_of(_USUAL_TOOLS.get(tool, tool), _usual(tool, given), at, was_made=tool == "create")
    if outcome == "ok" and tool == copilot_cli.QUESTION_TOOL:
        answer = _ANSWER.match(output)
        yield from question_and_answer(as_question(given or {}), answer and answer[1], at)


def _failure(error: Record, output: str) -> Outcome:
    if error.get("code") == "rejected" or output.startswith(_REFUSED):
        return "refused"
    return "held" if error.get("code") == "denied" else "failed"


def _usual(tool: str, given: Any) -> Any:
    """Return a file tool's arguments under the keys that other clients have."""
    if tool == "apply_patch":
        return {"patchText": given.get("input") if isinstance(given, dict) else given}
    return {_USUAL_KEYS.get(key, key): value for key, value in given.items()} if tool in _USUAL_TOOLS else given
