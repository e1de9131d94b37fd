"""The index file: every change to it, and the reads that tell what is left to do. Queries are in `reader`."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from toldonce.home import Home
from toldonce.model.entry import Entry
from toldonce.search.document import IndexedEntry, embedded_texts, indexed_entry
from toldonce.store.entries import Head
from toldonce.store.sqlite.database import IN_JSON, Database, placeholders

ENTRY_COLUMNS = ", ".join(IndexedEntry._fields)
_SCHEMA = Path(__file__).with_name("schema")


class IndexMeta(NamedTuple):
    origin: str | None  # the store's id and the version of the index
    sequence: int  # the store's changes are indexed up to this one
    model: str | None  # the one that made every vector
    generation: int  # changes whenever the file or its vectors are emptied


class Partition(NamedTuple):
    """Entries that no filter tells apart. A filter is a set of partitions, so it applies before any cut."""

    number: int
    size: int
    stamp: int  # grows with each sketch that is added


class Filter(NamedTuple):
    """The allowed values of each column. None allows any."""

    project: Sequence[str] | None = None
    kind: Sequence[str] | None = None
    status: Sequence[str] | None = ("active",)
    progress: Sequence[str] | None = None


class PreparedEntry(NamedTuple):
    """An entry that is analysed already, so that the transaction that adds it is short."""

    entry: Entry
    indexed: IndexedEntry
    postings: dict[str, int]
    embedded_digest: bytes  # while it stays equal, the entry keeps its vectors

    @classmethod
    def of(cls, entry: Entry) -> "PreparedEntry":
        indexed = indexed_entry(entry)
        digest = blake2b(repr(embedded_texts(entry)).encode(), digest_size=12).digest()
        return cls(entry, indexed, indexed.postings(), digest)


def revision_of(entry: Entry | Head) -> str:
    """Return a key that changes whenever the entry must be indexed again. A new layer or stale flag leaves it."""
    return f"{entry.version_id} {entry.project} {entry.name}"


class IndexWriter:
    """Each revision of an entry is indexed under a new number, which postings and vectors refer to."""

    def __init__(self, home: Home, *, busy_timeout: float) -> None:
        self.path = home.root / "index.db"
        self._log = Path(f"{self.path}-wal")
        if self._log.exists() and not self.path.exists():
            self.discard()
        self.db = Database(home, self.path, _SCHEMA, durable=False, busy_timeout=busy_timeout)
        self._inode: int | None = None

    def was_replaced(self) -> bool:
        """Return whether the file that is open here has been deleted, by hand or by another process."""
        try:
            return self._inode is not None and os.stat(self.path).st_ino != self._inode
        except FileNotFoundError:
            return True

    def discard(self) -> None:
        for path in (self._log, Path(f"{self.path}-shm"), self.path):
            path.unlink(missing_ok=True)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Let all statements inside read one state of the file, and take its lock once."""
        with self.db.connection:
            yield

    def meta(self) -> IndexMeta:
        meta = IndexMeta(*self.db.rows("SELECT origin, sequence, model, generation FROM facts")[0])
        self._inode = self._inode or os.stat(self.path).st_ino
        return meta

    def find_partitions(self, allowed: Filter) -> list[Partition]:
        """Return the partitions that pass the filter and are not empty."""
        given = {column: values for column, values in allowed._asdict().items() if values is not None}
        sql = "SELECT shelf, size, stamp FROM shelves WHERE size" + "".join(f" AND {name} {IN_JSON}" for name in given)
        return [Partition(*row) for row in self.db.rows(sql, *(json.dumps(list(values)) for values in given.values()))]

    def all_ids(self) -> list[str]:
        return self.db.column("SELECT id FROM cards")

    def revisions(self, ids: Sequence[str]) -> dict[str, str]:
        """Return the indexed revision of each of the entries that is indexed."""
        return dict(self.db.rows(f"SELECT id, edition FROM cards WHERE id {IN_JSON}", json.dumps(ids)))

    def identify(self, numbers: Sequence[int]) -> dict[str, tuple[int, str]]:
        """Return the number and revision of those that are still indexed, by entry id and in the order given."""
        sql = "SELECT cards.id, number, edition FROM json_each(?) CROSS JOIN cards ON number = value"
        return {entry_id: (number, revision) for entry_id, number, revision in self.db.rows(sql, json.dumps(numbers))}

    def unembedded(self, most: int, within: Sequence[Partition] | None = None) -> list[int]:
        """Return the numbers of the newest entries that have no vectors yet."""
        if within is None:
            return self.db.column("SELECT number FROM unembedded ORDER BY number DESC LIMIT ?", most)
        occupied = "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM unembedded WHERE shelf = value)"
        newest = "SELECT number FROM unembedded WHERE shelf = ? ORDER BY number DESC LIMIT ?"
        numbers = []
        for partition in self.db.column(occupied, json.dumps([partition.number for partition in within])):
            numbers += self.db.column(newest, partition, most)
        return sorted(numbers, reverse=True)[:most]

    def count_unembedded(self) -> int:
        return int(self.db.value("SELECT count(*) FROM unembedded"))

    def has_more_embedded_than(self, count: int) -> bool:
        return bool(self.db.value("SELECT 1 FROM vectors LIMIT 1 OFFSET ?", count))

    def clear(self, seen: IndexMeta, origin: str) -> None:
        """Empty the index, unless another process has done so since `seen` was read."""
        with self.db.transaction():
            if self.meta().generation == seen.generation:
                for table in ("sketches", "vectors", "unembedded", "counts", "postings", "cards", "shelves"):
                    self.db.run(f"DELETE FROM {table}")
                self.db.run("UPDATE facts SET origin = ?, sequence = 0, model = NULL, generation = random()", origin)

    def change_model(self, name: str) -> None:
        """Drop the vectors if another model made them."""
        with self.db.transaction():
            if self.meta().model != name:
                self.db.run("DELETE FROM sketches")
                self.db.run("DELETE FROM vectors")
                self.db.run("INSERT OR IGNORE INTO unembedded SELECT number, shelf FROM cards")
                self.db.run("UPDATE facts SET model = ?, generation = random()", name)

    def apply(self, seen: IndexMeta, changed: Sequence[PreparedEntry], gone: Iterable[str], sequence: int) -> list[int]:
        """Take the index from `seen` to `sequence`, unless another process has moved it. Return the new numbers."""
        with self.db.transaction():
            now = self.meta()
            if (now.generation, now.sequence) != (seen.generation, seen.sequence):
                return []
            postings, numbers = [], []
            for prepared in changed:
                number, partition = self._replace(prepared)
                numbers.append(number)
                postings += [(term, partition, number, weight) for term, weight in prepared.postings.items()]
            self._add_postings(postings)
            for entry_id in gone:
                self._remove(entry_id)
            self.db.run("UPDATE facts SET sequence = ?", sequence)
        return numbers

    def remove(self, ids: Iterable[str]) -> None:
        with self.db.transaction():
            for entry_id in ids:
                self._remove(entry_id)

    def add_vectors(self, model: str, embedded: Iterable[tuple[int, bytes, bytes]]) -> None:
        """Store each number's vectors and sketch, unless the entry or the model has changed meanwhile."""
        with self.db.transaction():
            if self.meta().model != model:
                return
            for number, vectors, sketch in embedded:
                for partition in self.db.column("DELETE FROM unembedded WHERE number = ? RETURNING shelf", number):
                    self._insert_vectors(number, partition, vectors, sketch)

    def _replace(self, prepared: PreparedEntry) -> tuple[int, int]:
        """Index the entry without its postings, and return its number and its partition's."""
        entry = prepared.entry
        kept_vectors = self.db.rows(
            "SELECT rows, bits FROM cards JOIN vectors USING (number) JOIN sketches USING (number) "
            "WHERE id = ? AND meaning = ?",
            *(entry.id, prepared.embedded_digest),
        )
        self._remove(entry.id)
        partition = self.db.value(
            "INSERT INTO shelves (project, kind, status, progress, has_when, size) VALUES (?, ?, ?, ?, ?, 1) "
            "ON CONFLICT DO UPDATE SET size = size + 1 RETURNING shelf",
            *(entry.project, entry.kind, entry.status, entry.progress or "", bool(prepared.indexed.situations)),
        )
        row = (partition, revision_of(entry), prepared.embedded_digest, *prepared.indexed)
        columns = f"shelf, edition, meaning, {ENTRY_COLUMNS}"
        number = self.db.value(f"INSERT INTO cards ({columns}) VALUES ({placeholders(row)}) RETURNING number", *row)
        if kept_vectors:
            self._insert_vectors(number, partition, *kept_vectors[0])
        else:
            self.db.run("INSERT INTO unembedded VALUES (?, ?)", number, partition)
        return number, partition

    def _remove(self, entry_id: str) -> None:
        sql = f"DELETE FROM cards WHERE id = ? RETURNING number, shelf, {ENTRY_COLUMNS}"
        for number, partition, *columns in self.db.rows(sql, entry_id):
            self._remove_postings(number, partition, IndexedEntry(*columns).postings())
            self.db.run("UPDATE shelves SET size = size - 1 WHERE shelf = ?", partition)

    def _add_postings(self, postings: list[tuple[str, int, int, int]]) -> None:
        """Insert rows of term, partition, number and weight, and raise the counts of their terms."""
        postings.sort()
        self.db.run_many("INSERT INTO postings VALUES (?, ?, ?, ?)", postings)
        self.db.run_many(
            "INSERT INTO counts VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET cards = cards + ?3",
            [(*key, count) for key, count in Counter(posting[:2] for posting in postings).items()],
        )

    def _remove_postings(self, number: int, partition: int, weights: dict[str, int]) -> None:
        keys = [(term, partition) for term in weights]
        self.db.run_many(
            "DELETE FROM postings WHERE term = ? AND shelf = ? AND number = ?", [(*key, number) for key in keys]
        )
        self.db.run_many("DELETE FROM counts WHERE term = ? AND shelf = ? AND cards = 1", keys)
        self.db.run_many("UPDATE counts SET cards = cards - 1 WHERE term = ? AND shelf = ?", keys)

    def _insert_vectors(self, number: int, partition: int, vectors: bytes, sketch: bytes) -> None:
        stamp = self.db.value("UPDATE shelves SET stamp = stamp + 1 WHERE shelf = ? RETURNING stamp", partition)
        self.db.run("INSERT INTO vectors VALUES (?, ?)", number, vectors)
        self.db.run("INSERT INTO sketches VALUES (?, ?, ?, ?)", partition, stamp, number, sketch)
