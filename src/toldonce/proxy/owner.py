"""Whether a request comes from the memory's owner. Every account on the machine can reach a loopback port.

The owner is known by the user of the connection's other end, or by the proxy's key at the start of the path.
"""

import os
import re
import secrets
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from toldonce.home import Home, write_whole

Address = tuple[str, int]

KEY_FILE = "proxy.key"
_KEY = re.compile(r"tdp_[0-9a-f]{32}")
_KEY_IN_PATH = re.compile(rb"/(tdp_[^/]*)(.*)")
_RECENT_PROCESSES = 8

# From sock_diag(7): a message's header, `inet_diag_req_v2`, and the state, uid and inode of `inet_diag_msg`.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, _TCP_ESTABLISHED = 4, 20, 1, 1
_HEADER = struct.Struct("=IHH8x")
_REQUEST = struct.Struct("=BB2xI4s16s16s4x8s")
_REPLY = struct.Struct("=xB62xII")


class Owner:
    def __init__(self, home: Home) -> None:
        self.key_file = home.folder() / KEY_FILE
        self._key = _stored_key(self.key_file)
        self._recent: list[int] = []  # the processes that called last, which are looked at first

    def has_key(self, key: bytes) -> bool:
        return secrets.compare_digest(key, self._key.encode())

    def holds(self, client: Address, server: Address) -> bool:
        """Return whether the client's end of this connection is this user's. If the system does not tell, it is not."""
        if sys.platform == "linux":
            with suppress(OSError, struct.error):
                return _socket_user(client, server) == os.geteuid()
        return self._is_in_own_process(client, server)

    def _is_in_own_process(self, client: Address, server: Address) -> bool:
        user = psutil.Process().username()
        for pid in dict.fromkeys([*self._recent, *reversed(psutil.pids())]):
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.username() == user and (client, server) in _connections_of(process):
                    self._recent = list(dict.fromkeys([pid, *self._recent]))[:_RECENT_PROCESSES]
                    return True
        return False


def split_key(raw_path: bytes) -> tuple[bytes, bytes]:
    """Return the key that a path begins with, right or wrong, and the rest of the path."""
    match = _KEY_IN_PATH.fullmatch(raw_path)
    return (match[1], match[2] or b"/") if match else (b"", raw_path)


def _stored_key(path: Path) -> str:
    with suppress(FileNotFoundError):
        if _KEY.fullmatch(key := path.read_text(errors="replace").strip()):
            return key
    key = f"tdp_{secrets.token_hex(16)}"
    write_whole(path, f"{key}\n".encode())
    return key


def _socket_user(local: Address, remote: Address) -> int | None:
    """Ask Linux whose socket that is. Return None if it is closed, and raise if the kernel gives no answer."""
    if sys.platform != "linux":
        raise OSError("only Linux tells")
    ports = struct.pack("!HH", local[1], remote[1])
    hosts = socket.inet_aton(local[0]), socket.inet_aton(remote[0])
    request = _REQUEST.pack(socket.AF_INET, socket.IPPROTO_TCP, 1 << _TCP_ESTABLISHED, ports, *hosts, b"\xff" * 8)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.settimeout(1)
        kernel.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST) + request)
        reply = kernel.recv(8192)
    if _HEADER.unpack_from(reply)[1] != _SOCK_DIAG_BY_FAMILY:
        raise OSError("sock_diag answered with an error")
    state, user, inode = _REPLY.unpack_from(reply, _HEADER.size)
    # A socket that its process has closed is shown as root's.
    return user if state == _TCP_ESTABLISHED and inode else None


def _connections_of(process: psutil.Process) -> list[tuple[Address, ...]]:
    """Return both ends of each TCP connection. Some runtimes reach an IPv4 address from an IPv6 socket."""
    return [
        tuple((end.ip.removeprefix("::ffff:"), end.port) for end in (connection.laddr, connection.raddr) if end)
        for connection in process.net_connections("tcp")
    ]
