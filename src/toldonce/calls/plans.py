"""The order of a plan: what can be taken comes first, and each other task after those that block it."""

from collections.abc import Sequence
from typing import NamedTuple

from toldonce.errors import BadInput
from toldonce.model import times, wording
from toldonce.model.entry import Entry, has_expired
from toldonce.store.store import Store
from toldonce.text.display import first_few

_ONE_SITTING_DAYS = 1 / 24
_BLOCKERS_NAMED = 3


class TaskPlan(NamedTuple):
    order: list[str]  # the ids of the open tasks
    blockers: dict[str, list[str]]  # by a task's id, the names of what it waits for

    def sorted(self, tasks: Sequence[Entry]) -> list[Entry]:
        places = {task: place for place, task in enumerate(self.order)}
        return sorted(tasks, key=lambda task: places.get(task.id, len(places)))


def plan_of(store: Store, projects: Sequence[str] | None) -> TaskPlan:
    """Among equals, a task that is being done or due sooner leads; then the latest plan, in its written order."""
    tasks = store.entries.open_tasks(projects)
    blockers = _blockers(store, [task.id for task in tasks])
    sitting, sittings, before = 0, {}, None
    for task in tasks:
        sitting += before is not None and times.days_between(before, task.created) > _ONE_SITTING_DAYS
        sittings[task.id], before = sitting, task.created
    tasks.sort(key=lambda task: (task.progress != "doing", task.due is None, task.due or "", -sittings[task.id]))
    order, waiting = [], [task.id for task in tasks]
    while waiting:
        left = set(waiting)
        free = [task for task in waiting if left.isdisjoint(each.id for each in blockers.get(task, ()))]
        order += sorted(free or waiting[:1], key=blockers.__contains__)  # with none free, they block in a circle
        left.difference_update(free or waiting[:1])
        waiting = [task for task in waiting if task in left]
    return TaskPlan(order, {task: _names(entries, projects) for task, entries in blockers.items()})


def taking_warning(store: Store, task: Entry, readable: Sequence[str] | None) -> list[str]:
    """Return a line for whoever has taken a task that is blocked."""
    blockers = _blockers(store, [task.id]).get(task.id) if task.progress == "doing" else None
    return (
        [f"You have taken it, though it may have to wait.{blocked_by(_names(blockers, readable))}"] if blockers else []
    )


def require_no_cycle(store: Store, blocker: Entry, blocked: Entry, readable: Sequence[str] | None) -> None:
    """Refuse a `blocks` link after which a task would wait for itself."""
    ways, queue = {blocker.id: [blocker.id]}, [blocker.id]
    for task in queue:
        for link in store.links.blocking([task]):
            if link.source not in ways:
                ways[link.source] = [link.source, *ways[task]]
                queue.append(link.source)
    if blocked.id in queue[1:]:
        cycle = " blocks ".join(_names(store.entries.many([*ways[blocked.id], blocked.id]), readable))
        raise BadInput(f"That would make a cycle, in which no task can start: {cycle}. Remove one of its links first.")


def blocked_by(names: Sequence[str] | None) -> str:
    """Return the sentence that follows a task's line, with its space."""
    return f" Blocked by {first_few(names, _BLOCKERS_NAMED)}." if names else ""


def _blockers(store: Store, tasks: list[str]) -> dict[str, list[Entry]]:
    links = store.links.blocking(tasks) if tasks else []
    sources = {entry.id: entry for entry in store.entries.many({link.source for link in links})} if links else {}
    found: dict[str, list[Entry]] = {}
    for link in links:
        source = sources[link.source]
        source = (source.status == "replaced" and store.lifecycle.successor_of(source.id)) or source
        if _is_unsettled(source) and source.id != link.target:
            found.setdefault(link.target, []).append(source)
    return found


def _is_unsettled(entry: Entry) -> bool:
    is_settled = entry.is_closed or entry.verdict in ("confirmed", "disproven") or entry.answer
    return entry.status == "active" and not (is_settled or has_expired(entry))


def _names(entries: list[Entry], projects: Sequence[str] | None) -> list[str]:
    return [entry.name if projects is None else wording.cause(entry, projects) for entry in entries]
