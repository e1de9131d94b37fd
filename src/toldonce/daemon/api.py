"""Public: `POST /memory/OPERATION` with a JSON object of arguments, and its OpenAPI description."""

import json
from contextlib import nullcontext
from typing import Any, get_type_hints
from urllib.parse import parse_qs

from pydantic import TypeAdapter
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from toldonce import __version__, limits
from toldonce.api import dispatch, registry
from toldonce.api.dispatch import formatted, unexpected
from toldonce.api.operation import AnyOperation
from toldonce.calls.caller import Caller
from toldonce.calls.end_users import EndUsers
from toldonce.calls.parameters import input_schema
from toldonce.errors import BadInput, ToldonceError, TooLarge
from toldonce.runtime import Runtime
from toldonce.text.display import clip
from toldonce.web.body_limit import BodyLimit

_QUERY = [
    {
        "name": "project",
        "description": "A project's name or folder. For an agent, it is its own.",
        "schema": {"type": "string"},
    },
    {
        "name": "user",
        "description": "An end user's id. The call is made in their memory, in place of a project.",
        "schema": {"type": "string"},
    },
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
        return await run_in_threadpool(_run_operation, runtime, request, await request.body())

    def describe(request: Request) -> Response:
        return JSONResponse(openapi())

    too_large = error_response(TooLarge(f"A request may have {limits.REQUEST_BYTES:,} bytes at most."))
    body_limit = Middleware(BodyLimit, limits.REQUEST_BYTES, too_large)
    return [
        Route("/memory/openapi.json", describe),
        Route("/memory/{operation}", call, methods=["POST"], middleware=[body_limit]),
    ]


def error_response(error: ToldonceError) -> JSONResponse:
    body = {"error": {"code": error.code, "message": str(error).encode(errors="replace").decode()}}
    return JSONResponse(body, error.http_status)


def _run_operation(runtime: Runtime, request: Request, body: bytes) -> Response:
    name = request.path_params["operation"]
    if refusal := unknown_query(request, [str(parameter["name"]) for parameter in _QUERY]):
        return refusal
    is_agent = request.query_params.get("as") == "agent"
    try:
        if "as" in request.query_params and not is_agent:
            raise BadInput("The query parameter `as` can only be `agent`.")
        arguments = _parse_json(body)
        operation, user = registry.find(name, registry.REMOTE), _user_of(request)
        own = nullcontext(Caller(runtime=runtime))
        with own if user is None else runtime.shared(EndUsers).caller(user) as caller:
            caller.actor = "agent" if is_agent else "person"
            if user is None and (project := request.query_params.get("project")):
                caller.place_in(project)
            answer = formatted(dispatch.invoke(caller, operation, arguments), "text" if is_agent else "json")
    except ToldonceError as error:
        return error_response(error)
    except Exception as error:
        return error_response(ToldonceError(unexpected(runtime, name, error)))
    return Response(answer.encode(errors="replace"), media_type="text/plain" if is_agent else "application/json")


def unknown_query(request: Request, known: list[str]) -> Response | None:
    """Return the refusal of an unknown parameter. A misspelt `user` would lead to the developer's memory."""
    if unknown := [name for name in request.query_params if name not in known]:
        return error_response(BadInput(f"Unknown query parameter {clip(unknown[0], 60)!r}. Known: {', '.join(known)}."))
    return None


def _user_of(request: Request) -> str | None:
    # Starlette would read all bytes that are not UTF-8 as one character, and so two users as one.
    query = request.scope["query_string"].decode(errors="surrogateescape")
    users = parse_qs(query, keep_blank_values=True, errors="surrogateescape").get("user", [])
    if len(users) > 1:
        raise BadInput("The URL names more than one user.")
    return users[0] if users else None


def _parse_json(body: bytes) -> object:
    try:
        return json.loads(body or b"{}")
    except (ValueError, RecursionError) as error:
        raise BadInput(f"The body is not JSON: {error}") from None


def openapi() -> dict[str, Any]:
    operations = registry.every(registry.REMOTE)
    result_types = {operation.name: get_type_hints(operation.function)["return"] for operation in operations}
    results, shared = TypeAdapter.json_schemas(
        [(name, "serialization", TypeAdapter(result_type)) for name, result_type in result_types.items()],
        ref_template="#/components/schemas/{model}",
    )
    return {
        "openapi": "3.1.0",
        "info": {"title": "toldonce", "version": __version__},
        "security": [{"token": []}],
        "paths": {
            f"/memory/{operation.name}": {"post": _describe(operation, results[operation.name, "serialization"])}
            for operation in operations
        },
        "components": {"schemas": shared["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _describe(operation: AnyOperation, result: dict[str, Any]) -> dict[str, Any]:
    text = {"text/plain": {"schema": {"type": "string"}}}
    return {
        "operationId": operation.name,
        "description": operation.description,
        "parameters": [parameter | {"in": "query"} for parameter in _QUERY],
        "requestBody": {"content": {"application/json": {"schema": input_schema(operation.parameters)}}},
        "responses": {
            "200": {"description": "The result.", "content": {"application/json": {"schema": result}} | text},
            "default": {"description": "Nothing was changed.", "content": {"application/json": {"schema": _ERROR}}},
        },
    }
