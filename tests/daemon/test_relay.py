"""`toldonce-relay` does what the hook's own command does, and runs that command whenever the daemon fails it."""

import json
import os
import signal
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import UV_RULE
from toldonce import hook, limits
from toldonce.daemon.server import SocketServer
from toldonce.home import Home
from toldonce.ipc import control
from toldonce.system.programs import hook_command, relay_command

pytestmark = pytest.mark.linux
PIP = {
    "session_id": "s",
    "hook_event_name": "PreToolUse",
    "tool_name": "Bash",
    "tool_input": {"command": "pip install x"},
}
FOREIGN = {"PERL5OPT": "-MMissing", "PERL_UNICODE": "SDA", "PERLIO": ":utf8", "LC_ALL": "xx_XX.UTF-8"}


def relay_alone():
    return [*relay_command(), "/bin/true", hook_command()[-1]]


def run(command, payload, folder, **variables):
    done = subprocess.run(command, input=payload, capture_output=True, cwd=folder, env=os.environ | variables)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


@pytest.fixture(params=["socket", "loopback"])
def home(request, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        home = Path(folder, "home" if request.param == "socket" else "long" * 30)
        monkeypatch.setenv("TOLDONCE_HOME", str(home))
        yield home
        control.stop(Home(home))


@pytest.fixture
def serve(home):
    """Start a server that notes each request, and gives the reply."""
    Home(home).folder("run")
    requests, replies = [], []
    server = SocketServer(
        Home(home),
        lambda *request: requests.append(request) or replies[-1],
        lambda *head: requests.append(head) or True,
    )
    with closing(server):
        yield lambda reply: replies.append(reply) or requests


@pytest.mark.parametrize(
    ("client", "payload", "reply"),
    [
        ("claude-code", '\ufeff{"prompt": "é \\" } \\\\", "more": {}}\r\n', '{"said": "é"}'),
        ("claude-code", '{"cursor_version": "1"}', ""),
        ("codex", '{"text": "%s"}' % (r"\n\"}" * 600_000), "x" * 3_000_000),
        ("codex", "no JSON", ""),
        ("cursor", "{}", ""),
    ],
    ids=["odd text", "a foreign caller", "large", "garbage", "no opinion"],
)
def test_it_sends_and_prints_the_same_bytes(serve, home, tmp_path, client, payload, reply):
    requests, folder = serve(reply.encode()), tmp_path / "é $x"
    folder.mkdir()
    names = [*hook._FORWARDED["claude-code"]]
    variables = FOREIGN | dict.fromkeys(names, "sdk-cli") | {names[-1]: '/a "path"'}
    printed = run([*hook_command(), client, "--home", home], payload.encode(), folder, **variables)
    sent = requests.copy()
    requests.clear()
    assert run([*relay_alone(), client, "--home", home], payload.encode(), folder, **variables) == printed
    assert requests == sent != []
    assert list(hook._FORWARDED) == ["claude-code"]


@pytest.mark.parametrize("size", [limits.REQUEST_BYTES - 1000, limits.REQUEST_BYTES])
def test_a_pipe_left_open_does_not_keep_it_and_too_much_is_dropped(serve, home, size):
    requests = serve(b"reply")
    command = [*relay_alone(), "codex", "--home", home]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as relay:
        relay.stdin.write(json.dumps({"text": "x" * size}).encode() + b" " * 150)
        relay.stdin.flush()
        assert relay.wait(timeout=30) == 0
        assert (relay.stdout.read() == b"reply") == bool(requests) == (size < limits.REQUEST_BYTES)


@pytest.mark.parametrize("output", [">&-", ">/dev/full"])
def test_an_output_that_cannot_be_written_is_no_failure(serve, home, tmp_path, output):
    requests = serve(b"reply")
    run(["/bin/sh", "-c", f'"$@" {output}', "-", *relay_alone(), "codex", "--home", home], b"{}", tmp_path)
    assert requests


def test_a_missing_python_is_named_and_no_veto():
    done = subprocess.run(
        [*relay_command(), "/gone/python", *hook_command()[1:], "codex"], input=b"{}", capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"/gone/python: No such file or directory\n")


def test_a_dropped_request_is_answered_by_the_hook_and_not_sent_again(serve, memory, home, project):
    memory.remember(**UV_RULE)
    requests = serve(None)
    with control.daemon_lock(Home(home)):
        assert b"deny" in run([*relay_command(), *hook_command(), "claude-code"], json.dumps(PIP).encode(), project)
    assert [request[0] for request in requests if len(request) == 3].count("hook") == 1


@pytest.mark.parametrize("home", ["socket"], indirect=True)
def test_the_wired_line_holds_with_no_daemon_with_one_and_with_a_stopped_one(
    toldonce, memory, home, project, user_home
):
    memory.remember(**UV_RULE, enforce="block")
    toldonce("setup", "--no-schedule", "--client", "claude-code")
    line = json.loads((user_home / ".claude/settings.json").read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
    assert "toldonce-relay" in line

    def is_held():
        return b"deny" in run(["/bin/sh", "-c", line], json.dumps(PIP).encode(), project)

    assert is_held()
    pid = control.start(Home(home)).pid
    assert is_held()
    os.kill(pid, signal.SIGSTOP)
    assert is_held()
