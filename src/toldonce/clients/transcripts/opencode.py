"""OpenCode's sessions: its SQLite database, opened read-only, or the JSON of an export.

Version 2 has tables of its own in the same file, into which it copies the sessions of version 1.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import apsw

from toldonce.clients import opencode, tool_calls
from toldonce.clients.description import folder_from
from toldonce.clients.transcripts.actions import actions_of
from toldonce.clients.transcripts.reader import (
    SHAPE_ERRORS,
    Reader,
    Record,
    Said,
    SubagentFile,
    folder_of,
    json_document,
    json_or_none,
    parse_timestamp,
    question_and_answer,
    text_parts,
    tool_call_of,
    turn_of,
    with_messages,
)
from toldonce.errors import BadInput
from toldonce.model.conversation import Conversation, Interruption, Outcome

_MESSAGES = """
    SELECT json_object('id', m.id, 'info', json(iif(json_valid(m.data), m.data, 'null')), 'parts', (
        SELECT json_group_array(json(data) ORDER BY id) FROM part WHERE message_id = m.id AND json_valid(data)
    )) AS record FROM message m WHERE session_id = ? ORDER BY time_created, id
"""
_MESSAGES_2 = """
    SELECT iif(json_valid(data), json_set(data, '$.id', id, '$.type', type), 'null') AS record
    FROM session_message WHERE session_id = ? ORDER BY seq
"""
_SESSION_TABLES = "SELECT name FROM sqlite_master WHERE name IN ('session', 'session_v2') ORDER BY name"
_TIMES = "SELECT iif(json_valid(data), data ->> '$.time.created', NULL) AS created FROM {} WHERE session_id = ?"
_REFUSALS = ("The user rejected", "The user declined", "Tool execution aborted", "Tool execution interrupted")


class OpenCode(Reader):
    client = opencode.NAME
    holds_unrelated_sessions = True

    def __init__(self, path: Path, folders: Sequence[str] = ()) -> None:
        super().__init__(path, folders)
        self._started = ""
        self._is_headless = False
        self._reverted_from: str | None = None  # a message's id. It and all after it are deleted at the next prompt

    @staticmethod
    def find() -> Iterable[Path]:
        return folder_from("XDG_DATA_HOME", "~/.local/share").glob("opencode/opencode*.db")

    @staticmethod
    def count_sessions(path: Path) -> int:
        with suppress(apsw.Error), closing(_open(path)) as db:
            return len(_sessions(db))
        return 0

    @staticmethod
    def recognises(head: str) -> bool:
        return bool(re.match(r'SQLite format 3\0|\s*\{\s*"info"\s*:\s*\{.{0,2000}?"id"\s*:\s*"ses_', head, re.DOTALL))

    def records(self) -> Iterator[Record]:
        with self.path.open("rb") as file:
            is_export = not file.read(6).startswith(b"SQLite")  # an export has whatever name it was saved under
        if is_export:
            document = json_document(self.path)
            if not isinstance(document.get("info"), dict):
                raise BadInput(f"{self.path} is no export of OpenCode: its `info` is not an object.")
            if document["info"].get("parentID"):
                raise SubagentFile
            created = []
            with suppress(*SHAPE_ERRORS):
                created = [message.get("info", message)["time"]["created"] for message in document["messages"]]
            header, place = document["info"], document["info"].get("location")
            header = header | place if isinstance(place, dict) else header
            yield from with_messages(header | {"message_times": created}, document)
            return
        try:
            with closing(_open(self.path)) as db, db:  # one snapshot, in which the times and the messages agree
                for session in _sessions(db):
                    yield from _session_records(db, session)
        except apsw.Error as error:
            raise BadInput(f"{self.path} cannot be read as OpenCode's database: {error}.") from None

    def items_of(self, record: Record) -> Iterator[Conversation | Said]:
        if "message_times" in record:
            conversation = self.conversation(record["id"], record["directory"], record["time"]["created"])
            self._started, self.standing = conversation.started, "own"
            self._reverted_from = (record.get("revert") or {}).get("messageID")
            self._is_headless = opencode.is_headless(record)
            message_times = frozenset(map(parse_timestamp, record["message_times"]))
            yield conversation if "" in message_times else replace(conversation, message_times=message_times)
            return
        record = record if "info" in record else _as_in_version_1(record)
        message, at = record["info"], parse_timestamp(record["info"]["time"]["created"])
        self.folder = folder_of((message.get("path") or {}).get("cwd")) or self.folder
        if self._reverted_from and self._reverted_from in (message.get("id"), record.get("id")):
            self.standing = "withdrawn"
        elif self.standing != "withdrawn":
            # A fork's copies keep their times, and so are older than their session.
            self.standing = "copied" if at and at < self._started else "own"
        words = [part for part in record["parts"] if part["type"] == "text" and not part.get("synthetic")]
        if message["role"] == "user":
            self.is_scripted = self._is_headless or opencode.is_sent_by_run(message)
            yield from turn_of("human", words, at)
        elif message.get("summary") is not True and (message["time"].get("completed") or message.get("error")):
            for part in record["parts"]:
                if part["type"] == "tool":
                    yield from self.in_folder((part["state"].get("input") or {}).get("workdir"), _tool(part, at))
                elif part in words:
                    yield from turn_of("agent", part, at)
            if (message.get("error") or {}).get("name") == opencode.ABORTED_ERROR:
                yield Interruption(at=at)


def _open(path: Path) -> apsw.Connection:
    db = apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)
    db.set_busy_timeout(5000)
    db.row_trace = lambda cursor, row: dict(zip((name for name, _ in cursor.get_description()), row, strict=True))
    return db


def _sessions(db: apsw.Connection) -> list[Record]:
    """Return the sessions that are no subagent's. One that both versions have is taken from the last to write it."""
    sessions: dict[str, Record] = {}
    for table in [row["name"] for row in db.execute(_SESSION_TABLES)] or ["session"]:
        for row in db.execute(f"SELECT * FROM {table} WHERE parent_id IS NULL"):  # the columns vary with the version
            old = sessions.get(row["id"])
            if not old or row["time_updated"] > old["time_updated"]:
                # The copy loses the permissions, which tell a headless run.
                sessions[row["id"]] = row | {"table": table, "permission": (old or row).get("permission")}
    return sorted(sessions.values(), key=lambda session: session["time_created"])


