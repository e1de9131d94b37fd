"""Bringing a project's entries in step with one checkout's `.toldonce/`.

Each wording that some branch has is one entry, which only this module writes. A reading says which of them hold.
"""

import time
import zlib
from dataclasses import replace
from itertools import count

from toldonce.errors import BadInput
from toldonce.exchange.following.readings import Readings
from toldonce.exchange.following.stamps import SAVING
from toldonce.model.entry import REPOSITORY, Content, Entry, file_of
from toldonce.model.project import Project, visible_from
from toldonce.repository import own_entries, telling
from toldonce.repository.folder import admitted, files_in
from toldonce.repository.rule_file import FileFault, read_rule
from toldonce.runtime import Runtime
from toldonce.store.changes.followed import Reading, branch_at
from toldonce.store.changes.weakening import Lifting, lifting_blocks, loosenings
from toldonce.store.sqlite.files import new_id
from toldonce.store.store import Store
from toldonce.store.validate import checked


class _Files:
    """What has changed in the folder since a reading."""

    def __init__(self, runtime: Runtime, root: str, before: Reading, stamps: dict[str, str], seconds: float) -> None:
        self.stamps = dict(stamps)
        self.sums: dict[str, int | None] = {}  # of every file that is there
        self.changed: dict[str, Content] = {}
        self.broken: list[FileFault] = []
        self.skipped: list[FileFault] = []
        began, files = time.monotonic(), admitted(files_in(root, str(runtime.home.root)))
        # Trying a code pattern starts a process, so those files come last.
        for path, data in sorted(files, key=lambda file: isinstance(file[1], bytes) and b"never_code" in file[1]):
            checksum = zlib.crc32(data if isinstance(data, bytes) else data.reason.encode(errors="replace"))
            self.sums[path] = before.sums.get(path)
            if checksum == self.sums[path] or stamps.get(path) == SAVING:
                continue
            if (spent := time.monotonic() - began) < seconds / 4:
                self.sums[path] = checksum
                self._read(path, data, is_final=True)
                continue
            self.stamps.pop(path, None)  # so the next hook reads it again
            if spent < seconds and path not in before.rules:
                self._read(path, data, is_final=False)

    def _read(self, path: str, data: bytes | FileFault, *, is_final: bool) -> None:
        """A reading that is not final puts a new rule in force without trying its checks, and reports nothing."""
        read = data if isinstance(data, FileFault) else read_rule(data, path, try_checks=is_final)
        faults = [read] if isinstance(read, FileFault) else []
        if not isinstance(read, FileFault):
            try:
                self.changed[path] = as_entry(read.content, path)
                self.skipped += read.skipped if is_final else []
            except BadInput as error:
                faults = [FileFault(path, 1, str(error))]
        self.broken += faults if is_final else []


def as_entry(content: Content, path: str) -> Content:
    """Return it validated and redacted. What it asks for and may not be granted is kept in its source."""
    return checked(replace(content, source={"rule_file": path, "enforce": content.enforce, "pinned": content.pinned}))


def weakens(entry: Entry, text: str) -> bool:
    """Return whether the entry's file would stop less with that text. A broken file stops nothing in a new clone."""
    read = read_rule(text.encode(errors="replace"), file_of(entry), try_checks=False)
    written = _as_written(entry) if entry.origin == REPOSITORY else entry
    return isinstance(read, FileFault) or any(loosenings(written, read.content))


def read_again(runtime: Runtime, project: Project, branch: str, stamps: dict[str, str], seconds: float) -> None:
    store, root = runtime.store, project.root or ""
    before = Readings(store, project.id, root, branch, "repository").before
    files = _Files(runtime, root, before, stamps, seconds)
    given_way = own_entries.given_way(store, project, before, branch, set(files.sums))
    sound = {file for file in files.sums if file in before.rules or file in files.changed}
    outdone = own_entries.outdone(store, project, before, set(files.sums), sound)
    given_way += outdone
    if branch_at(root) != branch:
        return  # git is at work
    with store.transaction(), lifting_blocks(Lifting(every=True)):  # `telling` takes the place of the usual notices
        readings = Readings(store, project.id, root, branch, "repository")
        is_known = store.repository.followed.stamps(project.id, root, branch) == stamps
        if is_known or store.is_paused(store.projects.get(project.id)):
            return  # another hook was quicker
        if readings.before.sums != before.sums:
            files = _Files(runtime, root, readings.before, stamps, seconds)
        stored = {entry.id: entry for entry in store.entries.wordings(project.id)}
        now = readings.now
        now.rules = {file: ids for file, ids in now.rules.items() if file in files.sums}
        needed = readings.needed_beside(set(files.changed))
        wanted = {file: _as_written(stored[ids[0]]) for file, ids in now.rules.items() if ids[0] in stored}
        granted = _granted(runtime, project, wanted | files.changed, outdone)
        for file, content in granted.items():
            now.rules[file] = [_store(store, project, content, stored, needed, now.rules.get(file, [])).id]
        now.stamps, now.sums = files.stamps, files.sums
        now.hides = sorted({*given_way, *own_entries.repeated(store, project, now, given_way)})
        had = readings.had
        for entry in store.entries.wordings(project.id):
            if entry.id not in had and entry.status == "active":
                store.write.mirror(project.id, replace(entry.content(), status="archived"), entry)
        readings.keep(had)
        telling.tell_changes(store, project, readings, stored)
        telling.tell_outdone(store, project, readings, outdone)
        telling.tell_faults(store, project, readings, files.broken, files.skipped)


def _as_written(granted: Content) -> Content:
    source, content = granted.source or {}, granted.content() if isinstance(granted, Entry) else granted
    return replace(content, status="active", enforce=source["enforce"], pinned=source["pinned"])


def _granted(runtime: Runtime, project: Project, wanted: dict[str, Content], outdone: list[str]) -> dict[str, Content]:
    """Return the rules as they may hold: with the pins that the person's leave room for, and no firmer than trusted."""
    store = runtime.store
    files = {each.entry: each.file for each in store.repository.published(project.id)}
    # What the person set themselves needs no trust.
    own = {files[entry.id]: entry for entry in store.entries.many(files)}
    pins = {e.id for e in store.entries.pinned(visible_from(project)) if e.origin != REPOSITORY} - {*files, *outdone}
    room, taken, granted = runtime.settings.general.pinned_cap - len(pins), count(), {}
    is_trusted = store.repository.is_trusted(project.id)
    for file, content in sorted(wanted.items(), key=lambda pair: (pair[0] not in own, pair[0])):
        is_own = file in own and own[file].enforce == content.enforce and not any(loosenings(content, own[file]))
        enforce = content.enforce if is_trusted or is_own or content.enforce == "tell" else "hold"
        granted[file] = replace(content, enforce=enforce, pinned=content.pinned and next(taken) < room)
    return granted


def _store(
    store: Store, project: Project, content: Content, stored: dict[str, Entry], needed: set[str], had: list[str]
) -> Entry:
    """Return the entry for a wording: the one that has it, else one that no other branch needs, else a new one."""
    wordings = sorted((e for e in stored.values() if e.name == content.name), key=lambda entry: entry.id not in had)
    same = (entry for entry in wordings if _as_written(entry) == _as_written(content))
    found = next(same, None) or next((entry for entry in wordings if entry.id not in needed), None)
    entry = store.write.mirror(project.id, content, found)
    for exception in store.exceptions.select(entry=wordings[0].id) if wordings and not found else ():
        store.exceptions.add(replace(exception, id=new_id(), entry=entry.id))
    return entry
