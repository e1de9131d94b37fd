"""Telling a plain folder that is one piece of work from one that only holds unrelated ones."""

import os
import re

from toldonce.store.checkout import Checkout, find_checkout, upwards
from toldonce.system.per_call import once_a_call, real_path

# Whatever lies in these, they are nobody's project.
_COLLECTIONS = {"documents", "my documents", "desktop", "downloads", "dropbox", "onedrive", "google drive", "my drive"}
_COLLECTIONS |= {"nextcloud", "com~apple~clouddocs"}
# Directly in the home folder, these hold projects unless they show that they are one.
_WORKSPACES = {"code", "dev", "git", "github", "projects", "repos", "source", "src", "work", "workspace", "tmp"}
_MANIFESTS = (
    *("pyproject.toml", "setup.py", "package.json", "deno.json", "Cargo.toml", "go.mod", "pom.xml", "build.gradle"),
    *("build.gradle.kts", "Gemfile", "composer.json", "mix.exs", "pubspec.yaml", "Package.swift", "CMakeLists.txt"),
    *("Makefile", ".hg", ".svn", ".jj"),
)


def repository_of(path: str) -> Checkout | None:
    """Return the checkout whose project a path belongs to. A home folder under git holds only its dotfiles."""
    checkout = find_checkout(path)
    if checkout and checkout.root == _home():
        is_dotfile = os.path.relpath(real_path(path), checkout.root).startswith(".")
        return checkout if is_dotfile else None
    return checkout


def folders_above(path: str) -> list[str]:
    """Return the folders above a path, nearest first, that lie below the home, the temporary and the root folder."""
    too_wide = {_home(), "/tmp", "/private/tmp", real_path(os.environ.get("TMPDIR") or "/tmp")}
    above = upwards(path)[1:-1] if path not in too_wide else []
    return above[: next((n for n, folder in enumerate(above) if folder in too_wide), len(above))]


def has_manifest(folder: str) -> bool:
    return any(os.path.lexists(os.path.join(folder, name)) for name in _MANIFESTS)


def is_collection(folder: str) -> bool:
    """Return whether it is one of the usual places for unrelated work, such as Documents."""
    parent, name = os.path.split(folder)
    if name.lower() in _COLLECTIONS:
        return True
    if parent != _home():
        return False
    return name in _translated_names() or (name.lower() in _WORKSPACES and not has_manifest(folder))


@once_a_call
def _home() -> str:
    return real_path(os.path.expanduser("~"))


def _translated_names() -> list[str]:
    """Return what a Linux desktop calls Documents and its like, in the user's language."""
    settings = os.environ.get("XDG_CONFIG_HOME") or os.path.join(_home(), ".config")
    try:
        with open(os.path.join(settings, "user-dirs.dirs"), encoding="utf-8", errors="replace") as file:
            return re.findall(r'^XDG_\w+_DIR="\$HOME/([^"/]+)/?"', file.read(), re.MULTILINE)
    except OSError:
        return []
