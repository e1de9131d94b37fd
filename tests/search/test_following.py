"""The index keeps up with the store, whoever writes and whatever happens to its file."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.search.helpers import configure, crates, found, note, write_many
from tests.support import UV_RULE, Agent, files_holding, names_in
from toldonce import Memory
from toldonce.daemon.jobs import run_due_jobs
from toldonce.runtime import Runtime
from toldonce.store.sqlite.files import new_id


@pytest.fixture
def daemon(home):
    with Runtime(home, mode="daemon") as opened:
        opened.index.warm()
        yield opened


def test_the_daemons_index_sees_writes_revisions_and_removals_at_once(either_way, daemon, project):
    def delivered(prompt):
        return names_in(Agent(daemon, project).prompt(prompt))

    (entry,) = write_many(daemon, project, [UV_RULE])
    assert delivered("add a dependency") == ["uv-not-pip"]
    assert daemon.index.state().unembedded == 0
    with Memory(daemon.home.root, project) as elsewhere:
        elsewhere.revise(name=entry.name, when=["cut a release"])
        assert (delivered("add a dependency"), delivered("cut a release")) == ([], ["uv-not-pip"])
        elsewhere.forget(name=entry.name, reason="over")
    assert delivered("cut a release") == []


def test_a_hook_leaves_a_backlog_to_the_job(daemon, project):
    write_many(daemon, project, [UV_RULE, *crates(120)])
    Agent(daemon, project).prompt("add a dependency")
    assert daemon.index.state().unembedded == 121
    run_due_jobs(daemon)
    assert daemon.index.state().unembedded == 0
    assert names_in(Agent(daemon, project).prompt("add a dependency")) == ["uv-not-pip"]


@pytest.mark.faults("reading the search index, which is now rebuilt")
@pytest.mark.parametrize("harm", ["deleted", "garbage", "cut short", "scribbled on"])
def test_a_lost_or_damaged_index_is_rebuilt(home, project, harm):
    with Memory(home, project) as memory:
        note(memory, port="The server listens on port 8080.")
    index, size = home / "index.db", (home / "index.db").stat().st_size
    kept = {"garbage": b"x" * size, "cut short": index.read_bytes()[:9000]}
    index.write_bytes(kept.get(harm, index.read_bytes()[:8192].ljust(size, b"\xff")))
    if harm == "deleted":
        index.unlink()
    with Memory(home, project) as memory:
        assert found(memory, "port") == ["port"]


def test_an_index_deleted_under_a_running_process_is_rebuilt(memory, daemon, home):
    note(memory, port="The server listens on port 8080.")
    (home / "index.db").unlink()
    note(memory, host="The server is called heron.")
    assert len(daemon.index.search("server", None, k=5)) == 2
    assert set(found(memory, "server")) == {"port", "host"}


def test_the_index_of_another_store_is_not_believed(home, project, tmp_path):
    for where, text in ((home, "Ours is about herons."), (tmp_path / "theirs", "Theirs is about otters.")):
        with Memory(where, project) as memory:
            note(memory, only=text)
    shutil.copy(tmp_path / "theirs/index.db", home / "index.db")
    with Memory(home, project) as memory:
        assert found(memory, "herons") == ["only"]


def test_a_purge_leaves_no_trace(memory, daemon, home):
    memory.remember(kind="rule", name="gone", text="Ask quokkazed.", when=["wombatix fails"], paths=["numbatron/"])
    note(memory, kept="The server listens on port 8080.")
    assert daemon.index.search("quokkazed", None, k=1)
    memory.call("purge", name="gone", yes=True)
    assert [files_holding(home, word) for word in ("quokkaz", "wombatix", "numbatron")] == [[], [], []]
    assert daemon.index.search("quokkazed", None, k=1) == []
    assert found(memory, "port") == ["kept"]


def test_an_index_that_cannot_be_written_still_answers(memory, runtime, project):
    note(memory, port="The server listens on port 8080.")
    runtime.index._writer.db.connection.pragma("query_only", True)
    write_many(runtime, project, crates(1))
    assert len(runtime.index.search("port", None, k=1)) == 1


def test_many_writers_at_once_index_each_entry_once(home, project, runtime):
    configure(home, model="none")
    runtime.store.projects.ensure(str(project))

    def write(number):
        with Memory(home, project) as memory:
            note(memory, **{f"n{number}-{n}": f"Pears {number} {n}" for n in range(5)})

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(6)))
    assert runtime.index.consult(lambda reader: reader.counts(["pear"]), None, ["observation"]) == {"pear": 30}


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from(["heron", "otter", "archived", "active"])), max_size=12))
def test_after_any_edits_the_index_agrees_with_the_store(tmp_path, project, edits):
    home = tmp_path / new_id()
    configure(home, model="none")
    with Runtime(home) as runtime:
        entries = write_many(runtime, project, crates(4))
        for which, change in edits:
            field = "status" if change in ("archived", "active") else "text"
            runtime.store.write.revise(entries[which].id, {field: change}, author="person")
            for word in ("heron", "otter", "pears")[which % 2 * 3 :]:
                holding = {entry.id for entry in runtime.store.entries.select(None) if word in entry.text}
                assert {hit.id for hit in runtime.index.search(word, None, k=9)} == holding


def test_a_hook_with_no_daemon_ranks_without_the_heavy_libraries(memory, home, project):
    memory.remember(**UV_RULE, paths=["*.toml"])
    script = f"""
import pathlib, sys
from tests.support import Agent
from toldonce.runtime import Runtime
runtime, project = Runtime({str(home)!r}, mode="fallback"), pathlib.Path({str(project)!r})
assert "[uv-not-pip]" in Agent(runtime, project).prompt("add a dependency")
assert "[uv-not-pip]" in Agent(runtime, project).edit("pyproject.toml")
assert not {{"numpy", "onnxruntime", "tokenizers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=__file__.rpartition("tests")[0])


def test_a_batch_does_not_end_among_entries_that_changed_together(home, project, runtime):
    configure(home, model="none")
    write_many(runtime, project, crates(510))
    runtime.store.db.run("UPDATE entries SET sequence = 510 WHERE sequence > 490")
    assert runtime.index.consult(lambda reader: reader.size, None, ["observation"]) == 510
