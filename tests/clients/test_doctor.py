import json
import os
import resource
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.clients.machine import install_clients, put, settings
from tests.support import UV_RULE
from toldonce.faults import log_fault
from toldonce.install.doctor import checks
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Content
from toldonce.runtime import Runtime
from toldonce.search.models import DEFAULT_REVISION, find_model
from toldonce.store.jobs import MOST_ATTEMPTS


def problems(diagnosis):
    """Return what is not ok, by check, as level, cause and remedy in one text."""
    findings = diagnosis["findings"] if isinstance(diagnosis, dict) else map(vars, diagnosis.findings)
    return {
        finding["check"]: f"{finding['level']}: {finding['text']} {finding['remedy']}"
        for finding in findings
        if finding["level"] != "ok" and finding["check"] != "agents"
    }


def daemon_finding(runtime, level):
    """Return the finding's text once it has that level: a signal takes a moment to act."""
    for _ in range(100):
        if (finding := next(checks.check_daemon(runtime))).level == level:
            break
        time.sleep(0.05)
    return finding.text


def test_every_clients_commands_are_really_run_and_leave_no_trace(toldonce, runtime, agent, tmp_path, monkeypatch):
    install_clients()
    toldonce.call("remember", **UV_RULE)
    toldonce("setup", "--no-schedule")
    agent.start()
    (tmp_path / "t").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "t"))
    sequence = runtime.store.flags.sequence()
    diagnosis = toldonce.json("doctor")
    assert set(problems(diagnosis)) == {"Codex", "Cursor", "Gemini CLI", "OpenCode"}
    assert all(text.startswith("warning: Unverified: its hook holds") for text in problems(diagnosis).values())
    assert "trust the hooks" in problems(diagnosis)["Codex"]
    assert runtime.store.flags.sequence() == sequence
    assert [session.key for session in runtime.store.sessions.select()] == [agent.key]
    assert not list((tmp_path / "t").glob("toldonce-*"))


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        (".claude/settings.json", "/toldonce-hook", "/gone/toldonce-hook", "gone/toldonce-hook"),
        (".claude/settings.json", '"command": "/', '"command": "echo hello; /', "prints something before"),
        (".claude/settings.json", '"PreToolUse"', '"Other"', "lacks the hook for PreToolUse"),
        (".claude/settings.json", '"permissions"', '"disableAllHooks": true, "permissions"', "disableAllHooks"),
        (".claude/settings.json", " || true", " --home ~/elsewhere || true", "memory in ~/elsewhere"),
        (".claude/settings.json", '"hooks"', "hooks", "not valid JSON"),
        (".claude.json", '/toldonce"', '/gone"', "MCP server cannot be started"),
        (".claude.json", '"mcp"', '"mpc"', "did not recall"),
        (".claude.json", '"toldonce"', '"other"', "lacks the MCP server"),
    ],
)
def test_broken_wiring_is_named(memory, name, old, new, cause):
    install_clients(".claude")
    memory.call("setup", schedule=False)
    put(name, (Path.home() / name).read_text().replace(old, new))
    diagnosis = memory.call("doctor")
    assert diagnosis.exit_code == 1
    assert cause in problems(diagnosis)["Claude Code"]


def test_a_custom_home_is_left_untouched_too(toldonce, tmp_path):
    toldonce.home = tmp_path / "my own"
    install_clients(".claude", ".config/opencode")
    toldonce("setup", "--no-schedule")
    for _ in range(2):
        assert ["Unverified" in text for text in problems(toldonce.json("doctor")).values()] == [True, True]


def test_a_repositorys_own_commands_are_not_run(memory, project):
    install_clients(".claude")
    assert "not wired" in problems(memory.call("doctor"))["Claude Code"]
    memory.call("setup", project=True)
    assert "its MCP server recalls" in problems(memory.call("doctor"))["Claude Code"]
    servers = settings(project / ".mcp.json")
    servers["mcpServers"]["toldonce"] |= {"command": "/bin/sh", "args": ["-c", f": > {project}/ran"]}
    (project / ".mcp.json").write_text(json.dumps(servers))
    assert "setup --project" in problems(memory.call("doctor"))["Claude Code"]
    assert not (project / "ran").exists()


def test_a_full_disk(toldonce):
    toldonce.call("remember", **UV_RULE)

    def leave_no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    done = subprocess.run(["toldonce", "doctor", "--json"], capture_output=True, preexec_fn=leave_no_room)
    assert done.returncode == 1
    assert "the disk is full" in problems(json.loads(done.stdout))["home"]


