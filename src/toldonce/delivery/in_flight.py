"""What earlier sessions left unfinished, as a colleague would hand it on."""

import os
from collections.abc import Sequence, Set
from typing import NamedTuple

from toldonce.delivery import changes
from toldonce.delivery.prompts import COMMON_TERMS
from toldonce.delivery.working_state import UNNAMED_FILES, WorkingState, quote, request_in_short, what_stands
from toldonce.model import times
from toldonce.model.entry import Entry
from toldonce.model.project import Project
from toldonce.model.session import Activity, SessionState
from toldonce.store.sessions import ACTIVITY_DAYS
from toldonce.store.store import Store
from toldonce.text import closing
from toldonce.text.closing import ReplyPart
from toldonce.text.complaints import is_complaint
from toldonce.text.display import clip, first_few
from toldonce.text.terms import content_terms

_RECENT_DAYS = 60
_SESSIONS_LOOKED_AT = 5
_EPISODES_LOOKED_AT = 10
_MOST_THREADS = 2
_HANDOFF_DAYS = 14
_HANDOFF_CHARACTERS = 1800
_FILES_NAMED = 3
_MAIN_BRANCHES = ("main", "master")
# The room for each request and for the last reply, in an investigation and in other work.
_REQUEST_IN_FULL, _REQUEST_IN_SHORT = 300, 130
_REPLY_IN_SHORT = 300
_EARLIER_CHARACTERS = 900
_OUTCOME_CHARACTERS = 200
_REPEATS = 0.65  # a text repeats others if they hold this share of its terms
_RESTATES = 0.4  # the same for what was said before the entries were saved, which put it in other words
_TERMS_OF_A_TASK = 2  # that show a next step or a request to be one that was saved
_SHARED_TERMS, _SHARE_OF_TERMS = 3, 0.25  # that make two sessions' work one


class SessionWork(NamedTuple):
    state: WorkingState
    origin: str | None = None  # whose it is, if it came in a pack
    unsaved: Sequence[Activity] = ()  # its activity, until that is an episode


class Saved(NamedTuple):
    """The terms of the entries that are told beside it."""

    problem: Set[str] = frozenset()  # goals and findings
    leads: Set[str] = frozenset()
    dead_ends: Set[str] = frozenset()
    tasks: Set[str] = frozenset()
    others: Set[str] = frozenset()  # notes and the summaries of chains
    at: str = ""  # when the investigation was last written to
    goals: Sequence[Entry] = ()  # those that are over, and those that are told with a finding

    @property
    def terms(self) -> Set[str]:
        return self.problem | self.leads | self.dead_ends | self.tasks | self.others

    def is_after(self, state: WorkingState) -> bool:
        """Whether the investigation was saved in that session or since."""
        return self.at >= (times.shifted(state.started, hours=-1) if state.is_continued else state.started)

    def has_goal_for(self, state: WorkingState) -> bool:
        """Whether the session's first request was saved as one of the `goals`."""
        asked = subject_of(state.goal)
        since = (goal for goal in self.goals if state.started <= goal.created <= state.ended)
        return any(len(asked & subject_of(goal.text)) >= _TERMS_OF_A_TASK for goal in since)

    def covers(self, part: ReplyPart, state: WorkingState) -> bool:
        """A lead that the reply rules out, or the reverse, is news in the same words."""
        if part.role == "unfinished" and self.leads and len(subject_of(part.text)) <= _SHARED_TERMS:
            return True  # "I have not found it yet"
        if part.role == "done" and not state.is_open:
            return False
        if not self.is_after(state):
            terms = self.dead_ends if part.role == "dead_end" else self.leads | self.problem
            return part.role != "next" and _repeats(part.text, terms)
        if part.role == "next":
            return len(subject_of(part.text) & self.tasks) >= _TERMS_OF_A_TASK
        is_ruled_out = subject_of(part.text) & (self.dead_ends - self.leads - self.problem)
        return bool(part.role != "dead_end" or is_ruled_out) and _repeats(part.text, self.terms, _RESTATES)


Thread = list[SessionWork]  # the sessions at one piece of work, oldest first


def threads_of(store: Store, project: Project | None, session: str | None, folder: str | None) -> list[Thread]:
    """Return the recent work here, the latest first, and before that the asking session's own."""
    recent = sorted(_recent_work(store, project, folder), key=lambda work: work.state.ended)
    threads = threaded([work for work in recent if not work.state.handoff])
    threads.sort(key=lambda thread: thread[-1].state.session != session)
    # Each sender's latest note comes last, and stands until the user has finished some work.
    finished = finished_work([thread for thread in threads if not thread[-1].origin])
    since = max([times.shifted(times.now(), days=-_HANDOFF_DAYS), *(work.ended for work in finished)])
    notes = {work.state.handed_by: [work] for work in recent if work.state.handoff and work.state.ended > since}
    return threads + sorted(notes.values(), key=lambda note: note[0].state.ended, reverse=True)


