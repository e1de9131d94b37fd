"""Wiring the clients to us, unwiring them, and how they are wired now."""

import json
import os
import re
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from toldonce.clients import payloads, registry
from toldonce.clients.config.changes import ConfigChange, apply_all, read_config, settings_in
from toldonce.clients.config.install_state import (
    ConfigState,
    handlers_in,
    is_our_handler,
    read_install_state,
    write_install_state,
)
from toldonce.clients.config.plugins import plugin_folder, plugin_home, plugins_of
from toldonce.clients.description import SERVER, Client, Config, Hooks, Launch, Plugin, Server, folder_variable
from toldonce.clients.old_wiring import hook_configs, is_outdated, refuses_the_store, upgrade_command
from toldonce.errors import BadInput, ToldonceError, Unavailable
from toldonce.home import Home
from toldonce.system.programs import command_of, hook_command, relay_command

_PLUGIN_COMMAND = re.compile(r"^const COMMAND = (\[.*\])", re.MULTILINE)
# The agents that run a repository's Claude Code hooks, and whether they run the user's too.
_RUN_CLAUDE_CODES_HOOKS = {"copilot-cli": False, "cursor": True, "devin": True}


@dataclass(frozen=True)
class ClientState:
    name: str
    title: str
    wired: bool
    hooks: bool  # whether it can run any
    problem: str | None = None
    upgrade: str | None = None  # the command to run, if an earlier version wired it
    by_plugin: bool = False
    is_stranded: bool = False
    through_claude_code: bool = False  # it has no wiring of its own, and runs that one's hooks


@dataclass
class CurrentWiring:
    """The commands that are in a client's configs, whatever `setup` would write today."""

    project: Path | None
    hook: str | list[str] | None = None  # a line for the shell, or a command
    server: dict[str, Any] | None = None
    missing: list[str] = field(default_factory=list)
    disabled: str | None = None  # the setting that switches us off
    by_plugin: bool = False

    @property
    def problem(self) -> str | None:
        return self.disabled or (f"it lacks {', '.join(self.missing)}" if self.missing else None)

    @property
    def homes(self) -> list[Home]:
        """Return the homes that its commands use, when the client has no TOLDONCE_HOME of its own to pass on."""
        return [Home.locate(_home_in(words) or "~/.toldonce") for words in self._commands()]

    @property
    def setup_command(self) -> str:
        return "toldonce setup --project" if self.project else "toldonce setup"

    def is_stranded(self, home: Home) -> bool:
        """Return whether it runs an older installation on that home, which refuses the store and so does nothing."""
        paths = (Path(word) for words in self._commands() for word in words if "\0" not in word)
        script = next((path for path in paths if path.stem in (SERVER, f"{SERVER}-hook") and path.is_absolute()), None)
        return bool(script and refuses_the_store(script) and home in self.homes)

    def _commands(self) -> list[list[str]]:
        commands: list[list[str]] = []
        if self.hook:
            with suppress(ValueError):
                commands.append(shlex.split(self.hook) if isinstance(self.hook, str) else self.hook)
        if self.server and (command := self.server.get("command")):
            variables = _table(self.server, "env") | _table(self.server, "environment")
            words = command if isinstance(command, list) else [command, *(self.server.get("args") or [])]
            commands.append([*map(str, words), *(f"{name}={value}" for name, value in variables.items())])
        return commands


def launch_for(home: Home) -> Launch:
    is_default = home.root == Path.home() / ".toldonce"
    return Launch(command_of("toldonce"), [*relay_command(), *hook_command()], None if is_default else str(home.root))


def installed_clients() -> list[Client]:
    return [
        client for client in registry.all_clients() if client.folder.is_dir() or any(map(shutil.which, client.programs))
    ]


def plan_wiring(home: Home, clients: list[Client], project: Path | None) -> list[ConfigChange]:
    """Return the changes that wire a project, or else the user, and each project that an earlier version wired."""
    records, launch = read_install_state(home), launch_for(home)
    changes = []
    for client in clients:
        places = [project] if project else [None, *_outdated_projects(client, records)]
        for place in places:
            for config in client.configs(launch, place):
                record = records.get(config.path) or ConfigState(client.name, str(place) if place else None)
                record.variables = _folder_variables(client, place)
                changes.append(ConfigChange(config, record, adds=True))
    return changes


def _folder_variables(client: Client, project: Path | None) -> dict[str, str]:
    """A project's files serve the client wherever it lives, so there an unset variable tells nothing."""
    values = {name: folder_variable(name) for name in registry.CLIENTS[client.name].folder_variables}
    return {name: value for name, value in values.items() if value or not project}


def plan_unwiring(home: Home, clients: list[Client], project: Path | None, *, everywhere: bool) -> list[ConfigChange]:
    """Return the changes that take our parts out.

    `everywhere` adds each place that was ever wired: projects, and folders that a variable no longer names.
    """
    records, launch = read_install_state(home), launch_for(home)
    changes: dict[Path, ConfigChange] = {}
    for client in clients:
        configs = client.configs(launch, project)
        for path, record in records.items() if everywhere else ():
            if record.client == client.name:
                wired_then = client.configs(launch, Path(record.project) if record.project else None)
                configs += [Config(path, config.parts) for config in wired_then if config.path.stem == path.stem]
        for config in configs:
            # A file that does not name us is none of our business, even if it is broken.
            if config.path not in changes and (config.path in records or mentions_toldonce(config.path)):
                changes[config.path] = ConfigChange(
                    config, records.get(config.path) or ConfigState(client.name), adds=False
                )
    return list(changes.values())


