"""Delivery follows links: a symptom's cause and fix, a dead end's disproof, and the reason of a reversal."""

import re

import pytest

from tests.support import git, make_repository
from toldonce import Memory
from toldonce.delivery import ranking
from toldonce.model.moments import CHARACTERS_AT_A_MOMENT

AGAIN = "the export loops on page 1 again"
PROPOSAL = "Let's keep the job queue in Redis"


def delivered(text):
    return re.findall(r"(?m)^- \[([\w-]+)\] \(", text)


@pytest.fixture
def agent(agent):
    """Briefed while the memory is empty, as for a hunt too long ago for the briefing."""
    agent.start()
    return agent


def grew_from(name):
    return [{"type": "grew_from", "to": name, "weight": 0.9}]


@pytest.fixture
def hunt(memory, agent):
    memory.remember("observation", "The CSV export loops forever on page 1.", name="symptom")
    memory.remember("hypothesis", "A CDN serves stale copies.", name="cdn", verdict="open", links=grew_from("symptom"))
    memory.remember("observation", "It happens on localhost too.", name="local")
    memory.link("local", "disproves", "cdn", 1)
    cause = "httpx drops a URL's own query when params is given."
    memory.remember("hypothesis", cause, name="cause", verdict="confirmed", links=grew_from("symptom"))
    memory.remember("decision", "Merge the cursor into params by hand.", name="fix", links=grew_from("cause"))
    return memory


@pytest.fixture
def reversed_decision(memory, agent):
    memory.remember("observation", "BRPOP answered within a millisecond in our load test.", name="fast")
    cues = {"commands": ["redis-cli"], "paths": ["deploy/redis.conf"], "links": grew_from("fast")}
    memory.remember("decision", "Keep the job queue in Redis.", name="redis", why="it is fast", **cues)
    memory.remember("decision", "Background work lives in a Postgres table.", name="postgres", why="one backup")
    memory.replace("redis", "postgres", reason="a failover lost 4,000 jobs")
    return memory


def test_a_symptom_brings_its_cause_its_fix_and_the_dead_end_once(hunt, agent):
    said = agent.prompt(AGAIN)
    assert delivered(said) == ["symptom", "cause", "fix"]
    assert "\n  - [cdn] (hypothesis, disproven" in said
    assert not delivered(agent.prompt(AGAIN))


def test_a_failure_has_room_for_two_lines_and_brings_the_fix_all_the_same(hunt, agent):
    hunt.revise("symptom", kind="gotcha", text="The export dies with PageLoopError: page 1 was fetched twice.")
    said = agent.ran("python export.py", error="PageLoopError: page 1 was fetched twice")
    assert delivered(said) == ["symptom", "cause"]
    assert "Merge the cursor into params by hand." in said


def test_a_chain_and_a_finished_task_serve_as_well_as_links(memory, agent):
    memory.remember("observation", "The CSV export loops forever on page 1.", name="symptom")
    memory.remember("observation", "httpx drops a URL's own query.", name="cause")
    memory.remember("task", "Merge the cursor into params.", name="fix", progress="done")
    memory.chain("trail", "What became of the cursor.", ["symptom", "cause", "fix"])
    assert delivered(agent.prompt(AGAIN)) == ["symptom", "cause", "fix"]


def test_a_symptom_that_the_session_has_seen_still_brings_the_rest(hunt, agent):
    agent.tool("remember", kind="observation", text="The export loops on page 1 again today.", name="again")
    hunt.link("cause", "grew_from", "again", 1)
    hunt.forget("symptom")
    assert delivered(agent.prompt(AGAIN)) == ["cause", "fix"]


def test_what_is_linked_passes_the_gates_of_any_delivery(hunt, agent, project):
    hunt.not_here("cause", prompt=AGAIN)
    hunt.revise("fix", branches=["release/*"])
    assert not {"cause", "fix"} & set(re.findall(r"\[(\w+)\]", agent.prompt(AGAIN)))
    git(project, "checkout", "-b", "release/1")
    assert delivered(agent.prompt(AGAIN)) == ["fix"]


def test_an_unwanted_symptom_brings_nothing(hunt, agent):
    hunt.not_here("symptom", prompt=AGAIN)
    assert not delivered(agent.prompt(AGAIN))


def test_no_link_leads_into_another_project(memory, agent, home, tmp_path):
    memory.remember("observation", "The CSV export loops forever on page 1.", name="symptom", scope="global")
    with Memory(home, make_repository(tmp_path / "bank")) as bank:
        bank.remember("decision", "Ledger keys rotate hourly.", name="ledger", links=grew_from("symptom"))
        assert "Ledger keys" in bank.tool("read", {"name": "symptom"})
    assert delivered(agent.prompt(AGAIN)) == ["symptom"]
    assert "Ledger" not in memory.tool("read", {"name": "symptom"})


def test_many_long_links_stay_within_the_budget(hunt, agent):
    for number in range(12):
        hunt.remember("decision", f"Step {number}. " + "Mind the gap. " * 60, links=grew_from("symptom"))
    said = agent.prompt(AGAIN).rpartition("[toldonce] Saved notes")[2]
    assert len(delivered(said)) == 3
    assert len(said) <= CHARACTERS_AT_A_MOMENT


def test_a_dead_end_arrives_with_what_ruled_it_out_and_the_true_cause(hunt, agent):
    said = agent.prompt("maybe the CDN serves stale copies?")
    assert delivered(said) == ["cdn", "local", "cause"]
    assert "It happens on localhost too." in said


