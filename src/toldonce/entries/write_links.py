"""The operations that join entries: `link`, and `chain`, which also writes its steps."""

from typing import Annotated, Any

from toldonce.calls.caller import Caller
from toldonce.calls.ended import require_current
from toldonce.calls.plans import taking_warning
from toldonce.entries.write_replies import Chained, Settled
from toldonce.entries.write_rules import (
    add_links,
    amend,
    count_as_seen,
    editable,
    position,
    project_for,
    put_steps,
    writable,
)
from toldonce.entries.write_similar import similar_to
from toldonce.entries.write_steps import fields_of, new_step, require_outline, saved_chain, saved_step
from toldonce.errors import BadInput, NotFound
from toldonce.model.chain import NewStep
from toldonce.model.entry import GLOBAL, Content, Entry
from toldonce.model.evidence import SIDES
from toldonce.model.link import LinkType, NewLink
from toldonce.store.changes.redaction_notes import redaction_notes
from toldonce.store.matchable import require_matchable

NO_WEIGHT = "weight is required: the strength of the link, from 0 to 1."


def link(
    caller: Caller,
    name: str,
    type: LinkType,
    to: str,
    weight: Annotated[float | None, "0-1; evidence under 0.5 decides nothing"] = None,
    remove: Annotated[bool, "take the link away"] = False,
) -> Settled:
    """Link two entries ("name type to"), or remove the link."""
    if remove:
        return _unlink(caller, name, type, to)
    if weight is None:
        raise BadInput(NO_WEIGHT)
    with caller.store.lifecycle.change("replace" if type == "replaces" else "link", caller.actor) as change:
        source = writable(caller, name)
        judged, dependents = add_links(caller, source, [NewLink(type, to, weight)])
        entry = caller.store.entries.get(source.id)
    return Settled(entry=entry, change=change.number, reader=caller.actor, judged=judged, dependents=dependents)


def _unlink(caller: Caller, name: str, link_type: LinkType, to: str) -> Settled:
    store, dependents = caller.store, []
    with store.lifecycle.change("unlink", caller.actor) as change:
        source, target = writable(caller, name), writable(caller, to)
        links = store.links.select(source=source.id, target=target.id, type=link_type)
        if link_type == "contradicts":  # it says the same both ways
            links += store.links.select(source=target.id, target=source.id, type=link_type)
        if not links:
            raise NotFound(f"There is no link [{source.name}] {link_type} [{target.name}]. `read` shows its links.")
        if link_type == "replaces" or (target.verdict and link_type in SIDES):
            require_current(caller, target)
        for each in links:
            dependents += store.lifecycle.unlink(each, author=caller.actor)
        if link_type == "part_of" and source.id in target.step_ids:
            require_current(caller, target)
            put_steps(caller, target, store.entries.many(step for step in target.step_ids if step != source.id))
        source, now = store.entries.many([source.id, target.id])
    return Settled(
        entry=source,
        change=change.number,
        reader=caller.actor,
        removed=f"[{source.name}] {link_type} [{target.name}]",
        judged=[now] if now.verdict and now.version != target.version else [],
        dependents=dependents,
    )


def chain(
    caller: Caller,
    name: str,
    summary: Annotated[str | None, "where it stands; a new one needs it"] = None,
    steps: Annotated[list[NewStep | str] | None, "a saved entry's name, or a step as JSON"] = None,
) -> Chained:
    """Save an investigation or plan with all its steps at once. Call again to add or update steps.
    A new step needs kind and text; a saved one only what changed."""
    given = [NewStep(step) if isinstance(step, str) else step for step in steps or ()]
    before = saved_chain(caller, name)
    require_outline(caller, before, summary, len(given))
    is_enough = before and not any(step.text for step in given)  # to write nothing new takes no project
    project, store = GLOBAL if is_enough else project_for(caller, None), caller.store
    with store.lifecycle.change("chain", caller.actor) as change:
        before = before and editable(caller, before.id)
        written = _Steps(caller, project, before)
        entries = [written.write(step) for step in given]
        own = {"text": summary, **position(caller)} if summary else {}
        if before:
            saved = put_steps(caller, before, _merged(store.entries.many(before.step_ids), entries), own)
        else:
            entries_once = list({entry.id: entry for entry in entries}.values())
            names, ids = [each.name for each in entries_once], [each.id for each in entries_once]
            content = Content(kind="chain", name=name, **own, steps=names, step_ids=ids)
            saved = store.write.add(project, content, author=caller.actor)
            put_steps(caller, saved, entries_once)
        judged, dependents = written.connect(
            saved, [(entry, step.links or []) for entry, step in zip(entries, given, strict=True)]
        )
        saved, added = store.entries.get(saved.id), store.entries.many(written.added)
    for entry in (saved, *added):
        count_as_seen(caller, entry)
    taken = store.entries.many(entry.id for entry, step in zip(entries, given, strict=True) if step.progress == "doing")
    warnings = [line for task in taken for line in taking_warning(store, task, caller.readable)]
    texts: dict[str, Any] = {"name": name, "summary": summary, "a step": [fields_of(step) for step in given]}
    return Chained(
        entry=saved,
        change=change.number,
        reader=caller.actor,
        notes=[*warnings, *redaction_notes(texts)],
        added=added,
        is_new=before is None,
        judged=judged,
        similar=similar_to(caller, added),
        dependents=dependents,
    )


