"""What the person decides: accepting or declining what waits, and switching a rule off for themselves."""

from contextlib import suppress
from dataclasses import replace

from toldonce.errors import BadInput, Conflict
from toldonce.model import times
from toldonce.model.entry import Actor, Entry
from toldonce.model.graph import masked
from toldonce.share import choices, disclosures
from toldonce.share.consent import owners, rules, standing, waiting
from toldonce.share.consent.intake import Arrival, Intake, judge_again
from toldonce.share.consent.owners import Ownership
from toldonce.share.consent.waiting import HeldChange
from toldonce.share.feeds import Feeds
from toldonce.share.identity import own_identity
from toldonce.share.peers import Peers
from toldonce.store.graph.answer import supersede
from toldonce.store.store import Store


def difference_of(store: Store, change: HeldChange) -> list[str]:
    arrival, entry = Arrival.of_held(store, change, Intake()), store.entries.get(change.entry)
    lines = rules.difference(rules.head_content(store, entry), arrival.content(as_proposal=change.sort == "proposal"))
    if change.sort == "takeover" and (claim := arrival.record.owner):
        former, new = owners.ownership_of(store, entry.id), Ownership(claim.id, claim.since)
        lines += [f"- owner: {owners.owner_name(store, former)}", f"+ owner: {owners.owner_name(store, new)}"]
    for successor in arrival.successors():
        lines += [f"+ replaced by [{successor.name}]:"]
        lines += [f"  {line}" for line in rules.difference(None, rules.head_content(store, successor))]
    return lines


def proposed_successors(store: Store) -> set[str]:
    """Return the entries that an open proposal would put in a rule's place."""
    proposals = (Arrival.of_held(store, each, Intake()) for each in waiting.held(store) if each.sort == "proposal")
    return {entry.id for arrival in proposals for entry in arrival.successors()}


def accept_change(store: Store, change: HeldChange, author: Actor) -> None:
    arrival = Arrival.of_held(store, change, Intake())
    waiting.release(store, change.entry, change.peer)
    if change.sort == "proposal":
        _answer(store, arrival, author, accepts=True)
        arrival.merge_links()
        arrival.accept_successors()
    else:
        if change.sort == "takeover" and (claim := arrival.record.owner):
            owners.set_owner(store, change.entry, Ownership(claim.id, claim.since))
        arrival.apply()
    judge_again(store, Intake(), {change.entry})


def decline_change(store: Store, change: HeldChange, author: Actor) -> None:
    """Answer a proposal for everybody. Any other change is only kept from this memory."""
    if change.sort == "proposal":
        waiting.release(store, change.entry, change.peer)
        _answer(store, Arrival.of_held(store, change, Intake()), author, accepts=False)
    else:
        waiting.hold(store, change._replace(state="declined"))


def endorse_agents_change(store: Store, entry: Entry, author: Actor) -> bool:
    """Make an admin's word of what her own agent did to another's rule. Return whether there was such a change."""
    own_id, head = own_identity(store).id, store.entries.history(entry.id)[-1]
    if head.author != "agent" or head.origin or not rules.has_been_rule(store, entry):
        return False
    is_admin = any(owners.is_admin(store, own_id, feed) for feed in Feeds(store).select("team", project=entry.project))
    if not is_admin or owners.owns(store, own_id, owners.ownership_of(store, entry.id)):
        return False
    store.write.revise(entry.id, {}, author=author, note="accepted an agent's change")
    choices.choose(store, store.projects.get(entry.project), [entry])
    return True


def adopt_if_proposed(store: Store, entry: Entry) -> bool:
    """Make a reader's new entry this admin's own, and so the team's. Return whether it was one."""
    if not disclosures.is_only_proposed(store, entry.id):
        return False
    owners.set_owner(store, entry.id, Ownership(own_identity(store).id, times.now(), named_here=True))
    choices.choose(store, store.projects.get(entry.project), [entry])
    return True


def is_anothers_rule(store: Store, entry: Entry) -> bool:
    ownership = owners.ownership_of(store, entry.id) if rules.has_been_rule(store, entry) else None
    return ownership is not None and not owners.owns(store, own_identity(store).id, ownership)


def apply_new_trust(store: Store) -> list[str]:
    """Put in force what has come already and standing trust now covers. Return the entries' ids."""
    taken, peers, accepted = Intake(), Peers(store).all(), []
    team_projects = {feed.project for feed in Feeds(store).select("team")}
    for entry in store.entries.unaccepted(None):
        ownership = owners.ownership_of(store, entry.id) if rules.has_been_rule(store, entry) else None
        owner = next((peer for peer in peers if ownership and peer.id == ownership.owner), None)
        if not (owner and owner.trusted is not False and owners.comes_from(entry.origin, owner.id)):
            continue
        role = standing.role_of(store, owner.id) if entry.project in team_projects else None
        if rules.covers(standing.trust_in(store, owner.id, role), None, entry):
            with suppress(Conflict):  # no room for its pin, so it goes on waiting
                accepted.append(store.write.accept(entry.id).id)
                owners.mark_by_trust(store, entry.id, True)
    judge_again(store, taken)
    return list(dict.fromkeys([*accepted, *taken.merged.changed]))


def _answer(store: Store, arrival: Arrival, author: Actor, *, accepts: bool) -> None:
    """Add this memory's own version on top of a proposal. That settles it everywhere, in the first release too."""
    entry, graph = store.entries.get(arrival.entry_id), arrival.record.carried
    if graph is None:
        raise BadInput(f"The proposal on [{entry.name}] is empty.")
    before, proposed = rules.head_content(store, entry), arrival.content(as_proposal=True)
    decided = rules.changed_fields(before, proposed)
    content = replace(before, **{name: vars(proposed)[name] for name in decided}) if accepts else before
    mask = masked(entry.id, arrival.record.entry) if entry.id != arrival.record.entry else ""
    others = [
        replace(each, id=masked(each.id, mask), parents=[masked(parent, mask) for parent in each.parents])
        for each in graph.entries[0].versions
    ]
    note = f"{'accepted' if accepts else 'declined'} a proposal of {arrival.peer.label}"
    answered = supersede(store, entry, others, content, decided, author=author, note=note)
    choices.choose(store, store.projects.get(entry.project), [answered])
