"""Bringing the index up to date with the store: first words and cues, which are quick, then vectors."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from toldonce.search.document import INDEX_VERSION, embedded_situations, embedded_texts
from toldonce.search.models import Progress
from toldonce.search.writer import IndexMeta, IndexWriter, Partition, PreparedEntry, revision_of
from toldonce.store.store import Store

if TYPE_CHECKING:
    from toldonce.search.embedder import Embedder

_BATCH_ENTRIES, _SMALL_BATCH_ENTRIES = 500, 25
_BATCH_CHARACTERS = 4_000_000
_NEWEST_ENTRIES = 4  # so many of the latest writes are embedded ahead of a backlog


class Indexer:
    """Made anew for each use. Any number of threads and processes may run one at the same time."""

    def __init__(self, store: Store, writer: IndexWriter) -> None:
        self._store = store
        self._writer = writer
        self._just_indexed: list[int] = []

    def position(self) -> tuple[IndexMeta, int]:
        """Return the index's state and the store's sequence number.

        An index of another store, or one that is ahead of this store, is emptied first.
        """
        meta = self._writer.meta()
        store_id, sequence = self._store.flags.position()
        origin = f"{store_id} {INDEX_VERSION}"
        if meta.origin != origin or meta.sequence > sequence:
            self._writer.clear(meta, origin)
            meta = self._writer.meta()
        return meta, sequence

    def index_changes(self, *, seconds: float | None = None, progress: Progress | None = None) -> bool:
        """Index the words and cues of changed entries, for at most `seconds`. Return whether that was all."""
        meta, goal = self.position()
        start, deadline = meta.sequence, time.monotonic() + (seconds or 0)
        batch_size = _SMALL_BATCH_ENTRIES if seconds and seconds <= 1 else _BATCH_ENTRIES
        while meta.sequence < goal:
            if seconds and time.monotonic() > deadline:
                return False
            self._index_batch(meta, goal, batch_size)
            meta, sequence = self.position()
            goal = min(goal, sequence)
            if progress:
                progress("Indexing", max(min(meta.sequence, goal) - start, 0), goal - start)
        return True

    def embed_few(self, embedder: "Embedder", within: Sequence[Partition], most: int, characters: int) -> bool:
        """Embed what waits in the partitions if it is little, or else only the newest. Return whether that was all."""
        if self._writer.meta().model != embedder.name:
            if self._writer.has_more_embedded_than(most):
                return False
            self._writer.change_model(embedder.name)
        waiting = self._writer.unembedded(most + 1, within)
        numbers = waiting if len(waiting) <= most else self._just_indexed
        return self._embed(embedder, numbers, characters, patient=False) == len(waiting)

    def embed_all(self, embedder: "Embedder", progress: Progress | None) -> None:
        from filelock import FileLock  # slow to import, and no hook gets here

        writer = self._writer
        writer.change_model(embedder.name)
        total = left = writer.count_unembedded()
        idle_rounds = 0
        while left and idle_rounds < 3 and writer.meta().model == embedder.name:
            # An import and the daemon's job may both be here; they take turns and so never embed an entry twice.
            with FileLock(f"{writer.path}.lock", mode=0o600):
                embedded = self._embed(embedder, writer.unembedded(_BATCH_ENTRIES), _BATCH_CHARACTERS, patient=True)
            idle_rounds = 0 if embedded else idle_rounds + 1
            if not embedded:  # those entries have changed or gone since they were indexed
                self.index_changes()
                self.remove_orphans()
            left = writer.count_unembedded()
            if progress:
                progress("Embedding", max(total - left, 0), total)

    def remove_orphans(self) -> None:
        """Remove the entries that left the store without a tombstone."""
        indexed = set(self._writer.all_ids())
        self._writer.remove(indexed.difference(head.id for head in self._store.entries.heads(None, statuses=None)))

    def _index_batch(self, meta: IndexMeta, goal: int, size: int) -> None:
        entries = self._store.entries
        heads, reached = entries.changed_between(meta.sequence, goal, size), goal
        if len(heads) == size:
            # One change can give many entries the same sequence number, and a batch must not end among them.
            reached = heads[-1].sequence
            heads = [head for head in heads if head.sequence < reached]
            heads += entries.changed_between(reached - 1, reached, -1)
        indexed = self._writer.revisions([head.id for head in heads])
        changed = entries.many(head.id for head in heads if indexed.get(head.id) != revision_of(head))
        prepared = [PreparedEntry.of(entry) for entry in changed]
        numbers = self._writer.apply(meta, prepared, entries.purged(meta.sequence, reached), reached)
        self._just_indexed = numbers[-_NEWEST_ENTRIES:]

    def _embed(self, embedder: "Embedder", numbers: Sequence[int], characters: int, *, patient: bool) -> int:
        """Embed those of the entries that fit in so many characters, and return how many that was."""
        from toldonce.search.vectors import pack  # numpy, which a hook without the daemon must not load

        indexed = self._writer.identify(numbers)
        texts: dict[int, list[str]] = {}
        situations: dict[int, int] = {}  # how many of an entry's texts are situations
        for entry in self._store.entries.many(indexed):
            number, revision = indexed[entry.id]
            own = embedded_texts(entry)
            size = sum(map(len, own))
            if revision == revision_of(entry) and size <= characters:
                texts[number], situations[number] = own, len(embedded_situations(entry))
                characters -= size
        for done in embedder.embed_groups(texts, patient=patient):
            packed = [(number, *pack(vectors, situations[number])) for number, vectors in done.items()]
            self._writer.add_vectors(embedder.name, packed)
        return len(texts)
