"""What a tool that no list names does to files: an MCP server's, or an application's. Its name and input must tell."""

import os
import re
import shlex
from collections.abc import Mapping
from typing import Any

from toldonce.clients import edits, patches
from toldonce.model.events import FileTouched
from toldonce.text.lines import lines_of

_PATH = ("path", "file_path", "filepath", "filename", "relative_path", "path_in_project", "target_file")
_OLD = ("old_string", "old_text", "old_str")
_NEW = ("content", "new_string", "new_text", "new_str", "file_text")
_SOURCE = ("source", "src", "old_path", "source_path")
_DESTINATION = ("destination", "dst", "dest", "new_path", "destination_path", "target_path")
_ADDING = {"append", "insert"}
_WRITING = {"write", "create", "save", "edit", "update", *_ADDING}
_DELETING = {"delete", "remove"}
_CHANGING = {"replace", "patch", "move", "rename", *_WRITING, *_DELETING}
_LOOKING = {"get", "read", "list", "search", "find", "preview"}
_PARTS = {"line", "lines", "symbol", "block", "regex"}
_EDITORS = {"editor", "ide", "jetbrains", "idea", "intellij", "pycharm", "webstorm", "vscode", "serena", "commander"}
# Servers whose relative paths start at the project.
_LOCAL = {"filesystem", "fs", "file", "files", "local", *_EDITORS}
# Words of a server, a tool or an argument which say that the file is somewhere else.
_ELSEWHERE = """github gitlab gitea bitbucket owner repo repository branch bucket drive gdrive dropbox vault remote host
url ssh sftp ftp sandbox container docker pod"""
_REMOTE = frozenset(_ELSEWHERE.split())
# Of the part of a name after `mcp`, for a client's matcher. It lets through at least what `local_edits` takes.
MAY_EDIT = f".*(?:{'|'.join(f'[{verb[0]}{verb[0].upper()}]{verb[1:]}' for verb in sorted(_CHANGING))}).*"


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def argument(arguments: Mapping[str, Any], names: tuple[str, ...]) -> str | None:
    for value in map(arguments.get, names):
        if isinstance(value, str | os.PathLike):
            return str(value)
        if isinstance(value, list) and value:
            return shlex.join(map(str, value))
    return None


def local_edits(name: str, arguments: object, folder: str) -> list[FileTouched]:
    """Return the edits that an MCP tool is about to make, where it plainly writes files of this machine."""
    if not (name.startswith("mcp__") and isinstance(arguments, dict)):
        return []
    server, _, tool = name.removeprefix("mcp__").partition("__")
    words, place, given = set(words_of(tool)), set(words_of(server)), _in_snake_case(arguments)
    is_local = bool(place & _LOCAL)
    if not words & _CHANGING or words & _LOOKING or words & {"directory", "folder"} or given.get("dry_run"):
        return []
    if _REMOTE & {*words, *place, *words_of(" ".join(given))} or not (is_local or words & {"file", *_PARTS}):
        return []
    found = []
    for event in touched(tool, given, folder):
        if not event.edits:  # its text cannot be told
            event = edits.with_lines(edits.Target(event.path, folder), "", [], [])
        if is_local or os.path.isabs(event.path):
            found.append(event)
    return found


def touched(tool: str, arguments: Mapping[str, Any], folder: str) -> list[FileTouched]:
    """Return the events for the files of a call that is about to run."""
    words, given = set(words_of(tool)), _in_snake_case(arguments)
    if "patch" in words and (patch := argument(given, ("patch", "input"))):
        return patches.patched(patch, done=False, folder=folder)
    source, destination = argument(given, _SOURCE), argument(given, _DESTINATION)
    if source and destination and words & {"move", "rename"}:
        return patches.moved(source, destination, folder)
    if not (path := argument(given, _PATH)):
        return []
    target = edits.Target(path, folder)
    listed = given["edits"] if isinstance(given.get("edits"), list) else [given]
    replacements = [
        edits.Replacement(old, argument(each, _NEW), bool(each.get("replace_all")))
        for each in (_in_snake_case(each) for each in listed if isinstance(each, Mapping))
        if (old := argument(each, _OLD)) is not None
    ]
    if replacements:
        return [edits.edited(target, replacements)]
    # A search has a `text` too.
    new = argument(given, (*_NEW, "text", "body", "repl") if words & {"replace", *_WRITING} else _NEW)
    if new is None:
        return [edits.deleted(target) if words & _DELETING and not words & _PARTS else FileTouched(path)]
    is_part = words & {"replace", *_ADDING, *_PARTS} or given.get("mode") == "append"
    return [edits.with_lines(target, new, [], lines_of(new)) if is_part else edits.written(target, new)]


def _in_snake_case(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {"_".join(words_of(str(key))): value for key, value in arguments.items()}
