"""The examples that write, find, import and keep entries."""

import json

from tests.compatibility.story import RULE

TELL_UV = (
    'toldonce remember rule "Install with uv, never pip." --name uv-not-pip --why "pip broke the lock file" '
    '--when "add a dependency" --when "install a package" --forbids "pip install"'
)
TELL_MIGRATIONS = (
    'toldonce remember rule "Never edit an applied migration." --name frozen-migrations --why "production has run it" '
    '--when "add a column to a table" --paths "db/migrations/"'
)


def test_telling_and_hearing(reader):
    assert reader.asks(TELL_UV)["entry"]["forbids"] == ["pip install"]
    assert reader.asks(TELL_MIGRATIONS)["entry"]["paths"] == ["db/migrations/"]
    reader.types("toldonce daemon start")
    assert "Install with uv, never pip." in reader.types("toldonce context")
    assert "[uv-not-pip]" in str(reader.asks('toldonce prime "add httpx as a dependency"'))
    assert "[frozen-migrations]" in reader.types("toldonce prime --file db/migrations/0007.sql")
    assert "[toldonce] Held:" in reader.types('toldonce prime --command "pip install httpx" --explain')
    assert "uv-not-pip" in str(reader.asks("toldonce prime --explain TEXT", TEXT="install a package"))
    assert reader.asks('toldonce recall "how do we install packages"')["hits"][0]["name"] == "uv-not-pip"
    reader.asks('toldonce revise uv-not-pip --how "Run uv add PACKAGE."')
    assert reader.asks("toldonce read uv-not-pip")["entry"]["how"] == "Run uv add PACKAGE."
    assert len(reader.asks("toldonce list")["entries"]) == 2
    assert reader.asks("toldonce journal")["sessions"] == []
    assert reader.asks("toldonce status")["entries"] == {"rule": 2}
    assert reader.asks("toldonce paths")["paths"]["home"] == str(reader.home)
    reader.asks("toldonce pause")
    assert reader.toldonce("status")["paused"]
    reader.asks("toldonce resume")
    reader.types("toldonce daemon stop")


def test_changing_entries(reader):
    reader.without_the_model()
    with reader.memory() as memory:
        for name in ("redis", "kafka", "one-worker"):
            memory.remember(kind="decision", name=name, text=f"Queue with {name}.")
        memory.remember(kind="task", name="migrate", text="Move the jobs.")
        reader.asks("toldonce remember KIND TEXT", KIND="observation", TEXT="Jobs take a minute.")
        link = {"NAME": "one-worker", "TYPE": "grew_from", "TO": "redis", "WEIGHT": 0.8}
        reader.asks("toldonce link NAME TYPE TO --weight WEIGHT", link)
        chain = {"NAME": "why-kafka", "SUMMARY": "How Kafka came.", "STEPS": "redis", "…": "kafka"}
        reader.asks("toldonce chain NAME SUMMARY STEPS …", chain)
        assert "one-worker" in str(reader.asks("toldonce replace OLD NEW", OLD="redis", NEW="kafka"))
        reader.asks("toldonce resolve NAME still_true", NAME="one-worker")
        reader.asks("toldonce resolve NAME OUTCOME", NAME="migrate", OUTCOME="doing")
        assert reader.asks("toldonce board")["doing"][0]["name"] == "migrate"
        reader.asks("toldonce revise NAME", NAME="kafka", more="--tags queue")
        reader.asks("toldonce revise NAME --text ...", {"...": "Queue with Kafka 4."}, NAME="kafka")
        assert reader.asks("toldonce forget NAME", NAME="kafka")["entry"]["status"] == "archived"
        assert reader.asks("toldonce undo NAME", NAME="kafka")["entry"]["status"] == "active"
        assert reader.asks("toldonce read NAME", NAME="why-kafka")["entry"]["steps"] == ["redis", "kafka"]
        reader.asks("toldonce link NAME TYPE TO", NAME="redis", TYPE="part_of", TO="why-kafka", more="--remove")
        extended = reader.asks("toldonce chain NAME", NAME="why-kafka", more="'' migrate")
        assert extended["entry"]["steps"] == ["kafka", "migrate"]
        called = reader.types("toldonce call OPERATION JSON", OPERATION="read", JSON='{"name": "kafka"}')
        assert json.loads(called)["entry"]["text"] == "Queue with Kafka 4."
        assert "Kafka" in json.loads(reader.types("toldonce call OPERATION", OPERATION="context"))["text"]
        reader.asks("toldonce purge NAME", NAME="migrate", stdin="y\n")
        assert memory.list(kind="task", status="any").entries == []


