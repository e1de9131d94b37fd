"""What a model proposes through `learn`, as a proposal holds it, and what accepting that does.

A new entry waits as a candidate with a proposal of the kind `learned`, whose `other` is the entry that it replaces.
A change to an active entry waits in a proposal of the kind `refined`.
"""

from dataclasses import dataclass, field
from typing import Any, Self

from toldonce.errors import Conflict
from toldonce.model.entry import Actor, Entry
from toldonce.model.stored import from_known_keys
from toldonce.store.store import Store
from toldonce.text.display import clip, counted

CURRENT = ("active", "candidate")


@dataclass(frozen=True, kw_only=True)
class TriedCheck:
    """A check's replay over the recorded sessions. It holds no words of theirs, so that no purge need reach it."""

    check: str  # in words
    is_armed: bool  # false for one that was left off, as it would have fired all the time
    firings: int
    chances: int
    sessions: int  # in which it fired

    def render(self) -> str:
        check = clip(self.check, 200)
        if not self.is_armed:
            return f"Not armed, as it would have fired nearly always ({self.firings:,} of {self.chances:,}): {check}."
        if self.firings:
            times, sessions = counted(self.firings, "time"), counted(self.sessions, "session")
            return f"Would have stopped the agent {times}, in {sessions}: {check}."
        return f"Would not have fired in the recorded sessions: {check}."


@dataclass(frozen=True, kw_only=True)
class Learned:
    changes: dict[str, Any] = field(default_factory=dict)  # of `refined`: the fields to set
    tried: list[TriedCheck] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)  # ids of what word rules made of the same words, which then ends

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return from_known_keys(cls, stored | {"tried": [from_known_keys(TriedCheck, each) for each in stored["tried"]]})


def to_retire(store: Store, learned: Learned, replaced: Entry | None) -> list[Entry]:
    """Return the entries whose place a learned one has yet to take."""
    found = store.entries.many([*([replaced.id] if replaced else []), *learned.guesses])
    return [entry for entry in found if entry.status in CURRENT]


def adopt(store: Store, entry: Entry, learned: Learned, replaced: Entry | None, author: Actor, note: str) -> None:
    changes = learned.changes | {"status": "active"}
    if changes != {"status": entry.status}:
        try:
            entry = store.write.revise(entry.id, changes, author=author, note=note)
        except Conflict:  # the cap on pins is reached, which must not cost the rule
            entry = store.write.revise(entry.id, changes | {"pinned": False}, author=author, note=note)
    store.lifecycle.journal.name(entry.id)
    for old in to_retire(store, learned, replaced):
        store.lifecycle.replace(old, entry, reason=note, author=author)
