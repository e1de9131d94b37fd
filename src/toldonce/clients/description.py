"""How a client's module says where that client keeps things, and what `setup` must put there. Plain data."""

import os
import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

SERVER = "toldonce"
_folder_variables: dict[str, str] = {}
PLUGIN_SERVER = f"plugin_{SERVER}_{SERVER}"  # Claude Code's name for it, if the plugin brings it
Shell = Literal["posix", "powershell", "cmd"]
IS_WINDOWS = os.name == "nt"
_SPECIAL_IN_DOUBLE_QUOTES = re.compile("([$`“”„]+)")


class Launch(NamedTuple):
    """The absolute commands by which a client starts us."""

    program: list[str]
    hook: list[str]
    home: str | None = None  # None for the default one

    def hook_command(self, client: str) -> list[str]:
        return [*self.hook, client, *(["--home", self.home] if self.home else [])]

    def hook_line(self, client: str, *, takes_heredoc: bool = False) -> str:
        """Return the hook's line for this system. A here-document that a client appends must reach its first part."""
        if IS_WINDOWS:
            return windows_line(self.hook_command(client))
        line = posix_line(self.hook_command(client))
        return f"{{ {line}; }}" if takes_heredoc else line

    @property
    def environment(self) -> dict[str, str]:
        return {"TOLDONCE_HOME": self.home} if self.home else {}

    def server(self, *options: str) -> dict[str, Any]:
        """Return the entry that most clients take for an MCP server on stdio."""
        entry = {"command": self.program[0], "args": [*self.program[1:], "mcp", *options]}
        return {**entry, "env": self.environment} if self.home else entry


class Hooks(NamedTuple):
    """An item for each event's list under the key `hooks`."""

    items: dict[str, dict[str, Any]]
    requires: dict[str, Any] | None = None  # top-level keys without which the client ignores hooks
    newer: tuple[str, ...] = ()  # the events that an earlier version did not wire


class Server(NamedTuple):
    table: str  # the key under which the client lists its MCP servers
    entry: dict[str, Any]


class Listed(NamedTuple):
    """One value in a list."""

    keys: tuple[str, ...]
    value: str


class Plugin(NamedTuple):
    """A whole file of ours. Its line `const COMMAND = [...]` names the hook command."""

    text: str


Part = Hooks | Server | Listed | Plugin


class Config(NamedTuple):
    path: Path
    parts: list[Part]


class SelfTestCall(NamedTuple):
    """A shell command that `doctor` pretends a session is about to run."""

    session: str
    folder: str
    command: str


class Client(NamedTuple):
    """Where a client keeps things on this machine. What it can do is in `registry.CLIENTS`."""

    name: str
    title: str
    folder: Path  # of its user-wide settings
    configs: Callable[[Launch, Path | None], list[Config]]  # for the user, or for one project
    programs: tuple[str, ...] = ()
    # The payload that the client sends before it runs a shell command. None for a client without hooks.
    selftest_payload: Callable[[SelfTestCall], dict[str, Any]] | None = None
    windows_shell: Shell = "posix"  # what runs its hooks there. Without Git Bash, PowerShell stands in for "posix"
    switched_off: Callable[[dict[str, Any]], str | None] = lambda settings: None  # names a setting that stops hooks
    other_settings: tuple[Path, ...] = ()  # files that hold nothing of ours, and may have such a setting
    session_variable: str | None = None  # by which it tells an MCP server the session's id
    next_step: str | None = None  # what the user must do once it is wired
    step_after_upgrade: str | None = None  # the same, once an earlier version's wiring is replaced
    rules_place: str | None = None  # for a client without hooks: where the user should put instructions
    # Where `sleep` may put lessons: a file that it loads in every project, or the folder of its notes on one.
    instructions: Path | None = None
    memory: Callable[[Path], Path | None] = lambda project: None
    memories: str | None = None  # a glob of all such folders, below its own


def posix_line(command: list[str]) -> str:
    """Return the command as a line that always exits 0: a client takes a missing script's exit code for a veto."""
    return f"{shlex.join(command)} || true"


def windows_line(command: list[str]) -> str:
    """Return one line for Git Bash, PowerShell from 5.1 on and cmd, as a client's choice may change after `setup`.

    The first two end at the first `exit`. cmd knows neither `;` nor `'`: it passes those words on to the hook, which
    ignores them, and ends at the second. A comment would not do, since clients wrap the line in text of their own.
    """
    return " ".join(map(windows_word, command)) + " ; exit 0; '& exit 0 &'"


def windows_word(word: str) -> str:
    """Quote a path folder by folder: PowerShell takes a word that begins with a quote for text, and does not run it."""
    return "/".join(map(_windows_name, re.split(r"[\\/]", word)))


def _windows_name(name: str) -> str:
    if re.fullmatch(r"[\w.:=-]*", name, re.ASCII):
        return name
    pieces = _SPECIAL_IN_DOUBLE_QUOTES.split(name)
    return "".join(f"'{piece}'" if index % 2 else f'"{piece}"' for index, piece in enumerate(pieces) if piece)


def use_folder_variables(values: Mapping[str, str]) -> dict[str, str]:
    """Have this process go by these values in place of its environment's. Returns those that it went by so far."""
    global _folder_variables
    before, _folder_variables = _folder_variables, dict(values)
    return before


def folder_variable(name: str) -> str:
    """Return the absolute folder that an environment variable names, or nothing."""
    value = _folder_variables.get(name, os.environ.get(name))
    return os.path.abspath(os.path.expanduser(value)) if value else ""


def folder_from(variable: str, default: str) -> Path:
    """Return the absolute folder that an environment variable names, or else the default."""
    return Path(folder_variable(variable) or os.path.abspath(os.path.expanduser(default)))


def switched_off(settings: dict[str, Any], table: str, key: str) -> str | None:
    """Return the setting's dotted name if it is false."""
    values = settings.get(table)
    return f"{table}.{key}" if isinstance(values, dict) and values.get(key) is False else None


def hook_groups(line: str, timeout: int, matchers: dict[str, str | None]) -> dict[str, dict[str, Any]]:
    """Return hooks in the shape that several clients share: for each event, handlers under a matcher of tool names."""
    handler = {"type": "command", "command": line, "timeout": timeout}
    return {event: ({"matcher": tools} if tools else {}) | {"hooks": [handler]} for event, tools in matchers.items()}
