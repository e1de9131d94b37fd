"""What waits for a person: the task board, and the review of proposals, contradictions and stale entries."""

from dataclasses import replace

from toldonce.api import dispatch
from toldonce.api.operation import AnyOperation
from toldonce.api.registry import Operations
from toldonce.entries.write_replies import Written
from toldonce.errors import BadInput, Conflict
from toldonce.model.entry import GLOBAL
from toldonce.store import overview
from toldonce.web.pages.actions import written
from toldonce.web.request import Done, Page, PageRequest, Undo

_MOST_TASKS = {"open": 200, "doing": 200, "done": 20}
_MOST_IN_REVIEW = 50
_DECISIONS: dict[str, AnyOperation] = {
    "accept": Operations.accept_proposal,
    "tell": Operations.accept_proposal,
    "reject": Operations.reject_proposal,
    "undo": Operations.undo_proposal,
}


def board_page(request: PageRequest) -> Page:
    board = dispatch.invoke(request.caller, Operations.board, {"all_projects": not request.project})
    columns = {"open": board.open, "doing": board.doing, "done": board.done}
    return Page("board.html", {"columns": columns, "most": _MOST_TASKS})


def add_task(request: PageRequest) -> Done:
    arguments = {"kind": "task", "text": request["text"], "due": request["due"] or None}
    added = dispatch.invoke(request.caller_in(request["into"] or GLOBAL), Operations.remember, arguments)
    done = written(request, added, f"Added [{added.entry.name}].", "board")
    return replace(done, url=request.url("board", into=request["into"]))


def move_task(request: PageRequest) -> Done:
    task = request.entry
    moved = dispatch.invoke(request.entry_caller, Operations.resolve, {"name": task.id, "outcome": request["to"]})
    done = written(request, moved, f"[{task.name}] is now {request['to']}.", "board")
    return replace(done, url=f"{request.url('board', into=request['into'])}#task-{task.id}")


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
        "contradictions": [(link.id, store.entries.many([link.source, link.target])) for link in contradictions],
        "most": _MOST_IN_REVIEW,
    }
    return Page("review.html", values)


def decide_proposal(request: PageRequest) -> Done:
    decision, number = request["decision"], request.number("number")
    if decision not in _DECISIONS:
        raise BadInput(f"A decision is one of: {', '.join(_DECISIONS)}.")
    arguments = {"number": number} | ({"only_tell": True} if decision == "tell" else {})
    decided = dispatch.invoke(request.caller, _DECISIONS[decision], arguments)
    undo = None if decision == "undo" else Undo(f"review/{number}", {"decision": "undo"})
    return Done(request.url("review"), decided.render(), undo)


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
