"""Searching the server."""

import pytest

from bench.team_rig import offer
from tests.team.replies import texts
from toldonce.model.entry import LIST_FIELDS, NOTE_FIELDS
from toldonce.share.team_protocol import MOST_HITS
from toldonce.team.database import Sqlite


def test_search_takes_any_words_and_ranks_rare_ones_first(admin):
    notes = ["Don't pass --no-cache to the C++ build.", "先清理缓存再运行pytest", "Refunds go through the outbox.\0"]
    admin.publish("shop", *(offer(admin.identity, text) for text in notes))
    for start in (0, 200):
        filler = (f"The {('build', 'deploy')[n % 2]} of service {n} is slow." for n in range(start, start + 200))
        admin.publish("shop", *(offer(admin.identity, text) for text in filler))
    for query, expected in (("c++ build", 0), ("--no-cache", 0), ("缓存", 1), ('"refund" NOT (slow', 2)):
        assert texts(admin.search(query))[0] == notes[expected], query
    assert admin.search("\" ' ? % \0") == []


def test_search_finds_common_words_together_among_many(admin):
    admin.publish("shop", *(offer(admin.identity, f"Build {n}") for n in range(200)))
    admin.publish("shop", *(offer(admin.identity, f"Deploy {n}") for n in range(200)))
    admin.publish("shop", offer(admin.identity, "Build, then deploy."))
    admin.publish("shop", *(offer(admin.identity, f"Build {n}") for n in range(200)))
    admin.publish("shop", *(offer(admin.identity, f"Deploy {n}") for n in range(200)))
    assert texts(admin.search("deploy build", k=1)) == ["Build, then deploy."]


def test_words_are_indexed_again_when_the_analyser_changes(server, admin):
    admin.publish("shop", offer(admin.identity, "Zebras pay late."))
    with server.db.writing() as sql:
        sql.rows("UPDATE latest SET words = 'outdated'")
        sql.rows("UPDATE analyser SET edition = -1")
    assert admin.search("zebras") == []
    server.team.records.reindex_if_outdated()
    assert texts(admin.search("zebras")) == ["Zebras pay late."]


def test_entries_that_another_member_has_since_changed_hide_no_other_hit(admin):
    member, entries = admin.invite("member"), [f"{n:032x}" for n in range(2 * MOST_HITS)]
    admin.publish("shop", offer(admin.identity, "Zebras pay late in the winter."))
    admin.publish("shop", *(offer(admin.identity, "Zebras.", entry=entry) for entry in entries))
    member.publish("shop", *(offer(member.identity, "Okapis.", entry=entry) for entry in entries))
    assert texts(admin.search("zebras")) == ["Zebras pay late in the winter."]


def test_every_note_and_list_of_an_entry_is_searched(admin):
    fields = {name: f"in{name}" for name in NOTE_FIELDS} | {name: [f"in{name}"] for name in LIST_FIELDS}
    admin.publish("shop", offer(admin.identity, "Text.", **fields))
    assert [name for name in fields if not admin.search(f"in{name}")] == []


# PostgreSQL has three ways to the sample: its index, a scan, and the index after a scan that fell short.
@pytest.mark.parametrize(("probed_rows", "scanned_rows"), [(0, 0), (100, 10_000), (100, 150)])
def test_a_common_word_is_sampled_among_the_newest_entries(server, admin, monkeypatch, probed_rows, scanned_rows):
    if not isinstance(server.db, Sqlite):
        monkeypatch.setattr("toldonce.team.postgres._PROBED_ROWS", probed_rows)
        monkeypatch.setattr("toldonce.team.postgres._SCANNED_ROWS", scanned_rows)
    for start in (0, 150):
        batch = [offer(admin.identity, f"Slow build {n}", name="note") for n in range(start, start + 150)]
        admin.publish("shop", *batch)
    admin.publish("shop", offer(admin.identity, "Slowpoke buildbot."))
    admin.publish("payroll", offer(admin.identity, "Slow build."))
    with server.db.reading() as sql:
        for words in (["1xbuild"], ["1xslow", "1xbuild"]):
            assert server.db.newest_matches(sql, words, 200) == list(range(300, 100, -1))
    assert texts(admin.search("build", k=3, projects=["shop"])) == [f"Slow build {n}" for n in (299, 298, 297)]
