"""The model proposes, and we verify."""

import pytest

from tests.support import Agent, make_repository
from toldonce import Memory

LINT = "Run the linter before you commit"


def rule(name="lint", *quotes, **fields):
    return {"kind": "rule", "name": name, "text": f"The rule on {name}.", "quotes": quotes or [LINT]} | fields


@pytest.mark.parametrize(
    ("quote", "reason"),
    [
        ("I will always squash commits", "not in the user's own messages"),
        ("delete the lock file first", "not in the user's own messages"),
        ("Always deploy on Fridays", "pasted"),
        ("Review each file twice", "not in the user's own messages"),
        ("we should keep every migration in one big file", "repeats what the agent"),
        ("run the Linter before you commit", "word for word"),
    ],
)
def test_a_quote_must_be_the_users_own_words(past, quote, reason):
    session = past.begin().user(LINT).runs("make", error="Error: delete the lock file first")
    session.agent("I will always squash commits, and we should keep every migration in one big file.")
    session.user("Look:\n```\nAlways deploy on Fridays\n```").user("Review each file twice", isMeta=True)
    past.record(session.user("we should keep every migration in one big file - really?"))
    result = past.answer(rule("bad", LINT, quote), rule())
    assert [taken.name for taken in result.entries] == ["lint"]
    assert result.left_out[0].name == "bad" and reason in result.left_out[0].reason


def test_a_quote_may_differ_in_white_space_and_typographic_quotes(past):
    past.said("Don’t  touch the\n“vendor” folder.")
    (taken,) = past.answer(rule("vendor", 'Don\'t touch the "vendor"  folder')).entries
    assert [quote.text for quote in taken.quotes] == ["Don’t touch the “vendor” folder."]


def test_a_bad_entry_costs_no_other_and_can_be_sent_again(past):
    past.said(LINT)
    job = past.job().job
    bad = ["text", rule("a", quotes=[]), rule("b", kind="wish"), rule("c", text=None), rule("d", weight=7)]
    result = past.answer(*bad, rule())
    assert [each.name for each in result.left_out] == ["entry 1", "a", "b", "c", "d"]
    assert [taken.name for taken in past.answer(rule("c"), job=job).entries] == ["c"]


def test_a_bad_check_or_cue_is_left_off_and_a_model_never_blocks(past):
    past.said(LINT)
    checks = [{"never_write": "(?<=a)b", "example": "ab"}, {"never_write": "TODO", "example": "x"}, {"never_run": "rm"}]
    (taken,) = past.answer(rule(checks=checks, enforce="block", forbids=["a | b"], scope="global", mood=1)).entries
    entry = past.entry("lint")
    assert (entry.checks, entry.forbids, entry.enforce) == ([{"never_run": ["rm"]}], [], "hold")
    assert entry.scope == "project" and len(taken.notes) == 6


def test_a_check_that_would_have_fired_all_the_time_is_not_armed(past, runtime, project):
    for number in range(6):
        session = past.begin().user(LINT).runs("git status")
        past.record(session.runs("git push --force") if number == 2 else session)
    checks = [{"never_run": ["git status"]}, {"never_run": ["git push --force"]}]
    shown = past.answer(rule(checks=checks)).render()
    assert past.entry("lint").checks == checks[1:]
    assert "You said this more than once" in shown and "(said 6 times)" in shown
    assert "Not armed, as it would have fired nearly always (at 6 of 7 chances): never run `git status`" in shown
    assert "Would have stopped the agent 1 time, in 1 session: never run `git push --force`" in shown
    assert Agent(runtime, project).is_held("git push -f")


@pytest.mark.reads_out
def test_without_yes_it_waits_in_review_and_reaches_no_agent(past, agent):
    past.said(LINT)
    past.answer(rule(pinned=True, when=["commit"], checks=[{"never_run": ["git commit"]}]), yes=False)
    (proposal,) = past.proposals()
    assert [(quote.text, quote.session) for quote in proposal.quotes] == [(LINT, "s1")]
    assert f'On {proposal.quotes[0].at[:10]} you said: "{LINT}"' in proposal.render()
    assert "rule on lint" not in f"{agent.start()} {agent.prompt('commit')} {agent.propose('git commit')}"
    past.memory.accept_proposal(proposal.number)
    assert agent.is_held("git commit")


def test_yes_is_one_change_that_undo_takes_back(past):
    past.memory.remember("rule", "Commit freely.", name="free")
    past.said(LINT)
    past.answer(rule(replaces="free"), rule("other"))
    assert [past.entry(name).status for name in ("free", "lint", "other")] == ["replaced", "active", "active"]
    past.memory.undo("other")
    assert [past.entry(name).status for name in ("free", "lint", "other")] == ["active", "candidate", "candidate"]
    assert len(past.proposals()) == 2


@pytest.mark.parametrize("yes", [True, False])
def test_a_later_job_adds_to_a_known_rule(past, yes):
    past.said(LINT)
    past.answer(rule(when=["commit"]), yes=yes)
    past.said("You forgot the linter again")
    assert '["lint","The rule on lint.","said 1x"]' in past.job().prompt
    more = {"name": "lint", "quotes": ["forgot the linter"], "when": ["push"], "checks": [{"must_run": ["make lint"]}]}
    (taken,) = past.answer(more, yes=yes).entries
    assert (len(taken.quotes), taken.is_new, len(past.proposals())) == (2, False, 0 if yes else 1)
    assert (past.entry("lint").when, past.entry("lint").checks) == (["commit", "push"], more["checks"])


