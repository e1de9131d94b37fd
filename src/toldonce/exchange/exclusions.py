"""What only an archive of a whole memory has, as it is one person's own.

Those are the pauses and purges, as ids, hashes and times, and the exceptions of "not here".
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from toldonce.exchange.conversations import Time
from toldonce.history.identity import StepTombstone
from toldonce.model.entry import GLOBAL, Actor
from toldonce.model.graph import masked
from toldonce.model.not_here import TEXT_CHARACTERS, TOMBSTONE, ExceptionKind, NotHere
from toldonce.store.gate import Pause
from toldonce.store.graph.collect import project_names
from toldonce.store.graph.merge import copy_mask
from toldonce.store.graph.plain import StrictModel
from toldonce.store.purge import CONVERSATION
from toldonce.store.redact import redact
from toldonce.store.store import Store
from toldonce.store.tombstones import add_tombstone, has_any_tombstone
from toldonce.text.display import counted, slug

_Id = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]


def _readable(tombstone: str) -> str:
    if tombstone.startswith("step:"):
        try:
            StepTombstone.parse(tombstone)
        except (IndexError, KeyError, TypeError, RecursionError):
            raise ValueError("this is no tombstone of a step") from None
    return tombstone


class ArchivedPause(StrictModel):
    project: Annotated[str, AfterValidator(slug)]  # its name
    began: Time
    ended: Time | None = None


class Exclusions(StrictModel):
    pauses: list[ArchivedPause] = Field([], fail_fast=True)
    tombstones: list[Annotated[str, StringConstraints(max_length=2000), AfterValidator(_readable)]] = Field(
        [], fail_fast=True
    )
    places: dict[Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")], Time] = Field(default_factory=dict)


def exclusions_of(store: Store) -> Exclusions | None:
    names = project_names(store)
    pauses = [ArchivedPause(project=names[p.project], began=p.began, ended=p.ended) for p in store.gate.pauses()]
    tombstones, places = sorted(store.entries.purged()), store.gate.closed_places()
    return Exclusions(pauses=pauses, tombstones=tombstones, places=places) if pauses or tombstones or places else None


def take_over(store: Store, exclusions: Exclusions, into: Mapping[str, str]) -> list[str]:
    """Keep out of this memory what was kept out of that one, and return what to tell. No entry here is deleted."""
    # A pause is known by its start, since a merge or a split gives it to another project.
    known = {pause.began for pause in store.gate.pauses()}
    pauses = [Pause(into[p.project], p.began, p.ended) for p in exclusions.pauses if p.began not in known]
    store.gate.add_pauses(pauses)
    store.gate.close_places(exclusions.places.items())
    new = set(exclusions.tombstones) - store.gate.tombstones()
    new -= store.entries.heads_of(new).keys()
    for tombstone in new:
        add_tombstone(store.db, tombstone)
    taken = [counted(len(pauses), "pause")] * bool(pauses) + ["what was purged"] * bool(new)
    paused = sorted({store.projects.get(pause.project).name for pause in pauses if not pause.ended})
    lines = [f"Kept out here too: {' and '.join(taken)}."] if taken else []
    return lines + ([f"Still paused: {', '.join(paused)}."] if paused else [])


class ArchivedException(StrictModel):
    id: _Id
    entry: _Id
    project: Annotated[str, AfterValidator(slug)]  # its name
    kind: ExceptionKind
    text: Annotated[str, StringConstraints(max_length=2 * TEXT_CHARACTERS)]
    conversation: Annotated[str, StringConstraints(max_length=2000)] | None = None
    author: Actor
    at: Time


def exceptions_of(store: Store) -> list[ArchivedException] | None:
    names = project_names(store)
    found = (
        vars(each) | {"project": names[each.project], "text": redact(each.text)} for each in store.exceptions.select()
    )
    return list(map(ArchivedException.model_validate, found)) or None


def restore_exceptions(store: Store, archived: Sequence[ArchivedException], into: Mapping[str, str]) -> None:
    """Add those whose entry is here, and whose words no pause or purge keeps out. One that was lifted here stays so."""
    for each in archived:
        project = store.projects.get(into[each.project])
        entry = store.entries.find(masked(each.entry, copy_mask(store, each.entry, project.id)))
        is_purged = has_any_tombstone(store.db, [TOMBSTONE + each.id, f"{CONVERSATION}{each.conversation}"])
        is_closed = each.text and store.gate.closed(project).overlaps(each.at, each.at)
        if entry and project.id != GLOBAL and not (is_purged or is_closed):
            store.exceptions.add(replace(NotHere(**vars(each)), entry=entry.id, project=project.id))
