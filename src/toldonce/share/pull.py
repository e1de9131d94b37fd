"""Pulling other memories' records. Taking one twice changes nothing, and their order does not matter.

The table `heard` lists the records that were taken in, and those that this version could not read. The table `stances`
has each peer's latest record on an entry.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, Self

from toldonce import __version__
from toldonce.errors import BadInput, Refused
from toldonce.model.graph import Graph, derived_id
from toldonce.model.link import Link
from toldonce.model.stored import from_known_keys
from toldonce.runtime import Runtime
from toldonce.share.consent import owners, rules, waiting
from toldonce.share.consent.intake import Arrival, Intake, ends_a_rule, judge_again
from toldonce.share.disclosures import is_offered
from toldonce.share.feeds import Feed, Feeds, Synced
from toldonce.share.identity import label, own_identity
from toldonce.share.incoming import has_ends, is_unchanged_here, local_id
from toldonce.share.outgoing import require_not_paused
from toldonce.share.peers import Peer, Peers
from toldonce.share.records import Record, are_unrelated, fingerprints_of, verified_record
from toldonce.share.signed import Signed
from toldonce.store.changes.weakening import is_checking
from toldonce.store.graph.merge import merge
from toldonce.store.store import Store
from toldonce.text.display import clip, counted, first_few

_RECORDS_AT_ONCE = 100  # in one transaction
_UNREADABLE = "unreadable:"  # starts the key, in `heard`, of a record that was refused
_WAITING = "waiting"  # the key, in `heard`, of a feed whose pull ended before it took the records that it put off
_VERSION_FLAG = "pulled_by_version"


class _Verified(NamedTuple):
    signed: Signed
    record: Record
    peer: Peer


class Puller:
    """Takes in one feed's records. When its `with` ends, waiting links are joined and all that came is indexed."""

    def __init__(self, runtime: Runtime, feed: Feed, report: Synced) -> None:
        self._runtime = runtime
        self._store = runtime.store
        self._feed = feed
        self._report = report
        self._own_id = own_identity(self._store).id
        self._fingerprints = fingerprints_of(self._store, feed.project)
        self._peers = Peers(self._store)
        self._taken = Intake()
        self._put_off: list[_Verified] = []
        self._touched: set[str] = set()
        self._unreadable: set[str] = set()

    def pull(self, records: Iterable[Signed], *, as_proposals: bool = False) -> None:
        """Judge the new records of trusted peers. One that is refused holds up no other.

        `as_proposals` is for a team's readers, who change nothing by themselves.
        """
        batch: dict[str, _Verified] = {}
        for signed in records:
            if signed.id not in batch and self._is_new(signed) and (verified := self._verify(signed)):
                batch[signed.id] = verified._replace(record=verified.record.as_proposal()) if as_proposals else verified
            if len(batch) == _RECORDS_AT_ONCE:
                self._merge_batch(batch.values())
                batch = {}
        self._merge_batch(batch.values())

    def forget_other_unreadable(self) -> None:
        """Forget the unreadable records that this pull did not meet. Call it after pulling all that a feed holds."""
        gone = _unreadable_keys(self._store, self._feed) - self._unreadable
        _forget_keys(self._store, self._feed, gone)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        store, merged, report = self._store, self._taken.merged, self._report
        if self._put_off and not failure:
            self._merge_batch(sorted(self._put_off, key=_owner_first), may_put_off=False)
            _forget_keys(store, self._feed, [_WAITING])
        judge_again(store, self._taken, self._touched)
        self._join_waiting_links()
        has_dropped = bool(report.removed)
        report.removed += self._taken.removed
        if merged.added or merged.changed or report.removed:
            self._runtime.index.catch_up()
        if has_dropped:
            self._runtime.index.erase_traces()
        report.added = self._names(merged.added)
        report.changed = self._names(sorted(set(merged.changed) - set(merged.added)))
        report.unaccepted = [
            each.name for each in store.entries.many(dict.fromkeys(merged.waiting)) if not each.accepted
        ]
        report.unpinned = self._names(merged.unpinned)
        report.conflicts = self._names(one for one, other in merged.conflicts if self._still_conflict(one, other))
        held = [each for each in waiting.held(store) if each.entry in self._touched and each.state == "mine"]
        report.waiting = self._names(each.entry for each in held if each.sort != "proposal")
        report.proposals = self._names(each.entry for each in held if each.sort == "proposal")

    def _still_conflict(self, *sides: str) -> bool:
        """Return False if a later record of the same pull settled it."""
        statuses = [head.status for head in self._store.entries.heads_of(sides).values()]
        links = (link for link in self._store.links.around(sides[0]) if link.type == "contradicts")
        return statuses == ["active"] * 2 and any(sides[1] in (link.source, link.target) for link in links)

    def _is_new(self, signed: Signed) -> bool:
        sql = "SELECT 1 FROM heard WHERE feed = ? AND record = ?"
        return signed.signer != self._own_id and not self._store.db.value(sql, self._feed.id, signed.id)

    def _verify(self, signed: Signed) -> _Verified | None:
        """Return the record if it may be merged, and else report why it is skipped."""
        try:
            peer = self._trusted_signer(signed)
        except Refused as reason:
            self._report.skipped[str(reason)] += 1
            return None
        try:
            record = verified_record(signed)
        except BadInput as error:
            self._refuse(signed, peer, error)
            return None
        if self._feed.sort != "team" and are_unrelated(self._fingerprints, record.project):
            self._report.skipped["of another repository."] += 1
            return None
        return _Verified(signed, record, peer)

    def _trusted_signer(self, signed: Signed) -> Peer:
        peer = self._peers.find(signed.signer)
        if not peer:
            raise Refused(f"from the unknown id {signed.signer}. Ask for its card, and `toldonce trust CARD`.")
        if peer.trusted is False:
            raise Refused(f"from {peer.label}, whom you do not trust.")
        if not (peer.trusted or self._feed.sort == "team"):  # a team's admins vouch for its members
            raise Refused(f"from {peer.name}. If their `toldonce whoami` shows this id: toldonce trust {peer.id}")
        return peer

    def _refuse(self, signed: Signed, peer: Peer, error: BadInput) -> None:
        """Report an unreadable record once for each version of toldonce, or each time that the user names its file."""
        key = _unreadable_key(signed)
        self._unreadable.add(key)
        if self._feed.sort == "file" or self._add_key(key):
            self._report.skipped[f"unsound, from {peer.label}: {clip(str(error), 200).rstrip('.')}."] += 1
            self._report.unreadable += 1

    def _add_key(self, key: str) -> bool:
        """Add a key to `heard`, and return whether it is new."""
        return bool(self._store.db.run("INSERT OR IGNORE INTO heard VALUES (?, ?)", self._feed.id, key))

    def _merge_batch(self, batch: Iterable[_Verified], *, may_put_off: bool = True) -> None:
        with self._store.transaction():
            require_not_paused(self._store, self._store.projects.get(self._feed.project))
            for verified in batch:
                signed, record, peer = verified
                if may_put_off and self._must_follow_its_owner(record, peer):
                    self._put_off.append(verified)
                    self._add_key(_WAITING)
                    continue
                try:
                    with self._store.transaction():
                        self._merge_record(record, peer)
                        if record.proposal is None or self._is_here(record):  # or else it is met again
                            self._add_key(signed.id)
                except BadInput as error:
                    self._refuse(signed, peer, error)

    def _is_here(self, record: Record) -> bool:
        return bool(self._store.entries.heads_of([local_id(self._store, record.entry, self._feed.project)]))

    def _must_follow_its_owner(self, record: Record, peer: Peer) -> bool:
        """Return whether it may be someone else's edit of a rule that has not come yet, or a successor to one."""
        if not (graph := record.carried) or self._is_here(record):
            return False
        if any(link.source == record.entry and link.type in ("replaces", "contradicts") for link in graph.links):
            return True
        if record.owner:
            return (record.owner.id, record.owner.since) != (peer.id, None)
        return record.head is None or record.head.version > 1

    def _merge_record(self, record: Record, peer: Peer) -> None:
        store, feed = self._store, self._feed
        arrival = Arrival(store, feed, peer, record, self._taken)
        entry_id = arrival.entry_id
        sql = "SELECT 1 FROM stances WHERE entry = ? AND feed = ? AND peer = ? AND (at, type) > (?, ?)"
        is_outdated = store.db.value(sql, entry_id, feed.id, peer.id, record.at, record.type)
        if not is_outdated:
            # A proposal takes nothing back.
            stance = "proposal" if record.proposal is not None else record.type
            store.db.run(
                "INSERT OR REPLACE INTO stances VALUES (?, ?, ?, ?, ?)", entry_id, feed.id, peer.id, stance, record.at
            )
        if not (is_outdated and (record.head is None or rules.is_rule(record.head.content))):
            arrival.judge()
            self._touched.add(entry_id)
        if record.type == "confirmation" and (lesson := store.entries.find(entry_id)) and not lesson.origin:
            self._report.confirmed.append(f"{lesson.name} for {peer.label}")
        if record.proposal is None:
            self._report.removed += _drop_unoffered(store, [entry_id])

    def _join_waiting_links(self) -> None:
        store, feed = self._store, self._feed
        with store.transaction():
            for origin, stored in store.db.rows("SELECT origin, link FROM waiting_links WHERE feed = ?", feed.id):
                link = from_known_keys(Link, json.loads(stored))
                if has_ends(store, link, feed.project):
                    if not ends_a_rule(store, feed, link):
                        merge(store, Graph([], [link]), feed.project, origin=origin, accepted=False)
                    store.db.run("DELETE FROM waiting_links WHERE feed = ? AND link = ?", feed.id, stored)

    def _names(self, ids: Iterable[str]) -> list[str]:
        return [entry.name for entry in self._store.entries.many(dict.fromkeys(ids))]