@pytest.mark.parametrize(
    "propose",
    [
        lambda agent: agent.prompt(PROPOSAL),
        lambda agent: agent.prompt("BRPOP answered within a millisecond in the load test, so shall we take it?"),
        lambda agent: agent.propose("redis-cli config set appendonly yes"),
        lambda agent: agent.edit("deploy/redis.conf"),
    ],
    ids=["prompt", "its evidence", "command", "file"],
)
def test_a_reversed_decision_says_why_when_it_is_proposed_again(reversed_decision, agent, propose):
    said = propose(agent)
    assert "- [redis] (decision, replaced" in said
    assert "was tried, and reversed because a failover lost 4,000 jobs. In its place: postgres." in said
    assert "it is fast" not in said
    assert "[redis]" not in agent.prompt(PROPOSAL)


def test_a_reversed_decision_keeps_quiet_elsewhere_and_takes_not_here(reversed_decision, agent):
    assert agent.prompt("Rename the checkout button") + agent.propose("git status") == ""
    reversed_decision.not_here("redis", prompt=PROPOSAL)
    assert "[redis]" not in agent.prompt(PROPOSAL)


def test_a_decision_that_was_only_added_to_was_not_reversed(memory, agent):
    memory.remember("decision", "Keep the job queue in Redis.", name="old")
    memory.remember("decision", "Keep the job queue in Redis, with persistence on.", name="new")
    memory.replace("old", "new", reason="more exact")
    assert delivered(agent.prompt(PROPOSAL)) == ["new"]


@pytest.mark.parametrize(
    "question",
    [
        "Why did we decide on Postgres?",
        "Warum haben wir uns eigentlich für Postgres entschieden?",
        "¿Por qué elegimos Postgres?",
        "Dlaczego wybraliśmy Postgres?",
        "Почему мы выбрали Postgres?",
        "我们当时为什么选了Postgres？",
    ],
)
def test_why_did_we_is_answered_in_any_language_and_corrects_nothing(reversed_decision, agent, question):
    reversed_decision.remember("decision", "Invoices are rendered with Typst.", name="typst")
    agent.prompt("Tidy the README")
    agent.stop("I have removed the old section.")
    said = agent.prompt(question)
    assert delivered(said) == ["postgres", "redis"]
    assert "corrected" not in said


@pytest.fixture
def chained(memory, agent):
    def step(name, kind, text, **more):
        return {"name": name, "kind": kind, "text": text} | more

    steps = [
        step("symptom", "observation", "The CSV export loops forever on page 1."),
        step("cdn", "hypothesis", "A CDN serves stale copies.", verdict="disproven", evidence="localhost too"),
        step("lost", "hypothesis", "The cursor is lost on the way.", verdict="confirmed"),
        step("trace", "task", "Trace the requests.", progress="done"),
        step("cause", "hypothesis", "httpx drops a URL's own query.", verdict="confirmed"),
        step("fix", "task", "Merge the cursor into params.", progress="done"),
    ]
    memory.chain("hunt", "Fixed and committed.", steps)


def test_a_chain_gives_its_last_cause_its_outcome_and_no_link_that_nobody_made(chained, agent):
    said = agent.prompt(AGAIN)
    assert re.findall(r"- \[(\w+)\]", said) == ["symptom", "cause", "fix", "hunt", "cdn"]
    assert "Came of" not in said


def test_recall_of_a_symptom_gives_its_chain(chained, memory):
    assert [hit.name for hit in memory.recall("CSV export loops").hits][:2] == ["symptom", "hunt"]


def test_a_dead_end_that_came_in_passing_is_pointed_to_once_when_it_is_proposed(chained, agent):
    agent.prompt(AGAIN)
    proposal = "I bet the CDN serves stale copies, purge it"
    agent.stop("It is the cursor.")
    said = agent.prompt(f"No, that is wrong. {proposal}")
    assert "ruled out before (cdn): A CDN serves stale copies. Evidence: localhost too" in said
    assert "remember(" not in said
    assert "ruled out" not in agent.prompt(proposal)


def test_a_finished_task_is_not_the_fix_while_its_chain_has_more_to_do(memory, agent):
    memory.remember("observation", "The CSV export loops forever on page 1.", name="symptom")
    memory.remember("task", "Try another proxy.", name="tried", progress="done")
    memory.remember("task", "Read the client's source.", name="next")
    memory.chain("trail", "What became of the cursor.", ["symptom", "tried", "next"])
    said = agent.prompt(AGAIN)
    assert "[symptom]" in said
    assert "[tried]" not in said


def test_a_solved_symptom_has_a_lower_bar_than_an_unsolved_one(hunt, agent, monkeypatch):
    scored = ranking.scored

    def just_under(*given):
        found = scored(*given)
        return [(score - found[0][0] - 0.2, features) for score, features in found]

    monkeypatch.setattr(ranking, "scored", just_under)
    hunt.remember("observation", "The invoice PDF has blank margins.", name="margins")
    assert not delivered(agent.prompt("the invoice PDF has blank margins"))
    assert delivered(agent.prompt(AGAIN))[:2] == ["symptom", "cause"]


def test_a_dead_end_that_came_beside_another_is_pointed_to_when_it_is_named(memory, agent):
    for name, text in (("temp-file", "The temp file adds"), ("limited-stream", "LimitedStream adds")):
        memory.remember("hypothesis", f"{text} a byte to the upload.", name=name, verdict="disproven", evidence="No.")
    assert delivered(agent.prompt("I bet the temp file adds a byte to the upload")) == ["temp-file", "limited-stream"]
    assert "ruled out before (limited-stream)" in agent.prompt("Could LimitedStream be adding it?")
