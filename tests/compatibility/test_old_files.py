"""A file of every format that toldonce has written still opens. `python -m scripts.fixtures` made them."""

import shutil

import apsw
import pytest

from tests.compatibility.agents import ClaudeCode
from tests.compatibility.checks import (
    assert_history,
    assert_link,
    assert_sound_and_current,
    assert_written_entries,
    layout,
)
from tests.compatibility.formats import written_formats
from tests.compatibility.story import CORRECTION, FILES, PASSPHRASE, RULE


def each(pattern):
    return pytest.mark.parametrize("file", sorted(FILES.glob(pattern)), ids=lambda path: path.name)


@pytest.fixture
def memory(user):
    with user.memory() as opened:
        yield opened


def test_each_format_has_its_file(user, memory):
    memory.remember(**RULE)
    formats = written_formats(user)
    wanted = {f"{sort}-{number}" for sort, newest in formats.items() for number in range(1, newest + 1)}
    assert {file.stem for file in FILES.iterdir()} == wanted


@each("store-*.db")
def test_a_store(file, user, new_user):
    user.home.mkdir(mode=0o700)
    shutil.copyfile(file, user.home / "memory.db")
    # The store's project is not this repository, so they are joined as those of a moved folder would be.
    user.toldonce("projects", "rename", "shop", "old-shop")
    user.toldonce("remember", "observation", "This is the new folder.")
    if file.stem == "store-1":  # a later one knows the repository again by its root commit
        user.toldonce("projects", "merge", "shop", "old-shop", "--yes")
    with user.memory() as memory:
        assert_written_entries(memory)
        assert_history(memory)
        assert memory.read("british").entry.scope == "global"
        assert "cart.py" in memory.read("totals").entry.stale
        assert memory.recall("pip for dependencies", kind="turn").hits[0].text == CORRECTION
        assert any(CORRECTION in entry.text for entry in memory.list(kind="lesson", status="any").entries)
        assert memory.review().proposals
        assert memory.whoami().name == "alice"
        assert memory.read("from-bob").entry.origin.startswith("bob")
    fresh = new_user("fresh")
    fresh.toldonce("remember", "observation", "This store is new.")
    assert_sound_and_current(user.home / "memory.db", fresh.home / "memory.db")
    user.start_daemon()
    agent = ClaudeCode(user, "new")
    assert f"[{RULE['name']}]" in agent.start()
    assert agent.is_held("pip install x")


@each("archive-*.cbor")
def test_an_archive(file, memory):
    memory.call("import", path=file, accept=True)
    assert_written_entries(memory)
    assert_history(memory)
    has_conversations = file.name != "archive-1.cbor"
    assert (CORRECTION in [hit.text for hit in memory.recall(kind="turn").hits]) == has_conversations


@each("pages-*.zip")
def test_a_markdown_export(file, memory):
    memory.call("import", path=file, accept=True)
    assert_written_entries(memory)
    assert_link(memory)


@each("passphrase-*.pack")
def test_a_pack_under_a_passphrase(file, memory, monkeypatch):
    monkeypatch.setenv("TOLDONCE_PASSPHRASE", PASSPHRASE)
    memory.peer_open(pack=file, yes=True)
    assert_written_entries(memory)
    assert CORRECTION in [hit.text for hit in memory.recall(kind="turn").hits]


@each("to-the-store-*.pack")
def test_a_pack_for_the_keys_of_a_restored_store(file, user):
    user.toldonce("restore", shutil.copy(FILES / "store-1.db", user.root))
    assert "bob" in user.run("toldonce", "peer", "open", file, "--yes").stdout
    assert user.toldonce("read", "from-bob")["entry"]["why"] == "they are shorter"


SCHEMA = """CREATE TABLE t (a TEXT UNIQUE, b TEXT CHECK (b != '--x'));  CREATE INDEX i ON t (a, b);
            CREATE TRIGGER g AFTER INSERT ON t BEGIN /* why */ DELETE FROM t WHERE a = 1; END;"""


@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        ("(a, b)", "(b, a)", True),
        ("a = 1", "a = 2", True),
        (" UNIQUE", "", True),
        ("'--x'", "'--y'", True),
        ("/* why */", "-- because\n", False),
        ("(a, b)", "( a,\r\nb )", False),
    ],
)
def test_a_layout_is_all_but_comments_and_spacing(old, new, differs, tmp_path):
    for name, schema in (("one", SCHEMA), ("other", SCHEMA.replace(old, new))):
        db = apsw.Connection(str(tmp_path / name))
        db.execute(schema)
        db.close()
    assert (layout(tmp_path / "one") != layout(tmp_path / "other")) == differs
