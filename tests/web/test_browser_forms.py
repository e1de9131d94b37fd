"""Changing the memory, in Chromium: each change is made once, can be undone, and a refusal loses no text."""

import pytest
from playwright.sync_api import expect

from tests.support import make_repository
from tests.web.chromium import button, on_the_map, star
from toldonce import Memory
from toldonce.model.entry import Content
from toldonce.upkeep.review.proposals import Proposals, Suggestion

AS_TYPED = "Fix items[0] in app/[id]/page.tsx, __init__.py, *.py and *.ts, `a` &amp; [b](c) C:\\_d"


def notice(tab):
    return tab.locator(".notice.done")


def undo(tab):
    button(tab, "Undo").first.click()
    expect(notice(tab)).to_contain_text("Took back")


def test_text_is_shown_as_typed_in_every_view(tab, memory, agent):
    task = memory.remember(kind="task", name="odd", text=AS_TYPED, why=AS_TYPED, paths=["app/"]).entry
    other = memory.remember(kind="decision", name="other", text="Leave it.").entry
    agent.edit("app/main.py")
    for path in ("today", "board", "entries", f"session?key={agent.key}", f"?entry={task.id}", "review"):
        if path == "review":
            memory.link(name="odd", type="contradicts", to=other.name, weight=1)
        tab.visit(path)
        expect(tab.locator("main")).to_contain_text(AS_TYPED)
    tab.visit(f"entry/{task.id}")
    expect(tab.locator("article .prose")).to_have_text([AS_TYPED, AS_TYPED])


def test_an_entry_of_brackets_is_shown_whole(tab, memory):
    entry = memory.remember(kind="observation", name="brackets", text="[" * 100_000).entry
    tab.visit(f"entry/{entry.id}")
    assert tab.locator(".lead").text_content() == entry.text


def double_click(tab, target):
    target.dblclick()


def send_twice(tab, target):
    """Both requests reach the daemon, as when it is slow to answer the first."""
    target.evaluate("""async (button) => {
        const fields = [...new FormData(button.form, button)];
        const body = new URLSearchParams(fields.map(([name, value]) => [name, value.replaceAll("\\n", "\\r\\n")]));
        await fetch(button.form.getAttribute("action"), { method: "POST", body, redirect: "manual" });
    }""")
    target.click()


@pytest.mark.parametrize("press", [double_click, send_twice])
def test_a_double_click_writes_once(tab, memory, rule, press):
    tab.visit("board")
    tab.get_by_label("A new task").fill("Ship gift cards")
    press(tab, button(tab, "Add"))
    expect(notice(tab)).to_contain_text("Added")
    press(tab, tab.get_by_label("Start: "))
    expect(notice(tab)).to_contain_text("is now doing")

    tab.visit("entries/new")
    tab.fill("[name=text]", "Yen has no cents.")
    press(tab, button(tab, "Save"))
    expect(notice(tab)).to_contain_text("Saved")

    tab.visit(f"entry/{rule.id}/rewrite")
    tab.fill("[name=text]", "Install with pixi.")
    press(tab, button(tab, "Replace"))
    expect(notice(tab)).to_contain_text("This replaces")
    assert len(memory.list(status="any").entries) == 4
    press(tab, button(tab, "Undo"))
    expect(notice(tab)).to_contain_text("Took back the replacement")


@pytest.mark.parametrize("press", [double_click, send_twice])
def test_a_double_click_on_a_decision_is_no_failure(tab, rule, runtime, press):
    Proposals(runtime.store).add([Suggestion("corrected", rule, ["You said so."])])
    tab.visit("review")
    press(tab, button(tab, "Reject"))
    expect(notice(tab)).to_contain_text("Rejected")
    tab.visit(f"entry/{rule.id}")
    button(tab, "Forget").click()
    press(tab, button(tab, "Forget this entry"))
    undo(tab)


def test_the_second_click_does_nothing_on_the_next_page(tab, memory, rule):
    tab.visit(f"entry/{rule.id}")
    button(tab, "Pin").click()
    button(tab, "Unpin").hover()
    tab.mouse.down(click_count=2)
    tab.mouse.up(click_count=2)
    tab.reload()
    assert memory.read(name=rule.name).entry.version == 2


