"""A hook's reply never waits for a lock, and what it did is stored once the lock is free."""

import threading
import time
from types import SimpleNamespace

import pytest

from tests.support import UV_RULE, Agent, locked, names_in
from toldonce.daemon.jobs import run_due_jobs
from toldonce.hooks import pipeline
from toldonce.hooks.commit import SessionWriter
from toldonce.ipc.client import request
from toldonce.runtime import Runtime
from toldonce.store.sqlite import connections


@pytest.fixture
def waits(monkeypatch):
    """The names of the threads that slept on a lock."""
    names = []

    def sleep(seconds):
        names.append(threading.current_thread().name)
        time.sleep(seconds)

    monkeypatch.setattr(connections, "time", SimpleNamespace(sleep=sleep, monotonic=time.monotonic))
    return names


def test_a_session_goes_on_while_its_file_is_locked_and_is_stored_afterwards(memory, agent, runtime, home, waits):
    memory.remember(**UV_RULE)
    memory.remember(kind="rule", name="docs", text="Format docs with mdformat.", paths=["docs/"])
    agent.start()
    with locked(home / "sessions.db"):
        assert names_in(agent.edit("docs/a.md")) == ["docs"]
        assert agent.edit("docs/b.md") == ""
        assert agent.is_held("pip install x")
        assert not agent.is_held("pip install x")
        assert "MainThread" not in waits
        assert not [each for each in memory.log().deliveries if each.entry]
    runtime.shared(SessionWriter).flush()
    logged = [(each.moment, each.name) for each in memory.log().deliveries if each.entry]
    assert logged == [("file", "docs"), ("hold", "uv-not-pip")]
    assert [each.detail["path"] for each in runtime.store.sessions.activity(agent.key)] == ["docs/a.md", "docs/b.md"]
    assert not agent.is_held("pip install x")


@pytest.mark.reads_out
def test_a_deferred_commit_is_stored_when_the_process_closes(memory, home, project):
    memory.remember(**UV_RULE)
    with Runtime(home) as runtime:
        agent = Agent(runtime, project)
        agent.start()
        with locked(home / "sessions.db"):
            assert agent.is_held("pip install x")
    assert [each.moment for each in memory.log().deliveries] == ["briefing", "hold"]


def test_a_locked_store_delays_a_notice_and_costs_no_hold(memory, agent, home, waits):
    memory.remember(**UV_RULE, pinned=True)
    agent.start()
    agent.tool("revise", name="uv-not-pip", why="it broke the lock file twice")
    with locked(home / "memory.db"):
        assert "systemMessage" not in agent.send("UserPromptSubmit", prompt="ok")
        assert agent.is_held("pip install x")
        assert waits == []
    assert "An agent changed uv-not-pip" in agent.send("UserPromptSubmit", prompt="ok")
    assert "hold" in [each.moment for each in memory.log().deliveries]


def test_with_no_daemon_a_locked_file_still_holds_once_and_raises_no_alarm(memory, home, project):
    memory.remember(**UV_RULE)
    with Runtime(home, mode="fallback") as runtime:
        agent = Agent(runtime, project)
        agent.start()
        with locked(home / "sessions.db"):
            reply = agent.send("PreToolUse", tool_name="Bash", tool_input={"command": "pip install x"})
            assert '"deny"' in reply and "doctor" not in reply and reply.count("toldonce: ") == 1
            assert not agent.is_held("pip install x")
        assert not agent.is_held("pip install x")


def test_parallel_hooks_with_no_daemon_keep_each_others_changes(memory, home, project, monkeypatch):
    memory.remember(**UV_RULE)
    memory.remember(kind="rule", text="Never stash.", forbids=["git stash"])
    with Runtime(home, mode="fallback") as one, Runtime(home, mode="fallback") as other:
        first = Agent(one, project)
        second = Agent(other, project, session_id=first.fields["session_id"])
        first.start()
        run_handlers = pipeline.run_handlers

        def overtaken(hook):
            monkeypatch.setattr(pipeline, "run_handlers", run_handlers)
            assert second.is_held("git stash")
            run_handlers(hook)

        # Each process has locks of its own.
        monkeypatch.setattr(pipeline, "_SESSION_LOCKS", [threading.RLock()])
        monkeypatch.setattr(pipeline, "run_handlers", overtaken)
        assert first.is_held("pip install x")
        assert not first.is_held("git stash")
        assert not first.is_held("pip install x")


def test_the_end_of_a_session_waits_for_no_lock_and_leaves_its_episode_to_the_job(memory, agent, runtime, home, waits):
    memory.remember(**UV_RULE)
    agent.prompt("add discounts to the cart total")
    agent.edit("cart.py")
    with locked(home / "sessions.db"):
        agent.end()
        assert "MainThread" not in waits
    runtime.shared(SessionWriter).flush()
    run_due_jobs(runtime)
    assert len(memory.list(kind="episode").entries) == 1


def test_a_daemon_that_stops_stores_what_it_had_deferred(memory, toldonce, home, project):
    memory.remember(**UV_RULE)
    toldonce("daemon", "start")
    agent = Agent(toldonce, project)
    agent.start()
    with locked(home / "sessions.db"):
        assert agent.is_held("pip install x")
        request(str(home), "stop")
    toldonce("daemon", "stop")
    assert [each.moment for each in memory.log().deliveries] == ["briefing", "hold"]


@pytest.mark.faults("saving a session: ZeroDivisionError")
def test_a_call_is_stored_whole_or_not_at_all(agent, runtime, monkeypatch):
    agent.prompt("add the httpx dependency")
    agent.stop("I installed it with pip.")
    tables = ("noted", "activity", "deliveries", "sessions")
    before = [runtime.store.sessions.db.rows(f"SELECT * FROM {table}") for table in tables]
    monkeypatch.setattr(runtime.store.jobs, "add", lambda *_, **__: 1 / 0)
    agent.prompt("No, don't use pip here. We use uv.")
    assert [runtime.store.sessions.db.rows(f"SELECT * FROM {table}") for table in tables] == before


def test_what_one_call_records_shares_its_time(memory, agent, runtime):
    memory.remember(**UV_RULE)
    agent.start()
    agent.prompt("add a dependency")
    assert [each.at for each in runtime.store.sessions.activity(agent.key)] == [memory.log().deliveries[-1].at]


def test_no_git_runs_while_a_reply_is_due(agent, runtime, project, monkeypatch):
    agent.prompt("add the httpx dependency")
    agent.stop("I installed it with pip.")
    agent.prompt("No, don't use pip here. We use uv.")
    started = []
    monkeypatch.setattr("subprocess.Popen", lambda command, **_: started.append(command))
    later = Agent(runtime, project)
    later.start()
    later.prompt("add the requests dependency")
    assert started == []


def test_notes_of_a_newer_version_are_kept(agent, runtime):
    agent.start()
    db = runtime.store.sessions.db
    db.run("UPDATE sessions SET notes = json_set(notes, '$.future', 'kept', '$.trail.future', 1)")
    agent.prompt("add a dependency")
    assert db.value("SELECT notes ->> 'future' FROM sessions") == "kept"
