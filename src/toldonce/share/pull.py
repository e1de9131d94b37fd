"""Hearing other memories' records. Hearing one twice changes nothing, and their order does not matter."""

import json
from collections.abc import Iterable
from typing import Self

from toldonce.errors import BadInput, Refused
from toldonce.model.graph import Graph
from toldonce.model.link import Link
from toldonce.model.reconcile import is_merge
from toldonce.runtime import Runtime
from toldonce.share.arrival import id_here, take_in
from toldonce.share.feeds import Feed, Feeds, Synced
from toldonce.share.identity import label, own_identity
from toldonce.share.peers import Peer, Peers
from toldonce.share.records import Record, are_unrelated, marks_of, opened
from toldonce.share.signed import Signed
from toldonce.store.merge import Merged, merge
from toldonce.store.store import Store
from toldonce.text.display import clip

_RECORDS_AT_ONCE = 100  # in one transaction


class Puller:
    """Use it in a `with`: when that ends, links find their ends and all that came is made searchable."""

    def __init__(self, runtime: Runtime, feed: Feed, report: Synced) -> None:
        self._runtime = runtime
        self._store = runtime.store
        self._feed = feed
        self._report = report
        self._own_id = own_identity(self._store).id
        self._marks = marks_of(self._store, feed.project)
        self._peers = Peers(self._store)
        self._merged = Merged()

    def hear(self, records: Iterable[Signed]) -> None:
        waiting: dict[str, tuple[Signed, Record, Peer]] = {}
        for signed in records:
            try:
                if signed.id not in waiting and self._is_new(signed):
                    waiting[signed.id] = self._admitted(signed)
            except Refused as reason:
                self._report.skipped[str(reason)] += 1
            if len(waiting) == _RECORDS_AT_ONCE:
                self._take_all(waiting.values())
                waiting = {}
        self._take_all(waiting.values())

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
        heard = "SELECT 1 FROM heard WHERE feed = ? AND record = ?"
        return signed.signer != self._own_id and not self._store.db.value(heard, self._feed.id, signed.id)

    def _admitted(self, signed: Signed) -> tuple[Signed, Record, Peer]:
        peer, is_team = self._peers.find(signed.signer), self._feed.sort == "team"
        if not peer:
            raise Refused(f"from the unknown id {signed.signer}. Ask for its card, and `toldonce trust CARD`.")
        if peer.trusted is False:
            raise Refused(f"from {peer.label}, whom you do not trust.")
        if not (peer.trusted or is_team):  # a team's admins vouch for its members
            raise Refused(f"from {peer.name}. If their `toldonce whoami` shows this id: toldonce trust {peer.id}")
        try:
            record = opened(signed)
        except BadInput as error:
            raise Refused(_unsound(peer, error)) from None
        if not is_team and are_unrelated(self._marks, record.project):
            raise Refused("of another repository.")
        return signed, record, peer

    def _take_all(self, admitted: Iterable[tuple[Signed, Record, Peer]]) -> None:
        with self._store.transaction():
            for signed, record, peer in admitted:
                try:
                    with self._store.transaction():
                        self._take(record, peer)
                        self._store.db.run("INSERT OR IGNORE INTO heard VALUES (?, ?)", self._feed.id, signed.id)
                except BadInput as error:
                    self._report.skipped[_unsound(peer, error)] += 1

    def _take(self, record: Record, peer: Peer) -> None:
        store, feed = self._store, self._feed
        entry = id_here(store, record.entry, feed.project)
        if graph := record.offered:
            merged = take_in(store, graph, feed.project, origin=peer.label, audience=feed.audience, accepted=False)
            for outcome in ("added", "changed", "waiting", "conflicts"):
                getattr(self._merged, outcome).extend(getattr(merged, outcome))
            loose = [(feed.id, peer.label, json.dumps(vars(link))) for link in graph.links if not self._has_ends(link)]
            store.db.run_many("INSERT OR IGNORE INTO waiting_links VALUES (?, ?, ?)", loose)
        store.db.run(
            """INSERT INTO stances VALUES (?, ?, ?, ?, ?) ON CONFLICT
               DO UPDATE SET type = excluded.type, at = excluded.at WHERE (excluded.at, excluded.type) > (at, type)""",
            *(entry, feed.id, peer.id, record.type, record.at),
        )
        if record.type == "confirmation" and (lesson := store.entries.find(entry)) and not lesson.origin:
            self._report.confirmed.append(f"{lesson.name} for {peer.label}")
        self._report.removed += _drop_unoffered(store, [entry])

    def _has_ends(self, link: Link) -> bool:
        ends = [id_here(self._store, end, self._feed.project) for end in (link.source, link.target)]
        return bool(self._store.db.value("SELECT count(*) = 2 FROM entries WHERE id IN (?, ?)", *ends))

    def _join_waiting_links(self) -> None:
        store, feed = self._store, self._feed
        with store.transaction():
            for origin, text in store.db.rows("SELECT origin, link FROM waiting_links WHERE feed = ?", feed.id):
                if self._has_ends(link := Link(**json.loads(text))):
                    merge(store, Graph([], [link]), feed.project, origin=origin, accepted=False)
                    store.db.run("DELETE FROM waiting_links WHERE feed = ? AND link = ?", feed.id, text)

    def _names(self, ids: Iterable[str]) -> list[str]:
        return [entry.name for entry in self._store.entries.many(dict.fromkeys(ids))]


def _unsound(peer: Peer, error: BadInput) -> str:
    return f"unsound, from {peer.label}: {clip(str(error), 200).rstrip('.')}."


def came_true_for(store: Store, lesson: str) -> list[str]:
    confirmers = (
        "SELECT DISTINCT id, name FROM stances JOIN peers ON id = peer WHERE entry = ? AND type = 'confirmation'"
    )
    return [label(name, peer) for peer, name in store.db.rows(confirmers, lesson)]


def stop_pulling(runtime: Runtime, *, peer: str | None = None, feed: Feed | None = None) -> list[str]:
    """Drop what only that peer, or that feed, offers. Returns the names of the entries that went."""
    store = runtime.store
    with store.transaction():
        rows = store.db.rows(
            "DELETE FROM stances WHERE peer = ? OR feed = ? RETURNING entry, feed", peer, feed and feed.id
        )
        removed = _drop_unoffered(store, {entry for entry, _ in rows})
        pull_again(store, {each for _, each in rows} | ({feed.id} if feed else set()))
    if removed:
        runtime.index.erase_traces()
    return removed


def pull_again(store: Store, feeds: Iterable[int]) -> None:
    for feed in feeds:
        store.db.run("DELETE FROM heard WHERE feed = ?", feed)
        Feeds(store).change(Feeds(store).where("id = ?", feed)[0], cursor=0)


def _drop_unoffered(store: Store, entries: Iterable[str]) -> list[str]:
    """An entry that nobody offers any longer goes, unless it was accepted or changed here. It leaves no tombstone, as
    it may be offered again."""
    dropped = []
    for entry in store.entries.many(entries):
        if entry.accepted or store.db.value("SELECT 1 FROM stances WHERE entry = ? AND type = 'offer'", entry.id):
            continue
        heard = store.db.column("SELECT version FROM disclosed WHERE entry = ? AND heard", entry.id)
        if all(version.id in heard or is_merge(version) for version in store.entries.history(entry.id)):
            store.db.run("DELETE FROM entries WHERE id = ?", entry.id)
            dropped.append(entry.name)
    return dropped
