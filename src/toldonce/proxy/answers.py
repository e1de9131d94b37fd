"""A copy of an answer, read back into the messages that the client will resend. Only whole answers count."""

import json
from typing import Any, NamedTuple

Json = dict[str, Any]


class Answer(NamedTuple):
    messages: list[Json]
    id: str | None = None  # if a later request may name it in place of the history


def events_in(stream: bytes) -> list[Json]:
    """The JSON objects of a server-sent event stream."""
    found = []
    for block in stream.replace(b"\r\n", b"\n").split(b"\n\n")[:-1]:
        data = b"\n".join(line[5:] for line in block.split(b"\n") if line.startswith(b"data:")).strip()
        if data.startswith(b"{"):
            found.append(json.loads(data))
    return found


def chat(body: Json) -> Answer:
    return Answer([choice["message"] | {"role": "assistant"} for choice in body["choices"][:1]])


def chat_stream(events: list[Json]) -> Answer | None:
    choices = [choice for event in events for choice in event.get("choices") or [] if not choice.get("index")]
    if not any(choice.get("finish_reason") for choice in choices):
        return None
    deltas = [choice.get("delta") or {} for choice in choices]
    text = "".join(delta["content"] for delta in deltas if isinstance(delta.get("content"), str))
    calls = {call["id"]: call for delta in deltas for call in delta.get("tool_calls") or [] if call.get("id")}
    return Answer([{"role": "assistant", "content": text, "tool_calls": list(calls.values())}])


def response(body: Json) -> Answer:
    return Answer(body["output"], body.get("id"))


def response_stream(events: list[Json]) -> Answer | None:
    ends = (event for event in events if event.get("type") in ("response.completed", "response.incomplete"))
    return next((response(event["response"]) for event in ends), None)


def message(body: Json) -> Answer:
    return Answer([{"role": "assistant", "content": body["content"]}])


def message_stream(events: list[Json]) -> Answer | None:
    blocks: dict[int, Json] = {}
    for event in events:
        if event.get("type") == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif event.get("type") == "content_block_delta" and "text" in event["delta"]:
            block = blocks[event["index"]]
            block["text"] = block.get("text", "") + event["delta"]["text"]
        elif event.get("type") == "message_stop":
            return message({"content": list(blocks.values())})
    return None