def _merged(had: list[Entry], given: list[Entry]) -> list[Entry]:
    """Return a chain's steps. New ones follow the others, unless all are given, and so their order."""
    is_whole = {step.id for step in had} <= {step.id for step in given}
    return list({step.id: step for step in (given if is_whole else [*had, *given])}.values())


class _Steps:
    """The steps of one call. Their links and doubts come last, so that their order does not matter."""

    def __init__(self, caller: Caller, project: str, chain: Entry | None) -> None:
        self._caller = caller
        self._project = project
        self._chain = chain
        self._amended: dict[str, Entry] = {}  # as they were before
        self.added: list[str] = []

    def write(self, step: NewStep) -> Entry:
        caller, fields = self._caller, fields_of(step)
        entry, changes = saved_step(caller, self._chain, fields)
        require_matchable(changes, entry)
        if entry is None:
            content = Content(**new_step(caller, changes), **position(caller))
            entry = caller.store.write.add(self._project, content, author=caller.actor)
            self.added.append(entry.id)
        elif changes:
            self._amended.setdefault(entry.id, entry)
            amend(caller, entry, changes, adding=True)
            caller.store.lifecycle.settle(entry.id)
        return entry

    def connect(self, chain: Entry, links: list[tuple[Entry, list[NewLink]]]) -> tuple[list[Entry], list[Entry]]:
        """Add the links. Return the hypotheses that they bear on, and the conclusions that the call puts in doubt."""
        caller, store = self._caller, self._caller.store
        judged: list[Entry] = []
        dependents: list[Entry] = []
        for entry, own in links:
            found, doubted = add_links(caller, store.entries.get(entry.id), own)
            judged, dependents = judged + found, dependents + doubted
        self._add_grounds(store.entries.many(chain.step_ids))
        for before in self._amended.values():
            dependents += store.lifecycle.follow_verdict(before)
        knowing = {chain.id, *self.added, *self._amended}  # whoever wrote these knew of all this
        for entry_id in knowing:
            store.lifecycle.settle(entry_id)
        return (
            store.entries.many(dict.fromkeys(entry.id for entry in judged)),
            list({entry.id: entry for entry in dependents if entry.id not in knowing}.values()),
        )

    def _add_grounds(self, steps: list[Entry]) -> None:
        """Where a new step names no ground, a hypothesis grew from the symptom and any finding just before it.

        A decision grew from the cause.
        """
        links = self._caller.store.links

        def is_clue(step: Entry) -> bool:
            is_finding = step.kind == "observation" or step.verdict == "confirmed"
            return is_finding and not any(link.type in SIDES for link in links.select(source=step.id))

        for number, step in enumerate(steps):
            earlier = [other for other in steps[:number] if other.status == "active"]
            symptom = [other for other in earlier if other.kind == "observation"][:1]
            grounds = {
                "hypothesis": symptom + [other for other in earlier[-1:] if other not in symptom and is_clue(other)],
                "decision": [other for other in earlier if other.verdict == "confirmed"],
            }.get(step.kind, [])
            if step.id in self.added and not links.select(source=step.id, type="grew_from"):
                for ground in grounds:
                    links.add(step.id, "grew_from", ground.id, 1.0, author=self._caller.actor)
