"""What changed from one version of an entry to the next."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from toldonce.model.entry import CONTENT_FIELDS, Content, Version
from toldonce.text.display import clip

Part = tuple[Literal["same", "del", "ins"], str]

_UNSHOWN = ("details", "step_ids", "commit", "branch", "source", "taken_by")
_MOST_PIECES = 1500  # comparing takes quadratic time
_CONTEXT_CHARACTERS = 120
_PART_CHARACTERS = 5000


class Revision(NamedTuple):
    version: Version
    changes: dict[str, list[Part]]  # by field; none for the first version


def revisions(history: Sequence[Version], most: int) -> list[Revision]:
    """The latest, newest first, each against its parent."""
    contents = {version.id: version.content for version in history}
    found = []
    for version in history[::-1][:most]:
        before = next((contents[parent] for parent in version.parents if parent in contents), version.content)
        found.append(Revision(version, _changes(before, version.content)))
    return found


def _changes(before: Content, after: Content) -> dict[str, list[Part]]:
    shown = (name for name in CONTENT_FIELDS if name not in _UNSHOWN)
    pairs = {name: (_worded(getattr(before, name)), _worded(getattr(after, name))) for name in shown}
    return {name: [part for part in _parts(old, new) if part[1]] for name, (old, new) in pairs.items() if old != new}


def _worded(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "\n".join(value) if isinstance(value, list) else "" if value is None else str(value)


def _parts(old: str, new: str) -> Iterator[Part]:
    """By words, or else by lines, or else as a whole."""
    for pattern in (r"\s+|\S+", r".*\n|.+", r"(?s).+"):
        before, after = re.findall(pattern, old), re.findall(pattern, new)
        if max(len(before), len(after)) <= _MOST_PIECES:
            break
    for verb, start, end, new_start, new_end in SequenceMatcher(str.isspace, before, after).get_opcodes():
        gone, come = "".join(before[start:end]), "".join(after[new_start:new_end])
        if verb != "equal":
            yield "del", _bounded(gone)
            yield "ins", _bounded(come)
        elif len(gone) > 3 * _CONTEXT_CHARACTERS:
            yield "same", f"{gone[:_CONTEXT_CHARACTERS]} … {gone[-_CONTEXT_CHARACTERS:]}"
        else:
            yield "same", gone


def _bounded(text: str) -> str:
    return text if len(text) <= _PART_CHARACTERS else clip(text, _PART_CHARACTERS)
