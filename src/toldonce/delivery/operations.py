"""The operations of delivery: the briefing on request, the log of deliveries, and the job that saves an episode."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from itertools import groupby
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.delivery import episodes
from toldonce.delivery.briefing import brief
from toldonce.errors import BadInput
from toldonce.history.breaches import Breaches, LoggedBreach
from toldonce.model import times
from toldonce.model.session import Delivery, Trigger
from toldonce.text.display import clip, counted


def context(caller: Caller) -> Message:
    """The briefing: rules, debts, work in flight."""
    if caller.store.is_paused(caller.project):
        return Message("")
    briefing = brief(caller.runtime, caller.project, session=caller.session, folder=caller.folder)
    if not caller.visiting:
        caller.store.write.start_reminders(briefing.reminders)
    return Message(briefing.text)


@dataclass(frozen=True)
class Log:
    deliveries: list[Delivery]  # oldest first
    breaches: list[LoggedBreach] = field(default_factory=list)  # in the time of those deliveries

    def render(self) -> str:
        lines = []
        results: dict[tuple[str, str, str | None], list[str]] = {}
        for breach in self.breaches:
            result = f"{breach.outcome} at {breach.place}" if breach.place else breach.outcome
            results.setdefault((breach.session, breach.at, breach.entry), []).append(result)
        for session, deliveries in groupby(self.deliveries, key=lambda delivery: delivery.session):
            lines.append(session)
            for delivery in deliveries:
                what = f"[{delivery.name}]" if delivery.entry else delivery.name
                outcomes = results.pop((session, delivery.at, delivery.entry), []) if delivery.moment == "hold" else []
                withheld = "withheld by the trial" if delivery.withheld else ""
                trigger = _in_words(delivery.trigger) if delivery.trigger and not outcomes else ""
                notes = "; ".join(filter(None, [*outcomes, trigger, delivery.why, withheld]))
                at = datetime.fromisoformat(delivery.at).astimezone()
                lines.append(f"  {at:%Y-%m-%d %H:%M}  {delivery.moment:<9} {what}  {notes}".rstrip())
        lines += [f"[{b.name}] was not checked at {b.place}" for b in self.breaches if b.outcome == "not checked"]
        return "\n".join(lines) or "Nothing has been delivered here yet. `toldonce status` shows whether hooks arrive."


def _in_words(trigger: Trigger) -> str:
    if not trigger.text:
        return f"at a {trigger.kind} that was not kept"
    text = clip(trigger.text, 80)
    return f"at “{text}”" if trigger.kind in ("prompt", "message") else f"at `{text}`"


def log(
    caller: Caller,
    n: Annotated[int, "how many of the latest"] = 50,
    session: Annotated[str | None, "only sessions whose id holds this"] = None,
    name: Annotated[str | None, "only this entry"] = None,
    all_projects: bool = False,
) -> Log:
    """What was delivered to which session, at which moment and why, and what came of each breach."""
    if not 1 <= n <= 100_000:
        raise BadInput(f"n cannot be {n}. Give a number from 1 to 100,000.")
    sessions, keys, readable = caller.store.sessions, None, caller.readable
    if session or (readable is not None and (all_projects or name)):
        keys = [found.key for found in sessions.select(projects=readable) if (session or "") in found.key]
    elif not (all_projects or name):
        projects, folder = [caller.project.id] if caller.project else [], None if caller.project_name else caller.folder
        keys = [found.key for found in sessions.select(projects=projects, folder=folder)]
    entry = caller.entry_to_read(name).id if name else None
    deliveries = sessions.delivered(sessions=keys, entry=entry, limit=n)
    deliveries = deliveries if readable is None else _without_others_words(caller, deliveries, readable)
    after = times.shifted(deliveries[0].at, seconds=-1) if len(deliveries) == n else ""
    return Log(deliveries, Breaches(sessions.db).select(sessions=keys, entry=entry, after=after))


def _without_others_words(caller: Caller, deliveries: list[Delivery], readable: list[str]) -> list[Delivery]:
    """Blank the triggers from projects that the caller may not read, at which a session of its own may have been."""

    @cache
    def may_read(folder: str) -> bool:
        project = caller.store.projects.find(folder) if folder else None
        return project.id in readable if project else folder in ("", caller.folder)

    return [
        replace(each, trigger=Trigger(each.trigger.kind, ""))
        if each.trigger and not may_read(each.trigger.folder)
        else each
        for each in deliveries
    ]


def close_session(caller: Caller, session: str) -> Message:
    """Turn a session's working state into an episode."""
    state = caller.store.sessions.find(session)
    return Message(counted(len(episodes.close_session(caller.runtime, state) if state else []), "episode"))
