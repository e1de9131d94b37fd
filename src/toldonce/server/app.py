"""All that the daemon serves over HTTP."""

import socket

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount, Router

from toldonce.runtime import Runtime
from toldonce.server import api, mcp
from toldonce.server.guard import Guard
from toldonce.wire.control import token


def application(runtime: Runtime) -> Starlette:
    streamable = mcp.StreamableHttp(runtime)
    for_programs = Router([*api.routes(runtime), *mcp.routes(runtime, streamable)])
    return Starlette(
        routes=[Mount("", Guard(for_programs, token(runtime.home)))],
        lifespan=lambda app: streamable.manager.run(),
    )


def serve(runtime: Runtime, listening: socket.socket) -> None:
    # Uvicorn's log would hold URLs and exception messages, which can quote a user's text.
    config = uvicorn.Config(application(runtime), log_config=None, log_level="critical", ws="none", server_header=False)
    uvicorn.Server(config).run([listening])
