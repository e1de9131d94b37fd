"""What befalls a home, met through the installed commands."""

import json
import os
import resource
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

import toldonce as package
from tests.support import UV_RULE, Agent, Installed, names_in
from toldonce import Memory
from toldonce.home import Home
from toldonce.ipc import control
from toldonce.model import times
from toldonce.runtime import Runtime
from toldonce.search.models import find_model

PINNED = {"kind": "rule", "name": "british-spelling", "text": "Write British English.", "pinned": True}
# In a namespace of its own, a mount needs no privilege and ends with its process.
READ_ONLY = ["unshare", "-rm", "sh", "-c", 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"']


@pytest.fixture(autouse=True)
def taught(no_model, home, project, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with Memory(home, project) as memory:
        memory.remember(**UV_RULE)
        memory.remember(**PINNED)


def assert_it_serves(target, project=None):
    agent = Agent(target, project or target.folder)
    assert "british-spelling" in names_in(agent.start())
    assert agent.is_held("pip install x")
    assert not agent.is_held("pip install x")
    assert "british-spelling" not in names_in(agent.prompt("Go on"))


def stored(home, project):
    with Memory(home, project) as memory:
        return {entry.name for entry in memory.list().entries}


class Confined(Installed):
    """The commands, run through `prefix`."""

    def __init__(self, toldonce, prefix):
        super().__init__(toldonce.home, toldonce.folder)
        self.prefix = prefix

    def __call__(self, *arguments, program="toldonce", **options):
        return super().__call__(*self.prefix[1:], program, *arguments, program=self.prefix[0], **options)


@pytest.fixture(params=["the disk is full", "read-only"])
def unwritable(request, toldonce, home):
    """The cause, and the commands as they run under it."""
    if request.param == "the disk is full":
        return request.param, Confined(toldonce, ["sh", "-c", 'ulimit -f 0 && exec "$@"', "sh"])
    if shutil.which("unshare") and subprocess.run([*READ_ONLY, home, "true"], capture_output=True).returncode == 0:
        return request.param, Confined(toldonce, [*READ_ONLY, str(home)])
    if os.getuid() == 0:
        pytest.skip("the superuser can write anywhere but on a read-only mount, and none can be made here")
    home.chmod(0o500)
    request.addfinalizer(lambda: home.chmod(0o700))
    return request.param, toldonce


def test_a_home_that_cannot_be_written_still_briefs_holds_and_recalls(unwritable, home, project):
    cause, toldonce = unwritable
    assert_it_serves(toldonce)
    assert "uv-not-pip" in toldonce("recall", "pip").stdout
    assert "disk may be full" in toldonce("remember", "decision", "Use Redis.", expect=1).stderr
    assert cause in toldonce("doctor", expect=1).stdout
    assert cause in toldonce("status").stdout
    agent = Agent(toldonce, project)
    assert cause in json.loads(agent.send("SessionStart"))["systemMessage"]
    assert "systemMessage" not in agent.send("UserPromptSubmit", prompt="Go on")
    assert stored(home, project) == {"uv-not-pip", "british-spelling"}


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limits a running process, as only Linux can")
def test_the_disk_fills_and_is_freed_under_a_running_daemon(toldonce, home, project):
    pid = control.start(Home(home)).pid
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    assert_it_serves(toldonce)
    assert "doctor" in toldonce("remember", "decision", "Use Redis.", "--name", "refused", expect=1).stderr
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    toldonce("remember", "decision", "Use Redis.", "--name", "kept")
    assert stored(home, project) == {"uv-not-pip", "british-spelling", "kept"}
    assert control.daemon_state(Home(home)).pid == pid


def spoil_all(path):
    path.write_bytes(b"no database" * 1000)


def spoil_all_but_the_first_page(path):
    sound = path.read_bytes()
    path.write_bytes(sound[:4096].ljust(len(sound), b"\xaa"))


@pytest.mark.parametrize("spoil", [spoil_all, spoil_all_but_the_first_page])
@pytest.mark.parametrize(("name", "logged"), [("index.db", "search index"), ("sessions.db", "sessions.db")])
@pytest.mark.faults("reading the search index", "reading sessions.db")
def test_a_corrupt_derived_file_mends_itself_and_doctor_tells(home, project, name, logged, spoil):
    with Runtime(home) as runtime:
        Agent(runtime, project).prompt("add a dependency")
    spoil(home / name)
    with Runtime(home, mode="fallback") as runtime:
        agent = Agent(runtime, project)
        assert "british-spelling" in names_in(agent.start())
        assert "uv-not-pip" in names_in(agent.prompt("add a dependency"))
        assert [agent.is_held("pip install x") for _ in range(2)] == [True, False]
    with Memory(home, project) as memory:
        diagnosis = memory.call("doctor")
    assert diagnosis.exit_code == 0
    assert logged in diagnosis.render()


@pytest.mark.faults("reading the search index", "reading sessions.db")
def test_derived_files_and_the_model_are_spoilt_under_a_running_daemon(toldonce, home, runtime, tmp_path):
    (home / "config.toml").unlink()
    model = tmp_path / "model"
    model.mkdir()
    shutil.copy(find_model(runtime.settings).tokenizer, model)
    spoil_all(model / "model.onnx")
    (home / "config.toml").write_text(f'[search]\nmodel = "{model}"\n')
    toldonce("daemon", "start")
    assert_it_serves(toldonce)
    for path in home.glob("[is]*.db*"):
        with path.open("r+b") as file:
            file.write(b"\xaa" * path.stat().st_size)
    assert_it_serves(toldonce)
    toldonce("remember", "decision", "Use Redis.", "--name", "redis")
    assert "redis" in names_in(toldonce("recall", "Redis").stdout)
    assert "model" in next(line for line in toldonce("doctor", expect=1).stdout.splitlines() if "FAULT" in line)


def test_a_store_is_moved_away_and_put_back_under_a_running_daemon(toldonce, home, project, tmp_path):
    toldonce("daemon", "start")
    toldonce("remember", "decision", "Use Redis.", "--name", "before")
    (home / "memory.db").rename(tmp_path / "moved.db")
    assert "is missing" in toldonce("remember", "decision", "Use Kafka.", expect=1).stderr
    (tmp_path / "moved.db").replace(home / "memory.db")
    assert_it_serves(toldonce)
    toldonce("remember", "decision", "Use NATS.", "--name", "after")
    assert stored(home, project) == {"uv-not-pip", "british-spelling", "before", "after"}
    toldonce("doctor")


def test_a_log_deleted_under_a_running_daemon_loses_nothing(toldonce, home, project):
    toldonce("daemon", "start")
    toldonce("remember", "decision", "Use Redis.", "--name", "before")
    (home / "memory.db-wal").unlink()
    toldonce("remember", "decision", "Use NATS.", "--name", "after")
    assert stored(home, project) == {"uv-not-pip", "british-spelling", "before", "after"}


def test_what_an_open_program_saves_after_the_home_was_emptied_is_kept(memory, home, project):
    memory.remember("decision", "Use Redis.", name="before")
    for path in home.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    with Memory(home, project) as other:
        other.remember("decision", "Use Kafka.", name="other")
        memory.remember("decision", "Use NATS.", name="after")
    assert stored(home, project) == {"other", "after"}
    assert [hit.name for hit in memory.recall("Kafka").hits] == ["other"]


def test_the_daemon_of_a_removed_home_leaves_its_successor_alone(toldonce, home, tmp_path):
    old = control.start(Home(home)).pid
    home.rename(tmp_path / "trash")
    new = control.start(Home(home)).pid
    os.kill(old, signal.SIGTERM)
    os.waitpid(old, 0)
    state = control.daemon_state(Home(home))
    assert (state.condition, state.pid) == ("running", new)


def test_an_upgrade_under_a_running_daemon(toldonce, home, tmp_path, monkeypatch):
    old = control.start(Home(home))
    newer = shutil.copytree(Path(package.__file__).parent, tmp_path / "site/toldonce")
    (newer / "__init__.py").write_text((newer / "__init__.py").read_text().replace(old.version, "99.0.0"))
    with monkeypatch.context() as upgraded:
        upgraded.setenv("PYTHONPATH", str(newer.parent))
        assert_it_serves(toldonce)
        toldonce("daemon", "start")
    new = control.daemon_state(Home(home))
    assert new.version == "99.0.0"
    assert_it_serves(toldonce)
    assert control.daemon_state(Home(home)).pid == new.pid


@pytest.mark.parametrize(("config", "cause"), [("hold = ", "cannot be read"), ("port = 70000", "70000")])
@pytest.mark.faults("starting the daemon: BadInput")
def test_a_faulty_config(toldonce, home, monkeypatch, config, cause):
    (home / "config.toml").write_text(f'{config}\n[search]\nmodel = "none"\n')
    if "port" in config:
        monkeypatch.delenv("TOLDONCE_PORT")
    else:
        monkeypatch.setenv("HF_HUB_CACHE", str(home / "none"))
    assert_it_serves(toldonce)
    assert cause in toldonce("doctor", expect=1).stdout


@contextmanager
def a_year_ahead(monkeypatch):
    now = times.now
    with monkeypatch.context() as patch:
        patch.setattr(times, "now", lambda: times.shifted(now(), days=365))
        yield


def test_a_clock_set_back(memory, runtime, project, monkeypatch):
    with a_year_ahead(monkeypatch):
        memory.remember("decision", "Queue with Redis.", name="queue")
        runtime.store.jobs.add("ground", {})
    memory.revise("queue", text="Queue with Kafka.")
    assert memory.read("queue").entry.text == "Queue with Kafka."
    assert [hit.name for hit in memory.recall("Kafka").hits] == ["queue"]
    assert runtime.store.jobs.seconds_until_next() == 0
    assert_it_serves(runtime, project)
    assert "set back" in memory.call("doctor").render()


@pytest.mark.faults("saving a session: ReadOnlyError")
def test_the_person_hears_once_a_session_that_nothing_is_saved(runtime, agent):
    runtime.store.sessions.db.connection.pragma("query_only", True)
    replies = [json.loads(agent.send("SessionStart", source=source)) for source in ("startup", "compact")]
    assert ["doctor" in reply.get("systemMessage", "") for reply in replies] == [True, False]
