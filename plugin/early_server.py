"""The plugin's MCP server. Until the package is installed it answers in its place, so that no start fails or waits."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, Callable

_INSTALLING = "Memory is still being installed. Try again in a minute."


def serve(client: str, command: list[str], is_ready: Callable[[], bool], problem: Callable[[], str | None]) -> None:
    # The other clients let a server in their settings take the place of a plugin's.
    is_spare = client == "claude-code" and claude_code_has_server()
    if is_ready() and not is_spare:
        if os.name == "nt":
            sys.exit(subprocess.call(command))
        os.execvp(command[0], command)
    offer = json.loads(Path(__file__).with_name("tools.json").read_bytes())
    if is_spare:
        offer.update(tools=[], instructions="")
    server, hello = None, {}
    for line in sys.stdin.buffer:
        try:
            message = dict(json.loads(line))
            method, head = message["method"], {"jsonrpc": "2.0", "id": message["id"]}
        except (ValueError, TypeError, KeyError):
            continue  # a notification needs no answer
        if method == "initialize":
            hello = {**message, "params": {**message.get("params", {}), "capabilities": {}}}
        elif hello and not (server or is_spare) and is_ready():
            server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            ask(server, hello)
        answer = ask(server, message) if server else as_line({**head, **stand_in(message, offer, problem())})
        if not answer:
            return
        sys.stdout.buffer.write(answer)
        sys.stdout.buffer.flush()


def stand_in(request: dict[str, Any], offer: dict[str, Any], problem: str | None) -> dict[str, Any]:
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
        "tools/call": {"content": [{"type": "text", "text": problem or _INSTALLING}], "isError": True},
    }
    if request["method"] in results:
        return {"result": results[request["method"]]}
    return {"error": {"code": -32601, "message": "Method not found."}}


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
