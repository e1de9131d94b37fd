"""Codex's rollouts: JSON lines. Its events tell who spoke; its `response_item`s repeat them amid injected text."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from toldonce.clients.description import folder_from
from toldonce.clients.transcripts.reader import (
    Item,
    Reader,
    Record,
    SubagentFile,
    called,
    from_text,
    moment,
    said,
    texts,
)
from toldonce.model.conversation import Interruption, Outcome, Step

_REQUEST_HEADING = "## My request for Codex:"  # the editor's context stands before it
_EXIT_CODE = re.compile(r'^(?:Process exited with code|Exit code:) (-?\d+)|"exit_code":\s*(-?\d+)', re.MULTILINE)
_SCRIPTED_CALL = re.compile(r'tools\.(\w+)\((?:\{\s*"?cmd"?:\s*("(?:[^"\\]|\\.)*"))?')
_OUTCOMES: tuple[tuple[Outcome, re.Pattern[str]], ...] = (
    ("held", re.compile(r"(?:Command|Tool call) blocked by PreToolUse hook")),
    ("refused", re.compile(r"aborted by user|[\w ]{0,20}rejected by user")),
    ("failed", re.compile(r"\w+(?: verification)? failed\b|failed to |unsupported call")),
)


class Codex(Reader):
    client = "codex"

    def __init__(self, path: Path, folders: Sequence[str] = ()) -> None:
        super().__init__(path, folders)
        self._is_open = False
        self._calls: dict[str, tuple[str, Any]] = {}  # those that await their output
        self._reported: deque[str] = deque(maxlen=64)  # a command ends both in an event and in an output
        self._prompts: int | None = None  # in the running task
        self._latest: tuple[str, str] = ("", "")

    @staticmethod
    def find() -> Iterable[Path]:
        home = folder_from("CODEX_HOME", "~/.codex")
        return [path for folder in ("sessions", "archived_sessions") for path in (home / folder).rglob("*.jsonl")]

    @staticmethod
    def recognises(head: str) -> bool:
        return bool(re.search(r'"type":\s*"(?:session_meta|event_msg|response_item)"', head))

    def take(self, record: Record) -> Iterator[Item]:
        kind, payload = record["type"], record["payload"]
        if not self._is_open:
            meta = payload if kind == "session_meta" else {}
            if meta.get("thread_source") == "subagent" or "subagent" in str(meta.get("source")):
                raise SubagentFile
            self._is_open = True
            yield self.conversation(meta.get("id"), meta.get("cwd"), record.get("timestamp"))
        if kind == "event_msg":
            event = payload["item"] if payload["type"] == "item_completed" else payload
            yield from self._event(event, moment(record.get("timestamp")))
        elif kind == "response_item" and payload["type"] in ("function_call", "custom_tool_call"):
            self._calls[payload["call_id"]] = _call(payload)
        elif kind == "response_item" and payload["type"].endswith("_call_output"):
            yield from self._output(payload, moment(record.get("timestamp")))

    def _event(self, event: Record, at: str) -> Iterator[Step]:
        match kind := event["type"]:
            case "task_started" | "task_complete" | "turn_aborted":
                self._prompts = 0 if kind == "task_started" else None
                if kind == "turn_aborted" and event.get("reason", "interrupted") == "interrupted":
                    yield Interruption(at=at)
            case "user_message" | "UserMessage" if text := self._news(event):
                tags = ["mid-turn"] if self._prompts else []
                self._prompts = None if self._prompts is None else self._prompts + 1
                yield from said("human", text.rpartition(_REQUEST_HEADING)[2], at, *tags)
            case "agent_message" | "AgentMessage":
                yield from said("agent", self._news(event), at)
            case "exec_command_end" | "CommandExecution" if event.get("source") != "user_shell":
                call = event.get("call_id") or event.get("id", "")
                yield from self._ended(
                    call, "exec_command", event, event["exit_code"], event.get("aggregated_output"), at
                )
            case "McpToolCall" if event.get("status") == "failed":
                self._reported.append(event.get("id", ""))
                output = "\n".join(texts((event.get("result") or {}).get("content"))) or str(event.get("error", ""))
                yield from called(f"mcp__{event['server']}__{event['tool']}", {}, "failed", output, at)

    def _news(self, event: Record) -> str:
        """A message's text, unless it only repeats the one before in the other version's shape."""
        kind, text = event["type"], "\n\n".join(texts(event.get("message") or event.get("content")))
        is_echo = text == self._latest[1] and kind != self._latest[0] and kind[0].lower() == self._latest[0][:1].lower()
        self._latest = ("", "") if is_echo else (kind, text)
        return "" if is_echo else text

    def _output(self, payload: Record, at: str) -> Iterator[Step]:
        call = payload["call_id"]
        tool, given = self._calls.pop(call, ("tool", {}))
        whole = "".join(texts(payload["output"]))
        head, divided, body = whole.partition("Output:\n")
        if whole.startswith("Script failed"):
            whole = body.rpartition("Script error:\n")[2]
            outcome = _outcome(whole) or "failed"
        elif (code := _EXIT_CODE.search(head)) and tool != "write_stdin":
            output = body if divided else from_text(whole)["output"]
            yield from self._ended(call, tool, given, int(code[1] or code[2]), output, at)
            return
        elif found := _outcome(whole):
            outcome = found
        else:
            return
        if call not in self._reported:
            yield from called(tool, given, outcome, whole, at)

    def _ended(self, call: str, tool: str, given: Any, code: int, output: str | None, at: str) -> Iterator[Step]:
        if code >= 0 and not (call and call in self._reported):  # below 0 it was killed
            self._reported.append(call)
            yield from called(tool, given, "failed" if code else "ok", output or f"Exit code {code}", at)


def _call(payload: Record) -> tuple[str, Any]:
    """In code mode the model writes a script, and the script calls the tool."""
    if payload["name"] == "exec" and (inner := _SCRIPTED_CALL.search(payload.get("input", ""))):
        return inner[1], {"cmd": from_text(inner[2])}
    return payload.get("namespace", "") + payload["name"], from_text(payload.get("arguments"))


def _outcome(output: str) -> Outcome | None:
    return next((outcome for outcome, opening in _OUTCOMES if opening.match(output)), None)
