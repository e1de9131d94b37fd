"""The task board."""

from dataclasses import dataclass

from toldonce.calls.caller import Caller
from toldonce.model import wording
from toldonce.model.entry import Entry
from toldonce.text.display import clip

_DONE_SHOWN = 15


@dataclass(frozen=True)
class Board:
    open: list[Entry]
    doing: list[Entry]
    done: list[Entry]

    def render(self) -> str:
        if not (self.open or self.doing or self.done):
            return 'No tasks. Add one with `toldonce remember task "TEXT" --due DATE`.'
        lines = []
        for title, tasks in (("Open", self.open), ("Doing", self.doing), ("Done", self.done)):
            shown = tasks[:_DONE_SHOWN] if title == "Done" else tasks
            lines += [f"{title} ({len(tasks)})", *(f"  {wording.label(task)} {clip(task.text, 90)}" for task in shown)]
        return "\n".join(lines)


def board(caller: Caller, all_projects: bool = False) -> Board:
    """Open, doing and done tasks. The overdue come first, and of the done the latest."""
    tasks = caller.store.entries.select(None if all_projects else caller.visible, kinds=["task"])
    by_due = sorted(tasks, key=lambda task: (task.due is None, task.due or "", -task.weight))
    return Board(
        open=[task for task in by_due if task.progress == "open"],
        doing=[task for task in by_due if task.progress == "doing"],
        done=[task for task in tasks if task.progress == "done"],
    )
