"""The search index over entries: derived from the store, and rebuilt by itself when it is missing or damaged."""

import json
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import apsw

from toldonce.errors import Unavailable
from toldonce.faults import log_fault
from toldonce.home import Home
from toldonce.model.entry import WRITTEN_KINDS, Entry
from toldonce.search import scoring
from toldonce.search.indexer import Indexer
from toldonce.search.loading import load_model, model_fault
from toldonce.search.models import Progress, find_model, search_settings
from toldonce.search.reader import IndexReader, Partition
from toldonce.search.scoring import Scored
from toldonce.search.writer import IndexWriter
from toldonce.settings import Mode, Settings
from toldonce.store.database import DAMAGE
from toldonce.store.store import Store
from toldonce.text.display import encodable

if TYPE_CHECKING:
    from toldonce.search.embedder import Embedder, Vectors
    from toldonce.search.vectors import Sketches

__all__ = ["Index", "IndexState", "Scored"]

Answer = TypeVar("Answer")
_SECONDS_BETWEEN_JOBS = 5


class _Allowance(NamedTuple):
    """How far behind a query may find the index and still bring it level. The rest is left to the daemon's job."""

    changes: float
    seconds: float | None
    cards: int  # to embed
    characters: int


_IN_A_HOOK = _Allowance(changes=100, seconds=0.1, cards=8, characters=3_000)
_IN_A_HURRY = _Allowance(changes=2_000, seconds=0.08, cards=0, characters=0)
_ON_REQUEST = _Allowance(changes=float("inf"), seconds=None, cards=200, characters=40_000)


@dataclass(frozen=True)
class IndexState:
    model: str | None  # None when search runs on words and cues alone
    unembedded: int
    problem: str | None = None  # why the chosen model cannot be used


