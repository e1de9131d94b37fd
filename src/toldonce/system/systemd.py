"""systemd user units."""

import os
import re
from pathlib import Path

from toldonce.home import Home
from toldonce.system.programs import run
from toldonce.system.task import HOUR, MINUTE, Task

TITLE = "systemd"


def probe() -> None:
    run("systemctl", "--user", "show-environment")


def files(task: Task, home: Home) -> dict[Path, bytes]:
    head = ["[Unit]", f"Description={task.description}", ""]
    service = [
        *head,
        "[Service]",
        "ExecStart=" + " ".join(_quoted(word).replace("$", "$$") for word in task.command(home)),
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in task.environment.items()),
    ]
    if task.nightly:
        timer = ["[Timer]", f"OnCalendar=*-*-* {HOUR:02}:{MINUTE:02}", "Persistent=true"]
        units = {
            "service": [*service, "Type=oneshot", "Nice=15", "IOSchedulingClass=idle"],
            "timer": [*head, *timer, "", "[Install]", "WantedBy=timers.target"],
        }
    else:
        # Exit code 2 says that a hook has started a daemon already, or that a setting is wrong.
        restart = ["Restart=on-failure", "RestartSec=5", "RestartPreventExitStatus=2"]
        units = {"service": [*service, *restart, "", "[Install]", "WantedBy=default.target"]}
    return {_folder() / f"{task.name}.{kind}": "\n".join([*lines, ""]).encode() for kind, lines in units.items()}


def enable(task: Task, home: Home, *, changed: bool) -> None:
    run("systemctl", "--user", "daemon-reload")
    run("systemctl", "--user", "enable", "--now", _unit(task))


def disable(task: Task) -> bool:
    if (_folder() / _unit(task)).exists():
        run("systemctl", "--user", "disable", "--now", _unit(task))
    return False


def _folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user")


def _unit(task: Task) -> str:
    return f"{task.name}.{'timer' if task.nightly else 'service'}"


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w/.=-]+", word):
        return word
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%") + '"'
