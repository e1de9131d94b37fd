"""Running a client's own hook and MCP commands, against a scratch home that holds one rule."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from toldonce import __version__
from toldonce.clients.description import Client, SelfTestCall, Shell, quoted
from toldonce.errors import Unavailable
from toldonce.home import Home
from toldonce.ipc import control
from toldonce.model.entry import GLOBAL, Content
from toldonce.runtime import Runtime
from toldonce.text.display import clip

_SECONDS = 20
_RULE = Content(kind="rule", name="doctor-rehearsal", text="Never run the rehearsal.", forbids=["rehearsal run"])
_HOOK_AND_CLIENT = re.compile(r"""toldonce-hook['"]?\s+\S+""")
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "doctor", "version": __version__}}


@contextmanager
def stage() -> Iterator["Stage"]:
    with tempfile.TemporaryDirectory(prefix="toldonce-", ignore_cleanup_errors=True) as folder:
        home = Home(Path(folder))
        home.config.write_text('[search]\nmodel = "none"\n')
        with Runtime(folder) as runtime:
            runtime.store.write.add(GLOBAL, _RULE, author="person")
        try:
            yield Stage(home)
        finally:
            control.stop(home)


class Stage:
    """Each method raises `Unavailable` with what went wrong."""

    def __init__(self, home: Home) -> None:
        self._folder = str(home.root)
        self._environment = {"TOLDONCE_HOME": self._folder, "TOLDONCE_PORT": "0"}

    def try_hook(self, client: Client, hook: str | list[str]) -> None:
        """The forbidden command must be held."""
        assert client.proposal
        payload = client.proposal(SelfTestCall(session="doctor", folder=self._folder, command=_RULE.forbids[0]))
        try:
            done = subprocess.run(
                self._hook_command(hook, client.windows_shell if os.name == "nt" else "posix"),
                input=json.dumps(payload).encode(),
                capture_output=True,
                cwd=self._folder,
                env=os.environ | self._environment,
                timeout=_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Unavailable(f"Its hook cannot be run: {error}") from None
        said, complaint = done.stdout.decode(errors="replace"), _last_line(done.stderr)
        if _RULE.name not in said or done.returncode:
            raise Unavailable(f"Its hook did not hold a forbidden command: {complaint or 'it printed nothing of use'}")
        if not said.lstrip().startswith("{"):
            raise Unavailable(f"Its hook prints something before its reply: {clip(said, 80)}")

    def try_server(self, entry: dict[str, Any]) -> None:
        """The rule must be recalled."""
        command = entry.get("command")
        words = [str(word) for word in (command if isinstance(command, list) else [command, *entry.get("args", [])])]
        if "--home" in words[:-1]:
            words[words.index("--home") + 1] = self._folder
        variables = {name: str(value) for name, value in (entry.get("env") or entry.get("environment") or {}).items()}
        try:
            with (
                tempfile.TemporaryFile() as complaints,
                subprocess.Popen(
                    words,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=complaints,
                    cwd=self._folder,
                    env=os.environ | variables | self._environment,
                ) as server,
            ):
                answers = _converse(server)
                complaints.seek(0)
                complaint = _last_line(complaints.read())
        except OSError as error:
            raise Unavailable(f"Its MCP server cannot be started: {words[0]}: {error.strerror}") from None
        if len(answers) < 2 or _RULE.name not in answers[1]:
            cause = complaint or clip(answers[-1] if answers else "it gave no answer", 200)
            raise Unavailable(f"Its MCP server did not recall a saved rule: {cause}")
        if json.dumps(__version__) not in answers[0]:
            raise Unavailable(f"Its MCP server is another version of toldonce: {words[0]}")

    def _hook_command(self, hook: str | list[str], shell: Shell) -> str | list[str]:
        """Of two `--home` options the hook takes the first, so ours goes right after the client's name."""
        if isinstance(hook, list):
            end = hook.index("--home") if "--home" in hook else len(hook)
            return [*hook[:end], "--home", self._folder]
        line = _HOOK_AND_CLIENT.sub(lambda found: f"{found[0]} --home {quoted(self._folder, shell)}", hook)
        if shell == "cmd":
            return f'cmd /s /c "{line}"'
        if shell == "powershell":
            return ["powershell", "-NoProfile", "-NonInteractive", "-Command", line]
        return [shutil.which("sh") or "/bin/sh", "-c", line]


def _converse(server: "subprocess.Popen[bytes]") -> list[str]:
    """The answers to a greeting and to a recall, as far as they come."""
    assert server.stdin and server.stdout
    recall = {"name": "recall", "arguments": {"query": _RULE.text}}
    messages: list[dict[str, Any]] = [
        {"id": 1, "method": "initialize", "params": _HELLO},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": recall},
    ]
    deadline = threading.Timer(_SECONDS, server.kill)
    deadline.start()
    answers = []
    with suppress(OSError):
        for message in messages:
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()
            if "id" in message:
                answers.append(server.stdout.readline().decode(errors="replace"))
    with suppress(OSError):
        server.stdin.close()
    server.wait()
    deadline.cancel()
    return list(filter(None, answers))


def _last_line(output: bytes) -> str:
    return clip(output.decode(errors="replace").strip().rpartition("\n")[2], 200)
