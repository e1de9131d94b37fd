import pytest

from tests.secrets import ALL_IN_ONE_TEXT, PLANTED, leaked_into
from tests.support import Agent, git, names_in
from toldonce.daemon.jobs import run_due_jobs
from toldonce.delivery.episodes import close_idle_sessions
from toldonce.errors import Conflict
from toldonce.model import times


def do_some_work(agent):
    agent.start()
    agent.prompt("add discounts to the cart total")
    agent.edit("shop/cart.py", new="def discounted(total):\n    return total * 0.9", old="pass")
    agent.ran("make lint", error="E501")
    agent.ran("make test", error="1 failed")
    agent.ran("make lint")


def test_the_next_session_hears_what_was_in_flight(memory, agent, runtime, project):
    git(project, "switch", "-qc", "discounts")
    memory.remember(kind="gotcha", name="rounding", text="Totals round half to even.", paths=["shop/cart.py"])
    do_some_work(agent)
    agent.tool("remember", kind="observation", name="noted", text="Coupons stack.")
    agent.stop("Done so far. Should coupons apply before tax?")
    agent.end()
    assert memory.list(kind="episode").entries
    agent.end()
    run_due_jobs(runtime)

    (episode,) = memory.list(kind="episode").entries
    assert "discounted" in episode.text
    assert "shop/cart.py (+2 -1)" in episode.text
    assert {link.name for link in memory.read(episode.name).links} == {"noted", "rounding"}
    briefing = Agent(runtime, project).start()
    for fact in ("on branch discounts", "add discounts", "shop/cart.py", "before tax?"):
        assert fact in briefing
    assert "make " not in briefing


def test_a_killed_session_is_heard_at_once_and_becomes_an_episode_when_idle(memory, agent, runtime, project):
    memory.remember(kind="gotcha", name="rounding", text="Totals round half to even.", paths=["shop/cart.py"])
    do_some_work(agent)
    briefing = Agent(runtime, project).start()
    assert "shop/cart.py" in briefing
    assert names_in(briefing) == []
    assert close_idle_sessions(runtime) == 0
    runtime.store.sessions.db.run("UPDATE sessions SET active = ?", times.shifted(times.now(), hours=-1))
    assert close_idle_sessions(runtime) == 1
    assert runtime.store.sessions.activity(agent.key) == []


def test_a_mere_question_leaves_no_episode(memory, agent, runtime):
    agent.prompt("what does the cart do?")
    agent.stop("It adds prices.")
    agent.end()
    run_due_jobs(runtime)
    assert memory.list().entries == []


@pytest.mark.parametrize(
    ("summary", "kept"), [("We chose percentages.", "We chose percentages."), (None, "User: add discounts")]
)
def test_compaction_keeps_the_summary_or_else_the_tail_in_the_cold_layer(memory, agent, runtime, summary, kept):
    do_some_work(agent)
    assert "Still to write down" in agent.send("PreCompact", trigger="auto")
    assert "shop/cart.py" in agent.start("compact")
    assert agent.send("PostCompact", trigger="auto", compact_summary=summary) == ""
    run_due_jobs(runtime)
    (cold,) = [entry for entry in memory.list(kind="episode").entries if entry.layer == "cold"]
    assert cold.text.startswith(kept)


def test_the_raw_buffer_is_bounded_keeps_the_goal_and_expires(agent, runtime):
    agent.prompt("the goal of this session")
    sessions = runtime.store.sessions
    for number in range(600):
        sessions.add_activity(agent.key, "reply", {"text": str(number)}, times.now())
    assert len(sessions.activity(agent.key)) < 420
    assert sessions.activity(agent.key)[0].detail["text"] == "the goal of this session"
    sessions.db.run("UPDATE activity SET at = ?", times.shifted(times.now(), days=-8))
    sessions.expire()
    assert sessions.activity(agent.key) == []


def test_hook_events_leave_no_secret_on_the_disk(agent, runtime, home):
    for text in [ALL_IN_ONE_TEXT, *(text for text, _ in PLANTED.values())]:
        agent.prompt(f"no, use {text}")
        agent.ran(text, error=text)
        agent.stop(f"Shall I use {text}?")
    agent.edit("a.py", new=ALL_IN_ONE_TEXT)
    agent.send("PostCompact", compact_summary=ALL_IN_ONE_TEXT)
    run_due_jobs(runtime)
    assert leaked_into(b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())) == []


def test_two_agents_cannot_both_take_a_task(memory, agent, runtime, project):
    memory.remember(kind="task", name="later", text="Later.", due="2999-01-01")
    memory.remember(kind="task", name="late", text="Late.", due="2020-01-01")
    memory.remember(kind="task", name="ship", text="Ship.")
    other = Agent(runtime, project)
    for _ in range(2):
        agent.tool("resolve", name="ship", outcome="doing")
    with pytest.raises(Conflict, match="already taken"):
        other.tool("resolve", name="ship", outcome="doing")
    with pytest.raises(Conflict, match="already taken"):
        other.tool("revise", name="ship", progress="doing")
    board = memory.call("board")
    assert [[task.name for task in column] for column in (board.open, board.doing)] == [["late", "later"], ["ship"]]
    other.tool("resolve", name="ship", outcome="done")
    assert memory.call("board").done[0].taken_by is None
