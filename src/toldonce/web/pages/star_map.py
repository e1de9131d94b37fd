"""The star map. Its data comes from queries of its own: whole entries would be too slow by the ten thousand."""

import json
from pathlib import Path
from typing import Any

from toldonce.entries.recall import recall
from toldonce.model.entry import GLOBAL
from toldonce.store.store import Store
from toldonce.web.request import Page, PageRequest
from toldonce.web.symbols import SIGNS, STROKES

MOST_STARS = 20_000
MOST_LINKS = 30_000
LIBRARIES = ("graphology.umd.min.js", "sigma.min.js")
VENDOR = Path(__file__).parent.parent / "static" / "vendor"
_LISTED = 8
_MOST_FOUND = 30

_SECONDS = "unixepoch({})".format
_CHOSEN = "IN (SELECT value FROM json_each(?1))"
# Each project's brightest come before any project's next, so that a large one does not put out the small ones.
_BRIGHTEST = """
    SELECT id FROM (
        SELECT id, number, row_number() OVER (
            PARTITION BY project
            ORDER BY status = 'active' DESC, pinned DESC, kind = 'chain' DESC, instr('cold warm hot core', layer) DESC,
                     number DESC
        ) AS place FROM entries WHERE ?1 IS NULL OR project = ?1
    ) ORDER BY place, number LIMIT ?2
"""
_BRIDGED = """
    SELECT DISTINCT iif(a.project = ?1, b.id, a.id)
    FROM links l JOIN entries a ON a.id = l.source JOIN entries b ON b.id = l.target
    WHERE a.project != b.project AND ?1 IN (a.project, b.project) AND l.removed IS NULL LIMIT 500
"""
_STARS = f"""
    SELECT id, project, name, kind, status, layer, {_SECONDS("created")}, stale IS NOT NULL
    FROM entries WHERE id {_CHOSEN} ORDER BY number
"""
_PASTS = f"""
    SELECT v.entry, {_SECONDS("v.recorded")}, v.content ->> 'kind', coalesce(v.content ->> 'status', 'active')
    FROM entries e JOIN versions v ON v.entry = e.id WHERE e.id {_CHOSEN} AND e.updated != e.created
    ORDER BY v.version, v.recorded
"""
_LINKS = f"""
    SELECT source, target, type, weight, {_SECONDS("created")}, {_SECONDS("removed")}
    FROM links WHERE source {_CHOSEN} AND +target {_CHOSEN} ORDER BY weight DESC, created LIMIT ?2
"""


def page(request: PageRequest) -> Page:
    entries, project = request.store.entries, request.project_id
    latest = """e.number IN (SELECT number FROM entries e WHERE (?1 IS NULL OR project = ?1) AND status = 'active'
                             AND {} ORDER BY number DESC LIMIT ?2) ORDER BY e.number DESC"""
    values = {
        "is_empty": not entries.where("?1 IS NULL OR e.project = ?1 LIMIT 1", project),
        "chains": entries.where(latest.format("e.kind = 'chain'"), project, 50),
        "newest": entries.where(
            latest.format("e.kind NOT IN ('chain', 'episode', 'correction', 'failure')"), project, _LISTED
        ),
        "libraries": LIBRARIES,
        "missing": [name for name in LIBRARIES if not (VENDOR / name).is_file()],
    }
    return Page("map.html", values)


def stars(request: PageRequest) -> dict[str, Any]:
    """Rows as lists, in the order that static/sky.js names. Links and pasts name a star by its position."""
    db, project = request.store.db, request.project_id
    ids = db.column(_BRIGHTEST, project, MOST_STARS)
    total = db.value("SELECT count(*) FROM entries WHERE ?1 IS NULL OR project = ?1", project)
    left_out = total - len(ids)
    ids += db.column(_BRIDGED, project) if project else []
    chosen = json.dumps([*ids, *_steps_of_chains(request.store, project), request["entry"]])
    rows = db.rows(_STARS, chosen)
    place = {row[0]: position for position, row in enumerate(rows)}
    links = [row for row in db.rows(_LINKS, chosen, MOST_LINKS) if row[0] in place and row[1] in place]
    return {
        "projects": {each.id: each.name for each in request.store.projects.all()} | {GLOBAL: GLOBAL},
        "stars": rows,
        "links": [(place[source], place[target], *rest) for source, target, *rest in links],
        "pasts": [(place[entry], *rest) for entry, *rest in db.rows(_PASTS, chosen) if entry in place],
        "leftOut": left_out,
        "signs": {kind: (sign.points, sign.notch, int(sign.turned), sign.radius) for kind, sign in SIGNS.items()},
        "strokes": {name: stroke._asdict() for name, stroke in STROKES.items()},
    }


def search(request: PageRequest) -> Page:
    """By name, also among retired entries, and then by meaning. It reaches the entries that are not drawn."""
    query, project = request["q"].strip(), request.project_id
    hits = recall(request.caller, query, k=_MOST_FOUND, all_projects=not project).hits
    by_name = "instr(e.name, ?1) AND (?2 IS NULL OR e.project = ?2) ORDER BY length(e.name) LIMIT ?3"
    named = request.store.entries.where(by_name, "-".join(query.lower().split()), project, _LISTED)
    found = {each.id: each for each in [*named, *hits] if each.kind != "turn"}
    return Page("found.html", {"found": list(found.values())})


def _steps_of_chains(store: Store, project: str | None) -> list[str]:
    return store.db.column(
        """SELECT step.value FROM entries e JOIN versions v ON v.id = e.head, json_each(v.content, '$.step_ids') step
           WHERE e.project IN (SELECT id FROM projects WHERE ?1 IS NULL OR id = ?1) AND e.kind = 'chain'
           AND e.status = 'active' ORDER BY e.number DESC LIMIT 500""",
        project,
    )
