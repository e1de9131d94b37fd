"""Going through what `learn` proposes, in Chromium."""

from playwright.sync_api import expect

from tests.learn.conftest import Past
from tests.learn.proposed import STASH, propose
from tests.web.chromium import button


def test_proposals_are_edited_rejected_accepted_and_taken_back(tab, memory, project, user_home):
    past = Past(memory, project, user_home)
    propose(past)
    tab.visit("review")
    expect(tab.get_by_role("heading", name="You said these 2 things more than once.")).to_be_visible()
    first = tab.get_by_role("article").first
    expect(first).to_contain_text("Never <i>stash</i>.")
    expect(first.locator("q")).to_have_text([STASH] * 3)
    expect(first).to_contain_text("git stash -m quokka")
    expect(tab.get_by_text("Worth a look")).to_have_count(0)

    first.get_by_role("link", name="Edit").click()
    tab.get_by_role("textbox", name="Text", exact=True).fill("Name no stash.")
    tab.get_by_label("Commands one").fill("git stash && ls")
    button(tab, "Save and replay").click()
    expect(tab.get_by_role("alert")).to_be_visible()
    tab.get_by_label("Commands one").fill("git stash -m")
    button(tab, "Save and replay").click()
    expect(first).to_contain_text("Name no stash.")
    expect(first).to_contain_text("stopped the agent 1 time, in 1 session")

    button(tab.get_by_role("article", name="brief"), "Reject").click()
    tab.set_viewport_size({"width": 360, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    button(tab, "Accept all 2 learned").click()
    expect(tab.get_by_role("article")).to_have_count(0)
    assert [past.entry(name).status for name in ("no-stash", "old", "brief")] == ["active", "replaced", "archived"]
    button(tab.locator(".notice"), "Undo").click()
    expect(tab.get_by_role("article")).to_have_count(2)
    assert (past.entry("old").status, past.entry("no-stash").text) == ("active", "Name no stash.")
