"""Pausing and resuming a project, or all of them."""

from toldonce.backup import exclusions
from toldonce.calls.caller import AllProjects, Caller, Message
from toldonce.ingest.reading import Ingest
from toldonce.lessons.client_files import refresh
from toldonce.model import times
from toldonce.model.entry import GLOBAL
from toldonce.store.gate import Pause


def pause(caller: Caller, all: AllProjects = False) -> Message:
    """Record and deliver nothing until `resume`. What is said meanwhile is never ingested."""
    _read_inbox(caller)
    project = None if all else caller.own_project()
    caller.store.projects.set_paused(project.id if project else GLOBAL, True)
    exclusions.save(caller.runtime.home, caller.store)
    refresh(caller.runtime)
    return Message(
        f"Paused {project.name if project else 'everywhere'}. `toldonce resume{' --all' if all else ''}` ends it."
    )


def resume(caller: Caller, all: AllProjects = False) -> Message:
    """End this project's pause, and the pause of all."""
    _read_inbox(caller)
    projects = caller.store.projects
    ending = [projects.get(GLOBAL), *(projects.all() if all else filter(None, [caller.project]))]
    names = ["all projects" if project.id == GLOBAL else project.name for project in ending if project.paused]
    for project in ending:
        projects.set_paused(project.id, False)
    exclusions.save(caller.runtime.home, caller.store)
    refresh(caller.runtime)
    return Message(f"Resumed {' and '.join(names)}." if names else "Nothing was paused here.")


def pause_as_of(caller: Caller, time: str, *, all: bool) -> None:
    """Begin a pause at a past time, since which nothing has been recorded."""
    _add(caller, [Pause(GLOBAL if all else caller.own_project().id, time, None)])


def resume_as_of(caller: Caller, time: str, *, all: bool) -> None:
    """End pauses at a past time, which is known to the second and so is rounded up."""
    ended = times.shifted(time, seconds=1)
    ending = {GLOBAL, caller.project and caller.project.id}
    begun = (pause for pause in caller.store.gate.pauses() if not pause.ended and pause.began < time)
    _add(caller, [pause._replace(ended=ended) for pause in begun if all or pause.project in ending])


def _add(caller: Caller, pauses: list[Pause]) -> None:
    with caller.store.db.transaction():
        caller.store.gate.add_pauses(pauses)
    exclusions.save(caller.runtime.home, caller.store)
    refresh(caller.runtime)


def _read_inbox(caller: Caller) -> None:
    """Read the inbox before a pause begins or ends, as its lines need not say when they were written."""
    Ingest(caller.runtime, caller.progress).read_inbox()
