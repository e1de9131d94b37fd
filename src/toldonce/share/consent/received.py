"""The entries that teammates sent. Every hook imports this, so it must stay light."""

from toldonce.store.store import Store

_NEVER_FILES = ("task", "chain", "lesson")


def received_by_name(store: Store, project: str) -> dict[str, str]:
    """Return the ids of the active entries that teammates began, and that a rule file could stand for."""
    ids = _owned(store)
    heads = store.entries.heads_of(set(ids) - store.entries.began_here(ids)).values()
    here = (head for head in heads if head.project == project and head.status == "active")
    return {head.name: head.id for head in here if head.kind not in _NEVER_FILES}


def received_stamp(store: Store, project: str) -> int | None:
    """Return a number that grows when one of those comes or changes."""
    return store.entries.last_change(project, ids) if (ids := _owned(store)) else None


def _owned(store: Store) -> list[str]:
    return store.db.column("SELECT entry FROM owners")
