"""Packs that wait on the team server, which cannot read them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from toldonce.errors import BadInput, NotFound, Refused
from toldonce.handoff import packs
from toldonce.model.entry import GLOBAL
from toldonce.share.identity import is_called, label, own_identity
from toldonce.share.membership import has_team, remember, remembered
from toldonce.share.peers import Peer, Peers, peer_from_card
from toldonce.share.team import calls
from toldonce.share.team.check_in import PACK_WAITS
from toldonce.share.team_client import TeamClient
from toldonce.share.team_protocol import Signer
from toldonce.store.store import Store
from toldonce.text.display import clip

_OPENED = "opened_packs"  # a flag: the slots of the packs that stay on the server until their patch is applied


class WaitingPack(NamedTuple):
    sequence: int
    slot: str
    sender: Peer
    pack: packs.Pack
    was_opened: bool


def teammates(store: Store, handles: Sequence[str]) -> list[list[Peer]]:
    """Return the machines of each member that the handles name."""
    if not has_team(store):
        raise BadInput("Name the pack's file with --out. Only on a team can a pack go by the server.")
    with TeamClient.of(store) as client:
        signers = [signer for signer in calls.overview(client).signers if not signer.revoked]
    people = dict.fromkeys(_person_called(handle, signers) for handle in handles)
    return [_machines_of(store, [signer for signer in signers if signer.person == person]) for person in people]


def _person_called(handle: str, signers: Sequence[Signer]) -> str:
    found = {signer.person: signer for signer in signers if is_called(handle, signer.name, signer.id)}
    if len(found) > 1:
        raise BadInput(f"{handle!r} may be {' or '.join(label(each.name, each.id) for each in found.values())}.")
    if not found:
        known = ", ".join(sorted({signer.name for signer in signers})[:20]) or "none that this server names"
        raise NotFound(f"No member is called {clip(handle, 60)!r} ({known}). For a pack in a file, add --out.")
    return next(iter(found))


def _machines_of(store: Store, signers: Sequence[Signer]) -> list[Peer]:
    machines = []
    for signer in signers:
        if (known := Peers(store).find(signer.id)) and known.trusted is False:
            raise Refused(f"You do not trust {known.label}. To change that: toldonce trust {known.id}")
        if signer.card and (peer := peer_from_card(signer.card)).id == signer.id:
            machines.append(Peer(peer.id, signer.name, peer.recipient))
    if not machines:
        raise BadInput(
            f"The server has no card of {signers[0].name}: it comes with their next `toldonce team sync`, unless they "
            "run 0.1.0. Or ask for their `toldonce peer card`, and send a file with --out."
        )
    return machines


def leave(store: Store, people: Sequence[Sequence[Peer]], sealed: bytes) -> None:
    with TeamClient.of(store) as client:
        for machines in people:
            calls.leave_pack(client, machines[0].id, sealed)


def waiting(store: Store) -> Iterator[WaitingPack]:
    """Yield the packs that this machine can open, oldest first."""
    if not has_team(store):
        raise BadInput("Name the pack's file. Only on a team can a pack wait on the server.")
    identity, opened = own_identity(store), store.flags.get(_OPENED) or []
    with TeamClient.of(store) as client:
        blobs = list(calls.fetch_blobs(client, "packs"))
    remember(store, "packs", len(blobs))
    store.lifecycle.notices.drop_line(GLOBAL, PACK_WAITS)
    for blob in blobs:
        with suppress(BadInput):  # it was made for one's other machine, or must hold up no other
            sender, pack = packs.unseal(identity, blob.data, may_ask=False)
            if not ((known := Peers(store).find(sender.id)) and known.trusted is False):
                yield WaitingPack(blob.sequence, blob.slot, sender, pack, blob.slot in opened)


def keep(store: Store, left: WaitingPack) -> None:
    store.flags.set(_OPENED, [*(store.flags.get(_OPENED) or [])[-99:], left.slot])


def delete(store: Store, left: WaitingPack) -> None:
    with TeamClient.of(store) as client:
        calls.delete_blobs(client, "packs", [left.sequence])
    remember(store, "packs", max(0, (remembered(store, "packs") or 0) - 1))
