"""Failures: what makes two of them the same, and what then worked."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from toldonce.lessons.remarks import digest
from toldonce.model.conversation import ReportedEvent, Step, ToolCall, Turn
from toldonce.model.entry import LESSON_KEY, Entry
from toldonce.model.stored import from_known_keys
from toldonce.store.redact import redact
from toldonce.text import wordlists
from toldonce.text.display import clip
from toldonce.text.shell import Command
from toldonce.text.shell.plain import simple_commands

_READ_CHARACTERS = 10_000  # of a command, and of each end of an output; redacted before they are cut further
_HEAD, _TAIL = 900, 1900  # a stored transcript keeps these too, so both copies of a failure give one error line
_COMMAND_CHARACTERS = 300
_FIX_WINDOW = 8  # commands after a failure, among which its fix may be
_MOST_OPEN = 4
_INCIDENTAL = frozenset([*wordlists.LOOKING_PROGRAMS.split(), *wordlists.INCIDENTAL_PROGRAMS.split()])
# Passing by switching a check off is no fix to hand on.
_BYPASS = re.compile(r"--no-verify|--force\b|--insecure|\|\| *true|\bpush\b.* -f\b")
_READ_ONLY_GIT = ("git status", "git diff", "git log", "git show", "git branch")
_RUNS_WHAT_FOLLOWS = frozenset({"run", "exec", "x", "compose", "pr", "issue", "mod", "workspace"})
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|php|deno")
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")
_COLOURS = re.compile(r"\x1b\[[\d;]*\w")
_BOILERPLATE = re.compile(
    r"\W*(?:exit (?:code|status):? \d+|traceback .*|.*complete log of this run.*|\d+ \w+.* in [\d.]+s.*)?\W*", re.I
)
# Quoted source, and a task runner's summary.
_UNINFORMATIVE = re.compile(r"^\W*\d+ \||exited with|(?:task|command) failed|\*\*\* \[|\b0 (?:errors|fail)", re.I)
_NAMED_ERROR = re.compile(r"\b\w*(?:Error|Exception)\b: |\b(?:fatal|panic|error|ERROR|ERR!)(?:\[\w+\]| TS\d+)?[: ]")
_TROUBLE = re.compile(r"error|fail|not found|no such|denied|refused|cannot|can't|unable|missing|invalid|unknown", re.I)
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
    worked: str = ""  # the commands that then passed
    unchanged: bool = False  # it passed when it was run again, so the command was not at fault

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
    def can_teach(self) -> bool:
        """Whether it may become a lesson, unlike a search without a match or a slip with a client's own tool."""
        return bool(self.error and (self.cue or not (self.tool or self.command)))


def failure_of(command: str, output: str, at: str) -> Failure:
    """Return a failed command as it is kept: redacted, and with one line of its output."""
    if len(output) > 2 * _READ_CHARACTERS:
        output = f"{output[:_READ_CHARACTERS]}\n{output[-_READ_CHARACTERS:]}"
    return Failure(command=_as_kept(command), error=_error_line(redact(output)), at=at)


def _error_line(output: str) -> str:
    """Return the line of an output that best names the cause."""
    text = _COLOURS.sub("", output if len(output) < _HEAD + _TAIL else f"{output[:_HEAD]}\n{output[-_TAIL:]}")
    lines = [line for line in text.splitlines() if not _BOILERPLATE.fullmatch(line[:200])]
    # Python ends with the cause; compilers and most other tools begin with it.
    ordered = lines[::-1] if "Traceback" in text else lines
    for pattern in (_NAMED_ERROR, _TROUBLE):
        for line in ordered:
            if pattern.search(line[:400]) and not _UNINFORMATIVE.search(line[:400]):
                return clip(line, 240)
    return clip(lines[-1], 240) if lines else ""


def cues_of(line: str) -> list[str]:
    """Return what a shell line does, as cues such as `npm run build`."""
    cues = (_cue(command) for command in simple_commands(line) if command.program not in _INCIDENTAL)
    return [cue for cue in cues if cue and cue not in _READ_ONLY_GIT]


def is_same_command(one: str, other: str) -> bool:
    """Return whether two lines differ only in quoted text and in what is done with the output, as two commits do."""
    return _bare_words(one) == _bare_words(other)


