"""What the parsers of bash, PowerShell and cmd make of a line: its structure, with nothing expanded yet."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

DEEPEST_BLOCK = 32
MOST_COMMANDS = 2000

Dialect = Literal["bash", "powershell", "cmd"]


class TooDeep(Exception):
    """The line nests or expands past a limit."""


class WordPart(NamedTuple):
    """A piece of a word: plain text, a variable, or commands whose output takes its place."""

    text: str  # as typed, unless it is plain
    quoted: bool = False
    variable: str | None = None  # empty if its value cannot be told, as in `${a%.ts}`
    script: "Script | None" = None


Parts = Sequence[WordPart]


class Redirect(NamedTuple):
    operator: str  # `<` a file, `<<` text, `>`, `>>`; `2>` and `2>>` for another stream than the output
    target: Parts


class Simple(NamedTuple):
    words: list[Parts]
    assignments: list[tuple[str, list[Parts]]]  # an array has several values
    redirects: list[Redirect]
    text: str


class Block(NamedTuple):
    script: "Script"
    redirects: list[Redirect]
    is_subshell: bool = False
    variable: str = ""  # of a `for` loop
    values: Sequence[Parts] = ()


class ShellStatement(NamedTuple):
    node: Simple | Block
    then: str = ";"  # `&&`, `||`, `|`, `&` or `;`


Script = list[ShellStatement]


def join(script: Script, operator: str) -> None:
    """Note the operator that follows the script's last statement."""
    if script:
        script[-1] = ShellStatement(script[-1].node, operator)