def threaded(works: Sequence[SessionWork]) -> list[Thread]:
    """Group the sessions by the piece of work that they were at, the latest first."""
    threads: list[Thread] = []
    for work in sorted(works, key=lambda work: work.state.ended):
        earlier = _taken_up(work.state, threads)
        threads = [[*earlier, work], *(each for each in threads if each is not earlier)]
    return threads


def work_in_flight(
    threads: Sequence[Thread], saved: Saved, session: str | None, *, was_asked: bool, is_busy: bool
) -> list[str]:
    """Return the lines of each unfinished piece of work, without what the `saved` entries say.

    Later work on something else takes the place of all but an investigation, a plan on another branch, and another
    person's work. If the user `was_asked` for it, the latest is told even if it is finished. The asking `session`
    gets no next step while it `is_busy`, as it may have taken that.
    """
    told: list[str] = []
    covers = [state for state in (thread[-1].state for thread in threads) if state.handoff]
    threads = threads[: len(threads) - len(covers)]
    for position, thread in enumerate(threads):
        state, origin, _ = thread[-1]
        later = {(each[-1].state.branch, each[-1].origin) for each in threads[:position]}
        is_latest_there = (state.branch, origin) not in later
        if not position or _is_hunt(thread) or (is_latest_there and (origin or (state.is_open and position == 1))):
            in_any_case = was_asked and thread is (_left_off(threads) or threads[0])
            told += filter(None, [_told(thread, saved, session, in_any_case=in_any_case, is_busy=is_busy)])
    notes = [f"- {times.age(state.ended)}: {clip(state.handoff, _HANDOFF_CHARACTERS)}" for state in covers]
    return notes + told[:_MOST_THREADS]


class FinishedWork(NamedTuple):
    """Work that ended with files changed and nothing left open."""

    started: str
    ended: str
    asked: Set[str]  # the terms of its requests


def finished_work(threads: Sequence[Thread]) -> list[FinishedWork]:
    return [
        FinishedWork(thread[0].state.started, state.ended, subject_of(*(work.state.goal for work in thread)))
        for thread in threads
        if (state := thread[-1].state).files and not state.is_open and _is_delivered(state)
    ]


def _is_hunt(thread: Thread) -> bool:
    """Return whether it is an investigation that is not over."""
    last = _speaker(thread)
    return last.is_hunting or (last.is_open and any(work.state.has_findings for work in thread))


def _speaker(thread: Thread) -> WorkingState:
    """A session that was compacted, or only asked to go on, may have said nothing yet."""
    return next((work.state for work in reversed(thread) if work.state.replies), thread[-1].state)


def _is_delivered(state: WorkingState) -> bool:
    is_committed = bool(state.uncommitted) and not any(state.uncommitted.values())
    return not state.is_cut_short and (is_committed or "done" in state.roles)


def subject_of(*texts: str | None) -> set[str]:
    return {term for text in texts if text for term in content_terms(text)} - COMMON_TERMS


def activity_by_place(session: SessionState, activity: Sequence[Activity]) -> dict[str, list[Activity]]:
    places: dict[str, list[Activity]] = {}
    for step in activity:
        places.setdefault(step.detail.get("place", session.folder), []).append(step)
    return places


def project_at(store: Store, session: SessionState, place: str) -> Project | None:
    """Return the project of one of a session's places. If the folder is gone, only one that never left can tell."""
    if place and (project := store.projects.find(place)):
        return project
    never_left = not (session.notes.folders or os.path.isdir(place))
    return store.projects.get(session.project) if session.project and never_left else None


def unsaved_work(
    store: Store, project: Project | None, folder: str | None, sessions: int = _SESSIONS_LOOKED_AT
) -> list[SessionWork]:
    """Return the work here of the latest sessions whose activity is no episode yet."""
    here = project.id if project else None  # a folder has none before its first episode or entry
    if not (here or folder):
        return []
    after = times.shifted(times.now(), days=-ACTIVITY_DAYS)
    found = store.sessions.with_activity(project=here, folder=folder, active_after=after, limit=sessions)
    latest = store.sessions.with_activity(active_after=after, limit=2 * sessions)
    found += [session for session in latest if session.notes.folders and session not in found]  # they have moved
    return [
        SessionWork(WorkingState.of(session.key, activity), unsaved=activity)
        for session in found
        for place, activity in activity_by_place(session, store.sessions.activity(session.key)).items()
        if place == folder or ((there := project_at(store, session, place)) and there.id == here)
    ]


