"""Gets the Python package for the plugin, from the checkout that this file lies in: `bootstrap.py MODE CLIENT`.

It runs on any Python from 3.8 on, with the standard library alone. `clients/config/plugins.py` lists what it keeps.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

ROOT = Path(__file__).absolute().parents[1]
DATA = Path.home() / ".local/share/toldonce"
LINK = Path.home() / ".local/bin/toldonce"
FORMAT = 1
_ENVIRONMENT = DATA / "env"
_DRAFT = DATA / "new"  # as long a name as the other, since it is replaced inside programs
_PYTHON = "Scripts/python.exe" if os.name == "nt" else "bin/python"
_SOURCES = ("pyproject.toml", "README.md", "LICENSE", "scripts", "src")
_NO_SOURCES = ("__pycache__", "vendor", "node_modules")
# Where a client that was started from the desktop does not look.
_FOLDERS = (str(LINK.parent), "/opt/homebrew/bin", "/usr/local/bin")
_PYTHONS = ("python3.14", "python3.13", "python3.12", "python3.11", "python3", "python")
# A project's settings, which would send the packages elsewhere or mix its own in.
_NOT_PASSED_ON = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "PIP_TARGET", "PIP_PREFIX", "PIP_USER", "PIP_CONSTRAINT")
_OFFLINE = r"(?i)NewConnectionError|ProxyError|connect(ion)? (error|refused|timed out)|dns error|Failed to fetch"
# Only our own modules, for the first hook's sake. All of the libraries' would take longer than installing them.
_COMPILE = "import compileall, toldonce; compileall.compile_dir(toldonce.__path__[0], quiet=1)"
_STEP_SECONDS = 1800
_ADOPTING_SECONDS = 2
_POLL_SECONDS = 0.1
_NOT_SAVED = "Something that your agent was to remember during the installation was not saved. Tell it again."


class Failure(Exception):
    """Why it could not be installed, for the person."""


def start(client: str) -> str | None:
    """Begin an installation if one is due, without waiting for it. Return a line for the person."""
    (DATA / "homes").mkdir(parents=True, exist_ok=True)
    write(f"homes/{client}", os.environ.get("TOLDONCE_HOME") or "~/.toldonce")
    for mark in DATA.glob("kept-*"):
        with open(mark, "ab") as file:
            is_lost = take(file)  # its server has died, as at a restart
        if is_lost:
            settle(mark, is_saved=False)
    state, was_ready = read_state(), is_ready()
    if not is_due(state):
        return None
    if state.get("problem"):
        (DATA / "news").unlink(missing_ok=True)
    spawn_installer(client)
    if state.get("problem"):
        return f"{state['problem']} Trying again in the background."
    if was_ready:
        return None
    if other_installations():  # it takes a moment to use one, and then this session has its briefing
        deadline = time.monotonic() + _ADOPTING_SECONDS
        while not is_ready() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
    return None if is_ready() else "Installing in the background. Memory is off until that is done, in a minute or so."


def spawn_installer(client: str) -> None:
    DATA.mkdir(parents=True, exist_ok=True)
    subprocess.Popen(
        [sys.executable, "-I", "-S", str(ROOT / "plugin/bootstrap.py"), "install", client],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=DATA,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    (DATA / "lock").touch()  # `run` takes it for the sign that a start has been seen


def wait_until_installed() -> str | None:
    """Wait for the installer, or take its place if there is none. Return why memory is still off, if it is."""
    try:
        DATA.mkdir(parents=True, exist_ok=True)
        while not (is_ready() or install()):
            time.sleep(_POLL_SECONDS)
    except OSError as error:
        return f"Memory is off, as it could not be installed: {error}."
    return None if is_ready() else str(read_state().get("problem"))


def settle(mark: Path, *, is_saved: bool) -> None:
    """End a call that was kept. The line for the person has none of its words, which nothing has redacted."""
    if not is_saved:
        write("unsaved", f"{_NOT_SAVED}\n")
    mark.unlink(missing_ok=True)


def is_ready() -> bool:
    try:
        return (DATA / "hook").exists() and all(map(os.path.exists, (DATA / "python").read_text("utf-8").splitlines()))
    except OSError:
        return False


def is_due(state: dict[str, Any]) -> bool:
    return bool(not is_ready() or state.get("problem") or is_update(state))


def is_update(state: dict[str, Any]) -> bool:
    """Each checkout is installed once at most, so that two clients with different ones do not take turns."""
    return version() >= state.get("version", []) and digest() not in state.get("digests", [])


def install() -> bool:
    """Install if that is due. Return False if another process is at it."""
    with open(DATA / "lock", "ab") as lock:
        if not take(lock):
            return False
        if not is_due(state := read_state()):
            return True
        was_ready, told = is_ready(), state.get("problem")
        (DATA / "install.log").write_bytes(b"")
        try:
            problem = Installer(state, lock).run()
        except (Failure, OSError) as error:
            failed = "The update failed" if is_ready() else "Memory is off, as it could not be installed"
            problem = f"{failed}: {error}. See {DATA / 'install.log'}."
        write_state(state, problem=problem)
        if not problem:
            news = "The plugin is up to date." if was_ready else ready_line()
        elif problem != told:  # or else the session's start has said it
            news = f"{problem} The next session tries again."
        else:
            return True
        write("news", json.dumps(news)[1:-1] + "\n")
        return True


def ready_line() -> str:
    if programs("toldonce", os.get_exec_path()):
        return "Memory is ready. In a terminal, `toldonce status` shows what it holds."
    return (
        f"Memory is ready. In a terminal, `{shlex.quote(str(LINK))} status` shows what it holds. "
        """For plain `toldonce`, add `export PATH="$HOME/.local/bin:$PATH"` to your shell's profile."""
    )


