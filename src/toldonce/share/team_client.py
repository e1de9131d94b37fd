"""Calling the team server. Every call has a deadline, so a dead server never hangs a local tool."""

import hashlib
import re
import shlex
from typing import Any, Self

from pydantic import BaseModel

from toldonce.errors import BadInput, NotFound, Refused, Unavailable
from toldonce.net.http import HttpClient
from toldonce.share.identity import own_identity
from toldonce.share.membership import membership
from toldonce.share.signed import Body, Signed, parsed
from toldonce.share.team_protocol import ErrorBody, Joined, JoinRequest
from toldonce.store.store import Store
from toldonce.text.display import clip

CONNECT_SECONDS = 3
CALL_SECONDS = 20
REPLY_BYTES = 64 * 1024 * 1024


class OldServer(Refused):
    """The server lacks the route."""


class TokenRefused(Refused):
    """The server does not know the token, or has revoked it."""


class TeamClient:
    def __init__(self, url: str, token: str, *, seconds: float = CALL_SECONDS) -> None:
        self.url = url
        self._seconds = seconds
        headers = {"Authorization": f"Bearer {token}"}
        self._http = HttpClient(url, f"The team server at {url}", headers, connect_seconds=CONNECT_SECONDS)

    @classmethod
    def of(cls, store: Store, *, seconds: float = CALL_SECONDS) -> Self:
        """Return a client for the team that the store has joined."""
        joined = membership(store)
        return cls(joined.url, joined.token, seconds=seconds)

    def call(self, method: str, path: str, reply_type: type[Body], body: BaseModel | None = None, **query: Any) -> Body:
        """Return the server's reply as the model `reply_type`, or raise its error as one of ours."""
        content = body.model_dump_json() if body else None
        reply = self._http.request(method, path, content, seconds=self._seconds, most_bytes=REPLY_BYTES, query=query)
        try:
            if reply.is_success:
                return parsed(reply_type, reply.body)
            failure = parsed(ErrorBody, reply.body)
        except BadInput:
            raise Unavailable(f"{self.url} did not answer as a team server (HTTP {reply.status}).") from None
        if failure.code == "no_route":
            raise OldServer(
                f"The team server at {self.url} is too old for this. Ask its admin to upgrade toldonce there."
            )
        errors = {401: TokenRefused, 403: Refused, 404: NotFound, 429: Unavailable}
        error_type = errors.get(reply.status, BadInput if 400 <= reply.status < 500 else Unavailable)
        raise error_type(f"The team server says: {clip(failure.message, 400)}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()


def invite_line(url: str, code: str) -> str:
    return f"toldonce team join {shlex.quote(url)} {code}"


def join(store: Store, url: str, code: str) -> Joined:
    """Redeem an invite's code, and return the membership that the server grants."""
    code, identity = code.strip().lower(), own_identity(store)
    if not re.fullmatch(r"tdi_[0-9a-f]{64}", code):
        raise BadInput("That is not an invite's code, which is tdi_ and 64 more characters. Copy the whole line.")
    request = Signed.of(
        identity, "join", JoinRequest(name=identity.name, invite=hashlib.sha256(code.encode()).hexdigest())
    )
    with TeamClient(url, code) as client:
        return client.call("POST", "/v1/join", Joined, request)
