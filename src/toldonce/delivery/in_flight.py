"""What earlier sessions left unfinished, as a colleague would hand it on."""

import os
from collections.abc import Sequence, Set
from typing import NamedTuple

from toldonce.delivery import changes
from toldonce.delivery.prompts import COMMON_TERMS
from toldonce.delivery.working_state import UNNAMED_FILES, WorkingState, requests
from toldonce.model import times, wording
from toldonce.model.project import Project
from toldonce.model.session import Activity, SessionState
from toldonce.store.sessions import ACTIVITY_DAYS
from toldonce.store.store import Store
from toldonce.text import closing
from toldonce.text.closing import ReplyPart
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
_REPLY_IN_SHORT = 380
_DEAD_END_CHARACTERS = 400
_OUTCOME_CHARACTERS = 200
_REPEATS = 0.65  # a text repeats others if they hold this share of its terms
_RESTATES = 0.4  # the same for a request, which a saved goal or symptom puts in fewer words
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

    def covers(self, part: ReplyPart) -> bool:
        """A lead that the reply rules out, or the reverse, is news in the same words."""
        if part.role == "unfinished" and self.leads and len(subject_of(part.text)) <= _SHARED_TERMS:
            return True  # "I have not found it yet"
        terms = self.dead_ends if part.role == "dead_end" else self.leads | self.problem
        return part.role != "next" and _repeats(part.text, terms)


Thread = list[SessionWork]  # the sessions at one piece of work, oldest first


def threads_of(store: Store, project: Project | None, session: str | None, folder: str | None) -> list[Thread]:
    """Return the recent work here, the latest first, and before that the asking session's own."""
    threads: list[Thread] = []
    recent = sorted(_recent_work(store, project, folder), key=lambda work: work.state.ended)
    for work in (work for work in recent if not work.state.handoff):
        earlier = _taken_up(work.state, threads)
        threads = [[*earlier, work], *(each for each in threads if each is not earlier)]
    threads.sort(key=lambda thread: thread[-1].state.session != session)
    # The latest handoff's note comes last, and stands until work here has been finished.
    since = max(times.shifted(times.now(), days=-_HANDOFF_DAYS), last_finished(threads))
    return threads + [[work] for work in recent if work.state.handoff and work.state.ended > since][-1:]


def work_in_flight(threads: Sequence[Thread], saved: Saved, *, was_asked: bool = False) -> list[str]:
    """Return a line for each unfinished piece of work, without what the `saved` entries say.

    Later work on something else takes the place of all but an investigation, a plan on another branch, and another
    person's work. If the user `was_asked` for it, the latest is told even if it is finished.
    """
    lines: list[str] = []
    covers = [state for state in (thread[-1].state for thread in threads) if state.handoff]
    threads = threads[: len(threads) - len(covers)]
    for position, thread in enumerate(threads):
        state, origin, _ = thread[-1]
        later = {(each[-1].state.branch, each[-1].origin) for each in threads[:position]}
        is_latest_there = (state.branch, origin) not in later
        if not position or state.is_hunting or (is_latest_there and (origin or (state.is_open and position == 1))):
            lines += filter(None, [_line(thread, saved, in_any_case=was_asked and thread is _left_off(threads))])
    notes = [f"{times.age(state.ended)}: {clip(state.handoff, _HANDOFF_CHARACTERS)}" for state in covers]
    return notes + lines[:_MOST_THREADS]


def next_step(threads: Sequence[Thread]) -> str:
    """Return what the last agent said comes next, if it has not been begun."""
    states = [work.state for work in _left_off(threads)[-1:] if not work.state.is_outdated]
    parts = [part for state in states for part in state.last_reply if part.role == "next"]
    return closing.joined(_in_short(parts))


def last_finished(threads: Sequence[Thread]) -> str:
    """Return when a session last ended with files changed and nothing left open."""
    changed = (state for state in (thread[-1].state for thread in threads) if state.files and not state.is_open)
    return max((state.ended for state in changed if _is_delivered(state)), default="")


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
    if state.resumes or (state.replies and not state.goal):
        return _left_off(threads)
    for thread in threads:
        if thread[-1].state.is_open or (thread is threads[0] and thread[-1].state.analysed):
            own, theirs = _subject(state), {term for work in thread for term in _subject(work.state)}
            if len(own & theirs) >= max(_SHARED_TERMS, _SHARE_OF_TERMS * min(len(own), len(theirs))):
                return thread
    return []


