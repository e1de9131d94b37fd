"""Refusing a cue that can never match. Only new cues are judged, so that a stored entry can always be changed."""

from collections.abc import Mapping
from typing import Any

from toldonce import limits
from toldonce.checks.matchable import require_one_command, require_paths, require_program
from toldonce.model.entry import CUE_FIELDS, FIELDS, Content


def require_matchable(given: Mapping[str, Any], stored: Content | None = None) -> None:
    """Raise `BadInput` with the reason if one of the given fields holds a new cue that nothing can match."""
    for name in CUE_FIELDS:
        cues = [cue.strip() for cue in (given.get(name) or [])[: limits.LIST_ITEMS] if cue.strip()]
        # One that is too long is refused for that when it is stored.
        new = [cue for cue in cues if cue not in getattr(stored, name, ()) and len(cue) <= limits.ITEM_CHARACTERS]
        if FIELDS[name].matches == "path":
            require_paths(cues, new)
        elif FIELDS[name].matches == "command":
            for cue in new:
                (require_one_command if name == "forbids" else require_program)(cue)
