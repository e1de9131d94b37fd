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


def versions_known_to(store: Store, entry_id: str, audience: str) -> set[str]:
    return set(store.db.column("SELECT version FROM disclosed WHERE entry = ? AND audience = ?", entry_id, audience))


def is_offered(store: Store, entry_id: str) -> bool:
    """Return whether any peer's latest record on the entry is an offer."""
    return bool(store.db.value("SELECT 1 FROM stances WHERE entry = ? AND type = 'offer'", entry_id))


def is_only_proposed(store: Store, entry_id: str) -> bool:
    """Return whether the entry came as a proposal, and nobody has offered it."""
    types = store.db.column("SELECT DISTINCT type FROM stances WHERE entry = ?", entry_id)
    return types == ["proposal"] and not store.entries.began_here([entry_id])


def has_spoken(store: Store, entry_id: str, feed_id: int, peer_id: str) -> bool:
    """Return whether a record of that peer on the entry came through the feed."""
    sql = "SELECT 1 FROM stances WHERE entry = ? AND feed = ? AND peer = ?"
    return bool(store.db.value(sql, entry_id, feed_id, peer_id))


def is_disclosed(store: Store, entry_id: str, version_id: str) -> bool:
    """Return whether any audience has the version."""
    return bool(store.db.value("SELECT 1 FROM disclosed WHERE entry = ? AND version = ?", entry_id, version_id))


def forget_sent(store: Store, entry_id: str, audience: str) -> None:
    """Forget that versions of a withdrawn entry went to the audience."""
    store.db.run("DELETE FROM disclosed WHERE entry = ? AND audience = ? AND NOT heard", entry_id, audience)


def forget_audience(store: Store, audience: str) -> None:
    store.db.run("DELETE FROM disclosed WHERE audience = ?", audience)
