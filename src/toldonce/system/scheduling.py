"""Having the system run the daemon and the nightly sleep, through systemd, cron, launchd or the Task Scheduler."""

import os
import plistlib
import re
import shlex
import sys
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Protocol

from toldonce.errors import Unavailable
from toldonce.home import Home, write_whole
from toldonce.system.programs import command_of, run

HOUR, MINUTE = 3, 17
# A service gets none of the shell's variables, and these say where the model is and which port to take.
_PASSED_VARIABLES = ("TOLDONCE_PORT", "HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME")


@dataclass(frozen=True)
class SystemTask:
    """One of our commands that the system runs."""

    name: str
    description: str
    arguments: tuple[str, ...]
    nightly: bool  # else it runs from login on

    def command(self, home: Home) -> list[str]:
        return [*command_of("toldonce"), "--home", str(home.root), *self.arguments]

    @property
    def environment(self) -> dict[str, str]:
        return {name: os.environ[name] for name in _PASSED_VARIABLES if os.environ.get(name)}


DAEMON = SystemTask("toldonce", "toldonce daemon", ("daemon", "run"), nightly=False)
SLEEP = SystemTask("toldonce-sleep", "toldonce nightly upkeep", ("sleep", "--all", "--quiet", "--wired"), nightly=True)


class TaskManager(Protocol):
    """One of the system's ways to run tasks. Its methods raise `Unavailable`."""

    title: str

    def probe(self) -> None:
        """Raise unless it can be used."""

    def files(self, task: SystemTask, home: Home) -> dict[Path, bytes]:
        """Return the files that must be on the disk before `enable`."""

    def enable(self, task: SystemTask, home: Home, *, changed: bool) -> None: ...

    def disable(self, task: SystemTask) -> bool:
        """Stop running the task. Returns whether it removed an entry that is none of `files`."""


def managers_for(task: SystemTask) -> list[TaskManager]:
    return managers_on(sys.platform, task)


def managers_on(platform: str, task: SystemTask) -> list[TaskManager]:
    """Return the managers that can run the task on a platform, the best first."""
    special: dict[str, list[TaskManager]] = {"darwin": [Launchd()], "win32": [TaskScheduler()]}
    return special.get(platform) or ([Systemd(), Cron()] if task.nightly else [Systemd()])


def usable_manager(task: SystemTask) -> TaskManager:
    causes = []
    for manager in managers_for(task):
        try:
            manager.probe()
            return manager
        except Unavailable as error:
            causes.append(str(error))
    raise Unavailable("; ".join(causes))


def install(manager: TaskManager, task: SystemTask, home: Home) -> None:
    """Enable the task with this manager, and remove it from the others."""
    manager.enable(task, home, changed=write_files(manager, task, home))
    for other in managers_for(task):
        if other.title != manager.title:
            _remove_from(other, task, home)


def write_files(manager: TaskManager, task: SystemTask, home: Home) -> bool:
    """Write the task's files. Returns whether any changed."""
    changed = False
    for path, content in manager.files(task, home).items():
        try:
            if not path.exists() or path.read_bytes() != content:
                home.folder()
                path.parent.mkdir(parents=True, exist_ok=True)
                write_whole(path, content, 0o644)
                changed = True
        except OSError as error:
            raise Unavailable(f"{path} cannot be written: {error.strerror}") from None
    return changed


def remove(task: SystemTask, home: Home) -> bool:
    """Remove the task from every manager. Returns whether any had it."""
    found = [_remove_from(manager, task, home) for manager in managers_for(task)]
    return any(found)


def _remove_from(manager: TaskManager, task: SystemTask, home: Home) -> bool:
    files = [path for path in manager.files(task, home) if path.exists()]
    had_entry = False
    # Without its files it cannot start again, even if its manager cannot be reached now.
    with suppress(Unavailable):
        had_entry = manager.disable(task)
    for path in files:
        path.unlink()
    return had_entry or bool(files)


