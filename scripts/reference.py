"""Write the parts of the manual that come from the code: the reference, the limits and the settings."""

import argparse
import re
from pathlib import Path

from scripts import tables
from toldonce.api import registry, tools
from toldonce.api.tool_schemas import Tool
from toldonce.cli.command import CliCommand
from toldonce.cli.commands import MENUS
from toldonce.cli.options import add_options

ROOT = Path(__file__).resolve().parent.parent
MARKER = "<!-- Written by `python -m scripts.reference`. -->"
OPENING = f"""\
# Reference

{MARKER}

Each command stands here with its options, which its `--help` explains. `remember` and `revise` also take
[checks](checks.md).

A command works on the project of the working directory, or on `--project NAME_OR_FOLDER`, and prints its result as JSON
with `--json`. Bad input exits 2 and changes nothing; any other failure exits 1. `toldonce --home FOLDER …` stands for
`TOLDONCE_HOME=FOLDER`.

Most commands are also operations, for `toldonce call` and [your own code](apps.md). An operation has its command's name
and options, with underscores for spaces and dashes. Where its name differs, that stands in parentheses.
"""


def options_of(command: CliCommand) -> list[argparse.Action]:
    parser = argparse.ArgumentParser(add_help=False)
    add_options(parser, command)
    return parser._actions


def spelled(action: argparse.Action) -> str:
    if not action.option_strings:
        shape = {"?": "[{}]", "*": "[{} …]", "+": "{} …"}.get(str(action.nargs), "{}")
        return shape.format(action.metavar)
    return f"{action.option_strings[0]} {action.metavar}"


def command_line(command: CliCommand) -> str:
    options = [each for each in options_of(command) if not each.dest.startswith("_")]
    required = [each for each in options if each.required or not each.option_strings]
    usage = " ".join(["toldonce", command.words, *map(spelled, required)])
    parts = [f"- `{usage}`: {command.summary}{'' if command.summary.endswith('?') else '.'}"]
    if flags := [each.option_strings[0] for each in options if each not in required]:
        parts.append(f"`{' '.join(flags)}`")
    if command.operation in registry.every() and command.operation.name != re.sub("[ -]", "_", command.words):
        parts.append(f"(`{command.operation.name}`)")
    return " ".join(parts)


def tool_line(tool: Tool) -> str:
    required = tool.schema.get("required", [])
    arguments = ", ".join(f"**{name}**" if name in required else name for name in tool.schema["properties"])
    return f"- `{tool.name}`: {arguments or 'no arguments'}"


def reference() -> str:
    lines = [OPENING]
    for heading, menu in MENUS.items():
        lines += [f"## {heading}\n", *(command_line(command) for command in menu if command.summary), ""]
    served = ", ".join(f"`{operation.name}`" for operation in registry.every(registry.REMOTE))
    lines += [
        "## Agent tools\n",
        "Required arguments are bold, and `toldonce tools` prints the schemas. A team adds `team_recall`.\n",
        *map(tool_line, tools.agent_tools()),
        "\n## Operations over HTTP\n",
        f"`POST /memory/OPERATION` serves {served}.\n",
    ]
    return "\n".join(lines)


def with_generated(page: Path, text: str) -> str:
    """Return the page with the text in place of the table or list that follows the marker."""
    before, after = page.read_text(encoding="utf-8").split(MARKER)
    return f"{before}{MARKER}\n\n{text}\n" + re.sub(r"\A\s*([|-].*\n)*", "", after)


def pages() -> dict[Path, str]:
    limits, settings = ROOT / "docs/limits.md", ROOT / "docs/settings.md"
    return {
        ROOT / "docs/reference.md": reference(),
        limits: with_generated(limits, tables.limits()),
        settings: with_generated(settings, tables.settings()),
    }


def main() -> None:
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
