"""The real Copilot CLI: what the tests of every client leave out, and its running of Claude Code's hooks."""

import pytest

from tests.real_clients.copilot_cli import CopilotCli
from tests.real_clients.scripted_model import Call
from tests.support import files_holding
from toldonce.daemon.jobs import run_due_jobs

PINNED = {"kind": "rule", "name": "british-spelling", "text": "Use British spelling.", "pinned": True}
LEDGER = {"kind": "rule", "name": "keep-the-ledger", "text": "Never erase the ledger.", "forbids": ["rm ledger.txt"]}
LINT = {
    "kind": "rule",
    "name": "lint",
    "text": "Lint first.",
    "checks": [{"must_run": ["touch linted"], "in": ["*.py"]}],
}


@pytest.fixture(autouse=True)
def no_embedding(home):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text('[search]\nmodel = "none"\n')


def turns(memory):
    memory.ingest()
    return sorted((entry.author, entry.text.strip('"')) for entry in memory.list(kind="turn").entries)


@pytest.mark.parametrize("own_hooks", [[], ["--client", "copilot-cli"]])
def test_through_claude_codes_hooks_it_is_itself_and_is_answered_once(own_hooks, toldonce, memory, runtime, project):
    for rule in (PINNED, LEDGER, LINT):
        memory.remember(**rule)
    (project / "ledger.txt").write_text("sums")
    with CopilotCli(project) as copilot:
        toldonce("setup", "--project", "--client", "claude-code", *own_hooks)
        toldonce("daemon", "start")
        work = [copilot.shell("rm ledger.txt"), copilot.create("cart.py", "a = 1"), copilot.tool("read", name="lint")]
        requests = copilot.run("Add a cart.", *work, "Done.", copilot.shell("touch linted"), "Linted.")
    assert requests[0].count("[british-spelling]") == requests[-1].count("[british-spelling]") == 1
    assert "Do not run `rm ledger.txt`" in requests[1] and (project / "ledger.txt").exists()
    assert requests[3].count("[lint]") > requests[2].count("[lint]")
    assert requests[-1].count("Before you finish") == 1
    toldonce.stop_daemon()
    run_due_jobs(runtime)
    (session,) = runtime.store.sessions.select()
    assert (session.client, session.notes.prompts) == ("copilot-cli", ["Add a cart."])
    assert [text for _, text in turns(memory)] == ["Add a cart.", "Done.", "Linted."]
    assert "A script asked" in toldonce("list", "--kind", "episode", "--json").stdout


def test_a_persons_session_and_then_a_scripts(toldonce, memory, runtime, project, home, monkeypatch):
    memory.remember(**PINNED)
    memory.remember(kind="rule", name="frozen", text="Leave it.", enforce="block", checks=[{"never_create": ["*.md"]}])
    with CopilotCli(project) as copilot:
        toldonce("setup", "--no-schedule")
        toldonce("daemon", "start")
        first = copilot.run_with_a_person("Count the files.", copilot.subagent("Count them."), "Two.", "There are two.")
        sessions = runtime.store.sessions
        kinds = {each.kind for session in sessions.select() for each in sessions.activity(session.key)}
        assert kinds & {"prompt", "script"} == {"prompt"}
        usual = copilot.environment()
        copilot.environment = lambda: usual | {"COPILOT_MODEL": "gpt-5.3-codex"}  # which edits with patches
        patch = Call("apply_patch", {"input": "*** Begin Patch\n*** Add File: NOTES.md\n+x\n*** End Patch"})
        resumed = copilot.run("Hello <private>zanzibar</private> there.", patch, "Of zanzibar?", resume=True)
    assert [request.count("[british-spelling]") for request in first + resumed] == [1] * 5
    assert "Do not create NOTES.md" in resumed[1] and not (project / "NOTES.md").exists()
    toldonce.stop_daemon()
    run_due_jobs(runtime)
    assert turns(memory) == [("agent", "Hello  there."), ("agent", "There are two."), ("person", "Count the files.")]
    assert files_holding(home, "zanzibar") == []
