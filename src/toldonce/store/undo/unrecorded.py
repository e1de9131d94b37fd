"""The change behind a version that has no record: one from an earlier release, a sync, an import or toldonce itself."""

from itertools import pairwise

from toldonce.model.entry import Entry, Version
from toldonce.model.evidence import SIDES
from toldonce.model.link import Link
from toldonce.model.undone import line_of
from toldonce.store.changes.journal import Change, LinkEffect, State, Step
from toldonce.store.store import Store


def inferred_change(store: Store, entry: Entry, parent: Version | None, version: Version) -> Change:
    """Return the step from `parent` to `version`, with the links and the pin that came with it."""
    step = step_between(entry, parent, version)
    change = Change(number=None, operation=None if parent else "remember", author=version.author, steps=[step])
    if parent is None:
        return change
    before, after = parent.content, version.content
    if after.status == "replaced" and before.status != "replaced":
        for link in store.links.select(target=entry.id, type="replaces"):
            change.links.append(link_effect(link))
            if before.pinned and before.status == "active":
                change.steps += _pin_taken_over(store, link)
    if (after.verdict, after.evidence) != (before.verdict, before.evidence):
        links = [link for link in store.links.select(target=entry.id) if link.type in SIDES]
        change.links += [link_effect(link) for link in links if parent.recorded <= link.created <= version.recorded]
    if version.note and not set(step.fields()) - {"commit", "branch"}:  # it was confirmed as still true
        links = store.links.select(source=entry.id, type="contradicts", removed=True)
        links += store.links.select(target=entry.id, type="contradicts", removed=True)
        settled = [link for link in links if parent.recorded <= (link.removed or "") <= version.recorded]
        change.links += [link_effect(link, is_added=False) for link in settled]
    return change


def step_between(entry: Entry, parent: Version | None, version: Version) -> Step:
    after = State(version, entry.accepted, entry.stale, None, entry.project)
    # What was written here needs no accepting, also once another person's edit of it is taken back.
    before = State(parent, entry.accepted or parent.origin is None, entry.stale, None, None) if parent else None
    return Step(entry.id, before, after, entry.author)


def link_effect(link: Link, *, is_added: bool = True) -> LinkEffect:
    return LinkEffect(is_added, link.source, link.target, link.type, link.weight, link.author)


def _pin_taken_over(store: Store, replaces: Link) -> list[Step]:
    """Return the successor's first step after the link, if all that it did was to pin it."""
    successor = store.entries.get(replaces.source)
    line = line_of(store.entries.history(successor.id), successor.version_id)[::-1]
    for parent, version in pairwise(line):
        if version.recorded >= replaces.created:
            step = step_between(successor, parent, version)
            return [step] if version.content.pinned and step.fields() == ["pinned"] else []
    return []
