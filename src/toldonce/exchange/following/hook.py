"""The handler that follows imported files."""

import os
from collections.abc import Sequence
from functools import partial

from toldonce.calls.hook_context import HookContext
from toldonce.clients.registry import is_rules_file
from toldonce.exchange.following.noticing import follow
from toldonce.exchange.following.stamps import is_folder
from toldonce.model import events
from toldonce.model.project import Project

MOST_BYTES_IN_A_HOOK = 100_000  # of changed files; more are left to a background job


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
