"""What the briefing says unasked: all of a small memory, or else a project's habits."""

import pytest

from tests.search.helpers import write_many
from tests.support import UV_RULE, Agent, names_in

pytestmark = pytest.mark.reads_out

SIGN = {"kind": "rule", "name": "sign", "text": "Sign off every commit.", "commands": ["git commit"]}


@pytest.fixture
def large(runtime, project):
    notes = [{"kind": "decision", "text": f"Warehouse {n} ships on weekday {n % 5}. " * 3} for n in range(30)]
    write_many(runtime, project, notes)


def work(runtime, project, command):
    agent = Agent(runtime, project)
    briefed = names_in(agent.start())
    return briefed, names_in(agent.propose(command))


def test_a_small_memory_is_read_out_whole_and_not_said_again(memory, agent):
    long = "Orders live in PostgreSQL. " * 20 + "Only the archive does not."
    memory.remember(kind="decision", name="postgres", text=long, why="transactions")
    memory.remember(**SIGN)
    briefing = agent.start()
    assert names_in(briefing) == ["sign", "postgres"]
    assert f"{long} Why: transactions" in briefing
    assert agent.propose("git commit -m x") == ""
    assert names_in(agent.start("compact")) == ["sign", "postgres"]


def test_what_is_not_in_force_is_not_read_out(memory, agent):
    memory.remember(**UV_RULE)
    memory.remember(**SIGN, branches=["release/*"])
    memory.remember(
        kind="observation", name="later", text="Renew the certificate.", remind_from="2999-01-01", remind_days=2
    )
    memory.remember(kind="decision", name="old", text="We use MySQL.")
    memory.forget(name="old", reason="moved")
    assert names_in(agent.start()) == ["uv-not-pip"]


def test_the_rules_file_of_a_folder_waits_for_the_work_there(memory, agent, project):
    (project / "web").mkdir()
    (project / "web/AGENTS.md").write_text("- Always give an image its alt text.\n")
    memory.call("import", path=str(project))
    assert names_in(agent.start()) == []
    assert "alt text" in agent.edit("web/page.html")


def test_a_large_memory_is_neither_read_out_nor_hinted_at(large, memory, agent):
    memory.remember(**UV_RULE)
    assert agent.start() == ""


def test_a_rule_whose_command_most_sessions_run_moves_to_the_briefing_and_back(large, memory, runtime, project):
    memory.remember(**SIGN)
    heard = [work(runtime, project, "git commit -m x") for _ in range(6)]
    assert heard == [([], ["sign"])] * 2 + [(["sign"], [])] * 4
    assert [work(runtime, project, "ls")[0] for _ in range(7)] == [["sign"]] * 6 + [[]]


def test_a_rule_that_no_action_would_bring_is_briefed(large, memory, agent):
    memory.remember(kind="rule", name="small", text="Make the smallest change that works.", when=["fix a bug"])
    memory.remember(**SIGN)
    assert names_in(agent.start()) == ["small"]


@pytest.mark.parametrize(
    ("text", "is_briefed"),
    [
        ("Keep answers short.", True),
        ("Reply in German.", True),
        ("No emojis, and never apologise.", True),
        ("Respond with 404 when the order is missing.", False),
        ("Write in batches of fifty rows.", False),
    ],
)
def test_among_many_rules_without_cues_only_the_style_of_replies_is_briefed(runtime, project, agent, text, is_briefed):
    others = [{"kind": "rule", "text": f"Shelf {n} holds only boxes of size {n}. " * 3} for n in range(30)]
    write_many(runtime, project, [{"kind": "rule", "name": "it", "text": text}, *others])
    assert names_in(agent.start()) == ["it"] * is_briefed


def test_a_teammates_message_is_a_request_and_its_idle_notice_is_none(large, memory, agent):
    memory.remember(**SIGN, when=["commit the changes"])
    agent.start()
    wrapped = '<teammate-message teammate_id="pm">\n{}\n</teammate-message>'
    assert agent.prompt(wrapped.format('{"type": "idle", "summary": "commit the changes"}')) == ""
    assert names_in(agent.prompt(wrapped.format("Please commit the changes."))) == ["sign"]
