"""Telling our entries from others', by their content alone."""

import re
from typing import Any

# Where our commands are and which home they use. Any other key of a server's entry is the user's to change.
_OURS_TO_SET = ("command", "args")
_ENVIRONMENTS = ("env", "environment")
_HOOK_COMMAND = re.compile(r"""(?:^|[\\/\s'"])toldonce-hook['"]?\s+['"]?\w""")


class Misshapen(ValueError):
    """A config is valid, but not of the shape that its client documents."""


def is_our_handler(handler: object) -> bool:
    return isinstance(handler, dict) and bool(_HOOK_COMMAND.search(str(handler.get("command"))))


def handlers_in(item: object) -> list[Any]:
    """An event's list holds groups of handlers, or in some clients the handlers themselves."""
    return item["hooks"] if isinstance(item, dict) and isinstance(item.get("hooks"), list) else [item]


def updated_server(present: object, wanted: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(present, dict):
        return wanted
    if "command" not in present and any("url" in key.lower() for key in present):
        return present  # the user has chosen HTTP
    entry = wanted | {key: value for key, value in present.items() if key not in _OURS_TO_SET}
    for key in _ENVIRONMENTS:
        if isinstance(variables := present.get(key), dict) and variables:
            entry[key] = {name: value for name, value in variables.items() if name != "TOLDONCE_HOME"}
            entry[key] |= wanted.get(key, {})
            if not entry[key]:
                del entry[key]
        elif key in wanted:
            entry[key] = wanted[key]
    return entry
