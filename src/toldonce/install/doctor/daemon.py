"""Checks of the daemon, its queue and its log."""

import os
import re
from collections import Counter
from collections.abc import Iterator

from toldonce import __version__
from toldonce.install.doctor.finding import Finding
from toldonce.ipc.client import socket_path
from toldonce.ipc.control import daemon_state
from toldonce.model import times
from toldonce.runtime import Runtime
from toldonce.store.jobs import MOST_ATTEMPTS
from toldonce.system.paths import shown
from toldonce.text.display import clip, counted

_LOGGED_FAULT = re.compile(r"^(\d{4}-\d\d-\d\dT\S+) (.+)$", re.MULTILINE)
_RESTART = "Run `toldonce daemon stop`; the next hook starts a new one."


def check_daemon(runtime: Runtime) -> Iterator[Finding]:
    home, state = runtime.home, daemon_state(runtime.home)
    socket = socket_path(str(home.root))
    address = socket or str(home.root / "run" / "endpoint")
    port = os.environ.get("TOLDONCE_PORT", "").strip()
    if port and not (port.isdecimal() and int(port) <= 65535):
        text = f"It cannot start, because TOLDONCE_PORT is {clip(port, 40)!r}."
        yield Finding("daemon", "fault", text, "Unset it, or set it to a number from 0 to 65535.")
    elif not port and not 0 <= runtime.settings.general.port <= 65535:
        text = f"It cannot start, because `port` in {shown(home.config)} is {runtime.settings.general.port}."
        yield Finding("daemon", "fault", text, "Set it to a number from 0 to 65535.")
    elif state.condition == "unresponsive":
        text = f"It is not answering: process {state.pid} is stopped or hung, so every hook waits a second for it."
        yield Finding("daemon", "fault", text, "Run `toldonce daemon start`, which replaces it.")
    elif state.condition == "stopped" and os.path.lexists(address):
        text = f"It is not running, and left a stale socket, {shown(address)}: it crashed or was killed."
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
    if socket is None and os.name == "posix":
        yield Finding("socket", "ok", "the home's path is too long for a Unix socket, so hooks use a loopback port")


def check_jobs(runtime: Runtime) -> Iterator[Finding]:
    jobs = runtime.store.jobs.all()
    parked = [job for job in jobs if job.attempts >= MOST_ATTEMPTS]
    for job in {job.operation: job for job in parked}.values():
        number = counted(sum(each.operation == job.operation for each in parked), "job")
        cause = clip(job.error or "its process died", 200)
        text = f"{number} ({job.operation}) parked after {MOST_ATTEMPTS} attempts: {cause}"
        yield Finding("jobs", "warning", text, "Remove the cause; `toldonce doctor --repair` then tries again.")
    if not parked:
        yield Finding("jobs", "ok", f"{len(jobs) or 'none'} waiting")


def check_log(runtime: Runtime) -> Iterator[Finding]:
    log, since = runtime.home.log, times.shifted(times.now(), days=-1)
    text = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
    recent = Counter(what for at, what in _LOGGED_FAULT.findall(text) if at >= since)
    if recent:
        kinds = "; ".join(f"{clip(what, 100)} ({number})" for what, number in recent.most_common(3))
        text = f"{counted(recent.total(), 'fault')} in the last day: {kinds}"
        yield Finding(
            "log", "warning", text, f"If nothing above explains them, report {shown(log)}: it quotes no text."
        )
    else:
        yield Finding("log", "ok", "no fault in the last day")


def _taken_port(runtime: Runtime, given: str) -> int | None:
    import socket

    port = int(given) if given.isdecimal() else runtime.settings.general.port
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OverflowError:
        return None
    except OSError:
        return port
    return None
