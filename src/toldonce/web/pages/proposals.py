"""Review: the proposals and the form that edits one, open contradictions, and stale entries."""

from typing import Any

from toldonce.api import dispatch
from toldonce.api.operation import AnyOperation
from toldonce.api.registry import Operations
from toldonce.entries.write_replies import Written
from toldonce.errors import BadInput, Conflict
from toldonce.model.entry import CUE_FIELDS, GLOBAL
from toldonce.store import overview
from toldonce.upkeep.review.listing import sections
from toldonce.upkeep.review.proposals import Proposal, Proposals
from toldonce.web.pages.actions import written
from toldonce.web.pages.check_rows import CheckRow, checks_in, rows_sent
from toldonce.web.pages.typed_lists import is_same_text, items_of
from toldonce.web.request import Done, Page, PageRequest, Undo

_MOST_IN_REVIEW = 50
_MOST_PROPOSALS = 100
_EDITED_TEXTS = ("text", "why", "how")
_DECISIONS: dict[str, AnyOperation] = {
    "accept": Operations.accept_proposal,
    "tell": Operations.accept_proposal,
    "reject": Operations.reject_proposal,
    "undo": Operations.undo_proposal,
}


def review_page(request: PageRequest) -> Page:
    store = request.store
    projects = [request.project.id] if request.project else [project.id for project in store.projects.all()]
    # Every project's review includes the proposals about global entries.
    by_number = {
        proposal.number: proposal
        for project in projects or [GLOBAL]
        for proposal in dispatch.invoke(request.caller_in(project), Operations.review, {"all": True}).proposals
    }
    proposals = [by_number[number] for number in sorted(by_number)]
    headed = sections([proposal for proposal in proposals if proposal.status == "open"])
    waiting = [proposal for _, group in headed for proposal in group]
    proposed = {proposal.entry.id for proposal in waiting if proposal.learned}
    to_look_at = overview.waiting_for_review(store, request.project_id, _MOST_IN_REVIEW + len(proposed))
    contradictions = store.links.open_contradictions([*projects, GLOBAL], _MOST_IN_REVIEW)
    values = {
        "sections": headed,
        "shown": [proposal.number for proposal in waiting[:_MOST_PROPOSALS]],
        "learned": [proposal.number for proposal in waiting[:_MOST_PROPOSALS] if proposal.learned],
        "more": len(waiting[_MOST_PROPOSALS:]),
        "decided": [proposal for proposal in reversed(proposals) if proposal.status != "open"][:_MOST_IN_REVIEW],
        "waiting": [entry for entry in to_look_at if entry.id not in proposed],
        "contradictions": [(link.id, store.entries.many([link.source, link.target])) for link in contradictions],
    }
    return Page("review.html", values)


def decide(request: PageRequest) -> Done:
    decision, number = request["decision"], request.number("number")
    if decision not in _DECISIONS:
        raise BadInput(f"A decision is one of: {', '.join(_DECISIONS)}.")
    arguments = {"number": number} | ({"only_tell": True} if decision == "tell" else {})
    decided = dispatch.invoke(request.caller, _DECISIONS[decision], arguments)
    if decision == "undo":
        said = "\n".join([f"Proposal {number} is open: {decided.proposal.summary}", *decided.notes])
        return Done(f"{request.url('review')}#proposal-{number}", said)
    following = f"#proposal-{after}" if (after := request.number("next")) else ""
    return Done(request.url("review") + following, decided.render(), Undo(f"review/{number}", {"decision": "undo"}))


def decide_all(request: PageRequest) -> Done:
    """Accept those that the page showed, and none that has come since; or take that back."""
    operation = Operations.undo_all if request["decision"] == "undo" else Operations.accept_all
    if not (numbers := request["numbers"].split()):
        raise BadInput("The form names no proposal. Open the page again.")
    decided = dispatch.invoke(request.caller, operation, {"only": numbers})
    accepted = " ".join(str(each.number) for each in reversed(decided.proposals) if each.status == "accepted")
    undo = Undo("review/all", {"decision": "undo", "numbers": accepted}) if accepted else None
    return Done(request.url("review"), "\n".join([decided.summary, *decided.notes]), undo)


def edit_form(request: PageRequest) -> Page:
    proposal = _learned(request)
    typed, rows = _as_typed(proposal), list(map(CheckRow.of, proposal.proposed.checks))
    if request.is_filled:
        typed, rows = {name: request[name] for name in typed}, rows_sent(request.values) or []
    return Page("proposal_form.html", {"proposal": proposal, "typed": typed, "rows": rows, "cues": CUE_FIELDS})


def edit(request: PageRequest) -> Done:
    proposal = _learned(request)
    entry, shown = proposal.proposed, _as_typed(proposal)
    given: dict[str, Any] = {"number": proposal.number, "pinned": bool(request["pinned"]), "arm": bool(request["arm"])}
    for name in (*_EDITED_TEXTS, *CUE_FIELDS):
        if name in request.values and not is_same_text(typed := request[name].replace("\r\n", "\n"), shown[name]):
            given[name] = items_of(name, typed, getattr(entry, name)) if name in CUE_FIELDS else typed
    if (rows := rows_sent(request.values)) is not None:
        given["checks"] = checks_in(rows)
    edited = dispatch.invoke(request.caller_in(request.default_project.id), Operations.edit_proposal, given)
    path = f"review/{proposal.number}"
    undo = Undo(path, {"decision": "undo"}, "Undo my edits") if edited.proposal.proposed != entry else None
    said = "\n".join([f"[{entry.name}] still waits for you to accept it.", *edited.notes])
    return Done(f"{request.url('review')}#proposal-{proposal.number}", said, undo)


def _learned(request: PageRequest) -> Proposal:
    proposal = Proposals(request.store).get_open(request.number("id"))
    if not proposal.learned:
        raise BadInput("This proposal has no text of its own to edit.")
    return proposal


def _as_typed(proposal: Proposal) -> dict[str, str]:
    entry = proposal.proposed
    texts = {name: getattr(entry, name) or "" for name in _EDITED_TEXTS} | {"pinned": "yes" * entry.pinned, "arm": ""}
    return texts | {name: "\n".join(getattr(entry, name)) for name in CUE_FIELDS}


def settle_contradiction(request: PageRequest) -> Done:
    """Keep one side, which replaces the other, or both."""
    store = request.store
    link = next((link for link in store.links.around(request["id"]) if link.id == request["link"]), None)
    if not link or link.type != "contradicts":
        raise Conflict("That contradiction has been settled meanwhile.")
    kept, other = request.entry, store.entries.get(link.target if link.source == request["id"] else link.source)
    if request["keep"] == "both":
        settled = Written(kept, change=store.lifecycle.settle_contradiction(link, author="person"))
        return written(request, settled, f"[{kept.name}] and [{other.name}] both hold.", "review")
    arguments = {"old": other.id, "new": kept.id, "reason": "they contradicted each other"}
    replaced = dispatch.invoke(request.caller_in(other.project), Operations.replace, arguments)
    return written(request, replaced, f"[{kept.name}] replaces [{other.name}].", "review")