class Installer:
    def __init__(self, state: dict[str, Any], lock: BinaryIO) -> None:
        self._state, self._lock = state, lock

    def run(self) -> str | None:
        """Use an installation that is fit, or else make one. Return what is still wrong with it, if anything."""
        state, wanted = self._state, max(version(), self._state.get("version", []))
        others = (command for command in other_installations() if self._is_fit(command, wanted))
        own = command_in(_ENVIRONMENT)
        if not (command := next(others, None)):
            if is_update(state) or not self._is_fit(own, wanted):
                self._build(own)
                if version() < wanted:  # a newer checkout's environment was lost, and is due again
                    wanted, state["digests"] = version(), []
            command = own
        done = self._run(*command, "plugin", "attach")
        if done.returncode or not is_ready():
            raise Failure(cause(done.stdout))
        digests = {*state.get("digests", []), digest()}
        write_state(state, version=wanted, digests=sorted(digests))
        if command is own and os.name != "nt" and not os.path.lexists(LINK):
            with suppress(OSError):
                LINK.parent.mkdir(parents=True, exist_ok=True)
                LINK.symlink_to(DATA / "toldonce")
        warning = re.search(r"(?m)^Warning: (.*)", done.stdout)
        return warning and f"Memory is on, with search on words alone. {warning[1]}"

    def _is_fit(self, command: list[str], wanted: list[int]) -> bool:
        """Releases from before the plugin lack its command."""
        done = self._run(*command, "--version")
        is_new = not done.returncode and numbers(done.stdout) >= wanted
        return is_new and not self._run(*command, "plugin", "attach", "--help").returncode

    def _build(self, own: list[str]) -> None:
        """Make the new environment beside the one that serves. It then takes that one's path, which `setup` wires."""
        source = DATA / "source"  # a build writes into its folder, and the client may replace its own meanwhile
        old = DATA / "old"
        remove(source, _DRAFT, old)
        for path in sources():
            (source / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / path, source / path)
        try:
            if is_sound := self._is_fit(own, []):
                shutil.copytree(_ENVIRONMENT, _DRAFT, symlinks=True)
            elif ours_is_attached():
                (DATA / "hook").unlink(missing_ok=True)
            self._fill(source, is_new=not is_sound)
            if why := self._steps([str(_DRAFT / _PYTHON), "-I", "-c", _COMPILE], [*command_in(_DRAFT), "--version"]):
                raise Failure(why)
            point_scripts_at_environment()
            with suppress(FileNotFoundError):
                _ENVIRONMENT.rename(old)
            _DRAFT.rename(_ENVIRONMENT)
        finally:
            remove(source, _DRAFT, old)

    def _fill(self, source: Path, *, is_new: bool) -> None:
        """Pip comes second even where there is uv, which does not read pip's settings for a company's index."""
        why = "it needs Python 3.11 or later, or uv. Install either"
        python = str(_DRAFT / _PYTHON)
        if uv := next(iter(programs("uv")), None):
            make = [uv, "venv", "--no-project", "--clear", "--python", ">=3.11,<3.15", str(_DRAFT)]
            fill = [uv, "pip", "install", "--python", python, "--reinstall-package", "toldonce", str(source)]
            if is_new and self._steps(make):
                why = "it needs Python 3.11 or later, and uv could not fetch one"
            elif not (why := self._steps(fill)):
                return
        pip = [python, "-I", "-m", "pip", "install", "--no-input", "--no-compile", "--prefer-binary", str(source)]
        makers = [[python, "-I", "-m", "ensurepip"]]
        if is_new:
            makers = [[base, "-I", "-m", "venv", "--clear", str(_DRAFT)] for base in self._pythons()]
        for make in makers:
            if not (why := self._steps(make)):
                why = self._steps(pip)
                break
        if why:
            raise Failure(why)

    def _pythons(self) -> list[str]:
        managed = map(str, sorted(Path.home().glob(".pyenv/versions/3.*/bin"), reverse=True))
        folders = [*os.get_exec_path(), *_FOLDERS, *managed]
        found = [*(path for name in _PYTHONS for path in programs(name, folders)), sys.executable]
        check = "import sys; sys.exit(sys.version_info < (3, 11))"
        distinct = {os.path.realpath(path): None for path in found}
        return [python for python in distinct if not self._run(python, "-I", "-S", "-c", check).returncode]

    def _steps(self, *commands: list[str]) -> str:
        """Run the commands in turn, and return why one failed, or nothing."""
        for command in commands:
            if (done := self._run(*command)).returncode:
                return cause(done.stdout)
        return ""

    def _run(self, *command: str) -> subprocess.CompletedProcess[str]:
        try:
            done = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                cwd=DATA,
                env={name: value for name, value in os.environ.items() if name not in _NOT_PASSED_ON},
                timeout=_STEP_SECONDS,
                # A step that outlives this process keeps the lock, so that no second one joins it.
                pass_fds=() if os.name == "nt" else (self._lock.fileno(),),
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            done = subprocess.CompletedProcess(command, 1, str(error))
        with open(DATA / "install.log", "a", encoding="utf-8") as log:
            log.write(f"$ {' '.join(command)}\n{without_passwords(done.stdout)}\n")
        return done


