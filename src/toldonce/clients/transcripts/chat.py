"""Chat logs: lists of messages as the OpenAI, Anthropic and Gemini APIs take them."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from toldonce.clients.transcripts.reader import (
    MISSHAPEN,
    Item,
    Record,
    called,
    from_text,
    given_moment,
    json_values,
    moment,
    said,
    texts,
)
from toldonce.errors import BadInput
from toldonce.model.conversation import Conversation, Role, Step
from toldonce.text.display import clip

_ROLES: dict[str, Role] = {
    "user": "human",
    "human": "human",
    "assistant": "agent",
    "model": "agent",
    "ai": "agent",
    "agent": "agent",
}
_SILENT_ROLES = ("system", "developer", "tool", "function")
_EXITED_BADLY = re.compile(r"^(?:exit code:?|process exited with code) [1-9]", re.IGNORECASE | re.MULTILINE)
_SHAPE = 'A chat is {"messages": [{"role", "content"}, ...]}, or a bare list of messages.'


def read_chats(path: Path) -> Iterator[Item]:
    """A file holds one chat, a list of chats, a chat on each line, or a message on each line."""
    unnamed: Counter[str] = Counter()
    for place, chat in _chats(path):
        messages = chat.get("messages", chat.get("contents"))
        if not isinstance(messages, list):
            raise BadInput(f"{place} has no list of `messages`. {_SHAPE}")
        for index, message in enumerate(messages):
            _check(message, f"{place}, message {index}")
        started = given_moment(chat.get("started"), f"{place}: started")
        name = str(chat.get("id") if chat.get("id") is not None else "").strip()
        if not name:
            # Named after its opening, a log that has grown is still the same chat.
            opening = _opening(started, messages)
            unnamed[opening] += 1
            name = f"chat-{opening}" + (f"-{unnamed[opening]}" if unnamed[opening] > 1 else "")
        yield Conversation(id=name, started=started)
        yield from (step if step.at else replace(step, at=started) for step in steps_of(messages))


def steps_of(messages: Sequence[Record]) -> Iterator[Step]:
    """What is not understood is passed over."""
    calls: dict[str, tuple[str, Any]] = {}
    for index, message in enumerate(messages):
        try:
            message = _lowered(message)
            content, at = message.get("content", message.get("parts")), moment(message.get("timestamp"))
            parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
            for part in (message, *parts, *(message.get("tool_calls") or ())):
                yield from _tool_steps(part, calls, at)
            if role := _ROLES.get(_role(message)):
                speaker = str(message.get("name") or "").strip() or None
                yield from (replace(turn, index=index, speaker=speaker) for turn in said(role, content, at))
        except MISSHAPEN:
            continue


def _tool_steps(part: Record, calls: dict[str, tuple[str, Any]], at: str) -> Iterator[Step]:
    key = part.get("call_id") or part.get("tool_call_id") or part.get("tool_use_id") or part.get("id") or ""
    if call := part.get("functionCall") or part.get("function_call"):
        calls[call["name"]] = (call["name"], call.get("args"))
    elif part.get("type") in ("tool_use", "function_call") or "function" in part:
        call = part.get("function", part)
        calls[key] = (call["name"], from_text(call.get("arguments", call.get("input"))))
    elif result := part.get("functionResponse") or part.get("function_response"):
        error, output = result["response"].get("error"), result["response"].get("output", "")
        yield from _result(calls.pop(result["name"], None), str(error or output), bool(error), at)
    elif part.get("type") in ("tool_result", "function_call_output") or part.get("role") == "tool":
        output = "\n".join(texts(part.get("content", part.get("output"))))
        yield from _result(calls.pop(key, None), output, bool(part.get("is_error")), at)


def _result(call: tuple[str, Any] | None, output: str, is_error: bool, at: str) -> Iterator[Step]:
    if call:
        yield from called(*call, "failed" if is_error or _EXITED_BADLY.search(output) else "ok", output, at)


def _chats(path: Path) -> Iterator[tuple[str, Record]]:
    values = json_values(path)
    first = next(values, None)
    if first is None:
        raise BadInput(f"{path} is empty. {_SHAPE}")
    if isinstance(first[1], dict) and "role" in _lowered(first[1]):
        yield str(path), {"messages": [value for _, value in chain([first], values)]}
        return
    for place, value in chain([first], values):
        if _is_chat(value):
            yield place, _lowered(value)
        elif isinstance(value, list) and value and all(map(_is_chat, value)):
            yield from ((f"{place}, chat {number}", _lowered(chat)) for number, chat in enumerate(value, 1))
        else:
            yield place, {"messages": value}


def _is_chat(value: object) -> bool:
    return isinstance(value, dict) and not {"messages", "contents"}.isdisjoint(_lowered(value))


def _check(message: object, place: str) -> None:
    if not isinstance(message, dict):
        raise BadInput(f"{place} is not an object. {_SHAPE}")
    message = _lowered(message)
    if "role" not in message and "type" in message:  # an item of the Responses API
        return
    if _role(message) not in (*_ROLES, *_SILENT_ROLES):
        raise BadInput(
            f"{place} has the role {clip(str(message.get('role')), 40)!r}. "
            "Use user or assistant, and give a speaker's name as `name`."
        )
    if _ROLES.get(_role(message)) == "human" and {"content", "parts"}.isdisjoint(message):
        raise BadInput(f"{place} has no `content`. {_SHAPE}")
    if not isinstance(message.get("content", message.get("parts")), str | list | dict | None):
        raise BadInput(f"{place}: `content` must be text or a list of parts.")


def _role(message: Record) -> str:
    """Gemini lets the user's role be left out."""
    return str(message.get("role", "user" if "parts" in message else "")).strip().lower()


def _lowered(record: Record) -> Record:
    return {key.strip().lower(): value for key, value in record.items()}


def _opening(started: str, messages: list[Record]) -> str:
    spoken = (step.text for step in steps_of(messages[:20]) if hasattr(step, "text"))
    return hashlib.sha256(json.dumps([started, next(spoken, ""), next(spoken, "")]).encode()).hexdigest()[:12]
