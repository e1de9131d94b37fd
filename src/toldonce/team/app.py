"""HTTP for the team's routes: who may ask, how much they may send, and how errors read."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette import routing
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from toldonce.errors import BadInput, Refused, ToldonceError, TooLarge, Unauthorized
from toldonce.share.signed import first_fault, parsed
from toldonce.share.team_protocol import REQUEST_BYTES, ErrorBody
from toldonce.team.accounts import Access
from toldonce.team.metrics import Metrics
from toldonce.team.openapi import describe
from toldonce.team.routes import Route, Team
from toldonce.text.display import slug

JOIN_BYTES = 4096
BODY_SECONDS = 60
_log = logging.getLogger("toldonce.team")


def make_app(team: Team) -> Starlette:
    metrics, description = Metrics(), describe(team.routes)

    async def show_metrics(_: Request) -> Response:
        return PlainTextResponse(metrics.text(), media_type="text/plain; version=0.0.4")

    async def show_description(_: Request) -> Response:
        return JSONResponse(description)

    routes = [routing.Route(each.path, _endpoint(team, each, metrics), methods=[each.method]) for each in team.routes]
    routes += [routing.Route("/metrics", show_metrics), routing.Route("/openapi.json", show_description)]
    return Starlette(routes=routes, exception_handlers={HTTPException: _no_route})


def _endpoint(team: Team, route: Route, metrics: Metrics) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        started = time.perf_counter()
        try:
            response = _reply(await _answer(team, route, request))
        except ToldonceError as error:
            response = _reply(ErrorBody(code=error.code, message=str(error)), error.http_status)
        except Exception:
            _log.exception("%s %s failed", route.method, route.path)
            response = _reply(ErrorBody(code="failed", message="The team server failed. Its log has the cause."), 500)
        metrics.observe(route.answer.__name__, response.status_code, time.perf_counter() - started)
        return response

    return endpoint


async def _answer(team: Team, route: Route, request: Request) -> BaseModel:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    token = token.strip() if scheme.lower() == "bearer" else ""
    arguments: dict[str, Any] = {}
    if route.needs == "invite":
        if not re.fullmatch(r"tdi_\w+", token):
            raise Unauthorized("Joining needs an invite's code as the bearer token.")
        arguments["code"] = token
    elif route.needs != "nothing":
        arguments["access"] = await run_in_threadpool(_admit, team, route, token)
    for name, value in request.path_params.items():
        if value != slug(value):
            raise BadInput(f"The {name} must be at most 80 lower-case letters, digits and hyphens.")
        arguments[name] = value
    # Only now, so that a stranger cannot make the server read a large body.
    body = await _body(request, JOIN_BYTES if route.needs == "invite" else REQUEST_BYTES)
    return await run_in_threadpool(_run, team, route, arguments, body, dict(request.query_params))


def _admit(team: Team, route: Route, token: str) -> Access:
    access = team.accounts.admit(token)
    if route.needs in ("writer", "admin") and not access.has_role(route.needs):
        team.accounts.note(access, "denied", route.answer.__name__)
        raise Refused(f"This needs the role {route.needs}, and the token's is {access.member.role}.")
    return access


def _run(team: Team, route: Route, arguments: dict[str, Any], body: bytes, query: dict[str, str]) -> BaseModel:
    if shape := route.takes:
        try:
            is_posted = route.method == "POST"
            arguments["given"] = parsed(shape, body) if is_posted else shape.model_validate(query, strict=False)
        except ValidationError as error:
            raise BadInput(f"The query is wrong: {first_fault(error)}.") from None
        except BadInput as error:
            raise BadInput(f"The body is wrong: {error}.") from None
    try:
        return route.answer(**arguments)
    except Refused:
        team.accounts.note(arguments["access"], "denied", route.answer.__name__)
        raise


async def _body(request: Request, most: int) -> bytes:
    too_large = TooLarge(f"A request can have {most:,} bytes.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise BadInput(f"The body did not arrive within {BODY_SECONDS} seconds.") from None
    return bytes(body)


def _reply(body: BaseModel, status: int = 200) -> Response:
    headers = {"Cache-Control": "no-store"}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if status == 429:
        headers["Retry-After"] = str(60 - int(time.time() % 60))
    return Response(body.model_dump_json(), status, headers, "application/json")


async def _no_route(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    message = "This is a toldonce team server. /openapi.json lists its routes."
    return _reply(ErrorBody(code="no_route", message=message), error.status_code)
