"""Following a session from project to project, by the rule of `history.places`."""

from toldonce.calls.hook_context import HookContext
from toldonce.history.places import moved_to, place_of
from toldonce.model import events


def follow(hook: HookContext, event: events.Event) -> None:
    """Move the session to where the person speaks. What was said at the place before stays behind."""
    notes = hook.notes
    if not notes.places:
        given = hook.call.session
        parent = hook.store.sessions.find(given.parent_key) if given.agent else None
        notes.places = list(parent.notes.places if parent else ()) or [hook.session.folder]
    if isinstance(event, events.Prompted) and event.by_human and not hook.is_subagent:
        place = place_of(hook.store.projects, hook.session.folder, notes.places, is_prompt=True)
        if place != notes.places[-1]:
            notes.places = moved_to(notes.places, place)
            notes.learning.request, notes.learning.agent, notes.learning.failing = "", "", []


def place_of_words(hook: HookContext) -> str:
    """Return the place that what the person and the agent now say belongs to."""
    return hook.notes.places[-1] if hook.notes.places else hook.session.folder


def place_of_action(hook: HookContext, folder: str | None = None) -> str:
    """Return the place of what the agent does in a folder, by default the one that it is in."""
    places = hook.notes.places or [hook.session.folder]
    place = place_of(hook.store.projects, folder or hook.session.folder, places, is_prompt=False)
    if place not in (*places, *hook.notes.folders):
        hook.notes.folders.append(place)
    return place
