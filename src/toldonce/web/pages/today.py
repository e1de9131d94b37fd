"""What an agent is told, and what was learned. Looking at it starts no reminder and marks no report as read."""

import os

from toldonce.deliver.briefing import brief
from toldonce.errors import TooLarge
from toldonce.learn.morning import morning_report
from toldonce.model import limits
from toldonce.model.project import Project
from toldonce.operations.priming import Primed, prime
from toldonce.web.asking import Asked, Page


def page(asked: Asked) -> Page:
    store, project = asked.store, _project(asked)
    is_paused = store.is_paused(project)
    caller = asked.caller_in(project.id)
    caller.project = project
    primed: Primed | None = None
    if tried := "".join(asked[name] for name in ("prompt", "file", "command")).strip():
        if len(tried) > limits.QUERY_CHARACTERS:
            raise TooLarge(f"That has {len(tried):,} characters, and the limit is {limits.QUERY_CHARACTERS:,}.")
        primed = prime(caller, asked["prompt"], asked["file"].strip(), asked["command"].strip(), explain=True)
    morning = morning_report(store, [project], mark_read=False)
    names = [each.name for each in [*morning.lessons, *(primed.explanation if primed else ())]]
    values = {
        "project": project,
        "is_paused": is_paused,
        "briefing": "" if is_paused else brief(asked.runtime, project, folder=project.root).text,
        "morning": morning,
        "primed": primed,
        "named": {
            name: entry for each in caller.visible[::-1] for name in names if (entry := store.entries.named(each, name))
        },
    }
    return Page("today.html", values)


def _project(asked: Asked) -> Project:
    """Only a project that is found through its folder knows the one that holds it as a submodule."""
    store, project = asked.store, asked.nearest_project
    found = store.projects.find(project.root) if project.root and os.path.isdir(project.root) else None
    return found if found and found.id == project.id else project
