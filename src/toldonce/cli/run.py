"""Running one command: parse its options, run its operation in the daemon or here, and print the result."""

import os

from toldonce.api import dispatch, registry
from toldonce.api.remote import Form, ask_daemon, formatted, unexpected
from toldonce.calls.caller import Caller
from toldonce.cli.command import CliCommand
from toldonce.cli.commands import COMMANDS
from toldonce.cli.options import Parser, add_options, given_arguments
from toldonce.cli.terminal import Terminal
from toldonce.errors import ToldonceError
from toldonce.runtime import Runtime
from toldonce.text.display import printable


def run_command(command: CliCommand, arguments: list[str]) -> int:
    """Run the command, and return its exit code."""
    operation = command.operation
    below = [words for words, other in COMMANDS.items() if words.startswith(f"{command.words} ") and other.summary]
    see_also = f"See also: {', '.join(below)}." if below else None
    parser = Parser(f"toldonce {command.words}", description=operation.description.replace("%", "%%"), epilog=see_also)
    add_options(parser, command)
    parsed = parser.parse_intermixed_args(arguments) if "--" not in arguments else parser.parse_args(arguments)
    given = given_arguments(parsed)
    form: Form = "json" if getattr(parsed, "_json", False) else "text"
    terminal, code = Terminal(), 0
    with Runtime() as runtime:
        caller = Caller(runtime=runtime, folder=os.getcwd(), confirm=terminal.confirm)
        if not given.get("quiet"):
            caller.progress = terminal.progress
        if project := getattr(parsed, "_project", None):
            caller.point_at(project)
        if operation.reach in registry.REMOTE:
            _ = runtime.settings.general  # a fault in the file is an error here; the daemon would pass over it
        try:
            if (output := ask_daemon(caller, operation, given, form)) is None:
                result = dispatch.run(caller, operation, given)
                output, code = formatted(result, form) if result is not None else "", getattr(result, "exit_code", 0)
        except (ToldonceError, OSError):
            raise
        except Exception as error:
            raise ToldonceError(unexpected(runtime, command.words, error)) from error
        finally:
            terminal.close()
        if output:
            print(printable(output), flush=True)
    return code
