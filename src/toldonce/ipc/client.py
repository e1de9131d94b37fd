"""One request to the daemon. Every hook pays for this module's imports, so it has only `_socket`.

A request is the line `KIND VERSION ARGUMENT KEY LENGTH` and that many bytes. The daemon sends TAKEN as it starts work,
then the answer and DONE. Where a Unix socket cannot be had, `run/endpoint` names a loopback port, a greeting by which
the daemon proves itself, and the key.
"""

import _socket
import sys

from toldonce import __version__

TAKEN = b"+"
DONE = b"\0"
_LONGEST_SOCKET_PATH = 100
AF_UNIX: int = getattr(_socket, "AF_UNIX", 0)  # Windows has none


class NoDaemon(Exception):
    """No daemon took the request, so nothing was done."""


class NoAnswer(Exception):
    """The daemon took the request and gave no answer, so it may have been done."""


def encode_path(path: str) -> bytes:
    return path.encode(sys.getfilesystemencoding(), sys.getfilesystemencodeerrors())


def socket_path(home: str) -> str | None:
    path = f"{home}/run/daemon.sock"
    return path if AF_UNIX and len(encode_path(path)) <= _LONGEST_SOCKET_PATH else None


def request(
    home: str, kind: str, body: bytes = b"", argument: str = "-", *, take: float = 1, finish: float = 3
) -> bytes:
    """Send a request and return the answer. The daemon has `take` seconds to take it, and then `finish` to answer."""
    path = socket_path(home)
    connection = _socket.socket(AF_UNIX if path else _socket.AF_INET)
    try:
        try:
            connection.settimeout(take)
            key = _connect(connection, home, path)
            connection.sendall(f"{kind} {__version__} {argument} {key} {len(body)}\n".encode() + body)
            answer = connection.recv(65536)
        except (OSError, ValueError) as error:
            raise NoDaemon from error
        if not answer.startswith(TAKEN):
            raise NoDaemon
        return _read_answer(connection, answer, finish)
    finally:
        connection.close()


def _connect(connection: _socket.socket, home: str, path: str | None) -> str:
    if path:
        connection.connect(path)
        return "-"
    with open(f"{home}/run/endpoint", "rb") as endpoint:
        port, greeting, key = endpoint.read().split()
    connection.connect(("127.0.0.1", int(port)))
    if connection.recv(len(greeting)) != greeting:
        raise NoDaemon
    return key.decode()


def _read_answer(connection: _socket.socket, first: bytes, seconds: float) -> bytes:
    chunks = [first]
    try:
        connection.settimeout(seconds)
        while not chunks[-1].endswith(DONE):
            chunks.append(connection.recv(1 << 20))
            if not chunks[-1]:
                raise NoAnswer
    except OSError as error:
        raise NoAnswer from error
    return b"".join(chunks)[1:-1]
