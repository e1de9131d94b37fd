"""What the views say is true, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import Agent, make_repository
from tests.web.chromium import button, on_the_map
from toldonce import Memory
from toldonce.daemon.jobs import run_due_jobs
from toldonce.model import times
from toldonce.model.entry import Content
from toldonce.upkeep.review.proposals import Proposals, Suggestion


@pytest.fixture
def blog(home, tmp_path):
    with Memory(home=home, project=make_repository(tmp_path / "blog")) as opened:
        yield opened


def figure(tab, words):
    return tab.locator(".figure", has_text=words).locator("b")


def test_sessions_and_measure_count_what_the_hooks_printed(tab, memory, rule, agent):
    memory.remember(kind="gotcha", text="Docs are built from source.", paths=["docs/"], when=["edit the docs"])
    memory.remember(kind="goal", text="Sell more.")
    printed = [agent.start(), agent.prompt("add a dependency"), agent.propose("pip install x"), agent.edit("docs/a.md")]
    printed += [agent.send("PreCompact"), agent.start("compact")]
    assert all(printed)
    count = f"{sum(map(len, printed)):,}"
    tab.visit(f"session?key={agent.key}")
    expect(figure(tab, "characters of context")).to_have_text(count)
    tab.visit("measure")
    expect(figure(tab, "characters a session")).to_have_text(count)


def test_a_briefing_without_entries_is_shown_and_counted(tab, rule, agent, runtime, project):
    earlier = Agent(runtime, project)
    earlier.prompt("Add a cart page")
    earlier.edit("cart.py")
    briefing = agent.start()
    assert "cart.py" in briefing
    tab.visit(f"session?key={agent.key}")
    expect(tab.locator(".timeline")).to_contain_text(re.compile(f"Briefing .* {len(briefing)} characters"))


def test_the_first_session_of_a_repository_is_under_its_project(tab, runtime, agent):
    agent.start()
    agent.prompt("Add a cart page")
    agent.edit("cart.py")
    agent.end()
    run_due_jobs(runtime)  # its episode makes the project
    tab.visit("sessions?project=shop")
    expect(tab.locator("a.session")).to_contain_text("claude-code · shop")


def test_today_and_measure_follow_the_chooser(tab, memory, blog, runtime, project, tmp_path):
    memory.remember(kind="goal", text="Sell more.")
    blog.remember(kind="rule", name="no-jargon", text="Write plainly.", forbids=["jargon"], pinned=True)
    for folder in (project, project, tmp_path / "blog"):
        Agent(runtime, folder).start()
    tab.visit("today")
    expect(tab.locator("h1")).to_have_text("Today")
    for words in ("Sell more.", "Write plainly."):
        expect(tab.locator("main")).to_contain_text(words)
    tab.locator("[name=into]").select_option(label="shop")
    tab.get_by_label("Command").fill("jargon")
    button(tab, "Try").click()
    expect(tab.locator("#try")).to_contain_text("Nothing would be delivered")
    expect(tab.get_by_label("Project shown")).to_have_value("")

    for chosen, sessions in (("", "3"), ("shop", "2"), ("blog", "1")):
        tab.visit(f"measure?project={chosen}")
        expect(tab.locator(".figure b").first).to_have_text(sessions)
    tab.visit("measure?project=global")
    expect(tab.locator("main")).to_contain_text("Nothing to measure yet")


def test_back_returns_to_what_was_tried(tab, rule):
    tab.visit("today")
    tab.get_by_label("Command").fill("pip install httpx")
    button(tab, "Try").click()
    tab.locator(".verdicts a").first.click()
    expect(tab.locator("h1")).to_have_text(rule.name)
    tab.go_back()
    expect(tab.locator("#primed")).to_contain_text("[toldonce] Held:")
    assert "httpx" not in tab.url


def test_the_morning_report_has_one_true_count_of_proposals(tab, memory, blog, runtime):
    texts = ("Deploy on Mondays.", "Prices are in cents.", "The logo is blue.")
    entries = [memory.remember(kind="decision", text=text).entry for text in texts]
    entries.append(blog.remember(kind="goal", text="Write weekly.").entry)
    Proposals(runtime.store).add([Suggestion("corrected", entry, ["You said so."]) for entry in entries])
    for left in (3, 2):
        memory.call("sleep", all=True)
        tab.visit("review")
        button(tab, "Reject").first.click()
        expect(tab.get_by_role("status")).to_be_visible()
        tab.visit("today")
        assert re.findall(r"(\d+) proposals? await", tab.locator("main").inner_text()) == [str(left)]


def test_a_rejected_merge_does_not_come_back_by_way_of_a_third(tab, memory, runtime):
    text = "Run the database migrations before every deploy"
    one, two, three = (
        memory.remember(kind="rule", name=name, text=text + ending).entry
        for name, ending in (("one", "."), ("two", "!"), ("three", ""))
    )
    Proposals(runtime.store).add(
        [Suggestion("duplicate", three, ["Alike."], two), Suggestion("duplicate", two, ["Alike."], one)]
    )
    tab.visit("review")
    for summary, decision in (("Merge [three] into [two]", "Reject"), ("Merge [two] into [one]", "Accept")):
        button(tab.locator("article.proposal", has_text=summary), decision).click()
        expect(tab.get_by_role("status")).to_contain_text(f"{decision}ed")
    memory.call("sleep")
    tab.reload()
    expect(tab.locator("main")).to_contain_text("No proposals")


def test_a_contradiction_is_settled_either_way_and_no_other_with_it(tab, memory):
    for name in ("tabs", "spaces", "mixed"):
        memory.remember(kind="rule", name=name, text=f"Indent with {name}.")
    for other in ("spaces", "mixed"):
        memory.link(name="tabs", type="contradicts", to=other, weight=1)
    tab.visit("review")
    button(tab, "Both hold").last.click()
    expect(button(tab, "Both hold")).to_have_count(1)
    button(tab, "Undo").click()
    expect(button(tab, "Both hold")).to_have_count(2)
    button(tab, "Keep only spaces").click()
    expect(tab.get_by_role("status")).to_contain_text("[spaces] replaces [tabs]")
    assert memory.read(name="tabs").entry.status == "replaced"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"kind": "task", "pinned": True, "progress": "done"}, "the task is done"),
        ({"kind": "rule", "pinned": True, "remind_from": "2099-01-02", "remind_days": 1}, "Not before 2099-01-02"),
        ({"kind": "rule", "pinned": True}, "In the briefing of every session"),
        ({"kind": "decision"}, "resembles its text"),
        ({"kind": "goal", "scope": "global"}, "In the briefing of a session that starts now"),
        ({"kind": "gotcha"}, "resembles its text"),
    ],
)
def test_when_it_arrives_agrees_with_the_briefing(tab, memory, agent, fields, words):
    entry = memory.remember(name="subject", text="Queue in Kafka.", **fields).entry
    tab.visit(f"entry/{entry.id}")
    expect(tab.locator("#arrival")).to_contain_text(words)
    assert ("In the briefing of" in tab.locator("#arrival").inner_text()) == ("[subject]" in agent.start())


def test_search_finds_a_later_reminder_and_an_archived_entry_by_its_words(tab, memory):
    memory.remember(kind="task", name="later", text="Renew the domain.", remind_from="2099-01-02", remind_days=1)
    memory.remember(kind="decision", name="gone", text="Invoices are mailed on Fridays.")
    memory.forget(name="gone")
    for query, status, names in [
        ("domain renewal", "active", ["later"]),
        ("mailing invoice", "active", ["gone"]),
        ("Friday invoice", "archived", ["gone"]),
        ("archived", "archived", []),
    ]:
        tab.visit(f"entries?q={query}&status={status}")
        expect(tab.locator("main .row b.name")).to_have_text(names)


@pytest.fixture
def past(memory, runtime, project, monkeypatch):
    """A memory that was written over 30 days, with a chain whose last step came late."""
    store, now = runtime.store, times.now()
    project_id = store.projects.ensure(str(project)).id

    def days_ago(days):
        monkeypatch.setattr(times, "now", lambda: times.shifted(now, days=-days))

    with monkeypatch.context() as monkeypatch:
        days_ago(30)
        slow = memory.remember(kind="observation", name="slow", text="Checkout is slow.").entry
        redis = memory.remember(kind="decision", name="redis", text="Sessions live in Redis.").entry
        memory.link(name="redis", type="grew_from", to="slow", weight=1)
        days_ago(20)
        chain = memory.chain(name="why-redis", summary="It was slow.", steps=["slow", "redis"]).entry
        days_ago(2)
        memory.revise(name="redis", text="Sessions live in Valkey.")
        memory.forget(name="slow")
        late = store.write.add(
            project_id, Content(kind="gotcha", name="late", text="Sessions expire."), author="person"
        )
        steps = {"step_ids": [slow.id, redis.id, late.id], "steps": ["slow", "redis", "late"]}
        store.write.revise(chain.id, steps | {"text": "It was slow, and they expire."}, author="person")
    return {"chain": chain, "redis": redis}


def slide_back(tab, days):
    tab.fill("#day", str(on_the_map(tab, f"data.today - {days}")))


def test_the_past_has_its_own_newest_search_and_neighbours(tab, past):
    tab.visit("")
    names = tab.locator("#lists .row b.name")
    expect(names).to_have_text(["late", "redis"])
    slide_back(tab, 25)
    expect(names).to_have_text(["redis", "slow"])
    expect(tab.locator(".chain")).to_have_count(0)

    tab.fill("#search", "sessions")
    expect(tab.locator("#found .row-text")).to_have_text(["Sessions live in Redis."])
    tab.fill("#search", "valkey")
    expect(tab.locator("#found")).to_contain_text("Nothing is remembered")
    slide_back(tab, 0)
    expect(tab.locator("#found .row-text").first).to_have_text("Sessions live in Valkey.")

    tab.locator("#found a").first.click()
    expect(tab.locator("#preview .row", has_text="slow").first).to_contain_text("archived")
    slide_back(tab, 25)
    expect(tab.locator("#preview .lead")).to_have_text("Sessions live in Redis.")
    expect(tab.locator("#preview .row")).to_have_text([re.compile(r"slow\s+observation")])


def test_a_chain_plays_as_it_stood(tab, past):
    tab.visit(f"?entry={past['chain'].id}&play=1")
    expect(tab.locator("#step")).to_contain_text("of 3")
    slide_back(tab, 10)
    expect(tab.locator("#preview .lead")).to_have_text("It was slow.")
    button(tab, "Play step by step").click()
    tab.click("#step-on")
    expect(tab.locator("#step")).to_contain_text("Step 2 of 2")
    expect(tab.locator("#preview .lead")).to_have_text("Sessions live in Redis.")
    expect(tab.locator("#date")).not_to_have_text("Today")
    assert on_the_map(tab, "data.stars.filter((star) => star.isShown).length") == 3
    slide_back(tab, 25)
    expect(tab.locator("#reader")).to_be_hidden()
    expect(tab.locator("#player")).to_be_hidden()


def test_a_chain_plays_on_without_a_purged_step(tab, past, toldonce):
    tab.visit("")
    expect(tab.locator(".chain")).to_contain_text("3 steps")
    toldonce("purge", "slow", "--yes")
    tab.locator(".chain").click()
    expect(tab.locator("#preview")).to_have_text("This entry no longer exists.")
    tab.visit(f"?entry={past['chain'].id}&play=1")
    expect(tab.locator("#step")).to_contain_text("of 2")
    expect(tab.locator("#preview h2")).to_have_text(re.compile("redis|late"))
