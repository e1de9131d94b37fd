"""The hook client: it forwards stdin to the daemon and prints the reply.

It runs inside every prompt and command, so it imports only what is built into Python, and `_socket`: `os` alone would
add a seventh to its time. `setup` runs it without `site`.
With no daemon it answers by itself, more slowly and without the embedding model, and starts one.
On Linux `scripts/toldonce-relay` comes first, and runs this only if the daemon gives it no answer.
"""

import _thread
import sys
import time

from toldonce.ipc.client import NoAnswer, NoDaemon, encode_path, request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
if TYPE_CHECKING or sys.platform == "win32":
    import os as system
else:
    import posix as system

_STDIN_SECONDS = 2
_TOTAL_SECONDS = 4.5
_SPAWN_SECONDS = 0.5
_MOST_BYTES = 8 * 1024 * 1024
# For each client: the variables that say what its payload does not, and the keys under which they join the payload.
_FORWARDED = {
    "claude-code": {
        "CLAUDE_CODE_ENTRYPOINT": "entrypoint",
        "CLAUDE_PID": "client_pid",
        "CLAUDE_PROJECT_DIR": "in_claude_project",
        "COPILOT_CLI": "in_copilot",
        "DEVIN_PROJECT_DIR": "in_devin",
    }
}

_BROKEN = "Memory is off: this installation is broken. Install toldonce again."
_TOO_SLOW = "Memory gave no answer in time. If that happens again, run `toldonce doctor`."
_first_reply = _thread.allocate_lock()  # taken for good by the thread that prints


def main() -> None:
    _, client, *options = sys.argv
    home = _home(options[1] if options[:1] == ["--home"] else "")
    waited = int(options[-1]) if options[-2:-1] == ["--waited"] else None  # by `toldonce-relay`, for the daemon
    payloads: list[bytes] = []
    _thread.start_new_thread(_keep_deadlines, (payloads, _TOTAL_SECONDS - (waited or 0)))
    payloads.append(_read_payload())
    if not payloads[0] or not client.replace("-", "").isalnum():
        _give_no_opinion(payloads[0])
        return
    payload = _with_variables(payloads[0], _FORWARDED.get(client, {}))
    try:
        if waited is not None:
            raise NoAnswer
        _print(request(home, "hook", encode_path(_folder()) + b"\0" + payload, client))
    except (NoDaemon, NoAnswer):
        # A start has one such report for each rules file, all at once, and they would starve the hook that briefs.
        if not _has(payload, b'"hook_event_name":"InstructionsLoaded"', b'"load_reason":"session_start"'):
            _answer_alone(home, client, payload)
    finally:
        _give_no_opinion(payload)


def _keep_deadlines(payloads: list[bytes], seconds: float) -> None:
    time.sleep(min(seconds, _STDIN_SECONDS))
    if payloads:
        time.sleep(max(seconds - _STDIN_SECONDS, 0))
        try:
            _tell_at_start(payloads[0], _TOO_SLOW)
            _give_no_opinion(payloads[0])
        finally:
            system._exit(0)
    system._exit(0)


def _read_payload() -> bytes:
    """Read one JSON object, without waiting for a pipe that its client leaves open. Drop one that is too large."""
    data = bytearray()
    while chunk := system.read(0, 1 << 20):
        if len(data) <= _MOST_BYTES:
            data += chunk
            if chunk.rstrip().endswith(b"}") and is_whole_object(bytes(data)):
                break
    return bytes(data) if len(data) <= _MOST_BYTES else b""


def is_whole_object(data: bytes) -> bool:
    pieces = data.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')
    outside_strings = b"".join(pieces[::2])
    return len(pieces) % 2 == 1 and outside_strings.count(b"{") == outside_strings.count(b"}")


def _variable(name: str) -> str:
    if TYPE_CHECKING or sys.platform == "win32":
        return system.environ.get(name, "")
    return system.environ.get(name.encode(), b"").decode(sys.getfilesystemencoding(), "surrogateescape")


def _home(given: str) -> str:
    chosen = given or _variable("TOLDONCE_HOME")
    folder = chosen or f"{_variable('HOME') or '~'}/.toldonce"
    if sys.platform != "win32" and folder.startswith("/"):
        return folder.rstrip("/")
    import os.path

    return os.path.abspath(os.path.expanduser(chosen or "~/.toldonce"))


def _with_variables(payload: bytes, keys: dict[str, str]) -> bytes:
    for name, key in keys.items():
        value = _variable(name)
        if value and b'"' in payload:
            value = value if value.replace("-", "").replace("_", "").isalnum() else ""  # of a path, that it is set
            payload = payload.replace(b"{", f'{{"{key}":"{value}",'.encode(), 1)
    return payload


def _folder() -> str:
    try:
        return system.getcwd()
    except OSError:
        return ""


def _print(reply: bytes) -> None:
    if reply and _first_reply.acquire(blocking=False):
        sys.stdout.buffer.write(reply)
        sys.stdout.buffer.flush()


def _give_no_opinion(payload: bytes) -> None:
    """Cursor may refuse a call whose hook prints no JSON, and `allow` may spare it the person's approval."""
    if sys.argv[1] == "cursor" or b'"cursor_version"' in payload:
        _print(b"{}")


def _has(payload: bytes, *fields: bytes) -> bool:
    head = payload[:100_000].replace(b" ", b"")
    return all(field in head for field in fields)


def _tell_at_start(payload: bytes, text: str) -> None:
    """Give the person a line without the help of any other module. All clients that name this event show it."""
    if _has(payload, b'"hook_event_name":"SessionStart"'):
        _print(b'{"systemMessage": "toldonce: %s"}' % text.encode())


def _answer_alone(home: str, client: str, payload: bytes) -> None:
    import gc

    gc.disable()
    if sys.flags.no_site:
        _finish_starting()
    try:
        start_daemon = _start_daemon_soon(home)
        from toldonce.hooks.pipeline import answer_hook
        from toldonce.runtime import Runtime
    except (ImportError, SyntaxError):
        _tell_at_start(payload, _BROKEN)
        return
    try:
        _print(answer_hook(Runtime(home, mode="fallback"), client, payload, _folder()))
    finally:
        start_daemon()


def _finish_starting() -> None:
    """Find our libraries, and keep from our children the variables that this Python was told to ignore."""
    import os
    import site

    site.main()
    for name in ("PYTHONHOME", "PYTHONPATH"):
        os.environ.pop(name, None)


def _start_daemon_soon(root: str) -> "Callable[[], None]":
    """Return a function that starts the daemon, and call it unasked in a moment.

    A start would slow the answer, so it comes second. But on a starved machine the deadline may come before that.
    """
    from toldonce.home import Home
    from toldonce.ipc.spawn import spawn

    spawning, pending = _thread.allocate_lock(), [Home.locate(root)]

    def start(delay: float = 0) -> None:
        time.sleep(delay)
        with spawning:
            if pending:
                spawn(pending.pop())

    _thread.start_new_thread(start, (_SPAWN_SECONDS,))
    return start
