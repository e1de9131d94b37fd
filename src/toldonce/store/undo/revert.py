"""Taking a change back with all its effects, and restoring a version. Both add versions; no history is lost."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from toldonce import limits
from toldonce.errors import BadInput, Conflict, NotFound, Refused
from toldonce.model import evidence, undone
from toldonce.model.entry import GLOBAL, MERGED_LISTS, WRITTEN_KINDS, Actor, Content, Entry, Version
from toldonce.model.link import Link
from toldonce.store.changes.journal import Change, LinkEffect, Step
from toldonce.store.store import Store
from toldonce.store.undo.unrecorded import inferred_change

VETO_NOTES = ("vetoed", "its file was deleted")
_BOOKKEEPING = ("commit", "branch", "taken_by")  # a later value of these is in nobody's way


class _Undoing(NamedTuple):
    store: Store
    author: Actor
    home: str | None  # the project that an entry goes to when it leaves the global scope and its own is unknown


def latest(store: Store, entry: Entry) -> Change:
    """Return the entry's latest change that still stands, or raise if there is none that undo can take back."""
    _refuse_if_vetoed(store, entry)
    line = _line(store, entry)
    parents = dict(zip((version.id for version in line), line[1:], strict=False))
    recorded = next(map(store.lifecycle.journal.find, store.lifecycle.journal.numbers_of(entry.id)), None)
    step = recorded and recorded.step_of(entry.id)
    for version in undone.standing(line):
        if step and step.after.version.version >= version.version:
            break
        change = inferred_change(store, entry, parents.get(version.id), version)
        if change.steps[0].fields() or (version.note and len(version.parents) == 1):
            return change
        if not version.note:
            raise _moved(entry, "--to VERSION` restores an older version")
    if not (recorded and step):
        raise BadInput(f"[{entry.name}] has no change left to take back.{how_to_bring_back(store, entry)}")
    if step.after.project != entry.project and step.after.version.content.scope == entry.scope:
        raise _moved(entry, f"--change {recorded.number}` takes back the change before it")
    return recorded


def waiting_edit(store: Store, entry: Entry) -> Change | None:
    """Return the peer's edit that keeps an entry out of force, if an earlier version of it was written here."""
    with suppress(BadInput):
        change = latest(store, entry)
        if not entry.accepted and change.number is None:
            edited = change.steps[0].after.version
            earlier = (version for version in _line(store, entry) if version.version < edited.version)
            return change if edited.origin and any(version.origin is None for version in earlier) else None
    return None


def undoable(store: Store, entry: Entry, most: int) -> list[Change]:
    """Return those of the entry's `most` latest changes that no later one is in the way of, newest first."""
    journal, found = store.lifecycle.journal, []
    with suppress(BadInput):
        found = [change for change in [latest(store, entry)] if change.number is None]
    for change in filter(None, map(journal.find, journal.numbers_of(entry.id)[:most])):
        with suppress(BadInput):
            _plan(store, change)
            found.append(change)
    return found


def way_back(store: Store, entry: Entry) -> int | None:
    """Return the version to restore to bring back an entry that has ended, if that can be done."""
    if entry.status in ("active", "candidate") or _is_vetoed(store, entry):
        return None
    current = (version for version in _line(store, entry) if version.content.status in ("active", "candidate"))
    return next((version.version for version in current), None)


def how_to_bring_back(store: Store, entry: Entry) -> str:
    """Return a sentence with the command, after a space; or nothing."""
    version = way_back(store, entry)
    return f" `toldonce undo {entry.name} --to {version}` brings it back." if version else ""


def take_back(store: Store, change: Change, *, author: Actor, home: str | None = None) -> None:
    """Reverse every effect of the change, or raise `Conflict` if a later one is in the way. Other later edits stay."""
    undoing = _Undoing(store, author, home)
    with store.transaction():
        planned = _plan(store, change)
        for link in reversed(change.links):
            _reverse_link(store, link)
        # Pins are given up before they are taken, so that the cap is never passed on the way.
        for step, content in sorted(planned, key=lambda plan: plan[1].pinned and plan[1].status == "active"):
            _reverse_step(undoing, step, content)
        for is_added, entry_id, cause in reversed(change.doubts):
            store.lifecycle.set_doubt(entry_id, cause, not is_added and not store.lifecycle.stands(cause))
        for exception, was_lifted in reversed(change.exceptions):
            store.exceptions.set_lifted(exception, not was_lifted)
        for step in change.steps:
            store.lifecycle.clear_doubts_if_it_stands(step.entry)
        if change.operation != "proposal":  # which is open again, and says so itself
            for link in change.replacements():
                _flag_rivals(store, link.source, link.target)
        store.lifecycle.notices.drop_for(change)
        if change.number:
            store.lifecycle.journal.mark_undone(change.number)


