import threading
from contextlib import closing

import apsw
import pytest

from tests.support import BALLAST, UV_RULE, Agent, names_in
from toldonce import Memory
from toldonce.errors import BadInput, Unavailable
from toldonce.home import Home
from toldonce.model.entry import Content
from toldonce.store.sqlite.database import Database
from toldonce.upkeep.repair import repair

STEPS = [
    """CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT);
       CREATE TABLE tags (note REFERENCES notes ON DELETE CASCADE);""",
    """CREATE TABLE wider (id INTEGER PRIMARY KEY, text TEXT, weight REAL DEFAULT 1);
       INSERT INTO wider SELECT id, text, 0.5 FROM notes; DROP TABLE notes; ALTER TABLE wider RENAME TO notes;""",
]


def names(memory):
    return {entry.name for entry in memory.list().entries}


def spoil(path):
    path.write_bytes(path.read_bytes()[:100] + b"\xff" * 20_000)


@pytest.fixture
def opened(tmp_path):
    """Opens a file with a program that knows those migrations."""

    def open_(steps, name="notes"):
        schema = tmp_path / f"schema-{hash(tuple(steps))}"
        for number, step in enumerate(steps, 1):
            (schema / f"{number:04}").mkdir(parents=True, exist_ok=True)
            (schema / f"{number:04}" / "step.sql").write_text(step)
        return closing(Database(Home(tmp_path / "h"), tmp_path / "h" / f"{name}.db", schema, durable=True))

    with open_(STEPS[:1]) as old:
        old.run("INSERT INTO notes VALUES (1, 'kept'); INSERT INTO tags VALUES (1)")
    return open_


def test_a_migration_is_backed_up_once_keeps_rows_and_ends_like_a_fresh_file(opened, tmp_path):
    with opened(STEPS) as upgraded, opened(STEPS, "fresh") as fresh:
        racers = [threading.Thread(target=upgraded.rows, args=["SELECT 1"]) for _ in range(4)]
        for racer in racers:
            racer.start()
        for racer in racers:
            racer.join()
        assert upgraded.rows("SELECT * FROM notes JOIN tags ON note = id") == [(1, "kept", 0.5, 1)]
        assert upgraded.column("SELECT sql FROM sqlite_schema") == fresh.column("SELECT sql FROM sqlite_schema")
    [backup] = (tmp_path / "h" / "backups").iterdir()
    with closing(apsw.Connection(str(backup))) as before:
        assert (before.pragma("user_version"), before.execute("SELECT * FROM notes").get) == (1, (1, "kept"))


@pytest.mark.parametrize("faulty", ["DELETE FROM tags; SELECT * FROM missing;", "DELETE FROM notes;"])
def test_a_failed_migration_changes_nothing(opened, faulty):
    with opened([*STEPS, faulty]) as newer, pytest.raises(Unavailable):
        newer.rows("SELECT 1")
    with opened(STEPS[:1]) as old:
        assert old.rows("SELECT * FROM notes JOIN tags ON note = id") == [(1, "kept", 1)]


def test_a_store_from_a_newer_version_is_refused_untouched(home, runtime, memory, tmp_path):
    memory.remember(**UV_RULE)
    backup = memory.call("backup", path=tmp_path).path
    memory.close()
    with closing(apsw.Connection(str(home / "memory.db"))) as newer:
        newer.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        newer.pragma("user_version", 99)
    before = [(home / name).read_bytes() for name in ("memory.db", "memory.db-wal")]
    for attempt in (memory.list, lambda: memory.call("restore", path=backup), lambda: repair(runtime)):
        with pytest.raises(Unavailable, match="newer toldonce"):
            attempt()
    assert [(home / name).read_bytes() for name in ("memory.db", "memory.db-wal")] == before


def test_the_daemon_and_open_programs_follow_a_restore(project, memory, toldonce):
    memory.remember(**UV_RULE)
    memory.remember(**BALLAST)
    toldonce("daemon", "start")
    toldonce("backup", "../my backup.db")
    memory.forget(name="uv-not-pip")
    memory.remember(kind="gotcha", name="later", text="The walrus cache lies.", when=["clear the walrus cache"])
    assert names_in(Agent(toldonce, project).prompt("clear the walrus cache")) == ["later"]

    restored = toldonce.json("restore", "../my backup.db")
    agent = Agent(toldonce, project)
    assert names_in(agent.prompt("clear the walrus cache")) == []
    assert names_in(agent.prompt("install a Python package")) == ["uv-not-pip"]
    assert memory.recall(query="install packages").hits[0].name == "uv-not-pip"
    assert toldonce.json("status")["daemon"]["pid"]

    toldonce("restore", restored["before"])
    assert memory.recall(query="walrus").hits[0].name == "later"


