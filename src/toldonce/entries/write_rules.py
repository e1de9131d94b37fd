"""What the writing operations share: what an agent must give, which entries may change, who may take a task."""

from typing import Any, cast, get_args

from toldonce.calls.caller import Caller
from toldonce.calls.ended import require_current
from toldonce.calls.plans import require_no_cycle
from toldonce.errors import BadInput, Conflict, Refused
from toldonce.model import evidence, times, wording
from toldonce.model.entry import GLOBAL, RECORDED_KINDS, UNCLAIMED, Entry, Progress, Scope, Verdict
from toldonce.model.link import LinkType, NewLink
from toldonce.model.session import Delivery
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
_OUTCOMES: dict[str, tuple[str, ...]] = {
    "task": get_args(Progress),
    "goal": get_args(Progress),
    "hypothesis": get_args(Verdict),
    "question": ("open", "answered"),
}
_HINTS = {
    "name": "name (short, kebab-case)",
    "why": "why (the reason)",
    "when": "when (2-5 situations, in the words a user would type)",
    "verdict": "verdict (open, confirmed, disproven or inconclusive)",
    "evidence": "evidence (what showed it)",
    "due": 'due (YYYY-MM-DD, or "none")',
}


def require_of_agents(caller: Caller, kind: str, given: dict[str, Any]) -> None:
    if kind == "chain" and caller.actor == "agent":
        raise BadInput("Save a chain with chain(name, summary, steps).")
    needed = ["name", *_AGENTS_MUST_GIVE.get(kind, ())]
    if given.get("verdict", "open") != "open":
        needed.append("evidence")
    missing = [_HINTS[name] for name in needed if not "".join(given.get(name) or "").strip()]
    if missing and caller.actor == "agent":
        raise BadInput(f"Not saved: this {kind} also needs {' and '.join(missing)}.")


def require_evidence(caller: Caller, hypothesis: Entry, verdict: str, note: str | None, argument: str) -> None:
    if caller.actor == "agent" and verdict != "open" and not (note or evidence.speaks_for(hypothesis, verdict)):
        raise BadInput(f"Nothing changed: give the evidence as `{argument}`, and call again.")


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


def replaceable(caller: Caller, old: Entry, new: Entry | None) -> None:
    """Refuse a second successor. To name the same one again changes nothing."""
    if old.status == "replaced" and not (
        new and caller.store.links.select(source=new.id, target=old.id, type="replaces")
    ):
        require_current(caller, old)


def link_target(caller: Caller, source: Entry | None, link_type: LinkType, name: str) -> Entry:
    """Return the entry that a link leads to, which must be open to change if the link changes it."""
    target = caller.entry(name)
    if link_type == "replaces":
        replaceable(caller, target, source)
    elif link_type in ("confirms", "disproves") and target.kind == "hypothesis":
        require_current(caller, target)
    elif link_type == "blocks" and source:
        require_no_cycle(caller.store, source, target, caller.readable)
    return target


def add_links(caller: Caller, source: Entry, links: list[NewLink]) -> tuple[list[Entry], list[Entry]]:
    """Add links from an entry. Return the hypotheses that they are evidence about, and what they put in doubt."""
    store, judged, dependents = caller.store, [], []
    # What it grew from comes first, as that is spared the doubt of what it ends.
    for link in sorted(links, key=lambda link: link.type != "grew_from"):
        target = link_target(caller, source, link.type, link.to)
        dependents += store.lifecycle.link(source, link.type, target, link.weight, author=caller.actor)
        source = store.entries.get(source.id)
        if target.verdict and link.type in evidence.SIDES:
            judged.append(target.id)
        if (
            link.type == "part_of"
            and target.step_ids
            and target.status == "active"
            and source.id not in target.step_ids
        ):
            put_steps(caller, target, [*store.entries.many(target.step_ids), source])
    return store.entries.many(dict.fromkeys(judged)), list({entry.id: entry for entry in dependents}.values())


