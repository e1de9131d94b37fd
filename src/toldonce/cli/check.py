"""Running `toldonce check`. It needs no store, and the usual way of running a command would import one."""

import json
import os

from toldonce.cli.command import CliCommand
from toldonce.cli.options import Parser, add_options, given_arguments
from toldonce.text.display import printable


def run_check(command: CliCommand, arguments: list[str]) -> int:
    parser = Parser("toldonce check", description=command.operation.description)
    add_options(parser, command)
    parsed = parser.parse_args(arguments)
    if parsed._project:
        os.chdir(parsed._project)
    report = command.operation.function(None, **given_arguments(parsed, command))  # type: ignore[arg-type]
    print(json.dumps(report, default=vars) if parsed._json else printable(report.render()))
    return int(report.exit_code)