def retry_waiting(store: Store, feed: Feed) -> None:
    """Have the next pull fetch the records again that an interrupted one had put off."""
    with store.transaction():
        if store.db.run("DELETE FROM heard WHERE feed = ? AND record = ?", feed.id, _WAITING):
            Feeds(store).update(feed.id, cursor=0)


def retry_after_upgrade(store: Store) -> None:
    """Have the next pulls fetch and report the unreadable records again, if another version pulled last."""
    last_version = store.flags.get(_VERSION_FLAG)
    if last_version == __version__:
        return
    feeds = Feeds(store)
    with store.transaction():
        for feed in feeds.select("team", "folder"):
            unreadable = _unreadable_keys(store, feed)
            # Versions from before this flag kept no list of what they had refused.
            if unreadable or last_version is None:
                _forget_keys(store, feed, unreadable)
                feeds.update(feed.id, cursor=0)
        store.flags.set(_VERSION_FLAG, __version__)


def count_unreadable(store: Store, feed: Feed) -> int:
    return len(_unreadable_keys(store, feed))


def pull_again(store: Store, feed_ids: Iterable[int]) -> None:
    """Have the next pull of these feeds take in every record anew."""
    for feed_id in feed_ids:
        store.db.run("DELETE FROM heard WHERE feed = ?", feed_id)
        Feeds(store).update(feed_id, cursor=0)


