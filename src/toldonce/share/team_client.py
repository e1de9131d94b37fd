"""Calling the team server. Every call has a deadline, so a dead server never hangs a local tool."""

import hashlib
import re
import shlex
import time
from typing import Self

import httpx2
from pydantic import BaseModel

from toldonce.errors import BadInput, NotFound, Refused, Unavailable
from toldonce.net.urls import is_loopback
from toldonce.share.identity import own_identity
from toldonce.share.membership import membership
from toldonce.share.signed import Body, Signed, parsed
from toldonce.share.team_protocol import ErrorBody, Joined, Joining
from toldonce.store.store import Store
from toldonce.text.display import clip

CONNECT_SECONDS = 3
CALL_SECONDS = 20
REPLY_BYTES = 64 * 1024 * 1024
_ERRORS = {401: Refused, 403: Refused, 404: NotFound, 429: Unavailable}


class TeamClient:
    def __init__(self, url: str, token: str, *, seconds: float = CALL_SECONDS) -> None:
        self.url = url
        self._seconds = seconds
        self._http = httpx2.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=httpx2.Timeout(seconds, connect=CONNECT_SECONDS),
            # A transport of our own keeps HTTP_PROXY out of a local call, and still heeds SSL_CERT_FILE.
            transport=httpx2.HTTPTransport() if is_loopback(httpx2.URL(url).host) else None,
        )

    @classmethod
    def of(cls, store: Store, *, seconds: float = CALL_SECONDS) -> Self:
        joined = membership(store)
        return cls(joined.url, joined.token, seconds=seconds)

    def call(self, method: str, path: str, gives: type[Body], body: BaseModel | None = None, **query: int) -> Body:
        deadline, reply = time.monotonic() + self._seconds, bytearray()
        try:
            content = body.model_dump_json() if body else None
            with self._http.stream(method, path, content=content, params=query) as response:
                for chunk in response.iter_bytes():
                    reply += chunk
                    if len(reply) > REPLY_BYTES or time.monotonic() > deadline:
                        raise Unavailable(f"The reply of the team server at {self.url} was too long or too slow.")
        except httpx2.HTTPError as error:
            raise Unavailable(f"The team server at {self.url} cannot be reached ({error}).") from None
        try:
            if response.is_success:
                return parsed(gives, bytes(reply))
            failure = parsed(ErrorBody, bytes(reply))
        except BadInput:
            raise Unavailable(f"{self.url} did not answer as a team server (HTTP {response.status_code}).") from None
        kind = _ERRORS.get(response.status_code, BadInput if response.is_client_error else Unavailable)
        raise kind(f"The team server says: {clip(failure.message, 400)}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()


def invite_line(url: str, code: str) -> str:
    return f"toldonce team join {shlex.quote(url)} {code}"


def join(store: Store, url: str, code: str) -> Joined:
    code, identity = code.strip().lower(), own_identity(store)
    if not re.fullmatch(r"tdi_[0-9a-f]{64}", code):
        raise BadInput("That is not an invite's code, which is tdi_ and 64 more characters. Copy the whole line.")
    request = Signed.of(identity, "join", Joining(name=identity.name, invite=hashlib.sha256(code.encode()).hexdigest()))
    with TeamClient(url, code) as client:
        return client.call("POST", "/v1/join", Joined, request)
