"""Identity, trust and sealed handoffs."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from toldonce.errors import BadInput, Refused
from toldonce.model import times
from toldonce.model.entry import GLOBAL, WRITTEN_KINDS, Entry, WrittenKind
from toldonce.model.text import counted
from toldonce.operations.declare import Caller, Said, operation

if TYPE_CHECKING:
    from toldonce.share.peers import Peer

SharedKind = Literal[WrittenKind, "lesson"]
Corrections = Annotated[bool, "also lessons that quote you"]
Handle = Annotated[str, "a card's file, or a known peer's name or id"]
Yes = Annotated[bool, "do not ask"]
_TRUST = {True: "trusted", False: "not trusted", None: "met, not yet trusted"}


@dataclass(frozen=True)
class Self:
    name: str
    id: str
    signing_key: str
    age_recipient: str

    def render(self) -> str:
        return (
            f"{self.name}\nid           {self.id}\nsigning key  {self.signing_key}\nage key      {self.age_recipient}"
        )


@dataclass(frozen=True)
class KnownPeers:
    peers: list["Peer"]

    def render(self) -> str:
        lines = [f"{peer.id}  {peer.name} ({_TRUST[peer.trusted]})" for peer in self.peers]
        return "\n".join(lines) or "No peers yet. Get a card from `toldonce peer card`, then `toldonce trust CARD`."


@dataclass(frozen=True)
class Handed:
    text: str
    entries: list[str]

    def render(self) -> str:
        return self.text


@operation()
def whoami(caller: Caller, name: Annotated[str | None, "the name by which others see you"] = None) -> Self:
    """This memory's name, id and public keys. They are made on first use."""
    from toldonce.share.identity import own_identity, rename

    if name is not None:
        rename(caller.store, name)
    identity = own_identity(caller.store)
    return Self(identity.name, identity.id, identity.public_key.hex(), identity.recipient)


@operation()
def peer_card(
    caller: Caller, out: Annotated[Path | None, "the file to write; by default it is printed"] = None
) -> Said:
    """Write this memory's card, for others to trust it or send it a pack. It holds public keys only."""
    from toldonce.share.files import write_for_others
    from toldonce.share.identity import own_identity
    from toldonce.share.peers import card_of

    identity = own_identity(caller.store)
    if out is None:
        return Said(card_of(identity).model_dump_json())
    write_for_others(out.expanduser(), card_of(identity).line())
    return Said(f"Wrote the card of {identity.name} (id {identity.id}) to {out}. It holds public keys only.")


@operation(reads_only=True)
def peer_list(caller: Caller) -> KnownPeers:
    """The other memories that this one knows."""
    from toldonce.share.peers import Peers

    return KnownPeers(Peers(caller.store).all())


@operation("peer")
def trust(caller: Caller, peer: Handle) -> Said:
    """Hear this peer's records in shared folders and files."""
    from toldonce.share.feeds import Feeds
    from toldonce.share.hearing import hear_anew
    from toldonce.share.peers import Peers

    store = caller.store
    found = Peers(store).resolve(peer)
    with store.transaction():
        if Peers(store).meet(found).trusted is False:
            hear_anew(store, [feed.id for feed in Feeds(store).where("sort = 'team'")])
        Peers(store).set_trust(found, True)
    return Said(f"Trusting {found.name}, id {found.id}. Their records are heard from the next sync on.")


@operation("peer")
def untrust(caller: Caller, peer: Handle) -> Said:
    """Stop hearing a peer, and drop the entries of theirs that you have neither accepted nor changed."""
    from toldonce.share.hearing import stop_hearing
    from toldonce.share.peers import Peers

    found = Peers(caller.store).resolve(peer)
    Peers(caller.store).set_trust(found, False)
    removed = stop_hearing(caller.runtime, peer=found.id)
    return Said(f"No longer trusting {found.label}. Dropped {counted(len(removed), 'entry', 'entries')} of theirs.")


