"""A chain writes, judges and links its steps in one call, and grows with the next."""

import json

import pytest

from toldonce.errors import BadInput, Conflict
from toldonce.model import times

MORNING = [
    {"name": "fix-export", "kind": "goal", "text": "Make the export finish for large accounts."},
    {"name": "export-loops", "kind": "observation", "text": "The export fetches page 1 forever.",
     "when": ["export hangs"]},
    {"name": "stale-cache", "kind": "hypothesis", "text": "The export gets page 1 from a stale cache.",
     "verdict": "disproven", "evidence": "It loops with the cache off."},
    {"name": "bad-cursor", "kind": "hypothesis", "text": "The server sends the export the same cursor again."},
]  # fmt: skip
EVENING = [
    {"name": "bad-cursor", "verdict": "disproven", "evidence": "The cursors differ in the access log."},
    {"name": "params-dropped", "kind": "hypothesis", "text": "The export's client drops the cursor from the URL."},
    {"name": "since-when", "kind": "question", "text": "Which release began it?"},
    {"name": "log-urls", "kind": "task", "text": "Log the URL of each request of the export."},
]


def steps(memory, name="hunt"):
    return [step.name for step in memory.read(name).steps]


def grounds(memory, name):
    return [link.name for link in memory.read(name).links if (link.type, link.direction) == ("grew_from", "out")]


@pytest.fixture
def hunt(memory, without_similar):
    memory.chain("hunt", "Why the export loops.", MORNING)


def test_a_days_investigation_takes_two_calls_with_one_line_for_an_answer(memory):
    first = memory.tool("chain", {"name": "hunt", "summary": "Why the export loops.", "steps": MORNING})
    second = memory.tool("chain", {"name": "hunt", "steps": EVENING})
    assert first == "Saved [hunt] (chain, today) with 4 steps, 4 new."
    assert second == "Updated [hunt] (chain, today) with 7 steps, 3 new."
    reading = memory.read("hunt")
    assert [step.verdict for step in reading.steps if step.verdict] == ["disproven", "disproven", "open"]
    assert (reading.entry.text, reading.steps[-1].progress) == ("Why the export loops.", "open")
    assert grounds(memory, "params-dropped") == ["export-loops"]
    assert memory.why("stale-cache").led_to == []
    briefing = memory.context().text
    assert "rested on" not in briefing
    said = [step.get(field, "") for step in (*MORNING, *EVENING) for field in ("text", "evidence")]
    assert [text for text in said if text not in briefing] == []


def test_a_field_that_no_step_has_is_refused_with_those_that_it_has(memory):
    said = memory.tool("chain", {"name": "c", "summary": "Why.", "steps": [MORNING[3] | {"outcome": "open"}]})
    assert "steps.0.outcome: no such field" in said and "verdict, evidence" in said


def test_the_person_hears_of_the_chain_and_not_of_each_step(memory, agent, without_similar):
    memory.tool("chain", {"name": "hunt", "summary": "Why the export loops.", "steps": MORNING})
    told = agent.send("UserPromptSubmit", prompt="thanks")
    assert json.loads(told)["systemMessage"] == "toldonce: Saved [hunt]: Why the export loops."


def test_one_call_closes_it_and_one_undo_takes_that_call_back(memory, hunt):
    memory.chain("hunt", steps=EVENING)
    before = memory.read("hunt")
    closing = [
        {"name": "fix-export", "progress": "done"},
        {"name": "log-urls", "progress": "done"},
        {"name": "since-when", "answer": "0.28"},
        {"name": "no-cursor", "kind": "observation", "text": "No URL has a cursor.",
         "links": [{"type": "confirms", "to": "params-dropped", "weight": 1}]},
        {"name": "merge-params", "kind": "decision", "text": "Merge the parameters.", "why": "They are replaced."},
    ]  # fmt: skip
    reply = memory.tool("chain", {"name": "hunt", "summary": "The client dropped the cursor.", "steps": closing})
    assert "Now [params-dropped] (hypothesis, confirmed" in reply
    assert grounds(memory, "merge-params") == ["params-dropped"]
    assert (memory.read("fix-export").entry.progress, memory.read("since-when").entry.answer) == ("done", "0.28")
    memory.undo("hunt")
    assert [step.content() for step in memory.read("hunt").steps] == [step.content() for step in before.steps]
    assert memory.read("merge-params").entry.status == "archived"


def test_a_link_may_name_a_later_step(memory, without_similar):
    blocks = [{"type": "blocks", "to": "deploy", "weight": 1}]
    plan = [{"name": "back-up", "links": blocks}, {"name": "deploy"}]
    memory.chain("plan", "The release.", [step | {"kind": "task", "text": step["name"]} for step in plan])
    assert "blocked by [back-up]" in memory.read("deploy").render()


