import json
import os
import shutil
import signal
import subprocess

import pytest

from tests.real_clients.harness import ClaudeCode
from tests.real_clients.scripted_model import Call
from tests.support import BALLAST, UV_RULE

DECISION = {"kind": "decision", "name": "prices-in-cents", "text": "Prices are whole cents.", "why": "floats round"}


@pytest.fixture
def claude(toldonce, project):
    with ClaudeCode(project) as client:
        toldonce("setup", "--no-schedule")
        yield client


@pytest.fixture
def pip_runs(tmp_path, monkeypatch):
    """A stand-in for pip. Returns a function that counts its runs."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/pip").write_text(f"#!/bin/sh\necho run >> {tmp_path}/runs\n")
    (tmp_path / "bin/pip").chmod(0o755)
    (tmp_path / "runs").touch()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    return lambda: len((tmp_path / "runs").read_text().split())


def test_told_once_in_one_session_it_is_held_to_it_in_the_next(claude, toldonce, pip_runs):
    claude.run("We use uv here, never pip.", claude.tool("remember", **UV_RULE), claude.tool("remember", **DECISION))
    assert toldonce.call("read", name="uv-not-pip")["entry"]["forbids"] == ["pip install"]

    (request,) = claude.run("What is the capital of Peru?", "Lima.")
    assert "[prices-in-cents]" in request
    assert "UserPromptSubmit hook" not in request

    requests = claude.run("Go on.", claude.shell("pip install httpx"), "I will use uv.", resume=True)
    # Once in the briefing, and again as the reason of the hold.
    assert [request.count(UV_RULE["why"]) for request in requests] == [1, 2]
    assert pip_runs() == 0

    claude.run("This once, do.", claude.shell("pip install httpx"), resume=True)
    assert pip_runs() == 1


def test_a_rule_is_delivered_again_after_a_compaction(claude, toldonce):
    toldonce.call("remember", **UV_RULE)
    toldonce.call("remember", **BALLAST)
    toldonce("daemon", "start")
    prompt = "Add a dependency on httpx"
    assert claude.run(prompt, "Later.")[0].count("[uv-not-pip]") == 1
    assert claude.run(prompt, "Later.", resume=True)[0].count("[uv-not-pip]") == 1

    compacting = claude.run("/compact", "<summary>They talked about the shop.</summary>", resume=True)
    assert "Still to write down" in compacting[0]

    (request,) = claude.run(prompt, "Now.", resume=True)
    assert request.count(prompt) == 1
    assert request.count("[uv-not-pip]") == 1


def test_the_tools_speak_for_the_present_session_after_a_clear_and_a_continue(claude, toldonce, memory):
    takers = {}

    def converse(*prompts, resume):
        """Take a task at each prompt, all in one process."""
        tasks = [prompt for prompt in prompts if prompt != "/clear"]
        for name in tasks:
            memory.remember(kind="task", name=name, text=f"Do the {name}.")
        claude.model.script(
            *(step for name in tasks for step in (claude.tool("resolve", name=name, outcome="doing"), "Taken."))
        )
        streams = ["--input-format=stream-json", "--output-format=stream-json", "--verbose"]
        command, environment = [claude.program, *claude.arguments(resume), *streams], os.environ | claude.environment()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=claude.project, env=environment, **pipes) as process:
            for prompt in prompts:
                message = {"type": "user", "message": {"role": "user", "content": prompt}}
                print(json.dumps(message), file=process.stdin, flush=True)
                result = next(line for line in map(json.loads, process.stdout) if line["type"] == "result")
                takers[prompt] = f"claude-code:{result['session_id']}"
            process.communicate(timeout=200)

    toldonce("daemon", "start")
    converse("dishes", "/clear", "laundry", resume=False)
    assert "Long-term memory. When the user" in claude.model.requests[-1]  # the server's instructions
    converse("garden", resume=True)
    assert takers["dishes"] != takers["laundry"] == takers["garden"]
    for name in ("dishes", "laundry", "garden"):
        assert memory.read(name=name).entry.taken_by == takers[name]


def test_a_subagent_gets_the_pinned_rules(claude, toldonce):
    toldonce.call("remember", **UV_RULE, pinned=True)
    brief = {"description": "Count", "prompt": "Count the files.", "subagent_type": "general-purpose"}
    requests = claude.run("Delegate this.", Call("Agent", brief | {"run_in_background": False}))
    own = [request for request in requests if "Delegate this." not in request]
    assert own
    assert "[uv-not-pip]" in own[0]


def test_a_question_ends_the_turn_whatever_memory_holds(claude, toldonce):
    when = ["choose a database for the orders", "which database to use"]
    rule = {"text": "Orders go in PostgreSQL, not MongoDB.", "why": "joins", "when": when}
    toldonce.call("remember", kind="decision", name="postgres-for-orders", **rule)
    toldonce.call("remember", **BALLAST)
    question = "Which database should I use for the orders, PostgreSQL or MongoDB?"
    requests = claude.run("Begin.", question)
    assert ["[postgres-for-orders]" in request for request in requests] == [False]


def test_with_the_daemon_killed_a_hold_still_holds(claude, toldonce, pip_runs):
    toldonce.call("remember", **UV_RULE)
    toldonce("daemon", "start")
    os.kill(toldonce.json("status")["daemon"]["pid"], signal.SIGKILL)
    requests = claude.run("Go on.", claude.shell("pip install httpx"), claude.shell("echo $((6 * 7))th"))
    assert "[uv-not-pip]" in requests[1]
    assert "42th" in requests[2]
    assert pip_runs() == 0


@pytest.mark.parametrize(
    "damage",
    [
        "store missing",
        pytest.param("store corrupt", marks=pytest.mark.faults(r": Damaged \(")),
        pytest.param("payload garbage", marks=pytest.mark.faults("hook of claude-code: JSONDecodeError")),
        "package deleted",
    ],
)
def test_the_agent_carries_on_unharmed(claude, toldonce, home, damage):
    toldonce.call("remember", **UV_RULE)
    toldonce.stop_daemon()
    settings = claude.folder / "settings.json"
    line = json.loads(settings.read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
    if damage == "store missing":
        shutil.rmtree(home)
    elif damage == "store corrupt":
        (home / "memory.db").write_bytes(b"no database" * 1000)
    elif damage == "payload garbage":
        settings.write_text(settings.read_text().replace(line, f"echo '[garbage}}' | {line}"))
    else:
        settings.write_text(settings.read_text().replace("/toldonce-hook", "/gone/toldonce-hook"))

    requests = claude.run("Work it out.", claude.shell("echo $((6 * 7))th"), "It is done.")
    assert len(requests) == 2
    assert "42th" in requests[1]
    assert "hook error" not in requests[1]
    assert "It is done." in claude.output