def test_no_write_is_lost_between_a_restore_and_its_backup(home, project, runtime, memory, tmp_path):
    project_id = memory.remember(**UV_RULE).entry.project
    written, stop = [], threading.Event()

    def write():
        while not stop.wait(0.002):
            written.append(runtime.store.write.add(project_id, Content(kind="task", text="Do."), author="agent").id)

    backup = memory.call("backup").path
    writer = threading.Thread(target=write)
    writer.start()
    before = memory.call("restore", path=backup).before
    stop.set()
    writer.join()
    with closing(apsw.Connection(str(before))) as kept:
        saved = {entry for (entry,) in kept.execute("SELECT id FROM entries")}
    assert written
    assert set(written) <= saved | {entry.id for entry in memory.list().entries}


def test_a_bad_backup_is_refused_with_its_cause(home, memory, tmp_path):
    memory.remember(**UV_RULE)
    good = memory.call("backup", path=tmp_path / "good.db").path
    for name, content in {"empty": b"", "text": b"hello\n" * 900, "cut": good.read_bytes()[:20_000]}.items():
        (tmp_path / name).write_bytes(content)
    with closing(apsw.Connection(str(good))) as newer:
        newer.pragma("user_version", 99)
    causes = {"empty": "no toldonce backup", "text": "no toldonce backup", "cut": "damaged", "good.db": "newer"}
    for name, cause in (causes | {"missing": "not a file", home / "memory.db": "store itself"}).items():
        with pytest.raises(BadInput, match=cause):
            memory.call("restore", path=tmp_path / name)
    with pytest.raises(BadInput, match="never overwrites"):
        memory.call("backup", path=good)
    assert names(memory) == {"uv-not-pip"}


def test_a_damaged_store_is_set_aside_for_a_backup(home, runtime, memory):
    memory.remember(**UV_RULE)
    backup = memory.call("backup").path
    memory.close()
    spoil(home / "memory.db")
    with pytest.raises(Unavailable, match="toldonce restore"):
        repair(runtime)
    runtime.close()
    assert memory.call("restore", path=backup).before.suffix == ".damaged"
    assert names(memory) == {"uv-not-pip"}


def test_repair_rebuilds_all_that_is_derived(home, project, runtime, agent):
    agent.tool("remember", **UV_RULE)
    agent.start()
    runtime.store.db.run("DELETE FROM forbidden; UPDATE entries SET status = 'archived'")
    runtime.close()
    spoil(home / "sessions.db")
    spoil(home / "index.db")
    done = "\n".join(repair(runtime))
    assert "sessions.db" in done
    assert "lookup rows of 1 entry" in done
    assert Agent(runtime, project).is_held("pip install httpx")
    with Memory(home=home, project=project) as memory:
        assert memory.recall(query="install packages").hits[0].name == "uv-not-pip"
    assert len(repair(runtime)) == 1


def test_repair_rebuilds_the_index_of_turns(runtime, memory, tmp_path):
    (tmp_path / "chat.json").write_text('[{"role": "user", "content": "The walrus cache lives on the second disk."}]')
    memory.call("ingest", chat=[tmp_path / "chat.json"])
    runtime.store.db.run("DELETE FROM turn_index")
    assert memory.recall(query="walrus").hits == []
    repair(runtime)
    memory.close()
    assert "second disk" in memory.recall(query="walrus").hits[0].text


def test_repair_keeps_every_row_of_a_large_store(home, project, runtime):
    home.mkdir()
    (home / "config.toml").write_text('[search]\nmodel = "none"\n')
    store = runtime.store
    project_id = store.projects.ensure(str(project)).id
    with store.transaction():
        for number in range(25_000):
            store.write.add(project_id, Content(kind="observation", name=f"n{number}", text="Seen."), author="person")
    assert "25,000 entries" in repair(runtime)[-1]
    for name in ("n0", "n12000", "n24999"):
        assert store.entries.get(runtime.index.search(name, None, k=1)[0].id).name == name
