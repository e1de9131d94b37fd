"""A project's lessons in memory, with the phrases by which each is recognised, and the table `lesson_vectors`."""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from toldonce.lessons.failures import Failure
from toldonce.lessons.lesson import Lesson, ending
from toldonce.lessons.remarks import differ_only_in_redaction, digest
from toldonce.lessons.wording.claims import UserClaim
from toldonce.model.entry import Entry, is_in_force
from toldonce.runtime import Runtime
from toldonce.store.sqlite.database import IN_JSON
from toldonce.store.store import Store
from toldonce.text.similarity import COMMONPLACE, Phrase, phrase_of, similarity, similarity_bound

if TYPE_CHECKING:
    from toldonce.search.embedder import Vectors

# Where a phrase is from: the user's correction, the request, the agent's message, or its question.
Role = Literal["said", "situation", "agent"]
SIMILAR_SITUATION = 0.42  # the similarity from which a lesson is delivered at a prompt


@dataclass
class CachedLesson:
    entry: Entry
    lesson: Lesson
    phrases: list[tuple[Role, Phrase]]

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset().union(*(phrase.terms for _, phrase in self.phrases))

    @cached_property
    def corrections(self) -> list[Phrase]:
        return [phrase for role, phrase in self.phrases if role == "said"]

    @cached_property
    def claims(self) -> list[UserClaim]:
        return [UserClaim.of(phrase) for phrase in self.corrections]

    @cached_property
    def rejected_terms(self) -> frozenset[str]:
        """The terms that the user spoke against."""
        return frozenset().union(*(phrase.rejected for phrase in self.corrections)) - COMMONPLACE

    @cached_property
    def vectors(self) -> "Vectors | None":
        """A row for each phrase, or None unless all have one."""
        rows = [phrase.vector for _, phrase in self.phrases if phrase.vector is not None]
        if not rows or len(rows) < len(self.phrases):
            return None
        import numpy as np  # never loaded without an embedding model

        return np.stack(rows)

    @cached_property
    def _failure_identity(self) -> str:
        return Failure(error=self.lesson.error, command=self.lesson.command).identity

    def is_about(self, failure: Failure) -> bool:
        """Return whether it is the lesson of that failure, whichever redactor read the two."""
        return self.lesson.of == "failure" and (
            self.lesson.signature == failure.fingerprint
            or self._failure_identity == failure.identity
            or differ_only_in_redaction(self._failure_identity, failure.identity)
        )

    def may_fit(self, phrase: Phrase) -> bool:
        """Return False if no phrase can be similar enough. This quick test rules out most lessons."""
        shared = len(self.terms & phrase.terms)
        if phrase.vector is None or self.vectors is None:
            return True
        return similarity_bound(phrase, shared, max((self.vectors @ phrase.vector).tolist())) >= SIMILAR_SITUATION

    def similarity(self, phrase: Phrase) -> float:
        """Return the highest similarity to its phrases."""
        return max((similarity(phrase, own) for _, own in self.phrases), default=0.0)


def texts_of(lesson: Lesson) -> list[tuple[Role, str]]:
    """Return the texts by which a lesson is recognised."""
    texts: list[tuple[Role, str]] = [("situation", situation) for situation in lesson.situations]
    for quote in lesson.quotes:
        texts += [("said", quote.user), ("agent", ending(quote.agent, 200))]
        if quote.request:
            texts.append(("situation", f"{quote.request}: {quote.user}"))
    return [(role, text) for role, text in dict.fromkeys(texts) if text]


def drop_other_vectors(store: Store, entry_id: str, lesson: Lesson) -> None:
    """Delete the entry's vectors of phrases that the lesson does not have."""
    kept = json.dumps([digest(text) for _, text in texts_of(lesson)])
    store.db.run(f"DELETE FROM lesson_vectors WHERE entry = ? AND phrase NOT {IN_JSON}", entry_id, kept)


@dataclass
class _Snapshot:
    """One project's lessons, as read at a sequence number of the store."""

    sequence: int = -1
    model: str | None = None
    # By entry: the sequence number of its latest change, and the row of its newest vector.
    revisions: dict[str, tuple[int, int]] = field(default_factory=dict)
    lessons: dict[str, CachedLesson] = field(default_factory=dict)  # without the malformed ones


