"""Conversations and their steps. Turns outnumber all else, so they are no entries; they only read as entries."""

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
from toldonce.model.conversation import Conversation, Interruption, Step, Surprise, ToolCall, Turn
from toldonce.model.entry import GLOBAL, Entry
from toldonce.store.database import Database, Row, placeholders
from toldonce.store.redact import redact
from toldonce.text.display import clip, encodable

# Of a longer text, the start and the end are kept.
TURN_CHARACTERS = limits.DOCUMENT_CHARACTERS
DETAIL_CHARACTERS = 3000
ID_CHARACTERS = 200

_SHAPES: dict[str, type[Step]] = {"turn": Turn, "call": ToolCall, "interruption": Interruption, "surprise": Surprise}
_KINDS = {shape: kind for kind, shape in _SHAPES.items()}
_FREE_TEXT = ("text", "speaker", "tool", "command", "path", "output", "expected", "fix")
_STEPS = "SELECT number, kind, at, fields, text FROM steps"
_TURNS = """SELECT s.number, s.at, s.fields, s.text, c.id, c.project, c.client, c.origin
            FROM steps s JOIN conversations c ON c.number = s.conversation WHERE s.kind = 'turn'"""


class HashedStep(NamedTuple):
    mark: int
    step: Step


def hashed(steps: Iterable[Step]) -> Iterator[HashedStep]:
    """Each step redacted, with a hash of its content, its time, and how often the same came before at that time.

    A turn's index is no part of it: clients drop old messages from the lists that they send.
    """
    alike: Counter[bytes] = Counter()
    time = ""
    for step in map(_redacted, steps):
        if step.at != time:
            alike, time = Counter(), step.at
        content = [value for name, value in vars(step).items() if name not in ("index", "tags")]
        digest = hashlib.blake2b(json.dumps(content).encode(), digest_size=8).digest()
        alike[digest] += 1
        yield HashedStep((int.from_bytes(digest) + alike[digest]) % 2**63, step)


