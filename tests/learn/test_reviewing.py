"""Going through what `learn` proposes, by options and at a terminal."""

import os
import pty
import subprocess

import pytest

from tests.learn.proposed import PUSH, STASH, propose
from tests.support import files_holding
from toldonce.errors import BadInput, Conflict, Refused

TOKEN = "ghp_" + "a1B2c3" * 6


@pytest.fixture
def numbers(past):
    return propose(past)


def statuses(past):
    return {name: past.entry(name).status for name in ("no-stash", "no-push", "brief", "old")}


WAITING = {"no-stash": "candidate", "no-push": "candidate", "brief": "candidate", "old": "active"}
ACCEPTED = {"no-stash": "active", "no-push": "active", "brief": "active", "old": "replaced"}


def test_what_was_said_most_often_leads_with_its_evidence(past, numbers, memory):
    review = memory.review()
    assert [each.entry.name for each in review.proposals] == ["no-stash", "no-push", "brief"]
    repeated, once = review.render().split("Said once")
    assert repeated.startswith("You said these 2 things more than once.\n") and "[brief]" in once
    assert repeated.count(f'you said: "{STASH}"') == 3 and "It replaces [old]: Push when done." in repeated
    assert "stopped the agent 2 times, in 2 sessions: never run `git stash`" in repeated
    assert "`git stash -m quokka`" in repeated and "Situations: `park my changes`" in repeated


def test_an_example_goes_with_its_session(past, numbers, memory, home):
    memory.purge(conversation="s2", yes=True)
    assert "quokka" not in memory.review().render() and not files_holding(home, "quokka")


def test_an_edit_is_validated_replayed_and_undone(past, numbers, memory, agent, home):
    number, proposed = numbers["no-stash"], past.entry("no-stash")
    with pytest.raises(BadInput, match="misses its own example"):
        memory.edit_proposal(number, text="Lost?", checks=[{"never_write": "a", "example": "b"}])
    assert past.entry("no-stash") == proposed

    edited = memory.edit_proposal(number, text=f"Keep {TOKEN}.", when=[], checks=[{"never_run": ["git stash -m"]}])
    assert "stopped the agent 1 time, in 1 session: never run `git stash -m`" in edited.render()
    assert "2 times" not in edited.render() and not files_holding(home, TOKEN)
    assert not agent.is_held("git stash -m a")
    memory.undo_proposal(number)
    assert past.entry("no-stash").content() == proposed.content() and "agent 2 times" in memory.review().render()
    with pytest.raises(Conflict, match="nothing to undo"):
        memory.undo_proposal(number)


def test_what_the_person_worded_is_not_reworded(past, numbers, memory):
    memory.edit_proposal(numbers["brief"], text="Three lines at most.")
    memory.accept_proposal(numbers["brief"])
    past.said("Shorter, please, as I said.")
    past.answer({"name": "brief", "text": "Be short.", "quotes": ["Shorter, please"]})
    assert past.entry("brief").text == "Three lines at most."


def test_editing_a_change_leaves_the_entry_until_it_is_accepted(past, memory, agent):
    memory.remember("rule", "No stashing.", name="own")
    past.said(STASH)
    past.answer({"name": "own", "quotes": [STASH], "checks": [{"never_run": ["git stash"]}]}, yes=False)
    (proposal,) = past.proposals()
    with pytest.raises(Conflict, match="reject the proposal"):
        memory.edit_proposal(proposal.number, checks=[])
    edited = memory.edit_proposal(proposal.number, text="Drop no stash.", checks=[{"never_run": ["git stash drop"]}])
    assert "Until now it read: No stashing." in edited.render() and past.entry("own").version == 1
    memory.accept_proposal(proposal.number)
    assert agent.is_held("git stash drop") and not agent.is_held("git stash list")


def test_accept_all_is_undone_whole_or_one_by_one(past, numbers, memory):
    memory.accept_all()
    assert statuses(past) == ACCEPTED
    memory.undo_proposal(numbers["no-push"])
    assert statuses(past) == ACCEPTED | {"no-push": "candidate", "old": "active"}
    memory.accept_proposal(numbers["no-push"])
    assert len(memory.undo_all().proposals) == 2
    assert statuses(past) == WAITING | {"no-push": "active", "old": "replaced"}
    assert "No `accept all` is left" in memory.undo_all().render()


def test_accept_all_ends_no_block_and_is_not_for_an_agent(past, numbers, memory, agent):
    memory.revise("old", forbids=["git commit"], enforce="block")
    for operation, arguments in (("accept_all", {}), ("edit_proposal", {"number": 1, "text": "Mine."})):
        with pytest.raises(Refused):
            agent.tool(operation, **arguments)
    assert "it ends [old], which blocks" in memory.accept_all().render()
    assert statuses(past) == ACCEPTED | {"no-push": "candidate", "old": "active"}


def test_at_a_terminal(past, numbers, project, toldonce):
    ours, theirs = pty.openpty()
    edit = ["e", "k", "", "{never_run: []}", "e", "k", "", "{never_run: [git stash -m]}"]
    os.write(ours, "\n".join([*edit, "r", "u", "a", "s", "l", ""]).encode())
    with subprocess.Popen(["toldonce", "review"], stdin=theirs, stdout=theirs, stderr=theirs, cwd=project) as process:
        shown = ""
        while "takes a decision back" not in shown and "toldonce: " not in shown:
            shown += os.read(ours, 10_000).decode()
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 0 and "You said these 2 things" in shown
    assert PUSH in shown and "\x1b]" not in shown and "stopped the agent 1 time" in shown
    assert statuses(past) == ACCEPTED | {"no-push": "candidate", "old": "active"}
    assert past.entry("no-stash").checks == [{"never_run": ["git stash -m"]}]
    edited = toldonce.json("review", "edit", numbers["no-push"], "--never-run", "git push --force")["proposal"]
    assert edited["entry"]["checks"] == [{"never_run": ["git push --force"]}]
    assert "Accepted 1 proposal: [no-push]" in toldonce("review", "accept", "all").stdout
    assert "No proposal waits" in toldonce("review", "accept", "--all").stdout
