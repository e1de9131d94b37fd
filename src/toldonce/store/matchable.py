"""Refusing a cue that can never match. Only new cues are judged, so that a stored entry can always be changed."""

from collections.abc import Mapping
from typing import Any

from toldonce import limits
from toldonce.errors import BadInput, TooLarge
from toldonce.model.entry import CUE_FIELDS, FIELDS, Content
from toldonce.text import globs
from toldonce.text.shell import parse_cue

_MOST_PATTERNS = 256


def require_matchable(given: Mapping[str, Any], stored: Content | None = None) -> None:
    """Raise `BadInput` with the reason if one of the given fields holds a new cue that nothing can match."""
    for name in CUE_FIELDS:
        cues = [cue.strip() for cue in (given.get(name) or [])[: limits.LIST_ITEMS] if cue.strip()]
        # One that is too long is refused for that when it is stored.
        new = [cue for cue in cues if cue not in getattr(stored, name, ()) and len(cue) <= limits.ITEM_CHARACTERS]
        if FIELDS[name].matches == "path":
            for glob in new:
                _require_a_path(glob)
            if new and all(cue.startswith("!") for cue in cues):
                raise BadInput(
                    f"The path cue {new[0][:60]!r} only takes files out, so it can never match. "
                    "Put one before it that takes them in, such as **."
                )
        elif FIELDS[name].matches == "command":
            for cue in new:
                if parse_cue(cue) is None:
                    raise BadInput(f"The command cue {cue[:60]!r} names no program, so it can never match.")


def _require_a_path(glob: str) -> None:
    patterns = globs.alternatives(glob.removeprefix("!"))
    if not 0 < len(patterns) <= _MOST_PATTERNS:
        raise TooLarge(
            f"The path cue {glob[:60]!r} expands to more than {_MOST_PATTERNS} patterns, so it can never "
            "match. Use a wildcard, such as *."
        )
    if all({"", ".."} & {pattern.strip("/").split("/")[0]} for pattern in patterns):
        raise BadInput(f"The path cue {glob[:60]!r} names nothing inside the project, so it can never match.")
