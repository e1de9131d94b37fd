"""Keeping the index level with the store: first words and cues, which are quick, then vectors."""

import json
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from toldonce.search.document import EDITION, MOST_SITUATIONS, embedded_texts
from toldonce.search.models import Progress
from toldonce.search.reader import Partition
from toldonce.search.writer import IndexMeta, IndexWriter, PreparedEntry, edition
from toldonce.store.store import Store

if TYPE_CHECKING:
    from toldonce.search.embedder import Embedder

_CARDS_AT_ONCE = 500
_FRESH_CARDS = 4
_CHARACTERS_AT_ONCE = 4_000_000


class Indexer:
    def __init__(self, store: Store, catalogue: IndexWriter) -> None:
        self._store = store
        self._catalogue = catalogue
        self._db = catalogue.db
        self._just_filed: list[int] = []

    def position(self) -> tuple[IndexMeta, int]:
        """The index's facts and the store's sequence. An index of another store, or of its future, is emptied."""
        facts = self._catalogue.facts()
        sequence, store = self._store.db.column(
            "SELECT value FROM flags WHERE name IN ('sequence', 'store') ORDER BY name"
        )
        if facts.origin != f"{store} {EDITION}" or facts.sequence > int(sequence):
            self._catalogue.empty(facts, f"{store} {EDITION}")
            facts = self._catalogue.facts()
        return facts, int(sequence)

    def file_changes(self, *, seconds: float | None = None, progress: Progress | None = None) -> bool:
        """Returns whether the index is level. With `seconds`, it goes in small steps and stops after that long."""
        facts, goal = self.position()
        start, deadline = facts.sequence, time.monotonic() + (seconds or 0)
        while facts.sequence < goal:
            if seconds and time.monotonic() > deadline:
                return False
            self._file_next(facts, goal, _CARDS_AT_ONCE if not seconds or seconds > 1 else 25)
            facts, sequence = self.position()
            goal = min(goal, sequence)
            if progress:
                progress("Indexing", max(min(facts.sequence, goal) - start, 0), goal - start)
        return True

    def waiting(self, shelves: Sequence[int] | None, most: int) -> list[int]:
        """The newest cards that have no vectors yet."""
        if shelves is None:
            return self._db.column("SELECT number FROM unembedded ORDER BY number DESC LIMIT ?", most)
        newest = "SELECT number FROM unembedded WHERE shelf = ? ORDER BY number DESC LIMIT ?"
        occupied = "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM unembedded WHERE shelf = value)"
        found = [self._db.column(newest, shelf, most) for shelf in self._db.column(occupied, json.dumps(shelves))]
        return sorted((number for each in found for number in each), reverse=True)[:most]

    def embed(self, embedder: "Embedder", numbers: Sequence[int], characters: int = _CHARACTERS_AT_ONCE) -> int:
        """Embed those of the cards that fit in so many characters, and return how many that was."""
        from toldonce.search.vectors import pack

        cards = "SELECT cards.id, number, edition FROM json_each(?) CROSS JOIN cards ON number = value"
        filed = {entry_id: rest for entry_id, *rest in self._db.rows(cards, json.dumps(numbers))}
        texts: dict[int, list[str]] = {}
        cues: dict[int, int] = {}
        for entry in self._store.entries.many(filed):
            number, filed_edition = filed[entry.id]
            own = embedded_texts(entry)
            size = sum(map(len, own))
            if filed_edition == edition(entry.version_id, entry.project, entry.name) and size <= characters:
                texts[number], cues[number] = own, min(len(entry.when), MOST_SITUATIONS)
                characters -= size
        if texts:
            vectors, start, embedded = embedder.embed([text for own in texts.values() for text in own]), 0, []
            for number, own in texts.items():
                embedded.append((number, *pack(vectors[start : (start := start + len(own))], cues[number])))
            self._catalogue.add_vectors(embedder.name, embedded)
        return len(texts)

    def embed_fresh(self, embedder: "Embedder", shelves: Sequence[Partition], cards: int, characters: int) -> bool:
        """Embed what waits on the shelves if it is little, or else only the newest. Returns whether that was all."""
        if self._catalogue.facts().model != embedder.name:
            if self._db.value("SELECT count(*) FROM (SELECT 1 FROM vectors LIMIT ?)", cards + 1) > cards:
                return False
            self._catalogue.change_model(embedder.name)
        waiting = self.waiting([shelf.number for shelf in shelves], cards + 1)
        return self.embed(embedder, waiting if len(waiting) <= cards else self._just_filed, characters) == len(waiting)

    def embed_all(self, embedder: "Embedder", progress: Progress | None) -> None:
        from filelock import FileLock

        self._catalogue.change_model(embedder.name)
        total = left = self.unembedded()
        idle_rounds = 0
        while left and idle_rounds < 3 and self._catalogue.facts().model == embedder.name:
            # An import and the daemon's job may both be here; they take turns and so never embed a card twice.
            with FileLock(f"{self._catalogue.path}.lock", mode=0o600):
                embedded = self.embed(embedder, self.waiting(None, _CARDS_AT_ONCE))
            idle_rounds = 0 if embedded else idle_rounds + 1
            if not embedded:  # their entries have changed or gone since
                self.file_changes()
                self.drop_orphans()
            left = self.unembedded()
            if progress:
                progress("Embedding", max(total - left, 0), total)

    def unembedded(self) -> int:
        return int(self._db.value("SELECT count(*) FROM unembedded"))

    def drop_orphans(self) -> None:
        """Remove the cards of entries that left the store without a tombstone."""
        filed = set(self._db.column("SELECT id FROM cards"))
        orphans = filed.difference(self._store.db.column("SELECT id FROM entries"))
        with self._db.transaction():
            for entry_id in orphans:
                self._catalogue.remove(entry_id)

    def _file_next(self, facts: IndexMeta, goal: int, most: int) -> None:
        changes = self._store.db.rows(
            "SELECT sequence, id, head, project, name FROM entries WHERE sequence > ? AND sequence <= coalesce("
            "(SELECT sequence FROM entries WHERE sequence > ?1 AND sequence <= ?2 ORDER BY 1 LIMIT 1 OFFSET ?3), ?2)",
            *(facts.sequence, goal, most - 1),
        )
        reached = max(change[0] for change in changes) if len(changes) >= most else goal
        ids = json.dumps([change[1] for change in changes])
        editions = "SELECT id, edition FROM cards WHERE id IN (SELECT value FROM json_each(?))"
        filed: dict[str, str] = dict(self._db.rows(editions, ids))
        changed = [entry_id for _, entry_id, *now in changes if filed.get(entry_id) != edition(*now)]
        purged = "SELECT id FROM tombstones WHERE sequence > ? AND sequence <= ? AND id NOT IN (SELECT id FROM entries)"
        gone = self._store.db.column(purged, facts.sequence, reached)
        filings = [PreparedEntry.of(entry) for entry in self._store.entries.many(changed)]
        self._just_filed = self._catalogue.file(facts, filings, gone, reached)[-_FRESH_CARDS:]