def take_back_with_sequels(store: Store, change: Change, *, author: Actor, home: str | None = None) -> list[Change]:
    """Take back a change, and if an agent made it, first what agents did to the same fields later. Return them all."""
    journal, wanted = store.lifecycle.journal, [change]
    with store.transaction():
        for earlier in wanted if change.author == "agent" else ():  # the list grows meanwhile
            numbers = {n for step in earlier.steps for n in journal.numbers_of(step.entry, after=earlier.number or 0)}
            for later in map(journal.find, numbers - {known.number for known in wanted}):
                if later and later.author == "agent" and _touched(later) & _touched(earlier):
                    wanted.append(later)
        for each in sorted(wanted, key=lambda each: each.number or 0, reverse=True):
            take_back(store, each, author=author, home=home)
    return wanted


def restore(store: Store, entry: Entry, number: int, *, author: Actor, home: str | None = None) -> None:
    """Make the entry say what one of its versions said, and bring its links and its dependents' doubts in line."""
    _refuse_if_vetoed(store, entry)
    line, lifecycle = _line(store, entry), store.lifecycle
    wanted = next((each for each in (*line, *store.entries.history(entry.id)) if each.version == number), None)
    if wanted is None:
        raise NotFound(f"[{entry.name}] has no version {number}. Its latest is {entry.version}.")
    content = replace(wanted.content, name=line[0].content.name)
    if content == line[0].content:
        raise BadInput(f"[{entry.name}] already says what version {number} said.")
    undoing, stood = _Undoing(store, author, _former_project(store, entry) or home), lifecycle.stands(entry.id)
    successor = _unreplace(undoing, entry, line) if entry.status == "replaced" != content.status else None
    for link in store.links.select(target=entry.id) if entry.kind == "hypothesis" else ():
        if (side := evidence.SIDES.get(link.type)) and _is_later_evidence(store, link, side, entry, wanted):
            store.links.remove(link.id)
    if content.status == "replaced" != entry.status:
        lifecycle.replace(entry, _former_successor(store, entry, number), reason=None, author=author)
    accepted = entry.accepted or wanted.origin is None
    _write(undoing, store.entries.get(entry.id), content, undone.restore_note(number), accepted=accepted)
    lifecycle.clear_doubts_if_it_stands(entry.id)
    if stood and evidence.has_fallen(content):
        lifecycle.doubt_dependents(entry)
    if successor:
        _flag_rivals(store, successor.id, entry.id)


def _is_later_evidence(store: Store, link: Link, side: str, entry: Entry, wanted: Version) -> bool:
    """Return whether a link stands for a verdict or a finding that the hypothesis did not have at that version."""
    name = store.entries.get(link.source).name
    if evidence.cites(wanted.content, name):
        return False
    return evidence.cites(entry, name) or side == entry.verdict != wanted.content.verdict


def _line(store: Store, entry: Entry) -> list[Version]:
    return undone.line_of(store.entries.history(entry.id), entry.version_id)


def _moved(entry: Entry, option: str) -> Refused:
    return Refused(
        f"Nothing was undone: [{entry.name}] was last moved by a merge or split of projects, which `toldonce projects "
        f"split` or `merge` takes back. `toldonce undo {entry.name} {option}."
    )


def _is_vetoed(store: Store, entry: Entry) -> bool:
    if entry.kind != "lesson" or entry.status == "active":
        return False
    history = store.entries.history(entry.id)
    return any(version.note in VETO_NOTES and version.author == "person" for version in history)


def _refuse_if_vetoed(store: Store, entry: Entry) -> None:
    if _is_vetoed(store, entry):
        raise Refused(f"[{entry.name}] was vetoed, which is for good. If it should hold after all, write it as a rule.")


def _touched(change: Change) -> set[tuple[str, str]]:
    """Return the entry and name of each field that the change set or counts on."""
    fields = {(step.entry, name) for step in change.steps for name in step.fields() if name not in _BOOKKEEPING}
    return fields | {(link.source, "status") for link in change.replacements()}


def _in_the_way(entry: Entry, what: str) -> Conflict:
    return Conflict(f"Nothing was undone: {what} since. Take that back first, with `toldonce undo {entry.name}`.")


def _plan(store: Store, change: Change) -> list[tuple[Step, Content]]:
    """Return what each entry would say without the change, or raise if a later one is in the way."""
    _require_no_later_replacement(store, change)
    return [(step, _content_without(store, step)) for step in change.steps]


def _require_no_later_replacement(store: Store, change: Change) -> None:
    """Refuse to part a line of successors in the middle."""
    for successor in store.entries.many(link.source for link in change.replacements()):
        if successor.status == "replaced":
            raise _in_the_way(successor, f"[{successor.name}] has been replaced in its turn")
    own = {link.target for link in change.replacements()}
    for step in (step for step in change.steps if step.before is None):
        links = store.links.select(source=step.entry, type="replaces")
        for old in store.entries.many(link.target for link in links if link.target not in own):
            raise _in_the_way(old, f"[{store.entries.get(step.entry).name}] has replaced [{old.name}]")


