"""Claude Code's transcripts: JSON lines, in which most records of the user's role are not the human's."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from toldonce.clients import claude_code
from toldonce.clients.payloads import private_spans
from toldonce.clients.transcripts.actions import actions_of
from toldonce.clients.transcripts.claude_code_tree import MessageTree
from toldonce.clients.transcripts.reader import (
    Reader,
    Record,
    Said,
    SubagentFile,
    branch_of,
    folder_of,
    parse_timestamp,
    question_and_answer,
    text_parts,
    tool_call_of,
    turn_of,
)
from toldonce.clients.transcripts.withheld import Private
from toldonce.model.conversation import Conversation, Interruption, Outcome, Standing

_DISTINCTIVE = re.compile(
    r'"(?:parentUuid|leafUuid|isSidechain)"\s*:|"type":\s*"(?:user|assistant|queue-operation|file-history-\w+)"'
)
_NOT_TYPED = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly", "planContent")
_WRITTEN_BY_CLIENT = (
    "<local-command-",
    "<bash-",
    "Caveat: The messages below",
    "Stop hook feedback:",
    "This session is being continued from",
    "Implement the following plan:",
)
_COMMAND = re.compile(r"<command-name>(.*?)</command-name>.*<command-args>(.*)</command-args>", re.DOTALL)
_FEWEST_COMMAND_WORDS = 4  # `/ship v2` says nothing, `/fix the login page without mocks` does
_HELD = re.compile(r"PreToolUse:\S+ hook |Hook PreToolUse:|Permission (?:to use|for this)|Claude requested permission")
_REPORTED_ANSWER = re.compile(r'"([^"]{1,2000})"="(.{0,20000}?)"(?=, "|\.(?: |$)|$)', re.DOTALL)
_REASON = re.compile(r"the user said:\n(.*?)(?:\n\nNote: The user's next message|\Z)", re.DOTALL)


class _Call(NamedTuple):
    tool: str = "tool"
    arguments: Any = None
    # As they were before it ran: its result's record has those that it left.
    folder: str | None = None
    branch: str | None = None


class ClaudeCode(Reader):
    client = claude_code.NAME

    def __init__(self, path: Path, folders: Sequence[str] = ()) -> None:
        super().__init__(path, folders)
        self._session: str | None = None
        self._calls: dict[str, _Call] = {}  # those that await their result
        self._queued: list[str] = []
        self._absorbed: deque[str] = deque(maxlen=16)
        self._tree = MessageTree()
        self._standings: dict[str, Standing] = {}

    @staticmethod
    def find() -> Iterable[Path]:
        return claude_code.user_folder().glob("projects/*/*.jsonl")

    @staticmethod
    def recognises(head: str) -> bool:
        return head.lstrip().startswith("{") and bool(_DISTINCTIVE.search(head))

    def records(self) -> Iterator[Record]:
        self._tree = MessageTree.read(self.path)
        self._standings = self._tree.standings(self.claim_prompts)
        return super().records()

    def items_of(self, record: Record) -> Iterator[Conversation | Said]:
        kind = record.get("type")
        if kind == "queue-operation":
            yield from self._queue(record)
        elif kind not in ("user", "assistant", "attachment"):
            return
        elif record.get("isSidechain"):
            if self._session is None and record.get("agentId"):
                raise SubagentFile
        else:
            # A resumed session may open with a copy of the old one's records, under the old id.
            if (session := record.get("sessionId") or self._session or self.path.stem) != self._session:
                self._session, first = session, self._tree.first_own_records.get(session, record)
                yield self.conversation(session, first.get("cwd"), first.get("timestamp"))
            self.folder = folder_of(record.get("cwd")) or self.folder
            self.branch = branch_of(record.get("gitBranch"))
            self.standing = "copied" if record.get("forkedFrom") else self._standings.get(record.get("uuid", ""), "own")
            self.is_scripted = _is_scripted(record)
            steps_in = {"user": self._user, "assistant": self._assistant, "attachment": self._attachment}[kind]
            yield from steps_in(record, parse_timestamp(record.get("timestamp")))

    def _assistant(self, record: Record, at: str) -> Iterator[Said]:
        message = record["message"]
        for block in _blocks(message["content"], "tool_use"):
            self._calls[block["id"]] = _Call(block["name"], block.get("input"), self.folder, self.branch)
        if message.get("model") != "<synthetic>" and not record.get("isApiErrorMessage"):
            yield from turn_of("agent", message["content"], at)

    def _user(self, record: Record, at: str) -> Iterator[Said]:
        content = record["message"]["content"]
        for block in _blocks(content, "tool_result"):
            yield from self._result(record, block, at)
        parts = text_parts(content)
        if any(part.startswith("[Request interrupted by user") for part in parts):
            yield Interruption(at=at)
        elif _is_human(record) and not any(map(record.get, _NOT_TYPED)):
            yield from turn_of("human", list(map(_typed, parts)), at)
            commands = (part for part in parts if part.lstrip().startswith(("<command-", "<bash-input")))
            yield from (Private(span) for command in commands for span in private_spans(command))

    def _result(self, record: Record, block: Record, at: str) -> Iterator[Said]:
        tool, arguments, folder, branch = self._calls.pop(block.get("tool_use_id", ""), _Call())
        output = "\n".join(text_parts(block.get("content"))) if block.get("is_error") else ""
        outcome = _outcome(record, output) if block.get("is_error") else "ok"
        for call in tool_call_of(tool, arguments, outcome, re.sub("</?tool_use_error>", "", output), at):
            yield replace(call, folder=folder, branch=branch) if call.command else call
        if outcome == "ok" and arguments is not None:
            result = found if isinstance(found := record.get("toolUseResult"), dict) else {}
            was_made = {"create": True, "update": False}.get(str(result.get("type")))
            yield from actions_of(tool, arguments, at, original=result.get("originalFile"), was_made=was_made)
        if tool == claude_code.QUESTION_TOOL and outcome == "ok":
            yield from _answers(arguments, record.get("toolUseResult"), "\n".join(text_parts(block.get("content"))), at)
        elif outcome == "refused":
            quoted = _REASON.search(output)
            yield from turn_of("human", record.get("userFeedback") or (quoted and quoted[1]), at, "refusal")

    def _queue(self, record: Record) -> Iterator[Said]:
        """Follow the queue of typed messages. In older versions, one sent mid-turn shows only by its removal."""
        operation, content = record["operation"], record.get("content")
        if operation == "enqueue":
            self._queued.append("\n\n".join(text_parts(content)))
        elif operation == "popAll":
            self._queued.clear()
        elif self._queued:
            text = self._queued.pop(self._queued.index(content) if content in self._queued else 0)
            if operation == "remove" and "reason" not in record:
                yield from self._mid_turn(text, parse_timestamp(record.get("timestamp")))

    def _attachment(self, record: Record, at: str) -> Iterator[Said]:
        attachment = record["attachment"]
        is_prompt = attachment["type"] == "queued_command" and attachment.get("commandMode", "prompt") == "prompt"
        if is_prompt and _is_human(attachment) and not attachment.get("isMeta"):
            yield from self._mid_turn("\n\n".join(text_parts(attachment["prompt"])), at)

    def _mid_turn(self, text: str, at: str) -> Iterator[Said]:
        if text in self._absorbed:  # some versions write both records
            self._absorbed.remove(text)
        elif not re.match(r"/[\w:-]+(?:\s|$)", text):
            self._absorbed.append(text)
            yield from turn_of("human", _typed(text), at, "mid-turn")


def _blocks(content: Any, kind: str) -> list[Record]:
    blocks = content if isinstance(content, list) else []
    return [block for block in blocks if isinstance(block, dict) and block.get("type") == kind]


def _answers(arguments: Record, result: Any, report: str, at: str) -> Iterator[Said]:
    """Yield each question and its answer. Without the client's own record of them, the report to the model tells."""
    result = result if isinstance(result, dict) else {}
    answers = result.get("answers") or dict(_REPORTED_ANSWER.findall(report))
    for question in arguments["questions"]:
        text = question["question"]
        notes = ((result.get("annotations") or {}).get(text) or {}).get("notes")
        yield from question_and_answer(question, [*text_parts(answers.get(text)), notes], at)


def _is_scripted(record: Record) -> bool:
    if (record.get("origin") or {}).get("kind") == "human" or record.get("promptSource") == "typed":
        return False
    entrypoint = record.get("entrypoint")
    return claude_code.is_headless(entrypoint) if entrypoint else record.get("promptSource") == "sdk"


def _is_human(record: Record) -> bool:
    return (record.get("origin") or {}).get("kind", "human") == "human" and record.get("promptSource") != "system"


def _typed(text: str) -> str:
    """Return what the human typed, or nothing for a message that the client wrote in their role."""
    if text.lstrip().startswith("<command-"):
        command = _COMMAND.search(text)
        return f"{command[1]} {command[2]}" if command and len(command[2].split()) >= _FEWEST_COMMAND_WORDS else ""
    return "" if text.lstrip().startswith(_WRITTEN_BY_CLIENT) else text


def _outcome(record: Record, output: str) -> Outcome:
    denial = record.get("toolDenialKind")
    if denial == "user-rejected" or output.startswith("The user doesn't want to"):
        return "refused"
    return "held" if denial or _HELD.match(output) else "failed"
