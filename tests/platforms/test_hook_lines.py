"""The line that `setup` writes for each client, run in each real shell that may be given it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import UV_RULE
from toldonce.clients import description, registry, wiring
from toldonce.clients.config.install_state import handlers_in, is_our_handler
from toldonce.clients.description import Hooks, Launch, SelfTestCall
from toldonce.home import Home
from toldonce.install.doctor import selftest, shells

ODD = "Zoë O'Neil & 王 (2), $x `y` “z”"
WORDS = "Größe 王 🙂"
ECHO = """import json, sys
sys.stdout.buffer.write(json.dumps([sys.argv[1:4], sys.stdin.buffer.read().decode()], ensure_ascii=False).encode())
sys.exit(2)
"""
ON_WINDOWS = os.name == "nt"
SHELLS = ["bash", "pwsh", *(["powershell", "cmd"] if ON_WINDOWS else [])]


def lines_of(client, launch):
    parts = [part for config in client.configs(launch, None) for part in config.parts if isinstance(part, Hooks)]
    handlers = [handler for part in parts for item in part.items.values() for handler in handlers_in(item)]
    return {handler["command"] for handler in handlers if is_our_handler(handler)}


WITH_LINES = [client.name for client in registry.all_clients() if lines_of(client, Launch(["x"], ["toldonce-hook"]))]


def run(shell, line, stdin=""):
    if shell in ("pwsh", "powershell"):
        command = [shutil.which(shell) or pytest.skip(f"{shell} is not installed"), "-NoProfile", "-Command", line]
    elif ON_WINDOWS:
        command = shells.in_windows_shell(line, "cmd" if shell == "cmd" else "posix")
    else:
        command = [shell, "-c", line]
    done = subprocess.run(command, input=stdin.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def odd_launch(tmp_path, shell):
    """Return a hook that prints what it got and fails. It, its Python and its home are all in an odd folder."""
    folder = tmp_path / (ODD.partition(", ")[0] if shell == "cmd" else ODD)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (folder / "toldonce-hook").write_text(ECHO)
    python = folder / ("Scripts/python.exe" if ON_WINDOWS else "bin/python")
    hook = [str(python), "-ESP", "-X", f"toldonce={folder}", str(folder / "toldonce-hook")]
    return Launch(["toldonce"], hook, str(folder / "home"))


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setenv("POWERSHELL_TELEMETRY_OPTOUT", "1")
    monkeypatch.setattr(description, "IS_WINDOWS", True)
    monkeypatch.setattr(selftest, "IS_WINDOWS", True)


@pytest.mark.parametrize("shell", SHELLS)
def test_every_clients_windows_line_passes_all_on_and_exits_0(windows, tmp_path, shell):
    launch = odd_launch(tmp_path, shell)
    assert {"claude-code", "codex", "cursor", "gemini-cli"} <= set(WITH_LINES)
    for name in WITH_LINES:
        for line in lines_of(registry.find_client(name), launch):
            assert json.loads(run(shell, line, WORDS)) == [[name, "--home", Path(launch.home).as_posix()], WORDS]
    shutil.rmtree(Path(launch.home).parent)
    assert run(shell, launch.hook_line("codex"), WORDS) == ""


def test_the_windows_line_has_no_token_that_powershell_5_lacks(windows, tmp_path):
    script = "$t = $null; [void][Management.Automation.Language.Parser]::ParseInput([Console]::In.ReadToEnd(), "
    kinds = run("pwsh", script + "[ref]$t, [ref]$null); $t.Kind", odd_launch(tmp_path, "pwsh").hook_line("codex"))
    known = {"Generic", "Identifier", "Parameter", "Semi", "Exit", "Number", "StringLiteral", "EndOfInput"}
    assert {"Semi", "Exit"} <= set(kinds.split()) <= known


@pytest.mark.parametrize("around", ["'{}' | & {{ $input | {} }}", "@'\n{}\n'@ | & {}"])
def test_cursor_may_pipe_its_payload_into_the_windows_line(windows, tmp_path, around):
    (line,) = lines_of(registry.find_client("cursor"), odd_launch(tmp_path, "pwsh"))
    assert json.loads(run("pwsh", around.format(WORDS, line)))[1].strip() == WORDS


@pytest.mark.posix
def test_cursor_may_append_its_payload_as_a_here_document(tmp_path):
    (line,) = lines_of(registry.find_client("cursor"), odd_launch(tmp_path, "sh"))
    assert json.loads(run("sh", f"{line} <<'END'\n{WORDS}\nEND"))[1].strip() == WORDS


def test_the_real_hook_holds_from_powershell_and_doctor_tries_it_there(windows, toldonce, project):
    toldonce.call("remember", **UV_RULE | {"why": WORDS})
    codex = registry.find_client("codex")
    (line,) = lines_of(codex, wiring.launch_for(Home(toldonce.home)))
    payload = codex.selftest_payload(SelfTestCall("s", str(project), f"pip install x # {WORDS}"))
    reply = json.loads(run("pwsh", line, json.dumps(payload, ensure_ascii=False)))
    assert WORDS in reply["hookSpecificOutput"]["permissionDecisionReason"]

    with selftest._scratch_home() as home:
        home.try_hook(codex, line)
        with pytest.raises(selftest.Unavailable, match="did not hold"):
            home.try_hook(codex, f"'{sys.executable}' {line.partition(' ')[2]}")  # which a POSIX shell would run


def test_doctor_takes_git_bash_where_a_client_does_and_never_the_bash_of_wsl(tmp_path, monkeypatch):
    for name in ("Git/cmd/git", "Git/cmd/git.exe", "System32/bash", "System32/bash.exe"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join(str(tmp_path / name) for name in ("System32", "Git/cmd")))
    assert shells.in_windows_shell("x", "posix")[0] == "powershell"
    (tmp_path / "Git/bin").mkdir()
    (tmp_path / "Git/bin/bash.exe").touch()
    assert shells.in_windows_shell("x", "posix") == [str(tmp_path / "Git/bin/bash.exe"), "-c", "x"]


@pytest.mark.parametrize(
    ("name", "file", "old", "is_windows"),
    [
        ("codex", ".codex/hooks.json", '"C:/A B/python.exe" C:/x/toldonce-hook codex || exit 0', True),
        ("claude-code", ".claude/settings.local.json", "python.exe 'C:/A B/toldonce-hook' claude-code || true", True),
        ("cursor", ".cursor/hooks.json", "& 'C:/A B/python.exe' C:/x/toldonce-hook cursor; exit 0", True),
        ("cursor", ".cursor/hooks.json", "/x/toldonce-hook cursor || true", False),
    ],
)
def test_setup_finds_and_replaces_an_earlier_line(memory, home, project, monkeypatch, name, file, old, is_windows):
    monkeypatch.setattr(description, "IS_WINDOWS", is_windows)
    client = registry.find_client(name)
    client.folder.mkdir()
    memory.call("setup", project=True, client=[name], schedule=False)
    (line,) = lines_of(client, wiring.launch_for(Home(home)))
    current = (project / file).read_text()
    assert wiring.upgrade_command(Home(home), client, project) is None
    (project / file).write_text(current.replace(json.dumps(line), json.dumps(old)))
    assert wiring.upgrade_command(Home(home), client, project) == "toldonce setup --project"
    memory.call("setup", client=[name], schedule=False)
    assert json.loads((project / file).read_text()) == json.loads(current)
