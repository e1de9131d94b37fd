"""The table of an entry's fields, and fields that only a newer version knows."""

import pytest

from tests.support import UV_RULE, names_in
from toldonce.api.registry import Operations
from toldonce.errors import TooLarge
from toldonce.model.entry import FIELDS, NOTE_FIELDS


@pytest.fixture
def from_the_future(memory, runtime):
    memory.remember(**UV_RULE)
    runtime.store.db.run("UPDATE versions SET content = json_set(content, '$.mood', json('[\"calm\"]'))")


def test_an_unknown_field_costs_no_listing_and_no_hold(from_the_future, memory, agent):
    assert [entry.unknown for entry in memory.list().entries] == [{"mood": ["calm"]}]
    assert agent.is_held("pip install x")


def test_an_unknown_field_outlives_a_revision_and_an_undo(from_the_future, memory, runtime):
    memory.revise("uv-not-pip", text="Use uv.")
    memory.undo("uv-not-pip")
    assert runtime.store.db.column("SELECT content -> 'mood' FROM versions") == ['["calm"]'] * 3


@pytest.mark.parametrize("name", NOTE_FIELDS)
def test_every_note_is_redacted_bounded_searched_and_shown(memory, runtime, agent, name):
    entry = memory.remember(kind="rule", name="docs", text="Format docs.", paths=["docs/"]).entry
    runtime.store.write.revise(entry.id, {name: "quokka at postgres://app:hunter2x9@db/app"}, author="person")
    shown = memory.read("docs").render()
    assert f"{name}: quokka" in shown and "hunter2x9" not in shown
    assert names_in(memory.recall("quokka").render())[0] == "docs"
    assert f"{FIELDS[name].label}: quokka" in agent.edit("docs/a.md")
    with pytest.raises(TooLarge):
        runtime.store.write.revise(entry.id, {name: "x " * 20_000}, author="person")


@pytest.mark.parametrize("operation", [Operations.remember, Operations.revise], ids=lambda operation: operation.name)
def test_every_field_of_the_table_can_be_written(operation):
    # An answer is given with `resolve`.
    assert set(FIELDS) - {parameter.name for parameter in operation.parameters} == {"answer"}
