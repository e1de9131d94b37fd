"""The map: its page, its data and its search. The drawing is done by static/map.js."""

from pathlib import Path
from typing import Any

from toldonce.model.entry import GLOBAL, WRITTEN_KINDS
from toldonce.store import overview
from toldonce.web.pages import finding
from toldonce.web.request import Page, PageRequest
from toldonce.web.symbols import SHAPES, STROKES

MOST_STARS = 20_000
MOST_LINKS = 30_000
LIBRARIES = ("graphology.umd.min.js", "sigma.min.js")
VENDOR = Path(__file__).parent.parent / "static" / "vendor"
_MOST_CHAINS = 50
_MOST_NEWEST = 8
_MOST_FOUND_BY_NAME = 8
_MOST_FOUND_BY_MEANING = 30
_KINDS_IN_NEWEST = (*(kind for kind in WRITTEN_KINDS if kind != "chain"), "lesson")


def map_page(request: PageRequest) -> Page:
    values = {
        "is_empty": not overview.has_entries(request.store, request.project_id),
        "libraries": LIBRARIES,
        "missing": [name for name in LIBRARIES if not (VENDOR / name).is_file()],
    }
    return Page("map.html", values | overview_panel(request).values)


def overview_panel(request: PageRequest) -> Page:
    """Return the chains and the newest entries, now or as they stood."""
    store, project, at = request.store, request.project_id, request.at
    chains = overview.newest(store, project, ["chain"], _MOST_CHAINS, at)
    heads = store.entries.heads_of(step for chain in chains for step in chain.step_ids)
    steps = {step for step, head in heads.items() if not at or head.created <= at}
    values = {
        "chains": [(chain, [step for step in chain.step_ids if step in steps]) for chain in chains],
        "newest": overview.newest(store, project, _KINDS_IN_NEWEST, _MOST_NEWEST, at),
    }
    return Page("map_overview.html", values)


def map_data(request: PageRequest) -> dict[str, Any]:
    """Return the rows that static/data.js reads. Links and versions name a star by its position."""
    store, project = request.store, request.project_id
    prominent = overview.most_prominent_ids(store, project, MOST_STARS)
    total = store.entries.count([project] if project else None, statuses=None)
    bridged = overview.bridged_ids(store, project) if project else []
    ids = [*prominent, *bridged, *overview.chain_step_ids(store, project), request["entry"]]
    rows = overview.map_rows(store, ids, MOST_LINKS)
    positions = {row[0]: position for position, row in enumerate(rows.entries)}
    return {
        "projects": {project.id: project.name for project in store.projects.all()} | {GLOBAL: GLOBAL},
        "stars": rows.entries,
        "links": [
            (positions[source], positions[target], *rest)
            for source, target, *rest in rows.links
            if source in positions and target in positions
        ],
        "versions": [(positions[entry], *rest) for entry, *rest in rows.versions if entry in positions],
        "leftOut": total - len(prominent),
        "shapes": {
            kind: (shape.points, shape.notch, int(shape.turned), shape.radius) for kind, shape in SHAPES.items()
        },
        "strokes": {link_type: stroke._asdict() for link_type, stroke in STROKES.items()},
    }


def search(request: PageRequest) -> Page:
    """Find entries by name, also retired ones, and then by meaning. It reaches those that are not drawn."""
    query, at = request["q"].strip(), request.at
    if at:
        hits = finding.find_as_of(request, query, at, _MOST_FOUND_BY_MEANING)
    else:
        hits = finding.find(request, query, finding.CURRENT, _MOST_FOUND_BY_MEANING)
    part = "-".join(query.lower().split())
    named = overview.with_name_containing(request.store, request.project_id, part, _MOST_FOUND_BY_NAME, at)
    return Page("map_results.html", {"found": list({entry.id: entry for entry in [*named, *hits]}.values())})