class Turns:
    def __init__(self, db: Database) -> None:
        self._db = db

    def conversations(self, projects: Sequence[str] | None, limit: int = -1) -> list[Conversation]:
        """Newest first. None stands for every project."""
        sql = f"SELECT id, client, folder, started, origin FROM conversations c WHERE {_within(projects)}"
        return list(map(_conversation, self._db.rows(f"{sql} ORDER BY started DESC LIMIT ?", *projects or (), limit)))

    def conversation(self, handle: str, projects: Sequence[str] | None = None) -> tuple[Conversation, str]:
        """With its project's id. `handle` is an id, or the start of only one."""
        rows = self._db.rows(
            f"""SELECT id, client, folder, started, origin, project FROM conversations c
                WHERE id >= ? AND instr(id, ?1) = 1 AND {_within(projects)} ORDER BY id, grown DESC LIMIT 6""",
            encodable(handle),
            *projects or (),
        )
        if not (handle and rows):
            raise NotFound(f"No conversation has the id {clip(handle, 100)!r}. A turn's `source` names its own.")
        if rows[0][0] != handle and rows[0][0] != rows[-1][0]:
            raise Conflict(f"Several ids start with {handle!r}: {', '.join(row[0] for row in rows)}.")
        return _conversation(rows[0]), rows[0][-1]

    def steps(self, conversation_id: str, project: str | None = None) -> list[Step]:
        """In order. `project` tells apart chats that share an id."""
        sql = "SELECT number FROM conversations WHERE id = ?1 AND project = ifnull(?2, project) ORDER BY grown DESC"
        return [step for _, step in self.after(self._db.value(sql, conversation_id, project), 0)]

    def entries(self, projects: Sequence[str] | None, limit: int = -1) -> list[Entry]:
        """The turns, newest first."""
        sql = f"{_TURNS} AND {_within(projects)} ORDER BY s.at DESC, s.number DESC LIMIT ?"
        return list(map(_entry, self._db.rows(sql, *projects or (), limit)))

    def numbered(self, numbers: Sequence[int]) -> dict[int, Entry]:
        rows = self._db.rows(f"{_TURNS} AND s.number IN (SELECT value FROM json_each(?))", json.dumps(numbers))
        return {row[0]: _entry(row) for row in rows}

    def named(self, name: str) -> Entry | None:
        found = re.fullmatch(r"(?:[^/]+/)?turn-([0-9]{1,18})", name.strip(" []").lower())
        return self.numbered([int(found[1])]).get(int(found[1])) if found else None

    def counts(self, projects: Sequence[str] | None) -> tuple[int, int]:
        """How many conversations hold turns, and how many turns."""
        sql = f"""SELECT count(DISTINCT c.number), count(*) FROM conversations c
                  CROSS JOIN steps s ON s.conversation = c.number WHERE s.kind = 'turn' AND {_within(projects)}"""
        conversations, turns = self._db.rows(sql, *projects or ())[0]
        return conversations, turns

    def purge(self, conversation_id: str) -> None:
        """Delete it for good. Its text is off the disk once the database has erased its traces."""
        with self._db.transaction():
            self._db.run("DELETE FROM conversations WHERE id = ?", conversation_id)
            self.drop_deleted_words()

    def drop_deleted_words(self) -> None:
        """The full-text index only marks the words of a deleted turn, until its segments are merged."""
        self._db.run("INSERT INTO turn_words (turn_words) VALUES ('optimize')")

    def expire(self, before: str) -> int:
        """Empty the conversations that have not grown since then. Returns how many."""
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
        """The number under which a conversation is stored."""
        sql = "SELECT number FROM conversations WHERE id = ? AND project = ? ORDER BY number"
        number: int | None = self._db.value(sql, _stored_id(conversation), project)
        return number

    def add(self, project: str, conversation: Conversation, steps: Sequence[HashedStep]) -> list[Step]:
        """Store the steps, which all have a time, and return those that were new."""
        with self._db.transaction():
            if not (steps := self.unrecorded(project, conversation, steps)):
                return []
            number = self.find(project, conversation) or self._db.value(
                """INSERT INTO conversations (id, project, client, folder, started, origin, grown)
                   VALUES (?, ?, ?, ?, ?, ?, '') RETURNING number""",
                *(_stored_id(conversation), project, conversation.client),
                conversation.folder and redact(conversation.folder),
                conversation.started or steps[0].step.at,
                conversation.origin and redact(conversation.origin),
            )
            rows = [(number, mark, *_row(step)) for mark, step in steps]
            self._db.run_many("INSERT OR IGNORE INTO steps VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)
            self._db.run("UPDATE conversations SET grown = ? WHERE number = ?", times.now(), number)
        return [step for _, step in steps]

    def unrecorded(self, project: str, conversation: Conversation, steps: Sequence[HashedStep]) -> list[HashedStep]:
        """Without those that are stored, purged or expired, or that happened during a pause."""
        if self._db.value("SELECT 1 FROM tombstones WHERE id = ?", f"conversation:{_stored_id(conversation)}"):
            return []
        number = self.find(project, conversation)
        expired = self._db.value("SELECT expired FROM conversations WHERE number = ?", number) or ""
        sql = "SELECT mark FROM steps WHERE conversation = ? AND mark IN (SELECT value FROM json_each(?))"
        stored = set(self._db.column(sql, number, json.dumps([mark for mark, _ in steps])))
        pauses = self._db.rows(
            "SELECT began, ifnull(ended, 'now') FROM pauses WHERE project IN (?, ?)", project, GLOBAL
        )
        return [
            HashedStep(mark, step)
            for mark, step in steps
            if mark not in stored and step.at > expired and not any(a <= step.at < b for a, b in pauses)
        ]

    def after(self, conversation: int, step: int, limit: int = -1) -> list[tuple[int, Step]]:
        """Steps with their numbers. Both arguments are numbers too."""
        sql = f"{_STEPS} WHERE conversation = ? AND number > ? ORDER BY number LIMIT ?"
        return [(row[0], _step(row)) for row in self._db.rows(sql, conversation, step, limit)]

    def up_to(self, conversation: int, step: int, limit: int) -> list[Step]:
        sql = f"{_STEPS} WHERE conversation = ? AND number <= ? ORDER BY number DESC LIMIT ?"
        return [_step(row) for row in reversed(self._db.rows(sql, conversation, step, limit))]

    def learned(self, conversation: int) -> int:
        return int(self._db.value("SELECT learned FROM conversations WHERE number = ?", conversation) or 0)

    def set_learned(self, conversation: int, step: int) -> None:
        self._db.run("UPDATE conversations SET learned = ? WHERE number = ?", step, conversation)

    @contextmanager
    def without_waiting_for_disk(self) -> Iterator[None]:
        """For this thread. A power cut may then undo its latest commits, whole and in order: they are read again."""
        before = self._db.value("PRAGMA synchronous")
        self._db.run("PRAGMA synchronous = normal")
        try:
            yield
        finally:
            self._db.run(f"PRAGMA synchronous = {before}")

    def file_state(self, path: str) -> str | None:
        state: str | None = self._db.value("SELECT state FROM transcripts WHERE path = ?", _path_key(path))
        return state

    def set_file_state(self, path: str, state: str) -> None:
        self._db.run("INSERT OR REPLACE INTO transcripts VALUES (?, ?)", _path_key(path), state)


def as_stored(conversation: Conversation) -> Conversation:
    return replace(conversation, id=_stored_id(conversation))


def _stored_id(conversation: Conversation) -> str:
    """An id that is long or holds a secret is replaced, in a way that keeps it apart from others."""
    given = encodable(conversation.id)
    is_fit = len(given) <= ID_CHARACTERS and redact(given) == given
    return given if is_fit else f"id-{hashlib.sha256(given.encode()).hexdigest()[:16]}"


def _path_key(path: str) -> str:
    """A path names its project and conversation, which may be purged."""
    return hashlib.sha256(path.encode(errors="replace")).hexdigest()[:32]


def _within(projects: Sequence[str] | None) -> str:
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
    fields = {name: value for name, value in vars(step).items() if name not in ("at", "text") and (value or value == 0)}
    return _KINDS[type(step)], step.at, json.dumps(fields, ensure_ascii=False), getattr(step, "text", None)


def _step(row: Row) -> Step:
    _, kind, at, fields, text = row
    return _SHAPES[kind](at=at, **json.loads(fields), **({} if text is None else {"text": text}))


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
