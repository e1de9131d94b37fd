import json

import pytest

from tests.audit.history import PastSession, save_sessions
from tests.holds.test_replay import Session
from tests.support import Agent, make_repository
from toldonce.api import registry
from toldonce.audit.trend import Tally, trend
from toldonce.errors import BadInput, NotFound, Refused
from toldonce.history.turns import Turns
from toldonce.model import times

HELD = "PreToolUse:Bash hook error: [toldonce] Held:"


@pytest.fixture
def rule(memory):
    return memory.remember("rule", "Never stash.", name="no-stash", forbids=["git stash"]).entry


def test_unequal_periods_are_compared_by_rate(memory, rule, user_home, project):
    save_sessions(user_home, project, -10, sessions=5, breaches=1, others=1)
    save_sessions(user_home, project, 1, sessions=8, breaches=1, others=19)
    audited = memory.audit()
    [found] = audited.rules
    assert (found.before.breaches, found.before.rate, found.after.breaches, found.after.rate) == (5, 0.5, 8, 0.05)
    assert (found.trend, len(found.breaches), sum(day.chances for day in found.days)) == ("fell", 13, 170)
    assert "50%: 5 of 10 commands, in 5 sessions" in audited.render()
    assert "The rate fell after it was saved." in audited.render()

    recent = memory.audit("no-stash", since="today")
    assert (recent.sessions, recent.rules[0].trend, recent.render().count("`git stash`  [s1-")) == (8, "too thin", 8)
    assert "no session could have broken it before" in recent.render()


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([2] * 5, [0] * 5, "fell"),
        ([0] * 5, [2] * 5, "rose"),
        ([2] * 5, [0] * 4, "too thin"),
        ([9, 0, 0, 0, 0], [0] * 50, "too thin"),
        ([9, 1, 0, 0, 0], [1, 0, 0, 0, 0], "unclear"),  # one bad session is no trend
        ([1] * 7, [1] * 30, "unclear"),
    ],
)
def test_a_trend_takes_more_than_chance(before, after, expected):
    assert trend(*([Tally(breaches, 10) for breaches in period] for period in (before, after))) == expected


def test_what_was_stopped_is_no_breach(memory, rule, runtime, user_home, project):
    heeding, insisting = (Agent(runtime, project, session_id=name) for name in ("heeding", "insisting"))
    assert heeding.is_held("git stash")
    Session(project, "heeding").runs("git stash", error=HELD).agent("Done.").save(user_home)
    [found] = memory.audit().rules
    assert (found.finding, found.breaches, found.headline) == ("only attempted", [], "Never broken; 1 attempt stopped.")

    assert insisting.is_held("git stash") and not insisting.is_held("git stash")
    [found] = memory.audit().rules
    assert [(each.outcome, each.in_rate) for each in found.breaches] == [("overridden", False)]
    Session(project, "insisting").runs("git stash", error=HELD).runs("git stash").agent("Done.").save(user_home)
    refusal = "The user doesn't want to proceed with this tool use."
    Session(project, "refused").runs("git stash", error=refusal).save(user_home)
    [found] = memory.audit().rules
    assert [each.session for each in found.breaches] == ["insisting"]
    assert [(each.session, each.outcome) for each in found.stopped] == [("refused", "refused"), ("heeding", "held")]


def test_it_tells_what_never_mattered_from_what_it_cannot_judge(memory, user_home, project):
    for name, checks in {
        "idle": [{"never_run": ["git push"]}],
        "never-due": [{"must_run": ["make"], "in": ["*.c"]}],
        "habit": [],
        "asks": [{"must_confirm": True}],
        "input": [{"never_call": ["mcp__*"], "matching": "main"}],
    }.items():
        memory.remember("rule", f"The rule called {name}.", name=name, checks=checks)
    assert {rule.finding for rule in memory.audit().rules} == {"not judged"}
    Session(project).runs("ls").edits("a.ts").agent("Done.").save(user_home)
    audited = memory.audit()
    assert [rule.name for rule in audited.found("never mattered")] == ["idle", "never-due"]
    idle, unjudged = audited.render().split("Cannot be judged")
    assert "1 session can tell little" in idle and "[idle] in 1 command" in idle and "never came up" in idle
    assert all(reason in unjudged for reason in ("show: [habit]", "[asks]: `must_confirm`", "input of tools"))


def test_one_action_breaks_a_rule_once_and_not_after_its_last_day(memory, user_home, project):
    checks = [{"never_run": ["git stash"]}, {"never_run": ["git stash pop"]}]
    memory.remember("rule", "Never stash.", checks=checks, until=times.today())
    PastSession(project, "within", -2).runs("git stash pop").runs("git stash pop").runs("ls").save(user_home)
    PastSession(project, "later", 3).runs("git stash pop").save(user_home)
    [found] = memory.audit().rules
    assert (len(found.breaches), found.before.chances, found.after.chances) == (2, 3, 0)


def test_it_reads_only_this_repository_where_nothing_is_wired(memory, rule, runtime, user_home, project, tmp_path):
    Session(project, "here").runs("git stash").save(user_home)
    Session(make_repository(tmp_path / "other"), "there").runs("git stash").save(user_home)
    assert memory.audit(read=False).sessions == 0
    assert memory.audit().sessions == 1
    assert [each.id for each in Turns(runtime.store.db).conversations(None)] == ["here"]


def test_bad_input_is_named(memory, rule):
    with pytest.raises(BadInput, match="since: 'soon' is not a"):
        memory.audit(since="soon")
    with pytest.raises(NotFound, match="no-stash"):
        memory.audit("no-stah")


def test_it_is_not_for_an_agent(agent, rule):
    with pytest.raises(Refused, match="for the user"):
        agent.tool("audit")
    assert registry.find("audit") not in registry.every(registry.REMOTE)


def test_the_command(toldonce, memory, rule, user_home, project):
    Session(project).runs("git stash -m '\x1b]0;title\x07'").save(user_home)
    said = toldonce("audit").stdout
    assert "Broken 1 time in 1 session" in said and "\x1b" not in said
    assert json.loads(toldonce("audit", "no-stash", "--json").stdout)["rules"][0]["finding"] == "broken"
