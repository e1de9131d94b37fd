"""Agents' sessions, and what each was told at which moment."""

from collections import Counter
from itertools import groupby
from typing import Any, NamedTuple

from toldonce.errors import NotFound
from toldonce.store.sessions import Activity, Delivery
from toldonce.web.asking import Asked, Page

PAGE_SIZE = 40
_MOST_DELIVERIES = 2000
_ANSWERS = {"prompt": ("prompt", "nudge"), "failed": ("failure",)}  # the moments that an activity brings about


class Step(NamedTuple):
    at: str
    moment: str  # of deliveries, or else the kind of an activity
    deliveries: list[Delivery]
    detail: dict[str, Any]


def listing(asked: Asked) -> Page:
    sessions, page = asked.store.sessions, max(asked.number("page"), 1)
    found = sessions.where(
        "?1 IS NULL OR project = ?1 ORDER BY active DESC LIMIT ?2 OFFSET ?3",
        *(asked.project_id, PAGE_SIZE + 1, (page - 1) * PAGE_SIZE),
    )
    told = {each.key: _deliveries(asked, each.key) for each in found}
    values = {
        "sessions": found[:PAGE_SIZE],
        "told": told,
        "moments": {key: Counter(each.moment for each in deliveries) for key, deliveries in told.items()},
        "page": page,
        "goes_on": len(found) > PAGE_SIZE,
    }
    return Page("sessions.html", values)


def page(asked: Asked) -> Page:
    if not (session := asked.store.sessions.find(asked["key"])):
        raise NotFound("There is no such session. Old ones expire.")
    deliveries = _deliveries(asked, session.key)
    values = {
        "session": session,
        "as_of": asked.store.entries.as_of,
        "deliveries": deliveries,
        "steps": _steps(asked.store.sessions.activity(session.key), deliveries),
        "entries": {
            each.id: each for each in asked.store.entries.many(each.entry for each in deliveries if each.entry)
        },
    }
    return Page("session.html", values)


def _steps(activity: list[Activity], deliveries: list[Delivery]) -> list[Step]:
    """A hook stamps its deliveries as it starts and its activity as it ends, so causes are moved up."""
    moments = groupby(deliveries, key=lambda each: (each.at, each.moment))
    told = [Step(at, moment, list(group), {}) for (at, moment), group in moments]
    done, previous = [], ""
    for _, at, kind, detail in activity:
        effects = [each.at for each in told if each.moment in _ANSWERS.get(kind, ()) and previous < each.at <= at]
        done.append(Step(max(effects, default=at), kind, [], detail))
        previous = at
    return sorted([*done, *told], key=lambda step: step.at)


def _deliveries(asked: Asked, key: str) -> list[Delivery]:
    return asked.store.sessions.deliveries(
        "session = ? AND moment != 'write' ORDER BY number LIMIT ?", key, _MOST_DELIVERIES
    )
