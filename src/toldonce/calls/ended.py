"""Refusing a change to an entry that is archived or replaced."""

from toldonce.calls.caller import Caller
from toldonce.errors import Conflict
from toldonce.model.entry import Entry
from toldonce.store.undo import revert


def require_current(caller: Caller, entry: Entry) -> None:
    """Refuse a change to an entry that has ended: it would either revive it or never be delivered."""
    if entry.status in ("active", "candidate"):
        return
    successor = caller.store.lifecycle.successor_of(entry.id) if entry.status == "replaced" else None
    if successor and (caller.actor != "agent" or successor.project in caller.visible):
        instead = " Change that one instead." if successor.status == "active" else f" That one is {successor.status}."
        what = f"[{entry.name}] was replaced by [{successor.name}].{instead}"
    else:
        what = f"[{entry.name}] is {entry.status}."
    if caller.actor == "agent":
        raise Conflict(f"Nothing changed: {what} Only the user can bring [{entry.name}] back.")
    raise Conflict(f"Nothing was changed: {what}{revert.how_to_bring_back(caller.store, entry)}")
