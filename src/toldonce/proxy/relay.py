"""The ASGI application: a request goes up, and the answer comes back byte for byte, each chunk as it arrives."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import aclosing, suppress

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from toldonce.errors import BadInput, ToldonceError, Unavailable
from toldonce.proxy.dialects import dialect_of
from toldonce.proxy.exchange import Exchange
from toldonce.proxy.guard import check_caller
from toldonce.proxy.memory_worker import MemoryWorker
from toldonce.proxy.upstream import Upstream

# A larger request or answer still passes, but memory does not look at it.
MOST_BYTES_READ = 64 * 1024 * 1024
PROJECT_HEADER = "x-toldonce-project"
SWITCH_HEADER = "x-toldonce"
_HOP_BY_HOP = {
    b"connection", b"keep-alive", b"proxy-authenticate", b"proxy-authorization", b"proxy-connection", b"te",
    b"trailer", b"transfer-encoding", b"upgrade",
}  # fmt: skip
_NOT_SENT_UP = {b"host", b"expect", PROJECT_HEADER.encode(), SWITCH_HEADER.encode()}
RawHeaders = list[tuple[bytes, bytes]]


class Relay:
    def __init__(self, upstream: Upstream, desk: MemoryWorker, app_origins: Sequence[str]) -> None:
        self._upstream = upstream
        self._desk = desk
        self._app_origins = app_origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            check_caller(request.headers, self._app_origins)
            if not scope["raw_path"].startswith(b"/"):
                raise BadInput("This is no general web proxy: use its address as the API's base URL.")
            await self._until_hang_up(request, send)
        except ToldonceError as error:
            # One shape that both the OpenAI and the Anthropic clients read.
            body = {"type": "error", "error": {"type": f"toldonce_{error.code}", "message": f"toldonce: {error}"}}
            status = 502 if isinstance(error, Unavailable) else error.http_status
            await JSONResponse(body, status)(scope, receive, send)
        except ClientDisconnect:
            pass

    async def _until_hang_up(self, request: Request, send: Send) -> None:
        uploaded = asyncio.Event()
        relaying = asyncio.create_task(self._relay(request, await _body(request, uploaded), send))

        async def watch() -> None:
            await uploaded.wait()
            await request.receive()
            relaying.cancel()

        watching = asyncio.create_task(watch())
        try:
            with suppress(asyncio.CancelledError):
                await relaying
        finally:
            watching.cancel()

    async def _relay(self, request: Request, body: bytes | AsyncIterator[bytes], send: Send) -> None:
        headers = _end_to_end(request.headers.raw, _NOT_SENT_UP)
        exchange = None
        if isinstance(body, bytes):
            exchange, body = await self._consult(request, body)
        if exchange:
            headers = [_readable(name, value) for name, value in headers if name != b"content-length"]
        query = request.scope["query_string"]
        target = request.scope["raw_path"] + (b"?" + query if query else b"")
        copy, answer_headers = bytearray(), None
        try:
            async with aclosing(await self._upstream.send(request.method, target, headers, body)) as response:
                answer_headers = response.headers if response.is_success else None
                passed = _end_to_end(response.headers.raw, set())
                await send({"type": "http.response.start", "status": response.status_code, "headers": passed})
                last = b""
                async for chunk in response.aiter_raw():
                    if exchange and len(copy) <= MOST_BYTES_READ:
                        copy += chunk
                    if str(response.num_bytes_downloaded) == response.headers.get("content-length"):
                        last = chunk  # it ends the answer, so it waits the instant until that is noted
                    else:
                        await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except httpx2.HTTPError:
            return  # an unfinished response makes the server cut the connection, as the upstream did
        finally:
            if exchange:
                self._desk.settle(exchange, answer_headers if len(copy) <= MOST_BYTES_READ else None, bytes(copy))
        await send({"type": "http.response.body", "body": last})

    async def _consult(self, request: Request, body: bytes) -> tuple[Exchange | None, bytes]:
        dialect = dialect_of(request.scope["path"]) if request.method == "POST" else None
        if dialect is None or request.headers.get(SWITCH_HEADER, "").lower() == "off":
            return None, body
        # Header values arrive as Latin-1, and a folder's name is UTF-8.
        project = request.headers.get(PROJECT_HEADER, "").encode("latin-1").decode(errors="replace")
        return await self._desk.consult(dialect, body, project)


async def _body(request: Request, uploaded: asyncio.Event) -> bytes | AsyncIterator[bytes]:
    """The whole body, or a stream of it when it is too large to hold."""
    start, chunks = bytearray(), request.stream()

    async def streamed() -> AsyncIterator[bytes]:
        yield bytes(start)
        async for chunk in chunks:
            yield chunk
        uploaded.set()

    async for chunk in chunks:
        start += chunk
        if len(start) > MOST_BYTES_READ:
            return streamed()
    uploaded.set()
    return bytes(start)


def _end_to_end(headers: Iterable[tuple[bytes, bytes]], dropped: set[bytes]) -> RawHeaders:
    lowered = [(name.lower(), value) for name, value in headers]
    named = {each.strip() for name, value in lowered if name == b"connection" for each in value.lower().split(b",")}
    unwanted = _HOP_BY_HOP | dropped | named
    return [(name, value) for name, value in lowered if name not in unwanted]


def _readable(name: bytes, value: bytes) -> tuple[bytes, bytes]:
    """Offer the upstream only those of the client's encodings in which we can read the answer."""
    if name != b"accept-encoding":
        return name, value
    kept = [each.strip() for each in value.split(b",") if each.strip().startswith((b"gzip", b"deflate"))]
    return name, b", ".join(kept) or b"identity"
