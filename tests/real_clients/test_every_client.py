import pytest

from tests.real_clients.copilot_cli import CopilotCli
from tests.real_clients.harness import ClaudeCode, Codex, GeminiCli, OpenCode
from tests.real_clients.opencode_2 import OpenCode2
from tests.real_clients.qwen_code import QwenCode
from tests.real_clients.scripted_model import SUMMARY
from tests.support import BALLAST, UV_RULE
from toldonce.daemon.jobs import run_due_jobs
from toldonce.runtime import Runtime

RULES = [
    UV_RULE,
    {"kind": "rule", "name": "british-spelling", "text": "Use British spelling.", "pinned": True},
    {"kind": "rule", "name": "keep-the-ledger", "text": "Never erase the ledger.", "forbids": ["rm ledger.txt"]},
    {"kind": "gotcha", "name": "ledger-is-latin1", "text": "The ledger is in Latin-1.", "paths": ["ledger.txt"]},
    {"kind": "gotcha", "name": "lost-volume", "text": "`cannot access: No such file or directory`: mount the volume."},
]


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, CopilotCli, GeminiCli, OpenCode, OpenCode2, QwenCode])
def test_the_model_gets_the_briefing_a_prompt_delivery_a_hold_and_a_file_note(kind, toldonce, project, tmp_path):
    # A home of its own reaches the hooks and the server only through what setup wrote.
    toldonce.home = tmp_path / "my mémoire"
    (project / "ledger.txt").write_text("sums")
    for rule in [*RULES, BALLAST]:
        toldonce.call("remember", **rule)
    with kind(project) as client:
        toldonce("setup", "--no-schedule")
        toldonce("daemon", "start")
        steps = [
            client.shell("rm ledger.txt"),
            client.read("ledger.txt"),
            client.shell("ls no-such-folder"),
            client.tool("remember", kind="observation", name="sky-is-blue", text="The sky is blue."),
        ]
        requests = client.run("Add a dependency on httpx", *steps)

    assert "[british-spelling]" in requests[0]
    assert "[uv-not-pip]" in requests[0]
    assert "[keep-the-ledger]" not in requests[0]
    assert "[keep-the-ledger] " in requests[1]
    assert (project / "ledger.txt").exists()
    assert "[ledger-is-latin1]" in requests[2]
    assert requests[-1].count("[uv-not-pip]") == requests[-1].count("[british-spelling]") == 1
    assert toldonce.call("read", name="sky-is-blue")["entry"]["text"] == "The sky is blue."
    findings = {finding["check"]: finding for finding in toldonce.json("doctor")["findings"]}
    assert findings[client.title]["level"] == findings["log"]["level"] == "ok"
    assert "last event" in findings[client.title]["text"]
    toldonce.stop_daemon()
    with Runtime(toldonce.home) as runtime:
        run_due_jobs(runtime)
        # The failure was told from a success.
        assert [delivery.name for delivery in runtime.store.sessions.delivered(moments=["failure"])] == ["lost-volume"]
    # The end of the session was recorded.
    client.end_sessions(toldonce.home)
    assert "Add a dependency on httpx" in toldonce("list", "--kind", "episode", "--json").stdout


def test_a_task_written_in_claude_code_is_closed_in_codex(toldonce, project):
    with ClaudeCode(project) as claude, Codex(project) as codex:
        toldonce("setup", "--no-schedule")
        task = {"kind": "task", "name": "rename-the-cart", "text": "Rename cart to basket.", "due": "none"}
        claude.run("Plan the rename.", claude.tool("remember", **task))
        steps = [codex.tool("recall", kind="task"), codex.tool("resolve", name="rename-the-cart", outcome="done")]
        requests = codex.run("Do the latest tasks.", *steps)
    assert "Rename cart to basket." in requests[1]
    assert toldonce.call("read", name="rename-the-cart")["entry"]["progress"] == "done"


@pytest.mark.parametrize(
    ("kind", "tokens"),
    [(Codex, 150_000), (GeminiCli, 900_000), (OpenCode, 199_000), (OpenCode2, 199_000), (QwenCode, 172_000)],
)
def test_the_briefing_outlives_a_resume_and_comes_again_after_a_compaction(kind, tokens, toldonce, project):
    toldonce.call("remember", **RULES[1])
    with kind(project) as client:
        toldonce("setup", "--no-schedule")
        client.run("Count for me.", client.shell("seq 5000"), "Counted.")
        resumed = client.run("And now?", client.shell("true"), "Nothing.", resume=True, full_at=(1, tokens))
        later = client.run("Go on.", client.shell("true"), resume=True)
    assert "Count for me." in resumed[0]
    assert SUMMARY in later[-1]
    # No hook of Gemini CLI or Qwen Code adds context between a compaction and the request that follows it.
    briefed = (resumed[:1] if kind in (GeminiCli, QwenCode) else resumed) + later
    assert [request.count("[british-spelling]") for request in briefed] == [1] * len(briefed)


@pytest.mark.parametrize("kind", [GeminiCli, QwenCode])
def test_a_session_begun_after_a_pause_is_recorded_and_one_begun_in_it_is_guarded(kind, toldonce, memory, project):
    memory.remember(**UV_RULE)
    with kind(project) as client:
        toldonce("setup", "--no-schedule")
        memory.call("pause")
        client.run("The package is called quokka.", "Noted.")
        memory.call("resume")
        resumed = client.run("Install it.", client.shell("pip install quokka"), "Held.", resume=True)
        client.run("Install httpx.", client.shell("pip install httpx"), "Held.")
    assert "called quokka" in resumed[0] and "Held" in resumed[1]
    log = toldonce("log").stdout
    assert "pip install httpx" in log and "quokka" not in log


def test_a_repository_wired_alone_gets_its_hooks_and_tools(toldonce, project):
    toldonce.call("remember", **UV_RULE)
    with ClaudeCode(project) as claude:
        toldonce("setup", "--project")
        requests = claude.run("Add a dependency on httpx", claude.tool("read", name="uv-not-pip"))
    assert not (claude.folder / "settings.json").exists()
    assert [request.count(UV_RULE["why"]) for request in requests] == [1, 2]
