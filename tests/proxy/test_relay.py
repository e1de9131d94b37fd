"""What passes untouched, what happens when a side fails, and who may call."""

import gzip
import json
import socket
import threading
from contextlib import closing

import httpx2
import pytest

from tests.proxy.running import ABOUT_UV, user
from tests.scripted import Scripted
from tests.support import names_in
from toldonce.proxy import memory_worker, relay

CHAT = "/v1/chat/completions"
ASKING = {"model": "m", "stream": True, "messages": [user(ABOUT_UV)]}
FIRST = b'data: {"choices": [{"delta": {"content": "Half"}}]}\n\n'


def test_each_chunk_arrives_before_the_next_is_sent(proxy, upstream):
    arrived, order = threading.Event(), []

    def handle(http, received):
        http.open_stream()
        http.chunk(FIRST)
        order.append(arrived.wait(20))
        http.chunk(b": a comment\n\n")
        http.chunk(b"")

    upstream.handle = handle
    with proxy.http.stream("POST", CHAT, json=ASKING) as response:
        chunks = response.iter_raw()
        assert next(chunks) == FIRST
        arrived.set()
        assert b"".join(chunks) == b": a comment\n\n"
    assert order == [True]


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_client_that_hangs_up_cancels_upstream(proxy, upstream, recorded, has_begun):
    thinking, cut = threading.Event(), threading.Event()

    def handle(http, received):
        if has_begun:
            http.open_stream()
            http.chunk(FIRST)
        thinking.set()
        if http.rfile.read(1) == b"":
            cut.set()

    upstream.handle = handle
    body = json.dumps(ASKING)
    with socket.create_connection(("127.0.0.1", proxy.port)) as client:
        client.sendall(f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        assert thinking.wait(20)
        assert not has_begun or client.recv(100)
    assert cut.wait(20)
    assert recorded() == [[ABOUT_UV]]


def test_a_stream_that_breaks_off_does_not_look_finished(proxy, upstream):
    def handle(http, received):
        http.open_stream()
        http.chunk(FIRST)
        http.close_connection = True

    upstream.handle = handle
    with pytest.raises(httpx2.RemoteProtocolError):
        proxy.http.post(CHAT, json=ASKING)


@pytest.mark.parametrize("status", [307, 401, 429, 529])
def test_errors_and_their_headers_pass(proxy, upstream, status):
    headers = [("retry-after", "7"), ("x-ratelimit-remaining-tokens", "0"), ("location", "/elsewhere")]
    headers += [("set-cookie", "a=1"), ("set-cookie", "b=2")]
    upstream.handle = lambda http, received: http.whole(b'{"error":  "no"}', status, headers)
    for _ in range(2):
        response = httpx2.post(proxy.url + CHAT, json=ASKING)
    assert (response.status_code, response.content) == (status, b'{"error":  "no"}')
    assert response.headers.multi_items()[-5:] == headers
    assert len(response.headers.get_list("date")) == 1
    assert "cookie" not in upstream.last.headers


def test_a_compressed_answer_passes_as_it_is_and_is_still_recorded(proxy, upstream, recorded):
    packed = gzip.compress(json.dumps({"choices": [{"message": {"content": "Packed."}}]}).encode())
    upstream.handle = lambda http, received: http.whole(packed, headers=[("content-encoding", "gzip")])
    with proxy.http.stream("POST", CHAT, json=ASKING, headers={"accept-encoding": "br, gzip"}) as response:
        assert (b"".join(response.iter_raw()), response.headers["content-encoding"]) == (packed, "gzip")
    assert upstream.last.headers["accept-encoding"] == "gzip"
    assert recorded() == [[ABOUT_UV, "Packed."]]


def test_images_signatures_and_unknown_fields_pass(proxy, upstream):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    thought = {"role": "assistant", "content": [{"type": "thinking", "thinking": "é \ud83d", "signature": "c2ln"}]}
    asked = user([image, {"type": "text", "text": ABOUT_UV}]) | {"future": 1}
    body = {"messages": [user("hello"), thought, asked], "vendor": {"big": 2**70, "ratio": 1.0}}
    proxy.http.post("/v1/messages?beta=true", content=json.dumps(body), headers={"x-api-key": "k"})
    sent = upstream.last.body
    assert names_in(sent["messages"][2]["content"].pop()["text"]) == ["british-spelling", "uv-not-pip"]
    assert json.dumps(sent) == json.dumps(body)
    assert (upstream.last.path, upstream.last.headers["x-api-key"]) == ("/v1/messages?beta=true", "k")


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "/v1/models?after=a%2Fb", b""),
        ("DELETE", "/v1/files/a%2Fb", b""),
        ("POST", "/v1/messages/count_tokens", json.dumps(ASKING).encode()),
        ("POST", "/v1/threads/t/messages", json.dumps(ASKING).encode()),
        ("POST", "/v1/audio/transcriptions", bytes(range(256))),
        ("POST", CHAT, b"{not json"),
        ("POST", CHAT, b"[" * 5000),
        ("POST", CHAT, b'{"messages": []}'),
        ("POST", CHAT, b'{"messages": "text"}'),
        ("POST", CHAT, b'{"messages": [{"role": "user", "content": [{"text": 5}]}]}'),
        ("POST", CHAT, b'{"messages": [{"role": "user", "content": "Hi", "tool_calls": 5}]}'),
        ("POST", CHAT, b'{"messages": [{"role": "system", "content": {"text": "Hi"}}]}'),
        ("POST", CHAT, b'{"messages": [{"role": "user", "content": "Hi"}], "temperature": NaN}'),
        ("POST", CHAT, b'{"messages": [{"role": "user", "content": "Hi"}], "temperature": 1e999}'),
        ("POST", "/v1/messages", b'{"messages": [{"role": "user", "content": "Hi"}], "system": 5}'),
    ],
)
def test_other_routes_and_faulty_bodies_pass_byte_for_byte(proxy, upstream, method, path, body):
    upstream.handle = lambda http, received: http.whole(b"\xff\x00")
    assert proxy.http.request(method, path, content=body).content == b"\xff\x00"
    assert (upstream.last.method, upstream.last.path, upstream.last.raw) == (method, path, body)


