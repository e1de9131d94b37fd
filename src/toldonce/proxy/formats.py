"""The three API formats: where a request's messages are, where our text goes, and how an answer is read.

Nothing else in a request's body is touched.
"""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import httpx2

from toldonce.errors import Unavailable
from toldonce.net.http import read_body

# A larger request or answer still passes, but memory does not look at it.
MOST_BYTES_READ = 64 * 1024 * 1024
_SYSTEM_ROLES = ("system", "developer")
Json = dict[str, Any]


class ModelAnswer(NamedTuple):
    messages: list[Json]  # as the client will resend them
    id: str | None = None  # if a later request may name it in place of the history
    is_pending: bool = False  # the upstream is still at work, and the client can fetch the answer by its id


@dataclass(frozen=True, kw_only=True)
class ApiFormat:
    route: re.Pattern[str]
    messages_key: str
    system_key: str | None  # None where the system prompt is a message
    text_type: str
    read_whole: Callable[[Json], ModelAnswer]
    read_stream: Callable[[list[Json]], ModelAnswer | None]  # None for a stream that broke off


def format_of(path: str) -> ApiFormat | None:
    return next((api for api in _FORMATS if api.route.search(path)), None)


def polled_id(path: str) -> str | None:
    """Return the id of the background response that a GET of this path asks for."""
    match = re.search(r"/responses/([^/]+)/?$", path)
    return match and match[1]


class ChatRequest:
    """The body of one request."""

    def __init__(self, api: ApiFormat, body: Json, messages: list[Json]) -> None:
        self.api = api
        self._body = body
        self.messages = messages

    @classmethod
    def parse(cls, api: ApiFormat, raw: bytes) -> Self | None:
        """Return the request, or None if it has no messages or the fields that we read are malformed."""
        try:
            body = json.loads(raw, parse_float=_finite, parse_constant=_finite)
            messages = body[api.messages_key]
        except (ValueError, LookupError, TypeError, RecursionError):
            return None
        if isinstance(messages, str) and api.messages_key == "input":
            messages = [{"role": "user", "content": messages}]
        if not (isinstance(messages, list) and messages and all(map(_is_message, messages))):
            return None
        return cls(api, body, messages) if _is_content(body.get(api.system_key)) else None

    @property
    def history_id(self) -> str | None:
        """The server's id for the earlier messages, when it keeps them itself."""
        previous: str | None = self._body.get("previous_response_id")
        return previous or self.conversation_id

    @property
    def conversation_id(self) -> str | None:
        conversation = self._body.get("conversation")
        return conversation.get("id") if isinstance(conversation, dict) else conversation

    @property
    def last_position(self) -> int:
        """That of the last message, leaving aside the instructions that some apps put after it."""
        return max((at for at, message in enumerate(self.messages) if not is_system(message)), default=0)

    @property
    def system_prompt(self) -> str:
        if self.api.system_key:
            return _text_of(self._body.get(self.api.system_key))
        return "\n".join(_text_of(message.get("content")) for message in self.messages if is_system(message))

    def with_additions(self, briefing: str, after_message: Mapping[int, str]) -> bytes:
        """Return the body with the briefing in its system prompt, and a text after the message at each position."""
        body, messages = dict(self._body), list(self.messages)
        for position, text in after_message.items():
            messages[position] = self._appended(messages[position], "content", text)
        if briefing and self.api.system_key:
            body = self._appended(body, self.api.system_key, briefing)
        elif briefing and is_system(messages[0]):
            messages[0] = self._appended(messages[0], "content", briefing)
        elif briefing:
            messages.insert(0, {"role": "system", "content": briefing})
        key = self.api.messages_key
        body[key] = messages[0]["content"] if isinstance(body[key], str) else messages
        # Half a surrogate pair goes back as the escape that it came as.
        return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")

    def _appended(self, holder: Json, key: str, text: str) -> Json:
        content = holder.get(key)
        if isinstance(content, list):
            return holder | {key: [*content, {"type": self.api.text_type, "text": text}]}
        return holder | {key: content + "\n\n" + text if content else text}


def is_system(message: Json) -> bool:
    return message.get("role") in _SYSTEM_ROLES


def stable_parts(message: Json) -> list[Any]:
    """Return what stays the same when a client resends a message, or an empty list if nothing does.

    A client may move cache breakpoints, drop the model's thinking or prune tool results.
    """
    role, content = message.get("role"), message.get("content")
    parts = [*(message.get("tool_calls") or ()), *(content if isinstance(content, list) else ()), message]
    call_ids = [call_id for part in parts if isinstance(part, dict) and (call_id := _call_id(part))]
    text = "" if role == "tool" else _text_of(content).rpartition("</think>")[2].strip()
    return [role, text, call_ids] if text or call_ids or role == "user" else []


