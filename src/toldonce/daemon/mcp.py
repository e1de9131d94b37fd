"""Public: MCP over streamable HTTP at `/mcp` and over SSE at `/sse`. The URL's `project` is a name or a folder."""

import os
from collections.abc import Callable
from typing import Any

from mcp import types
from mcp.server import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import Receive, Scope, Send

from toldonce import __version__, limits
from toldonce.api import tools
from toldonce.calls.caller import Caller
from toldonce.daemon.api import unknown_query
from toldonce.errors import ToldonceError
from toldonce.runtime import Runtime

Context = ServerRequestContext[Any, Any]


class StreamableHttp:
    """The endpoint `/mcp`. It is stateless, so that a restart of the daemon ends no client's session."""

    def __init__(self, runtime: Runtime) -> None:
        server = _server(
            runtime, lambda context: context.request.query_params.get("project") if context.request else None
        )
        self.manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=limits.REQUEST_BYTES
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if refusal := unknown_query(Request(scope), ["project"]):
            await refusal(scope, receive, send)
            return
        # Answers are plain JSON, so a client that accepts only that is not refused.
        MutableHeaders(scope=scope)["accept"] = "application/json, text/event-stream"
        await self.manager.handle_request(scope, receive, send)


class _EventStream:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.transport = SseServerTransport("/messages/", max_request_body_size=limits.REQUEST_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if refusal := unknown_query(Request(scope), ["project"]):
            await refusal(scope, receive, send)
            return
        project = Request(scope).query_params.get("project")
        server = _server(self._runtime, lambda context: project, f"sse:{os.urandom(4).hex()}")
        async with self.transport.connect_sse(scope, receive, send) as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())


def routes(runtime: Runtime, streamable: StreamableHttp) -> list[BaseRoute]:
    stream = _EventStream(runtime)
    return [
        Route("/mcp", streamable),
        Route("/sse", stream, methods=["GET"]),
        Mount("/messages/", stream.transport.handle_post_message),
    ]


def _server(runtime: Runtime, project_of: Callable[[Context], str | None], session: str | None = None) -> Server[Any]:
    def call(project: str | None, params: types.CallToolRequestParams) -> tuple[str, bool]:
        caller = Caller(runtime=runtime, actor="agent", session=session)
        try:
            if project:
                caller.place_in(project)
        except ToldonceError as error:
            return str(error), True
        return tools.call_tool(caller, params.name, params.arguments or {})

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        available = await run_in_threadpool(tools.tools_for, runtime, has_project=bool(project_of(context)))
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool.for_mcp()) for tool in available])

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        text, failed = await run_in_threadpool(call, project_of(context), params)
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)

    return Server(
        "toldonce",
        version=__version__,
        instructions=tools.INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