def test_the_same_task_can_be_added_again_on_purpose(tab, memory, rule):
    tab.visit("board")
    for count in (1, 2):
        tab.get_by_label("A new task").fill("Water the plants")
        button(tab, "Add").click()
        expect(tab.locator(".task")).to_have_count(count)


def test_an_edit_shows_both_versions_and_keeps_the_agents_cue(tab, memory, rule, agent):
    tab.visit(f"entry/{rule.id}/edit")
    agent.tool("revise", name=rule.name, why="pip ignores the lock", when=[*rule.when, "pin a version"])
    tab.fill("[name=why]", "uv is quicker")
    tab.fill("[name=when]", "add a dependency\nset up CI")
    button(tab, "Save").click()
    expect(tab.locator("#meanwhile")).to_contain_text("pip ignores the lock")
    expect(tab.locator("[name=why]")).to_have_value("uv is quicker")
    assert memory.read(name=rule.name).entry.why == "pip ignores the lock"
    button(tab, "Save").click()
    expect(notice(tab)).to_contain_text("Saved")
    saved = memory.read(name=rule.name).entry
    assert (saved.why, saved.when) == ("uv is quicker", ["add a dependency", "set up CI", "pin a version"])


def test_a_replacement_keeps_the_cue_that_an_agent_added_meanwhile(tab, memory, rule, agent):
    tab.visit(f"entry/{rule.id}/rewrite")
    agent.tool("revise", name=rule.name, forbids=["pip install", "pip3 install"])
    tab.fill("[name=text]", "Install with pixi.")
    tab.fill("[name=forbids]", "pip install\nuv add")
    button(tab, "Replace").click()
    expect(tab.locator(".field-forbids li")).to_have_text(["pip install", "uv add", "pip3 install"])


def test_several_cues_on_a_line_are_parted_or_get_a_message(tab, memory, rule, agent):
    tab.visit(f"entry/{rule.id}/edit")
    tab.fill("[name=paths]", "docs/ *.sql")
    tab.fill("[name=forbids]", 'pip install, conda install\ngit commit -m "a, b"\ncut -d, -f1')
    button(tab, "Save").click()
    expect(tab.get_by_role("alert")).to_contain_text("looks like several paths")
    tab.fill("[name=paths]", "docs/, *.sql; src/*.{ts,tsx}\nMy Notes/\ndocs/read\\ me.md")
    button(tab, "Save").click()
    paths = ["docs/", "*.sql", "src/*.{ts,tsx}", "My Notes/", "docs/read\\ me.md"]
    expect(tab.locator(".field-paths li")).to_have_text(paths)
    forbids = ["pip install", "conda install", 'git commit -m "a, b"', "cut -d, -f1"]
    expect(tab.locator(".field-forbids li")).to_have_text(forbids)
    assert rule.name in agent.edit("db/schema.sql") and agent.is_held("conda install numpy")


def test_a_new_task_and_a_replacement_that_is_one_have_a_due_field(tab, memory, rule):
    for path, day in (("entries/new", "2031-01-02"), (f"entry/{rule.id}/rewrite", "2031-03-04")):
        tab.visit(path)
        expect(tab.get_by_label("Due")).to_be_hidden()
        tab.get_by_label("Kind").select_option("task")
        tab.get_by_label("Due").fill(day)
        tab.fill("[name=text]", "Move to pixi.")
        tab.locator("main button.primary").click()
        expect(tab.locator(".facts")).to_contain_text(day)


def test_a_mistyped_successor_keeps_the_form_and_only_written_entries_are_offered(tab, memory, rule, runtime):
    for kind in ("episode", "failure"):
        runtime.store.write.add(rule.project, Content(kind=kind, text=f"Some {kind}."), author="toldonce")
    memory.remember(kind="rule", name="pixi", text="Install with pixi.")
    memory.remember(kind="decision", name="everywhere", text="Be brief.", scope="global")
    tab.visit(f"entry/{rule.id}")
    assert tab.locator("#successors option").evaluate_all("all => all.map(o => o.value)") == ["pixi", "everywhere"]
    button(tab, "Replace").click()
    tab.fill("[name=by]", "pixy")
    tab.fill("#replace [name=reason]", "we moved in May")
    button(tab, "Replace with that entry").click()
    expect(tab.locator("#replace .notice")).to_contain_text("Did you mean pixi?")
    tab.fill("[name=by]", "pixi")
    button(tab, "Replace with that entry").click()
    expect(notice(tab)).to_contain_text("This replaces")
    assert memory.read(name=rule.name).history[-1].note == "we moved in May"


