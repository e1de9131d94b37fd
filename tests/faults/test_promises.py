"""Promises that span several parts, and so belong to the tests of none."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing

import apsw
import httpx2
import pytest

from tests.clients.machine import bare_path, install_clients
from tests.faults.samples import hook_payloads
from tests.lessons.history import CLAIM, CORRECTION, REQUEST
from tests.proxy.running import Running, user
from tests.scripted import Scripted
from tests.support import UV_RULE, Agent, files_holding, git, names_in
from toldonce import faults
from toldonce.daemon.jobs import run_due_jobs
from toldonce.home import Home
from toldonce.hooks.pipeline import answer_hook
from toldonce.ipc import control
from toldonce.proxy import memory_worker

CLIENTS = ["claude-code", "codex", "gemini-cli", "cursor", "opencode", "qwen-code"]
PINNED = {"kind": "rule", "name": "british-spelling", "text": "Write British English.", "pinned": True}
NEVER_BLOCKED = ("UserPromptSubmit", "BeforeAgent", "beforeSubmitPrompt", "PreCompact", "preCompact", "SessionStart")


@pytest.mark.parametrize("client", CLIENTS)
def test_no_reply_allows_rewrites_or_blocks_a_prompt_or_a_compaction(alice, client):
    alice.remember(**PINNED)
    alice.remember(**UV_RULE | {"forbids": ["python deploy.py"]}, paths=["*.py"])
    replies = []
    for payload in hook_payloads(client, alice.folder, "Should I add a dependency with pip or with uv?"):
        replies.append(reply := answer_hook(alice.runtime, client, json.dumps(payload).encode()).decode())
        assert not any(word in reply for word in ('"allow"', '"approve"', '"updated', '"continue"', "suppressOutput"))
        if payload.get("hook_event_name") in NEVER_BLOCKED:
            assert '"deny"' not in reply and '"block"' not in reply
    assert {"british-spelling", "uv-not-pip"} <= set(names_in("".join(replies)))


def test_an_end_that_comes_twice_changes_nothing(alice):
    agent = alice.agent()
    agent.prompt("Round the totals down.")
    agent.edit("cart.py")
    states = []
    for _ in range(2):
        agent.end()
        run_due_jobs(alice.runtime)
        states.append([(entry.id, entry.version) for entry in alice.list(kind="episode").entries])
    assert len(states[0]) == 1
    assert states[1] == states[0]


def test_a_recall_of_long_entries_stays_short_and_names_them(alice):
    for number in range(20):
        alice.note(f"spec-{number}", "The queue retries every job. " * 3000, kind="document")
    said = alice.agent().tool("recall", query="queue retries", k=20).render()
    assert len(set(names_in(said))) == 20
    assert len(said) < 20_000


def test_a_process_id_alone_is_never_signalled(home):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        (Home(home).folder("run") / "pid").write_text(str(other.pid))
        assert not control.stop(Home(home))
        other.communicate(b"\n")
    assert other.returncode == 0


def test_the_daemon_keeps_no_handle_of_the_hook_that_started_it(no_model, toldonce, home):
    reading, writing = os.pipe()
    subprocess.run(["toldonce-hook", "claude-code"], input=b"{}", pass_fds=[writing], check=True)
    os.close(writing)
    assert control.wait_until(lambda: control.daemon_state(Home(home)).condition == "running", 60)
    os.set_blocking(reading, False)
    with open(reading, "rb") as pipe:
        assert pipe.read() == b""


def test_an_open_event_stream_does_not_keep_the_daemon(no_model, toldonce, home):
    state = control.start(Home(home))
    headers = {"Authorization": f"Bearer {control.token(Home(home))}"}
    with httpx2.stream("GET", f"{state.url}/sse", headers=headers, timeout=60, trust_env=False) as stream:
        assert stream.status_code == 200
        os.kill(state.pid, signal.SIGTERM)
        assert control.wait_until(lambda: control.daemon_state(Home(home)).condition == "stopped", 30)


@pytest.mark.faults("trying: NoneType")
def test_the_log_of_faults_is_capped(home, monkeypatch):
    monkeypatch.setattr(faults, "_MOST_BYTES", 1000)
    for _ in range(500):
        faults.log_fault(Home(home), "trying")
    assert 1000 < sum(path.stat().st_size for path in home.iterdir()) < 2500


def test_nothing_is_written_into_a_repository(no_model, toldonce, memory, agent, project, tmp_path, monkeypatch):
    with monkeypatch.context() as bare:
        bare.setenv("PATH", bare_path(tmp_path / "bin"))
        install_clients(".claude", ".codex", ".gemini")
        memory.call("setup", schedule=False)
    agent.prompt(REQUEST)
    agent.stop(CLAIM)
    agent.prompt(CORRECTION)
    memory.call("sleep")
    assert memory.list(kind="lesson").entries
    assert git(project, "status", "--porcelain", "--ignored") == ""


def test_no_whole_file_operation_drops_the_locks_of_an_open_store(alice, tmp_path):
    alice.note("queue")
    alice.backup(path=tmp_path / "backup.db")
    alice.export(path=tmp_path / "all.cbor")
    alice.status()
    alice.store.db.faults()
    # The last to close a store deletes its log, so a visitor would if it saw no lock of ours.
    hook = "import apsw, sys; db = apsw.Connection(sys.argv[1]); db.pragma('user_version'); db.close()"
    subprocess.run([sys.executable, "-c", hook, alice.home / "memory.db"], check=True)
    assert (alice.home / "memory.db-wal").exists()


def test_no_sqlite_extension_is_needed(alice):
    alice.note("queue")
    assert alice.recall(query="queue").hits
    assert not alice.store.db.connection.config(apsw.SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, -1)


def test_an_english_model_does_not_rank_another_language_at_random(memory):
    texts = ["Миграции нельзя менять после выпуска", "Кэш очищается перед тестами", "Логи хранятся тридцать дней"]
    for number, text in enumerate(texts):
        memory.remember("decision", text, name=f"note-{number}")
    for number, query in enumerate(["можно ли менять миграции", "что делать перед тестами", "где хранятся логи"]):
        assert memory.recall(query).hits[0].name == f"note-{number}"


@pytest.mark.parametrize("client", CLIENTS)
def test_a_private_span_in_a_prompt_is_not_kept(alice, client):
    for payload in hook_payloads(client, alice.folder, "Use tabs <private>I am resigning</private> in the parser."):
        if "prompt" in payload or "parts" in payload.get("output", {}):
            answer_hook(alice.runtime, client, json.dumps(payload).encode())
    run_due_jobs(alice.runtime)
    assert files_holding(alice.home, "in the parser")
    assert not files_holding(alice.home, "resigning")


def test_a_private_span_passes_the_proxy_and_is_not_kept(alice, monkeypatch):
    monkeypatch.setattr(memory_worker.control, "spawn", lambda home: None)
    monkeypatch.setattr(memory_worker, "LOOKUP_SECONDS", 25)
    alice.remember(**PINNED)
    with closing(Scripted()) as upstream:
        proxy = Running(alice.runtime, alice.folder, [upstream.url])
        proxy.chat([user("Use tabs <private>I am resigning</private> in the parser.")])
        proxy.stop()
    assert files_holding(alice.home, "in the parser")
    assert not files_holding(alice.home, "resigning")


def test_text_survives_a_locale_that_is_not_utf_8(no_model, toldonce, memory, project, monkeypatch):
    memory.remember(**PINNED | {"text": "先清理缓存, café."})
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    assert "先清理缓存, café." in Agent(toldonce, project).start()
    assert "先清理缓存, café." in toldonce("list").stdout
    call = {"name": "remember", "arguments": {"kind": "goal", "name": "aim", "text": "Überall grün."}}
    toldonce("mcp", stdin=json.dumps({"id": 1, "method": "tools/call", "params": call}, ensure_ascii=False))
    assert memory.read("aim").entry.text == "Überall grün."


def test_setup_sends_no_agent_through_the_proxy(no_model, toldonce, user_home, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", bare_path(tmp_path / "bin"))
    install_clients(".claude")
    toldonce("setup", "--no-schedule")
    assert files_holding(user_home / ".claude", "toldonce-hook")
    assert not files_holding(user_home, "BASE_URL")
