"""OpenCode's sessions: its SQLite database, opened read-only, or the JSON of `opencode export`."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import apsw

from toldonce.clients import opencode
from toldonce.clients.description import folder_from
from toldonce.clients.transcripts.reader import (
    Item,
    Reader,
    Record,
    SubagentFile,
    json_document,
    parse_timestamp,
    tool_call_of,
    turn_of,
    with_messages,
)
from toldonce.errors import BadInput
from toldonce.model.conversation import Interruption, Outcome, Step

_MESSAGES = """
    SELECT json_object('info', json(iif(json_valid(m.data), m.data, 'null')), 'parts', (
        SELECT json_group_array(json(data) ORDER BY id) FROM part WHERE message_id = m.id AND json_valid(data)
    )) FROM message m WHERE session_id = ? ORDER BY time_created, id
"""


class OpenCode(Reader):
    client = opencode.NAME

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
            yield from with_messages(document["info"], document)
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

    def items_of(self, record: Record) -> Iterator[Item]:
        if "directory" in record:
            yield self.conversation(record["id"], record["directory"], record["time"]["created"])
            return
        message, at = record["info"], parse_timestamp(record["info"]["time"]["created"])
        words = [part for part in record["parts"] if part["type"] == "text" and not part.get("synthetic")]
        if message["role"] == "user":
            yield from turn_of("human", words, at)
        elif message.get("summary") is not True and (message["time"].get("completed") or message.get("error")):
            for part in record["parts"]:
                if part["type"] == "tool":
                    yield from _tool(part, at)
                elif part in words:
                    yield from turn_of("agent", part, at)
            if (message.get("error") or {}).get("name") == opencode.ABORTED_ERROR:
                yield Interruption(at=at)


def _tool(part: Record, at: str) -> Iterator[Step]:
    state = part["state"]
    output = str(state.get("error") or state.get("output") or "")
    outcome = _outcome(part["tool"], state, output)
    yield from tool_call_of(part["tool"], state.get("input"), outcome, output, at)
    if outcome == "refused":
        yield from turn_of("human", output.partition("with the following feedback: ")[2], at, "refusal")


def _outcome(tool: str, state: Record, output: str) -> Outcome:
    if output.startswith(("The user rejected", "Tool execution aborted")):
        return "refused"
    if state["status"] == "error":
        return "held" if tool == opencode.SHELL_TOOL else "failed"  # a command that ran has an exit code instead
    return opencode.command_outcome(state) if tool == opencode.SHELL_TOOL else "ok"
