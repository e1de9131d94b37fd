"""The audit's page, in Chromium."""

from playwright.sync_api import expect

from tests.audit.history import save_sessions
from tests.holds.test_replay import Session
from tests.web.chromium import button


def test_a_rules_breaches_are_charted_and_listed(tab, memory, agent, user_home, project):
    memory.remember("rule", "Never <b>stash</b>.", name="no-stash", forbids=["git stash"])
    memory.remember("rule", "Never push.", name="no-push", forbids=["git push"])
    memory.remember("rule", "Be brief.", name="brief")
    save_sessions(user_home, project, -10, sessions=6, breaches=2, others=2)
    save_sessions(user_home, project, 1, sessions=5, breaches=0, others=4)
    Session(project).runs("git stash -m '<img src=x>'").save(user_home)
    assert agent.is_held("git stash")
    tab.visit("audit")
    button(tab, "Read new transcripts").click()

    card = tab.get_by_role("article")
    expect(card).to_contain_text("Never <b>stash</b>.")
    expect(card).to_contain_text("1 attempt stopped. The rate fell after it was saved.")
    chart = card.get_by_role("img", name="Breaches of no-stash over time")
    bars = [bar.bounding_box() for bar in chart.locator("rect.through").all()]
    assert len(bars) == 7 and abs(bars[0]["height"] - 2 * bars[-1]["height"]) < 1
    assert bars[5]["x"] < chart.locator(".saved line").bounding_box()["x"]
    expect(chart.locator("rect.stopped")).to_have_count(1)
    card.get_by_text("The chart's numbers").click()
    expect(card.get_by_role("row")).to_have_count(13)
    card.locator("summary", has_text="Went through").click()
    expect(card.get_by_role("listitem").first).to_contain_text("<img src=x>")
    expect(tab.locator("#idle")).to_contain_text("no-push")
    expect(tab.locator("#unjudged")).to_contain_text("brief")
    tab.set_viewport_size({"width": 360, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
