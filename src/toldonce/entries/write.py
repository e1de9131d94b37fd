"""The operations that write: an agent's seven tools, and a person's accept. Each is one change for undo."""

import dataclasses
from typing import Annotated, Any, Literal

from toldonce import limits
from toldonce.calls.caller import Caller
from toldonce.calls.new_checks import doubts, root_for, with_valid_checks
from toldonce.calls.plans import taking_warning
from toldonce.entries.not_here import not_here
from toldonce.entries.write_replies import Changed, Remembered, Settled
from toldonce.entries.write_rules import (
    editable,
    link_target,
    position,
    project_for,
    replaceable,
    require_current,
    require_of_agents,
    require_reason,
    require_revisable,
    save,
    writable,
)
from toldonce.errors import BadInput, TooLarge
from toldonce.faults import log_fault
from toldonce.model import evidence, times
from toldonce.model.checks import Enforce
from toldonce.model.entry import (
    NOTE_FIELDS,
    RECORDED_KINDS,
    Content,
    Entry,
    Progress,
    Scope,
    Verdict,
    WrittenKind,
    checks_of,
)
from toldonce.model.link import LinkType, NewLink
from toldonce.model.session import Delivery
from toldonce.store.changes.redaction_notes import redaction_notes
from toldonce.store.matchable import require_matchable

Name = Annotated[str, "an entry's name"]
Texts = list[str] | None
Checks = list[dict[str, Any]] | None
Outcome = Literal[
    "open", "doing", "done", "dropped", "confirmed", "disproven", "inconclusive", "answered", "still_true", "not_here"
]

_MOST_SIMILAR = 3
_REPLAY_SECONDS = 0.2


def remember(
    caller: Caller,
    kind: WrittenKind,
    text: Annotated[str, "understandable on its own"],
    name: Annotated[str | None, "short, kebab-case, unique"] = None,
    why: Annotated[str | None, "the reason"] = None,
    when: Annotated[Texts, "2-5 situations, as a user would type them"] = None,
    paths: Annotated[Texts, "globs of files it bears on"] = None,
    commands: Annotated[Texts, "that it bears on, like 'git commit'"] = None,
    forbids: Annotated[Texts, "short for a plain never_run check"] = None,
    how: Annotated[str | None, "how to apply it"] = None,
    verdict: Verdict | None = None,
    evidence: str | None = None,
    progress: Progress | None = None,
    due: Annotated[str | None, "YYYY-MM-DD or 'none'"] = None,
    tags: Texts = None,
    weight: Annotated[float | None, "importance, 0-1"] = None,
    pinned: Annotated[bool | None, "shown in every session; rarely"] = None,
    scope: Scope | None = None,
    happened: Annotated[str | None, "the event's date"] = None,
    remind_from: Annotated[str | None, "date; hidden until then"] = None,
    remind_days: int | None = None,
    links: Annotated[list[NewLink] | None, "to: a name; weight: 0-1"] = None,
    checks: Annotated[Checks, "catch a breach; one verb each"] = None,
    enforce: Annotated[Enforce | None, "at a breach; default hold: refuse once"] = None,
    until: Annotated[str | None, "its last day in force"] = None,
    branches: Annotated[Texts, "globs; in force only there"] = None,
) -> Remembered:
    """Save a lasting fact. A rule or rejection needs why and when; a gotcha when; a decision why; a hypothesis
    verdict; a task due."""
    given = {key: value for key, value in locals().items() if value is not None and key not in ("caller", "links")}
    if kind == "chain" and caller.actor == "agent":
        raise BadInput("Save a chain with chain(name, summary, steps).")
    require_of_agents(caller, kind, given)
    if len(links or ()) > limits.LIST_ITEMS:
        raise TooLarge(f"links has {len(links or ())} items, and the limit is {limits.LIST_ITEMS}.")
    require_matchable(given)
    root = root_for(caller, scope) if checks else None
    given = with_valid_checks(given, root=root)
    project, store = project_for(caller, scope), caller.store
    dependents = []
    with store.lifecycle.change("remember", caller.actor) as change:
        entry = store.write.add(project, Content(**given, **position(caller)), author=caller.actor)
        for new_link in links or ():
            target = link_target(caller, entry, new_link.type, new_link.to)
            dependents += store.lifecycle.link(entry, new_link.type, target, new_link.weight, author=caller.actor)
            entry = store.entries.get(entry.id)
    _count_as_seen(caller, entry)
    return Remembered(
        entry=entry,
        change=change.number,
        reader=caller.actor,
        notes=[*doubts(entry, root), *redaction_notes(given)],
        replayed=_replayed(caller, entry),
        similar=_similar(caller, entry),
        dependents=dependents,
    )


