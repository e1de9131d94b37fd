"""All that the daemon serves over HTTP, and the servers for it. Importing this module takes about a second."""

import hmac
import socket
import threading

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.routing import Mount, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from toldonce.daemon import api, mcp
from toldonce.errors import BadInput, Refused, ToldonceError, Unauthorized
from toldonce.ipc.control import token
from toldonce.ipc.web_access import WebAccess, WebSettings
from toldonce.net.origins import is_from_another_site, names_this_machine
from toldonce.runtime import Runtime
from toldonce.web import site
from toldonce.web.rendering import compile_templates


def application(runtime: Runtime) -> Starlette:
    """Return what the loopback address serves: the web UI, and for the token the HTTP API and MCP."""
    streamable = mcp.StreamableHttp(runtime)
    for_programs = Router([*api.routes(runtime), *mcp.routes(runtime, streamable)])
    return Starlette(
        routes=[*site.routes(runtime), Mount("", _RequireToken(for_programs, token(runtime.home)))],
        lifespan=lambda app: streamable.manager.run(),
    )


def remote_application(runtime: Runtime) -> Starlette:
    """Return what other machines reach: the web UI, for its password, and nothing else."""
    return Starlette(routes=site.routes(runtime, remote=True))


class HttpServers:
    """The server on the loopback address, and the one on the second address that `[web]` may ask for."""

    def __init__(self, runtime: Runtime, loopback: socket.socket) -> None:
        self._runtime = runtime
        self._loopback = _Server(application(runtime), loopback)
        self._remote: _Server | None = None
        self._remote_settings: WebSettings | None = None
        self._lock = threading.Lock()

    def prepare_for_browser(self) -> dict[str, str]:
        """Compile the templates, so that the first page does not wait for that, and apply the settings."""
        compile_templates()
        return self.apply_settings()

    def apply_settings(self) -> dict[str, str]:
        """Start, move or stop the second address. Return that `address`, or a `problem`, or nothing."""
        with self._lock:
            try:
                address = self._update_remote(self._runtime.settings.section("web", WebSettings))
            except BadInput as error:
                return {"problem": f"{self._runtime.home.config}: {error}"}
        return {"address": address} if address else {}

    def _update_remote(self, wanted: WebSettings) -> str | None:
        has_password = WebAccess(self._runtime.home).has_password
        if self._remote and not (has_password and wanted == self._remote_settings):
            self._remote.stop()
            self._remote = None
        if not wanted.host:
            return None
        if not has_password:
            raise BadInput(f"web.host is {wanted.host!r}, which needs a password. Run `toldonce ui password`.")
        if not self._remote:
            self._remote = _Server(remote_application(self._runtime), _listen(wanted.host, wanted.port))
            self._remote_settings = wanted
        host = f"[{wanted.host}]" if ":" in wanted.host else wanted.host
        return f"http://{host}:{wanted.port}/ui/"


class _Server:
    """Uvicorn, in a thread."""

    def __init__(self, app: ASGIApp, listening: socket.socket) -> None:
        # Uvicorn's log would hold URLs and exception messages, which can quote a user's text.
        config = uvicorn.Config(
            app, log_config=None, log_level="critical", ws="none", server_header=False, timeout_graceful_shutdown=1
        )
        self._socket = listening
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listening],), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()


class _RequireToken:
    """Lets through only a caller on this machine that has the token, and no web page."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._authorization = f"bearer {token}".lower().encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        app = api.error_response(refusal) if refusal else self._app
        await app(scope, receive, send)

    def _refusal(self, headers: Headers) -> ToldonceError | None:
        if not names_this_machine(headers) or is_from_another_site(headers):
            return Refused("Only callers on this machine are served, and no other site's page.")
        if not hmac.compare_digest(headers.get("authorization", "").lower().encode(), self._authorization):
            return Unauthorized("Send `Authorization: Bearer TOKEN`. `toldonce paths` names the file that holds it.")
        return None


def _listen(host: str, port: int) -> socket.socket:
    if not 0 < port <= 65535:
        raise BadInput(f"web.port cannot be {port}. Give a number from 1 to 65535.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise BadInput(f"The web UI cannot listen on {host}, port {port}: {error}.") from None