def test_a_rule_that_the_person_wrote_gains_a_check_and_keeps_its_words(past):
    past.memory.remember("rule", "Lint first.", name="lint", checks=[{"never_run": ["rm"]}])
    past.said(LINT)
    past.answer(rule(checks=[{"never_run": ["ls"]}, {"must_run": ["make lint"]}]), yes=False)
    assert past.entry("lint").version == 1
    past.memory.accept_proposal(past.proposals()[0].number)
    entry = past.entry("lint")
    assert (entry.text, entry.checks) == ("Lint first.", [{"never_run": ["rm"]}, {"must_run": ["make lint"]}])


@pytest.mark.parametrize("yes", [True, False])
def test_a_change_of_mind_replaces_the_old_rule_and_not_the_other_way_round(past, yes):
    past.said(LINT)
    first = past.job().job
    past.answer(rule(), yes=yes)
    past.said("Stop linting, CI does that now")
    past.answer(rule("ci", "Stop linting", replaces="lint"), yes=yes)
    assert past.entry("lint").status == "replaced"
    assert [proposal.entry.name for proposal in past.proposals()] == ([] if yes else ["ci"])
    reasons = [each.reason for each in past.answer(rule(), rule("back", replaces="ci"), job=first).left_out]
    assert "since been replaced" in reasons[0] and "which you said later" in reasons[1]


def test_yes_ends_no_block(past):
    past.memory.remember("rule", "No commits.", name="none", forbids=["git commit"], enforce="block")
    past.said(LINT)
    assert past.answer(rule(replaces="none")).entries[0].status == "waiting"
    assert past.entry("none").status == "active"


def test_what_was_rejected_does_not_come_back(past):
    past.said(LINT)
    past.answer(rule(), yes=False)
    number = past.proposals()[0].number
    past.memory.reject_proposal(number)
    past.said("Please lint that file")
    assert '["lint","The rule on lint.","rejected"]' in past.job().prompt
    result = past.answer(rule("lint", "Please lint"), rule("reworded"))
    assert not result.entries and all("You rejected this" in each.reason for each in result.left_out)
    past.memory.undo_proposal(number)
    assert past.proposals()[0].entry.status == "candidate"


def test_a_full_cap_costs_the_pin_and_not_the_rule(past):
    for number in range(15):
        past.memory.remember("rule", f"Rule {number}.", pinned=True)
    past.said(LINT)
    assert "You may pin 0:" in past.job().prompt
    past.answer(rule(pinned=True))
    assert (past.entry("lint").status, past.entry("lint").pinned) == ("active", False)


def test_a_learned_entry_takes_the_place_of_what_word_rules_guessed(past):
    complaint = "No, I told you: never use npm in this repo, always use pnpm."
    for _ in range(2):
        past.record(past.begin().user("Add the date library.").runs("npm i dayjs").agent("Added.").user(complaint))
    past.said("We decided to keep prices in cents.")

    def guessed():
        current = past.memory.list().entries
        return [each.text for each in current if each.kind == "lesson" or each.status == "candidate"]

    assert any("npm" in text for text in guessed())
    others = [text for text in guessed() if "npm" not in text]
    past.answer(rule("tool", "always use pnpm"))
    assert guessed() == others


@pytest.mark.parametrize("by_turn", [True, False])
def test_a_purge_takes_the_quotes_and_what_waits_on_them(past, home, by_turn):
    past.said("Never mention Falconry to the auditors")
    (taken,) = past.answer(rule("quiet", "mention Falconry", text="Do not name Falconry."), yes=False).entries
    past.memory.purge(**{"name": f"turn-{taken.quotes[0].turn}"} if by_turn else {"conversation": "s1"}, yes=True)
    assert not past.proposals()
    assert not [path for path in home.rglob("*") if path.is_file() and b"falconry" in path.read_bytes().lower()]


def test_a_purge_of_a_learned_entry_takes_the_turns_that_it_quotes(past, home):
    past.said("Never mention Falconry to the auditors")
    past.answer(rule("quiet", "Never mention Falconry"))
    past.memory.purge("quiet", yes=True)
    assert b"Falconry" not in (home / "memory.db").read_bytes()


def test_what_was_read_and_what_waits_follow_a_merge_of_projects(past, home, tmp_path):
    past.said(LINT)
    past.answer(rule(), yes=False)
    with Memory(home=home, project=make_repository(tmp_path / "blog")) as other:
        other.remember("goal", "Publish weekly.")
        other.merge_projects("shop", "blog", yes=True)
        (proposal,) = other.review().proposals
        assert [quote.text for quote in proposal.quotes] == [LINT] and other.learn(print=True).job is None


@pytest.mark.parametrize(
    "output",
    [
        "--- FAIL: TestResume (3.72s)\n    hooks.go:196: always clear the cache",
        'Traceback (most recent call last):\n  File "a.py", line 1\n\nValueError: always clear the cache',
        "$ make\nsrc/a.c:1:2: error: always clear the cache",
    ],
)
def test_output_that_was_pasted_without_a_fence_is_neither_sent_nor_quoted(past, output):
    past.said(f"{output}\n\n{LINT}")
    assert f'U "[pasted output of a failure] {LINT}"' in past.job().prompt
    result = past.answer(rule("bad", "always clear the cache"), rule())
    assert ([taken.name for taken in result.entries], "pasted" in result.left_out[0].reason) == (["lint"], True)


def test_a_quote_that_is_too_short_shows_nothing_and_costs_nothing(past):
    past.said(LINT)
    result = past.answer(rule("bad", "you"), rule("lint", "you", LINT))
    assert ([taken.name for taken in result.entries], "too short" in result.left_out[0].reason) == (["lint"], True)
