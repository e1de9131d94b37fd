"""What earlier sessions left unfinished, and the entries about the files that they touched."""

from typing import Any, NamedTuple

from toldonce.delivery.situation import Situation
from toldonce.model import times
from toldonce.model.entry import Entry
from toldonce.model.project import Project
from toldonce.model.stored import from_known_keys
from toldonce.model.working import WorkingState
from toldonce.runtime import Runtime
from toldonce.store.sessions import ACTIVITY_DAYS
from toldonce.text.display import clip

_RECENT_DAYS = 30
_MOST_STATES = 2
_MOST_ENTRIES = 3
_FILES_LOOKED_UP = 3


class InFlight(NamedTuple):
    lines: list[str]
    entries: list[Entry]


def work_in_flight(runtime: Runtime, project: Project | None, session: str | None, folder: str | None) -> InFlight:
    """From the latest episodes, and from sessions whose work has not become one yet."""
    store = runtime.store
    here = project.id if project else None  # a folder has none before its first episode or entry
    since = times.shifted(times.now(), days=-_RECENT_DAYS)
    found: list[tuple[WorkingState, Entry | None]] = []
    unfinished = """active > ? AND (project = ? OR folder = ?) AND (SELECT 1 FROM activity WHERE session = key LIMIT 1)
                    ORDER BY active DESC LIMIT 3"""
    for other in store.sessions.where(unfinished, times.shifted(times.now(), days=-ACTIVITY_DAYS), here, folder):
        state = WorkingState.of(other.key, store.sessions.activity(other.key))
        found += [(state, None)] if state.is_work else []
    recent = (
        "e.project = ? AND e.kind = 'episode' AND e.status = 'active' AND e.updated > ? ORDER BY e.updated DESC LIMIT 6"
    )
    for episode in store.entries.where(recent, here, since):
        found += [(saved, episode)] if (saved := _saved_state(episode.details.get("working"))) else []
    found.sort(key=lambda each: (each[0].session == session, each[0].ended), reverse=True)
    latest = list({state.branch: (state, episode) for state, episode in reversed(found)}.values())
    chosen = [each for each in found if each in latest][:_MOST_STATES]
    lines = [line for state, episode in chosen for line in _lines(state, episode)]
    related = {each.id: each for pair in chosen if project for each in _related(runtime, project, *pair)}
    # A rule waits for its own moment.
    return InFlight(lines, [entry for entry in related.values() if entry.kind != "rule"][:_MOST_ENTRIES])


def _saved_state(saved: Any) -> WorkingState | None:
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
    first, *rest = state.summary()
    return [
        f"{times.age(state.ended)} ({who}{where}): {clip(first, 300)}",
        *([clip(" ".join(rest), 420)] if rest else []),
    ]


def entries_about(runtime: Runtime, project: Project, state: WorkingState, files: int) -> list[Entry]:
    """The written entries that bear on so many of its latest files, best first."""
    from toldonce.delivery.ranking import judge

    found: dict[str, float] = {}
    for path in list(state.files)[-files:]:
        text, prompts = " ".join(state.symbols), [state.goal or ""]
        situation = Situation(moment="file", projects=[project.id], text=text, prompts=prompts, path=path, edits=True)
        found |= {each.entry: each.score for each in judge(runtime, situation, set()) if each.speaks}
    return runtime.store.entries.many(sorted(found, key=lambda entry: -found[entry]))


def _related(runtime: Runtime, project: Project, state: WorkingState, episode: Entry | None) -> list[Entry]:
    """An episode was linked to the entries about its files when it was saved."""
    if episode is None:
        return entries_about(runtime, project, state, _FILES_LOOKED_UP) if state.files else []
    links = runtime.store.links.where("l.source = ? AND l.removed IS NULL LIMIT 40", episode.id)
    return runtime.store.entries.many(link.target for link in links)