def put_steps(caller: Caller, chain: Entry, steps: list[Entry], changes: dict[str, Any] | None = None) -> Entry:
    """Make these the chain's steps, each with its link."""
    store, ids = caller.store, [step.id for step in steps]
    if chain.kind != "chain":
        raise BadInput(f"Only a chain has steps, and [{chain.name}] is a {chain.kind}.")
    if not steps:
        raise BadInput(f"A chain needs a step. To be rid of [{chain.name}], forget it.")
    # A step keeps the name that it was added under: its present one may be another project's.
    names = dict(zip(chain.step_ids, chain.steps, strict=False))
    listed = {"steps": [names.get(step.id, step.name) for step in steps], "step_ids": ids}
    saved = store.write.revise(chain.id, (changes or {}) | listed, author=caller.actor)
    linked = {link.source: link for link in store.links.select(target=chain.id, type="part_of")}
    for step in ids:
        if step not in linked:
            store.links.add(step, "part_of", chain.id, 1.0, author=caller.actor)
    for step in linked.keys() & set(chain.step_ids) - set(ids):
        store.links.remove(linked[step].id)
    if ids[: len(chain.step_ids)] != chain.step_ids:
        store.lifecycle.lift_groundless_doubts([chain.id, *ids])
    return saved


def outcome_changes(caller: Caller, entry: Entry, outcome: str, note: str | None) -> dict[str, Any]:
    """Return the fields that an outcome of `resolve` sets."""
    fitting = _OUTCOMES.get(entry.kind, ())
    if outcome not in fitting:
        outcomes = ", ".join([*fitting, "still_true", "not_here"])
        raise BadInput(f"[{entry.name}] is a {entry.kind}. Its outcomes are: {outcomes}.")
    if entry.kind == "hypothesis":
        require_evidence(caller, entry, outcome, note, "note")
        return evidence.judged(entry, cast(Verdict, outcome), note)
    if entry.kind == "question":
        return {"answer": (note or "answered") if outcome == "answered" else None}
    return {"progress": outcome}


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


def amend(caller: Caller, entry: Entry, changes: dict[str, Any], *, adding: bool, project: str | None = None) -> None:
    """Save changed fields. With `adding`, evidence joins what a hypothesis has; else it takes its place."""
    note = changes.get("evidence")
    if entry.kind == "hypothesis" == changes.get("kind", entry.kind) and (note is None or (adding and note)):
        if verdict := changes.get("verdict"):
            changes = changes | evidence.judged(entry, verdict, note)
        elif note:
            changes = changes | evidence.noted(entry, note)
    save(caller, entry, changes, project=project)


def count_as_seen(caller: Caller, entry: Entry) -> None:
    """Count the entry as seen by the session that wrote it, which need not be told."""
    if caller.session and (session := caller.store.sessions.find(caller.session)):
        written = Delivery(
            session=session.key,
            epoch=session.epoch,
            at=times.now(),
            moment="write",
            entry=entry.id,
            name=entry.name,
            why="written in this session",
            characters=0,
        )
        caller.store.sessions.record(written)


def _taker(caller: Caller, task: Entry) -> str:
    """Return who takes the task, or refuse if another has. A claim lapses, as its session may have died."""
    taker = caller.session or caller.actor
    is_claimed = task.progress == "doing" and task.taken_by != UNCLAIMED
    is_held = is_claimed and times.days_between(task.updated, times.now()) * 24 < _TAKEN_FOR_HOURS
    if is_held and (task.taken_by or caller.session) and (task.taken_by != taker or not caller.session):
        if caller.actor != "agent":
            by = "" if task.taken_by in (None, "person") else " by an agent"
            raise Conflict(f"[{task.name}] is already taken{by}. To start it afresh, reopen it first.")
        raise Conflict(
            f"[{task.name}] is already taken by {wording.taker(task.taken_by or 'someone')}. Pick another task. "
            'If the user says that it was abandoned, resolve it as "open" first.'
        )
    return taker
