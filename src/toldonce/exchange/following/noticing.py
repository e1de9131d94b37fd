"""Noticing that an imported file has changed. Every hook does, so it only looks at times; `rereading` does the rest."""

import os
from collections.abc import Sequence
from contextlib import suppress

from toldonce.errors import Unavailable
from toldonce.exchange.following.stamps import is_in_imported_folder, stamps_of
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.changes.followed import branch_at
from toldonce.store.sqlite.database import FAILURES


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
