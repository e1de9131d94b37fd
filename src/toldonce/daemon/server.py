"""The daemon's end of `ipc.client`."""

import hmac
import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, LifoQueue, SimpleQueue

from toldonce import limits
from toldonce.faults import log_fault
from toldonce.home import Home, write_whole
from toldonce.ipc.client import AF_UNIX, DONE, TAKEN, socket_path

_THREADS = 6
_MOST_THREADS = 64
_BUSY_SECONDS = 0.3
_READ_SECONDS = 3
RequestHandler = Callable[[str, str, bytes], bytes | None]  # from a request's kind, argument and body
Admission = Callable[[str, str], bool]  # from its kind and its client's version


class SocketServer:
    """A pool of threads, each taking one request at a time.

    A request that `admits` turns down is not taken, and one that `answer` gives None for is dropped. Either way its
    client does the work itself.
    """

    def __init__(self, home: Home, answer: RequestHandler, admits: Admission) -> None:
        self._home = home
        self._answer = answer
        self._admits = admits
        self._greeting = b""
        self._key = "-"
        self._closed = False
        if path := socket_path(str(home.root)):
            self._address = Path(path)
            self._address.unlink(missing_ok=True)
            self._socket = socket.create_server(path, family=AF_UNIX, backlog=256)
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
        self._threads = _THREADS
        for target in (*[self._work] * _THREADS, self._accept):
            threading.Thread(target=target, daemon=True).start()

    def is_reachable(self) -> bool:
        """Return False once the address was deleted, or is another daemon's."""
        try:
            return self._address.stat().st_ino == self._inode
        except OSError:
            return False

    def close(self) -> None:
        """Take no more requests, and give those under way a moment to finish."""
        self._closed = True
        if self.is_reachable():
            with suppress(OSError):
                self._address.unlink()
        with suppress(Empty):
            for _ in range(self._threads):
                self._idle.get(timeout=1)

    def _accept(self) -> None:
        while not self._closed:
            with suppress(OSError):
                connection = self._socket.accept()[0]
                self._idle_thread().put(connection)

    def _idle_thread(self) -> SimpleQueue[socket.socket]:
        # Long calls may fill the pool, and a daemon that then took no request would be killed as one that hangs.
        with suppress(Empty):
            return self._idle.get(timeout=_BUSY_SECONDS)
        if self._threads < _MOST_THREADS:
            self._threads += 1
            threading.Thread(target=self._work, daemon=True).start()
        return self._idle.get()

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
        if len(body) != int(length) or not self._admits(kind, version):
            return
        connection.sendall(TAKEN)
        try:
            answer = self._answer(kind, argument, body)
        except Exception:
            log_fault(self._home, f"request {kind}")
            return
        if answer is not None:
            connection.settimeout(60)
            connection.sendall(answer.replace(DONE, b"") + DONE)