class FixWatcher:
    """Follows a session's commands, to see what fixes each failure. Its state is plain JSON, for a hook to keep."""

    def __init__(self, state: list[dict[str, Any]]) -> None:
        # For each open failure: "failure", the latest commands that passed "since", and how many tries are "left".
        self.state = state

    def failed(self, failure: Failure) -> None:
        """Start to look for the fix of a failure."""
        if failure.cue:
            others = [watched for watched in self.state if watched["failure"]["error"] != failure.error]
            self.state[:] = [*others, {"failure": vars(failure), "since": [], "left": _FIX_WINDOW}][-_MOST_OPEN:]

    def passed(self, line: str) -> list[Failure]:
        """Return the failures that this command fixes, each with what worked."""
        if not self.state:
            return []
        line = _as_kept(line)
        if not cues_of(line) or _BYPASS.search(line):
            return []
        fixed, still_open = [], []
        for watched in self.state:
            failure, since = from_known_keys(Failure, watched["failure"]), watched["since"]
            if is_same_command(line, failure.command):
                fixed.append(replace(failure, worked=" && ".join([*since, line]), unchanged=not since))
            elif _is_another_way(failure, line):
                fixed.append(replace(failure, worked=line))
            elif watched["left"]:
                still_open.append(watched | {"since": [*since, clip(line, 120)][-2:], "left": watched["left"] - 1})
        self.state[:] = still_open
        return fixed


def failures_in(steps: Sequence[Step], earlier: Sequence[Step] = ()) -> Iterator[Failure]:
    """Yield each failure, and again with its fix once that is known. A hold or a refusal is no failure."""
    watch, turn = FixWatcher([]), 0
    for position, step in enumerate([*earlier, *steps]):
        found: list[Failure] = []
        match step:
            case Turn():
                turn = step.index
            case ToolCall(outcome="failed", command=str(command)):
                found = [failure_of(command, step.output, step.at)]
                watch.failed(found[0])
            case ToolCall(outcome="failed"):
                found = [Failure(tool=step.tool, error=clip(step.output.strip().partition("\n")[0], 240), at=step.at)]
            case ToolCall(outcome="ok", command=str(command)):
                found = watch.passed(command)
            case ReportedEvent(kind="failure"):
                found = [replace(failure_of(step.command or "", step.text, step.at), worked=clip(step.fix or "", 400))]
        if position >= len(earlier):
            yield from (replace(failure, turn=turn) for failure in found)


def _as_kept(command: str) -> str:
    return redact(command.strip()[:_READ_CHARACTERS])[:_COMMAND_CHARACTERS]


def _bare_words(line: str) -> list[str]:
    return re.sub(r"""\s(?:"[^"]*"?|'[^']*'?)|\s\d?>.*|\s\|\s.*""", "", line, flags=re.DOTALL).split()


def _cue(command: Command) -> str | None:
    """Return the program with its subcommand or script."""
    words = [word.text for word in command.arguments if not word.quoted]
    if not re.fullmatch(r"[\w.+-]+", command.program):
        return None
    if _INTERPRETER.fullmatch(command.program):
        # `python -m pytest` comes again as `pytest`, and a script given in the line is never run twice.
        return f"{command.program} {words[0]}" if words and re.fullmatch(r"\w[\w./-]*", words[0]) else None
    kept = words[:2] if words[:1] and words[0] in _RUNS_WHAT_FOLLOWS else words[:1]
    return " ".join([command.program, *filter(_SUBCOMMAND.fullmatch, kept)])


def _is_another_way(failure: Failure, line: str) -> bool:
    """Return whether a line does the same job with other options or another program: `pnpm test` for `npm test`."""
    cues = cues_of(line)
    if failure.cue in cues:
        return True
    # `git pull` after `git push` is a step on the way.
    if cues[-1].split()[0] == (failure.cue or "").partition(" ")[0]:
        return False
    failed = _words(failure.command)
    passed = _words(line)
    return len(failed & passed) * 2 >= len(failed) and len(passed) <= len(failed) + 3


def _words(line: str) -> set[str]:
    commands = (command for command in simple_commands(line) if command.program not in _INCIDENTAL)
    return {text for command in commands for text in (command.program, *(word.text for word in command.arguments))}
