"""Write docs/reference.md, and add to the snapshot of the public surface. Both are read off the running code."""

import argparse
import inspect
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, cast, get_args, get_type_hints

import toldonce
from toldonce.adapters import pydantic_ai
from toldonce.cli.commands import all_menus, load
from toldonce.cli.menu import Command
from toldonce.cli.options import add_options
from toldonce.doctor.storage import SECTIONS
from toldonce.operations import registry, tools
from toldonce.operations.parameters import choices_of
from toldonce.proxy.serve import ProxySettings
from toldonce.runtime import Runtime
from toldonce.server import api, mcp
from toldonce.team.routes import Team

ROOT = Path(__file__).resolve().parent.parent
REFERENCE = ROOT / "docs/reference.md"
SNAPSHOT = ROOT / "tests/compatibility/surface.txt"
SETTINGS = SECTIONS | {"proxy": ProxySettings}
OPENING = """\
# Reference

Written by `python scripts/reference.py` from the code. All that stands here is public, and stays in later releases.

A command works on the project of the working directory, or on `--project NAME_OR_FOLDER`. One that has a result prints
it as JSON with `--json`. Bad input exits 2 and changes nothing; any other failure exits 1. `toldonce --home FOLDER …`
stands for `TOLDONCE_HOME=FOLDER`.

Where a command names an operation, `toldonce call OPERATION JSON` and the method `Memory.OPERATION` take the same
arguments, with underscores for dashes. Those marked HTTP are also `POST /memory/OPERATION`; see [apps](apps.md).
"""


def options_of(command: Command) -> list[argparse.Action]:
    parser = argparse.ArgumentParser(add_help=False)
    add_options(parser, load(command))
    return parser._actions


def spelled(action: argparse.Action) -> str:
    if not action.option_strings:
        shape = {"?": "[{}]", "*": "[{} …]", "+": "{} …"}.get(str(action.nargs), "{}")
        return shape.format(action.metavar)
    return ", ".join(action.option_strings) + (f" {action.metavar}" if action.metavar else "")


def command_section(command: Command) -> Iterator[str]:
    operation = load(command)
    options = [each for each in options_of(command) if not each.dest.startswith("_")]
    required = [spelled(each) for each in options if each.required or not each.option_strings]
    yield f"### `{' '.join(['toldonce', command.words, *required])}`\n"
    is_operation = operation in registry.every()
    note = (
        f" Operation `{operation.name}`{', HTTP' if operation.reach in registry.REMOTE else ''}."
        if is_operation
        else ""
    )
    yield f"{operation.description}{note}\n"
    if listed := [each for each in options if each.help or each.option_strings]:
        yield from (
            f"- `{spelled(each)}`" + (f": {each.help.replace('%%', '%')}" if each.help else "") for each in listed
        )
        yield ""


def reference() -> str:
    lines = [
        OPENING,
        "## Agent tools\n",
        "Required arguments are bold. Once a team is joined, `team_recall` is added.\n",
    ]
    lines += ["| Tool | Arguments | What the agent is told |", "|---|---|---|"]
    for tool in tools.agent_tools():
        required = tool.schema.get("required", [])
        arguments = ", ".join(f"**{name}**" if name in required else name for name in tool.schema["properties"])
        lines.append(f"| `{tool.name}` | {arguments} | {tool.description} |")
    lines.append("")
    for menu in all_menus():
        lines.append(f"## {menu.heading}\n")
        lines += [line for command in menu.commands if command.summary for line in command_section(command)]
    return "\n".join(lines)


def members(prefix: str, kind: Any, seen: set[type]) -> Iterator[str]:
    """The fields of a result, and of all that it holds."""
    for inner in get_args(kind):
        yield from members(prefix, inner, seen)
    if isinstance(kind, type) and is_dataclass(kind) and kind not in seen:
        is_entry = issubclass(kind, toldonce.Entry) and prefix != "python Entry"
        inherited = {each.name for each in fields(toldonce.Entry)} if is_entry else set()
        for field in (each for each in fields(kind) if each.name not in inherited):
            yield f"{prefix}.{field.name}"
            yield from members(f"{prefix}.{field.name}", field.type, seen | {kind})


def surface() -> set[str]:
    """A line for each thing that a program may rely on. Making an argument required takes its `optional` line away."""
    lines = {f"python {name}" for name in toldonce.__all__} | set(members("python Entry", toldonce.Entry, set()))
    lines |= {f"python Memory.{name}" for name in vars(toldonce.Memory) if not name.startswith("_")}
    for owner in (toldonce.Memory, *(getattr(pydantic_ai, name) for name in pydantic_ai.__all__)):
        lines |= {f"python {owner.__name__}({name})" for name in inspect.signature(owner).parameters}
    for operation in registry.every():
        lines.add(f"operation {operation.name}")
        lines |= {f"route /memory/{operation.name}"} if operation.reach in registry.REMOTE else set()
        lines |= set(members(f"result {operation.name}", get_type_hints(operation.function)["return"], set()))
        for position, each in enumerate(operation.parameters):
            values = choices_of(each.item_type or each.type) or ()
            facts = [
                f"at {position}",
                *([] if each.required else ["optional"]),
                *(f"takes {value}" for value in values),
            ]
            lines |= {f"argument {operation.name}.{each.name} {fact}" for fact in facts}
    for command in (command for menu in all_menus() for command in menu.commands if command.summary):
        words = [word for each in options_of(command) for word in each.option_strings or [each.dest.upper()]]
        lines |= {f"command {command.words} {word}".strip() for word in ["", *words]}
    lines |= {f"tool {tool.name}" for tool in tools.agent_tools()}
    lines |= {
        f"setting {name}.{each.name}".replace(" .", " ") for name, shape in SETTINGS.items() for each in fields(shape)
    }
    return lines | set(routes())


def routes() -> Iterator[str]:
    runtime, no_database = Runtime(), cast(Any, None)  # neither is opened to list its routes
    for route in [*api.routes(runtime), *mcp.routes(runtime, mcp.StreamableHttp(runtime))]:
        yield f"route {vars(route)['path']}"
    yield from (f"team route {route.method} {route.path}" for route in Team(no_database, 1).routes)


def main() -> None:
    REFERENCE.write_text(reference(), encoding="utf-8")
    released = set(SNAPSHOT.read_text(encoding="utf-8").splitlines()) if SNAPSHOT.exists() else set()
    SNAPSHOT.write_text("\n".join(sorted(released | surface())) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
