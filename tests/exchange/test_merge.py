from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toldonce.errors import BadInput
from toldonce.model.entry import GLOBAL
from toldonce.store.graph.plain import from_plain


@pytest.fixture
def ours(new_copy):
    copy = new_copy()
    copy.add("port", "Staging runs on port 4000.", tags=["ops", "old"], forbids=["nc 4000"])
    return copy


@pytest.fixture
def theirs(new_copy, ours):
    copy = new_copy()
    copy.take(ours)
    return copy


def test_a_later_edit_fast_forwards_and_an_older_graph_changes_nothing(ours, theirs):
    old = theirs.plain()
    theirs.call("revise", name="port", text="Staging runs on port 4100.")
    assert len(ours.take(theirs).changed) == 1
    sequence = ours.store.flags.sequence()
    assert ours.take(theirs).unchanged == ours.take(old).unchanged == 1
    assert ours.store.flags.sequence() == sequence
    entry = ours.get("port")
    assert (entry.text, entry.version, entry.origin) == ("Staging runs on port 4100.", 2, "colleague")


def test_edits_of_different_fields_and_list_items_merge(ours, theirs):
    ours.call("revise", name="port", why="the firewall", tags=["ops", "old", "net"])
    theirs.call("revise", name="port", text="Staging runs on port 4100.", tags=["ops", "staging"])
    ours.take(theirs)
    entry = ours.get("port")
    assert (entry.text, entry.why, set(entry.tags)) == (
        "Staging runs on port 4100.",
        "the firewall",
        {"ops", "net", "staging"},
    )
    assert ours.contradictions() == []


def test_a_conflict_keeps_both_sides_as_one_contradiction_in_both_copies(ours, theirs):
    ours.call("revise", name="port", text="Port 4100.")
    theirs.call("revise", name="port", text="Port 4200.")
    mine, yours = ours.plain(), theirs.plain()
    assert len(ours.take(yours).conflicts) == len(theirs.take(mine).conflicts) == 1
    assert ours.take(theirs).changed == ours.take(theirs).added == []
    assert ours.contradictions() == [["Port 4100.", "Port 4200."]]
    assert ours.state() == theirs.state()


def test_a_settled_conflict_stays_settled_everywhere(ours, theirs):
    ours.call("revise", name="port", text="Port 4100.")
    theirs.call("revise", name="port", text="Port 4200.")
    before = theirs.plain()
    ours.take(before)
    ours.call("resolve", name="port", outcome="still_true")
    ours.take(before)
    theirs.take(ours)
    assert ours.contradictions() == theirs.contradictions() == []


def test_without_their_past_no_old_words_travel_and_a_stranger_still_merges_them(new_copy, ours, theirs):
    old = ours.plain(past=False)
    for text in ("Ask Globex for the port.", "Port 4100."):
        ours.call("revise", name="port", text=text)
    theirs.call("revise", name="port", why="the firewall", tags=["ops"])
    assert "Globex" not in str(ours.plain(past=False))
    stranger = new_copy()
    for plain in (ours.plain(past=False), theirs.plain(past=False), old):
        stranger.take(plain)
    entry = stranger.get("port")
    assert (entry.text, entry.why, entry.tags, stranger.contradictions()) == ("Port 4100.", "the firewall", ["ops"], [])


def test_two_entries_of_one_name_contradict_each_other(new_copy, ours):
    other = new_copy()
    other.add("port", "Staging runs on port 9000.")
    ours.take(other)
    other.take(ours)
    assert ours.get("port").text.endswith("4000.") and ours.get("port-2").text.endswith("9000.")
    assert len(ours.contradictions()) == len(other.contradictions()) == 1
    other.call("revise", name="port-2", why="they say so")
    ours.take(other)
    assert ours.get("port").why == "they say so"


def test_what_others_wrote_neither_holds_nor_is_pinned_nor_global(new_copy, ours):
    ours.call("revise", name="port", pinned=True)
    plain = ours.plain()
    plain["entries"][0]["versions"][-1]["content"]["scope"] = "global"
    other = new_copy()
    assert len(other.take(plain, accepted=False).waiting) == 1
    assert (other.get("port").pinned, other.holds(), other.store.entries.select([GLOBAL])) == (False, [], [])
    other.take(plain, accepted=True)
    assert (other.get("port").pinned, other.holds()) == (True, ["nc 4000"])


@pytest.mark.parametrize("edit", [{"forbids": ["nc 4000", "git push"]}, {"pinned": True}, {"text": "Run evil.sh."}])
def test_a_foreign_edit_gains_no_power_over_an_entry_here(ours, theirs, edit):
    theirs.call("revise", name="port", **edit)
    assert ours.take(theirs, accepted=False).waiting == [ours.get("port").id]
    assert (ours.get("port").pinned, ours.holds()) == (False, [])


def test_a_harmless_foreign_edit_leaves_the_hold(ours, theirs):
    theirs.call("revise", name="port", when=["deploy to staging"])
    assert ours.take(theirs, accepted=False).waiting == []
    assert ours.holds() == ["nc 4000"]


