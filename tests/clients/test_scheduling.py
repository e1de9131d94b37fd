import os
import plistlib
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.clients.machine import fake_program
from toldonce.home import Home
from toldonce.system import programs, scheduling
from toldonce.system.scheduling import DAEMON, SLEEP

OTHERS = "MAILTO=me\n# mine\n0 1 * * * backup\n"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the commands choose systemd and cron only on Linux")


@pytest.fixture
def units():
    return Path.home() / ".config/systemd/user"


@pytest.fixture
def crontab(tmp_path):
    table = tmp_path / "table"
    listing = f'cat "{table}" 2>/dev/null || {{ echo "no crontab for you" >&2; exit 1; }}'
    fake_program("crontab", f'if [ "$1" = -l ]; then {listing}; else cat > "{table}"; fi')
    return table


def test_sleep_is_a_systemd_timer_where_there_is_systemd(memory, units, crontab, home):
    calls = fake_program("systemctl")
    assert "through systemd" in memory.call("setup").render()
    assert "--user enable --now toldonce-sleep.timer" in calls()
    assert f"toldonce --home {home} sleep --all --quiet --wired\n" in (units / "toldonce-sleep.service").read_text()
    assert "Persistent=true" in (units / "toldonce-sleep.timer").read_text()
    assert not crontab.exists()
    memory.call("uninstall")
    assert "--user disable --now toldonce-sleep.timer" in calls()
    assert not list(units.iterdir())


def test_else_it_is_one_line_among_the_users_own_in_the_crontab(memory, units, crontab):
    fake_program("systemctl", "echo 'Failed to connect to bus' >&2; exit 1")
    crontab.write_text(OTHERS)
    memory.call("setup")
    moved = crontab.read_text().replace("17 3 ", "0 12 ")
    crontab.write_text(moved)
    memory.call("setup")
    assert crontab.read_text() == moved
    assert moved.startswith(OTHERS)
    assert moved.count("sleep --all --quiet") == 1
    assert not units.exists()
    memory.call("uninstall")
    assert crontab.read_text() == OTHERS


def test_the_scheduled_line_runs_with_no_environment(toldonce, crontab, tmp_path):
    toldonce.home = tmp_path / "100% mine"
    toldonce("remember", "observation", "The sky is blue.")
    toldonce("setup")
    line = crontab.read_text().split(maxsplit=5)[5]
    assert "100\\% mine" in line
    bare = {"HOME": os.environ["HOME"], "PATH": os.environ["PATH"]}
    done = subprocess.run(line.replace("\\%", "%"), shell=True, env=bare, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_crontab_that_cannot_be_read_is_not_replaced(memory):
    calls = fake_program("crontab", "echo 'permission denied' >&2; exit 1")
    assert "permission denied" in memory.call("setup").warnings[0]
    assert calls() == ["-l"]


@pytest.mark.parametrize("options", [{"schedule": False}, {"dry_run": True}, {"project": True}])
def test_nothing_is_scheduled_unasked(memory, crontab, options):
    memory.call("setup", **options)
    assert not crontab.exists()


def test_the_systems_own_programs_are_not_run_from_another_home(monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    assert programs.system_program("true") is None
    monkeypatch.setattr(programs, "is_own_home", lambda: True)
    assert programs.system_program("true")


def test_the_service_is_a_user_unit(toldonce, units, tmp_path):
    toldonce.home = tmp_path / 'a "$b" 5%'
    assert "not enabled: systemctl is missing" in toldonce("service", "install").stdout
    calls = fake_program("systemctl")
    toldonce("service", "install")
    assert calls()[-1] == "--user enable --now toldonce.service"
    assert f'--home "{tmp_path}/a \\"$$b\\" 5%%" daemon run\n' in (units / "toldonce.service").read_text()
    assert "Removed" in toldonce("service", "remove").stdout
    assert "No service" in toldonce("service", "remove").stdout
    assert not list(units.iterdir())


@pytest.mark.parametrize(("task", "key"), [(SLEEP, "StartCalendarInterval"), (DAEMON, "RunAtLoad")])
def test_on_macos_they_are_launchd_agents(monkeypatch, home, task, key):
    monkeypatch.setattr(scheduling, "managers_for", lambda task: scheduling.managers_on("darwin", task))
    calls = fake_program("launchctl")
    manager = scheduling.usable_manager(task)
    assert manager.title == "launchd"
    scheduling.install(manager, task, Home(home))
    (file,) = (Path.home() / "Library/LaunchAgents").iterdir()
    agent = plistlib.loads(file.read_bytes())
    assert agent[key]
    assert agent["ProgramArguments"][1:] == ["--home", str(home), *task.arguments]
    assert calls()[-1] == f"bootstrap gui/{os.getuid()} {file}"
    assert scheduling.remove(task, Home(home))
    assert not file.exists()


def test_on_windows_it_is_a_task_without_a_window(monkeypatch, home):
    monkeypatch.setattr(scheduling, "managers_for", lambda task: scheduling.managers_on("win32", task))
    calls = fake_program("schtasks")
    scheduling.install(scheduling.TaskScheduler(), SLEEP, Home(home))
    launcher = home / "toldonce-sleep.pyw"
    assert calls() == [f"/Create /F /TN toldonce-sleep /XML {home / 'toldonce-sleep.xml'}"]
    task = ElementTree.parse(home / "toldonce-sleep.xml")
    assert task.findtext(".//{*}Command") == str(Path(sys.executable).with_name("pythonw.exe"))
    assert task.findtext(".//{*}Arguments") == f'"{launcher}"'
    assert task.findtext(".//{*}StartBoundary").endswith("T03:17:00")
    compile(launcher.read_text(), launcher, "exec")
    assert scheduling.remove(SLEEP, Home(home))
    assert calls()[-1] == "/Delete /F /TN toldonce-sleep"


def test_on_windows_the_service_starts_at_the_users_own_login_and_so_needs_no_administrator(monkeypatch, home):
    monkeypatch.setenv("USERDOMAIN", "R&D")
    monkeypatch.setenv("USERNAME", "Zoë")
    files = scheduling.TaskScheduler().files(scheduling.DAEMON, Home(home))
    task = ElementTree.fromstring(files[home / "toldonce.xml"])
    assert task.findtext(".//{*}LogonTrigger/{*}UserId") == "R&D\\Zoë"
    assert task.findtext(".//{*}ExecutionTimeLimit") == "PT0S"
