"""The operations on what waits for the person, and on who owns a rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.calls.ended import require_current
from toldonce.errors import BadInput, BlockStands, Conflict, NotFound, Refused
from toldonce.model import times, wording
from toldonce.model.entry import Entry
from toldonce.share import choices
from toldonce.share.consent import deciding, muting, owners, rules, waiting
from toldonce.share.consent.intake import Intake, judge_again
from toldonce.share.consent.owners import Ownership
from toldonce.share.consent.waiting import HeldChange
from toldonce.share.disclosures import is_only_proposed
from toldonce.share.feeds import Feeds, listed
from toldonce.share.identity import own_identity
from toldonce.share.outgoing import require_allowed
from toldonce.share.peers import Peers
from toldonce.store.store import Store
from toldonce.text.display import counted

RuleNames = Annotated[list[str] | str | None, "entries"]
Sender = Annotated[str | None, "only what this peer sent"]
_HEADINGS = {
    "new": "is new, from {peer}, and not in force",
    "change": "was changed by {peer}; the last accepted version stays in force",
    "removal": "was withdrawn by {peer}, and stays in force",
    "proposal": "has a proposal by {peer}; nothing changes until you decide",
    "takeover": "is claimed by {peer}",
}


@dataclass(frozen=True)
class WaitingItem:
    name: str
    sort: str  # new, change, removal, proposal or takeover
    peer: str
    difference: list[str]

    def lines(self, heading: str | None = None) -> list[str]:
        heading = heading or f"[{self.name}] {_HEADINGS[self.sort].format(peer=self.peer)}:"
        return [heading, *(f"  {line}" for line in self.difference)]


@dataclass(frozen=True)
class WaitingItems:
    waiting: list[WaitingItem]

    def render(self) -> str:
        if not self.waiting:
            return "Nothing from others waits for you."
        how = "Decide with `toldonce accept NAME…`, `accept --all` or `decline NAME…`."
        return "\n".join([*(line for item in self.waiting for line in item.lines()), how])


@dataclass(frozen=True, kw_only=True)
class Decisions:
    entry: Entry | None  # the last of the entries
    change: int | None  # and the number by which `undo` takes that one back
    entries: list[Entry]
    lines: list[str]
    notes: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        return 2 if self.refused else 0

    def render(self) -> str:
        return "\n".join([*self.lines, *self.refused, *self.notes]) or "Nothing waits to be accepted."


def share_waiting(caller: Caller, name: RuleNames = None) -> WaitingItems:
    """What others sent that waits for you: new rules, changes and proposals, each with its difference."""
    store, named = caller.store, {caller.entry(handle).id for handle in _listed(name)}
    new = store.entries.many(head.id for head in waiting.new_entries(store, caller.visible))
    items = [(entry.id, _new_item(store, entry)) for entry in new]
    items += [(change.entry, _item(store, change)) for change in _mine(store, caller.visible)]
    return WaitingItems([item for entry_id, item in items if not named or entry_id in named])


def accept(
    caller: Caller,
    name: RuleNames = None,
    all: Annotated[bool, "every rule and change that waits here, but no proposal"] = False,
    from_: Sender = None,
) -> Decisions:
    """Adopt other people's entries, changes or proposals, or a candidate. Checks then apply, and so does a pin."""
    if bool(name) == all:
        raise BadInput("Say what to accept: names, or --all. `toldonce share waiting` shows what waits.")
    store, peer = caller.store, from_ and Peers(caller.store).resolve(from_).id
    if not all:
        with store.transaction():
            entries = {entry.id: entry for entry in map(caller.entry, _listed(name))}.values()
            return _told(store, [_accept(caller, entry, _chosen_changes(store, entry, peer)) for entry in entries])
    changes = [change for change in _mine(store, caller.visible) if peer in (None, change.peer)]
    plain = [change for change in changes if not _needs_a_name(store, change)]
    proposed = deciding.proposed_successors(store)
    new = [
        entry.id
        for entry in store.entries.unaccepted(caller.visible)
        if rules.has_been_rule(store, entry) and entry.id not in proposed and not is_only_proposed(store, entry.id)
        if not peer or owners.comes_from(entry.origin, peer)
    ]
    done, refused = [], []
    for entry in store.entries.many(dict.fromkeys([*(change.entry for change in plain), *new])):
        try:
            done.append(_accept(caller, entry, [change for change in plain if change.entry == entry.id]))
        except BlockStands:
            refused.append(f"[{entry.name}] waits, as that would weaken a block. Accept it by name, at a terminal.")
        except Conflict as error:
            refused.append(f"[{entry.name}] waits: {error}")
    left = [entry.name for entry in store.entries.many({change.entry for change in changes if change not in plain})]
    notes = [f"Proposals are accepted or declined by name: {listed(left)}."] if left else []
    return _told(store, done, notes, refused)


