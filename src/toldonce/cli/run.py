"""Running one command: parse its options, run its operation in the daemon or here, and print the result."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from toldonce.api import dispatch, registry
from toldonce.api.dispatch import Form, ask_daemon, formatted, unexpected
from toldonce.api.operation import AnyOperation
from toldonce.calls.caller import Caller
from toldonce.cli.check_options import with_values_attached
from toldonce.cli.command import CliCommand
from toldonce.cli.commands import COMMANDS
from toldonce.cli.options import Parser, add_options, given_arguments
from toldonce.errors import BadInput, BlockStands, ToldonceError
from toldonce.home import Home
from toldonce.ipc.control import is_running
from toldonce.lazy import LazyPackage
from toldonce.runtime import Runtime
from toldonce.share.membership import may_send_to
from toldonce.store.changes.weakening import Lifting, lifting_blocks
from toldonce.text.display import printable

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    import toldonce.install.status
else:
    toldonce = LazyPackage("toldonce")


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

    def confirm_lifting(self, name: str, deed: str) -> bool:
        """Have a person type the name of a block. Neither a pipe nor `--yes` stands in for that."""
        if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
            return False
        self.close()
        question = f"[{name}] is a block, and would be weakened: {deed} {name}.\nTo go ahead, type its name: "
        print(printable(question), end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip() == name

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
    arguments = with_values_attached(arguments)
    parsed = parser.parse_intermixed_args(arguments) if "--" not in arguments else parser.parse_args(arguments)
    given = given_arguments(parsed, command)
    form: Form = "json" if getattr(parsed, "_json", False) else "text"
    terminal, code = Terminal(), 0
    with Runtime() as runtime, _telling_of_migration(runtime.home, command):
        caller = Caller(runtime=runtime, folder=os.getcwd(), confirm=terminal.confirm)
        if not given.get("quiet"):
            caller.progress = terminal.progress
        if project := getattr(parsed, "_project", None):
            caller.point_at(project)
        if operation.reach in registry.REMOTE:
            _ = runtime.settings.general  # a fault in the file is an error here; the daemon would pass over it
        try:
            if (output := _through_daemon(caller, operation, given, form)) is None:
                result = _run_here(caller, operation, given, terminal)
                output, code = formatted(result, form) if result is not None else "", getattr(result, "exit_code", 0)
        except (ToldonceError, OSError):
            raise
        except Exception as error:
            raise ToldonceError(unexpected(runtime, command.words, error)) from error
        finally:
            terminal.close()
        if output:
            print(printable(output), flush=True)
        if operation.has("tells_team"):
            _tell_the_team(caller)
    return code


@contextmanager
def _telling_of_migration(home: Home, command: CliCommand) -> Iterator[None]:
    """Say where memory is off, if the store is upgraded meanwhile. Its backup tells, whichever process does it."""
    pattern = f"backups/{home.memory_db.stem}-format-*.db"
    before = set(home.root.glob(pattern))
    try:
        yield
    finally:
        is_untold = command.words not in ("status", "doctor") and set(home.root.glob(pattern)) - before
        if is_untold and (line := toldonce.install.status.after_migration(home)):
            print(f"toldonce: {line}", file=sys.stderr)


def _tell_the_team(caller: Caller) -> None:
    """Send a change that the team should have, if no daemon runs to do so."""
    jobs = registry.BackgroundJobs
    syncs: list[AnyOperation] = [jobs.sync_with_team] * may_send_to(caller.store, "team")
    syncs += [jobs.sync_folders] * may_send_to(caller.store, "folder")
    for sync in syncs if syncs and not is_running(caller.runtime.home) else ():
        try:
            told = dispatch.run(caller, sync, {"when": "unsent"}).text
        except ToldonceError as error:
            told = str(error)
        if told:
            print(printable(told), file=sys.stderr)


def _through_daemon(caller: Caller, operation: AnyOperation, given: dict[str, Any], form: Form) -> str | None:
    if given.get("yes") is None and operation.name == "erase_user":
        return None  # only this process can ask the person
    try:
        return ask_daemon(caller, operation, given, form)
    except BlockStands:
        return None  # only this process can ask the person


def _run_here(caller: Caller, operation: AnyOperation, given: dict[str, Any], terminal: Terminal) -> Any:
    """Run the operation, and again for each block in its way that the person lifts. No lock is held while they type."""
    with lifting_blocks(Lifting()) as lifting:

        def lifts() -> bool:
            refused, lifting.refused = lifting.refused, {}
            agreed = {entry for entry, (name, deed) in refused.items() if terminal.confirm_lifting(name, deed)}
            lifting.ids |= agreed
            return bool(agreed)

        while True:
            try:
                # The parser has given every argument its type, but for a step that is written as JSON.
                result = (dispatch.invoke if operation.name == "chain" else dispatch.run)(caller, operation, given)
            except BlockStands:
                if not lifts():
                    raise
            else:
                # A pull passes over such a record and goes on, and taking the rest again changes nothing.
                if not operation.has("pulls") or not lifts():
                    return result