class LessonCache:
    """Holds lessons, and reads again those that changed. Get it from `runtime.shared(LessonCache)`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._store = runtime.store
        self._lock = threading.Lock()
        self._snapshots: dict[str, _Snapshot] = {}

    def all(self, projects: Sequence[str]) -> list[CachedLesson]:
        """Return the lessons of the projects, in any status."""
        sequence = self._store.flags.sequence()
        with self._lock:
            return [cached for project in projects for cached in self._snapshot(project, sequence).lessons.values()]

    def active(self, projects: Sequence[str]) -> list[CachedLesson]:
        return [cached for cached in self.all(projects) if cached.entry.status == "active"]

    def in_force(self, projects: Sequence[str]) -> list[CachedLesson]:
        """Return those that may reach an agent."""
        return [cached for cached in self.all(projects) if is_in_force(cached.entry)]

    def embed(self, entry: Entry) -> None:
        """Store the vectors that a lesson lacks. Call it outside a transaction."""
        lesson = Lesson.read(entry)
        if not (lesson and lesson.quotes and (embedder := self._runtime.index.embedder)):
            return
        stored = self._stored_vectors(entry.id, embedder.name)
        phrases = [phrase_of(text, embedder) for _, text in texts_of(lesson) if digest(text) not in stored]
        rows = [
            (entry.id, digest(phrase.text), embedder.name, phrase.vector.astype("<f2").tobytes())
            for phrase in phrases
            if phrase.vector is not None
        ]
        if not rows:
            return
        with self._store.transaction():
            if self._store.entries.heads_of([entry.id]):  # it may have been purged meanwhile
                self._store.db.run_many("INSERT OR REPLACE INTO lesson_vectors VALUES (?, ?, ?, ?)", rows)
                self._store.flags.next_sequence()

    def _snapshot(self, project: str, sequence: int) -> _Snapshot:
        old = self._snapshots.get(project) or _Snapshot()
        # A project without lessons must not open the index to ask for its model.
        if old.sequence == sequence and (not old.revisions or old.model == self._model()):
            return old
        revisions = self._revisions(project)
        new = _Snapshot(sequence, self._model() if revisions else None, revisions)
        for entry_id, revision in revisions.items():
            is_unchanged = old.model == new.model and old.revisions.get(entry_id) == revision
            if cached := old.lessons.get(entry_id) if is_unchanged else self._load(entry_id, new.model):
                new.lessons[entry_id] = cached
        self._snapshots[project] = new
        return new

    def _model(self) -> str | None:
        embedder = self._runtime.index.embedder
        return embedder.name if embedder else None

    def _revisions(self, project: str) -> dict[str, tuple[int, int]]:
        heads = self._store.entries.heads([project], kinds=["lesson"], statuses=None)
        sql = f"SELECT entry, max(rowid) FROM lesson_vectors WHERE entry {IN_JSON} GROUP BY entry"
        newest_vector: dict[str, int] = dict(self._store.db.rows(sql, json.dumps([head.id for head in heads])))
        return {head.id: (head.sequence, newest_vector.get(head.id, 0)) for head in heads}

    def _load(self, entry_id: str, model: str | None) -> CachedLesson | None:
        entry = self._store.entries.find(entry_id)
        if not (entry and (lesson := Lesson.read(entry))):
            return None
        phrases = [(role, Phrase(text)) for role, text in texts_of(lesson)]
        if model and (vectors := self._stored_vectors(entry_id, model)):
            import numpy as np  # never loaded without an embedding model

            for _, phrase in phrases:
                if vector := vectors.get(digest(phrase.text)):
                    phrase.vector = np.frombuffer(vector, "<f2").astype(np.float32)
        return CachedLesson(entry, lesson, phrases)

    def _stored_vectors(self, entry_id: str, model: str) -> dict[str, bytes]:
        """Return a lesson's vectors by the digest of their phrase."""
        sql = "SELECT phrase, vector FROM lesson_vectors WHERE entry = ? AND model = ?"
        return dict(self._store.db.rows(sql, entry_id, model))
