import os
import pty
import subprocess

import pytest

from tests.support import UV_RULE, Agent
from tests.upkeep.repositories import commit
from toldonce.errors import Conflict, NotFound
from toldonce.model.entry import Content
from toldonce.upkeep.nightly import run_upkeep


@pytest.fixture
def night(runtime, project, memory):
    """Runs a night, and returns the open proposals."""

    def run():
        run.report = run_upkeep(runtime, runtime.store.projects.ensure(str(project)))
        return memory.call("review").proposals

    return run


def pair(memory, older, newer):
    memory.remember(kind="rule", name="older", text=older)
    memory.remember(kind="rule", name="newer", text=newer)


def contents(memory):
    return {entry.name: entry.content() for entry in memory.list().entries}


@pytest.mark.parametrize(
    ("older", "newer", "kind"),
    [
        ("Install packages with uv, never pip.", "install packages  with `uv`, never pip", "duplicate"),
        ("Use port 8080.", "Use port 8081.", "contradiction"),
        ("Always use port 8080.", "Never use port 8080.", "contradiction"),
        ("Never use port 8080.", "Never use port 8081.", None),
        ("Use port 8080.", "Never use port 8081.", None),
        ("Node 18 needs 2 GB.", "Node 20 needs 4 GB.", None),
        ("Delete with git branch -d.", "Delete with git branch -D.", None),
        ("Indent with tabs, not spaces.", "Indent with spaces, not tabs.", None),
        ("Staging runs on port 4000.", "Production runs on port 5000.", None),
        ("Staging runs on port 4000.", "Production runs on port 4000.", None),
        ("Postgres listens on port 5432.", "MySQL listens on port 3306.", None),
        ("The orders service retries webhooks 3 times.", "The billing service retries webhooks 5 times.", None),
        ("Run the frontend tests before a push.", "Run the backend tests before a push.", None),
        ("Lint before you format.", "Format before you lint.", None),
        ("Never push to main.", "Never push to master.", None),
        ("Never push to main.", "Never force push to main.", None),
        ("The timeout is 30 seconds.", "The timeout for large video uploads is 300 seconds.", None),
    ],
)
def test_words_alone_propose_only_what_is_certain(memory, night, older, newer, kind):
    pair(memory, older, newer)
    assert [proposal.kind for proposal in night()] == ([kind] if kind else [])


def test_lines_of_a_rules_file_that_differ_in_a_number_are_left_to_a_model(project, memory, night):
    (project / "AGENTS.md").write_text("- Always test on Python 3.11.\n- Always test on Python 3.12.\n")
    assert memory.import_(project / "AGENTS.md").added == 2
    assert night() == []


def test_a_series_is_no_contradiction(memory, night):
    for number in range(1, 9):
        memory.remember(kind="observation", text=f"Build {number} passed the smoke test.")
    assert night() == []


def test_nothing_changes_unasked_and_a_rerun_adds_nothing(memory, night):
    pair(memory, "Use port 8080.", "Use port 8081.")
    before = contents(memory)
    [proposal] = night()
    assert "8080 against 8081" in proposal.render() or "8081 against 8080" in proposal.render()
    assert "toldonce review" in night.report[-1]
    assert night() == [proposal]
    assert contents(memory) == before


def test_accepting_a_contradiction_replaces_the_older_and_can_be_undone(memory, night):
    memory.remember(kind="rule", name="older", text="Use port 8080.", pinned=True)
    memory.remember(kind="rule", name="newer", text="Use port 8081.")
    before = contents(memory)
    [proposal] = night()
    memory.call("accept_proposal", number=proposal.number)
    assert memory.read(name="older").entry.status == "replaced"
    assert memory.read(name="newer").entry.pinned
    memory.call("undo_proposal", number=proposal.number)
    assert contents(memory) == before
    assert memory.read(name="older").links == []


def test_a_merge_keeps_cues_holds_and_links_and_an_undo_spares_later_edits(memory, night, agent):
    memory.remember(kind="rule", name="first", text=UV_RULE["text"], when=["set up the project"], why="faster")
    memory.remember(**UV_RULE)
    links = [{"type": "grew_from", "to": "uv-not-pip", "weight": 1}]
    memory.remember(kind="decision", name="lock", text="The lock file is committed.", links=links)
    [proposal] = night()
    memory.call("accept_proposal", number=proposal.number)
    merged = memory.read(name="first")
    assert merged.entry.when == ["set up the project", *UV_RULE["when"]]
    assert merged.entry.why == "faster\npip broke the lock file"
    assert sorted(link.type for link in merged.links) == ["grew_from", "replaces"]
    assert "[first]" in agent.propose("pip install httpx")
    memory.revise(name="first", how="uv add")
    memory.call("undo_proposal", number=proposal.number)
    first = memory.read(name="first").entry
    assert (first.when, first.forbids, first.how) == (["set up the project"], [], "uv add")
    assert memory.read(name="uv-not-pip").entry.status == "active"


