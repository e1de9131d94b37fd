"""Storing and reading conversations and their steps: the tables `conversations`, `steps` and `transcripts`.

A step is a turn, or something that happened between turns. Turns outnumber all else, so they are not stored as
entries; they are only read as entries.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from toldonce.errors import Conflict, NotFound
from toldonce.history.identity import MASK, StepTombstone, shape_of
from toldonce.model import times
from toldonce.model.conversation import (
    SCRIPTED,
    Action,
    Conversation,
    Interruption,
    ReportedEvent,
    Step,
    ToolCall,
    Turn,
    is_persons,
)
from toldonce.model.entry import Entry
from toldonce.model.stored import from_known_keys
from toldonce.store.entries import Entries
from toldonce.store.flags import Flags
from toldonce.store.redact import redact
from toldonce.store.sqlite.database import IN_JSON, Database, Row, placeholders
from toldonce.store.tombstones import add_tombstone, tombstones_with_prefix
from toldonce.text.display import clip, encodable

ID_CHARACTERS = 200

_HASHED_ID = re.compile(r"(?:id|chat|event)-[0-9a-f]{12,16}(?:-\d+)?")
_SHAPES: dict[str, type[Step]] = {
    "turn": Turn,
    "call": ToolCall,
    "action": Action,
    "interruption": Interruption,
    "surprise": ReportedEvent,
}
_KINDS = {shape: kind for kind, shape in _SHAPES.items()}
# A kind of step that a newer version stored is passed over.
_STEPS = f"SELECT number, kind, at, fields, text, mark FROM steps WHERE kind IN ({', '.join(map(repr, _SHAPES))})"
_NO_ACTION = "kind != 'action'"
_TURNS = """SELECT s.number, s.at, s.fields, s.text, c.id, c.project, c.client, c.origin
            FROM steps s JOIN conversations c ON c.number = s.conversation WHERE s.kind = 'turn'"""


class StoredStep(NamedTuple):
    number: int
    hash: int
    step: Step


class Typed(NamedTuple):
    """A turn of a person's."""

    number: int
    hash: int
    turn: Turn
    conversation: Conversation
    conversation_number: int


