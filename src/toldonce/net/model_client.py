"""The one client for OpenAI-compatible servers: the model of `[llm]`, embedding endpoints and experiments."""

import json
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from toldonce.errors import Unavailable
from toldonce.net.http import HttpClient, HttpReply

RETRY_PAUSES = (1, 4, 15)  # seconds before each retry
_LONGEST_PAUSE = 60
_CONNECT_SECONDS = 10
_BUSY_STATUSES = (429, 500, 502, 503, 504, 529)


class CallLimits(NamedTuple):
    seconds: float  # for the whole call, with its retries
    reply_bytes: int
    retries: int = 0  # made only when the server says that it is busy


class ErrorStatus(Unavailable):
    """The server answered with an error status. `text` is its own explanation: redact it before showing it."""

    def __init__(self, server: str, reply: HttpReply) -> None:
        super().__init__(f"{server} answered with HTTP {reply.status}.")
        self.status = reply.status
        self.text = reply.body.decode(errors="replace")


class ModelClient:
    def __init__(self, url: str, name: str, key: str | None) -> None:
        """`url` is the part before `/chat/completions`. Only `key` is sent: a stray OPENAI_API_KEY is never billed."""
        # The server may be our own proxy, which must neither add to these requests nor learn from them.
        headers = {"X-Toldonce": "off"}
        if key := (key or "").strip():
            headers["Authorization"] = f"Bearer {key}"
        self._http = HttpClient(url, name, headers, connect_seconds=_CONNECT_SECONDS)

    def call(self, path: str, body: Mapping[str, Any] | None, limits: CallLimits) -> dict[str, Any]:
        """Post `body`, or get the path if there is none, and return the reply's JSON object.

        Raises `ErrorStatus` for an error from the server, and `Unavailable` for every other failure.
        """
        reply = self._send(path, body, limits)
        if not reply.is_success:
            raise ErrorStatus(self._http.name, reply)
        try:
            answer = json.loads(reply.body)
        except (ValueError, RecursionError):
            answer = None
        if not isinstance(answer, dict):
            raise Unavailable(f"{self._http.name} did not answer with JSON. Is it an OpenAI-compatible server?")
        return answer

    def close(self) -> None:
        self._http.close()

    def _send(self, path: str, body: Mapping[str, Any] | None, limits: CallLimits) -> HttpReply:
        method, content = ("GET", None) if body is None else ("POST", json.dumps(body))
        deadline = time.monotonic() + limits.seconds
        reply = self._http.request(method, path, content, seconds=limits.seconds, most_bytes=limits.reply_bytes)
        for usual_pause in RETRY_PAUSES[: limits.retries]:
            asked_pause = reply.headers.get("retry-after", "")
            pause = min(float(asked_pause), _LONGEST_PAUSE) if asked_pause.isdecimal() else usual_pause
            seconds_left = deadline - time.monotonic() - pause
            if reply.status not in _BUSY_STATUSES or seconds_left <= 0:
                break
            time.sleep(pause)
            reply = self._http.request(method, path, content, seconds=seconds_left, most_bytes=limits.reply_bytes)
        return reply
