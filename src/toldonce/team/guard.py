"""What surrounds every route: authentication, limits on the body, error replies and metrics.

FastAPI reads a request's body before it runs any dependency. `GuardedRoute` authenticates first, so that a stranger
cannot make the server read or parse a large body.
"""

import asyncio
import logging
import re
import time
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, Literal

from fastapi import Depends, Request, Response, Security, params
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toldonce.errors import BadInput, Refused, ToldonceError, TooLarge, Unauthorized
from toldonce.share.team_protocol import ErrorBody, Role
from toldonce.team.accounts import Access, Accounts
from toldonce.text.display import clip

BODY_SECONDS = 60
_BUCKET_SECONDS = (0.005, 0.025, 0.1, 0.5, 2.5)
_BEARER = HTTPBearer(scheme_name="token", auto_error=False)
_log = logging.getLogger("toldonce.team")


class Metrics:
    """One replica's counters. They name routes, never an organisation, project or member."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self._requests = Counter(
            "toldonce_team_requests_total", "Requests answered.", ["route", "status"], registry=self.registry
        )
        self._seconds = Histogram(
            "toldonce_team_request_seconds",
            "Time to answer.",
            ["route"],
            registry=self.registry,
            buckets=_BUCKET_SECONDS,
        )

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)


def needs(credential: Literal[Role, "invite"]) -> list[params.Depends]:
    """Return the `dependencies` of a route that takes this role or a higher one, or an invite's code."""
    return [Security(_BEARER, scopes=[credential])]


async def _access(request: Request) -> Access:
    access: Access = request.state.access
    return access


async def _invite_code(request: Request) -> str:
    code: str = request.state.invite_code
    return code


CurrentAccess = Annotated[Access, Depends(_access)]
InviteCode = Annotated[str, Depends(_invite_code)]


class GuardedRoute(APIRoute):
    """A route that checks what it `needs` before reading the body. The app's state has `accounts` and `metrics`."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.methods and scope["method"] not in self.methods:
            return await super().handle(scope, receive, send)  # 405
        request, started = Request(scope), time.perf_counter()

        async def send_and_count(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Cache-Control"] = "no-store"
                request.app.state.metrics.observe(self.name, message["status"], time.perf_counter() - started)
            await send(message)

        try:
            await self._authenticate(request)
            # Starlette's `max_body_size` counts chunks as they come, but answers a declared size in plain text.
            if self.max_body_size is not None and int(request.headers.get("content-length", 0)) > self.max_body_size:
                raise self._too_large()
            await super().handle(scope, receive, send_and_count)
        except Exception as error:
            await self._error_reply(error)(scope, receive, send_and_count)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        run_route = super().get_route_handler()

        async def handler(request: Request) -> Response:
            try:
                return await run_route(await self._with_json_body(request) if self.body_field else request)
            except RequestValidationError as error:
                raise BadInput(_validation_message(error)) from None
            except Refused:
                await run_in_threadpool(self._log_denial, request)
                raise

        return handler

    async def _authenticate(self, request: Request) -> None:
        for dependency in self.dependencies:
            if isinstance(dependency, params.Security):
                bearer = await _BEARER(request)
                (credential,) = dependency.scopes or ()
                await run_in_threadpool(self._check_token, request, bearer.credentials if bearer else "", credential)

    def _check_token(self, request: Request, token: str, credential: Any) -> None:
        if credential == "invite":
            if not re.fullmatch(r"tdi_\w+", token):
                raise Unauthorized("Joining needs an invite's code as the bearer token.")
            request.state.invite_code = token
            return
        accounts: Accounts = request.app.state.accounts
        access = request.state.access = accounts.authenticate(token)
        if not access.has_role(credential):
            self._log_denial(request)
            raise Refused(f"This needs the role {credential}, and the token's is {access.member.role}.")

    def _log_denial(self, request: Request) -> None:
        accounts: Accounts = request.app.state.accounts
        accounts.log_refusal(request.state.access, "denied", self.name)

    async def _with_json_body(self, request: Request) -> Request:
        """Return the request with its body read and parsed. It is JSON whatever its Content-Type says."""
        MutableHeaders(scope=request.scope)["Content-Type"] = "application/json"
        request = _JsonRequest(request.scope, request.receive)
        try:
            async with asyncio.timeout(BODY_SECONDS):
                await request.body()
        except (TimeoutError, ClientDisconnect):
            raise BadInput(f"The body did not arrive within {BODY_SECONDS} seconds.") from None
        except HTTPException:  # from `max_body_size`
            raise self._too_large() from None
        request.parse(await request.body())
        return request

    def _too_large(self) -> TooLarge:
        return TooLarge(f"A request can have {self.max_body_size:,} bytes.")

    def _error_reply(self, error: Exception) -> Response:
        if isinstance(error, ToldonceError):
            return error_reply(error.http_status, error.code, str(error))
        _log.error("%s failed", self.name, exc_info=error)
        return error_reply(500, "failed", "The team server failed. Its log has the cause.")


class _JsonRequest(Request):
    """A request parsed by pydantic's JSON parser, which refuses lone surrogates, NaN and deep nesting."""

    def parse(self, body: bytes) -> None:
        try:
            self._parsed = from_json(body.decode("utf-8-sig"), allow_inf_nan=False)
        except UnicodeDecodeError:
            raise BadInput("The body is wrong: it is not UTF-8 text.") from None
        except ValueError as error:
            raise BadInput(f"The body is wrong: Invalid JSON: {error}.") from None

    async def json(self) -> Any:
        return self._parsed


def head_as_get(app: ASGIApp) -> ASGIApp:
    """Return middleware that answers HEAD, which health checks send and FastAPI lacks. Uvicorn drops the body."""

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        await app({**scope, "method": "GET"} if scope.get("method") == "HEAD" else scope, receive, send)

    return middleware


def error_reply(status: int, code: str, message: str) -> Response:
    headers = {"Cache-Control": "no-store"}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if status == 429:
        headers["Retry-After"] = str(60 - int(time.time() % 60))
    return Response(ErrorBody(code=code, message=message).model_dump_json(), status, headers, "application/json")


def _validation_message(error: RequestValidationError) -> str:
    """Describe the first fault without quoting the input, which may hold a secret."""
    first = error.errors()[0]
    part, *location = first["loc"]
    field, fault = clip(".".join(map(str, location)), 80), first["msg"].removeprefix("Value error, ")
    if part == "path":
        return f"The {field} {fault}."
    return f"The {part} is wrong: {field}: {fault}." if field else f"The {part} is wrong: {fault}."
