"""Failures: what is kept of one, and what makes two of them the same."""

import re
from dataclasses import dataclass
from typing import Self

from toldonce.lessons.remarks import digest
from toldonce.model.entry import LESSON_KEY, Entry
from toldonce.model.stored import from_known_keys
from toldonce.model.wording import as_code, in_turn, quoted
from toldonce.store.redact import redact
from toldonce.text import wordlists
from toldonce.text.display import clip
from toldonce.text.error_line import both_ends, error_line
from toldonce.text.shell import Command
from toldonce.text.shell.plain import simple_commands

_READ_CHARACTERS = 10_000  # of a command; redacted before it is cut further
COMMAND_CHARACTERS = 300
_INCIDENTAL = frozenset([*wordlists.LOOKING_PROGRAMS.split(), *wordlists.INCIDENTAL_PROGRAMS.split()])
_READ_ONLY_GIT = ("git status", "git diff", "git log", "git show", "git branch")
_RUNS_WHAT_FOLLOWS = frozenset({"run", "exec", "x", "compose", "pr", "issue", "mod", "workspace"})
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|php|deno")
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")
# A slip about the working folder, a call that the client cancelled, and a guard that is not to be got round.
_TEACHES_NOTHING = re.compile(r"\bcd:|<tool_use_error>|\bhook\b.*\b(?:denied|blocked)\b", re.I)
# Folders, hashes and numbers differ from one run to the next.
_VARYING = re.compile(
    r"(?<![\w.])(?:[a-z]:)?[/\\](?:[^\s/\\:'\"]+[/\\])+|\b(?:0x)?[0-9a-f-]{7,}\b|(?<![a-z\d])[\d.]*\d"
)


@dataclass(frozen=True, kw_only=True)
class Failure:
    """A failed command or tool call. The field names are stored."""

    error: str = ""  # the line of the output that says most
    command: str = ""
    tool: str = ""  # set when it was no shell command
    at: str = ""
    turn: int | None = None  # the last before it
    worked: str = ""  # its remedy, a command a line

    @classmethod
    def read(cls, entry: Entry) -> Self:
        """Return the failure that an entry of the kind `failure` records."""
        return from_known_keys(cls, entry.details.get(LESSON_KEY, {}))

    @property
    def identity(self) -> str:
        """The lasting part of the error, with the command only if the error is too short to tell failures apart."""
        error = " ".join(_VARYING.sub("", self.error.lower()).split())
        return error if len(error.split()) >= 4 else f"{self.cue or self.tool} {error}"

    @property
    def fingerprint(self) -> str:
        return digest(self.identity)

    @property
    def cue(self) -> str | None:
        """The command cue for a command like this one."""
        cues = [cue for cue in cues_of(self.command) if cue.split()[0] not in wordlists.FILE_PROGRAMS.split()]
        blamed = [cue for cue in cues if re.search(rf"\b{re.escape(cue.split()[0])}\b", self.error)]
        return (blamed or cues)[-1] if cues else None

    @property
    def text(self) -> str:
        """The text of its entry."""
        what = as_code(clip(self.command, 200)) if self.command else self.tool or "Something"
        text = f"{what} failed: {quoted(self.error)}" if self.error else f"{what} failed."
        return f"{text}\nThen this worked: {in_turn(self.worked)}" if self.worked else text

    @property
    def can_teach(self) -> bool:
        """Whether it may become a lesson, unlike a search without a match or a slip with a client's own tool."""
        if _TEACHES_NOTHING.search(self.error):
            return False
        return bool(self.error and (self.cue or not (self.tool or self.command)))


def failure_of(command: str, output: str, at: str) -> Failure:
    """Return a failed command as it is kept: redacted, and with one line of its output."""
    return Failure(command=_as_kept(command), error=error_line(redact(both_ends(output))), at=at)


def cues_of(line: str) -> list[str]:
    """Return what a shell line does, as cues such as `npm run build`."""
    cues = (cue_of(command) for command in simple_commands(line) if command.program not in _INCIDENTAL)
    return [cue for cue in cues if cue and cue not in _READ_ONLY_GIT]


def _as_kept(command: str) -> str:
    return redact(command.strip()[:_READ_CHARACTERS])[:COMMAND_CHARACTERS]


def cue_of(command: Command) -> str | None:
    """Return the program with its subcommand or script."""
    words = [word.text for word in command.arguments if not word.quoted]
    if not re.fullmatch(r"[\w.+-]+", command.program):
        return None
    if _INTERPRETER.fullmatch(command.program):
        # `python -m pytest` comes again as `pytest`, and a script given in the line is never run twice.
        return f"{command.program} {words[0]}" if words and re.fullmatch(r"\w[\w./-]*", words[0]) else None
    kept = words[:2] if words[:1] and words[0] in _RUNS_WHAT_FOLLOWS else words[:1]
    return " ".join([command.program, *filter(_SUBCOMMAND.fullmatch, kept)])
