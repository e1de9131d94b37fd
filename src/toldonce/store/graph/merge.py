"""Merging a graph from elsewhere into this memory. Doing it again changes nothing, and the order does not matter."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from toldonce import limits
from toldonce.errors import BadInput, Conflict
from toldonce.model.entry import GLOBAL, NOTE_FIELDS, WRITTEN_KINDS, Content, Entry, Version, check_fields
from toldonce.model.evidence import has_fallen
from toldonce.model.graph import Graph, History, derived_id, id_within, masked
from toldonce.model.link import Link
from toldonce.model.reconcile import Lineage, Reconciled, is_merge
from toldonce.store.changes.weakening import loosenings
from toldonce.store.graph.collect import stored_stamps
from toldonce.store.graph.erased import version_tombstones, without_erased
from toldonce.store.graph.inheritance import inherit_checks
from toldonce.store.redact import redact
from toldonce.store.store import Store
from toldonce.store.tombstones import has_any_tombstone, has_tombstones

_WORDING = ("kind", "text", "status", "unknown", *NOTE_FIELDS)


@dataclass
class Merged:
    """What a merge did. Entries are given by their ids here."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    unchanged: int = 0
    purged: int = 0  # left out, as they were purged here
    links: int = 0  # added or removed
    conflicts: list[tuple[str, str]] = field(default_factory=list)  # the two sides of each new contradiction
    waiting: list[str] = field(default_factory=list)  # would be pinned or check something, once accepted
    unpinned: list[str] = field(default_factory=list)  # came pinned, but the cap is reached

    def include(self, other: "Merged") -> None:
        """Add what another merge did."""
        for name, value in vars(other).items():
            vars(self)[name] += value


def merge(
    store: Store,
    graph: Graph,
    into: str | Mapping[str, str],
    *,
    origin: str | None,
    accepted: bool,
    keep_outvoted: bool = True,
) -> Merged:
    """Merge the graph in, all or nothing. `into` is a project's id, or one for each project name in the graph.

    With an `origin`, each new version and link bears it, a new entry stays in its project even if it was global, and
    `accepted` says whether what comes may be pinned and hold commands. Without one this is a restore: origins, scopes
    and acceptance are as the graph has them. Without `keep_outvoted`, a conflict leaves no copy.
    """
    with store.transaction():
        return _Merger(store, origin, accepted, keep_outvoted).merge(graph, into)


def copy_mask(store: Store, entry_id: str, project: str) -> str:
    """Return the mask for an entry's ids in this project: empty, unless another project here holds the entry."""
    own = derived_id("copy", project)
    if _project_of(store, masked(entry_id, own)) in (project, GLOBAL):
        return own
    holder = _project_of(store, entry_id)
    if holder in (None, project, GLOBAL):
        return ""
    theirs = derived_id("copy", str(holder))
    return theirs if _project_of(store, masked(entry_id, theirs)) == project else own


def _project_of(store: Store, entry_id: str) -> str | None:
    project: str | None = store.db.value("SELECT project FROM entries WHERE id = ?", entry_id)
    return project


