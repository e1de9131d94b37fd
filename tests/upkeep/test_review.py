import json
import os
import pty
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support import UV_RULE, Agent
from tests.upkeep.repositories import commit
from toldonce.errors import Conflict, NotFound
from toldonce.model.entry import Content
from toldonce.upkeep.nightly import run_upkeep


@pytest.fixture
def night(runtime, project, memory):
    """Runs a night, and returns the open proposals."""

    def run(use_model=False):
        run.report = run_upkeep(runtime, runtime.store.projects.ensure(str(project)), use_model)
        return memory.call("review").proposals

    return run


@pytest.fixture
def model(home):
    """An OpenAI-compatible server that gives `model.answer` to every question."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.questions.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": server.answer}}]}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.questions, server.status = [], 200
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(f'[llm]\nurl = "http://127.0.0.1:{server.server_port}"\nmodel = "small"\n')
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def pair(memory, older, newer):
    memory.remember(kind="rule", name="older", text=older)
    memory.remember(kind="rule", name="newer", text=newer)


def contents(memory):
    return {entry.name: entry.content() for entry in memory.list().entries}


@pytest.mark.parametrize(
    ("older", "newer", "kind"),
    [
        ("Install packages with uv, never pip.", "Always use uv to install packages, never pip.", "duplicate"),
        ("Install packages with uv, never pip.", "Use uv instead of pip for installing packages.", "duplicate"),
        ("Never edit an applied migration.", "Do not edit migrations that have been applied.", "duplicate"),
        ("Run the linter before every commit.", "Always run the linter before committing changes.", "duplicate"),
        ("Use port 8080.", "Use port 8081.", "contradiction"),
        ("Use port 8080.", "Never use port 8080.", "contradiction"),
        ("Staging runs on port 4000.", "The staging server listens on port 4100.", "contradiction"),
        ("We use npm.", "We moved to pnpm.", "contradiction"),
        ("Install with npm.", "We switched from npm to pnpm for installs.", "contradiction"),
        ("Indent with tabs, not spaces.", "Indent with spaces, not tabs.", "contradiction"),
        ("Releases go out on Tuesday.", "Releases go out on Thursday.", "contradiction"),
        ("The site is deployed with Heroku.", "The site is deployed with Render.", "contradiction"),
        ("Run migrations before the deploy.", "Run migrations after the deploy.", "contradiction"),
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
def test_words_decide_and_never_a_score_alone(memory, night, older, newer, kind):
    pair(memory, older, newer)
    assert [proposal.kind for proposal in night()] == ([kind] if kind else [])


def test_it_works_without_an_embedding_model(home, memory, night):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text('[search]\nmodel = "none"\n')
    pair(memory, "Staging runs on port 4000.", "Staging runs on port 4100.")
    assert [proposal.kind for proposal in night()] == ["contradiction"]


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
    assert night() == []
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


@pytest.mark.parametrize(
    ("said", "is_against"),
    [
        ("No, use pip here, not uv.", True),
        ("no, stop using uv, install it with pip", True),
        ("No! I told you not to use pip, install it with uv.", False),
        ("No, that's the wrong file.", False),
    ],
)
def test_a_rule_that_was_corrected_against(runtime, memory, night, said, is_against):
    project = memory.remember(**UV_RULE).entry.project
    runtime.store.write.add(project, Content(kind="correction", text=said), author="toldonce")
    proposals = night()
    assert [(proposal.kind, said in proposal.evidence[0]) for proposal in proposals] == [
        ("corrected", True)
    ] * is_against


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


def test_a_model_finds_what_words_cannot_and_bad_output_leaves_it_pending(memory, night, model):
    pair(memory, "Store timestamps in UTC in the database.", "Store timestamps in local time in the database.")
    assert night() == model.questions == []
    model.answer = "Please log in."
    assert night(use_model=True) == []
    model.answer = '{"relation": "conflict", "reason": "UTC is not local time."}'
    [proposal] = night(use_model=True)
    assert "UTC is not local time." in proposal.evidence[0]
    night(use_model=True)
    assert len(model.questions) == 2


@pytest.mark.parametrize("status", [200, 500])
def test_a_wrong_or_failing_model_merges_no_different_values(memory, night, model, status):
    pair(memory, "Use port 8080.", "Use port 8081.")
    model.answer, model.status = '{"relation": "same", "reason": "Both are about a port."}', status
    assert [proposal.kind for proposal in night(use_model=True)] == ["contradiction"]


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
