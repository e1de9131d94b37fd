"""The operations that write: all but those of `write_links`. Each is one change for undo."""

import dataclasses
from typing import Annotated, Any, Literal

from toldonce import limits
from toldonce.calls.caller import Caller
from toldonce.calls.ended import require_current
from toldonce.calls.new_checks import doubts, root_for, with_valid_checks
from toldonce.calls.plans import taking_warning
from toldonce.entries.not_here import not_here
from toldonce.entries.write_replies import Changed, Remembered, Settled
from toldonce.entries.write_rules import (
    add_links,
    amend,
    count_as_seen,
    editable,
    outcome_changes,
    position,
    project_for,
    put_steps,
    replaceable,
    require_of_agents,
    require_reason,
    require_revisable,
    save,
    writable,
)
from toldonce.entries.write_similar import similar_to
from toldonce.errors import BadInput, TooLarge
from toldonce.faults import log_fault
from toldonce.model import evidence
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
from toldonce.model.link import NewLink
from toldonce.model.reconcile import CONFLICTING_FIELDS
from toldonce.store.changes.redaction_notes import redaction_notes
from toldonce.store.graph.merge import outvoted_from
from toldonce.store.matchable import require_matchable

Name = Annotated[str, "an entry's name"]
Texts = list[str] | None
Checks = list[dict[str, Any]] | None
Outcome = Literal[
    "open", "doing", "done", "dropped", "confirmed", "disproven", "inconclusive", "answered", "still_true", "not_here"
]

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
    remind_from: Annotated[str | None, "hidden until this date"] = None,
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
    require_of_agents(caller, kind, given)
    if len(links or ()) > limits.LIST_ITEMS:
        raise TooLarge(f"links has {len(links or ())} items, and the limit is {limits.LIST_ITEMS}.")
    require_matchable(given)
    root = root_for(caller, scope) if checks else None
    given = with_valid_checks(given, root=root)
    project, store = project_for(caller, scope), caller.store
    with store.lifecycle.change("remember", caller.actor) as change:
        entry = store.write.add(project, Content(**given, **position(caller)), author=caller.actor)
        judged, dependents = add_links(caller, entry, links or [])
        entry = store.entries.get(entry.id)
    count_as_seen(caller, entry)
    return Remembered(
        entry=entry,
        change=change.number,
        reader=caller.actor,
        notes=[*doubts(entry, root), *redaction_notes(given)],
        replayed=_replayed(caller, entry),
        judged=judged,
        similar=similar_to(caller, [entry]),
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
    steps: Annotated[Texts, "a chain's, by their names"] = None,
) -> Changed:
    """Change the given fields; a list is replaced whole."""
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
        own = {key: value for key, value in changes.items() if key != "steps"}
        # A person edits the evidence as a whole. An agent has not the whole before it.
        amend(caller, entry, own, adding=caller.actor == "agent", project=project if scope != entry.scope else None)
        if steps is not None:
            put_steps(caller, caller.store.entries.get(entry.id), list(map(caller.entry, dict.fromkeys(steps))))
        dependents = caller.store.lifecycle.follow_verdict(entry)
        if set(changes) & {"text", "paths", "steps", *NOTE_FIELDS}:
            caller.store.lifecycle.settle(entry.id)
        entry = caller.store.entries.get(entry.id)
    notes, replayed = (
        [*taking_warning(caller.store, entry, caller.readable), *doubts(entry, root, earlier), *redaction_notes(given)],
        _replayed(caller, entry, earlier),
    )
    return Changed(
        entry=entry, change=change.number, reader=caller.actor, notes=notes, replayed=replayed, dependents=dependents
    )


def replace(caller: Caller, old: str, new: Annotated[str, "remember it first"], reason: str | None = None) -> Settled:
    """Retire an outdated entry in favour of a new one."""
    require_reason(caller, reason)
    with caller.store.lifecycle.change("replace", caller.actor) as change:
        retired, successor = writable(caller, old), writable(caller, new)
        replaceable(caller, retired, successor)
        if retired.status == successor.status == "active" and outvoted_from(caller.store, retired, successor):
            # The entry has the name, pin and checks that everybody knows, so it takes the words of its other side.
            words = {name: getattr(successor, name) for name in CONFLICTING_FIELDS}
            retired, successor = successor, caller.store.write.revise(retired.id, words, author=caller.actor)
            caller.store.lifecycle.settle(retired.id, contradictions=True)
            if not successor.accepted and successor.origin and not retired.origin and caller.actor != "agent":
                successor = caller.store.write.accept(successor.id)
        dependents = caller.store.lifecycle.replace(retired, successor, reason=reason, author=caller.actor)
        entry = caller.store.entries.get(successor.id)
    notes = redaction_notes({"reason": reason})
    return Settled(entry=entry, change=change.number, reader=caller.actor, notes=notes, dependents=dependents)


def resolve(
    caller: Caller, name: str, outcome: Outcome, note: Annotated[str | None, "the answer, or more evidence"] = None
) -> Settled:
    """Take (doing) or close a task or goal, judge a hypothesis, answer a question, or confirm an entry."""
    if outcome == "not_here":
        return not_here(caller, name)
    with caller.store.lifecycle.change("resolve", caller.actor) as change:
        entry = editable(caller, name)
        if outcome != "doing":
            caller.store.lifecycle.settle(entry.id, contradictions=outcome == "still_true")
        if outcome == "still_true":
            promoted = {"status": "active"} if entry.status == "candidate" and entry.accepted else {}
            upheld = evidence.judged(entry, entry.verdict, note) if entry.verdict else {}
            save(caller, entry, promoted | upheld | position(caller), note=note or "confirmed as still true")
        else:
            save(caller, entry, outcome_changes(caller, entry, outcome, note), note=note)
        dependents = caller.store.lifecycle.follow_verdict(entry)
        entry = caller.store.entries.get(entry.id)
    notes = [*taking_warning(caller.store, entry, caller.readable), *redaction_notes({"note": note})]
    return Settled(entry=entry, change=change.number, reader=caller.actor, notes=notes, dependents=dependents)


def forget(caller: Caller, name: str, reason: str | None = None) -> Changed:
    """Archive an entry that is wrong or outdated."""
    require_reason(caller, reason)
    with caller.store.lifecycle.change("forget", caller.actor) as change:
        entry = writable(caller, name)
        if entry.status != "archived":
            require_current(caller, entry)
            entry = caller.store.write.revise(entry.id, {"status": "archived"}, author=caller.actor, note=reason)
    return Changed(entry=entry, change=change.number, reader=caller.actor, notes=redaction_notes({"reason": reason}))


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
