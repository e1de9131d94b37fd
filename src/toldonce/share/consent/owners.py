"""Who owns a rule: the memory that first wrote it, until it is passed on.

A record names its rule's owner. One from the first release does not, so its signer is taken for the owner until a
record says otherwise.
"""

from typing import NamedTuple

from toldonce.share.consent import standing
from toldonce.share.feeds import Feed
from toldonce.share.identity import label, own_identity
from toldonce.share.peers import Peers
from toldonce.store.store import Store


class Ownership(NamedTuple):
    owner: str  # a memory's id
    since: str | None  # empty for the first owner; None for a guess
    named_here: bool = False  # whether this memory passed it on, and so tells the others


def ownership_of(store: Store, entry_id: str) -> Ownership | None:
    """Return None for an entry that came from no known peer, as by an import."""
    if rows := store.db.rows("SELECT owner, since, named_here FROM owners WHERE entry = ?", entry_id):
        return Ownership(rows[0][0], rows[0][1], bool(rows[0][2]))
    if store.entries.began_here([entry_id]):
        return Ownership(own_identity(store).id, "")
    origin = store.entries.history(entry_id)[0].origin
    return next((Ownership(peer.id, None) for peer in Peers(store).all() if comes_from(origin, peer.id)), None)


def comes_from(origin: str | None, peer_id: str) -> bool:
    """Return whether an origin names that peer, whatever they were called at the time."""
    return label("", peer_id) in (origin or "")


def set_owner(store: Store, entry_id: str, ownership: Ownership) -> None:
    store.db.run(
        """INSERT INTO owners VALUES (?1, ?2, ?3, ?4, 0)
           ON CONFLICT DO UPDATE SET owner = ?2, since = ?3, named_here = ?4""",
        *(entry_id, *ownership),
    )


def owns(store: Store, peer_id: str, ownership: Ownership | None) -> bool:
    return ownership is not None and standing.is_same_person(store, peer_id, ownership.owner)


def is_admin(store: Store, peer_id: str, feed: Feed) -> bool:
    return feed.sort == "team" and standing.role_of(store, peer_id) == "admin"


def owner_name(store: Store, ownership: Ownership | None) -> str:
    if owns(store, own_identity(store).id, ownership):
        return "you"
    peer = ownership and Peers(store).find(ownership.owner)
    return peer.label if peer else "its owner"


def mark_by_trust(store: Store, entry_id: str, by_trust: bool) -> None:
    """Store whether the entry is in force by standing trust alone, and so goes when that peer or feed does."""
    if by_trust and (ownership := ownership_of(store, entry_id)):
        set_owner(store, entry_id, ownership)
    store.db.run("UPDATE owners SET by_trust = ? WHERE entry = ?", by_trust, entry_id)


def in_force_by_trust(store: Store) -> list[str]:
    return store.db.column("SELECT entry FROM owners WHERE by_trust")


def is_by_trust(store: Store, entry_id: str) -> bool:
    return bool(store.db.value("SELECT by_trust FROM owners WHERE entry = ?", entry_id))
