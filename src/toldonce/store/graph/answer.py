"""Answering versions that were made elsewhere, without taking them in."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace

from toldonce.model import times
from toldonce.model.entry import Actor, Content, Entry, Version
from toldonce.model.graph import KNOWS_CHECKS
from toldonce.model.reconcile import Lineage
from toldonce.store.graph.collect import stored_stamps
from toldonce.store.sqlite.files import new_id
from toldonce.store.store import Store


def supersede(
    store: Store,
    entry: Entry,
    others: Sequence[Version],
    content: Content,
    decided: Collection[str],
    *,
    author: Actor,
    note: str,
) -> Entry:
    """Add a version that counts as built on the `others`, so that it takes their place in every memory that has them.

    The `decided` fields count as edited now, even where they stay the same.
    """
    history = store.entries.history(entry.id)
    if content.pinned and not (entry.pinned and entry.status == "active"):
        store.write.require_room_to_pin(entry.project, content)
    child = Version(
        id=new_id(),
        entry=entry.id,
        version=1 + max(version.version for version in (*history, *others)),
        parents=[entry.version_id],
        author=author,
        origin=None,
        recorded=max(times.now(), entry.updated),
        note=None,
        content=content,
    )
    tips = Lineage([*history, child], stored_stamps(store, entry.id)).without_past()
    detached, stamps = next(tip for tip in tips if tip[0].id == child.id)
    parents = [entry.version_id, *detached.parents, *(each for other in others for each in (other.id, *other.parents))]
    version = store.write.receive(replace(child, parents=list(dict.fromkeys(parents)), note=note))
    kept = {cell: stamp for cell, stamp in stamps.items() if cell.partition(":")[0] not in decided}
    store.db.run("INSERT INTO stamps VALUES (?, ?)", version.id, json.dumps(kept | {KNOWS_CHECKS: version.id}))
    return store.write.place(version, entry.project, accepted=True, name=entry.name)
