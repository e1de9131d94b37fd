"""Reading the patches of Codex's and OpenCode's `apply_patch`, and applying them in memory.

It reads more than those tools accept, and never raises: a patch that they would refuse changes nothing anyway.
"""

import os
from dataclasses import dataclass, field, replace

from toldonce.clients import edits
from toldonce.clients.edits import Target
from toldonce.clients.passages import Lines
from toldonce.model.events import FileTouched
from toldonce.text.lines import FILE_BYTES, lines_of

MOST_FILES = 100
_MOST_HUNKS = 300  # of one file. With more it is judged by the patch's own lines
_ACTIONS = {"*** Add File": "add", "*** Update File": "update", "*** Delete File": "delete"}


@dataclass
class Hunk:
    anchors: list[str] = field(default_factory=list)  # the lines after `@@`, which stand somewhere above it
    lines: list[tuple[str, str]] = field(default_factory=list)  # each with its sign: "+", "-" or " "
    at_end: bool = False


@dataclass
class FilePatch:
    action: str  # add, update or delete
    path: str
    moved_to: str | None = None
    hunks: list[Hunk] = field(default_factory=list)

    def signed(self, sign: str) -> list[str]:
        return [text for hunk in self.hunks for own, text in hunk.lines if own == sign]


def patched(patch: str, *, done: bool, folder: str = "") -> list[FileTouched]:
    """Return an event for each file of a patch, and two for a file that it moves."""
    touched: list[FileTouched] = []
    unread = FILE_BYTES
    earlier: dict[str, FileTouched] = {}  # a patch may name a file twice
    for file in parse(patch):
        target = Target(file.path, folder, done)
        if done:
            found = _after(file, target, unread)
        else:
            found = _before(file, target, unread, earlier.get(os.path.normpath(os.path.join(folder, file.path))))
        unread -= len(found[-1].before or "")
        earlier |= {os.path.normpath(os.path.join(folder, event.path)): event for event in found}
        touched += found
    return touched


def moved(source: str, destination: str, folder: str) -> list[FileTouched]:
    """Return the two events for a file that is about to be moved as it is."""
    target = Target(source, folder)
    text = target.on_disk()
    return _updated(FilePatch("update", source, destination), target, text, text)


def parse(patch: str) -> list[FilePatch]:
    files: list[FilePatch] = []
    file = None
    for line in lines_of(patch):
        # Within an update, an indented marker is a line of the file.
        is_context = line.startswith(" ") and file and file.action == "update"
        marker, _, path = (line if is_context else line.lstrip()).partition(":")
        if marker in _ACTIONS and path.strip():
            if len(files) == MOST_FILES:
                break
            # Models rewrite a file by deleting it and adding it again.
            if _ACTIONS[marker] == "add" and files[-1:] == [FilePatch("delete", path.strip())]:
                files.pop()
            files.append(file := FilePatch(_ACTIONS[marker], path.strip()))
        elif marker.rstrip() == "*** End Patch":
            file = None
        elif file and marker == "*** Move to" and file.action == "update":
            file.moved_to = path.strip() or None
        elif file and file.action != "delete":
            _add_line(file.hunks, line)
    return files


def applied(hunks: list[Hunk], text: str) -> str | None:
    """Return the text after the hunks, or None if one does not fit."""
    if len(hunks) > _MOST_HUNKS:
        return None
    lines = lines_of(text)
    finder, result, appended = Lines(lines), list[str](), list[str]()
    copied = position = 0
    for hunk in hunks:
        for anchor in hunk.anchors[:10]:
            if (found := finder.find([anchor], position)) is None:
                return None
            position = found + 1
        if all(sign == "+" for sign, _ in hunk.lines):
            appended += [line for _, line in hunk.lines]  # at the file's end, whatever the anchor
            continue
        if (placed := _place(hunk, finder, position, len(lines))) is None:
            return None
        position, signed = placed
        result += lines[copied:position]
        for sign, line in signed:
            if sign != "-":
                result.append(line if sign == "+" else lines[position])
            position += sign != "+"
        copied = position
    return "".join(f"{line}\n" for line in [*result, *lines[copied:], *appended])


def _add_line(hunks: list[Hunk], line: str) -> None:
    if not hunks or (line.startswith("@@") and hunks[-1].lines):
        hunks.append(Hunk())
    hunk = hunks[-1]
    if line.startswith("@@"):
        hunk.anchors += filter(str.strip, [line[2:].removeprefix(" ")])
    elif line.rstrip() == "*** End of File":
        hunk.at_end = True
    elif line[:1] in ("+", "-", " ") or (not line and hunk.lines):
        hunk.lines.append((line[:1] or " ", line[1:]))


def _place(hunk: Hunk, finder: Lines, start: int, length: int) -> tuple[int, list[tuple[str, str]]] | None:
    """Return where the hunk fits, and its lines. Empty ones at its end may only part it from the next."""
    trimmed = list(hunk.lines)
    while trimmed and trimmed[-1] == (" ", ""):
        trimmed.pop()
    for signed in (hunk.lines, trimmed):
        old = [line for sign, line in signed if sign != "+"]
        for first in (max(start, length - len(old)), start) if hunk.at_end else (start,):
            if (found := finder.find(old, first) if old else length) is not None:
                return found, signed
    return None


def _before(file: FilePatch, target: Target, most_bytes: int, earlier: FileTouched | None) -> list[FileTouched]:
    before = ("" if earlier.deletes else earlier.after) if earlier else target.before(most_bytes)
    if file.action == "delete":
        return [replace(edits.changed(target, "", before, ""), is_new=False, deletes=True)]
    if file.action == "add":
        return [_added(file, target, before)]
    is_there = not earlier.deletes if earlier else not target.is_new
    before = before if is_there else None
    return _updated(file, target, before, None if before is None else applied(file.hunks, before))


def _after(file: FilePatch, target: Target, most_bytes: int) -> list[FileTouched]:
    if file.action == "delete":
        return [edits.deleted(target)]
    if file.action == "add":
        return [_added(file, target._replace(was_made=True), "")]
    after = target._replace(path=file.moved_to or file.path).on_disk(most_bytes)
    opposite = {"+": "-", "-": "+", " ": " "}
    undoing = [replace(hunk, lines=[(opposite[sign], line) for sign, line in hunk.lines]) for hunk in file.hunks]
    before = None if after is None else applied(undoing, after)
    return _updated(file, target, before, None if before is None else after)


def _added(file: FilePatch, target: Target, before: str | None) -> FileTouched:
    lines = file.signed("+")
    return edits.changed(target, "\n".join(lines), before, "".join(f"{line}\n" for line in lines))


def _updated(file: FilePatch, target: Target, before: str | None, after: str | None) -> list[FileTouched]:
    text = "\n".join(file.signed("+"))
    if before is None or after is None:
        event = replace(edits.with_lines(target, text, file.signed("-"), file.signed("+")), before=before)
    else:
        event = edits.changed(target, text, before, after)
    if not file.moved_to or file.moved_to == file.path:
        return [replace(event, is_new=False)]
    left = FileTouched(file.path, edits=True, done=target.done, is_new=False, deletes=True, before=before)
    is_new = target.done or target._replace(path=file.moved_to).is_new
    return [left, replace(event, path=file.moved_to, is_new=is_new)]
