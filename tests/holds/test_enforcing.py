"""What happens at a breach."""

import pytest
from filelock import FileLock

from tests.holds.conftest import Worker
from tests.support import files_holding

NO_PIP = {"never_run": ["pip install"]}


def test_the_same_action_goes_through_and_another_is_held_again(rule, worker, memory):
    rule(NO_PIP)
    assert worker.run("pip install httpx")
    assert not worker.run("cd . && pip  install httpx")
    assert worker.shown == "toldonce: The agent went on against [the-rule] at `pip install httpx`."
    assert not worker.run("pip install httpx")
    assert not worker.shown
    assert worker.run("pip install rich")
    worker.finish()
    logged = memory.call("log").render()
    assert "overridden at `pip install httpx`" in logged
    assert "mended at `pip install rich`" in logged


def test_a_compaction_arms_the_hold_again(rule, worker):
    rule(NO_PIP)
    assert worker.run("pip install httpx")
    worker.start("compact")
    assert worker.run("pip install httpx")


def test_three_overrides_in_a_row_quiet_a_check_for_the_session(rule, worker, new_worker, memory):
    rule(NO_PIP, {"never_run": ["git stash"]})

    def overrides(package):
        return worker.run(f"pip install {package}") and not worker.run(f"pip install {package}")

    assert overrides("a")
    assert overrides("b")
    assert worker.run("pip install heeded")
    assert all(map(overrides, "cde"))
    assert "quiet for this session" in worker.shown
    worker.start("compact")
    assert not worker.run("pip install f")
    assert worker.run("git stash")
    assert new_worker().run("pip install f")
    assert [breach.place for breach in memory.call("log").breaches if breach.quieted] == ["`pip install e`"]


def test_tell_is_context_and_comes_once(rule, worker):
    rule(NO_PIP, enforce="tell")
    assert not worker.run("pip install a")
    assert "[the-rule]" in worker.told
    assert not worker.run("pip install a")
    assert (worker.told, worker.shown) == ("", "")


def test_a_block_is_refused_every_time_whatever_the_settings(rule, new_worker, home, runtime):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text('hold = "never"\n')
    rule(NO_PIP, enforce="block")
    rule({"never_run": ["git stash"]}, name="held")
    worker = new_worker()
    assert not worker.run("git stash")
    session = runtime.store.sessions.find(worker.key)
    session.withheld = True
    runtime.store.sessions.save(session)
    assert all("Blocked" in worker.run("pip install a") for _ in range(5))


def test_a_trial_withholds_a_hold(rule, worker, runtime, memory):
    rule(NO_PIP)
    session = runtime.store.sessions.find(worker.key)
    session.withheld = True
    runtime.store.sessions.save(session)
    assert not worker.run("pip install a")
    assert "withheld by the trial" in memory.call("log").render()


def test_ask_goes_to_the_person_or_else_blocks(rule, new_worker, outcomes):
    rule(NO_PIP, enforce="ask")
    headless, attended = new_worker(entrypoint="sdk-cli"), new_worker(entrypoint="cli")
    assert all(headless.run("pip install a") and headless.decision == "deny" for _ in range(2))
    assert attended.run("pip install a")
    assert attended.decision == "ask"
    attended.ran("pip install a")
    assert outcomes() == ["blocked", "blocked", "allowed"]


def test_a_tool_call_is_judged_by_its_name_and_input(rule, worker):
    rule({"never_call": ["mcp__github__merge*"], "unless": '"draft": true'})
    assert not worker.act("mcp__github__get_issue", {})
    assert not worker.act("mcp__github__merge_pull_request", {"draft": True})
    assert "Do not call `mcp__github__merge_pull_request`" in worker.act("mcp__github__merge_pull_request", {})


@pytest.mark.parametrize(
    ("text", "is_held"),
    [
        ("Use `uv run pytest`, never bare pytest.", False),
        ("Never run pytest without uv.", False),
        ("Don't call pytest directly; go through uv.", False),
        ("`uv run pytest`, not pytest.", False),
        ("Never run `uv run pytest` or pytest: CI does.", True),
        ("Never use pytest, uv run pytest or tox.", True),
        ("`uv run pytest` wipes the database.", True),
    ],
)
def test_a_runner_that_the_rule_asks_for_is_not_held(memory, worker, text, is_held):
    memory.remember(kind="rule", text=text, forbids=["pytest"])
    assert bool(worker.run("uv run pytest")) == is_held
    assert worker.run("pytest")


@pytest.mark.parametrize(
    ("line", "is_held"),
    [
        ("toldonce forget the-rule", True),
        ("uvx toldonce revise the-rule --enforce tell", True),
        ("""toldonce call forget '{"name": "the-rule"}'""", True),
        ("toldonce replace the-rule plain", True),
        ("toldonce pause", True),
        ("toldonce replace plain the-rule", False),
        ("toldonce revise the-rule --why faster", False),
        ("toldonce read the-rule", False),
        ("toldonce forget plain", False),
    ],
)
def test_the_agents_own_weakening_commands_are_held(rule, worker, line, is_held):
    rule(NO_PIP)
    rule(name="plain")
    assert ("would lift this check" in worker.run(line)) == is_held


def test_no_secret_or_private_word_is_kept(rule, worker, home):
    rule(NO_PIP, {"must_run": ["pytest"]}, {"never_write": "Zebra", "example": "Zebra"})
    for _ in range(2):
        worker.run("pip install --index-url https://me:Plum7Kettle@example.invalid a")
    worker.prompt("The codename is <private>Zebrafish</private>.")
    for _ in range(2):
        worker.run("pip install Zebrafish")
        worker.write("a.py", "Zebrafish")
    assert not files_holding(home, "Plum7Kettle")
    assert not [path for path in files_holding(home, "Zebrafish") if "sessions" in path.name]


def test_checks_hold_with_the_daemon_down(rule, toldonce, project, home):
    rule({"never_code": "$X as any", "example": "b as any"}, {"must_run": ["pytest"]})
    (home / "run").mkdir(exist_ok=True)
    with FileLock(home / "run/daemon.lock"):
        worker = Worker(toldonce, project)
        assert worker.write("a.ts", "f(b as any)\n")
        assert not worker.write("a.ts", "f(b as any)\n")
        assert worker.finish()


@pytest.mark.parametrize(("sent", "turns", "is_held"), [(1, 1, False), (1, 2, True), (2, 1, True)])
def test_an_unused_pass_lasts_through_the_next_turn(rule, worker, sent, turns, is_held):
    rule(NO_PIP)
    for _ in range(sent):
        worker.run("pip install a")
    for _ in range(turns):
        worker.finish()
        worker.prompt("Go on.")
    assert bool(worker.run("pip install a")) == is_held


def test_only_the_overridden_commands_of_a_list_fall_quiet(rule, worker):
    rule({"never_run": ["git stash", "git reset --hard"]})
    for name in "aabbcc":
        worker.run(f"git stash push {name}")
    assert not worker.run("git stash push d")
    assert worker.run("git reset --hard")
