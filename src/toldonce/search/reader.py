"""Reading the index for one query. Each way to find candidates has a bound, whatever the size of the store."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from toldonce.errors import Unavailable
from toldonce.search.document import IndexedEntry
from toldonce.search.writer import ENTRY_COLUMNS, IndexMeta, Partition
from toldonce.store.sqlite.database import IN_JSON, Database
from toldonce.text.terms import is_unspaced

# `vectors` loads numpy, which a hook without the daemon must not. So only the functions that use it import it.
if TYPE_CHECKING:
    from toldonce.search.embedder import Embedder, Vectors
    from toldonce.search.vectors import Sketches

_MOST_COMPLETIONS = 24
_MOST_SKETCHES_PER_ENTRY = 1.25  # past that, the cache holds too many that are gone and is read anew


class QueryEmbedding(NamedTuple):
    vector: "Vectors"
    trust: float  # how far the model understands the text, above 0 and up to 1


class IndexCandidate(NamedTuple):
    indexed: IndexedEntry
    vectors: bytes  # packed; empty until the entry is embedded


class IndexReader:
    """The entries that pass one filter. The `by_` methods return numbers of entries, which `candidates` loads."""

    def __init__(
        self,
        db: Database,
        meta: IndexMeta,
        partitions: list[Partition],
        embedder: "Embedder | None",
        sketch_cache: dict[int, "Sketches"],
    ) -> None:
        self.partitions = partitions
        self.size = sum(partition.size for partition in partitions)
        # Vectors compare only with those of the model that made them.
        self.embedder = embedder if embedder and embedder.name == meta.model else None
        # While this stays equal, so does every answer.
        self.cache_key = (meta.generation, meta.sequence, bool(self.embedder), *partitions)
        self._db = db
        self._meta = meta
        self._sketch_cache = sketch_cache
        self._partitions_json = json.dumps([partition.number for partition in partitions])

    def split(self, size: int) -> list["IndexReader"]:
        """Return a reader of the partitions up to that size and one of the larger, leaving out either if empty."""
        small = [partition for partition in self.partitions if partition.size <= size]
        large = [partition for partition in self.partitions if partition.size > size]
        return [
            IndexReader(self._db, self._meta, part, self.embedder, self._sketch_cache)
            for part in (small, large)
            if part
        ]

    def embed_query(self, text: str) -> QueryEmbedding | None:
        """Embed the text. Return None if there is no model, it fails, or it does not know the language."""
        if not self.embedder or not (trust := self.embedder.trust(text)):
            return None
        try:
            return QueryEmbedding(self.embedder.query(text), trust)
        except Unavailable:
            return None

    def counts(self, terms: Iterable[str]) -> dict[str, int]:
        """Return how many entries hold each term, leaving out the terms that none holds."""
        sql = f"SELECT term, sum(cards) FROM counts WHERE term {IN_JSON} AND shelf {IN_JSON} GROUP BY term"
        return dict(self._db.rows(sql, json.dumps(list(terms)), self._partitions_json))

    def completions(self, prefix: str) -> dict[str, int]:
        """Return the shortest longer terms that begin so, with counts. For a Han character, the pairs that hold it."""
        first, last = ("\u3400", "\U0010ffff") if is_unspaced(prefix) else (prefix, f"{prefix}\U0010ffff")
        sql = f"""SELECT term, sum(cards) FROM counts WHERE term > ? AND term < ? AND instr(term, ?)
                  AND shelf {IN_JSON} GROUP BY term ORDER BY length(term) LIMIT ?"""
        return dict(self._db.rows(sql, first, last, prefix, self._partitions_json, _MOST_COMPLETIONS))

    def by_words(self, weights: Mapping[str, float], counts: Mapping[str, int], most: int, postings: int) -> list[int]:
        """Return the best entries by BM25 over the rarest terms: as many terms as have so many postings together."""
        rarest = rarest_terms(weights, counts, postings)
        if not rarest:
            return []
        sql = f"""SELECT number FROM json_each(?) AS given CROSS JOIN postings ON term = given.key
                  WHERE shelf {IN_JSON} GROUP BY number ORDER BY sum(weight * given.value) DESC, number DESC LIMIT ?"""
        return self._db.column(sql, json.dumps(rarest), self._partitions_json, most)

    def by_phrase(self, phrase: str, rarest: str, most: int, postings: int) -> list[int]:
        """Return the entries whose text holds the terms in this very order. `rarest` is one of the terms."""
        sql = f"""SELECT number FROM (SELECT number FROM postings WHERE term = ? AND shelf {IN_JSON} LIMIT ?)
                  CROSS JOIN cards USING (number) WHERE instr(' ' || words || ' ', ?) ORDER BY length(words) LIMIT ?"""
        return self._db.column(sql, rarest, self._partitions_json, postings, phrase, most)

    def by_keys(self, counts: Mapping[str, int], most: int) -> list[int]:
        """Return entries that hold any of the terms or cue keys, those of the rarest first."""
        sql = f"""SELECT number FROM json_each(?) AS given CROSS JOIN postings ON term = given.value
                  WHERE shelf {IN_JSON} LIMIT ?"""
        return self._db.column(sql, json.dumps(sorted(counts, key=counts.__getitem__)), self._partitions_json, most)

    def by_meaning(self, vector: "Vectors", most: int, *, quickly: bool = False) -> list[int]:
        """Return about the nearest entries. `quickly` may miss a distant one in a very large store."""
        from toldonce.search.vectors import Sketches, nearest  # numpy

        sketches = []
        for partition in self.partitions:
            cached = self._sketch_cache.get(partition.number)
            if cached is None or cached.entries > partition.size * _MOST_SKETCHES_PER_ENTRY:
                cached = Sketches.empty(len(vector))
            sketches.append(self._updated(cached, partition))
        return nearest(sketches, vector, most, quickly=quickly)

    def candidates(self, numbers: Collection[int]) -> dict[int, IndexCandidate]:
        """Load those of the entries that pass the filter."""
        sql = f"""SELECT number, rows, {ENTRY_COLUMNS} FROM cards LEFT JOIN vectors USING (number)
                  WHERE number {IN_JSON} AND +shelf {IN_JSON}"""
        rows = self._db.rows(sql, json.dumps(list(numbers)), self._partitions_json)
        return {row[0]: IndexCandidate(IndexedEntry._make(row[2:]), row[1] or b"") for row in rows}

    def ids(self) -> list[str]:
        return self._db.column(f"SELECT id FROM cards WHERE shelf {IN_JSON}", self._partitions_json)

    def first_vectors(self, ids: Iterable[str], width: int) -> dict[str, bytes]:
        """Return the packed vector of the first passage of each entry that is embedded, in the order given."""
        sql = """SELECT cards.id, substr(rows, 1, ?) FROM json_each(?) CROSS JOIN cards ON cards.id = value
                 JOIN vectors USING (number)"""
        return dict(self._db.rows(sql, width, json.dumps(list(ids))))

    def _updated(self, sketches: "Sketches", partition: Partition) -> "Sketches":
        """Return the sketches with those that the partition has gained since, and cache them."""
        if sketches.stamp < partition.stamp:
            sql = "SELECT number, bits FROM sketches WHERE shelf = ? AND stamp > ? AND stamp <= ?"
            rows = self._db.rows(sql, partition.number, sketches.stamp, partition.stamp)
            sketches = sketches.extended(partition.stamp, [row[0] for row in rows], [row[1] for row in rows])
        self._sketch_cache[partition.number] = sketches
        return sketches


def rarest_terms(weights: Mapping[str, float], counts: Mapping[str, int], postings: int) -> dict[str, float]:
    """Return the weights of the rarest terms, as many as have no more than so many postings together."""
    rarest = {}
    for term in sorted(weights, key=counts.__getitem__):
        postings -= counts[term]
        if postings < 0:
            break
        rarest[term] = weights[term]
    return rarest


def cosines_of(candidates: Mapping[int, IndexCandidate], query: QueryEmbedding | None) -> dict[int, list[float]]:
    """Return each embedded candidate's cosines to the query: those of its passages, then those of its situations."""
    packed = {number: candidate.vectors for number, candidate in candidates.items() if candidate.vectors}
    if not (query and packed):
        return {}
    from toldonce.search.vectors import cosines  # numpy

    return dict(zip(packed, cosines(list(packed.values()), query.vector * query.trust), strict=True))
