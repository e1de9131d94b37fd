"""`journal`: what was asked and what came of it, by day."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import Annotated, Any

from toldonce.calls.caller import Caller
from toldonce.delivery import changes
from toldonce.delivery.in_flight import SessionWork, threaded, unsaved_work
from toldonce.delivery.working_state import WorkingState, closing_parts, request_in_short
from toldonce.history.turns import Turns
from toldonce.model import times
from toldonce.model.conversation import Action, Step, Turn, is_persons
from toldonce.model.entry import WRITTEN_KINDS, Entry
from toldonce.model.session import conversation_of
from toldonce.store.store import Store
from toldonce.text import closing
from toldonce.text.display import clip, counted, first_few
from toldonce.text.pasted import own_words

_MOST_UNSAVED = 50
_REQUEST_CHARACTERS = 200
_OUTCOME_CHARACTERS = 400
_NAMED = 5


@dataclass(frozen=True)
class JournalSession:
    """One session's work on one day."""

    day: str
    started: str
    conversation: str
    client: str
    branch: str | None
    origin: str | None  # whose it is, if it came in a pack
    asked: list[str]  # its first request and its last
    other_requests: int  # between those
    went_on_with: str | None  # the first request of the earlier work, if it began by taking that up
    outcome: str  # from the agent's last reply
    files: list[str]
    saved: list[str]  # the names of the entries that were written meanwhile
    updated: list[str]  # and of the older ones that were changed, each with any new verdict or progress

    def lines(self) -> list[str]:
        facts = [self.client, self.branch and f"on {self.branch}", self.origin and f"from {self.origin}"]
        rows = [
            ("Resumed", self.went_on_with),
            *(("Asked", request) for request in self.asked[:1]),
            ("", f"({counted(self.other_requests, 'more request')})" if self.other_requests else ""),
            *(("Asked", request) for request in self.asked[1:]),
            ("Outcome", self.outcome),
            ("Changed", first_few(self.files, _NAMED)),
            ("Saved", first_few(self.saved, _NAMED)),
            ("Updated", first_few(self.updated, _NAMED)),
        ]
        head = f"  {times.local_time(self.started)} {clip(', '.join(filter(None, facts)), 200)}"
        return [head, *(f"    {title and title + ':':<9}{clip(text, 600)}" for title, text in rows if text)]


@dataclass(frozen=True)
class WorkJournal:
    since: str
    sessions: list[JournalSession]  # oldest first

    def render(self) -> str:
        days = (
            [f"{date.fromisoformat(day):%A %Y-%m-%d}", *(line for each in sessions for line in each.lines())]
            for day, sessions in groupby(self.sessions, key=lambda each: each.day)
        )
        nothing = (
            f"No work is recorded here since {times.local_day(self.since)}. `toldonce ingest` reads past sessions."
        )
        return "\n\n".join(map("\n".join, days)) or nothing


def journal(
    caller: Caller,
    since: Annotated[str, "a date, a weekday, or a span such as 3d, 2 weeks or last month"] = "last week",
) -> WorkJournal:
    """What was asked in this project's sessions and what came of it, by day."""
    store, project, start = caller.store, caller.project, times.parse_since(since)
    unsaved = unsaved_work(store, project, None if caller.project_name else caller.folder, _MOST_UNSAVED)
    found: list[tuple[WorkingState, str | None]] = [(changes.checked(w.state, w.unsaved), None) for w in unsaved]
    written: list[Entry] = []
    if project:
        episodes = store.entries.select([project.id], kinds=["episode"], updated_after=start)
        found += [(state, each.origin) for each in episodes if (state := WorkingState.saved_in(each))]
        known = set(map(_key, (state for state, _ in found)))
        found += [(state, None) for state in _from_transcripts(store, project.id, start) if _key(state) not in known]
        written = store.entries.select([project.id], kinds=WRITTEN_KINDS, statuses=None, updated_after=start)[::-1]
    days: dict[tuple[str, str], list[tuple[WorkingState, str | None]]] = {}
    for state, origin in sorted(found, key=lambda work: work[0].ended):
        if state.ended >= start and (state.goal or state.files or state.replies):
            days.setdefault(_key(state), []).append((state, origin))
    first_requests = {
        _key(work.state): next((each.state.goal for each in thread[:index] if each.state.goal), None)
        for thread in threaded([SessionWork(*work) for work in found])
        for index, work in reversed(list(enumerate(thread)))
    }
    sessions = (
        _session(store, [state for state, _ in day], day[0][1], written, first_requests.get(key))
        for key, day in days.items()
    )
    return WorkJournal(start, sorted(sessions, key=lambda each: each.started))


