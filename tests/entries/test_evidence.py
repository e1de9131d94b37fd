"""How evidence adds up, and how far doubt spreads."""

import pytest

from toldonce import Memory
from toldonce.errors import BadInput, Conflict, NotFound

pytestmark = pytest.mark.usefixtures("without_similar")
CONFLICT = "EVIDENCE CONFLICTS"


@pytest.fixture
def guess(add, memory):
    add("hypothesis", "dns", text="DNS causes the timeouts.", paths=["net/"])
    add("observation", "by-ip")
    add("observation", "resolver-log")
    return lambda: memory.read("dns").entry


def names(entries):
    return {entry.name for entry in entries}


@pytest.mark.parametrize(
    ("first", "second", "verdict"), [("disproves", "confirms", "disproven"), ("confirms", "disproves", "confirmed")]
)
def test_weak_evidence_flips_no_verdict_and_is_shown_as_a_conflict(memory, agent, guess, first, second, verdict):
    memory.link("by-ip", first, "dns", 1)
    reply = memory.link("resolver-log", second, "dns", 0.2).render()
    assert guess().verdict == verdict
    for said in (reply, memory.read("dns").render(), memory.list().render(), agent.edit("net/a.py")):
        assert f"{verdict}, {CONFLICT}" in said
    assert "Weakly" in reply and "see [by-ip]" in reply


def test_weak_evidence_alone_decides_nothing_and_doubts_nothing(memory, add, guess):
    add("decision", "hosts", "dns", "resolver-log")
    assert memory.link("by-ip", "disproves", "dns", 0.3).dependents == []
    assert memory.link("by-ip", "disproves", "resolver-log", 0.3).dependents == []
    assert (guess().verdict, guess().evidence) == ("open", "Weakly against: see [by-ip]")
    assert names(memory.link("by-ip", "disproves", "dns", 0.9).dependents) == {"hosts"}
    assert (guess().verdict, guess().evidence) == ("disproven", "Against: see [by-ip]")


@pytest.mark.parametrize("note", ["The log shows retries.", None])
def test_strong_evidence_on_both_sides_stays_a_conflict_until_it_is_judged(memory, add, guess, note):
    memory.resolve("dns", "confirmed", note)
    add("decision", "hosts", "dns")
    assert names(memory.link("by-ip", "disproves", "dns", 1).dependents) == {"hosts"}
    assert f"inconclusive, {CONFLICT}" in memory.read("dns").render()
    memory.resolve("dns", "confirmed", "That address was cached.")
    assert CONFLICT not in memory.read("dns").render()
    assert guess().evidence.startswith("That address was cached.\nEarlier, against: see [by-ip]\nFor: ")
    assert memory.read("hosts").doubts == []


def test_a_disproof_is_never_the_evidence_of_a_confirmation(memory, guess):
    memory.resolve("dns", "disproven", "It hangs by IP too.")
    assert "give the evidence" in memory.tool("resolve", {"name": "dns", "outcome": "confirmed"})
    memory.revise("dns", verdict="confirmed")
    assert guess().evidence == "Earlier, against: It hangs by IP too."


def test_notes_add_up_by_every_way_and_a_person_can_edit_them(memory, guess):
    memory.tool("resolve", {"name": "dns", "outcome": "open", "note": "Only in staging."})
    memory.tool("revise", {"name": "dns", "evidence": "Only at night."})
    memory.tool("resolve", {"name": "dns", "outcome": "inconclusive", "note": "No access to the resolver."})
    memory.tool("resolve", {"name": "dns", "outcome": "inconclusive", "note": "No access to the resolver."})
    assert guess().evidence == "No access to the resolver.\nEarlier: Only at night.\nEarlier: Only in staging."
    assert "(hypothesis, inconclusive, today)" in memory.list().render()
    assert memory.revise("dns", evidence="Unknown.").entry.evidence == "Unknown."


def test_removing_a_link_takes_back_what_it_did_and_undo_puts_it_back(memory, add, guess):
    add("decision", "hosts", "dns")
    memory.link("resolver-log", "confirms", "dns", 1)
    memory.link("by-ip", "disproves", "dns", 1)
    reply = memory.tool("link", {"name": "by-ip", "type": "disproves", "to": "dns", "remove": True})
    assert reply == "Removed the link [by-ip] disproves [dns].\nNow [dns] (hypothesis, confirmed, today)."
    assert (memory.read("by-ip").links, memory.read("hosts").doubts) == ([], [])
    memory.undo("by-ip")
    assert (guess().verdict, memory.read("hosts").doubts) == ("inconclusive", ["dns"])
    memory.link("resolver-log", "confirms", "dns", remove=True)
    assert guess().verdict == "disproven"
    memory.link("by-ip", "disproves", "dns", remove=True)
    assert (guess().verdict, guess().evidence) == ("open", None)


