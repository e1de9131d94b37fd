"""The `doctor` command: all the checks in order, and the repairs that need no question."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import apsw

from toldonce.backup import exclusions
from toldonce.backup.files import set_aside
from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, ToldonceError
from toldonce.install.doctor import checks
from toldonce.install.doctor.checks import Finding
from toldonce.install.doctor.rules import check_repository, check_rules
from toldonce.install.doctor.selftest import check_clients
from toldonce.ipc import control
from toldonce.runtime import Runtime
from toldonce.search.models import Progress, fetch_model
from toldonce.store.checkout import find_checkout
from toldonce.store.jobs import MOST_ATTEMPTS
from toldonce.store.sqlite import lock, recovery
from toldonce.system.paths import display_path
from toldonce.text.display import counted
from toldonce.upkeep.repair import repair

Check = Callable[[Runtime], Iterator[Finding]]
_LABELS = {"ok": "ok", "warning": "warn", "fault": "FAULT"}


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]
    repaired: list[str]
    exit_code: int  # 1 if there is a fault

    def render(self) -> str:
        width = max(len(finding.check) for finding in self.findings)
        lines = [*self.repaired, ""] if self.repaired else []
        for finding in self.findings:
            lines.append(f"{_LABELS[finding.level]:<6} {finding.check:<{width}}  {finding.text}")
            if finding.remedy:
                lines.append(f"{'':<{width + 9}}{finding.remedy}")
        levels = [finding.level for finding in self.findings]
        counts = [counted(levels.count(level), level) for level in ("fault", "warning") if level in levels]
        return "\n".join([*lines, "", f"{', '.join(counts) or 'All is well'}."])


def doctor(
    caller: Caller,
    repair: Annotated[bool, "first rebuild all that is derived, and fetch a damaged model"] = False,
    start_over: Annotated[bool, "set a damaged or lost store aside, and begin with an empty one"] = False,
) -> Diagnosis:
    """Try the store, the model, the daemon and each agent's hook and MCP commands, and say how to mend what fails."""
    repaired = _start_over(caller.runtime) if start_over else []
    repaired += _repair_all(caller.runtime, caller.progress) if repair else []
    checkout = find_checkout(caller.folder) if caller.folder else None
    root = checkout.root if checkout else caller.folder
    findings = _run_checks(caller.runtime, caller.folder, Path(root) if root else None)
    return Diagnosis(findings, repaired, int(any(finding.level == "fault" for finding in findings)))


def _run_checks(runtime: Runtime, folder: str | None, root: Path | None) -> list[Finding]:
    """Run the checks. One is left out after a fault in a part that it depends on, which it would only repeat."""
    findings: list[Finding] = []

    def has_fault(parts: set[str]) -> bool:
        return any(finding.level == "fault" and finding.check in parts for finding in findings)

    def check_agents(runtime: Runtime) -> Iterator[Finding]:
        return check_clients(runtime, root, try_daemon=not has_fault({"home", "store", "index", "daemon"}))

    table: list[tuple[str, Check, set[str]]] = [
        ("home", checks.check_home, set()),
        ("settings", checks.check_settings, set()),
        ("store", checks.check_store, {"home"}),
        ("backups", checks.check_backups, {"home"}),
        ("index", checks.check_index, {"home", "settings", "store"}),
        ("model", checks.check_model, {"home", "settings", "store", "index"}),
        ("daemon", checks.check_daemon, {"settings"}),
        ("jobs", checks.check_jobs, {"home", "store", "index"}),
        ("ingest", checks.check_transcripts, {"home", "store"}),
        ("checks", check_rules, {"home", "store", "index"}),
        ("team", checks.check_team, {"home", "store"}),
        ("repository", partial(check_repository, root=root), {"home", "store"}),
        ("machines", checks.check_machines, {"home", "store"}),
        ("log", checks.check_log, set()),
        ("pause", partial(checks.check_pause, folder=folder), {"home", "store"}),
        ("agents", check_agents, set()),
    ]
    for name, check, depends_on in table:
        if has_fault(depends_on):
            continue
        try:
            for finding in check(runtime):
                findings.append(finding)  # one by one, so that a later error loses none
        except (ToldonceError, apsw.Error, OSError) as error:
            findings.append(_from_error(name, error))
    return findings


def _start_over(runtime: Runtime) -> list[str]:
    home = runtime.home
    if not runtime.store.db.faults():
        raise BadInput("The store is sound, so nothing was changed. `toldonce purge` deletes from it.")
    runtime.close()
    control.stop(home)
    with lock.exclusive(home, 5):
        kept = set_aside(home)
        recovery.allow_new_store(home)
    exclusions.apply(home, runtime.store)
    return ["Began an empty store." + (f" What was left of the old one is in {display_path(kept)}." if kept else "")]


def _repair_all(runtime: Runtime, progress: Progress) -> list[str]:
    """Rebuild what is derived, fetch a damaged model and queue parked jobs again. Returns what was done."""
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
            runtime.store.jobs.retry(job)
            done.append(f"Queued the parked job {job.operation} again.")
    return list(dict.fromkeys(done))


def _from_error(check: str, error: Exception) -> Finding:
    if isinstance(error, apsw.FullError):
        return Finding(check, "fault", "The disk is full.", "Free some space.")
    if isinstance(error, apsw.BusyError):
        return Finding(check, "fault", "Another program keeps the store locked.", "Close it, or wait for it to end.")
    text = str(error).replace(" Run `toldonce doctor`.", "")
    # Our own errors name their remedy.
    return Finding(check, "fault", text, None if isinstance(error, ToldonceError) else checks.REPAIR)
