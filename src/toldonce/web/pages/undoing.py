"""The changes that an entry's history offers to take back, each with all that it did."""

from typing import NamedTuple

from toldonce.entries.write_undo import CHANGE_NOUNS
from toldonce.model.entry import Entry
from toldonce.store.changes.journal import Change
from toldonce.store.store import Store
from toldonce.store.undo import revert
from toldonce.web.symbols import STROKES

_MOST_CHANGES = 10


class Offer(NamedTuple):
    change: int | None  # None for the latest change, if it was not recorded
    noun: str
    version: str  # the id of the version that it left the entry at
    links: list[str]  # what it linked, in words


def offers(store: Store, entry: Entry) -> list[Offer]:
    """Return them newest first. The writing of the entry is among them only until it is edited."""
    found: list[Offer] = []
    for change in revert.undoable(store, entry, _MOST_CHANGES):
        step = change.step_of(entry.id)
        if step and (step.before or (change.number and step.after.version.id == entry.version_id)):
            made = (other.entry for other in change.steps if other.before is None and other.entry != entry.id)
            noun = " ".join([CHANGE_NOUNS[change.operation], *(other.name for other in store.entries.many(made))])
            found.append(Offer(change.number, noun, step.after.version.id, _links(store, change, entry)))
    return found


def _links(store: Store, change: Change, entry: Entry) -> list[str]:
    said = []
    for link in (link for link in change.links if link.is_added and entry.id in (link.source, link.target)):
        stroke = STROKES[link.type]
        verb, other = (stroke.forwards, link.target) if link.source == entry.id else (stroke.backwards, link.source)
        said += [f"{verb} [{each.name}]" for each in store.entries.many([other])]
    return said
