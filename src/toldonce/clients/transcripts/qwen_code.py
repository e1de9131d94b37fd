"""Qwen Code's chats: JSON lines, each naming the one before it, with messages in Gemini's form."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from toldonce.clients import gemini_cli, qwen_code
from toldonce.clients.description import folder_from
from toldonce.clients.transcripts.actions import actions_of
from toldonce.clients.transcripts.gemini_cli import was_typed
from toldonce.clients.transcripts.reader import (
    SHAPE_ERRORS,
    Reader,
    Record,
    Said,
    SubagentFile,
    branch_of,
    folder_of,
    json_document,
    json_or_none,
    mentions,
    numbered_lines,
    parse_timestamp,
    question_and_answer,
    text_parts,
    tool_call_of,
    turn_of,
)
from toldonce.errors import BadInput
from toldonce.model.conversation import Conversation, Outcome
from toldonce.model.events import PREFIX

_SPOKEN = (None, "mid_turn_user_message")  # the other subtypes in the user's role are written by the client
_ADDED = ("<qwen:", "<system-reminder>", PREFIX)
_OWN_KEYS = re.compile(r'"(?:systemPayload|provenance)"\s*:|"message"\s*:\s*\{\s*(?:"role"\s*:\s*"\w+"\s*,\s*)?"parts"')


class QwenCode(Reader):
    client = qwen_code.NAME

    def __init__(self, path: Path, folders: Sequence[str] = ()) -> None:
        super().__init__(path, folders)
        self._is_open = False
        self._calls: dict[str, Record] = {}  # that await their results
        self._rewound: set[str] = set()
        self._typed: list[Record] | None = None

    @staticmethod
    def find() -> Iterable[Path]:
        return folder_from("QWEN_RUNTIME_DIR", str(qwen_code.user_folder())).glob("projects/*/chats/**/*.jsonl")

    @staticmethod
    def recognises(head: str) -> bool:
        first = head.lstrip().partition("\n")[0]
        return '"parentUuid"' in first and '"userType"' not in first and bool(_OWN_KEYS.search(first))

    def records(self) -> Iterator[Record]:
        self._rewound = _rewound_records(self.path) if mentions(self.path, '"rewind"') else set()
        yield from super().records()

    def items_of(self, record: Record) -> Iterator[Conversation | Said]:
        if not self._is_open:
            if record.get("isSidechain") or record.get("agentId"):
                raise SubagentFile
            conversation = self.conversation(record["sessionId"], record.get("cwd"), record.get("timestamp"))
            self._is_open, self._typed = True, self._typed_elsewhere(conversation)
            yield conversation
        self.folder, self.branch = folder_of(record.get("cwd")) or self.folder, branch_of(record.get("gitBranch"))
        is_rewound = record.get("uuid") in self._rewound
        self.standing = "withdrawn" if is_rewound else "copied" if record.get("forkedFrom") else "own"
        kind, at = record["type"], parse_timestamp(record.get("timestamp"))
        if kind == "user" and record.get("subtype") in _SPOKEN:
            if self._typed is not None and was_typed(self._typed, at):
                self._typed = None
            self.is_scripted = self._typed is not None
            yield from turn_of("human", _typed_text(record), at)
        elif kind == "assistant":
            parts = record["message"]["parts"]
            self._calls |= {call.get("id"): call for part in parts if (call := part.get("functionCall"))}
            yield from turn_of("agent", parts, at)
        elif kind == "tool_result":
            for response in filter(None, (part.get("functionResponse") for part in record["message"]["parts"])):
                yield from self._tool(response, record.get("toolCallResult") or {}, at)

    def _tool(self, response: Record, result: Record, at: str) -> Iterator[Said]:
        call = self._calls.pop(response.get("id", ""), response)
        name, arguments = call["name"], call.get("args") or {}
        if name == "tool_call":  # which calls a tool that the request does not list
            name, arguments = arguments["name"], arguments.get("arguments") or {}
        output, failed = str(response["response"].get("error") or response["response"].get("output") or ""), False
        if name in qwen_code.SHELL_TOOLS:
            output, failed = qwen_code.read_shell_report(output)
        outcome = _outcome(result, output, failed or "error" in response["response"])
        yield from self.in_folder(arguments.get("directory"), tool_call_of(name, arguments, outcome, output, at))
        if outcome != "ok":
            return
        shown = found if isinstance(found := result.get("resultDisplay"), dict) else {}
        original = shown.get("originalContent")
        yield from actions_of(name, arguments, at, original=original, was_made=not original if shown else None)
        if name == qwen_code.QUESTION_TOOL:
            for number, question in enumerate(arguments["questions"], 1):
                header = re.escape(question.get("header") or f"Question {number}")
                answer = re.search(rf"(?m)^\*\*{header}\*\*: (.*(?:\n(?!\*\*).+)*)", output)
                yield from question_and_answer(question, answer and answer[1], at)

    def _typed_elsewhere(self, conversation: Conversation) -> list[Record] | None:
        """Return the project's log of typed prompts, unless the session is known to be a person's."""
        with suppress(OSError, BadInput, *SHAPE_ERRORS):
            log = qwen_code.typed_log(self.path, conversation.folder or "")
            # Only a session that an editor drives records the results of its turns.
            if not log or qwen_code.has_a_screen(self.path) or mentions(self.path, '"subtype":"turn_result"'):
                return None
            typed: list[Record] = list(json_document(log)) if log.exists() else []
            return None if conversation.id in {prompt["sessionId"] for prompt in typed} else typed
        return None


def _typed_text(record: Record) -> str:
    """Return a prompt without its attached files and the hooks' context, which older versions add with no tag."""
    own = [text for text in text_parts(record["message"]["parts"]) if not text.startswith(_ADDED)]
    return "\n".join(own if "provenance" in record else own[:1]).partition(gemini_cli.FILES_ATTACHED)[0]


def _outcome(result: Record, output: str, failed: bool) -> Outcome:
    if result.get("status") == "cancelled" or output.startswith(("[Operation Cancelled]", "Command was cancelled")):
        return "refused"
    return "held" if result.get("errorType") == "execution_denied" else "failed" if failed else "ok"


def _rewound_records(path: Path) -> set[str]:
    """Return the ids of the records that a rewind took back: those between it and the record that it follows."""
    standing: list[str] = []
    rewound: set[str] = set()
    for _, line in numbered_lines(path):
        with suppress(*SHAPE_ERRORS):
            record = json_or_none(line)
            if record.get("subtype") == "rewind":
                kept = standing.index(record["parentUuid"]) + 1 if record["parentUuid"] else 0
                rewound.update(standing[kept:])
                del standing[kept:]
            standing.append(record["uuid"])
    return rewound
