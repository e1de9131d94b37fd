import json

import pytest

from tests.support import UV_RULE, files_holding
from toldonce.api.registry import Operations
from toldonce.errors import BadInput
from toldonce.exchange.json_lines import line_parameters


@pytest.fixture
def load(memory, tmp_path):
    def load(*lines, name="facts.jsonl", **options):
        text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return memory.call("import", path=tmp_path / name, **options)

    return load


def fact(name, **fields):
    return {"kind": "observation", "name": name, "text": f"About {name}."} | fields


def link(link_type, to):
    return [{"type": link_type, "to": to, "weight": 0.8}]


def test_lines_land_as_the_users_own_and_are_searchable(load, memory, agent):
    assert load(UV_RULE, {"kind": "decision", "text": "Invoices are rendered nightly."}).added == 2
    assert memory.recall(query="invoices").hits[0].author == "person"
    assert agent.is_held("pip install httpx")


def test_a_second_import_changes_nothing_even_after_a_revision_here(load, memory, runtime):
    lines = [fact("a", links=link("contradicts", "b")), fact("b"), {"kind": "goal", "text": "Ship it."}]
    load(*lines)
    memory.revise(name="a", text="Changed here.")
    memory.resolve(name="a", outcome="still_true")
    sequence = runtime.store.flags.sequence()
    for name in ("facts.jsonl", "copy.jsonl"):
        report = load(*lines, name=name)
        assert (report.added, report.unchanged, report.links) == (0, 3, 0)
    assert runtime.store.flags.sequence() == sequence


def test_an_edited_line_revises_only_what_changed_in_it(load, memory):
    load(fact("a", when=["first"]))
    memory.revise(name="a", when=["added here"])
    for text in ("Second.", "Third."):
        assert load(fact("a", when=["first"], text=text)).changed == 1
    entry = memory.read(name="a").entry
    assert (entry.text, entry.when) == ("Third.", ["added here"])


def test_links_reach_names_earlier_and_later_in_the_file(load, memory):
    load(fact("c", links=link("replaces", "b")), fact("b", links=link("replaces", "a")), fact("a"))
    assert [memory.read(name=name).entry.status for name in "abc"] == ["replaced", "replaced", "active"]


def test_a_made_name_gives_way_to_a_given_one(load, memory):
    load({"kind": "goal", "text": "Ship"}, fact("ship"))
    assert (memory.read(name="ship").entry.kind, memory.read(name="ship-2").entry.kind) == ("observation", "goal")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{oops", "not JSON"),
        ("[1]", "JSON object"),
        pytest.param("[" * 100_000, "nested", id="deep"),
        ('{"kind": "rule", "text": "a", "text": "b"}', "twice"),
        ({"kind": "lesson", "text": "x"}, "kind"),
        ({"kind": "rule"}, "text is required"),
        (fact("b", colour="red"), "colour"),
        (fact("b", happened="01/02/2024"), "ambiguous"),
        (fact("b", links=link("grew_from", "nowhere")), "nowhere"),
        (fact("b", links=link("grew_from", "b")), "itself"),
        (fact("a", text="Another."), "already used at facts.jsonl, line 1"),
    ],
)
def test_a_bad_line_is_named_and_nothing_lands(load, runtime, line, cause):
    with pytest.raises(BadInput, match=f"facts.jsonl, line 3: .*{cause}"):
        load(fact("a"), "", line)
    assert runtime.store.entries.select(None) == runtime.store.projects.all() == []


def test_a_taken_name_is_never_overwritten(load, memory):
    memory.remember(**fact("a", text="Mine."))
    with pytest.raises(BadInput, match=r"line 1.*revise"):
        load(fact("a"))
    assert load(fact("a", text="Mine.")).unchanged == 1


def test_a_dry_run_lists_and_saves_nothing(load, runtime):
    assert "+ [uv-not-pip]" in load(UV_RULE, dry_run=True).render()
    assert runtime.store.entries.select(None) == []


def test_a_file_from_windows_with_a_secret_and_a_hostile_name(load, memory, home):
    load("\ufeff" + json.dumps(fact("../x", text="Use DB_PASSWORD=hunter9xyz here.")) + "\r", "\r")
    assert "REDACTED" in memory.read(name="x").entry.text
    assert files_holding(home, "hunter9xyz") == []


def test_a_line_takes_exactly_the_arguments_of_remember():
    def shapes(parameters):
        return {parameter.name: (parameter.type, parameter.required) for parameter in parameters}

    assert shapes(line_parameters()) == shapes(Operations.remember.parameters)
