"""The operations on cards and on trust."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput
from toldonce.files import write_for_others
from toldonce.share.consent import standing
from toldonce.share.consent.deciding import apply_new_trust
from toldonce.share.consent.standing import StandingTrust, TrustedRole
from toldonce.share.feeds import Feeds, listed
from toldonce.share.identity import own_identity
from toldonce.share.membership import membership
from toldonce.share.peers import Peer, Peers, card_of
from toldonce.share.pull import pull_again, stop_pulling
from toldonce.text.display import counted

Role = Annotated[TrustedRole | None, "in place of PEER: all who have this role in your team, or a higher one"]
Handle = Annotated[str | None, "a card's file, or a known peer's name or id"]
_ONLY_RECORDS = "Their rules hold once you accept them; with --rules, by themselves."
_TRUST = {True: "trusted", False: "not trusted", None: "met, not yet trusted"}


@dataclass(frozen=True)
class KnownPeers:
    peers: list[Peer]
    standing: list[StandingTrust] = field(default_factory=list)

    def render(self) -> str:
        reach = {each.whom: f"their {_reach(each.blocks)} apply by themselves" for each in self.standing}
        lines = [f"{peer.id}  {peer.name} ({reach.get(peer.id) or _TRUST[peer.trusted]})" for peer in self.peers]
        lines += [f"the team's {each.role}s ({reach[each.whom]})" for each in self.standing if each.role]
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
    return KnownPeers(Peers(caller.store).all(), standing.granted(caller.store))


def trust(
    caller: Caller,
    peer: Handle = None,
    rules: Annotated[bool, "their rules hold, and their changes apply, with no `accept`"] = False,
    blocks: Annotated[bool, "as --rules, and they may also set and lift an ask or a block"] = False,
    role: Role = None,
) -> Message:
    """Take in this peer's records in shared folders and files; or trust a peer or a role with your rules, too."""
    store = caller.store
    _require_one(peer, role)
    with store.transaction():
        if role:
            whom, name = standing.role_key(role), f"the {role}s of {membership(store).organisation}"
        else:
            found = Peers(store).resolve(peer or "")
            whom, name = found.id, f"{found.name}, id {found.id}"
            if Peers(store).meet(found).trusted is False:
                pull_again(store, [feed.id for feed in Feeds(store).select("team")])
            Peers(store).set_trust(found, True)
        if not (rules or blocks or role):
            had = standing.trust_in(store, whom, None)
            more = f"Their {_reach(had.blocks)} go on applying by themselves." if had else _ONLY_RECORDS
            return Message(f"Trusting {name}. Their records are taken in from the next sync on. {more}")
        standing.grant(store, whom, blocks=blocks)
        names = [entry.name for entry in store.entries.many(apply_new_trust(store))]
    but = "" if blocks else " An ask or a block still waits for `toldonce accept`."
    now = f"\nNow in force: {listed(names)}." if names else ""
    return Message(f"Trusting {name}. Their {_reach(blocks)} apply here with no command.{but}{now}")


def untrust(
    caller: Caller,
    peer: Handle = None,
    rules: Annotated[bool, "only end `trust --rules`; what is in force stays"] = False,
    role: Role = None,
) -> Message:
    """Refuse a peer's records, and drop the entries of theirs that you have neither accepted nor changed."""
    store, waits = caller.store, "now wait for `toldonce accept`. What is in force stays."
    _require_one(peer, role)
    if role:
        standing.withdraw(store, standing.role_key(role))
        if standing.trust_in(store, "", role):
            return Message("Admins are still trusted as writers. To end that: toldonce untrust --role writer")
        return Message(f"New rules and changes of the team's {role}s {waits}")
    found = Peers(store).resolve(peer or "")
    standing.withdraw(store, found.id)
    if rules:
        if covering := standing.trust_in(store, found.id, standing.role_of(store, found.id)):
            return Message(f"{found.label} is still trusted, as {covering.role or 'a machine of someone you trust'}.")
        return Message(f"New rules and changes of {found.label} {waits}")
    Peers(store).set_trust(found, False)
    removed = stop_pulling(caller.runtime, peer=found.id)
    return Message(f"No longer trusting {found.label}. Dropped {counted(len(removed), 'entry', 'entries')} of theirs.")


def _require_one(peer: str | None, role: str | None) -> None:
    if bool(peer) == bool(role):
        raise BadInput("Say whom: a peer's card, name or id; or else --role ROLE.")


def _reach(blocks: bool) -> str:
    return "rules, asks and blocks" if blocks else "rules and changes"
