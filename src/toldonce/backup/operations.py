"""Making backups, when asked and unasked."""

import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from toldonce.backup import automatic, exclusions, files
from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput, ToldonceError, Unavailable
from toldonce.home import USERS
from toldonce.runtime import Runtime
from toldonce.store.flags import MADE_IN
from toldonce.store.sqlite import cipher
from toldonce.store.sqlite.database import FAILURES
from toldonce.system.births import folder_mark

_BYTES_LEFT_FREE = 100_000_000


@dataclass(frozen=True)
class BackedUp:
    path: Path
    bytes: int
    encrypted: bool
    left_out: Path | None = None  # the folder of the end users' stores

    def render(self) -> str:
        key = " It is encrypted, and restoring it takes the same key." if self.encrypted else ""
        users = f" End users' memories are not in it: copy {self.left_out}." if self.left_out else ""
        return f"Backed up every project to {self.path} ({self.bytes / 1e6:,.1f} MB).{key}{users}"


def backup(
    caller: Caller, path: Annotated[Path | None, "a new file, or a folder; by default `backups` in the home"] = None
) -> BackedUp:
    """Copy the whole store, with every project and its history, to one file. Agents can keep working."""
    home = caller.runtime.home
    if not (home.memory_db.exists() or automatic.newest(home)):
        raise BadInput(f"There is nothing to back up: {home.root} holds no store.")
    with files.locked(home):
        _note_home(caller.runtime)
        made = files.back_up(caller.store.db, path)
    users = home.root / USERS
    is_encrypted = bool(cipher.encryption_of(home).source)
    return BackedUp(made, made.stat().st_size, is_encrypted, users if users.exists() else None)


def back_up_if_due(caller: Caller) -> Message:
    """Make the automatic backup, unless another job just has."""
    return Message("\n".join(back_up_if_changed(caller.runtime) if automatic.is_due(caller.runtime.home) else []))


def back_up_if_changed(runtime: Runtime) -> list[str]:
    """Make and check an automatic backup, and drop those no longer kept. Return a warning if it failed."""
    try:
        with files.locked(runtime.home):
            if runtime.home.memory_db.exists() and automatic.has_changed(runtime.home):
                _back_up_checked(runtime)
    except (ToldonceError, OSError, *FAILURES) as error:
        automatic.set_failure(runtime.home, str(error))
        return [f"The automatic backup failed: {error}"]
    return []


def _back_up_checked(runtime: Runtime) -> None:
    home, store = runtime.home, runtime.store
    if faults := store.db.faults():
        raise BadInput(f"{home.memory_db} is damaged ({faults[0]}). Run `toldonce restore`.")
    exclusions.save(home, store)
    if store.entries.is_empty() and not store.projects.all():
        return  # it would only put off the first backup that holds something
    if shutil.disk_usage(home.folder("backups")).free < home.memory_db.stat().st_size + _BYTES_LEFT_FREE:
        raise BadInput(f"the disk of {home.root} is nearly full. Free some space.")
    _note_home(runtime)
    began = time.time()
    made = files.back_up(store.db, automatic.next_path(home))
    try:
        files.examine(home, made)
    except BadInput:
        made.unlink()
        raise
    os.utime(made, (began, began))  # what was written meanwhile is not in it
    automatic.rotate(home)
    automatic.set_failure(home, None)


def _note_home(runtime: Runtime) -> None:
    flags, mark = runtime.store.flags, folder_mark(runtime.home.root)
    with suppress(Unavailable, *FAILURES):  # a store that takes no write must still be backed up
        if flags.get(MADE_IN) != mark:
            flags.set(MADE_IN, mark)
