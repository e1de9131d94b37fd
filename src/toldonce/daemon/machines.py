"""Keeping up with the user's other machines, in a thread. A queued job may wait behind a long one."""

import threading
from typing import TYPE_CHECKING

from toldonce.errors import ToldonceError
from toldonce.faults import log_fault
from toldonce.lazy import LazyPackage
from toldonce.runtime import Runtime
from toldonce.store.flags import BORROWED_TOKEN, MACHINES
from toldonce.store.sqlite.database import FAILURES

if TYPE_CHECKING:
    import toldonce.machines.sync
else:
    toldonce = LazyPackage("toldonce")

POLL_SECONDS = 10


def watch_machines(runtime: Runtime, stopping: threading.Event) -> None:
    """Sync whenever there is news, until `stopping` is set. A memory that is not paired loads nothing for this."""
    seconds = 1
    while not stopping.wait(seconds):
        seconds = POLL_SECONDS
        try:
            if runtime.store.flags.get(MACHINES) or runtime.store.flags.get(BORROWED_TOKEN):
                runtime.shared(toldonce.machines.sync.MachinesWatch).step()
        except (ToldonceError, *FAILURES):
            pass  # the store cannot be used, which each caller is told
        except Exception:
            log_fault(runtime.home, "syncing with other machines")
            seconds = 30 * POLL_SECONDS
