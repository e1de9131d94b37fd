"""Codex's rollouts: JSON lines. Its events tell who wrote what; its `response_item`s repeat them amid injected text."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from toldonce.clients import codex
from toldonce.clients.payloads import exit_codes
from toldonce.clients.tool_calls import mcp_name
from toldonce.clients.transcripts.actions import actions_of, changes_of
from toldonce.clients.transcripts.opening import COMPRESSED
from toldonce.clients.transcripts.reader import (
    SHAPE_ERRORS,
    Reader,
    Record,
    Said,
    SubagentFile,
    branch_of,
    folder_of,
    json_or_none,
    mentions,
    parse_timestamp,
    question_and_answer,
    text_parts,
    tool_call_of,
    turn_of,
)
from toldonce.model import times
from toldonce.model.conversation import Conversation, Interruption, Outcome

_REQUEST_HEADING = "## My request for Codex:"  # the editor's context comes before it
_JSON_EXIT_CODE = re.compile(r'"exit_code":\s*(-?\d+)')
_SCRIPTED_CALL = re.compile(r'tools\.(\w+)\((?:\{\s*"?cmd"?:\s*("(?:[^"\\]|\\.)*"))?')
_ROLLBACK = "thread_rolled_back"
_TIME_IN_UUID = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7[0-9a-f]{3}-")
_LONGEST_GAP_IN_A_COPY = 0.5 / 86400  # in days; a fork writes its copy at once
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
        self._copy: _ForkCopy | None = None
        self._position = 0  # of the present record
        self._turn_starts: list[int] = []  # the positions of the prompts that opened a turn, and still stand
        self._rolled_back: list[range] = []

    @staticmethod
    def find() -> Iterable[Path]:
        home = codex.user_folder()
        found = [path for folder in ("sessions", "archived_sessions") for path in (home / folder).rglob("*.jsonl*")]
        plain = {path for path in found if path.suffix == ".jsonl"}
        # It compresses old ones, and unpacks one that is resumed. While both exist, the plain one counts.
        return [
            path
            for path in found
            if path in plain or (path.name.endswith(COMPRESSED) and path.with_suffix("") not in plain)
        ]

    @staticmethod
    def recognises(head: str) -> bool:
        return bool(re.search(r'"type":\s*"(?:session_meta|event_msg|response_item)"', head))

    def records(self) -> Iterator[Record]:
        rolled_back = self._find_rolled_back() if mentions(self.path, f'"{_ROLLBACK}"') else set()
        for position, record in enumerate(super().records()):
            self.standing = "withdrawn" if position in rolled_back else "own"
            yield record

    def _find_rolled_back(self) -> set[int]:
        """Return the positions of the records that a later one takes back."""
        scout = Codex(self.path)
        for scout._position, record in enumerate(Reader.records(scout)):  # noqa: B020
            with suppress(*SHAPE_ERRORS):
                deque(scout.items_of(record), maxlen=0)
        return {position for positions in scout._rolled_back for position in positions}

    def items_of(self, record: Record) -> Iterator[Conversation | Said]:
        kind, payload = record["type"], record["payload"]
        if not self._is_open:
            meta = payload if kind == "session_meta" else {}
            if meta.get("thread_source") == "subagent" or "subagent" in str(meta.get("source")):
                raise SubagentFile
            self._is_open = True
            self.is_scripted = codex.is_headless(meta)
            self.branch = branch_of(git.get("branch")) if isinstance(git := meta.get("git"), dict) else None
            self._copy = _ForkCopy(record) if meta.get("forked_from_id") and not meta.get("history_base") else None
            yield self.conversation(meta.get("id"), meta.get("cwd"), record.get("timestamp"))
        if self._copy and self._copy.includes(record):
            self.standing = "copied"
        elif self._copy:
            self._copy, self._prompts = None, None
        if kind == "turn_context":
            self.folder = folder_of(payload.get("cwd")) or self.folder
            # Nobody can approve in a headless run, so a turn that may ask was resumed by a person.
            self.is_scripted &= payload.get("approval_policy", "never") == "never"
        elif kind == "event_msg":
            event = payload["item"] if payload["type"] == "item_completed" else payload
            yield from self._event(event, parse_timestamp(record.get("timestamp")))
        elif kind == "response_item" and payload["type"] in ("function_call", "custom_tool_call"):
            self._calls[payload["call_id"]] = _call(payload)
        elif kind == "response_item" and payload["type"].endswith("_call_output"):
            yield from self._output(payload, parse_timestamp(record.get("timestamp")))

    def _event(self, event: Record, at: str) -> Iterator[Said]:
        match kind := event["type"]:
            case "task_started" | "task_complete" | "turn_aborted":
                self._prompts = 0 if kind == "task_started" else None
                if trigger := (event.get("turn_attribution") or {}).get("turn_trigger"):
                    self.is_scripted = trigger == "exec"
                if kind == "turn_aborted" and event.get("reason", "interrupted") == "interrupted":
                    yield Interruption(at=at)
            case "user_message" | "UserMessage" if text := self._new_text(event):
                tags = ["mid-turn"] if self._prompts else []
                self._prompts = None if self._prompts is None else self._prompts + 1
                if not tags:
                    self._turn_starts.append(self._position)
                yield from turn_of("human", text.rpartition(_REQUEST_HEADING)[2], at, *tags)
            case "thread_rolled_back" if self._turn_starts and event["num_turns"] > 0:
                first = max(len(self._turn_starts) - event["num_turns"], 0)
                self._rolled_back.append(range(self._turn_starts[first], self._position))
                del self._turn_starts[first:]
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
            case "McpToolCall":
                yield from actions_of(mcp_name(event["server"], event["tool"]), {}, at)
            case "patch_apply_end" | "FileChange" if event.get("success") or event.get("status") == "completed":
                yield from changes_of("apply_patch", event.get("changes") or {}, at)

    def _new_text(self, event: Record) -> str:
        """Return a message's text, unless it only repeats the one before in the other version's shape."""
        kind, text = event["type"], "\n\n".join(text_parts(event.get("message") or event.get("content")))
        latest_kind, latest_text = self._latest
        is_echo = text == latest_text and {kind, latest_kind} in _SAME_MESSAGE
        self._latest = ("", "") if is_echo else (kind, text)
        return "" if is_echo else text

    def _output(self, payload: Record, at: str) -> Iterator[Said]:
        call = payload["call_id"]
        tool, arguments = self._calls.pop(call, ("tool", {}))
        whole = "".join(text_parts(payload["output"]))
        if tool == codex.QUESTION_TOOL and isinstance(answered := json_or_none(whole), dict):
            for question in arguments["questions"]:
                given = (answered["answers"].get(question["id"]) or {}).get("answers", [])
                yield from question_and_answer(question, [each.removeprefix("user_note: ") for each in given], at)
            return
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
            yield from self.in_folder(_folder(arguments), tool_call_of(tool, arguments, outcome, whole, at))

    def _ended(self, call: str, tool: str, arguments: Any, code: int, output: str | None, at: str) -> Iterator[Said]:
        if code >= 0 and not (call and call in self._reported):  # below 0 it was killed
            self._reported.append(call)
            steps = tool_call_of(tool, arguments, "failed" if code else "ok", output or f"Exit code {code}", at)
            yield from self.in_folder(_folder(arguments), steps)


class _ForkCopy:
    """Finds the end of the parent's records, which a fork opens with. They all bear the time of the fork."""

    def __init__(self, meta: Record) -> None:
        self._latest = parse_timestamp(meta.get("timestamp"))
        self._forked = (
            _time_in(meta["payload"].get("id")) or parse_timestamp(meta["payload"].get("timestamp")) or self._latest
        )
        self._is_in_older_turn = False

    def includes(self, record: Record) -> bool:
        payload, at, before = record["payload"], parse_timestamp(record.get("timestamp")), self._latest
        self._latest = at or before
        if record["type"] == "turn_context" or payload.get("type") == "task_started":
            if began := _time_in(payload.get("turn_id")):
                self._is_in_older_turn = began < self._forked
                return self._is_in_older_turn
            self._is_in_older_turn = False
        return self._is_in_older_turn or (
            bool(at and before) and times.days_between(before, at) < _LONGEST_GAP_IN_A_COPY
        )


def _time_in(identifier: object) -> str:
    """Return when a UUID of version 7 was made."""
    found = _TIME_IN_UUID.match(str(identifier))
    return parse_timestamp(int(found[1] + found[2], 16)) if found else ""


def _folder(arguments: Any) -> object:
    return arguments.get("cwd") or arguments.get("workdir") if isinstance(arguments, dict) else None


def _call(payload: Record) -> tuple[str, Any]:
    """Return a call's tool and arguments. In code mode the model writes a script, and the script calls the tool."""
    if payload["name"] == "exec" and (inner := _SCRIPTED_CALL.search(payload.get("input", ""))):
        return inner[1], {"cmd": json_or_none(inner[2])}
    return payload.get("namespace", "") + payload["name"], json_or_none(payload.get("arguments"))


def _outcome(output: str) -> Outcome | None:
    return next((outcome for outcome, opening in _OUTCOMES if opening.match(output)), None)
