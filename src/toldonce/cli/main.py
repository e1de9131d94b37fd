"""`toldonce COMMAND`. Only the module of the command that was asked for is imported."""

import io
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from toldonce import __version__
from toldonce.cli.commands import COMMANDS, full_help, short_help
from toldonce.errors import BadInput, ToldonceError
from toldonce.lazy import LazyPackage

if TYPE_CHECKING:
    import toldonce.cli.check
    import toldonce.cli.run
else:
    toldonce = LazyPackage("toldonce")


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
    from toldonce.text.display import printable  # the help starts a tenth faster without it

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
        print(full_help() if "--all" in arguments else short_help())
        return 0
    for length in (3, 2, 1):
        if len(arguments) >= length and (command := COMMANDS.get(" ".join(arguments[:length]))):
            run = toldonce.cli.check.run_check if command.words == "check" else toldonce.cli.run.run_command
            return run(command, arguments[length:])
    group = [words for words in COMMANDS if words.split()[0] == arguments[0]]
    if group and arguments[1:] in ([], ["--help"], ["-h"]):
        print(full_help(arguments[0]))
        return 0
    from difflib import get_close_matches

    typed = " ".join(arguments[: 2 if group else 1])[:80]
    close = get_close_matches(typed, [words for words in group or COMMANDS if COMMANDS[words].summary])
    hint = f"Did you mean `toldonce {close[0]}`?" if close else "See `toldonce --help --all`."
    raise BadInput(f"There is no command {typed!r}. {hint}")
