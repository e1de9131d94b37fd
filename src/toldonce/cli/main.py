"""`toldonce COMMAND`. Only the module of the command that was asked for is imported."""

import io
import os
import sys
from collections.abc import Sequence

from toldonce import __version__
from toldonce.cli.commands import all_commands, load, overview
from toldonce.cli.menu import Command
from toldonce.errors import BadInput, ToldonceError


def main(arguments: Sequence[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        code = _dispatch(list(arguments))
        sys.stdout.flush()
        return code
    except ToldonceError as error:
        return _fail(str(error), error.exit_code)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python reports the pipe again as it exits
        return 0
    except OSError as error:
        names_wrong_path = isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError)
        return _fail(f"{error.filename or ''}: {error.strerror or error}".lstrip(": "), 2 if names_wrong_path else 1)


def _fail(message: str, code: int) -> int:
    from toldonce.model.text import printable

    print(f"toldonce: {printable(message)}", file=sys.stderr)
    return code


def _dispatch(arguments: list[str]) -> int:
    if arguments[:1] == ["--home"] and len(arguments) > 1:
        os.environ["TOLDONCE_HOME"] = os.path.abspath(os.path.expanduser(arguments[1]))
        del arguments[:2]
    if arguments[:1] in (["--version"], ["-V"]):
        print(f"toldonce {__version__}")
        return 0
    if arguments[:1] == ["help"] and len(arguments) > 1:
        arguments = [*arguments[1:], "--help"]
    if not arguments or arguments[0] in ("--help", "-h", "help"):
        print(overview())
        return 0
    commands = all_commands()
    for length in (3, 2, 1):
        if len(arguments) >= length and (command := commands.get(" ".join(arguments[:length]))):
            return _run(command, arguments[length:], commands)
    group = [words for words in commands if words.split()[0] == arguments[0]]
    if group and arguments[1:] in ([], ["--help"], ["-h"]):
        print(overview(arguments[0]))
        return 0
    from difflib import get_close_matches

    typed = " ".join(arguments[: 2 if group else 1])[:80]
    close = get_close_matches(typed, [words for words in group or commands if commands[words].summary])
    hint = f"Did you mean `toldonce {close[0]}`?" if close else "See `toldonce --help`."
    raise BadInput(f"There is no command {typed!r}. {hint}")


def _run(command: Command, arguments: list[str], commands: dict[str, Command]) -> int:
    from toldonce.cli.options import Parser, add_options, given_arguments
    from toldonce.cli.terminal import Terminal
    from toldonce.model.text import printable
    from toldonce.operations import registry
    from toldonce.operations.declare import Caller
    from toldonce.operations.remote import Form, ask_daemon, formatted, unexpected
    from toldonce.runtime import Runtime

    operation = load(command)
    below = [words for words, each in commands.items() if words.startswith(f"{command.words} ") and each.summary]
    see_also = f"See also: {', '.join(below)}." if below else None
    parser = Parser(f"toldonce {command.words}", description=operation.description.replace("%", "%%"), epilog=see_also)
    add_options(parser, operation)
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
                result = registry.run(caller, operation, given)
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
