"""Public: `POST /memory/OPERATION` with a JSON object of arguments, and its OpenAPI description."""

import json
from typing import Any, get_type_hints

from pydantic import TypeAdapter
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from toldonce import __version__, limits
from toldonce.api import dispatch, registry
from toldonce.api.operation import AnyOperation
from toldonce.api.remote import Form, formatted, unexpected
from toldonce.calls.caller import Caller
from toldonce.calls.parameters import input_schema
from toldonce.daemon.guard import error_response
from toldonce.errors import BadInput, ToldonceError, TooLarge
from toldonce.runtime import Runtime

_QUERY = [
    {"name": "project", "description": "A project's name or folder.", "schema": {"type": "string"}},
    {
        "name": "as",
        "description": "`agent` when a model chose the arguments: the tools' rules apply, and the result is text.",
        "schema": {"type": "string", "enum": ["agent"]},
    },
]
_ERROR = {
    "type": "object",
    "properties": {
        "error": {"type": "object", "properties": {"code": {"type": "string"}, "message": {"type": "string"}}}
    },
}


def routes(runtime: Runtime) -> list[Route]:
    async def call(request: Request) -> Response:
        name = request.path_params["operation"]
        form: Form = "text" if request.query_params.get("as") == "agent" else "json"

        def run(arguments: object) -> str:
            caller = Caller(runtime=runtime, actor="agent" if form == "text" else "person")
            if project := request.query_params.get("project"):
                caller.point_at(project)
            return formatted(dispatch.invoke(caller, registry.find(name, registry.REMOTE), arguments), form)

        try:
            answer = await run_in_threadpool(run, await _json_body(request))
        except ToldonceError as error:
            return error_response(error)
        except Exception as error:
            return error_response(ToldonceError(unexpected(runtime, name, error)))
        return Response(
            answer.encode(errors="replace"), media_type="text/plain" if form == "text" else "application/json"
        )

    def describe(request: Request) -> Response:
        return JSONResponse(openapi())

    return [Route("/memory/openapi.json", describe), Route("/memory/{operation}", call, methods=["POST"])]


def openapi() -> dict[str, Any]:
    operations = registry.every(registry.REMOTE)
    results, shared = TypeAdapter.json_schemas(
        [(each.name, "serialization", TypeAdapter(get_type_hints(each.function)["return"])) for each in operations],
        ref_template="#/components/schemas/{model}",
    )
    return {
        "openapi": "3.1.0",
        "info": {"title": "toldonce", "version": __version__},
        "security": [{"token": []}],
        "paths": {
            f"/memory/{each.name}": {"post": _path(each, results[each.name, "serialization"])} for each in operations
        },
        "components": {"schemas": shared["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _path(operation: AnyOperation, result: dict[str, Any]) -> dict[str, Any]:
    text = {"text/plain": {"schema": {"type": "string"}}}
    return {
        "operationId": operation.name,
        "description": operation.description,
        "parameters": [each | {"in": "query"} for each in _QUERY],
        "requestBody": {"content": {"application/json": {"schema": input_schema(operation.parameters)}}},
        "responses": {
            "200": {"description": "The result.", "content": {"application/json": {"schema": result}} | text},
            "default": {"description": "Nothing was changed.", "content": {"application/json": {"schema": _ERROR}}},
        },
    }


async def _json_body(request: Request) -> object:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limits.REQUEST_BYTES:
            raise TooLarge(f"A request may have {limits.REQUEST_BYTES:,} bytes at most.")
    try:
        return json.loads(body or b"{}")
    except (ValueError, RecursionError) as error:
        raise BadInput(f"The body is not JSON: {error}") from None
