"""The one client for OpenAI-compatible servers: the model of `[llm]`, embedding endpoints and experiments."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple

from toldonce.errors import Unavailable
from toldonce.net.http import HttpClient, HttpReply
from toldonce.store.redact import redact
from toldonce.text.display import clip

RETRY_PAUSES = (1, 4, 15)  # seconds before each retry
_LONGEST_PAUSE = 90  # a server that asks for more is not waited for
_READ_CHARACTERS, _SHOWN_CHARACTERS = 4000, 300
_SHORTEST_SECRET_KEY = 8  # local servers take a placeholder, such as "ollama"
_CONNECT_SECONDS = 10
_BUSY_STATUSES = (429, 500, 502, 503, 504, 529)
_TOO_LARGE_STATUSES = (400, 413, 422)
_SAYS_TOO_LARGE = re.compile(rb"is too (large|long)|context (length|size)")  # llama.cpp says so with status 500


class CallLimits(NamedTuple):
    seconds: float  # for the whole call, with its retries
    reply_bytes: int
    retries: int = 0  # made only when the server says that it is busy


class ErrorStatus(Unavailable):
    """The server answered with an error status. `text` is its own explanation: redact it before showing it."""

    def __init__(self, server: str, reply: HttpReply, key: str) -> None:
        super().__init__(f"{server} answered with HTTP {reply.status}.")
        self.status = reply.status
        self.text = reply.body.decode(errors="replace")
        if len(key) >= _SHORTEST_SECRET_KEY:
            self.text = self.text.replace(key, "[REDACTED]")
        self.is_busy = _is_busy(reply)
        self.may_be_too_large = reply.status in _TOO_LARGE_STATUSES or bool(_SAYS_TOO_LARGE.search(reply.body))
        self.retry_after = _asked_pause(reply.headers)

    def explained(self) -> str:
        """Return the error with the server's own explanation, redacted and short."""
        explanation: Any = self.text
        with suppress(ValueError, RecursionError):
            explanation = json.loads(self.text)
        # OpenAI nests `message` in `error`; Ollama and TEI put a text in `error`, and FastAPI in `detail`.
        for key in ("error", "message", "detail"):
            if isinstance(explanation, dict):
                explanation = explanation.get(key) or explanation
        said = " ".join(redact(str(explanation or "")[:_READ_CHARACTERS]).split())
        parts = [str(self)]
        if said and not said.startswith("<"):  # a gateway's page says no more than its status
            parts.append(f"It says: {clip(said, _SHOWN_CHARACTERS).rstrip('.')}.")
        if self.retry_after:
            parts.append(f"It asks to wait {self.retry_after:.0f} s.")
        return " ".join(parts)


class ModelClient:
    def __init__(self, url: str, name: str, key: str | None) -> None:
        """`url` is the part before `/chat/completions`. Only `key` is sent: a stray OPENAI_API_KEY is never billed."""
        # The server may be our own proxy, which must neither add to these requests nor learn from them.
        headers = {"X-Toldonce": "off"}
        self._key = (key or "").strip()
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        self._http = HttpClient(url, name, headers, connect_seconds=_CONNECT_SECONDS)

    def call(self, path: str, body: Mapping[str, Any] | None, limits: CallLimits) -> dict[str, Any]:
        """Post `body`, or get the path if there is none, and return the reply's JSON object.

        Raises `ErrorStatus` for an error from the server, and `Unavailable` for every other failure.
        """
        reply = self._send(path, body, limits)
        if not reply.is_success:
            raise ErrorStatus(self._http.name, reply, self._key)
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
            asked_pause = _asked_pause(reply.headers)
            pause = usual_pause if asked_pause is None else asked_pause
            seconds_left = deadline - time.monotonic() - pause
            if not _is_busy(reply) or seconds_left <= 0 or pause > _LONGEST_PAUSE:
                break
            time.sleep(pause)
            reply = self._http.request(method, path, content, seconds=seconds_left, most_bytes=limits.reply_bytes)
        return reply


def _is_busy(reply: HttpReply) -> bool:
    return reply.status in _BUSY_STATUSES and not _SAYS_TOO_LARGE.search(reply.body)


def _asked_pause(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that `Retry-After` asks for, as a number or a date, or OpenAI's `retry-after-ms`."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", value := headers.get(name, "")):
            return float(value) * unit
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(mktime_tz(date) - time.time(), 0)
    return None
