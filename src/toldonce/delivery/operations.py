"""The operations of delivery: the briefing on request, the log of deliveries, and the job that saves an episode."""

from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.delivery import episodes
from toldonce.delivery.briefing import brief
from toldonce.errors import BadInput
from toldonce.model.session import Delivery
from toldonce.text.display import counted


def context(caller: Caller) -> Message:
    """The briefing: pinned rules, debts, work in flight, recent decisions."""
    if caller.store.is_paused(caller.project):
        return Message("")
    briefing = brief(caller.runtime, caller.project, session=caller.session, folder=caller.folder)
    if not caller.visiting:
        caller.store.write.start_reminders(briefing.reminders)
    return Message(briefing.text)


@dataclass(frozen=True)
class Log:
    deliveries: list[Delivery]  # oldest first

    def render(self) -> str:
        lines = []
        for session, deliveries in groupby(self.deliveries, key=lambda delivery: delivery.session):
            lines.append(session)
            for delivery in deliveries:
                what = f"[{delivery.name}]" if delivery.entry else delivery.name
                notes = "; ".join(filter(None, [delivery.why, "withheld by the trial" if delivery.withheld else ""]))
                at = datetime.fromisoformat(delivery.at).astimezone()
                lines.append(f"  {at:%Y-%m-%d %H:%M}  {delivery.moment:<9} {what}  {notes}".rstrip())
        return "\n".join(lines) or "Nothing has been delivered here yet. `toldonce status` shows whether hooks arrive."


def log(
    caller: Caller,
    n: Annotated[int, "how many of the latest"] = 50,
    session: Annotated[str | None, "only sessions whose id holds this"] = None,
    name: Annotated[str | None, "only this entry"] = None,
    all_projects: bool = False,
) -> Log:
    """What was delivered to which session, at which moment, and why."""
    if not 1 <= n <= 100_000:
        raise BadInput(f"n cannot be {n}. Give a number from 1 to 100,000.")
    sessions, keys, readable = caller.store.sessions, None, caller.readable
    if session or (readable is not None and (all_projects or name)):
        keys = [found.key for found in sessions.select(projects=readable) if (session or "") in found.key]
    elif not (all_projects or name):
        projects, folder = [caller.project.id] if caller.project else [], None if caller.project_name else caller.folder
        keys = [found.key for found in sessions.select(projects=projects, folder=folder)]
    return Log(sessions.delivered(sessions=keys, entry=caller.entry_to_read(name).id if name else None, limit=n))


def close_session(caller: Caller, session: str) -> Message:
    """Turn a session's working state into an episode."""
    state = caller.store.sessions.find(session)
    return Message(counted(len(episodes.close_session(caller.runtime, state) if state else []), "episode"))
