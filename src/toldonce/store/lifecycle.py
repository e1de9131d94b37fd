"""Changes that reach beyond one entry: replacing, disproving, settling, and recording a change for undo."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toldonce.errors import BadInput, Conflict
from toldonce.model import evidence
from toldonce.model.entry import REPOSITORY, Actor, Entry
from toldonce.model.link import Link, LinkType
from toldonce.store.changes.notices import MOST_AT_ONCE, Notices
from toldonce.store.entries import Entries
from toldonce.store.links import MAY_BE_DOUBTED, Links
from toldonce.store.sqlite.database import Database, placeholders
from toldonce.store.writes import Writer

if TYPE_CHECKING:
    from toldonce.store.changes.journal import Journal, Operation


class Recording:
    """A change that is being made. Once it has ended, its number is None if it changed nothing."""

    def __init__(self, number: int) -> None:
        self.number: int | None = number


class Lifecycle:
    def __init__(self, db: Database, entries: Entries, write: Writer, links: Links) -> None:
        self._db = db
        self._entries = entries
        self._write = write
        self._links = links
        self.notices = Notices(db)

    @cached_property
    def journal(self) -> "Journal":
        from toldonce.store.changes.journal import Journal  # a hook writes no entry, and must not pay for it

        return Journal(self._db, self._entries)

    @contextmanager
    def change(self, operation: "Operation", author: Actor) -> Iterator[Recording]:
        """Run the block as one transaction, which undo takes back as a whole. Inside another, it is part of that."""
        with self._db.transaction():
            outer = self.journal.open_number()
            number = outer or self.journal.open(operation, author)
            recording = Recording(number)
            yield recording
            if outer:
                return
            if not self.journal.close(number):
                recording.number = None
            elif author == "agent" and (change := self.journal.find(number)):
                self.notices.add_for(change)

    def link(self, source: Entry, link_type: LinkType, target: Entry, weight: float, *, author: Actor) -> list[Entry]:
        """Add a link with its consequences. Return the conclusions that it puts in doubt."""
        if link_type == "replaces":
            return self.replace(target, source, reason=None, author=author, weight=weight)
        with self._db.transaction():
            had = self._links.select(source=source.id, target=target.id, type=link_type)
            link = self._links.add(source.id, link_type, target.id, weight, author=author)
            if link in had or not (side := evidence.SIDES.get(link_type)):
                return []
            target = self._entries.get(target.id)
            if target.kind == "hypothesis":
                unlinked = replace(target, **evidence.withdrawn(target, side, source.name))
                self._write.revise(target.id, evidence.weighed(unlinked, side, weight, source.name), author=author)
                return self.follow_verdict(target, spare=source.id)
            self.clear_doubts_if_it_stands(target.id)
            is_disproof = link_type == "disproves" and weight >= evidence.LEAST_DECISIVE
            return self.doubt_dependents(target, spare=source.id) if is_disproof else []

    def unlink(self, link: Link, *, author: Actor) -> list[Entry]:
        """Remove a link with its consequences. Return the conclusions that this puts in doubt."""
        source, target = self._entries.many([link.source, link.target])
        with self._db.transaction():
            self._links.remove(link.id)
            if target.kind == "hypothesis" and (side := evidence.SIDES.get(link.type)):
                self._write.revise(target.id, evidence.withdrawn(target, side, source.name), author=author)
            self.clear_doubts_if_it_stands(target.id)
            self.lift_groundless_doubts([source.id, target.id])
            return self.follow_verdict(target)

    def follow_verdict(self, before: Entry, *, spare: str = "") -> list[Entry]:
        """Cast or lift doubts after a change to a hypothesis. Return the conclusions that are newly in doubt."""
        if evidence.has_fallen(before):
            self.clear_doubts_if_it_stands(before.id)
        elif evidence.has_fallen(self._entries.get(before.id)):
            return self.doubt_dependents(before, spare=spare)
        return []

    def lift_groundless_doubts(self, entry_ids: Sequence[str]) -> None:
        """Lift the doubts that had reached or passed through these entries by a way that is gone."""
        reached = [*entry_ids, *(other for entry_id in entry_ids for other in self._links.resting_on(entry_id))]
        sql = "SELECT DISTINCT cause FROM doubts WHERE entry IN (SELECT value FROM json_each(?))"
        for cause in self._db.column(sql, json.dumps(reached)):
            resting = set(self._links.resting_on(cause))
            for entry_id in set(reached) - resting:
                self.set_doubt(entry_id, cause, False)

    def replace(self, old: Entry, new: Entry, *, reason: str | None, author: Actor, weight: float = 1) -> list[Entry]:
        """Retire `old` for `new`, which takes over its pin and due date. Return what rested on `old`."""
        if old.id == new.id:
            raise BadInput(f"[{old.name}] cannot replace itself. Name another entry, or write the new one first.")
        if new.status != "active":
            raise BadInput(f"[{new.name}] is {new.status}, so it cannot replace anything.")
        with self._db.transaction():
            successors = {link.source for link in self._links.select(target=old.id, type="replaces")}
            if old.status == "replaced" and new.id in successors:
                return []
            if old.status == "replaced" and successors:
                raise Conflict(f"[{old.name}] is already replaced, and an entry has one successor.")
            self._write.revise(old.id, {"status": "replaced"}, author=author, note=reason)
            self._links.add(new.id, "replaces", old.id, weight, author=author)
            if taken_over := _taken_over(old, new):
                self._write.revise(new.id, taken_over, author=author)
            return self.doubt_dependents(old, spare=new.id)

    def successor_of(self, entry_id: str) -> Entry | None:
        """Return the entry that holds in a replaced one's place now, through any number of replacements."""
        line = [entry_id]
        while later := [
            link for link in self._links.select(target=line[-1], type="replaces") if link.source not in line
        ]:
            line.append(later[-1].source)
        return self._entries.get(line[-1]) if line[1:] else None

    def stands(self, entry_id: str) -> bool:
        """Return whether conclusions may rest on the entry."""
        entry = self._entries.get(entry_id)
        if entry.kind == "hypothesis":
            return entry.status != "replaced" and not evidence.has_fallen(entry)
        disproofs = self._links.select(target=entry_id, type="disproves")
        return entry.status != "replaced" and all(link.weight < evidence.LEAST_DECISIVE for link in disproofs)

    def doubt_dependents(self, cause: Entry, *, spare: str = "") -> list[Entry]:
        """Put in doubt, and return, all that rests on `cause` other than through the entry `spare`."""
        dependents = self._links.resting_on(cause.id, not_through=spare)
        self._db.run_many("INSERT OR IGNORE INTO doubts VALUES (?, ?)", [(entry, cause.id) for entry in dependents])
        return self._entries.many(dependents)

    def doubts(self, projects: Sequence[str], limit: int = -1) -> list[tuple[str, str]]:
        """Return the id of each active entry in doubt, with the id of what it rested on."""
        sql = f"""SELECT entry, min(cause) FROM doubts CROSS JOIN entries ON id = entry
                  WHERE {MAY_BE_DOUBTED} AND project IN ({placeholders(projects)})
                  GROUP BY entry ORDER BY number LIMIT ?"""
        return [(entry, cause) for entry, cause in self._db.rows(sql, *projects, limit)]

    def causes_of_doubt(self, entry_id: str) -> list[Entry]:
        sql = """SELECT cause FROM doubts CROSS JOIN entries ON id = entry
                 WHERE entry = ? AND coalesce(progress, '') NOT IN ('done', 'dropped')"""
        return self._entries.many(self._db.column(sql, entry_id))

    def set_doubt(self, entry_id: str, cause_id: str, is_in_doubt: bool) -> None:
        add, remove = "INSERT OR IGNORE INTO doubts VALUES (?, ?)", "DELETE FROM doubts WHERE entry = ? AND cause = ?"
        self._db.run(add if is_in_doubt else remove, entry_id, cause_id)

    def clear_doubts_if_it_stands(self, cause_id: str) -> None:
        """Lift the doubts that an entry caused, if it stands again."""
        if self.stands(cause_id):
            self._db.run("DELETE FROM doubts WHERE cause = ?", cause_id)

    def settle(self, entry_id: str, *, contradictions: bool = False) -> None:
        """Clear its doubts and its stale flag, as someone has looked at the entry again."""
        with self._db.transaction():
            self._db.run("DELETE FROM doubts WHERE entry = ?", entry_id)
            self._write.set_stale(entry_id, None)
            for link in self._links.around(entry_id) if contradictions else ():
                if link.type == "contradicts":
                    self._links.remove(link.id)

    def settle_contradiction(self, link: Link, *, author: Actor) -> int | None:
        """Say that both sides of one contradiction hold. Return the change's number."""
        with self.change("resolve", author) as change:
            self.journal.name(link.source)
            self.journal.name(link.target)
            self._links.remove(link.id)
        return change.number

    def take_notices(self, projects: Sequence[str]) -> list[str]:
        """Return the lines of the oldest waiting notices, and delete those so that each is shown once."""
        waiting = self.notices.waiting(projects)
        told, left = waiting[:MOST_AT_ONCE], len(waiting) - MOST_AT_ONCE
        self.notices.mark_told(told)
        return [notice.line for notice in told] + ([f"{left} more will follow."] if left > 0 else [])


def _taken_over(old: Entry, new: Entry) -> dict[str, Any]:
    """Return the fields that a successor gets from the entry that it replaces."""
    if old.status != "active" or not new.accepted or new.project != old.project or new.origin == REPOSITORY:
        return {}
    pin = {"pinned": True} if old.pinned else {}
    return pin | ({"due": old.due} if old.due and new.kind == "task" and not new.due else {})
