"""Checks of each client: its wiring is read, and its hook and MCP commands are run against a scratch home.

The hook then runs as the client runs it, through this home's daemon and on its store, in a session that is not stored.
"""

import json
import os
import re
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal

from toldonce import __version__
from toldonce.clients import wiring
from toldonce.clients.config.plugins import bootstrap_problem, is_attached
from toldonce.clients.description import IS_WINDOWS, Client, SelfTestCall, Shell, windows_word
from toldonce.clients.old_wiring import upgrade_command
from toldonce.errors import ToldonceError, Unavailable
from toldonce.home import Home
from toldonce.hooks.pipeline import SELFTEST
from toldonce.install.doctor.checks import REPAIR, Finding
from toldonce.install.doctor.shells import in_windows_shell
from toldonce.install.status import THROUGH_CLAUDE_CODE, last_event, memory_is_off
from toldonce.ipc import control
from toldonce.ipc.spawn import is_starting
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Content
from toldonce.runtime import Runtime
from toldonce.system.paths import display_path
from toldonce.text.display import clip

_SECONDS = 20
_RULE = Content(kind="rule", name="doctor-selftest", text="Never run the selftest.", forbids=["selftest run"])
_HOOK_AND_CLIENT = re.compile(r"""toldonce-hook['"]?\s+[\w-]+""")
_REPORT = re.compile(rf"{SELFTEST} (?P<mode>\w+) (?P<outcome>\w+)")
_DAEMON_TRIES = 3
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "doctor", "version": __version__}}


def check_clients(runtime: Runtime, project: Path | None, *, try_daemon: bool) -> Iterator[Finding]:
    clients = wiring.installed_clients()
    if not clients:
        yield Finding("agents", "warning", "No agent was found.", "Install one, and run `toldonce setup`.")
    with ExitStack() as stack:
        scratch = cache(lambda: stack.enter_context(_scratch_home()))
        if try_daemon and clients and control.daemon_state(runtime.home).condition == "stopped":
            stack.callback(control.stop, runtime.home)  # the one that our hook starts
        for client in clients:
            try:
                wired = wiring.wiring_of(runtime.home, client, project)
            except ToldonceError as error:
                yield Finding(client.title, "fault", str(error), "Fix the file, and run `toldonce setup`.")
                continue
            if wired is None:
                yield _unwired_finding(runtime, client, project)
            elif wired.is_stranded(runtime.home):
                text = memory_is_off([client.title], wired.setup_command)
                yield Finding(client.title, "fault", text, f"Run `{wired.setup_command}`.")
            elif wired.by_plugin and not is_attached():
                yield _plugin_finding(client)
            elif wired.project and (outdated := _outdated(runtime.home, client, project)):
                yield outdated  # and its commands are not ours to run
            elif fault := _config_fault(runtime.home, client, wired):
                yield fault
            else:
                finding = _try_commands(runtime, client, wired, scratch())
                if try_daemon and wired.hook and finding.level != "fault":
                    finding = _daemon_fault(runtime.home, client, wired.hook, project) or finding
                yield finding
                if wired.by_plugin and bootstrap_problem():
                    yield _plugin_finding(client)
                yield from filter(None, [_outdated(runtime.home, client, project)])


def _unwired_finding(runtime: Runtime, client: Client, project: Path | None) -> Finding:
    if wiring.runs_claude_codes_hooks(runtime.home, client, project) and (at := last_event(runtime, client.name)):
        text = f"served here {THROUGH_CLAUDE_CODE}, with no wiring of its own; last event {times.age(at)}"
        return Finding(client.title, "ok", text)
    return Finding(client.title, "warning", "It is installed, and not wired.", "Run `toldonce setup`.")


def _plugin_finding(client: Client) -> Finding:
    if problem := bootstrap_problem():
        level: Literal["warning", "fault"] = "warning" if is_attached() else "fault"
        return Finding(client.title, level, f"Its plugin says: {problem}", "Mend that, and start a new session.")
    remedy = client.next_step or f"Start a new session of {client.title}, and give it a minute."
    return Finding(client.title, "warning", "Its plugin has not installed itself yet.", remedy)