def revise(
    caller: Caller,
    name: str,
    text: str | None = None,
    why: str | None = None,
    when: Texts = None,
    paths: Texts = None,
    commands: Texts = None,
    forbids: Texts = None,
    how: str | None = None,
    verdict: Verdict | None = None,
    evidence: str | None = None,
    progress: Progress | None = None,
    due: str | None = None,
    tags: Texts = None,
    weight: float | None = None,
    pinned: bool | None = None,
    scope: Scope | None = None,
    happened: str | None = None,
    remind_from: str | None = None,
    remind_days: int | None = None,
    kind: Annotated[str | None, "another kind"] = None,
    checks: Annotated[Checks, "as in remember"] = None,
    enforce: Enforce | None = None,
    until: Annotated[str | None, "'none' takes it off"] = None,
    branches: Texts = None,
) -> Changed:
    """Change the given fields of an entry; a list is replaced whole. Its history is kept."""
    changes = {key: value for key, value in locals().items() if value is not None and key not in ("caller", "name")}
    if not changes:
        raise BadInput("revise needs a field to change, such as text, why or when.")
    if kind in RECORDED_KINDS:
        raise BadInput(f"A {kind} is recorded by toldonce itself, and cannot be written.")
    if remind_from == "":
        changes |= {"remind_from": None, "remind_days": None}
    root = None
    if checks:  # before the write lock is taken, as trying a code pattern starts a process
        stored = caller.entry(name)
        root = root_for(caller, scope or stored.scope) if stored.project in caller.visible else None
        changes = with_valid_checks(changes, stored, root)
    project = project_for(caller, scope) if scope else None
    with caller.store.lifecycle.change("revise", caller.actor) as change:
        entry = earlier = editable(caller, name)
        require_revisable(caller, entry, changes)
        require_matchable(changes, entry)
        given = {key: value for key, value in changes.items() if value != getattr(entry, key)}
        if kind and kind != entry.kind:
            changes = {"progress": None, "verdict": None} | changes
        if entry.status == "candidate" and entry.accepted:
            changes["status"] = "active"
        if text and text != entry.text:
            changes |= position(caller)
        save(caller, entry, changes, project=project if scope != entry.scope else None)
        caller.store.lifecycle.follow_verdict(entry)
        if set(changes) & {"text", "paths", *NOTE_FIELDS}:
            caller.store.lifecycle.settle(entry.id)
        entry = caller.store.entries.get(entry.id)
    notes, replayed = (
        [*taking_warning(caller.store, entry, caller.readable), *doubts(entry, root, earlier), *redaction_notes(given)],
        _replayed(caller, entry, earlier),
    )
    return Changed(entry=entry, change=change.number, reader=caller.actor, notes=notes, replayed=replayed)


def replace(caller: Caller, old: str, new: Annotated[str, "remember it first"], reason: str | None = None) -> Settled:
    """Retire an outdated entry in favour of a new one. Lists what rested on the old."""
    require_reason(caller, reason)
    with caller.store.lifecycle.change("replace", caller.actor) as change:
        retired, successor = writable(caller, old), writable(caller, new)
        replaceable(caller, retired, successor)
        dependents = caller.store.lifecycle.replace(retired, successor, reason=reason, author=caller.actor)
        entry = caller.store.entries.get(successor.id)
    notes = redaction_notes({"reason": reason})
    return Settled(entry=entry, change=change.number, reader=caller.actor, notes=notes, dependents=dependents)


def link(caller: Caller, name: str, type: LinkType, to: str, weight: Annotated[float, "strength, 0-1"]) -> Settled:
    """Link two entries; it reads "name type to"."""
    with caller.store.lifecycle.change("replace" if type == "replaces" else "link", caller.actor) as change:
        source = writable(caller, name)
        target = link_target(caller, source, type, to)
        dependents = caller.store.lifecycle.link(source, type, target, weight, author=caller.actor)
        entry = caller.store.entries.get(source.id)
    return Settled(entry=entry, change=change.number, reader=caller.actor, dependents=dependents)


def chain(
    caller: Caller, name: str, summary: str, steps: Annotated[list[str], "entry names, from observation to decision"]
) -> Changed:
    """Save a line of reasoning, so that "why do we…?" has an answer."""
    if not 2 <= len(steps) <= limits.LIST_ITEMS:
        raise BadInput(f"A chain has 2 to {limits.LIST_ITEMS} steps. Remember each step first, then give their names.")
    project = project_for(caller, None)
    with caller.store.lifecycle.change("chain", caller.actor) as change:
        entries = list({entry.id: entry for entry in map(caller.entry, steps)}.values())
        names, ids = [entry.name for entry in entries], [entry.id for entry in entries]
        content = Content(kind="chain", name=name, text=summary, steps=names, step_ids=ids, **position(caller))
        saved = caller.store.write.add(project, content, author=caller.actor)
        for entry in entries:
            caller.store.links.add(entry.id, "part_of", saved.id, 1.0, author=caller.actor)
    notes = redaction_notes({"name": name, "summary": summary})
    return Changed(entry=saved, change=change.number, reader=caller.actor, notes=notes)