def test_a_merge_keeps_the_fields_of_a_newer_version(runtime, memory, night):
    project = memory.remember(kind="rule", name="first", text=UV_RULE["text"]).entry.project
    copy = Content(kind="rule", text=UV_RULE["text"], unknown={"symbols": ["install"]})
    runtime.store.write.add(project, copy, author="person")
    memory.call("accept_proposal", number=night()[0].number)
    assert runtime.store.entries.named(project, "first").unknown == {"symbols": ["install"]}


def test_a_kind_of_proposal_from_a_newer_version_is_passed_over(runtime, memory, night):
    pair(memory, "Use port 8080.", "Use port 8081.")
    [proposal] = night()
    runtime.store.db.run("UPDATE proposals SET kind = 'split'")
    assert memory.review().proposals == []
    with pytest.raises(NotFound):
        memory.call("accept_proposal", number=proposal.number)


def test_a_rejected_proposal_does_not_return(memory, night):
    pair(memory, "Use port 8080.", "Use port 8081.")
    memory.call("reject_proposal", number=night()[0].number)
    memory.revise(name="older", text="Always use port 8080.")
    assert night() == []
    assert [proposal.status for proposal in memory.call("review", all=True).proposals] == ["rejected"]


def test_a_proposal_that_has_lapsed_cannot_be_accepted(memory, night):
    pair(memory, "Use port 8080.", "Use port 8081.")
    [proposal] = night()
    memory.revise(name="older", text="The admin panel needs a VPN.")
    assert memory.call("review").proposals == []
    with pytest.raises(Conflict, match="no longer applies"):
        memory.call("accept_proposal", number=proposal.number)
    with pytest.raises(NotFound):
        memory.call("accept_proposal", number=10**30)


def test_what_rests_on_a_disproven_hypothesis(memory, night):
    memory.remember(kind="hypothesis", name="dns", text="DNS causes the timeouts.")
    links = [{"type": "grew_from", "to": "dns", "weight": 1}]
    memory.remember(kind="decision", name="hosts", text="Pin addresses in the hosts file.", links=links)
    memory.remember(kind="decision", name="cache", text="Run a local resolver cache.", links=links)
    assert night() == []
    memory.resolve(name="dns", outcome="disproven", note="it also hangs by IP address")
    memory.resolve(name="cache", outcome="still_true")
    [proposal] = night()
    assert (proposal.kind, proposal.entry.name) == ("disproven", "hosts")
    assert "hangs by IP" in proposal.render()
    memory.call("accept_proposal", number=proposal.number)
    assert memory.read(name="hosts").entry.status == "archived"


def test_a_chain_through_a_dead_end_is_its_record(memory, night):
    memory.remember(kind="hypothesis", name="dns", text="DNS causes the timeouts.", verdict="disproven")
    memory.remember(kind="rule", name="pool", text="Keep at most ten connections open.")
    memory.chain(name="timeouts", summary="How the cause was found.", steps=["dns", "pool"])
    assert night() == []


def test_a_cue_that_fires_constantly_and_never_matters(runtime, project, memory, night):
    memory.remember(kind="gotcha", name="fonts", text="Fonts need a licence.", paths=["src/**", "fonts/"])
    memory.remember(kind="gotcha", name="cents", text="Amounts are whole cents.", paths=["src/**"])
    memory.resolve(name="cents", outcome="still_true")
    for session in range(10):
        assert session != 9 or night() == []
        assert "[fonts]" in Agent(runtime, project).edit("src/cart.py")
    [proposal] = night()
    assert (proposal.entry.name, proposal.cue) == ("fonts", "src/**")
    assert "10 of 10 sessions" in proposal.evidence[0]
    memory.call("accept_proposal", number=proposal.number)
    assert memory.read(name="fonts").entry.paths == ["fonts/"]


def test_what_the_repository_already_records(project, memory, night):
    rules = "# Rules\r\n\r\n- Write commit subjects in the\r\n  imperative mood.\r\n- Staging runs on port 4100.\r\n"
    commit(project, {"CONTRIBUTING.md": rules + "- Never squash feature branches.\r\n"})
    memory.remember(kind="rule", name="subjects", text="Commit subjects use the imperative mood.")
    memory.remember(kind="rule", text="Staging runs on port 4000.")
    memory.remember(kind="rule", text="Squash feature branches.")
    [proposal] = night()
    assert (proposal.kind, proposal.entry.name) == ("in_repository", "subjects")
    assert proposal.evidence[0].startswith("CONTRIBUTING.md:3 says")


def test_review_asks_on_a_terminal_and_lists_elsewhere(home, project, memory, night, toldonce):
    pair(memory, "Use port 8080.", "Use port 8081.")
    night()
    assert "1. Replace [older] with the newer [newer]" in toldonce("review").stdout
    ours, theirs = pty.openpty()
    os.write(ours, b"what\nA\n")
    subprocess.run(["toldonce", "review"], stdin=theirs, stdout=theirs, cwd=project, check=True, timeout=60)
    shown = os.read(ours, 10_000).decode()
    os.close(ours)
    os.close(theirs)
    assert "Accepted proposal 1" in shown
    assert "already accepted" in toldonce("review", "reject", "1", expect=2).stderr
    assert toldonce.json("review", "undo", "1")["proposal"]["status"] == "open"
