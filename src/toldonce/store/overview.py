"""Reads across many entries, for the web UI: the map, the list of entries, and what waits for review.

In every function, a `project` of None means all projects.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

from toldonce.model.entry import GLOBAL, Entry
from toldonce.store.sqlite.database import Row
from toldonce.store.store import Store

_MOST_BRIDGED = 500
_MOST_CHAIN_STEPS = 500
_IN_LIST = "IN (SELECT value FROM json_each(?1))"  # the first parameter is a JSON list


class MapRows(NamedTuple):
    """Plain rows, as whole entries would be too slow by the ten thousand. Times are in Unix seconds."""

    entries: list[Row]  # id, project, name, kind, status, layer, created, is stale; oldest first
    links: list[Row]  # source, target, type, weight, created, removed; strongest first
    versions: list[Row]  # entry, recorded, kind, status; oldest first, and only of entries that were changed


def map_rows(store: Store, ids: Sequence[str], most_links: int) -> MapRows:
    """Return what the map draws of these entries, with the links among them."""
    entries = f"""
        SELECT id, project, name, kind, status, layer, unixepoch(created), stale IS NOT NULL
        FROM entries WHERE id {_IN_LIST} ORDER BY number"""
    # The plus keeps SQLite from looking up every pair of source and target.
    links = f"""
        SELECT source, target, type, weight, unixepoch(created), unixepoch(removed)
        FROM links WHERE source {_IN_LIST} AND +target {_IN_LIST} ORDER BY weight DESC, created LIMIT ?2"""
    versions = f"""
        SELECT v.entry, unixepoch(v.recorded), v.content ->> 'kind', coalesce(v.content ->> 'status', 'active')
        FROM entries e JOIN versions v ON v.entry = e.id WHERE e.id {_IN_LIST} AND e.updated != e.created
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


def newest(store: Store, project: str | None, kinds: Sequence[str], limit: int) -> list[Entry]:
    """Return the active entries of these kinds that were added last."""
    sql = f"""
        SELECT id FROM entries WHERE kind {_IN_LIST} AND (?2 IS NULL OR project = ?2) AND status = 'active'
        ORDER BY number DESC LIMIT ?3"""
    return store.entries.many(store.db.column(sql, json.dumps(kinds), project, limit))


def with_name_containing(store: Store, project: str | None, part: str, limit: int) -> list[Entry]:
    """Return entries of any status whose name holds `part`, the shortest name first."""
    sql = "SELECT id FROM entries WHERE instr(name, ?1) AND (?2 IS NULL OR project = ?2) ORDER BY length(name) LIMIT ?3"
    return store.entries.many(store.db.column(sql, part, project, limit))


def page_of_entries(
    store: Store, project: str | None, *, kind: str | None, status: str, containing: str, limit: int, offset: int
) -> list[Entry]:
    """Return the project's entries and the global ones, the latest change first. Episodes come only by their kind.

    `containing` is looked for in every text of an entry, in any case.
    """
    # GLOB with a class for each letter, because LIKE and lower() know the case of ASCII letters alone.
    pattern = f"*{''.join(map(_glob_for_either_case, containing))}*" if containing else None
    sql = """
        SELECT id FROM entries
        WHERE (?1 IS NULL OR project IN (?1, ?2)) AND iif(?3 IS NULL, kind != 'episode', kind = ?3) AND status = ?4
        AND (?5 IS NULL OR EXISTS (
            SELECT 1 FROM versions v, json_tree(v.content) part WHERE v.id = head AND part.atom GLOB ?5
        ))
        ORDER BY updated DESC, number DESC LIMIT ?6 OFFSET ?7"""
    return store.entries.many(store.db.column(sql, project, GLOBAL, kind, status, pattern, limit, offset))


def _glob_for_either_case(character: str) -> str:
    cases = {case for case in (character, character.lower(), character.upper()) if len(case) == 1}
    return f"[{''.join(cases)}]" if len(cases) > 1 or character in "*?[" else character


def waiting_for_review(store: Store, project: str | None, limit: int) -> list[Entry]:
    """Return candidates, and active entries that are stale, in doubt or not accepted. Global ones count too."""
    sql = """
        SELECT id FROM entries WHERE (?1 IS NULL OR project IN (?1, ?2)) AND (
            status = 'candidate'
            OR status = 'active' AND (stale IS NOT NULL OR NOT accepted OR id IN (SELECT entry FROM doubts))
        ) LIMIT ?3"""
    return store.entries.many(store.db.column(sql, project, GLOBAL, limit))


def last_written_project(store: Store) -> str | None:
    """Return the id of the project that an entry was last added to, other than the global one."""
    sql = "SELECT project FROM entries WHERE project != ? ORDER BY number DESC LIMIT 1"
    project: str | None = store.db.value(sql, GLOBAL)
    return project