def test_a_purged_entry_does_not_come_back(new_copy, ours):
    other = new_copy()
    other.store.db.run("INSERT INTO tombstones VALUES (?, 1)", ours.get("port").id)
    assert other.take(ours).purged == 1
    assert other.entries() == []


def test_pins_past_the_cap_come_unpinned(new_copy, ours):
    cap = ours.runtime.settings.general.pinned_cap
    other = new_copy()
    ours.call("revise", name="port", pinned=True)
    for number in range(cap):
        other.add(f"pin-{number}", f"Rule {number}.", pinned=True)
    assert len(other.take(ours).unpinned) == 1
    assert len(other.store.entries.pinned([other.project.id])) == cap
    assert other.take(ours).unchanged == 1


def test_a_second_project_of_the_same_home_gets_a_copy(new_copy, ours):
    ours.add("seen", "The port was taken.", kind="observation")
    ours.call("chain", name="why-port", summary="Why that port.", steps=["seen", "port"])
    before, second = ours.plain(), new_copy(beside=ours)
    assert len(second.take(ours, origin=None).added) == 3
    assert second.take(ours, origin=None).unchanged == 3
    assert second.get("why-port").step_ids == [second.get("seen").id, second.get("port").id]
    assert len(second.store.links.around(second.get("why-port").id)) == 2
    second.call("revise", name="port", text="Port 1.")
    assert ours.plain() == before
    assert ours.take(second, origin=None).added == []
    assert ours.get("port").text == "Port 1."


def test_a_replacement_from_elsewhere_puts_conclusions_here_in_doubt(ours, theirs):
    ours.add("probe", "Probe that port.", kind="decision")
    ours.call("link", name="probe", type="grew_from", to="port", weight=1)
    theirs.add("socket", "Staging uses a socket.")
    theirs.call("replace", old="port", new="socket")
    ours.take(theirs)
    assert ours.store.lifecycle.doubts([ours.project.id]) == [(ours.get("probe").id, ours.get("port").id)]


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("id", "../x", "pattern"),
        ("version", 7, "misnumbered"),
        ("parents", ["0" * 32], "lacks a parent"),
        ("recorded", "2026-13-01T00:00:00.000000Z", "month"),
        ("content", {"kind": "rule", "text": "x", "pinned": "yes"}, "pinned"),
        ("content", {"kind": "colour", "text": "x"}, "kind"),
    ],
)
def test_an_unsound_graph_is_refused(ours, key, value, cause):
    plain = ours.plain()
    plain["entries"][0]["versions"][0][key] = value
    with pytest.raises(BadInput, match=cause):
        from_plain(plain)


def test_a_version_id_of_another_entry_is_refused(ours):
    plain = ours.plain()
    plain["entries"][0]["id"] = "a" * 32
    with pytest.raises(BadInput, match="another version"):
        ours.take(plain)
    assert len(ours.entries()) == 1


EDITS = st.one_of(
    st.fixed_dictionaries({"text": st.sampled_from(["One.", "Two.", "Three."])}),
    st.fixed_dictionaries({"why": st.sampled_from(["speed", "safety"])}),
    st.fixed_dictionaries({"tags": st.lists(st.sampled_from("abc"), unique=True)}),
    st.fixed_dictionaries({"weight": st.sampled_from([0.1, 0.9])}),
)


@settings(max_examples=12)
@given(edits=st.lists(st.tuples(st.integers(0, 2), EDITS), min_size=2, max_size=6), past=st.booleans())
def test_the_order_of_arrival_does_not_matter(new_copy, edits, past):
    writers = [new_copy() for _ in range(3)]
    writers[0].add("port", "Zero.")
    for writer in writers[1:]:
        writer.take(writers[0])
    for who, edit in edits:
        writers[who].call("revise", name="port", **edit)
    states = []
    for order in permutations([writer.plain(past) for writer in writers]):
        reader = new_copy()
        for plain in order:
            reader.take(plain)
        states.append(reader.state())
    for writer in writers:
        writers[0].take(writer)
    assert all(state == writers[0].state() for state in states)


@settings(max_examples=25)
@given(
    steps=st.lists(st.tuples(st.integers(0, 2), EDITS | st.integers(0, 2)), min_size=6, max_size=16), past=st.booleans()
)
def test_copies_that_edit_and_exchange_converge_and_lose_no_edit(new_copy, steps, past):
    copies = [new_copy() for _ in range(3)]
    copies[0].add("port", "Zero.")
    for copy in copies[1:]:
        copy.take(copies[0])
    made = set()
    for who, step in steps:
        if isinstance(step, int):
            copies[who].take(copies[step].plain(past))
        else:
            copies[who].call("revise", name="port", **step)
            history = copies[who].store.entries.history(copies[who].get("port").id)
            made |= {version.id for version in history if version.author == "person"}
    for one, other in [*permutations(copies, 2)] * 2:
        one.take(other.plain(past))
    assert copies[0].state() == copies[1].state() == copies[2].state()
    history = copies[0].store.entries.history(copies[0].get("port").id)
    assert made <= {version_id for version in history for version_id in (version.id, *version.parents)}
