"""An HTTP client whose every call has a deadline and a limit on the size of the reply.

httpx2 is imported on the first use. Hooks and everyday commands load this module, and most never call a server.
"""

import math
import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from toldonce.errors import Unavailable
from toldonce.net.urls import is_loopback

if TYPE_CHECKING:
    import httpx2


class HttpReply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300


class HttpClient:
    """Calls one server with JSON, and follows no redirect. It is safe to share between threads."""

    def __init__(self, url: str, name: str, headers: Mapping[str, str], *, connect_seconds: float) -> None:
        """Paths are appended to that of `url`. Errors begin with `name`, as in "The model at localhost"."""
        import httpx2

        self.name = name
        self._connect_seconds = connect_seconds
        try:
            self._url = urlsplit(url)
            if not is_loopback(httpx2.URL(url).host) and (problem := web_proxy_problem()):
                raise Unavailable(f"{name} cannot be called: {problem}.")
            self._client = httpx2.Client(
                headers={"Content-Type": "application/json", **headers},
                # A transport of our own keeps HTTP_PROXY out of a local call, and still heeds SSL_CERT_FILE.
                transport=httpx2.HTTPTransport() if is_loopback(httpx2.URL(url).host) else None,
            )
        except (httpx2.InvalidURL, ValueError):
            raise Unavailable(f"{name} cannot be called: its address or its key is malformed.") from None

    def request(
        self,
        method: str,
        path: str,
        content: str | None = None,
        *,
        seconds: float,
        most_bytes: int,
        query: Mapping[str, int | str] | None = None,
    ) -> HttpReply:
        """Return the reply, whatever its status. Raise `Unavailable` if there is none, or it is too slow or large."""
        import httpx2

        deadline = time.monotonic() + seconds
        url = self._url._replace(path=self._url.path.rstrip("/") + path).geturl()
        timeout = httpx2.Timeout(seconds, connect=min(seconds, self._connect_seconds))
        try:
            with self._client.stream(method, url, content=content, params=query or None, timeout=timeout) as response:
                body = read_body(response, self.name, most_bytes, deadline)
                return HttpReply(response.status_code, response.headers, body)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            # The text of other errors may quote a header, and with it the key.
            cause = error if isinstance(error, httpx2.ConnectError) else type(error).__name__
            raise Unavailable(f"{self.name} cannot be reached ({cause}).") from None

    def close(self) -> None:
        self._client.close()


def web_proxy_problem() -> str | None:
    """Return why the environment's web proxy cannot be used, without quoting its address, which may hold a password."""
    import httpx2

    for name, address in os.environ.items():
        if address and name.lower() in ("all_proxy", "http_proxy", "https_proxy"):
            try:
                httpx2.Proxy(address if "://" in address else f"http://{address}")
            except (httpx2.InvalidURL, ValueError):
                return f"{name} must be an address that starts with http://, https://, socks5:// or socks5h://"
    return None


def read_body(response: "httpx2.Response", sender: str, most_bytes: int, deadline: float = math.inf) -> bytes:
    """Return a streamed response's decompressed body, or raise `Unavailable` as soon as it passes a limit.

    `deadline` is a time of `time.monotonic`. It is checked between chunks; the request's timeout bounds each wait.
    """
    too_large = Unavailable(f"{sender} sent more than {most_bytes:,} bytes.")
    declared = response.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > most_bytes:
        raise too_large
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > most_bytes:
            raise too_large
        if time.monotonic() > deadline:
            raise Unavailable(f"{sender} took too long to answer.")
    return bytes(body)
