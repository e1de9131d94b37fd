"""Gemini CLI's chats: JSON lines in which a message is written again as it grows, or in older versions one document."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from toldonce.clients import gemini_cli
from toldonce.clients.transcripts.actions import actions_of
from toldonce.clients.transcripts.reader import (
    SHAPE_ERRORS,
    Reader,
    Record,
    Said,
    SubagentFile,
    json_document,
    json_or_none,
    mentions,
    numbered_lines,
    parse_timestamp,
    question_and_answer,
    text_parts,
    tool_call_of,
    turn_of,
    with_messages,
)
from toldonce.errors import BadInput
from toldonce.model import times
from toldonce.model.conversation import Conversation, Interruption, Outcome

_WRITTEN_BY_CLIENT = ("System: Please continue", "I ran the following shell command", "[The previous response")
_HOOK_CONTEXT = "\n\n<hook_context>"  # the client appends it to a tool's output
_REWIND = "$rewindTo"
_LOGGED_WITHIN_DAYS = gemini_cli.LOGGED_WITHIN_SECONDS / 86400
_FRAMING = re.compile(r"</?untrusted_context>|^Output: |^Process Group PGID: .*", re.MULTILINE)


class GeminiCli(Reader):
    client = gemini_cli.NAME

    def __init__(self, path: Path, folders: Sequence[str] = ()) -> None:
        super().__init__(path, folders)
        self._is_open = False
        self._seen: set[int] = set()  # hashes of the ids of messages and calls
        self._hook_reason = ""  # for continuing the turn; it comes again in the user's role
        self._is_replaying = False
        self._rewound: set[str] = set()
        self._typed: list[Record] | None = None

    @staticmethod
    def find() -> Iterable[Path]:
        return gemini_cli.user_folder().glob("tmp/*/chats/session-*.json*")

    @staticmethod
    def recognises(head: str) -> bool:
        return bool(re.match(r'\s*\{[^{\[]*"(?:projectHash|startTime)"\s*:', head))

    def records(self) -> Iterator[Record]:
        if self.path.suffix.lower() != ".json":
            self._rewound = _rewound_messages(self.path) if mentions(self.path, f'"{_REWIND}"') else set()
            yield from super().records()
        elif isinstance(document := json_document(self.path), dict):
            yield from with_messages(document, document)

    def items_of(self, record: Record) -> Iterator[Conversation | Said]:
        if "sessionId" in record and "type" not in record:
            if self._is_open:
                return  # a resumed session writes its header again
            if record.get("kind") == "subagent":
                raise SubagentFile
            self._is_open = True
            self._typed = self._typed_elsewhere(record["sessionId"])
            self.is_scripted = self._typed is not None
            conversation = self.conversation(record["sessionId"], self._folder(record), record.get("startTime"))
            yield replace(conversation, message_times=_message_times(record))
        elif "$patch" in record or "$set" in record or _REWIND in record:
            self._is_replaying = False
        elif not self._is_replaying:
            self.standing = "withdrawn" if record.get("id") in self._rewound else "own"
            yield from self._message(record, parse_timestamp(record.get("timestamp")))

    def _message(self, message: Record, at: str) -> Iterator[Said]:
        kind, text = message["type"], "\n".join(text_parts(message.get("content")))
        if text and self._is_new(message.get("id")):
            if kind == "user" and f"<{gemini_cli.SUMMARY_TAG}>" in text[:2000]:
                # After a summary, the turns that are kept are written again under new ids.
                self._is_replaying = self.path.suffix.lower() != ".json"
            elif text.startswith(gemini_cli.CONTINUED):
                self._hook_reason = text.removeprefix(gemini_cli.CONTINUED).strip()
            elif kind == "info" and text.startswith("Request cancelled"):
                yield Interruption(at=at)
            elif kind in ("user", "gemini") and not text.startswith(_WRITTEN_BY_CLIENT):
                text = text.replace(self._hook_reason, "") if kind == "user" and self._hook_reason else text
                if kind == "user" and self.is_scripted and was_typed(self._typed or (), at):
                    self.is_scripted = False
                yield from turn_of(
                    "human" if kind == "user" else "agent", text.partition(gemini_cli.FILES_ATTACHED)[0], at
                )
        for call in message.get("toolCalls") or ():
            if call.get("status") in ("success", "error", "cancelled") and self._is_new(call.get("id")):
                response = (call.get("result") or [{}])[0].get("functionResponse", {}).get("response", {})
                output = str(response.get("error") or response.get("output") or "")
                outcome = _outcome(call, output)
                arguments, output = call.get("args") or {}, _FRAMING.sub("", output)
                steps = tool_call_of(call["name"], arguments, outcome, output, at)
                yield from self.in_folder(arguments.get("dir_path") or arguments.get("directory"), steps)
                if outcome == "ok":
                    shown = found if isinstance(found := call.get("resultDisplay"), dict) else {}
                    original, was_made = shown.get("originalContent"), shown.get("isNewFile")
                    name = gemini_cli.tool_name({"tool_name": call["name"]})
                    yield from actions_of(name, arguments, at, original=original, was_made=was_made)
                if call["name"] == gemini_cli.QUESTION_TOOL and outcome == "ok":
                    answers = (json_or_none(output.partition(_HOOK_CONTEXT)[0]) or {}).get("answers") or {}
                    for number, question in enumerate(arguments["questions"]):
                        yield from question_and_answer(question, answers.get(str(number)), at)

    def _typed_elsewhere(self, session: str) -> list[Record] | None:
        """Return the project's log of typed prompts, if it does not know this session.

        The transcript does not tell a headless run, but only what is typed gets into that log.
        """
        with suppress(OSError, BadInput, *SHAPE_ERRORS):
            if gemini_cli.was_never_typed_in(self.path):
                return []
            typed: list[Record] = list(json_document(gemini_cli.typed_log(self.path)))
            return None if session in {prompt["sessionId"] for prompt in typed} else typed
        return None

    def _is_new(self, identifier: str | None) -> bool:
        is_new = identifier is None or hash(identifier) not in self._seen
        self._seen.add(hash(identifier))
        return is_new

    def _folder(self, header: Record) -> str | None:
        """Return the session's folder, which the file names only by a hash of its path."""
        project, known = self.path.absolute().parent.parent, {}
        with suppress(OSError, BadInput, *SHAPE_ERRORS):
            known = dict(json_document(project.parent.parent / "projects.json")["projects"])
        for folder in [*known, *self.folders]:
            if hashlib.sha256(os.fsencode(folder)).hexdigest() == header.get("projectHash"):
                return str(folder)
        with suppress(OSError):
            return (project / ".project_root").read_text(encoding="utf-8", errors="replace").strip()
        return next((folder for folder, name in known.items() if name == project.name), None)


