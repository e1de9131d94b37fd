"""What must stay out of the memory, kept in a file of its own so that it outlives a restore and a damaged store.

`exclusions.db` repeats the store's pauses and tombstones. It holds none of the words that they keep out.
"""

import json
from contextlib import closing
from pathlib import Path

from toldonce.history.turns import Turns
from toldonce.home import Home
from toldonce.model.entry import GLOBAL
from toldonce.model.project import Project
from toldonce.store.gate import Pause, places
from toldonce.store.purge import delete_from_memory
from toldonce.store.sqlite.database import IN_JSON, Database
from toldonce.store.store import Store

PROJECT = "project:"  # before an id, in a tombstone
_SCHEMA = Path(__file__).with_name("schema")


def save(home: Home, store: Store) -> None:
    """Add the store's pauses and purges to the file."""
    projects = {project.id: project for project in (store.projects.get(GLOBAL), *store.projects.all())}
    pauses = [
        (*p, projects[p.project].name, json.dumps(store.projects.aliases(p.project))) for p in store.gate.pauses()
    ]
    tombstones, closed = store.gate.tombstones(), store.gate.closed_places()
    if not (pauses or tombstones or closed):
        return
    with closing(_open(home)) as db:
        with db.transaction():
            # A pause is known by its start, since a merge or a split gives it to another project.
            db.run(f"DELETE FROM kept_pauses WHERE began {IN_JSON}", json.dumps([pause[1] for pause in pauses]))
            db.run_many("INSERT OR REPLACE INTO kept_pauses VALUES (?, ?, ?, ?, ?)", pauses)
            db.run("INSERT OR IGNORE INTO kept_tombstones SELECT value FROM json_each(?)", json.dumps(list(tombstones)))
            db.run("DELETE FROM kept_pauses WHERE ? || project IN (SELECT id FROM kept_tombstones)", PROJECT)
            sql = "INSERT INTO kept_places VALUES (?, ?) ON CONFLICT DO UPDATE SET until = max(until, excluded.until)"
            db.run_many(sql, closed.items())
        if closed:
            db.erase_traces()  # of a purged project's name


def apply(home: Home, store: Store) -> set[str]:
    """Pause and purge in an older copy of the store all that was paused or purged since. Return its new tombstones."""
    if not (home.root / "exclusions.db").exists():
        return set()
    with closing(_open(home)) as db:
        pauses = db.rows("SELECT project, began, ended, name, aliases FROM kept_pauses")
        tombstones = set(db.column("SELECT id FROM kept_tombstones"))
        closed: dict[str, str] = dict(db.rows("SELECT place, until FROM kept_places"))
    with store.transaction():
        before = store.gate.tombstones()
        tombstones -= before
        known = store.gate.closed_places()
        # A project that was begun anew after its purge is only in copies that know of that purge.
        closed = {place: until for place, until in closed.items() if until > known.get(place, "")}
        projects = [
            project
            for project in store.projects.all()
            if f"{PROJECT}{project.id}" in tombstones or closed.keys() & places(store.gate.aliases_of(project))
        ]
        if tombstones or closed:
            store.gate.close_places(closed.items())
            delete_from_memory(store, [*tombstones, *(f"{PROJECT}{project.id}" for project in projects)], projects)
            Turns(store.db).drop_purged()
            Turns(store.db).drop_deleted_words()
        store.gate.add_pauses(
            [
                Pause(project.id, began, ended)
                for project_id, began, ended, name, aliases in pauses
                for project in _projects_for(store, project_id, name, json.loads(aliases))
            ]
        )
    return store.gate.tombstones() - before


def _projects_for(store: Store, project_id: str, name: str, aliases: list[str]) -> list[Project]:
    """Return the projects that stand, in this copy, for one of another. It is made if there is none."""
    own = {alias for alias in aliases if not alias.startswith("root:")}
    found = [
        project
        for project in (store.projects.get(GLOBAL), *store.projects.all())
        if project.id == project_id or own.intersection(store.projects.aliases(project.id))
    ]
    if not found:
        found = [store.projects.create(name, project_id)]
    # The copy may be older than a second clone, or a move.
    taken = {alias for project in found for alias in store.projects.aliases(project.id)}
    for alias in set(aliases) - taken:
        store.projects.add_alias(found[0].id, alias)
    return found


def _open(home: Home) -> Database:
    return Database(home, home.root / "exclusions.db", _SCHEMA, durable=True, disposable=True)
