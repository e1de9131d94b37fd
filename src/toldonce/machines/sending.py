"""Writing this machine's parcels. Together they hold all that is the user's, whichever machine it came from.

A project's entries are spread over parts by their ids, and a part is written anew when its digest changes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from toldonce.delivery.episodes import unsaved_episodes
from toldonce.errors import TooLarge
from toldonce.exchange.exclusions import ArchivedException
from toldonce.machines import parcels, projects
from toldonce.machines.carriers import Carrier
from toldonce.machines.circle import Circle, later_than
from toldonce.machines.pairing import invitation_slot
from toldonce.machines.parcels import CarriedException, ListedMachine, Parcel, ProjectSigns
from toldonce.model.entry import GLOBAL, Version
from toldonce.model.graph import Graph, History, derived_id, first_version
from toldonce.share.disclosures import entries_received_from
from toldonce.share.feeds import Feeds
from toldonce.share.identity import Identity
from toldonce.store.changes import outline
from toldonce.store.graph.collect import collect, snapshot
from toldonce.store.graph.plain import to_plain
from toldonce.store.store import Store

_ENTRIES_A_PART = 100
_Fields = dict[str, Any]


class Sender:
    def __init__(self, store: Store, circle: Circle, identity: Identity, carrier: Carrier) -> None:
        self._store, self._circle, self._identity, self._carrier = store, circle, identity, carrier
        self._recipients = sorted(machine.recipient for machine in circle.paired.values())

    def send(self, marks: Mapping[str, str]) -> int:
        """Write the parts that have changed, delete those that are no more, and return how many entries went."""
        circle, wanted, entries = self._circle, {}, 0
        for part, facts, build in self._parts():
            digest = derived_id(repr([facts, self._recipients]))
            sent = circle.sent.get(part)
            if not (sent and sent[0] == digest and all(f"{circle.own}/{slot}" in marks for slot in sent[2])):
                circle.clock, fields = later_than(circle.clock), build()
                blobs = list(self._sealed(part, fields))
                self._carrier.write(blobs)
                sent = circle.sent[part] = (digest, circle.clock, [slot for slot, _ in blobs])
                entries += len(fields.get("graph", {}).get("entries", ()))
            wanted[part] = sent
        circle.sent = wanted
        kept = {slot for _, _, slots in wanted.values() for slot in slots}
        kept |= {parcels.farewell_slot(known) for known in circle.machines.keys() - circle.paired.keys()}
        kept |= {*[invitation_slot(circle.code)] * bool(circle.code), *[parcels.REQUEST] * circle.is_waiting}
        self._carrier.delete([key for key in marks if key.startswith(circle.own) and key.partition("/")[2] not in kept])
        return entries

    def bid_farewell(self, machine_id: str, to: Sequence[str]) -> None:
        """Say that a machine was removed, and nothing else."""
        circle, slot = self._circle, parcels.farewell_slot(machine_id)
        circle.clock = later_than(circle.clock)
        parcel = Parcel(format=parcels.FORMAT, slot=slot, at=circle.clock, machines=self._listed([machine_id]))
        self._carrier.write([(slot, parcels.seal(self._identity, parcel, to))])

    def _parts(self) -> Iterator[tuple[str, object, Callable[[], _Fields]]]:
        """Yield each part's first slot, what its content depends on, and the function that makes the content."""
        store, circle = self._store, self._circle
        head = {"machines": self._listed(sorted(circle.machines)), "purges": dict(sorted(circle.purges.items()))}
        head["places"] = dict(sorted(circle.places.items()))
        yield parcels.HEAD, head, lambda: head
        if len(circle.paired) < 2:
            return
        everyone = (store.projects.get(GLOBAL), *store.projects.all())
        signs = {each.id: projects.signs_of(store, each) for each in everyone if not projects.is_paused(store, each)}
        work = self._work_in_flight(signs)
        yield parcels.WORK, work, lambda: work
        exceptions = self._exceptions(signs)
        for project, facts in self._own_entries(signs).items():
            count = 1 << (len(facts) // _ENTRIES_A_PART).bit_length()
            parts: dict[int, list[str]] = defaultdict(list)
            for entry_id in sorted(facts):
                parts[int(derived_id(entry_id), 16) % count].append(entry_id)
            for number, ids in parts.items():
                carried = [each for entry_id in ids for each in exceptions.pop(entry_id, ())]
                named = {each: signs[each] for each in (project, *(each.exception.project for each in carried))}
                build = partial(self._entries, project, ids, named, carried)
                yield self._slot(project, str(number)), [[facts[each] for each in ids], named, carried], build
        if carried := [each for to_others in exceptions.values() for each in to_others]:  # to a teammate's entries
            named = {each.exception.project: signs[each.exception.project] for each in carried}
            yield self._slot("exceptions"), [named, carried], partial(self._entries, GLOBAL, [], named, carried)

    def _own_entries(self, signs: Mapping[str, ProjectSigns]) -> dict[str, dict[str, str]]:
        """Return the outline of each entry, by project. What a team's feed brought, it brings on each machine."""
        store, found = self._store, defaultdict[str, dict[str, str]](dict)
        feeds = Feeds(store).select("team", "folder")
        theirs = {entry_id for feed in feeds for entry_id in entries_received_from(store, feed.audience)}
        theirs -= store.entries.began_here(theirs)
        for entry_id, project, facts in outline.of_entries(store.db):
            if project in signs and entry_id not in theirs:
                found[project][entry_id] = facts
        return found

    def _exceptions(self, signs: Mapping[str, ProjectSigns]) -> dict[str, list[CarriedException]]:
        found = defaultdict(list)
        for each in sorted(
            self._store.exceptions.select(projects=list(signs), with_lifted=True), key=lambda each: each.id
        ):
            archived = ArchivedException.model_validate(vars(each))
            found[each.entry].append(CarriedException(exception=archived, lifts=self._circle.lifts.get(each.id, 0)))
        return found

    def _entries(
        self, project: str, ids: list[str], signs: Mapping[str, ProjectSigns], exceptions: list[CarriedException]
    ) -> _Fields:
        with snapshot(self._store):
            graph = collect(self._store, self._store.entries.many(ids))
        histories = [
            replace(history, project=project, versions=list(map(self._as_seen_elsewhere, history.versions)))
            for history in graph.entries
        ]
        return {"projects": signs, "graph": to_plain(Graph(histories, graph.links)), "exceptions": exceptions}

    def _work_in_flight(self, signs: Mapping[str, ProjectSigns]) -> _Fields:
        """Return the sessions that have not ended, as the episodes that they would become."""
        histories = []
        for project, episode in unsaved_episodes(self._store):
            state = episode.details["working"]
            entry_id = derived_id("unsaved", self._circle.own, project.id, state["session"], state["started"])
            source = {**(episode.source or {}), outline.UNSAVED_ON: self._circle.own}
            first = first_version(entry_id, replace(episode, source=source), state["ended"])
            if project.id in signs and not self._store.entries.is_purged(entry_id):
                histories.append(
                    History(id=entry_id, project=project.id, versions=[self._as_seen_elsewhere(first)], layer="warm")
                )
        named = {history.project: signs[history.project] for history in histories}
        return {"projects": named, "graph": to_plain(Graph(histories, []))}

    def _as_seen_elsewhere(self, version: Version) -> Version:
        """Return an episode with its machine's name, in place of the state of that machine's checkout."""
        details = version.content.details
        if version.content.kind != "episode" or "local" not in details or not isinstance(details.get("working"), dict):
            return version
        working = details["working"] | {"machine": self._circle.machines[self._circle.own].name}
        return replace(version, content=replace(version.content, details={"working": working}))

    def _sealed(self, slot: str, fields: _Fields) -> Iterator[tuple[str, bytes]]:
        """Yield the part as one parcel, or in halves if it is too large."""
        parcel = Parcel(format=parcels.FORMAT, slot=slot, at=self._circle.clock, **fields)
        try:
            yield slot, parcels.seal(self._identity, parcel, self._recipients)
        except TooLarge as error:
            if not (entries := fields.get("graph", {}).get("entries")):
                raise
            if len(entries) == 1:
                name = entries[0]["versions"][-1]["content"].get("name")
                self._circle.problems.append(f"An entry stays on this machine, as with its history {error}: {name}.")
                return
            for number in range(2):
                half = fields | {"graph": fields["graph"] | {"entries": entries[number::2]}}
                yield from self._sealed(self._slot(slot, str(number)), half)

    def _slot(self, *parts: str) -> str:
        """Return a slot from which only this machine can tell its project."""
        return derived_id(self._identity.signing_key.private_bytes_raw().hex(), *parts)

    def _listed(self, ids: Sequence[str]) -> dict[str, Any]:
        known = ((machine_id, self._circle.machines[machine_id]) for machine_id in ids)
        return {
            machine_id: ListedMachine(
                name=each.name, recipient=each.recipient, added=each.added, removed=each.removed or None
            )
            for machine_id, each in known
        }
