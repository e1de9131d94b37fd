"""What the writing operations share: what an agent must give, which entries may change, who may take a task."""

from typing import Any

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, Conflict, Refused
from toldonce.model import times
from toldonce.model.entry import GLOBAL, RECORDED_KINDS, Entry, Scope
from toldonce.model.link import LinkType
from toldonce.store.checkout import find_checkout
from toldonce.store.undo import revert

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


def project_for(caller: Caller, scope: Scope | None) -> str:
    return GLOBAL if scope == "global" else caller.own_project().id


def writable(caller: Caller, name: str) -> Entry:
    """Return the entry that the open change is about."""
    entry = caller.entry(name)
    caller.store.lifecycle.journal.name(entry.id)
    return entry


def editable(caller: Caller, name: str) -> Entry:
    entry = writable(caller, name)
    require_current(caller, entry)
    return entry


def require_current(caller: Caller, entry: Entry) -> None:
    """Refuse a change to an entry that has ended: it would either revive it or never be delivered."""
    if entry.status in ("active", "candidate"):
        return
    successor = caller.store.lifecycle.successor_of(entry.id) if entry.status == "replaced" else None
    if successor and (caller.actor != "agent" or successor.project in caller.visible):
        instead = " Change that one instead." if successor.status == "active" else f" That one is {successor.status}."
        what = f"[{entry.name}] was replaced by [{successor.name}].{instead}"
    else:
        what = f"[{entry.name}] is {entry.status}."
    if caller.actor == "agent":
        raise Conflict(f"Nothing changed: {what} Only the user can bring [{entry.name}] back.")
    raise Conflict(f"Nothing was changed: {what}{revert.how_to_bring_back(caller.store, entry)}")


def replaceable(caller: Caller, old: Entry, new: Entry) -> None:
    """Refuse a second successor. To name the same one again changes nothing."""
    if old.status == "replaced" and not caller.store.links.select(source=new.id, target=old.id, type="replaces"):
        require_current(caller, old)


def link_target(caller: Caller, source: Entry, link_type: LinkType, name: str) -> Entry:
    """Return the entry that a link leads to, which must be open to change if the link changes it."""
    target = caller.entry(name)
    if link_type == "replaces":
        replaceable(caller, target, source)
    elif link_type in ("confirms", "disproves") and target.kind == "hypothesis":
        require_current(caller, target)
    return target


def require_revisable(caller: Caller, entry: Entry, changes: dict[str, Any]) -> None:
    """Refuse to turn what toldonce recorded into an order, or to let an agent carry it to every project."""
    if (
        entry.kind in RECORDED_KINDS
        and "kind" not in changes
        and set(changes) & {"text", "pinned", "forbids", "checks"}
    ):
        raise BadInput(f"[{entry.name}] is a {entry.kind} that toldonce recorded. Write your own entry with remember.")
    leaves = changes.get("scope") == "global" != entry.scope
    if leaves and caller.actor == "agent" and (entry.kind in RECORDED_KINDS or entry.author == "toldonce"):
        raise Refused(
            f"[{entry.name}] quotes this project's conversations, so only the user can make it global. "
            "Remember a rule in your own words instead."
        )


def position(caller: Caller) -> dict[str, Any]:
    """Return the repository's commit and branch, as fields of an entry."""
    root = caller.project.root if caller.project else None
    checkout = find_checkout(root) if root else None
    return {"commit": checkout.commit, "branch": checkout.branch} if checkout else {}


def save(
    caller: Caller, entry: Entry, changes: dict[str, Any], *, note: str | None = None, project: str | None = None
) -> None:
    if "progress" in changes:
        changes["taken_by"] = _taker(caller, entry) if changes["progress"] == "doing" and entry.kind != "goal" else None
    caller.store.write.revise(entry.id, changes, author=caller.actor, note=note, project=project)


def _taker(caller: Caller, task: Entry) -> str:
    """Return who takes the task, or refuse if another has. A claim lapses, as its session may have died."""
    taker = caller.session or caller.actor
    is_held = task.progress == "doing" and times.days_between(task.updated, times.now()) * 24 < _TAKEN_FOR_HOURS
    if is_held and (task.taken_by or caller.session) and (task.taken_by != taker or not caller.session):
        if caller.actor != "agent":
            by = "" if task.taken_by in (None, "person") else " by an agent"
            raise Conflict(f"[{task.name}] is already taken{by}. To start it afresh, reopen it first.")
        raise Conflict(
            f"[{task.name}] is already taken by {task.taken_by or 'someone'}. Pick another task. "
            'If the user says that it was abandoned, resolve it as "open" first.'
        )
    return taker
