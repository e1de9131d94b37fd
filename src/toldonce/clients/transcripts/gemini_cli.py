"""Gemini CLI's chats: JSON lines in which a message is written again as it grows, or in older versions one document."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from toldonce.clients.description import folder_from
from toldonce.clients.transcripts.reader import (
    MISSHAPEN,
    Item,
    Reader,
    Record,
    SubagentFile,
    called,
    json_document,
    json_lines,
    moment,
    said,
    texts,
)
from toldonce.errors import BadInput
from toldonce.model.conversation import Interruption, Outcome, Step

_SENT_BACK = "Agent execution blocked: "  # a hook's reason follows, and comes again in the user's role
_CLIENTS_OWN = ("System: Please continue", "I ran the following shell command", "[The previous response")
_FILES_ATTACHED = "--- Content from referenced files ---"
_FRAMING = re.compile(r"</?untrusted_context>|^Output: |^Process Group PGID: .*", re.MULTILINE)


class GeminiCli(Reader):
    client = "gemini-cli"

    def __init__(self, path: Path, folders: Sequence[str] = ()) -> None:
        super().__init__(path, folders)
        self._is_open = False
        self._taken: set[int] = set()  # hashes of the ids of messages and calls
        self._sent_back = ""
        self._is_replaying = False

    @staticmethod
    def find() -> Iterable[Path]:
        return folder_from("GEMINI_CLI_HOME", "~").glob(".gemini/tmp/*/chats/session-*.json*")

    @staticmethod
    def recognises(head: str) -> bool:
        return bool(re.match(r'\s*\{[^{\[]*"(?:projectHash|startTime)"\s*:', head))

    def records(self) -> Iterator[Record]:
        if self.path.suffix.lower() != ".json":
            yield from json_lines(self.path)
        elif isinstance(document := json_document(self.path), dict):
            yield from [document, *(document.get("messages") or [])]

    def take(self, record: Record) -> Iterator[Item]:
        if "sessionId" in record and not self._is_open:
            if record.get("kind") == "subagent":
                raise SubagentFile
            self._is_open = True
            yield self.conversation(record["sessionId"], self._folder(record), record.get("startTime"))
        elif "$patch" in record or "$set" in record:
            self._is_replaying = False
        elif not self._is_replaying:
            yield from self._message(record, moment(record.get("timestamp")))

    def _message(self, message: Record, at: str) -> Iterator[Step]:
        kind, text = message["type"], "\n".join(texts(message.get("content")))
        if text and self._is_new(message.get("id")):
            if kind == "user" and "<state_snapshot>" in text[:2000]:
                # After a summary, the turns that are kept are written again under new ids.
                self._is_replaying = self.path.suffix.lower() != ".json"
            elif text.startswith(_SENT_BACK):
                self._sent_back = text.removeprefix(_SENT_BACK).strip()
            elif kind == "info" and text.startswith("Request cancelled"):
                yield Interruption(at=at)
            elif kind in ("user", "gemini") and not text.startswith(_CLIENTS_OWN):
                text = text.replace(self._sent_back, "") if kind == "user" and self._sent_back else text
                yield from said("human" if kind == "user" else "agent", text.partition(_FILES_ATTACHED)[0], at)
        for call in message.get("toolCalls") or ():
            if call.get("status") in ("success", "error", "cancelled") and self._is_new(call.get("id")):
                response = (call.get("result") or [{}])[0].get("functionResponse", {}).get("response", {})
                output = str(response.get("error") or response.get("output") or "")
                outcome = _outcome(call, output)
                yield from called(call["name"], call.get("args"), outcome, _FRAMING.sub("", output), at)

    def _is_new(self, identifier: str | None) -> bool:
        is_new = identifier is None or hash(identifier) not in self._taken
        self._taken.add(hash(identifier))
        return is_new

    def _folder(self, header: Record) -> str | None:
        """The file names its project only by a hash of the path."""
        project, known = self.path.absolute().parent.parent, {}
        with suppress(OSError, BadInput, *MISSHAPEN):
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
    exited_badly = call["name"] == "run_shell_command" and re.search(r"^Exit Code: [1-9]", output, re.MULTILINE)
    return "failed" if call["status"] == "error" or exited_badly else "ok"
