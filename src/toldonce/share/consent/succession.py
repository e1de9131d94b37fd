"""Trust in one person's further machines. A restored one has the word of the key that it was restored from."""

from toldonce.errors import BadInput
from toldonce.share.consent import standing
from toldonce.share.identity import Identity, own_identity
from toldonce.share.peers import Card, Peer, Peers
from toldonce.share.signed import Id, Model, Signed
from toldonce.store.store import Store


class _Voucher(Model):
    successor: Id


def voucher_for(earlier: Identity, successor: str) -> Signed:
    return Signed.of(earlier, "voucher", _Voucher(successor=successor))


def vouching_for(voucher: Signed | None, successor: str) -> str | None:
    """Return the id that says that this one is its owner's too."""
    try:
        return voucher.signer if voucher and voucher.verified("voucher", _Voucher).successor == successor else None
    except BadInput:
        return None


def set_own_machine(store: Store, peer: Peer, *, is_own: bool) -> None:
    Peers(store).set_trust(peer, is_own)
    if is_own:
        standing.note_same_person(store, own_identity(store).id, peer.id)
        standing.grant(store, peer.id, blocks=True)
    else:
        standing.withdraw(store, peer.id)


def inherit_trust(store: Store, peer: Peer, card: Signed, own_id: str) -> None:
    """Trust a restored machine as far as the one that vouches for it, unless the user has decided on it."""
    earlier = vouching_for(card.verified("card", Card).voucher, peer.id) if peer.trusted is None else None
    if earlier == own_id:
        set_own_machine(store, peer, is_own=True)
    elif earlier and (known := Peers(store).find(earlier)) and known.trusted:
        Peers(store).set_trust(peer, True)
        standing.note_same_person(store, earlier, peer.id)
