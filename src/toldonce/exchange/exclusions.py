"""The pauses and purges in an archive of a whole memory: ids, hashes and times, and none of the words."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from toldonce.exchange.conversations import Time
from toldonce.history.identity import StepTombstone
from toldonce.store.gate import Pause
from toldonce.store.graph.collect import project_names
from toldonce.store.graph.plain import StrictModel
from toldonce.store.store import Store
from toldonce.store.tombstones import add_tombstone
from toldonce.text.display import counted, slug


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
