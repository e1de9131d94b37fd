"""What awaits a decision, each worded with the call that settles it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from toldonce.model import times, wording
from toldonce.model.entry import Entry, is_in_force
from toldonce.store.store import Store
from toldonce.text.display import clip

_CONFIRM = 'resolve(name="{}", outcome="still_true"), revise or replace.'


class Debt(NamedTuple):
    entry: Entry
    text: str


def open_debts(store: Store, projects: Sequence[str], most: int) -> list[Debt]:
    """Return overdue tasks first, then contradictions, then entries in doubt, stale ones and candidates."""
    due = (debt for debt in _debts(store, projects, most + 5) if (debt.entry.remind_from or "") <= times.today())
    return list(islice(due, most))


def _debts(store: Store, projects: Sequence[str], most: int) -> Iterator[Debt]:
    for task in store.entries.overdue_tasks(projects, times.today(), most):
        call = f'resolve(name="{task.name}", outcome="done" or "dropped"), or revise its due.'
        yield Debt(task, f"{wording.label(task)} {clip(task.text, 160)} Settle: {call}")
    for link in store.links.open_contradictions(projects, most):
        one, other = store.entries.many([link.source, link.target])
        call = 'read both, then replace(old, new, reason), or resolve(name, outcome="still_true") if both hold.'
        yield Debt(one, f"{_handle(one)} contradicts {_handle(other)}. Settle: {call}")
    for ids in store.lifecycle.doubts(projects, most):
        entry, cause = store.entries.many(ids)
        yield Debt(
            entry,
            f"{_handle(entry)} rested on {cause.name}, which no longer stands. Settle: {_CONFIRM.format(entry.name)}",
        )
    for entry in filter(is_in_force, store.entries.stale(projects, most)):
        yield Debt(
            entry,
            f"{_handle(entry)} may be stale: {clip(entry.stale or '', 200)} Settle: {_CONFIRM.format(entry.name)}",
        )
    recent = times.shifted(times.now(), days=-7)
    if candidate := store.entries.newest_candidate(projects, ("rule", "rejection", "decision"), recent):
        call = f'if it lasts, revise(name="{candidate.name}", why, when) keeps it; else forget it.'
        yield Debt(candidate, f"Said in a conversation and never recorded: {clip(candidate.text, 200)} Settle: {call}")


def _handle(entry: Entry) -> str:
    """Return how to name the entry. Brackets mean that it was delivered, which an unpinned rule here is not."""
    return f"the rule {entry.name}" if entry.kind == "rule" and not entry.pinned else f"[{entry.name}]"
