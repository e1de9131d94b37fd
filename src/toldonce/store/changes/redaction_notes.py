"""Telling a writer what redaction changed in their text."""

import re
from collections.abc import Mapping

from toldonce.store.redact import MARKER, redact, strings_in
from toldonce.text.display import counted, printable
from toldonce.text.hidden import without_hidden

_PRIVATE = "[REDACTED:private]"
_MOST_PLACES = 3
_AROUND_CHARACTERS = 30


def redaction_notes(given: Mapping[str, object]) -> list[str]:
    """Return the lines to add to the reply of a write, or none. `given` has the fields as the writer gave them."""
    places, hidden, private = [], 0, 0
    for field, value in given.items():
        if field == "checks" and isinstance(value, list):
            field, value = "a check's example", [check.get("example") for check in value]
        for text in strings_in(value):
            visible = without_hidden(text)
            hidden += len(text) - len(visible)
            stored = redact(visible)
            private += (spans := stored.count(_PRIVATE) - visible.count(_PRIVATE))
            if stored.count("[REDACTED:") - spans > visible.count("[REDACTED:"):
                places += [f"{field} reads {place}" for place in masked_places(stored)]
    notes = [f"Left out {counted(hidden, 'hidden character')}."] if hidden else []
    if private > 0:
        notes.append(f"Left out {counted(private, 'span')} between `<private>` tags.")
    if places:
        more = f", and {len(places) - _MOST_PLACES:,} more" if len(places) > _MOST_PLACES else ""
        notes.append(
            f"What looked like a secret was masked and not stored: {'; '.join(places[:_MOST_PLACES])}{more}. "
            "If it is none, revise the entry in other words."
        )
    return notes


def masked_places(text: str) -> list[str]:
    """Return each mask of a redacted text in quotes, with the words around it."""
    places = []
    for mask in re.finditer(MARKER, text):
        start, end = max(0, mask.start() - _AROUND_CHARACTERS), mask.end() + _AROUND_CHARACTERS
        around = " ".join(printable(text[start:end]).split())
        places.append(f'"{"…" * (start > 0)}{around}{"…" * (end < len(text))}"')
    return places