def decline(caller: Caller, name: Annotated[list[str] | str, "entries"], from_: Sender = None) -> Decisions:
    """Turn down a proposal, for everybody; or a change or a new rule, for yourself."""
    store, done, peer = caller.store, [], from_ and Peers(caller.store).resolve(from_).id
    with store.transaction():
        for entry in {entry.id: entry for entry in map(caller.entry, _listed(name))}.values():
            changes = [change for change in _chosen_changes(store, entry, peer) if change.state == "mine"]
            if not changes and (entry.accepted or entry.status != "active"):
                raise NotFound(f"Nothing waits on [{entry.name}]. To switch it off for yourself: toldonce mute NAME")
            with store.lifecycle.change("resolve", caller.actor) as recording:
                lines = []
                for change in changes:
                    item = _item(store, change)
                    lines += item.lines(f"Declined the {change.sort} by {item.peer}. [{entry.name}] stays as it is:")
                    deciding.decline_change(store, change, caller.actor)
                if not changes:
                    muting.switch_off(store, entry, caller.actor)
                    lines = [f"Declined [{entry.name}], for you alone. `toldonce undo {entry.name}` brings it back."]
            done.append(_Decision(entry.id, recording.number, lines, _has_proposal(changes)))
    return _told(store, done)


def share_own(
    caller: Caller,
    name: RuleNames = None,
    from_: Annotated[str | None, "every rule of this peer, such as one who has left"] = None,
    to: Annotated[str | None, "the new owner; by default, you"] = None,
) -> Message:
    """Pass rules on to a new owner. In a shared folder anyone may claim a rule, and each member is then asked."""
    store, project, own_id = caller.store, caller.own_project(), own_identity(caller.store).id
    if not (name or from_):
        raise BadInput("Say which rules: their names, or --from PEER.")
    require_allowed(project)
    heir = Peers(store).resolve(to).id if to else own_id
    entries = [caller.entry(handle) for handle in _listed(name)]
    if from_:
        former = Peers(store).resolve(from_).id
        active = filter(rules.is_rule, store.entries.select([project.id]))
        entries += [entry for entry in active if owners.owns(store, former, owners.ownership_of(store, entry.id))]
    feeds = Feeds(store).select("team", "folder", project=project.id)
    is_admin, claimed = any(owners.is_admin(store, own_id, feed) for feed in feeds), []
    with store.transaction():
        for entry in entries:
            if not rules.has_been_rule(store, entry):
                raise BadInput(f"[{entry.name}] is no rule, and only rules have an owner.")
            ownership = owners.ownership_of(store, entry.id)
            if not (is_admin or owners.owns(store, own_id, ownership)):
                if to or not any(feed.sort == "folder" for feed in feeds):
                    owner = owners.owner_name(store, ownership)
                    raise Refused(f"[{entry.name}] belongs to {owner}. Only they or a team's admin can pass it on.")
                claimed.append(entry.name)
            after = times.shifted(ownership.since, microseconds=1) if ownership and ownership.since else ""
            owners.set_owner(store, entry.id, Ownership(heir, max(times.now(), after), named_here=True))
            owners.mark_by_trust(store, entry.id, False)
        choices.choose(store, project, entries)
        judge_again(store, Intake(), {entry.id for entry in entries})
    names, owner = list(dict.fromkeys(entry.name for entry in entries)), owners.owner_name(store, Ownership(heir, ""))
    if not names:
        return Message(f"{from_} owns no rule here.")
    asked = f" Each member is asked to accept that for {listed(claimed)}." if claimed else ""
    return Message(f"{counted(len(names), 'rule now belongs', 'rules now belong')} to {owner}: {listed(names)}.{asked}")


@dataclass(frozen=True)
class _Decision:
    entry: str
    change: int | None
    lines: list[str]
    goes_out: bool  # whether the others must hear of it


