"""The ASGI application: a request goes up, and the answer comes back byte for byte, each chunk as it arrives."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import aclosing, suppress
from urllib.parse import unquote

import httpx2
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from toldonce.errors import BadInput, Refused, ToldonceError, Unavailable
from toldonce.net.origins import is_from_any_page, names_this_machine
from toldonce.net.urls import is_loopback
from toldonce.proxy.formats import MOST_BYTES_READ, counted_format, format_of, polled_id
from toldonce.proxy.memory_worker import IncomingRequest, MemoryWorker, OutgoingRequest
from toldonce.proxy.owner import Owner, split_key

PROJECT_HEADER = "x-toldonce-project"
USER_HEADER = "x-toldonce-user"
SWITCH_HEADER = "x-toldonce"
_HOP_BY_HOP = {
    b"connection", b"keep-alive", b"proxy-authenticate", b"proxy-authorization", b"proxy-connection", b"te",
    b"trailer", b"transfer-encoding", b"upgrade",
}  # fmt: skip
_NOT_SENT_UP = {b"host", b"expect", PROJECT_HEADER.encode(), USER_HEADER.encode(), SWITCH_HEADER.encode()}
_CONTAINER_HOST = "host.docker.internal"  # no public name server can hand out a name under .internal
RawHeaders = list[tuple[bytes, bytes]]


class Upstream:
    """The server behind the proxy: the one that was named, or else the local one that answers."""

    def __init__(self, candidates: Sequence[str]) -> None:
        self._candidates = [httpx2.URL(url) for url in candidates]
        self._chosen: httpx2.URL | None = None
        self._client = httpx2.AsyncClient(
            trust_env=not is_loopback(self._candidates[0].host),
            # Servers drop an idle connection after five seconds, and a request must not meet that moment.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=3),
        )

    async def _root(self) -> httpx2.URL:
        """Return the address of the first candidate that answers, which is kept until it fails."""
        if len(self._candidates) == 1:
            return self._candidates[0]
        for candidate in self._candidates:
            if self._chosen is None and await self._answers(candidate):
                self._chosen = candidate
        if self._chosen is None:
            tried = " or ".join(map(str, self._candidates))
            raise Unavailable(f"No model server answers at {tried}. Start one, or name it with --upstream.")
        return self._chosen

    async def send(
        self, method: str, target: bytes, headers: RawHeaders, body: bytes | AsyncIterator[bytes]
    ) -> httpx2.Response:
        """Return the response once its headers are in. The caller closes it."""
        root = await self._root()
        url = root.copy_with(raw_path=root.raw_path.rstrip(b"/") + target)
        # Built by hand, so that the client adds no header or cookie of its own. A model may think for any time.
        timeout = httpx2.Timeout(None, connect=10).as_dict()
        request = httpx2.Request(method, url, headers=headers, content=body, extensions={"timeout": timeout})
        try:
            return await self._client.send(request, stream=True)
        except httpx2.HTTPError as error:
            self._chosen = None
            raise Unavailable(f"The model server at {root} does not answer ({type(error).__name__}).") from None

    async def close(self) -> None:
        await self._client.aclose()

    async def _answers(self, candidate: httpx2.URL) -> bool:
        try:
            # One that wants a key answers too.
            return (await self._client.get(candidate.join("/v1/models"), timeout=2)).status_code in (200, 401)
        except httpx2.HTTPError:
            return False


class Relay:
    def __init__(self, upstream: Upstream, worker: MemoryWorker, owner: Owner, app_origins: Sequence[str]) -> None:
        self._owner = owner
        self._upstream = upstream
        self._worker = worker
        self._app_origins = app_origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            self._refuse_web_pages(request.headers)
            if not scope["raw_path"].startswith(b"/"):
                raise BadInput("This is no general web proxy: use its address as the API's base URL.")
            await self._relay_until_disconnect(request, send)
        except ToldonceError as error:
            # One shape that both the OpenAI and the Anthropic clients read.
            body = {"type": "error", "error": {"type": f"toldonce_{error.code}", "message": f"toldonce: {error}"}}
            status = 502 if isinstance(error, Unavailable) else error.http_status
            await JSONResponse(body, status)(scope, receive, send)
        except ClientDisconnect:
            pass

    def _refuse_web_pages(self, headers: Headers) -> None:
        """Raise `Refused` for a web page. The browser runs as the owner, so any page could read and plant memory."""
        if not names_this_machine(headers, [_CONTAINER_HOST]):
            raise Refused("The proxy answers only under the names 127.0.0.1 and localhost.")
        if is_from_any_page(headers) and headers.get("origin") not in self._app_origins:
            raise Refused("Web pages cannot use the proxy. For a desktop app, add its Origin to proxy.app_origins.")

    async def _relay_until_disconnect(self, request: Request, send: Send) -> None:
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
        key, path = split_key(request.scope["raw_path"])
        sent, given = None, body
        if isinstance(body, bytes):
            body, sent = await self._with_memory(request, key, unquote(path), body)
        if sent or body is not given:
            headers = [_narrow_encodings(name, value) for name, value in headers if name != b"content-length"]
        query = request.scope["query_string"]
        target = path + (b"?" + query if query else b"")
        copy, answer_headers = bytearray(), None
        try:
            async with aclosing(await self._upstream.send(request.method, target, headers, body)) as response:
                answer_headers = response.headers if response.is_success else None
                passed = _end_to_end(response.headers.raw, set())
                await send({"type": "http.response.start", "status": response.status_code, "headers": passed})
                last = b""
                async for chunk in response.aiter_raw():
                    if sent and len(copy) <= MOST_BYTES_READ:
                        copy += chunk
                    if str(response.num_bytes_downloaded) == response.headers.get("content-length"):
                        last = chunk  # sent after `finish`, so that the client's next request comes after it
                    else:
                        await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except httpx2.HTTPError:
            return  # an unfinished response makes the server cut the connection, as the upstream did
        finally:
            if sent:
                self._worker.finish(sent, answer_headers if len(copy) <= MOST_BYTES_READ else None, bytes(copy))
        await send({"type": "http.response.body", "body": last})

    async def _with_memory(self, request: Request, key: bytes, path: str, body: bytes) -> OutgoingRequest:
        counted = counted_format(path)
        api = counted or format_of(path) if request.method == "POST" else None
        answer_id = polled_id(path) if request.method == "GET" else None
        is_off = request.headers.get(SWITCH_HEADER, "").lower() == "off"
        if is_off or not (api or answer_id) or not await self._is_owners(request, key):
            return OutgoingRequest(body)
        if api is None:
            return OutgoingRequest(body, await self._worker.awaiting(answer_id or ""))
        # Header values arrive as Latin-1, and a folder's name is UTF-8.
        project = request.headers.get(PROJECT_HEADER, "").encode("latin-1").decode(errors="replace")
        user = request.headers.get(USER_HEADER)
        incoming = IncomingRequest(api, body, project, user and user.encode("latin-1").decode(errors="surrogateescape"))
        if counted:
            return OutgoingRequest((await self._worker.repeat(incoming)).body, None)
        return await self._worker.prepare(incoming)

    async def _is_owners(self, request: Request, key: bytes) -> bool:
        client, server = request.scope["client"], request.scope["server"]
        if self._owner.has_key(key) or (client and await asyncio.to_thread(self._owner.holds, client, server)):
            return True
        self._worker.warn(
            "A caller that is not known to be you went through without memory. If the app is yours, put the key from "
            f"{self._owner.key_file} after the port in its base URL: http://{server[0]}:{server[1]}/KEY/v1"
        )
        return False


async def _body(request: Request, uploaded: asyncio.Event) -> bytes | AsyncIterator[bytes]:
    """Return the whole body, or a stream of it when it is too large to hold. Set `uploaded` at its end."""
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
    """Return the headers that a proxy passes on, less `dropped`."""
    lowered = [(name.lower(), value) for name, value in headers]
    connection = b",".join(value.lower() for name, value in lowered if name == b"connection")
    unwanted = _HOP_BY_HOP | dropped | {name.strip() for name in connection.split(b",")}
    return [(name, value) for name, value in lowered if name not in unwanted]


def _narrow_encodings(name: bytes, value: bytes) -> tuple[bytes, bytes]:
    """Offer the upstream only those of the client's encodings in which we can read the answer."""
    if name != b"accept-encoding":
        return name, value
    encodings = [encoding.strip() for encoding in value.split(b",")]
    kept = [encoding for encoding in encodings if encoding.startswith((b"gzip", b"deflate"))]
    return name, b", ".join(kept) or b"identity"
