"""Removing an entry, a conversation or a project from the disk."""

from collections.abc import Sequence
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput, NotFound
from toldonce.history.turns import Turns
from toldonce.lessons import client_files
from toldonce.model.entry import GLOBAL, Entry
from toldonce.model.project import Project
from toldonce.model.session import conversation_of
from toldonce.runtime import Runtime
from toldonce.share.feeds import Feeds
from toldonce.store.purge import delete_from_memory, delete_from_sessions, folders_of
from toldonce.store.store import Store
from toldonce.text.display import counted

_STILL_SHARED = "What it has shared stays shared. To withdraw that, first run `share revoke --all` and sync."


def purge(
    caller: Caller,
    name: Annotated[str | None, "an entry"] = None,
    conversation: Annotated[str | None, "its id, as a turn's source or `log` gives it"] = None,
    project: Annotated[str | None, "a whole project, by name; with an entry's name, where that is"] = None,
    yes: Annotated[bool, "do not ask"] = False,
) -> Message:
    """Remove an entry, a conversation or a project from the disk, history and index included. It cannot be undone."""
    store, whole_project = caller.store, None
    if project:
        caller.point_at(project)
    if name and not conversation:
        entries = [caller.entry(name)]
        what = f"[{entries[0].name}]"
    elif conversation and not name:
        conversation = _conversation_id(store, conversation)
        entries, what = store.entries.recorded_from(conversation), f"the conversation {conversation}"
    elif project and not name and (whole_project := caller.project) and whole_project.id != GLOBAL:
        entries, what = store.entries.select([whole_project.id], statuses=None), f"the project {whole_project.name}"
    else:
        raise BadInput("Name one thing to purge: an entry, a --conversation, or a --project that has memory.")
    entries = _with_lessons_that_quote_them(store, entries)
    what += f" ({counted(len(entries), 'entry', 'entries')})" if len(entries) > 1 or not name else ""
    warning = _STILL_SHARED if whole_project and _is_shared(store, whole_project) else ""
    if not (yes or caller.confirm(warning, f"Remove {what} for good?")):
        return Message("Nothing was purged.")
    _erase(caller.runtime, entries, conversation, whole_project)
    backups = caller.runtime.home.root / "backups"
    return Message(f"Purged {what}." + (f" The backups in {backups} still hold it." if any(backups.glob("*")) else ""))


def _erase(runtime: Runtime, entries: Sequence[Entry], conversation: str | None, project: Project | None) -> None:
    store, turns = runtime.store, Turns(runtime.store.db)
    folders = folders_of(store, project) if project else []
    with store.transaction():
        delete_from_memory(store, entries, conversation, project)
        if conversation:
            turns.purge(conversation)
        if project:
            turns.drop_deleted_words()
    delete_from_sessions(store.sessions, entries, conversation, project, folders)
    runtime.index.erase_traces()
    store.db.erase_traces()
    store.sessions.db.erase_traces()
    client_files.refresh(runtime)


def _with_lessons_that_quote_them(store: Store, entries: Sequence[Entry]) -> list[Entry]:
    """Add the lessons that quote one of the corrections or failures, and the themes that quote those lessons."""
    found = {entry.id: entry for entry in entries}
    pending = [entry for entry in entries if entry.kind in ("correction", "failure", "lesson")]
    while pending:
        links = store.links.select(target=pending.pop().id, type="grew_from", removed=True)
        for entry in store.entries.many(link.source for link in links):
            if entry.kind == "lesson" and entry.id not in found:
                found[entry.id] = entry
                pending.append(entry)
    return list(found.values())


def _conversation_id(store: Store, handle: str) -> str:
    if session := store.sessions.find(handle):
        return conversation_of(session.key)
    try:
        return Turns(store.db).conversation(handle)[0].id
    except NotFound:
        if store.sessions.of_conversation(handle) or store.entries.recorded_from(handle):
            return handle  # seen by hooks, and never ingested
        raise


def _is_shared(store: Store, project: Project) -> bool:
    feeds = Feeds(store)
    return bool(feeds.select("folder", "team", "file", project=project.id))
