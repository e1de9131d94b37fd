"""The search index over entries: derived from the store, and rebuilt by itself when it is missing or damaged."""

import os
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import apsw

from toldonce.errors import Unavailable
from toldonce.faults import log_fault
from toldonce.home import Home
from toldonce.model.entry import WRITTEN_KINDS, Entry
from toldonce.search import scoring
from toldonce.search.indexer import Indexer
from toldonce.search.models import Progress, SearchSettings, find_model, runtime_problem, search_settings
from toldonce.search.reader import IndexReader
from toldonce.search.scoring import Scored
from toldonce.search.writer import Filter, IndexWriter, Partition
from toldonce.settings import Mode, Settings
from toldonce.store.sqlite.files import DAMAGE
from toldonce.store.store import Store
from toldonce.text.display import counted, encodable

if TYPE_CHECKING:
    from toldonce.search.embedder import Embedder
    from toldonce.search.endpoint import Endpoint
    from toldonce.search.vectors import Sketches

__all__ = ["Index", "IndexState", "Scored"]

Result = TypeVar("Result")
_SECONDS_BETWEEN_JOBS = 5
# How long a query waits for an endpoint. A command's process ends with it, so it must wait for a model to load.
ENDPOINT_SECONDS = {"daemon": 1, "fallback": 1, "cli": 20}
_POSTINGS_IN_A_HOOK, _POSTINGS_ON_REQUEST = 2_000, 150_000


class _Budget(NamedTuple):
    """How much a query may do to bring the index up to date. The rest is left to the daemon's job."""

    changes: float  # to index
    seconds: float | None
    entries: int  # to embed
    characters: int
    may_call_endpoint: bool = True


_IN_A_HOOK = _Budget(changes=100, seconds=0.1, entries=8, characters=3_000, may_call_endpoint=False)
_IN_A_FALLBACK_HOOK = _Budget(changes=2_000, seconds=0.08, entries=0, characters=0)
_ON_REQUEST = _Budget(changes=float("inf"), seconds=None, entries=200, characters=40_000)


class _LoadedModel(NamedTuple):
    settings: object
    valid_until: float
    model: "Embedder | str | None"  # as `_load_local` returns it


@dataclass(frozen=True)
class IndexState:
    model: str | None  # None when search runs on words and cues alone
    unembedded: int
    problem: str | None = None  # why the chosen model cannot be used


