"""Reading the copy of an answer."""

import gzip
import json

import httpx2
import pytest

from toldonce.proxy import formats

COMPLETIONS = formats.format_of("/v1/chat/completions")
STREAM = {"content-type": "text/event-stream; charset=utf-8"}


def text_in(raw, headers=STREAM):
    answer = formats.read_answer(COMPLETIONS, httpx2.Headers(headers), raw)
    return answer and answer.messages[0]["content"]


def event(text, finish=None):
    chunk = {"choices": [{"delta": {"content": text}, "finish_reason": finish}]}
    return f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n".encode()


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_stream_is_read_with_any_line_ending(line_end):
    stream = b": ping\n\n" + event("Grüß\u2028") + event("dich", "stop") + b"data: [DONE]\n\n"
    assert text_in(stream.replace(b"\n", line_end)) == "Grüß\u2028dich"


def test_one_event_may_hold_a_long_answer():
    assert text_in(event("a" * 2_000_000, "stop")) == "a" * 2_000_000


def test_a_stream_that_broke_off_is_no_answer():
    assert text_in(event("Half") + event("way", "stop")[:-5]) is None


@pytest.mark.parametrize("message", [{"content": [{"text": 5}]}, {"content": "Hi", "tool_calls": 5}, "Hi"])
def test_a_malformed_answer_is_no_answer(message):
    assert text_in(json.dumps({"choices": [{"message": message}]}).encode(), {}) is None


def test_the_size_limit_holds_for_a_compressed_answer(monkeypatch):
    packed, headers = gzip.compress(event("a" * 5000, "stop")), STREAM | {"content-encoding": "gzip"}
    assert text_in(packed, headers) == "a" * 5000
    monkeypatch.setattr(formats, "MOST_BYTES_READ", 1000)
    assert text_in(packed, headers) is None
