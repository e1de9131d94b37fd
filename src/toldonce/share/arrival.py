"""Taking in entries from another memory."""

from dataclasses import replace

from toldonce.model.entry import Content
from toldonce.model.graph import Graph, History, masked
from toldonce.model.reconcile import in_order
from toldonce.share.outgoing import learned_cues, note_disclosed, shared_details
from toldonce.store.merge import Merged, copy_mask, merge
from toldonce.store.store import Store

_OUTCOMES = ("came_true", "faded")  # what became of a lesson is each memory's own


def take_in(store: Store, graph: Graph, project: str, *, origin: str, audience: str, accepted: bool) -> Merged:
    """All or nothing. `audience` is where the graph came from."""
    with store.transaction():
        arrivals = [_Arrival(store, history, project) for history in graph.entries]
        adapted = Graph([arrival.history for arrival in arrivals], graph.links)
        merged = merge(store, adapted, project, origin=origin, accepted=accepted)
        for arrival in arrivals:
            note_disclosed(store, arrival.entry, audience, arrival.heard, heard=True)
    return merged


def id_here(store: Store, entry: str, project: str) -> str:
    return masked(entry, copy_mask(store, entry, project))


class _Arrival:
    def __init__(self, store: Store, history: History, project: str) -> None:
        mask = copy_mask(store, history.id, project)
        self.entry = masked(history.id, mask)
        stored = {masked(each.id, mask): each for each in store.entries.history(self.entry)}
        own = {version_id for version_id, each in stored.items() if not each.origin}
        self.heard = [masked(each.id, mask) for each in history.versions if each.id not in own]
        versions = []
        for version in history.versions:
            content = _as_new_here(version.content)
            if ancestors := [stored[each] for each in version.parents if each in stored]:
                content = _with_private_parts(content, in_order(ancestors)[-1].content)
            versions.append(replace(version, content=content))
        self.history = replace(history, versions=versions)


def _as_new_here(content: Content) -> Content:
    content = replace(content, source=None, scope="project", details=shared_details(content))
    if content.kind != "lesson":
        return content
    learning = content.details.get("learning")
    kept = {key: value for key, value in learning.items() if key not in _OUTCOMES} if isinstance(learning, dict) else {}
    status = "candidate" if content.status == "active" else content.status
    return replace(content, status=status, pinned=False, details={"learning": kept})


def _with_private_parts(content: Content, parent: Content) -> Content:
    """What stayed behind when the entry left is not lost when an edit of it comes back."""
    private = {key: value for key, value in parent.details.items() if key not in shared_details(parent)}
    prompts = [cue for cue in parent.when if cue in learned_cues(parent) and cue not in content.when]
    return replace(
        content,
        source=parent.source,
        details=private | content.details,
        when=[*content.when, *prompts],
        steps=parent.steps if content.step_ids == parent.step_ids else content.steps,
    )
