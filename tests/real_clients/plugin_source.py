"""This checkout as a git URL on loopback, and what tests of the plugin's bootstrap share."""

import os
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
_LEFT_OUT = shutil.ignore_patterns("__pycache__", "vendor", "node_modules")
_FILES = (
    *(".claude-plugin", ".codex-plugin", ".gitattributes", "bin", "commands", "gemini-extension.json", "hooks"),
    *("LICENSE", "package.json", "plugin", "pyproject.toml", "README.md", "scripts", "src"),
)
# Taken before a test replaces HOME: an installer needs the user's own index, and is quick with their cache.
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
_CONFIG = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
_SETTINGS = {"PIP_CONFIG_FILE": _CONFIG / "pip/pip.conf", "UV_CONFIG_FILE": _CONFIG / "uv/uv.toml"}
INSTALLERS = {
    "PIP_CACHE_DIR": str(_CACHE / "pip"),
    "UV_CACHE_DIR": str(_CACHE / "uv"),
    "npm_config_offline": "true",  # for the star map, which a build can do without
    **{name: str(path) for name, path in _SETTINGS.items() if path.exists()},
    **{name: value for name, value in os.environ.items() if name.startswith(("PIP_", "UV_"))},
}


def copy_checkout(target):
    target.mkdir(parents=True)
    for name in _FILES:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, target / name, ignore=_LEFT_OUT)
        else:
            shutil.copy(ROOT / name, target)
    return target


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def git_url(folder):
    """The URL does not hold our name, which nothing may rely on."""
    checkout = copy_checkout(folder / "fork.git")
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "-qb", "main"], ["add", "-A"], [*identity, "commit", "-qm", "All"]):
        subprocess.run(["git", *command], cwd=checkout, check=True)

    class Git(BaseHTTPRequestHandler):
        def do_GET(self):
            path, _, query = self.path.partition("?")
            request = {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
            request["CONTENT_TYPE"] = self.headers.get("content-type", "")
            request["HTTP_CONTENT_ENCODING"] = self.headers.get("content-encoding", "")
            served = {"GIT_PROJECT_ROOT": str(folder), "GIT_HTTP_EXPORT_ALL": "1", "PATH": os.environ["PATH"]}
            body = self.rfile.read(int(self.headers.get("content-length") or 0))
            done = subprocess.run(["git", "http-backend"], input=body, env=request | served, capture_output=True)
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + done.stdout)

        do_POST = do_GET

    with serving(Git) as url:
        yield f"{url}/fork.git"


def data_folder():
    return Path.home() / ".local/share/toldonce"


def without_toldonce(monkeypatch, folder):
    """Leave the test's own installation off the PATH, but not the uv that may lie beside it."""
    folder.mkdir()
    if uv := shutil.which("uv"):
        (folder / "uv").symlink_to(uv)
    others = [place for place in os.get_exec_path() if not Path(place, "toldonce").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join([str(folder), *others]))
    for name, value in INSTALLERS.items():
        monkeypatch.setenv(name, value)


def installers():
    """The bootstrap's processes for this HOME."""
    found = psutil.process_iter(["cmdline", "cwd"])
    ours = (process for process in found if process.info["cwd"] == str(data_folder()))
    return [process for process in ours if (process.info["cmdline"] or [])[-2:-1] == ["install"]]


def wait_for(condition):
    while not condition():  # the test's own time limit ends it
        time.sleep(0.2)


def installation_ended():
    wait_for(lambda: not installers())
    return (data_folder() / "install.log").read_text()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
