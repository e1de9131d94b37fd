"""A user with a scratch HOME, who reaches toldonce only through its public surface."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2
from huggingface_hub.constants import HF_HUB_CACHE

from toldonce import Memory

INSTALLED = Path(sys.executable).parent
# Only these are on the PATH, so the machine's own agents, browser and schedulers are out of reach.
SYSTEM_PROGRAMS = ("bash", "cat", "curl", "git", "jq", "sh")
# With these fixed, every user's repository has the same root commit, by which toldonce knows a clone.
COMMITTER = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in {"NAME": "test", "EMAIL": "test@example.invalid", "DATE": "2026-01-01T00:00:00Z"}.items()
}


class User:
    """`root` is their HOME, `home` their memory, and `folder` their clone of the project `shop`."""

    def __init__(self, root):
        self.root = Path(root).resolve()
        self.home, self.folder, self.programs = self.root / ".toldonce", self.root / "shop", self.root / "programs"
        self.environment = COMMITTER | {
            "HOME": str(self.root),
            "PATH": str(self.programs),
            "HF_HUB_CACHE": HF_HUB_CACHE,
            "HF_HUB_OFFLINE": "1",
            "GIT_CONFIG_NOSYSTEM": "1",
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
            "TOLDONCE_PORT": "0",
        }
        self.programs.mkdir(parents=True)
        for program in (INSTALLED / "toldonce", INSTALLED / "toldonce-hook", *map(shutil.which, SYSTEM_PROGRAMS)):
            if program:
                (self.programs / Path(program).name).symlink_to(program)
        self.folder.mkdir()
        self.run("git", "init", "-q", "-b", "main", "--object-format=sha1")
        self.run("git", "commit", "-q", "--allow-empty", "-m", "Start")

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        """Stop the daemon, and fail on a logged fault: a hook or a job that crashes is otherwise silent."""
        self.stop_daemon()
        log = self.home / "daemon.log"
        faults = log.read_text() if log.exists() else ""
        assert failure or not faults, faults

    def run(self, *command, expect=0, stdin=""):
        done = subprocess.run(
            list(map(str, command)),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=self.folder,
            env=self.environment,
        )
        assert done.returncode == expect, f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    def toldonce(self, *arguments, **options):
        """Run a command with `--json`, and return its result."""
        return json.loads(self.run("toldonce", *arguments, "--json", **options).stdout)

    def memory(self):
        return Memory(home=self.home, project=self.folder)

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        return file

    def commit(self, message):
        self.run("git", "add", "--all")
        self.run("git", "commit", "-q", "-m", message)

    def stand_in(self, program, script=""):
        """Put a shell script on the PATH in place of one of the system's programs."""
        self.write(self.programs / program, f"#!/bin/sh\n{script}\n").chmod(0o755)

    def start_daemon(self):
        """Start the daemon, and return its URL."""
        self.run("toldonce", "daemon", "start")
        return self.toldonce("status")["daemon"]["url"]

    def stop_daemon(self):
        if (self.home / "run").exists():
            self.run("toldonce", "daemon", "stop")

    @contextmanager
    def serving(self, *command):
        """Run a server's command, and yield the URL that it prints."""
        options = {"cwd": self.folder, "env": self.environment, "text": True}
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, **options) as server:
            try:
                address = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())
                assert address, f"{command} printed no address"
                yield address[0]
            finally:
                server.terminate()


def request(method, url, token=None, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx2.request(
        method, url, headers=headers | options.pop("headers", {}), trust_env=False, timeout=120, **options
    )


def files_under(folder):
    return sorted(Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
