"""Checks of the home folder, settings, store, index, model, daemon, jobs, transcripts, log and pause."""

import os
import shutil
import socket
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from toldonce import __version__
from toldonce.backup import automatic
from toldonce.errors import BadInput, ToldonceError
from toldonce.faults import recent_faults
from toldonce.ingest import skipped
from toldonce.install.sections import SECTIONS
from toldonce.install.status import describe_backups
from toldonce.ipc.client import socket_path
from toldonce.ipc.control import daemon_state, describe_foreign_lock
from toldonce.ipc.spawn import keeps_dying
from toldonce.machines.circle import circle_of, describe_circle
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Content, Kind
from toldonce.privacy.erase import UNFINISHED
from toldonce.runtime import Runtime
from toldonce.search.models import find_model, search_settings
from toldonce.share.membership import has_team, membership
from toldonce.share.team.health import team_trouble
from toldonce.store.jobs import MOST_ATTEMPTS
from toldonce.store.sqlite import cipher, recovery
from toldonce.store.sqlite.files import DAMAGE, connect, faults_in
from toldonce.system.disks import shared_disk, write_obstacle
from toldonce.system.paths import display_path
from toldonce.text.display import clip, counted

REPAIR = "Run `toldonce doctor --repair`."
_LOW_BYTES = 100 * 1024 * 1024
_RESTART = "Run `toldonce daemon stop`; the next hook starts a new one."


@dataclass(frozen=True)
class Finding:
    """What one check found. A warning is something that toldonce works around, or has not yet seen work."""

    check: str
    level: Literal["ok", "warning", "fault"]
    text: str
    remedy: str | None = None


class _Undo(Exception):
    """Rolls the trial write back."""


def check_home(runtime: Runtime) -> Iterator[Finding]:
    root = runtime.home.root
    if obstacle := write_obstacle(runtime.home):
        yield Finding("home", "fault", *obstacle)
        return
    if shared := shared_disk(runtime.home):
        yield Finding("disk", "warning", *shared)
    if (free := shutil.disk_usage(root).free) < _LOW_BYTES:
        yield Finding("home", "warning", f"The disk is nearly full: {free // 2**20} MB are free.", "Free some space.")
    elif os.name == "posix" and root.stat().st_mode & 0o022:
        yield Finding(
            "home",
            "warning",
            f"Other users can write to {display_path(root)}.",
            f"Run `chmod 700 {display_path(root)}`.",
        )
    else:
        yield Finding("home", "ok", f"{display_path(root)} can be written, with {free / 2**30:,.1f} GB free")


def check_settings(runtime: Runtime) -> Iterator[Finding]:
    try:
        for name, shape in SECTIONS.items():
            runtime.settings.section(name, shape)
    except BadInput as error:
        yield Finding("settings", "fault", str(error), "Fix the file. Until then hooks use the defaults.")
    else:
        yield Finding(
            "settings", "ok", display_path(runtime.home.config) if runtime.home.config.exists() else "the defaults"
        )


def check_store(runtime: Runtime) -> Iterator[Finding]:
    store = runtime.store
    if faults := store.db.faults():
        state = faults[0] if faults[0] in recovery.LOSSES else f"is corrupt: {clip(faults[0], 200)}"
        yield Finding("store", "fault", f"{display_path(store.db.path)} {state}.", recovery.remedy(runtime.home))
        return
    with suppress(_Undo), store.transaction():
        written = store.write.add(GLOBAL, Content(kind="observation", text="A trial write."), author="person")
        is_kept = store.entries.find(written.id) is not None
        raise _Undo
    if not is_kept:
        yield Finding("store", "fault", "A trial entry was written, and could not be read back.", REPAIR)
        return
    entries = counted(store.entries.count(statuses=None), "entry", "entries")
    yield Finding("store", "ok", f"{entries}; a trial write worked; encryption {cipher.describe(runtime.home)}")
    if store.flags.get(UNFINISHED):
        text = "A purge is unfinished, so purged text may still be on the disk."
        yield Finding("purge", "warning", text, "Run `toldonce purge --finish`.")
    newest = store.entries.last_written()
    if newest and newest > times.shifted(times.now(), hours=1):
        text = f"The clock may have been set back: an entry was recorded at {newest}, and it is now {times.now()}."
        yield Finding("clock", "warning", text, "Check the system's date. Ages, reminders and jobs go by it.")