class Turns:
    """The stored conversations. For `projects`, None means all."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def conversations(self, projects: Sequence[str] | None, limit: int = -1) -> list[Conversation]:
        """Return the conversations, newest first."""
        sql = f"SELECT id, client, folder, started, origin FROM conversations c WHERE {in_projects(projects)}"
        return list(map(_conversation, self._db.rows(f"{sql} ORDER BY started DESC LIMIT ?", *projects or (), limit)))

    def conversation(self, handle: str, projects: Sequence[str] | None = None) -> tuple[Conversation, str]:
        """Return a conversation and its project's id. `handle` is an id, or the start of only one."""
        rows = self._db.rows(
            f"""SELECT id, client, folder, started, origin, project FROM conversations c
                WHERE id >= ? AND instr(id, ?1) = 1 AND {in_projects(projects)} ORDER BY id, grown DESC LIMIT 6""",
            encodable(handle),
            *projects or (),
        )
        if not (handle and rows):
            raise NotFound(f"No conversation has the id {clip(handle, 100)!r}. A turn's `source` names its own.")
        ids = [row[0] for row in rows]
        if ids[0] not in (handle, ids[-1]):
            raise Conflict(f"Several ids start with {handle!r}: {', '.join(ids)}.")
        return _conversation(rows[0]), rows[0][-1]

    def steps(self, conversation_id: str, project: str | None = None) -> list[Step]:
        """Return a conversation's steps in order, without actions. `project` tells apart chats that share an id."""
        sql = "SELECT number FROM conversations WHERE id = ?1 AND project = ifnull(?2, project) ORDER BY grown DESC"
        number = self._db.value(sql, conversation_id, project)
        return list(
            map(_step, self._db.rows(f"{_STEPS} AND {_NO_ACTION} AND conversation = ? ORDER BY number", number))
        )

    def latest_sessions(self, project: str, since: str = "") -> list[tuple[int, Conversation]]:
        """Return this memory's own conversations that had a folder, with their numbers, the last active first."""
        sql = """SELECT id, client, folder, started, origin, number,
                     (SELECT at FROM steps WHERE conversation = c.number ORDER BY number DESC LIMIT 1) AS active
                 FROM conversations c WHERE project = ? AND origin ISNULL AND folder NOT NULL AND active >= ?
                 ORDER BY active DESC"""
        return [(row[5], _conversation(row)) for row in self._db.rows(sql, project, since)]

    def typed(self, project: str) -> list[Typed]:
        """Return what a person typed in this memory's own conversations, each conversation's together, oldest first."""
        sql = """SELECT s.number, s.kind, s.at, s.fields, s.text, s.mark,
                     c.id, c.client, c.folder, c.started, c.origin, c.number
                 FROM conversations c CROSS JOIN steps s ON s.conversation = c.number
                 WHERE c.project = ? AND c.origin ISNULL AND s.kind = 'turn' AND s.fields ->> 'role' = 'human'
                 ORDER BY c.started, c.number, s.at, s.number"""
        rows = ((row, _step(row[:6])) for row in self._db.rows(sql, project))
        return [
            Typed(row[0], row[5], step, _conversation(row[6:]), row[11])
            for row, step in rows
            if isinstance(step, Turn) and is_persons(step)
        ]

    def by_time(self, conversation: int) -> Iterator[Step]:
        """Yield the steps as they happened. A later reading may have added actions among those of an earlier one."""
        return map(_step, self._db.rows(f"{_STEPS} AND conversation = ? ORDER BY at, number", conversation))

    def entries(self, projects: Sequence[str] | None, limit: int = -1) -> list[Entry]:
        """Return the turns as entries, newest first."""
        sql = f"{_TURNS} AND {in_projects(projects)} ORDER BY s.at DESC, s.number DESC LIMIT ?"
        return list(map(_entry, self._db.rows(sql, *projects or (), limit)))

    def numbered(self, numbers: Sequence[int]) -> dict[int, Entry]:
        """Return those of the turns that exist as entries, by number."""
        rows = self._db.rows(f"{_TURNS} AND s.number {IN_JSON}", json.dumps(numbers))
        return {row[0]: _entry(row) for row in rows}

    def named(self, name: str) -> Entry | None:
        """Return the turn that a name such as `turn-12` refers to."""
        found = re.fullmatch(r"(?:[^/]+/)?turn-([0-9]{1,18})", name.strip(" []").lower())
        return self.numbered([int(found[1])]).get(int(found[1])) if found else None

    def counts(self, projects: Sequence[str] | None) -> tuple[int, int]:
        """Return how many conversations hold turns, and how many turns."""
        sql = f"""SELECT count(DISTINCT c.number), count(*) FROM conversations c
                  CROSS JOIN steps s ON s.conversation = c.number WHERE s.kind = 'turn' AND {in_projects(projects)}"""
        conversations, turns = self._db.rows(sql, *projects or ())[0]
        return conversations, turns

    def purge(self, conversation_id: str) -> None:
        """Delete a conversation for good. Its text is off the disk once the database has erased its traces."""
        with self._db.transaction():
            self._db.run("DELETE FROM conversations WHERE id = ?", conversation_id)
            self.drop_deleted_words()

    def purge_steps(self, numbers: Sequence[int]) -> None:
        """Delete single steps for good. Their tombstones keep any later reading from storing them again."""
        sql = f"""SELECT DISTINCT c.number, c.id, c.started FROM conversations c
                  JOIN steps s ON s.conversation = c.number WHERE s.number {IN_JSON}"""
        chosen = set(numbers)
        with self._db.transaction():
            for conversation, conversation_id, started in self._db.rows(sql, json.dumps(list(chosen))):
                steps = self.stored(conversation)
                moments = Counter((shape_of(step), step.at) for _, _, step in steps)
                for number, step_hash, step in steps:
                    if number in chosen:
                        has_own_time = step.at != started and moments[shape_of(step), step.at] == 1
                        tombstone = StepTombstone.of(step, step_hash, has_own_time=has_own_time)
                        add_tombstone(self._db, tombstone.name(conversation_id))
            self.delete_steps(list(chosen))
            self.drop_deleted_words()

    def drop_purged(self) -> None:
        """Delete the conversations and the steps that tombstones name, as in a backup from before their purge."""
        with self._db.transaction():
            for number, conversation_id in self._db.rows("SELECT number, id FROM conversations"):
                if self.is_purged(conversation_id):
                    self._db.run("DELETE FROM conversations WHERE number = ?", number)
                elif tombstones := self.step_tombstones(conversation_id):
                    self.delete_steps(
                        [
                            stored.number
                            for stored in self.stored(number)
                            if any(tombstone.covers(stored.step, stored.hash) for tombstone in tombstones)
                        ]
                    )
            self.drop_deleted_words()

    def is_purged(self, conversation_id: str) -> bool:
        return Entries(self._db).is_purged(f"conversation:{conversation_id}")

    def step_tombstones(self, conversation_id: str) -> list[StepTombstone]:
        return list(map(StepTombstone.parse, tombstones_with_prefix(self._db, StepTombstone.prefix(conversation_id))))

    def delete_steps(self, numbers: Sequence[int]) -> None:
        """Delete steps, and leave nothing that keeps them from being stored again."""
        chosen = json.dumps(numbers)
        with self._db.transaction():
            self._db.run(
                f"""UPDATE conversations SET edition = edition + 1
                    WHERE number IN (SELECT conversation FROM steps WHERE number {IN_JSON})""",
                chosen,
            )
            self._db.run(f"DELETE FROM steps WHERE number {IN_JSON}", chosen)

    def drop_deleted_words(self) -> None:
        """Merge the segments of the full-text index, which until then still holds the words of deleted turns."""
        self._db.run("INSERT INTO turn_words (turn_words) VALUES ('optimize')")

    def expire(self, before: str) -> int:
        """Empty the conversations that have not grown since then. Return how many."""
        old = "grown < ? AND EXISTS (SELECT 1 FROM steps WHERE conversation = conversations.number)"
        numbers = self._db.column(f"SELECT number FROM conversations WHERE {old}", before)
        for number in numbers:
            with self._db.transaction():
                self._db.run(
                    """UPDATE conversations SET edition = edition + 1,
                           expired = (SELECT max(at) FROM steps WHERE conversation = ?1) WHERE number = ?1""",
                    number,
                )
                self._db.run("DELETE FROM steps WHERE conversation = ?", number)
        if numbers:
            Flags(self._db).set("turns_expired", times.now())
        return len(numbers)

    def last_expiry(self) -> str:
        """Return what the clock showed when conversations were last emptied."""
        return str(Flags(self._db).get("turns_expired") or "")

    def readmit_expired(self) -> None:
        """Let the steps that were dropped for their age be stored again."""
        self._db.run("UPDATE conversations SET expired = '' WHERE expired != ''")

    def expired_up_to(self, conversation: int | None) -> str:
        return str(self._db.value("SELECT expired FROM conversations WHERE number = ?", conversation) or "")

    def as_stored(self, conversation: Conversation) -> Conversation:
        """Return the conversation with the id under which it is stored: a hash, if its own is long or holds a secret.

        One that was stored or purged keeps the id that it had then, whatever the redactor says now.
        """
        given = encodable(conversation.id)
        if _HASHED_ID.fullmatch(given):
            return conversation
        digest = f"id-{hashlib.sha256(given.encode()).hexdigest()[:16]}"
        for known in (given, digest):
            if self._db.value("SELECT 1 FROM conversations WHERE id = ?", known) or self.is_purged(known):
                return replace(conversation, id=known)
        return replace(conversation, id=given if len(given) <= ID_CHARACTERS and redact(given) == given else digest)

    def find(self, project: str, conversation: Conversation) -> int | None:
        """Return the number under which a conversation is stored, if it is. It has been through `as_stored`."""
        sql = "SELECT number FROM conversations WHERE id = ? AND project = ? ORDER BY number"
        number: int | None = self._db.value(sql, conversation.id, project)
        return number

    def parts(self, conversation: Conversation) -> list[tuple[int, str]]:
        """Return the number and project of each row of a session, which has one for each project that it was at."""
        sql = "SELECT number, project FROM conversations WHERE id = ? AND client = ? AND origin ISNULL ORDER BY number"
        return self._db.rows(sql, conversation.id, conversation.client)

    def wordings(self, project: str) -> set[int]:
        """Return Python's hash of each text and command that is stored in the project."""
        sql = """SELECT ifnull(s.text, s.fields ->> 'command') FROM conversations c
                 CROSS JOIN steps s ON s.conversation = c.number WHERE c.project = ?"""
        return set(map(hash, self._db.column(sql, project)))

    def has_purged_any(self) -> bool:
        return any(tombstones_with_prefix(self._db, prefix) for prefix in ("conversation:", "step:"))

    def add(self, project: str, conversation: Conversation, steps: Sequence[tuple[int, Step]]) -> list[Step]:
        """Store redacted steps that have passed the gate, each with its hash and a time. Return those that were new."""
        with self._db.transaction():
            number, tombstones = self.find(project, conversation), self.step_tombstones(conversation.id)
            stored = self.with_hashes(number, [step_hash for step_hash, _ in steps])
            new = [
                (step_hash, step)
                for step_hash, step in steps
                if step_hash not in stored and not any(tombstone.covers(step, step_hash) for tombstone in tombstones)
            ]
            if not new or self.is_purged(conversation.id):
                return []
            number = number or self._add_conversation(project, conversation, new[0][1])
            rows = [(number, step_hash, *_row(step)) for step_hash, step in new]
            self._db.run_many("INSERT OR IGNORE INTO steps VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)
            self._db.run("UPDATE conversations SET grown = ? WHERE number = ?", times.now(), number)
        return [step for _, step in new]

    def stored(self, conversation: int | None, *, only_masked: bool = False) -> list[StoredStep]:
        """Return a conversation's steps in order, or only those in which a secret is masked."""
        masked = f"AND (instr(text, '{MASK}') OR instr(fields, '{MASK}'))" if only_masked else ""
        rows = self._db.rows(f"{_STEPS} AND conversation = ? {masked} ORDER BY number", conversation)
        return [StoredStep(row[0], row[-1], _step(row)) for row in rows]

    def with_hashes(self, conversation: int | None, hashes: Sequence[int]) -> dict[int, int]:
        """Return the numbers of the conversation's steps that have one of the hashes, by hash."""
        sql = f"SELECT mark, number FROM steps WHERE conversation = ? AND mark {IN_JSON}"
        return dict(self._db.rows(sql, conversation, json.dumps(hashes)))

    def tag_as_scripted(self, numbers: Sequence[int]) -> int:
        """Tag turns that were stored as a person's. Return how many lacked the tag."""
        return self._db.run(
            """UPDATE steps SET fields = json_set(fields, '$.tags', json_array(?1))
                WHERE number IN (SELECT value FROM json_each(?2)) AND NOT instr(fields, json_quote(?1))""",
            SCRIPTED,
            json.dumps(numbers),
        )

    def after(self, conversation: int, step: int, limit: int = -1) -> list[tuple[int, Step]]:
        """Return the steps after the one of that number, in order and with their numbers."""
        sql = f"{_STEPS} AND conversation = ? AND number > ? ORDER BY number LIMIT ?"
        return [(row[0], _step(row)) for row in self._db.rows(sql, conversation, step, limit)]

    def up_to(self, conversation: int, step: int, limit: int) -> list[Step]:
        """Return the last steps up to and including the one of that number, in order, without actions."""
        sql = f"{_STEPS} AND {_NO_ACTION} AND conversation = ? AND number <= ? ORDER BY number DESC LIMIT ?"
        return [_step(row) for row in reversed(self._db.rows(sql, conversation, step, limit))]

    def learned(self, conversation: int) -> int:
        """Return the number of the last step that was learned from."""
        return int(self._db.value("SELECT learned FROM conversations WHERE number = ?", conversation) or 0)

    def set_learned(self, conversation: int, step: int) -> None:
        self._db.run("UPDATE conversations SET learned = ? WHERE number = ?", step, conversation)

    @contextmanager
    def without_waiting_for_disk(self) -> Iterator[None]:
        """Let this thread commit without syncing.

        A power cut may then undo its latest commits, whole and in order, and their transcripts are read again.
        """
        before = self._db.value("PRAGMA synchronous")
        self._db.run("PRAGMA synchronous = normal")
        try:
            yield
        finally:
            self._db.run(f"PRAGMA synchronous = {before}")

    def file_state(self, path: str) -> str | None:
        """Return the state that a transcript file had when it was last read."""
        state: str | None = self._db.value("SELECT state FROM transcripts WHERE path = ?", _path_key(path))
        return state

    def set_file_state(self, path: str, state: str) -> None:
        self._db.run("INSERT OR REPLACE INTO transcripts VALUES (?, ?)", _path_key(path), state)

    def _add_conversation(self, project: str, conversation: Conversation, first: Step) -> int:
        number: int = self._db.value(
            """INSERT INTO conversations (id, project, client, folder, started, origin, grown)
               VALUES (?, ?, ?, ?, ?, ?, '') RETURNING number""",
            *(conversation.id, project, conversation.client),
            conversation.folder and redact(conversation.folder),
            conversation.started or first.at,
            conversation.origin and redact(conversation.origin),
        )
        return number


def _path_key(path: str) -> str:
    """Return a hash of the path, since a path names its project and conversation, which may be purged."""
    return hashlib.sha256(path.encode(errors="replace")).hexdigest()[:32]


def in_projects(projects: Sequence[str] | None) -> str:
    """Return a condition on `conversations c`, which takes the projects as its parameters."""
    return "1" if projects is None else f"c.project IN ({placeholders(projects)})"


def _row(step: Step) -> tuple[str, str, str, str | None]:
    """Return the columns `kind`, `at`, `fields` and `text`."""
    fields = {name: value for name, value in vars(step).items() if name not in ("at", "text") and (value or value == 0)}
    return _KINDS[type(step)], step.at, json.dumps(fields, ensure_ascii=False), getattr(step, "text", None)


def _step(row: Row) -> Step:
    _, kind, at, fields, text, _ = row
    return from_known_keys(_SHAPES[kind], json.loads(fields) | {"at": at, "text": text})


def _conversation(row: Row) -> Conversation:
    return Conversation(id=row[0], client=row[1], folder=row[2], started=row[3], origin=row[4])


def _entry(row: Row) -> Entry:
    number, at, fields, text, conversation, project, client, origin = row
    turn, name = json.loads(fields), f"turn-{number}"
    is_scripted = SCRIPTED in turn.get("tags", ())
    speaker = "a script" if is_scripted else turn.get("speaker")
    return Entry(
        id=name,
        name=name,
        kind="turn",
        text=text,
        tags=turn.get("tags", []),
        source={"conversation": conversation, "turn": turn["index"]},
        details={"turn": {"role": turn["role"], "speaker": speaker, "client": client}},
        project=project,
        version=1,
        version_id=name,
        author="person" if turn["role"] == "human" and not is_scripted else "agent",
        origin=origin,
        created=at,
        updated=at,
        layer="cold",
    )
