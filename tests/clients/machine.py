"""A user's machine for `setup` to work on."""

import json
import os
import shutil
import sys
from pathlib import Path

FOLDERS = (".claude", ".codex", ".gemini", ".cursor", ".config/opencode", ".config/Claude", ".codeium/windsurf")


def install_clients(*folders):
    for folder in folders or FOLDERS:
        (Path.home() / folder).mkdir(parents=True, exist_ok=True)


def put(name, content):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def settings(name):
    return json.loads((Path.home() / name).read_bytes())


def snapshot(folder=None):
    """Return every file and folder, apart from the memory's own."""
    paths = [path for path in (folder or Path.home()).rglob("*") if not {".toldonce", ".git"} & set(path.parts)]
    return {path: path.read_bytes() if path.is_file() else None for path in paths}


def fake_program(name, script=""):
    """Put a program on the PATH. Returns a function that lists the arguments of each of its runs."""
    program = Path(os.environ["PATH"].split(os.pathsep)[0], name)
    log = program.with_suffix(".log")
    log.write_text("")
    program.write_text(f'#!/bin/sh\nPATH={os.defpath}\necho "$@" >> "{log}"\n{script}\n')
    program.chmod(0o755)
    return lambda: log.read_text().splitlines()


def bare_path(folder):
    """Return a PATH with our commands and git, and none of this machine's agents or schedulers."""
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    for name in ("toldonce", "toldonce-hook"):
        (folder / name).symlink_to(Path(sys.executable).with_name(name))
    return str(folder)
