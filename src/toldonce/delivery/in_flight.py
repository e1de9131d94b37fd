"""What earlier sessions left unfinished, and which entries are about the files that they touched."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from toldonce.delivery.prompts import COMMON_TERMS
from toldonce.delivery.situation import Situation
from toldonce.model import times, wording
from toldonce.model.entry import Entry
from toldonce.model.project import Project
from toldonce.model.session import Activity, SessionState
from toldonce.model.stored import from_known_keys
from toldonce.runtime import Runtime
from toldonce.store.sessions import ACTIVITY_DAYS
from toldonce.store.store import Store
from toldonce.text.display import clip, first_few
from toldonce.text.terms import content_terms

UNNAMED_FILES = "files whose names are not kept"  # stands for their paths; see `calls.exposure.may_name`

_RECENT_DAYS = 30
_SESSIONS_LOOKED_AT = 3
_MOST_STATES = 2
_FILES_NAMED = 3
_REQUEST_CHARACTERS = 110
_MOST_FILES = 60
_MOST_SYMBOLS = 40
_GOAL_WORDS = 3  # a shorter prompt ("ok", "go on") states no goal


@dataclass(kw_only=True)
class WorkingState:
    """A session's goal, the files that it changed, and what it left open. An episode stores these fields."""

    session: str
    started: str = ""
    ended: str = ""
    branch: str | None = None
    goal: str | None = None
    latest: str | None = None  # the last request, when it is not the goal
    is_scripted: bool = False  # a program made those requests
    files: dict[str, list[int]] = field(default_factory=dict)  # lines added and removed
    symbols: list[str] = field(default_factory=list)
    question: str | None = None  # handed back and not answered

    @classmethod
    def of(cls, session: str, activity: Sequence[tuple[int, str, str, dict[str, Any]]]) -> Self:
        state = cls(session=session)
        waits_in_tool = False
        for _, at, kind, detail in activity:
            # A question tool returns only with an answer, and not every client reports that.
            if kind in ("answered", "reply") or (waits_in_tool and kind in ("edit", "failed")):
                state.question = None
            waits_in_tool = detail.get("through_tool", waits_in_tool)
            state.started, state.ended = state.started or at, at
            state.branch = detail.get("branch", state.branch)
            state._add(kind, detail)
        return state

    @property
    def is_work(self) -> bool:
        """Whether anything is in flight. A question that was asked and answered leaves nothing."""
        return bool(self.files or (self.goal and self.question and not self.is_scripted))

    @property
    def paths(self) -> list[str]:
        return [path for path in self.files if path != UNNAMED_FILES]

    def summary(self, files: int = 6) -> list[str]:
        """Return the goal, then a sentence for each thing that is known."""
        changed = [f"{path} (+{added} -{removed})" for path, (added, removed) in self.files.items()]
        asker = "a script" if self.is_scripted else "the user"
        sentences = [
            f"{asker} asked {wording.quoted(self.goal)}"
            + (f", then {wording.quoted(self.latest)}" if self.latest else "")
            if self.goal
            else "work with no stated goal",
            changed and f"Changed: {first_few(changed, files)}.",
            self.question and f"Left open: {wording.quoted(self.question)}",
        ]
        return [sentence for sentence in sentences if isinstance(sentence, str)]

    def _add(self, kind: str, detail: dict[str, Any]) -> None:
        if kind == "prompt" and self.is_scripted:
            self.goal, self.latest, self.is_scripted = None, None, False  # a person has taken the session over
        if kind == "prompt" or (kind == "script" and (self.is_scripted or not self.goal)):
            self.is_scripted = kind == "script"
            self.question = None
            if len(detail["text"].split()) >= _GOAL_WORDS or len(detail["text"]) > 12:
                self.goal, self.latest = (self.goal, detail["text"]) if self.goal else (detail["text"], None)
        elif kind == "edit" and (detail["path"] in self.files or len(self.files) < _MOST_FILES):
            added, removed = self.files.get(detail["path"], (0, 0))
            self.files[detail["path"]] = [added + detail["added"], removed + detail["removed"]]
            self.symbols = list(dict.fromkeys(self.symbols + detail["symbols"]))[:_MOST_SYMBOLS]
        elif kind == "question":
            self.question = detail["text"]


