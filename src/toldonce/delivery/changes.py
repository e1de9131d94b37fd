"""Which of a session's edits stand. A hook sees an edit made, and only git can tell that it was taken back."""

import os
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from toldonce.checks.code import NotChecked
from toldonce.checks.unread import GIT_SECONDS, changed_at, run_git
from toldonce.delivery.working_state import WorkingState
from toldonce.model import times
from toldonce.model.session import Activity
from toldonce.store.checkout import find_checkout

_MOST_UNSEEN = 20


def checked(state: WorkingState, activity: Sequence[Activity]) -> WorkingState:
    """Return the state without the files that are as they were, and with those that await a commit."""
    edits = [step.detail for step in activity if step.kind == "edit" and step.detail.get("root")]
    deadline = time.monotonic() + GIT_SECONDS
    uncommitted: dict[str, list[str]] = {}
    reverted: set[str] = set()
    for root in dict.fromkeys(edit["root"] for edit in edits):
        own = [edit for edit in edits if edit["root"] == root and edit["path"] in state.files]
        paths = list(dict.fromkeys(edit["path"] for edit in own))
        with suppress(NotChecked):
            uncommitted[root] = _uncommitted(root, paths, deadline)
            clean = [path for path in paths if path not in uncommitted[root]]
            reverted |= set(clean) - _committed(root, clean, own[0]["commit"], state.started, deadline)
    reverted -= {path for paths in uncommitted.values() for path in paths}
    files = {path: lines for path, lines in state.files.items() if path not in reverted}
    replies = {step.detail["root"]: step.at for step in activity if step.kind == "reply" and step.detail.get("root")}
    for root, at in replies.items():
        with suppress(NotChecked):
            if unseen := [path for path in _written_between(root, state.started, at, deadline) if path not in files]:
                uncommitted[root] = [*uncommitted.get(root, ()), *unseen[:_MOST_UNSEEN]]
                files |= {path: [0, 0] for path in unseen[:_MOST_UNSEEN]}
    undone = {name for edit in edits if edit["path"] in reverted for name in edit["symbols"]}
    symbols = [name for name in state.symbols if name not in undone]
    state = replace(state, files=files, symbols=symbols, reverted=sorted(reverted))
    return replace(state, uncommitted=uncommitted, stamp=_stamp(uncommitted))


def standing(states: Sequence[WorkingState]) -> list[str]:
    """Return the files that the parts of one session changed, without those that were taken back before a commit."""
    deadline, found = time.monotonic() + GIT_SECONDS, []
    for index, state in enumerate(states):
        undone = {path for later in states[index + 1 :] for path in later.reverted}
        gone: set[str] = set()
        for root, paths in state.uncommitted.items():
            with suppress(NotChecked):
                waiting = set(_uncommitted(root, paths, deadline)) - undone
                clean = [path for path in paths if path not in waiting]
                until = states[-1].ended if undone.issuperset(clean) else None  # a later commit is of other work
                gone |= set(clean) - _committed(root, clean, None, state.started, deadline, until)
        found += [path for path in state.paths if path not in gone]
    return list(dict.fromkeys(found))


def still_uncommitted(state: WorkingState) -> list[str]:
    """Return the files of a checked state that await a commit now. Git is asked only if something has moved."""
    if state.stamp == _stamp(state.uncommitted):
        return [path for paths in state.uncommitted.values() for path in paths]
    deadline, found = time.monotonic() + GIT_SECONDS, []
    for root, paths in state.uncommitted.items():
        with suppress(NotChecked):
            found += _uncommitted(root, paths, deadline)
    return found


def _uncommitted(root: str, paths: list[str], deadline: float) -> list[str]:
    status = ("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
    listed = {record[3:] for record in _git(root, deadline, status, paths)}
    return [path for path in paths if path in listed]


def _written_between(root: str, start: str, end: str, deadline: float) -> Iterator[str]:
    """Yield the tracked files that await a commit and were written in that time. No hook sees what a script writes.

    A new file is left out: another session may have made its name of private words.
    """
    for record in _git(root, deadline, ("status", "--porcelain", "-z", "-uno", "--no-renames"), ["."]):
        with suppress(OSError):
            at = times.stamp(datetime.fromtimestamp(os.lstat(os.path.join(root, record[3:])).st_mtime, UTC))
            if "M" in record[:2] and "A" not in record[:2] and record.isprintable() and start <= at <= end:
                yield record[3:]


def _committed(
    root: str, paths: list[str], base: str | None, since: str, deadline: float, until: str | None = None
) -> set[str]:
    """Return those that a commit has touched since the work began, on any branch."""
    log = ("log", "--branches", "--ignore-missing", "HEAD", *([f"^{base}"] if base else []), f"--since={since[:19]}Z")
    options = (*([f"--until={until[:19]}Z"] if until else []), "--format=", "--name-only", "-z")
    return {path.strip("\n") for path in _git(root, deadline, (*log, *options), paths)}


def _git(root: str, deadline: float, command: Sequence[str], paths: list[str]) -> list[str]:
    printed = run_git(root, deadline, "--literal-pathspecs", *command, "--", *paths) if paths else b""
    return os.fsdecode(printed).split("\0")


def _stamp(uncommitted: dict[str, list[str]]) -> int:
    """Return a checksum of the files' times and of the commits that are checked out."""
    facts = [
        (
            (checkout := find_checkout(root)) and checkout.commit,
            [changed_at(os.path.join(root, path)) for path in paths],
        )
        for root, paths in sorted(uncommitted.items())
        if paths
    ]
    return zlib.crc32(repr(facts).encode())
