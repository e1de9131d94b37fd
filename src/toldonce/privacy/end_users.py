"""Handing over, and erasing, all that is stored for one of an app's end users."""

import json
from dataclasses import dataclass
from typing import Annotated

from toldonce.calls.caller import Caller, Message, json_default
from toldonce.calls.end_users import EndUsers, erase_store
from toldonce.errors import BadInput
from toldonce.history.turns import Turns
from toldonce.home import Home
from toldonce.model.entry import Entry
from toldonce.store.store import Store

UserId = Annotated[str | None, "the user's id, unless the call is made in their memory"]


@dataclass(frozen=True)
class UserExport:
    entries: list[Entry]
    turns: list[Entry]  # of their conversations, oldest first

    def render(self) -> str:
        return json.dumps(self, default=json_default, indent=2)


def export_user(caller: Caller, user: UserId = None) -> UserExport:
    """Return an end user's entries and conversations as JSON."""
    home = _home_of(caller, user)
    if caller.runtime.home.outer:
        return _export(caller.store)
    with caller.runtime.shared(EndUsers).caller(home, create=False) as theirs:
        return _export(theirs.store)


def erase_user(caller: Caller, user: UserId = None, yes: Annotated[bool, "do not ask"] = False) -> Message:
    """Delete all that is stored for an end user. There is no undo."""
    home = _home_of(caller, user)
    if not home.root.exists():
        return Message("Nothing is stored for that user.")
    if not (yes or caller.confirm("", "Erase this user's whole memory for good?")):
        return Message("Nothing was erased.")
    erase_store(home)
    return Message("Erased the user's memory.")


def _export(store: Store) -> UserExport:
    return UserExport(store.entries.select(None, statuses=None), Turns(store.db).entries(None)[::-1])


def _home_of(caller: Caller, user: str | None) -> Home:
    if caller.runtime.home.outer:
        if user is not None:
            raise BadInput("This call is made in one user's memory, so leave out `user`.")
        return caller.runtime.home
    if user is None:
        raise BadInput("Say which user: pass their id.")
    return caller.runtime.shared(EndUsers).home_of(user)
