"""What the writing operations share: what an agent must give, who may take a task, whom to tell."""

from typing import Any

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, Conflict, Refused
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Entry, Scope
from toldonce.store.checkout import find_checkout

_TAKEN_FOR_HOURS = 12
_AGENTS_MUST_GIVE = {
    "rule": ("why", "when"),
    "rejection": ("why", "when"),
    "gotcha": ("when",),
    "decision": ("why",),
    "hypothesis": ("verdict",),
    "task": ("due",),
}
_HINTS = {
    "name": "name (short, kebab-case)",
    "why": "why (the reason)",
    "when": "when (2-5 situations, in the words a user would type)",
    "verdict": "verdict (open, confirmed or disproven)",
    "evidence": "evidence (what showed it)",
    "due": 'due (YYYY-MM-DD, or "none")',
}


def require_of_agents(caller: Caller, kind: str, given: dict[str, Any]) -> None:
    needed = ["name", *_AGENTS_MUST_GIVE.get(kind, ())]
    if given.get("verdict", "open") != "open":
        needed.append("evidence")
    missing = [_HINTS[name] for name in needed if not "".join(given.get(name) or "").strip()]
    if missing and caller.actor == "agent":
        raise BadInput(f"Not saved: this {kind} also needs {' and '.join(missing)}. Call remember again with that.")


def require_reason(caller: Caller, reason: str | None) -> None:
    if caller.actor == "agent" and not (reason or "").strip():
        raise BadInput("Nothing changed: give a reason, and call again.")


def _require_unpaused(caller: Caller) -> None:
    if caller.actor == "agent" and caller.store.is_paused(caller.project):
        raise Refused("The user has paused memory, so nothing was saved. Carry on without it.")


def project_for(caller: Caller, scope: Scope | None) -> str:
    _require_unpaused(caller)
    return GLOBAL if scope == "global" else caller.own_project().id


def writable(caller: Caller, name: str) -> Entry:
    _require_unpaused(caller)
    return caller.entry(name)


def position(caller: Caller) -> dict[str, Any]:
    """Return the repository's commit and branch, as fields of an entry."""
    root = caller.project.root if caller.project else None
    checkout = find_checkout(root) if root else None
    return {"commit": checkout.commit, "branch": checkout.branch} if checkout else {}


def save(
    caller: Caller,
    entry: Entry,
    changes: dict[str, Any],
    *,
    note: str | None = None,
    project: str | None = None,
    quietly: bool = False,
) -> Entry:
    if "progress" in changes:
        changes["taken_by"] = _taker(caller, entry) if changes["progress"] == "doing" else None
    revised = caller.store.write.revise(entry.id, changes, author=caller.actor, note=note, project=project)
    if revised.version_id != entry.version_id and not quietly:
        caller.store.lifecycle.notify(
            entry if entry.pinned or entry.scope == "global" else revised, "changed", caller.actor
        )
    return revised


def _taker(caller: Caller, task: Entry) -> str:
    """Return who takes the task, or refuse if another has. A claim lapses, as its session may have died."""
    taker = caller.session or caller.actor
    is_held = task.progress == "doing" and times.days_between(task.updated, times.now()) * 24 < _TAKEN_FOR_HOURS
    if is_held and (task.taken_by or caller.session) and (task.taken_by != taker or not caller.session):
        raise Conflict(
            f"[{task.name}] is already taken by {task.taken_by or 'someone'}. Pick another task. "
            'If the user says that it was abandoned, resolve it as "open" first.'
        )
    return taker
