"""Which parts of a client's config are ours.

Hooks and servers are known by their content. What `uninstall` cannot tell from a config is kept in `setup.json`, which
holds no copy of it, since configs hold keys.
"""

import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from toldonce.errors import Unavailable
from toldonce.home import Home, write_whole
from toldonce.model.stored import from_known_keys

FORMAT = 1
# Where our commands are and which home they use. Any other key of a server's entry is the user's to change.
_OURS_TO_SET = ("command", "args")
_ENVIRONMENTS = ("env", "environment")
_HOOK_COMMAND = re.compile(r"""(?:^|[\\/\s'"])toldonce-hook['"]?\s+['"]?\w""")


class UnexpectedShape(ValueError):
    """A config is valid, but not of the shape that its client documents."""


def is_our_handler(handler: object) -> bool:
    return isinstance(handler, dict) and bool(_HOOK_COMMAND.search(str(handler.get("command"))))


def handlers_in(item: object) -> list[Any]:
    """Return the handlers in an item of an event's list: a group of them, or in some clients a single one."""
    return item["hooks"] if isinstance(item, dict) and isinstance(item.get("hooks"), list) else [item]


def updated_server(present: object, wanted: dict[str, Any]) -> dict[str, Any]:
    """Return the server's entry with our command and home, and with every key that the user has set."""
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


@dataclass
class ConfigState:
    """How one file was before `setup` changed it."""

    client: str
    project: str | None = None
    existed: bool = True
    made_folders: list[str] = field(default_factory=list)
    seed: str = ""  # the empty object that we gave to a file without one
    empty: dict[str, str] = field(default_factory=dict)  # containers that held only this white space, by their keys
    required: list[str] = field(default_factory=list)  # top-level keys that we had to add
    variables: dict[str, str] = field(default_factory=dict)  # those that move the client; empty where one was unset


def read_install_state(home: Home) -> dict[Path, ConfigState]:
    """Return the records of `setup.json`, or none if it is unreadable: our entries are still found by their content."""
    try:
        stored = json.loads(_path(home).read_bytes())
        if stored["format"] > FORMAT:
            raise Unavailable(f"{_path(home)} was written by a newer toldonce. Upgrade toldonce.")
        return {Path(path): from_known_keys(ConfigState, record) for path, record in stored["files"].items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def wired_variables(home: Home) -> dict[str, str]:
    """Return where the clients lived at the latest `setup`. One for the whole user goes before one for a project."""
    with suppress(Unavailable):
        records = sorted(read_install_state(home).values(), key=lambda record: record.project is None)
        return {name: value for record in records for name, value in record.variables.items()}
    return {}


def write_install_state(home: Home, records: dict[Path, ConfigState]) -> None:
    if not records:
        _path(home).unlink(missing_ok=True)
    elif list(records.items()) != list(read_install_state(home).items()):
        home.folder()
        files = {str(path): asdict(record) for path, record in records.items()}
        write_whole(_path(home), json.dumps({"format": FORMAT, "files": files}, indent=2).encode())


def _path(home: Home) -> Path:
    return home.root / "setup.json"
