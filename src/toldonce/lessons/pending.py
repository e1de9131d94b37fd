"""What hooks saw: remarks and failures until they are learned from."""

import json
import os
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, Literal

from toldonce.calls.hook_context import HookContext
from toldonce.calls.whereabouts import place_of_action, place_of_words
from toldonce.errors import BadInput, NotFound
from toldonce.faults import log_fault
from toldonce.lessons.maintenance.uses import note_use
from toldonce.lessons.remarks import Remark
from toldonce.model.project import Project
from toldonce.model.stored import from_known_keys
from toldonce.runtime import Runtime
from toldonce.text.display import encodable

if TYPE_CHECKING:
    from toldonce.lessons.failures import Failure

# Failures come in bursts, and one job can take them all.
_DELAY_SECONDS = {"remark": 0, "failure": 10}


def add_remark(hook: HookContext, remark: Remark, *, urgent: bool) -> None:
    """Keep a remark. One that is not urgent is learned from with the next that is, or at sleep."""
    hook.notes.turn += 2 if remark.agent else 1
    _add(hook, "remark", vars(remark) | {"turn": hook.notes.turn, "is_heard": True}, urgent)


def add_failure(hook: HookContext, failure: "Failure") -> None:
    _add(hook, "failure", vars(failure) | {"turn": max(hook.notes.turn, 0)}, failure.can_teach)


def add_use(hook: HookContext, lesson: str) -> None:
    """Note that a lesson's situation has come, which keeps it from ageing."""
    _add(hook, "use", {"lesson": lesson, "at": hook.session.active}, urgent=False)


def learn_pending(runtime: Runtime, *, in_a_hook: bool = False) -> int:
    """Learn from what waits, and return how many items that was. A hook takes a few urgent ones, and runs no git."""
    sessions = runtime.store.sessions
    if not (rows := sessions.noted(only_urgent=in_a_hook)):
        return 0
    # Every hook imports this module, and few have anything to learn.
    from toldonce.lessons import client_files, failures, learning, taking_back

    for (conversation, folder, project_id), group in groupby(rows, key=lambda row: row[:3]):
        items = [(number, kind, json.loads(detail)) for *_, number, kind, detail in group]
        project = _project(runtime, project_id, folder, run_git=not in_a_hook)
        is_purged = runtime.store.entries.is_purged(f"conversation:{conversation}")
        if project and not is_purged and not runtime.store.is_paused(project):
            remarks = (
                from_known_keys(Remark, detail) for _, kind, detail in items if kind == "remark" and "text" in detail
            )
            failed = (from_known_keys(failures.Failure, detail) for _, kind, detail in items if kind == "failure")
            complaints = [detail["complaint"] for _, _, detail in items if "complaint" in detail]
            try:
                if sum(taking_back.disown(runtime.store, project.id, conversation, text) for text in complaints):
                    client_files.refresh(runtime)
                learning.learn(runtime, project.id, conversation, remarks, failed)
            except (BadInput, ValueError, TypeError, LookupError):
                log_fault(runtime.home, "learning from a hook")  # it would fail again, and hold up all that follow
        for use in (detail for _, kind, detail in items if kind == "use"):
            note_use(runtime.store, use["lesson"], use["at"])
        sessions.drop_noted([number for number, _, _ in items])
    return len(rows)


def _add(hook: HookContext, kind: Literal["remark", "failure", "use"], detail: dict[str, Any], urgent: bool) -> None:
    session, place = hook.session, place_of_words(hook) if kind == "remark" else place_of_action(hook)
    project = hook.project if place == session.folder else hook.store.projects.find(place)
    row = (
        session.key,
        encodable(hook.call.session.id),
        place,
        project and project.id,
        kind,
        urgent,
        json.dumps(detail),
    )
    hook.writes.append(partial(hook.store.sessions.add_noted, *row))
    if urgent:
        hook.queue_job("learn_noted", {"cause": kind}, delay=_DELAY_SECONDS[kind])


def _project(runtime: Runtime, project_id: str | None, folder: str, *, run_git: bool) -> Project | None:
    """Return the folder's project. The one that the hook noted may since have been split, or purged."""
    try:
        noted = runtime.store.projects.get(project_id) if project_id else None
    except NotFound:
        return None
    has_folder = os.path.isdir(folder) and (noted is None or noted.root)
    return runtime.store.projects.ensure(folder, run_git=run_git) if has_folder else noted
