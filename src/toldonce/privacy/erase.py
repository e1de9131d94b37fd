"""Carrying out a purge: deleting from the store, and then getting the text off the disk."""

import shutil
from dataclasses import dataclass, field

from toldonce.backup import copies, exclusions, files
from toldonce.history import told
from toldonce.history.turns import Turns
from toldonce.lessons import client_files
from toldonce.model import times
from toldonce.model.entry import Entry
from toldonce.model.not_here import TOMBSTONE
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.changes.weakening import weakening
from toldonce.store.gate import places
from toldonce.store.graph.erased import NOTE, WORDING
from toldonce.store.purge import CONVERSATION, delete_from_memory, delete_from_sessions, entries_taken_by, folders_of
from toldonce.store.sqlite.connections import waiting_at_most
from toldonce.store.sqlite.database import Locked
from toldonce.store.store import Store
from toldonce.system.paths import CALL_FOLDER

UNFINISHED = "unfinished_purge"  # a flag, from the deletion until the text is off the disk
ALONE = "alone:"  # before an entry's id, in a tombstone: other machines too leave what repeats its words
_SECONDS_TO_WAIT_FOR_READERS = 5
_SECONDS_UNTIL_NEXT_TRY = 60
_STILL_OPEN = (
    "Another program is reading the store, so the text stays in its files until that ends. "
    "The daemon then erases it; or close that program and run `toldonce purge --finish`."
)


@dataclass(kw_only=True)
class PurgeTarget:
    entries: list[Entry] = field(default_factory=list)
    steps: list[int] = field(default_factory=list)
    sessions: list[str] = field(default_factory=list)  # of which only the raw state goes
    notes: list[str] = field(default_factory=list)  # versions of other entries, of which only the note goes
    wordings: list[str] = field(default_factory=list)  # and those of which all goes
    exceptions: list[str] = field(default_factory=list)  # ids
    quoted: list[str] = field(default_factory=list)  # the conversations of the steps, which triggers may quote
    conversation: str | None = None
    project: Project | None = None
    until: str | None = None  # when another machine purged that project
    laid: list[str] = field(default_factory=list)  # further tombstones, by name

    @property
    def tombstones(self) -> list[str]:
        conversations = [f"{CONVERSATION}{self.conversation}"] if self.conversation else []
        projects = [f"{exclusions.PROJECT}{self.project.id}"] if self.project else []
        versions = [*(NOTE + version for version in self.notes), *(WORDING + version for version in self.wordings)]
        exceptions = [TOMBSTONE + exception for exception in self.exceptions]
        return [*(entry.id for entry in self.entries), *conversations, *projects, *versions, *exceptions, *self.laid]

    def all_entries(self, store: Store) -> list[Entry]:
        return entries_taken_by(store, self.tombstones, [self.project] if self.project else [])


def erase(runtime: Runtime, target: PurgeTarget) -> list[str]:
    """Delete it for good. Return a line for each place that still holds the text."""
    store, turns, project = runtime.store, Turns(runtime.store.db), target.project
    folders = folders_of(store, project) if project else []

    def clear_sessions(entries: list[Entry]) -> None:
        alone = target == PurgeTarget(entries=target.entries)
        delete_from_sessions(
            store.sessions, entries, target.conversation, project, folders, target.sessions, entries_alone=alone
        )

    with files.locked(runtime.home):
        doomed = target.all_entries(store)
        for entry in doomed:
            weakening(entry, None)  # a block is defended before anything goes
        told.withhold_agents(store.db, told.conversations_told(store, doomed))
        store.sessions.drop_triggers(target.quoted)
        clear_sessions(doomed)  # first, as after a crash nothing would say what to delete there
        with store.transaction():
            for entry in doomed:
                store.lifecycle.notices.watch(entry)
            aliases = store.projects.aliases(project.id) if project else []
            if project:
                store.gate.close_places(
                    (place, target.until or times.now()) for place in places(store.gate.aliases_of(project))
                )
            entries = delete_from_memory(store, target.tombstones, [project] if project else [])
            if project and project.paused:
                _pause_anew(store, project.name, aliases)
            if target.conversation:
                turns.purge(target.conversation)
            if target.laid:
                turns.drop_purged()
            if target.steps:
                turns.purge_steps(target.steps)
            if target.conversation or target.steps or project:
                turns.drop_deleted_words()
            store.flags.set(UNFINISHED, True)
        clear_sessions(entries)  # again, for what a hook wrote meanwhile
        store.jobs.add("finish_purge", {}, delay=_SECONDS_UNTIL_NEXT_TRY)  # in case this process is killed
        return _erase_traces(runtime)


def finish(runtime: Runtime) -> list[str]:
    """Do what a crash or another program's read kept a purge from doing. Return what `erase` does."""
    with files.locked(runtime.home):
        return _erase_traces(runtime)


def _erase_traces(runtime: Runtime) -> list[str]:
    store = runtime.store
    left = copies.purge(runtime.home, runtime.settings, store)
    client_files.refresh(runtime)
    shutil.rmtree(runtime.home.root / CALL_FOLDER, ignore_errors=True)  # a killed run may have left its prompt
    try:
        with waiting_at_most(_SECONDS_TO_WAIT_FOR_READERS):
            runtime.index.erase_traces()
            store.sessions.db.erase_traces()
            store.db.erase_traces()
    except Locked:
        store.jobs.add("finish_purge", {}, delay=_SECONDS_UNTIL_NEXT_TRY)
        return [*left, _STILL_OPEN]
    store.flags.set(UNFINISHED, bool(left))
    return left


def _pause_anew(store: Store, name: str, aliases: list[str]) -> None:
    """Put an empty project in the place of a paused one, since only `resume` ends a pause."""
    project = store.projects.create(name)
    for alias in aliases:
        store.projects.add_alias(project.id, alias)
    store.projects.set_paused(project.id, True)