def work_in_flight(store: Store, project: Project | None, session: str | None, folder: str | None) -> list[str]:
    """Return the unfinished work, from the latest episodes and from sessions that have not become one yet."""
    here = project.id if project else None  # a folder has none before its first episode or entry
    since = times.shifted(times.now(), days=-_RECENT_DAYS)
    found: list[tuple[WorkingState, Entry | None]] = []
    active_after = times.shifted(times.now(), days=-ACTIVITY_DAYS)
    for other in _sessions_that_were_here(store, here, folder, active_after) if here or folder else ():
        for place, activity in activity_by_place(other, store.sessions.activity(other.key)).items():
            there = project_at(store, other, place)
            if place == folder or (there and there.id == here):
                state = WorkingState.of(other.key, activity)
                found += [(state, None)] if state.is_work else []
    for episode in store.entries.latest(here, "episode", updated_after=since, limit=6) if here else ():
        found += [(saved, episode)] if (saved := saved_state(episode.details.get("working"))) else []
    found.sort(key=lambda work: (work[0].session == session, work[0].ended), reverse=True)
    latest = list({state.branch: (state, episode) for state, episode in reversed(found)}.values())
    chosen = [work for work in found if work in latest][:_MOST_STATES]
    return [line for state, episode in chosen for line in _lines(state, episode)]


def _sessions_that_were_here(store: Store, project: str | None, folder: str | None, after: str) -> list[SessionState]:
    """Return the latest with unsaved work that are here, and the latest that have been at more than one place."""
    here = store.sessions.with_activity(project=project, folder=folder, active_after=after, limit=_SESSIONS_LOOKED_AT)
    latest = store.sessions.with_activity(active_after=after, limit=4 * _SESSIONS_LOOKED_AT)
    return here + [session for session in latest if session.notes.folders and session not in here]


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


def saved_state(saved: Any) -> WorkingState | None:
    try:
        state = from_known_keys(WorkingState, saved)
        state.summary()
        times.age(state.ended)
    except (TypeError, ValueError, AttributeError):
        return None  # details that came in a pack or an import can have any shape
    return state


def _lines(state: WorkingState, episode: Entry | None) -> list[str]:
    who = (
        f"from {clip(episode.origin, 60)}" if episode and episode.origin else clip(state.session.partition(":")[0], 30)
    )
    where = f", on branch {clip(state.branch, 60)}" if state.branch else ""
    # Each part is cut by itself, so that its sentence stays whole.
    told = replace(
        state,
        goal=_opening(state.goal),
        latest=_opening(state.latest),
        files={path: lines for path, lines in state.files.items() if not os.path.isabs(path)},
        # "Which way do you want to go?" means nothing without its conversation.
        question=state.question if _names_a_subject(state.question or "") else None,
    )
    first, *rest = told.summary(files=_FILES_NAMED)
    return [f"{times.age(state.ended)} ({who}{where}): {first}. {clip(' '.join(rest), 500)}".rstrip()]


def _opening(request: str | None) -> str | None:
    """Return how a request begins, up to the end of a word."""
    return request and re.sub(r" \S{0,20}…$", " …", clip(request, _REQUEST_CHARACTERS))


def _names_a_subject(question: str) -> bool:
    return sum(term not in COMMON_TERMS for term in content_terms(question)) >= 2


def entries_about(runtime: Runtime, project: Project, state: WorkingState, files: int) -> list[Entry]:
    """Return the written entries that bear on so many of its latest files, best first."""
    from toldonce.delivery.ranking import rank  # with the index, which most briefings do without

    found: dict[str, float] = {}
    for path in state.paths[-files:]:
        text, prompts = " ".join(state.symbols), [state.goal or ""]
        situation = Situation(moment="file", projects=[project.id], text=text, prompts=prompts, path=path, edits=True)
        found |= {entry.id: entry.score for entry in rank(runtime, situation, set())}
    return runtime.store.entries.many(sorted(found, key=lambda entry: -found[entry]))
