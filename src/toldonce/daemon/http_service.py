"""The daemon's HTTP servers. Most daemons never get a request, so their libraries load only on demand."""

import select
import socket
import threading
from collections.abc import Callable

from toldonce.errors import BadInput
from toldonce.ipc.web_access import WebAccess, WebSettings
from toldonce.runtime import Runtime


class HttpService:
    def __init__(self, runtime: Runtime, loopback: socket.socket) -> None:
        self._runtime = runtime
        self._loopback = loopback
        self._lock = threading.Lock()
        self._started = False
        self._outward: dict[WebSettings, Callable[[], None]] = {}  # at most one, with what stops it

    def start_on_demand(self) -> None:
        if not self._runtime.settings.section("web", WebSettings).host:
            select.select([self._loopback], [], [])
        self._start()

    def start_for_browser(self) -> dict[str, str]:
        from toldonce.web.rendering import compile_templates

        compile_templates()
        return self._start()

    def _start(self) -> dict[str, str]:
        """Also brings the second address in line with the settings. Returns that `address`, or a `problem`."""
        from toldonce.daemon import app

        with self._lock:
            if not self._started:
                app.serve(app.application(self._runtime), self._loopback)
                self._started = True
            try:
                return self._follow_settings()
            except BadInput as error:
                return {"problem": f"{self._runtime.home.config}: {error}"}

    def _follow_settings(self) -> dict[str, str]:
        from toldonce.daemon import app

        wanted = self._runtime.settings.section("web", WebSettings)
        has_password = WebAccess(self._runtime.home).has_password
        if self._outward and not (has_password and wanted in self._outward):
            self._outward.popitem()[1]()
        if not wanted.host:
            return {}
        if not has_password:
            raise BadInput(f"web.host is {wanted.host!r}, which needs a password. Run `toldonce ui password`.")
        if not self._outward:
            self._outward[wanted] = app.serve(app.outward_application(self._runtime), _bind(wanted.host, wanted.port))
        return {"address": f"http://{f'[{wanted.host}]' if ':' in wanted.host else wanted.host}:{wanted.port}/ui/"}


def _bind(host: str, port: int) -> socket.socket:
    if not 0 < port <= 65535:
        raise BadInput(f"web.port cannot be {port}. Give a number from 1 to 65535.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise BadInput(f"The web UI cannot listen on {host}, port {port}: {error}.") from None
