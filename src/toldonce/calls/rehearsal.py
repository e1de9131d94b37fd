"""A hook call that a person makes by hand. It belongs to a new session, and nothing of it is committed."""

import os

from toldonce.calls.caller import Caller
from toldonce.calls.hook_context import HookContext
from toldonce.model import events, times
from toldonce.model.session import SessionNotes, SessionState


def folder_of(caller: Caller) -> str:
    return (caller.project.root if caller.project and caller.project_name else caller.folder) or os.sep


def rehearsal(caller: Caller, happening: list[events.Event]) -> HookContext:
    folder, now, notes = folder_of(caller), times.now(), SessionNotes(briefed=True)
    call = events.HookCall(session=events.Session(client="prime", id="", folder=folder), events=happening, can_ask=True)
    session = SessionState(
        key="prime:", client="prime", project=None, folder=folder, transcript=None, started=now, active=now, notes=notes
    )
    return HookContext(caller.runtime, call, caller.project, session)
