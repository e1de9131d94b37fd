"""Standing trust: the peers and the team's roles whose rules and changes apply here with no command."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from toldonce.store.store import Store

TrustedRole = Literal["admin", "writer"]
_ROLE = "role:"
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
    return max(covering, key=lambda each: each.blocks, default=None)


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
    return one == other or bool(store.db.value(sql, one, other))


def role_of(store: Store, peer_id: str) -> str | None:
    role: str | None = store.db.value("SELECT role FROM peer_roles WHERE peer = ?", peer_id)
    return role


def forget_team(store: Store) -> None:
    """Forget the roles and the trust in them, which must not pass to the next team."""
    store.db.run("DELETE FROM peer_roles")
    store.db.run("DELETE FROM standing_trust WHERE whom GLOB ?", f"{_ROLE}*")
