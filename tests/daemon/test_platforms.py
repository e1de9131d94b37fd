"""What a keyring, systemd, a network disk and macOS demand of us."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import psutil
import pytest

from tests.support import UV_RULE, Agent
from toldonce.home import Home
from toldonce.ipc import control
from toldonce.system import scheduling
from toldonce.system.disks import shared_disk

BUS = """<busconfig><type>session</type><listen>unix:dir={}</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""


@contextmanager
def login(folder):
    """Run a bus of a new address with an unlocked gnome-keyring on it, and yield the address."""
    from jeepney.bus_messages import message_bus
    from jeepney.io.blocking import open_dbus_connection

    (folder / "bus.conf").write_text(BUS.format(folder))
    with ExitStack() as stack:

        def run(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, text=True, **options))
            stack.callback(process.terminate)
            return process

        bus = run("dbus-daemon", f"--config-file={folder}/bus.conf", "--print-address", stdout=subprocess.PIPE)
        address = bus.stdout.readline().strip()
        session = os.environ | {"DBUS_SESSION_BUS_ADDRESS": address, "XDG_RUNTIME_DIR": str(folder)}
        run("sleep", "600", env=session)  # any program of the desktop
        options = ("--foreground", "--unlock", "--components=secrets")
        keyring = run("gnome-keyring-daemon", *options, env=session, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        keyring.stdin.write("a password")
        keyring.stdin.close()
        with open_dbus_connection(address) as connection:
            question = message_bus.NameHasOwner("org.freedesktop.secrets")
            assert control.wait_until(lambda: connection.send_and_get_reply(question).body[0], 60)
        yield address


@pytest.mark.skipif(not shutil.which("gnome-keyring-daemon"), reason="needs gnome-keyring")
@pytest.mark.faults("Unavailable")
def test_the_keyring_is_found_after_another_login(toldonce, project, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.SecretService.Keyring")
    toldonce.call("remember", **UV_RULE)
    with login(tmp_path_factory.mktemp("bus")) as first, monkeypatch.context() as patch:
        patch.setenv("DBUS_SESSION_BUS_ADDRESS", first)
        assert "system keyring" in toldonce("encryption", "on").stdout
    assert "keyring cannot be reached" in Agent(toldonce, project).send("SessionStart")
    with login(tmp_path_factory.mktemp("bus")):
        assert "uv-not-pip" in toldonce("list").stdout
        assert Agent(toldonce, project).is_held("pip install x")
        toldonce.stop_daemon()
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", first)  # as in a tmux that outlived its login
        assert "uv-not-pip" in toldonce("list").stdout


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
@pytest.mark.parametrize("name", ["plain", "o'brien", "a$b", "${HOME}", 'a"b', "a\\b", "a b", "100%", "é", "a*[b]"])
@pytest.mark.parametrize("task", [scheduling.DAEMON, scheduling.SLEEP], ids=lambda task: task.name)
def test_systemd_takes_a_program_at_any_path(tmp_path, monkeypatch, name, task):
    program = tmp_path / name / "toldonce"
    program.parent.mkdir()
    program.touch(mode=0o755)
    monkeypatch.setattr(scheduling, "command_of", lambda _: [str(program)])
    home = Home(program.parent / "home")
    scheduling.write_files(scheduling.Systemd(), task, home)
    units = list(scheduling.Systemd().files(task, home))
    variables = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}
    done = subprocess.run(["systemd-analyze", "--user", "verify", *units], capture_output=True, env=variables)
    assert (done.returncode, b"toldonce" in done.stderr) == (0, False), done.stderr


@pytest.mark.parametrize(
    ("kind", "is_shared"), [("nfs4", True), ("cifs", True), ("fuse.sshfs", True), ("smbfs", True), ("ext4", False)]
)
def test_a_home_on_a_network_disk_is_warned_of(tmp_path, monkeypatch, kind, is_shared):
    mounts = [("/", "ext4"), (f"{tmp_path}/home", "autofs"), (f"{tmp_path}/home", kind), (f"{tmp_path}/h", "nfs")]
    table = [SimpleNamespace(mountpoint=place, fstype=fstype, opts="rw") for place, fstype in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: table)
    assert bool(shared_disk(Home(tmp_path / "home/me/.toldonce"))) == is_shared


@pytest.mark.parametrize("place", ["Dropbox", "OneDrive - Contoso", "Library/CloudStorage/Box", "sync/deep"])
def test_a_home_in_a_synced_folder_is_warned_of(toldonce, user_home, home, place):
    (user_home / "sync/.stfolder").mkdir(parents=True)
    (user_home / place / "memory").mkdir(parents=True)
    assert not shared_disk(Home(user_home / "Dropboxes/memory"))
    home.symlink_to(user_home / place / "memory")
    for command in (["status"], ["doctor"], ["setup", "--dry-run", "--no-schedule"]):
        assert "the store can be damaged" in toldonce(*command).stdout


def test_only_the_store_asks_macos_for_a_full_sync(runtime):
    assert runtime.store.db.connection.pragma("fullfsync") == 1
    assert runtime.store.sessions.db.connection.pragma("fullfsync") == 0
