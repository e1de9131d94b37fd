"""The server behind the proxy: the one that was named, or else the local one that answers."""

from collections.abc import AsyncIterator, Sequence

import httpx2

from toldonce.errors import Unavailable
from toldonce.net.urls import is_loopback

LOCAL_SERVERS = ("http://127.0.0.1:11434", "http://127.0.0.1:1234")  # Ollama, LM Studio


class Upstream:
    def __init__(self, candidates: Sequence[str]) -> None:
        self._candidates = [httpx2.URL(each) for each in candidates]
        self._chosen: httpx2.URL | None = None
        self._client = httpx2.AsyncClient(
            trust_env=not is_loopback(self._candidates[0].host),
            # Servers drop an idle connection after five seconds, and a request must not meet that moment.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=3),
        )

    async def root(self) -> httpx2.URL:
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
        self, method: str, target: bytes, headers: list[tuple[bytes, bytes]], body: bytes | AsyncIterator[bytes]
    ) -> httpx2.Response:
        """Returns once the headers are in. The caller closes the response."""
        root = await self.root()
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
