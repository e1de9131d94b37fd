"""What changed between two versions of an entry, field by field."""

import json
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from typing import Literal, NamedTuple

from toldonce.model.checks import Check
from toldonce.model.entry import CONTENT_FIELDS, Content, Version
from toldonce.text.display import clip

Part = tuple[Literal["same", "del", "ins"], str]

_HIDDEN_FIELDS = ("details", "step_ids", "commit", "branch", "source", "taken_by", "unknown")
_MOST_PIECES = 400  # comparing takes up to cubic time
_CONTEXT_CHARACTERS = 120
_PART_CHARACTERS = 5000


class Revision(NamedTuple):
    version: Version
    changes: dict[str, list[Part]]  # by field; none for the first version


def revisions(history: Sequence[Version], most: int) -> list[Revision]:
    """Return the latest versions, newest first, each with its changes from its parent."""
    contents = {version.id: version.content for version in history}
    found = []
    for version in history[::-1][:most]:
        before = next((contents[parent] for parent in version.parents if parent in contents), version.content)
        found.append(Revision(version, changes(before, version.content)))
    return found


def changes(before: Content, after: Content) -> dict[str, list[Part]]:
    old_texts, new_texts = _field_texts(before), _field_texts(after)
    found = {}
    for name in old_texts | new_texts:
        old, new = old_texts.get(name, ""), new_texts.get(name, "")
        if old != new:
            found[name] = [(verb, text) for verb, text in _parts(old, new) if text]
    return found


def _field_texts(content: Content) -> dict[str, str]:
    values = {name: getattr(content, name) for name in CONTENT_FIELDS if name not in _HIDDEN_FIELDS}
    values["checks"] = list(map(_in_words, content.checks))
    return {name: _as_text(value) for name, value in (values | content.unknown).items()}


def _in_words(stored: dict[str, object]) -> str:
    if not (check := Check.from_stored(stored)):
        return json.dumps(stored, ensure_ascii=False)
    return check.describe() + (f", as in {check.example}" if check.example else "")


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return "\n".join(map(str, value))
    return "" if value is None else str(value)


def _parts(old: str, new: str) -> Iterator[Part]:
    """Yield the difference by words. Where much has changed, by lines, or as a whole."""
    before, after = re.findall(r"\s+|\S+", old), re.findall(r"\s+|\S+", new)
    start = _shared(before, after)
    end = _shared(before[start:][::-1], after[start:][::-1])
    yield _context("".join(before[:start]))
    yield from _compared("".join(before[start : len(before) - end]), "".join(after[start : len(after) - end]))
    yield _context("".join(before[len(before) - end :]))


def _shared(before: list[str], after: list[str]) -> int:
    """Return how many pieces the two begin with in common."""
    return sum(1 for _ in takewhile(bool, map(eq, before, after)))


def _compared(old: str, new: str) -> Iterator[Part]:
    for pattern in (r"\s+|\S+", r".*\n|.+", r"(?s).+"):
        before, after = re.findall(pattern, old), re.findall(pattern, new)
        if max(len(before), len(after)) <= _MOST_PIECES:
            break
    for verb, start, end, new_start, new_end in SequenceMatcher(str.isspace, before, after).get_opcodes():
        removed, added = "".join(before[start:end]), "".join(after[new_start:new_end])
        if verb == "equal":
            yield _context(removed)
        else:
            yield "del", _bounded(removed)
            yield "ins", _bounded(added)


def _context(text: str) -> Part:
    is_long = len(text) > 3 * _CONTEXT_CHARACTERS
    return "same", f"{text[:_CONTEXT_CHARACTERS]} … {text[-_CONTEXT_CHARACTERS:]}" if is_long else text


def _bounded(text: str) -> str:
    return text if len(text) <= _PART_CHARACTERS else clip(text, _PART_CHARACTERS)
