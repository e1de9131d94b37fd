"""The task board."""

from typing import Any

from toldonce.api import dispatch
from toldonce.api.registry import Operations
from toldonce.entries import write
from toldonce.entries.board import board
from toldonce.model.entry import GLOBAL
from toldonce.web.request import Done, Page, PageRequest

_MOST_CARDS = {"open": 200, "doing": 200, "done": 20}


def page(request: PageRequest) -> Page:
    columns: dict[str, Any] = vars(board(request.caller, all_projects=not request.project))
    return Page("board.html", {"columns": columns, "most": _MOST_CARDS})


def add(request: PageRequest) -> Done:
    task = write.remember(
        request.caller_in(request["into"] or GLOBAL), "task", request["text"], due=request["due"] or None
    )
    return Done(request.url("board"), f"Added [{task.entry.name}].")


def move(request: PageRequest) -> Done:
    task = request.entry
    dispatch.invoke(request.caller_in(task.project), Operations.resolve, {"name": task.id, "outcome": request["to"]})
    return Done(f"{request.url('board')}#task-{task.id}", f"[{task.name}] is now {request['to']}.")
