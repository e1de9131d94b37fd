"""What a shell line does, without its options and operands: `git commit`, `npm run build`."""

import re

from toldonce.text import wordlists
from toldonce.text.shell import tools
from toldonce.text.shell.arguments import call_of
from toldonce.text.shell.commands import Command
from toldonce.text.shell.plain import simple_commands
from toldonce.text.shell.wrappers import forms_of

_INCIDENTAL = frozenset([*wordlists.LOOKING_PROGRAMS.split(), *wordlists.INCIDENTAL_PROGRAMS.split()])
_TAKES_A_SCRIPT = re.compile(r"python[\d.]*|node|ruby|perl|php|deno|(?:ba|z)?sh|make|just|task|rake|.* run(?:-script)?")
_LOOKS_UP = re.compile(r"git (?:status|diff|log|show|branch|grep|blame|ls-\w+|rev-parse)|.* (?:list|show|view)|diff")
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]{0,30}")
_PLAIN_WORD = re.compile(r"\w[\w./:-]{0,60}")


def main_commands(line: str) -> list[Command]:
    """Return the line's commands without their wrappers and runners, and without such as `cd` if there are others."""
    commands = list(dict.fromkeys(map(_innermost, simple_commands(line))))
    return [command for command in commands if command.program not in _INCIDENTAL] or commands


def gists_of_work(line: str) -> list[str]:
    """Return the gists of the line's commands that do more than look something up."""
    gists = (gist_of(command) for command in main_commands(line) if command.program not in _INCIDENTAL)
    return [gist for gist in gists if gist and not _LOOKS_UP.fullmatch(gist)]


def gist_of(command: Command) -> str:
    call = call_of(command)
    word = call.rest[0].text if call.rest and not call.rest[0].quoted else ""
    is_script = _TAKES_A_SCRIPT.fullmatch(call.path) and _PLAIN_WORD.fullmatch(word)
    is_unknown = not (tools.is_listed(call.tool) or call.tool in _INCIDENTAL)
    return f"{call.path} {word}" if is_script or (is_unknown and _SUBCOMMAND.fullmatch(word)) else call.path


def _innermost(command: Command) -> Command:
    return [command, *(form for form in forms_of(command) if form.program and form.via != "guess")][-1]
