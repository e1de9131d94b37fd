"""Finding out from git what a command wrote, where its line did not say. A file counts if it changed while that ran."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from toldonce.checks.code import NotChecked
from toldonce.checks.edits import Edit
from toldonce.checks.work import Fact
from toldonce.text.lines import FILE_BYTES, read_text

GIT_SECONDS = 2
MOST_FILES = 300
_NO_COMMIT = "0" * 40
_CLOCK_TICK = 10_000  # a file's time comes from a coarser clock than ours


class Window(NamedTuple):
    """The time in which such a command ran, in microseconds."""

    start: int
    end: int
    by_hand: bool
    commit: str  # the one that was checked out at its start, if any

    @classmethod
    def of(cls, fact: Fact) -> Self:
        start, by_hand, commit = fact.subject.split(" ")
        return cls(int(start), fact.at, by_hand == "hand", commit)

    def covers(self, at: int) -> bool:
        return self.start - _CLOCK_TICK <= at <= self.end

    @property
    def subject(self) -> str:
        return f"{self.start} {'hand' if self.by_hand else 'tool'} {self.commit}"


def edits_made(root: str, windows: Sequence[Window], head: str | None) -> list[tuple[Window, Edit]]:
    """Return the changes of files that git does not ignore, oldest first. Raises `NotChecked`."""
    deadline = time.monotonic() + GIT_SECONDS
    windows = sorted(windows)
    status = run_git(root, deadline, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
    paths = {record[3:] for record in status.split(b"\0") if record}
    if head and (first := windows[0].commit) != head:
        since = ("diff", "--no-renames", first, head) if first else ("ls-tree", "-r", head)
        paths.update(filter(None, run_git(root, deadline, since[0], "--name-only", "-z", *since[1:]).split(b"\0")))
    changed = []
    for path in sorted(map(os.fsdecode, paths)):
        at = changed_at(os.path.join(root, path))
        window = next((each for each in reversed(windows) if each.covers(at)), None)
        if window and "\n" not in path and not os.path.isdir(os.path.join(root, path)):
            changed.append((window, path))
    changed = sorted(changed)[:MOST_FILES]
    edits = []
    for (window, path), old in zip(changed, _old_texts(root, deadline, changed), strict=True):
        whole = os.path.join(root, path)
        deletes, new = not os.path.lexists(whole), read_text(whole)
        facts = {"is_new": old is None, "deletes": deletes, "by_hand": window.by_hand, "is_late": True}
        if (deletes and old is None) or (new is not None and old == new):
            continue
        edit = Edit.between(whole, old or "", new or "", **facts)
        is_text = deletes or (new is not None and "\0" not in new)
        edits.append((window, edit if is_text else replace(edit, added=(), removed=(), before=None, after=None)))
    return edits


def changed_at(path: str) -> int:
    """Return when a file was last written or moved. Of a deleted one, its folder tells."""
    while not os.path.lexists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    status = os.lstat(path)
    return max(status.st_mtime_ns, status.st_ctime_ns) // 1000


def _old_texts(root: str, deadline: float, changed: Sequence[tuple[Window, str]]) -> Iterator[str | None]:
    """Yield each file's text at its window's commit: None if it was not there, and empty if it is too large."""
    if not changed:
        return
    names = [os.fsencode(f"{window.commit or _NO_COMMIT}:{path}") for window, path in changed]
    sizes = run_git(root, deadline, "cat-file", "--batch-check=%(objectsize)", given=b"\n".join(names)).splitlines()
    wanted = [name for name, size in zip(names, sizes, strict=True) if size.isdigit() and int(size) <= FILE_BYTES]
    texts, start = run_git(root, deadline, "cat-file", "--batch=", given=b"\n".join(wanted)) if wanted else b"", 0
    for size in sizes:
        if size.isdigit() and int(size) <= FILE_BYTES:
            yield texts[start + 1 : start + 1 + int(size)].decode("utf-8-sig", "replace").replace("\r\n", "\n")
            start += int(size) + 2
        else:
            yield "" if size.isdigit() else None


def run_git(root: str, deadline: float, *arguments: str, given: bytes = b"") -> bytes:
    import subprocess

    # It must neither take the index's lock from the agent's own git, nor fetch what a partial clone lacks.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
    try:
        return subprocess.run(
            ["git", "-C", root, *arguments],
            input=given,
            env=environment,
            capture_output=True,
            check=True,
            timeout=deadline - time.monotonic(),
        ).stdout
    except subprocess.TimeoutExpired:
        raise NotChecked(f"git took more than {GIT_SECONDS} s to list the changes") from None
    except (OSError, subprocess.CalledProcessError):
        raise NotChecked("git could not list the changes") from None
