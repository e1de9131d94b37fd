"""Running one command: parse its options, run its operation in the daemon or here, and print the result."""

import os
import sys
from typing import TYPE_CHECKING

from toldonce.api import dispatch, registry
from toldonce.api.dispatch import Form, ask_daemon, formatted, unexpected
from toldonce.calls.caller import Caller
from toldonce.cli.command import CliCommand
from toldonce.cli.commands import COMMANDS
from toldonce.cli.options import Parser, add_options, given_arguments
from toldonce.errors import BadInput, ToldonceError
from toldonce.runtime import Runtime
from toldonce.text.display import printable

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


class Terminal:
    def __init__(self) -> None:
        self._bars: Progress | None = None
        self._tasks: dict[str, TaskID] = {}

    def progress(self, doing: str, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            return
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        if self._bars is None:
            self._bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bars.start()
        if doing not in self._tasks:
            self._tasks[doing] = self._bars.add_task(escape(printable(doing)))
        self._bars.update(self._tasks[doing], completed=done, total=total or None)

    def confirm(self, preview: str, question: str) -> bool:
        self.close()
        if preview:
            print(printable(preview), file=sys.stderr)
        print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
        if not (answer := sys.stdin.readline()):
            print(file=sys.stderr)
            raise BadInput("Nothing was changed. To go ahead without being asked, add --yes.")
        return answer.strip().lower() in ("y", "yes")

    def close(self) -> None:
        if self._bars:
            self._bars.stop()
        self._bars, self._tasks = None, {}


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
