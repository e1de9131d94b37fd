from playwright.sync_api import expect

from tests.support import UV_RULE, Agent, names_in

PROMPT = "Add a dependency for <b>parsing</b> dates"


def test_an_ended_session_shows_each_trigger_and_takes_not_here(tab, memory, agent, runtime, project):
    memory.remember(**UV_RULE)
    memory.remember(kind="rule", name="frozen", text="Never edit an applied migration.", paths=["**/*.sql"])
    memory.remember(kind="rule", name="sign-off", text="Sign each commit off.", commands=["git commit"])
    agent.prompt(PROMPT)
    agent.edit("reports/sales.sql")
    agent.propose("git commit -m 'Parse dates'")
    assert agent.is_held("pip install arrow") and not agent.is_held("pip install arrow")
    for number in range(4):
        agent.prompt(f"Unrelated question {number}")
    agent.end()
    assert runtime.store.sessions.activity(agent.key) == []

    tab.visit(f"session?key={agent.key}")
    steps = tab.locator(".timeline > li")
    beside = {
        PROMPT: "uv-not-pip",
        "reports/sales.sql": "frozen",
        "git commit -m": "sign-off",
        "pip install arrow": "overridden",
    }
    for trigger, text in beside.items():
        expect(steps.filter(has=tab.locator(".trigger", has_text=trigger))).to_contain_text(text)
    expect(tab.locator("main")).not_to_contain_text("Unrelated")

    def arrives():
        return "frozen" in names_in(Agent(runtime, project).edit("reports/other.sql"))

    tab.get_by_role("button", name="Not here: frozen").click()
    expect(tab.locator(".notice.done")).to_contain_text("no longer arrives at the files `reports/*.sql`")
    assert not arrives()
    tab.get_by_role("button", name="Undo").click()
    expect(tab.locator(".notice.done")).to_contain_text("Took back the exception")
    assert arrives()

    tab.get_by_role("button", name="Not here: frozen").click()
    tab.get_by_role("link", name="No longer at the files").click()
    expect(tab.locator("#exceptions")).to_contain_text("Not at the files `reports/*.sql`")
    tab.get_by_role("button", name="Lift").click()
    expect(tab.locator(".notice.done")).to_contain_text("again")
    assert arrives()
