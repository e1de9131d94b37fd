"""The index file, and every change to it."""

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
from toldonce.store.database import Database

CARD_COLUMNS = ", ".join(IndexedEntry._fields)
_SCHEMA = Path(__file__).with_name("schema")


class IndexMeta(NamedTuple):
    origin: str | None
    sequence: int
    model: str | None
    generation: int


class PreparedEntry(NamedTuple):
    """An entry made ready outside the transaction that files it."""

    entry: Entry
    card: IndexedEntry
    postings: dict[str, int]
    meaning: bytes

    @classmethod
    def of(cls, entry: Entry) -> "PreparedEntry":
        card, meaning = indexed_entry(entry), blake2b(repr(embedded_texts(entry)).encode(), digest_size=12).digest()
        return cls(entry, card, card.postings(), meaning)


def edition(version_id: str, project: str, name: str) -> str:
    """What must be equal for a card to stand. A change of layer or staleness leaves it so."""
    return f"{version_id} {project} {name}"


class IndexWriter:
    def __init__(self, home: Home, *, busy_timeout: float) -> None:
        self.path = home.root / "index.db"
        self._log = Path(f"{self.path}-wal")
        if self._log.exists() and not self.path.exists():
            self.discard()
        self.db = Database(home, self.path, _SCHEMA, durable=False, busy_timeout=busy_timeout)
        self._inode: int | None = None

    def was_replaced(self) -> bool:
        """Whether the file that is open here has been deleted, by hand or by another process."""
        try:
            return self._inode is not None and os.stat(self.path).st_ino != self._inode
        except FileNotFoundError:
            return True

    def discard(self) -> None:
        for path in (self._log, Path(f"{self.path}-shm"), self.path):
            path.unlink(missing_ok=True)

    def facts(self) -> IndexMeta:
        facts = IndexMeta(*self.db.rows("SELECT origin, sequence, model, generation FROM facts")[0])
        self._inode = self._inode or os.stat(self.path).st_ino
        return facts

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """All statements inside read one state of the file, and take its lock once."""
        with self.db.connection:
            yield

    def empty(self, seen: IndexMeta, origin: str) -> None:
        """Start again, unless another process has just done so."""
        with self.db.transaction():
            if self.facts().generation == seen.generation:
                for table in ("sketches", "vectors", "unembedded", "counts", "postings", "cards", "shelves"):
                    self.db.run(f"DELETE FROM {table}")
                self.db.run("UPDATE facts SET origin = ?, sequence = 0, model = NULL, generation = random()", origin)

    def change_model(self, name: str) -> None:
        with self.db.transaction():
            if self.facts().model != name:
                self.db.run("DELETE FROM sketches")
                self.db.run("DELETE FROM vectors")
                self.db.run("INSERT OR IGNORE INTO unembedded SELECT number, shelf FROM cards")
                self.db.run("UPDATE facts SET model = ?, generation = random()", name)

    def file(self, seen: IndexMeta, filings: Sequence[PreparedEntry], gone: Iterable[str], sequence: int) -> list[int]:
        """Take the index from `seen` to `sequence`, unless another process has moved it. Returns the new cards."""
        with self.db.transaction():
            now = self.facts()
            if (now.generation, now.sequence) != (seen.generation, seen.sequence):
                return []
            postings, numbers = [], []
            for filing in filings:
                number, shelf = self._replace(filing)
                numbers.append(number)
                postings += [(term, shelf, number, weight) for term, weight in filing.postings.items()]
            postings.sort()
            self.db.run_many("INSERT INTO postings VALUES (?, ?, ?, ?)", postings)
            self.db.run_many(
                "INSERT INTO counts VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET cards = cards + ?3",
                [(*place, count) for place, count in Counter(posting[:2] for posting in postings).items()],
            )
            for entry_id in gone:
                self.remove(entry_id)
            self.db.run("UPDATE facts SET sequence = ?", sequence)
        return numbers

    def remove(self, entry_id: str) -> None:
        """Call it in a transaction."""
        for number, shelf, *card in self.db.rows(
            f"DELETE FROM cards WHERE id = ? RETURNING number, shelf, {CARD_COLUMNS}", entry_id
        ):
            places = [(term, shelf) for term in IndexedEntry(*card).postings()]
            self.db.run_many(f"DELETE FROM postings WHERE term = ? AND shelf = ? AND number = {number}", places)
            self.db.run_many("DELETE FROM counts WHERE term = ? AND shelf = ? AND cards = 1", places)
            self.db.run_many("UPDATE counts SET cards = cards - 1 WHERE term = ? AND shelf = ?", places)
            self.db.run("UPDATE shelves SET size = size - 1 WHERE shelf = ?", shelf)

    def add_vectors(self, model: str, embedded: Iterable[tuple[int, bytes, bytes]]) -> None:
        """Each is a card's number, its rows and its sketch. Those that came too late are dropped."""
        with self.db.transaction():
            for number, rows, bits in embedded if self.facts().model == model else ():
                for shelf in self.db.column("DELETE FROM unembedded WHERE number = ? RETURNING shelf", number):
                    self._attach(number, shelf, rows, bits)

    def _replace(self, filing: PreparedEntry) -> tuple[int, int]:
        entry = filing.entry
        kept = self.db.rows(
            "SELECT rows, bits FROM cards JOIN vectors USING (number) JOIN sketches USING (number) "
            "WHERE id = ? AND meaning = ?",
            *(entry.id, filing.meaning),
        )
        self.remove(entry.id)
        shelf = self.db.value(
            "INSERT INTO shelves (project, kind, status, progress, has_when, size) VALUES (?, ?, ?, ?, ?, 1) "
            "ON CONFLICT DO UPDATE SET size = size + 1 RETURNING shelf",
            *(entry.project, entry.kind, entry.status, entry.progress or "", bool(entry.when)),
        )
        number = self.db.value(
            f"INSERT INTO cards (shelf, edition, meaning, {CARD_COLUMNS}) VALUES (?, ?, ?{', ?' * len(IndexedEntry._fields)}) "
            "RETURNING number",
            *(shelf, edition(entry.version_id, entry.project, entry.name), filing.meaning, *filing.card),
        )
        if kept:
            self._attach(number, shelf, *kept[0])
        else:
            self.db.run("INSERT INTO unembedded VALUES (?, ?)", number, shelf)
        return number, shelf

    def _attach(self, number: int, shelf: int, rows: bytes, bits: bytes) -> None:
        stamp = self.db.value("UPDATE shelves SET stamp = stamp + 1 WHERE shelf = ? RETURNING stamp", shelf)
        self.db.run("INSERT INTO vectors VALUES (?, ?)", number, rows)
        self.db.run("INSERT INTO sketches VALUES (?, ?, ?, ?)", shelf, stamp, number, bits)