def check_backups(runtime: Runtime) -> Iterator[Finding]:
    home = runtime.home
    if failure := automatic.last_failure(home):
        text = f"The automatic backup failed: {failure.rstrip('.')}. Last backup: {describe_backups(home)}."
        yield Finding("backups", "fault", text, "Remove the cause; `toldonce sleep` then tries again.")
    else:
        yield Finding("backups", "ok", describe_backups(home))


def check_index(runtime: Runtime) -> Iterator[Finding]:
    home = runtime.home
    derived = sorted(path for path in home.root.glob("*.db") if path.name not in ("memory.db", "exclusions.db"))
    if damaged := {path: faults for path in derived if (faults := _faults_of(runtime, path))}:
        for path, faults in damaged.items():
            remedy = f"{REPAIR} No entry is lost: this file is rebuilt."
            yield Finding("index", "fault", f"{display_path(path)} is corrupt: {faults[0]}", remedy)
        return
    kinds = [kind for kind in get_args(Kind) if kind != "episode"]
    for entry in runtime.store.entries.select(None, kinds=kinds, limit=1):
        if entry.remind_from or entry.until:  # neither need be recalled today
            return
        hits = runtime.index.search(f"{entry.name} {entry.text[:300]}", [entry.project], k=50, kinds=[entry.kind])
        if not hits:
            yield Finding("index", "fault", f"The newest entry, {entry.name}, is not found by its own words.", REPAIR)
            return
        yield Finding("index", "ok", "the newest entry is recalled")


def check_model(runtime: Runtime) -> Iterator[Finding]:
    state, chosen = runtime.index.state(load=True), search_settings(runtime.settings)
    if state.problem and (chosen.endpoint or find_model(runtime.settings)):
        remedy = "Start that server, or change `[search] endpoint`." if chosen.endpoint else REPAIR
        yield Finding("model", "fault", f"{state.problem} Search works on words and cues meanwhile.", remedy)
    elif state.problem:
        yield Finding("model", "warning", f"{state.problem} Search works on words and cues meanwhile.")
    elif state.model:
        backlog = f"; {counted(state.unembedded, 'entry', 'entries')} still to embed" if state.unembedded else ""
        yield Finding("model", "ok", f"{state.model} answers{backlog}")
    else:
        yield Finding("model", "ok", "switched off: search works on words and cues")


def check_daemon(runtime: Runtime) -> Iterator[Finding]:
    home, state = runtime.home, daemon_state(runtime.home)
    socket_file = socket_path(str(home.root))
    address = socket_file or str(home.root / "run" / "endpoint")
    port = os.environ.get("TOLDONCE_PORT", "").strip()
    if port and not (port.isdecimal() and int(port) <= 65535):
        text = f"It cannot start, because TOLDONCE_PORT is {clip(port, 40)!r}."
        yield Finding("daemon", "fault", text, "Unset it, or set it to a number from 0 to 65535.")
    elif not port and not 0 <= runtime.settings.general.port <= 65535:
        text = f"It cannot start, because `port` in {display_path(home.config)} is {runtime.settings.general.port}."
        yield Finding("daemon", "fault", text, "Set it to a number from 0 to 65535.")
    elif state.condition == "unresponsive" and state.pid:
        text = f"It is not answering: process {state.pid} is stopped or hung."
        yield Finding("daemon", "fault", text, "The next hook, or `toldonce daemon start`, replaces it.")
    elif state.condition == "unresponsive":
        yield Finding("daemon", "fault", describe_foreign_lock(home))
    elif keeps_dying(home):
        text = "It keeps dying or cannot start. Without it hooks are slow, match by words only and learn less."
        remedy = "Run `toldonce daemon stop`, then `toldonce daemon run` to see why."
        yield Finding("daemon", "fault", text, remedy)
    elif state.condition == "stopped" and os.path.lexists(address):
        text = f"It is not running, and left a stale socket, {display_path(address)}: it crashed or was killed."
        yield Finding("daemon", "warning", text, "The next hook, or `toldonce daemon start`, replaces it.")
    elif state.condition == "stopped":
        yield Finding("daemon", "ok", "not running; the next hook starts it")
    elif state.version != __version__:
        text = f"It has version {state.version}, and this command has {__version__}."
        yield Finding("daemon", "warning", text, f"Keep one installation, and run its `toldonce setup`. {_RESTART}")
    else:
        yield Finding("daemon", "ok", f"version {state.version} runs at {state.url} (pid {state.pid})")
    taken = state.port_taken or (state.condition == "stopped" and _taken_port(runtime, port))
    if taken:
        text = f"Port {taken} is taken by another program, so HTTP is served at {state.url or 'some other port'}."
        yield Finding(
            "port", "warning", text, "Hooks and MCP do not need it. To choose one, set `port` in config.toml."
        )
    if socket_file is None and os.name == "posix":
        yield Finding("socket", "ok", "the home's path is too long for a Unix socket, so hooks use a loopback port")