def test_a_refused_form_is_still_there_after_back_and_reload(tab, rule):
    tab.visit("entries/new")
    tab.fill("[name=text]", "Yen has no cents.")
    tab.fill("[name=name]", rule.name)
    button(tab, "Save").click()
    expect(tab.get_by_role("alert")).to_contain_text("taken")
    tab.get_by_role("link", name="Board", exact=True).click()
    expect(tab.locator("h1")).to_have_text("Board")
    tab.go_back()
    tab.reload()
    expect(tab.locator("[name=text]")).to_have_value("Yen has no cents.")


def test_what_rested_on_a_replaced_decision_is_marked_and_linked(tab, memory):
    old = memory.remember(kind="decision", name="use-redis", text="Queue in Redis.").entry
    links = [{"type": "grew_from", "to": old.name, "weight": 1}]
    resting = memory.call("remember", kind="task", name="tune-redis", text="Tune Redis.", links=links).entry
    tab.visit(f"entry/{old.id}/rewrite")
    tab.fill("[name=text]", "Queue in Kafka.")
    button(tab, "Replace").click()
    notice(tab).get_by_role("link", name="tune-redis").click()
    expect(tab.locator(".notice.bad")).to_contain_text("it rested on use-redis")
    for path, place in (
        ("entries", f"[data-entry='{resting.id}']"),
        ("board", ".task"),
        (f"?entry={resting.id}", "#preview"),
    ):
        tab.visit(path)
        expect(tab.locator(place)).to_contain_text("may be stale")
    assert on_the_map(tab, f"[{star('tune-redis')}.stale, {star('use-redis')}.stale]") == [1, 0]


def test_the_board_keeps_its_project_and_a_dropped_task_comes_back(tab, memory, home, tmp_path):
    with Memory(home=home, project=make_repository(tmp_path / "blog")) as blog:
        blog.remember(kind="goal", text="Write weekly.")
    memory.remember(kind="goal", text="Sell more.")
    tab.visit("board")
    chosen = tab.locator("[name=into] option:checked")
    for project in ("global", "blog"):
        tab.locator("[name=into]").select_option(label=project)
        tab.get_by_label("A new task").fill(f"Tidy {project}")
        button(tab, "Add").click()
        expect(notice(tab)).to_contain_text(f"tidy-{project}")
        expect(chosen).to_have_text(project)
    tab.get_by_label("Drop: tidy-blog").click()
    expect(tab.locator(".task")).to_have_count(1)
    undo(tab)
    expect(tab.locator("[data-lane=open] .task")).to_have_count(2)
    expect(chosen).to_have_text("blog")


def test_each_change_has_an_undo(tab, memory, rule):
    def state():
        return [(entry.name, entry.text, entry.pinned) for entry in memory.list().entries]

    before = state()
    for path, text, presses in [
        (f"entry/{rule.id}", None, ["Pin"]),
        (f"entry/{rule.id}", None, ["Forget", "Forget this entry"]),
        (f"entry/{rule.id}/edit", "Use uv.", ["Save"]),
        (f"entry/{rule.id}/rewrite", "Use pixi.", ["Replace"]),
        ("entries/new", "Be brief.", ["Save"]),
    ]:
        tab.visit(path)
        if text:
            tab.fill("[name=text]", text)
        for name in presses:
            button(tab, name).click()
        expect(button(tab, "Undo")).to_be_visible()
        assert state() != before, path
        undo(tab)
        assert state() == before, path


def test_any_older_version_is_restored_and_that_is_undone(tab, memory, rule):
    for text in ("Second.", "Third.", "Fourth."):
        memory.revise(name=rule.name, text=text)
    tab.visit(f"entry/{rule.id}")
    button(tab, "Restore version 2").click()
    expect(tab.locator(".lead")).to_have_text("Second.")
    undo(tab)
    expect(tab.locator(".lead")).to_have_text("Fourth.")
    tab.get_by_role("link", name="Version 1", exact=True).click()
    button(tab, "Restore this version").click()
    expect(notice(tab)).to_contain_text("Restored version 1")
    assert memory.read(name=rule.name).entry.text == rule.text


