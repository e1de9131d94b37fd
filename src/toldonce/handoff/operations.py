"""The operations that write and open packs."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, NotFound
from toldonce.files import read_bounded, write_for_others
from toldonce.handoff import by_server, contents, packs, patches
from toldonce.handoff.cover import APPLIED, cover_lines, cover_of, keep_cover, missing_code, note_applied
from toldonce.model.entry import GLOBAL, REPOSITORY, WRITTEN_KINDS
from toldonce.model.project import Project
from toldonce.share import outgoing
from toldonce.share.identity import own_identity
from toldonce.share.operations import Corrections, SharedKind, project_to_share
from toldonce.share.peers import Peer
from toldonce.share.records import SHARED_KINDS, are_unrelated, fingerprints_of
from toldonce.store.checkout import Checkout, find_checkout
from toldonce.store.graph.plain import from_plain
from toldonce.text.display import counted

Yes = Annotated[bool, "do not ask"]
PackFile = Annotated[Path | None, "a file from `toldonce peer send`; by default, a pack that waits on the team server"]


@dataclass(frozen=True)
class Handed:
    text: str
    entries: list[str]

    def render(self) -> str:
        return self.text


def peer_send(
    caller: Caller,
    out: Annotated[Path | None, "the pack to write; without it, the pack waits on the team server"] = None,
    to: Annotated[list[str] | None, "a card's file, or the name or id of a known peer or a member"] = None,
    passphrase: Annotated[bool, "for your own other machine: ask for one, or read TOLDONCE_PASSPHRASE"] = False,
    name: Annotated[list[str] | None, "only this entry"] = None,
    kind: Annotated[list[SharedKind] | None, "only this kind"] = None,
    without: Annotated[list[str] | None, "leave out this entry"] = None,
    with_global: Annotated[bool, "also the global entries"] = False,
    work: Annotated[bool, "include the work in flight"] = True,
    transcript: Annotated[bool, "also the latest conversation, redacted"] = False,
    corrections: Corrections = False,
    yes: Yes = False,
    note: Annotated[str, "a few words for the receiver and their agent's briefing"] = "",
    patch: Annotated[bool, "also the uncommitted changes, with the new files that git does not ignore"] = False,
    without_file: Annotated[list[str] | None, "leave this file or folder out of the patch"] = None,
) -> Handed:
    """Hand the project's active entries and work in flight to someone, in one signed and encrypted pack.
    A pack that was sent cannot be recalled."""
    if bool(to) == passphrase:
        raise BadInput("Give either --to CARD, or --passphrase for a machine of your own.")
    if passphrase and not out:
        raise BadInput("Name the pack's file with --out.")
    if without_file and not patch:
        raise BadInput("--without-file goes with --patch.")
    store, project = caller.store, project_to_share(caller)
    outgoing.require_allowed(project)
    people = [] if out else by_server.teammates(store, to or [])
    recipients = contents.recipients_of(store, to or []) if out else [each for own in people for each in own]
    named = [caller.entry(handle) for handle in name or ()]
    contents.require_sendable(store, named, corrections=corrections)
    is_whole = not (name or kind)
    kinds = kind or ((SHARED_KINDS if corrections else WRITTEN_KINDS) if is_whole else ())
    of_kinds = store.entries.select([project.id, GLOBAL] if with_global else [project.id], kinds=kinds)
    with_steps = outgoing.with_steps(store, [*named, *of_kinds])
    entries = [entry for entry in with_steps if corrections or not outgoing.quotes_user(entry)]
    entries = [entry for entry in entries if entry.origin != REPOSITORY]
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
    kept_back = [os.path.abspath(os.path.join(caller.folder or "", file)) for file in without_file or ()]
    cover = cover_of(_checkout_of(project), note, with_code=work and is_whole, patch=patch, without=kept_back, pack=out)
    if not (entries or transcripts or cover.note or cover.patch):
        raise BadInput(f"There is nothing to send: {project.name} has no such active entries and no work in flight.")
    graph = outgoing.outgoing_graph(store, entries)
    contents.refuse_secrets(graph, transcripts)
    readers = ", ".join(f"{peer.name} (id {peer.id})" for peer in recipients) or "whoever has the passphrase"
    preview = "\n".join(
        [f"From {project.name}, for {readers}:", *cover_lines(cover, None, contents.preview_lines(graph, transcripts))]
    )
    remedies = ["--patch sends uncommitted changes"] * bool(cover.uncommitted and not patch) + [
        "push the commits"
    ] * bool(cover.unpushed)
    if remedies:
        preview += f"\nIf the receiver needs that code: {', and '.join(remedies)}."
    if unaccepted:
        preview += f"\nLeft out, as not accepted here: {counted(len(unaccepted), 'entry', 'entries')} from others."
    if not (yes or caller.confirm(preview, "Write this pack? Once sent, it cannot be recalled.")):
        return Handed("Nothing was written.", [])
    pack = contents.pack_of(store, project, recipients, graph, transcripts, cover)
    secret = packs.ask_passphrase(new=True) if passphrase else None
    sealed = packs.seal(own_identity(store), pack, recipients, secret)
    if out:
        write_for_others(out.expanduser(), sealed)
    else:
        by_server.leave(store, people, sealed)
    contents.record_sent(store, graph, recipients)
    where = f"Wrote {out}" if out else "Left the pack on the team server"
    done = f"{where}. It opens with `toldonce peer open`, in a clone of the project, and cannot be recalled."
    return Handed(f"{preview}\n{done}" if yes else done, [entry.name for entry in entries])


def peer_open(caller: Caller, pack: PackFile = None, yes: Yes = False) -> Handed:
    """Verify a pack, show its sender and contents, and accept them into this project. It changes no file."""
    store = caller.store
    left = None if pack else _next_on_server(caller, to_apply=False)
    sender, opened = (left.sender, left.pack) if left else _unsealed(caller, pack)
    graph = from_plain(opened.graph)
    contents.require_shareable_kinds(graph)
    sender, introduction = contents.introduce(store, sender, opened, caller.project)
    here = find_checkout(caller.folder) if caller.folder else None
    shown = cover_lines(opened.cover, here, contents.preview_lines(graph, opened.transcripts))
    preview = "\n".join([*introduction, *shown])
    if not (yes or caller.confirm(preview, "Accept this into the project? Its rules will be in force here.")):
        if left and caller.confirm("", "Delete it from the server?"):
            by_server.delete(store, left)
        return Handed("Nothing was changed.", [])
    project = project_to_share(caller)
    how_to_apply = shlex.join(["toldonce", "peer", "apply", *([os.path.abspath(pack.expanduser())] if pack else [])])
    merged = contents.accept_pack(caller.runtime, project, sender, opened, graph)
    patch_waits = keep_cover(store, project, sender, opened, how_to_apply)
    if left:
        (by_server.keep if patch_waits else by_server.delete)(store, left)
    taken = [entry.name for entry in store.entries.many([*merged.added, *merged.changed])]
    lines = [*([preview] if yes else []), *contents.outcome_lines(store, project, merged)]
    if opened.cover.patch:
        lines.append(f"No file was changed. To apply the patch: {how_to_apply}" if patch_waits else APPLIED)
    return Handed("\n".join(lines), taken)


def peer_apply(caller: Caller, pack: PackFile = None, yes: Yes = False) -> Handed:
    """Apply a pack's patch to this repository's working tree: all of it or nothing. Nothing is staged or committed."""
    left = None if pack else _next_on_server(caller, to_apply=True)
    sender, opened = (left.sender, left.pack) if left else _unsealed(caller, pack)
    if not opened.cover.patch:
        raise BadInput("This pack has no patch. The sender adds one with `toldonce peer send --patch`.")
    project = project_to_share(caller, even_paused=True)
    if not (checkout := _checkout_of(project)):
        raise BadInput("A patch applies only in a git repository, and this folder is in none.")
    sender, introduction = contents.introduce(caller.store, sender, opened, project)
    preview = "\n".join([*introduction, *cover_lines(opened.cover, checkout)])
    if not (yes or caller.confirm(preview, f"Apply this patch in {checkout.root}?")):
        return Handed("Nothing was changed.", [])
    is_new = patches.apply(checkout, opened.cover.patch, opened.cover.commit)
    note_applied(caller.store, project, sender, opened, checkout)
    if left and left.was_opened:
        by_server.delete(caller.store, left)
    done = f"Applied the patch in {checkout.root}. `git status` shows it." if is_new else "The patch is here already."
    return Handed("\n".join([done, *missing_code(opened.cover, checkout)]), [])


def _checkout_of(project: Project) -> Checkout | None:
    return find_checkout(project.root) if project.root else None


def _unsealed(caller: Caller, pack: Path | None) -> tuple[Peer, packs.Pack]:
    assert pack is not None
    return packs.unseal(own_identity(caller.store), read_bounded(pack.expanduser(), packs.PACK_BYTES))


def _next_on_server(caller: Caller, *, to_apply: bool) -> by_server.WaitingPack:
    """Return the oldest unopened pack for this repository, or the newest with a patch."""
    waiting = list(by_server.waiting(caller.store))
    waiting = (
        [each for each in waiting[::-1] if each.pack.cover.patch]
        if to_apply
        else [each for each in waiting if not each.was_opened]
    )
    own = fingerprints_of(caller.store, project_to_share(caller, even_paused=True).id) if waiting else []
    if here := [each for each in waiting if not are_unrelated(own, each.pack.marks)]:
        return here[0]
    others = ", ".join(sorted({each.pack.project for each in waiting}))
    elsewhere = f" Run this in a clone of {others}." if others else ""
    raise NotFound(f"No {'patch' if to_apply else 'new pack'} for this project waits on the team server.{elsewhere}")
