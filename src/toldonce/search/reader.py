"""Reading the index for one query. Each way to find candidates has a bound, whatever the size of the store."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from toldonce.errors import Unavailable
from toldonce.search.document import IndexedEntry
from toldonce.search.writer import CARD_COLUMNS, IndexMeta
from toldonce.store.database import Database
from toldonce.text.terms import is_unspaced

if TYPE_CHECKING:
    from toldonce.search.embedder import Embedder, Vectors
    from toldonce.search.vectors import Sketches

_MOST_COMPLETIONS = 24


class Partition(NamedTuple):
    number: int
    size: int
    stamp: int


class QueryEmbedding(NamedTuple):
    vector: "Vectors"
    trust: float  # how far the model understands the text, above 0 and up to 1


class Candidate(NamedTuple):
    card: IndexedEntry
    rows: bytes  # its vectors; empty while it has none


class IndexReader:
    """The entries that pass one filter. The embedder is used only if it made the stored vectors."""

    def __init__(
        self,
        db: Database,
        facts: IndexMeta,
        shelves: list[Partition],
        embedder: "Embedder | None",
        sketches: dict[int, "Sketches"],
    ) -> None:
        self.shelves = shelves
        self.size = sum(shelf.size for shelf in shelves)
        self.embedder = embedder if embedder and embedder.name == facts.model else None
        # While this stays equal, so does every answer.
        self.edition = (facts.generation, facts.sequence, bool(self.embedder), *shelves)
        self._db = db
        self._facts = facts
        self._sketches = sketches
        self._numbers = json.dumps([shelf.number for shelf in shelves])

    def split(self, size: int) -> list["IndexReader"]:
        """One for the shelves of up to that size and one for the larger, leaving out either if it is empty."""
        parts = ([each for each in self.shelves if (each.size > size) == large] for large in (False, True))
        return [IndexReader(self._db, self._facts, part, self.embedder, self._sketches) for part in parts if part]

    def meaning(self, text: str) -> QueryEmbedding | None:
        """None when words must do: there is no model, it fails, or it does not know the language."""
        if not self.embedder or not (trust := self.embedder.trust(text)):
            return None
        try:
            return QueryEmbedding(self.embedder.query(text), trust)
        except Unavailable:
            return None

    def counts(self, terms: Iterable[str]) -> dict[str, int]:
        """How many entries hold each term, for those that any does."""
        return dict(
            self._db.rows(
                """SELECT term, sum(cards) FROM counts WHERE term IN (SELECT value FROM json_each(?))
                   AND shelf IN (SELECT value FROM json_each(?)) GROUP BY term""",
                *(json.dumps(list(terms)), self._numbers),
            )
        )

    def completions(self, prefix: str) -> dict[str, int]:
        """The shortest longer terms that begin so, with their counts. For one Han character, the pairs that hold it."""
        first, last = ("\u3400", "\U0010ffff") if is_unspaced(prefix) else (prefix, f"{prefix}\U0010ffff")
        return dict(
            self._db.rows(
                """SELECT term, sum(cards) FROM counts WHERE term > ? AND term < ? AND instr(term, ?)
                   AND shelf IN (SELECT value FROM json_each(?)) GROUP BY term ORDER BY length(term) LIMIT ?""",
                *(first, last, prefix, self._numbers, _MOST_COMPLETIONS),
            )
        )

    def by_words(self, weights: Mapping[str, float], counts: Mapping[str, int], most: int, postings: int) -> list[int]:
        """The best cards by BM25 over the rarest terms, as many terms as have that many postings together."""
        rarest = {}
        for term in sorted(weights, key=counts.__getitem__):
            if (postings := postings - counts[term]) < 0:
                break
            rarest[term] = weights[term]
        if not rarest:
            return []
        return self._db.column(
            """SELECT number FROM json_each(?) AS given CROSS JOIN postings ON term = given.key
               WHERE shelf IN (SELECT value FROM json_each(?))
               GROUP BY number ORDER BY sum(weight * given.value) DESC, number DESC LIMIT ?""",
            *(json.dumps(rarest), self._numbers, most),
        )

    def by_phrase(self, phrase: str, rarest: str, most: int, postings: int) -> list[int]:
        """The cards whose text holds the terms in this very order. `rarest` is one of them."""
        return self._db.column(
            """SELECT number FROM (
                   SELECT number FROM postings WHERE term = ? AND shelf IN (SELECT value FROM json_each(?)) LIMIT ?
               ) CROSS JOIN cards USING (number)
               WHERE instr(' ' || words || ' ', ?) ORDER BY length(words) LIMIT ?""",
            *(rarest, self._numbers, postings, phrase, most),
        )

    def by_keys(self, counts: Mapping[str, int], most: int) -> list[int]:
        """The cards under the rarest of the terms."""
        return self._db.column(
            """SELECT number FROM json_each(?) AS given CROSS JOIN postings ON term = given.value
               WHERE shelf IN (SELECT value FROM json_each(?)) LIMIT ?""",
            *(json.dumps(sorted(counts, key=counts.__getitem__)), self._numbers, most),
        )

    def by_meaning(self, vector: "Vectors", most: int, *, quickly: bool = False) -> list[int]:
        """About the nearest cards. `quickly` may miss a distant one in a very large store."""
        from toldonce.search.vectors import nearest

        return nearest(self._current_sketches(len(vector)), vector, most, quickly=quickly)

    def cards(self, numbers: Collection[int]) -> dict[int, Candidate]:
        rows = self._db.rows(
            f"""SELECT number, rows, {CARD_COLUMNS} FROM cards LEFT JOIN vectors USING (number)
                WHERE number IN (SELECT value FROM json_each(?)) AND +shelf IN (SELECT value FROM json_each(?))""",
            *(json.dumps(list(numbers)), self._numbers),
        )
        return {row[0]: Candidate(IndexedEntry._make(row[2:]), row[1] or b"") for row in rows}

    def ids(self) -> list[str]:
        return self._db.column("SELECT id FROM cards WHERE shelf IN (SELECT value FROM json_each(?))", self._numbers)

    def text_vectors(self, ids: Iterable[str]) -> tuple[list[str], "Vectors"]:
        """Those of the entries that are embedded, and the vector of the first passage of each."""
        from toldonce.search.vectors import unpack

        width = len(meaning.vector) if (meaning := self.meaning("text")) else 0
        rows = self._db.rows(
            """SELECT cards.id, substr(rows, 1, ?) FROM json_each(?) CROSS JOIN cards ON cards.id = value
               JOIN vectors USING (number)""",
            *(width, json.dumps(list(ids) if width else [])),
        )
        return [row[0] for row in rows], unpack(b"".join(row[1] for row in rows), width or 1)

    def _current_sketches(self, width: int) -> list["Sketches"]:
        """Those of each shelf, read once and then only as they grow."""
        from toldonce.search.vectors import Sketches

        current = []
        for shelf in self.shelves:
            held = self._sketches.get(shelf.number)
            if held is None or held.cards > shelf.size * 1.25:
                held = Sketches.empty(width)
            if held.stamp < shelf.stamp:
                newer = "SELECT number, bits FROM sketches WHERE shelf = ? AND stamp > ? AND stamp <= ?"
                rows = self._db.rows(newer, shelf.number, held.stamp, shelf.stamp)
                held = held.grown(shelf.stamp, [row[0] for row in rows], [row[1] for row in rows])
            self._sketches[shelf.number] = held
            current.append(held)
        return current


def cosines_of(found: Mapping[int, Candidate], meaning: QueryEmbedding | None) -> dict[int, list[float]]:
    """Each card's cosines: of its passages, then of its `when` cues. Cards without vectors are left out."""
    rows = {number: each.rows for number, each in found.items() if each.rows}
    if not (meaning and rows):
        return {}
    from toldonce.search.vectors import cosines

    return dict(zip(rows, cosines(list(rows.values()), meaning.vector * meaning.trust), strict=True))
