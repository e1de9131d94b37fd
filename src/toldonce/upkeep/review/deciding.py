"""Accepting, rejecting and undoing a proposal."""

from typing import Any

from toldonce import limits
from toldonce.errors import BadInput, Conflict, Refused
from toldonce.model.checks import Check
from toldonce.model.entry import GLOBAL, LIST_FIELDS, NOTE_FIELDS, Actor, Content, Entry
from toldonce.store.changes.journal import Change
from toldonce.store.store import Store
from toldonce.store.undo import revert
from toldonce.store.undo.unrecorded import link_effect, step_between
from toldonce.upkeep.review.learned import adopt
from toldonce.upkeep.review.proposals import REMOVABLE_CUES, Proposal, Proposals


def accept(
    store: Store, number: int, author: Actor, *, only_tell: bool = False, together: str | None = None
) -> Proposal:
    """Make its change. `together` is the time of an "accept all", by which `undo all` finds them."""
    proposals = Proposals(store)
    with store.lifecycle.change("proposal", author) as change:
        proposal = proposals.get_open(number)
        if only_tell and proposal.kind != "overridden":
            raise BadInput(f"Proposal {number} is not about an overridden check, so it cannot be made to only tell.")
        _apply(store, proposal, author, only_tell=only_tell)
        return proposals.decide(
            number, "accepted", {"change": change.number, "only_tell": only_tell, "together": together}
        )


def reject(store: Store, number: int) -> Proposal:
    proposals = Proposals(store)
    with store.transaction():
        proposal = proposals.get_open(number, must_apply=False)
        if proposal.kind == "learned" and proposal.entry.status == "candidate":
            store.write.revise(proposal.entry.id, {"status": "archived"}, author="person", note="rejected in Review")
        return proposals.decide(number, "rejected")


def undo(store: Store, number: int, author: Actor) -> Proposal:
    """Reopen a proposal, and take back what accepting it changed. Later edits of other fields stay."""
    proposals = Proposals(store)
    with store.transaction():
        proposal = proposals.get(number)[0]
        if proposal.status == "open":
            raise Conflict(f"Proposal {number} is still open, so there is nothing to undo.")
        if proposal.status == "accepted":
            revert.take_back(store, _change_made_by(store, proposals.done_by(number), proposal), author=author)
        elif proposal.kind == "learned" and proposal.entry.status == "archived":
            store.write.revise(proposal.entry.id, {"status": "candidate"}, author=author)
        return proposals.decide(number, "open")


def _apply(store: Store, proposal: Proposal, author: Actor, *, only_tell: bool) -> None:
    entry, other, note = proposal.entry, proposal.other, f"proposal {proposal.number}: {proposal.kind}"
    if proposal.learned:
        # With this note its words count as the person's, which `learn` does not reword.
        adopt(store, entry, proposal.learned, other, author, f"{note}, edited" if proposal.learned.unedited else note)
    elif other and proposal.kind == "contradiction":
        store.lifecycle.journal.name(other.id)
        store.lifecycle.replace(entry, other, reason=note, author=author)
    elif other and proposal.kind == "duplicate":
        _merge(store, entry, other, author, note)
    elif proposal.kind == "global_rule":
        if author == "agent":
            raise Refused("Only the user can let these words leave their project.")
        store.write.add(GLOBAL, Content(kind="rule", text=proposal.cue or ""), author=author)
    elif proposal.kind == "noisy_cue":
        kept = {name: [cue for cue in getattr(entry, name) if cue != proposal.cue] for name in REMOVABLE_CUES}
        store.write.revise(entry.id, kept, author=author, note=note)
    elif proposal.kind == "overridden":
        changes = {"enforce": "tell"} if only_tell else _without_check(entry, proposal.cue)
        store.write.revise(entry.id, changes, author=author, note=note)
    else:
        store.write.revise(entry.id, {"status": "archived"}, author=author, note=note)


def _without_check(entry: Entry, key: str | None) -> dict[str, Any]:
    def stays(stored: dict[str, Any]) -> bool:
        check = Check.from_stored(stored)
        return not check or check.key != key

    forbids = entry.forbids if stays({"never_run": entry.forbids}) else []
    return {"checks": list(filter(stays, entry.checks)), "forbids": forbids}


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
        items = list(dict.fromkeys(getattr(kept, name) + getattr(copy, name)))
        # A cue too many is left out. A forbidden command too many has the merge refused.
        changes[name] = items if name == "forbids" else items[: limits.LIST_ITEMS]
    changes["checks"] = [*kept.checks, *(check for check in copy.checks if check not in kept.checks)]
    if not (kept.checks or kept.forbids):
        changes["enforce"] = copy.enforce
    changes["until"] = kept.until and copy.until and max(kept.until, copy.until)
    for name in NOTE_FIELDS:
        notes = dict.fromkeys(filter(None, (getattr(kept, name), getattr(copy, name))))
        changes[name] = "\n".join(notes) or None
    changes["due"] = min(filter(None, (kept.due, copy.due)), default=None)
    if copy.remind_from and not kept.remind_from:
        changes |= {"remind_from": copy.remind_from, "remind_days": copy.remind_days}
    return changes


def _change_made_by(store: Store, done: dict[str, Any], proposal: Proposal) -> Change:
    """Return what accepting did. A store of format 1 has the ids of versions and links in place of a change."""
    if change := store.lifecycle.journal.find(done.get("change", 0)):
        return change
    change = Change(number=None, operation="proposal", author="person")
    for entry in store.entries.many(done.get("versions", ())):
        versions = {version.id: version for version in store.entries.history(entry.id)}
        change.steps.append(step_between(entry, *(versions[version] for version in done["versions"][entry.id])))
    stays = proposal.other or proposal.entry
    change.links = [link_effect(link) for link in store.links.around(stays.id) if link.id in done.get("links", ())]
    return change
