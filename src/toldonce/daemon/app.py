"""All that the daemon serves over HTTP."""

import socket
import threading
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount, Router
from starlette.types import ASGIApp

from toldonce.daemon import api, mcp
from toldonce.daemon.guard import Guard
from toldonce.ipc.control import token
from toldonce.runtime import Runtime
from toldonce.web import site


def application(runtime: Runtime) -> Starlette:
    streamable = mcp.StreamableHttp(runtime)
    for_programs = Router([*api.routes(runtime), *mcp.routes(runtime, streamable)])
    return Starlette(
        routes=[*site.routes(runtime), Mount("", Guard(for_programs, token(runtime.home)))],
        lifespan=lambda app: streamable.manager.run(),
    )


def outward_application(runtime: Runtime) -> Starlette:
    """What other machines reach: the web UI, for its password, and nothing else."""
    return Starlette(routes=site.routes(runtime, outward=True))


def serve(app: ASGIApp, listening: socket.socket) -> Callable[[], None]:
    """Serve in a thread. Returns a function that stops it and frees the address."""
    # Uvicorn's log would hold URLs and exception messages, which can quote a user's text.
    config = uvicorn.Config(
        app, log_config=None, log_level="critical", ws="none", server_header=False, timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listening],), daemon=True)
    thread.start()

    def stop() -> None:
        server.should_exit = True
        thread.join()
        listening.close()

    return stop
