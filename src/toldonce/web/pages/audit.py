"""The audit: how often each rule was broken, with a chart over time."""

import math
from datetime import date, timedelta
from typing import NamedTuple

from toldonce.audit.operations import audit_here, read_new_transcripts
from toldonce.audit.report import AuditDay, AuditedRule, RuleAudit
from toldonce.model import times
from toldonce.model.entry import GLOBAL
from toldonce.web.pages.reports import round_up
from toldonce.web.request import Done, Page, PageRequest

_REPLAY_SECONDS = 10
_FEWEST_DAYS = 14
_MOST_BARS = 60


def audit_page(request: PageRequest) -> Page:
    since = times.parse_since(request["since"]) if request["since"].strip() else ""
    entry = request.entry if request["id"] else None
    project = entry.project if entry and entry.project != GLOBAL else request.default_project.id
    audited = audit_here(request.caller_in(project), entry, since, _REPLAY_SECONDS)
    return Page("audit.html", {"audited": audited, "timeline": timeline})


def read_transcripts(request: PageRequest) -> Done:
    warnings = read_new_transcripts(request.caller_in(request.default_project.id))
    return Done(request.url("audit"), "\n".join(["The new transcripts are read.", *warnings]))


class Timeline(NamedTuple):
    """The geometry of a rule's chart. audit.html draws it as SVG, in percent of its frame."""

    bars: list[AuditDay]  # each dated by its first day
    top: int
    days_a_bar: int
    saved_at: float | None  # where the rule was saved, if that is within the chart


def timeline(audited: RuleAudit, rule: AuditedRule) -> Timeline:
    """Return its chart over the days of the whole audit, so that the rules' charts line up."""
    first, last = (date.fromisoformat(day or times.today()) for day in (audited.first, audited.last))
    span = max((last - first).days + 1, _FEWEST_DAYS)
    days_a_bar = 1 if span <= _MOST_BARS else 7 * math.ceil(span / _MOST_BARS / 7)
    bars = [AuditDay(str(first + timedelta(offset))) for offset in range(0, span, days_a_bar)]
    for day in rule.days:
        bar = bars[(date.fromisoformat(day.date) - first).days // days_a_bar]
        bar.chances += day.chances
        bar.breaches += day.breaches
        bar.stopped += day.stopped
    saved_at = 100 * times.days_between(str(first), rule.saved) / (len(bars) * days_a_bar)
    top = round_up(max(bar.breaches + bar.stopped for bar in bars))
    return Timeline(bars, top, days_a_bar, saved_at if 0 <= saved_at <= 100 else None)
