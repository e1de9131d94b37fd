"""Standing trust: the peers and the team's roles whose rules and changes apply here with no command."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from toldonce.share.identity import own_identity
from toldonce.store.store import Store

TrustedRole = Literal["admin", "writer"]
_ROLE = "role:"
_KIN = "kin"  # a flag: lists of ids that a pairing or a voucher has shown to be one person's
# To trust the writers is to trust all who may write.
_COUNTS_AS = {"admin": ("admin", "writer"), "writer": ("writer",)}


class StandingTrust(NamedTuple):
    whom: str  # a peer's id, or what `role_key` returns
    blocks: bool  # whether they may also set an `ask` or a `block`

    @property
    def role(self) -> str | None:
        return self.whom.removeprefix(_ROLE) if self.whom.startswith(_ROLE) else None


def role_key(role: TrustedRole) -> str:
    return _ROLE + role


def grant(store: Store, whom: str, *, blocks: bool = False) -> None:
    store.db.run("INSERT OR REPLACE INTO standing_trust VALUES (?, ?)", whom, blocks)


def withdraw(store: Store, whom: str) -> bool:
    """End a standing trust, and return whether there was one."""
    return bool(store.db.run("DELETE FROM standing_trust WHERE whom = ?", whom))


def granted(store: Store) -> list[StandingTrust]:
    rows = store.db.rows("SELECT whom, blocks FROM standing_trust ORDER BY whom")
    return [StandingTrust(whom, bool(blocks)) for whom, blocks in rows]


def trust_in(store: Store, peer_id: str, role: str | None) -> StandingTrust | None:
    """Return the widest standing trust that covers a peer with that role."""
    roles = {_ROLE + each for each in _COUNTS_AS.get(role or "", ())}
    covering = (each for each in granted(store) if each.whom in roles or is_same_person(store, each.whom, peer_id))
    is_own = is_same_person(store, own_identity(store).id, peer_id)
    return max(covering, key=lambda each: each.blocks, default=StandingTrust(peer_id, False) if is_own else None)


def set_roles(store: Store, roles: Mapping[str, str | None]) -> None:
    """Store members' roles by their ids, this memory's own too, as the server gave them. None is for a leaver."""
    sql = "INSERT INTO peer_roles (peer, role) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET role = ?2"
    store.db.run_many(sql, list(roles.items()))


def set_persons(store: Store, persons: Mapping[str, str]) -> None:
    """Store whose machine each member's id is."""
    sql = "INSERT INTO peer_roles (peer, person) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET person = ?2"
    store.db.run_many(sql, list(persons.items()))


def is_same_person(store: Store, one: str, other: str) -> bool:
    sql = "SELECT 1 FROM peer_roles a JOIN peer_roles b USING (person) WHERE a.peer = ? AND b.peer = ?"
    if one == other or store.db.value(sql, one, other):
        return True
    return any(one in ids and other in ids for ids in store.flags.get(_KIN) or ())


def note_same_person(store: Store, one: str, other: str) -> None:
    known = store.flags.get(_KIN) or []
    joined = {one, other}.union(*(ids for ids in known if one in ids or other in ids))
    store.flags.set(_KIN, [*(ids for ids in known if joined.isdisjoint(ids)), sorted(joined)])


def role_of(store: Store, peer_id: str) -> str | None:
    role: str | None = store.db.value("SELECT role FROM peer_roles WHERE peer = ?", peer_id)
    return role


def forget_team(store: Store) -> None:
    """Forget the roles and the trust in them, which must not pass to the next team."""
    store.db.run("DELETE FROM peer_roles")
    store.db.run("DELETE FROM standing_trust WHERE whom GLOB ?", f"{_ROLE}*")
