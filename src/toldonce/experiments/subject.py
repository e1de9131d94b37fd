"""The model under study, behind an OpenAI-compatible endpoint."""

import os
import time
from dataclasses import dataclass
from typing import Any

import httpx2

from toldonce.errors import BadInput, Unavailable
from toldonce.experiments.dialogue import Action, Calls, Dialogue, Message
from toldonce.net.urls import is_loopback, server_root
from toldonce.store.redact import redact
from toldonce.text.display import clip

# Only a key that was set for this purpose is sent: a stray OPENAI_API_KEY must not be billed.
KEY_VARIABLE = "TOLDONCE_EXPERIMENT_KEY"
_PAUSES = (1, 4, 15)  # seconds before each retry
_BUSY = (429, 500, 502, 503, 504, 529)


@dataclass(frozen=True, kw_only=True)
class Setup:
    """All that makes two runs of an experiment comparable."""

    url: str
    model: str
    calls: Calls
    temperature: float
    max_tokens: int
    seed: int


@dataclass(frozen=True)
class Step:
    answer: Message
    action: Action
    tokens: int  # prompt and completion, as the server counts them


class Endpoint:
    def __init__(self, url: str) -> None:
        self.url = server_root(url, "--url")
        key = os.environ.get(KEY_VARIABLE, "").strip()
        self._client = httpx2.Client(
            base_url=self.url,
            # Should the address be our own proxy, it must neither add to the trials nor learn from them.
            headers={"x-toldonce": "off"} | ({"authorization": f"Bearer {key}"} if key else {}),
            timeout=httpx2.Timeout(600, connect=10),
            trust_env=not is_loopback(httpx2.URL(self.url).host),
        )
        self._length_field = "max_tokens"

    def close(self) -> None:
        self._client.close()

    def only_model(self) -> str:
        answer = self._checked(self._send("GET", "/v1/models"))
        names = [str(each.get("id")) for each in answer.get("data") or []]
        if len(names) != 1:
            raise BadInput(f"Say which model with --model. {self.url} has: {clip(', '.join(names), 600) or 'none'}.")
        return names[0]

    def step(self, setup: Setup, dialogue: Dialogue, seed: int) -> Step:
        body = dialogue.request() | {"model": setup.model, "temperature": setup.temperature, "seed": seed}
        response = self._send("POST", "/v1/chat/completions", body | {self._length_field: setup.max_tokens})
        # OpenAI's reasoning models take only the newer name, and several local servers only the older.
        if response.status_code == 400 and self._length_field == "max_tokens" and "max_completion_t" in response.text:
            self._length_field = "max_completion_tokens"
            return self.step(setup, dialogue, seed)
        answer = self._checked(response)
        try:
            message, tokens = answer["choices"][0]["message"], int((answer.get("usage") or {}).get("total_tokens", 0))
        except (LookupError, TypeError, ValueError):
            raise Unavailable(f"{self.url} did not answer with a chat completion.") from None
        return Step(message, dialogue.action_in(message), tokens)

    def _send(self, method: str, path: str, body: dict[str, Any] | None = None) -> httpx2.Response:
        try:
            response = self._client.request(method, path, json=body)
            for pause in _PAUSES:
                if response.status_code not in _BUSY:
                    break
                asked = response.headers.get("retry-after", "")
                time.sleep(min(int(asked), 60) if asked.isdecimal() else pause)
                response = self._client.request(method, path, json=body)
        except httpx2.HTTPError as error:
            raise Unavailable(f"{self.url} does not answer ({type(error).__name__}).") from None
        return response

    def _checked(self, response: httpx2.Response) -> dict[str, Any]:
        if not response.is_success:
            advice = f" Put the key in {KEY_VARIABLE}." if response.status_code in (401, 403) else ""
            if response.status_code == 400 and "tool" in response.text:
                advice = " For a model without tool calls, pass --calls json."
            said = clip(redact(response.text[:5000]), 300)
            raise Unavailable(f"{self.url} answered {response.status_code}: {said}{advice}")
        try:
            return dict(response.json())
        except (ValueError, TypeError):
            raise Unavailable(f"{self.url} did not answer with JSON. Is it an OpenAI-compatible server?") from None
