"""Keeping up with the team and with shared folders, in threads. A queued job may wait behind a long one."""

import threading
from collections.abc import Callable

from toldonce.api import dispatch, registry
from toldonce.api.operation import AnyOperation
from toldonce.calls.caller import Caller
from toldonce.errors import ToldonceError
from toldonce.faults import log_fault
from toldonce.runtime import Runtime
from toldonce.share.membership import has_folder, has_team
from toldonce.store.sqlite.database import FAILURES
from toldonce.store.store import Store

_STEP_SECONDS = 2
_IDLE_SECONDS = 15  # with nothing to sync, and after a fault


def start_watching(runtime: Runtime, stopping: threading.Event) -> None:
    jobs = registry.BackgroundJobs
    for has_any, sync in ((has_team, jobs.sync_with_team), (has_folder, jobs.sync_folders)):
        threading.Thread(target=_watch, args=(runtime, stopping, has_any, sync), daemon=True).start()


def _watch(runtime: Runtime, stopping: threading.Event, has_any: Callable[[Store], bool], sync: AnyOperation) -> None:
    """Sync whenever it is due, until `stopping` is set. A memory that shares nothing loads nothing for this."""
    seconds = _STEP_SECONDS
    while not stopping.wait(seconds):
        seconds = _IDLE_SECONDS
        try:
            if has_any(runtime.store):
                caller = Caller(runtime=runtime, actor="toldonce")
                dispatch.run(caller, sync, {"when": "due"})
                seconds = _STEP_SECONDS
        except (ToldonceError, *FAILURES):
            pass  # the store cannot be used, which each caller is told
        except Exception:
            log_fault(runtime.home, sync.name)
