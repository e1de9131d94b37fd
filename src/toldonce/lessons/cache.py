"""A project's lessons, held in memory with the phrases by which each is recognised. It follows the store."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from toldonce.lessons.lesson import Lesson, ending
from toldonce.lessons.remarks import digest
from toldonce.model.entry import Entry
from toldonce.runtime import Runtime
from toldonce.text.similarity import COMMONPLACE, Phrase, phrase_of, similarity, similarity_bound

if TYPE_CHECKING:
    from toldonce.search.embedder import Vectors

Role = Literal["said", "situation", "agent", "hand_back"]
# How alike a situation must be. Most corrections concern only their own task.
_CLOSELY, _LASTING, _RECURRING = 0.55, 0.46, 0.42
_SAME_HAND_BACK = 0.55


@dataclass
class CachedLesson:
    entry: Entry
    lesson: Lesson
    phrases: list[tuple[Role, Phrase]]

    @cached_property
    def bar(self) -> float:
        return bar_of(self.lesson)

    @cached_property
    def is_about_asking(self) -> bool:
        return self.lesson.is_about_asking

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset().union(*(phrase.terms for _, phrase in self.phrases))

    @cached_property
    def said(self) -> list[Phrase]:
        return [phrase for role, phrase in self.phrases if role == "said"]

    @cached_property
    def turned_down(self) -> frozenset[str]:
        """The terms that the user spoke against, if that seems to last."""
        rejected = frozenset().union(*(phrase.rejected for phrase in self.said)) - COMMONPLACE
        return rejected if self.bar < _CLOSELY else frozenset()

    @cached_property
    def vectors(self) -> "Vectors | None":
        """A row for each phrase, or None unless all have one."""
        rows = [phrase.vector for _, phrase in self.phrases if phrase.vector is not None]
        if not rows or len(rows) < len(self.phrases):
            return None
        import numpy as np

        return np.stack(rows)

    def may_fit(self, phrase: Phrase) -> bool:
        """A quick test that spares comparing a prompt with each phrase of most lessons."""
        if not (shared := len(self.terms & phrase.terms)) and not self.lesson.recurs:
            return False
        if phrase.vector is None or self.vectors is None:
            return True
        return similarity_bound(phrase, shared, max((self.vectors @ phrase.vector).tolist())) >= self.bar

    def similarity(self, phrase: Phrase, *roles: Role) -> float:
        if not self.lesson.recurs and self.terms.isdisjoint(phrase.terms):
            return 0.0
        return closest(phrase, self.lesson, [own for role, own in self.phrases if role in roles])

    def fit_at_hand_back(self, question: Phrase) -> float:
        """How far over the bar it is."""
        return self.similarity(question, "hand_back") - _SAME_HAND_BACK


def bar_of(lesson: Lesson) -> float:
    return _RECURRING if lesson.recurs else _LASTING if lesson.sounds_lasting else _CLOSELY


def closest(phrase: Phrase, lesson: Lesson, own: list[Phrase]) -> float:
    """Until a lesson recurs, a similar situation also shares a word with it. That spares most comparisons."""
    compared = own if lesson.recurs else (each for each in own if not each.terms.isdisjoint(phrase.terms))
    return max((similarity(phrase, each) for each in compared), default=0.0)


def texts_of(lesson: Lesson) -> list[tuple[Role, str]]:
    texts: list[tuple[Role, str]] = [("situation", each) for each in lesson.situations]
    for quote in lesson.quotes:
        texts += [("said", quote.user), ("agent", ending(quote.agent, 200)), ("hand_back", quote.hand_back)]
        texts += [("situation", f"{quote.request}: {quote.user}")] if quote.request else []
    return [(role, text) for role, text in dict.fromkeys(texts) if text]


class LessonCache:
    """Get it from `runtime.shared(Shelf)`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._store = runtime.store
        self._lock = threading.Lock()
        self._known: dict[str, dict[str, tuple[tuple[int, int], CachedLesson | None]]] = {}
        self._read_at: dict[str, tuple[int, str | None]] = {}
        self._lists: dict[str, list[CachedLesson]] = {}

    def all(self, projects: Sequence[str]) -> list[CachedLesson]:
        """In any status."""
        sequence = self._store.flags.sequence()
        with self._lock:
            return [known for project in projects for known in self._of(project, sequence)]

    def active(self, projects: Sequence[str]) -> list[CachedLesson]:
        return [known for known in self.all(projects) if known.entry.status == "active"]

    def embed(self, entry: Entry) -> None:
        """Store the vectors that a lesson lacks. Call it outside a transaction."""
        lesson = Lesson.read(entry)
        if not (lesson and lesson.quotes and (embedder := self._runtime.index.embedder)):
            return
        had = self._vectors(entry.id, embedder.name)
        phrases = [phrase_of(text, embedder) for _, text in texts_of(lesson) if digest(text) not in had]
        rows = [
            (digest(each.text), embedder.name, each.vector.astype("<f2").tobytes(), entry.id)
            for each in phrases
            if each.vector is not None
        ]
        if rows:
            with self._store.transaction():
                sql = "INSERT OR REPLACE INTO lesson_vectors SELECT id, ?, ?, ? FROM entries WHERE id = ?"
                self._store.db.run_many(sql, rows)
                self._store.flags.next_sequence()

    def _of(self, project: str, sequence: int) -> list[CachedLesson]:
        if self._read_at.get(project) == (sequence, self._model(project)):
            return self._lists[project]
        editions = self._store.db.rows(
            """SELECT id, sequence, (SELECT coalesce(max(rowid), 0) FROM lesson_vectors WHERE entry = id)
               FROM entries WHERE project = ? AND kind = 'lesson'""",
            project,
        )
        embedder = self._runtime.index.embedder if editions else None
        model = embedder.name if embedder else None
        before = self._known.get(project, {}) if self._read_at.get(project, (0, None))[1] == model else {}
        now = self._known[project] = {}
        for entry_id, changed, embedded in editions:
            is_current = entry_id in before and before[entry_id][0] == (changed, embedded)
            now[entry_id] = before[entry_id] if is_current else ((changed, embedded), self._load(entry_id, model))
        self._read_at[project] = (sequence, model)
        self._lists[project] = [known for _, known in now.values() if known]
        return self._lists[project]

    def _model(self, project: str) -> str | None:
        embedder = self._runtime.index.embedder if self._known.get(project) else None
        return embedder.name if embedder else None

    def _load(self, entry_id: str, model: str | None) -> CachedLesson | None:
        entry = self._store.entries.find(entry_id)
        if not (entry and (lesson := Lesson.read(entry))):
            return None
        phrases = [(role, Phrase(text)) for role, text in texts_of(lesson)]
        if model and (vectors := self._vectors(entry_id, model)):
            import numpy as np

            for _, phrase in phrases:
                if stored := vectors.get(digest(phrase.text)):
                    phrase.vector = np.frombuffer(stored, "<f2").astype(np.float32)
        return CachedLesson(entry, lesson, phrases)

    def _vectors(self, entry_id: str, model: str) -> dict[str, bytes]:
        sql = "SELECT phrase, vector FROM lesson_vectors WHERE entry = ? AND model = ?"
        return dict(self._store.db.rows(sql, entry_id, model))
