"""The task board."""

from typing import Any

from toldonce.model.entry import GLOBAL
from toldonce.operations import registry, writing
from toldonce.operations.board import board
from toldonce.web.asking import Asked, Done, Page

_MOST_CARDS = {"open": 200, "doing": 200, "done": 20}


def page(asked: Asked) -> Page:
    columns: dict[str, Any] = vars(board(asked.caller, all_projects=not asked.project))
    return Page("board.html", {"columns": columns, "most": _MOST_CARDS})


def add(asked: Asked) -> Done:
    task = writing.remember(asked.caller_in(asked["into"] or GLOBAL), "task", asked["text"], due=asked["due"] or None)
    return Done(asked.url("board"), f"Added [{task.entry.name}].")


def move(asked: Asked) -> Done:
    task = asked.entry
    registry.invoke(asked.caller_in(task.project), registry.find("resolve"), {"name": task.id, "outcome": asked["to"]})
    return Done(f"{asked.url('board')}#task-{task.id}", f"[{task.name}] is now {asked['to']}.")
