"""The list of entries, one entry's page, and its preview on the map."""

from collections import defaultdict
from typing import get_args

from toldonce.api import dispatch
from toldonce.api.registry import Operations
from toldonce.entries.read import EntryDetail
from toldonce.errors import BadInput
from toldonce.history.breaches import breaches_of
from toldonce.model.entry import GLOBAL, RECORDED_KINDS, WRITTEN_KINDS, Entry, Status, Verdict
from toldonce.share import choices
from toldonce.store import overview
from toldonce.store.undo import revert
from toldonce.web.pages import finding, undoing
from toldonce.web.pages.arrival import when_it_arrives
from toldonce.web.pages.differences import revisions
from toldonce.web.pages.trying import attempt
from toldonce.web.request import Page, PageRequest
from toldonce.web.symbols import STROKES

PAGE_SIZE = 50
_MOST_RETIRED = 10
_MOST_VERSIONS = 50
_MOST_RELATED = 60
_MOST_EPISODES = 3
_MOST_BREACHES = 20
_MOST_SUCCESSORS = 200
_KINDS = (*WRITTEN_KINDS, *(kind for kind in RECORDED_KINDS if kind != "turn"))


def list_page(request: PageRequest) -> Page:
    query, kind, status = request["q"].strip(), request["kind"] or None, request["status"] or "active"
    page = max(request.number("page"), 1)
    if kind not in (None, *_KINDS) or status not in get_args(Status):
        raise BadInput("There is no such kind or status.")
    retired, turns = [], []
    if not query:
        offset = (page - 1) * PAGE_SIZE
        found = overview.page_of_entries(
            request.store, request.project_id, kind=kind, status=status, limit=PAGE_SIZE + 1, offset=offset
        )
    elif status != "active":
        found = finding.find(request, query, [status], PAGE_SIZE, kind)
    else:
        found = finding.find(request, query, finding.CURRENT, PAGE_SIZE, kind)
        retired = finding.find(request, query, finding.RETIRED, _MOST_RETIRED, kind)
        arguments = {"query": query, "k": PAGE_SIZE, "all_projects": not request.project}
        hits = [] if kind else dispatch.invoke(request.caller, Operations.recall, arguments).hits
        turns = [hit for hit in hits if hit.kind == "turn"]
    values = {"found": found[:PAGE_SIZE], "retired": retired, "turns": turns, "has_more": len(found) > PAGE_SIZE}
    return Page("entries.html", values | {"page": page, "kinds": _KINDS, "statuses": get_args(Status)})


def preview(request: PageRequest) -> Page:
    """Return what the map shows of an entry in its side panel."""
    if not overview.as_of(request.store, [request["id"]], request.at):
        return Page("preview_missing.html")
    reading = _read(request)
    values = {"entry": reading.entry, "reading": reading, "related": _related(request, reading)}
    return Page("preview.html", values | {"steps": overview.as_of(request.store, reading.entry.step_ids, request.at)})


def entry_page(request: PageRequest) -> Page:
    store, reading = request.store, _read(request)
    entry = reading.entry
    linked = {link.id for link in reading.links}
    resting = [] if request.at else [other for other in store.links.resting_on(entry.id) if other not in linked]
    log = dispatch.invoke(request.entry_caller, Operations.log, {"n": _MOST_RELATED, "name": entry.id})
    values = {
        "entry": entry,
        "reading": reading,
        "related": _related(request, reading),
        "resting": store.entries.many(resting[:_MOST_RELATED]),
        "revisions": revisions(reading.history, _MOST_VERSIONS),
        "deliveries": log.deliveries[::-1],
        "breaches": breaches_of(store).select(entry=entry.id, limit=_MOST_BREACHES)[::-1],
        "attempt": attempt(request, entry),
        "arrival": [] if request.at else when_it_arrives(request, entry),
        "offers": [] if request.at else undoing.offers(store, entry),
        "way_back": revert.way_back(store, entry),
        "can_share": entry.scope == "project" and not choices.why_not_shareable(store, entry, entry.project),
        "is_shared": choices.is_chosen(store, entry),
        "is_written": entry.kind in WRITTEN_KINDS,
        "successors": _successors(request, entry),
        "removable": [link for link in reading.links if link.type != "replaces"][:_MOST_RELATED],
        "verdicts": get_args(Verdict),
    }
    return Page("entry.html", values)


def _successors(request: PageRequest, entry: Entry) -> list[Entry]:
    """Return the entries that may stand in its place: written ones, and first those of its own kind."""
    newest = request.store.entries.select([entry.project, GLOBAL], kinds=WRITTEN_KINDS, limit=_MOST_SUCCESSORS)
    return sorted((other for other in newest if other.id != entry.id), key=lambda other: other.kind != entry.kind)


def _read(request: PageRequest) -> EntryDetail:
    arguments = {"name": request.entry.id, "at": request.at}
    return dispatch.invoke(request.entry_caller, Operations.read, arguments)


def _related(request: PageRequest, reading: EntryDetail) -> dict[str, list[Entry]]:
    """Return the linked entries by what the link says. Contradictions come first, and the latest episodes last."""
    links = sorted(reading.links, key=lambda link: (link.type != "contradicts", link.direction == "in"))
    others = {other.id: other for other in overview.as_of(request.store, (link.id for link in links), request.at)}
    groups, episodes = defaultdict(list), []
    for link in (link for link in links if link.id in others):
        if others[link.id].kind == "episode":
            episodes.append(others[link.id])
        elif not (link.type == "part_of" and link.id in reading.entry.step_ids):
            stroke = STROKES[link.type]
            groups[stroke.forwards if link.direction == "out" else stroke.backwards].append(others[link.id])
    groups["work that it bore on"] = episodes[::-1][:_MOST_EPISODES]
    return {title: entries[:_MOST_RELATED] for title, entries in groups.items() if entries}
