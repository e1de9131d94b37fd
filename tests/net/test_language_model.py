"""What is taken as the optional model's answer, and what is said when its server refuses."""

from contextlib import closing
from email.utils import formatdate

import pytest

from tests.scripted import Scripted
from toldonce.errors import Unavailable
from toldonce.llm import configured_model
from toldonce.net import model_client

DRAFT, FINAL = '{"verdict": "conflict"}', '{"verdict": "unrelated"}'
KEY = "opensesame-and-more"


@pytest.fixture
def pauses(monkeypatch):
    slept = []
    monkeypatch.setattr(model_client.time, "sleep", slept.append)
    return slept


@pytest.fixture
def server():
    with closing(Scripted()) as scripted:
        yield scripted


@pytest.fixture
def ask(server, runtime, home):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(f'[llm]\nurl = "{server.url}"\nmodel = "m"\nkey = "{KEY}"\n')
    return lambda: configured_model(runtime).ask("Judge.", "material", lambda answer: answer["verdict"])


def answer(server, content, finish="stop"):
    choice = {"message": {"content": content}, "finish_reason": finish}
    server.handle = lambda http, received: http.whole({"choices": [choice]})


@pytest.mark.parametrize(
    "content",
    [
        f"Maybe {DRAFT}. No.</think>\n{FINAL}",
        f"<think>{DRAFT}</think><think>{DRAFT}</think>```json\n{FINAL}\n```",
        f'<think>It starts {{"verdict": "con\nand so on</think>{FINAL}',
        f'It starts {{"verdict": "con</think>{FINAL}',
        f"[THINK]{DRAFT}[/THINK]{FINAL}",
        f"<|channel|>analysis<|message|>{DRAFT}<|end|><|channel|>final<|message|>{FINAL}",
        f"At first {DRAFT}, but {{on reflection}}: {FINAL} Done.",
        '{"why": "both forbid <think> and </think>", "more": {"verdict": "conflict"}, "verdict": "unrelated"}',
        [{"type": "thinking", "thinking": [{"type": "text", "text": DRAFT}]}, {"type": "text", "text": FINAL}],
    ],
)
def test_the_final_answer_is_taken_and_not_a_draft(server, ask, content):
    answer(server, content)
    assert ask() == "unrelated"


@pytest.mark.parametrize(
    ("content", "finish"),
    [
        (f"Maybe {DRAFT}, but", "length"),
        (f"<think>Maybe {DRAFT}, but", None),
        (f"<thinking>{DRAFT}</thinking>I cannot tell.", "stop"),
        (f"{DRAFT}</think>", "stop"),
        (f'{DRAFT} or rather {{"verdict": "unrel', "stop"),
        (f'{{"first": {DRAFT}, "verdict": ', "stop"),
        ([{"type": "thinking", "text": DRAFT}], "stop"),
        (None, "stop"),
    ],
)
def test_a_draft_alone_is_no_answer(server, ask, content, finish):
    answer(server, content, finish)
    assert ask() is None


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": f"model 'm' not found for {KEY}"}},
        {"error": "model 'm' not found"},
        b"model 'm' not found",
    ],
)
def test_a_refusal_is_told_in_the_servers_words_without_the_key(server, ask, body):
    server.handle = lambda http, received: http.whole(body, 404)
    with pytest.raises(Unavailable, match=r"HTTP 404\. It says: model 'm' not found") as raised:
        ask()
    assert KEY not in str(raised.value)


@pytest.mark.parametrize("header", [("retry-after", "7"), ("retry-after", "7.0"), ("retry-after-ms", "7000"), "date"])
def test_a_rate_limit_is_waited_out_and_not_blamed_on_the_settings(server, ask, pauses, header, monkeypatch):
    monkeypatch.setattr(model_client.time, "time", lambda: 1_800_000_000.0)
    header = ("retry-after", formatdate(1_800_000_007, usegmt=True)) if header == "date" else header
    server.handle = lambda http, received: http.whole({"error": {"message": "Slow down"}}, 429, [header])
    with pytest.raises(Unavailable, match=r"Slow down\. It asks to wait 7 s\. The work is left") as raised:
        ask()
    assert pauses == [7, 7] and "config.toml" not in str(raised.value)
