"""The task board."""

from dataclasses import replace

from toldonce.api import dispatch
from toldonce.api.registry import Operations
from toldonce.model.entry import GLOBAL
from toldonce.web.pages.actions import written
from toldonce.web.request import Done, Page, PageRequest

_MOST_TASKS = {"open": 200, "doing": 200, "done": 20}


def board_page(request: PageRequest) -> Page:
    board = dispatch.invoke(request.caller, Operations.board, {"all_projects": not request.project})
    columns = {"open": board.open, "doing": board.doing, "done": board.done}
    return Page("board.html", {"columns": columns, "most": _MOST_TASKS, "blocked": board.blocked})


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
