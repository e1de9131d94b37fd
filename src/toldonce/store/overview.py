"""Reads across many entries, for the web UI: the map, the list of entries, and what waits for review.

In every function, a `project` of None means all projects.
"""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from toldonce.model.entry import GLOBAL, Entry
from toldonce.store.links import MAY_BE_DOUBTED
from toldonce.store.sqlite.database import Locked, Row
from toldonce.store.store import Store

_MOST_BRIDGED = 500
_MOST_CHAIN_STEPS = 500
_IN_LIST = "IN (SELECT value FROM json_each(?1))"  # the first parameter is a JSON list


class MapRows(NamedTuple):
    """Plain rows, as whole entries would be too slow by the ten thousand. Times are in Unix seconds."""

    entries: list[Row]  # id, project, name, kind, status, layer, created, may be stale; oldest first
    links: list[Row]  # source, target, type, weight, created, removed; strongest first
    versions: list[Row]  # entry, recorded, kind, status; oldest first, and only of entries that were changed


def map_rows(store: Store, ids: Sequence[str], most_links: int) -> MapRows:
    """Return what the map draws of these entries, with the links among them."""
    entries = f"""
        SELECT id, project, name, kind, status, layer, unixepoch(created),
               stale IS NOT NULL OR {MAY_BE_DOUBTED} AND id IN (SELECT entry FROM doubts)
        FROM entries WHERE id {_IN_LIST} ORDER BY number"""
    # The plus keeps SQLite from looking up every pair of source and target.
    links = f"""
        SELECT source, target, type, weight, unixepoch(created), unixepoch(removed)
        FROM links WHERE source {_IN_LIST} AND +target {_IN_LIST} ORDER BY weight DESC, created LIMIT ?2"""
    versions = f"""
        SELECT v.entry, unixepoch(v.recorded), v.content ->> 'kind', coalesce(v.content ->> 'status', 'active')
        FROM entries e JOIN versions v ON v.entry = e.id WHERE e.id {_IN_LIST}
        AND EXISTS (SELECT 1 FROM versions later WHERE later.entry = e.id AND later.version > 1)
        ORDER BY v.version, v.recorded"""
    db, chosen = store.db, json.dumps(ids)
    return MapRows(db.rows(entries, chosen), db.rows(links, chosen, most_links), db.rows(versions, chosen))


def most_prominent_ids(store: Store, project: str | None, limit: int) -> list[str]:
    """Return the ids of the entries most worth drawing. Projects take turns, so a large one crowds out no other."""
    sql = """
        SELECT id FROM (
            SELECT id, number, row_number() OVER (
                PARTITION BY project
                ORDER BY status = 'active' DESC, pinned DESC, kind = 'chain' DESC,
                         instr('cold warm hot core', layer) DESC, number DESC
            ) AS place FROM entries WHERE ?1 IS NULL OR project = ?1
        ) ORDER BY place, number LIMIT ?2"""
    return store.db.column(sql, project, limit)


def bridged_ids(store: Store, project: str) -> list[str]:
    """Return the ids of other projects' entries that are linked with one of this project."""
    sql = """
        SELECT DISTINCT iif(a.project = ?1, b.id, a.id)
        FROM links l JOIN entries a ON a.id = l.source JOIN entries b ON b.id = l.target
        WHERE a.project != b.project AND ?1 IN (a.project, b.project) AND l.removed IS NULL LIMIT ?2"""
    return store.db.column(sql, project, _MOST_BRIDGED)


def chain_step_ids(store: Store, project: str | None) -> list[str]:
    """Return the ids of the steps of the newest active chains."""
    sql = """
        SELECT step.value FROM entries e JOIN versions v ON v.id = e.head, json_each(v.content, '$.step_ids') step
        WHERE e.project IN (SELECT id FROM projects WHERE ?1 IS NULL OR id = ?1)
        AND e.kind = 'chain' AND e.status = 'active' ORDER BY e.number DESC LIMIT ?2"""
    return store.db.column(sql, project, _MOST_CHAIN_STEPS)


def has_entries(store: Store, project: str | None) -> bool:
    return bool(store.db.value("SELECT 1 FROM entries WHERE ?1 IS NULL OR project = ?1 LIMIT 1", project))


