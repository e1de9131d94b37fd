"""What cannot be mended reaches the person once in a session, never the model, and shows in `status` and `doctor`."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw
import pytest

from tests.support import UV_RULE, Agent
from toldonce import Memory
from toldonce.backup import automatic
from toldonce.daemon.jobs import run_due_jobs
from toldonce.delivery import activity
from toldonce.errors import ToldonceError
from toldonce.home import Home
from toldonce.ipc import control
from toldonce.runtime import Runtime

STORE_FAULTS = ("Damaged", "Unavailable", "CorruptError", "NotADBError")


@pytest.fixture(autouse=True)
def taught(home, project, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    home.mkdir()
    (home / "config.toml").write_text('[search]\nmodel = "none"\n')
    with Memory(home, project) as memory:
        memory.remember(**UV_RULE, pinned=True)


def lines_of_a_session(target, project):
    """Return the person's lines about troubles, and check that the model sees none of them."""
    agent = Agent(target, project)
    command = {"tool_name": "Bash", "tool_input": {"command": "pip install x"}}
    printed = [
        agent.send("SessionStart", source="startup"),
        agent.send("UserPromptSubmit", prompt="add a dependency"),
        agent.send("PreToolUse", **command),
        agent.send("PreToolUse", **command, agent_id="helper"),
        agent.send("PreCompact"),
        agent.send("SessionStart", source="compact"),
        agent.send("Stop", last_assistant_message="Done."),
    ]
    replies = [json.loads(text) for text in printed if text.startswith("{")]
    held = re.compile(r"\n?toldonce: Held by .*")
    lines = [line for reply in replies if (line := held.sub("", reply.pop("systemMessage", "")))]
    assert not any("toldonce: " in json.dumps(reply) or "\n" in line for reply in replies for line in lines)
    return lines


def overwrite(path, start):
    size = path.stat().st_size
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\xaa" * (size - start))


def cut(path, size):
    with path.open("r+b") as file:
        file.truncate(size)


def blank(path):
    path.unlink()
    with closing(apsw.Connection(str(path))) as connection:
        connection.execute("CREATE TABLE other (x)")


def from_a_newer_version(path):
    with closing(apsw.Connection(str(path))) as connection:
        connection.pragma("user_version", 99)


