"""A lesson ages only by sessions in which it had no use."""

import pytest

from tests.lessons.history import BANNER, claude_memory_folder, correct, entries, let_pass, teach, work_for
from tests.support import Agent, make_repository


@pytest.fixture(autouse=True)
def short_lives(monkeypatch):
    monkeypatch.setattr("toldonce.lessons.maintenance.ageing.LIFETIME_DAYS", 4)


def test_time_without_a_session_ages_nothing(runtime, project, memory, monkeypatch):
    correct(runtime, project, *BANNER)
    work_for(runtime, make_repository(project.with_name("blog")), monkeypatch, days=5)
    let_pass(monkeypatch, 1000)
    Agent(runtime, project).prompt("list the open invoices")

    memory.call("sleep", all=True)

    assert entries(runtime, "lesson")


def test_a_lesson_that_the_client_loaded_is_of_use_though_hooks_keep_silent(
    runtime, project, memory, monkeypatch, user_home
):
    index = claude_memory_folder(user_home, project) / "MEMORY.md"
    teach(runtime, project, *BANNER)
    memory.call("sleep")
    work_for(runtime, project, monkeypatch, days=3)
    agent = Agent(runtime, project)
    agent.send("InstructionsLoaded", file_path=str(index), load_reason="include")
    assert agent.prompt("style the banner") == ""
    work_for(runtime, project, monkeypatch, days=3)

    memory.call("sleep")
    assert entries(runtime, "lesson")

    work_for(runtime, project, monkeypatch, days=1)
    assert "1 lesson faded and archived." in memory.call("sleep").notes