def check_jobs(runtime: Runtime) -> Iterator[Finding]:
    jobs = runtime.store.jobs.all()
    parked = [job for job in jobs if job.attempts >= MOST_ATTEMPTS]
    for job in {job.operation: job for job in parked}.values():
        number = counted(sum(other.operation == job.operation for other in parked), "job")
        cause = clip(job.error or "its process died", 200)
        text = f"{number} ({job.operation}) parked after {MOST_ATTEMPTS} attempts: {cause}"
        yield Finding("jobs", "warning", text, "Remove the cause; `toldonce doctor --repair` then tries again.")
    if not parked:
        yield Finding("jobs", "ok", f"{len(jobs) or 'none'} waiting")


def check_team(runtime: Runtime) -> Iterator[Finding]:
    if not has_team(runtime.store):
        return
    joined = membership(runtime.store)
    if trouble := team_trouble(joined):
        yield Finding("team", "fault" if trouble.is_fault else "warning", trouble.text, trouble.remedy)
    else:
        yield Finding("team", "ok", f"{joined.organisation} at {joined.url} answers, and takes your token.")


def check_machines(runtime: Runtime) -> Iterator[Finding]:
    if not (circle := circle_of(runtime.store)):
        return
    if circle.folder and not os.path.isdir(circle.folder):
        yield Finding("machines", "fault", f"The shared folder {circle.folder} is not there.", "Mount its drive.")
    elif circle.problems:
        yield Finding("machines", "warning", " ".join(circle.problems), "`toldonce machines sync` tries again.")
    else:
        yield Finding(
            "machines", "warning" if circle.is_waiting or circle.is_removed else "ok", describe_circle(circle)
        )


def check_log(runtime: Runtime) -> Iterator[Finding]:
    log, recent = runtime.home.log, Counter(recent_faults(runtime.home))
    if recent:
        kinds = "; ".join(f"{clip(what, 100)} ({number})" for what, number in recent.most_common(3))
        text = f"{counted(recent.total(), 'fault')} in the last day: {kinds}"
        yield Finding(
            "log", "warning", text, f"If nothing above explains them, report {display_path(log)}: it quotes no text."
        )
    else:
        yield Finding("log", "ok", "no fault in the last day")


def check_transcripts(runtime: Runtime) -> Iterator[Finding]:
    if files := skipped.recently_skipped(runtime.store):
        text = f"{skipped.describe_skipped(files)} could not be read in the last {skipped.REPORTED_DAYS} days."
        yield Finding("ingest", "warning", text, skipped.REMEDY)


def check_pause(runtime: Runtime, folder: str | None) -> Iterator[Finding]:
    project = runtime.store.projects.find(folder) if folder else None
    if runtime.store.is_paused(project):
        yield Finding("pause", "warning", "It is paused: nothing is recorded or delivered.", "Run `toldonce resume`.")


def _taken_port(runtime: Runtime, given: str) -> int | None:
    port = int(given) if given.isdecimal() else runtime.settings.general.port
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OverflowError:
        return None
    except OSError:
        return port
    return None


def _faults_of(runtime: Runtime, path: Path) -> list[str]:
    try:
        with closing(connect(path, cipher.current_key(runtime.home))) as connection:
            connection.set_busy_timeout(5000)
            return faults_in(connection)
    except (*DAMAGE, ToldonceError) as error:
        return [str(error)]