class Index:
    """Safe to share between threads. A query sees every committed write, from any process.

    Only a hook does not wait for a large backlog, as after a rebuild: it answers from what is indexed so far.
    """

    def __init__(self, home: Home, settings: Settings, store: Store, *, mode: Mode) -> None:
        self._home = home
        self._settings = settings
        self._store = store
        self._is_fallback = mode == "fallback"
        self._in_a_hook = {"fallback": _IN_A_HURRY, "daemon": _IN_A_HOOK, "cli": _ON_REQUEST}[mode]
        self._catalogue = self._open()
        self._sketches: tuple[int, dict[int, Sketches]] = (0, {})  # of one generation, by shelf
        self._next_job = 0.0
        # Looking for the model's files costs a tenth of a hook, so the daemon does not do it at each.
        self._seconds_a_model_stands = 5 if mode == "daemon" else 0
        self._loaded: tuple[object, float, Embedder | str | None] = (None, 0, None)

    @property
    def embedder(self) -> "Embedder | None":
        """None without a usable model, and in a hurry. The first use loads it; nothing is ever downloaded."""
        if self._is_fallback:
            return None
        chosen, (loaded_for, until, loaded) = search_settings(self._settings), self._loaded
        if loaded is None or chosen is not loaded_for or time.monotonic() > until:
            loaded = load_model(self._settings)
            self._loaded = (chosen, time.monotonic() + self._seconds_a_model_stands, loaded)
        return None if isinstance(loaded, str) else loaded

    def catch_up(self, progress: Progress | None = None) -> None:
        """Index and embed every change, and return when all is searchable: by words alone if an endpoint is down."""

        def level(catalogue: IndexWriter) -> None:
            follower = Indexer(self._store, catalogue)
            follower.file_changes(progress=progress)
            if (follower.unembedded() or self._other_model(catalogue)) and (embedder := self.embedder):
                try:
                    follower.embed_all(embedder, progress)
                except Unavailable:
                    log_fault(self._home, "embedding")

        self._mending(level)

    def warm(self) -> None:
        """Load all that a query needs."""

        def load(lookup: IndexReader) -> None:
            if meaning := lookup.meaning("get ready"):
                lookup.by_meaning(meaning.vector, 1)

        _ = self.embedder
        self._consult(load, None, None, ("active",), None, _ON_REQUEST._replace(seconds=1.0), embed=True)

    def rebuild(self, progress: Progress | None = None) -> None:
        """Build the index anew from the store."""
        self._catalogue.discard()
        self._catalogue = self._open()
        self.catch_up(progress)

    def erase_traces(self) -> None:
        """Remove from the disk what the store has purged."""

        def erase(catalogue: IndexWriter) -> None:
            follower = Indexer(self._store, catalogue)
            follower.file_changes()
            follower.drop_orphans()
            catalogue.db.erase_traces()

        self._mending(erase)

    def state(self, *, load: bool = False) -> IndexState:
        """Only with `load` is the model tried, which finds a damaged one or an endpoint that is down."""
        chosen, files = search_settings(self._settings), find_model(self._settings)
        if chosen.is_off:
            return IndexState(None, 0)
        if not (files or chosen.endpoint):
            return IndexState(None, 0, f"The model {chosen.model} is not on this machine. Run `toldonce setup`.")
        if load and (problem := model_fault(self._settings)):
            return IndexState(None, 0, problem)

        def count(catalogue: IndexWriter) -> int:
            follower = Indexer(self._store, catalogue)
            since = 0 if self._other_model(catalogue) else follower.position()[0].sequence
            unfiled: int = self._store.db.value("SELECT count(*) FROM entries WHERE sequence > ?", since)
            return unfiled + (follower.unembedded() if since else 0)

        return IndexState(chosen.model, self._mending(count))

    def search(
        self,
        query: str,
        projects: Sequence[str] | None,
        *,
        k: int,
        kinds: Sequence[str] | None = None,
        statuses: Sequence[str] = ("active",),
        progress: str | None = None,
        embed: bool = True,
        in_a_hook: bool = False,
    ) -> list[Scored]:
        """The best entries, with scores from 0 to 1. Filters apply before the cut. Without `embed`, words decide."""
        allowance, postings = (self._in_a_hook, 2_000) if in_a_hook or self._is_fallback else (_ON_REQUEST, 150_000)

        def best(lookup: IndexReader) -> list[Scored]:
            return scoring.search(lookup, encodable(query), k, postings=postings) if lookup.size else []

        return self._consult(best, projects, kinds, statuses, progress, allowance, embed=embed)

    def similar(self, entry: Entry, projects: Sequence[str], *, k: int) -> list[Scored]:
        """Other active written entries that say much the same, or speak of the same thing."""

        def alike(lookup: IndexReader) -> list[Scored]:
            return scoring.similar(lookup, entry, k)

        return self._consult(alike, projects, WRITTEN_KINDS, ("active",), None, _ON_REQUEST, embed=True)

    def consult(self, ask: Callable[[IndexReader], Answer], projects: Sequence[str], kinds: Sequence[str]) -> Answer:
        """For a hook that ranks active entries in its own way."""
        return self._consult(ask, projects, kinds, ("active",), None, self._in_a_hook, embed=True)

    def vectors(self, ids: Collection[str]) -> dict[str, "Vectors"]:
        """The unit vector of each entry's text, for those that are embedded. `catch_up` first to have them all."""

        def read(lookup: IndexReader) -> dict[str, "Vectors"]:
            found, vectors = lookup.text_vectors(ids)
            return dict(zip(found, vectors, strict=True))

        return self._consult(read, None, None, None, None, self._in_a_hook, embed=True)

    def near_pairs(
        self,
        projects: Sequence[str] | None,
        *,
        kinds: Sequence[str] = WRITTEN_KINDS,
        at_least: float = 0.8,
        among: Collection[str] | None = None,
    ) -> list[tuple[str, str, float]]:
        """Pairs of active entries whose texts have that cosine, closest first and a few for each entry.

        With `among`, only pairs that hold one of those ids, which spares comparing all with all.
        """

        def pairs(lookup: IndexReader) -> list[tuple[str, str, float]]:
            return scoring.near_pairs(lookup, at_least, among)

        self.catch_up()
        return self._consult(pairs, projects, kinds, ("active",), None, _ON_REQUEST, embed=True)

    def close(self) -> None:
        self._catalogue.db.close()

    def _consult(
        self,
        ask: Callable[[IndexReader], Answer],
        projects: Sequence[str] | None,
        kinds: Sequence[str] | None,
        statuses: Sequence[str] | None,
        progress: str | None,
        allowance: _Allowance,
        *,
        embed: bool,
    ) -> Answer:
        filters = {"project": projects, "kind": kinds, "status": statuses, "progress": progress and [progress]}
        given = {column: json.dumps(list(values)) for column, values in filters.items() if values is not None}
        condition = "".join(f" AND {column} IN (SELECT value FROM json_each(?))" for column in given)

        def shelves(catalogue: IndexWriter) -> list[Partition]:
            rows = catalogue.db.rows(f"SELECT shelf, size, stamp FROM shelves WHERE size{condition}", *given.values())
            return [Partition(*row) for row in rows]

        def answer(catalogue: IndexWriter) -> Answer:
            follower = Indexer(self._store, catalogue)
            facts, sequence = follower.position()
            behind = sequence - facts.sequence
            if behind and not self._try(
                lambda: behind <= allowance.changes and follower.file_changes(seconds=allowance.seconds)
            ):
                self._leave_to_job()
            chosen = shelves(catalogue)
            embedder = self.embedder if embed and chosen else None
            if embedder and (facts.model != embedder.name or follower.waiting([each.number for each in chosen], 1)):
                cards, characters = allowance.cards, allowance.characters
                may_wait = allowance is not _IN_A_HOOK or not embedder.is_remote
                if not self._try(lambda: may_wait and follower.embed_fresh(embedder, chosen, cards, characters)):
                    self._leave_to_job()
                facts, chosen = catalogue.facts(), shelves(catalogue)
            if self._sketches[0] != facts.generation:
                self._sketches = (facts.generation, {})
            with catalogue.snapshot():
                return ask(
                    IndexReader(catalogue.db, facts._replace(sequence=sequence), chosen, embedder, self._sketches[1])
                )

        return self._mending(answer)

    def _try(self, update: Callable[[], bool]) -> bool:
        """A full disk, a busy file or an endpoint that is down does not keep a query from its answer."""
        try:
            return update()
        except (apsw.BusyError, apsw.FullError, apsw.ReadOnlyError, apsw.IOError, Unavailable):
            return False

    def _mending(self, use: Callable[[IndexWriter], Answer]) -> Answer:
        if self._catalogue.was_replaced():
            self._catalogue = self._open()
        catalogue = self._catalogue
        try:
            return use(catalogue)
        except (*DAMAGE, Unavailable) as error:
            if not isinstance(error.__cause__ or error, DAMAGE):
                raise
            self._store.flags.sequence()  # raises if it is the store that cannot be read
            log_fault(self._home, "reading the search index, which is now rebuilt")
        if not catalogue.was_replaced():
            catalogue.discard()
        self._catalogue = self._open()
        return use(self._catalogue)

    def _open(self) -> IndexWriter:
        return IndexWriter(self._home, busy_timeout=0.05 if self._is_fallback else 60)

    def _leave_to_job(self) -> None:
        if time.monotonic() > self._next_job:
            self._next_job = time.monotonic() + _SECONDS_BETWEEN_JOBS
            with suppress(apsw.Error, Unavailable):
                self._store.jobs.add("index_backlog", {})

    def _other_model(self, catalogue: IndexWriter) -> bool:
        chosen, files = search_settings(self._settings), find_model(self._settings)
        return catalogue.facts().model != (files.name if files else chosen.endpoint_name)
