"""The three request formats: where their messages are, and where our text goes. Nothing else in a body is touched."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from toldonce.proxy import answers
from toldonce.proxy.answers import Answer, Json


@dataclass(frozen=True)
class RequestFormat:
    route: re.Pattern[str]
    messages_key: str
    system_key: str | None  # None where the system prompt is a message
    text_type: str
    whole: Callable[[Json], Answer]
    streamed: Callable[[list[Json]], Answer | None]


_DIALECTS = (
    RequestFormat(re.compile(r"/chat/completions/?$"), "messages", None, "text", answers.chat, answers.chat_stream),
    RequestFormat(
        re.compile(r"/responses/?$"), "input", "instructions", "input_text", answers.response, answers.response_stream
    ),
    RequestFormat(
        re.compile(r"(^|/v1)/messages/?$"), "messages", "system", "text", answers.message, answers.message_stream
    ),
)
_SYSTEM_ROLES = ("system", "developer")


def dialect_of(path: str) -> RequestFormat | None:
    return next((dialect for dialect in _DIALECTS if dialect.route.search(path)), None)


class Chat:
    """The body of one request."""

    def __init__(self, dialect: RequestFormat, body: Json, messages: list[Json]) -> None:
        self.dialect = dialect
        self._body = body
        self.messages = messages

    @classmethod
    def read(cls, dialect: RequestFormat, raw: bytes) -> Self | None:
        """None unless it is a request with messages."""
        try:
            body = json.loads(raw)
            given = body[dialect.messages_key]
        except (ValueError, LookupError, TypeError, RecursionError):
            return None
        messages = (
            [{"role": "user", "content": given}]
            if isinstance(given, str) and dialect.messages_key == "input"
            else given
        )
        is_sound = isinstance(messages, list) and messages and all(isinstance(each, dict) for each in messages)
        return cls(dialect, body, messages) if is_sound else None

    @property
    def anchor(self) -> str | None:
        """The server's name for the earlier messages, when it keeps them itself."""
        previous: str | None = self._body.get("previous_response_id")
        return previous or self.conversation

    @property
    def conversation(self) -> str | None:
        given = self._body.get("conversation")
        return given.get("id") if isinstance(given, dict) else given

    @property
    def system(self) -> str:
        if self.dialect.system_key:
            return text_of(self._body.get(self.dialect.system_key))
        return "\n".join(text_of(message.get("content")) for message in self.messages if is_system(message))

    def with_memory(self, briefing: str, beside: Mapping[int, str]) -> bytes:
        """The body with the briefing in its system prompt, and a text after each message at these positions."""
        body, messages = dict(self._body), list(self.messages)
        for position, text in beside.items():
            messages[position] = self._extended(messages[position], "content", text)
        if briefing and self.dialect.system_key:
            body = self._extended(body, self.dialect.system_key, briefing)
        elif briefing and is_system(messages[0]):
            messages[0] = self._extended(messages[0], "content", briefing)
        elif briefing:
            messages.insert(0, {"role": "system", "content": briefing})
        key = self.dialect.messages_key
        body[key] = messages[0]["content"] if isinstance(body[key], str) else messages
        # Half a surrogate pair goes back as the escape that it came as.
        return json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode(
            errors="backslashreplace"
        )

    def _extended(self, holder: Json, key: str, text: str) -> Json:
        content = holder.get(key)
        if isinstance(content, list):
            return holder | {key: [*content, {"type": self.dialect.text_type, "text": text}]}
        return holder | {key: content + "\n\n" + text if content else text}


def is_system(message: Json) -> bool:
    return message.get("role") in _SYSTEM_ROLES


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if isinstance(part, dict) and part.get("text"))
    return content if isinstance(content, str) else ""


def gist(message: Json) -> list[Any]:
    """What stays the same when a client resends a message: it may move cache marks, drop thoughts or prune results."""
    content = message.get("content")
    parts = [*(message.get("tool_calls") or ()), *(content if isinstance(content, list) else ()), message]
    calls = [call for part in parts if isinstance(part, dict) and (call := _call_id(part))]
    text = "" if message.get("role") == "tool" else text_of(content).rpartition("</think>")[2].strip()
    return [message.get("role"), text, calls] if text or calls or message.get("role") == "user" else []


def _call_id(part: Json) -> Any:
    if part.get("type") == "tool_use" or "function" in part:
        return part.get("id")
    return part.get("call_id") or part.get("tool_call_id") or part.get("tool_use_id")
