"""The operations that write and open packs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput
from toldonce.files import read_bounded, write_for_others
from toldonce.handoff import contents, packs
from toldonce.model.entry import GLOBAL, WRITTEN_KINDS
from toldonce.share import outgoing
from toldonce.share.identity import own_identity
from toldonce.share.operations import Corrections, SharedKind, project_to_share
from toldonce.share.records import SHARED_KINDS
from toldonce.store.graph.plain import from_plain
from toldonce.text.display import counted

Yes = Annotated[bool, "do not ask"]


@dataclass(frozen=True)
class Handed:
    text: str
    entries: list[str]

    def render(self) -> str:
        return self.text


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
    if bool(to) == passphrase:
        raise BadInput("Give either --to CARD, or --passphrase for a machine of your own.")
    store, project = caller.store, project_to_share(caller)
    outgoing.require_allowed(project)
    recipients = contents.recipients_of(store, to or [])
    named = [caller.entry(handle) for handle in name or ()]
    contents.require_sendable(store, named, corrections=corrections)
    is_whole = not (name or kind)
    kinds = kind or ((SHARED_KINDS if corrections else WRITTEN_KINDS) if is_whole else ())
    of_kinds = store.entries.select([project.id, GLOBAL] if with_global else [project.id], kinds=kinds)
    with_steps = outgoing.with_steps(store, [*named, *of_kinds])
    entries = [entry for entry in with_steps if corrections or not outgoing.quotes_user(entry)]
    in_flight = contents.work_in_flight(caller.runtime, project) if work and is_whole else []
    entries += in_flight
    if is_whole:
        entries += contents.retired_since(store, project, recipients)
    # The sender signs for all that goes, and opening the pack accepts it.
    unaccepted = {entry.id for entry in entries if entry.status == "active" and not entry.accepted}
    unaccepted -= {entry.id for entry in named}
    left_out = unaccepted | {caller.entry(handle).id for handle in without or ()}
    entries = [entry for entry in entries if entry.id not in left_out]
    transcripts = contents.transcripts_of(store, project, in_flight) if transcript else []
    if not entries and not transcripts:
        raise BadInput(f"There is nothing to send: {project.name} has no such active entries and no work in flight.")
    graph = outgoing.outgoing_graph(store, entries)
    contents.refuse_secrets(graph, transcripts)
    readers = ", ".join(f"{peer.name} (id {peer.id})" for peer in recipients) or "whoever has the passphrase"
    preview = "\n".join([f"From {project.name}, for {readers}:", *contents.preview_lines(graph, transcripts)])
    if unaccepted:
        preview += f"\nLeft out, as not accepted here: {counted(len(unaccepted), 'entry', 'entries')} from others."
    if not (yes or caller.confirm(preview, "Write this pack? Once sent, it cannot be recalled.")):
        return Handed("Nothing was written.", [])
    pack = contents.pack_of(store, project, recipients, graph, transcripts)
    secret = packs.ask_passphrase(new=True) if passphrase else None
    write_for_others(out.expanduser(), packs.seal(own_identity(store), pack, recipients, secret))
    contents.record_sent(store, graph, recipients)
    done = f"Wrote {out}. It opens with `toldonce peer open`, in a clone of the project, and cannot be recalled."
    return Handed(f"{preview}\n{done}" if yes else done, [entry.name for entry in entries])


def peer_open(caller: Caller, pack: Annotated[Path, "a file from `toldonce peer send`"], yes: Yes = False) -> Handed:
    """Verify a pack, show its sender and contents, and accept them into this project."""
    store = caller.store
    sealed = read_bounded(pack.expanduser(), packs.PACK_BYTES)
    sender, opened = packs.unseal(own_identity(store), sealed)
    graph = from_plain(opened.graph)
    contents.require_shareable_kinds(graph)
    sender, introduction = contents.introduce(store, sender, opened, caller.project)
    preview = "\n".join([*introduction, *contents.preview_lines(graph, opened.transcripts)])
    if not (yes or caller.confirm(preview, "Accept this into the project? Its rules will be in force here.")):
        return Handed("Nothing was changed.", [])
    project = project_to_share(caller)
    merged = contents.accept_pack(caller.runtime, project, sender, opened, graph)
    taken = [entry.name for entry in store.entries.many([*merged.added, *merged.changed])]
    return Handed("\n".join([*([preview] if yes else []), *contents.outcome_lines(store, project, merged)]), taken)
