"""What a model proposes through `learn`, as a proposal holds it, and what accepting that does.

A new entry waits as a candidate with a proposal of the kind `learned`, whose `other` is the entry that it replaces.
A change to an active entry waits in a proposal of the kind `refined`.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from toldonce.errors import Conflict
from toldonce.model.entry import CUE_FIELDS, FIELDS, Actor, Entry, checks_of
from toldonce.model.stored import from_known_keys
from toldonce.store.graph.reasoning import WRITTEN_DOWN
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
    of_sessions: int = 0  # that gave it a chance, if it fired in nearly all of them
    left_off: dict[str, Any] | None = None  # the check itself, which the person may yet arm

    def render(self) -> str:
        check = clip(self.check, 600)
        if not self.is_armed:
            share = f"at {self.firings:,} of {self.chances:,} chances"
            share = f"in {self.sessions:,} of {self.of_sessions:,} sessions" if self.of_sessions else share
            return f"Not armed, as it would have fired nearly always ({share}): {check}."
        if self.firings:
            times, sessions = counted(self.firings, "time"), counted(self.sessions, "session")
            return f"Would have stopped the agent {times}, in {sessions}: {check}."
        if not self.chances:
            return f"No recorded session gave it a chance to fire: {check}."
        return f"Would not have fired in the recorded sessions: {check}."


@dataclass(frozen=True, kw_only=True)
class Learned:
    changes: dict[str, Any] = field(default_factory=dict)  # of `refined`: the fields to set
    tried: list[TriedCheck] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)  # ids of what word rules made of the same words, which then ends
    unedited: dict[str, Any] = field(default_factory=dict)  # what the model gave for the fields that the person edited

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return from_known_keys(cls, stored | {"tried": [from_known_keys(TriedCheck, each) for each in stored["tried"]]})


def effects(entry: Entry, learned: Learned, replaced: Entry | None) -> list[str]:
    """Return what accepting does, beside setting the text and arming checks."""
    new, is_new = replace(entry, **learned.changes), entry.status == "candidate"
    lines = [f"Until now it read: {clip(entry.text, 400)}"] if "text" in learned.changes else []
    if replaced:
        ending = " Its checks end with it." if checks_of(replaced) else ""
        lines.append(f"It replaces [{replaced.name}]: {clip(replaced.text, 400)}{ending}")
    for name in (name for name in CUE_FIELDS if name != "forbids"):  # which is among the checks
        own, had = getattr(new, name), [] if is_new else getattr(entry, name)
        for verb, cues, others in (("" if is_new else " added", own, had), (" taken off", had, own)):
            if shown := [f"`{clip(cue, 200)}`" for cue in cues if cue not in others]:
                lines.append(f"{FIELDS[name].label}{verb}: {', '.join(shown)}.")
    kept = {check.key for check in checks_of(new)}
    lines += [f"Check taken off: {clip(each.describe(), 600)}." for each in checks_of(entry) if each.key not in kept]
    limits = {
        "It is said at the start of every session.": new.pinned,
        "Its checks only tell, and stop nothing.": kept and new.enforce == "tell",
        f"It holds only on the branches {clip(', '.join(new.branches), 200)}.": new.branches,
        f"Its last day is {new.until}.": new.until,
    }
    return [*lines, *(line for line, applies in limits.items() if applies)]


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
        reason = note if replaced and old.id == replaced.id else WRITTEN_DOWN + entry.name
        store.lifecycle.replace(old, entry, reason=reason, author=author)
