"""All the checks, in order, and mending what can be mended without asking."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import apsw

from toldonce.errors import ToldonceError
from toldonce.install.doctor import daemon, storage
from toldonce.install.doctor.clients import check_clients
from toldonce.install.doctor.finding import Finding
from toldonce.ipc import control
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.search.models import Progress, fetch_model
from toldonce.store.jobs import MOST_ATTEMPTS
from toldonce.upkeep.repair import repair

Check = Callable[[Runtime], Iterator[Finding]]


def examine(runtime: Runtime, folder: str | None, root: Path | None) -> list[Finding]:
    """A check is left out after a fault in what it rests on, which it would only repeat."""
    checks: list[tuple[str, Check, set[str]]] = [
        ("home", storage.check_home, set()),
        ("settings", storage.check_settings, set()),
        ("store", storage.check_store, {"home"}),
        ("index", storage.check_index, {"home", "settings", "store"}),
        ("model", storage.check_model, {"home", "settings", "store", "index"}),
        ("daemon", daemon.check_daemon, {"settings"}),
        ("jobs", daemon.check_jobs, {"home", "store", "index"}),
        ("log", daemon.check_log, set()),
        ("pause", partial(_check_pause, folder=folder), {"home", "store"}),
        ("agents", partial(check_clients, project=root), set()),
    ]
    findings: list[Finding] = []
    for name, check, rests_on in checks:
        if any(each.level == "fault" and each.check in rests_on for each in findings):
            continue
        try:
            for finding in check(runtime):
                findings.append(finding)  # one by one, so that a later error loses none
        except (ToldonceError, apsw.Error, OSError) as error:
            findings.append(_from_error(name, error))
    return findings


def mend(runtime: Runtime, progress: Progress) -> list[str]:
    """Returns what was done."""
    done = ["Stopped the daemon; the next hook starts a new one."] if control.stop(runtime.home) else []
    done += repair(runtime, progress)
    if runtime.index.state(load=True).problem:
        try:
            if fetch_model(runtime.settings, progress, again=True):
                runtime.index.catch_up(progress)
                done.append("Fetched the embedding model again.")
        except ToldonceError as error:
            done.append(str(error))
    for job in runtime.store.jobs.all():
        if job.attempts >= MOST_ATTEMPTS:
            runtime.store.jobs.add(job.operation, job.arguments, folder=job.folder)
            done.append(f"Queued the parked job {job.operation} again.")
    return list(dict.fromkeys(done))


def _check_pause(runtime: Runtime, folder: str | None) -> Iterator[Finding]:
    project: Project | None = runtime.store.projects.find(folder) if folder else None
    if runtime.store.is_paused(project):
        yield Finding("pause", "warning", "It is paused: nothing is recorded or delivered.", "Run `toldonce resume`.")


def _from_error(check: str, error: Exception) -> Finding:
    if isinstance(error, apsw.FullError):
        return Finding(check, "fault", "The disk is full.", "Free some space.")
    if isinstance(error, apsw.BusyError):
        return Finding(check, "fault", "Another program keeps the store locked.", "Close it, or wait for it to end.")
    text = str(error).replace(" Run `toldonce doctor`.", "")
    # Our own errors name their remedy.
    return Finding(check, "fault", text, None if isinstance(error, ToldonceError) else storage.REPAIR)