def command_in(environment: Path) -> list[str]:
    return [str(environment / _PYTHON), "-I", "-m", "toldonce"]


def point_scripts_at_environment() -> None:
    """An installer writes the path of its Python into each script."""
    draft, final = (os.fsencode(os.path.join(DATA.name, folder.name, "")) for folder in (_DRAFT, _ENVIRONMENT))
    for script in (_DRAFT / _PYTHON).parent.iterdir():
        if script.is_file() and not script.is_symlink() and draft in (content := script.read_bytes()):
            script.write_bytes(content.replace(draft, final))


def remove(*folders: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def cause(output: str) -> str:
    if re.search(_OFFLINE, output):
        return "the package index cannot be reached"
    if "ensurepip" in output:
        return "this Python cannot make an environment. Install python3-venv, or uv"
    lines = [line.strip() for line in output.splitlines() if line.strip()] or ["a step was cut short"]
    line = next((line for line in lines if line.lower().startswith("error")), lines[-1])
    return without_passwords(line)[:200].rstrip(".")


def without_passwords(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)


def programs(name: str, folders: list[str] | None = None) -> list[str]:
    """Return each program of that name, but for the wrapper in a plugin's own folder."""
    places = [folder for folder in folders or [*os.get_exec_path(), *_FOLDERS] if os.path.isabs(folder)]
    found = (shutil.which(name, path=folder) for folder in places if not Path(folder, "../plugin/run").exists())
    return list(dict.fromkeys(filter(None, found)))


def other_installations() -> list[list[str]]:
    return [[path] for path in programs("toldonce") if DATA.resolve() not in Path(path).resolve().parents]


def ours_is_attached() -> bool:
    return is_ready() and (DATA / "python").read_text("utf-8").startswith(_ENVIRONMENT.as_posix())


def take(lock: BinaryIO) -> bool:
    """The system lets go of it when its holder dies."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def sources() -> list[Path]:
    found = [Path(name) for name in _SOURCES if (ROOT / name).is_file()]
    for name in _SOURCES:
        for folder, below, files in os.walk(ROOT / name):
            below[:] = [each for each in below if each not in _NO_SOURCES]
            found += [Path(folder, file).relative_to(ROOT) for file in files]
    return sorted(found)


def digest() -> str:
    """An update need not change the version. Line endings differ with the way in which a client fetched it."""
    return hashlib.sha256(b"\0".join((ROOT / path).read_bytes().replace(b"\r", b"") for path in sources())).hexdigest()


def version() -> list[int]:
    return numbers((ROOT / "src/toldonce/__init__.py").read_text("utf-8").partition("__version__")[2])


def numbers(text: str) -> list[int]:
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", text)
    return [int(number) for number in found.groups()] if found else []


def read_state() -> dict[str, Any]:
    try:
        return dict(json.loads((DATA / "state.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def write_state(state: dict[str, Any], **changes: Any) -> None:
    state.update(changes, format=FORMAT)
    write("state.json", json.dumps(state))


def write(name: str, text: str) -> None:
    draft = DATA / f".{os.getpid()}.tmp"
    draft.write_bytes(text.encode(errors="surrogateescape"))
    draft.replace(DATA / name)


def main(mode: str, client: str) -> None:
    if mode == "install":
        install()
    elif mode == "mcp":
        sys.dont_write_bytecode = True  # Gemini CLI takes a new file in its folder for a change
        sys.path.append(str(ROOT / "plugin"))
        import early_server

        early_server.serve(client)
    else:
        try:
            line = start(client)
        except OSError as error:
            line = f"Memory is off, as it could not be installed: {error}."
        if line:
            print(json.dumps({"systemMessage": f"toldonce: {line}"}))


if __name__ == "__main__":
    main(*sys.argv[1:])
