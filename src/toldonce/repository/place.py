"""Where a repository's rule files are. Hooks import this, so it reads none of them."""

import os
from stat import S_ISDIR

from toldonce.text.display import slug

FOLDER = ".toldonce"
MOST_RULE_FILES = 500
MOST_RULE_BYTES = 50_000  # of one file


def is_rule_name(name: str) -> bool:
    return name.lower().endswith(".md") and name.lower() != "readme.md" and not name.startswith((".", "#"))


def name_of(path: str) -> str:
    return slug(path.rpartition("/")[2].rpartition(".")[0])


def listed(root: str, home: str) -> list[os.DirEntry[str]] | None:
    """Return what the folder holds, by name. None if there is no such folder, or it is a link or a home."""
    folder = os.path.join(root, FOLDER)
    try:
        if not S_ISDIR(os.lstat(folder).st_mode) or is_a_home(folder, home):
            return None
        with os.scandir(folder) as found:
            return sorted(found, key=lambda item: item.name)
    except (OSError, ValueError):
        return None


def is_a_home(folder: str, home: str) -> bool:
    """Return whether it is this home or the default one, as where a person keeps their dotfiles in git."""
    return os.path.realpath(folder) in (os.path.realpath(home), os.path.realpath(os.path.expanduser(f"~/{FOLDER}")))
