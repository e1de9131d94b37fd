"""Finding our own commands, and running the system's."""

import os
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from pathlib import Path

import toldonce
from toldonce.errors import Unavailable

_SECONDS = 30
_CSIDL_PROFILE = 0x28
_SYSTEM_FOLDERS = ("/bin", "/sbin", "/usr", "/opt", "/nix", "/gnu", "/run", "/snap", "/System")


def command_of(name: str) -> list[str]:
    """Return the command for one of our scripts, by an absolute path that an upgrade leaves in place."""
    script = _script(name)
    # Windows reads no shebang, and elsewhere one cannot hold a space.
    needs_python = script.suffix != ".exe" and (os.name == "nt" or " " in sys.executable)
    return [*([Path(sys.executable).as_posix()] if needs_python else []), script.as_posix()]


def hook_command() -> list[str]:
    """Return the quickest command for the hook. `-E` also keeps a project's PYTHONPATH and PYTHONHOME away from it."""
    packages = Path(toldonce.__file__).parents[1].as_posix()
    return [Path(sys.executable).as_posix(), "-ESP", "-X", f"toldonce={packages}", _script("toldonce-hook").as_posix()]


@cache
def relay_command() -> list[str]:
    """Return what goes before the hook's command to spare it Python's start, or nothing where that cannot run."""
    relay = _script("toldonce-hook").with_name("toldonce-relay")
    with suppress(OSError):
        if sys.platform == "linux" and subprocess.run([relay], capture_output=True).returncode == 0:
            return [relay.as_posix()]
    return []


def _script(name: str) -> Path:
    scripts = [sysconfig.get_path("scripts"), sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))]
    folders = [*scripts, os.path.dirname(os.path.abspath(sys.argv[0])), *os.get_exec_path()]
    files = (Path(folder, name + suffix).absolute() for folder in folders for suffix in (".exe", ""))
    if not (script := next(filter(Path.is_file, files), None)):
        raise Unavailable(f"The command {name} is not installed beside {sys.executable}. Install toldonce again.")
    return script


def system_program(name: str) -> str | None:
    """Return a program's path, or None if it is missing or must not be run.

    The system's services and crontab belong to the account, so they are left alone from any other HOME.
    """
    found = shutil.which(name)
    if found is None or is_own_home():
        return found
    places = (*_SYSTEM_FOLDERS, os.environ.get("SYSTEMROOT") or "/bin")
    return None if any(Path(found).resolve().is_relative_to(place) for place in places) else found


def is_own_home() -> bool:
    if sys.platform == "win32":
        import ctypes

        # Not HOMEDRIVE and HOMEPATH: in a company they often name a network share.
        profile = ctypes.create_unicode_buffer(260)
        ctypes.windll.shell32.SHGetFolderPathW(None, _CSIDL_PROFILE, None, 0, profile)
        own = profile.value
    else:
        import pwd

        try:
            own = pwd.getpwuid(os.getuid()).pw_dir
        except KeyError:
            return False
    return Path(own).resolve() == Path.home().resolve()


def run(name: str, *arguments: str, stdin: str = "", check: bool = True) -> subprocess.CompletedProcess[str]:
    """Run a program. Raises `Unavailable` when it is missing or hangs, and with `check`, when it fails."""
    if not (program := system_program(name)):
        cause = (
            f"HOME is not the account's own, so {name} is left alone" if shutil.which(name) else f"{name} is missing"
        )
        raise Unavailable(cause)
    try:
        done = subprocess.run(
            [program, *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=_SECONDS,
            env=os.environ | {"LC_ALL": "C"},
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"{name} failed: {error}") from None
    if check and done.returncode:
        raise Unavailable(f"{name} failed: {done.stderr.strip()[:300].rstrip('.') or done.returncode}")
    return done
