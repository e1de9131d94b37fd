"""`toldonce mcp`: the MCP server on stdio.

It speaks the little that is needed of the protocol itself, because importing the SDK takes longer than some clients
wait. Calls go to the daemon, or run here while there is none, so a restart never ends the session.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

from toldonce import __version__, limits
from toldonce.api import tools
from toldonce.api.dispatch import unexpected
from toldonce.calls.caller import Caller
from toldonce.clients.registry import session_key
from toldonce.errors import ToldonceError
from toldonce.lazy import LazyPackage
from toldonce.store.sqlite.database import FAILURES
from toldonce.text.display import slug

if TYPE_CHECKING:
    import toldonce.system.processes
else:
    toldonce = LazyPackage("toldonce")

# From this version on there is no handshake: each request says who asks, under these keys of its `_meta`.
_STATELESS_VERSION = "2026-07-28"
_META = "io.modelcontextprotocol/"
HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_ROOTS_REQUEST = {"jsonrpc": "2.0", "id": "roots", "method": "roots/list"}
_SERVER = {"name": "toldonce", "version": __version__}
_IDENTITY = {f"{_META}serverInfo": _SERVER}
_OFFER = {"capabilities": {"tools": {}}, "instructions": tools.INSTRUCTIONS}
_NOT_CACHED = {"cacheScope": "private", "ttlMs": 0}
Message = dict[str, Any]


def mcp(caller: Caller, brief: Annotated[bool, "send the briefing with the first tool result, always"] = False) -> None:
    """Serve the agent's tools over stdio."""
    protocol = sys.stdout.buffer
    sys.stdout = sys.stderr
    server = StdioServer(caller, always_brief=brief)
    for line in _lines(sys.stdin.buffer):
        if answer := server.answer_line(line):
            protocol.write(json.dumps(answer, separators=(",", ":")).encode() + b"\n")
            protocol.flush()
        # It idles for as long as its agent does, and an open file would block a restore or a change of key.
        caller.runtime.close()


