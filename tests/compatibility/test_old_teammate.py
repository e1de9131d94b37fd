"""A teammate on a release that knows no checks has read two rules in a shared folder, reworded them and sent them on.

`migrations` had checks then. `stash` had one once, which its author had taken off.
"""

import pytest

from tests.compatibility import snapshots

CHECKED = {
    "text": "Never edit a migration that has run.",
    "why": "They have run.",
    "checks": [{"never_edit": ["db/migrations/", "db/seeds/"]}],
    "enforce": "block",
    "until": "2999-03-05",
    "branches": ["main"],
}


@pytest.fixture
def reader(new_user):
    return new_user("reader")


@pytest.fixture
def root(reader):
    snapshots.unpack(snapshots.RELEASES / "0.1.0/checks-in-a-folder.tar.xz", reader.root.parent)
    return reader.root.parent


def assert_checks_and_edits(memory):
    memory.accept(all=True)
    entry, stash = memory.read("migrations").entry, memory.read("stash").entry
    assert {name: getattr(entry, name) for name in CHECKED} == CHECKED
    assert (stash.how, stash.checks) == ("Commit instead.", [])


def test_the_teammate_gets_the_checks_after_upgrading_and_is_asked_to_accept_them(root, reader):
    with reader.memory() as memory:
        assert memory.read("migrations").entry.checks == []
        assert memory.share_sync().reports[0].waiting == ["migrations"]
        assert "db/seeds/" in memory.accept("migrations").render()
        assert_checks_and_edits(memory)
        assert memory.share_sync().reports[0].changed == []


@pytest.mark.parametrize("signers", [("author", "reader"), ("reader", "author")])
def test_their_edit_strips_no_check_in_whichever_order_it_arrives(signers, root, user):
    with user.memory() as memory:
        for signer in signers:
            memory.trust(str(root / f"{signer}.card"))
            memory.share_sync(root / "folder")
        assert_checks_and_edits(memory)


def test_an_edit_between_the_upgrade_and_the_first_sync_strips_no_check(root, reader):
    with reader.memory() as memory:
        memory.revise("migrations", how="Add a new one.")
        memory.share_sync()
        assert_checks_and_edits(memory)
        assert memory.read("migrations").entry.how == "Add a new one."


def test_a_pack_brings_the_checks_also_when_their_own_edit_is_the_latest(root, reader, user):
    with user.memory() as memory:
        for signer in ("author", "reader"):
            memory.trust(str(root / f"{signer}.card"))
        memory.share_sync(root / "folder")
        memory.accept(all=True)
        memory.share_allow()
        memory.peer_send(to=[str(root / "reader.card")], name=["migrations", "stash"], out=root / "a.pack", yes=True)
    with reader.memory() as memory:
        memory.peer_open(root / "a.pack", yes=True)
        assert_checks_and_edits(memory)
