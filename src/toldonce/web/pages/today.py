"""What an agent is told, and what was learned. Looking at it starts no reminder and marks no report as read."""

import os

from toldonce import limits
from toldonce.delivery.briefing import brief
from toldonce.errors import TooLarge
from toldonce.hooks.prime import Primed, prime
from toldonce.model.project import Project
from toldonce.sleep.morning import morning_report
from toldonce.web.request import Page, PageRequest


def page(request: PageRequest) -> Page:
    store, project = request.store, _project(request)
    is_paused = store.is_paused(project)
    caller = request.caller_in(project.id)
    caller.project = project
    primed: Primed | None = None
    if tried := "".join(request[name] for name in ("prompt", "file", "command")).strip():
        if len(tried) > limits.QUERY_CHARACTERS:
            raise TooLarge(f"That has {len(tried):,} characters, and the limit is {limits.QUERY_CHARACTERS:,}.")
        primed = prime(caller, request["prompt"], request["file"].strip(), request["command"].strip(), explain=True)
    morning = morning_report(store, [project], mark_read=False)
    names = [each.name for each in [*morning.lessons, *(primed.explanation if primed else ())]]
    values = {
        "project": project,
        "is_paused": is_paused,
        "briefing": "" if is_paused else brief(request.runtime, project, folder=project.root).text,
        "morning": morning,
        "primed": primed,
        "named": {
            name: entry for each in caller.visible[::-1] for name in names if (entry := store.entries.named(each, name))
        },
    }
    return Page("today.html", values)


def _project(request: PageRequest) -> Project:
    """Only a project that is found through its folder knows the one that holds it as a submodule."""
    store, project = request.store, request.nearest_project
    found = store.projects.find(project.root) if project.root and os.path.isdir(project.root) else None
    return found if found and found.id == project.id else project
