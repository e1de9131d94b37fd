"""Agents' sessions, and what each was told at which moment."""

from collections import Counter
from itertools import groupby
from typing import Any, NamedTuple

from toldonce.errors import NotFound
from toldonce.store.sessions import Activity, Delivery
from toldonce.web.request import Page, PageRequest

PAGE_SIZE = 40
_MOST_DELIVERIES = 2000
_ANSWERS = {"prompt": ("prompt", "nudge"), "failed": ("failure",)}  # the moments that an activity brings about


class TimelineStep(NamedTuple):
    at: str
    moment: str  # of deliveries, or else the kind of an activity
    deliveries: list[Delivery]
    detail: dict[str, Any]


def listing(request: PageRequest) -> Page:
    sessions, page = request.store.sessions, max(request.number("page"), 1)
    found = sessions.where(
        "?1 IS NULL OR project = ?1 ORDER BY active DESC LIMIT ?2 OFFSET ?3",
        *(request.project_id, PAGE_SIZE + 1, (page - 1) * PAGE_SIZE),
    )
    told = {each.key: _deliveries(request, each.key) for each in found}
    values = {
        "sessions": found[:PAGE_SIZE],
        "told": told,
        "moments": {key: Counter(each.moment for each in deliveries) for key, deliveries in told.items()},
        "page": page,
        "goes_on": len(found) > PAGE_SIZE,
    }
    return Page("sessions.html", values)


def page(request: PageRequest) -> Page:
    if not (session := request.store.sessions.find(request["key"])):
        raise NotFound("There is no such session. Old ones expire.")
    deliveries = _deliveries(request, session.key)
    values = {
        "session": session,
        "as_of": request.store.entries.as_of,
        "deliveries": deliveries,
        "steps": _steps(request.store.sessions.activity(session.key), deliveries),
        "entries": {
            each.id: each for each in request.store.entries.many(each.entry for each in deliveries if each.entry)
        },
    }
    return Page("session.html", values)


def _steps(activity: list[Activity], deliveries: list[Delivery]) -> list[TimelineStep]:
    """A hook stamps its deliveries as it starts and its activity as it ends, so causes are moved up."""
    moments = groupby(deliveries, key=lambda each: (each.at, each.moment))
    told = [TimelineStep(at, moment, list(group), {}) for (at, moment), group in moments]
    done, previous = [], ""
    for _, at, kind, detail in activity:
        effects = [each.at for each in told if each.moment in _ANSWERS.get(kind, ()) and previous < each.at <= at]
        done.append(TimelineStep(max(effects, default=at), kind, [], detail))
        previous = at
    return sorted([*done, *told], key=lambda step: step.at)


def _deliveries(request: PageRequest, key: str) -> list[Delivery]:
    return request.store.sessions.deliveries(
        "session = ? AND moment != 'write' ORDER BY number LIMIT ?", key, _MOST_DELIVERIES
    )
