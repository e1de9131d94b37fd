"""Write the parts of the manual that come from the code: the reference, and the tables of limits and settings."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from scripts import tables
from toldonce.api import registry, tools
from toldonce.cli.command import CliCommand
from toldonce.cli.commands import MENUS
from toldonce.cli.options import add_options

ROOT = Path(__file__).resolve().parent.parent
MARKER = "<!-- Written by `python -m scripts.reference`. -->"
OPENING = """\
# Reference

Written by `python -m scripts.reference` from the code. All of it is public: a program that follows it keeps
working, or the [changelog](../CHANGELOG.md) gives the upgrade step.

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


def with_table(page: Path, table: str) -> str:
    """Return the page with the table in place of the one that follows the marker."""
    before, after = page.read_text(encoding="utf-8").split(MARKER)
    return f"{before}{MARKER}\n\n{table}\n" + re.sub(r"\A\s*(\|.*\n)*", "", after)


def pages() -> dict[Path, str]:
    limits, settings = ROOT / "docs/limits.md", ROOT / "docs/settings.md"
    return {
        ROOT / "docs/reference.md": reference(),
        limits: with_table(limits, tables.limits()),
        settings: with_table(settings, tables.settings()),
    }


def main() -> None:
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
