"""A rule reaches the agent whole and as written, or is only named and stays due."""

import pytest

from tests.support import Agent, names_in
from toldonce.model import wording

END = "but never against production."


def long_rule(subject, characters):
    start = f"Run the {subject} migrations first, "
    return start + "with care, " * ((characters - len(start) - len(END)) // 11) + END


def test_pinned_texts_come_before_any_reason(memory, agent):
    texts = [long_rule(f"pin{number}", 300) for number in range(15)]
    for number, text in enumerate(texts):
        memory.remember(kind="rule", name=f"pin-{number}", text=text, why="Because of reasons. " * 9, pinned=True)

    for briefing in (agent.start(), memory.context().text):
        assert [text for text in texts if text not in briefing] == []
        assert len(briefing) <= 6000


def test_a_pinned_rule_without_room_is_named_and_comes_at_its_moment(memory, agent):
    texts = {f"pin-{number}": long_rule(f"pin{number}", 900) for number in range(10)}
    for name, text in texts.items():
        memory.remember(kind="rule", name=name, text=text, pinned=True, commands=[f"tool{name[4:]} migrate"])

    briefing = agent.start()

    named = [name for name, text in texts.items() if text not in briefing]
    assert named and set(names_in(briefing)) == set(texts)
    assert briefing.count("Run the") == briefing.count(END)
    assert texts[named[0]] in agent.propose(f"tool{named[0][4:]} migrate")


def test_a_rule_without_room_at_a_prompt_stays_due(memory, agent):
    texts = [long_rule(subject, 640) for subject in ("billing", "search", "mail")]
    for number, text in enumerate(texts):
        memory.remember(kind="rule", name=f"r{number}", text=text, why="It broke. " * 9, when=["run the migrations"])
    agent.start()

    first, second = agent.prompt("run the migrations"), agent.prompt("run the migrations")

    assert len(names_in(first)) == 3 and len(first) <= 1500
    assert first.count("Run the") == first.count(END) == 2
    assert [(first + second).count(text) for text in texts] == [1, 1, 1]


def test_a_hold_that_only_names_a_rule_leaves_it_due(memory, runtime, agent):
    for number in range(8):
        memory.remember(kind="rule", name=f"r{number}", text=long_rule(number, 1000), forbids=["make deploy"])

    reply = agent.propose("make deploy")

    assert reply.count("Run the") == reply.count(END)
    assert len(runtime.store.sessions.delivered(moments=["hold"])) == 8
    assert len(runtime.store.sessions.seen(runtime.store.sessions.find(agent.key))) == reply.count(END) < 8


@pytest.mark.parametrize("kind", ["rule", "rejection"])
@pytest.mark.parametrize("characters", [100, 600, 900, 5000])
def test_no_surface_shows_a_part_of_one(memory, agent, kind, characters):
    text = long_rule("billing", characters)
    memory.remember(kind=kind, name="billing", text=text, when=["run the billing migrations"])

    for shown in (agent.start(), agent.prompt("run the billing migrations"), memory.recall(query="billing").render()):
        assert text in shown or "Run the" not in shown


@pytest.mark.parametrize(
    "text",
    ["Run `ssh -n host </dev/null`.", "Close each </li> and </Foo>.", "#include <memory>", "Use `cut -d'  ' -f1`."],
)
def test_text_arrives_as_written(memory, runtime, project, text):
    memory.remember(kind="rule", name="odd", text=text, pinned=True, forbids=["ssh"])
    agent = Agent(runtime, project)

    assert text in agent.start()
    assert text in agent.propose("ssh host")


def test_the_lines_of_a_code_block_stay_apart(memory, agent):
    memory.remember(kind="rule", name="steps", text="To release,\nrun:\n```\nmake\nmake ship\n```", pinned=True)
    assert agent.start().endswith("To release, run: ``` ⏎ make ⏎ make ship ⏎ ```")


@pytest.mark.parametrize(("text", "shown"), [('a". b', r'"a\". b"'), ("a\\", r'"a\\"'), ('a\\"”', r'"a\\\"\”"')])
def test_nothing_closes_a_quotation(text, shown):
    assert wording.quoted(text) == shown
