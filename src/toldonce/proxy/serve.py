"""`toldonce proxy`: its settings, its socket and its server."""

import asyncio
import gc
import os
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import urlsplit

import uvicorn

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, Conflict
from toldonce.net.http import web_proxy_problem
from toldonce.net.urls import is_loopback, server_root
from toldonce.proxy.memory_worker import MemoryWorker
from toldonce.proxy.owner import Owner
from toldonce.proxy.relay import Relay, Upstream
from toldonce.runtime import Runtime

LOCAL_SERVERS = ("http://127.0.0.1:11434", "http://127.0.0.1:1234")  # Ollama, LM Studio


@dataclass(frozen=True)
class ProxySettings:
    port: int = 11435  # on 127.0.0.1
    upstream: str | None = None  # the model server; by default a local one is looked for
    project: str | None = None  # whose memory it uses, unless a request names another
    user_fields: bool = True  # whether a request's own fields, such as `user`, name an end user
    app_origins: list[str] = field(default_factory=list)  # origins of desktop apps that may call it


def proxy(
    caller: Caller,
    port: Annotated[int | None, "on 127.0.0.1; by default 11435, and 0 takes any free one"] = None,
    upstream: Annotated[str | None, "the model server's root, without /v1; by default Ollama or LM Studio"] = None,
    project: Annotated[str | None, "a name or folder, for requests that name none; by default, this one"] = None,
) -> None:
    """Give memory to any chat app or SDK: serve an OpenAI- or Anthropic-compatible API in front of the real one."""
    settings = caller.runtime.settings.section("proxy", ProxySettings)
    if refused := [origin for origin in settings.app_origins if not _is_app_origin(origin)]:
        raise BadInput(
            f"proxy.app_origins cannot hold {refused[0]!r}: only a desktop app's, such as tauri://localhost."
        )
    named = upstream or settings.upstream
    candidates = [server_root(named, "--upstream" if upstream else "proxy.upstream")] if named else LOCAL_SERVERS
    if not is_loopback(urlsplit(candidates[0]).hostname or "") and (problem := web_proxy_problem()):
        raise BadInput(f"The upstream cannot be called: {problem}.")
    with (
        closing(_bind(settings.port if port is None else port, candidates)) as listener,
        Runtime(caller.runtime.home.root, mode="daemon") as runtime,
        closing(
            MemoryWorker(runtime, project or settings.project or os.getcwd(), user_fields=settings.user_fields)
        ) as worker,
    ):
        project_name, owner = worker.start(), Owner(runtime.home)
        gc.freeze()
        listener.listen()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        print(
            f"Listening on {address}, in front of {' or '.join(candidates)}, with the memory of {project_name}.\n"
            f"  OPENAI_BASE_URL={address}/v1\n  ANTHROPIC_BASE_URL={address}\n"
            f"An app of yours that runs as another user needs the key in {owner.key_file}: {address}/KEY/v1\n"
            "Ctrl-C stops it.",
            flush=True,
        )
        # Recording runs beside requests, which would wait 5 ms for it each time that they need the interpreter.
        sys.setswitchinterval(0.0005)
        # uvicorn raises the signal again when it has stopped, and the last turns must still be recorded after that.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        asyncio.run(ProxyServer(candidates, worker, owner, settings.app_origins).serve([listener]))


class ProxyServer(uvicorn.Server):
    def __init__(
        self, candidates: Sequence[str], worker: MemoryWorker, owner: Owner, app_origins: Sequence[str]
    ) -> None:
        self._upstream = Upstream(candidates)
        # No log: an address may hold a key. No header of our own: the upstream's pass.
        config = uvicorn.Config(
            Relay(self._upstream, worker, owner, app_origins),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_level="critical",
            access_log=False,
            server_header=False,
            date_header=False,
            proxy_headers=False,
            timeout_keep_alive=120,
            timeout_graceful_shutdown=1,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await super().shutdown(sockets)
        await self._upstream.close()


def _is_app_origin(origin: str) -> bool:
    """Return whether it is that of a desktop app built on a browser engine, which no web page can have."""
    scheme, separator, _ = origin.lower().partition("://")
    return bool(separator) and scheme not in ("http", "https")


def _bind(port: int, candidates: Sequence[str]) -> socket.socket:
    if not 0 <= port <= 65535:
        raise BadInput(f"The port must be from 0 to 65535, not {port}.")
    if any(url.port == port and is_loopback(url.hostname or "") for url in map(urlsplit, candidates)):
        raise BadInput(f"Port {port} is the upstream's. The proxy needs one of its own.")
    # asyncio turns off Nagle's delay only on a socket that names its protocol.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    if os.name == "posix":
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(("127.0.0.1", port))
    except OSError as error:
        listener.close()
        raise Conflict(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from None
    return listener
