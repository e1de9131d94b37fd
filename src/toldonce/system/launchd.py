"""launchd agents, on macOS."""

import os
import plistlib
from pathlib import Path

from toldonce.home import Home
from toldonce.system.programs import run
from toldonce.system.task import HOUR, MINUTE, Task

TITLE = "launchd"


def probe() -> None:
    run("launchctl", "print", _domain())


def files(task: Task, home: Home) -> dict[Path, bytes]:
    agent = {"Label": task.name, "ProgramArguments": task.command(home), "EnvironmentVariables": task.environment}
    nightly = {"StartCalendarInterval": {"Hour": HOUR, "Minute": MINUTE}, "ProcessType": "Background"}
    resident = {"RunAtLoad": True, "KeepAlive": {"Crashed": True}, "ProcessType": "Interactive"}
    return {_path(task): plistlib.dumps({**agent, **(nightly if task.nightly else resident)})}


def enable(task: Task, home: Home, *, changed: bool) -> None:
    target = f"{_domain()}/{task.name}"
    if changed or run("launchctl", "print", target, check=False).returncode:
        disable(task)
        run("launchctl", "bootstrap", _domain(), str(_path(task)))
    elif not task.nightly:
        run("launchctl", "kickstart", target)


def disable(task: Task) -> bool:
    if _path(task).exists():
        run("launchctl", "bootout", f"{_domain()}/{task.name}", check=False)
    return False


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _path(task: Task) -> Path:
    return Path.home() / "Library/LaunchAgents" / f"{task.name}.plist"
