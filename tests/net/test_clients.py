"""Every call to a server is bounded, and only the callers that can wait retry."""

import gzip
import subprocess
import sys
import threading
from contextlib import closing, suppress

import pytest

from tests.scripted import Scripted
from toldonce.errors import Unavailable
from toldonce.llm import configured_model
from toldonce.net import model_client
from toldonce.net.model_client import CallLimits, ErrorStatus, ModelClient
from toldonce.share import team_client
from toldonce.share.team_protocol import Joined

LIMITS = CallLimits(seconds=30, reply_bytes=1000, retries=2)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(model_client, "RETRY_PAUSES", (0, 0, 0))
    with closing(Scripted()) as scripted:
        yield scripted


@pytest.fixture
def client(server):
    with closing(ModelClient(f"{server.url}/v1", "The model", None)) as opened:
        yield opened


def answer_with(server, *statuses, headers=()):
    remaining = iter(statuses)
    body = {"choices": [{"message": {"content": '{"ok": true}'}}]}
    server.handle = lambda http, received: http.whole(body, next(remaining), headers)


def test_a_busy_server_is_asked_again(server, client):
    answer_with(server, 429, 503, 200)
    assert "choices" in client.call("/chat/completions", {"text": "\ud83d"}, LIMITS)
    assert [request.body for request in server.received] == [{"text": "\ud83d"}] * 3


@pytest.mark.parametrize(
    ("status", "headers", "requests"),
    [(503, [], 3), (400, [], 1), (307, [("location", "/elsewhere")], 1), (429, [("retry-after", "45")], 1)],
    ids=["always busy", "refused", "redirected", "busy past the deadline"],
)
def test_retries_end(server, client, status, headers, requests):
    answer_with(server, *[status] * 5, headers=headers)
    with pytest.raises(ErrorStatus, match=f"The model answered with HTTP {status}"):
        client.call("/models", None, LIMITS)
    assert len(server.received) == requests


def declares_too_much(http, received):
    http.send_response(200)
    http.send_header("content-length", 10**12)
    http.end_headers()


def streams_too_much(http, received):
    http.open_stream()
    http.chunk(b" " * 1001)


def expands_too_much(http, received):
    http.whole(gzip.compress(b" " * 100_000), headers=[("content-encoding", "gzip")])


@pytest.mark.parametrize("handle", [declares_too_much, streams_too_much, expands_too_much])
def test_a_reply_past_the_limit_is_refused_without_waiting_for_its_end(server, client, handle, monkeypatch):
    server.handle = handle
    with pytest.raises(Unavailable, match="The model sent more than 1,000 bytes"):
        client.call("/models", None, LIMITS)
    monkeypatch.setattr(team_client, "REPLY_BYTES", 1000)
    with team_client.TeamClient(server.url, "token") as team, pytest.raises(Unavailable, match="more than 1,000"):
        team.call("GET", "/v1/me", Joined)


def test_a_reply_that_trickles_ends_at_the_deadline(server, client):
    ended = threading.Event()

    def trickle(http, received):
        http.open_stream()
        with suppress(OSError):
            while not ended.wait(0.01):
                http.chunk(b" ")

    server.handle = trickle
    with pytest.raises(Unavailable, match="took too long"):
        client.call("/models", None, CallLimits(seconds=1, reply_bytes=10**6))
    ended.set()


@pytest.mark.parametrize("key", ["sesame\nopen", "sésame"])
def test_a_malformed_key_is_not_quoted(server, key):
    with pytest.raises(Unavailable) as raised, closing(ModelClient(server.url, "The model", key)) as client:
        client.call("/v1/models", None, LIMITS)
    assert ("same" in str(raised.value), server.received) == (False, [])


def test_the_address_keeps_its_query(server):
    with closing(ModelClient(f"{server.url}/v1/?api-version=1", "The model", " key\n")) as client:
        client.call("/models", None, LIMITS)
    assert server.last.path == "/v1/models?api-version=1"
    assert (server.last.headers["authorization"], server.last.headers["x-toldonce"]) == ("Bearer key", "off")


def test_the_optional_model_retries_within_one_daily_call(server, runtime, home):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(f'[llm]\nurl = "{server.url}"\nmodel = "m"\ndaily_calls = 1\n')
    answer_with(server, 503, 200)
    assert configured_model(runtime).ask("Say ok.", "material", dict) == {"ok": True}


def test_loading_the_local_model_imports_no_http_library(home):
    program = (
        "import sys, toldonce.llm, toldonce.runtime\n"
        "assert toldonce.runtime.Runtime().index.embedder.query('text').any()\n"
        "print([name for name in sys.modules if name.startswith(('httpx', 'httpcore', 'urllib3', 'starlette'))])"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
