"""Queued jobs. They run in a child of low priority, so neither their work nor their crash reaches a hook."""

import threading
import time
from contextlib import suppress
from subprocess import Popen

from toldonce.api import dispatch, registry
from toldonce.backup import automatic
from toldonce.calls.caller import Caller
from toldonce.clients.config.install_state import wired_variables
from toldonce.clients.description import use_folder_variables
from toldonce.errors import ToldonceError
from toldonce.faults import log_fault
from toldonce.hooks.pipeline import BACKUP_DELAY_SECONDS
from toldonce.install.settings_check import read_every_section
from toldonce.ipc.spawn import start_child
from toldonce.model import times
from toldonce.runtime import Runtime
from toldonce.store.sqlite.database import FAILURES
from toldonce.system import processes

_POLL_SECONDS = 20  # other processes queue jobs without telling us
_LULL_SECONDS, _MOST_LULLS = 0.5, 20
_WORKER_SECONDS = 2 * 3600
_MISSED_NIGHT_DAYS = 1.1
_SLEEP_DELAY_SECONDS = 300  # whoever just woke the daemon is working


class Scheduler:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._wake = runtime.store.jobs.added
        self._closed = False
        self._worker: Popen[bytes] | None = None
        threading.Thread(target=self._loop, daemon=True).start()

    def close(self) -> None:
        self._closed = True
        if worker := self._worker:
            worker.kill()
            worker.wait()

    def _loop(self) -> None:
        with suppress(ToldonceError, *FAILURES):  # each session's start queues it too
            if automatic.is_due(self._runtime.home):
                self._runtime.store.jobs.add("back_up_if_due", {}, delay=BACKUP_DELAY_SECONDS)
        while not self._closed:
            self._wake.clear()
            seconds: float = _POLL_SECONDS
            try:
                seconds = self._run_what_is_due()
            except ToldonceError:
                pass  # the store cannot be opened, which each caller is told
            except Exception:
                log_fault(self._runtime.home, "scheduling jobs")
            if self._wake.wait(seconds):
                time.sleep(0.05)  # the job's transaction has yet to commit

    def _run_what_is_due(self) -> float:
        """Run a worker if a job is due, and return the seconds to wait before looking again."""
        read_every_section(self._runtime.settings)  # the next hook tells the person of a fault
        follow_setup(self._runtime)
        queue_missed_sleep(self._runtime)
        seconds = self._runtime.store.jobs.seconds_until_next()
        if seconds is None:
            return _POLL_SECONDS
        if seconds == 0 and self._run_worker() != 0:
            return _POLL_SECONDS  # a worker that crashes at its start must not be restarted in a tight loop
        return min(seconds, _POLL_SECONDS)

    def _run_worker(self) -> int:
        # A worker's start would take the core on which a prompt is embedded, so it waits until hooks queue no more.
        for _ in range(_MOST_LULLS):
            self._wake.clear()
            time.sleep(_LULL_SECONDS)
            if not self._wake.is_set():
                break
        if self._closed:
            return 0
        worker = self._worker = start_child(self._runtime.home, "work")
        watchdog = threading.Timer(_WORKER_SECONDS, worker.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            return worker.wait()
        finally:
            watchdog.cancel()


def follow_setup(runtime: Runtime) -> None:
    """Look for the clients where `setup` found them: whoever started the daemon may have other variables, or none."""
    use_folder_variables(wired_variables(runtime.home))


def queue_missed_sleep(runtime: Runtime) -> None:
    """Queue a sleep if the nightly one did not run, as when the machine was off."""
    flags = runtime.store.flags
    if flags.get("sample"):  # the demo's memory must not take in this machine's transcripts
        return
    last = max(flags.get("last_sleep") or "", flags.get("sleep_queued") or "")
    # A time in the future means that the clock was set back.
    if not last or abs(times.days_between(last, times.now())) > _MISSED_NIGHT_DAYS:
        if last:
            runtime.store.jobs.add("sleep", {"all": True}, delay=_SLEEP_DELAY_SECONDS)
        flags.set("sleep_queued", times.now())
        if (flags.get("last_sleep") or "") > times.now():
            flags.set("last_sleep", times.now())


def work(caller: Caller) -> None:
    """Run the queued jobs that are due, then exit."""
    processes.lower_own_priority()
    follow_setup(caller.runtime)
    run_due_jobs(caller.runtime)


def run_due_jobs(runtime: Runtime) -> None:
    jobs = runtime.store.jobs
    while job := jobs.claim():
        try:
            operation = registry.find(job.operation, (*registry.PUBLIC, "job"))
            caller = Caller(runtime=runtime, folder=job.folder or None, actor="toldonce")
            dispatch.invoke(caller, operation, job.arguments)
        except Exception as error:
            log_fault(runtime.home, f"job {job.operation}")
            jobs.fail(job, str(error) if isinstance(error, ToldonceError) else type(error).__name__)
        else:
            jobs.finish(job)
