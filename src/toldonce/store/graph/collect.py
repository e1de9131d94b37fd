"""Reading a graph out of the store."""

import json
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import fields

from toldonce.model.entry import CHECK_FIELDS, REPOSITORY, Entry, check_fields
from toldonce.model.graph import KNOWS_CHECKS, Graph, History, Stamps
from toldonce.model.link import Link
from toldonce.model.reconcile import Lineage
from toldonce.store.sqlite.database import IN_JSON
from toldonce.store.store import Store


def collect(store: Store, entries: Iterable[Entry], *, past: bool = True) -> Graph:
    """Return the entries with every link from or to one of them, removed links included.

    Without their `past`, no earlier wording goes along, nor what only this memory knows. They merge just as well.
    """
    own = (entry for entry in entries if entry.origin != REPOSITORY)  # git carries the others
    ordered = sorted(own, key=lambda entry: (entry.created, entry.id))
    if past:
        names = project_names(store)
        reminded: dict[str, str] = dict(store.db.rows("SELECT id, reminded FROM entries WHERE reminded IS NOT NULL"))
        histories = [_whole_history(store, entry, names[entry.project], reminded.get(entry.id)) for entry in ordered]
    else:
        histories = [_tips_only(store, entry) for entry in ordered]
    return Graph(histories, _links_touching(store, ordered))


def snapshot(store: Store) -> AbstractContextManager[object]:
    """Return a context in which all reads see one state of the store. It keeps no writer waiting."""
    return store.db.connection


def project_names(store: Store) -> dict[str, str]:
    """Return the name of every project by its id, the global one included."""
    return dict(store.db.rows("SELECT id, name FROM projects"))


def stored_stamps(store: Store, entry_id: str) -> dict[str, Stamps]:
    """Return the stamps of the entry's versions that arrived without their past, by version id."""
    sql = "SELECT id, stamps FROM versions CROSS JOIN stamps s ON s.version = id WHERE entry = ?"
    return {version: json.loads(stamps) for version, stamps in store.db.rows(sql, entry_id)}


def _whole_history(store: Store, entry: Entry, project_name: str, reminded: str | None) -> History:
    versions = store.entries.history(entry.id)
    return History(
        id=entry.id,
        project=project_name,
        versions=versions,
        stamps=stored_stamps(store, entry.id),
        name="" if entry.name == versions[-1].content.name else entry.name,
        accepted=entry.accepted,
        layer=entry.layer,
        reminded=reminded,
        doubts=store.db.column("SELECT cause FROM doubts WHERE entry = ? ORDER BY cause", entry.id),
    )


def _tips_only(store: Store, entry: Entry) -> History:
    versions, brought = store.entries.history(entry.id), stored_stamps(store, entry.id)
    tips = Lineage(versions, brought).without_past()
    has_had_checks = any(check_fields(each.content) or KNOWS_CHECKS in brought.get(each.id, ()) for each in versions)
    # A cell without a stamp was edited by the tip itself, so those stamps are left out.
    inherited = {
        tip.id: {
            cell: stamp
            for cell, stamp in stamps.items()
            if stamp != tip.id and (has_had_checks or cell not in CHECK_FIELDS)
        }
        | ({KNOWS_CHECKS: tip.id} if has_had_checks else {})
        for tip, stamps in tips
        if tip.parents
    }
    return History(id=entry.id, project="", versions=[tip for tip, _ in tips], stamps=inherited)


def _links_touching(store: Store, entries: Iterable[Entry]) -> list[Link]:
    ids = json.dumps([entry.id for entry in entries])
    columns = [field.name for field in fields(Link)]
    sql = f"SELECT {', '.join(columns)} FROM links WHERE source {IN_JSON} OR target {IN_JSON} ORDER BY id"
    return [Link(**dict(zip(columns, row, strict=True))) for row in store.db.rows(sql, ids, ids)]
