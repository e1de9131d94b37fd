"""The daemon: one for each home. It keeps the index warm, and serves hooks, MCP, HTTP and the web UI."""

import gc
import json
import os
import select
import signal
import socket
import sys
import threading
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

from filelock import BaseFileLock, Timeout

from toldonce import __version__
from toldonce.api.dispatch import answer_call
from toldonce.calls.caller import Caller
from toldonce.daemon.fitness import Fitness, Verdict
from toldonce.daemon.jobs import Scheduler, follow_setup
from toldonce.daemon.machines import watch_machines
from toldonce.daemon.server import SocketServer
from toldonce.daemon.team import start_watching
from toldonce.errors import BadInput, Conflict, Unavailable
from toldonce.faults import log_fault
from toldonce.home import Home
from toldonce.hooks.commit import SessionWriter
from toldonce.hooks.pipeline import CannotAnswer, answer_hook, handlers
from toldonce.ipc import control, spawn
from toldonce.ipc.web_access import WebSettings
from toldonce.runtime import Runtime
from toldonce.system import processes
from toldonce.text.shell.plain import simple_commands

if TYPE_CHECKING:
    from toldonce.daemon.app import HttpServers

_IDLE_CHECK_SECONDS = 30
_BUSY_CHECK_SECONDS = 2
_LASTED_SECONDS = 600
_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # at the default of 700, nearly every hook waits for one


def run(caller: Caller) -> None:
    """Run the daemon in the foreground, as a service manager wants it."""
    home = caller.runtime.home
    folder = home.folder("run")
    folder.chmod(0o700)
    # How long to wait before calling a daemon stuck. Our own start shows how slow this machine is just now.
    patience = min(max(6.0, 3 * processes.own_age()), 120)
    lock = control.daemon_lock(home)
    _acquire(lock, home, patience)
    spawn.note_start(home, os.getpid())
    sys.setswitchinterval(0.001)
    runtime = Runtime(home.root, mode="daemon")
    try:
        (folder / "pid").write_text(str(os.getpid()))
        follow_setup(runtime)
        daemon = Daemon(runtime, Fitness(2 * patience))
    except Exception:
        log_fault(home, "starting the daemon")
        if not spawn.keeps_dying(home):
            spawn.end_starting(home)  # the first few tries need not wait for each other
        raise
    is_sound = daemon.serve() in (None, "outdated")
    if is_sound:
        spawn.forget_starts(home)
    runtime.shared(SessionWriter).close()
    # Threads may be deep in the embedder or a stream. Every write is now committed, so there is nothing to wait for.
    os._exit(0 if is_sound else 1)


def _acquire(lock: BaseFileLock, home: Home, patience: float) -> None:
    """Take the daemon's lock. A holder that answers keeps it; one that is stopped, or long silent, is killed."""
    watched, deadline = None, time.monotonic() + patience
    while True:
        try:
            lock.acquire()
            return
        except Timeout:
            pass
        holder = control.proven_daemon(home)
        if holder and holder != watched:
            watched, deadline = holder, time.monotonic() + patience
        if holder and processes.is_stopped(holder):
            processes.kill(holder)
        elif control.is_running(home):
            spawn.end_starting(home)
            spawn.forget_starts(home)
            raise Conflict(f"A daemon already runs for {home.root}. Stop it with `toldonce daemon stop`.")
        elif holder and time.monotonic() > deadline:
            processes.kill(holder)
        if time.monotonic() > deadline + patience:
            raise Unavailable(control.describe_foreign_lock(home))
        time.sleep(0.05)


