"""OpenCode's sessions: its SQLite database, opened read-only, or the JSON of `opencode export`."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import apsw

from toldonce.clients.description import folder_from
from toldonce.clients.transcripts.reader import Item, Reader, Record, SubagentFile, called, json_document, moment, said
from toldonce.errors import BadInput
from toldonce.model.conversation import Interruption, Outcome, Step

_MESSAGES = """
    SELECT json_object('info', json(m.data), 'parts', (
        SELECT json_group_array(json(data) ORDER BY id) FROM part WHERE message_id = m.id AND json_valid(data)
    )) FROM message m WHERE session_id = ? AND json_valid(m.data) ORDER BY time_created, id
"""


class OpenCode(Reader):
    client = "opencode"

    @staticmethod
    def find() -> Iterable[Path]:
        return folder_from("XDG_DATA_HOME", "~/.local/share").glob("opencode/opencode*.db")

    @staticmethod
    def recognises(head: str) -> bool:
        return bool(re.match(r'SQLite format 3\0|\s*\{\s*"info"\s*:\s*\{\s*"id"\s*:\s*"ses_', head))

    def records(self) -> Iterator[Record]:
        if self.path.suffix.lower() == ".json":
            document = json_document(self.path)
            if document["info"].get("parentID"):
                raise SubagentFile
            yield from [document["info"], *(document.get("messages") or [])]
            return
        try:
            with closing(apsw.Connection(str(self.path), flags=apsw.SQLITE_OPEN_READONLY)) as db:
                db.set_busy_timeout(5000)
                sessions = "SELECT id, directory, time_created FROM session WHERE parent_id IS NULL ORDER BY 3"
                for session, folder, created in db.execute(sessions).fetchall():
                    yield {"id": session, "directory": folder, "time": {"created": created}}
                    yield from (json.loads(message) for (message,) in db.execute(_MESSAGES, (session,)))
        except apsw.Error as error:
            raise BadInput(f"{self.path} cannot be read as OpenCode's database: {error}.") from None

    def take(self, record: Record) -> Iterator[Item]:
        if "directory" in record:
            yield self.conversation(record["id"], record["directory"], record["time"]["created"])
            return
        message, at = record["info"], moment(record["info"]["time"]["created"])
        words = [part for part in record["parts"] if part["type"] == "text" and not part.get("synthetic")]
        if message["role"] == "user":
            yield from said("human", words, at)
        elif message.get("summary") is not True and (message["time"].get("completed") or message.get("error")):
            for part in record["parts"]:
                yield from _tool(part, at) if part["type"] == "tool" else said("agent", part in words and part, at)
            if (message.get("error") or {}).get("name") == "MessageAbortedError":
                yield Interruption(at=at)


def _tool(part: Record, at: str) -> Iterator[Step]:
    state = part["state"]
    output, details = str(state.get("error") or state.get("output") or ""), state.get("metadata") or {}
    outcome: Outcome = "failed" if state["status"] == "error" or details.get("exit") else "ok"
    if "User aborted the command" in output[-200:] or output.startswith(
        ("The user rejected", "Tool execution aborted")
    ):
        outcome = "refused"
    elif state["status"] == "error" and part["tool"] == "bash":
        outcome = "held"  # a command that ran has an exit code instead
    yield from called(part["tool"], state.get("input"), outcome, output, at)
    if outcome == "refused":
        yield from said("human", output.partition("with the following feedback: ")[2], at, "refusal")