def resolve(
    caller: Caller, name: str, outcome: Outcome, note: Annotated[str | None, "the evidence or answer"] = None
) -> Settled:
    """Take (doing) or close a task, judge a hypothesis, answer a question, confirm an entry, or say not_here."""
    if outcome == "not_here":
        return not_here(caller, name)
    with caller.store.lifecycle.change("resolve", caller.actor) as change:
        entry = editable(caller, name)
        if outcome != "doing":
            caller.store.lifecycle.settle(entry.id, contradictions=outcome == "still_true")
        if outcome == "still_true":
            promoted = {"status": "active"} if entry.status == "candidate" and entry.accepted else {}
            save(caller, entry, promoted | position(caller), note=note or "confirmed as still true")
        else:
            save(caller, entry, _outcome_changes(caller, entry, outcome, note), note=note)
        dependents = caller.store.lifecycle.follow_verdict(entry)
        entry = caller.store.entries.get(entry.id)
    notes = [*taking_warning(caller.store, entry, caller.readable), *redaction_notes({"note": note})]
    return Settled(entry=entry, change=change.number, reader=caller.actor, notes=notes, dependents=dependents)


def forget(caller: Caller, name: str, reason: str | None = None) -> Changed:
    """Archive an entry that is wrong or no longer needed."""
    require_reason(caller, reason)
    with caller.store.lifecycle.change("forget", caller.actor) as change:
        entry = writable(caller, name)
        if entry.status != "archived":
            require_current(caller, entry)
            entry = caller.store.write.revise(entry.id, {"status": "archived"}, author=caller.actor, note=reason)
    return Changed(entry=entry, change=change.number, reader=caller.actor, notes=redaction_notes({"reason": reason}))


def accept(caller: Caller, name: Name) -> Changed:
    """Adopt another person's entry, or a candidate: its checks then apply, and it may be pinned."""
    with caller.store.lifecycle.change("accept", caller.actor) as change:
        entry = caller.store.write.accept(editable(caller, name).id)
        if entry.status == "candidate":
            entry = caller.store.write.revise(entry.id, {"status": "active"}, author=caller.actor)
    return Changed(entry=entry, change=change.number, reader=caller.actor)


def _outcome_changes(caller: Caller, entry: Entry, outcome: Outcome, note: str | None) -> dict[str, Any]:
    if entry.kind in ("task", "goal") and outcome in ("open", "doing", "done", "dropped"):
        return {"progress": outcome}
    if entry.kind == "hypothesis" and outcome in ("open", "confirmed", "disproven", "inconclusive"):
        if caller.actor == "agent" and outcome != "open" and not (note or evidence.speaks_for(entry, outcome)):
            raise BadInput("Nothing changed: give the evidence as `note`, and call again.")
        return evidence.judged(entry, outcome, note)
    if entry.kind == "question" and outcome in ("open", "answered"):
        return {"answer": (note or "answered") if outcome == "answered" else None}
    fitting = {
        "task": "open, doing, done, dropped, ",
        "hypothesis": "open, confirmed, disproven, inconclusive, ",
        "goal": "open, done, dropped, ",
        "question": "open, answered, ",
    }
    raise BadInput(
        f"[{entry.name}] is a {entry.kind}. Its outcomes are: {fitting.get(entry.kind, '')}still_true, not_here."
    )


def _similar(caller: Caller, entry: Entry) -> list[Entry]:
    if caller.store.db.connection.in_transaction:
        return []  # the index must not learn of an entry that may yet be rolled back
    try:
        hits = caller.runtime.index.similar(entry, caller.visible, k=_MOST_SIMILAR)
    except Exception:
        # The entry is saved. Failing now would make the caller believe that it is not.
        log_fault(caller.runtime.home, "finding similar entries")
        return []
    return caller.store.entries.many(hit.id for hit in hits)


def _replayed(caller: Caller, entry: Entry, earlier: Entry | None = None) -> list[str]:
    """Return what the entry's new checks would have done in the recent sessions of the caller's project."""
    had = earlier if earlier and earlier.branches == entry.branches else Content(kind=entry.kind, text="")
    checks = [check for check in entry.checks if check not in had.checks]
    new = dataclasses.replace(entry, checks=checks, forbids=[cue for cue in entry.forbids if cue not in had.forbids])
    if not checks_of(new) or entry.project not in caller.visible:
        return []
    from toldonce.history import replay, replay_wording  # with the parsers, which most writes do without

    try:
        result = replay.replay(caller.store, caller.project, [new], _REPLAY_SECONDS)
    except Exception:
        log_fault(caller.runtime.home, "replaying new checks")  # the entry is saved, so the call has not failed
        return []
    return replay_wording.lines(result) if result.sessions or checks else []


def _count_as_seen(caller: Caller, entry: Entry) -> None:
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
