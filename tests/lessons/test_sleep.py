import pytest

from tests.lessons.history import (
    BANNER,
    CLAIM,
    CORRECTION,
    REQUEST,
    SIMILAR_REQUEST,
    chat,
    correct,
    entries,
    fail,
    let_pass,
    teach,
    versions,
    work_for,
)
from tests.support import UV_RULE, Agent, make_repository, names_in
from toldonce.errors import BadInput
from toldonce.lessons.pending import learn_pending


@pytest.fixture(autouse=True)
def short_lives(monkeypatch):
    monkeypatch.setattr("toldonce.lessons.maintenance.ageing.LIFETIME_DAYS", 3)


def test_a_second_sleep_changes_nothing(runtime, project, memory):
    correct(runtime, project)
    fail(runtime, project), fail(runtime, project)
    assert memory.call("sleep").problems == []
    before = versions(runtime)

    memory.call("sleep")

    assert (versions(runtime)) == before


def test_the_report_holds_what_was_learned_until_it_is_read_and_then_is_four_lines(runtime, project, memory):
    offer = "The fix is in. Want me to commit it?"
    chat(memory, project, REQUEST, CLAIM, CORRECTION, offer, "yes", "Which branch should it go to?", "the release one")
    memory.call("sleep"), memory.call("sleep")

    report = memory.call("morning")

    assert CORRECTION in report.render() and "until it recurs" in report.render()
    tally = report.delegation
    assert (tally.prompts, tally.asks, tally.offers) == (4, 1, 1)
    assert (tally.answers_to_offers, tally.stops_by_action) == ({"accepted": 1}, {"committing": 1, "choosing": 1})
    memory.call("sleep")
    assert len(memory.call("morning").render().splitlines()) == 4


def test_the_report_survives_the_purge_that_empties_its_table(runtime, project, memory):
    correct(runtime, project), correct(runtime, project, *BANNER)
    memory.call("sleep")
    (purged,) = [entry for entry in entries(runtime, "correction") if entry.text == CORRECTION]
    memory.call("purge", name=purged.name, yes=True)
    runtime.store.db.run("DELETE FROM reports")

    report = memory.call("morning").render()

    assert "Last sleep" in report and BANNER[-1] in report and "pip" not in report
    memory.call("sleep")
    assert memory.call("morning").lessons == []


def test_the_report_gives_the_fix_of_a_failure_which_is_kept(runtime, project, memory, monkeypatch):
    fail(runtime, project)
    learn_pending(runtime)
    assert [fix.worked for fix in memory.call("morning").fixes] == ["PYTHONPATH=src python check.py"]

    let_pass(monkeypatch, 900)
    memory.call("sleep")
    assert entries(runtime, "failure")


def test_no_agent_sees_the_tally(runtime, project, memory, agent):
    chat(memory, project, REQUEST, "Want me to commit it?", "yes")
    memory.call("sleep")
    line = memory.call("morning").delegation.lines()[0]

    assert "1 offer" in line
    assert "handed back" not in agent.start() + agent.prompt(line) + agent.tool("recall", query=line).render()


def test_a_lesson_fades_and_returns_when_it_recurs(runtime, project, memory, monkeypatch):
    memory.remember(kind="rule", text="Prices are whole cents.")
    correct(runtime, project, correction="No, that's wrong, the httpx version should be pinned.")
    work_for(runtime, project, monkeypatch, days=2)
    memory.call("sleep")
    assert entries(runtime, "lesson")

    work_for(runtime, project, monkeypatch, days=1)
    assert "1 lesson faded and archived." in memory.call("sleep").notes
    assert entries(runtime, "lesson") == [] and entries(runtime, "correction") and entries(runtime, "rule")

    correct(runtime, project, correction="No, I told you, pin the httpx version.")
    assert [entry.tags for entry in entries(runtime, "lesson")] == [["theme"]]


def test_an_old_conversation_teaches_a_lesson_that_survives_its_first_sleep(runtime, project, memory):
    chat(memory, project, REQUEST, CLAIM, CORRECTION, started="2024-03-01T12:00:00Z")
    memory.call("sleep")

    assert ["On 2024-03-0" in entry.text for entry in entries(runtime, "lesson")] == [True]


def test_a_lesson_gives_way_to_the_entry_that_the_agent_wrote_for_it(runtime, project, memory):
    teach(runtime, project).tool("remember", **UV_RULE)
    memory.call("sleep")

    assert len(entries(runtime, "lesson", "replaced")) == 1
    assert names_in(Agent(runtime, project).prompt(SIMILAR_REQUEST)) == ["uv-not-pip"]


def test_a_lesson_from_elsewhere_waits_until_it_comes_true_or_fades(runtime, project, memory, monkeypatch):
    elsewhere = make_repository(project.with_name("theirs"))
    correct(runtime, elsewhere)
    correct(runtime, elsewhere, *BANNER)
    here = runtime.store.projects.ensure(str(project))
    for entry in entries(runtime, "lesson"):
        arrived = runtime.store.write.add(here.id, entry.content(), author="toldonce", origin="sam", accepted=False)
        runtime.store.write.revise(arrived.id, {"status": "candidate"}, author="toldonce")
        runtime.store.write.revise(entry.id, {"status": "archived"}, author="person")
    memory.call("sleep")
    assert Agent(runtime, project).prompt(SIMILAR_REQUEST) == ""

    correct(runtime, project)
    work_for(runtime, project, monkeypatch, days=3, request=SIMILAR_REQUEST)
    memory.call("sleep")

    (lesson,) = entries(runtime, "lesson")
    assert lesson.details["learning"]["came_true"] and lesson.details["learning"]["sessions"] == 2
    assert entries(runtime, "lesson", "candidate") == []


@pytest.mark.faults("sleep: Consolidating lessons")
def test_a_failing_step_stops_no_other(runtime, project, memory, monkeypatch):
    correct(runtime, project)
    monkeypatch.setattr("toldonce.sleep.operations.consolidate", lambda *_: 1 / 0)

    slept = memory.call("sleep", quiet=True)

    assert slept.render().startswith("Consolidating lessons failed with ZeroDivisionError")
    assert memory.call("morning").slept


def test_only_a_sleep_of_every_project_counts_as_the_night(runtime, project, memory):
    correct(runtime, project), correct(runtime, make_repository(project.with_name("blog")))

    assert memory.call("sleep").projects == ["shop"] and runtime.store.flags.get("last_sleep") is None
    assert memory.call("sleep", all=True).projects == ["blog", "shop"] and runtime.store.flags.get("last_sleep")


def test_only_a_lesson_can_be_vetoed(memory):
    memory.remember(**UV_RULE)

    with pytest.raises(BadInput, match="only a lesson"):
        memory.call("veto", name="uv-not-pip")


def test_the_installed_commands_on_an_empty_home(toldonce):
    assert toldonce("sleep", "--quiet").stdout.strip() == ""
    assert len(toldonce("morning").stdout.splitlines()) == 4
    assert toldonce.json("measure")["sessions"] == 0