def test_projects_and_homes(reader):
    reader.without_the_model()
    other, elsewhere = reader.root / "other", reader.root / "elsewhere"
    other.mkdir()
    for folder in (reader.folder, other):
        reader.toldonce("remember", "observation", f"This is {folder.name}.", "--project", folder)
    reader.asks("toldonce projects merge OLD NEW", OLD="other", NEW="shop", stdin="y\n")
    (third := reader.root / "third").mkdir()
    reader.toldonce("remember", "observation", "This is the third.", "--project", third)
    reader.asks("toldonce projects rename NAME TO", NAME="third", TO="renamed")
    reader.asks("toldonce projects merge NAME INTO", NAME="renamed", INTO="shop", more="--yes")
    assert [(each["name"], each["entries"]) for each in reader.asks("toldonce projects")["projects"]] == [("shop", 3)]
    assert reader.asks("toldonce --home FOLDER …", {"…": "paths"}, FOLDER=elsewhere)["paths"]["home"] == str(elsewhere)


def test_import_and_export(reader):
    reader.without_the_model()
    reader.write("shop/AGENTS.md", "- Never run `pip install`.\n")
    reader.write("shop/CLAUDE.md", "- Format Python with `ruff format` before each commit.\n")
    with reader.memory() as memory:
        reader.asks("toldonce import PATH --dry-run", PATH="AGENTS.md")
        assert memory.list().entries == []
        reader.asks("toldonce import AGENTS.md")
        assert "pip install" in memory.list().entries[0].forbids
        reader.asks("toldonce import .")
        assert len(memory.list().entries) == 2
        reader.asks("toldonce export memory.zip")
        reader.asks("toldonce export memory.cbor --all")
        reader.asks("toldonce export PATH", PATH=reader.root / "pages")
        for text in reader.copies("json", '"kind": "rule"'):
            reader.asks("toldonce import PATH", PATH=reader.write("entries.jsonl", text))
            assert "grew from [lock-broke] (0.8" in memory.tool("read", {"name": "uv-not-pip"})
    assert {file.name for file in reader.folder.glob("memory.*")} == {"memory.zip", "memory.cbor"}
    assert (reader.root / "pages/shop").is_dir()


def test_a_markdown_page(reader):
    reader.without_the_model()
    for text in reader.copies("markdown", "name: uv-not-pip"):
        reader.toldonce("import", reader.write("pages/shop/uv-not-pip.md", text).parents[1], "--accept")
        entry = reader.toldonce("read", "uv-not-pip")["entry"]
        assert (entry["how"], entry["forbids"]) == ("Run uv add.", ["pip install"])


def test_backups_and_encryption(reader):
    reader.without_the_model()
    reader.toldonce("remember", "rule", RULE["text"], "--name", RULE["name"])
    (disk := reader.root / "disk").mkdir()
    plain = reader.asks("toldonce backup")["path"]
    reader.asks("toldonce restore FILE", FILE=plain)
    reader.asks("toldonce restore PATH", PATH=plain)
    reader.types("toldonce encryption on", expect=2)  # as on a machine without a keyring
    reader.asks("toldonce encryption on --key-file ~/.keys/toldonce")
    reader.asks("toldonce backup /mnt/disk/", {"/mnt/disk/": disk})
    (sealed,) = disk.iterdir()
    assert RULE["text"].encode() not in sealed.read_bytes()
    reader.asks("toldonce encryption on --key-file NEW", NEW=reader.root / "new.key")
    moved = (reader.root / "new.key").rename(reader.root / "moved.key")
    reader.asks("toldonce encryption on --key-file NEW_PLACE", NEW_PLACE=moved)
    assert "moved.key" in str(reader.asks("toldonce encryption"))
    reader.asks("toldonce encryption off")
    reader.asks("toldonce restore FILE --key-file KEY", FILE=sealed, KEY=reader.root / ".keys/toldonce")
    assert reader.toldonce("read", RULE["name"])["entry"]["text"] == RULE["text"]
