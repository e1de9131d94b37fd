"""A shared folder that a release filled is still heard, by new memories and by those that synced with it."""

import pytest

from tests.compatibility import snapshots
from tests.compatibility.checks import assert_rule


@pytest.fixture
def author(new_user):
    return new_user("author")


@pytest.fixture
def reader(new_user):
    return new_user("reader")


@pytest.fixture
def root(release, author, reader):
    snapshots.unpack(release / "shared-folder.tar.xz", author.root.parent)
    return author.root.parent


def names(user):
    return sorted(entry["name"] for entry in user.toldonce("list")["entries"])


@pytest.mark.parametrize(("command", "source"), [("sync", "folder"), ("import", "records.jsonl")])
def test_a_new_memory_hears_the_records(command, source, root, user):
    user.toldonce("trust", root / "author/card")
    user.toldonce("share", command, root / source)
    assert names(user) == ["kafka", "uv-not-pip"]
    with user.memory() as memory:
        kafka = memory.read("kafka").entry
        assert (kafka.why, kafka.origin.partition("#")[0]) == ("Redis lost jobs", "author")
        assert "grew from [uv-not-pip] (0.8" in memory.tool("read", {"name": "kafka"})
        memory.accept("uv-not-pip")
        assert_rule(memory)


def test_a_reader_catches_up_with_a_revision_and_a_withdrawal(root, reader):
    assert names(reader) == ["kafka", "uv-not-pip", "withdrawn"]
    reader.toldonce("share", "sync")
    assert names(reader) == ["kafka", "uv-not-pip"]
    assert reader.toldonce("read", "kafka")["entry"]["why"] == "Redis lost jobs"


def test_the_author_sends_on_under_the_same_key(root, author, reader):
    author.toldonce("revise", "kafka", "--text", "Queue with Kafka 4.")
    for each in (author, reader):
        each.toldonce("share", "sync")
    assert reader.toldonce("read", "kafka")["entry"]["text"] == "Queue with Kafka 4."
    assert names(reader) == ["kafka", "uv-not-pip"]
