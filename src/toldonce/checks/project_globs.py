"""A new check's globs, held against the project's folder."""

import os
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import Any

from toldonce.model.checks import VERBS
from toldonce.text.globs import alternatives, matching_glob

_MOST_ENTRIES = 3000  # past these, a glob has the benefit of the doubt
_MOST_GLOBS = 10
_NOT_ENTERED = (".git", "node_modules", ".venv", "__pycache__")


def from_root(check: Mapping[str, Any], root: str) -> dict[str, Any]:
    """Return the check with each absolute path inside the project written from its root."""
    keys = ("in", "not_in", *(verb for verb in VERBS if VERBS[verb].value == "globs"))
    return {key: [_from_root(glob, root) for glob in value] if key in keys else value for key, value in check.items()}


def unmatched(checks: Sequence[Mapping[str, Any]], root: str) -> list[str]:
    """Return a line for each glob that should name something that exists, and does not."""
    keys = ("never_edit", "must_read", "must_change", "in")
    globs = [glob for check in checks if "never_create" not in check for key in keys for glob in check.get(key, ())]
    globs = [glob for glob in dict.fromkeys(globs) if not glob.startswith("!")][:_MOST_GLOBS]
    return [
        f"`{glob}` matches no file or folder of this project yet.{_nearest(glob, root)}"
        for glob in globs
        if not any(_may_match(choice, root) for choice in alternatives(glob))
    ]


def _from_root(glob: str, root: str) -> str:
    sign, path = "!" if glob.startswith("!") else "", os.path.expanduser(glob.removeprefix("!"))
    if not os.path.isabs(path):
        return glob
    for whole, folder in ((path, root), (os.path.realpath(path), os.path.realpath(root))):
        if (whole + os.sep).startswith(folder + os.sep):
            rest = whole[len(folder) :].replace(os.sep, "/").strip("/")
            # In a project at /app, `/app/models/` may be written from the root already.
            if os.path.exists(os.path.join(root, root.lstrip("/"))) and not os.path.exists(path):
                return glob
            anchor = "" if "/" in rest else "/"  # a name alone would match in any folder
            return sign + (anchor + rest + "/" * path.endswith(("/", os.sep)) if rest else "**")
    return glob


def _may_match(glob: str, root: str) -> bool:
    if os.path.lexists(os.path.join(root, glob.strip("/"))):
        return True
    start = _plain_start(glob) if "/" in glob.rstrip("/") else []
    paths = list(islice(_paths(root, "/".join(start)), _MOST_ENTRIES))
    return len(paths) == _MOST_ENTRIES or any(matching_glob([glob], path) for path in paths)


def _plain_start(glob: str) -> list[str]:
    """Return the names before the first that has a wildcard."""
    names = glob.removeprefix("./").strip("/").split("/")
    return names[: next((at for at, name in enumerate(names) if re.search(r"[*?[{\\]", name)), None)]


def _paths(root: str, start: str) -> Iterator[str]:
    pending = deque([start])
    while pending:
        folder = pending.popleft()
        for entry in _entries(os.path.join(root, folder)):
            yield (path := f"{folder}/{entry.name}".lstrip("/"))
            if entry.name not in _NOT_ENTERED and entry.is_dir(follow_symlinks=False):
                pending.append(path)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(islice(listing, _MOST_ENTRIES))
    except (OSError, ValueError):
        return []


def _nearest(glob: str, root: str) -> str:
    found: list[str] = []
    for name in _plain_start(glob):
        names = {entry.name.lower(): entry.name for entry in _entries(os.path.join(root, *found))}
        if not (close := get_close_matches(name.lower(), names, 1, 0.7)):
            break
        found.append(names[close[0]])
    slash = "/" if os.path.isdir(os.path.join(root, *found)) else ""
    return f" The nearest is `{'/'.join(found)}{slash}`." if found else ""
