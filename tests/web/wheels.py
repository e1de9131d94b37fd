"""Building and installing the package, apart from this checkout."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]


def build(folder, *, through_sdist=False, path=None):
    """Return a wheel that is built from a fresh copy of the sources. `path` stands in for PATH."""
    source, dist = folder / "source", folder / "dist"
    for name in ("src", "scripts"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("vendor", "__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)

    def run(target, cwd, environment):
        command = [sys.executable, "-m", "hatchling", "build", "--target", target, "--directory", dist]
        subprocess.run(command, cwd=cwd, env=environment, check=True)

    if through_sdist:
        run("sdist", source, os.environ)
        shutil.unpack_archive(next(dist.glob("*.tar.gz")), folder / "unpacked", filter="data")
        source = next((folder / "unpacked").iterdir())
    run("wheel", source, os.environ | ({} if path is None else {"PATH": str(path)}))
    return next(dist.glob("*.whl"))


def install(wheel, folder):
    """Return the folder of its commands. The dependencies are borrowed from the tests' own environment."""
    venv.create(folder, symlinks=True, with_pip=True)
    python = folder / "bin" / "python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", wheel], check=True)
    borrowed = [path for path in sys.path if Path(path).name == "site-packages"]
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text("\n".join(borrowed))
    return folder / "bin"
