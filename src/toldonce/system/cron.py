"""A line in the user's crontab, for nightly tasks where there is no systemd."""

import shlex
from pathlib import Path

from toldonce.errors import Unavailable
from toldonce.home import Home
from toldonce.system.programs import run
from toldonce.system.task import HOUR, MINUTE, Task

TITLE = "cron"


def probe() -> None:
    _table()


def files(task: Task, home: Home) -> dict[Path, bytes]:
    return {}


def enable(task: Task, home: Home, *, changed: bool) -> None:
    variables = [f"{name}={shlex.quote(value)}" for name, value in task.environment.items()]
    command = " ".join([*variables, shlex.join(task.command(home))]).replace("%", "\\%")
    if "\n" in command:
        raise Unavailable("a crontab cannot hold a path with a line break")
    table = _table()
    # The user may have chosen another time.
    if not any(line.endswith(f" {command}") for line in table):
        _install([*(line for line in table if not _is_ours(line, task)), f"{MINUTE} {HOUR} * * * {command}"])


def disable(task: Task) -> bool:
    table = _table()
    others = [line for line in table if not _is_ours(line, task)]
    if others != table:
        _install(others)
    return others != table


def _is_ours(line: str, task: Task) -> bool:
    return "toldonce" in line and " ".join(task.arguments) in line and not line.lstrip().startswith("#")


def _table() -> list[str]:
    listed = run("crontab", "-l", check=False)
    # A table that could not be read must never be taken for an empty one, and replaced.
    if listed.returncode and listed.stderr.strip() and "no crontab" not in listed.stderr.lower():
        raise Unavailable(f"crontab failed: {listed.stderr.strip()[:300].rstrip('.')}")
    return listed.stdout.removesuffix("\n").split("\n") if listed.stdout else []


def _install(lines: list[str]) -> None:
    run("crontab", "-", stdin="".join(f"{line}\n" for line in lines))
