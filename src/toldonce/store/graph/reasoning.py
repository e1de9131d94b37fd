"""Walking the links of a line of reasoning: what an entry came from, what came of it, and why it was reversed."""

import re
from collections.abc import Container, Iterator
from typing import Literal, NamedTuple

from toldonce.model.entry import Entry
from toldonce.model.evidence import LEAST_DECISIVE
from toldonce.store.store import Store
from toldonce.text.terms import terms

# What one entry is to another.
Role = Literal["ground", "result", "disproof", "disproved", "predecessor", "successor", "chain"]

# Of the entry at the other end of a link: when this one is the link's source, and when it is its target.
_ROLES: dict[str, tuple[Role, Role]] = {
    "grew_from": ("ground", "result"),
    "confirms": ("result", "ground"),
    "disproves": ("disproved", "disproof"),
    "replaces": ("predecessor", "successor"),
}
_MOST_LINKS = 40
WRITTEN_DOWN = "written down as "  # starts the note with which a guess gives way to an entry
_NOTE_OF_A_PROPOSAL = re.compile(r"proposal \d+: (\w+)")


class Reached(NamedTuple):
    entry: Entry
    through: Entry  # the one before it on the way


class Reversal(NamedTuple):
    reason: str | None
    successor: Entry | None  # what holds in its place now, if anything in reach does


class Reasoning:
    """Made for one question. It neither returns nor passes through an entry outside `projects`; None is all."""

    def __init__(self, store: Store, projects: Container[str] | None) -> None:
        self._store, self._projects = store, projects
        self._around: dict[str, list[tuple[Role, Entry]]] = {}

    def next_to(self, entry: Entry, *roles: Role) -> list[Entry]:
        if entry.id not in self._around:
            found = self._neighbours(entry)
            self._around[entry.id] = [(role, other) for role, other in found if self._is_in_reach(other)]
        return list({other.id: other for role, other in self._around[entry.id] if role in roles}.values())

    def walk(self, start: Entry, *roles: Role, most: int) -> list[Reached]:
        """Return what those roles lead to, step by step and nearest first."""
        reached = {start.id: Reached(start, start)}
        queue = [start]
        for entry in queue:
            for other in self.next_to(entry, *roles):
                if other.id not in reached:
                    reached[other.id] = Reached(other, entry)
                    queue.append(other)
                if len(reached) > most:
                    return list(reached.values())[1:]
        return list(reached.values())[1:]

    def share_a_chain(self, one: Entry, other: Entry) -> bool:
        return any(other.id in chain.step_ids for chain in self.next_to(one, "chain"))

    def steps_of(self, chain: Entry) -> list[Entry]:
        return list(filter(self._is_in_reach, self._store.entries.many(chain.step_ids))) if chain.step_ids else []

    def reversal(self, entry: Entry) -> Reversal | None:
        """Return why a replaced entry was given up. None if it stands, was a guess, or is only added to."""
        if entry.status != "replaced" or self.was_only_a_guess(entry):
            return None
        note = self._ending(entry)
        proposal = _NOTE_OF_A_PROPOSAL.fullmatch(note)
        line = [each.entry for each in self.walk(entry, "successor", most=_MOST_LINKS)]
        said = terms(entry.text)
        if (proposal and proposal[1] == "duplicate") or (line and terms(line[-1].text)[: len(said)] == said):
            return None
        reason = (None if proposal else note) or (line[0].why if line else None)
        return Reversal(reason, line[-1] if line and line[-1].status == "active" else None)

    def was_only_a_guess(self, entry: Entry) -> bool:
        """Return whether it was replaced without ever having been in force, or by its own written form."""
        if entry.status != "replaced":
            return False
        history = self._store.entries.history(entry.id)
        statuses = {version.content.status for version in history}
        return ("candidate" in statuses and "active" not in statuses) or self._was_written_down(entry)

    def is_change_of_mind(self, entry: Entry) -> bool:
        """Return whether it replaces something else than a guess at it or a copy of it."""
        return any(
            old.kind != "lesson" and not self._was_written_down(old) and not self._ending(old).endswith(": duplicate")
            for old in self.next_to(entry, "predecessor")
        )

    def _was_written_down(self, entry: Entry) -> bool:
        return self._ending(entry).startswith(WRITTEN_DOWN)

    def _ending(self, entry: Entry) -> str:
        """Return the note with which it was replaced."""
        note = None
        for version in reversed(self._store.entries.history(entry.id)):
            if version.content.status != "replaced":
                break
            note = version.note
        return note or ""

    def _is_in_reach(self, entry: Entry) -> bool:
        return self._projects is None or entry.project in self._projects

    def _neighbours(self, entry: Entry) -> Iterator[tuple[Role, Entry]]:
        entries = self._store.entries
        links = self._store.links.of_reasoning(entry.id, _MOST_LINKS)
        ids = [link.target if link.source == entry.id else link.source for link in links]
        others = {other.id: other for other in entries.many([*ids, *entry.step_ids])} if ids else {}
        yield from (("ground", others[step]) for step in entry.step_ids if step in others)
        for link, other in zip(links, map(others.__getitem__, ids), strict=True):
            if link.type in ("confirms", "disproves") and link.weight < LEAST_DECISIVE:
                continue
            if link.type in _ROLES:
                yield _ROLES[link.type][link.target == entry.id], other
            elif entry.id in other.step_ids and other.status == "active" and self._is_in_reach(other):
                yield "chain", other
                place = other.step_ids.index(entry.id)
                earlier = entries.many(other.step_ids[:place])
                yield from (("ground", step) for step in earlier if step.kind != "task")  # nothing grows from a task
                yield from (("result", step) for step in entries.many(other.step_ids[place + 1 :]))
