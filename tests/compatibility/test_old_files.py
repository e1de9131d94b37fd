"""A file of every format that toldonce has written still opens. `python -m scripts.fixtures` made them."""

import shutil
from contextlib import closing

import pytest

from tests.compatibility.story import FILES, PASSPHRASE, RULE
from tests.learning.history import CORRECTION
from tests.support import names_in
from toldonce.exchange import archive, page_text
from toldonce.home import Home
from toldonce.share import signed
from toldonce.store.database import Database, newest_format


def each(pattern):
    return pytest.mark.parametrize("file", sorted(FILES.glob(pattern)), ids=lambda path: path.name)


def assert_written_entries(memory):
    rule = memory.read(RULE["name"]).entry
    assert {field: getattr(rule, field) for field in RULE} == RULE
    assert memory.read("kafka").entry.why == "Redis lost jobs"
    assert memory.read("spec").entry.text == "  先清理缓存\r\nline two\n"
    task, guess = memory.read("migrate").entry, memory.read("slow-disk").entry
    assert (task.due, task.remind_days, guess.verdict, guess.evidence) == ("2027-03-01", 3, "disproven", "it was DNS")
    assert memory.recall("缓存").hits[0].name == "spec"


def assert_history(memory):
    assert len(memory.read(RULE["name"]).history) == 2
    assert memory.read("redis").entry.status == "replaced"
    assert "grew from [redis] (0.8" in memory.read("one-worker").render()
    assert memory.read("why-kafka").entry.steps == ["redis", "kafka"]


def layout(db):
    """All but comments and spacing, which a migration cannot change."""
    return db.rows(
        """SELECT s.type, s.name, c.name, c.type, c."notnull", c.dflt_value, c.pk FROM sqlite_schema s
           LEFT JOIN pragma_table_xinfo(s.name) c WHERE s.name NOT LIKE 'sqlite%' ORDER BY 1, 2, c.cid"""
    )


def test_each_format_has_its_file():
    formats = {"store": newest_format("memory"), "archive": archive.VERSION, "pages": page_text.FORMAT}
    formats |= {"passphrase": signed.FORMAT, "to-the-store": signed.FORMAT}
    wanted = {f"{sort}-{number}" for sort, newest in formats.items() for number in range(1, newest + 1)}
    assert {file.stem for file in FILES.iterdir()} == wanted


@each("store-*.db")
def test_a_store(file, home, memory, runtime, agent, project, tmp_path):
    home.mkdir(mode=0o700)
    shutil.copyfile(file, home / "memory.db")
    with closing(Database(Home(tmp_path), tmp_path / "fresh.db", "memory", durable=False)) as fresh:
        assert layout(runtime.store.db) == layout(fresh)
    assert runtime.store.db.faults() == []
    runtime.store.projects.add_alias(runtime.store.projects.get("shop").id, f"git:{project.resolve()}/.git")
    assert_written_entries(memory)
    assert_history(memory)
    assert RULE["name"] in names_in(agent.start())
    assert agent.is_held("pip install x")
    assert memory.read("british").entry.scope == "global"
    assert "cart.py" in memory.read("totals").entry.stale
    assert memory.recall("pip for dependencies", kind="turn").hits[0].text == CORRECTION
    assert any(CORRECTION in entry.text for entry in memory.list(kind="lesson").entries)
    assert memory.call("review").proposals
    assert memory.call("whoami").name == "alice"
    assert memory.read("from-bob").entry.origin.startswith("bob")


@each("archive-*.cbor")
def test_an_archive(file, memory):
    memory.call("import", path=file, accept=True)
    assert_written_entries(memory)
    assert_history(memory)


@each("pages-*.zip")
def test_a_markdown_export(file, memory):
    memory.call("import", path=file, accept=True)
    assert_written_entries(memory)
    assert "grew from [redis] (0.8" in memory.read("one-worker").render()


@each("passphrase-*.pack")
def test_a_pack_under_a_passphrase(file, memory, monkeypatch):
    monkeypatch.setenv("TOLDONCE_PASSPHRASE", PASSPHRASE)
    memory.call("peer_open", pack=file, yes=True)
    assert_written_entries(memory)
    assert CORRECTION in [hit.text for hit in memory.recall(kind="turn").hits]


@each("to-the-store-*.pack")
def test_a_pack_for_the_keys_of_a_restored_store(file, memory):
    memory.call("restore", path=max(FILES.glob("store-*.db")))
    assert "bob" in memory.call("peer_open", pack=file, yes=True).render()
    assert memory.read("from-bob").entry.why == "they are shorter"
