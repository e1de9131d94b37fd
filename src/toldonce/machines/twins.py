"""Entries that each machine has read from a file for itself, and so has under different ids.

A checkout goes by its own rules files, which may be ahead of the other machine's or behind. So only what was changed
by hand passes from one twin to the other, and the later change wins.
"""

from dataclasses import replace
from functools import cache
from typing import Literal

from toldonce.errors import Conflict
from toldonce.exchange.apply import changes_by_hand, without_changes_by_hand
from toldonce.machines.parcels import ProjectSigns
from toldonce.machines.projects import carried_by_git
from toldonce.model.entry import Version
from toldonce.model.graph import History, derived_id
from toldonce.model.link import Link
from toldonce.store.scans import entry_sources
from toldonce.store.store import Store


class Twins:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._by_digest: dict[str, dict[str, str]] = {}  # for each project
        self._followed = cache(lambda project: carried_by_git(store, store.projects.get(project)))
        self._ids: dict[str, str] = {}

    def take(self, history: History, project: str, signs: ProjectSigns) -> Literal["new", "twin", "waits"]:
        """Bring an entry's twin up to date, or say that it has none, or that its file has yet to be read here."""
        source = history.versions[-1].content.source or {}
        if not source.get("digest") or any(version.origin for version in history.versions):
            return "new"
        is_followed = source.get("file") in signs.followed or source.get("file") in self._followed(project)
        is_here = bool(self._store.entries.heads_of([history.id]))
        if is_here and not is_followed:
            return "new"
        if not (twin := history.id if is_here else self._digests(project).get(source["digest"])):
            return "waits" if is_followed else "new"
        self._ids[history.id] = twin
        self._amend(twin, history.versions)
        return "twin"

    def id_here(self, entry_id: str) -> str:
        return self._ids.get(entry_id, entry_id)

    def link_here(self, link: Link) -> Link | None:
        """Return the link between the entries here, unless each machine's import has made it."""
        source, target = self.id_here(link.source), self.id_here(link.target)
        if (source, target) == (link.source, link.target):
            return link
        alike = self._store.links.select(source=source, target=target, type=link.type)
        return None if any(other.id != link.id for other in alike) else replace(link, source=source, target=target)

    def _digests(self, project: str) -> dict[str, str]:
        if project not in self._by_digest:
            sources = entry_sources(self._store, project)
            self._by_digest[project] = {
                each.digest: each.id for each in sources if each.digest and each.project == project
            }
        return self._by_digest[project]

    def _amend(self, entry_id: str, theirs: list[Version]) -> None:
        store, ours = self._store, self._store.entries.history(entry_id)
        if not (edit := _last_by_hand(theirs)) or ((own := _last_by_hand(ours)) and own.recorded >= edit.recorded):
            return
        entry, head = store.entries.get(entry_id), ours[-1]
        content = replace(without_changes_by_hand(ours), **changes_by_hand(theirs))
        if content == head.content:
            return
        if not (entry.pinned and entry.status == "active"):
            try:
                store.write.require_room_to_pin(entry.project, content)
            except Conflict:
                content = replace(content, pinned=False)
        # It keeps the time of the edit, so that it never passes for a later one on its way back.
        version = replace(
            edit,
            id=derived_id("twin", edit.id, head.id),
            entry=entry_id,
            version=head.version + 1,
            parents=[head.id],
            content=content,
        )
        store.write.place(store.write.receive(version), entry.project, accepted=entry.accepted, name=entry.name)


def _last_by_hand(history: list[Version]) -> Version | None:
    sources = {version.id: version.content.source for version in history}
    edits = [each for each in history if each.parents and sources.get(each.parents[0]) == each.content.source]
    return edits[-1] if edits else None