class Index:
    """Searches entries. It is safe to share between threads, and a query sees every committed write of any process.

    Only a hook does not wait for a large backlog, as after a rebuild: it answers from what is indexed so far.
    """

    def __init__(self, home: Home, settings: Settings, store: Store, *, mode: Mode) -> None:
        self._home = home
        self._settings = settings
        self._store = store
        self._is_fallback = mode == "fallback"
        self._hook_budget = {"fallback": _IN_A_FALLBACK_HOOK, "daemon": _IN_A_HOOK, "cli": _ON_REQUEST}[mode]
        self._writer = self._open()
        self._sketch_cache: tuple[int, dict[int, Sketches]] = (0, {})  # of one generation, by partition
        self._next_job = 0.0
        # Looking for the model's files costs a tenth of a hook, so the daemon does not do it at each.
        self._seconds_between_model_checks = 5 if mode == "daemon" else 0
        self._loaded = _LoadedModel(None, 0, None)
        self._endpoint_seconds = ENDPOINT_SECONDS[mode]
        self._endpoint: tuple[object, Endpoint | str] = (None, "")  # with the settings that it was made from

    @property
    def embedder(self) -> "Embedder | None":
        """The model, loaded at its first use and never downloaded. None if it is unusable, or in a fallback hook."""
        model = None if self._is_fallback else self._model()
        return None if isinstance(model, str) else model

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
        """Return the best entries, scored from 0 to 1. Filters apply before the cut. Without `embed`, words decide."""
        in_a_hook = in_a_hook or self._is_fallback
        postings = _POSTINGS_IN_A_HOOK if in_a_hook else _POSTINGS_ON_REQUEST

        def best(reader: IndexReader) -> list[Scored]:
            return scoring.search(reader, encodable(query), k, postings=postings) if reader.size else []

        allowed = Filter(projects, kinds, statuses, [progress] if progress else None)
        return self._query(best, allowed, self._hook_budget if in_a_hook else _ON_REQUEST, embed=embed)

    def similar(self, entry: Entry, projects: Sequence[str], *, k: int) -> list[Scored]:
        """Return other active written entries that say much the same, or are about the same thing."""
        return self._query(partial(scoring.similar, entry=entry, k=k), Filter(projects, WRITTEN_KINDS), _ON_REQUEST)

    def near_pairs(
        self,
        projects: Sequence[str] | None,
        *,
        kinds: Sequence[str] = WRITTEN_KINDS,
        at_least: float = 0.8,
        among: Collection[str] | None = None,
    ) -> list[tuple[str, str, float]]:
        """Return pairs of active entries whose texts have that cosine, closest first and a few for each entry.

        With `among`, only pairs that hold one of those ids, which spares comparing all with all.
        """
        self.catch_up()
        pairs = partial(scoring.near_pairs, at_least=at_least, among=among)
        return self._query(pairs, Filter(projects, kinds), _ON_REQUEST)

    def consult(
        self,
        ask: Callable[[IndexReader], Result],
        projects: Sequence[str],
        kinds: Sequence[str],
        statuses: Sequence[str] = ("active",),
    ) -> Result:
        """Call `ask` with a reader of those entries. It is for a hook that ranks them in its own way."""
        return self._query(ask, Filter(projects, kinds, statuses), self._hook_budget)

    def warm(self) -> None:
        """Load all that a query needs."""

        def load(reader: IndexReader) -> None:
            if embedding := reader.embed_query("get ready"):
                reader.by_meaning(embedding.vector, 1)

        _ = self.embedder
        self._query(load, Filter(), _ON_REQUEST._replace(seconds=1.0))

    def catch_up(self, progress: Progress | None = None) -> str | None:
        """Index and embed every change. If the model fails, return a line for the person that says what is left."""

        def update(writer: IndexWriter) -> str | None:
            indexer = Indexer(self._store, writer)
            indexer.index_changes(progress=progress)
            chosen = search_settings(self._settings)
            is_behind = bool(writer.count_unembedded()) or self._has_other_model(writer)
            # Only an endpoint's answer tells whether it still serves the same model.
            if self._is_fallback or chosen.is_off or not (is_behind or chosen.endpoint):
                return None
            try:
                if isinstance(embedder := self._probed_model(patient=is_behind), str):
                    return self._backlog_line(embedder, writer)
                if embedder:
                    indexer.embed_all(embedder, progress)
            except Unavailable as error:
                if line := self._backlog_line(str(error), writer):
                    log_fault(self._home, "embedding")
                return line
            return None

        return self._with_rebuild(update)

    def rebuild(self, progress: Progress | None = None) -> None:
        """Build the index anew from the store."""
        self._writer.discard()
        self._writer = self._open()
        self.catch_up(progress)

    def erase_traces(self) -> None:
        """Remove from the disk what the store has purged."""

        def erase(writer: IndexWriter) -> None:
            indexer = Indexer(self._store, writer)
            indexer.index_changes()
            indexer.remove_orphans()
            writer.db.erase_traces()

        self._with_rebuild(erase)

    def state(self, *, load: bool = False) -> IndexState:
        """Report the model and the backlog. `load` tries the model, which finds it damaged or its endpoint down."""
        chosen = search_settings(self._settings)
        if chosen.is_off:
            return IndexState(None, 0)
        if problem := runtime_problem(chosen):
            return IndexState(None, 0, problem)
        if not (chosen.endpoint or find_model(self._settings)):
            return IndexState(None, 0, f"The model {chosen.model} is not on this machine. Run `toldonce setup`.")
        try:
            model = self._probed_model(patient=False) if load else None
        except Unavailable as error:
            model = str(error)
        if isinstance(model, str):
            return IndexState(None, 0, model)
        return IndexState(chosen.model, self._with_rebuild(partial(self._backlog, name=model.name if model else None)))

    def close(self) -> None:
        self._writer.db.close()

    def _query(
        self, ask: Callable[[IndexReader], Result], allowed: Filter, budget: _Budget, *, embed: bool = True
    ) -> Result:
        """Bring the index as far up to date as the budget allows, then call `ask` on one snapshot of it."""

        def run(writer: IndexWriter) -> Result:
            indexer = Indexer(self._store, writer)
            meta, sequence = indexer.position()
            if sequence - meta.sequence > budget.changes:
                self._queue_backlog()
            elif sequence != meta.sequence:
                self._update_or_queue(partial(indexer.index_changes, seconds=budget.seconds))
            partitions = writer.find_partitions(allowed)
            embedder = self.embedder if embed and partitions else None
            if embedder and (meta.model != embedder.name or writer.unembedded(1, partitions)):
                self._embed_or_queue(indexer, embedder, partitions, budget)
                meta, partitions = writer.meta(), writer.find_partitions(allowed)
            if self._sketch_cache[0] != meta.generation:
                self._sketch_cache = (meta.generation, {})
            reader = IndexReader(
                writer.db, meta._replace(sequence=sequence), partitions, embedder, self._sketch_cache[1]
            )
            with writer.snapshot():
                return ask(reader)

        return self._with_rebuild(run)

    def _embed_or_queue(self, indexer: Indexer, embedder: "Embedder", within: list[Partition], budget: _Budget) -> None:
        if embedder.is_remote and not budget.may_call_endpoint:
            self._queue_backlog()
        else:
            self._update_or_queue(partial(indexer.embed_few, embedder, within, budget.entries, budget.characters))

    def _update_or_queue(self, update: Callable[[], bool]) -> None:
        """Run an update, and queue the job unless it returns True."""
        # A full disk, a busy file or an endpoint that is down does not keep a query from its answer.
        with suppress(apsw.BusyError, apsw.FullError, apsw.ReadOnlyError, apsw.IOError, Unavailable):
            if update():
                return
        self._queue_backlog()

    def _queue_backlog(self) -> None:
        if time.monotonic() > self._next_job:
            self._next_job = time.monotonic() + _SECONDS_BETWEEN_JOBS
            with suppress(apsw.Error, Unavailable):
                self._store.jobs.add("index_backlog", {})

    def _with_rebuild(self, use: Callable[[IndexWriter], Result]) -> Result:
        """Call `use`. If the file proves damaged, start a new one and call it once more."""
        if self._writer.was_replaced():
            self._writer = self._open()
        writer = self._writer
        try:
            return use(writer)
        except (*DAMAGE, Unavailable) as error:
            if not isinstance(error.__cause__ or error, DAMAGE):
                raise
            self._store.flags.sequence()  # raises if it is the store that cannot be read
            log_fault(self._home, "reading the search index, which is now rebuilt")
        if not writer.was_replaced():
            writer.discard()
        self._writer = self._open()
        return use(self._writer)

    def _open(self) -> IndexWriter:
        return IndexWriter(self._home, busy_timeout=0.05 if self._is_fallback else 60)

    def _backlog(self, writer: IndexWriter, name: str | None = None) -> int:
        """Return how many entries lack vectors of the chosen model, whose `name` is given if it has been tried."""
        has_other = writer.meta().model != name if name else self._has_other_model(writer)
        since = 0 if has_other else Indexer(self._store, writer).position()[0].sequence
        return self._store.entries.count_changed_since(since) + (writer.count_unembedded() if since else 0)

    def _backlog_line(self, cause: str, writer: IndexWriter) -> str | None:
        if not (left := self._backlog(writer)):
            return None
        entries = counted(left, "entry", "entries")
        return f"{cause} That leaves {entries} unembedded, and found by words alone. The next sleep goes on."

    def _has_other_model(self, writer: IndexWriter) -> bool:
        chosen, files, stored = search_settings(self._settings), find_model(self._settings), writer.meta().model
        if chosen.endpoint:
            return not (stored or "").startswith(f"{chosen.endpoint_name} #")
        return stored != (files and files.name)

    def _model(self) -> "Embedder | str | None":
        """Return the chosen model, or why it cannot be loaded, or None if there is none."""
        chosen, loaded = search_settings(self._settings), self._loaded
        if chosen.endpoint and not chosen.is_off:
            if isinstance(endpoint := self._endpoint_of(chosen), str):
                return endpoint
            return endpoint.embedder(self._with_rebuild(IndexWriter.meta).model)
        if loaded.model is None or chosen is not loaded.settings or time.monotonic() > loaded.valid_until:
            model = _load_local(self._settings)
            loaded = self._loaded = _LoadedModel(chosen, time.monotonic() + self._seconds_between_model_checks, model)
        return loaded.model

    def _probed_model(self, *, patient: bool) -> "Embedder | str | None":
        """Return `_model` after a new look at it. Raise `Unavailable` if it is an endpoint's, and that fails."""
        chosen = search_settings(self._settings)
        if chosen.endpoint and not isinstance(endpoint := self._endpoint_of(chosen), str):
            endpoint.probe(patient=patient)
        self._loaded = self._loaded._replace(valid_until=0)
        return self._model()

    def _endpoint_of(self, chosen: SearchSettings) -> "Endpoint | str":
        from toldonce.search.endpoint import Endpoint  # numpy, which only a model needs

        key = os.environ.get(chosen.api_key_env or "") or chosen.api_key
        if self._endpoint[0] != (chosen, key):
            try:
                self._endpoint = (chosen, key), Endpoint(chosen, key, self._endpoint_seconds)
            except Unavailable as error:
                self._endpoint = (chosen, key), str(error)
        return self._endpoint[1]


def _load_local(settings: Settings) -> "Embedder | str | None":
    if (files := find_model(settings)) is None:
        return None
    from toldonce.search.onnx_embedder import load  # numpy and onnxruntime, which only a model needs

    return load(files)
