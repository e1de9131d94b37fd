"""Sound input with one part gone wrong is taken or refused, and never spoils what comes after it."""

import json
import resource
import subprocess
import sys
import zlib
from contextlib import suppress

import pyrage
import pytest
from pydantic import RootModel

from tests.faults.samples import hook_payloads, mutants, transcripts
from tests.ingest.transcripts import chat, write_lines
from tests.support import UV_RULE, names_in
from toldonce.calls.caller import Caller
from toldonce.daemon.jobs import run_due_jobs
from toldonce.errors import ToldonceError
from toldonce.hooks.pipeline import answer_hook
from toldonce.mcp_stdio import StdioServer
from toldonce.share.signed import Signed

PINNED = {"kind": "rule", "name": "british-spelling", "text": "Write British English.", "pinned": True}
MEMORY_CAP = 400 * 1024 * 1024


def logged(runtime):
    return runtime.home.log.read_text() if runtime.home.log.exists() else ""


def assert_unspoilt(person):
    person.runtime.home.log.unlink(missing_ok=True)
    person.store.sessions.db.run("UPDATE jobs SET not_before = ''")
    run_due_jobs(person.runtime)
    person.sleep(all=True)
    person.remember(**PINNED)
    assert "british-spelling" in names_in(person.agent().start())
    person.recall(query="deploy").render()
    person.log().render()
    person.export(path=person.root / "all.cbor")
    assert logged(person.runtime) == ""


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini-cli", "cursor", "opencode", "qwen-code"])
@pytest.mark.faults("(Key|Type|Attribute)Error")  # of a payload with a field missing, or of the wrong type
def test_hook_payloads(alice, client):
    alice.remember(**UV_RULE, paths=["*.py"], commands=["python"])
    for sound in hook_payloads(client, alice.folder, "add a dependency"):
        for payload in mutants(sound, 30):
            reply = answer_hook(alice.runtime, client, json.dumps(payload).encode()).decode()
            assert "allow" not in reply
            assert not reply.startswith("{") or json.loads(reply)
    assert_unspoilt(alice)


@pytest.mark.parametrize("odd", ["\ud800", "\udc80", "\0"], ids=ascii)
@pytest.mark.parametrize("line", ["cat a{}", "echo x > a{}", "cd a{}; ls", "git -C a{} commit", "rm -r a{}"])
def test_a_path_that_no_file_can_have_does_not_lift_a_hold(memory, agent, line, odd):
    memory.remember(**UV_RULE)
    memory.remember("rule", "Leave the migrations.", checks=[{"never_edit": ["db/"]}])
    assert agent.is_held(f"pip install httpx; {line.format(odd)}")


@pytest.mark.parametrize(
    "client", ["claude-code", "codex", "gemini-cli", "opencode", "opencode-2", "qwen-code", "chat", "events"]
)
def test_transcripts(alice, tmp_path, client):
    own = {
        "chat": [chat("Deploy it.", "I used pip.", "No, never use pip.", id="talk", started="2026-01-01")],
        "events": [{"text": "It broke.", "command": "make", "fix": "make all", "at": "2026-01-01", "session": "s"}],
    }
    sound = (transcripts(alice.folder, "with pip") | own)[client]
    for number, records in enumerate(mutants(sound, 120)):
        text = json.dumps(records)
        for session in ("s1", "codex-1", "gemini-1", "ses_1", "talk"):
            text = text.replace(f'"{session}"', f'"{session}-{number}"')
        with suppress(ToldonceError):
            path = write_lines(tmp_path / f"{number}.jsonl", json.loads(text))
            alice.ingest(**{client if client in own else "paths": [path]})
    assert logged(alice.runtime) == ""
    assert alice.store.db.value("SELECT count(*) FROM steps")
    assert_unspoilt(alice)