def stop_pulling(runtime: Runtime, *, peer: str | None = None, feed: Feed | None = None) -> list[str]:
    """Drop the entries that only that peer, or that feed, offers, and return their names.

    That takes in the rules that were in force by standing trust alone, but for blocks.
    """
    store = runtime.store
    with store.transaction():
        sql = "DELETE FROM stances WHERE peer = ? OR feed = ? RETURNING entry, feed"
        rows = store.db.rows(sql, peer, feed and feed.id)
        waiting.release_all(store, peer, feed.id if feed else None)
        # What came through a feed that was stopped has no stance.
        strays = [*store.entries.unaccepted(None), *store.entries.many(owners.in_force_by_trust(store))] if peer else []
        theirs = [entry.id for entry in strays if peer and owners.comes_from(entry.origin, peer)]
        removed = _drop_unoffered(store, {*theirs, *(entry_id for entry_id, _ in rows)}, by_trust_too=True)
        pull_again(store, {feed_id for _, feed_id in rows} | ({feed.id} if feed else set()))
    if removed:
        runtime.index.erase_traces()
    return removed


def came_true_for(store: Store, lesson_id: str) -> list[str]:
    """Return the labels of the peers that confirmed the lesson."""
    sql = "SELECT DISTINCT id, name FROM stances JOIN peers ON id = peer WHERE entry = ? AND type = 'confirmation'"
    return [label(name, peer_id) for peer_id, name in store.db.rows(sql, lesson_id)]


def _unreadable_key(signed: Signed) -> str:
    # A record's id leaves out the signature, so a damaged copy has the same id as the intact one.
    return _UNREADABLE + derived_id(signed.id, signed.signature)


def _unreadable_keys(store: Store, feed: Feed) -> set[str]:
    sql = "SELECT record FROM heard WHERE feed = ? AND record GLOB ?"
    return set(store.db.column(sql, feed.id, f"{_UNREADABLE}*"))


def _forget_keys(store: Store, feed: Feed, keys: Iterable[str]) -> None:
    store.db.run_many("DELETE FROM heard WHERE feed = ? AND record = ?", [(feed.id, key) for key in keys])


def _owner_first(verified: _Verified) -> tuple[object, ...]:
    """Order records so that a rule's first owner most likely comes first, and a rule before what replaces it."""
    record = verified.record
    since = (record.owner and record.owner.since) or ""
    if record.head is None or record.offered is None:
        return (2,)
    is_successor = any(link.source == record.entry and link.type == "replaces" for link in record.offered.links)
    is_side = "-other-" in record.head.content.name
    return (is_successor or is_side, since, record.owner is None, record.head.version, record.at)


def _drop_unoffered(store: Store, entry_ids: Iterable[str], *, by_trust_too: bool = False) -> list[str]:
    """Drop the entries that nobody offers any longer, unless accepted or changed here, and return their names."""
    dropped, lifted = [], defaultdict(list)
    for entry in store.entries.many(entry_ids):
        by_trust = by_trust_too and entry.enforce != "block" and owners.is_by_trust(store, entry.id)
        if (by_trust or not entry.accepted) and not is_offered(store, entry.id) and is_unchanged_here(store, entry.id):
            store.write.drop(entry.id)
            dropped.append(entry.name)
            if entry.accepted and is_checking(entry):
                lifted[entry.project].append(entry.name)
    for project, names in lifted.items():
        line = f"A command or program dropped {counted(len(names), 'rule')} with checks: {first_few(names, 3)}."
        store.lifecycle.notices.add_line(project, f"{line} They come back if you subscribe, join or trust again.")
    return dropped