def test_removing_a_ground_lifts_its_doubt_but_a_replacement_is_for_undo(memory, add):
    for name, *grounds in (["old"], ["new"], ["cache", "old"], ["size", "cache"], ["other", "old"]):
        add("decision", name, *grounds)
    memory.replace("old", "new")
    memory.link("cache", "grew_from", "old", remove=True)
    assert [memory.read(name).doubts for name in ("cache", "size", "other")] == [[], [], ["old"]]
    with pytest.raises(NotFound, match="no link"):
        memory.link("cache", "grew_from", "old", remove=True)
    with pytest.raises(Conflict, match="toldonce undo old"):
        memory.link("new", "replaces", "old", remove=True)


def test_finished_work_and_the_reason_for_a_reversal_are_no_debts(memory, runtime, add):
    add("decision", "redis")
    for name, progress in (("install", "done"), ("cluster", "dropped"), ("tune", "open"), ("monitor", "open")):
        add("task", name, "redis", progress=progress)
    add("observation", "lost-jobs", "redis")
    add("decision", "outbox", "lost-jobs")
    assert names(memory.replace("redis", "outbox").dependents) == {"tune", "monitor"}
    memory.revise("tune", progress="done")
    assert memory.context().text.count("rested on") == 1
    assert memory.read("tune").doubts == []


@pytest.mark.parametrize("order", ["symptom side cause fix", "symptom cause side fix"])
def test_a_side_hypothesis_takes_nothing_with_it_and_the_cause_takes_the_decision(memory, add, order):
    add("observation", "symptom")
    add("hypothesis", "side")
    add("hypothesis", "cause", "side", verdict="confirmed")
    add("observation", "trial", "side")
    add("decision", "fix")
    memory.chain("hunt", "How it was found.", order.split())
    assert memory.resolve("side", "disproven").dependents == []
    assert "rested on" not in memory.context().text
    assert names(memory.revise("cause", verdict="disproven").dependents) == {"fix", "hunt"}


def test_a_goal_can_be_finished_and_reopened(memory, add):
    add("goal", "faster", text="Make the export faster.")
    assert "(goal, done, today)" in memory.tool("resolve", {"name": "faster", "outcome": "done"})
    assert "is done." in memory.read("faster").render()
    assert "Make the export faster" not in memory.context().text
    assert memory.resolve("faster", "open").entry.progress is None
    assert "Make the export faster" in memory.context().text
    assert memory.board().open == []
    with pytest.raises(BadInput, match="Only a task or a goal"):
        add("decision", "x", progress="done")


@pytest.mark.parametrize("target", ["all.cbor", "pages"])
def test_it_all_survives_an_export(memory, add, guess, project, tmp_path, target):
    add("goal", "faster", progress="done")
    memory.resolve("dns", "confirmed", "The log shows retries.")
    memory.link("by-ip", "disproves", "dns", 1)
    memory.link("resolver-log", "confirms", "dns", 0.2)
    memory.link("resolver-log", "confirms", "dns", remove=True)
    memory.export(tmp_path / target)
    with Memory(tmp_path / "second", project) as other:
        other.import_(tmp_path / target)
        assert other.read("dns").entry.content() == guess().content()
        assert CONFLICT in other.read("dns").render()
        assert (other.read("faster").entry.progress, other.read("resolver-log").links) == ("done", [])


def test_evidence_that_was_gathered_apart_is_merged(memory, guess, project, tmp_path):
    memory.export(tmp_path / "start.cbor")
    with Memory(tmp_path / "second", project) as other:
        other.import_(tmp_path / "start.cbor")
        other.resolve("dns", "disproven", "It hangs by IP too.")
        other.export(tmp_path / "theirs.cbor")
    memory.link("resolver-log", "confirms", "dns", 0.2)
    memory.import_(tmp_path / "theirs.cbor")
    assert guess().evidence == "It hangs by IP too.\nWeakly for: see [resolver-log]"
    assert names(memory.list("hypothesis").entries) == {"dns"}
