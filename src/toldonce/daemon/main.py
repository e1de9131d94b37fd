"""The daemon: one for each home. It keeps the index warm, and serves hooks, MCP, HTTP and the web UI."""

import gc
import hmac
import json
import os
import re
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, LifoQueue, SimpleQueue
from typing import TYPE_CHECKING

from filelock import BaseFileLock, Timeout

from toldonce import __version__, limits
from toldonce.api.dispatch import answer_call
from toldonce.calls.caller import Caller
from toldonce.daemon.jobs import Scheduler
from toldonce.errors import BadInput, Conflict
from toldonce.faults import log_fault
from toldonce.home import Home, write_whole
from toldonce.hooks.commit import SessionWriter
from toldonce.hooks.pipeline import answer_hook, handlers
from toldonce.ipc.client import DONE, TAKEN, NoAnswer, NoDaemon, request, socket_path
from toldonce.ipc.control import daemon_lock, token
from toldonce.ipc.web_access import WebSettings
from toldonce.runtime import Runtime
from toldonce.text.shell import simple_commands

if TYPE_CHECKING:
    from toldonce.daemon.app import HttpServers

_HANDOVER_SECONDS = 6
_HOME_CHECK_SECONDS = 30
_THREADS = 6
_READ_SECONDS = 3
RequestHandler = Callable[[str, str, bytes], bytes]  # from a request's kind, argument and body


class SocketServer:
    """The daemon's end of `ipc.client`: a fixed pool of threads, each taking one request at a time."""

    def __init__(self, home: Home, answer: RequestHandler, on_newer_client: Callable[[], None]) -> None:
        self._home = home
        self._answer = answer
        self._on_newer_client = on_newer_client
        self._greeting = b""
        self._key = "-"
        self._closed = False
        if path := socket_path(str(home.root)):
            self._address = Path(path)
            self._address.unlink(missing_ok=True)
            self._socket = socket.create_server(path, family=socket.AF_UNIX, backlog=256)
        else:
            self._address = home.root / "run" / "endpoint"
            self._greeting, self._key = os.urandom(16).hex().encode(), os.urandom(16).hex()
            self._socket = socket.create_server(("127.0.0.1", 0), backlog=256)
            write_whole(
                self._address, b"%d %s %s" % (self._socket.getsockname()[1], self._greeting, self._key.encode())
            )
        self._inode = self._address.stat().st_ino
        # The thread that worked last gets the next request: its SQLite pages and statements are still cached.
        self._idle: LifoQueue[SimpleQueue[socket.socket]] = LifoQueue()
        for target in (*[self._work] * _THREADS, self._accept):
            threading.Thread(target=target, daemon=True).start()

    def close(self) -> None:
        """Take no more requests, and give those under way a moment to finish."""
        self._closed = True
        with suppress(OSError):
            # After the home was deleted, the address may be another daemon's.
            if self._address.stat().st_ino == self._inode:
                self._address.unlink()
        with suppress(Empty):
            for _ in range(_THREADS):
                self._idle.get(timeout=1)

    def _accept(self) -> None:
        while not self._closed:
            with suppress(OSError):
                connection = self._socket.accept()[0]
                self._idle.get().put(connection)

    def _work(self) -> None:
        inbox: SimpleQueue[socket.socket] = SimpleQueue()
        while True:
            self._idle.put(inbox)
            # A client that has given up has taken its slow path, and its request is dropped.
            with suppress(OSError, ValueError), inbox.get() as connection:
                self._serve(connection)

    def _serve(self, connection: socket.socket) -> None:
        connection.settimeout(_READ_SECONDS)
        if self._greeting:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.sendall(self._greeting)
        with connection.makefile("rb") as stream:
            kind, version, argument, key, length = stream.readline(400).decode("ascii").split()
            if self._closed or not hmac.compare_digest(key, self._key) or not 0 <= int(length) <= limits.REQUEST_BYTES:
                return
            body = stream.read(int(length))
        if version != __version__ and _version_numbers(version) > _version_numbers(__version__):
            self._on_newer_client()
        elif len(body) == int(length):
            connection.sendall(TAKEN)
            try:
                answer = self._answer(kind, argument, body)
            except Exception:
                log_fault(self._home, f"request {kind}")
                return
            connection.settimeout(60)
            connection.sendall(answer.replace(DONE, b"") + DONE)


def _version_numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def run(caller: Caller) -> None:
    """Run the daemon in the foreground, as a service manager wants it."""
    home = caller.runtime.home
    folder = home.folder("run")
    folder.chmod(0o700)
    lock = daemon_lock(home)
    _acquire(lock, home)
    (folder / "pid").write_text(str(os.getpid()))
    sys.setswitchinterval(0.001)
    runtime = Runtime(home.root, mode="daemon")
    Daemon(runtime).serve()
    runtime.shared(SessionWriter).close()
    # Threads may be deep in the embedder or a stream. Every write is now committed, so there is nothing to wait for.
    os._exit(0)


def _acquire(lock: BaseFileLock, home: Home) -> None:
    """Take the daemon's lock. Wait for a holder that is shutting down, but not for one that still answers."""
    deadline = time.monotonic() + _HANDOVER_SECONDS
    while True:
        try:
            lock.acquire()
            return
        except Timeout:
            try:
                request(str(home.root), "ping")
            except (NoDaemon, NoAnswer):
                if time.monotonic() < deadline:
                    time.sleep(0.05)
                    continue
            (home.root / "run" / "starting").unlink(missing_ok=True)
            raise Conflict(f"A daemon already runs for {home.root}. Stop it with `toldonce daemon stop`.") from None


class Daemon:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._stopping = threading.Event()
        self._warm = False
        self._closing = ExitStack()
        self._http_socket, self._port_taken = _bind(runtime)
        self._http: HttpServers | None = None
        self._http_lock = threading.Lock()

    def serve(self) -> None:
        home = self._runtime.home
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._stopping.set())
        with self._closing:
            self._closing.callback(SocketServer(home, self._answer, self._stopping.set).close)
            (home.root / "run" / "starting").unlink(missing_ok=True)
            threading.Thread(target=self._warm_up, daemon=True).start()
            while not self._stopping.wait(_HOME_CHECK_SECONDS) and self._owns_home():
                pass

    def _answer(self, kind: str, argument: str, body: bytes) -> bytes:
        if kind == "hook":
            folder, _, payload = body.partition(b"\0")
            return answer_hook(self._runtime, argument, payload, os.fsdecode(folder))
        if kind == "call":
            return answer_call(self._runtime, argument, body)
        if kind == "web":
            return json.dumps(self._http_servers().prepare_for_browser()).encode()
        if kind == "stop":
            self._stopping.set()
        url = f"http://127.0.0.1:{self._http_socket.getsockname()[1]}"
        state = {"pid": os.getpid(), "url": url, "version": __version__, "warm": self._warm}
        return json.dumps(state | {"port_taken": self._port_taken}).encode()

    def _warm_up(self) -> None:
        try:
            token(self._runtime.home)
            self._runtime.store.jobs.all()  # creates sessions.db now, which would otherwise block a hook
            self._runtime.shared(handlers)
            simple_commands("true")
            self._runtime.index.warm()
        except Exception:
            log_fault(self._runtime.home, "warming up")
        gc.freeze()
        self._warm = True
        if not self._stopping.is_set():
            self._closing.callback(Scheduler(self._runtime).close)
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
