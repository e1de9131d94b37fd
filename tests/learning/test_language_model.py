import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.learning.history import CORRECTION, correct, entries
from tests.support import Agent

GIST = "The user wanted packages installed with uv."
ANSWER = f"<think>{{hm}}</think>```json\n{json.dumps({'gist': GIST, 'when': ['set up the virtual environment']})}\n```"


@pytest.fixture
def endpoint(runtime, project, home):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.requests.append((self.path, self.headers["Authorization"]))
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": server.answer}}]}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answer, server.status = [], ANSWER, 200
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        correct(runtime, project)
        settings = f'[llm]\nurl = "http://127.0.0.1:{server.server_port}/v1"\nmodel = "small"\ndaily_calls = 3\n'
        (home / "config.toml").write_text(settings)
        yield server
        server.shutdown()


def test_it_words_a_gist_and_proposes_cues_with_no_stray_key(runtime, project, memory, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-something-else")
    memory.call("sleep", llm=False)
    assert endpoint.requests == []

    memory.call("sleep"), memory.call("sleep")

    assert endpoint.requests == [("/v1/chat/completions", None)]
    heard = Agent(runtime, project).prompt("set up a virtual environment")
    assert CORRECTION in heard and GIST in heard


def test_a_rewrite_keeps_the_history(runtime, memory, endpoint, monkeypatch):
    monkeypatch.setenv("TOLDONCE_LLM_KEY", "own")
    memory.call("sleep")
    endpoint.answer = json.dumps({"gist": "The user preferred uv to pip."})
    memory.call("sleep", rewrite=True)

    history = [each.content.text for each in runtime.store.entries.history(entries(runtime, "lesson")[0].id)]
    assert [(GIST in text, "preferred" in text) for text in history] == [(False, False), (True, False), (False, True)]
    assert endpoint.requests[0][1] == "Bearer own"


@pytest.mark.parametrize(
    ("status", "answer"),
    [(200, "Please log in."), (200, '{"gist": ["x"]}'), (200, None), (401, ANSWER), (200, "a" * 1_100_000)],
    ids=["prose", "wrong shape", "nothing", "refused", "too large"],
)
def test_a_bad_answer_leaves_the_work_for_the_next_sleep(runtime, memory, endpoint, status, answer):
    endpoint.status, endpoint.answer = status, answer
    said = memory.call("sleep").render()
    assert "no usable answer" in said or "HTTP 401" in said or "more than 1,000,000 bytes" in said
    assert entries(runtime, "lesson")[0].version == 1

    endpoint.status, endpoint.answer = 200, ANSWER
    memory.call("sleep")
    assert GIST in entries(runtime, "lesson")[0].text


def test_the_daily_cap_holds(memory, endpoint):
    slept = [memory.call("sleep", rewrite=True) for _ in range(4)]

    assert len(endpoint.requests) == 3
    assert "daily_calls" in slept[-1].problems[0]
