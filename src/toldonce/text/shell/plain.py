"""A line's commands alone, for those who need neither its folder nor the disk."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

from toldonce.text.shell.arguments import call_of
from toldonce.text.shell.commands import Command
from toldonce.text.shell.files import printed_operands
from toldonce.text.shell.running import runs_of
from toldonce.text.shell.wrappers import forms_of

_UNCHANGED = ("typed", "alias", "wrapper", "module")


@lru_cache(maxsize=8)
def simple_commands(line: str) -> tuple[Command, ...]:
    """Return every command of the line. A wrapped one comes twice: `sudo pip install` also as `pip install`."""
    return tuple(
        form
        for run in runs_of(line, None, "bash", "")
        for form in takewhile(lambda form: form.via in _UNCHANGED, run.forms)
        if form.program
    )


def with_inner(commands: Sequence[Command]) -> list[Command]:
    """Return each of the simple commands, followed by what it runs if it is a runner such as `uv run` or `npx`."""
    found = []
    for command in commands:
        _, *inner = forms_of(command)
        found += [command, *inner] if inner and inner[0].via not in _UNCHANGED else [command]
    return found


def files_read(line: str) -> list[str]:
    """Return the arguments that may be files which the line prints, as by `cat` or `sed -n`."""
    words = (word for command in simple_commands(line) for word in printed_operands(call_of(command)))
    return list(dict.fromkeys(word.text for word in words))
