"""The person's search. Unlike an agent's, it also finds retired entries, later reminders, and those of the past."""

from collections.abc import Sequence

from toldonce import limits
from toldonce.errors import TooLarge
from toldonce.model.entry import GLOBAL, LIST_FIELDS, Entry
from toldonce.store import overview
from toldonce.text.terms import content_terms, terms
from toldonce.web.request import PageRequest

CURRENT = ("active", "candidate")
RETIRED = ("replaced", "archived")


def find(request: PageRequest, query: str, statuses: Sequence[str], most: int, kind: str | None = None) -> list[Entry]:
    """Return the best entries by words and meaning, of the chosen project and the global one."""
    if len(query) > limits.QUERY_CHARACTERS:
        raise TooLarge(f"A search may have {limits.QUERY_CHARACTERS:,} characters at most.")
    hits = request.runtime.index.search(query, _projects(request), k=most, kinds=kind and [kind], statuses=statuses)
    return request.store.entries.many(hit.id for hit in hits)


def find_as_of(request: PageRequest, query: str, at: str, most: int) -> list[Entry]:
    """Return the best of the entries that were current at a time, as they stood.

    The index knows only today's text. An entry that has changed since is matched by the words that it had.
    """
    store, changed = request.store, overview.changed_since(request.store, _projects(request), at)
    wanted = set(content_terms(query) or terms(query))
    shares = [(_share_held(wanted, entry), entry) for entry in overview.as_of(store, changed, at)]
    by_words = [entry for share, entry in sorted(shares, key=lambda pair: -pair[0]) if share >= 0.5]
    passed_over = set(changed)
    indexed = find(request, query, CURRENT, limits.RECALL_HITS)
    unchanged = [entry for entry in indexed if entry.created <= at and entry.id not in passed_over]
    return [entry for entry in [*by_words, *unchanged] if entry.status in CURRENT][:most]


def _projects(request: PageRequest) -> list[str] | None:
    return [request.project.id, GLOBAL] if request.project else None


def _share_held(wanted: set[str], entry: Entry) -> float:
    items = (item for name in LIST_FIELDS for item in getattr(entry, name))
    held = terms(" ".join([entry.name, entry.text, *entry.notes.values(), *items]))
    return len(wanted.intersection(held)) / max(len(wanted), 1)
