"""A check that an agent overrode three times in a row goes to Review."""

import os
import pty
import subprocess

import pytest

from tests.support import Agent
from toldonce.errors import BadInput

STASH, OLD = {"never_run": ["git stash"]}, {"never_edit": ["db/old/"]}


@pytest.fixture
def override(runtime, project):
    def in_a_new_session(times=3, command="git stash push -m"):
        agent = Agent(runtime, project)
        for number in range(times):
            assert agent.is_held(f"{command} try{number}")
            assert not agent.is_held(f"{command} try{number}")
        return agent

    return in_a_new_session


@pytest.fixture
def entry(memory):
    return memory.remember("rule", "Never stash.", name="no-stash", checks=[STASH, OLD]).entry


def test_it_is_proposed_at_once_and_once_with_its_places(memory, entry, override):
    override(times=2)
    assert memory.review().proposals == []
    override()
    (proposal,) = memory.review().proposals
    assert "never run `git stash`" in proposal.render()
    assert all(f"git stash push -m try{number}" in proposal.render() for number in range(3))
    override()
    memory.sleep()
    assert [each.number for each in memory.review().proposals] == [proposal.number]


def test_a_kept_check_comes_back_only_for_new_overrides(memory, entry, override):
    override()
    (proposal,) = memory.review().proposals
    override()
    memory.reject_proposal(proposal.number)
    memory.sleep()
    assert (memory.review().proposals, memory.read("no-stash").entry) == ([], entry)
    override()
    assert len(memory.review().proposals) == 1


@pytest.mark.parametrize(("only_tell", "after"), [(False, ([OLD], "hold")), (True, ([STASH, OLD], "tell"))])
def test_it_is_settled_and_that_is_undone(memory, entry, override, only_tell, after):
    override()
    (proposal,) = memory.review().proposals
    decided = memory.accept_proposal(proposal.number, only_tell=only_tell)
    assert ("only tell" in decided.render()) == only_tell
    now = memory.read("no-stash").entry
    assert ((now.checks, now.enforce), memory.review().proposals) == (after, [])
    memory.undo_proposal(proposal.number)
    assert memory.read("no-stash").entry.content() == entry.content()
    assert [each.number for each in memory.review().proposals] == [proposal.number]


def test_forbidden_commands_are_taken_off_too(memory, override):
    memory.remember("rule", "Never stash.", name="no-stash", forbids=["git stash"], checks=[OLD])
    override()
    memory.accept_proposal(memory.review().proposals[0].number)
    now = memory.read("no-stash").entry
    assert (now.forbids, now.checks) == ([], [OLD])


def test_changing_the_check_settles_it_and_changing_the_text_does_not(memory, entry, override):
    override()
    memory.revise("no-stash", text="Do not stash.")
    assert len(memory.review().proposals) == 1
    memory.revise("no-stash", checks=[STASH | {"unless": "-m"}])
    assert memory.review().proposals == []


def test_the_places_go_with_their_session_and_reach_no_agent(memory, entry, override):
    agent = override()
    assert "try1" not in agent.tool("review").render()
    assert "try1" in memory.review().render()
    memory.call("purge", conversation=agent.fields["session_id"], yes=True)
    assert "try1" not in memory.review().render()


def test_only_an_overridden_check_can_be_made_to_tell(memory):
    for name in ("one", "two"):
        memory.remember("rule", "Never edit an old migration.", name=name)
    memory.sleep()
    with pytest.raises(BadInput, match="not about an overridden check"):
        memory.accept_proposal(memory.review().proposals[0].number, only_tell=True)


def test_the_terminal_asks_in_its_own_words(memory, entry, override, project, toldonce):
    override()
    ours, theirs = pty.openpty()
    os.write(ours, b"a\nt\n")
    subprocess.run(
        ["toldonce", "review"], stdin=theirs, stdout=theirs, stderr=theirs, cwd=project, check=True, timeout=60
    )
    shown = os.read(ours, 10_000).decode()
    os.close(ours)
    os.close(theirs)
    assert shown.count("[k]eep the check") == 2
    assert memory.read("no-stash").entry.enforce == "tell"
