"""`toldonce demo`: two rules, told once and kept. The agent is scripted; the tools, hooks and tests are real."""

import shlex
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from toldonce.api import dispatch
from toldonce.api.registry import Operations
from toldonce.calls.caller import Caller, Message
from toldonce.hooks.pipeline import handle_call
from toldonce.model import events
from toldonce.model.entry import checks_of
from toldonce.runtime import Runtime

_WIDTH = 80
_TESTS = "python -m unittest"
_RULES: list[dict[str, Any]] = [
    {
        "name": "old-migrations",
        "text": "Never edit an old migration. Add a new one.",
        "why": "Production has run it.",
        "when": ["change the database schema"],
        "checks": [{"never_edit": ["migrations/"]}],
    },
    {
        "name": "run-tests",
        "text": "Run the tests before you finish.",
        "why": "Main must stay green.",
        "when": ["finish a change"],
        "checks": [{"must_run": [_TESTS]}],
    },
]
_OLD_MIGRATION = "migrations/001_orders.py"
_FILES = {
    _OLD_MIGRATION: 'COLUMNS = ["total"]\n',
    "test_orders.py": """\
import glob, runpy, unittest

class Orders(unittest.TestCase):
    def test_columns(self):
        added = [runpy.run_path(path)["COLUMNS"] for path in sorted(glob.glob("migrations/*.py"))]
        self.assertEqual(added, [["total"], ["discount"]])
""",
}


def demo(
    caller: Caller, memory: Annotated[bool, "make a sample memory to look around in, in a scratch folder"] = False
) -> Message | None:
    """Show two rules told once, and kept in a later session. It needs no agent, and touches nothing of yours."""
    if memory:
        return _sample_memory(caller)
    with tempfile.TemporaryDirectory(prefix="toldonce-demo-") as scratch, Runtime(Path(scratch, "home")) as runtime:
        project = Path(scratch, "shop").resolve()
        for path, text in _FILES.items():
            (project / path).parent.mkdir(parents=True, exist_ok=True)
            (project / path).write_text(text, encoding="utf-8")
        _tell_once(runtime, project)
        _later(_Agent(runtime, project))
    print("\nTo have this in your own agents: toldonce setup")
    print("To see a grown memory as a star map: toldonce demo --memory")
    return None


def _sample_memory(caller: Caller) -> Message:
    from toldonce.cli.sample.sample_data import grow

    folder = Path(tempfile.mkdtemp(prefix="toldonce-sample-"))
    command = f"toldonce --home {shlex.quote(str(grow(folder, caller.progress)))}"
    return Message(
        f"Half a year of made-up work on four projects is in {folder}. To look around in it:\n\n  {command} ui\n\n"
        f"Afterwards run `{command} daemon stop`, and delete the folder."
    )


def _tell_once(runtime: Runtime, project: Path) -> None:
    print("You say it once\n")
    _show("you", "Never edit old migrations. And run the tests before you finish.")
    caller = Caller(runtime=runtime, folder=str(project), actor="agent")
    for rule in _RULES:
        entry = dispatch.invoke(caller, Operations.remember, {"kind": "rule", **rule}).entry
        _show("agent", f"saves [{entry.name}]: {checks_of(entry)[0].describe()}")


def _later(agent: "_Agent") -> None:
    print("\nLater, in a new session, perhaps of another agent\n")
    agent.is_asked("Give orders a discount.")
    agent.write(_OLD_MIGRATION, 'COLUMNS = ["total", "discount"]\n')
    agent.write("migrations/002_discount.py", 'COLUMNS = ["discount"]\n')
    agent.finish("Done.")
    agent.finish("Done, and the tests pass." if agent.run_tests() else "The tests fail.")


class _Agent:
    """Does what a client does: it asks the hook before each action, and reports the action afterwards."""

    def __init__(self, runtime: Runtime, project: Path) -> None:
        self._runtime, self._project = runtime, project
        self._session = events.Session(client="demo", id="second", folder=str(project))
        self._hook(events.Started())

    def is_asked(self, prompt: str) -> None:
        _show("you", prompt)
        self._hook(events.Prompted(prompt))

    def write(self, path: str, text: str) -> None:
        file = self._project / path
        is_new = not file.exists()
        _show("agent", f"{'creates' if is_new else 'edits'} {path}")
        edit = events.FileTouched(path, edits=True, is_new=is_new, added_lines=tuple(text.splitlines()), after=text)
        if not self._hook(edit).hold:
            file.write_text(text, encoding="utf-8")
            self._hook(replace(edit, done=True))

    def run_tests(self) -> bool:
        _show("agent", f"runs {_TESTS}")
        self._hook(events.CommandProposed(_TESTS))
        command = [sys.executable, *shlex.split(_TESTS)[1:]]
        ran = subprocess.run(command, cwd=self._project, capture_output=True, text=True, errors="replace", check=False)
        self._hook(events.CommandRan(_TESTS, ran.stderr, failed=bool(ran.returncode)))
        return not ran.returncode

    def finish(self, message: str) -> None:
        _show("agent", f'"{message}"')
        self._hook(events.HandingBack(message))

    def _hook(self, event: events.Event) -> events.Reply:
        """Show whatever stops the agent, word for word."""
        reply = handle_call(self._runtime, events.HookCall(session=self._session, events=[event]))
        if reason := reply.hold or reply.continuation:
            _show("toldonce", reason.removeprefix(f"{events.PREFIX} "))
        return reply


def _show(speaker: str, text: str) -> None:
    lines = []
    for line in text.splitlines():
        indent = "  " if line.startswith(("-", " ")) else ""
        lines += textwrap.wrap(line, _WIDTH - 11, subsequent_indent=indent, break_on_hyphens=False)
    print(f" {speaker:>8}  " + f"\n{'':11}".join(lines))
