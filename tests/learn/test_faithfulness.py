"""What is learned says what the user said, and goes only where they let it."""

import json

import pytest

from tests.ingest.transcripts import Claude
from tests.learn.proposed import propose
from toldonce.errors import BadInput

CENTS = "Let's use integer cents for all prices."
NO_FORCE = "Tidy up. Never force push to the main branch, it broke CI. Thanks."


def test_a_guess_that_gave_way_to_its_rule_is_not_called_reversed(past, agent):
    past.said("Add a price column", CENTS)
    assert [entry.kind for entry in past.memory.list(status="candidate").entries] == ["decision"]
    past.answer({"name": "cents", "text": "Use integer cents for all prices.", "quotes": [CENTS]})
    told = agent.prompt("use integer cents for the prices") + past.memory.recall("integer cents").render()
    assert "[cents]" in told and "reversed" not in told and "OUTDATED" not in told


def test_a_weakening_that_was_taken_back_is_not_told(past, runtime):
    propose(past)
    for operation in ("accept_all", "undo_all", "accept_all"):
        past.memory.call(operation)
    checks = past.entry("no-stash").checks
    past.memory.revise("no-stash", checks=[])
    past.memory.revise("no-stash", checks=checks)
    assert runtime.store.lifecycle.notices.waiting(None) == []
    past.memory.revise("no-stash", checks=[])
    assert ["took a check off" in each.line for each in runtime.store.lifecycle.notices.waiting(None)] == [True]


def test_print_reads_new_transcripts_but_not_one_that_was_purged_unread(past, project, user_home):
    Claude(project, "11111111-a").user("Never mention Quuxley in the changelog.").agent("OK").save(user_home)
    Claude(project, "22222222-b").user(CENTS).agent("OK").save(user_home)
    past.memory.purge(conversation="11111111-a", yes=True)
    assert CENTS in past.job().prompt and "Quuxley" not in past.job().prompt


def test_an_agent_is_printed_only_its_own_clients_history(past, monkeypatch, capsys):
    past.said(CENTS)
    assert past.job().client == "claude-code" and "from claude-code" in capsys.readouterr().err
    monkeypatch.setenv("GEMINI_CLI", "1")
    assert past.job().job is None and "--include claude-code" in past.job().notes[0]
    assert CENTS in past.memory.learn(print=True, include=["Claude Code"]).prompt
    with pytest.raises(BadInput, match="chatgpt"):
        past.memory.learn(print=True, include=["nobody"])


def test_an_export_is_printed_only_by_name_and_a_chat_log_always(past, user_home, monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    said = {"author": {"role": "user"}, "create_time": 1.7e9, "content": {"content_type": "text", "parts": [NO_FORCE]}}
    export = [{"id": "c", "create_time": 1.7e9, "current_node": "a", "mapping": {"a": {"id": "a", "message": said}}}]
    (user_home / "conversations.json").write_text(json.dumps(export))
    (user_home / "log.json").write_text(json.dumps({"id": "l", "messages": [{"role": "user", "content": CENTS}]}))
    past.memory.call("ingest", chat=[str(user_home / "conversations.json"), str(user_home / "log.json")])
    assert CENTS in past.job().prompt and "--include chatgpt" in past.job().notes[1]
    past.answer()
    assert past.job().job is None and NO_FORCE in past.memory.learn(print=True, include=["ChatGPT"]).prompt


@pytest.mark.parametrize("sessions", [5, 10])
def test_the_share_of_sessions_takes_ten_and_the_person_can_arm_the_check(past, sessions):
    for _ in range(sessions):
        past.record(past.begin().user("Never stash my changes.").runs("git stash").runs("ls"))
    check = {"never_run": ["git stash"]}
    given = {"name": "keep", "text": "Never stash.", "quotes": ["Never stash my changes."], "checks": [check]}
    result = past.answer(given, yes=False)
    assert ("(in 10 of 10 sessions)" in result.render()) == (sessions == 10) != bool(past.entry("keep").checks)
    if sessions == 10:
        (proposal,) = past.proposals()
        assert f"review edit {proposal.number} --arm" in proposal.render()
        assert "Not armed" not in past.memory.call("edit_proposal", number=proposal.number, arm=True).proposal.render()
        assert past.entry("keep").checks == [check]


@pytest.mark.parametrize(
    ("quote", "text", "reason"),
    [
        ("ever force push", "Never force push.", "middle of a word"),
        ("Never force pu", "Never force push.", "middle of a word"),
        ("force push to the main branch", "Force push to the main branch.", "negation"),
        ("force push to the main branch", "Do not force push to main.", None),
        ("it broke CI", "Force pushes broke CI.", None),
    ],
)
def test_a_quote_is_whole_words_and_is_kept_as_its_sentence(past, quote, text, reason):
    past.said(NO_FORCE)
    result = past.answer({"name": "force", "text": text, "quotes": [quote]})
    if reason:
        assert reason in result.left_out[0].reason
    else:
        assert result.entries[0].quotes[0].text == "Never force push to the main branch, it broke CI."


def test_a_check_that_an_imported_rule_cannot_take_is_left_out_with_the_reason(past, project):
    (project / "AGENTS.md").write_text("- Never use `pip install` here.\n")
    past.memory.import_(project / "AGENTS.md")
    (rule,) = past.memory.list().entries
    past.memory.revise(rule.name, forbids=["pip install"])
    result = past.answer({"name": rule.name, "checks": [{"never_run": ["pip3 install"]}]})
    assert not result.entries and "its own `never_run`" in result.left_out[0].reason


def test_what_came_before_a_change_of_mind_is_no_breach(past):
    past.memory.remember("rule", "Test with jest.", name="jest")
    session = past.begin().user("Run the tests with jest.").runs("jest").runs("jest a").runs("ls")
    past.record(session.user("We moved to vitest.").runs("jest b").runs("ls"))
    given = {"name": "vitest", "text": "Test with vitest.", "quotes": ["We moved to vitest."], "replaces": "jest"}
    result = past.answer(given | {"checks": [{"never_run": ["jest"]}]}, yes=False)
    assert result.entries[0].tried[0].firings == 1
    assert "jest b" in (shown := past.proposals()[0].render()) and "jest a" not in shown
    past.memory.call("accept_all")
    assert [len(rule.breaches) for rule in past.memory.call("audit").rules] == [1]
