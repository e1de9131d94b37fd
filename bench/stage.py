"""A scratch HOME with a project, and the installed commands to run in it."""

import json
import os
import subprocess
import sys
import time
import uuid
import venv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

BIN = Path(sys.executable).parent


class Stage:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.project = self.folder / "project"
        self.home = self.folder / ".toldonce"
        models = os.environ.get("HF_HUB_CACHE") or str(Path.home() / ".cache/huggingface/hub")
        self.environment = {"HOME": str(self.folder), "PATH": os.environ["PATH"], "HF_HUB_CACHE": models}
        self.environment["TOLDONCE_PORT"] = "0"
        if not self.project.exists():
            self.project.mkdir(parents=True)
            self.run(["git", "init", "-q"])

    def run(self, command: Sequence[object], stdin: str = "", timeout: float | None = None) -> str:
        done = subprocess.run(
            list(map(str, command)),
            input=stdin.encode(),
            capture_output=True,
            cwd=self.project,
            env=self.environment,
            timeout=timeout,
        )
        if done.returncode:
            raise RuntimeError(f"{command} failed: {done.stderr.decode()[-2000:]}")
        return done.stdout.decode()

    def start(self, command: Sequence[object], **options: Any) -> "subprocess.Popen[bytes]":
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
        return subprocess.Popen(list(map(str, command)), cwd=self.project, env=self.environment, **options)

    def toldonce(self, *arguments: object) -> str:
        return self.run([BIN / "toldonce", *arguments])

    def wired_hook(self, programs: Path = BIN) -> list[str]:
        """Run `setup`, and return the line that it wrote for Claude Code, under the shell that Claude Code gives it."""
        self.run([programs / "toldonce", "setup", "--no-schedule", "--client", "claude-code"])
        hooks = json.loads((self.folder / ".claude/settings.json").read_text())["hooks"]
        return ["/bin/sh", "-c", hooks["PreToolUse"][0]["hooks"][0]["command"]]

    def bare_python(self) -> list[str]:
        """Return `python -c pass` in an empty environment. The `.pth` files of ours would slow it, and flatter us."""
        venv.create(self.folder / "bare", symlinks=True, clear=True)
        return [str(self.folder / "bare/bin/python"), "-c", "pass"]

    def seconds(self, command: Sequence[object], stdin: str = "", timeout: float | None = None) -> float:
        started = time.perf_counter()
        self.run(command, stdin, timeout)
        return time.perf_counter() - started

    def write_lines(self, name: str, records: Iterable[object]) -> Path:
        path = self.folder / name
        with path.open("w") as file:
            file.writelines(json.dumps(record) + "\n" for record in records)
        return path

    def payload(self, event: str, session: str | None = None, **fields: object) -> str:
        """As Claude Code sends it; by default in a new session."""
        common = {"session_id": session or str(uuid.uuid4()), "cwd": str(self.project), "hook_event_name": event}
        return json.dumps(common | fields)
