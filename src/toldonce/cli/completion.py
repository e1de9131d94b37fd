"""`toldonce completion`: a completion script for a shell."""

from collections.abc import Callable, Mapping
from typing import Literal

import shtab

from toldonce.calls.caller import Caller
from toldonce.cli.command import CliCommand
from toldonce.cli.options import Parser, add_options

Shell = Literal["bash", "zsh", "tcsh"]


def completing(commands: Mapping[str, CliCommand]) -> Callable[[Caller, Shell], None]:
    """Return the `completion` command. It describes the list of commands, which therefore hands itself in."""

    def completion(caller: Caller, shell: Shell) -> None:
        """Print a completion script. For bash: eval "$(toldonce completion bash)"."""
        print(shtab.complete(_parser_of(commands), shell))

    return completion


def _parser_of(commands: Mapping[str, CliCommand]) -> Parser:
    """Return one parser with a subparser for each word of each command."""
    parsers = {"": Parser("toldonce")}
    groups = {}
    for words, command in commands.items():
        if not command.summary:
            continue
        parent = ""
        for word in words.split():
            path = f"{parent} {word}".strip()
            if parent not in groups:
                groups[parent] = parsers[parent].add_subparsers()
            if path not in parsers:
                parsers[path] = groups[parent].add_parser(word, help=command.summary if path == words else word)
            parent = path
        add_options(parsers[words], command)
        for action in parsers[words]._actions:
            if getattr(action, "takes_path", False):
                vars(action)["complete"] = shtab.FILE
    return parsers[""]
