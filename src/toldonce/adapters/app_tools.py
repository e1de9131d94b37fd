"""What a call of an application's own tool does. No list names these tools, so its name and arguments must tell."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from toldonce.clients import edits, patches, tool_calls
from toldonce.model import events
from toldonce.text.lines import lines_of

_COMMAND = ("command", "cmd")
_FOLDER = ("cwd", "workdir", "working_directory")
_PATH = ("path", "file_path", "filename")
_OLD = ("old_string", "old_text", "old_str")
_NEW = ("content", "new_string", "new_text", "new_str", "file_text")
_SOURCE = ("source", "src", "old_path")
_DESTINATION = ("destination", "dst", "dest", "new_path")
_ADDING = {"append", "insert"}
_WRITING = {"write", "create", "save", "edit", "update", *_ADDING}


def proposed(name: str, arguments: Mapping[str, Any], folder: str) -> list[events.Event]:
    """Return the events of a call that is about to run."""
    words = set(re.findall(r"[a-z]+", re.sub(r"(?=[A-Z])", "_", name).lower()))
    found: list[events.Event] = [*_files(words, arguments, folder)]
    if line := _argument(arguments, _COMMAND):
        start = tool_calls.own_folder(folder, _argument(arguments, _FOLDER))
        found += tool_calls.command(events.CommandProposed(line, start, name.lower().endswith("powershell")), folder)
    return found


def finished(before: list[events.Event], error: Exception | None) -> list[events.Event]:
    """Return the events of a call that has run, from those that came before it."""
    found: list[events.Event] = []
    for event in before:
        if isinstance(event, events.FileTouched) and event.edits and error is None:
            found.append(replace(event, done=True))
        elif isinstance(event, events.CommandProposed):
            failed = error is not None
            found.append(events.CommandRan(event.command, str(error or ""), failed, event.folder, event.is_powershell))
    return found


def _files(words: set[str], arguments: Mapping[str, Any], folder: str) -> list[events.FileTouched]:
    if "patch" in words and (patch := _argument(arguments, ("patch", "input"))):
        return patches.patched(patch, done=False, folder=folder)
    source, destination = _argument(arguments, _SOURCE), _argument(arguments, _DESTINATION)
    if source and destination and words & {"move", "rename"}:
        return patches.moved(source, destination, folder)
    if not (path := _argument(arguments, _PATH)):
        return []
    target = edits.Target(path, folder)
    # A search has a `text` too.
    new = _argument(arguments, (*_NEW, "text") if words & _WRITING else _NEW)
    if (old := _argument(arguments, _OLD)) is not None:
        return [edits.edited(target, [edits.Replacement(old, new, bool(arguments.get("replace_all")))])]
    if new is None:
        return [edits.deleted(target) if words & {"delete", "remove"} else events.FileTouched(path)]
    return [edits.with_lines(target, new, [], lines_of(new)) if words & _ADDING else edits.written(target, new)]


def _argument(arguments: Mapping[str, Any], names: tuple[str, ...]) -> str | None:
    for value in map(arguments.get, names):
        if isinstance(value, str | os.PathLike):
            return str(value)
        if isinstance(value, list) and value:
            return shlex.join(map(str, value))
    return None
