"""A daemon that is stale, stopped, stuck, failing or slow to start never leaves a session without its memory."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import toldonce as package
from tests.clients.machine import bare_path, install_clients
from tests.support import UV_RULE, Agent, names_in
from toldonce import Memory
from toldonce.daemon.server import SocketServer
from toldonce.errors import Unavailable
from toldonce.home import Home
from toldonce.ipc import client, control, spawn

ANSWER = "    if hook.call.events and event is "


@pytest.fixture(autouse=True)
def taught(home, project):
    home.mkdir()
    (home / "config.toml").write_text('[search]\nmodel = "none"\n')
    with Memory(home, project) as memory:
        memory.remember(**UV_RULE, pinned=True)


@pytest.fixture
def other_install(tmp_path):
    """A second copy of the package, of the same version."""
    return shutil.copytree(Path(package.__file__).parent, tmp_path / "site/toldonce")


def start_from(install, home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(install.parent))
        return control.start(Home(home)).pid


def add_to_the_hold(install, line):
    """Have the handler of holds run a line first."""
    holds = install / "holds/hook.py"
    assert ANSWER in holds.read_text()
    holds.write_text(holds.read_text().replace(ANSWER, f"    {line}\n{ANSWER}", 1))


def assert_it_serves(toldonce):
    agent = Agent(toldonce, toldonce.folder)
    assert names_in(agent.start()) == ["uv-not-pip"]
    assert [agent.is_held("pip install x") for _ in range(2)] == [True, False]


def assert_hooks_replace(toldonce, pid):
    def is_replaced():
        assert_it_serves(toldonce)
        state = control.daemon_state(Home(toldonce.home))
        return state.condition == "running" and state.pid != pid

    assert control.wait_until(is_replaced, 200)


def reinstall(install):
    fresh = shutil.copytree(install, install.with_name("fresh"))
    shutil.rmtree(install)
    fresh.rename(install)


def change_one_file(install):
    with (install / "delivery/briefing.py").open("a") as file:
        file.write("# changed\n")


@pytest.mark.parametrize(
    "change", [shutil.rmtree, lambda install: install.rename(install.with_name("moved")), reinstall, change_one_file]
)
def test_a_daemon_whose_installation_changed_is_replaced(toldonce, home, other_install, monkeypatch, change):
    pid = start_from(other_install, home, monkeypatch)
    change(other_install)
    assert_hooks_replace(toldonce, pid)
    assert not spawn.keeps_dying(Home(home))


def test_two_living_installations_share_one_daemon(toldonce, home, other_install, monkeypatch):
    pid = start_from(other_install, home, monkeypatch)
    assert_it_serves(toldonce)
    assert "already runs" in toldonce("daemon", "run", expect=2).stderr
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(other_install.parent))
        assert_it_serves(toldonce)
    assert control.start(Home(home)).pid == pid


def test_a_stopped_daemon_is_replaced_by_hooks_alone(toldonce, home):
    pid = control.start(Home(home)).pid
    os.kill(pid, signal.SIGSTOP)
    assert_hooks_replace(toldonce, pid)


@pytest.mark.parametrize(
    "hang",
    ["__import__('threading').Event().wait()", "__import__('ctypes').PyDLL(None).sleep(600)"],
    ids=["one thread", "the whole interpreter"],
)
def test_a_deadlocked_daemon_is_replaced_by_hooks_alone(toldonce, home, other_install, monkeypatch, hang):
    add_to_the_hold(other_install, hang)
    pid = start_from(other_install, home, monkeypatch)
    Agent(toldonce, toldonce.folder).start()
    assert_hooks_replace(toldonce, pid)


@pytest.mark.faults("a handler of .*ZeroDivisionError")
def test_a_daemon_whose_handlers_fail_costs_no_briefing_and_no_hold(
    toldonce, home, other_install, monkeypatch, tmp_path
):
    add_to_the_hold(other_install, "1 / 0")
    pid = start_from(other_install, home, monkeypatch)
    monkeypatch.setenv("PATH", bare_path(tmp_path / "bin"))
    install_clients(".claude")
    toldonce("setup", "--no-schedule")
    assert "fails in the daemon, with ZeroDivisionError" in toldonce("doctor", expect=1).stdout
    assert_hooks_replace(toldonce, pid)
    toldonce("doctor")


def test_the_daemon_starts_though_the_hook_meets_its_deadline(toldonce, home, other_install, monkeypatch):
    add_to_the_hold(other_install, "hook.runtime.mode == 'fallback' and __import__('time').sleep(60)")
    monkeypatch.setenv("PYTHONPATH", str(other_install.parent))
    reply = json.loads(Agent(toldonce, toldonce.folder).send("SessionStart"))
    assert list(reply) == ["systemMessage"]
    assert control.wait_until(lambda: control.is_running(Home(home)), 200)
    assert_it_serves(toldonce)


def test_a_broken_installation_says_so(toldonce, other_install, monkeypatch):
    (other_install / "hooks/commit.py").unlink()
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(other_install.parent))
        agent = Agent(toldonce, toldonce.folder)
        assert "Install toldonce again" in json.loads(agent.send("SessionStart"))["systemMessage"]
        assert agent.send("UserPromptSubmit", prompt="Go on") == ""


@pytest.mark.parametrize("impostor", ["any program", "the daemon of another home"])
def test_only_this_homes_daemon_is_ever_killed(toldonce, home, tmp_path, impostor):
    other_home, run = Home(tmp_path / "other"), Home(home).folder("run")
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as program:
        pid = program.pid if impostor == "any program" else control.start(other_home).pid
        (run / "pid").write_text(str(pid))
        try:
            with control.daemon_lock(Home(home)):
                assert control.proven_daemon(Home(home)) is None
                with pytest.raises(Unavailable, match="no daemon that can be ended"):
                    control.stop(Home(home))
                assert "no daemon that can be ended" in toldonce("doctor", expect=1).stdout
            assert psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        finally:
            program.kill()
            control.stop(other_home)


def test_a_daemon_that_is_busy_with_long_calls_still_answers(home):
    together = threading.Barrier(10)
    Home(home).folder("run")
    server = SocketServer(Home(home), lambda *request: b"%d" % together.wait(60), lambda *request: True)
    try:
        with ThreadPoolExecutor(10) as pool:
            answers = pool.map(lambda _: client.request(str(home), "call", take=60, finish=60), range(10))
            assert sorted(map(int, answers)) == list(range(10))
    finally:
        server.close()


def test_a_daemon_that_keeps_dying_is_told_once_a_session_and_shown(toldonce, home):
    for _ in range(spawn.MOST_DEATHS):
        pid = control.start(Home(home)).pid
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    assert "keeps dying" in toldonce("status").stdout
    assert "keeps dying" in toldonce("doctor", expect=1).stdout
    agent = Agent(toldonce, toldonce.folder)
    first, second = agent.send("SessionStart"), agent.send("UserPromptSubmit", prompt="Go on")
    assert "keeps dying" in json.loads(first)["systemMessage"]
    assert "uv-not-pip" in first
    assert "keeps dying" not in second
    toldonce("daemon", "stop")
    assert "keeps dying" not in toldonce("status").stdout


def test_an_idle_mcp_server_blocks_nothing_and_a_refusal_names_the_real_process(toldonce, home, project, tmp_path):
    def ask(method, **params):
        server.stdin.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}) + "\n")
        server.stdin.flush()
        return server.stdout.readline()

    def recall():
        return ask("tools/call", name="recall", arguments={"query": "pip"})

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": project}
    with subprocess.Popen(["toldonce", "mcp"], **pipes) as server:
        assert "remember" in ask("tools/list")
        assert "uv-not-pip" in recall()
        with Memory(home, project) as memory:
            memory.list()
            refusal = toldonce("encryption", "on", "--key-file", tmp_path / "key", expect=1).stderr
        assert f"process {os.getpid()} (python" in refusal
        assert f"process {server.pid} " not in refusal
        toldonce("encryption", "on", "--key-file", tmp_path / "key")
        assert "uv-not-pip" in recall()
        backup = toldonce.json("backup")["path"]
        toldonce.stop_daemon()
        (home / "memory.db").write_bytes(b"no database" * 1000)
        toldonce("restore", backup)
        assert "uv-not-pip" in recall()
