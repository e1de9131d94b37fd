"""How a rule leaves: as its owner's word, or as a proposal."""

from typing import NamedTuple

from toldonce.model.entry import Actor, Entry
from toldonce.model.graph import History
from toldonce.share import choices, disclosures
from toldonce.share.consent import owners, rules
from toldonce.share.consent.deciding import is_anothers_rule
from toldonce.share.feeds import Feed, Feeds
from toldonce.share.identity import own_identity
from toldonce.share.records import OwnerClaim
from toldonce.store.store import Store


class Voice(NamedTuple):
    is_proposal: bool = False
    claim: OwnerClaim | None = None
    is_silent: bool = False  # for a rule that was switched off or on here alone


def voice_for(store: Store, feed: Feed, own_id: str, entry: Entry, outgoing: History) -> Voice:
    ownership = owners.ownership_of(store, entry.id)
    if ownership is None or not (ownership.named_here or rules.has_been_rule(store, entry)):
        return Voice()
    is_mine = owners.owns(store, own_id, ownership)
    claim = OwnerClaim(id=ownership.owner, since=ownership.since or None) if is_mine or ownership.named_here else None
    if is_mine:
        return Voice(claim=claim)
    tips = {version.id for version in outgoing.versions}
    versions = [version for version in store.entries.history(entry.id) if version.id in tips]
    if any(version.note in rules.FOR_HERE_ALONE for version in versions):
        return Voice(is_silent=True)
    if not (ownership.since or _has_owner(store, feed, entry, ownership.owner)):
        return Voice()  # it is passed along to where its owner is not
    known = disclosures.versions_known_to(store, entry.id, feed.audience)
    until = (ownership.named_here and ownership.since) or ""  # what was written before passing it on still counts
    edits = [version for version in versions if version.id not in known and version.recorded > until]
    if owners.is_admin(store, own_id, feed):
        edits = [version for version in edits if version.author == "agent"]
    return Voice(is_proposal=bool(edits), claim=claim)


def _has_owner(store: Store, feed: Feed, entry: Entry, owner: str) -> bool:
    """Return whether the rule's owner sent it through the feed. The versions still tell after an unsubscribing."""
    received = disclosures.versions_received(store, entry.id, feed.audience)
    origins = (version.origin for version in store.entries.history(entry.id) if version.id in received)
    return disclosures.has_spoken(store, entry.id, feed.id, owner) or any(owners.comes_from(o, owner) for o in origins)


def proposal_note(store: Store, entry: Entry, actor: Actor) -> list[str]:
    """Return what to tell whoever has changed the entry, if for the others that is only a proposal."""
    feeds = Feeds(store).select("team", "folder", project=entry.project)
    if not (feeds and is_anothers_rule(store, entry)):
        return []
    if actor != "agent" and any(owners.is_admin(store, own_identity(store).id, feed) for feed in feeds):
        return []
    owner = owners.owner_name(store, owners.ownership_of(store, entry.id))
    chosen = {each.id for feed in feeds for each in choices.chosen(store, entry.project, feed.audience)}
    is_allowed = store.projects.get(entry.project).shared
    needed = ["`toldonce share allow`"] * (not is_allowed) + [f"`toldonce share add {entry.name}`"] * (
        entry.id not in chosen
    )
    when = f" after {' and '.join(needed)}" if needed else ""
    return [f"[{entry.name}] belongs to {owner}, so this holds only here. It is proposed to them{when}."]
