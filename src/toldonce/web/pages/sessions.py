"""Agents' sessions: what was delivered to each at which moment, and which checks it broke."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from toldonce.api import dispatch
from toldonce.api.registry import Operations
from toldonce.errors import NotFound
from toldonce.history.breaches import LoggedBreach, breaches_of
from toldonce.model.not_here import NotHere
from toldonce.model.session import Activity, Delivery, SessionState, Trigger
from toldonce.store.overview import give_sessions_their_projects
from toldonce.web.request import Done, Page, PageRequest, Undo

PAGE_SIZE = 40
_MOST_DELIVERIES = 2000
# The kinds of activity that a session's page shows. Only earlier versions recorded "passed".
_ACTIVITY_TITLES = {
    "prompt": "You asked",
    "edit": "The agent edited",
    "failed": "A command failed",
    "passed": "A command passed",
    "reply": "The agent replied",
}
_AS_TRIGGERS = {"prompt": "prompt", "edit": "file", "failed": "command", "reply": "message"}


class SessionSummary(NamedTuple):
    session: SessionState
    prompts: list[str]
    entry_names: list[str]  # of what was delivered after the briefing
    moments: Counter[str]


@dataclass
class TimelineEvent:
    """One hook call: what happened, and what was delivered for it, by trigger and moment."""

    activity: list[Activity] = field(default_factory=list)
    deliveries: dict[tuple[Trigger | None, str], list[Delivery]] = field(default_factory=dict)


def list_page(request: PageRequest) -> Page:
    give_sessions_their_projects(request.store)
    page = max(request.number("page"), 1)
    projects = [request.project.id] if request.project else None
    found = request.store.sessions.select(projects=projects, limit=PAGE_SIZE + 1, offset=(page - 1) * PAGE_SIZE)
    summaries = [_summary(session, _deliveries_to(request, session)) for session in found[:PAGE_SIZE]]
    return Page("sessions.html", {"summaries": summaries, "page": page, "has_more": len(found) > PAGE_SIZE})


def session_page(request: PageRequest) -> Page:
    store = request.store
    give_sessions_their_projects(store)
    if not (session := store.sessions.find(request["key"])):
        raise NotFound("There is no such session. Old ones expire.")
    deliveries = _deliveries_to(request, session)
    activity = [row for row in store.sessions.activity(session.key) if row.kind in _ACTIVITY_TITLES]
    related = store.sessions.of_conversation(session.key.partition(":")[2])
    with_subagents = [key for key in related if f"{key}/".startswith(f"{session.key}/")]
    breaches = breaches_of(store).select(sessions=with_subagents)
    named = {*(delivery.entry for delivery in deliveries), *(breach.entry for breach in breaches)}
    entries = store.entries.many(filter(None, named))
    values = {
        "session": session,
        # Activity is dropped once it is saved as an episode, and earlier versions kept no triggers.
        "prompts": [] if activity or any(each.trigger for each in deliveries) else session.notes.prompts,
        "breaches_at": _by_call(session, breaches),
        "exceptions": _exceptions_made(request, session),
        "deliveries": deliveries,
        "breaches": breaches,
        "outcomes": Counter(breach.outcome for breach in breaches if breach.outcome != "not checked"),
        "timeline": _timeline(activity, deliveries[-_MOST_DELIVERIES:]),
        "activity_titles": _ACTIVITY_TITLES,
        "entries": {entry.id: entry for entry in entries},
        "as_of": store.entries.as_of,
    }
    return Page("session.html", values)


def say_not_here(request: PageRequest) -> Done:
    entry, key = request.entry, request["key"]
    made = dispatch.invoke(
        request.entry_caller, Operations.not_here, {"name": entry.id, "session": key, "at": request["when"]}
    )
    undo = (
        Undo(f"entry/{entry.id}/undo", {"change": made.change, "back": "session", "key": key}) if made.change else None
    )
    return Done(request.url("session", key=key), made.understood(), undo)


def _exceptions_made(request: PageRequest, session: SessionState) -> dict[tuple[str, str], NotHere]:
    """Return the standing exceptions by their entry and the time of their delivery, or else "briefing"."""
    found = request.store.exceptions.select()
    at_moments = {(each.entry, each.at): each for each in found if each.kind != "briefing"}
    briefing = (each for each in found if each.kind == "briefing" and each.project == session.project)
    return at_moments | {(each.entry, "briefing"): each for each in briefing}


def _by_call(session: SessionState, breaches: list[LoggedBreach]) -> dict[tuple[str, str], list[LoggedBreach]]:
    found: dict[tuple[str, str], list[LoggedBreach]] = {}
    for breach in (breach for breach in breaches if breach.session == session.key):
        found.setdefault((breach.entry, breach.at), []).append(breach)
    return found


def _timeline(activity: list[Activity], deliveries: list[Delivery]) -> list[TimelineEvent]:
    """Return the events in order. All that one hook call records has the same `at`."""
    events: defaultdict[str, TimelineEvent] = defaultdict(TimelineEvent)
    triggered = {(each.at, each.trigger.kind) for each in deliveries if each.trigger and each.trigger.text}
    for row in activity:
        if (row.at, _AS_TRIGGERS.get(row.kind)) not in triggered:
            events[row.at].activity.append(row)
    for delivery in deliveries:
        events[delivery.at].deliveries.setdefault((delivery.trigger, delivery.moment), []).append(delivery)
    return [events[at] for at in sorted(events)]


def _summary(session: SessionState, deliveries: list[Delivery]) -> SessionSummary:
    names = dict.fromkeys(delivery.name for delivery in deliveries if delivery.entry and delivery.moment != "briefing")
    moments = Counter[str](delivery.moment for delivery in deliveries)
    return SessionSummary(session, session.notes.prompts, list(names), moments)


def _deliveries_to(request: PageRequest, session: SessionState) -> list[Delivery]:
    return request.store.sessions.delivered(sessions=[session.key])
