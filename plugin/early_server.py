"""The plugin's MCP server. Until the package is installed it answers in its place, so that no start fails or waits.

A tool's call waits for the installation. If that takes longer than a client would wait, a call that saves something is
kept and carried out afterwards. It is kept in memory only, since nothing can redact it yet.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from concurrent import futures
from contextlib import suppress
from pathlib import Path
from typing import Any

import bootstrap
from bootstrap import DATA

_COMMAND = ["sh", str(DATA / "toldonce"), "mcp"]
_WAITING_SECONDS = {"opencode": 25}
_USUAL_WAITING_SECONDS = 50  # Codex gives up at 60
_INSTALLING = "Memory is still being installed. Try again in a minute."
_KEPT = (
    "Memory is still being installed. This call is kept, and is carried out when that ends, even after this session. "
    "Do not repeat it. The user is told if it fails."
)
_UNTRUSTED = (
    "Tell the user: Codex has not run toldonce's hooks, so no rule is delivered or held yet. "
    'They must start `codex` and trust them at "Hooks need review".'
)


def serve(client: str) -> None:
    # The other clients let a server in their settings take the place of a plugin's.
    is_spare = client == "claude-code" and claude_code_has_server()
    if bootstrap.is_ready() and not (is_spare or lacks_hooks(client)):
        if os.name == "nt":
            sys.exit(subprocess.call(_COMMAND))
        os.execvp(_COMMAND[0], _COMMAND)
    session = outlive_client()
    if lacks_hooks(client):
        with suppress(OSError):  # a call reports it
            bootstrap.spawn_installer(client)
    stand_in = StandIn(client, is_spare=is_spare)
    with suppress(ConnectionError):
        for line in sys.stdin.buffer:
            try:
                request = dict(json.loads(line))
            except (ValueError, TypeError):
                continue
            if "method" in request and "id" in request:  # a notification needs no answer
                stand_in.answer(request)
    for handle in (1, 2, *session):
        os.dup2(os.open(os.devnull, os.O_WRONLY), handle)
    stand_in.finish()


def lacks_hooks(client: str) -> bool:
    """Codex skips hooks in silence until they are trusted. The first that runs notes its home."""
    return client == "codex" and not (DATA / "homes" / client).exists()


def outlive_client() -> list[int]:
    """Go on in a process that the client does not end with its server. That one waits until the handle is closed."""
    if sys.platform == "win32":
        return []
    ended, running = os.pipe()
    if child := os.fork():
        os.close(running)
        os.waitpid(child, 0)
        os.read(ended, 1)
        os._exit(0)
    os.setsid()
    if os.fork():
        os._exit(0)
    return [running]


class StandIn:
    def __init__(self, client: str, *, is_spare: bool) -> None:
        self._client = client
        self._offer = json.loads(Path(__file__).with_name("tools.json").read_bytes())
        if is_spare:
            self._offer.update(tools=[], instructions="")
        self._saving = [tool["name"] for tool in self._offer["tools"] if not tool["annotations"].get("readOnlyHint")]
        self._hello: dict[str, Any] = {}
        self._server: subprocess.Popen[bytes] | None = None
        self._calls = futures.ThreadPoolExecutor(1)  # in their order
        self._deadline = 0.0  # one for all calls, so that the session is held up once
        self._has_told = False

    def answer(self, request: dict[str, Any]) -> None:
        if request["method"] == "tools/call":
            self._call(request)
            return
        if request["method"] == "initialize":
            self._hello = {**request, "params": {**(request.get("params") or {}), "capabilities": {}}}
        send(request, offered(request, self._offer))

    def finish(self) -> None:
        self._calls.shutdown()

    def _call(self, request: dict[str, Any]) -> None:
        saves = (request.get("params") or {}).get("name") in self._saving
        patience = _WAITING_SECONDS.get(self._client, _USUAL_WAITING_SECONDS)
        self._deadline = self._deadline or time.monotonic() + patience
        call = self._calls.submit(self._forward, request)
        try:
            answer = call.result(None if bootstrap.is_ready() else max(0, self._deadline - time.monotonic()))
        except futures.TimeoutError:
            if saves:
                keep(call)
            send(request, self._with_notes(text_result(_KEPT if saves else _INSTALLING, is_error=not saves)))
            return
        if not send(request, self._with_notes(answer)) and saves:
            keep(call)  # the session has ended, so only the person can learn of a refusal

    def _forward(self, request: dict[str, Any]) -> dict[str, Any]:
        if problem := bootstrap.wait_until_installed():
            return text_result(f"{problem} Nothing was done: tell the user.", is_error=True)
        try:
            if not self._server:
                self._server = subprocess.Popen(
                    _COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
                )
                ask(self._server, self._hello)
            return dict(json.loads(ask(self._server, request)))
        except (OSError, ValueError):
            self._server = None
            return text_result("Memory gave no answer. `toldonce doctor` finds out why.", is_error=True)

    def _with_notes(self, answer: dict[str, Any]) -> dict[str, Any]:
        """With no hooks, only the agent can tell the person anything."""
        if self._has_told or not lacks_hooks(self._client) or "result" not in answer:
            return answer
        self._has_told, notes = True, [_UNTRUSTED]
        with suppress(OSError):
            notes.append((DATA / "unsaved").read_text("utf-8").strip())
            (DATA / "unsaved").unlink()
        content = [*answer["result"]["content"], {"type": "text", "text": " ".join(notes)}]
        return {"result": {**answer["result"], "content": content}}


def keep(call: futures.Future[dict[str, Any]]) -> None:
    """Leave an empty file, locked while the call waits, by which a later session knows if this process died."""
    mark = DATA / f"kept-{os.urandom(8).hex()}"
    file = mark.open("ab")
    bootstrap.take(file)

    def settle(_: object) -> None:
        result = call.result().get("result")
        if sys.platform == "win32":
            file.close()  # an open file cannot be deleted there
        with file:
            bootstrap.settle(mark, is_saved=bool(result and not result.get("isError")))

    call.add_done_callback(settle)


def offered(request: dict[str, Any], offer: dict[str, Any]) -> dict[str, Any]:
    wanted, known = (request.get("params") or {}).get("protocolVersion"), offer["protocolVersions"]
    results = {
        "initialize": {
            "protocolVersion": wanted if wanted in known else known[0],
            "capabilities": {"tools": {}},
            "serverInfo": offer["serverInfo"],
            "instructions": offer["instructions"],
        },
        "ping": {},
        "tools/list": {"tools": offer["tools"]},
    }
    if request["method"] in results:
        return {"result": results[request["method"]]}
    return {"error": {"code": -32601, "message": "Method not found."}}


def text_result(text: str, *, is_error: bool) -> dict[str, Any]:
    return {"result": {"content": [{"type": "text", "text": text}], "isError": is_error}}


def send(request: dict[str, Any], answer: dict[str, Any]) -> bool:
    """Return whether the client is still there."""
    try:
        sys.stdout.buffer.write(as_line({**answer, "jsonrpc": "2.0", "id": request["id"]}))
        sys.stdout.buffer.flush()
    except OSError:
        return False
    return True


def ask(server: subprocess.Popen[bytes], request: dict[str, Any]) -> bytes:
    assert server.stdin and server.stdout
    server.stdin.write(as_line(request))
    server.stdin.flush()
    return server.stdout.readline()


def as_line(message: dict[str, Any]) -> bytes:
    return json.dumps(message).encode() + b"\n"


def claude_code_has_server() -> bool:
    """Return whether it starts another server of ours here. One whose program is gone does not count."""
    state = read(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json"))
    here = Path.cwd()
    places = [state, state.get("projects", {}).get(str(here), {})]
    for place in [*places, *(read(folder / ".mcp.json") for folder in (here, *here.parents))]:
        if entry := place.get("mcpServers", {}).get("toldonce"):
            program = entry.get("command", "")
            if not os.path.isabs(program) or os.path.exists(program):
                return True
    return False


def read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
