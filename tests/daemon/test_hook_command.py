import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import UV_RULE, Agent, names_in
from toldonce.home import Home
from toldonce.hook import is_whole_object
from toldonce.ipc import control
from toldonce.system.programs import hook_command


def payload(project, command="pip install x"):
    fields = {"session_id": "s", "cwd": str(project), "hook_event_name": "PreToolUse", "tool_name": "Bash"}
    return json.dumps(fields | {"tool_input": {"command": command}})


def imports_of_a_hook(project):
    def imported(*command):
        done = subprocess.run(command, input=payload(project), capture_output=True, text=True)
        return {line.rpartition("| ")[2].strip() for line in done.stderr.splitlines()}

    python, *arguments = hook_command()
    timing = [python, "-X", "importtime"]
    return imported(*timing, *arguments, "claude-code") - imported(*timing, "-ESP", "-c", "pass")


def test_with_no_daemon_the_briefing_and_a_hold_arrive_and_one_starts(toldonce, memory, project):
    memory.remember(**UV_RULE, pinned=True)
    agent = Agent(toldonce, project)
    assert names_in(agent.start()) == ["uv-not-pip"]
    assert "has stopped" in toldonce("daemon", "stop").stdout
    assert agent.is_held("pip install x")
    toldonce("daemon", "start")
    assert not agent.is_held("pip install x")


def test_the_hook_imports_next_to_nothing(toldonce, memory, project):
    memory.remember(**UV_RULE)
    assert not imports_of_a_hook(project) & {"numpy", "pydantic", "onnxruntime", "filelock"}
    toldonce("daemon", "start")
    assert imports_of_a_hook(project) == {
        "_socket",
        "toldonce",
        "toldonce.hook",
        "toldonce.ipc",
        "toldonce.ipc.client",
    }


@pytest.mark.parametrize("has_moved", [False, True])
def test_the_wired_command_holds_whatever_the_projects_python_is(toldonce, memory, project, has_moved):
    memory.remember(**UV_RULE)
    (project / "json.py").write_text("raise SystemExit")
    command = [word + "/gone" if has_moved and word.startswith("toldonce=") else word for word in hook_command()]
    foreign = os.environ | {"PYTHONHOME": str(project), "PYTHONPATH": str(project)}
    for line in ("pip install x", "pip install y"):  # alone, and then through the daemon that it started
        text = payload(project, line).replace('"s"', f'"{line[-1]}"')
        done = subprocess.run([*command, "claude-code"], input=text, capture_output=True, text=True, env=foreign)
        assert "deny" in done.stdout and not done.stderr
        assert control.wait_until(lambda: control.daemon_state(Home.locate()).condition == "running", 120)


@pytest.mark.faults("hook of claude-code: (JSONDecodeError|TypeError|RecursionError)")
def test_garbage_gets_silence_and_exit_0(toldonce, project):
    toldonce("daemon", "start")
    for garbage in (
        "",
        "{",
        "[]",
        "null",
        '{"hook_event_name": 5}',
        "\0",
        '{"a":' * 50_000,
        '{"a":"' + "x" * 20_000_000 + '"}',
    ):
        done = toldonce("claude-code", stdin=garbage, program="toldonce-hook")
        assert done.stdout + done.stderr == ""
    for arguments in ([], ["--flag"], ["no such client"]):
        done = toldonce(*arguments, stdin=payload(project), program="toldonce-hook")
        assert done.stdout + done.stderr == ""


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_pipe_left_open_does_not_keep_it(toldonce, memory, project, is_whole):
    memory.remember(**UV_RULE)
    toldonce("daemon", "start")
    with subprocess.Popen(["toldonce-hook", "claude-code"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hook:
        hook.stdin.write(("\ufeff" + payload(project))[: None if is_whole else -1].encode())
        hook.stdin.flush()
        assert hook.wait(timeout=30) == 0
        assert (b"deny" in hook.stdout.read()) == is_whole


def test_a_repository_cannot_shadow_our_imports(toldonce, memory, project):
    memory.remember(**UV_RULE)
    for module in ("json", "toldonce", "apsw"):
        (project / f"{module}.py").write_text("open('ran', 'w')")
    assert Agent(toldonce, project).is_held("pip install x")
    toldonce("daemon", "start")
    assert not (project / "ran").exists()


@given(
    st.dictionaries(st.text('{}"\\a'), st.text('{}"\\a') | st.dictionaries(st.text('}"'), st.text("{\\"))), st.data()
)
def test_only_a_whole_object_ends_the_reading(value, data):
    text = json.dumps(value).encode()
    assert is_whole_object(text)
    assert not is_whole_object(text[: data.draw(st.integers(1, len(text) - 1))])


@pytest.mark.parametrize(
    ("module", "spared"),
    [
        ("toldonce.cli.main", ("toldonce.store", "toldonce.calls", "argparse")),
        ("toldonce.cli.run", ("toldonce.search", "toldonce.history", "pydantic", "rich")),
        ("toldonce.hooks.pipeline", ("toldonce.search", "toldonce.lessons.cache", "numpy", "pydantic", "subprocess")),
    ],
)
def test_a_start_loads_only_what_it_always_needs(module, spared):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert module in loaded
    assert [name for name in loaded if name.startswith(spared)] == []
