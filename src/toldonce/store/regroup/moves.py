"""Knowing a plain folder again after a move, which has no remote or commit to tell by."""

import os
from contextlib import suppress
from typing import NamedTuple

from toldonce.store.sqlite.database import Database
from toldonce.system.births import birth_of
from toldonce.text.display import encodable


class Past(NamedTuple):
    """What is known of a folder from the times when something was written in it, or at its path."""

    project: str | None = None  # that it had
    paths: tuple[str, ...] = ()  # at which it had that
    strangers: tuple[str, ...] = ()  # the projects of other folders that were at its path


def past_of(db: Database, folder: str) -> Past:
    if not (db.value("SELECT 1 FROM folders LIMIT 1") and (birth := birth_of(folder))):
        return Past()
    sql = "SELECT project, path, born, inode, home_born FROM folders WHERE path = ? OR born = ? ORDER BY rowid DESC"
    rows = db.rows(sql, encodable(folder), birth.time)
    same = [(project, path) for project, path, born, inode, _ in rows if (born, inode) == birth]
    # Some disks number their inodes anew at each mount. On a new machine every folder is new, the home folder too.
    strangers = tuple(row[0] for row in rows if row[2] != birth.time and row[4] == _home_born())
    return Past(same[0][0] if same else None, tuple(path for _, path in same), strangers)


def is_noted(db: Database, folder: str) -> bool:
    return birth_of(folder) is None or encodable(folder) in past_of(db, folder).paths


def note(db: Database, project: str, folder: str) -> None:
    with suppress(OSError):
        # In a container, a folder of the image is made anew at its first change. So that change comes first.
        status = os.stat(folder)
        os.utime(folder, ns=(status.st_atime_ns, status.st_mtime_ns))
    if birth := birth_of(folder):
        row = (project, encodable(folder), *birth, _home_born())
        db.run("INSERT OR REPLACE INTO folders VALUES (?, ?, ?, ?, ?)", *row)


def _home_born() -> int:
    birth = birth_of(os.path.expanduser("~"))
    return birth.time if birth else 0
