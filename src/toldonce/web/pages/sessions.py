"""Agents' sessions: what was delivered to each at which moment, and which checks it broke."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from toldonce.errors import NotFound
from toldonce.history.breaches import breaches_of
from toldonce.model.session import Activity, Delivery, SessionState
from toldonce.store.overview import give_sessions_their_projects
from toldonce.web.request import Page, PageRequest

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


class SessionSummary(NamedTuple):
    session: SessionState
    prompts: list[str]
    entry_names: list[str]  # of what was delivered after the briefing
    moments: Counter[str]


@dataclass
class TimelineEvent:
    """One hook call: what happened, and what was delivered for it, by moment."""

    activity: list[Activity] = field(default_factory=list)
    deliveries: dict[str, list[Delivery]] = field(default_factory=dict)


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
        # Activity is dropped once it is saved as an episode. The prompts that the session kept are then all there is.
        "prompts": [] if activity else session.notes.prompts,
        "deliveries": deliveries,
        "breaches": breaches,
        "outcomes": Counter(breach.outcome for breach in breaches if breach.outcome != "not checked"),
        "timeline": _timeline(activity, deliveries[-_MOST_DELIVERIES:]),
        "activity_titles": _ACTIVITY_TITLES,
        "entries": {entry.id: entry for entry in entries},
        "as_of": store.entries.as_of,
    }
    return Page("session.html", values)


def _timeline(activity: list[Activity], deliveries: list[Delivery]) -> list[TimelineEvent]:
    """Return the events in order. All that one hook call records has the same `at`."""
    events: defaultdict[str, TimelineEvent] = defaultdict(TimelineEvent)
    for row in activity:
        events[row.at].activity.append(row)
    for delivery in deliveries:
        events[delivery.at].deliveries.setdefault(delivery.moment, []).append(delivery)
    return [events[at] for at in sorted(events)]


def _summary(session: SessionState, deliveries: list[Delivery]) -> SessionSummary:
    names = dict.fromkeys(delivery.name for delivery in deliveries if delivery.entry and delivery.moment != "briefing")
    moments = Counter[str](delivery.moment for delivery in deliveries)
    return SessionSummary(session, session.notes.prompts, list(names), moments)


def _deliveries_to(request: PageRequest, session: SessionState) -> list[Delivery]:
    return request.store.sessions.delivered(sessions=[session.key])
