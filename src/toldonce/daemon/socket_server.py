"""The daemon's end of `ipc.client`: a fixed pool of threads, each taking one request at a time."""

import hmac
import os
import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, LifoQueue, SimpleQueue

from toldonce import __version__, limits
from toldonce.faults import log_fault
from toldonce.home import Home, write_whole
from toldonce.ipc.client import DONE, TAKEN, socket_path

_THREADS = 6
_READ_SECONDS = 3
RequestHandler = Callable[[str, str, bytes], bytes]  # from a request's kind, argument and body


class SocketServer:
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
