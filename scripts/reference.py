"""Write docs/reference.md, and add to the snapshot of the public surface. Both are read off the running code."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from toldonce.api import registry, tools
from toldonce.cli.commands import MENUS, CliCommand
from toldonce.cli.options import add_options

ROOT = Path(__file__).resolve().parent.parent
REFERENCE = ROOT / "docs/reference.md"
OPENING = """\
# Reference

Written by `python scripts/reference.py` from the code. All that stands here is public, and stays in later releases.

A command works on the project of the working directory, or on `--project NAME_OR_FOLDER`. One that has a result prints
it as JSON with `--json`. Bad input exits 2 and changes nothing; any other failure exits 1. `toldonce --home FOLDER …`
stands for `TOLDONCE_HOME=FOLDER`.

Where a command names an operation, `toldonce call OPERATION JSON` and the method `Memory.OPERATION` take the same
arguments, with underscores for dashes. Those marked HTTP are also `POST /memory/OPERATION`; see [apps](apps.md).
"""


def options_of(command: CliCommand) -> list[argparse.Action]:
    parser = argparse.ArgumentParser(add_help=False)
    add_options(parser, command)
    return parser._actions


def spelled(action: argparse.Action) -> str:
    if not action.option_strings:
        shape = {"?": "[{}]", "*": "[{} …]", "+": "{} …"}.get(str(action.nargs), "{}")
        return shape.format(action.metavar)
    return ", ".join(action.option_strings) + (f" {action.metavar}" if action.metavar else "")


def command_section(command: CliCommand) -> Iterator[str]:
    operation = command.operation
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
    for heading, menu in MENUS.items():
        lines.append(f"## {heading}\n")
        lines += [line for command in menu if command.summary for line in command_section(command)]
    return "\n".join(lines)


def main() -> None:
    REFERENCE.write_text(reference(), encoding="utf-8")


if __name__ == "__main__":
    main()