class _Merger:
    def __init__(self, store: Store, origin: str | None, accepted: bool, keep_outvoted: bool) -> None:
        self._store = store
        self._keeps_outvoted = keep_outvoted
        self._origin = origin
        self._accepted = accepted
        self._masks: dict[str, str] = {}
        self._retired: list[Entry] = []
        self._conflicted: list[tuple[Entry, Reconciled]] = []
        self._merged = Merged()

    def merge(self, graph: Graph, into: str | Mapping[str, str]) -> Merged:
        projects = {history.id: into if isinstance(into, str) else into[history.project] for history in graph.entries}
        targets = {into} if isinstance(into, str) else set(into.values())
        self._masks = {entry: copy_mask(self._store, entry, project) for entry, project in projects.items()}
        kept = self._without_purged(graph)
        self._merged.purged = len(graph.entries) - len(kept)
        # Retired entries go first, as they may give up pins that others take.
        for history in sorted(kept, key=lambda history: history.versions[-1].content.status == "active"):
            self._merge_entry(history, projects[history.id], may_lack_checks=graph.may_lack_checks)
        for link in graph.links:
            self._merge_link(link, targets)
        for entry, reconciled in self._conflicted:
            self._keep_outvoted(entry, reconciled)
        for entry in self._retired:
            successors = self._store.links.select(target=entry.id, type="replaces", removed=True)
            self._store.lifecycle.doubt_dependents(entry, spare=successors[-1].source if successors else "")
        if self._origin is None:
            self._restore_local_state(graph)
        return self._merged

    def _local_id(self, entry_id: str) -> str:
        return masked(entry_id, self._masks.get(entry_id, ""))

    def _without_purged(self, graph: Graph) -> list[History]:
        """Return the entries that a purge here would have left, and of those what it would have left."""
        if not has_tombstones(self._store.db):
            return graph.entries
        erased = version_tombstones(self._store)
        # A lesson quotes what it grew from. One of the first release may quote several projects.
        quoting = {link.source for link in graph.links if link.type == "grew_from" and self._is_purged(link.target)}
        return [
            replace(history, versions=versions)
            for history in graph.entries
            if not self._is_purged(history.id)
            and (versions := without_erased(history.versions, erased))
            and not (history.id in quoting and versions[-1].content.kind == "lesson")
        ]

    def _is_purged(self, entry_id: str) -> bool:
        return has_any_tombstone(self._store.db, [entry_id, self._local_id(entry_id)])

    def _merge_entry(self, history: History, project: str, *, may_lack_checks: bool) -> None:
        entries, entry_id = self._store.entries, self._local_id(history.id)
        before = entries.find(entry_id)
        # Only a restore can move an entry out of the global scope.
        if before and (self._origin or before.project != GLOBAL):
            project = before.project
        stored = {version.id: version for version in entries.history(entry_id)} if before else {}
        lineage = self._receive_history(history, project, stored)
        if is_amended := may_lack_checks and self._inherit_checks(history, project, stored):
            versions = entries.history(entry_id)
            stored = {version.id: version for version in versions if version.id in stored}
            lineage = Lineage(versions, stored_stamps(self._store, entry_id))
        reconciled = lineage.reconcile()
        head = reconciled.head
        was_accepted = history.accepted and (before is None or before.accepted)
        trusted = self._accepted if self._origin else was_accepted
        becomes_accepted = bool(before and not before.accepted and trusted and self._origin)
        has_other_checks = is_amended and before and check_fields(head.content) != check_fields(before)
        if before and head.id == before.version_id and not (becomes_accepted or has_other_checks):
            self._merged.unchanged += 1
            return
        if is_merge(head):
            head = stored.get(head.id) or self._receive(head)
        if self._origin is None and head.content.scope == "global":
            project = GLOBAL
        entry = self._place(head, project, before, trusted, history)
        (self._merged.changed if before else self._merged.added).append(entry_id)
        for old_merge in stored.keys() - {head.id, *lineage.versions}:
            self._store.db.run("DELETE FROM versions WHERE id = ?", old_merge)
        if reconciled.outvoted and self._keeps_outvoted:
            self._conflicted.append((entry, reconciled))
        if before and _is_valid(before) and not _is_valid(entry):
            self._retired.append(entry)

    def _receive_history(self, history: History, project: str, stored: dict[str, Version]) -> Lineage:
        """Store the new versions and return the whole lineage. A stored version is never overwritten."""
        mask, entry_id = self._masks[history.id], self._local_id(history.id)
        local = [self._with_local_ids(version, project) for version in history.versions]
        arrived = {version.id: version for version in local}
        wanted = Lineage((arrived | stored).values(), {}).versions
        versions = [stored.get(version.id) or self._receive(version) for version in wanted.values()]
        for version_id, stamps in history.stamps.items():
            if (local_id := masked(version_id, mask)) in wanted and local_id not in stored:
                stamps = {redact(cell): masked(stamp, mask) for cell, stamp in stamps.items()}
                self._store.db.run("INSERT INTO stamps VALUES (?, ?)", local_id, json.dumps(stamps))
        return Lineage(versions, stored_stamps(self._store, entry_id) if len(versions) > 1 else {})

    def _inherit_checks(self, history: History, project: str, had: dict[str, Version]) -> bool:
        if not (had or history.stamps):
            return False
        mask = self._masks[history.id]
        arrived = {
            version.id: version for version in (self._with_local_ids(each, project) for each in history.versions)
        }
        stamps = {masked(version_id, mask): own for version_id, own in history.stamps.items()}
        return inherit_checks(self._store, self._local_id(history.id), arrived, stamps, had)

    def _with_local_ids(self, version: Version, project: str) -> Version:
        content, mask = version.content, self._masks[version.entry]
        if content.step_ids:
            content = replace(content, step_ids=[self._local_id(step) for step in content.step_ids])
        if self._origin:
            content = replace(content, scope="global" if project == GLOBAL else "project")
        return replace(
            version,
            id=masked(version.id, mask),
            entry=masked(version.entry, mask),
            parents=[masked(parent, mask) for parent in version.parents],
            origin=self._origin or version.origin,
            content=content,
        )

    def _receive(self, version: Version) -> Version:
        if self._store.db.value("SELECT 1 FROM versions WHERE id = ?", version.id):
            raise BadInput(f"The entry {version.entry}: its version {version.id} is another version here.")
        try:
            return self._store.write.receive(version)
        except BadInput as error:
            raise type(error)(f"The entry {version.entry}: {error}") from None

    def _place(
        self, head: Version, project: str, before: Entry | None, trusted: bool, history: History | None = None
    ) -> Entry:
        """Make `head` the entry's current version, and decide its acceptance, pin and name here."""
        content = head.content
        accepted = trusted or bool(before and before.accepted and not needs_acceptance(before, content))
        loses_acceptance = before is not None and before.accepted
        if not accepted and (pins_or_holds(content) or loses_acceptance):
            self._merged.waiting.append(head.entry)
        if accepted and not (before and before.pinned and before.status == "active"):
            try:
                self._store.write.require_room_to_pin(project, content)
            except Conflict:
                head = replace(head, content=replace(content, pinned=False))
                self._merged.unpinned.append(head.entry)
        restored = history if self._origin is None else None
        if before and before.project == project:
            name, holder = before.name, None
        else:
            name = (restored and restored.name) or content.name
            if holder := self._store.entries.named(project, name):
                name = self._store.write.free_name(project, name)
        entry = self._store.write.place(head, project, accepted=accepted, name=name, before=before)
        if holder and holder.text != entry.text and all(map(_is_claim, (holder, entry))):
            self._contradict(entry, holder)
        return entry

    def _keep_outvoted(self, entry: Entry, reconciled: Reconciled) -> None:
        """Store each outvoted version as an entry of its own, and archive those that a newer edit has outdated."""
        entries, write = self._store.entries, self._store.write
        for edit in reconciled.outvoted:
            side_id = id_within(entry.id, "side", [edit.id])
            if not entries.is_purged(side_id) and not entries.find(side_id):
                first = self._receive(_outvoted_copy(side_id, edit))
                side = self._place(first, entry.project, None, not edit.origin or (entry.accepted and self._accepted))
                self._contradict(side, entry)
        for version_id in reconciled.apart - {edit.id for edit in reconciled.outvoted}:
            if (outdated := entries.find(id_within(entry.id, "side", [version_id]))) and outdated.version == 1:
                first = entries.history(outdated.id)[0]
                archived = replace(
                    first,
                    id=id_within(outdated.id, "moot", []),
                    version=2,
                    parents=[first.id],
                    note="a newer edit took its place",
                    content=replace(first.content, status="archived"),
                )
                write.place(self._receive(archived), outdated.project, accepted=outdated.accepted, name=outdated.name)

    def _contradict(self, one: Entry, other: Entry) -> None:
        source, target = sorted((one, other), key=lambda entry: (entry.created, entry.id), reverse=True)
        link = Link(
            id=id_within(source.id, "contradicts", [target.id]),
            source=source.id,
            type="contradicts",
            target=target.id,
            weight=1.0,
            author="toldonce",
            origin=None,
            created=source.created,
        )
        if self._store.links.receive(link):
            self._merged.conflicts.append((other.id, one.id))

    def _merge_link(self, link: Link, projects: set[str]) -> None:
        source, target = self._link_end(link.source, projects), self._link_end(link.target, projects)
        if not source or not target or source == target:
            return
        mask = masked(source, link.source) if source != link.source else masked(target, link.target)
        link = replace(link, id=masked(link.id, mask), source=source, target=target, origin=self._origin or link.origin)
        stored_ends = self._store.db.rows("SELECT source, target FROM links WHERE id = ?", link.id)
        if all(ends == (source, target) for ends in stored_ends):
            self._merged.links += self._store.links.receive(link)

    def _link_end(self, entry_id: str, projects: set[str]) -> str | None:
        """Return the local id of a link's end, or None. Another person's link reaches only into `projects`."""
        if entry_id in self._masks:
            return self._local_id(entry_id) if _project_of(self._store, self._local_id(entry_id)) else None
        for project in projects:
            local_id = masked(entry_id, copy_mask(self._store, entry_id, project))
            if _project_of(self._store, local_id) == project:
                return local_id
        return entry_id if self._origin is None and _project_of(self._store, entry_id) else None

    def _restore_local_state(self, graph: Graph) -> None:
        added = set(self._merged.added)
        for history in (history for history in graph.entries if self._local_id(history.id) in added):
            entry_id = self._local_id(history.id)
            self._store.write.set_layer(entry_id, history.layer)
            if history.reminded:
                self._store.db.run("UPDATE entries SET reminded = ? WHERE id = ?", history.reminded, entry_id)
            for cause in history.doubts:
                sql = "INSERT OR IGNORE INTO doubts SELECT ?, id FROM entries WHERE id = ?"
                self._store.db.run(sql, entry_id, self._local_id(cause))