def _key(state: WorkingState) -> tuple[str, str]:
    return conversation_of(state.session).partition("/")[0], times.local_day(state.started or state.ended)


def _session(
    store: Store, states: list[WorkingState], origin: str | None, written: list[Entry], earlier: str | None
) -> JournalSession:
    (conversation, day), started = _key(states[0]), min(state.started or state.ended for state in states)
    asked = [text for state in states for text in (state.goal, state.latest) if text]
    shown = list(dict.fromkeys(asked[:1] + asked[-1:]))
    went_on_with = request_in_short(earlier, _REQUEST_CHARACTERS) if earlier else "earlier work"
    reply = next((state.last_reply for state in reversed(states) if state.replies), [])
    return JournalSession(
        day=day,
        started=started,
        conversation=conversation,
        client=states[0].session.partition(":")[0],
        branch=next((state.branch for state in reversed(states) if state.branch), None),
        origin=origin,
        asked=[request_in_short(text, _REQUEST_CHARACTERS) for text in shown],
        other_requests=max(sum(state.asked for state in states) - len(shown), 0),
        went_on_with=went_on_with if states[0].goes_on else None,
        outcome=closing.joined(closing.within(reply, _OUTCOME_CHARACTERS)),
        files=changes.standing(states),
        saved=[each.name for each in written if each.author == "agent" and started <= each.created <= states[-1].ended],
        updated=[] if origin else _updated(store, written, started, states[-1].ended),
    )


def _updated(store: Store, written: list[Entry], start: str, end: str) -> list[str]:
    """Name the older entries that changed in that time, first those that were settled."""
    settled, revised = [], []
    for entry in (each for each in written if each.created < start <= each.updated):
        before, after = store.entries.as_of(entry, start), store.entries.as_of(entry, end)
        if before and after and before.version != after.version:
            news = [new for new, old in zip(_state_of(after), _state_of(before), strict=True) if new and new != old]
            settled += [f"{entry.name} ({news[0]})"] if news else []
            revised += [] if news else [entry.name]
    return settled + revised


def _state_of(entry: Entry) -> tuple[str | None, ...]:
    return entry.status, entry.verdict, entry.progress, entry.answer and "answered"


def _from_transcripts(store: Store, project: str, start: str) -> Iterator[WorkingState]:
    """Yield each day of the recorded conversations, for those that no hook saw or that left no episode.

    They name no files, as nothing says which of their edits stood.
    """
    turns = Turns(store.db)
    for number, conversation in turns.latest_sessions(project):
        steps = [step for step in turns.by_time(number) if step.at >= start]
        if not steps:
            return
        for _, day in groupby(steps, key=lambda step: times.local_day(step.at)):
            activity = [(0, step.at, *noted) for step in day if (noted := _as_activity(step))]
            if activity:
                yield WorkingState.of(f"{conversation.client}:{conversation.id}", activity)


def _as_activity(step: Step) -> tuple[str, dict[str, Any]] | None:
    if not isinstance(step, Turn):
        return ("worked", {"branch": step.branch}) if isinstance(step, Action) and step.branch else None
    if step.role == "agent":
        return "reply", {"parts": closing_parts(step.text)}
    return "prompt" if is_persons(step) else "script", {"text": clip(own_words(step.text), 500)}