def _session_records(db: apsw.Connection, session: Record) -> Iterator[Record]:
    """Yield a session's header, in the shape of an export's, and then its messages."""
    table, messages = ("message", _MESSAGES) if session["table"] == "session" else ("session_message", _MESSAGES_2)
    yield {
        "id": session["id"],
        "directory": session["directory"],
        "time": {"created": session["time_created"]},
        "revert": json_or_none(session.get("revert")),
        "permission": json_or_none(session.get("permission")),
        "message_times": [row["created"] for row in db.execute(_TIMES.format(table), (session["id"],))],
    }
    yield from (json.loads(row["record"]) for row in db.execute(messages, (session["id"],)))


def _as_in_version_1(message: Record) -> Record:
    """Return a message of version 2 in the older shape. What a plugin or the client itself adds has no parts."""
    parts, info = [], message | {"role": message["type"], "error": None}
    if message["type"] == "user":
        parts = [{"type": "text", "text": message["text"]}]
    elif message["type"] == "assistant":
        parts = [each for part in message["content"] for each in _parts_as_in_version_1(part)]
        if error := message.get("error"):
            info["error"] = {"name": opencode.ABORTED_ERROR if error["type"] == "aborted" else error["type"]}
    return {"info": info, "parts": parts}


def _parts_as_in_version_1(part: Record) -> list[Record]:
    if part["type"] != "tool":
        return [part]
    state = part["state"]
    output, error = "\n".join(text_parts(state.get("content"))[:1]), (state.get("error") or {}).get("message")
    if not isinstance(state.get("input"), dict):  # the model is still writing it
        return []
    if part["name"] == "execute":  # a script, from which alone MCP tools can be called
        calls = (state.get("metadata") or {}).get("toolCalls") or ()
        named = [(tool_calls.mcp_name(*call["tool"].partition(".")[::2]), call) for call in calls]
        return [
            {"type": "tool", "tool": name, "state": call | {"error": call["status"] == "error" and output}}
            for name, call in named
        ]
    if part["name"] == "write":
        state = state | {"metadata": {"exists": not output.startswith("Created")}}
    return [{"type": "tool", "tool": part["name"], "state": state | {"output": output, "error": error}}]


def _tool(part: Record, at: str) -> Iterator[Said]:
    state = part["state"]
    output = str(state.get("error") or state.get("output") or "")
    outcome = _outcome(part["tool"], state, output)
    yield from tool_call_of(part["tool"], state.get("input"), outcome, output, at)
    if outcome == "ok" and state["status"] == "completed":
        existed = (state.get("metadata") or {}).get("exists")
        name, was_made = opencode.tool_name(part["tool"], None), None if existed is None else not existed
        yield from actions_of(name, state.get("input"), at, was_made=was_made)
    if part["tool"] == opencode.QUESTION_TOOL and state["status"] == "completed":
        for question, answer in zip(state["input"]["questions"], state["metadata"]["answers"], strict=False):
            yield from question_and_answer(question, answer, at)
    elif outcome == "refused":
        yield from turn_of("human", output.partition("with the following feedback: ")[2], at, "refusal")


def _outcome(tool: str, state: Record, output: str) -> Outcome:
    if output.startswith(_REFUSALS):
        return "refused"
    if state["status"] == "error":
        return "held" if tool in opencode.SHELL_TOOLS else "failed"  # a command that ran has an exit code instead
    return opencode.command_outcome(state) if tool in opencode.SHELL_TOOLS else "ok"