def was_typed(log: Iterable[Record], at: str) -> bool:
    """Return whether the log has a prompt of that time. After `/clear` or a resume, it may be under another id."""
    logged = (parse_timestamp(prompt.get("timestamp")) for prompt in log)
    return not at or any(time and 0 <= times.days_between(time, at) < _LOGGED_WITHIN_DAYS for time in logged)


def _rewound_messages(path: Path) -> set[str]:
    """Return the ids of the messages that a rewind took back: the one that it names, and all after it."""
    standing: dict[str, int] = {}  # each with a hash of what it says, in order
    originals: dict[str, str] = {}  # after a summary, the kept messages come again under new ids
    rewound: set[str] = set()
    is_replaying = False
    for _, line in numbered_lines(path):
        with suppress(*SHAPE_ERRORS):
            record = json_or_none(line)
            if (target := record.get(_REWIND)) in standing:
                for message in list(standing)[list(standing).index(target) :]:
                    rewound.update((message, originals.get(message, message)))
                    del standing[message]
            if "type" not in record:
                is_replaying = False
                continue
            text = "\n".join(text_parts(record.get("content")))
            said = hash((record["type"], text))
            if is_replaying and (alike := [message for message in standing if standing[message] == said]):
                originals[record["id"]] = originals.get(alike[-1], alike[-1])
            is_replaying |= record["type"] == "user" and f"<{gemini_cli.SUMMARY_TAG}>" in text[:2000]
            standing[record["id"]] = said
    return rewound


def _message_times(document: Record) -> frozenset[str]:
    """Return the times of a document's messages. A rewind deletes from it, and after a summary nothing is sure."""
    with suppress(*SHAPE_ERRORS):
        messages = document["messages"]
        found = frozenset(parse_timestamp(message["timestamp"]) for message in messages)
        if "" not in found and not any(gemini_cli.SUMMARY_TAG in str(message.get("content")) for message in messages):
            return found
    return frozenset()


def _outcome(call: Record, output: str) -> Outcome:
    if call["status"] == "cancelled":
        return "refused"
    if output.startswith(("Tool execution blocked", "Tool execution denied")):
        return "held"
    report = output.rsplit(_HOOK_CONTEXT, 1)[0]
    exited_badly = call["name"] == gemini_cli.SHELL_TOOL and gemini_cli.read_shell_report(report)[1]
    return "failed" if call["status"] == "error" or exited_badly else "ok"
