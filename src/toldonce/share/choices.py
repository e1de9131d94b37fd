"""Which of a project's entries are chosen for its folders and its team."""

from collections.abc import Collection, Iterable, Sequence

from toldonce.errors import Refused
from toldonce.model.entry import REPOSITORY, Entry
from toldonce.model.project import Project
from toldonce.share.disclosures import entries_received_from
from toldonce.share.records import SHARED_KINDS
from toldonce.store.entries import Head
from toldonce.store.store import Store


def chosen(store: Store, project: str, audience: str = "") -> list[Entry]:
    """Return the project's chosen entries of any status, oldest first.

    A chosen kind covers the entries that began here, and those that came from the `audience`, whose edits go back.
    """
    by_name: dict[str, bool] = dict(store.db.rows("SELECT entry, chosen FROM choices"))
    kinds = chosen_kinds(store, project)
    if not (by_name or kinds):
        return []
    heads = store.entries.heads([project], kinds=SHARED_KINDS, statuses=None)
    of_kinds = {head.id for head in heads if head.kind in kinds}
    by_kind = store.entries.began_here(of_kinds) | (of_kinds & entries_received_from(store, audience))
    entries = store.entries.many(head.id for head in heads if by_name.get(head.id, head.id in by_kind))
    return [entry for entry in entries if not why_not_shareable(store, entry, project)]


def own_of_kinds(store: Store, project: str, kinds: Sequence[str]) -> list[Entry]:
    """Return the active entries of these kinds that began here, oldest first."""
    ids = [head.id for head in store.entries.heads([project], kinds=kinds)]
    own = store.entries.began_here(ids)
    return store.entries.many(entry_id for entry_id in ids if entry_id in own)


def written_since(store: Store, project: str, chosen_ids: Collection[str]) -> list[Head]:
    """Return the own entries that are newer than every chosen one of their kind, and neither chosen nor kept back."""
    newest: dict[str, str] = {}
    for head in store.entries.heads_of(store.entries.began_here(chosen_ids)).values():
        newest[head.kind] = max(head.created, newest.get(head.kind, ""))
    decided = {*chosen_ids, *kept_back(store)}
    heads = store.entries.heads([project], kinds=list(newest)) if newest else []
    later = [head for head in heads if head.created > newest[head.kind] and head.id not in decided]
    own = store.entries.began_here(head.id for head in later)
    return [head for head in later if head.id in own and head.kind != "lesson"]


def is_chosen(store: Store, entry: Entry) -> bool:
    by_name = store.db.value("SELECT chosen FROM choices WHERE entry = ?", entry.id)
    if by_name is not None:
        return bool(by_name)
    return entry.kind in chosen_kinds(store, entry.project) and bool(store.entries.began_here([entry.id]))


def chosen_kinds(store: Store, project: str) -> list[str]:
    return store.db.column("SELECT kind FROM chosen_kinds WHERE project = ? ORDER BY kind", project)


def why_not_shareable(store: Store, entry: Entry, project: str) -> str | None:
    """Return why the entry cannot be shared from the project, as a clause, or None if it can."""
    if entry.kind not in SHARED_KINDS:
        return f"is a recorded {entry.kind}, and conversations never leave"
    if entry.origin == REPOSITORY:
        return "is the repository's, and travels with it"
    if entry.project != project:
        return "is not this project's own. Hand it over with `toldonce peer send`, or move it into the project"
    if entry.kind == "lesson" and store.entries.history(entry.id)[0].origin:
        return "is another memory's lesson, which only that memory passes on"
    return None


def choose(store: Store, project: Project, entries: Iterable[Entry]) -> None:
    """Choose all of the entries, or refuse if one cannot be shared."""
    with store.transaction():
        for entry in entries:
            if reason := why_not_shareable(store, entry, project.id):
                raise Refused(f"[{entry.name}] {reason}.")
            store.db.run("INSERT OR REPLACE INTO choices VALUES (?, 1)", entry.id)


def keep_back(store: Store, entries: Iterable[Entry]) -> None:
    """Keep the entries from being sent, even if their kind is chosen."""
    store.db.run_many("INSERT OR REPLACE INTO choices VALUES (?, 0)", [(entry.id,) for entry in entries])


def kept_back(store: Store) -> set[str]:
    return set(store.db.column("SELECT entry FROM choices WHERE NOT chosen"))


def choose_kinds(store: Store, project: str, kinds: Iterable[str]) -> None:
    store.db.run_many("INSERT OR IGNORE INTO chosen_kinds VALUES (?, ?)", [(project, kind) for kind in kinds])


def drop_kinds(store: Store, project: str, kinds: Sequence[str]) -> None:
    """Stop choosing the entries of these kinds, both those that exist and those written later."""
    store.db.run_many("DELETE FROM chosen_kinds WHERE project = ? AND kind = ?", [(project, kind) for kind in kinds])
    heads = store.entries.heads([project], kinds=kinds, statuses=None)
    store.db.run_many("DELETE FROM choices WHERE chosen AND entry = ?", [(head.id,) for head in heads])


def summary(store: Store) -> object:
    """Return a small value that changes with the choices."""
    return store.db.rows("SELECT count(*), sum(chosen), (SELECT count(*) FROM chosen_kinds) FROM choices")