def test_steps_are_added_removed_and_put_in_order(memory, add, hunt):
    add("observation", "a")
    memory.chain("hunt", steps=["a"])
    memory.remember("observation", "B.", name="b", links=[{"type": "part_of", "to": "hunt", "weight": 1}])
    memory.link("fix-export", "part_of", "hunt", remove=True)
    assert steps(memory) == ["export-loops", "stale-cache", "bad-cursor", "a", "b"]
    memory.revise("hunt", steps=["b", "a"])
    assert steps(memory) == ["b", "a"]
    assert {link.name for link in memory.read("hunt").links} == {"a", "b"}
    with pytest.raises(BadInput, match="name of an entry"):
        memory.chain("hunt", "bad-cursor")


def test_a_step_never_overwrites_an_entry_of_other_work(memory, add, hunt):
    add("rule", "no-pip")
    with pytest.raises(Conflict, match="Step export-loops: The name export-loops is taken"):
        memory.chain("other", "Another bug.", [MORNING[1] | {"text": "The import is slow."}])
    with pytest.raises(BadInput, match="with revise"):
        memory.chain("hunt", steps=[{"name": "no-pip", "when": ["never"]}])
    memory.chain("hunt", steps=[MORNING[1] | {"text": "Only for large accounts."}])
    assert memory.read("export-loops").entry.text == "Only for large accounts."


def test_a_secret_in_a_step_is_masked_and_the_writer_is_told(memory, hunt):
    reply = memory.chain("hunt", steps=[{"name": "bad-cursor", "evidence": "at postgres://app:hunter2x9@db/app"}])
    assert "masked" in reply.render()
    assert "hunter2x9" not in memory.read("hunt").render()


def test_a_chain_that_ends_in_a_reversed_decision_says_so_until_it_is_extended(memory, agent, add, hunt):
    add("decision", "retry")
    add("task", "write-retry", progress="done")
    add("decision", "merge-params")
    memory.chain("hunt", steps=["retry", "write-retry"])
    memory.revise("hunt", paths=["export/"])
    memory.replace("retry", "merge-params")
    assert "is NOT current: it ends in [retry], which was reversed" in memory.read("hunt").render()
    assert "REVERSED" in memory.list("chain").render() and "REVERSED" in memory.context().text
    assert "It ends in [retry], which was reversed" in memory.why("hunt").render()
    assert "it ends in retry, which was reversed" in agent.edit("export/a.py")
    memory.chain("hunt", "Retrying did not help.", ["merge-params"])
    assert "is current" in memory.read("hunt").render()
    assert "rested on" not in memory.context().text


def test_from_the_command_line(toldonce):
    toldonce("chain", "hunt", "Why the export loops.", *map(json.dumps, MORNING))
    toldonce("chain", "hunt", "", json.dumps(EVENING[1]))
    toldonce("link", "params-dropped", "grew_from", "export-loops", "--remove")
    toldonce("resolve", "bad-cursor", "inconclusive", "--note", "No log.")
    reading = toldonce.json("read", "hunt")
    assert [step["verdict"] for step in reading["steps"][2:]] == ["disproven", "inconclusive", "open"]
    assert reading["entry"]["text"] == "Why the export loops."


def test_a_suspect_grows_from_findings_and_not_from_tasks_or_later_dead_ends(memory, hunt, monkeypatch):
    tomorrow, ticks = times.shifted(times.now(), days=1), iter(range(10_000))
    monkeypatch.setattr(times, "now", lambda: times.shifted(tomorrow, milliseconds=next(ticks)))
    clue = {"name": "no-cursor", "kind": "observation", "text": "The logged URL has no cursor"}
    memory.chain("hunt", steps=[EVENING[0], EVENING[3], clue, EVENING[1]])
    assert sorted(grounds(memory, "params-dropped")) == ["export-loops", "no-cursor"]
    story = memory.call("why", name="params-dropped")
    assert [step.name for step in story.grew_from] == ["fix-export", "export-loops", "no-cursor"]
    assert [step.name for step in story.ruled_out] == ["stale-cache", "bad-cursor"]
    assert not memory.call("why", name="stale-cache").ruled_out


def test_tasks_cannot_block_each_other_in_a_cycle(memory, add):
    for name in "abc":
        add("task", name)
    memory.link("a", "blocks", "b", 1)
    memory.link("b", "blocks", "c", 1)
    with pytest.raises(BadInput, match=r"cycle.*: a blocks b blocks c blocks a"):
        memory.link("c", "blocks", "a", 1)
    memory.tool("link", {"name": "a", "type": "blocks", "to": "b", "remove": True})
    memory.link("c", "blocks", "a", 1)


def test_a_conflict_that_is_withdrawn_leaves_plain_evidence(memory, add):
    add("hypothesis", "cause", text="A final CR", verdict="confirmed", evidence="It fails only so.")
    add("observation", "doubt")
    memory.link("doubt", "disproves", "cause", 1)
    memory.link("doubt", "disproves", "cause", remove=True)
    assert "A final CR. Evidence: It fails only so." in memory.call("why", name="cause").render()
