"""Keeping up with the team, in a thread. A queued job may wait behind a long one, and a rule must not."""

import threading

from toldonce.api import dispatch, registry
from toldonce.calls.caller import Caller
from toldonce.errors import ToldonceError
from toldonce.faults import log_fault
from toldonce.runtime import Runtime
from toldonce.share.membership import has_team
from toldonce.store.sqlite.database import FAILURES

_STEP_SECONDS = 2
_IDLE_SECONDS = 15  # with no team, and after a fault


def watch_team(runtime: Runtime, stopping: threading.Event) -> None:
    """Sync whenever it is due, until `stopping` is set. A memory with no team loads nothing for this."""
    seconds = _STEP_SECONDS
    while not stopping.wait(seconds):
        seconds = _IDLE_SECONDS
        try:
            if has_team(runtime.store):
                caller = Caller(runtime=runtime, actor="toldonce")
                dispatch.run(caller, registry.BackgroundJobs.sync_with_team, {"when": "due"})
                seconds = _STEP_SECONDS
        except (ToldonceError, *FAILURES):
            pass  # the store cannot be used, which each caller is told
        except Exception:
            log_fault(runtime.home, "syncing with the team")