MISHAPS = {
    "overwritten": (lambda path: overwrite(path, 0), "`toldonce restore`"),
    "overwritten past its first page": (lambda path: overwrite(path, 4096), "`toldonce restore`"),
    "cut short": (lambda path: cut(path, path.stat().st_size // 8), "`toldonce restore`"),
    "emptied": (lambda path: cut(path, 0), "`toldonce restore`"),
    "missing": (lambda path: path.unlink(), "`toldonce restore`"),
    "blank": (blank, "`toldonce restore`"),
    "newer": (from_a_newer_version, "Upgrade toldonce"),
}


@pytest.mark.faults(*STORE_FAULTS)
@pytest.mark.parametrize("has_daemon", [False, True])
@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_store_that_cannot_be_used_is_told_and_restored(toldonce, home, project, mishap, has_daemon):
    spoil, remedy = MISHAPS[mishap]
    toldonce("backup")
    if has_daemon:
        control.start(Home(home))
        assert lines_of_a_session(toldonce, project) == []
    spoil(home / "memory.db")
    for _ in range(2):
        with Runtime(home, mode="fallback") as alone:
            (line,) = lines_of_a_session(toldonce if has_daemon else alone, project)
        assert remedy in line
    assert remedy in toldonce("status", expect=1).stderr
    assert remedy in toldonce("doctor", expect=1).stdout
    toldonce("remember", "decision", "Use Redis.", expect=1)
    if "restore" in remedy:
        toldonce("restore")
        assert Agent(toldonce, project).is_held("pip install x")
        assert lines_of_a_session(toldonce, project) == []


@pytest.mark.parametrize("mishap", ["emptied", "missing", "overwritten"])
def test_with_no_backup_the_person_may_start_over(toldonce, home, mishap):
    assert "is sound" in toldonce("doctor", "--start-over", expect=2).stderr
    MISHAPS[mishap][0](home / "memory.db")
    assert "--start-over" in toldonce("list", expect=1).stderr
    toldonce("doctor", "--repair", expect=1)
    assert "--start-over" in toldonce("list", expect=1).stderr
    assert "Began an empty store" in toldonce("doctor", "--start-over").stdout
    toldonce("remember", "decision", "Use Redis.", "--name", "redis")
    assert [entry["name"] for entry in toldonce.json("list")["entries"]] == ["redis"]


def test_an_emptied_store_of_an_earlier_version_is_not_made_anew(home, project):
    (home / "store.made").unlink()
    cut(home / "memory.db", 0)
    with Memory(home, project) as memory, pytest.raises(ToldonceError, match="emptied"):
        memory.list()
    assert (home / "memory.db").stat().st_size == 0


def test_a_first_store_made_by_many_at_once_is_not_taken_for_a_lost_one(tmp_path, project):
    def remember(number):
        with Memory(tmp_path / "new", project) as memory:
            memory.remember("decision", f"Use queue {number}.", name=f"queue-{number}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(remember, range(8)))
    with Memory(tmp_path / "new", project) as memory:
        assert len(memory.list().entries) == 8
    assert not list((tmp_path / "new").glob(".*"))


@pytest.mark.faults(*STORE_FAULTS)
def test_a_key_that_cannot_be_reached(toldonce, project, tmp_path):
    toldonce("encryption", "on", "--key-file", tmp_path / "key")
    (tmp_path / "key").rename(tmp_path / "away")
    (line,) = lines_of_a_session(toldonce, project)
    assert "key file" in line
    assert "key file" in toldonce("status", expect=1).stderr
    assert "key file" in toldonce("doctor", expect=1).stdout
    (tmp_path / "away").rename(tmp_path / "key")
    assert Agent(toldonce, project).is_held("pip install x")


@pytest.mark.parametrize(
    ("config", "cause"), [("hold = ", "cannot be read"), ("hodl = 1", "hodl"), ("[llm]\nmodle = 'x'", "llm.modle")]
)
def test_a_broken_config(toldonce, home, project, config, cause, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(home / "none"))
    control.start(Home(home))
    sound = (home / "config.toml").read_text()
    (home / "config.toml").write_text(f"{config}\n{sound}")
    assert control.wait_until(lambda: bool(lines_of_a_session(toldonce, project)), 100)
    (line,) = lines_of_a_session(toldonce, project)
    assert cause in line
    assert cause in toldonce("status", expect=2).stderr
    assert cause in toldonce("doctor", expect=1).stdout
    (home / "config.toml").write_text(sound)
    assert lines_of_a_session(toldonce, project) == []


@pytest.mark.faults("a handler of")
def test_a_part_that_fails(runtime, project, monkeypatch):
    monkeypatch.setattr(activity, "record", lambda hook, event: 1 / 0)
    (line,) = lines_of_a_session(runtime, project)
    assert "ZeroDivisionError" in line


def test_a_session_queues_the_backup_and_its_failure_is_told(toldonce, runtime, home, project):
    assert "backup   none yet" in toldonce("status").stdout
    Agent(runtime, project).start()
    runtime.store.sessions.db.run("UPDATE jobs SET not_before = ''")
    run_due_jobs(runtime)
    assert "backup   today (" in toldonce("status").stdout
    assert lines_of_a_session(runtime, project) == []
    automatic.set_failure(runtime.home, "the disk is nearly full.")
    (line,) = lines_of_a_session(runtime, project)
    assert all("nearly full" in text for text in (line, toldonce("status").stdout, toldonce("doctor", expect=1).stdout))


def test_the_end_of_a_session_queues_the_backup(runtime, project):
    agent = Agent(runtime, project)
    agent.prompt("add a dependency")
    runtime.store.sessions.db.run("DELETE FROM jobs")
    agent.end()
    assert "back_up_if_due" in [job.operation for job in runtime.store.jobs.all()]


def test_a_daemon_that_starts_makes_the_backup(toldonce, home):
    toldonce("daemon", "start")
    assert control.wait_until(lambda: bool(automatic.newest(Home(home))), 280)


def test_a_trial_and_a_pause_show_in_status(toldonce, tmp_path):
    assert not {"trial", "paused"} & {line.split()[0] for line in toldonce("status").stdout.splitlines()}
    toldonce("trial", "on")
    toldonce("pause")
    elsewhere = toldonce("status", cwd=tmp_path).stdout
    assert "toldonce trial off" in elsewhere
    assert "paused   shop" in elsewhere
