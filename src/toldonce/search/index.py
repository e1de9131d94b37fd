"""The search index over entries: derived from the store, and rebuildable."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from toldonce.home import Home
from toldonce.model.entry import Entry
from toldonce.search.models import find_model
from toldonce.settings import Settings
from toldonce.store.store import Store

if TYPE_CHECKING:
    from toldonce.search.embedder import Embedder


class Scored(NamedTuple):
    id: str
    score: float


@dataclass(frozen=True)
class IndexState:
    model: str | None  # None when search runs on words and cues alone
    unembedded: int


class Index:
    """Safe to share between threads. A query always sees every committed write, from any process."""

    def __init__(self, home: Home, settings: Settings, store: Store, *, resident: bool, hurried: bool) -> None:
        self._store = store
        self._settings = settings
        self._hurried = hurried

    @property
    def embedder(self) -> "Embedder | None":
        """None without a usable model, and in a hurry. The first use loads it; nothing is ever downloaded."""
        files = None if self._hurried else find_model(self._settings)
        if files is None:
            return None
        from toldonce.search.embedder import load

        loaded = load(files)
        return None if isinstance(loaded, str) else loaded

    def catch_up(self, progress: Callable[[str, int, int], None] | None = None) -> None:
        """Index and embed every change, and return when all is searchable."""

    def warm(self) -> None:
        """Load all that a query needs."""

    def rebuild(self, progress: Callable[[str, int, int], None] | None = None) -> None:
        """Build the index anew from the store."""

    def erase_traces(self) -> None:
        """Remove from the disk what the store has purged."""

    def state(self) -> IndexState:
        return IndexState(model=None, unembedded=0)

    def search(
        self,
        query: str,
        projects: Sequence[str] | None,
        *,
        k: int,
        kinds: Sequence[str] | None = None,
        statuses: Sequence[str] = ("active",),
        progress: str | None = None,
    ) -> list[Scored]:
        """The best entries, with scores from 0 to 1. Filters apply before the cut."""
        wanted = set(re.findall(r"\w{3,}", query.lower()))
        found = []
        for entry in self._store.entries.select(projects, kinds=kinds, statuses=statuses, progress=progress):
            words = set(re.findall(r"\w{3,}", " ".join([entry.name, entry.text, entry.why or "", *entry.when]).lower()))
            if wanted & words:
                found.append(Scored(entry.id, len(wanted & words) / len(wanted)))
        return sorted(found, key=lambda each: -each.score)[:k]

    def similar(self, entry: Entry, projects: Sequence[str], *, k: int) -> list[Scored]:
        """Other active written entries that say much the same, or speak of the same thing."""
        hits = self.search(entry.text, projects, k=k + 1)
        return [hit for hit in hits if hit.id != entry.id and hit.score >= 0.5][:k]
