"""The pages that report: Today, with the briefing and the morning report, and Measure, with its charts."""

import math
import os
from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from toldonce import limits
from toldonce.api import dispatch
from toldonce.api.registry import Operations
from toldonce.calls.caller import Caller
from toldonce.delivery.briefing import brief
from toldonce.errors import TooLarge
from toldonce.hooks.prime import Explanation, Primed
from toldonce.measure.report import Day
from toldonce.model.entry import GLOBAL, Entry
from toldonce.model.project import Project
from toldonce.sleep.morning import ReportedLesson, morning_report
from toldonce.web.request import Page, PageRequest

_MOST_BRIEFINGS = 12
_FEWEST_DAYS = 14
_MOST_DAYS = 366
_MOST_BARS = 45


def today_page(request: PageRequest) -> Page:
    store = request.store
    into = store.projects.get(request["into"]) if request["into"] else request.default_project
    caller = request.caller_in(into.id)
    caller.project = _located(request, into)
    primed = _try_moment(request, caller)
    projects = [request.project] if request.project else store.projects.all()
    # Not the operations `context` and `morning`: looking must start no reminder and mark no report as read.
    morning = morning_report(store, projects, mark_read=False)
    briefed = sorted(projects, key=lambda project: project.id != into.id) or [into]
    values = {
        "into": into,
        "briefings": [(project, _briefing(request, project)) for project in briefed[:_MOST_BRIEFINGS]],
        "unbriefed": briefed[_MOST_BRIEFINGS:],
        "morning": morning,
        "primed": primed,
        "lessons": _entries_by_name(request, [*(project.id for project in projects), GLOBAL], morning.lessons),
        "explained": _entries_by_name(request, caller.visible, primed.explanation if primed else []),
    }
    return Page("today.html", values)


def _briefing(request: PageRequest, project: Project) -> str | None:
    """Return what a session would start with, or None while the project is paused."""
    project = _located(request, project)
    return None if request.store.is_paused(project) else brief(request.runtime, project, folder=project.root).text


def _located(request: PageRequest, project: Project) -> Project:
    """Return the project as found through its folder, since only then does a submodule know its parent."""
    found = request.store.projects.find(project.root) if project.root and os.path.isdir(project.root) else None
    return found if found and found.id == project.id else project


def _try_moment(request: PageRequest, caller: Caller) -> Primed | None:
    """Return what an agent would be told at the prompt, file or command in the form, if it holds one."""
    moment = {"text": request["prompt"], "file": request["file"].strip(), "command": request["command"].strip()}
    characters = len("".join(moment.values()).strip())
    if characters > limits.QUERY_CHARACTERS:
        raise TooLarge(f"That has {characters:,} characters, and the limit is {limits.QUERY_CHARACTERS:,}.")
    return dispatch.invoke(caller, Operations.prime, {**moment, "explain": True}) if characters else None


def _entries_by_name(
    request: PageRequest, projects: Sequence[str], named: Sequence[ReportedLesson | Explanation]
) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for project in projects:
        for item in named:
            if entry := request.store.entries.named(project, item.name):
                found.setdefault(item.name, entry)
    return found


def measure_page(request: PageRequest) -> Page:
    measured = dispatch.invoke(request.caller, Operations.measure, {"all": not request.project})
    return Page("measure.html", {"measured": measured, "bar_chart": bar_chart})


class Bar(NamedTuple):
    first_day: str
    total: int
    part: int  # the share of the total that is highlighted


class BarChart(NamedTuple):
    """The geometry of a chart by day. measure.html draws it as SVG, in percent of its frame."""

    bars: list[Bar]
    top: int
    days_a_bar: int


def bar_chart(days: Sequence[Day], total: str, part: str | None = None) -> BarChart:
    """Return a chart of the fields of `Day` that `total` and `part` name.

    Days without a session keep their place, and many days are joined into weeks.
    """
    first, last = date.fromisoformat(days[0].date), date.fromisoformat(days[-1].date)
    span = min(max((last - first).days + 1, _FEWEST_DAYS), _MOST_DAYS)
    days_a_bar = 1 if span <= _MOST_BARS else 7
    bars = []
    for bars_back in reversed(range(math.ceil(span / days_a_bar))):
        end = last - timedelta(bars_back * days_a_bar)
        start = end - timedelta(days_a_bar - 1)
        covered = [day for day in days if start <= date.fromisoformat(day.date) <= end]
        part_sum = sum(getattr(day, part) for day in covered) if part else 0
        bars.append(Bar(str(start), sum(getattr(day, total) for day in covered), part_sum))
    return BarChart(bars, round_up(max(bar.total for bar in bars)), days_a_bar)


def round_up(value: int) -> int:
    """Return a round number at or above the value. It is even, so that the line at half of it has a whole number."""
    unit = max(10 ** (len(str(value)) - 1), 2)
    return int(max(math.ceil(value / unit), 1) * unit)
