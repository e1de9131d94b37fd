"""Recognising which conversation a request continues, and what is new in it.

A request carries no id, so its history is the id: each message gets a hash that also covers all before it. The hashes
are stored, in `proxy_marks`, so the way they are computed must not change.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile, islice
from typing import NamedTuple

from toldonce.clients.transcripts.chat import steps_of
from toldonce.home import Home
from toldonce.model import times
from toldonce.model.conversation import Step, Turn
from toldonce.model.project import Project
from toldonce.proxy.formats import ChatRequest, Json, ModelAnswer, is_anchor, is_system, signatures_in, stable_parts
from toldonce.store.sessions import SESSION_DAYS
from toldonce.store.sqlite.database import Database, placeholders
from toldonce.store.sqlite.files import new_id

CLIENT = "proxy"
RETRY_MINUTES = 10  # after this long, the same opening message starts another conversation
_HASHES_PER_QUERY = 200
# A message that is sent again keeps its time, which tells whether it was said in a pause.
_SAVE = """INSERT INTO proxy_marks VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE
           SET conversation = ?2, session = ?3, position = ?4, at = iif(conversation = ?2 AND position = ?4, at, ?5)"""


class SeenMessage(NamedTuple):
    conversation: str
    session: str  # one branch of the conversation
    position: int
    at: str


class SeenMessages:
    """The messages that have passed through the proxy, by their hashes."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def find(self, digest: bytes) -> SeenMessage | None:
        rows = self._db.rows("SELECT conversation, session, position, at FROM proxy_marks WHERE mark = ?", digest)
        return SeenMessage(*rows[0]) if rows else None

    def seen_prefix(self, hashes: list[bytes]) -> int:
        """Return how many messages, from the first, belong to a history that was seen."""
        for end in range(len(hashes), 0, -_HASHES_PER_QUERY):
            batch = hashes[max(0, end - _HASHES_PER_QUERY) : end]
            if found := self._db.column(f"SELECT mark FROM proxy_marks WHERE mark IN ({placeholders(batch)})", *batch):
                return max(map(hashes.index, found)) + 1
        return 0

    def save(self, conversation: str, session: str, positions: Iterable[tuple[bytes, int]]) -> None:
        now = times.now()
        rows = [(digest, conversation, session, position, now) for digest, position in positions]
        with self._db.transaction():
            self._db.run_many(_SAVE, rows)

    def expire(self) -> None:
        self._db.run("DELETE FROM proxy_marks WHERE at < ?", times.shifted(times.now(), days=-SESSION_DAYS))


@dataclass(frozen=True)
class ProjectLocation:
    project: Project | None  # None until something is stored for the folder
    folder: str
    label: str  # as the user named it, which stays the same once the project exists
    is_paused: bool
    user: Home | None = None  # an end user's store
    store_id: str | None = None  # of that store, which is another after an erasure


@dataclass(frozen=True)
class NewMessages:
    """A history whose messages from `first` on were not seen before."""

    location: ProjectLocation
    conversation: str
    messages: list[Json]
    first: int
    offset: int  # how far the conversation's own numbering is ahead of this list
    asked: str  # when the request came

    def steps(self) -> list[Step]:
        """Return the new messages as steps to record."""
        # The old messages are read too, as they hold the calls that new tool results belong to.
        old_steps = sum(1 for _ in steps_of(self.messages[: self.first]))
        now = times.now()
        return [
            replace(step, at=now, index=step.index + self.offset) if isinstance(step, Turn) else replace(step, at=now)
            for step in islice(steps_of(self.messages), old_steps, None)
        ]


