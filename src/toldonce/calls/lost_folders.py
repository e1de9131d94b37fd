"""Saying how a plain folder gets its memory back, after a move that could not be followed, as to another disk."""

import os

from toldonce.calls.hook_context import HookContext
from toldonce.model import events
from toldonce.model.project import Project
from toldonce.store.store import Store
from toldonce.text.display import printable

_MOST_NAMED = 3


def ways_back(store: Store, folder: str, *, namesakes_only: bool) -> list[str]:
    """Return a line for each project that may be this folder's. It is for the person: an agent reaches none."""
    name = os.path.basename(os.path.realpath(folder))

    def is_namesake(project: Project) -> bool:
        return os.path.basename(project.root or "") == name

    lost = sorted(store.projects.without_folder(), key=is_namesake, reverse=True)
    return [
        printable(f"The folder of the project {project.name} is no longer at {project.root}. ")
        + f"If this is that folder: toldonce projects merge {project.name} ."
        for project in lost[:_MOST_NAMED]
        if is_namesake(project) or not namesakes_only
    ]


def tell_at_start(hook: HookContext, event: events.Event) -> None:
    if event == events.Started("startup") and hook.project is None and hook.call.session.folder:
        for line in ways_back(hook.store, hook.call.session.folder, namesakes_only=True):
            hook.tell_person(line)