def _content_without(store: Store, step: Step) -> Content:
    """Return what the entry would say now, had the step not been taken. One that it made is archived."""
    entry = store.entries.get(step.entry)
    now, after = _line(store, entry)[0].content, step.after.version.content
    before = step.before.version.content if step.before else replace(after, status="archived")
    changes: dict[str, Any] = {}
    for name in step.fields():
        was, became, current = (getattr(content, name) for content in (before, after, now))
        if current in (became, was):
            changes[name] = was
        elif name in MERGED_LISTS:
            kept = [item for item in was if item in current or item not in became]
            changes[name] = [*kept, *(item for item in current if item not in (*was, *became))][: limits.LIST_ITEMS]
        elif name not in _BOOKKEEPING and (step.before or current == "replaced"):
            raise _in_the_way(entry, f"the {name} of [{entry.name}] has changed again")
        elif name == "status":
            changes[name] = was
    if changes:
        _refuse_if_vetoed(store, entry)
    return replace(now, **changes)


def _reverse_step(undoing: _Undoing, step: Step, content: Content) -> None:
    store, before, after = undoing.store, step.before, step.after
    entry = store.entries.get(step.entry)
    accepted = before.accepted if before and before.accepted != after.accepted else entry.accepted
    first, last = before.version.version + 1 if before else 1, after.version.version
    if first <= last or accepted != entry.accepted:
        note = undone.undo_note(first, last) if first <= last else undone.UNDID_ACCEPTANCE
        home = (before and before.project != GLOBAL and before.project) or undoing.home
        origin = before.version.origin if before else None
        _write(undoing._replace(home=home), entry, content, note, accepted=accepted, origin=origin)
    if before is None:
        for link in store.links.around(entry.id):
            if link.type == "contradicts" and link.author == "toldonce":
                store.links.remove(link.id)
        return
    if before.stale != after.stale == entry.stale:
        store.write.set_stale(entry.id, before.stale)
    if before.reminded != after.reminded:
        store.write.set_reminded(entry.id, before.reminded)


def _write(
    undoing: _Undoing, entry: Entry, content: Content, note: str, *, accepted: bool, origin: str | None = None
) -> None:
    project = undoing.home if entry.project == GLOBAL else entry.project
    undoing.store.write.put_back(
        entry, content, author=undoing.author, note=note, project=project, accepted=accepted, origin=origin
    )


def _reverse_link(store: Store, effect: LinkEffect) -> None:
    existing = store.links.select(source=effect.source, target=effect.target, type=effect.type)
    if effect.is_added:
        for link in existing:
            store.links.remove(link.id)
    elif not existing:
        if effect.type == "replaces" and (successor := store.lifecycle.successor_of(effect.target)):
            old = store.entries.get(effect.target)
            raise _in_the_way(old, f"[{old.name}] has been replaced by [{successor.name}]")
        store.links.add(effect.source, effect.type, effect.target, effect.weight, author=effect.author)
    store.lifecycle.clear_doubts_if_it_stands(effect.target)


def _flag_rivals(store: Store, successor_id: str, returned_id: str) -> None:
    """An entry is back beside the one that had taken its place. Agents must not get both as if they agreed."""
    successor, returned = both = store.entries.many([successor_id, returned_id])
    if successor.text != returned.text and all(each.status == "active" and each.kind in WRITTEN_KINDS for each in both):
        ends = {successor.id, returned.id}
        around = store.links.around(returned.id)
        if not any(link.type == "contradicts" and {link.source, link.target} == ends for link in around):
            store.links.add(successor.id, "contradicts", returned.id, 1.0, author="toldonce")


def _unreplace(undoing: _Undoing, entry: Entry, line: list[Version]) -> Entry | None:
    """Part a replaced entry from its successor, which gives back what it took over. Return what holds in its place."""
    store, journal = undoing.store, undoing.store.lifecycle.journal
    recorded = (change for change in map(journal.find, journal.numbers_of(entry.id)) if change)
    change = next((each for each in recorded if any(link.target == entry.id for link in each.replacements())), None)
    if change is None:
        steps = zip(line[1:], line, strict=False)
        step = next(((parent, child) for parent, child in steps if parent.content.status != "replaced"), None)
        change = step and inferred_change(store, entry, *step)
    for taken in change.steps if change else ():
        if taken.entry != entry.id and taken.before and taken.fields():
            with suppress(Conflict):  # what has changed again since stays
                content = _content_without(store, taken)
                successor = store.entries.get(taken.entry)
                _write(undoing, successor, content, f"[{entry.name}] is back", accepted=successor.accepted)
    last = store.lifecycle.successor_of(entry.id)
    for link in store.links.select(target=entry.id, type="replaces"):
        store.links.remove(link.id)
    return last


def _former_successor(store: Store, entry: Entry, number: int) -> Entry:
    links = store.links.select(target=entry.id, type="replaces", removed=True)
    for successor in store.entries.many(link.source for link in reversed(links)):
        if successor.status == "active":
            return successor
    raise Conflict(f"At version {number} [{entry.name}] was replaced, by an entry that has ended. Restore another.")


def _former_project(store: Store, entry: Entry) -> str | None:
    """Return the project that a global entry was last in."""
    journal = store.lifecycle.journal
    for change in map(journal.find, journal.numbers_of(entry.id) if entry.project == GLOBAL else ()):
        step = change and change.step_of(entry.id)
        if step and step.before and step.before.project != GLOBAL:
            return step.before.project
    return None