def _accept(caller: Caller, entry: Entry, changes: list[HeldChange]) -> _Decision:
    store, lines = caller.store, []
    with store.lifecycle.change("accept", caller.actor) as recording:
        store.lifecycle.journal.name(entry.id)
        for change in changes:
            if change in waiting.held(store, entry.id):
                item = _item(store, change)
                lines += item.lines(f"Accepted the {change.sort} by {item.peer} of [{entry.name}]:")
                deciding.accept_change(store, change, caller.actor)
        is_endorsed = not changes and deciding.endorse_agents_change(store, entry, caller.actor)
        if is_endorsed:
            lines = [f"Accepted your agent's change of [{entry.name}], for the team."]
        elif not changes:
            require_current(caller, entry)
            is_endorsed = not entry.accepted and deciding.adopt_if_proposed(store, entry)
            entry = store.write.accept(entry.id)
            if entry.status == "candidate":
                entry = store.write.revise(entry.id, {"status": "active"}, author=caller.actor)
            words = [line.removeprefix("+ ") for line in rules.difference(None, entry)]
            shown = [f"  {line}" for line in words if not line.startswith(("checks:", "enforce:"))]
            lines = [f"Accepted {wording.label(entry)}:", *shown, *wording.check_lines(entry)]
        owners.mark_by_trust(store, entry.id, False)
    return _Decision(entry.id, recording.number, lines, is_endorsed or _has_proposal(changes))


def _told(store: Store, done: list[_Decision], notes: Sequence[str] = (), refused: Sequence[str] = ()) -> Decisions:
    entries, notes = [store.entries.get(each.entry) for each in done], list(notes)
    if answered := [entry for entry, each in zip(entries, done, strict=True) if each.goes_out]:
        is_private = not all(store.projects.get(entry.project).shared for entry in answered)
        notes.append(
            "The others hear of it " + ("after `toldonce share allow`." if is_private else "at the next sync.")
        )
    return Decisions(
        entry=entries[-1] if done else None,
        change=done[-1].change if done else None,
        entries=entries,
        lines=[line for each in done for line in each.lines],
        notes=notes,
        refused=list(refused),
    )


def _chosen_changes(store: Store, entry: Entry, peer: str | None) -> list[HeldChange]:
    """Return what a decision on the entry is about. The owner's change comes first, and a declined one last."""
    held = [change for change in waiting.held(store, entry.id) if peer in (None, change.peer)]
    mine = [change for change in held if change.state == "mine"]
    changes = [change for change in mine if not _needs_a_name(store, change)] or mine
    if len(changes) > 1 and _has_proposal(changes):
        senders = " and ".join(_sender(store, change) for change in changes)
        raise BadInput(f"[{entry.name}] has proposals by {senders}. Say which, with --from PEER.")
    if peer and not held and (entry.accepted or not owners.comes_from(entry.origin, peer)):
        raise NotFound(f"Nothing from that peer waits on [{entry.name}].")
    if peer and not mine and any(change.state == "theirs" for change in held):
        owner = owners.owner_name(store, owners.ownership_of(store, entry.id))
        raise Refused(f"That proposal on [{entry.name}] is for {owner} or a team's admin to decide.")
    return changes or [change for change in held if change.state == "declined"]


def _mine(store: Store, projects: Sequence[str]) -> list[HeldChange]:
    changes = [change for change in waiting.held(store) if change.state == "mine"]
    heads = store.entries.heads_of(change.entry for change in changes)
    return [change for change in changes if heads[change.entry].project in projects]


def _needs_a_name(store: Store, change: HeldChange) -> bool:
    """Return whether it is too weighty for `--all`: a proposal, or a claim to one's own rule."""
    is_own = owners.owns(store, own_identity(store).id, owners.ownership_of(store, change.entry))
    return change.sort == "proposal" or (change.sort == "takeover" and is_own)


def _has_proposal(changes: list[HeldChange]) -> bool:
    return any(change.sort == "proposal" for change in changes)


def _sender(store: Store, change: HeldChange) -> str:
    peer = Peers(store).find(change.peer)
    return peer.label if peer else change.peer


def _item(store: Store, change: HeldChange) -> WaitingItem:
    name = store.entries.get(change.entry).name
    return WaitingItem(name, change.sort, _sender(store, change), deciding.difference_of(store, change))


def _new_item(store: Store, entry: Entry) -> WaitingItem:
    difference = rules.difference(None, rules.head_content(store, entry))
    return WaitingItem(
        entry.name, "proposal" if is_only_proposed(store, entry.id) else "new", entry.origin or "elsewhere", difference
    )


def _listed(names: list[str] | str | None) -> list[str]:
    return [names] if isinstance(names, str) else names or []