class Daemon:
    def __init__(self, runtime: Runtime, fitness: Fitness) -> None:
        self._runtime = runtime
        self._fitness = fitness
        self._verdict: Verdict | None = None
        self._stopping = threading.Event()
        self._stirred = threading.Event()  # by a request, or by the order to stop
        self._warm = False
        self._closing = ExitStack()
        self._http_socket, self._port_taken = _bind(runtime)
        self._http: HttpServers | None = None
        self._http_lock = threading.Lock()

    def serve(self) -> Verdict | None:
        """Serve until told to stop, or until unfit. Return why it was unfit."""
        home, began = self._runtime.home, time.monotonic()
        for number in (signal.SIGTERM, signal.SIGINT):
            # The handler interrupts this thread, which may hold the lock of either event.
            signal.signal(number, lambda *_: threading.Thread(target=self._stop, daemon=True).start())
        with self._closing:
            server = SocketServer(home, self._answer, self._admits)
            self._closing.callback(server.close)
            spawn.end_starting(home)
            threading.Thread(target=self._warm_up, daemon=True).start()
            while not self._stopping.wait(_BUSY_CHECK_SECONDS) and self._owns_home() and server.is_reachable():
                if time.monotonic() - began > _LASTED_SECONDS:
                    spawn.forget_starts(home)
                if self._is_fit(thorough=True):
                    self._stirred.wait(_IDLE_CHECK_SECONDS)
                    self._stirred.clear()
        return self._verdict

    def _stop(self) -> None:
        self._stopping.set()
        self._stirred.set()

    def _is_fit(self, client_version: str = __version__, *, thorough: bool) -> bool:
        """Return whether it may go on. If not it stops, and the next hook starts another."""
        if verdict := self._fitness.verdict(client_version, thorough=thorough):
            self._verdict = self._verdict or verdict
            self._stop()
        return not verdict

    def _admits(self, kind: str, client_version: str) -> bool:
        is_fit = self._is_fit(client_version, thorough=kind == "ping")
        return is_fit and not (kind == "hook" and self._fitness.is_overdue)

    def _answer(self, kind: str, argument: str, body: bytes) -> bytes | None:
        if kind == "hook":
            return self._answer_hook(argument, body)
        if kind == "call":
            return answer_call(self._runtime, argument, body)
        if kind == "web":
            return json.dumps(self._http_servers().prepare_for_browser()).encode()
        if kind == "stop":
            self._stop()
        url = f"http://127.0.0.1:{self._http_socket.getsockname()[1]}"
        state = {"pid": os.getpid(), "url": url, "version": __version__, "warm": self._warm}
        return json.dumps(state | {"port_taken": self._port_taken}).encode()

    def _answer_hook(self, client: str, body: bytes) -> bytes | None:
        """Return the reply, or None to have the hook answer by itself, in its own fresh process."""
        folder, _, payload = body.partition(b"\0")
        try:
            with self._fitness.answering_hook():
                return answer_hook(self._runtime, client, payload, os.fsdecode(folder), has_fallback=True)
        except CannotAnswer:
            self._fitness.note_failure()
            self._is_fit(thorough=True)
            return None
        finally:
            if not self._stirred.is_set():
                self._stirred.set()

    def _warm_up(self) -> None:
        try:
            control.token(self._runtime.home)
            self._runtime.store.jobs.all()  # creates sessions.db now, which would otherwise block a hook
            self._runtime.shared(handlers)
            simple_commands("true")
            self._runtime.index.warm()
        except Exception:
            log_fault(self._runtime.home, "warming up")
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        self._warm = True
        if not self._stopping.is_set():
            self._closing.callback(Scheduler(self._runtime).close)
            start_watching(self._runtime, self._stopping)
            threading.Thread(target=watch_machines, args=(self._runtime, self._stopping), daemon=True).start()
        self._serve_http_on_demand()

    def _serve_http_on_demand(self) -> None:
        """Start the HTTP servers at the first connection, or at once if `[web]` asks for a second address."""
        try:
            if not self._runtime.settings.section("web", WebSettings).host:
                select.select([self._http_socket], [], [])
            self._http_servers().apply_settings()
        except Exception:
            log_fault(self._runtime.home, "serving HTTP")
            self._http_socket.shutdown(socket.SHUT_RDWR)

    def _http_servers(self) -> "HttpServers":
        # Most daemons never get an HTTP request, and are spared Starlette, Uvicorn and the MCP SDK.
        from toldonce.daemon.app import HttpServers

        with self._http_lock:
            self._http = self._http or HttpServers(self._runtime, self._http_socket)
            return self._http

    def _owns_home(self) -> bool:
        """Return False once the home was deleted, or another daemon has taken it over."""
        try:
            return (self._runtime.home.root / "run" / "pid").read_text() == str(os.getpid())
        except OSError:
            return False


def _bind(runtime: Runtime) -> tuple[socket.socket, int | None]:
    """Return the HTTP socket, and the wanted port if that was taken and a free one is used."""
    wanted = os.environ.get("TOLDONCE_PORT", "").strip() or str(runtime.settings.general.port)
    if not wanted.isdecimal() or int(wanted) > 65535:
        raise BadInput(f"The port cannot be {wanted!r}. Set TOLDONCE_PORT, or `port` in config.toml, to 0-65535.")
    try:
        return socket.create_server(("127.0.0.1", int(wanted))), None
    except OSError:
        return socket.create_server(("127.0.0.1", 0)), int(wanted)