@operation()
def peer_send(
    caller: Caller,
    out: Annotated[Path, "the pack to write"],
    to: Annotated[list[str] | None, "a card's file, or a known peer's name or id"] = None,
    passphrase: Annotated[bool, "for your own other machine: ask for one, or read TOLDONCE_PASSPHRASE"] = False,
    name: Annotated[list[str] | None, "only this entry"] = None,
    kind: Annotated[list[SharedKind] | None, "only this kind"] = None,
    without: Annotated[list[str] | None, "leave out this entry"] = None,
    with_global: Annotated[bool, "also the global entries"] = False,
    work: Annotated[bool, "include the work in flight"] = True,
    transcript: Annotated[bool, "also the latest conversation, redacted"] = False,
    corrections: Corrections = False,
    yes: Yes = False,
) -> Handed:
    """Hand the project's active entries and work in flight to someone, in one signed and encrypted file.
    A pack that was sent cannot be recalled."""
    from toldonce.exchange.graph import to_plain
    from toldonce.share import handoff, outgoing, packs
    from toldonce.share.files import write_for_others
    from toldonce.share.identity import own_identity
    from toldonce.share.peers import Card
    from toldonce.share.records import marks_of

    store, recipients = caller.store, _recipients(caller, to or [], passphrase)
    project, identity = caller.own_project(), own_identity(store)
    outgoing.require_allowed(project)
    outgoing.require_running(store, project)
    audiences = [peer.id for peer in recipients] or [handoff.BY_PASSPHRASE]
    entries = _named(caller, name or [], corrections)
    if kind or not name:
        projects = [project.id, GLOBAL] if with_global else [project.id]
        entries += store.entries.select(projects, kinds=kind or [*WRITTEN_KINDS, *["lesson"] * corrections])
    entries = handoff.with_steps(store, entries)
    entries = entries if corrections else handoff.without_quotes(entries)
    is_whole = not (name or kind)
    in_flight = handoff.work_in_flight(caller.runtime, project) if work and is_whole else []
    entries += [*in_flight, *(handoff.retired_since(store, project, audiences) if is_whole else [])]
    left_out = {caller.entry(each).id for each in without or ()}
    entries = [entry for entry in entries if entry.id not in left_out]
    spoken = handoff.transcripts(store, project, in_flight) if transcript else []
    if not entries and not spoken:
        raise BadInput(f"There is nothing to send: {project.name} has no such active entries and no work in flight.")
    graph = outgoing.outgoing(store, entries)
    handoff.refuse_secrets(graph, spoken)
    readers = ", ".join(f"{peer.name} (id {peer.id})" for peer in recipients) or "whoever has the passphrase"
    preview = "\n".join([f"From {project.name}, for {readers}:", *handoff.contents(graph, spoken)])
    if not (yes or caller.confirm(preview, "Write this pack? Once sent, it cannot be recalled.")):
        return Handed("Nothing was written.", [])
    pack = packs.Pack(
        sender=Card(name=identity.name, recipient=identity.recipient),
        recipients=[peer.id for peer in recipients],
        made=times.now(),
        project=project.name,
        marks=marks_of(store, project.id),
        graph=to_plain(graph),
        transcripts=spoken,
    )
    secret = packs.ask_passphrase(new=True) if passphrase else None
    write_for_others(out.expanduser(), packs.seal(identity, pack, recipients, secret))
    handoff.note_handed(store, graph, recipients)
    done = f"Wrote {out}. It opens with `toldonce peer open`, in a clone of the project, and cannot be recalled."
    return Handed(f"{preview}\n{done}" if yes else done, [entry.name for entry in entries])


@operation("pack")
def peer_open(caller: Caller, pack: Annotated[Path, "a file from `toldonce peer send`"], yes: Yes = False) -> Handed:
    """Verify a pack, show its sender and contents, and accept them into this project."""
    from toldonce.exchange.graph import from_plain
    from toldonce.share import handoff, packs
    from toldonce.share.files import read_bounded
    from toldonce.share.identity import own_identity
    from toldonce.share.outgoing import require_running

    store = caller.store
    sealed = read_bounded(pack.expanduser(), packs.PACK_BYTES, "pack")
    sender, opened = packs.unseal(own_identity(store), sealed)
    graph = from_plain(opened.graph)
    handoff.require_sound(graph)
    sender, introduction = handoff.introduce(store, sender, opened, caller.project)
    preview = "\n".join([*introduction, *handoff.contents(graph, opened.transcripts)])
    if not (yes or caller.confirm(preview, "Accept this into the project? Its rules will be in force here.")):
        return Handed("Nothing was changed.", [])
    project = caller.own_project()
    require_running(store, project)
    merged = handoff.accept_pack(caller.runtime, project, sender, opened, graph)
    taken = [entry.name for entry in store.entries.many([*merged.added, *merged.changed])]
    return Handed("\n".join([*([preview] if yes else []), *handoff.outcome(store, project, merged)]), taken)


def _recipients(caller: Caller, handles: list[str], passphrase: bool) -> list["Peer"]:
    from toldonce.share.peers import Peers

    if bool(handles) == passphrase:
        raise BadInput("Give either --to CARD, or --passphrase for a machine of your own.")
    peers = Peers(caller.store)
    found = {peer.id: peer for peer in (peers.resolve(handle) for handle in handles)}
    for peer in found.values():
        if not peer.recipient:
            raise BadInput(f"{peer.label} is known only from the team. Ask them for their `toldonce peer card`.")
        if (known := peers.find(peer.id)) and known.trusted is False:
            raise Refused(f"You do not trust {known.label}. To change that: toldonce trust {peer.id}")
    return list(found.values())


def _named(caller: Caller, names: list[str], corrections: bool) -> list[Entry]:
    from toldonce.share.handoff import without_quotes
    from toldonce.share.outgoing import require_allowed

    entries = [caller.entry(name) for name in names]
    for entry in entries:
        if entry.project != GLOBAL:
            require_allowed(caller.store.projects.get(entry.project))
        if entry.kind not in (*WRITTEN_KINDS, "lesson"):
            raise Refused(f"[{entry.name}] is a recorded {entry.kind}. Conversations leave only with --transcript.")
        if not (corrections or without_quotes([entry])):
            raise Refused(f"[{entry.name}] quotes you, so it leaves only with --corrections.")
    return entries
