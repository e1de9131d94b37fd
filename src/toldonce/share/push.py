"""What this memory has to say to a feed.

There is no queue to lose: what is due is the difference between the chosen entries and what the feed was last told.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from toldonce.model import times
from toldonce.model.entry import Entry
from toldonce.model.graph import Graph, derived_id
from toldonce.model.lesson import has_faded
from toldonce.model.link import Link
from toldonce.share import choices
from toldonce.share.feeds import Feed, Synced, listed
from toldonce.share.identity import own_identity
from toldonce.share.outgoing import disclosed, known_to, note_disclosed, outgoing, quotes, secrets_of
from toldonce.share.records import RECORD_BYTES, Record, RecordType, marks_of
from toldonce.share.signed import Signed
from toldonce.store.graph import to_plain
from toldonce.store.store import Store


class SentRecord(NamedTuple):
    type: RecordType
    digest: str
    at: str
    record: str | None  # None while it is not known to have arrived


class OutgoingRecord(NamedTuple):
    name: str
    digest: str
    record: Record
    signed: Signed
    versions: list[str]


class Pusher:
    def __init__(self, store: Store, feed: Feed, report: Synced) -> None:
        self._store = store
        self._feed = feed
        self._report = report
        self._identity = own_identity(store)
        self._marks = marks_of(store, feed.project)
        rows = store.db.rows("SELECT entry, type, digest, at, record FROM sent WHERE feed = ?", feed.id)
        self.said = {entry: SentRecord(*rest) for entry, *rest in rows}

    def due(self, *, corrections: bool = False, present: Collection[str] | None = None) -> list[OutgoingRecord]:
        """`present` has the ids of the records that the feed still holds, where that can be seen. It writes nothing."""
        store, feed = self._store, self._feed
        if present is not None:
            self.said |= {entry: s._replace(record=None) for entry, s in self.said.items() if s.record not in present}
        entries = choices.chosen(store, feed.project, feed.audience)
        staying = {entry.id for entry in entries}
        gone = [entry for entry, said in self.said.items() if said.type != "confirmation" and entry not in staying]
        found = [self._statement("withdrawal", entry) for entry in gone]
        if (project := store.projects.get(feed.project)).shared:
            found += self._offers(entries, set(gone), corrections)
            found += [self._statement("confirmation", lesson.id) for lesson in self._lessons_come_true()]
            self._note_unchosen(staying)
        else:
            self._report.notes.append(f"{project.name} is private, so it only listens. To send: toldonce share allow")
        return [each for each in found if each]

    def begin(self, statements: Sequence[OutgoingRecord]) -> None:
        """Before they go: one may arrive though its reply is lost, and must then be repeated or withdrawn."""
        rows = [
            (self._feed.id, each.record.entry, each.record.type, each.digest, each.record.at) for each in statements
        ]
        with self._store.transaction():
            self._store.db.run_many("INSERT OR REPLACE INTO sent VALUES (?, ?, ?, ?, ?, NULL)", rows)

    def finish(self, statements: Sequence[OutgoingRecord]) -> None:
        store, feed = self._store, self._feed
        with store.transaction():
            for name, digest, record, signed, shown in statements:
                store.db.run(
                    "UPDATE sent SET record = ? WHERE feed = ? AND entry = ?", signed.id, feed.id, record.entry
                )
                self.said[record.entry] = SentRecord(record.type, digest, record.at, signed.id)
                note_disclosed(store, record.entry, feed.audience, shown)
                if record.type == "withdrawal":
                    taken_back = "DELETE FROM disclosed WHERE entry = ? AND audience = ? AND NOT heard"
                    store.db.run(taken_back, record.entry, feed.audience)
                    self._report.withdrew += 1
                elif record.type == "offer":
                    self._report.sent.append(name)

    def _offers(self, entries: list[Entry], gone: set[str], corrections: bool) -> Iterator[OutgoingRecord | None]:
        store, feed = self._store, self._feed
        known = known_to(store, feed.audience) - gone
        # A retired entry goes only where it went before, to be retired there too.
        entries = [
            entry for entry in entries if entry.status == "active" or (entry.id in known and not has_faded(entry))
        ]
        quoting = {entry.id: entry.name for entry in entries if not corrections and quotes(entry)}
        if unsent := [name for entry, name in quoting.items() if entry not in known]:
            self._report.notes.append(f"Kept back without --corrections, as they quote you: {listed(unsent)}.")
        names = {entry.id: entry.name for entry in entries if entry.id not in quoting}
        graph = outgoing(store, [entry for entry in entries if entry.id in names], known)
        links: dict[str, list[Link]] = {}
        for link in graph.links:
            links.setdefault(link.source, []).append(link)
            links.setdefault(link.target, []).append(link)
        for history in graph.entries:
            yield self._offer(names[history.id], Graph([history], links.get(history.id, [])))

    def _offer(self, name: str, graph: Graph) -> OutgoingRecord | None:
        (history,) = graph.entries
        heard = disclosed(self._store, history.id, self._feed.audience)
        # What others did is theirs to tell, or each edit would echo round the whole team.
        own = [each.id for each in history.versions if not heard.get(each.id)]
        own += [f"{link.id} {link.removed}" for link in graph.links if link.removed or not link.origin]
        digest = derived_id(*sorted(own))
        if not own or self._has_arrived(history.id, digest):
            return None
        if secrets := secrets_of(history):
            self._report.refused.append(f"[{name}] holds a secret ({', '.join(secrets)}). Revise it.")
            return None
        statement = self._signed(name, digest, "offer", history.id, graph)
        if len(statement.signed.line()) > RECORD_BYTES:
            self._report.refused.append(f"[{name}] is over {RECORD_BYTES:,} bytes. Send it in a pack.")
            return None
        return statement

    def _statement(self, record_type: RecordType, entry: str) -> OutgoingRecord | None:
        return None if self._has_arrived(entry, record_type) else self._signed("", record_type, record_type, entry)

    def _has_arrived(self, entry: str, digest: str) -> bool:
        said = self.said.get(entry)
        return bool(said and said.digest == digest and said.record)

    def _signed(
        self, name: str, digest: str, sort: RecordType, entry: str, graph: Graph | None = None
    ) -> OutgoingRecord:
        at = times.now()
        if said := self.said.get(entry):
            # The same again is the same record; anything else is later, even if the clock was set back.
            at = said.at if said.digest == digest else max(at, times.shifted(said.at, microseconds=1))
        record = Record(type=sort, entry=entry, at=at, project=self._marks, graph=to_plain(graph) if graph else None)
        signed = Signed.of(self._identity, "record", record)
        return OutgoingRecord(
            name, digest, record, signed, [each.id for each in graph.entries[0].versions] if graph else []
        )

    def _lessons_come_true(self) -> list[Entry]:
        """They came as candidates."""
        condition = """e.project = ? AND e.kind = 'lesson' AND e.status = 'active'
                       AND e.id IN (SELECT entry FROM disclosed WHERE audience = ? AND heard)"""
        return self._store.entries.where(condition, self._feed.project, self._feed.audience)

    def _note_unchosen(self, staying: set[str]) -> None:
        edited_here = """e.project = ?1 AND e.kind != 'lesson' AND v.author != 'toldonce'
                         AND e.id IN (SELECT entry FROM disclosed WHERE audience = ?2 AND heard)
                         AND e.head NOT IN (SELECT version FROM disclosed WHERE entry = e.id)"""
        edited = self._store.entries.where(edited_here, self._feed.project, self._feed.audience)
        if names := [entry.name for entry in edited if entry.id not in staying]:
            self._report.notes.append(f"Changed here, and sent only after `toldonce share add NAME`: {listed(names)}.")
        elif not staying and not self.said:
            self._report.notes.append("No entry is chosen to be sent. To choose: toldonce share add NAME, or --all")