def test_with_nothing_to_add_the_body_keeps_its_bytes(start, upstream):
    body = json.dumps(ASKING, indent=3).encode()
    start(f"{upstream.url}/gateway").http.post(CHAT, content=body)
    assert (upstream.last.path, upstream.last.raw) == (f"/gateway{CHAT}", body)


def test_a_body_too_large_to_read_still_passes(proxy, upstream, monkeypatch):
    monkeypatch.setattr(relay, "MOST_BYTES_READ", 1000)
    messages = [user(ABOUT_UV + " and more" * 100_000)]
    proxy.chat(messages)
    assert upstream.last.body["messages"] == messages


@pytest.mark.faults(r"proxy, (starting|adding to a request): Damaged")
def test_a_broken_store_stops_no_request(start, upstream, home, capsys):
    home.mkdir()
    (home / "memory.db").write_bytes(b"not a database" * 100)
    assert start(upstream.url).chat([user(ABOUT_UV)])[-1]["content"] == "Answer number 1."
    assert upstream.last.body["messages"] == [user(ABOUT_UV)]
    assert "toldonce doctor" in capsys.readouterr().err


def test_a_locked_store_delays_a_request_only_briefly(proxy, upstream, runtime, recorded, monkeypatch):
    monkeypatch.setattr(memory_worker, "LOOKUP_SECONDS", 0.3)
    with runtime.store.sessions.db.transaction():
        proxy.chat([user(ABOUT_UV)])
    assert upstream.last.body["messages"] == [user(ABOUT_UV)]
    assert recorded() == [[ABOUT_UV]]


def test_the_local_server_that_answers_is_chosen_and_chosen_again(start, upstream):
    def hang_up(http, received):
        http.close_connection = True

    with closing(Scripted()) as first:
        working, first.handle = first.handle, hang_up
        proxy = start(first.url, upstream.url)
        proxy.chat([user("hello")])
        assert upstream.last.path == CHAT

        upstream.handle = hang_up
        lost, none = (proxy.http.post(CHAT, json=ASKING) for _ in range(2))
        assert (lost.status_code, none.status_code) == (502, 502)
        assert upstream.url in lost.json()["error"]["message"]
        assert "--upstream" in none.json()["error"]["message"]

        first.handle = working
        proxy.chat([user("hello")])
        assert first.last.path == CHAT


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://page.example"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "app://other"}, 403),
        ({"host": "page.example"}, 403),
        ({"host": "127.0.0.1.page.example:80"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 403),
        ({"host": "localhost", "origin": "http://localhost"}, 403),  # a page that the upstream serves
        ({"host": "host.docker.internal:11435"}, 200),
        ({"sec-fetch-mode": "cors"}, 200),  # Node's fetch
        ({"host": "[::1]:11435"}, 200),
        ({"origin": "tauri://localhost", "sec-fetch-site": "cross-site"}, 200),
    ],
)
def test_a_web_page_cannot_use_it(start, upstream, headers, status):
    proxy = start(upstream.url, app_origins=["tauri://localhost"])
    response = proxy.http.post(CHAT, json=ASKING, headers=headers)
    assert (response.status_code, len(upstream.received)) == (status, int(status == 200))
    assert "access-control-allow-origin" not in response.headers


def test_calls_to_a_local_server_ignore_proxy_settings(start, upstream, monkeypatch):
    with closing(Scripted()) as corporate:
        monkeypatch.setenv("HTTP_PROXY", corporate.url)
        httpx2.get(f"{start(upstream.url).url}/v1/models", trust_env=False)
        assert (len(upstream.received), corporate.received) == (1, [])
