"""A lesson ages only by sessions in which it had no use."""

from tests.lessons.history import BANNER, chat, claude_memory_folder, correct, entries, let_pass, work_for
from tests.support import Agent, make_repository
from toldonce.model import times


def test_time_without_a_session_ages_nothing(runtime, project, memory, monkeypatch):
    correct(runtime, project, *BANNER)
    work_for(runtime, make_repository(project.with_name("blog")), monkeypatch, days=25)
    let_pass(monkeypatch, 1000)
    Agent(runtime, project).prompt("list the open invoices")

    memory.call("sleep", all=True)

    assert entries(runtime, "lesson")


def test_a_lesson_that_the_client_loaded_is_of_use_though_hooks_keep_silent(
    runtime, project, memory, monkeypatch, user_home
):
    index = claude_memory_folder(user_home, project) / "MEMORY.md"
    correct(runtime, project, *BANNER)
    memory.call("sleep")
    work_for(runtime, project, monkeypatch, days=15)
    agent = Agent(runtime, project)
    agent.send("InstructionsLoaded", file_path=str(index), load_reason="include")
    assert agent.prompt("style the banner") == ""
    runtime.store.db.run("DELETE FROM predictions")
    work_for(runtime, project, monkeypatch, days=15)

    memory.call("sleep")
    assert entries(runtime, "lesson")

    work_for(runtime, project, monkeypatch, days=5)
    assert "1 lesson faded and archived." in memory.call("sleep").notes


def test_a_use_that_only_a_transcript_shows_counts(runtime, project, memory, monkeypatch):
    correct(runtime, project, *BANNER)
    work_for(runtime, project, monkeypatch, days=15)
    chat(memory, project, "style the banner", "Done.", started=times.now())
    work_for(runtime, project, monkeypatch, days=15)

    memory.call("sleep")

    assert entries(runtime, "lesson")


def test_beyond_the_limit_only_a_lesson_without_use_goes(runtime, project, memory, monkeypatch):
    monkeypatch.setattr("toldonce.lessons.maintenance.ageing.MOST_ACTIVE", 0)
    correct(runtime, project), correct(runtime, project, *BANNER)
    memory.call("sleep")
    assert len(entries(runtime, "lesson")) == 2

    work_for(runtime, project, monkeypatch, days=2, request="style the banner")
    memory.call("sleep")

    assert ["banner" in entry.text for entry in entries(runtime, "lesson")] == [True]
