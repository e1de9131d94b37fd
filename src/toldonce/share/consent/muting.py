"""Switching another's rule off for oneself. Unlike `forget`, it proposes nothing."""

from toldonce.calls.caller import Caller, Message
from toldonce.model.entry import Actor, Entry
from toldonce.share.consent.rules import SWITCHED_OFF, SWITCHED_ON
from toldonce.store.store import Store


def switch_off(store: Store, entry: Entry, author: Actor) -> None:
    store.write.revise(entry.id, {"status": "archived"}, author=author, note=SWITCHED_OFF)


def mute(caller: Caller, entry: Entry) -> Message:
    if entry.status != "active":
        return Message(f"[{entry.name}] is {entry.status} already.")
    with caller.store.lifecycle.change("forget", caller.actor):
        switch_off(caller.store, entry, caller.actor)
    return Message(f"Muted [{entry.name}] for you. `toldonce unmute {entry.name}` takes that back.")


def unmute(caller: Caller, entry: Entry) -> Message:
    notes = [each.note for each in caller.store.entries.history(entry.id) if each.note in (SWITCHED_OFF, SWITCHED_ON)]
    if entry.status != "archived" or notes[-1:] != [SWITCHED_OFF]:
        return Message(f"[{entry.name}] was not muted.")
    with caller.store.lifecycle.change("revise", caller.actor):
        caller.store.write.revise(entry.id, {"status": "active"}, author=caller.actor, note=SWITCHED_ON)
    return Message(f"[{entry.name}] is in force again.")
