"""Cards, and the other memories that this one knows."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from toldonce.errors import BadInput, NotFound
from toldonce.files import read_bounded
from toldonce.share.identity import Identity, is_called, label
from toldonce.share.signed import Model, Name, Signed, parsed
from toldonce.store.store import Store
from toldonce.system.age import pyrage
from toldonce.text.display import clip

CARD_BYTES = 16 * 1024


def _age_recipient(text: str) -> str:
    try:
        return str(pyrage.x25519.Recipient.from_str(text))
    except pyrage.RecipientError:
        raise ValueError("must be an age public key") from None


class Card(Model):
    """A name and an age public key. The signing key is in the envelope."""

    name: Name
    recipient: Annotated[str, AfterValidator(_age_recipient)]
    voucher: Signed | None = None  # see `consent.succession`


@dataclass(frozen=True)
class Peer:
    id: str
    name: str
    recipient: str | None  # None for a member of the team whose card was never seen
    trusted: bool | None = None  # None until the user decides

    @property
    def label(self) -> str:
        return label(self.name, self.id)


def card_of(identity: Identity) -> Signed:
    voucher = parsed(Signed, identity.voucher) if identity.voucher else None
    return Signed.of(identity, "card", Card(name=identity.name, recipient=identity.recipient, voucher=voucher))


def peer_from_card(card: Signed) -> Peer:
    body = card.verified("card", Card)
    return Peer(card.signer, body.name, body.recipient)


def read_card(path: Path) -> Peer:
    data = read_bounded(path, CARD_BYTES)
    try:
        return peer_from_card(parsed(Signed, data))
    except BadInput as error:
        raise BadInput(f"{path} is not a card as `toldonce peer card` writes it: {error}.") from None


class Peers:
    def __init__(self, store: Store) -> None:
        self._db = store.db

    def all(self) -> list[Peer]:
        return self._where("1 ORDER BY name, id")

    def find(self, peer_id: str) -> Peer | None:
        return next(iter(self._where("id = ?", peer_id)), None)

    def resolve(self, handle: str) -> Peer:
        """Return the peer for a card's file, or for a known peer's id, label or name."""
        path = Path(os.path.expanduser(handle))
        if os.path.isfile(path):
            return read_card(path)
        if peer := self.find(handle):
            return peer
        found = [peer for peer in self.all() if is_called(handle, peer.name, peer.id)]
        if len(found) > 1:
            candidates = " or ".join(f"{peer.name} {peer.id}" for peer in found)
            raise BadInput(f"{handle!r} may be {candidates}. Give the whole id.")
        if not found:
            known = ", ".join(peer.label for peer in self.all()[:20]) or "none yet"
            raise NotFound(f"{clip(handle, 200)!r} is neither a card's file nor a known peer ({known}).")
        return found[0]

    def meet(self, peer: Peer) -> Peer:
        """Store a peer without trusting it, and return it as stored. Once trusted or distrusted, it keeps its name."""
        self._db.run(
            """INSERT INTO peers VALUES (?1, ?2, ?3, NULL) ON CONFLICT (id)
               DO UPDATE SET name = iif(trusted IS NULL, ?2, name), recipient = coalesce(?3, recipient)""",
            *(peer.id, peer.name, peer.recipient),
        )
        return self._where("id = ?", peer.id)[0]

    def set_trust(self, peer: Peer, trusted: bool) -> None:
        self.meet(peer)
        self._db.run("UPDATE peers SET name = ?, trusted = ? WHERE id = ?", peer.name, trusted, peer.id)

    def _where(self, condition: str, *parameters: Any) -> list[Peer]:
        rows = self._db.rows(f"SELECT id, name, recipient, trusted FROM peers WHERE {condition}", *parameters)
        return [
            Peer(peer_id, name, recipient, None if trusted is None else bool(trusted))
            for peer_id, name, recipient, trusted in rows
        ]
