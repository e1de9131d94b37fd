"""What a successful tool call did to files, told from the transcript alone: the disk has moved on since."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from toldonce.clients import edits, patches
from toldonce.model.conversation import Action, Deed
from toldonce.text.lines import difference, lines_of

_READING = ("Read", "read", "read_file")
_WRITING = ("Write", "write", "write_file")
_EDITING = ("Edit", "MultiEdit", "NotebookEdit", "edit", "multiedit", "replace", "notebook_edit")
_PATH_KEYS = ("file_path", "filePath", "absolute_path", "notebook_path", "path")
_PATCH_DEEDS: dict[str, Deed] = {"add": "create", "update": "change", "delete": "delete"}
# Any line of these may be a secret that does not look like one.
_SECRET_FILE = r"(?i)(?:^|[/\\])(?:\.env[^/\\]*|\.netrc|\.pgpass|credentials|id_\w+|[^/\\]*\.(?:env|pem|key|tfvars))$"


def is_secret_file(path: str) -> bool:
    return bool(re.search(_SECRET_FILE, path[-300:]))


def actions_of(
    tool: object, arguments: Any, at: str, *, original: object = None, was_made: bool | None = None
) -> Iterator[Action]:
    """Yield the actions of a call that is no shell command. `original` is the file's text before, if it is known."""
    name, given = str(tool) or "unnamed", arguments if isinstance(arguments, dict) else {}
    path = next((given[key] for key in _PATH_KEYS if isinstance(given.get(key), str)), None)
    before = original if isinstance(original, str) else None
    if "toldonce" in name or given.get("command") or given.get("cmd"):
        return
    if isinstance(given.get("patchText"), str):
        for file in patches.parse(given["patchText"]):
            deed, old, new = _PATCH_DEEDS[file.action], file.signed("-"), file.signed("+")
            yield from _changes(name, deed, file.path, file.moved_to, old, new, at)
    elif path and name in _READING:
        yield Action(tool=name, how="read", path=path, at=at)
    elif path and name in _WRITING:
        how: Deed = "create" if was_made else "change" if before or was_made is False else "write"
        yield _edit(name, how, path, lines_of(before), lines_of(_text(given, "content")), at)
    elif path and name in _EDITING:
        parts = given["edits"] if isinstance(given.get("edits"), list) else [given]
        replacements = list(map(_replacement, parts))
        # With no path, nothing is read from the disk.
        event = edits.edited(edits.Target("", done=True, original=before), replacements)
        replaces_nothing = parts[:1] and "" in (parts[0].get("old_string"), parts[0].get("oldString"))
        how = "change" if before or not replaces_nothing else "create" if before == "" else "write"
        yield _edit(name, how, path, event.removed_lines, event.added_lines, at)
    else:
        yield Action(tool=name, at=at)


def changes_of(tool: str, changes: Any, at: str) -> Iterator[Action]:
    """Yield the actions of a patch that Codex reports, with a text or a unified diff for each path."""
    for path, change in list(changes.items())[: patches.MOST_FILES]:
        deed, whole = _PATCH_DEEDS[change["type"]], lines_of(_text(change, "content"))
        diff = lines_of(_text(change, "unified_diff").partition("@@")[2])
        old = whole if deed == "delete" else [line[1:] for line in diff if line.startswith("-")]
        new = whole if deed == "create" else [line[1:] for line in diff if line.startswith("+")]
        yield from _changes(tool, deed, path, _text(change, "move_path"), old, new, at)


def _changes(
    tool: str, how: Deed, path: str, moved_to: str | None, old: list[str], new: list[str], at: str
) -> Iterator[Action]:
    if moved_to and moved_to != path:
        yield Action(tool=tool, how="delete", path=path, at=at)
        how, path = "create", moved_to
    yield _edit(tool, how, path, old, new, at)


def _edit(tool: str, how: Deed, path: str, old: Sequence[str], new: Sequence[str], at: str) -> Action:
    if is_secret_file(path):
        return Action(tool=tool, how=how, path=path, at=at)
    added, removed = difference(list(old), list(new))
    return Action(tool=tool, how=how, path=path, added="\n".join(added), removed="\n".join(removed), at=at)


def _replacement(part: dict[str, Any]) -> edits.Replacement:
    old, new = _text(part, "old_string", "oldString"), _text(part, "new_string", "newString", "new_source")
    return edits.Replacement(old, new, bool(part.get("replace_all") or part.get("replaceAll")))


def _text(given: dict[str, Any], *keys: str) -> str:
    return next((given[key] for key in keys if isinstance(given.get(key), str)), "")
