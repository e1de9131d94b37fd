import json

import pytest

from toldonce.errors import Conflict
from toldonce.model.entry import LESSON_KEY, Content
from toldonce.upkeep.nightly import run_upkeep

TEXT = "Install packages with uv, never pip."


@pytest.fixture
def night(runtime, project, memory):
    """Run a night, and return the open proposals by the names of their entries."""

    def run():
        run_upkeep(runtime, runtime.store.projects.ensure(str(project)))
        return {(each.entry.name, each.other and each.other.name): each for each in memory.review().proposals}

    return run


@pytest.mark.parametrize("merges_at_once", [True, False])
def test_a_rejected_merge_is_not_proposed_again_with_the_entry_that_took_its_partner(memory, night, merges_at_once):
    for name in ("two", "three"):
        memory.remember("rule", TEXT, name=name)
    memory.reject_proposal(night()["three", "two"].number)
    memory.remember("rule", TEXT, name="one", pinned=True)
    proposed = night()
    assert len(proposed) == 1
    if not merges_at_once:
        memory.revise("three", why="it is quicker")
        assert night().keys() == proposed.keys()
    memory.accept_proposal(next(iter(proposed.values())).number)
    assert night() == {}


def test_an_undo_by_name_opens_the_proposal_again(memory, night):
    memory.remember("rule", TEXT, name="one")
    memory.remember("rule", TEXT, name="two", tags=["python"])
    memory.accept_proposal(night()["two", "one"].number)
    memory.undo("two")
    assert (memory.read("one").entry.tags, memory.read("one").links) == ([], [])
    assert list(night()) == [("two", "one")]


def test_a_proposal_is_not_undone_past_a_later_change(memory, night):
    memory.remember("rule", TEXT, name="one")
    memory.remember("rule", TEXT, name="two", why="it is quicker")
    number = night()["two", "one"].number
    memory.accept_proposal(number)
    memory.revise("one", why="my own words")
    with pytest.raises(Conflict, match=r"why of \[one\] has changed again"):
        memory.undo_proposal(number)
    assert memory.read("two").entry.status == "replaced"


def test_a_proposal_that_was_accepted_in_format_1_is_undone(memory, runtime, night):
    memory.remember("rule", "Use port 8080.", name="older", pinned=True)
    memory.remember("rule", "Use port 8081.", name="newer")
    proposal, store = night()["older", "newer"], runtime.store
    memory.accept_proposal(proposal.number)
    sides = (proposal.entry, proposal.other)
    versions = {entry.id: [entry.version_id, store.entries.get(entry.id).version_id] for entry in sides}
    done = {"versions": versions, "links": [link.id for link in store.links.select()]}
    store.db.run("DELETE FROM changes")
    store.db.run("UPDATE proposals SET done = ?", json.dumps(done))
    memory.undo_proposal(proposal.number)
    assert [store.entries.get(entry.id).content() for entry in sides] == [entry.content() for entry in sides]
    assert store.links.select() == []


def test_a_global_rule_holds_only_the_words_that_the_person_accepted(memory, runtime, night):
    project = memory.remember("goal", "Ship.").entry.project
    details = {LESSON_KEY: {"global_rule": "Use uv."}}
    lesson = Content(kind="lesson", name="said", text="The auditors insist on uv.", details=details)
    runtime.store.write.add(project, lesson, author="toldonce")
    proposal = night()["said", None]
    assert '"Use uv."' in proposal.summary
    memory.accept_proposal(proposal.number)
    assert [(rule.text, rule.source) for rule in runtime.store.entries.select(["global"])] == [("Use uv.", None)]
    assert night() == {}
    memory.undo_proposal(proposal.number)
    assert runtime.store.entries.select(["global"]) == []
