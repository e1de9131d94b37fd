"""The one write path for entries: validate, redact, version, commit."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from toldonce import limits
from toldonce.errors import BadInput, Conflict, Refused
from toldonce.model import times, undone
from toldonce.model.entry import GLOBAL, REPOSITORY, Actor, Content, Entry, Layer, Version, file_of, to_stored
from toldonce.settings import Settings
from toldonce.store.changes.notices import Notices
from toldonce.store.changes.weakening import require_no_block_by_agent
from toldonce.store.entries import Entries
from toldonce.store.flags import Flags
from toldonce.store.redact import redact
from toldonce.store.sqlite.database import Database
from toldonce.store.sqlite.files import new_id
from toldonce.store.validate import checked, checked_note
from toldonce.text.shell import parse_cue

_INDEXED_FIELDS = attrgetter("name", "kind", "status", "progress", "due", "remind_from")
_REWORDED = ", reworded here"  # follows the origin of an entry that is not accepted
_INSERT_VERSION = "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING"


class Writer:
    """Every change to entries. Each method is atomic. Wrap several in `store.transaction()` to make them one."""

    def __init__(self, db: Database, entries: Entries, flags: Flags, settings: Settings) -> None:
        self._db = db
        self._entries = entries
        self._flags = flags
        self._settings = settings

    def add(
        self,
        project: str,
        content: Content,
        *,
        author: Actor,
        origin: str | None = None,
        accepted: bool = True,
        created: str | None = None,
        layer: Layer = "hot",
        vary_name: bool = False,
    ) -> Entry:
        """Add an entry. A taken name is an error, unless it was made from the text or `vary_name` allows a suffix."""
        vary_name = vary_name or not content.name
        content = checked(replace(content, scope="global") if project == GLOBAL else content)
        project = GLOBAL if content.scope == "global" else project
        require_no_block_by_agent(None, content, author)
        with self._db.transaction():
            if vary_name:
                content = replace(content, name=self.free_name(project, content.name))
            self.require_free(project, content.name)
            if accepted:
                self.require_room_to_pin(project, content, author)
            first = Version(
                id=new_id(),
                entry=new_id(),
                version=1,
                parents=[],
                author=author,
                origin=origin,
                recorded=created or times.now(),
                note=None,
                content=content,
            )
            self._insert(first)
            return self.place(first, project, accepted=accepted, layer=layer)

    def add_many(self, project: str, firsts: Sequence[Version]) -> None:
        """Add many entries under one short lock. Their content must be `checked`, and their names free."""
        with self._db.transaction():
            self._db.run_many(_INSERT_VERSION, map(_version_row, firsts))
            plain = [first for first in firsts if not _needs_placing(first.content)]
            sequence = self._flags.sequence()
            self._flags.set("sequence", sequence + len(plain))
            self._db.run_many(
                """INSERT INTO entries (id, head, author, created, updated, project, sequence, name, kind, status,
                                        progress, due, remind_from, pinned, layer, accepted)
                   VALUES (?1, ?2, ?3, ?4, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, 0, 'hot', 1)""",
                (
                    (first.entry, first.id, first.author, first.recorded, project, n, *_INDEXED_FIELDS(first.content))
                    for n, first in enumerate(plain, sequence + 1)
                ),
            )
            for first in firsts:
                if _needs_placing(first.content):
                    self.require_room_to_pin(project, first.content)
                    self.place(first, project, accepted=True)

    def revise(
        self,
        entry_id: str,
        changes: Mapping[str, Any],
        *,
        author: Actor,
        note: str | None = None,
        project: str | None = None,
    ) -> Entry:
        """Change only the named fields of `Content`. Without a change or a note, no version is added.

        `project` moves the entry there, and is needed when its scope goes from global to project.
        """
        with self._db.transaction():
            entry = self._entries.get(entry_id)
            if entry.origin == REPOSITORY and set(changes) <= {"commit", "branch"}:
                return entry  # it was only confirmed
            before = entry.content()
            if not entry.accepted:  # its pin is not in force here, and an edit must not take it off for others
                sql = "SELECT content ->> 'pinned' FROM versions WHERE id = ?"
                before = replace(before, pinned=bool(self._db.value(sql, entry.version_id)))
            content = checked(replace(before, **changes), stored=before)
            note = undone.as_plain_note(checked_note(note, "note"))
            project = GLOBAL if content.scope == "global" else project or entry.project
            if content == before and project == entry.project and not note:
                return entry
            if changes.get("pinned") and not entry.accepted:
                raise BadInput(f"[{entry.name}] came from {entry.origin}, and cannot be pinned before it is accepted.")
            origin = None if entry.accepted else entry.origin
            if origin and content.text != before.text:
                origin = origin.removesuffix(_REWORDED) + _REWORDED
            return self._append(entry, content, project, author, note, origin, accepted=entry.accepted)

    def mirror(self, project: str, content: Content, entry: Entry | None) -> Entry:
        """Give a repository's entry the `checked` content of its file, or add one. Nothing else changes it."""
        if entry and entry.content() == content:
            return entry
        version = Version(
            id=new_id(),
            entry=entry.id if entry else new_id(),
            version=entry.version + 1 if entry else 1,
            parents=[entry.version_id] if entry else [],
            author="toldonce",
            origin=REPOSITORY,
            recorded=max(times.now(), entry.updated if entry else ""),
            note=None,
            content=content,
        )
        self._insert(version)
        return self.place(version, project, accepted=True)

    def put_back(
        self,
        entry: Entry,
        content: Content,
        *,
        author: Actor,
        note: str,
        project: str | None,
        accepted: bool,
        origin: str | None,
    ) -> Entry:
        """Add a version with content that the entry had before. Its name stays, and `project` is as in `revise`."""
        content = checked(replace(content, name=entry.name), stored=content)
        project = GLOBAL if content.scope == "global" else project or entry.project
        origin = None if accepted else origin or entry.origin
        with self._db.transaction():
            if entry.layer == "cold" and entry.status != "active" and content.status == "active":
                self.set_layer(entry.id, "warm")  # it was cold for having ended; the next sleep places it anew
            return self._append(entry, content, project, author, note, origin, accepted=accepted)

    def _append(
        self,
        entry: Entry,
        content: Content,
        project: str,
        author: Actor,
        note: str | None,
        origin: str | None,
        *,
        accepted: bool,
    ) -> Entry:
        require_own(entry, author)
        if content.scope == "project" and project == GLOBAL:
            raise BadInput(f"[{entry.name}] needs a project to move to. Run this from the project's folder.")
        require_no_block_by_agent(entry, content, author)
        if (project, content.name) != (entry.project, entry.name):
            self.require_free(project, content.name)
        if accepted and not (entry.pinned and entry.status == "active"):
            self.require_room_to_pin(project, content, author)
        latest = self._db.value("SELECT recorded FROM versions WHERE id = ?", entry.version_id)
        version = Version(
            id=new_id(),
            entry=entry.id,
            version=entry.version + 1,
            parents=[entry.version_id],
            author=author,
            origin=origin,
            recorded=max(times.now(), latest),  # history keeps its order if the clock is set back
            note=note,
            content=content,
        )
        self._insert(version)
        return self.place(version, project, accepted=accepted)

    def receive(self, version: Version) -> Version:
        """Store a version made elsewhere, for `place` to make current. Call both in one transaction."""
        origin = version.origin and redact(version.origin).replace(REPOSITORY, "another repository")
        version = replace(
            version, content=checked(version.content), note=checked_note(version.note, "note"), origin=origin
        )
        self._insert(version)
        return version

    def place(
        self,
        head: Version,
        project: str,
        *,
        accepted: bool,
        layer: Layer = "hot",
        name: str = "",
        before: Entry | None = None,
    ) -> Entry:
        """Make a stored version its entry's current one. `name` is used in place of its own, which may be taken.

        Every change to an entry ends here, so this is where a weakened check is noticed and a block is defended.
        `before` is the entry as it was, if its stored versions were amended since.
        """
        before = before or self._entries.find(head.entry)
        content = head.content
        if head.origin == REPOSITORY:
            # Its branches may word it differently, and it takes no name from the person. Readers cut the suffix off.
            name = f"{content.name}@{head.entry}"
        in_force = accepted and content.status == "active"
        first = self._db.rows(
            "SELECT author, recorded FROM versions WHERE entry = ? ORDER BY version LIMIT 1", head.entry
        )
        updated = head.recorded
        if undone.looks_back(head):
            updated = undone.dated(undone.line_of(self._entries.history(head.entry), head.id))
        self._db.run(
            """INSERT INTO entries (id, author, created, layer, project, name, kind, status, pinned, progress, due,
                                    remind_from, head, updated, accepted, sequence)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16)
               ON CONFLICT (id) DO UPDATE SET
                   (project, name, kind, status, pinned, progress, due, remind_from, head, updated, accepted, sequence)
                       = (?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16),
                   reminded = iif(remind_from IS ?12, reminded, NULL)""",
            *(head.entry, *first[0], "core" if content.pinned and in_force else layer, project, name or content.name),
            *(content.kind, content.status, content.pinned and accepted, content.progress, content.due),
            *(content.remind_from, head.id, updated, accepted, self._flags.next_sequence()),
        )
        self._db.run("DELETE FROM forbidden WHERE entry = ?", head.entry)
        self._db.run("DELETE FROM checked WHERE entry = ?", head.entry)
        may_hold = in_force and content.kind != "lesson"
        if may_hold and content.checks:
            self._db.run("INSERT INTO checked VALUES (?)", head.entry)
        for cue in content.forbids if may_hold else ():
            if command := parse_cue(cue):
                self._db.run("INSERT INTO forbidden VALUES (?, ?, ?)", command.program, head.entry, cue)
        entry = self._entries.get(head.entry)
        if before:
            Notices(self._db).watch(before, entry, head)
        return entry

    def accept(self, entry_id: str) -> Entry:
        """Let another person's entry's checks apply, and let it be pinned if it came so."""
        with self._db.transaction():
            entry = self._entries.get(entry_id)
            if entry.accepted:
                return entry
            head = next(version for version in self._entries.history(entry.id) if version.id == entry.version_id)
            self.require_room_to_pin(entry.project, head.content)
            return self.place(head, entry.project, accepted=True, name=entry.name)

    def drop(self, entry_id: str) -> None:
        """Delete an entry that its sender withdrew. It leaves no tombstone, so it may be offered again."""
        self._db.run("DELETE FROM entries WHERE id = ?", entry_id)

    def set_layer(self, entry_id: str, layer: Layer) -> None:
        self._set_local(entry_id, "layer", layer)

    def start_reminders(self, entry_ids: Sequence[str]) -> None:
        """Note the first display of each reminder, from which its days count."""
        for entry_id in entry_ids:
            if self._db.value("SELECT reminded IS NULL FROM entries WHERE id = ?", entry_id):
                self._db.run("UPDATE entries SET reminded = ? WHERE id = ?", times.now(), entry_id)

    def set_reminded(self, entry_id: str, time: str | None) -> None:
        self._set_local(entry_id, "reminded", time)

    def set_stale(self, entry_id: str, reason: str | None) -> None:
        self._set_local(entry_id, "stale", checked_note(reason, "stale"))

    def free_name(self, project: str, name: str) -> str:
        """Return the name, with a suffix if it is taken."""
        stem = name[: limits.NAME_CHARACTERS - 7].rstrip("-")
        for candidate in (name, f"{stem}-2", f"{stem}-3"):
            if not self._is_taken(project, candidate):
                return candidate
        return self.free_name(project, f"{stem}-{new_id()[:6]}")

    def _set_local(self, entry_id: str, column: str, value: str | None) -> None:
        with self._db.transaction():
            if self._db.run(f"UPDATE entries SET {column} = ?1 WHERE id = ?2 AND {column} IS NOT ?1", value, entry_id):
                self._db.run("UPDATE entries SET sequence = ? WHERE id = ?", self._flags.next_sequence(), entry_id)

    def _insert(self, version: Version) -> None:
        self._db.run(_INSERT_VERSION, *_version_row(version))

    def _is_taken(self, project: str, name: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM entries WHERE project = ? AND name = ?", project, name))

    def require_free(self, project: str, name: str) -> None:
        status = self._db.value("SELECT status FROM entries WHERE project = ? AND name = ?", project, name)
        if status in ("archived", "replaced"):
            raise Conflict(f"The name {name} is taken by an entry that is {status}. Choose another name.")
        if status:
            raise Conflict(f"The name {name} is taken. You can revise that entry, or choose another name.")

    def require_room_to_pin(self, project: str, content: Content, author: Actor = "person") -> None:
        if not (content.pinned and content.status == "active"):
            return
        cap = self._settings.general.pinned_cap
        # A global pin joins the briefing of every project, so it must fit in the fullest.
        fullest = """SELECT project FROM entries WHERE pinned AND status = 'active' AND project != ?
                     AND name NOT LIKE '%@%'
                     GROUP BY project ORDER BY count(*) DESC"""
        beside = (self._db.value(fullest, GLOBAL) or GLOBAL) if project == GLOBAL else project
        pinned = [entry for entry in self._entries.pinned([beside, GLOBAL]) if entry.origin != REPOSITORY]
        if len(pinned) < cap:
            return
        # An agent that pins a global entry must not learn the names of another project's.
        names = [entry.name for entry in pinned if author != "agent" or entry.project in (project, GLOBAL)]
        names += ["those of the project with the most"] if len(names) < len(pinned) else []
        full = f"{len(pinned)} entries are pinned, and the cap is {cap}."
        if author == "agent":
            how = "Which should be unpinned? Revise one with pinned=false, then try again"
        else:
            how = "One of these must be unpinned first"
        raise Conflict(f"{full} {how}: {', '.join(names)}.")


def require_own(entry: Entry, author: Actor) -> None:
    """Refuse a change to an entry that mirrors a file of the repository."""
    if entry.origin == REPOSITORY:
        how = "If it is wrong, tell the user" if author == "agent" else "Edit or delete that to change it for everyone"
        mute = f", or switch it off for yourself: toldonce mute {entry.name}" if author != "agent" else "."
        raise Refused(f"Nothing was changed: [{entry.name}] is the repository's, from {file_of(entry)}. {how}{mute}")


def _needs_placing(content: Content) -> bool:
    return bool(content.pinned or content.forbids or content.checks)


def _version_row(version: Version) -> tuple[Any, ...]:
    return (
        *(version.id, version.entry, version.version, json.dumps(version.parents), version.author),
        *(version.origin, version.recorded, version.note),
        json.dumps(to_stored(version.content), ensure_ascii=False, separators=(",", ":")),
    )