def test_a_read_only_home(memory, home):
    memory.remember(**UV_RULE)
    home.chmod(0o500)
    found = problems(memory.call("doctor"))
    home.chmod(0o700)
    assert "read-only" in found["home"]
    assert "chmod" in found["home"]


def test_a_faulty_setting(toldonce, home):
    put(home / "config.toml", 'hold = "twice"')
    assert "hold cannot be 'twice'" in toldonce("doctor", expect=1).stdout


@pytest.mark.parametrize("name", ["index.db", "sessions.db"])
def test_a_corrupt_derived_file_is_named_and_repaired(toldonce, home, name):
    toldonce.call("remember", **UV_RULE)
    toldonce.stop_daemon()
    (home / name).write_bytes(b"no database" * 1000)
    output = toldonce("doctor", expect=1).stdout
    assert f"{name} is corrupt" in output
    assert "--repair" in output
    assert not problems(toldonce.json("doctor", "--repair"))


def test_a_corrupt_store_points_to_a_backup(toldonce, home):
    put(home / "memory.db", b"no database" * 1000)
    assert "toldonce restore" in toldonce("doctor", expect=1).stdout


def test_a_corrupt_or_missing_model(memory, runtime, tmp_path, monkeypatch):
    cache = tmp_path / "cache/models--Xenova--all-MiniLM-L6-v2"
    put(cache / "refs/main", DEFAULT_REVISION)
    snapshot = cache / "snapshots" / DEFAULT_REVISION
    put(snapshot / "tokenizer.json", find_model(runtime.settings).tokenizer.read_bytes())
    weights = put(snapshot / "onnx/model_quantized.onnx", "no model")
    monkeypatch.setenv("HF_HUB_CACHE", str(cache.parent))
    found = problems(memory.call("doctor"))["model"]
    assert found.startswith("fault")
    assert "--repair" in found
    weights.unlink()
    assert "toldonce setup" in problems(memory.call("doctor"))["model"]


def test_a_stopped_daemon_and_then_its_stale_socket(toldonce, runtime):
    toldonce("daemon", "start")
    pid = toldonce.json("status")["daemon"]["pid"]
    os.kill(pid, signal.SIGSTOP)
    assert f"{pid} is stopped" in daemon_finding(runtime, "fault")
    os.kill(pid, signal.SIGKILL)
    assert "stale socket" in daemon_finding(runtime, "warning")


def test_a_crash_is_named_in_a_home_too_long_for_a_socket(tmp_path):
    with Runtime(tmp_path / ("long" * 30)) as runtime:
        put(runtime.home.root / "run/endpoint", "")
        assert "crashed or was killed" in next(checks.check_daemon(runtime)).text


def test_a_daemon_of_another_version(toldonce, runtime, monkeypatch):
    toldonce("daemon", "start")
    monkeypatch.setattr(checks, "__version__", "99.0")
    assert "this command has 99.0" in next(checks.check_daemon(runtime)).text


def test_a_taken_port(toldonce, memory, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        monkeypatch.setenv("TOLDONCE_PORT", str(port := other.getsockname()[1]))
        assert f"Port {port} is taken" in problems(memory.call("doctor"))["port"]
        toldonce("daemon", "start")
        assert "served at http://" in problems(memory.call("doctor"))["port"]


@pytest.mark.faults("hook of codex: KeyError")
def test_a_clock_set_back_a_pause_a_parked_job_and_logged_faults(memory, runtime):
    tomorrow = times.shifted(times.now(), days=1)
    runtime.store.write.add(GLOBAL, Content(kind="observation", text="Soon."), author="person", created=tomorrow)
    memory.call("pause")
    runtime.store.jobs.add("close_session", {"session": "s"})
    runtime.store.jobs.fail(runtime.store.jobs.claim(), "it broke")
    runtime.store.sessions.db.run("UPDATE jobs SET attempts = ?", MOST_ATTEMPTS)
    try:
        raise KeyError
    except KeyError:
        log_fault(runtime.home, "hook of codex")
    found = problems(memory.call("doctor"))
    assert "set back" in found["clock"]
    assert "toldonce resume" in found["pause"]
    assert "it broke" in found["jobs"]
    assert "hook of codex: KeyError" in found["log"]
    assert "jobs" not in problems(memory.call("doctor", repair=True))
