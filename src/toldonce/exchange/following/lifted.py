"""Telling the person of a check that an edit of a followed file has lifted, and not of one that a branch lacks."""

import os
import re
import time
from contextlib import suppress
from typing import NamedTuple

from toldonce.checks.code import NotChecked
from toldonce.checks.unread import GIT_SECONDS, run_git
from toldonce.exchange.following.readings import Readings
from toldonce.exchange.following.stamps import is_in_project
from toldonce.model.entry import Entry
from toldonce.store.changes.weakening import is_checking, loosenings
from toldonce.store.store import Store

# How git's log of HEAD begins a step that brings new work, and does not just go to another branch.
_NEW_WORK = (b"commit", b"merge", b"pull", b"cherry-pick", b"revert", b"am")


class _Moves(NamedTuple):
    added_elsewhere: list[str]
    removed_here: list[str]

    def went_to_a_branch(self, entry: Entry) -> bool:
        """Return whether the rule was never committed here, and left with a commit on another branch."""
        was_added, was_removed = (any(line in entry.text for line in lines) for lines in self)
        return was_added and not was_removed


def checks_in(store: Store, readings: Readings, files: set[str]) -> list[tuple[Entry, str]]:
    """Return the entries with checks that those files had, each with its file. Call it before they are applied."""
    had = {entry: file for file in files for entry in readings.before.rules.get(file, ())}
    return [(entry, had[entry.id]) for entry in store.entries.many(had) if entry.accepted and is_checking(entry)]


def tell_lifted(store: Store, readings: Readings, checking: list[tuple[Entry, str]]) -> None:
    notices, now = store.lifecycle.notices, readings.now
    notices.drop_about_files(now.entries - readings.before.entries)  # they are back
    present = [e for e in store.entries.many(now.entries if checking else ()) if e.accepted and is_checking(e)]
    lifted = [(old, file) for old, file in checking if all(any(loosenings(old, new)) for new in present)]
    if lifted and ((readings.is_same_branch and now.branch) or was_edited(now.root, {file for _, file in lifted})):
        moves = {file: _moves_in(now.root, file) for file in {file for _, file in lifted}}
        for old, file in lifted:
            if moves[file].went_to_a_branch(old):
                continue
            if old.enforce == "block":
                notices.add_about_file(old.id, file, "stands")
            elif now.stamps.get(file) == "":
                notices.add_about_file(old.id, file, "deleted")
            else:
                notices.add_about_file(old.id, file, "off" if is_as_it_was(store, old) else "ended")


def is_as_it_was(store: Store, entry: Entry) -> bool:
    return store.entries.get(entry.id).version_id == entry.version_id


def was_edited(root: str, files: set[str]) -> bool:
    """Return False if the files are just what a checkout of another branch brought. In doubt, the person is told."""
    if not (all(map(is_in_project, files)) and os.path.exists(os.path.join(root, ".git"))):
        return True
    if ask_git(root, "status", "--porcelain", "--ignored", "--", *files) != b"":
        return True
    step = ask_git(root, "reflog", "-1", "--format=%gs")
    return step is None or step.startswith(_NEW_WORK)


def _moves_in(root: str, file: str) -> _Moves:
    """Return the lines that other branches have lately added to a file, and those that this one has removed."""
    if not (is_in_project(file) and os.path.exists(os.path.join(root, ".git"))):
        return _Moves([], [])
    patch = ("-p", "-U0", "--no-color", "--no-ext-diff", "--no-textconv", "--", file)
    log = ("log", "-10", "--format=")
    if not (elsewhere := ask_git(root, *log, "--branches", "--not", "HEAD", *patch)):
        return _Moves([], [])
    committed, pending = ask_git(root, *log, "HEAD", *patch), ask_git(root, "diff-index", "HEAD", *patch)
    if committed is None or pending is None:
        return _Moves([], [])
    return _Moves(_lines_of(elsewhere, "+"), _lines_of(committed + pending, "-"))


def _lines_of(patch: bytes, sign: str) -> list[str]:
    """Return the added or the removed lines without their bullets. A very short one would fit any rule."""
    lines = re.findall(rf"(?m)^[{sign}][ \t]*+(?:(?:[-*+]|\d++[.)]) ++)?+(.{{8,}})", patch.decode(errors="replace"))
    return [line.strip() for line in lines]


def ask_git(root: str, *arguments: str) -> bytes | None:
    """Return None if git fails, or is not done in a moment."""
    with suppress(NotChecked):
        return run_git(root, time.monotonic() + GIT_SECONDS / 4, "--literal-pathspecs", *arguments)
    return None
