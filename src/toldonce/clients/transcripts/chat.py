"""Chat logs: lists of messages as the OpenAI, Anthropic and Gemini APIs take them."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from toldonce.clients.payloads import exit_codes
from toldonce.clients.transcripts.export_files import is_export
from toldonce.clients.transcripts.exports import read_export
from toldonce.clients.transcripts.reader import (
    SHAPE_ERRORS,
    Item,
    Record,
    Skipped,
    json_or_none,
    json_values,
    parse_given_time,
    parse_timestamp,
    text_parts,
    tool_call_of,
    turn_of,
)
from toldonce.clients.transcripts.withheld import Private, Withheld
from toldonce.errors import BadInput
from toldonce.model.conversation import Conversation, Role, Step, Turn
from toldonce.text.display import clip

_ROLES: dict[str, Role] = {
    "user": "human",
    "human": "human",
    "assistant": "agent",
    "model": "agent",
    "ai": "agent",
    "agent": "agent",
}
_ROLES_WITHOUT_TURNS = ("system", "developer", "tool", "function")
_SHAPE = 'A chat is {"messages": [{"role", "content"}, ...]}, or a bare list of messages.'


def read_chats(path: Path, skipped: Skipped | None = None) -> Iterator[Item]:
    """Yield each chat and then its steps, and count in `skipped` the messages that cannot be read whole.

    A file holds one chat, a list of chats, a chat on each line, or a message on each line. Or it is an app's export.
    """
    if is_export(path):
        yield from read_export(path, Counter() if skipped is None else skipped)
        return
    yield from items_of_chats(_chats(path), skipped)


def items_of_chats(chats: Iterable[tuple[str, Record]], skipped: Skipped | None = None) -> Iterator[Item]:
    """As `read_chats`, of chats that each come with their place, for a message that names a fault."""
    unnamed: Counter[str] = Counter()
    for place, chat in chats:
        messages = chat.get("messages", chat.get("contents"))
        if not isinstance(messages, list):
            raise BadInput(f"{place} has no list of `messages`. {_SHAPE}")
        for index, message in enumerate(messages):
            _check(message, f"{place}, message {index}")
        started = parse_given_time(chat.get("started"), f"{place}: started")
        name = str(chat.get("id") if chat.get("id") is not None else "").strip()
        if not (is_named := bool(name)):
            # Release 0.1.0 stored it, and purged it, under this id.
            opening = _opening(started, messages)
            unnamed[opening] += 1
            name = f"chat-{opening}" + (f"-{unnamed[opening]}" if unnamed[opening] > 1 else "")
        yield Conversation(id=name, started=started, is_named=is_named)
        yield from (step if step.at else replace(step, at=started) for step in steps_of(messages, skipped))


def steps_of(messages: Sequence[Record], skipped: Skipped | None = None) -> Iterator[Step]:
    """Yield the steps in any vendor's messages, and count in `skipped` the messages that cannot be read whole."""
    withheld = Withheld()
    for said in _said_in(messages, skipped):
        if isinstance(said, Private):
            withheld.add_private(said.text)
        elif withheld.admits(said):
            yield said


def _said_in(messages: Sequence[Record], skipped: Skipped | None) -> Iterator[Step | Private]:
    calls: dict[str, tuple[str, Any]] = {}
    for index, message in enumerate(messages):
        try:
            message = _lowered(message)
            content, at = message.get("content", message.get("parts")), parse_timestamp(message.get("timestamp"))
            content = content.get("parts", content) if isinstance(content, dict) else content
            parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
            for part in (message, *parts, *(message.get("tool_calls") or ())):
                yield from _tool_steps(part, calls, at)
            if role := _ROLES.get(_role(message)):
                speaker = str(message.get("name") or "").strip() or None
                for said in turn_of(role, content, at):
                    yield replace(said, index=index, speaker=speaker) if isinstance(said, Turn) else said
        except SHAPE_ERRORS as error:
            if skipped is not None:
                skipped[type(error).__name__] += 1


def _tool_steps(part: Record, calls: dict[str, tuple[str, Any]], at: str) -> Iterator[Step]:
    """Keep a tool call in `calls`, or yield the call whose result `part` is."""
    key = part.get("call_id") or part.get("tool_call_id") or part.get("tool_use_id") or part.get("id") or ""
    if call := part.get("functionCall") or part.get("function_call"):
        calls[call["name"]] = (call["name"], call.get("args"))
    elif part.get("type") in ("tool_use", "function_call") or "function" in part:
        call = part.get("function", part)
        calls[key] = (call["name"], json_or_none(call.get("arguments", call.get("input"))))
    elif result := part.get("functionResponse") or part.get("function_response"):
        error, output = result["response"].get("error"), result["response"].get("output", "")
        yield from _result(calls.pop(result["name"], None), str(error or output), bool(error), at)
    elif part.get("type") in ("tool_result", "function_call_output") or part.get("role") == "tool":
        output = "\n".join(text_parts(part.get("content", part.get("output"))))
        yield from _result(calls.pop(key, None), output, bool(part.get("is_error")), at)


def _result(call: tuple[str, Any] | None, output: str, is_error: bool, at: str) -> Iterator[Step]:
    if call:
        failed = is_error or any(code > 0 for code in exit_codes(output))
        yield from tool_call_of(*call, "failed" if failed else "ok", output, at)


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
    if _role(message) not in (*_ROLES, *_ROLES_WITHOUT_TURNS):
        raise BadInput(
            f"{place} has the role {clip(str(message.get('role')), 40)!r}. "
            "Use user or assistant, and give a speaker's name as `name`."
        )
    if _ROLES.get(_role(message)) == "human" and {"content", "parts"}.isdisjoint(message):
        raise BadInput(f"{place} has no `content`. {_SHAPE}")
    if not isinstance(message.get("content", message.get("parts")), str | list | dict | None):
        raise BadInput(f"{place}: `content` must be text or a list of parts.")


def _role(message: Record) -> str:
    """Return the message's role. Gemini lets the user's be left out."""
    return str(message.get("role", "user" if "parts" in message else "")).strip().lower()


def _lowered(record: Record) -> Record:
    return {key.strip().lower(): value for key, value in record.items()}


def _opening(started: str, messages: list[Record]) -> str:
    """Return a hash of a chat's start and its first two turns."""
    turns = (step.text for step in _said_in(messages[:20], None) if isinstance(step, Turn))
    return hashlib.sha256(json.dumps([started, next(turns, ""), next(turns, "")]).encode()).hexdigest()[:12]
