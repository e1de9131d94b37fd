"""The nightly review's proposals, and the entries that wait for a person."""

from toldonce.errors import BadInput
from toldonce.model.entry import GLOBAL
from toldonce.upkeep import operations as reviewing
from toldonce.web.request import Done, Page, PageRequest

_DECISIONS = {"accept": reviewing.accept_proposal, "reject": reviewing.reject_proposal, "undo": reviewing.undo_proposal}
_MOST_SHOWN = 50


def page(request: PageRequest) -> Page:
    store = request.store
    projects = [request.project.id] if request.project else [each.id for each in store.projects.all()]
    found = {
        proposal.number: proposal
        for project in projects or [GLOBAL]
        for proposal in reviewing.review(request.caller_in(project), all=True).proposals
    }
    proposals = [found[number] for number in sorted(found)]
    waiting = """(?1 IS NULL OR e.project IN (?1, 'global')) AND (e.status = 'candidate' OR e.status = 'active'
                 AND (e.stale IS NOT NULL OR NOT e.accepted OR e.id IN (SELECT entry FROM doubts))) LIMIT ?2"""
    contradictions = store.links.open_contradictions([*projects, GLOBAL], _MOST_SHOWN)
    values = {
        "open": [each for each in proposals if each.status == "open"],
        "decided": [each for each in proposals[::-1] if each.status != "open"][:_MOST_SHOWN],
        "waiting": store.entries.where(waiting, request.project_id, _MOST_SHOWN),
        "contradictions": [store.entries.many([link.source, link.target]) for link in contradictions],
        "most": _MOST_SHOWN,
    }
    return Page("review.html", values)


def decide(request: PageRequest) -> Done:
    if request["decision"] not in _DECISIONS:
        raise BadInput(f"A decision is one of: {', '.join(_DECISIONS)}.")
    return Done(
        request.url("review"), _DECISIONS[request["decision"]](request.caller, request.number("number")).render()
    )
