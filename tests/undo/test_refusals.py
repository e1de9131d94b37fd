"""What a write refuses, and in whose words."""

import pytest

from tests.support import UV_RULE, make_repository
from toldonce import Memory
from toldonce.entries.write_merge import merged_edit
from toldonce.errors import BadInput, Conflict, Refused
from toldonce.model.entry import Content


@pytest.mark.parametrize(
    ("cues", "reason"),
    [
        ({"paths": ["shard-{1..257}/*.sql"]}, "more than 256 patterns"),
        ({"paths": ["src/", "!{a..z}{a..z}.py"]}, "more than 256 patterns"),
        ({"paths": ["{" + ",".join(map(str, range(20))) + "}/{1..13}"]}, "more than 256 patterns"),
        ({"paths": ["!vendor/"]}, "only takes files out"),
        ({"paths": ["../other/*.py"]}, "nothing inside the project"),
        ({"forbids": ["DEBUG=1"]}, "names no program"),
    ],
)
def test_a_cue_that_can_never_match_is_refused_with_the_reason(memory, cues, reason):
    memory.remember(**UV_RULE)
    with pytest.raises(BadInput, match=reason):
        memory.remember("rule", "Fine.", **cues)
    with pytest.raises(BadInput, match=reason):
        memory.revise("uv-not-pip", **cues)


def test_the_widest_cue_that_is_accepted_matches(memory, agent):
    memory.remember("rule", "Shards are append-only.", name="shards", paths=["shard-{1..256}/*.sql"])
    assert "[shards]" in agent.edit("shard-256/a.sql")


def test_an_entry_that_was_stored_with_such_a_cue_can_still_be_changed(memory, runtime):
    old = Content(kind="rule", name="old", text="Old.", paths=["shard-{1..257}/*.sql"])
    runtime.store.write.add(memory.remember(**UV_RULE).entry.project, old, author="person")
    memory.revise("old", paths=[*old.paths, "docs/"])
    assert memory.forget("old").entry.status == "archived"


def refusal(call, operation, **arguments):
    with pytest.raises(Conflict) as raised:
        call(operation, **arguments)
    return str(raised.value)


def test_a_person_is_not_told_to_call_a_tool(memory, agent, home):
    home.mkdir()
    (home / "config.toml").write_text("pinned_cap = 1\n")
    memory.remember(**UV_RULE, pinned=True)
    memory.remember("task", "Ship.", name="ship")
    memory.resolve("ship", "doing")
    for operation, arguments, for_an_agent, for_a_person in (
        ("resolve", {"outcome": "doing"}, 'resolve it as "open"', "reopen it first"),
        ("revise", {"pinned": True}, "pinned=false", "must be unpinned first: uv-not-pip"),
    ):
        assert for_an_agent in refusal(agent.tool, operation, name="ship", **arguments)
        said = refusal(memory.call, operation, name="ship", **arguments)
        assert for_a_person in said and for_an_agent not in said
    twin = UV_RULE | {"forbids": []}
    assert "replace(old" in agent.tool("remember", **twin | {"name": "second"}).render()
    assert "replace that with it" in memory.remember(**twin | {"name": "third"}).render()


def test_the_cap_does_not_show_an_agent_another_projects_pins(agent, home, tmp_path):
    home.mkdir()
    (home / "config.toml").write_text("pinned_cap = 1\n")
    with Memory(home, make_repository(tmp_path / "billing")) as other:
        other.remember("rule", "Theirs.", name="zebrafish", pinned=True)
    assert "zebrafish" not in refusal(agent.tool, "remember", **UV_RULE, pinned=True, scope="global")


def test_an_agent_cannot_carry_a_quote_to_every_project(memory, agent, runtime):
    quote = Content(kind="rule", name="said", text="The auditors insist on uv.", status="candidate")
    runtime.store.write.add(memory.remember(**UV_RULE).entry.project, quote, author="toldonce")
    with pytest.raises(Refused, match="only the user"):
        agent.tool("revise", name="said", scope="global")
    assert memory.revise("said", scope="global").entry.project == "global"


def test_the_writer_is_told_what_was_redacted(memory):
    secret = "The token is ghp_" + "a1B2c3D4e5" * 4
    results = [
        memory.remember("rule", secret, name="a"),
        memory.remember("rule", "Plain.", name="b"),
        memory.revise("b", why=secret),
        memory.chain("c", secret, ["a", "b"]),
        memory.replace("a", "b", reason=secret),
    ]
    assert [bool(result.notes) for result in results] == [True, False, True, True, True]
    assert all(note in result.render() for result in results for note in result.notes)


def test_an_edit_is_merged_with_what_changed_since_it_was_begun(memory, runtime):
    seen = memory.remember(**UV_RULE).entry
    memory.revise(seen.name, text="Theirs.", when=["add a dependency", "their cue"])
    typed = {"text": "Mine.", "why": "My reason.", "when": [*seen.when, "my cue"]}
    edit = merged_edit(runtime.store, seen.id, seen.version_id, typed)
    assert edit.changes["when"] == ["add a dependency", "my cue", "their cue"]
    assert edit.clashes == {"text": (seen.text, "Theirs.", "Mine.")}
    assert set(edit.changed_since) == {"text", "when"}
