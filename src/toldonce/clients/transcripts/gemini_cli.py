"""Gemini CLI's chats: JSON lines in which a message is written again as it grows, or in older versions one document."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from toldonce.clients import gemini_cli
from toldonce.clients.transcripts.reader import (
    SHAPE_ERRORS,
    Item,
    Reader,
    Record,
    SubagentFile,
    json_document,
    parse_timestamp,
    text_parts,
    tool_call_of,
    turn_of,
    with_messages,
)
from toldonce.errors import BadInput
from toldonce.model.conversation import Interruption, Outcome, Step

_WRITTEN_BY_CLIENT = ("System: Please continue", "I ran the following shell command", "[The previous response")
_FILES_ATTACHED = "--- Content from referenced files ---"
_HOOK_CONTEXT = "\n\n<hook_context>"  # the client appends it to a tool's output
_FRAMING = re.compile(r"</?untrusted_context>|^Output: |^Process Group PGID: .*", re.MULTILINE)


class GeminiCli(Reader):
    client = gemini_cli.NAME

    def __init__(self, path: Path, folders: Sequence[str] = ()) -> None:
        super().__init__(path, folders)
        self._is_open = False
        self._seen: set[int] = set()  # hashes of the ids of messages and calls
        self._hook_reason = ""  # for continuing the turn; it comes again in the user's role
        self._is_replaying = False

    @staticmethod
    def find() -> Iterable[Path]:
        return gemini_cli.user_folder().glob("tmp/*/chats/session-*.json*")

    @staticmethod
    def recognises(head: str) -> bool:
        return bool(re.match(r'\s*\{[^{\[]*"(?:projectHash|startTime)"\s*:', head))

    def records(self) -> Iterator[Record]:
        if self.path.suffix.lower() != ".json":
            yield from super().records()
        elif isinstance(document := json_document(self.path), dict):
            yield from with_messages(document, document)

    def items_of(self, record: Record) -> Iterator[Item]:
        if "sessionId" in record and "type" not in record:
            if self._is_open:
                return  # a resumed session writes its header again
            if record.get("kind") == "subagent":
                raise SubagentFile
            self._is_open = True
            yield self.conversation(record["sessionId"], self._folder(record), record.get("startTime"))
        elif "$patch" in record or "$set" in record:
            self._is_replaying = False
        elif not self._is_replaying:
            yield from self._message(record, parse_timestamp(record.get("timestamp")))

    def _message(self, message: Record, at: str) -> Iterator[Step]:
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
                yield from turn_of("human" if kind == "user" else "agent", text.partition(_FILES_ATTACHED)[0], at)
        for call in message.get("toolCalls") or ():
            if call.get("status") in ("success", "error", "cancelled") and self._is_new(call.get("id")):
                response = (call.get("result") or [{}])[0].get("functionResponse", {}).get("response", {})
                output = str(response.get("error") or response.get("output") or "")
                outcome = _outcome(call, output)
                yield from tool_call_of(call["name"], call.get("args"), outcome, _FRAMING.sub("", output), at)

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


def _outcome(call: Record, output: str) -> Outcome:
    if call["status"] == "cancelled":
        return "refused"
    if output.startswith(("Tool execution blocked", "Tool execution denied")):
        return "held"
    report = output.rsplit(_HOOK_CONTEXT, 1)[0]
    exited_badly = call["name"] == gemini_cli.SHELL_TOOL and gemini_cli.read_shell_report(report)[1]
    return "failed" if call["status"] == "error" or exited_badly else "ok"