def _call_id(part: Json) -> Any:
    if part.get("type") == "tool_use" or "function" in part:
        return part.get("id")
    return part.get("call_id") or part.get("tool_call_id") or part.get("tool_use_id")


def _text_of(content: Any) -> str:
    if not isinstance(content, list):
        return content or ""
    texts = [part.get("text") for part in content if isinstance(part, dict)]
    return "\n".join(text for text in texts if text)


def _is_message(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    return _is_content(value.get("content")) and isinstance(value.get("tool_calls"), list | None)


def _is_content(value: object) -> bool:
    if isinstance(value, list):
        return all(isinstance(part.get("text"), str | None) for part in value if isinstance(part, dict))
    return isinstance(value, str | None)


def _finite(number: str) -> float:
    """Refuse what Python reads but could not write back as JSON, such as NaN and 1e999."""
    if not math.isfinite(value := float(number)):
        raise ValueError(number)
    return value


def read_answer(api: ApiFormat, headers: httpx2.Headers, raw: bytes) -> ModelAnswer | None:
    """Return the answer in a copy of a response, or None if it is incomplete or unreadable.

    Nothing is lost then: the answer is recorded when the client resends it.
    """
    try:
        body = read_body(httpx2.Response(200, headers=headers, content=iter([raw])), "The model", MOST_BYTES_READ)
        is_stream = "event-stream" in headers.get("content-type", "")
        answer = api.read_stream(_events_in(body)) if is_stream else api.read_whole(json.loads(body))
        is_valid = answer and isinstance(answer.messages, list) and all(map(_is_message, answer.messages))
        return answer if is_valid else None
    except (Unavailable, httpx2.HTTPError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _events_in(stream: bytes) -> list[Json]:
    """Return the JSON objects of a server-sent event stream."""
    headers = {"content-type": "text/event-stream"}
    response = httpx2.Response(200, headers=headers, content=stream, request=httpx2.Request("POST", "/"))
    # The stream is bounded as a whole, and one event may hold the entire answer.
    events = httpx2.EventSource(response, max_event_size=None)
    return [json.loads(event.data) for event in events if event.data.lstrip().startswith("{")]


def _read_completion(body: Json) -> ModelAnswer:
    return ModelAnswer([choice["message"] | {"role": "assistant"} for choice in body["choices"][:1]])


def _read_completion_stream(events: list[Json]) -> ModelAnswer | None:
    choices = [choice for event in events for choice in event.get("choices") or [] if not choice.get("index")]
    if not any(choice.get("finish_reason") for choice in choices):
        return None
    deltas = [choice.get("delta") or {} for choice in choices]
    text = "".join(delta["content"] for delta in deltas if isinstance(delta.get("content"), str))
    calls = {call["id"]: call for delta in deltas for call in delta.get("tool_calls") or [] if call.get("id")}
    return ModelAnswer([{"role": "assistant", "content": text, "tool_calls": list(calls.values())}])


def _read_response(body: Json) -> ModelAnswer:
    if body.get("status") in ("queued", "in_progress"):
        return ModelAnswer([], body["id"], is_pending=True)
    return ModelAnswer(body["output"], body.get("id"))


def _read_response_stream(events: list[Json]) -> ModelAnswer | None:
    for event in events:
        if event.get("type") in ("response.completed", "response.incomplete"):
            return _read_response(event["response"])
    # A background response goes on when its stream breaks off.
    begun = (event["response"] for event in events if event.get("type") == "response.created")
    return next((ModelAnswer([], body["id"], is_pending=True) for body in begun if body.get("background")), None)


def _read_message(body: Json) -> ModelAnswer:
    return ModelAnswer([{"role": "assistant", "content": body["content"]}])


def _read_message_stream(events: list[Json]) -> ModelAnswer | None:
    blocks: dict[int, Json] = {}
    for event in events:
        if event.get("type") == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif event.get("type") == "content_block_delta" and "text" in event["delta"]:
            block = blocks[event["index"]]
            block["text"] = block.get("text", "") + event["delta"]["text"]
        elif event.get("type") == "message_stop":
            return _read_message({"content": list(blocks.values())})
    return None


_FORMATS = (
    ApiFormat(
        route=re.compile(r"/chat/completions/?$"),
        messages_key="messages",
        system_key=None,
        text_type="text",
        read_whole=_read_completion,
        read_stream=_read_completion_stream,
    ),
    ApiFormat(
        route=re.compile(r"/responses/?$"),
        messages_key="input",
        system_key="instructions",
        text_type="input_text",
        read_whole=_read_response,
        read_stream=_read_response_stream,
    ),
    ApiFormat(
        route=re.compile(r"(^|/v1)/messages/?$"),
        messages_key="messages",
        system_key="system",
        text_type="text",
        read_whole=_read_message,
        read_stream=_read_message_stream,
    ),
)
