import json
import os
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from tests.support import BALLAST, UV_RULE, Agent, Installed, make_repository, names_in
from toldonce import Memory
from toldonce.daemon.jobs import queue_missed_sleep, run_due_jobs
from toldonce.daemon.server import SocketServer
from toldonce.home import Home
from toldonce.ipc import client, control
from toldonce.model import times


def daemons_of(home):
    wanted = f"--home\0{home}\0daemon\0run".encode()
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            found += [process.name] if wanted in (process / "cmdline").read_bytes() else []
        except OSError:
            continue
    return found


@pytest.mark.skipif(not Path("/proc").exists(), reason="counts processes through /proc")
def test_32_sessions_started_together_leave_one_daemon_and_no_crossed_delivery(toldonce, home, tmp_path):
    projects = [make_repository(tmp_path / f"p{number}") for number in range(4)]
    for project in projects:
        with Memory(home, project) as memory:
            memory.remember(**UV_RULE | {"name": project.name}, pinned=True)

    def session(number):
        agent = Agent(toldonce, projects[number % 4])
        return {*names_in(agent.start()), *names_in(agent.propose("pip install x"))}

    own = [{f"p{number % 4}"} for number in range(32)]
    with ThreadPoolExecutor(32) as pool:
        # On a busy machine a cold hook may meet its deadline and stay silent, but never deliver from another project.
        assert all(map(set.issubset, list(pool.map(session, range(32))), own))
        toldonce("daemon", "start")
        assert list(pool.map(session, range(32))) == own
    assert len(daemons_of(home)) == 1
    assert not (home / "daemon.log").exists()


def test_the_daemon_sees_the_writes_of_other_processes(toldonce, memory, project):
    toldonce("daemon", "start")
    memory.remember(**UV_RULE)
    memory.remember(**BALLAST)
    assert "uv-not-pip" in names_in(Agent(toldonce, project).prompt("add a dependency"))


@pytest.mark.parametrize("kill_signal", [signal.SIGKILL, signal.SIGSTOP])
def test_a_hold_still_holds_when_the_daemon_is_dead_or_hangs(toldonce, memory, project, home, kill_signal):
    memory.remember(**UV_RULE)
    pid = control.start(Home(home)).pid
    os.kill(pid, kill_signal)
    agent = Agent(toldonce, project)
    assert agent.is_held("pip install x")
    assert control.start(Home(home)).pid != pid
    assert not agent.is_held("pip install x")


def test_a_home_with_spaces_and_too_long_for_a_socket(project, tmp_path):
    toldonce = Installed(tmp_path / ("a long name é " * 9) / "home", project)
    try:
        toldonce("daemon", "start")
        toldonce.call("remember", **UV_RULE)
        assert Agent(toldonce, project).is_held("pip install x")
        endpoint = toldonce.home / "run/endpoint"
        right = endpoint.read_bytes()
        endpoint.write_bytes(right + b"0")
        with pytest.raises(client.NoDaemon):
            client.request(str(toldonce.home), "ping")
        endpoint.write_bytes(right)
    finally:
        toldonce.stop_daemon()


def test_a_taken_port_gives_way_to_a_free_one(toldonce, home, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setenv("TOLDONCE_PORT", str(taken.getsockname()[1]))
        assert "was taken" in toldonce("daemon", "start").stdout
        url = toldonce.json("status")["daemon"]["url"]
    assert httpx2.post(f"{url}/memory/list", timeout=60).status_code == 401


def test_only_a_newer_client_replaces_the_daemon(toldonce, home, monkeypatch):
    pid = control.start(Home(home)).pid
    with monkeypatch.context() as patch:
        patch.setattr(client, "__version__", "0.0.1")
        assert {control.daemon_state(Home(home)).pid for _ in range(100)} == {pid}
        patch.setattr(client, "__version__", "99.0.0")
        with pytest.raises(client.NoDaemon):
            client.request(str(home), "ping")
    control.wait_until(lambda: control.daemon_state(Home(home)).condition == "stopped", 30)
    assert control.start(Home(home)).pid != pid


def test_the_state_of_a_newer_daemon_is_read(runtime):
    runtime.home.folder("run")
    state = {"pid": 1, "version": "99.0.0", "warm": True, "added_later": 5}
    server = SocketServer(runtime.home, lambda *request: json.dumps(state).encode(), lambda *request: True)
    try:
        assert control.daemon_state(runtime.home) == control.DaemonState("running", 1, version="99.0.0", warm=True)
    finally:
        server.close()


def test_a_missing_or_broken_store_harms_no_agent(toldonce, memory, project, home):
    memory.remember(**UV_RULE)
    memory.close()
    (home / "memory.db").write_bytes(b"not a database" * 100)
    assert Agent(toldonce, project).propose("pip install x") == ""
    assert "memory.db" in toldonce("list", expect=1).stderr
    toldonce.stop_daemon()
    shutil.rmtree(home)
    assert Agent(toldonce, project).start() == ""


def test_the_daemon_runs_queued_jobs(toldonce, memory, project):
    toldonce("daemon", "start")
    agent = Agent(toldonce, project)
    agent.edit("cart.py")
    agent.end()
    assert control.wait_until(lambda: bool(memory.list(kind="episode").entries), 200)


@pytest.mark.faults("job read")
def test_a_failing_job_is_parked_after_three_attempts(runtime):
    jobs = runtime.store.jobs
    jobs.add("read", {"name": "missing"})
    for _ in range(5):
        run_due_jobs(runtime)
        runtime.store.sessions.db.run("UPDATE jobs SET not_before = ''")
    (parked,) = jobs.all()
    assert (parked.attempts, jobs.seconds_until_next()) == (3, None)
    assert "missing" in parked.error


@pytest.mark.parametrize(("days_ago", "queued"), [(0.5, []), (2, ["sleep"]), (-30, ["sleep"])])
def test_a_missed_night_is_caught_up(runtime, days_ago, queued):
    runtime.store.flags.set("last_sleep", times.shifted(times.now(), days=-days_ago))
    queue_missed_sleep(runtime)
    assert [job.operation for job in runtime.store.jobs.all()] == queued
