"""Pushing this memory's records to a feed.

There is no queue to lose: what is pending is the difference between the chosen entries and the table `sent`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from toldonce.errors import Refused
from toldonce.model import times
from toldonce.model.entry import Entry, has_faded
from toldonce.model.graph import Graph, derived_id
from toldonce.model.link import Link
from toldonce.share import choices, disclosures
from toldonce.share.consent import rules
from toldonce.share.consent.sending import Voice, voice_for
from toldonce.share.feeds import Feed, Synced, listed
from toldonce.share.identity import own_identity
from toldonce.share.outgoing import outgoing_graph, quotes_user, require_not_paused, secrets_of
from toldonce.share.records import RECORD_BYTES, Record, RecordType, fingerprints_of
from toldonce.share.signed import Signed
from toldonce.store.entries import Head
from toldonce.store.graph.plain import to_plain
from toldonce.store.store import Store


class SentRecord(NamedTuple):
    """The latest record on an entry that was sent to a feed."""

    type: RecordType
    digest: str  # of all but its time
    at: str
    id: str | None  # None while it is not known to have arrived


class OutgoingRecord(NamedTuple):
    name: str  # of the entry, in an offer
    digest: str
    record: Record
    signed: Signed
    versions: list[str]  # the ids of those that it discloses


class Pusher:
    """Works out what to send to one feed. The caller sends it, between `begin` and `finish`."""

    def __init__(self, store: Store, feed: Feed, report: Synced) -> None:
        self._store = store
        self._feed = feed
        self._report = report
        self._identity = own_identity(store)
        self._fingerprints = fingerprints_of(store, feed.project)
        rows = store.db.rows("SELECT entry, type, digest, at, record FROM sent WHERE feed = ?", feed.id)
        self._sent = {entry_id: SentRecord(*rest) for entry_id, *rest in rows}

    def pending(self, *, corrections: bool = False, present: Collection[str] | None = None) -> list[OutgoingRecord]:
        """Return the records that the feed lacks, and write nothing.

        `present` has the ids of the records that the feed still holds, where that can be seen.
        """
        store, feed = self._store, self._feed
        if present is not None:
            lost = {entry_id: sent for entry_id, sent in self._sent.items() if sent.id not in present}
            self._sent |= {entry_id: sent._replace(id=None) for entry_id, sent in lost.items()}
        entries = choices.chosen(store, feed.project, feed.audience)
        chosen = {entry.id for entry in entries}
        offered = [entry_id for entry_id, sent in self._sent.items() if sent.type != "confirmation"]
        withdrawn = [entry_id for entry_id in offered if entry_id not in chosen]
        records = self._bare_records("withdrawal", withdrawn)
        project = store.projects.get(feed.project)
        if not project.shared:
            self._report.notes.append(f"{project.name} is private, so it only listens. To send: toldonce share allow")
            return records
        received = self._received_entries()
        # A lesson arrives as a candidate, so an active one has come true here.
        came_true = [head.id for head in received if head.kind == "lesson" and head.status == "active"]
        records += self._offers(entries, set(withdrawn), corrections)
        records += self._bare_records("confirmation", came_true)
        self._explain_unchosen(received, chosen)
        return records

    def begin(self, records: Sequence[OutgoingRecord]) -> None:
        """Store that the records are on their way: one may arrive though its reply is lost.

        Raises `Refused` if the project was paused, or an offered entry purged, since the sync began.
        """
        require_not_paused(self._store, self._store.projects.get(self._feed.project))
        if any(self._store.entries.is_purged(each.record.entry) for each in records if each.name):
            raise Refused("An entry was purged during the sync, so the rest is left for the next one.")
        rows = [(self._feed.id, record.entry, record.type, digest, record.at) for _, digest, record, _, _ in records]
        with self._store.transaction():
            self._store.db.run_many("INSERT OR REPLACE INTO sent VALUES (?, ?, ?, ?, ?, NULL)", rows)

    def finish(self, records: Sequence[OutgoingRecord]) -> None:
        """Store and report that the records have arrived."""
        store, feed = self._store, self._feed
        arrived = "UPDATE sent SET record = ? WHERE feed = ? AND entry = ?"
        with store.transaction():
            for name, digest, record, signed, versions in records:
                store.db.run(arrived, signed.id, feed.id, record.entry)
                self._sent[record.entry] = SentRecord(record.type, digest, record.at, signed.id)
                if record.proposal is not None:
                    self._report.proposed.append(name)
                elif record.type == "withdrawal":
                    disclosures.forget_sent(store, record.entry, feed.audience)
                    self._report.withdrew += 1
                elif record.type == "offer":
                    disclosures.record_disclosed(store, record.entry, feed.audience, versions)
                    self._report.sent.append(name)

    def lost(self, present: Collection[str]) -> set[str]:
        """Return the entries whose latest record arrived, and is no longer there."""
        return {entry_id for entry_id, sent in self._sent.items() if sent.id and sent.id not in present}

    def is_superseded(self, entry_id: str, record_id: str) -> bool:
        """Return whether a later record on the entry has arrived at the feed."""
        sent = self._sent.get(entry_id)
        return sent is not None and sent.id not in (record_id, None)

    def _offers(self, entries: list[Entry], withdrawn: set[str], corrections: bool) -> Iterator[OutgoingRecord]:
        known = disclosures.entries_known_to(self._store, self._feed.audience) - withdrawn
        # A retired entry goes only where it went before, to be retired there too.
        entries = [
            entry for entry in entries if entry.status == "active" or (entry.id in known and not has_faded(entry))
        ]
        quoting = {entry.id: entry.name for entry in entries if not corrections and quotes_user(entry)}
        if unsent := [name for entry_id, name in quoting.items() if entry_id not in known]:
            self._report.notes.append(f"Kept back without --corrections, as they quote you: {listed(unsent)}.")
        leaving = {entry.id: entry for entry in entries if entry.id not in quoting}
        graph = outgoing_graph(self._store, list(leaving.values()), known)
        links: dict[str, list[Link]] = defaultdict(list)
        for link in graph.links:
            links[link.source].append(link)
            links[link.target].append(link)
        for history in graph.entries:
            if offer := self._offer(leaving[history.id], Graph([history], links[history.id])):
                yield offer

    def _offer(self, entry: Entry, graph: Graph) -> OutgoingRecord | None:
        """Return the offer or proposal of one entry, or None if the feed has it already or it may not leave."""
        name, (history,) = entry.name, graph.entries
        voice = voice_for(self._store, self._feed, self._identity.id, entry, history)
        received = disclosures.versions_received(self._store, history.id, self._feed.audience)
        # Only our own changes make a new offer, or each edit would echo round the whole team.
        own = [version.id for version in history.versions if version.id not in received]
        own += [f"{link.id} {link.removed}" for link in graph.links if link.removed or not link.origin]
        if voice.claim:  # an owner also stands for what it has taken from others
            own += [voice.claim.model_dump_json(), *(version.id for version in history.versions)]
        digest = derived_id(*sorted(own), *["proposal"] * voice.is_proposal)
        if voice.is_silent or not own or self._has_arrived(history.id, digest):
            return None
        if secrets := secrets_of(history):
            self._report.refused.append(f"[{name}] holds a secret ({', '.join(secrets)}). Revise it.")
            return None
        offer = self._sign("withdrawal" if voice.is_proposal else "offer", history.id, digest, name, graph, voice)
        if len(offer.signed.line()) > RECORD_BYTES:
            self._report.refused.append(f"[{name}] is over {RECORD_BYTES:,} bytes. Send it in a pack.")
            return None
        return offer

    def _bare_records(self, record_type: RecordType, entry_ids: list[str]) -> list[OutgoingRecord]:
        """Return the withdrawals or confirmations that have not yet arrived. Their type is their digest."""
        lacking = [entry_id for entry_id in entry_ids if not self._has_arrived(entry_id, record_type)]
        return [self._sign(record_type, entry_id, record_type) for entry_id in lacking]

    def _has_arrived(self, entry_id: str, digest: str) -> bool:
        sent = self._sent.get(entry_id)
        return bool(sent and sent.digest == digest and sent.id)

    def _sign(
        self,
        record_type: RecordType,
        entry_id: str,
        digest: str,
        name: str = "",
        graph: Graph | None = None,
        voice: Voice | None = None,
    ) -> OutgoingRecord:
        at = times.now()
        if sent := self._sent.get(entry_id):
            # The same again is the same record; anything else is later, even if the clock was set back.
            at = sent.at if sent.digest == digest else max(at, times.shifted(sent.at, microseconds=1))
        plain = to_plain(graph, for_peers=True) if graph else None
        offered, proposed = (plain, None) if record_type == "offer" else (None, plain)
        record = Record(
            type=record_type,
            entry=entry_id,
            at=at,
            project=self._fingerprints,
            graph=offered,
            proposal=proposed,
            owner=voice and voice.claim,
        )
        versions = [version.id for version in graph.entries[0].versions] if graph else []
        return OutgoingRecord(name, digest, record, Signed.of(self._identity, "record", record), versions)

    def _received_entries(self) -> list[Head]:
        """Return the project's entries of which a version came from this feed."""
        heads = self._store.entries.heads_of(disclosures.entries_received_from(self._store, self._feed.audience))
        return [head for head in heads.values() if head.project == self._feed.project]

    def _explain_unchosen(self, received: list[Head], chosen: set[str]) -> None:
        if names := [head.name for head in received if head.id not in chosen and self._has_unsent_edit(head)]:
            self._report.notes.append(f"Changed here, and sent only after `toldonce share add NAME`: {listed(names)}.")
        elif not chosen and not self._sent:
            self._report.notes.append("No entry is chosen to be sent. To choose: toldonce share add NAME, or --all")
        if left := choices.written_since(self._store, self._feed.project, chosen):
            kinds = " ".join(f"--kind {kind}" for kind in sorted({head.kind for head in left}))
            names_left = listed([head.name for head in left])
            self._report.notes.append(
                f"Written since you chose, and not sent: {names_left}. To send: toldonce share add {kinds} --always"
            )

    def _has_unsent_edit(self, head: Head) -> bool:
        if head.kind == "lesson" or disclosures.is_disclosed(self._store, head.id, head.version_id):
            return False
        edits = (each for each in self._store.entries.history(head.id) if each.note not in rules.FOR_HERE_ALONE)
        return any(version.id == head.version_id and version.author != "toldonce" for version in edits)


def push_again(store: Store, feed: Feed) -> None:
    """Have the next push send every record anew."""
    store.db.run("UPDATE sent SET record = NULL WHERE feed = ?", feed.id)
