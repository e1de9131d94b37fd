"""The operations of delivery: the briefing on request, the log of deliveries, and the job that saves an episode."""

from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.delivery.briefing import brief, start_reminders
from toldonce.errors import BadInput
from toldonce.store.sessions import Delivery
from toldonce.text.display import counted


def context(caller: Caller) -> Message:
    """The briefing: pinned rules, debts, work in flight, recent decisions."""
    if caller.store.is_paused(caller.project):
        return Message("")
    briefing = brief(caller.runtime, caller.project, session=caller.session, folder=caller.folder)
    start_reminders(caller.store, briefing)
    return Message(briefing.text)


@dataclass(frozen=True)
class Log:
    deliveries: list[Delivery]  # oldest first

    def render(self) -> str:
        lines = []
        for session, deliveries in groupby(self.deliveries, key=lambda each: each.session):
            lines.append(session)
            for each in deliveries:
                what = f"[{each.name}]" if each.entry else each.name
                notes = "; ".join(filter(None, [each.why, "withheld by the trial" if each.withheld else ""]))
                at = datetime.fromisoformat(each.at).astimezone()
                lines.append(f"  {at:%Y-%m-%d %H:%M}  {each.moment:<9} {what}  {notes}".rstrip())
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
    latest = caller.store.sessions.deliveries(
        """moment != 'write' AND (?1 IS NULL OR instr(session, ?1)) AND (?2 IS NULL OR entry = ?2)
           AND (?3 OR session IN (SELECT key FROM sessions WHERE project = ?4 OR folder = ?5))
           ORDER BY number DESC LIMIT ?6""",
        session,
        caller.entry(name).id if name else None,
        all_projects or bool(name or session),
        caller.project.id if caller.project else None,
        None if caller.project_name else caller.folder,
        n,
    )
    return Log(latest[::-1])


def close_session(caller: Caller, session: str) -> Message:
    """Turn a session's working state into an episode."""
    from toldonce.delivery import episodes

    state = caller.store.sessions.find(session)
    return Message(counted(len(episodes.close_session(caller.runtime, state) if state else []), "episode"))
