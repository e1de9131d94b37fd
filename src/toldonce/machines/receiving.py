"""Taking in the entries and exceptions of parcels, by the merge that archives use. Doing it again changes nothing."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from toldonce.backup.exclusions import PROJECT
from toldonce.errors import BadInput, Conflict
from toldonce.exchange.exclusions import restore_exceptions
from toldonce.exchange.following.noticing import follow
from toldonce.machines import parcels, projects
from toldonce.machines.circle import Circle
from toldonce.machines.parcels import CarriedException, Parcel
from toldonce.machines.twins import Twins
from toldonce.model.entry import GLOBAL, Content
from toldonce.model.graph import Graph, History
from toldonce.model.link import Link
from toldonce.runtime import Runtime
from toldonce.store.changes import outline
from toldonce.store.graph.merge import Merged, merge
from toldonce.store.graph.plain import from_plain
from toldonce.store.graph.rewrite import drop_origins, rewrite
from toldonce.store.regroup.rows import move_entries
from toldonce.store.store import Store
from toldonce.store.validate import checked


def count_lifts(store: Store, circle: Circle) -> None:
    """Count each exception that was lifted or put back here. The higher count is the later word."""
    known = {each.id: each for each in store.exceptions.select(with_lifted=True)}
    counts = ((each.id, circle.lifts.get(each.id, 0), each.is_lifted) for each in known.values())
    circle.lifts = {key: count + (count % 2 != is_lifted) for key, count, is_lifted in counts if count or is_lifted}


class Receiver:
    def __init__(self, runtime: Runtime, circle: Circle) -> None:
        self._runtime, self._store, self._circle = runtime, runtime.store, circle
        self._twins = Twins(runtime.store)
        self._links: dict[str, list[Link]] = {}  # by key
        self._held_back: set[str] = set()  # ids of entries that may come later
        self.merged = Merged()

    def take(self, key: str, parcel: Parcel) -> bool:
        """Take in a parcel. Return False if some of it must wait, as for a pause to end."""
        store, graph = self._store, from_plain(parcel.graph)
        sender, into = key.partition("/")[0], dict[str, str | None]()
        until = {their_id: self._purged_until(their_id, parcel) for their_id in parcel.projects}
        histories = [each for each in graph.entries if each.versions[0].recorded > until[each.project]]
        histories = [each for each in histories if not store.entries.is_purged(each.id)]
        carried = [each for each in parcel.exceptions if each.exception.at > until[each.exception.project]]
        for their_id in {*(each.project for each in histories), *(each.exception.project for each in carried)}:
            into[their_id] = self._project_for(their_id, parcel)
        wanted_by = {*(end for link in graph.links for end in (link.source, link.target))}
        wanted_by |= {each.exception.entry for each in carried}
        is_whole = None not in into.values()
        with store.transaction():
            if parcel.slot == parcels.WORK:
                for entry_id in set(outline.unsaved_on(store.db, sender)) - {history.id for history in histories}:
                    store.write.drop(entry_id)
            ready = []
            for history in histories:
                project = self._holder_of(history, into[history.project])
                outcome = self._twins.take(history, project, parcel.projects[history.project]) if project else "waits"
                if outcome == "new" and project:
                    ready.append(replace(history, project=project))
                elif outcome == "waits":
                    self._held_back.add(history.id)
                    is_whole &= bool(project) and len(history.versions) == 1 and history.id not in wanted_by
            is_whole &= self._merge(ready, graph.links)
            if _seniority(self._circle, sender) < _seniority(self._circle, self._circle.own):
                self._take_names(ready)
            is_whole &= self._take_exceptions(carried, into)
        self._links[key] = graph.links
        return is_whole

    def join_links(self) -> set[str]:
        """Add the links, now that every parcel is in. Return the keys of those whose links still lack an end."""
        store, lacking = self._store, set()
        for key, links in self._links.items():
            here = list(filter(None, map(self._twins.link_here, links)))
            self.merged.include(merge(store, Graph([], here), {}, origin=None, accepted=True))
            if any(not self._held_back.isdisjoint((link.source, link.target)) for link in here):
                lacking.add(key)
        return lacking

    def _purged_until(self, their_id: str, parcel: Parcel) -> str:
        by_id = self._circle.purges.get(PROJECT + their_id, "")
        return projects.purged_until(self._store, parcel.projects[their_id]) or by_id

    def _project_for(self, their_id: str, parcel: Parcel) -> str | None:
        """Return the id of the project here, or None during its pause."""
        store, signs = self._store, parcel.projects[their_id]
        if store.is_paused(None):
            return None
        with store.transaction():
            project = projects.counterpart(store, their_id, signs)
            if projects.is_paused(store, project):
                return None
            projects.follow_their_files(store, project, signs, self._circle.followed)
        follow(self._runtime, project)
        return project.id

    def _holder_of(self, history: History, project: str | None) -> str | None:
        """Return where the entry goes. One that is here stays where this machine's merges and splits have put it."""
        head = self._store.entries.heads_of([history.id]).get(history.id)
        if not (project and head and head.project not in (project, GLOBAL)):
            return project
        return None if projects.is_paused(self._store, self._store.projects.get(head.project)) else head.project

    def _merge(self, histories: list[History], links: list[Link]) -> bool:
        store, into = self._store, {history.project: history.project for history in histories}
        try:
            self.merged.include(merge(store, Graph(histories, links), into, origin=None, accepted=True))
        except BadInput as error:
            if len(histories) > 1:  # one that is refused holds up no other
                return all([self._merge([history], []) for history in histories])  # noqa: C419
            self._circle.problems.append(f"An entry of another machine could not be taken in. {error}")
            return False
        drop_origins(store, [each.id for history in histories for each in history.versions if not each.origin])
        for history in histories:
            newest, entry = history.versions[-1], store.entries.find(history.id)
            if entry and outline.UNSAVED_ON in (entry.source or {}):
                rewrite(store, entry, partial(_in_place_of, checked(newest.content)))
            elif entry and not entry.accepted and entry.version_id == newest.id:
                with suppress(Conflict):  # the cap of pins is reached
                    self.merged.changed.append(store.write.accept(entry.id).id)
        return True

    def _take_names(self, histories: list[History]) -> None:
        """Call the entries what their sender does. Where names clash, each machine has numbered the later arrival."""
        store = self._store
        for history in histories:
            name, entry = history.name or history.versions[-1].content.name, store.entries.find(history.id)
            if entry and entry.name != name and entry.kind != "episode" and entry.project == history.project:
                holder = store.entries.named(entry.project, name)
                swap = [(holder.id, name), (entry.id, name), (holder.id, entry.name)] if holder else [(entry.id, name)]
                for entry_id, wanted in swap:  # a name that is taken gets a number, which frees it for the next
                    move_entries(store.db, entry.project, {entry_id: wanted})
                self.merged.changed += dict(swap)

    def _take_exceptions(self, carried: list[CarriedException], into: Mapping[str, str | None]) -> bool:
        """Return False if the entry of one has yet to come."""
        store, lifts, is_whole = self._store, self._circle.lifts, True
        for each in carried:
            if project := into[each.exception.project]:
                entry_id = self._twins.id_here(each.exception.entry)
                head = store.entries.heads_of([entry_id]).get(entry_id)
                is_whole &= bool(head) or store.entries.is_purged(entry_id)
                project = head.project if head and head.project != GLOBAL else project
                exception = each.exception.model_copy(update={"entry": entry_id})
                restore_exceptions(store, [exception], {exception.project: project})
                if head and each.lifts > lifts.get(exception.id, 0):
                    lifts[exception.id] = each.lifts
                    store.exceptions.set_lifted(exception.id, each.lifts % 2 == 1)
        return is_whole


def _seniority(circle: Circle, machine_id: str) -> tuple[str, str]:
    return circle.machines[machine_id].added, machine_id


def _in_place_of(new: Content, old: Content) -> Content:
    return replace(new, name=old.name)
