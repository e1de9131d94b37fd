"""Who may call the daemon over HTTP: a caller on this machine that has the token, and no web page."""

import hmac

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from toldonce.errors import Refused, ToldonceError, Unauthorized
from toldonce.net.origins import is_from_another_site, names_this_machine


def error_response(error: ToldonceError) -> JSONResponse:
    body = {"error": {"code": error.code, "message": str(error).encode(errors="replace").decode()}}
    return JSONResponse(body, error.http_status)


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._authorization = f"bearer {token}".lower().encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        await (error_response(refusal) if refusal else self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> ToldonceError | None:
        if not names_this_machine(headers) or is_from_another_site(headers):
            return Refused("Only callers on this machine are served, and no other site's page.")
        if not hmac.compare_digest(headers.get("authorization", "").lower().encode(), self._authorization):
            return Unauthorized("Send `Authorization: Bearer TOKEN`. `toldonce paths` names the file that holds it.")
        return None
