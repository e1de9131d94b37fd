"""The Task Scheduler of Windows."""

import subprocess
import sys
from pathlib import Path

from toldonce.home import Home
from toldonce.system.programs import run
from toldonce.system.task import HOUR, MINUTE, Task

TITLE = "the Task Scheduler"


def probe() -> None:
    run("schtasks", "/Query")


def files(task: Task, home: Home) -> dict[Path, bytes]:
    """A launcher, since a task takes no variables and a console program would flash a window."""
    lines = [
        "import os, subprocess",
        f"environment = os.environ | {task.environment!r}",
        f"subprocess.run({task.command(home)!r}, env=environment, creationflags=subprocess.CREATE_NO_WINDOW)",
    ]
    return {_launcher(task, home): "\n".join([*lines, ""]).encode()}


def enable(task: Task, home: Home, *, changed: bool) -> None:
    command = subprocess.list2cmdline([Path(sys.executable).with_name("pythonw.exe"), _launcher(task, home)])
    when = ["/SC", "DAILY", "/ST", f"{HOUR:02}:{MINUTE:02}"] if task.nightly else ["/SC", "ONLOGON"]
    run("schtasks", "/Create", "/F", "/TN", task.name, "/TR", command, *when)
    if not task.nightly:
        run("schtasks", "/Run", "/TN", task.name)


def disable(task: Task) -> bool:
    return not run("schtasks", "/Delete", "/F", "/TN", task.name, check=False).returncode


def _launcher(task: Task, home: Home) -> Path:
    return home.root / f"{task.name}.pyw"