def _recent_work(store: Store, project: Project | None, folder: str | None) -> list[SessionWork]:
    found = [work for work in unsaved_work(store, project, folder) if work.state.is_work]
    since = times.shifted(times.now(), days=-_RECENT_DAYS)
    saved = (
        store.entries.latest(project.id, "episode", updated_after=since, limit=_EPISODES_LOOKED_AT) if project else []
    )
    return found + [
        SessionWork(state, episode.origin) for episode in saved if (state := WorkingState.saved_in(episode))
    ]


def _taken_up(state: WorkingState, threads: Sequence[Thread]) -> Thread:
    """Return the earlier work that a session went on with: its own, what it was asked to, or what is open and alike."""
    for thread in threads:
        if state.session.partition("/")[0] == thread[-1].state.session.partition("/")[0]:
            return thread
    if state.goes_on:
        return _left_off(threads)
    for thread in threads:
        if thread[-1].state.is_open or (thread is threads[0] and thread[-1].state.analysed):
            own, theirs = _subject(state), {term for work in thread for term in _subject(work.state)}
            if len(own & theirs) >= max(_SHARED_TERMS, _SHARE_OF_TERMS * min(len(own), len(theirs))):
                return thread
    return []


def _left_off(threads: Sequence[Thread]) -> Thread:
    """Return what "go on" means: the latest work, unless that is finished and something before it is not."""
    for position, thread in enumerate(threads):
        state = thread[-1].state
        is_latest_open = not position and (state.is_cut_short or state.analysed)
        if _is_hunt(thread) or is_latest_open or (position < _MOST_THREADS and state.is_open):
            return thread
    return next((thread for thread in threads[:1] if not _is_delivered(thread[-1].state)), [])


def _subject(state: WorkingState) -> set[str]:
    names = (os.path.splitext(os.path.basename(path))[0] for path in state.paths)
    return subject_of(state.goal, state.latest, *(part.text for part in state.last_reply), *names)


def _told(thread: Thread, saved: Saved, session: str | None, *, in_any_case: bool, is_busy: bool) -> str | None:
    """Return an item for each session that has something to say, with a line for each quotation."""
    states, speaker, state = [work.state for work in thread], _speaker(thread), thread[-1].state
    files = _files(thread)
    is_analysis = speaker.analysed and not (state.is_outdated or "done" in speaker.roles or files)
    question = (
        state.question if (state.asks_in_tool or not state.replies) and len(subject_of(state.question)) >= 2 else None
    )
    # "Which way do you want to go?" means nothing without the rest of its message.
    is_whole = len(state.last_reply) > max((part.position for part in state.last_reply), default=0)
    is_asking = not state.is_outdated and any(
        part.role == "question" and (is_whole or len(subject_of(part.text)) > 2) for part in state.last_reply
    )
    is_open = files or question or is_asking or is_analysis or speaker.is_open or state.is_cut_short
    has_caveat = "done" in state.roles and any(map(closing.is_caveat, state.last_reply))
    if not (in_any_case or is_open or has_caveat):
        return None

    is_hunt = _is_hunt(thread) or is_analysis
    # Without a cue, as in most languages, only the reader can tell what the reply leaves open.
    # Whoever takes over from another person was not there, and needs the reasons too.
    is_anothers = bool(thread[-1].origin)
    is_unfinished = is_anothers or is_hunt or question or is_asking or speaker.is_open or state.is_cut_short
    in_full = is_hunt or is_anothers or not speaker.roles - {""}
    parts = speaker.last_reply if in_full else in_short(speaker.last_reply, is_asking)
    if state.is_outdated and not is_anothers:
        parts = [part for part in parts if speaker.is_open and part.role in ("next", "lead", "dead_end")]
    parts = [part for part in parts if is_anothers or not saved.covers(part, speaker)]
    parts = [part for part in parts if not (is_busy and part.role == "next")]
    said = closing.joined(parts)
    earlier = _earlier_findings(states, saved, said) if speaker.is_open or is_analysis else {}
    asked = [(each, text) for each in states for text in (each.goal, each.latest) if text and not is_complaint(text)]
    # A later request is told with the reply to it, or in a hunt, where it may set a limit.
    since = speaker.started if is_open or in_any_case or speaker is states[0] else None
    ends = [*asked[:1], *(last for last in asked[1:][-1:] if is_hunt or (since and last[0].ended >= since))]

    def request(own: WorkingState, text: str | None, verb: str) -> str:
        known = saved.terms if saved.is_after(own) else saved.problem
        is_users_own = not any(work.origin for work in thread if work.state is own)
        if not text or (own, text) not in ends or (is_users_own and _repeats(text, known, _RESTATES)):
            return ""
        if is_users_own and text == own.goal and saved.has_goal_for(own):
            return ""
        short = request_in_short(text, _REQUEST_IN_FULL if is_hunt else _REQUEST_IN_SHORT)
        return f"{'A script' if own.is_scripted else 'The user'} {verb} {quote(short)}"

    items: dict[tuple[str, str], list[str]] = {}
    for index, (own, origin, _) in enumerate(thread):
        lines = [
            request(own, own.goal, "asked" if not (index or own.goes_on) else "said"),
            index in earlier and f"The agent found {quote(earlier[index])}",
            not (is_busy and own.session == session) and request(own, own.latest, "later said"),
            own is speaker and said and f"The agent {'had said' if state.is_outdated else 'ended with'} {quote(said)}",
            own is state and is_unfinished and state.failing and f"Still failing: {quote(clip(state.failing, 300))}",
            own is state and question and f"Left open: {quote(question)}",
            own is state and state.is_cut_short and own.session != session and "The turn was not finished.",
            own is state and files,
        ]
        facts = [
            "this session" if own.session == session else times.age(own.ended),
            origin and f"from {clip(origin, 60)}",
            bool(own.machine) and f"on the machine {clip(own.machine, 60)}",
            own.branch not in _MAIN_BRANCHES and own.branch and f"on branch {clip(own.branch, 60)}",
        ]
        if kept := [line for line in lines if line and isinstance(line, str)]:
            items.setdefault((own.session, ", ".join(fact for fact in facts if isinstance(fact, str))), []).extend(kept)
    return "\n".join(
        f"- {facts}{', in a later session' * bool(index and key != session)}: " + "\n  ".join(lines)
        for index, ((key, facts), lines) in enumerate(items.items())
    )