def apply_changes(home: Home, changes: list[ConfigChange]) -> None:
    """Apply all of the changes or none, and record them in `setup.json`."""
    for change in changes:
        change.require_writable()
    before = read_install_state(home)
    added = {change.config.path: change.record for change in changes if change.adds}
    before = {path: record for path, record in before.items() if path not in added}  # so that the latest come last
    try:
        # First, so that a crash leaves nothing that uninstalling would not find.
        write_install_state(home, before | added)
    except OSError as error:
        raise Unavailable(f"{home.root} cannot be written: {error.strerror}. Nothing was changed.") from None
    apply_all(changes)
    removed = {change.config.path: change.record for change in changes if not change.adds}
    for folder in sorted({folder for record in removed.values() for folder in record.made_folders}, reverse=True):
        with suppress(OSError):
            os.rmdir(folder)
    write_install_state(home, {path: record for path, record in (before | added).items() if path not in removed})


def wiring_of(home: Home, client: Client, project: Path | None = None) -> CurrentWiring | None:
    """Return the user-wide wiring, or else the project's, or else the plugin's, or None."""
    for place in (None, project) if project else (None,):
        wired = CurrentWiring(place)
        for config in client.configs(launch_for(home), place):
            _read_wiring(client, config, wired)
        for path in client.other_settings if wired.hook else ():
            if switch := client.switched_off(settings_in(Config(path, []))):
                wired.disabled = f"{switch} in {path} switches it off"
        if wired.hook or wired.server:
            return wired
    if not any(plugin.project in (None, project) for plugin in plugins_of(client)):
        return None
    folder, its_home = plugin_folder(), ["--home", str((plugin_home(client) or home).root)]
    server = {"command": "sh", "args": [str(folder / "toldonce"), *its_home, "mcp"]}
    hook = ["sh", str(folder / "hook"), client.name, *its_home]
    return CurrentWiring(None, hook, server, disabled=wired.disabled, by_plugin=True)


def wired_clients(home: Home, project: Path | None = None) -> list[ClientState]:
    """Return how each installed client is wired."""
    states = []
    for client in installed_clients():
        try:
            wired = wiring_of(home, client, project)
            problem = wired.problem if wired else None
        except ToldonceError as error:
            wired, problem = None, str(error)
        has_hooks = registry.dialect(client.name) is not None
        upgrade = upgrade_command(home, client, project)
        state = ClientState(client.name, client.title, bool(wired), has_hooks, problem, upgrade)
        if not wired:
            state = replace(state, through_claude_code=runs_claude_codes_hooks(home, client, project))
        elif wired.is_stranded(home):
            state = replace(state, is_stranded=True, upgrade=wired.setup_command)
        else:
            state = replace(state, by_plugin=wired.by_plugin)
        states.append(state)
    return states


def stranded_clients(home: Home) -> list[Client]:
    """Return the clients that run too old an installation, for the user or in a project that `setup` wired."""
    records, found = read_install_state(home).values(), []
    for client in installed_clients():
        projects = {Path(record.project) for record in records if record.project and record.client == client.name}
        with suppress(ToldonceError):
            if any((wired := wiring_of(home, client, at)) and wired.is_stranded(home) for at in (None, *projects)):
                found.append(client)
    return found


def runs_claude_codes_hooks(home: Home, client: Client, project: Path | None) -> bool:
    """Return whether the client would run our hooks in Claude Code's settings here."""
    if client.name not in _RUN_CLAUDE_CODES_HOOKS:
        return False
    claude_code = registry.find_client("claude-code")
    places = [*([project] if project else []), *([None] if _RUN_CLAUDE_CODES_HOOKS[client.name] else [])]
    if any(payloads.has_hook(config.path) for place in places for config in hook_configs(claude_code, place)):
        with suppress(ToldonceError):
            return bool((wired := wiring_of(home, claude_code, project)) and not wired.is_stranded(home))
    return False


def _outdated_projects(client: Client, records: dict[Path, ConfigState]) -> list[Path]:
    projects = {Path(record.project) for record in records.values() if record.project and record.client == client.name}
    return [project for project in sorted(projects) if any(map(is_outdated, hook_configs(client, project)))]


def _home_in(words: list[str]) -> str | None:
    if "--home" in words[:-1]:
        return words[words.index("--home") + 1].removesuffix(";")
    return next((word.partition("=")[2] for word in words if word.startswith("TOLDONCE_HOME=")), None)


def mentions_toldonce(path: Path) -> bool:
    try:
        return SERVER in (read_config(path) or "")
    except BadInput:
        return False


def _read_wiring(client: Client, config: Config, wired: CurrentWiring) -> None:
    if isinstance(config.parts[0], Plugin):
        found = _PLUGIN_COMMAND.search(read_config(config.path) or "")
        with suppress(ValueError):
            wired.hook = json.loads(found[1]) if found else None
        if not wired.hook:
            wired.missing.append("the plugin")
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
            if absent := [event for event, line in lines.items() if not line and event not in part.newer]:
                wired.missing.append(f"the hook for {', '.join(absent)}" if wired.hook else "the hooks")


def _table(settings: dict[str, Any], key: str) -> dict[str, Any]:
    table = settings.get(key)
    return table if isinstance(table, dict) else {}


def _our_line(items: object) -> str | None:
    handlers = [handler for item in items for handler in handlers_in(item)] if isinstance(items, list) else []
    return next((str(handler["command"]) for handler in handlers if is_our_handler(handler)), None)
