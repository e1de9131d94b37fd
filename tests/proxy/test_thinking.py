"""The Anthropic SDK against an upstream that binds each thinking block to all before it, as Claude does."""

import hashlib
import json
import threading
from itertools import pairwise

import anthropic
import pytest

from tests.proxy.running import ABOUT_COMMITS, ABOUT_UV, user
from tests.scripted import Call, _messages
from toldonce import Memory
from toldonce.proxy import insertion, memory_worker


def blocks(content):
    """A string stands for one text block, and cache breakpoints do not count."""
    content = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [{key: value for key, value in block.items() if key != "cache_control"} for block in content]


def prefix(body, position=None):
    messages = [[message["role"], blocks(message["content"])] for message in body["messages"][:position]]
    return [blocks(body.get("system", [])), *messages]


def signature(body, position=None):
    return hashlib.sha256(json.dumps(prefix(body, position), sort_keys=True).encode()).hexdigest()


def thinking_in(body):
    found = ((at, block) for at, message in enumerate(body["messages"]) for block in blocks(message["content"]))
    return [(at, block["signature"]) for at, block in found if block["type"] == "thinking"]


class Chat:
    def __init__(self, proxy, upstream, streams):
        self.proxy, self.upstream, self.streams = proxy, upstream, streams
        self.history, self.options = [], {}
        upstream.handle = self._answer

    def client(self, url=None):
        return anthropic.Anthropic(base_url=url or self.proxy.url, api_key="key", max_retries=0)

    def say(self, content, url=None):
        given = {"model": "m", "max_tokens": 50, "system": "Be brief.", "messages": [*self.history, user(content)]}
        messages = self.client(url).messages
        if self.streams:
            with messages.stream(**given, **self.options) as stream:
                answer = stream.get_final_message()
        else:
            answer = messages.create(**given, **self.options)
        self.history += [user(content), {"role": "assistant", "content": answer.content}]
        return self.upstream.last.raw.decode()

    def is_append_only(self):
        sent = [prefix(request.body) for request in self.upstream.received]
        return all(later[: len(earlier)] == earlier for earlier, later in pairwise(sent))

    def _answer(self, http, received):
        body = received.body
        if any(signed != signature(body, at) for at, signed in thinking_in(body)):
            return http.whole({"type": "error", "error": {"message": "bound to a different conversation"}}, 400)
        if received.path.endswith("count_tokens"):
            return http.whole({"input_tokens": len(thinking_in(body))})
        whole, events = _messages(self.upstream.say(body), len(self.upstream.received))
        thought = {"type": "thinking", "thinking": "Hmm.", "signature": signature(body)}
        if not body.get("stream"):
            return http.whole(whole | {"content": [thought, *whole["content"]]})
        signed = {"type": "signature_delta", "signature": thought["signature"]}
        thinking = [
            {"type": "content_block_start", "index": 0, "content_block": thought | {"signature": ""}},
            {"type": "content_block_delta", "index": 0, "delta": signed},
            {"type": "content_block_stop", "index": 0},
        ]
        http.open_stream()
        for event in [events[0], *thinking, *(e | {"index": 1} if "index" in e else e for e in events[1:])]:
            http.chunk(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        return http.chunk(b"")


@pytest.fixture
def chat(proxy, upstream):
    return Chat(proxy, upstream, streams=False)


def test_the_upstream_refuses_a_changed_prefix(chat, upstream):
    chat.say(ABOUT_UV)
    with pytest.raises(anthropic.BadRequestError, match="different conversation"):
        chat.say("go on", upstream.url)


def test_nothing_earlier_changes_whatever_happens_to_memory(chat, proxy, memory):
    marked = [{"type": "text", "text": ABOUT_UV, "cache_control": {"type": "ephemeral"}}]
    assert "[british-spelling]" in chat.say(marked)
    chat.history[0] = user(ABOUT_UV)  # the client moves its cache breakpoint on
    chat.say("go on")
    proxy.restart()
    memory.remember(kind="observation", name="unrelated", text="The office plant is a fig.")
    memory.purge(name="unrelated", yes=True)
    chat.say("more")
    memory.pause()
    assert "[short-subjects]" not in chat.say(ABOUT_COMMITS)
    memory.resume()
    counted = chat.client().messages.count_tokens(model="m", system="Be brief.", messages=chat.history)
    assert counted.input_tokens == 4
    assert "[short-subjects]" in chat.say(f"{ABOUT_COMMITS} too")
    assert chat.is_append_only()


@pytest.mark.parametrize("trouble", ["slow", pytest.param("broken", marks=pytest.mark.faults("adding to a request"))])
def test_a_lookup_in_trouble_leaves_the_history_as_it_was(chat, proxy, monkeypatch, trouble):
    chat.say(ABOUT_UV)
    released = threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(memory_worker, "LOOKUP_SECONDS", 0.3)
        patch.setattr(insertion, "facts_for", lambda *_: released.wait(20) and "Late" if trouble == "slow" else 1 / 0)
        chat.say(ABOUT_COMMITS)
        released.set()
        proxy.restart()
    assert "Late" not in chat.say("go on")
    assert chat.is_append_only()


def test_a_chat_begun_without_the_proxy_is_briefed_at_its_next_prompt(chat, upstream):
    upstream.say = lambda body: Call("ls", {}) if len(upstream.received) == 1 else f"Done {len(upstream.received)}."
    chat.say(ABOUT_UV, upstream.url)
    assert "toldonce" not in chat.say([{"type": "tool_result", "tool_use_id": "toolu_1", "content": "a.py"}])
    chat.say("go on")
    assert chat.say("more").count("[british-spelling]") == 1
    assert chat.is_append_only()


@pytest.mark.parametrize("streams", [False, True])
def test_after_a_purge_only_the_thinking_made_under_the_entry_goes(proxy, upstream, memory, streams):
    chat = Chat(proxy, upstream, streams)
    for prompt in ("hello", ABOUT_UV, "go on"):
        chat.say(prompt)
    proxy.restart()
    memory.purge(name="uv-not-pip", alone=True, yes=True)
    assert "never pip" not in chat.say("more") + chat.say("and more")
    assert [at for at, _ in thinking_in(upstream.last.body)] == [1, 7]


def test_a_chat_goes_on_after_its_user_is_erased(chat, proxy, home):
    chat.options = {"metadata": {"user_id": "ann"}}
    with Memory(home, user="ann") as ann:
        ann.remember(kind="rule", text="Never serve zebrafish.", pinned=True)
        assert "zebrafish" in chat.say("My quokka is ill")
        proxy.restart()
        ann.erase_user(yes=True)
        assert "zebrafish" not in chat.say("go on")
        proxy.restart()
        assert [turn.text for turn in ann.export_user().turns] == ["go on", "Answer number 2."]
