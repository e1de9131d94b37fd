"""Removing text from the disk."""

from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput, NotFound
from toldonce.lessons.client_files import refresh
from toldonce.model.entry import GLOBAL
from toldonce.text.display import counted


def purge(
    caller: Caller,
    name: Annotated[str | None, "an entry"] = None,
    conversation: Annotated[str | None, "its id, as a turn's source or `log` gives it"] = None,
    project: Annotated[str | None, "a whole project, by name; with an entry's name, where that is"] = None,
    yes: Annotated[bool, "do not ask"] = False,
) -> Message:
    """Remove an entry, a conversation or a project from the disk, history and index included. It cannot be undone."""
    from toldonce.store import purge as purging

    store, whole = caller.store, None
    if project:
        caller.point_at(project)
    if name and not conversation:
        entries = [caller.entry(name)]
        what = f"[{entries[0].name}]"
    elif conversation and not name:
        conversation = _conversation_id(caller, conversation)
        entries, what = purging.recorded_from(store, conversation), f"the conversation {conversation}"
    elif project and not name and (whole := caller.project) and whole.id != GLOBAL:
        entries, what = store.entries.select([whole.id], statuses=None), f"the project {whole.name}"
    else:
        raise BadInput("Name one thing to purge: an entry, a --conversation, or a --project that has memory.")
    entries = purging.with_what_quotes_them(store, entries)
    what += f" ({counted(len(entries), 'entry', 'entries')})" if len(entries) > 1 or not name else ""
    still_shared = whole and store.db.value("SELECT 1 FROM feeds WHERE project = ?", whole.id)
    warning = (
        "What it has shared stays shared. To withdraw that, first run `share revoke --all` and sync."
        if still_shared
        else ""
    )
    if not (yes or caller.confirm(warning, f"Remove {what} for good?")):
        return Message("Nothing was purged.")
    purging.purge(store, entries, conversation=conversation, project=whole)
    _erase_traces(caller)
    refresh(caller.runtime)
    backups = caller.runtime.home.root / "backups"
    return Message(f"Purged {what}." + (f" The backups in {backups} still hold it." if any(backups.glob("*")) else ""))


def _conversation_id(caller: Caller, handle: str) -> str:
    from toldonce.history.turns import Turns
    from toldonce.store.purge import recorded_from, sessions_of

    if session := caller.store.sessions.find(handle):
        return session.key.partition(":")[2]
    try:
        return Turns(caller.store.db).conversation(handle)[0].id
    except NotFound:
        if sessions_of(caller.store, handle) or recorded_from(caller.store, handle):
            return handle  # heard through hooks, and never ingested
        raise


def _erase_traces(caller: Caller) -> None:
    caller.runtime.index.erase_traces()
    caller.store.db.erase_traces()
    caller.store.sessions.db.erase_traces()
