"""Pulling other memories' records. Taking one twice changes nothing, and their order does not matter.

The table `heard` lists the records that were taken in, and those that this version could not read. The table `stances`
has each peer's latest record on an entry.
"""

import json
from collections.abc import Iterable
from typing import NamedTuple, Self

from toldonce import __version__
from toldonce.errors import BadInput, BlockStands, Refused
from toldonce.model.graph import Graph, derived_id
from toldonce.model.link import Link
from toldonce.model.reconcile import is_merge
from toldonce.model.stored import from_known_keys
from toldonce.runtime import Runtime
from toldonce.share.disclosures import versions_received
from toldonce.share.feeds import Feed, Feeds, Synced
from toldonce.share.identity import label, own_identity
from toldonce.share.incoming import local_id, merge_incoming
from toldonce.share.outgoing import require_not_paused
from toldonce.share.peers import Peer, Peers
from toldonce.share.records import Record, are_unrelated, fingerprints_of, verified_record
from toldonce.share.signed import Signed
from toldonce.store.graph.merge import Merged, merge
from toldonce.store.store import Store
from toldonce.text.display import clip

_RECORDS_AT_ONCE = 100  # in one transaction
_UNREADABLE = "unreadable:"  # starts the key, in `heard`, of a record that was refused
_WAITING = "waiting"  # the key, in `heard`, of a feed with a record that would lift a block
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
        self._merged = Merged()
        self._unreadable: set[str] = set()

    def pull(self, records: Iterable[Signed]) -> None:
        """Merge the new records of trusted peers. One that is refused holds up no other."""
        batch: dict[str, _Verified] = {}
        for signed in records:
            if signed.id not in batch and self._is_new(signed) and (verified := self._verify(signed)):
                batch[signed.id] = verified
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

    def __exit__(self, *_: object) -> None:
        merged, report = self._merged, self._report
        self._join_waiting_links()
        if merged.added or merged.changed or report.removed:
            self._runtime.index.catch_up()
        if report.removed:
            self._runtime.index.erase_traces()
        report.added = self._names(merged.added)
        report.changed = self._names(sorted(set(merged.changed) - set(merged.added)))
        report.unaccepted = self._names(merged.waiting)
        report.conflicts = self._names(one for one, _ in merged.conflicts)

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

    def _merge_batch(self, batch: Iterable[_Verified]) -> None:
        with self._store.transaction():
            require_not_paused(self._store, self._store.projects.get(self._feed.project))
            for signed, record, peer in batch:
                try:
                    with self._store.transaction():
                        self._merge_record(record, peer)
                        self._add_key(signed.id)
                except BlockStands:
                    self._wait_for_the_person(record, peer)
                except BadInput as error:
                    self._refuse(signed, peer, error)

    def _wait_for_the_person(self, record: Record, peer: Peer) -> None:
        """Leave a record that would lift a block. Every pull meets it again, and reports it."""
        self._add_key(_WAITING)
        name = self._store.entries.get(local_id(self._store, record.entry, self._feed.project)).name
        self._report.skipped[
            f"from {peer.label}, as it would weaken the block [{name}]. To take it, sync at a terminal and confirm."
        ] += 1

    def _merge_record(self, record: Record, peer: Peer) -> None:
        store, feed = self._store, self._feed
        entry_id = local_id(store, record.entry, feed.project)
        if graph := record.offered:
            self._merged.include(
                merge_incoming(store, graph, feed.project, origin=peer.label, audience=feed.audience, accepted=False)
            )
            loose = [(feed.id, peer.label, json.dumps(vars(link))) for link in graph.links if not self._has_ends(link)]
            store.db.run_many("INSERT OR IGNORE INTO waiting_links VALUES (?, ?, ?)", loose)
        store.db.run(
            """INSERT INTO stances VALUES (?, ?, ?, ?, ?) ON CONFLICT
               DO UPDATE SET type = excluded.type, at = excluded.at WHERE (excluded.at, excluded.type) > (at, type)""",
            *(entry_id, feed.id, peer.id, record.type, record.at),
        )
        if record.type == "confirmation" and (lesson := store.entries.find(entry_id)) and not lesson.origin:
            self._report.confirmed.append(f"{lesson.name} for {peer.label}")
        self._report.removed += _drop_unoffered(store, [entry_id])

    def _has_ends(self, link: Link) -> bool:
        ends = [local_id(self._store, end, self._feed.project) for end in (link.source, link.target)]
        return len(self._store.entries.heads_of(ends)) == 2

    def _join_waiting_links(self) -> None:
        store, feed = self._store, self._feed
        with store.transaction():
            for origin, stored in store.db.rows("SELECT origin, link FROM waiting_links WHERE feed = ?", feed.id):
                link = from_known_keys(Link, json.loads(stored))
                if self._has_ends(link):
                    merge(store, Graph([], [link]), feed.project, origin=origin, accepted=False)
                    store.db.run("DELETE FROM waiting_links WHERE feed = ? AND link = ?", feed.id, stored)

    def _names(self, ids: Iterable[str]) -> list[str]:
        return [entry.name for entry in self._store.entries.many(dict.fromkeys(ids))]


def retry_waiting(store: Store, feed: Feed) -> None:
    """Have the next pull fetch the records again that would have lifted a block."""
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
    """Drop the entries that only that peer, or that feed, offers, and return their names."""
    store = runtime.store
    with store.transaction():
        sql = "DELETE FROM stances WHERE peer = ? OR feed = ? RETURNING entry, feed"
        rows = store.db.rows(sql, peer, feed and feed.id)
        removed = _drop_unoffered(store, {entry_id for entry_id, _ in rows})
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


def _drop_unoffered(store: Store, entry_ids: Iterable[str]) -> list[str]:
    """Drop the entries that nobody offers any longer, unless accepted or changed here, and return their names."""
    dropped = []
    for entry in store.entries.many(entry_ids):
        if entry.accepted or store.db.value("SELECT 1 FROM stances WHERE entry = ? AND type = 'offer'", entry.id):
            continue
        received = versions_received(store, entry.id)
        if all(version.id in received or is_merge(version) for version in store.entries.history(entry.id)):
            store.write.drop(entry.id)
            dropped.append(entry.name)
    return dropped