def newest(store: Store, project: str | None, kinds: Sequence[str], limit: int, at: str | None = None) -> list[Entry]:
    """Return the active entries of these kinds that were added last, now or as they stood at a time."""
    then = f"""created <= ?4 AND (
        SELECT content ->> 'kind' {_IN_LIST} AND ifnull(content ->> 'status', 'active') = 'active' FROM versions
        WHERE entry = entries.id AND recorded <= ?4 ORDER BY version DESC, recorded DESC LIMIT 1)"""
    now = f"?4 IS NULL AND kind {_IN_LIST} AND status = 'active'"
    sql = f"SELECT id FROM entries WHERE (?2 IS NULL OR project = ?2) AND {then if at else now} ORDER BY number DESC"
    return as_of(store, store.db.column(f"{sql} LIMIT ?3", json.dumps(kinds), project, limit, at), at)


def as_of(store: Store, ids: Iterable[str], at: str | None) -> list[Entry]:
    """Return the entries as they are, or as they stood at a time. Those that did not exist are left out."""
    entries = store.entries.many(ids)
    return [then for entry in entries if (then := store.entries.as_of(entry, at))] if at else entries


def changed_since(store: Store, projects: Sequence[str] | None, at: str) -> list[str]:
    """Return the ids of the entries that existed at that time and have a later version."""
    sql = f"""
        SELECT id FROM entries WHERE (?1 IS NULL OR project {_IN_LIST}) AND created <= ?2
        AND EXISTS (SELECT 1 FROM versions WHERE entry = entries.id AND recorded > ?2) ORDER BY number DESC"""
    return store.db.column(sql, projects and json.dumps(projects), at)


def with_name_containing(
    store: Store, project: str | None, part: str, limit: int, at: str | None = None
) -> list[Entry]:
    """Return entries of any status whose name holds `part`, the shortest name first."""
    sql = """
        SELECT id FROM entries WHERE instr(name, ?1) AND (?2 IS NULL OR project = ?2) AND created <= ifnull(?4, created)
        ORDER BY length(name) LIMIT ?3"""
    return as_of(store, store.db.column(sql, part, project, limit, at), at)


def page_of_entries(
    store: Store, project: str | None, *, kind: str | None, status: str, limit: int, offset: int
) -> list[Entry]:
    """Return the project's entries and the global ones, the latest change first. Episodes come only by their kind."""
    sql = """
        SELECT id FROM entries
        WHERE (?1 IS NULL OR project IN (?1, ?2)) AND iif(?3 IS NULL, kind != 'episode', kind = ?3) AND status = ?4
        ORDER BY updated DESC, number DESC LIMIT ?5 OFFSET ?6"""
    return store.entries.many(store.db.column(sql, project, GLOBAL, kind, status, limit, offset))


def ids_in_doubt(store: Store) -> set[str]:
    return set(store.db.column(f"SELECT id FROM doubts CROSS JOIN entries ON id = entry WHERE {MAY_BE_DOUBTED}"))


def waiting_for_review(store: Store, project: str | None, limit: int) -> list[Entry]:
    """Return candidates, and active entries that are stale, in doubt or not accepted. Global ones count too."""
    sql = f"""
        SELECT id FROM entries WHERE (?1 IS NULL OR project IN (?1, ?2)) AND (
            status = 'candidate'
            OR status = 'active' AND (stale IS NOT NULL OR NOT accepted)
            OR {MAY_BE_DOUBTED} AND id IN (SELECT entry FROM doubts)
        ) LIMIT ?3"""
    return store.entries.many(store.db.column(sql, project, GLOBAL, limit))


def last_written_project(store: Store) -> str | None:
    """Return the id of the project that an entry was last added to, other than the global one."""
    sql = "SELECT project FROM entries WHERE project != ? ORDER BY number DESC LIMIT 1"
    project: str | None = store.db.value(sql, GLOBAL)
    return project


def give_sessions_their_projects(store: Store) -> None:
    """Put each session that ended before its folder had a project under that project, if it has one now."""
    sessions = store.sessions.db
    for folder in sessions.column("SELECT DISTINCT folder FROM sessions WHERE project IS NULL AND folder != ''"):
        if project := store.projects.find(folder):
            with suppress(Locked):  # the next look does it
                sessions.run("UPDATE sessions SET project = ? WHERE project IS NULL AND folder = ?", project.id, folder)
