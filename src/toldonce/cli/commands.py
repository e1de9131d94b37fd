"""The commands of all menus, and the help that lists them."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from toldonce.cli import menus
from toldonce.cli.menu import Command, Menu

if TYPE_CHECKING:
    from toldonce.operations.declare import Operation


def all_menus() -> list[Menu]:
    names = sorted(name[:-3] for name in os.listdir(menus.__path__[0]) if name.endswith(".py") and name[0] != "_")
    return sorted((import_module(f"{menus.__name__}.{name}").MENU for name in names), key=lambda menu: menu.order)


def all_commands() -> dict[str, Command]:
    return {command.words: command for menu in all_menus() for command in menu.commands}


def load(command: Command) -> "Operation":
    from toldonce.operations.declare import DECLARED, Operation

    module, _, name = command.target.partition(":")
    function = getattr(import_module(f"toldonce.{module}"), name)
    declared = DECLARED.get(name.rstrip("_"))
    if declared and declared.function is function:
        return declared
    return Operation(function, command.positional, "local", reads_only=False)


def overview(group: str = "") -> str:
    """The help for all commands, or for those that start with a word."""
    lines = [f"usage: toldonce {group + ' ' if group else '[--home FOLDER] '}COMMAND [options]"]
    if not group:
        lines += ["", "Tell a coding agent something once. New here? Run `toldonce demo`, then `toldonce setup`."]
    for menu in all_menus():
        listed = [each for each in menu.commands if each.summary and (not group or each.words.split()[0] == group)]
        if listed:
            lines += ["", f"{menu.heading}:", *(f"  {each.words:<20} {each.summary}" for each in listed)]
    return "\n".join([*lines, "", "`toldonce COMMAND --help` shows a command's options."])
