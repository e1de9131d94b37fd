"""The list of entries, and one entry's page."""

from collections import defaultdict
from typing import Any, get_args

from toldonce.delivery.operations import log
from toldonce.entries.read import Reading, read
from toldonce.entries.recall import recall
from toldonce.errors import BadInput
from toldonce.model.entry import RECORDED_KINDS, WRITTEN_KINDS, Entry, Status
from toldonce.share import choices
from toldonce.web.differences import revisions
from toldonce.web.request import Page, PageRequest
from toldonce.web.symbols import STROKES

PAGE_SIZE = 50
_MOST_VERSIONS = 50
_MOST_RELATED = 60
_MOST_EPISODES = 3
_NEWEST_OTHERS = "e.project = ? AND e.id != ? AND +e.status = 'active' ORDER BY e.updated DESC LIMIT 200"
_KINDS = (*WRITTEN_KINDS, *(kind for kind in RECORDED_KINDS if kind != "turn"))


def listing(request: PageRequest) -> Page:
    kind: Any = request["kind"] or None
    status, page = request["status"] or "active", max(request.number("page"), 1)
    if kind not in (None, *_KINDS) or status not in get_args(Status):
        raise BadInput("There is no such kind or status.")
    found: list[Entry]
    if request["q"].strip() and status == "active":
        found = list(recall(request.caller, request["q"], PAGE_SIZE, kind, all_projects=not request.project).hits)
    else:
        found = request.store.entries.where(
            """e.number IN (SELECT number FROM entries e
                   WHERE (?1 IS NULL OR project IN (?1, 'global')) AND status = ?3
                   AND iif(?2 IS NULL, kind != 'episode', kind = ?2)
                   AND (?4 = '' OR instr(lower((SELECT content FROM versions WHERE id = head)), ?4))
                   ORDER BY updated DESC, number DESC LIMIT ?5 OFFSET ?6
               ) ORDER BY e.updated DESC, e.number DESC""",
            *(request.project_id, kind, status, request["q"].strip().lower()),
            *(PAGE_SIZE + 1, (page - 1) * PAGE_SIZE),
        )
    values = {"found": found[:PAGE_SIZE], "page": page, "goes_on": len(found) > PAGE_SIZE}
    return Page("entries.html", values | {"kinds": _KINDS, "statuses": get_args(Status)})


def card(request: PageRequest) -> Page:
    """What the map shows beside a star."""
    reading = _read(request)
    return Page("card.html", {"entry": reading.entry, "reading": reading, "related": _related(request, reading)})


def page(request: PageRequest) -> Page:
    store, reading = request.store, _read(request)
    entry = reading.entry
    caller = request.caller_in(entry.project)
    linked = {link.id for link in reading.links}
    resting = [each for each in store.links.resting_on(entry.id) if each not in linked]
    values = {
        "entry": entry,
        "reading": reading,
        "related": _related(request, reading),
        "resting": store.entries.many(resting[:_MOST_RELATED]),
        "revisions": revisions(reading.history, _MOST_VERSIONS),
        "deliveries": log(caller, n=_MOST_RELATED, name=entry.id).deliveries[::-1],
        "can_share": entry.scope == "project" and not choices.why_not(store, entry, entry.project),
        "is_shared": choices.is_chosen(store, entry),
        "is_written": entry.kind in WRITTEN_KINDS,
        "successors": store.entries.where(_NEWEST_OTHERS, entry.project, entry.id),
    }
    return Page("entry.html", values)


def _read(request: PageRequest) -> Reading:
    return read(request.caller_in(request.entry.project), request.entry.id, request["at"] or None)


def _related(request: PageRequest, reading: Reading) -> dict[str, list[Entry]]:
    """The linked entries under what the link says. Contradictions come first, and the latest episodes last."""
    links = sorted(reading.links, key=lambda link: (link.type != "contradicts", link.direction == "in"))
    others = {each.id: each for each in request.store.entries.many(link.id for link in links)}
    groups, episodes = defaultdict(list), []
    for link in links:
        if others[link.id].kind == "episode":
            episodes.append(others[link.id])
        elif not (link.type == "part_of" and link.id in reading.entry.step_ids):
            stroke = STROKES[link.type]
            groups[stroke.forwards if link.direction == "out" else stroke.backwards].append(others[link.id])
    groups["work that it bore on"] = episodes[::-1][:_MOST_EPISODES]
    return {title: entries[:_MOST_RELATED] for title, entries in groups.items() if entries}
