"""Storing and reading conversations and their steps: the tables `conversations`, `steps` and `transcripts`.

A step is a turn, or something that happened between turns. Turns outnumber all else, so they are not stored as
entries; they are only read as entries.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from toldonce import limits
from toldonce.errors import Conflict, NotFound
from toldonce.model import times
from toldonce.model.conversation import Conversation, Interruption, ReportedEvent, Step, ToolCall, Turn
from toldonce.model.entry import Entry
from toldonce.model.stored import from_known_keys
from toldonce.store.entries import Entries
from toldonce.store.projects import Projects
from toldonce.store.redact import redact
from toldonce.store.sqlite.database import IN_JSON, Database, Row, placeholders
from toldonce.text.display import clip, encodable

# Of a longer text, the start and the end are kept.
TURN_CHARACTERS = limits.DOCUMENT_CHARACTERS
DETAIL_CHARACTERS = 3000
ID_CHARACTERS = 200

_SHAPES: dict[str, type[Step]] = {
    "turn": Turn,
    "call": ToolCall,
    "interruption": Interruption,
    "surprise": ReportedEvent,
}
_KINDS = {shape: kind for kind, shape in _SHAPES.items()}
_FREE_TEXT = ("text", "speaker", "tool", "command", "path", "output", "expected", "fix")
# A kind of step that a newer version stored is passed over.
_STEPS = f"SELECT number, kind, at, fields, text FROM steps WHERE kind IN ({', '.join(map(repr, _SHAPES))})"
_TURNS = """SELECT s.number, s.at, s.fields, s.text, c.id, c.project, c.client, c.origin
            FROM steps s JOIN conversations c ON c.number = s.conversation WHERE s.kind = 'turn'"""


class HashedStep(NamedTuple):
    hash: int  # by which the step is known when it is read again; the column `mark`
    step: Step


def hashed(steps: Iterable[Step]) -> Iterator[HashedStep]:
    """Yield each step redacted, with a hash of its content, its time, and how often the same came before at that time.

    A turn's index is no part of it: clients drop old messages from the lists that they send.
    """
    repeats: Counter[bytes] = Counter()
    time = ""
    for step in map(_redacted, steps):
        if step.at != time:
            repeats, time = Counter(), step.at
        content = [value for name, value in vars(step).items() if name not in ("index", "tags")]
        digest = hashlib.blake2b(json.dumps(content).encode(), digest_size=8).digest()
        repeats[digest] += 1
        yield HashedStep((int.from_bytes(digest) + repeats[digest]) % 2**63, step)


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
        """Return a conversation's steps in order. `project` tells apart chats that share an id."""
        sql = "SELECT number FROM conversations WHERE id = ?1 AND project = ifnull(?2, project) ORDER BY grown DESC"
        return [step for _, step in self.after(self._db.value(sql, conversation_id, project), 0)]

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
        return len(numbers)

    def find(self, project: str, conversation: Conversation) -> int | None:
        """Return the number under which a conversation is stored, if it is."""
        sql = "SELECT number FROM conversations WHERE id = ? AND project = ? ORDER BY number"
        number: int | None = self._db.value(sql, _stored_id(conversation), project)
        return number

    def add(self, project: str, conversation: Conversation, steps: Sequence[HashedStep]) -> list[Step]:
        """Store turns and other steps, which all have a time, and return those that were new."""
        with self._db.transaction():
            if not (steps := self.unrecorded(project, conversation, steps)):
                return []
            number = self.find(project, conversation) or self._add_conversation(project, conversation, steps[0].step)
            rows = [(number, step_hash, *_row(step)) for step_hash, step in steps]
            self._db.run_many("INSERT OR IGNORE INTO steps VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)
            self._db.run("UPDATE conversations SET grown = ? WHERE number = ?", times.now(), number)
        return [step for _, step in steps]

    def unrecorded(self, project: str, conversation: Conversation, steps: Sequence[HashedStep]) -> list[HashedStep]:
        """Return the steps without those that are stored, purged or expired, or that happened during a pause."""
        if Entries(self._db).is_purged(f"conversation:{_stored_id(conversation)}"):
            return []
        number = self.find(project, conversation)
        expired = self._db.value("SELECT expired FROM conversations WHERE number = ?", number) or ""
        sql = f"SELECT mark FROM steps WHERE conversation = ? AND mark {IN_JSON}"
        stored = set(self._db.column(sql, number, json.dumps([step_hash for step_hash, _ in steps])))
        pauses = Projects(self._db).pauses(project)
        return [
            HashedStep(step_hash, step)
            for step_hash, step in steps
            if step_hash not in stored
            and step.at > expired
            and not any(began <= step.at < ended for began, ended in pauses)
        ]

    def after(self, conversation: int, step: int, limit: int = -1) -> list[tuple[int, Step]]:
        """Return the steps after the one of that number, in order and with their numbers."""
        sql = f"{_STEPS} AND conversation = ? AND number > ? ORDER BY number LIMIT ?"
        return [(row[0], _step(row)) for row in self._db.rows(sql, conversation, step, limit)]

    def up_to(self, conversation: int, step: int, limit: int) -> list[Step]:
        """Return the last steps up to and including the one of that number, in order."""
        sql = f"{_STEPS} AND conversation = ? AND number <= ? ORDER BY number DESC LIMIT ?"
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
            *(_stored_id(conversation), project, conversation.client),
            conversation.folder and redact(conversation.folder),
            conversation.started or first.at,
            conversation.origin and redact(conversation.origin),
        )
        return number