class Systemd:
    """systemd user units."""

    title = "systemd"

    def probe(self) -> None:
        run("systemctl", "--user", "show-environment")

    def files(self, task: SystemTask, home: Home) -> dict[Path, bytes]:
        head = ["[Unit]", f"Description={task.description}", ""]
        service = [
            *head,
            "[Service]",
            "ExecStart=" + " ".join(_quoted_for_unit(word).replace("$", "$$") for word in _for_unit(task, home)),
            *(f"Environment={_quoted_for_unit(f'{name}={value}')}" for name, value in task.environment.items()),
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
        return {
            _units_folder() / f"{task.name}.{kind}": "\n".join([*lines, ""]).encode() for kind, lines in units.items()
        }

    def enable(self, task: SystemTask, home: Home, *, changed: bool) -> None:
        run("systemctl", "--user", "daemon-reload")
        run("systemctl", "--user", "enable", "--now", _unit(task))

    def disable(self, task: SystemTask) -> bool:
        if (_units_folder() / _unit(task)).exists():
            run("systemctl", "--user", "disable", "--now", _unit(task))
        return False


def _units_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user")


def _unit(task: SystemTask) -> str:
    return f"{task.name}.{'timer' if task.nightly else 'service'}"


def _for_unit(task: SystemTask, home: Home) -> list[str]:
    """Return the task's command. systemd refuses some characters in a program's path, but none in an argument."""
    command = task.command(home)
    is_refused = re.search(r"""['"\\$*?[\x00-\x1f\x7f]""", command[0])
    return ["/bin/sh", "-c", 'exec "$0" "$@"', *command] if is_refused else command


def _quoted_for_unit(word: str) -> str:
    if re.fullmatch(r"[\w/.=-]+", word):
        return word
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%") + '"'


class Cron:
    """A line in the user's crontab, for nightly tasks where there is no systemd."""

    title = "cron"

    def probe(self) -> None:
        _read_crontab()

    def files(self, task: SystemTask, home: Home) -> dict[Path, bytes]:
        return {}

    def enable(self, task: SystemTask, home: Home, *, changed: bool) -> None:
        variables = [f"{name}={shlex.quote(value)}" for name, value in task.environment.items()]
        command = " ".join([*variables, shlex.join(task.command(home))]).replace("%", "\\%")
        if "\n" in command:
            raise Unavailable("a crontab cannot hold a path with a line break")
        table = _read_crontab()
        # The user may have chosen another time.
        if not any(line.endswith(f" {command}") for line in table):
            _write_crontab(
                [*(line for line in table if not _is_our_line(line, task)), f"{MINUTE} {HOUR} * * * {command}"]
            )

    def disable(self, task: SystemTask) -> bool:
        table = _read_crontab()
        others = [line for line in table if not _is_our_line(line, task)]
        if others != table:
            _write_crontab(others)
        return others != table


def _is_our_line(line: str, task: SystemTask) -> bool:
    arguments = " ".join(task.arguments).removesuffix(" --wired")  # 0.1.0 wrote the line without it
    return "toldonce" in line and arguments in line and not line.lstrip().startswith("#")


def _read_crontab() -> list[str]:
    listed = run("crontab", "-l", check=False)
    # A table that could not be read must never be taken for an empty one, and replaced.
    if listed.returncode and listed.stderr.strip() and "no crontab" not in listed.stderr.lower():
        raise Unavailable(f"crontab failed: {listed.stderr.strip()[:300].rstrip('.')}")
    return listed.stdout.removesuffix("\n").split("\n") if listed.stdout else []


def _write_crontab(lines: list[str]) -> None:
    run("crontab", "-", stdin="".join(f"{line}\n" for line in lines))


class Launchd:
    """launchd agents, on macOS."""

    title = "launchd"

    def probe(self) -> None:
        run("launchctl", "print", _launchd_domain())

    def files(self, task: SystemTask, home: Home) -> dict[Path, bytes]:
        agent = {"Label": task.name, "ProgramArguments": task.command(home), "EnvironmentVariables": task.environment}
        nightly = {"StartCalendarInterval": {"Hour": HOUR, "Minute": MINUTE}, "ProcessType": "Background"}
        from_login = {"RunAtLoad": True, "KeepAlive": {"Crashed": True}, "ProcessType": "Interactive"}
        return {_plist_path(task): plistlib.dumps({**agent, **(nightly if task.nightly else from_login)})}

    def enable(self, task: SystemTask, home: Home, *, changed: bool) -> None:
        target = f"{_launchd_domain()}/{task.name}"
        if changed or run("launchctl", "print", target, check=False).returncode:
            self.disable(task)
            run("launchctl", "bootstrap", _launchd_domain(), str(_plist_path(task)))
        elif not task.nightly:
            run("launchctl", "kickstart", target)

    def disable(self, task: SystemTask) -> bool:
        if _plist_path(task).exists():
            run("launchctl", "bootout", f"{_launchd_domain()}/{task.name}", check=False)
        return False


def _launchd_domain() -> str:
    if sys.platform == "win32":
        raise Unavailable("Windows has no launchd")
    return f"gui/{os.getuid()}"


def _plist_path(task: SystemTask) -> Path:
    return Path.home() / "Library/LaunchAgents" / f"{task.name}.plist"


class TaskScheduler:
    """The Task Scheduler of Windows."""

    title = "the Task Scheduler"

    def probe(self) -> None:
        run("schtasks", "/Query")

    def files(self, task: SystemTask, home: Home) -> dict[Path, bytes]:
        """Return a launcher, since a task takes no variables and a console program would flash a window."""
        lines = [
            "import os, subprocess",
            f"environment = os.environ | {task.environment!r}",
            f"subprocess.run({task.command(home)!r}, env=environment, creationflags=subprocess.CREATE_NO_WINDOW)",
        ]
        launcher = _launcher(task, home)
        return {launcher: "\n".join([*lines, ""]).encode(), launcher.with_suffix(".xml"): _task_xml(task, launcher)}

    def enable(self, task: SystemTask, home: Home, *, changed: bool) -> None:
        run("schtasks", "/Create", "/F", "/TN", task.name, "/XML", str(_launcher(task, home).with_suffix(".xml")))
        if not task.nightly:
            run("schtasks", "/Run", "/TN", task.name)

    def disable(self, task: SystemTask) -> bool:
        return not run("schtasks", "/Delete", "/F", "/TN", task.name, check=False).returncode


def _task_xml(task: SystemTask, launcher: Path) -> bytes:
    """Define the task. By its options, schtasks gives a trigger for every user's login, which takes an administrator.

    It would also leave out a missed night, start nothing on battery, and end the daemon after three days.
    """
    user = escape("\\".join(filter(None, map(os.environ.get, ("USERDOMAIN", "USERNAME")))))
    daily = "<ScheduleByDay><DaysInterval>1</DaysInterval></ScheduleByDay>"
    start = f"<StartBoundary>2020-01-01T{HOUR:02}:{MINUTE:02}:00</StartBoundary>"
    nightly = f"<CalendarTrigger>{start}{daily}</CalendarTrigger>"
    return f"""<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>{task.description}</Description></RegistrationInfo>
  <Triggers>{nightly if task.nightly else f"<LogonTrigger><UserId>{user}</UserId></LogonTrigger>"}</Triggers>
  <Principals><Principal id="Author"><LogonType>InteractiveToken</LogonType></Principal></Principals>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>{7 if task.nightly else 4}</Priority>
  </Settings>
  <Actions Context="Author">
    <Exec>
      <Command>{escape(str(Path(sys.executable).with_name("pythonw.exe")))}</Command>
      <Arguments>"{escape(str(launcher))}"</Arguments>
    </Exec>
  </Actions>
</Task>
""".encode("utf-16")


def _launcher(task: SystemTask, home: Home) -> Path:
    return home.root / f"{task.name}.pyw"
