"""The operations on cards and on trust."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.files import write_for_others
from toldonce.share.feeds import Feeds
from toldonce.share.identity import own_identity
from toldonce.share.peers import Peer, Peers, card_of
from toldonce.share.pull import pull_again, stop_pulling
from toldonce.text.display import counted

Handle = Annotated[str, "a card's file, or a known peer's name or id"]
_TRUST = {True: "trusted", False: "not trusted", None: "met, not yet trusted"}


@dataclass(frozen=True)
class KnownPeers:
    peers: list[Peer]

    def render(self) -> str:
        lines = [f"{peer.id}  {peer.name} ({_TRUST[peer.trusted]})" for peer in self.peers]
        return "\n".join(lines) or "No peers yet. Get a card from `toldonce peer card`, then `toldonce trust CARD`."


def peer_card(
    caller: Caller, out: Annotated[Path | None, "the file to write; by default it is printed"] = None
) -> Message:
    """Write this memory's card, for others to trust it or send it a pack. It holds public keys only."""
    identity = own_identity(caller.store)
    if out is None:
        return Message(card_of(identity).model_dump_json())
    write_for_others(out.expanduser(), card_of(identity).line())
    return Message(f"Wrote the card of {identity.name} (id {identity.id}) to {out}. It holds public keys only.")


def peer_list(caller: Caller) -> KnownPeers:
    """The other memories that this one knows."""
    return KnownPeers(Peers(caller.store).all())


def trust(caller: Caller, peer: Handle) -> Message:
    """Take in this peer's records in shared folders and files."""
    store = caller.store
    found = Peers(store).resolve(peer)
    with store.transaction():
        if Peers(store).meet(found).trusted is False:
            pull_again(store, [feed.id for feed in Feeds(store).select("team")])
        Peers(store).set_trust(found, True)
    return Message(f"Trusting {found.name}, id {found.id}. Their records are taken in from the next sync on.")


def untrust(caller: Caller, peer: Handle) -> Message:
    """Refuse a peer's records, and drop the entries of theirs that you have neither accepted nor changed."""
    found = Peers(caller.store).resolve(peer)
    Peers(caller.store).set_trust(found, False)
    removed = stop_pulling(caller.runtime, peer=found.id)
    return Message(f"No longer trusting {found.label}. Dropped {counted(len(removed), 'entry', 'entries')} of theirs.")
