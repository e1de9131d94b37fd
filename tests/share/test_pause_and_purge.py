"""A sync brings back nothing that was purged, and moves nothing of a paused project."""

import pytest

from tests.support import files_holding
from toldonce.errors import Refused
from toldonce.share.nightly import sync_all
from toldonce.share.push import Pusher


@pytest.fixture
def pair(person, tmp_path):
    alice = person("alice")
    return alice, person("bob", trusting=[alice]), tmp_path / "shared"


@pytest.mark.parametrize("whole_project", [False, True])
def test_a_purged_entry_stays_away_though_its_author_edits_it(pair, whole_project):
    alice, bob, folder = pair
    alice.offer("merger", "The zebrafish merger.")
    alice.sync(folder)
    bob.sync(folder)
    bob.purge(**{"project": bob.project.name} if whole_project else {"name": "merger"}, yes=True)
    alice.revise(name="merger", why="The zebrafish board agreed.")
    alice.offer("other")
    alice.sync(folder)
    assert bob.sync(folder).added == ["other"]
    assert files_holding(bob.home, "zebrafish") == []


def test_ones_own_purged_entry_does_not_return_with_a_peers_edit(pair):
    alice, bob, folder = pair
    alice.offer("merger", "The zebrafish merger.")
    alice.sync(folder)
    bob.sync(folder)
    bob.share_allow()
    bob.revise(name="merger", why="Agreed.")
    bob.share_add(name=["merger"])
    bob.sync(folder)
    alice.purge(name="merger", yes=True)
    assert alice.sync(folder).withdrew == 1
    assert files_holding(alice.home, "zebrafish") == []


def test_a_paused_project_neither_sends_nor_receives(pair):
    alice, bob, folder = pair
    alice.sync(folder)
    alice.offer("merger", "The zebrafish merger.")
    bob.offer("his")
    bob.sync(folder)
    alice.pause()
    assert sync_all(alice.runtime) == []
    with pytest.raises(Refused, match="paused"):
        alice.sync(folder)
    assert (files_holding(folder, "zebrafish"), alice.names()) == ([], ["merger"])


@pytest.mark.parametrize("to_a_file", [False, True])
@pytest.mark.parametrize(("operation", "arguments"), [("pause", {}), ("purge", {"name": "merger", "yes": True})])
def test_a_pause_or_purge_during_a_sync_stops_it(pair, monkeypatch, operation, arguments, to_a_file):
    alice, _, folder = pair
    alice.offer("merger", "The zebrafish merger.")
    folder.mkdir()
    pending = Pusher.pending

    def interrupted(self, **options):
        records = pending(self, **options)
        getattr(alice, operation)(**arguments)
        return records

    monkeypatch.setattr(Pusher, "pending", interrupted)
    with pytest.raises(Refused):
        alice.share_export(path=folder / "records") if to_a_file else alice.sync(folder)
    assert files_holding(folder, "zebrafish") == []


def test_choosing_an_entry_shows_every_word_that_will_leave(alice):
    alice.share_allow()
    alice.note("queue", "Jobs go through the outbox. " * 20 + "At last.", why="A colleague lost the others.")
    shown = alice.share_add(kind=["decision"]).render()
    assert "At last." in shown and "A colleague lost the others." in shown
