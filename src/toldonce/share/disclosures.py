"""Which versions of an entry each audience has: a peer, a feed, or whoever opens packs with a passphrase.

The column `heard` says that the version came from the audience, and did not go to it.
"""

from collections.abc import Iterable

from toldonce.store.store import Store


def record_disclosed(
    store: Store, entry_id: str, audience: str, versions: Iterable[str], *, received: bool = False
) -> None:
    """Record that the audience has these versions, unless the entry has been purged."""
    with store.transaction():
        if store.entries.heads_of([entry_id]):
            rows = [(entry_id, audience, version, received) for version in versions]
            store.db.run_many("INSERT OR IGNORE INTO disclosed VALUES (?, ?, ?, ?)", rows)


def entries_known_to(store: Store, audience: str) -> set[str]:
    return set(store.db.column("SELECT DISTINCT entry FROM disclosed WHERE audience = ?", audience))


def entries_received_from(store: Store, audience: str) -> set[str]:
    return set(store.db.column("SELECT DISTINCT entry FROM disclosed WHERE audience = ? AND heard", audience))


def versions_received(store: Store, entry_id: str, audience: str | None = None) -> set[str]:
    """Return the ids of the entry's versions that came from the audience, or from any."""
    sql = "SELECT version FROM disclosed WHERE entry = ? AND audience = ifnull(?, audience) AND heard"
    return set(store.db.column(sql, entry_id, audience))


def is_disclosed(store: Store, entry_id: str, version_id: str) -> bool:
    """Return whether any audience has the version."""
    return bool(store.db.value("SELECT 1 FROM disclosed WHERE entry = ? AND version = ?", entry_id, version_id))


def forget_sent(store: Store, entry_id: str, audience: str) -> None:
    """Forget that versions of a withdrawn entry went to the audience."""
    store.db.run("DELETE FROM disclosed WHERE entry = ? AND audience = ? AND NOT heard", entry_id, audience)


def forget_audience(store: Store, audience: str) -> None:
    store.db.run("DELETE FROM disclosed WHERE audience = ?", audience)