def test_history_takes_back_an_earlier_change_and_keeps_the_later(tab, memory, rule, agent):
    agent.tool("revise", name=rule.name, why="An agent's reason.")
    for text in ("Second.", "Third."):
        memory.revise(name=rule.name, text=text)
    memory.remember(kind="observation", name="slow", text="pip is slow.")
    memory.link(name=rule.name, type="grew_from", to="slow", weight=1)
    tab.visit(f"entry/{rule.id}")
    offered = ["Undo the link grew from [slow]", "Undo the edit", "Undo the edit"]  # "Third." is in the way of one
    expect(tab.locator(".offer")).to_have_text(offered)
    button(tab.locator("#history li", has_text="by an agent"), "Undo the edit").click()
    button(tab, "Undo the link").click()
    expect(notice(tab)).to_contain_text("Took back the link")
    read = memory.read(name=rule.name)
    assert (read.entry.text, read.entry.why, read.links) == ("Third.", rule.why, [])


@pytest.mark.parametrize("side", ["redis", "kafka"])
def test_history_takes_back_a_whole_replacement_from_either_side(tab, memory, side):
    memory.remember(kind="decision", name="redis", text="Queue in Redis.", pinned=True)
    memory.remember(kind="decision", name="kafka", text="Queue in Kafka.")
    memory.remember(kind="task", name="tune", text="Tune Redis.")
    memory.link(name="tune", type="grew_from", to="redis", weight=1)
    memory.replace(old="redis", new="kafka")
    tab.visit(f"entry/{memory.read(name=side).entry.id}")
    button(tab, "Undo the replacement").click()
    expect(notice(tab)).to_contain_text("marked as a contradiction")
    states = {entry.name: entry.pinned for entry in memory.list().entries}
    assert states == {"redis": True, "kafka": False, "tune": False}
    assert not memory.read(name="tune").doubts


def test_history_takes_back_a_version_that_no_operation_made(tab, rule, runtime):
    runtime.store.write.revise(rule.id, {"text": "Imported words."}, author="person")
    tab.visit(f"entry/{rule.id}")
    button(tab, "Undo the latest version").click()
    expect(tab.locator(".lead")).to_have_text(rule.text)


def test_an_undone_entry_is_brought_back_by_a_button(tab, memory, rule):
    tab.visit("board")
    tab.get_by_label("A new task").fill("Ship it")
    button(tab, "Add").click()
    undo(tab)
    expect(notice(tab)).not_to_contain_text("toldonce undo")
    button(tab, "Bring it back").click()
    expect(notice(tab)).to_contain_text("Restored version 1")
    assert [entry.text for entry in memory.list(kind="task").entries] == ["Ship it"]


def test_refusals_are_worded_for_a_person(tab, memory, rule, agent, runtime):
    memory.remember(kind="task", name="ship", text="Ship it.")
    tab.visit("board")
    agent.tool("resolve", name="ship", outcome="doing")
    tab.get_by_label("Start: ship").click()
    said = [tab.locator(".notice").inner_text()]
    for number in range(runtime.settings.general.pinned_cap):
        memory.remember(kind="rule", text=f"Rule {number}.", pinned=True)
    tab.visit(f"entry/{rule.id}")
    button(tab, "Pin").click()
    said.append(tab.get_by_role("alert").inner_text())
    button(tab, "Replace").click()
    tab.fill("[name=by]", rule.name)
    button(tab, "Replace with that entry").click()
    said.append(tab.locator("#replace .notice").inner_text())
    assert "already taken" in said[0] and "itself" in said[2] and "unpin" in said[1].lower()
    assert not [text for text in said if "resolve" in text.lower() or "revise" in text.lower() or "=" in text]


def test_the_writer_is_told_what_was_redacted(tab, rule):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    for path, field, press in [
        ("entries/new", "text", "Save"),
        (f"entry/{rule.id}/edit", "why", "Save"),
        (f"entry/{rule.id}/rewrite", "text", "Replace"),
        ("board", "text", "Add"),
    ]:
        tab.visit(path)
        tab.fill(f"[name={field}]", f"Deploy with {secret} only.")
        button(tab, press).click()
        expect(notice(tab)).to_contain_text("REDACTED")
        assert secret not in tab.content() + tab.url
