"""Telling whether an earlier version wired a client. Its hooks miss some tool calls, or fail in some shells.

A hook asks this, so it reads only the small files that hold hooks.
"""

import re
import sys
from pathlib import Path
from typing import Any

from toldonce.clients.config.changes import read_config, settings_in
from toldonce.clients.config.install_state import handlers_in, is_our_handler, read_install_state
from toldonce.clients.description import Client, Config, Hooks, Launch, Plugin
from toldonce.errors import ToldonceError
from toldonce.home import Home

_ANY_LAUNCH = Launch(["toldonce"], ["toldonce-hook"])
# A line with one of these endings is outdated unless today's line for that client and system ends so too.
_LINE_ENDINGS = (" || true", "; exit 0", " || exit 0")
_OLDEST_READER = (0, 2)  # the first version that opens today's format of the store


def upgrade_command(home: Home, client: Client, project: Path | None) -> str | None:
    """Return the command that upgrades the client's wiring for the user or in that project, if it needs that."""
    configs = hook_configs(client, None)
    # A variable that moves the client's folder may have been set for `setup`, and not for this process.
    for path, record in read_install_state(home).items():
        if record.client == client.name and not record.project:
            configs += [
                Config(path, own.parts) for own in configs[:1] if own.path != path and own.path.name == path.name
            ]
    if any(map(is_outdated, configs)):
        return "toldonce setup"
    return "toldonce setup --project" if project and any(map(is_outdated, hook_configs(client, project))) else None


def refuses_the_store(script: Path) -> bool:
    """Return whether a script is of another installation, which is too old. It is not run: it may be anybody's."""
    prefix = script.resolve().parent.parent
    if prefix == Path(sys.prefix).resolve():
        return False
    folders = ("lib/python*/site-packages", "Lib/site-packages", "site-packages")
    names = (found.name for folder in folders for found in prefix.glob(f"{folder}/toldonce-*.dist-info"))
    versions = [tuple(map(int, re.findall(r"\d+", name))) for name in names]
    return bool(versions) and max(versions) < _OLDEST_READER


def hook_configs(client: Client, project: Path | None) -> list[Config]:
    return [config for config in client.configs(_ANY_LAUNCH, project) if isinstance(config.parts[0], Hooks | Plugin)]


def is_outdated(config: Config) -> bool:
    """Return whether the file holds our hooks, for other tools or shells than today's. Its path does not count."""
    try:
        match config.parts[0]:
            case Plugin(wanted):
                text = read_config(config.path)
                return bool(text) and _without_command(text or "") != _without_command(wanted)
            case Hooks(items, _, newer):
                hooks = settings_in(config).get("hooks")
                present = _our_matchers(hooks)
                changed = [
                    event for event in present if event in items and items[event].get("matcher") != present[event]
                ]
                return bool(present and (changed or set(newer) - set(present) or _endings(hooks) - _endings(items)))
    except ToldonceError:
        pass  # `doctor` reports a file that cannot be read
    return False


def _our_matchers(hooks: object) -> dict[str, Any]:
    lists = hooks.items() if isinstance(hooks, dict) else ()
    return {
        event: item.get("matcher")
        for event, items in lists
        for item in (items if isinstance(items, list) else ())
        if any(map(is_our_handler, handlers_in(item)))
    }


def _endings(part: object) -> set[str]:
    """Return the known endings of our lines anywhere in a part of a config."""
    if isinstance(part, dict) and is_our_handler(part):
        return {ending for ending in _LINE_ENDINGS if str(part.get("command")).endswith(ending)}
    inner = part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
    return {ending for member in inner for ending in _endings(member)}


def _without_command(plugin: str) -> list[str]:
    return re.sub(r"(?m)^const COMMAND = .*", "", plugin).split()
