"""Which versions of an entry still stand.

An undo adds a version whose note names those that it takes back. The note travels with exports, so any memory that
holds the history can tell what was undone.
"""

import re
from collections.abc import Iterator, Sequence

from toldonce.model.entry import Version

UNDID_ACCEPTANCE = "undid its acceptance"
_UNDID = rf"undid versions? (\d{{1,9}})(?: to (\d{{1,9}}))?|{UNDID_ACCEPTANCE}"
_RESTORED = r"restored version (\d{1,9})"


def undo_note(first: int, last: int) -> str:
    return f"undid version {last}" if first == last else f"undid versions {first} to {last}"


def restore_note(version: int) -> str:
    return f"restored version {version}"


def as_plain_note(note: str | None) -> str | None:
    """Return a writer's own note, in quotes if it would pass for that of an undo."""
    return f'"{note}"' if note and re.fullmatch(f"{_UNDID}|{_RESTORED}", note) else note


def looks_back(version: Version) -> bool:
    """Return whether the version brings an earlier one back."""
    return bool(_note_match(_UNDID, version) or _note_match(_RESTORED, version))


def line_of(history: Sequence[Version], head: str) -> list[Version]:
    """Return the version `head` and its ancestors, newest first. At a merge, follow this memory's own side."""
    from toldonce.model.reconcile import is_merge  # hashing, which a hook does without

    unvisited = {version.id: version for version in history}
    line = [unvisited.pop(head)]
    while parents := [unvisited[parent] for parent in line[-1].parents if parent in unvisited]:
        own = [parent for parent in parents if parent.origin is None and len(parents) > 1 and is_merge(line[-1])]
        line.append(unvisited.pop((own or parents)[0].id))
    return line


def standing(line: Sequence[Version]) -> Iterator[Version]:
    """Yield the versions of a line that are no undo, and were not undone."""
    undone: list[range] = []
    for version in line:
        if any(version.version in numbers for numbers in undone):
            continue
        if not (undo := _note_match(_UNDID, version)):
            yield version
        elif undo[1]:
            undone.append(range(int(undo[1]), int(undo[2] or undo[1]) + 1))


def dated(line: Sequence[Version]) -> str:
    """Return when what the line's head says was written. Bringing a version back does not make it new."""
    while top := next(standing(line), None):
        restored = _note_match(_RESTORED, top)
        earlier = [
            version for version in line if restored and version.version <= min(int(restored[1]), top.version - 1)
        ]
        if not earlier:
            return top.recorded
        line = earlier
    return line[-1].recorded


def _note_match(pattern: str, version: Version) -> re.Match[str] | None:
    return re.fullmatch(pattern, version.note) if version.note else None
