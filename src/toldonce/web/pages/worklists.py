"""What waits for a person: the task board, and the review of proposals, contradictions and stale entries."""

from toldonce.api import dispatch
from toldonce.api.registry import Operations
from toldonce.errors import BadInput
from toldonce.model.entry import GLOBAL
from toldonce.store import overview
from toldonce.web.request import Page, PageRequest, Redirect

_MOST_TASKS = {"open": 200, "doing": 200, "done": 20}
_MOST_IN_REVIEW = 50
_DECISIONS = {
    "accept": Operations.accept_proposal,
    "reject": Operations.reject_proposal,
    "undo": Operations.undo_proposal,
}


def board_page(request: PageRequest) -> Page:
    board = dispatch.invoke(request.caller, Operations.board, {"all_projects": not request.project})
    columns = {"open": board.open, "doing": board.doing, "done": board.done}
    return Page("board.html", {"columns": columns, "most": _MOST_TASKS})


def add_task(request: PageRequest) -> Redirect:
    arguments = {"kind": "task", "text": request["text"], "due": request["due"] or None}
    task = dispatch.invoke(request.caller_in(request["into"] or GLOBAL), Operations.remember, arguments).entry
    return Redirect(request.url("board"), f"Added [{task.name}].")


def move_task(request: PageRequest) -> Redirect:
    task = request.entry
    dispatch.invoke(request.entry_caller, Operations.resolve, {"name": task.id, "outcome": request["to"]})
    return Redirect(f"{request.url('board')}#task-{task.id}", f"[{task.name}] is now {request['to']}.")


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
    contradictions = store.links.open_contradictions([*projects, GLOBAL], _MOST_IN_REVIEW)
    values = {
        "open": [proposal for proposal in proposals if proposal.status == "open"],
        "decided": [proposal for proposal in reversed(proposals) if proposal.status != "open"][:_MOST_IN_REVIEW],
        "waiting": overview.waiting_for_review(store, request.project_id, _MOST_IN_REVIEW),
        "contradictions": [store.entries.many([link.source, link.target]) for link in contradictions],
        "most": _MOST_IN_REVIEW,
    }
    return Page("review.html", values)


def decide_proposal(request: PageRequest) -> Redirect:
    if request["decision"] not in _DECISIONS:
        raise BadInput(f"A decision is one of: {', '.join(_DECISIONS)}.")
    decided = dispatch.invoke(request.caller, _DECISIONS[request["decision"]], {"number": request.number("number")})
    return Redirect(request.url("review"), decided.render())
