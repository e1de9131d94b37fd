"""The nightly review's proposals, and the entries that wait for a person."""

from toldonce.errors import BadInput
from toldonce.model.entry import GLOBAL
from toldonce.operations import reviewing
from toldonce.web.asking import Asked, Done, Page

_DECISIONS = {"accept": reviewing.accept_proposal, "reject": reviewing.reject_proposal, "undo": reviewing.undo_proposal}
_MOST_SHOWN = 50


def page(asked: Asked) -> Page:
    store = asked.store
    projects = [asked.project.id] if asked.project else [each.id for each in store.projects.all()]
    found = {
        proposal.number: proposal
        for project in projects or [GLOBAL]
        for proposal in reviewing.review(asked.caller_in(project), all=True).proposals
    }
    proposals = [found[number] for number in sorted(found)]
    waiting = """(?1 IS NULL OR e.project IN (?1, 'global')) AND (e.status = 'candidate' OR e.status = 'active'
                 AND (e.stale IS NOT NULL OR NOT e.accepted OR e.id IN (SELECT entry FROM doubts))) LIMIT ?2"""
    contradictions = store.links.open_contradictions([*projects, GLOBAL], _MOST_SHOWN)
    values = {
        "open": [each for each in proposals if each.status == "open"],
        "decided": [each for each in proposals[::-1] if each.status != "open"][:_MOST_SHOWN],
        "waiting": store.entries.where(waiting, asked.project_id, _MOST_SHOWN),
        "contradictions": [store.entries.many([link.source, link.target]) for link in contradictions],
        "most": _MOST_SHOWN,
    }
    return Page("review.html", values)


def decide(asked: Asked) -> Done:
    if asked["decision"] not in _DECISIONS:
        raise BadInput(f"A decision is one of: {', '.join(_DECISIONS)}.")
    return Done(asked.url("review"), _DECISIONS[asked["decision"]](asked.caller, asked.number("number")).render())