def as_stored(conversation: Conversation) -> Conversation:
    """Return the conversation with the id under which it is stored."""
    return replace(conversation, id=_stored_id(conversation))


def _stored_id(conversation: Conversation) -> str:
    """Return the id, or a hash of it if it is long or holds a secret."""
    given = encodable(conversation.id)
    is_fit = len(given) <= ID_CHARACTERS and redact(given) == given
    return given if is_fit else f"id-{hashlib.sha256(given.encode()).hexdigest()[:16]}"


def _path_key(path: str) -> str:
    """Return a hash of the path, since a path names its project and conversation, which may be purged."""
    return hashlib.sha256(path.encode(errors="replace")).hexdigest()[:32]


def in_projects(projects: Sequence[str] | None) -> str:
    """Return a condition on `conversations c`, which takes the projects as its parameters."""
    return "1" if projects is None else f"c.project IN ({placeholders(projects)})"


def _redacted(step: Step) -> Step:
    changes: dict[str, Any] = {}
    for name, value in vars(step).items():
        if value and name in _FREE_TEXT:
            most = TURN_CHARACTERS if name == "text" and isinstance(step, Turn) else DETAIL_CHARACTERS
            text = redact(value).replace("\0", "")
            if len(text) > most:
                text = f"{text[: most // 3]}\n…\n{text[-(most * 2 // 3 - 3) :]}"
            if text != value:
                changes[name] = text
    return replace(step, **changes) if changes else step


def _row(step: Step) -> tuple[str, str, str, str | None]:
    """Return the columns `kind`, `at`, `fields` and `text`."""
    fields = {name: value for name, value in vars(step).items() if name not in ("at", "text") and (value or value == 0)}
    return _KINDS[type(step)], step.at, json.dumps(fields, ensure_ascii=False), getattr(step, "text", None)


def _step(row: Row) -> Step:
    _, kind, at, fields, text = row
    return from_known_keys(_SHAPES[kind], json.loads(fields) | {"at": at, "text": text})


def _conversation(row: Row) -> Conversation:
    return Conversation(id=row[0], client=row[1], folder=row[2], started=row[3], origin=row[4])


def _entry(row: Row) -> Entry:
    number, at, fields, text, conversation, project, client, origin = row
    turn, name = json.loads(fields), f"turn-{number}"
    return Entry(
        id=name,
        name=name,
        kind="turn",
        text=text,
        tags=turn.get("tags", []),
        source={"conversation": conversation, "turn": turn["index"]},
        details={"turn": {"role": turn["role"], "speaker": turn.get("speaker"), "client": client}},
        project=project,
        version=1,
        version_id=name,
        author="person" if turn["role"] == "human" else "agent",
        origin=origin,
        created=at,
        updated=at,
        layer="cold",
    )
