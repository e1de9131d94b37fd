"""Noticing that an imported file has changed. Every hook does, so it only looks at times; `rereading` does the rest."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from toldonce.calls.hook_context import HookContext
from toldonce.clients.registry import is_rules_file
from toldonce.errors import Unavailable
from toldonce.exchange.following.stamps import is_folder, is_in_imported_folder, stamps_of
from toldonce.model import events
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.changes.followed import branch_at
from toldonce.store.sqlite.database import FAILURES

MOST_BYTES_IN_A_HOOK = 100_000  # of changed files; more are left to a background job


def follow(
    runtime: Runtime, project: Project | None, *, named: Sequence[str] = (), most_bytes: int | None = None
) -> bool:
    """Bring in what has changed in the project's checkout. Return False if that has to wait.

    `named` are paths from its root that may be new rules files.
    """
    store = runtime.store
    if not (project and project.root and (paths := store.followed.paths(project.id))):
        return True
    branch, stamps = branch_at(project.root), stamps_of(project.root, paths)
    named = [file for file in named if file not in paths and is_in_imported_folder(file, paths)]
    if stamps == store.followed.stamps(project.id, project.root, branch) and not named:
        return True
    if store.is_paused(project) or not os.path.isdir(project.root):
        return True
    from toldonce.exchange.following.rereading import reread  # few hooks get this far

    with suppress(Unavailable, *FAILURES):
        return reread(runtime, project, branch, named, most_bytes)
    return False


def follow_files(hook: HookContext, event: events.Event) -> None:
    """Follow the files of each checkout that the call asks about, before anything is held or said."""
    hook.follow = partial(_follow_in_hook, hook)
    project = hook.project
    if lacking := hook.lacking_in(project):
        hook.seen |= lacking
    if not (project and project.root):
        return
    if isinstance(event, events.FileTouched) and event.edits and event.done and is_rules_file(_slashed(event.path)):
        path = os.path.realpath(os.path.join(hook.call.session.folder, event.path))
        if path.startswith(os.path.join(project.root, "")):
            _follow_in_hook(hook, project, [_slashed(os.path.relpath(path, project.root))])
    elif event == events.Started("startup") and any(map(is_folder, hook.store.followed.paths(project.id))):
        _queue(hook, project)  # a rules file in a subfolder takes a walk to find


def _follow_in_hook(hook: HookContext, project: Project, named: Sequence[str] = ()) -> None:
    if not follow(hook.runtime, project, named=named, most_bytes=MOST_BYTES_IN_A_HOOK):
        _queue(hook, project)


def _queue(hook: HookContext, project: Project) -> None:
    hook.writes.append(partial(hook.store.jobs.add, "follow_files", {}, folder=project.root or ""))


def _slashed(path: str) -> str:
    return path.replace(os.sep, "/")
