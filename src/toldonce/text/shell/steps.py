"""A shell line as the steps that it would take: what each runs and where, and what it writes and prints."""

import os
from collections.abc import Container, Sequence
from typing import NamedTuple

from toldonce.text.shell.arguments import Call, call_of, look_only
from toldonce.text.shell.commands import UNREAD, Command, Word
from toldonce.text.shell.cues import matching_cue
from toldonce.text.shell.effects import Unread, switched_to, unread_of
from toldonce.text.shell.files import LineFiles, Write, printed_operands
from toldonce.text.shell.places import FileListing, Place, repository_of
from toldonce.text.shell.running import Invocation, runs_of

__all__ = ["Step", "Write", "read_line"]

_MESSAGE_OPTIONS = {"git": ("--file",), "gh": ("--body-file", "--notes-file", "--input")}
_MOST_MESSAGE_FILES = 4


class Step(NamedTuple):
    """One simple command."""

    forms: tuple[Command, ...]  # as typed, then what each wrapper or runner runs
    text: str  # as typed, with its heredoc; then the text that it gets by a pipe, a variable or a message file
    folder: str | None  # absolute; None if it cannot be told
    branch: str | None  # that which this line has switched the folder's repository to; `HEAD` if it has no name here
    writes: tuple[Write, ...]
    reads: tuple[str, ...]  # absolute paths of the files that it prints
    # What it may write besides. by_hand: an edit whose files or text cannot be read from the line. tool: whatever a
    # program generates. others: it brings others' changes, as a merge does.
    unread: Unread
    can_fail_line: bool  # False before a pipe, `;` or `||`, and in the background
    respelled: tuple[Command, ...] = ()  # the forms again, with their paths from the root, and absolute

    def matching_cue(
        self, cues: Sequence[str], *, not_behind: Container[str] = (), is_required: bool = False
    ) -> str | None:
        """Return the first cue that it matches, but not behind these runners.

        For a command that must run, pass `is_required`: a form that only checks, as `cargo fmt --check`, then counts.
        """
        return matching_cue(cues, self.forms + self.respelled, not_behind=not_behind, is_required=is_required)


def read_line(line: str, folder: str, *, is_powershell: bool = False) -> tuple[Step, ...]:
    """Return the line's steps in the order in which they run."""
    start = os.path.normpath(folder) if os.path.isabs(folder) else None
    runs = runs_of(line, start, "powershell" if is_powershell else "bash", os.path.expanduser("~"))
    files, listing = LineFiles(), FileListing()
    branches: dict[str, str] = {}  # by the root of the repository
    roots = {each: repository_of(each) or start for each in {run.place.folder for run in runs} if each}
    return tuple(
        _step(run, files, listing, branches)._replace(respelled=_respelled(run, roots.get(run.place.folder or "")))
        for run in runs
    )


def _respelled(run: Invocation, root: str | None) -> tuple[Command, ...]:
    """Return the forms in which a cue may name the same files: `cat ../.env` as `cat .env` and `cat /repo/.env`."""
    if not root or run.is_elsewhere or run.forms[-1].program == UNREAD:
        return ()
    spellings = (
        form._replace(arguments=tuple(_from(start, word, run.place) for word in form.arguments))
        for start in (os.path.join(root, ""), "")
        for form in run.forms
    )
    return tuple(form for form in dict.fromkeys(spellings) if form not in run.forms)


def _from(start: str, word: Word, place: Place) -> Word:
    """Return a word that looks like a path as its absolute path, without that start."""
    is_path = not word.text.startswith("-") and any(sign in word.text for sign in "./\\")
    if not (is_path and (path := place.path(word)) and (path + os.sep).startswith(start)):
        return word
    return word._replace(text=path[len(start) :].replace(os.sep, "/") or ".")


def _step(run: Invocation, files: LineFiles, listing: FileListing, branches: dict[str, str]) -> Step:
    command, folder = run.forms[-1], run.place.folder
    if command.program == UNREAD:
        return Step(run.forms, run.text, folder, _branch(folder, branches), (), (), "by_hand", False)
    call, missed = call_of(command), files.disk.missed
    text = "\n".join([run.text, *filter(None, map(files.text_of, _message_files(call, run)))])
    branch = _branch(folder, branches)
    writes: list[Write] = []
    reads: list[str] = []
    unread: Unread
    if run.only_passes_on or look_only(call):
        unread = "none"
    elif run.is_elsewhere or command.via in ("guess", "script"):
        unread = "tool"  # its paths are not ours, or its name only resembles a program's
    else:
        unread = unread_of(call, run.piped is not None)
        writes += files.written(call, run)
        if run.is_shown:
            reads = [path for word in printed_operands(call) for path in listing.paths(word, run.place)]
        if (switch := switched_to(call, run.place)) and switch[0]:
            is_new = call.path == "git worktree add"
            branches[switch[0] if is_new else _root(switch[0], branches) or switch[0]] = switch[1]
    if not run.is_elsewhere or any(form.via == "container" for form in run.forms):
        writes += files.redirected(run)
    if files.disk.missed > missed:
        unread = "by_hand"
    return Step(run.forms, text, folder, branch, tuple(writes), tuple(dict.fromkeys(reads)), unread, run.can_fail_line)


def _message_files(call: Call, run: Invocation) -> list[str]:
    if call.tool not in _MESSAGE_OPTIONS or call.path == "git config":
        return []
    fields = [word._replace(text=word.text.partition("=@")[2]) for word in call.values("--field")]
    named = [run.place.path(word) for word in (*call.values(*_MESSAGE_OPTIONS[call.tool]), *fields) if word.text != "-"]
    return [*filter(None, named), *run.quoted_files][:_MOST_MESSAGE_FILES]


def _branch(folder: str | None, branches: dict[str, str]) -> str | None:
    return branches.get(_root(folder, branches) or "") if folder and branches else None


def _root(folder: str, branches: dict[str, str]) -> str | None:
    """Return the root of the folder's repository, which may be a worktree that this line has yet to make."""
    roots = [root for root in branches if (folder + os.sep).startswith(root + os.sep)]
    return max([*roots, repository_of(folder) or ""], key=len) or None