def _left_off(threads: Sequence[Thread]) -> Thread:
    """Return what "go on" means: the latest work, unless that is finished and an investigation is not."""
    for thread in threads:
        state = thread[-1].state
        if state.is_hunting or (thread is threads[0] and (state.is_open or state.is_cut_short or state.analysed)):
            return thread
    return threads[0] if threads else []


def _subject(state: WorkingState) -> set[str]:
    names = (os.path.splitext(os.path.basename(path))[0] for path in state.paths)
    return subject_of(state.goal, state.latest, *(part.text for part in state.last_reply), *names)


def _line(thread: Thread, saved: Saved, *, in_any_case: bool) -> str | None:
    states = [work.state for work in thread]
    # A session that was compacted, or only asked to go on, may have said nothing yet.
    speaker = next((state for state in reversed(states) if state.replies), states[-1])
    state, origin, _ = thread[-1]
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
    if not (in_any_case or files or question or is_asking or is_analysis or speaker.is_open or state.is_cut_short):
        return None

    # Without a cue, as in most languages, only the reader can tell what the reply leaves open.
    # Whoever takes over from another person was not there, and needs the reasons too.
    in_full = speaker.is_hunting or is_analysis or bool(origin) or not speaker.roles - {""}
    parts = speaker.last_reply if in_full or is_asking else _outcome_and_rest(speaker.last_reply)
    if state.is_outdated and not origin:
        parts = [part for part in parts if speaker.is_open and part.role in ("next", "lead", "dead_end")]
    parts = [part for part in parts if not saved.covers(part)]
    said = closing.joined(parts if in_full else _in_short(parts))
    earlier = (
        _earlier_dead_ends(states, {*saved.dead_ends, *subject_of(said)}) if speaker.is_open or is_analysis else ""
    )
    sentences = [
        _requests(states, saved.problem, _REQUEST_IN_FULL if speaker.is_hunting or is_analysis else _REQUEST_IN_SHORT),
        earlier and f"Found on the way: {wording.quoted(earlier)}",
        said and f"The agent {'had said earlier' if state.is_outdated else 'ended with'}: {wording.quoted(said)}",
        question and f"Left open: {wording.quoted(question)}",
        state.is_cut_short and "The turn was not finished.",
        files,
    ]
    if not (told := " ".join(sentence for sentence in sentences if isinstance(sentence, str) and sentence)):
        return None
    facts = [
        times.age(state.ended),
        origin and f"from {clip(origin, 60)}",
        state.machine and f"on the machine {clip(state.machine, 60)}",
        state.branch not in _MAIN_BRANCHES and state.branch and f"on branch {clip(state.branch, 60)}",
    ]
    return f"{', '.join(fact for fact in facts if isinstance(fact, str))}: {told[0].lower()}{told[1:]}"


def _requests(states: Sequence[WorkingState], known: Set[str], characters: int) -> str:
    asked = [text for state in states for text in (state.goal, state.latest) if text]
    fresh = [text for text in dict.fromkeys([*asked[:1], *asked[-1:]]) if not _repeats(text, known, _RESTATES)]
    told = requests(fresh, is_scripted=any(state.is_scripted for state in states), characters=characters)
    return told and f"{told}."


def _outcome_and_rest(parts: list[ReplyPart]) -> list[ReplyPart]:
    """Return how a reply begins, and what it leaves open."""
    rest = [part for part in parts if part.role in ("next", "unfinished", "question")]
    return sorted({*closing.within(parts[:1], _OUTCOME_CHARACTERS), *rest})


def _in_short(parts: list[ReplyPart]) -> list[ReplyPart]:
    """Return those that fit in little room, and the next step however long it is."""
    step = closing.joined([part for part in parts if part.role == "next"][:1])
    return closing.within(parts, max(_REPLY_IN_SHORT, len(step)))


def _earlier_dead_ends(states: Sequence[WorkingState], known: set[str]) -> str:
    kept: list[str] = []
    for reply in [reply for state in states for reply in state.replies][-2::-1]:
        fresh = [part for part in reply if part.role == "dead_end" and not _repeats(part.text, known)]
        if text := closing.joined(closing.within(fresh, _DEAD_END_CHARACTERS - sum(map(len, kept)))):
            kept.insert(0, text)
            known |= subject_of(text)
    return " … ".join(kept)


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
    is_checked = state.uncommitted or any(step.detail.get("root") for step in unsaved)
    edited = [] if is_checked else [path for path in state.files if not os.path.isabs(path)]
    return f"Edited: {first_few(edited, _FILES_NAMED)}." if edited else ""
