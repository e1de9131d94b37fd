"""A limit on the size of a request's body, with a refusal in the route's own format."""

from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class BodyLimit:
    """Starlette's `max_body_size`, which counts chunked bodies too, with `refusal` in place of its plain-text 413.

    An exception handler would not do: when Content-Length is too large, Starlette discards what the route answers.
    """

    def __init__(self, app: ASGIApp, max_body_size: int, refusal: Response) -> None:
        self._app = RequestBodyLimitMiddleware(app, max_body_size)
        self._refusal = refusal

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_refused = False

        async def send_or_refuse(message: Message) -> None:
            nonlocal is_refused
            if _starts_plain_refusal(message):
                is_refused = True
                await self._refusal(scope, receive, send)
            elif not is_refused:
                await send(message)

        await self._app(scope, receive, send_or_refuse)


def _starts_plain_refusal(message: Message) -> bool:
    if message["type"] != "http.response.start" or message["status"] != 413:
        return False
    return Headers(raw=message["headers"]).get("content-type", "").startswith("text/plain")
