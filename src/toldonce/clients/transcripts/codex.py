"""Codex's rollouts: JSON lines. Its events tell who wrote what; its `response_item`s repeat them amid injected text."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from toldonce.clients import codex
from toldonce.clients.payloads import exit_codes
from toldonce.clients.transcripts.reader import (
    Item,
    Reader,
    Record,
    SubagentFile,
    json_or_none,
    parse_timestamp,
    text_parts,
    tool_call_of,
    turn_of,
)
from toldonce.model.conversation import Interruption, Outcome, Step

_REQUEST_HEADING = "## My request for Codex:"  # the editor's context comes before it
_JSON_EXIT_CODE = re.compile(r'"exit_code":\s*(-?\d+)')
_SCRIPTED_CALL = re.compile(r'tools\.(\w+)\((?:\{\s*"?cmd"?:\s*("(?:[^"\\]|\\.)*"))?')
_SAME_MESSAGE = ({"user_message", "UserMessage"}, {"agent_message", "AgentMessage"})
_OUTCOMES: tuple[tuple[Outcome, re.Pattern[str]], ...] = (
    ("held", re.compile(r"(?:Command|Tool call) blocked by PreToolUse hook")),
    ("refused", re.compile(r"aborted by user|[\w ]{0,20}rejected by user")),
    ("failed", re.compile(r"\w+(?: verification)? failed\b|failed to |unsupported call")),
)


class Codex(Reader):
    client = codex.NAME

    def __init__(self, path: Path, folders: Sequence[str] = ()) -> None:
        super().__init__(path, folders)
        self._is_open = False
        self._calls: dict[str, tuple[str, Any]] = {}  # those that await their output
        self._reported: deque[str] = deque(maxlen=64)  # a command ends both in an event and in an output
        self._prompts: int | None = None  # in the running task
        self._latest: tuple[str, str] = ("", "")

    @staticmethod
    def find() -> Iterable[Path]:
        home = codex.user_folder()
        return [path for folder in ("sessions", "archived_sessions") for path in (home / folder).rglob("*.jsonl")]

    @staticmethod
    def recognises(head: str) -> bool:
        return bool(re.search(r'"type":\s*"(?:session_meta|event_msg|response_item)"', head))

    def items_of(self, record: Record) -> Iterator[Item]:
        kind, payload = record["type"], record["payload"]
        if not self._is_open:
            meta = payload if kind == "session_meta" else {}
            if meta.get("thread_source") == "subagent" or "subagent" in str(meta.get("source")):
                raise SubagentFile
            self._is_open = True
            yield self.conversation(meta.get("id"), meta.get("cwd"), record.get("timestamp"))
        if kind == "event_msg":
            event = payload["item"] if payload["type"] == "item_completed" else payload
            yield from self._event(event, parse_timestamp(record.get("timestamp")))
        elif kind == "response_item" and payload["type"] in ("function_call", "custom_tool_call"):
            self._calls[payload["call_id"]] = _call(payload)
        elif kind == "response_item" and payload["type"].endswith("_call_output"):
            yield from self._output(payload, parse_timestamp(record.get("timestamp")))

    def _event(self, event: Record, at: str) -> Iterator[Step]:
        match kind := event["type"]:
            case "task_started" | "task_complete" | "turn_aborted":
                self._prompts = 0 if kind == "task_started" else None
                if kind == "turn_aborted" and event.get("reason", "interrupted") == "interrupted":
                    yield Interruption(at=at)
            case "user_message" | "UserMessage" if text := self._new_text(event):
                tags = ["mid-turn"] if self._prompts else []
                self._prompts = None if self._prompts is None else self._prompts + 1
                yield from turn_of("human", text.rpartition(_REQUEST_HEADING)[2], at, *tags)
            case "agent_message" | "AgentMessage":
                yield from turn_of("agent", self._new_text(event), at)
            case "exec_command_end" | codex.COMMAND_ITEM if event.get("source") != "user_shell":
                call = event.get("call_id") or event.get("id", "")
                yield from self._ended(
                    call, "exec_command", event, event["exit_code"], event.get("aggregated_output"), at
                )
            case "McpToolCall" if event.get("status") == "failed":
                self._reported.append(event.get("id", ""))
                output = "\n".join(text_parts((event.get("result") or {}).get("content"))) or str(
                    event.get("error", "")
                )
                yield from tool_call_of(f"mcp__{event['server']}__{event['tool']}", {}, "failed", output, at)

    def _new_text(self, event: Record) -> str:
        """Return a message's text, unless it only repeats the one before in the other version's shape."""
        kind, text = event["type"], "\n\n".join(text_parts(event.get("message") or event.get("content")))
        latest_kind, latest_text = self._latest
        is_echo = text == latest_text and {kind, latest_kind} in _SAME_MESSAGE
        self._latest = ("", "") if is_echo else (kind, text)
        return "" if is_echo else text

    def _output(self, payload: Record, at: str) -> Iterator[Step]:
        call = payload["call_id"]
        tool, arguments = self._calls.pop(call, ("tool", {}))
        whole = "".join(text_parts(payload["output"]))
        head, divided, body = whole.partition("Output:\n")
        if whole.startswith("Script failed"):
            whole = body.rpartition("Script error:\n")[2]
            outcome = _outcome(whole) or "failed"
        elif (codes := exit_codes(head) or _JSON_EXIT_CODE.findall(head)) and tool != "write_stdin":
            output = body if divided else json_or_none(whole)["output"]
            yield from self._ended(call, tool, arguments, int(codes[0]), output, at)
            return
        elif found := _outcome(whole):
            outcome = found
        else:
            return
        if call not in self._reported:
            yield from tool_call_of(tool, arguments, outcome, whole, at)

    def _ended(self, call: str, tool: str, arguments: Any, code: int, output: str | None, at: str) -> Iterator[Step]:
        if code >= 0 and not (call and call in self._reported):  # below 0 it was killed
            self._reported.append(call)
            yield from tool_call_of(tool, arguments, "failed" if code else "ok", output or f"Exit code {code}", at)


def _call(payload: Record) -> tuple[str, Any]:
    """Return a call's tool and arguments. In code mode the model writes a script, and the script calls the tool."""
    if payload["name"] == "exec" and (inner := _SCRIPTED_CALL.search(payload.get("input", ""))):
        return inner[1], {"cmd": json_or_none(inner[2])}
    return payload.get("namespace", "") + payload["name"], json_or_none(payload.get("arguments"))


def _outcome(output: str) -> Outcome | None:
    return next((outcome for outcome, opening in _OUTCOMES if opening.match(output)), None)