def in_short(parts: list[ReplyPart], is_asking: bool = False) -> list[ReplyPart]:
    """Return how a reply begins, and what it leaves open. The next step is kept however long it is."""
    rest = [part for part in parts[1:] if is_asking or part.role in ("next", "unfinished", "question")]
    rest += [closing.caveat_in(part) for part in parts[1:] if part not in rest and closing.is_caveat(part)]
    step = closing.joined([part for part in rest if part.role == "next"][:1])
    first = [
        part
        if part.role in ("next", "unfinished", "question") or closing.is_caveat(part)
        else part._replace(text=closing.opening(part.text, _OUTCOME_CHARACTERS))
        for part in parts[:1]
    ]
    return [*first, *closing.within(sorted(rest), max(_REPLY_IN_SHORT, len(step)))]


def _earlier_findings(states: Sequence[WorkingState], saved: Saved, said: str) -> dict[int, str]:
    """Return, by the index of its session, what stands of the replies before the last."""
    owners = [index for index, state in enumerate(states) for _ in state.replies]
    standing = what_stands([reply for state in states for reply in state.replies])
    kept: dict[int, str] = {}
    known = subject_of(said)
    for index, reply in reversed(list(zip(owners, standing, strict=False))):
        fresh = [part for part in reply if not (saved.covers(part, states[index]) or _repeats(part.text, known))]
        if text := closing.joined(closing.within(fresh, _EARLIER_CHARACTERS - sum(map(len, kept.values())))):
            kept[index] = f"{text} {kept.get(index, '')}".rstrip()
            known |= subject_of(text)
    return kept


def _repeats(text: str, known: Set[str], share: float = _REPEATS) -> bool:
    terms = subject_of(text) if known else set()
    return bool(terms) and len(terms & known) >= share * len(terms)


def _files(thread: Thread) -> str:
    """Name the files that await a commit. Where git cannot be asked, name those that were edited last."""
    uncommitted: list[str] = []
    for state, _, unsaved in reversed(thread):
        uncommitted += changes.still_uncommitted(changes.checked(state, unsaved) if unsaved else state)
    state, _, unsaved = thread[-1]
    if uncommitted:
        unnamed = f" Also edited: {UNNAMED_FILES}." * (UNNAMED_FILES in state.files)
        return f"Uncommitted: {first_few(list(dict.fromkeys(uncommitted)), _FILES_NAMED)}.{unnamed}"
    is_checked = state.uncommitted or any(step.detail.get("root") for step in unsaved if step.kind == "edit")
    edited = [] if is_checked else [path for path in state.files if not os.path.isabs(path)]
    return f"Edited: {first_few(edited, _FILES_NAMED)}." if edited else ""
