"""The operation `undo`, and what it answers."""

from dataclasses import dataclass
from typing import Annotated

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, NotFound
from toldonce.model import wording
from toldonce.model.entry import GLOBAL, Entry
from toldonce.store.changes.journal import Change, Operation
from toldonce.store.undo import revert
from toldonce.store.writes import require_own
from toldonce.text.display import clip, slug

CHANGE_NOUNS: dict[Operation | None, str] = {
    "remember": "the new entry",
    "chain": "the saving of the chain",
    "unlink": "the removal of the link",
    "revise": "the edit",
    "replace": "the replacement",
    "link": "the link",
    "resolve": "the outcome",
    "forget": "the archiving",
    "accept": "the acceptance",
    "not_here": "the exception",
    "lift": "the lifting of an exception",
    "proposal": "the accepted proposal",
    "restore": "the restoring of a version",
    "undo": "the undo",
    None: "the latest version",
}


@dataclass(frozen=True)
class Undone:
    entry: Entry
    summary: str
    others: list[Entry]  # that changed with it
    rivals: list[Entry]  # that had taken its place or given way to it, and now contradict it
    way_back: int | None  # the version to restore to bring it back, if it has ended

    def render(self) -> str:
        name = self.entry.name
        lines = [self.summary]
        lines += [f"{wording.label(entry)} {clip(entry.text, 160)}" for entry in (self.entry, *self.others)]
        lines += [
            f"[{name}] and [{rival.name}] are both active, and are marked as a contradiction until you forget one, "
            "or confirm one as still true."
            for rival in self.rivals
        ]
        if self.way_back:
            lines.append(f"`toldonce undo {name} --to {self.way_back}` brings it back.")
        return "\n".join(lines)


def undo(
    caller: Caller,
    name: Annotated[str, "an entry's name"],
    to: Annotated[int | None, "restore this version instead; `read` lists them"] = None,
    change: Annotated[int | None, "take back this change, as a notice numbers it, instead of the latest"] = None,
) -> Undone:
    """Take back the latest change to an entry, with all that it did. Each further undo goes one change further back."""
    if to is not None and change is not None:
        raise BadInput("Give the version to restore or the change to take back, and not both.")
    store, taken_back = caller.store, []
    if (theirs := store.repository.standing_for(caller.project, name)) and change is None:
        with store.transaction():
            if to is not None or not store.repository.set_muted(theirs, False):
                require_own(theirs, caller.actor)
        return Undone(theirs, "Took back the muting.", [], [], None)
    home = caller.project.id if caller.project and caller.project.id != GLOBAL else None
    # An undo is recorded too, so that the person hears if one from an agent's shell weakens a rule.
    with store.lifecycle.change("undo" if to is None else "restore", caller.actor):
        entry, chosen = (caller.entry(name), None) if change is None else _numbered(caller, name, change)
        flagged_before = _rival_ids(caller, entry)
        if to is not None:
            revert.restore(store, entry, to, author=caller.actor, home=home)
            summary = f"Restored version {to}."
        elif chosen and chosen.is_undone:
            summary = "That was already taken back."
        elif chosen:
            taken_back = revert.take_back_with_sequels(store, chosen, author=caller.actor, home=home)
            sequels = ", and what agents changed in the same place afterwards" if taken_back[1:] else ""
            summary = f"Took back {CHANGE_NOUNS[chosen.operation]}{sequels}."
        else:
            taken_back = [revert.latest(store, entry)]
            revert.take_back(store, taken_back[0], author=caller.actor, home=home)
            summary = f"Took back {CHANGE_NOUNS[taken_back[0].operation]}."
            # To stop at the acceptance would leave neither version of the person's own entry in force.
            is_acceptance = taken_back[0].operation == "accept"
            if is_acceptance and (edit := revert.waiting_edit(store, store.entries.get(entry.id))):
                revert.take_back(store, edit, author=caller.actor, home=home)
                taken_back.append(edit)
                summary = "Took back the acceptance, and the peer's edit with it."
        others = {step.entry: None for each in taken_back for step in each.steps if step.fields()}
        entry = caller.entry(entry.id)  # each must be within the caller's reach, also where it has moved to
        return Undone(
            entry,
            summary,
            [caller.entry(other) for other in others if other != entry.id],
            store.entries.many(sorted(_rival_ids(caller, entry) - flagged_before)),
            revert.way_back(store, entry),
        )


def _numbered(caller: Caller, name: str, number: int) -> tuple[Entry, Change]:
    """Return a change and its entry of that name. The number says which project is meant, wherever this is run."""
    if change := caller.store.lifecycle.journal.find(number):
        wanted = slug(name.rpartition("/")[2])
        for entry in caller.store.entries.many([*(step.entry for step in change.steps), *change.discredited()]):
            if wanted in (entry.name, entry.id):
                return caller.entry(entry.id), change
    raise NotFound(f"There is no change {number} to an entry named {clip(name, 100)!r}.")


def _rival_ids(caller: Caller, entry: Entry) -> set[str]:
    flags = [
        link for link in caller.store.links.around(entry.id) if (link.type, link.author) == ("contradicts", "toldonce")
    ]
    return {end for link in flags for end in (link.source, link.target)} - {entry.id}
