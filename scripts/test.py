"""Run the tests from a fresh clone: make `.venv`, install into it, and pass any arguments on to pytest."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

if not PYTHON.with_name("pip.exe" if os.name == "nt" else "pip").exists():
    venv.create(ROOT / ".venv", with_pip=True, symlinks=os.name != "nt")
subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "--editable", ".[dev]"], cwd=ROOT, check=True)
# The slow tests lie side by side, so an idle process takes some over.
PARALLEL = ["--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal"]
sys.exit(subprocess.run([PYTHON, "-m", "pytest", *PARALLEL, *sys.argv[1:]], cwd=ROOT).returncode)
