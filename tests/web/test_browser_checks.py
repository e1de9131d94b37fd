"""Writing, trying and removing checks, in Chromium."""

from playwright.sync_api import expect

from tests.web.chromium import button


def test_checks_are_added_tried_changed_and_removed(tab, memory, rule):
    tab.visit(f"entry/{rule.id}/edit")
    for _ in range(2):
        button(tab, "Add a check").click()
    first, second = tab.locator(".check").all()
    first.get_by_label("Commands one").fill("git stash")
    first.get_by_text("Narrow it").click()
    expect(first.get_by_label("Unless the command matches")).to_be_visible()
    expect(first.get_by_label("Only for edits in")).to_be_hidden()
    second.get_by_role("combobox").select_option(label="Never add a line")
    second.get_by_label("That matches").fill(r"print\(")
    second.get_by_label("An example").fill("log(1)")
    tab.get_by_label("At a breach").select_option("block")
    tab.get_by_label("Weight").press("Enter")
    expect(tab.get_by_role("alert")).to_contain_text("misses its own example")

    second.get_by_label("An example").fill("print(1)")
    tab.get_by_text("Try the checks").click()
    tab.get_by_label("It writes a file").fill("a.py")
    tab.get_by_label("With this text").fill("x = 1\nprint('<b>')")
    button(tab, "Try").click()
    expect(tab.locator("#tried")).to_contain_text("a.py:2 would get `print('<b>')`")
    expect(tab.locator("#tried")).to_be_in_viewport()
    assert memory.read(rule.name).entry == rule

    tab.set_viewport_size({"width": 360, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    button(first, "Remove").click()
    button(tab, "Save").click()
    expect(tab.locator("#checks")).to_contain_text(r"never add a line that matches `print\(`")
    saved = memory.read(rule.name).entry
    assert (saved.checks, saved.enforce) == ([{"never_write": r"print\(", "example": "print(1)"}], "block")