class StdioServer:
    def __init__(self, caller: Caller, *, always_brief: bool) -> None:
        self._runtime = caller.runtime
        self._project_name = caller.project_name
        # A desktop app starts its servers in the root or the home folder, which is nobody's project.
        is_nowhere = caller.folder in (os.path.abspath(os.sep), os.path.realpath(os.path.expanduser("~")))
        self._folder = None if is_nowhere and not session_key(os.environ) else caller.folder
        self._always_brief = always_brief
        self._briefed: set[str] = set()
        self._session = f"mcp:{os.urandom(4).hex()}"
        self._knows_client = False
        self._asks_for_roots = False

    def answer_line(self, line: bytes | None) -> Message | list[Message] | None:
        if line is None:
            return _error(None, -32600, f"A message may have {limits.REQUEST_BYTES:,} bytes at most.")
        try:
            message = json.loads(line.decode("utf-8-sig", errors="replace"))
        except (ValueError, RecursionError):
            return _error(None, -32700, "The message is not JSON.")
        if isinstance(message, list) and message:
            return list(filter(None, map(self._answer, message)))
        return self._answer(message)

    def _answer(self, message: object) -> Message | None:
        if not isinstance(message, dict):
            return _error(None, -32600, "A message must be a JSON object.")
        method, given, request_id = message.get("method"), message.get("params") or {}, message.get("id")
        if "result" in message or "error" in message:
            self._take_roots(message.get("result"))
            return None
        if "id" not in message:
            return _ROOTS_REQUEST if method == "notifications/initialized" and self._asks_for_roots else None
        if not isinstance(given, dict):
            return _error(request_id, -32602, "params must be an object.")
        version = _object(given, "_meta").get(f"{_META}protocolVersion") if method != "initialize" else None
        if version not in (None, _STATELESS_VERSION, *HANDSHAKE_VERSIONS):
            versions = {"requested": str(version)[:60], "supported": [_STATELESS_VERSION, *HANDSHAKE_VERSIONS]}
            return _error(request_id, -32022, "Unsupported protocol version.", data=versions)
        try:
            result = (self._stateless_result if version == _STATELESS_VERSION else self._result)(method, given)
        except Exception as error:
            return _error(request_id, -32603, unexpected(self._runtime, "mcp", error))
        if result is None:
            return _error(request_id, -32601, "Method not found.")
        return {"jsonrpc": "2.0", "id": request_id, "result": result}

    def _result(self, method: object, given: Message) -> Message | None:
        match method:
            case "initialize":
                return self._initialize(given)
            case "ping":
                return {}
            case "tools/list":
                found = tools.tools_for(self._runtime, has_project=bool(self._folder or self._project_name))
                return {"tools": [tool.for_mcp() for tool in found]}
            case "tools/call":
                return self._call(str(given.get("name")), given.get("arguments") or {})
        return None

    def _stateless_result(self, method: object, given: Message) -> Message | None:
        if not self._knows_client:
            meta = _object(given, "_meta")
            self._meet(_object(meta, f"{_META}clientInfo"), _object(meta, f"{_META}clientCapabilities"))
        if method == "tools/call" and self._asks_for_roots:
            # A server sends no request of its own here. The client answers this one by calling again.
            if "inputResponses" not in given:
                return {"resultType": "input_required", "inputRequests": {"roots": {"method": "roots/list"}}}
            self._take_roots(_object(given, "inputResponses").get("roots"))
            self._asks_for_roots = False
        if method == "server/discover":
            result: Message | None = {"supportedVersions": [_STATELESS_VERSION], "_meta": _IDENTITY, **_OFFER}
        else:
            result = self._result(method, given)
        if result is None:
            return None
        caching = {} if method == "tools/call" else _NOT_CACHED
        return {**result, **caching, "resultType": "complete"}

    def _initialize(self, given: Message) -> Message:
        self._meet(_object(given, "clientInfo"), _object(given, "capabilities"))
        wanted = given.get("protocolVersion")
        version = wanted if wanted in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[0]
        return {"protocolVersion": version, "serverInfo": _SERVER, **_OFFER}

    def _meet(self, client: Message, capabilities: Message) -> None:
        self._knows_client = True
        self._session = f"{slug(str(client.get('name', '')))[:30] or 'mcp'}:{os.urandom(4).hex()}"
        self._asks_for_roots = self._folder is None and "roots" in capabilities

    def _take_roots(self, result: Any) -> None:
        from urllib.parse import urlsplit
        from urllib.request import url2pathname

        with suppress(LookupError, TypeError, AttributeError, ValueError):
            folder = url2pathname(urlsplit(result["roots"][0]["uri"]).path)
            if self._asks_for_roots and os.path.isdir(folder):
                self._folder = folder

    def _call(self, name: str, arguments: Any) -> Message:
        named = arguments.get("project") if isinstance(arguments, dict) else None
        session = self._hook_session() or self._session
        briefing = self._first_briefing(session, named) if name != "context" else None
        self._briefed.add(str(named))
        text, failed = tools.call_tool(self._caller(session), name, arguments, through_daemon=True)
        return {"content": [{"type": "text", "text": part} for part in (text, briefing) if part], "isError": failed}

    def _hook_session(self) -> str | None:
        """Return the session as its hooks know it. Our environment names the one at our start, until a `/clear`."""
        if at_start := session_key(os.environ):
            with suppress(ToldonceError, *FAILURES):  # the call itself reports a store that cannot be read
                return self._runtime.store.sessions.present_in(toldonce.system.processes.ancestors()) or at_start
        return at_start

    def _first_briefing(self, session: str, project: object) -> str | None:
        """Return the briefing, once, for a client whose hooks do not bring it."""
        if str(project) in self._briefed:
            return None
        with suppress(ToldonceError):
            if self._always_brief or not tools.hooks_are_running(self._caller(session)):
                text, failed = tools.call_tool(
                    self._caller(session), "context", {"project": project}, through_daemon=True
                )
                return None if failed or text == tools.NOTHING_YET else text
        return None

    def _caller(self, session: str) -> Caller:
        return Caller(
            runtime=self._runtime,
            folder=self._folder,
            project_name=self._project_name,
            actor="agent",
            session=session,
        )


def _lines(stream: BinaryIO) -> Iterator[bytes | None]:
    """Yield each line, or None for one past the limit."""
    while line := stream.readline(limits.REQUEST_BYTES):
        if len(line) == limits.REQUEST_BYTES and not line.endswith(b"\n"):
            while line and not line.endswith(b"\n"):
                line = stream.readline(limits.REQUEST_BYTES)
            yield None
        elif line.strip():
            yield line


def _object(message: Message, key: str) -> Message:
    return found if isinstance(found := message.get(key), dict) else {}


def _error(request_id: object, code: int, message: str, **more: object) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message, **more}}
