"""Judging a peer's record: whether it applies now, waits for the person, or is a proposal for someone else.

A record that waits is kept beside its entry, which stays as it was. Judging one again is harmless.
"""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace

from toldonce.errors import BadInput, BlockStands, Conflict
from toldonce.model.entry import Content, Entry
from toldonce.model.graph import Graph
from toldonce.model.link import Link
from toldonce.share import disclosures
from toldonce.share.consent import owners, rules, standing, waiting
from toldonce.share.consent.owners import Ownership
from toldonce.share.consent.waiting import ChangeSort, HeldChange
from toldonce.share.feeds import Feed, Feeds, hold_links
from toldonce.share.identity import own_identity
from toldonce.share.incoming import content_after, has_ends, is_unchanged_here, local_id, merge_incoming
from toldonce.share.peers import Peer, Peers
from toldonce.share.records import Record, head_of, redacted_record
from toldonce.store.changes.weakening import Lifting, lifting_blocks
from toldonce.store.graph.merge import Merged, merge
from toldonce.store.store import Store


@dataclass
class Intake:
    """What some records did."""

    merged: Merged = field(default_factory=Merged)
    removed: list[str] = field(default_factory=list)  # by name


class Arrival:
    """One record of one peer."""

    def __init__(self, store: Store, feed: Feed, peer: Peer, record: Record, taken: Intake) -> None:
        self._store, self._feed, self._taken = store, feed, taken
        self.peer, self.record = peer, record
        self.entry_id = local_id(store, record.entry, feed.project)
        self._role = standing.role_of(store, peer.id) if feed.sort == "team" else None
        self._trust = standing.trust_in(store, peer.id, self._role)

    @classmethod
    def of_held(cls, store: Store, change: HeldChange, taken: Intake) -> "Arrival":
        peer = Peers(store).find(change.peer) or Peer(change.peer, "peer", None)
        return cls(store, Feeds(store).get(change.feed), peer, Record.model_validate_json(change.record), taken)

    def judge(self) -> None:
        store, record = self._store, self.record
        earlier = next((each for each in waiting.held(store, self.entry_id) if each.peer == self.peer.id), None)
        if earlier and (earlier.at > record.at or (earlier.at, earlier.state) == (record.at, "declined")):
            return
        waiting.release(store, self.entry_id, self.peer.id)
        entry = store.entries.find(self.entry_id)
        if not (graph := record.carried):
            if entry and record.type == "withdrawal":
                self._withdraw(entry)
        elif entry is None or self._starts_anew(entry):
            self._add(graph)
        elif record.proposal or rules.has_been_rule(store, entry) or rules.is_rule(head_of(graph.entries[0]).content):
            self._change_rule(entry, graph)
        else:
            try:
                with store.transaction():
                    self._merge(graph, accepted=False)
            except BlockStands:
                self._hold("change")

    def content(self, *, as_proposal: bool) -> Content:
        """Return what the entry would say with this record. A proposal wins over the edits that it conflicts with."""
        if graph := self.record.carried:
            return content_after(self._store, graph, self._feed.project, self.entry_id, wins=as_proposal)
        return replace(rules.head_content(self._store, self._store.entries.get(self.entry_id)), status="archived")

    def apply(self, *, by_trust: bool = False) -> None:
        """Put the record in force."""
        if graph := self.record.carried:
            self._merge(graph, accepted=True, is_rule=True)
            self.accept_successors(by_trust=by_trust)
        else:
            self._store.write.revise(self.entry_id, {"status": "archived"}, author="toldonce", note=rules.WITHDRAWN)

    def successors(self) -> list[Entry]:
        """Return what the record replaces the rule by."""
        links = self.record.carried.links if self.record.carried else []
        ends = [link.source for link in links if _replaces(link) and link.target == self.record.entry]
        return self._store.entries.many(local_id(self._store, end, self._feed.project) for end in ends)

    def accept_successors(self, *, by_trust: bool = False) -> None:
        """Accept them with the replacement, or the old rule would end with nothing in its place."""
        store = self._store
        for successor in self.successors() if store.entries.get(self.entry_id).status == "replaced" else ():
            if not successor.accepted and (not by_trust or rules.covers(self._trust, None, successor)):
                with suppress(Conflict):  # no room for its pin, so it goes on waiting
                    store.write.accept(successor.id)
                    owners.mark_by_trust(store, successor.id, by_trust)

    def merge_links(self) -> None:
        if graph := self.record.carried:
            links = [link for link in graph.links if not ends_a_rule(self._store, self._feed, link)]
            merge(self._store, Graph([], links), self._feed.project, origin=self.peer.label, accepted=False)
            self._hold_loose(links)

    def _add(self, graph: Graph) -> None:
        store, content = self._store, head_of(graph.entries[0]).content
        is_proposal = self.record.proposal is not None
        if (is_proposal and not self._i_am_admin()) or any(map(self._is_side_of_a_rule, graph.links)):
            return
        # A successor to another's rule is half of a proposal.
        is_half = any(ends_a_rule(store, self._feed, link) and not self._may_end(link.target) for link in graph.links)
        by_trust = rules.is_rule(content) and rules.covers(self._trust, None, content) and not (is_half or is_proposal)
        self._merge(graph, accepted=by_trust)
        if store.entries.heads_of([self.entry_id]):
            owners.set_owner(store, self.entry_id, self._claim() or Ownership(self.peer.id, None))
            owners.mark_by_trust(store, self.entry_id, by_trust)

    def _starts_anew(self, entry: Entry) -> bool:
        """Drop a rule that its owner offers again after withdrawing it, or that came from the wrong hands."""
        store = self._store
        if self.record.proposal or not rules.is_rule(entry):
            return False
        ownership, history = owners.ownership_of(store, entry.id), store.entries.history(entry.id)
        if owners.owns(store, self.peer.id, ownership):
            is_void = entry.status == "archived" and history[-1].note == rules.WITHDRAWN
        else:
            is_dispensable = (not entry.accepted or owners.is_by_trust(store, entry.id)) and entry.enforce != "block"
            is_void = is_dispensable and self._corrects(ownership) and is_unchanged_here(store, entry.id)
        if is_void:
            store.write.drop(entry.id)
        return is_void

    def _corrects(self, ownership: Ownership | None) -> bool:
        """Return whether the record shows its signer to be the first owner, where that was unknown or guessed."""
        if self.record.proposal or (ownership and ownership.since is not None):
            return False
        if claim := self._claim():
            return claim == Ownership(self.peer.id, "")
        is_first = self.record.head is not None and self.record.head.version == 1
        return ownership is None or (is_first and self._store.entries.history(self.entry_id)[0].version > 1)

    def _change_rule(self, entry: Entry, graph: Graph) -> None:
        store, claim = self._store, self._claim()
        if self._corrects(ownership := owners.ownership_of(store, entry.id)):
            owners.set_owner(store, entry.id, ownership := claim or Ownership(self.peer.id, None))
        is_owner, is_admin = owners.owns(store, self.peer.id, ownership), self._role == "admin"
        if claim and claim.since and claim.since > ((ownership and ownership.since) or ""):
            if not (is_owner or is_admin):
                return self._hold("takeover", is_mine=self._feed.sort != "team")
            self._pass_on(entry, ownership, claim)
        before = rules.head_content(store, entry)
        if self.record.proposal is None and (is_owner or (is_admin and not self._is_by_an_agent(graph))):
            return self._take_change(entry, graph, before, vouches=owners.owns(store, self.peer.id, claim or ownership))
        is_changed = rules.changed_fields(before, self.content(as_proposal=True))
        if is_changed and self.record.proposal is None and self._is_in_doubt(ownership):
            is_news = any(version.id not in self._known_versions() for version in graph.entries[0].versions)
            return self._hold("change") if is_news else self._take_change(entry, graph, before, vouches=False)
        if is_changed:
            is_mine = owners.owns(store, own_identity(store).id, owners.ownership_of(store, entry.id))
            return self._hold("proposal", is_mine=is_mine or self._i_am_admin())
        return self.merge_links()

    def _is_in_doubt(self, ownership: Ownership | None) -> bool:
        """Return whether the owner was guessed from a later version. This signer may then be the real one."""
        is_guess = ownership is not None and ownership.since is None
        return is_guess and self._store.entries.history(self.entry_id)[0].version > 1

    def _known_versions(self) -> set[str]:
        history = self._store.entries.history(self.entry_id)
        return {each for version in history for each in (version.id, *version.parents)}

    def _take_change(self, entry: Entry, graph: Graph, before: Content, *, vouches: bool) -> None:
        store, after = self._store, self.content(as_proposal=False)
        is_changed = bool(rules.changed_fields(before, after))
        by_trust = (vouches or is_changed) and rules.covers(self._trust, before if entry.accepted else None, after)
        if entry.accepted and is_changed and not by_trust and rules.needs_consent(before, after):
            return self._hold("change")
        deed = self._answer(graph, is_changed) or (is_changed and entry.accepted and _deed(before, after))
        if not by_trust:
            self._merge(graph, accepted=entry.accepted, is_rule=True)
        elif not self._apply_by_trust():
            return self._hold("change")
        elif not entry.accepted:
            owners.mark_by_trust(store, entry.id, True)
        if deed:
            store.lifecycle.notices.add_of_peer(entry.id, self.peer.label, deed)
        return None

    def _withdraw(self, entry: Entry) -> None:
        """End a rule that its owner takes back. One that was never accepted goes when nobody offers it."""
        store = self._store
        if not (entry.accepted and entry.status == "active" and rules.is_rule(entry)):
            return
        ownership = owners.ownership_of(store, entry.id)
        if not (ownership and owners.owns(store, self.peer.id, ownership)) or store.entries.began_here([entry.id]):
            return
        if ownership.since is None and disclosures.is_offered(store, entry.id):
            return
        if self._trust and self._apply_by_trust():
            store.lifecycle.notices.add_of_peer(entry.id, self.peer.label, "withdrew")
            self._taken.removed.append(entry.name)
        else:
            self._hold("removal")

    def _apply_by_trust(self) -> bool:
        """Return False, and change nothing, if it would lift a block and the trust does not reach that far."""
        may_lift = self._trust and self._trust.blocks
        try:
            with self._store.transaction(), lifting_blocks(Lifting(ids={self.entry_id})) if may_lift else nullcontext():
                self.apply(by_trust=True)
        except BlockStands:
            return False
        return True

    def _pass_on(self, entry: Entry, former: Ownership | None, claim: Ownership) -> None:
        store, own_id = self._store, own_identity(self._store).id
        owners.set_owner(store, entry.id, claim)
        if (is_mine := owners.owns(store, own_id, claim)) != owners.owns(store, own_id, former):
            store.lifecycle.notices.add_of_peer(entry.id, self.peer.label, "gave you" if is_mine else "passed on")

    def _answer(self, graph: Graph, is_changed: bool) -> str | None:
        """Return what the record does to a change that was proposed from here, if it answers one."""
        entry = self._store.entries.get(self.entry_id)
        seen = {parent for version in graph.entries[0].versions for parent in version.parents}
        if entry.version_id not in seen or disclosures.is_disclosed(self._store, entry.id, entry.version_id):
            return None
        return "declined your change to" if is_changed else "accepted your change to"

    def _merge(self, graph: Graph, *, accepted: bool, is_rule: bool = False) -> None:
        store, feed = self._store, self._feed
        # A link that ends this very entry comes with its new status.
        links = [link for link in graph.links if link.target == self.record.entry or not ends_a_rule(store, feed, link)]
        merged = merge_incoming(
            *(store, replace(graph, links=links), feed.project),
            origin=self.peer.label,
            audience=feed.audience,
            accepted=accepted,
            keep_outvoted=not is_rule,
        )
        self._taken.merged.include(merged)
        self._hold_loose(links)

    def _hold_loose(self, links: list[Link]) -> None:
        loose = [link for link in links if not has_ends(self._store, link, self._feed.project)]
        hold_links(self._store, self._feed, self.peer.label, loose)

    def _hold(self, sort: ChangeSort, *, is_mine: bool = True) -> None:
        record, graph = self.record, self.record.carried
        change = HeldChange(
            *(self.entry_id, self.peer.id, self._feed.id, record.at, sort, "mine" if is_mine else "theirs"),
            version=head_of(graph.entries[0]).version if graph else None,
            record=redacted_record(record).model_dump_json(),
        )
        waiting.hold(self._store, change)

    def _claim(self) -> Ownership | None:
        claim = self.record.owner
        return Ownership(claim.id, claim.since or "") if claim else None

    def _i_am_admin(self) -> bool:
        return owners.is_admin(self._store, own_identity(self._store).id, self._feed)

    def _is_by_an_agent(self, graph: Graph) -> bool:
        """Return whether it brings an agent's version. An admin decides for others, but an admin's agent does not."""
        known = self._known_versions()
        return any(version.author == "agent" and version.id not in known for version in graph.entries[0].versions)

    def _may_end(self, rule_id: str) -> bool:
        ownership = owners.ownership_of(self._store, local_id(self._store, rule_id, self._feed.project))
        return self._role == "admin" or owners.owns(self._store, self.peer.id, ownership)

    def _is_side_of_a_rule(self, link: Link) -> bool:
        """Return whether the entry is the first release's copy of an outvoted edit, which is proposed by itself."""
        is_conflict = (link.type, link.author, link.removed) == ("contradicts", "toldonce", None)
        if not (is_conflict and self.record.head and "-other-" in self.record.head.content.name):
            return False
        other = link.target if link.source == self.record.entry else link.source
        return _is_active_rule(self._store, self._feed, other) and not self._may_end(other)


def judge_again(store: Store, taken: Intake, entry_ids: set[str] | None = None) -> None:
    """Judge the held changes again, of those entries or of all, as owners, trust or the entries have changed."""
    changes = [each for each in waiting.held(store) if entry_ids is None or each.entry in entry_ids]
    for change in sorted(changes, key=lambda change: change.sort == "proposal"):
        with suppress(BadInput), store.transaction():
            if change in waiting.held(store, change.entry):
                Arrival.of_held(store, change, taken).judge()


def ends_a_rule(store: Store, feed: Feed, link: Link) -> bool:
    """Return whether it says that a rule is replaced, which is still in force here."""
    return _replaces(link) and _is_active_rule(store, feed, link.target)


def _replaces(link: Link) -> bool:
    return link.type == "replaces" and not link.removed


def _is_active_rule(store: Store, feed: Feed, peers_id: str) -> bool:
    entry = store.entries.find(local_id(store, peers_id, feed.project))
    return entry is not None and entry.status == "active" and rules.is_rule(entry)


def _deed(before: Content, after: Content) -> str:
    if before.status != after.status:
        return {"active": "brought back", "replaced": "replaced"}.get(after.status, "forgot")
    return "reworded" if rules.changed_fields(before, after) == ["text"] else "changed"
