"""Building and installing the package with uv, outside the checkout."""

import os
import shutil
import subprocess
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).resolve().parents[2]
UV = find_uv_bin()
# Asked before a test gets its scratch HOME, so that no test downloads what another has.
_CACHE = subprocess.run([UV, "cache", "dir"], capture_output=True, encoding="utf-8", check=True).stdout.strip()


def uv_variables():
    return os.environ | {"UV_CACHE_DIR": _CACHE, "UV_PYTHON_DOWNLOADS": "never"}


def uv(*arguments, **variables):
    command = [UV, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=uv_variables() | variables)
    assert done.returncode == 0, done.stderr


def copy_sources(folder):
    for name in ("src", "scripts"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder
