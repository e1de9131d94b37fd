"""Merging entries from a peer: stripped of what a peer may not set, and with what was private here put back."""

from contextlib import suppress
from dataclasses import replace

from toldonce.model.entry import LESSON_KEY, Content, Version
from toldonce.model.graph import Graph, History, masked
from toldonce.model.link import Link
from toldonce.model.reconcile import in_order, is_merge
from toldonce.share.disclosures import record_disclosed
from toldonce.share.outgoing import learned_cues, shared_details
from toldonce.store.changes.weakening import Lifting, lifting_blocks
from toldonce.store.graph.collect import stored_stamps
from toldonce.store.graph.merge import Merged, copy_mask, merge
from toldonce.store.store import Store

_LAST = "2999-01-01T00:00:00.000000Z"
_OUTCOMES = ("came_true", "faded")  # what became of a lesson is each memory's own


class _TriedOut(Exception):
    """Rolls a trial back."""


def merge_incoming(
    store: Store, graph: Graph, project: str, *, origin: str, audience: str, accepted: bool, keep_outvoted: bool = True
) -> Merged:
    """Merge a peer's graph into the project, all or nothing, and record that the `audience` has its versions."""
    histories, received = [], {}
    with store.transaction():
        for history in graph.entries:
            mask = copy_mask(store, history.id, project)
            entry_id = masked(history.id, mask)
            # By the ids that the peer uses.
            stored = {masked(version.id, mask): version for version in store.entries.history(entry_id)}
            own = {version_id for version_id, version in stored.items() if not version.origin}
            received[entry_id] = [masked(version.id, mask) for version in history.versions if version.id not in own]
            histories.append(_adapted(history, stored))
        adapted = Graph(histories, graph.links, may_lack_checks=True)
        merged = merge(store, adapted, project, origin=origin, accepted=accepted, keep_outvoted=keep_outvoted)
        for entry_id, versions in received.items():
            record_disclosed(store, entry_id, audience, versions, received=True)
    return merged


def content_after(store: Store, graph: Graph, project: str, entry_id: str, *, wins: bool) -> Content:
    """Return what a stored entry would say after that merge, and change nothing. If it `wins`, it counts as later."""
    (history,) = graph.entries
    if wins:
        history = replace(history, versions=[replace(version, recorded=_LAST) for version in history.versions])
    with suppress(_TriedOut), store.transaction(), lifting_blocks(Lifting(every=True)):
        merge_incoming(
            store, Graph([history], []), project, origin="peer", audience="", accepted=True, keep_outvoted=False
        )
        head = store.entries.get(entry_id).version_id
        content = next(version.content for version in store.entries.history(entry_id) if version.id == head)
        raise _TriedOut
    return content


def is_unchanged_here(store: Store, entry_id: str) -> bool:
    """Return whether all its versions came from elsewhere. Those with parents then brought their stamps."""
    brought = stored_stamps(store, entry_id)
    return all(
        is_merge(version) or (version.origin and (version.id in brought or not version.parents))
        for version in store.entries.history(entry_id)
    )


def has_ends(store: Store, link: Link, project: str) -> bool:
    return len(store.entries.heads_of(local_id(store, end, project) for end in (link.source, link.target))) == 2


def local_id(store: Store, entry_id: str, project: str) -> str:
    """Return the id that a peer's entry has, or would have, in this project."""
    return masked(entry_id, copy_mask(store, entry_id, project))


def _adapted(history: History, stored: dict[str, Version]) -> History:
    versions = []
    for version in history.versions:
        content = _stripped(version.content)
        if ancestors := [stored[parent] for parent in version.parents if parent in stored]:
            content = _with_private_parts(content, in_order(ancestors)[-1].content)
        versions.append(replace(version, content=content))
    return replace(history, versions=versions)


def _stripped(content: Content) -> Content:
    """Return the content without the sender's local details. A lesson starts again as a candidate."""
    content = replace(content, source=None, scope="project", details=shared_details(content))
    if content.kind != "lesson":
        return content
    learning = content.details.get(LESSON_KEY)
    kept = {key: value for key, value in learning.items() if key not in _OUTCOMES} if isinstance(learning, dict) else {}
    status = "candidate" if content.status == "active" else content.status
    return replace(content, status=status, pinned=False, details={LESSON_KEY: kept})


def _with_private_parts(content: Content, parent: Content) -> Content:
    """Return a peer's edit with the parts of its parent that stayed behind when the entry left."""
    private = {key: value for key, value in parent.details.items() if key not in shared_details(parent)}
    prompts = [cue for cue in parent.when if cue in learned_cues(parent) and cue not in content.when]
    return replace(
        content,
        source=parent.source,
        details=private | content.details,
        when=[*content.when, *prompts],
        steps=parent.steps if content.step_ids == parent.step_ids else content.steps,
    )