def test_signed_packs(alice, bob, tmp_path):
    alice.note("cause", kind="task", when=["a cue"], due="2026-01-01")
    alice.note("effect", links=[{"type": "grew_from", "to": "cause", "weight": 1}])
    alice.ingest(paths=[write_lines(tmp_path / "s.jsonl", transcripts(alice.folder, "with pip")["claude-code"])])
    alice.share_allow()
    alice.peer_send(to=[str(bob.card)], out=(path := tmp_path / "work.pack"), transcript=True, yes=True)
    sound = json.loads(json.loads(zlib.decompress(pyrage.decrypt(path.read_bytes(), [bob.identity.age_key])))["body"])
    for number, body in enumerate(mutants(sound, 300)):
        text = json.dumps(body).replace('"s1"', f'"s{number}"').replace("\\ud800", "")
        signed = Signed.of(alice.identity, "pack", RootModel(json.loads(text)))
        path.write_bytes(pyrage.encrypt(zlib.compress(signed.line()), [bob.identity.age_key.to_public()]))
        before = bob.store.flags.sequence()
        try:
            bob.peer_open(pack=path, yes=True).render()
        except ToldonceError:
            assert bob.store.flags.sequence() == before
    assert {"cause", "effect"} <= set(bob.names())
    assert_unspoilt(bob)


def test_mcp_lines(alice, monkeypatch):
    monkeypatch.setattr("toldonce.ipc.control.ensure_started", lambda home: False)
    alice.note("one")
    alice.note("two")
    calls = {
        "remember": UV_RULE | {"links": [{"type": "grew_from", "to": "one", "weight": 1}], "happened": "2026-01-01"},
        "recall": {"query": "pip", "k": 3, "kind": "rule", "all_projects": True},
        "read": {"name": "one", "at": "2030-01-01"},
        "revise": {"name": "one", "text": "New.", "paths": ["a/*"], "remind_from": "2026-01-01", "remind_days": 3},
        "link": {"name": "one", "type": "blocks", "to": "two", "weight": 0.5},
        "chain": {"name": "why", "summary": "Why.", "steps": ["one", "two"]},
        "resolve": {"name": "one", "outcome": "still_true", "note": "Seen."},
        "replace": {"old": "one", "new": "two", "reason": "Newer."},
        "forget": {"name": "two", "reason": "Old."},
    }
    hello = {"protocolVersion": "2025-06-18", "capabilities": {"roots": {}}, "clientInfo": {"name": "test"}}
    messages = [{"method": "initialize", "params": hello}]
    messages += [{"method": "tools/call", "params": {"name": name, "arguments": each}} for name, each in calls.items()]
    relay = StdioServer(Caller(runtime=alice.runtime, folder=str(alice.folder)), always_brief=False)
    for sound in messages:
        for message in mutants({"jsonrpc": "2.0", "id": 1} | sound, 60):
            answer = relay.answer_line(json.dumps(message).encode())
            assert "id" not in message or answer["id"] == message["id"]
            assert "unexpectedly" not in json.dumps(answer), (message, logged(alice.runtime))
    assert_unspoilt(alice)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("import", "a.jsonl"),
        ("import", "a.md"),
        ("import", "a.cbor"),
        ("import", "a.zip"),
        ("ingest", "a.jsonl"),
        ("ingest --chat", "a.json"),
        ("ingest --events", "a.jsonl"),
        ("peer open", "a.pack"),
        ("trust", "a.json"),
        ("restore", "a.db"),
    ],
)
def test_a_huge_or_deep_file_is_refused_under_a_cap_on_memory(no_model, project, tmp_path, monkeypatch, command, name):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    deep, huge = tmp_path / f"deep-{name}", tmp_path / f"huge-{name}"
    deep.write_bytes(
        b"\x81" * 500_000 if name == "a.cbor" else b"---\na: " * (name == "a.md") + b"[" * 500_000 + b"\n---\n"
    )
    with huge.open("wb") as file:
        file.write(b'{"messages": [{"role": "user", "content": "')
        file.truncate(4 * 1024**3)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    for path in (deep, huge):
        done = subprocess.run(["toldonce", *command.split(), path], capture_output=True, cwd=project, preexec_fn=cap)
        assert done.returncode == 2, done.stderr