def outvoted_from(store: Store, entry: Entry, side: Entry) -> bool:
    """Return whether `side` is the copy of an edit of the entry that lost a conflict."""
    return any(side.id == id_within(entry.id, "side", [version.id]) for version in store.entries.history(entry.id))


def _outvoted_copy(side_id: str, edit: Version) -> Version:
    name = f"{edit.content.name[: limits.NAME_CHARACTERS - 11]}-other-{masked(edit.id, edit.entry)[:4]}"
    # The entry itself has the checks of both sides. A copy would have to be lifted too, or hold them twice.
    unchecked: dict[str, Any] = {"checks": [], "enforce": "hold"}
    return replace(
        edit,
        id=id_within(side_id, "first", []),
        entry=side_id,
        version=1,
        parents=[],
        note=f"an edit of {edit.content.name} that conflicts with another",
        content=replace(edit.content, name=name, status="active", pinned=False, source=None, **unchecked),
    )


def _is_valid(entry: Entry) -> bool:
    """Return whether conclusions may still rest on the entry."""
    return entry.status != "replaced" and not has_fallen(entry)


def _is_claim(entry: Entry) -> bool:
    return entry.status == "active" and entry.kind in WRITTEN_KINDS


def pins_or_holds(content: Content) -> bool:
    return content.status == "active" and bool(content.pinned or content.forbids or content.checks)


def needs_acceptance(before: Content, after: Content) -> bool:
    """Return whether the change puts words, a hold or a pin in force that nobody here has agreed to."""
    # An unknown field may turn out to hold commands after an upgrade.
    may_hold_later = after.status == "active" and bool(after.unknown)
    if not (pins_or_holds(after) or may_hold_later):
        return False
    is_reworded = any(getattr(before, name) != getattr(after, name) for name in _WORDING)
    # To lose its acceptance would lift a block. Other words alone do not do that; the person is told of them.
    if before.enforce == after.enforce == "block" and not (after.pinned or after.unknown):
        is_reworded = False
    return is_reworded or after.pinned > before.pinned or any(loosenings(replace(after, scope=before.scope), before))
