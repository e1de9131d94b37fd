"""Accepting, rejecting and undoing a proposal."""

from typing import Any

from toldonce import limits
from toldonce.errors import Conflict
from toldonce.model.entry import CONTENT_FIELDS, LIST_FIELDS, NOTE_FIELDS, Actor, Entry
from toldonce.store.store import Store
from toldonce.upkeep.review.proposals import REMOVABLE_CUES, Proposal, Proposals


def accept(store: Store, number: int, author: Actor) -> Proposal:
    proposals = Proposals(store)
    with store.transaction():
        proposal, applies = proposals.get(number)
        _require_open(proposal)
        if not applies:
            raise Conflict(f"Proposal {number} no longer applies: its entries have changed since it was made.")
        touched = [entry for entry in (proposal.entry, proposal.other) if entry]
        links_before = _link_ids(store, touched)
        _apply(store, proposal, author)
        # Only the ids of versions are kept, and no text, so that a purge has nothing to find here.
        versions = {entry.id: [entry.version_id, store.entries.get(entry.id).version_id] for entry in touched}
        done = {"versions": versions, "links": sorted(_link_ids(store, touched) - links_before)}
        return proposals.decide(number, "accepted", done)


def reject(store: Store, number: int) -> Proposal:
    proposals = Proposals(store)
    with store.transaction():
        _require_open(proposals.get(number)[0])
        return proposals.decide(number, "rejected")


def undo(store: Store, number: int, author: Actor) -> Proposal:
    """Reopen a proposal, and take back what accepting it changed. Later edits of other fields stay."""
    proposals = Proposals(store)
    with store.transaction():
        proposal = proposals.get(number)[0]
        if proposal.status == "open":
            raise Conflict(f"Proposal {number} is still open, so there is nothing to undo.")
        if proposal.status == "accepted":
            done = proposals.done_by(number)
            # The entry that stayed goes first: it may have to hand back a pin.
            for entry_id, (before, after) in reversed(done["versions"].items()):
                if changes := _reversal(store, store.entries.get(entry_id), before, after):
                    store.write.revise(entry_id, changes, author=author, note=f"undid proposal {number}")
            for link_id in done["links"]:
                store.links.remove(link_id)
            if proposal.kind == "contradiction":
                store.lifecycle.clear_doubts_from(proposal.entry.id)
        return proposals.decide(number, "open")


def _require_open(proposal: Proposal) -> None:
    if proposal.status != "open":
        number = proposal.number
        raise Conflict(f"Proposal {number} is already {proposal.status}. `toldonce review undo {number}` reopens it.")


def _apply(store: Store, proposal: Proposal, author: Actor) -> None:
    entry, other, note = proposal.entry, proposal.other, f"proposal {proposal.number}: {proposal.kind}"
    if other and proposal.kind == "contradiction":
        store.lifecycle.replace(entry, other, reason=note, author=author)
    elif other and proposal.kind == "duplicate":
        _merge(store, entry, other, author, note)
    elif proposal.kind == "noisy_cue":
        kept = {name: [cue for cue in getattr(entry, name) if cue != proposal.cue] for name in REMOVABLE_CUES}
        store.write.revise(entry.id, kept, author=author, note=note)
    else:
        store.write.revise(entry.id, {"status": "archived"}, author=author, note=note)


def _merge(store: Store, copy: Entry, kept: Entry, author: Actor, note: str) -> None:
    """Retire the copy, and give its fields and links to the other. What rested on it is put in no doubt."""
    store.write.revise(copy.id, {"status": "replaced"}, author=author, note=note)
    store.write.revise(kept.id, _merged_fields(copy, kept), author=author, note=note)
    existing = {(link.source, link.type, link.target) for link in store.links.around(kept.id)}
    for link in store.links.around(copy.id):
        source, target = (kept.id if end == copy.id else end for end in (link.source, link.target))
        if source != target and link.type != "replaces" and (source, link.type, target) not in existing:
            store.links.add(source, link.type, target, link.weight, author=author)
    store.links.add(kept.id, "replaces", copy.id, 1.0, author=author)


def _merged_fields(copy: Entry, kept: Entry) -> dict[str, Any]:
    changes: dict[str, Any] = {
        "weight": max(kept.weight, copy.weight),
        "pinned": kept.pinned or copy.pinned,
        "unknown": copy.unknown | kept.unknown,
    }
    for name in LIST_FIELDS:
        changes[name] = list(dict.fromkeys(getattr(kept, name) + getattr(copy, name)))[: limits.LIST_ITEMS]
    for name in NOTE_FIELDS:
        notes = dict.fromkeys(filter(None, (getattr(kept, name), getattr(copy, name))))
        changes[name] = "\n".join(notes) or None
    changes["due"] = min(filter(None, (kept.due, copy.due)), default=None)
    if copy.remind_from and not kept.remind_from:
        changes |= {"remind_from": copy.remind_from, "remind_days": copy.remind_days}
    return changes


def _reversal(store: Store, entry: Entry, before_id: str, after_id: str) -> dict[str, Any]:
    """Return the changes that take back the step between two versions. Raise `Conflict` if one was overwritten."""
    contents = {version.id: vars(version.content) for version in store.entries.history(entry.id)}
    before, after = contents[before_id], contents[after_id]
    changed = [name for name in CONTENT_FIELDS if before[name] not in (after[name], getattr(entry, name))]
    if overwritten := [name for name in changed if getattr(entry, name) != after[name]]:
        raise Conflict(f"The {overwritten[0]} of [{entry.name}] has changed again since. Set it with revise.")
    return {name: before[name] for name in changed}


def _link_ids(store: Store, entries: list[Entry]) -> set[str]:
    return {link.id for entry in entries for link in store.links.around(entry.id)}
