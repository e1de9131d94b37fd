"""Checks travel with their entry, and a peer can neither put one in force nor lift a block."""

import json
import shutil
from dataclasses import replace

import pytest

from tests.share.test_newer_versions import by_export, by_folder, by_pack
from toldonce.model.entry import check_fields
from toldonce.model.graph import Graph
from toldonce.share.incoming import merge_incoming
from toldonce.share.outgoing import outgoing_graph
from toldonce.store.graph.plain import to_plain

OLD, SEEDS, STASH = {"never_edit": ["db/old/"]}, {"never_edit": ["db/seeds/"]}, {"never_run": ["git stash"]}
CHECKS = [
    OLD,
    {"never_write": r'password\s*=\s*"[^"]+"', "example": 'password = "[REDACTED:secret]"'},
    {"must_confirm": True, "in": ["src/"], "branches": ["1.10", "no"]},
    {"never_dream": {"depth": 3, "of": [None, True]}, "during": "the night"},  # of a newer version
]
FIELDS = {"checks": CHECKS, "enforce": "ask", "until": "2999-01-01", "branches": ["release/*", "1.10"]}
# What the first release takes in a version's content. It refuses a record with any other key.
FIRST_FIELDS = {"kind", "text", "name", "commit", "branch", "details"}


@pytest.fixture
def bob(person, alice):
    return person("bob", trusting=[alice])


def checked_note(person, **fields):
    person.store.write.revise(person.note("old").id, fields, author="person")


@pytest.mark.parametrize("carry", [by_export("all.cbor"), by_export("pages"), by_folder, by_pack])
def test_the_fields_arrive_whole_and_so_does_their_removal(carry, alice, bob):
    checked_note(alice, **FIELDS)
    carry(alice, bob)
    assert check_fields(bob.entry("old")) == FIELDS
    alice.revise(name="old", checks=[], enforce="hold", until="none", branches=[])
    carry(alice, bob)
    assert check_fields(bob.entry("old")) == {}


def test_a_record_has_only_fields_that_the_first_release_takes(alice):
    checked_note(alice, **FIELDS)
    plain = to_plain(outgoing_graph(alice.store, [alice.entry("old")]), for_peers=True)
    content = plain["entries"][0]["versions"][0]["content"]
    assert set(content) == FIRST_FIELDS
    assert content["details"] == {"fields": FIELDS}


def test_an_entry_without_checks_says_nothing_of_them(alice):
    checked_note(alice, why="Because.")
    plain = json.dumps(to_plain(outgoing_graph(alice.store, [alice.entry("old")]), for_peers=True))
    assert not any(name in plain for name in FIELDS)


def test_checks_that_were_edited_apart_are_merged_one_by_one(alice, bob):
    alice.note("old", checks=[OLD, STASH])
    by_folder(alice, bob)
    alice.revise(name="old", checks=[OLD], until="2999-01-01")
    bob.revise(name="old", checks=[OLD, STASH, SEEDS], enforce="ask")
    by_folder(alice, bob)
    by_folder(bob, alice)
    alice.accept(name="old")
    by_folder(alice, bob)
    for person in (alice, bob):
        assert check_fields(person.entry("old")) == {"checks": [OLD, SEEDS], "enforce": "ask", "until": "2999-01-01"}
        assert person.names() == ["old"]


def test_a_removal_stands_when_an_older_record_arrives_after_it(person, alice, tmp_path):
    alice.offer("old", checks=[OLD])
    alice.sync(tmp_path / "new")
    shutil.copytree(tmp_path / "new", tmp_path / "stale")
    alice.revise(name="old", checks=[])
    alice.sync(tmp_path / "new")
    carol = person("carol", trusting=[alice])
    for folder in ("new", "stale"):
        carol.sync(tmp_path / folder)
    assert (carol.entry("old").version, carol.entry("old").checks) == (2, [])


@pytest.mark.parametrize(
    "change", [{"checks": [OLD, STASH]}, {"enforce": "block"}, {"branches": []}, {"until": "none"}]
)
def test_what_stops_more_waits_to_be_accepted(change, alice, bob):
    alice.note("old", checks=[OLD], branches=["main"], until="2999-01-01")
    by_folder(alice, bob)
    assert not bob.entry("old").accepted
    assert "never edit `db/old/`.\nAt a breach, the action is held once" in bob.accept(name="old").render()
    alice.revise(name="old", **change)
    by_folder(alice, bob)
    assert bob.entry("old").accepted and check_fields(bob.entry("old")) != check_fields(alice.entry("old"))
    bob.accept(name="old")
    assert check_fields(bob.entry("old")) == check_fields(alice.entry("old"))


def test_a_peer_cannot_put_checks_into_a_version_that_was_written_here(alice):
    alice.note("old")
    (history,) = outgoing_graph(alice.store, [alice.entry("old")]).entries
    forged = [replace(version, content=replace(version.content, checks=[OLD])) for version in history.versions]
    graph = Graph([replace(history, versions=forged)], [])
    merge_incoming(alice.store, graph, alice.project.id, origin="bob", audience="bob", accepted=True)
    assert alice.entry("old").checks == []
