"""Knowing a draft again whose entry was imported under an earlier redactor, which masked other words.

What that redactor left whole is known by the draft's `unmasked_digest`. What it masked is compared here.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from toldonce.store.redact import MARKER, redact

_MASK = re.compile(MARKER)
_START_CHARACTERS = 12


class EarlierMasks:
    """The fields of such entries as their files gave them, by the entries' ids."""

    def __init__(self, entries: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
        self._by_start: defaultdict[str, dict[str, Mapping[str, Any]]] = defaultdict(dict)
        for entry_id, fields in entries:
            start = _MASK.split(redact(fields["text"]))[0][:_START_CHARACTERS]
            self._by_start[start][entry_id] = fields

    def take(self, fields: Mapping[str, Any]) -> str | None:
        """Return the id of an entry that has those fields but for its masks. Each is returned once."""
        for length in range(_START_CHARACTERS, -1, -1) if self._by_start else ():
            entries = self._by_start.get(fields["text"][:length], {})
            for entry_id, stored in entries.items():
                if all(_fits(stored[name], value) for name, value in fields.items()):
                    del entries[entry_id]
                    return entry_id
        return None


def _fits(stored: Any, given: Any) -> bool:
    if stored == given:
        return True
    if isinstance(stored, list) and isinstance(given, list):
        return len(stored) == len(given) and all(map(_fits, stored, given))
    return isinstance(stored, str) and isinstance(given, str) and _has_a_value_for_each_mask(redact(stored), given)


def _has_a_value_for_each_mask(stored: str, given: str) -> bool:
    first, *rest = pieces = _MASK.split(stored)
    if not given.startswith(first):
        return False
    position = len(first)
    for number, piece in enumerate(rest, 1):
        # A value is one word unless it is quoted. A variable in its place is an edit, as no redactor masks one.
        value = r".+?" if pieces[number - 1].endswith(("'", '"', "`")) else r"\S+?"
        end = r"\Z" if number == len(rest) else ""
        if not (found := re.compile(rf"(?!\$[A-Z{{(]|<){value}{re.escape(piece)}{end}").match(given, position)):
            return False
        position = found.end()
    return position == len(given)