def _outdated(home: Home, client: Client, project: Path | None) -> Finding | None:
    if not (command := upgrade_command(home, client, project)):
        return None
    text = "An earlier version wired it, so some edits and tool calls are not checked before they happen."
    return Finding(client.title, "warning", text, f"Run `{command}`.")


def _config_fault(home: Home, client: Client, wired: wiring.CurrentWiring) -> Finding | None:
    again = _setup_again(wired)
    if wired.disabled:
        return Finding(client.title, "fault", f"It is wired, but {wired.disabled}.", "Change that setting.")
    if wired.missing:
        return Finding(client.title, "fault", f"Its wiring lacks {' and '.join(wired.missing)}.", again)
    if others := [other for other in wired.homes if other != home]:
        theirs, ours = display_path(others[0].root), display_path(home.root)
        text = f"It is wired to the memory in {theirs}, and this command uses {ours}."
        return Finding(client.title, "fault", text, f"Set TOLDONCE_HOME to the one that you mean. {again}")
    # A repository's files may be anybody's, so only commands that we would write ourselves are run.
    if wired.project and any(change.is_needed for change in wiring.plan_wiring(home, [client], wired.project)):
        return Finding(client.title, "fault", "This repository's wiring is not that of this installation.", again)
    return None


def _try_commands(runtime: Runtime, client: Client, wired: wiring.CurrentWiring, scratch: "ScratchHome") -> Finding:
    tried = []
    try:
        if wired.hook:
            scratch.try_hook(client, wired.hook)
            tried.append("its hook holds")
        if wired.server and "command" in wired.server:
            is_trusted = wired.project is None
            scratch.try_server(wired.server if is_trusted else wired.server | {"env": None, "environment": None})
            tried.append("its MCP server recalls")
    except Unavailable as error:
        return Finding(client.title, "fault", str(error), _setup_again(wired))
    works = ", ".join(tried) or "wired over HTTP, which is not tried"
    works = f"through the plugin, {works}" if wired.by_plugin else works
    if not client.selftest_payload:
        return Finding(client.title, "ok", works)
    if at := last_event(runtime, client.name):
        return Finding(client.title, "ok", f"{works}; last event {times.age(at)}")
    remedy = client.next_step or f"Start a new session of {client.title}."
    return Finding(client.title, "warning", f"Unverified: {works}, but no event has come from it yet.", remedy)


def _daemon_fault(home: Home, client: Client, hook: str | list[str], project: Path | None) -> Finding | None:
    """Run the hook on this home until the daemon answers it. A hook that finds none, or an unfit one, starts one."""
    folder = str(project or home.root)
    for _ in range(_DAEMON_TRIES):
        call = SelfTestCall(session=f"{SELFTEST}-{os.urandom(4).hex()}", folder=folder, command=_RULE.forbids[0])
        try:
            report = _REPORT.search(_run_hook(client, hook, call, home).stdout.decode(errors="replace"))
        except Unavailable as error:
            return Finding(client.title, "fault", str(error), REPAIR)
        if report and report["outcome"] != "ok":
            where = "in the daemon" if report["mode"] == "daemon" else "on this memory"
            return Finding(client.title, "fault", f"Its hook fails {where}, with {report['outcome']}.", REPAIR)
        if report and report["mode"] == "daemon":
            return None
        control.wait_until(lambda: not is_starting(home), 60)
    remedy = "Run `toldonce daemon stop`, then `toldonce daemon run` to see why."
    return Finding(client.title, "fault", "Its hook gets no answer from the daemon.", remedy)


