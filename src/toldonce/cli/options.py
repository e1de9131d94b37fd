"""A command's options, derived from its function's signature."""

import argparse
import json
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, NoReturn, get_origin

from toldonce.calls.parameters import Parameter, choices_of
from toldonce.cli.check_options import add_check_options, given_checks
from toldonce.cli.command import CliCommand
from toldonce.errors import BadInput
from toldonce.model.chain import NewStep


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}. See `{self.prog} --help`.")


def add_options(parser: argparse.ArgumentParser, command: CliCommand) -> None:
    operation = command.operation
    by_name = {parameter.name: parameter for parameter in operation.parameters}
    for name in command.positional:
        parameter = by_name[name]
        required, optional = ("+", "*") if parameter.item_type or name == command.unquoted else (None, "?")
        count = required if parameter.required and name not in command.inferred else optional
        _add(parser, parameter, name, nargs=count, metavar=name.upper(), default=None)
    for name, parameter in by_name.items():
        if name == "checks":
            add_check_options(parser)
        elif name not in command.positional:
            _add_flag(parser, parameter)
    if "project" not in by_name:
        parser.add_argument(
            "--project", dest="_project", metavar="PROJECT", help="a name or folder; by default, this one"
        )
    if operation.function.__annotations__.get("return") is not None:
        parser.add_argument("--json", dest="_json", action="store_true", help="print the result as JSON")


def given_arguments(parsed: argparse.Namespace, command: CliCommand) -> dict[str, Any]:
    named = {name: value for name, value in vars(parsed).items() if value not in (None, []) and name[0] != "_"}
    if (checks := given_checks(parsed)) is not None:
        named["checks"] = checks
    if command.unquoted in named:
        named[command.unquoted] = " ".join(named[command.unquoted])
    return named | {name: infer(named) for name, infer in command.inferred.items() if name not in named}


def _add_flag(parser: argparse.ArgumentParser, parameter: Parameter) -> None:
    word = parameter.name.rstrip("_").replace("_", "-")
    flag = f"-{word}" if len(word) == 1 else f"--{word}"
    common: dict[str, Any] = {"dest": parameter.name, "default": None}
    if parameter.type is not bool:
        metavar = parameter.name.rstrip("_").upper()
        action = "append" if parameter.item_type else "store"
        _add(parser, parameter, flag, action=action, required=parameter.required, metavar=metavar, **common)
    elif parameter.default is None:
        parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=_help(parameter), **common)
    elif parameter.default:
        parser.add_argument(f"--no-{word}", action="store_false", help=f"do not {_help(parameter)}", **common)
    else:
        parser.add_argument(flag, action="store_true", help=_help(parameter), **common)


def _add(parser: argparse.ArgumentParser, parameter: Parameter, name: str, **settings: Any) -> None:
    kind = parameter.item_type or parameter.type
    if is_dataclass(kind) and kind is not NewStep:
        settings["metavar"] = ":".join(member.name.upper() for member in fields(kind))
    choices = choices_of(kind)
    action = parser.add_argument(name, type=_converter(kind), choices=choices, help=_help(parameter), **settings)
    vars(action)["takes_path"] = kind is Path


def _help(parameter: Parameter) -> str:
    choices = choices_of(parameter.item_type or parameter.type)
    has_default = parameter.default not in (None, "", 0) and parameter.type is not bool and not parameter.item_type
    parts = [
        parameter.description,
        choices and f"one of {', '.join(choices)}",
        parameter.item_type and "may be repeated",
        has_default and f"default {parameter.default}",
    ]
    return "; ".join(part for part in parts if isinstance(part, str) and part).replace("%", "%%")


def _json_value(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f"it is not JSON ({error})") from None


def _converter(kind: Any) -> Callable[[str], Any]:
    if choices_of(kind):
        return str.lower
    if kind is NewStep:
        return str  # a name, or JSON that is checked with the other arguments
    if get_origin(kind) is Mapping:
        return _json_value
    if not is_dataclass(kind):
        return kind  # type: ignore[no-any-return]
    members = fields(kind)

    def convert(text: str) -> Any:
        try:
            values = zip(members, text.split(":"), strict=True)
            return kind(*(_converter(member.type)(value) for member, value in values))  # type: ignore[operator]
        except ValueError:
            shape = ":".join(member.name.upper() for member in members)
            raise argparse.ArgumentTypeError(f"{text!r} is not {shape}") from None

    return convert
