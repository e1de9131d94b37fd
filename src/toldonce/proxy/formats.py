"""The three API formats: where a request's messages are, where our text goes, and how an answer is read.

Nothing else in a request's body is touched.
"""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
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


class Addition(NamedTuple):
    text: str
    as_block: bool  # also where the content is a string, which a client may send in place of the block it sent before


@dataclass(frozen=True)
class Changes:
    """All that the proxy does to a request."""

    briefing: Addition | None = None  # for the system prompt
    after_message: Mapping[int, Addition] = field(default_factory=dict)  # by position
    dropped: tuple[str, ...] = ()  # the signatures of the thinking blocks to leave out


@dataclass(frozen=True, kw_only=True)
class ApiFormat:
    route: re.Pattern[str]
    takes_blocks: bool = False  # whether every server of this API takes a list in place of a string
    messages_key: str
    system_key: str | None  # None where the system prompt is a message
    text_type: str
    read_whole: Callable[[Json], ModelAnswer]
    read_stream: Callable[[list[Json]], ModelAnswer | None]  # None for a stream that broke off


def format_of(path: str) -> ApiFormat | None:
    return next((api for api in _FORMATS if api.route.search(path)), None)


def counted_format(path: str) -> ApiFormat | None:
    """Return the format of the request whose tokens this path counts."""
    match = re.fullmatch(r"(.*)/(?:count_tokens|input_tokens)/?", path)
    return format_of(match[1]) if match else None


def polled_id(path: str) -> str | None:
    """Return the id of the background response that a GET of this path asks for."""
    match = re.search(r"/responses/([^/]+)/?$", path)
    return match and match[1]


class ChatRequest:
    """The body of one request."""

    def __init__(self, api: ApiFormat, body: Json, messages: list[Json]) -> None:
        self.api = api
        self.body = body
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
        previous: str | None = self.body.get("previous_response_id")
        return previous or self.conversation_id

    @property
    def conversation_id(self) -> str | None:
        conversation = self.body.get("conversation")
        return conversation.get("id") if isinstance(conversation, dict) else conversation

    @property
    def last_position(self) -> int:
        """That of the last message, leaving aside the instructions that some apps put after it."""
        return max((at for at, message in enumerate(self.messages) if not is_system(message)), default=0)

    @property
    def system_prompt(self) -> str:
        if self.api.system_key:
            return text_of(self.body.get(self.api.system_key))
        return "\n".join(text_of(message.get("content")) for message in self.messages if is_system(message))

    def wants_block(self, position: int) -> bool:
        return self.api.takes_blocks or isinstance(self.messages[position].get("content"), list)

    def changed(self, changes: Changes) -> bytes | None:
        """Return the body with the changes, or None if there are none."""
        if changes == Changes():
            return None
        body, messages, briefing = dict(self.body), list(self.messages), changes.briefing
        for position, addition in changes.after_message.items():
            messages[position] = self._appended(messages[position], "content", addition)
        if changes.dropped:
            messages = list(filter(None, (_without_thinking(message, changes.dropped) for message in messages)))
        if briefing and self.api.system_key:
            body = self._appended(body, self.api.system_key, briefing)
        elif briefing and is_system(messages[0]):
            messages[0] = self._appended(messages[0], "content", briefing)
        elif briefing:
            messages.insert(0, {"role": "system", "content": briefing.text})
        key = self.api.messages_key
        is_bare = isinstance(body[key], str) and isinstance(messages[0]["content"], str)
        body[key] = messages[0]["content"] if is_bare else messages
        # Half a surrogate pair goes back as the escape that it came as.
        return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")

    def _appended(self, holder: Json, key: str, addition: Addition) -> Json:
        content, text = holder.get(key), addition.text
        if addition.as_block and not isinstance(content, list):
            content = [{"type": self.api.text_type, "text": content}] if content else []
        if isinstance(content, list):
            return holder | {key: [*content, {"type": self.api.text_type, "text": text}]}
        return holder | {key: content + "\n\n" + text if content else text}


def _without_thinking(message: Json, signatures: tuple[str, ...]) -> Json | None:
    if not signatures_in(message):
        return message
    content = [block for block in message["content"] if _signature_of(block) not in signatures]
    return message | {"content": content} if content else None


def signatures_in(message: Json) -> list[str]:
    content = message.get("content")
    return list(filter(None, map(_signature_of, content))) if isinstance(content, list) else []


def _signature_of(block: object) -> str | None:
    if not isinstance(block, dict) or block.get("type") not in ("thinking", "redacted_thinking"):
        return None
    signature = block.get("signature") or block.get("data")
    return signature if isinstance(signature, str) else None


def is_anchor(message: Json) -> bool:
    """Return whether it holds signed or encrypted thinking, or a cache breakpoint: all before those must stay."""
    content = message.get("content")
    parts = [message, *(part for part in (content if isinstance(content, list) else ()) if isinstance(part, dict))]
    marks = ("cache_control", "encrypted_content", "thinking_blocks", "reasoning_details")
    return bool(signatures_in(message)) or any(part.get(mark) for part in parts for mark in marks)


def is_system(message: Json) -> bool:
    return message.get("role") in _SYSTEM_ROLES


def stable_parts(message: Json) -> list[Any]:
    """Return what stays the same when a client resends a message, or an empty list if nothing does.

    A client may move cache breakpoints, drop the model's thinking or prune tool results.
    """
    role, content = message.get("role"), message.get("content")
    parts = [*(message.get("tool_calls") or ()), *(content if isinstance(content, list) else ()), message]
    call_ids = [call_id for part in parts if isinstance(part, dict) and (call_id := _call_id(part))]
    text = "" if role == "tool" else text_of(content).rpartition("</think>")[2].strip()
    return [role, text, call_ids] if text or call_ids or role == "user" else []


def _call_id(part: Json) -> Any:
    if part.get("type") == "tool_use" or "function" in part:
        return part.get("id")
    return part.get("call_id") or part.get("tool_call_id") or part.get("tool_use_id")


def text_of(content: Any) -> str:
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
        elif event.get("type") == "content_block_delta" and "signature" in event["delta"]:
            blocks[event["index"]]["signature"] = event["delta"]["signature"]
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
        takes_blocks=True,
        messages_key="messages",
        system_key="system",
        text_type="text",
        read_whole=_read_message,
        read_stream=_read_message_stream,
    ),
)