class Exchange:
    """One request and its answer, placed in their conversation."""

    def __init__(self, seen: SeenMessages, location: ProjectLocation, request: ChatRequest) -> None:
        self.location = location
        self.request = request
        self._seen = seen
        self._project_hash = _hash(b"", location.label)
        # The last message of a history that the server keeps.
        previous = seen.find(self._hash_of_id(request.history_id)) if request.history_id else None
        seed = _hash(self._project_hash, request.history_id, previous and previous.position)
        self.hashes = _hash_chain(seed, request.messages)
        last_seen, self._seen_count = self._recognise(previous)
        self.last_seen = last_seen
        self.conversation = last_seen.conversation if last_seen else f"{CLIENT}-{new_id()[:16]}"
        self.session = last_seen.session if last_seen else new_id()
        self._offset = last_seen.position + 1 - self._seen_count if last_seen else 0
        self._asked = times.now()
        # What memory gets of it. `withhold` narrows these.
        self.first_new = self._seen_count
        self.prompt_position, self.prompt = _latest_prompt(request.messages)
        self.is_withheld = location.is_paused

    @property
    def has_unseen_past(self) -> bool:
        """Whether the request holds more than the last answer and what follows it, which the proxy has not seen."""
        unseen = [message for message in self.request.messages[self.first_new :] if not is_system(message)]
        after_a_prompt = dropwhile(lambda message: message.get("role") != "user", unseen)
        return any(map(_is_answer, after_a_prompt)) if self.last_seen else len(unseen) > 1

    @property
    def after_answers(self) -> int:
        """The position after the model's last answer. The start of an answer, for the model to go on from, is none."""
        messages = self.request.messages
        is_prefill = messages[-1].get("role") == "assistant" and not signatures_in(messages[-1])
        return _after_answers(messages[:-1] if is_prefill else messages)

    @cached_property
    def is_continued(self) -> bool:
        """Whether the model has been sent this chat before. Examples that open every request do not make it so."""
        if self.request.body.get("previous_response_id") or (self.request.history_id and self.last_seen):
            return True
        if not (self.last_seen and (answered := self.after_answers)):
            return False
        ending = self._hash_of_ending(self.request.messages[:answered])
        return self._seen_count < answered or self._seen.find(ending) is not None

    @property
    def has_fixed_start(self) -> bool:
        """Whether a new text in the system prompt would spoil a cache or a signature."""
        return self.is_continued or any(is_anchor(each) for each in self.request.messages if not is_system(each))

    def time_of(self, position: int) -> str | None:
        """Return when that message first passed through the proxy, if that is known."""
        seen = self._seen.find(self.hashes[position])
        return seen and seen.at

    def save_request(self) -> None:
        """Save the request's messages as seen. Call it in a pause too, or they are recorded when they are resent."""
        # The last message is saved in any case: it may have moved to another branch.
        start = min(self.first_new, len(self.hashes) - 1)
        self._save([(digest, position) for position, digest in enumerate(self.hashes) if position >= start])

    def save_answer(self, seen: SeenMessages, answer: ModelAnswer | None) -> NewMessages:
        """Save the answer as seen, and return what is to be recorded. A background answer takes several calls."""
        self._seen = seen  # an end user's store may have been closed and opened again while the model answered
        messages = self.request.messages
        if answer:
            with_answer = [*messages, *answer.messages]
            # Also without messages: the next request may name this answer, whatever became of it.
            hashes = [self._hash_of_id(id_) for id_ in (answer.id, self.request.conversation_id) if id_]
            if answer.messages:
                last_hash = _hash_chain(self.hashes[-1], answer.messages)[-1]
                earlier = self._seen.find(last_hash)
                hashes += [last_hash, self._hash_of_ending(with_answer)]
                is_repeat = earlier and earlier.conversation == self.conversation
                messages = messages if is_repeat else with_answer
            self._save([(digest, len(with_answer) - 1) for digest in hashes])
        first, self.first_new = self.first_new, max(self.first_new, len(messages))
        return NewMessages(self.location, self.conversation, messages, first, self._offset, self._asked)

    def _save(self, positions: list[tuple[bytes, int]]) -> None:
        shifted = [(digest, position + self._offset) for digest, position in positions]
        self._seen.save(self.conversation, self.session, shifted)

    def _recognise(self, previous: SeenMessage | None) -> tuple[SeenMessage | None, int]:
        """Return the last message that was seen before, and how many of the request's messages reach up to it."""
        messages = self.request.messages
        seen_count = self._seen.seen_prefix(self.hashes)
        answered = _after_answers(messages)
        # An app that drops or summarises old messages is still known by the latest question and answer.
        if seen_count < answered and (ending := self._seen.find(self._hash_of_ending(messages[:answered]))):
            return ending, answered
        last_seen = self._seen.find(self.hashes[seen_count - 1]) if seen_count else None
        retries_since = times.shifted(times.now(), minutes=-RETRY_MINUTES)
        if last_seen is None or (not answered and last_seen.at < retries_since):
            return previous, 0
        return last_seen, seen_count

    def _hash_of_id(self, server_id: str) -> bytes:
        return _hash(self._project_hash, "name", server_id)

    def _hash_of_ending(self, messages: list[Json]) -> bytes:
        question = next((message for message in reversed(messages) if message.get("role") in ("user", "tool")), {})
        return _hash(self._project_hash, "ending", stable_parts(question), stable_parts(messages[-1]))


def opening_hash(location: ProjectLocation, request: ChatRequest) -> bytes:
    """Return a hash that is equal for requests which may continue the same history. It needs no lookup."""
    opening = next((message for message in request.messages if not is_system(message)), {})
    return _hash(b"", location.label, location.store_id, request.history_id, stable_parts(opening))


def _latest_prompt(messages: list[Json]) -> tuple[int, str]:
    """Return the position and text of the last message that the human typed. Tool results come as `user` too."""
    for position in reversed(range(len(messages))):
        if messages[position].get("role") == "user":
            typed = [step.text for step in steps_of([messages[position]]) if isinstance(step, Turn)]
            if typed:
                return position, "\n".join(typed)
    return -1, ""


def _hash(previous: bytes, *values: object) -> bytes:
    return hashlib.sha256(previous + json.dumps(values).encode()).digest()[:16]


def _hash_chain(digest: bytes, messages: list[Json]) -> list[bytes]:
    """Return a hash for each message. System prompts do not count: many apps put the time in them."""
    hashes = []
    for message in messages:
        if not is_system(message) and (parts := stable_parts(message)):
            digest = _hash(digest, parts)
        hashes.append(digest)
    return hashes


def _after_answers(messages: list[Json]) -> int:
    return max((position + 1 for position, message in enumerate(messages) if _is_answer(message)), default=0)


def _is_answer(message: Json) -> bool:
    return message.get("role") == "assistant" or message.get("type") == "function_call"
