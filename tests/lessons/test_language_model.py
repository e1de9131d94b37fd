import json
from contextlib import closing

import pytest

from tests.lessons.history import CORRECTION, correct, entries
from tests.scripted import Scripted
from tests.support import Agent

GIST = "The user wanted packages installed with uv."
ANSWER = f"<think>{{hm}}</think>```json\n{json.dumps({'gist': GIST, 'when': ['set up the virtual environment']})}\n```"


@pytest.fixture
def endpoint(runtime, project, home):
    def answer(http, _):
        http.whole({"choices": [{"message": {"content": server.answer}}]}, server.status)

    with closing(Scripted()) as server:
        server.handle, server.answer, server.status = answer, ANSWER, 200
        correct(runtime, project)
        (home / "config.toml").write_text(f'[llm]\nurl = "{server.url}/v1"\nmodel = "small"\ndaily_calls = 3\n')
        yield server


def test_it_words_a_gist_and_proposes_cues_with_no_stray_key(runtime, project, memory, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-something-else")
    memory.call("sleep", llm=False)
    assert endpoint.received == []

    memory.call("sleep"), memory.call("sleep")

    assert [(request.path, request.headers.get("authorization")) for request in endpoint.received] == [
        ("/v1/chat/completions", None)
    ]
    reply = Agent(runtime, project).prompt("set up a virtual environment")
    assert CORRECTION in reply and GIST in reply


def test_a_rewrite_keeps_the_history(runtime, memory, endpoint, monkeypatch):
    monkeypatch.setenv("TOLDONCE_LLM_KEY", "own")
    memory.call("sleep")
    endpoint.answer = json.dumps({"gist": "The user preferred uv to pip."})
    memory.call("sleep", rewrite=True)

    history = [version.content.text for version in runtime.store.entries.history(entries(runtime, "lesson")[0].id)]
    assert [(GIST in text, "preferred" in text) for text in history] == [(False, False), (True, False), (False, True)]
    assert endpoint.received[0].headers["authorization"] == "Bearer own"


@pytest.mark.parametrize(
    ("status", "answer"),
    [(200, "Please log in."), (200, '{"gist": ["x"]}'), (200, None), (401, ANSWER), (200, "a" * 1_100_000)],
    ids=["prose", "wrong shape", "nothing", "refused", "too large"],
)
def test_a_bad_answer_leaves_the_work_for_the_next_sleep(runtime, memory, endpoint, status, answer):
    endpoint.status, endpoint.answer = status, answer
    output = memory.call("sleep").render()
    assert "no usable answer" in output or "HTTP 401" in output or "more than 1,000,000 bytes" in output
    assert entries(runtime, "lesson")[0].version == 1

    endpoint.status, endpoint.answer = 200, ANSWER
    memory.call("sleep")
    assert GIST in entries(runtime, "lesson")[0].text


def test_the_daily_cap_holds(memory, endpoint):
    slept = [memory.call("sleep", rewrite=True) for _ in range(4)]

    assert len(endpoint.received) == 3
    assert "daily_calls" in slept[-1].problems[0]
