import pytest

from tests.lessons.history import CLAIM, CORRECTION, REQUEST, chat, entries
from tests.support import Agent, names_in
from toldonce.daemon.jobs import run_due_jobs
from toldonce.lessons import incidents
from toldonce.lessons.corrections import can_teach
from toldonce.lessons.remarks import Remark

LABEL = "change the button label on the cart page"
# Only the agent's call shows what this is about.
UNMARKED = "No, that's wrong, gettext is beside the point. Never put it before me for labels."


def learned(runtime):
    kinds = ["lesson", "correction", "rule", "rejection", "decision"]
    found = runtime.store.entries.select(None, kinds=kinds, statuses=["active", "candidate"])
    return [entry.kind for entry in found if entry.author == "toldonce"]


@pytest.mark.parametrize(
    "remark",
    [
        "No, the i18n rule isn't relevant here. Don't show it to me for this.",
        "that retry note is irrelevant, not here",
        "Not here.",
        "[i18n] doesn't apply. Never use it for labels.",
        "hmm, looking at this:\n```\nTypeError: no, that is wrong\n```",
        "hmm, why is the build so slow?",
    ],
)
def test_it_gets_no_nudge_and_leaves_nothing(runtime, memory, project, agent, remark):
    agent.prompt(REQUEST)
    agent.stop(CLAIM)
    assert agent.prompt(remark) == ""
    chat(memory, project, REQUEST, CLAIM, remark)
    memory.call("sleep")
    assert learned(runtime) == []


@pytest.mark.parametrize(
    "remark",
    [
        CORRECTION,
        "No, put the helper in utils.py, not here.",
        "You ignored the rule about migrations again.",
        "why did you wrap this in a retry loop?",
        "No, do it like this:\n```\nuv add httpx\n```",
    ],
)
def test_a_correction_that_resembles_one_still_teaches(remark):
    assert can_teach(Remark.typed(remark))


@pytest.mark.parametrize("before_the_call", ["nothing", "hook", "transcript"])
def test_the_agents_call_takes_back_a_complaint_in_any_words(runtime, memory, project, agent, before_the_call):
    def ingest():
        chat(memory, project, LABEL, "Done.", UNMARKED, id=agent.fields["session_id"])

    memory.remember(kind="rule", name="i18n", text="Strings go through gettext.", why="x", when=[LABEL])
    assert names_in(agent.prompt(LABEL)) == ["i18n"]
    agent.stop("Done.")
    agent.prompt(UNMARKED)
    if before_the_call != "nothing":
        run_due_jobs(runtime) if before_the_call == "hook" else ingest()
        assert entries(runtime, "lesson") and (before_the_call == "hook" or entries(runtime, "rule", "candidate"))
    agent.tool("resolve", name="i18n", outcome="not_here")

    assert names_in(Agent(runtime, project).prompt(LABEL)) == []
    ingest()
    memory.call("sleep")
    assert incidents.every(runtime.store) == []
    assert learned(runtime) == []
