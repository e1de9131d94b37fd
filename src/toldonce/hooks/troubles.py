"""What toldonce cannot mend by itself, and telling the person: one line, once in a session, and never the model."""

import os
import zlib
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import apsw

from toldonce import __version__
from toldonce.backup import automatic
from toldonce.clients.registry import CLIENTS
from toldonce.errors import ToldonceError
from toldonce.hooks import markers
from toldonce.ipc.spawn import keeps_dying
from toldonce.model import events
from toldonce.model.events import HookCall
from toldonce.runtime import Runtime
from toldonce.store.checkout import find_checkout
from toldonce.store.sqlite import recovery
from toldonce.store.sqlite.database import Locked
from toldonce.store.sqlite.files import DAMAGE

_DOCTOR = "Run `toldonce doctor`."


class Trouble(NamedTuple):
    kind: Literal["store", "disk", "settings", "daemon", "backup", "fault"]
    text: str  # the cause, and what to do


def line_for(runtime: Runtime, call: HookCall, errors: list[Exception]) -> str | None:
    """Return the line that this call owes the person. `errors` are those that it met."""
    is_start = any(isinstance(event, events.Started) for event in call.events)
    is_prompt = any(isinstance(event, events.Prompted) for event in call.events)
    if not (errors or is_start or is_prompt or runtime.mode == "fallback") or not shows_notice(call):
        return None
    home, session = runtime.home, call.session.parent_key
    if errors and markers.is_marked(home, session, "store"):
        return None  # looking for the damage again would take as long again
    # Only the gravest: a full disk, for one, also fails the backup and the daemon.
    trouble = _behind(runtime, errors) or next(iter(standing(runtime)), None)
    if trouble is None:
        return _old_wiring_line(runtime, call) if (is_start or is_prompt) and not call.session.is_scripted else None
    is_new = markers.mark(home, session, trouble.kind)
    return f"toldonce: {trouble.text}" if is_new or (is_new is None and is_start) else None


def _old_wiring_line(runtime: Runtime, call: HookCall) -> str | None:
    """Ask for `setup` if an earlier version wired the client: once, and not in each session."""
    if (place := (call.session.key, call.session.folder)) in (checked := runtime.shared(_wiring_checked)):
        return None
    checked.append(place)
    from toldonce.clients.old_wiring import upgrade_command  # with the readers of configs

    home, checkout = runtime.home, find_checkout(call.session.folder) if call.session.folder else None
    root = checkout.root if checkout else call.session.folder
    row = CLIENTS.get(call.session.client)
    with suppress(ToldonceError, OSError, ValueError):
        if row and (command := upgrade_command(home, row.describe(), Path(root) if root else None)):
            scope = zlib.crc32(os.fsencode(root)) if command.endswith("--project") else "user"
            (home.folder("run") / f"asked-for-setup-{__version__}-{scope}").touch(exist_ok=False)
            return f"toldonce: Run `{command}` once more, so that edits and tool calls are checked before they happen."
    return None


def _wiring_checked(runtime: Runtime) -> deque[tuple[str, str]]:
    """The latest sessions whose wiring was looked at, with their folders. No later prompt of theirs reads it again."""
    return deque(maxlen=64)


def shows_notice(call: HookCall) -> bool:
    """Return whether a notice in the reply to this call reaches the person."""
    is_shown = call.carries_context or any(
        isinstance(event, events.ToolProposed | events.CommandProposed | events.HandingBack) for event in call.events
    )
    return call.notifies and is_shown and not call.session.agent


def standing(runtime: Runtime) -> list[Trouble]:
    """Return the troubles that no call meets as an error, the gravest first. It takes a few looks at files."""
    found = []
    if fault := runtime.settings.fault():
        found.append(Trouble("settings", f"{fault.rstrip('.')}. Until it is fixed, hooks use the defaults."))
    if keeps_dying(runtime.home):
        text = "The daemon keeps dying or cannot start, so hooks are slow, match by words only and learn less."
        found.append(Trouble("daemon", f"{text} {_DOCTOR}"))
    if failure := automatic.last_failure(runtime.home):
        found.append(Trouble("backup", f"The automatic backup failed: {failure}"))
    return found


def store_trouble(runtime: Runtime, *, thorough: bool) -> Trouble | None:
    """Return why `memory.db` cannot be used. `thorough` reads all of it."""
    try:
        runtime.store.flags.sequence()
        if not thorough or runtime.store.db.connection.pragma("quick_check", 1) == "ok":
            return None
    except DAMAGE:
        pass
    except ToldonceError as error:
        return Trouble("store", f"Memory is off. {error}")
    except (apsw.Error, OSError):
        return None
    return Trouble("store", f"{runtime.home.memory_db} is damaged. {recovery.remedy(runtime.home)}")


def _behind(runtime: Runtime, errors: list[Exception]) -> Trouble | None:
    """Return the trouble behind the errors. One alone does not tell: it may come from a file that mends itself."""
    if not (errors := [error for error in errors if not isinstance(error, Locked)]):
        return None
    from toldonce.system.disks import write_obstacle  # loads tempfile

    obstacle = write_obstacle(runtime.home)
    store = store_trouble(runtime, thorough=any(isinstance(error, DAMAGE) for error in errors))
    if store and (not obstacle or runtime.home.memory_db.exists()):
        return store
    if obstacle:
        return Trouble("disk", " ".join(obstacle))
    if all(isinstance(error, DAMAGE) for error in errors):
        return None
    return Trouble("fault", f"A part of memory failed ({type(errors[0]).__name__}). {_DOCTOR}")
