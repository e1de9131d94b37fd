"""What a commit took away: files, names, scripts and values."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from toldonce.store.redact import redact
from toldonce.upkeep.grounding.outline import Outline, genre_of, only_illustrates, runner_of
from toldonce.upkeep.grounding.repository import FileChange

EDITION = 1  # of the stored changes; raise it when a commit would give others
FILES_READ_A_COMMIT = 5000
_VALUES_A_FILE = 200
_VALUES_A_SLOT = 8

Reader = Callable[[str, str], Outline | None]  # from a path and a blob


class CodeChange(NamedTuple):
    sort: Literal["file", "rename", "name", "member", "script", "value"]
    path: str
    name: str = ""  # of the symbol, script or key; for a rename, the new path
    scope: str = ""
    old: str = ""
    new: str = ""  # empty when the setting is gone


def changes_in(files: Sequence[FileChange], read: Reader) -> list[CodeChange]:
    files = _with_rewritten_moves(files)
    changes = [
        CodeChange("rename" if file.new_path else "file", file.old_path, file.new_path)
        for file in files
        if file.old_path not in ("", file.new_path)
    ]
    edited = [file for file in files if file.old_blob != file.new_blob and genre_of(file.new_path or file.old_path)]
    if not any(file.old_path for file in edited):
        return changes
    added: set[str] = set()
    for file in sorted(edited, key=lambda file: genre_of(file.old_path) != "config")[:FILES_READ_A_COMMIT]:
        before = read(file.old_path, file.old_blob) if file.old_path else Outline()
        after = read(file.new_path, file.new_blob) if file.new_path else Outline()
        if before is None or after is None:
            continue
        path = file.new_path or file.old_path
        added |= after.names - before.names
        changes += [
            CodeChange("member" if name in before.members else "name", path, name)
            for name in sorted(before.names - after.names)
        ]
        if runner_of(path):
            changes += [CodeChange("script", path, name) for name in sorted(before.scripts - after.scripts)]
        changes += sorted(_values(path, before, after), key=lambda change: not change.new)[:_VALUES_A_FILE]
    return [change for change in changes if not (change.sort in ("name", "member") and change.name in added)]


def _values(path: str, before: Outline, after: Outline) -> Iterator[CodeChange]:
    is_config, is_minor = genre_of(path) == "config", only_illustrates(path)
    for slot, values in before.settings.items():
        now = after.settings.get(slot, [])
        if values == now or len(values) > _VALUES_A_SLOT:
            continue
        old = ", ".join(value for value in values if value not in now)
        new = ", ".join(value for value in now if value not in values)
        is_setting = not is_minor and (is_config or slot.key.partition(" ")[0].isupper())
        if old and (new or is_setting):
            quoted = f"{slot.scope}\n{slot.key}={old}\n{slot.key}={new}"
            if redact(quoted) == quoted:
                yield CodeChange("value", path, slot.key, slot.scope, old, new)


def _with_rewritten_moves(files: Sequence[FileChange]) -> list[FileChange]:
    """A file that left one folder and turned up in another has moved, even if git finds it too much changed."""
    ends = [file for file in files if not (file.old_path and file.new_path)]
    counts = Counter(_base(file) for file in ends)
    arrived = {_base(file): file for file in ends if file.new_path and counts[_base(file)] == 2}
    moved = {
        file: FileChange(*file[:2], *arrived[_base(file)][2:])
        for file in ends
        if file.old_path and _base(file) in arrived and not _base(file).startswith(("__init__.", "index.", "mod."))
    }
    taken = {file.new_path for file in moved.values()}
    return [moved.get(file, file) for file in files if file.old_path or file.new_path not in taken]


def _base(file: FileChange) -> str:
    return (file.old_path or file.new_path).rpartition("/")[2]
