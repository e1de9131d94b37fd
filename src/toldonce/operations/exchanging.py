"""Bringing memory in from files, and writing it out."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from toldonce.exchange.report import Imported
from toldonce.operations.declare import DECLARED, Caller, operation
from toldonce.operations.writing import remember
from toldonce.store.checkout import find_checkout


class _DryRun(Exception):
    """Rolls the transaction back."""


@operation("path")
def import_(
    caller: Caller,
    path: Annotated[Path, "a file or folder"],
    dry_run: Annotated[bool, "show what would come in, and save nothing"] = False,
) -> Imported:
    """Bring in JSON Lines. All or nothing; a second run adds nothing."""
    from toldonce.exchange import files, json_lines
    from toldonce.exchange.landing import land
    from toldonce.operations.arguments import validated

    path = Path(os.path.abspath(path.expanduser()))
    folder = caller.project.root if caller.project else caller.folder
    checkout = find_checkout(folder) if folder else None
    position = {"commit": checkout.commit, "branch": checkout.branch} if checkout else {}
    root = Path(checkout.root if checkout else folder).resolve() if folder else None
    found = json_lines.records(files.decoded(files.read_bytes(path), path.name), path.name)
    batch = json_lines.remembered(
        found, files.source_name(path, root), lambda line: validated(DECLARED[remember.__name__], line)
    )
    report = Imported(dry_run=dry_run)
    with suppress(_DryRun), caller.store.transaction():
        land(caller.store, caller.own_project(), batch, position, report)
        if dry_run:
            raise _DryRun
    if not dry_run:
        caller.runtime.index.catch_up(caller.progress)
    return report
