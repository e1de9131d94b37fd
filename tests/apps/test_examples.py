"""The examples run as they are, against a scripted model."""

import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.proxy.running import ABOUT_UV, teach
from tests.scripted import Call, Scripted
from tests.support import UV_RULE

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(toldonce):
    return lambda name, *arguments: toldonce(EXAMPLES / name, *arguments, program=sys.executable).stdout


@pytest.fixture
def model(monkeypatch):
    with closing(Scripted()) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        yield server


def in_turn(*answers):
    remaining = iter(answers)
    return lambda body: next(remaining)


def test_python(example):
    assert example("python_api.py").startswith("[money-in-cents] Store money")


def test_end_users(example):
    assert example("end_users.py") == "Ann ['My dog is called Biscuit.']\nBob []\n"


def test_http(example, memory):
    assert example("http_api.py").startswith("[use-postgres] Orders live")
    assert memory.read(name="use-postgres").entry.why == "We know it."


def test_function_tools(example, model, memory):
    memory.remember(kind="rule", name="british-spelling", text="Write British English.", pinned=True)
    model.say = in_turn(Call("remember", UV_RULE | {"why": None}), Call("remember", UV_RULE), "Saved.")
    assert example("function_tools.py", "m", "Never use pip here.") == "Saved.\n"
    system, _, _, refusal, _, _ = (message["content"] for message in model.last.body["messages"])
    assert "[british-spelling]" in system
    assert "why" in refusal
    assert memory.read(name="uv-not-pip").entry.author == "agent"


def test_pydantic_ai(example, model, memory):
    teach(memory)
    model.say = in_turn(*(Call("shell", {"command": line}) for line in ("pip install httpx", "uv add httpx")), "Added.")
    assert example("pydantic_ai_agent.py", "openai-chat:m", ABOUT_UV) == "$ uv add httpx\nAdded.\n"
    assert "[toldonce] Held:" in model.last.raw.decode()