def _run_hook(
    client: Client, hook: str | list[str], call: SelfTestCall, home: Home, variables: dict[str, str] | None = None
) -> "subprocess.CompletedProcess[bytes]":
    assert client.selftest_payload
    try:
        return subprocess.run(
            _hook_command(hook, client.windows_shell, str(home.root)),
            input=json.dumps(client.selftest_payload(call)).encode(),
            capture_output=True,
            cwd=call.folder,
            env=os.environ | (variables or {}),
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"Its hook cannot be run: {error}") from None


def _hook_command(hook: str | list[str], windows_shell: Shell, home: str) -> str | list[str]:
    """Return the hook's command with that home. It takes the first `--home`, so ours follows the client's name."""
    if isinstance(hook, list):
        end = hook.index("--home") if "--home" in hook else len(hook)
        return [*hook[:end], "--home", home]
    word = windows_word(home) if IS_WINDOWS else shlex.quote(home)
    line = _HOOK_AND_CLIENT.sub(lambda found: f"{found[0]} --home {word}", hook)
    return in_windows_shell(line, windows_shell) if IS_WINDOWS else ["/bin/sh", "-c", line]


def _setup_again(wired: wiring.CurrentWiring) -> str:
    if wired.by_plugin:
        return "Start a new session, in which the plugin mends its installation."
    return f"Run `{wired.setup_command}`."


@contextmanager
def _scratch_home() -> Iterator["ScratchHome"]:
    with tempfile.TemporaryDirectory(prefix="toldonce-", ignore_cleanup_errors=True) as folder:
        home = Home(Path(folder))
        home.config.write_text('[search]\nmodel = "none"\n')
        with Runtime(folder) as runtime:
            runtime.store.write.add(GLOBAL, _RULE, author="person")
        try:
            yield ScratchHome(home)
        finally:
            control.stop(home)


class ScratchHome:
    """A home with one rule, to run a client's commands against. Each method raises `Unavailable` with what failed."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._folder = str(home.root)
        self._environment = {"TOLDONCE_HOME": self._folder, "TOLDONCE_PORT": "0"}

    def try_hook(self, client: Client, hook: str | list[str]) -> None:
        """Run the hook, which must hold the forbidden command."""
        call = SelfTestCall(session="doctor", folder=self._folder, command=_RULE.forbids[0])
        done = _run_hook(client, hook, call, self._home, self._environment)
        reply, last_error = done.stdout.decode(errors="replace"), _last_line(done.stderr)
        if _RULE.name not in reply or done.returncode:
            raise Unavailable(f"Its hook did not hold a forbidden command: {last_error or 'it printed nothing of use'}")
        if not reply.lstrip().startswith("{"):
            raise Unavailable(f"Its hook prints something before its reply: {clip(reply, 80)}")

    def try_server(self, entry: dict[str, Any]) -> None:
        """Run the MCP server, which must recall the rule."""
        command = entry.get("command")
        words = [str(word) for word in (command if isinstance(command, list) else [command, *entry.get("args", [])])]
        if "--home" in words[:-1]:
            words[words.index("--home") + 1] = self._folder
        variables = {name: str(value) for name, value in (entry.get("env") or entry.get("environment") or {}).items()}
        try:
            with (
                tempfile.TemporaryFile() as stderr,
                subprocess.Popen(
                    words,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                    cwd=self._folder,
                    env=os.environ | variables | self._environment,
                ) as server,
            ):
                answers = _ask_server(server)
                stderr.seek(0)
                last_error = _last_line(stderr.read())
        except OSError as error:
            raise Unavailable(f"Its MCP server cannot be started: {words[0]}: {error.strerror}") from None
        if len(answers) < 2 or _RULE.name not in answers[1]:
            cause = last_error or clip(answers[-1] if answers else "it gave no answer", 200)
            raise Unavailable(f"Its MCP server did not recall a saved rule: {cause}")
        if json.dumps(__version__) not in answers[0]:
            raise Unavailable(f"Its MCP server is another version of toldonce: {words[0]}")


def _ask_server(server: "subprocess.Popen[bytes]") -> list[str]:
    """Return the server's answers to `initialize` and to a recall, as far as they come."""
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
