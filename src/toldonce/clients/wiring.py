"""Wiring the clients to us, unwiring them, and how they are wired now."""

import json
import os
import re
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toldonce.clients import registry
from toldonce.clients.config.changes import Change, make_all, read_config, settings_in
from toldonce.clients.config.entries import handlers_in, is_our_handler
from toldonce.clients.config.install_state import ConfigState, read_ledger, write_ledger
from toldonce.clients.description import SERVER, Client, Config, Hooks, Launch, Plugin, Server
from toldonce.errors import BadInput, ToldonceError, Unavailable
from toldonce.home import Home
from toldonce.system.programs import command_of

_PLUGIN_COMMAND = re.compile(r"^const COMMAND = (\[.*\])", re.MULTILINE)


@dataclass(frozen=True)
class ClientState:
    name: str
    title: str
    wired: bool
    hooks: bool  # whether it can run any
    problem: str | None = None


@dataclass
class Wired:
    """The commands that stand in a client's configs, whatever `setup` would write today."""

    project: Path | None
    hook: str | list[str] | None = None  # a line for the shell, or a command
    server: dict[str, Any] | None = None
    missing: list[str] = field(default_factory=list)
    disabled: str | None = None  # the setting that switches us off

    @property
    def homes(self) -> list[Home]:
        """Those that its commands use, when the client has no TOLDONCE_HOME of its own to pass on."""
        commands: list[list[str]] = []
        with suppress(ValueError):
            commands += [shlex.split(self.hook) if isinstance(self.hook, str) else self.hook] if self.hook else []
        if self.server and (command := self.server.get("command")):
            variables = _table(self.server, "env") | _table(self.server, "environment")
            words = command if isinstance(command, list) else self.server.get("args") or []
            commands.append([*map(str, words), *(f"{name}={value}" for name, value in variables.items())])
        return [Home.locate(_home_in(words) or "~/.toldonce") for words in commands]


def launch_for(home: Home) -> Launch:
    is_default = home.root == Path.home() / ".toldonce"
    return Launch(command_of("toldonce"), command_of("toldonce-hook"), None if is_default else str(home.root))


def installed_clients() -> list[Client]:
    return [client for client in registry.every() if client.folder.is_dir() or any(map(shutil.which, client.programs))]


def plan_wiring(home: Home, clients: list[Client], project: Path | None) -> list[Change]:
    records, launch = read_ledger(home), launch_for(home)
    return [
        Change(
            config, records.get(config.path) or ConfigState(client.name, str(project) if project else None), adds=True
        )
        for client in clients
        for config in client.configs(launch, project)
    ]


def plan_unwiring(home: Home, clients: list[Client], project: Path | None, *, everywhere: bool) -> list[Change]:
    """`everywhere` adds each place that was ever wired: projects, and folders that a variable no longer names."""
    records, launch = read_ledger(home), launch_for(home)
    changes: dict[Path, Change] = {}
    for client in clients:
        configs = client.configs(launch, project)
        for path, record in records.items() if everywhere else ():
            if record.client == client.name:
                then = client.configs(launch, Path(record.project) if record.project else None)
                configs += [Config(path, each.parts) for each in then if each.path.stem == path.stem]
        for config in configs:
            # A file that does not name us is none of our business, even if it is broken.
            if config.path not in changes and (config.path in records or _names_us(config.path)):
                changes[config.path] = Change(config, records.get(config.path) or ConfigState(client.name), adds=False)
    return list(changes.values())


def carry_out(home: Home, changes: list[Change]) -> None:
    for change in changes:
        change.require_writable()
    before = read_ledger(home)
    added = {change.config.path: change.record for change in changes if change.adds and change.is_needed}
    try:
        # First, so that a crash leaves nothing that uninstalling would not find.
        write_ledger(home, before | added)
    except OSError as error:
        raise Unavailable(f"{home.root} cannot be written: {error.strerror}. Nothing was changed.") from None
    make_all(changes)
    removed = {change.config.path: change.record for change in changes if not change.adds}
    for folder in sorted({folder for record in removed.values() for folder in record.made_folders}, reverse=True):
        with suppress(OSError):
            os.rmdir(folder)
    write_ledger(home, {path: record for path, record in (before | added).items() if path not in removed})


def wiring_of(home: Home, client: Client, project: Path | None = None) -> Wired | None:
    """The user's wiring, or else the project's. None when there is neither."""
    for place in (None, project) if project else (None,):
        wired = Wired(place)
        for config in client.configs(launch_for(home), place):
            _read_wiring(client, config, wired)
        if wired.hook or wired.server:
            return wired
    return None


def wired_clients(home: Home, project: Path | None = None) -> list[ClientState]:
    """Of the installed clients."""
    states = []
    for client in installed_clients():
        try:
            wired = wiring_of(home, client, project)
            problem = wired and (wired.disabled or (wired.missing and f"it lacks {', '.join(wired.missing)}"))
        except ToldonceError as error:
            wired, problem = None, str(error)
        states.append(ClientState(client.name, client.title, bool(wired), bool(client.proposal), problem or None))
    return states


def _home_in(words: list[str]) -> str | None:
    if "--home" in words[:-1]:
        return words[words.index("--home") + 1].removesuffix(";")
    return next((word.partition("=")[2] for word in words if word.startswith("TOLDONCE_HOME=")), None)


def _names_us(path: Path) -> bool:
    try:
        return SERVER in (read_config(path) or "")
    except BadInput:
        return False


def _read_wiring(client: Client, config: Config, wired: Wired) -> None:
    if isinstance(config.parts[0], Plugin):
        found = _PLUGIN_COMMAND.search(read_config(config.path) or "")
        with suppress(ValueError):
            wired.hook = json.loads(found[1]) if found else None
        wired.missing += [] if wired.hook else ["the plugin"]
        return
    settings = settings_in(config)
    if switch := client.switched_off(settings):
        wired.disabled = f"{switch} in {config.path} switches it off"
    for part in config.parts:
        if isinstance(part, Server):
            server = _table(settings, part.table).get(SERVER)
            wired.server = server if isinstance(server, dict) else None
            if not wired.server:
                wired.missing.append("the MCP server")
            elif wired.server.get("enabled") is False or wired.server.get("disabled") is True:
                wired.disabled = f"its MCP server is disabled in {config.path}"
        elif isinstance(part, Hooks):
            lines = {event: _our_line(_table(settings, "hooks").get(event)) for event in part.items}
            wired.hook = next(filter(None, lines.values()), None)
            if absent := [event for event, line in lines.items() if not line]:
                wired.missing.append(f"the hook for {', '.join(absent)}" if wired.hook else "the hooks")


def _table(settings: dict[str, Any], key: str) -> dict[str, Any]:
    table = settings.get(key)
    return table if isinstance(table, dict) else {}


def _our_line(items: object) -> str | None:
    handlers = [handler for item in items for handler in handlers_in(item)] if isinstance(items, list) else []
    return next((str(handler["command"]) for handler in handlers if is_our_handler(handler)), None)
