"""The hook client: it forwards stdin to the daemon and prints the reply.

It runs inside every prompt and command, so it imports nothing that a bare Python has not loaded, but `_socket`.
With no daemon it answers by itself, more slowly and without the embedding model, and then starts one.
"""

import _thread
import os
import sys
import time

from toldonce.ipc.client import NoAnswer, NoDaemon, home_folder, request

_STDIN_SECONDS = 2
_TOTAL_SECONDS = 4.5
_MOST_BYTES = 8 * 1024 * 1024


def main() -> None:
    _, client, *options = sys.argv
    home = home_folder(options[1] if options[:1] == ["--home"] else None)
    payloads: list[bytes] = []
    _thread.start_new_thread(_keep_deadlines, (payloads,))
    payloads.append(_read_payload())
    if not payloads[0] or not client.replace("-", "").isalnum():
        return
    payload = _with_entrypoint(payloads[0]) if client == "claude-code" else payloads[0]
    try:
        _print(request(home, "hook", os.fsencode(_folder()) + b"\0" + payload, client))
    except (NoDaemon, NoAnswer):
        _answer_alone(home, client, payload)


def _keep_deadlines(payloads: list[bytes]) -> None:
    time.sleep(_STDIN_SECONDS)
    if payloads:
        time.sleep(_TOTAL_SECONDS - _STDIN_SECONDS)
    os._exit(0)


def _read_payload() -> bytes:
    """Read one JSON object, without waiting for a pipe that its client leaves open. Drop one that is too large."""
    data = bytearray()
    while chunk := os.read(0, 1 << 20):
        if len(data) <= _MOST_BYTES:
            data += chunk
            if chunk.rstrip().endswith(b"}") and is_whole_object(bytes(data)):
                break
    return bytes(data) if len(data) <= _MOST_BYTES else b""


def is_whole_object(data: bytes) -> bool:
    pieces = data.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')
    outside_strings = b"".join(pieces[::2])
    return len(pieces) % 2 == 1 and outside_strings.count(b"{") == outside_strings.count(b"}")


def _with_entrypoint(payload: bytes) -> bytes:
    """Add how Claude Code was started: only its environment tells a script's session from a person's."""
    entrypoint = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "")
    if not (entrypoint.replace("-", "").replace("_", "").isalnum() and b'"' in payload):
        return payload
    return payload.replace(b"{", b'{"entrypoint":"%s",' % entrypoint.encode(), 1)


def _folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        return ""


def _print(reply: bytes) -> None:
    sys.stdout.buffer.write(reply)
    sys.stdout.buffer.flush()


def _answer_alone(home: str, client: str, payload: bytes) -> None:
    import gc

    gc.disable()
    from toldonce.hooks.pipeline import answer_hook
    from toldonce.ipc.spawn import spawn
    from toldonce.runtime import Runtime

    runtime = Runtime(home, mode="fallback")
    _print(answer_hook(runtime, client, payload, _folder()))
    spawn(runtime.home)
