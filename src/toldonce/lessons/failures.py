"""Failures: what makes two of them the same, and what then worked."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from toldonce.lessons.remarks import digest
from toldonce.model.conversation import Step, Surprise, ToolCall, Turn
from toldonce.store.redact import redact
from toldonce.text.display import clip
from toldonce.text.shell import Command, simple_commands

_READ_CHARACTERS = 10_000  # of a command, and of each end of an output; redacted before they are cut further
_HEAD, _TAIL = 900, 1900  # a stored transcript keeps these too, so both copies of a failure give one error line
_COMMAND_CHARACTERS = 300
_PATIENCE = 8  # commands after a failure, among which its fix may be
_MOST_OPEN = 4
# Programs that only look, or that run another.
_INCIDENTAL = frozenset(
    """cd pushd popd echo printf cat head tail less grep rg egrep find fd ls tree wc sort uniq cut tr tee awk sed jq
    true false test [ sleep pwd which type export set source . diff stat file sudo env time timeout nice nohup xargs
    sh bash zsh command exec eval""".split()  # noqa: SIM905
)
_HANDLE_FILES = frozenset({"rm", "mv", "cp", "mkdir", "touch", "ln", "chmod"})  # they fail for a path's sake
# Passing by switching a check off is no fix to hand on.
_BYPASS = re.compile(r"--no-verify|--force\b|--insecure|\|\| *true|\bpush\b.* -f\b")
_LOOKS = ("git status", "git diff", "git log", "git show", "git branch")
_RUNS_WHAT_FOLLOWS = frozenset({"run", "exec", "x", "compose", "pr", "issue", "mod", "workspace"})
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|php|deno")
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")
_COLOURS = re.compile(r"\x1b\[[\d;]*\w")
_BOILERPLATE = re.compile(
    r"\W*(?:exit (?:code|status):? \d+|traceback .*|.*complete log of this run.*|\d+ \w+.* in [\d.]+s.*)?\W*", re.I
)
# Quoted source, and a task runner's summary.
_SAYS_LITTLE = re.compile(r"^\W*\d+ \||exited with|(?:task|command) failed|\*\*\* \[|\b0 (?:errors|fail)", re.I)
_NAMED_ERROR = re.compile(r"\b\w*(?:Error|Exception)\b: |\b(?:fatal|panic|error|ERROR|ERR!)(?:\[\w+\]| TS\d+)?[: ]")
_TROUBLE = re.compile(r"error|fail|not found|no such|denied|refused|cannot|can't|unable|missing|invalid|unknown", re.I)
_VARYING = re.compile(
    r"(?<![\w.])(?:[a-z]:)?[/\\](?:[^\s/\\:'\"]+[/\\])+|\b(?:0x)?[0-9a-f-]{7,}\b|(?<![a-z\d])[\d.]*\d"
)


@dataclass(frozen=True, kw_only=True)
class Failure:
    error: str = ""  # the line of the output that says most
    command: str = ""
    tool: str = ""  # set when it was no shell command
    at: str = ""
    turn: int | None = None  # the last before it
    worked: str = ""  # the commands that then passed
    unchanged: bool = False  # it passed when it was run again, so the command was not at fault

    @property
    def fingerprint(self) -> str:
        """A telling error is the same failure whichever command met it."""
        error = " ".join(_VARYING.sub("", self.error.lower()).split())
        return digest(error if len(error.split()) >= 4 else f"{self.cue or self.tool} {error}")

    @property
    def cue(self) -> str | None:
        """The command cue for a command like this one."""
        cues = [cue for cue in cues_of(self.command) if cue.split()[0] not in _HANDLE_FILES]
        blamed = [cue for cue in cues if re.search(rf"\b{re.escape(cue.split()[0])}\b", self.error)]
        return (blamed or cues)[-1] if cues else None

    @property
    def can_teach(self) -> bool:
        """A search without a match, or a slip with one of the client's own tools, is nothing to learn from."""
        return bool(self.error and (self.cue or not (self.tool or self.command)))


def failure_of(command: str, output: str, at: str) -> Failure:
    if len(output) > 2 * _READ_CHARACTERS:
        output = f"{output[:_READ_CHARACTERS]}\n{output[-_READ_CHARACTERS:]}"
    return Failure(command=_kept(command), error=_error_line(redact(output)), at=at)


def _error_line(output: str) -> str:
    text = _COLOURS.sub("", output if len(output) < _HEAD + _TAIL else f"{output[:_HEAD]}\n{output[-_TAIL:]}")
    lines = [line for line in text.splitlines() if not _BOILERPLATE.fullmatch(line[:200])]
    # Python ends with the cause; compilers and most other tools begin with it.
    ordered = lines[::-1] if "Traceback" in text else lines
    for pattern in (_NAMED_ERROR, _TROUBLE):
        for line in ordered:
            if pattern.search(line[:400]) and not _SAYS_LITTLE.search(line[:400]):
                return clip(line, 240)
    return clip(lines[-1], 240) if lines else ""


def cues_of(line: str) -> list[str]:
    """What a shell line does, as cues such as `npm run build`."""
    cues = (_cue(command) for command in simple_commands(line) if command.program not in _INCIDENTAL)
    return [cue for cue in cues if cue and cue not in _LOOKS]


class Watch:
    """Follows a session's commands, to see what settles each failure. Its state is plain JSON, for a hook to keep."""

    def __init__(self, state: list[dict[str, Any]]) -> None:
        self.state = state

    def failed(self, failure: Failure) -> None:
        if failure.cue:
            others = [each for each in self.state if each["failure"]["error"] != failure.error]
            self.state[:] = [*others, {"failure": vars(failure), "since": [], "left": _PATIENCE}][-_MOST_OPEN:]

    def passed(self, line: str) -> list[Failure]:
        """The failures that this command settles, each with what worked."""
        if not (self.state and cues_of(line := _kept(line))) or _BYPASS.search(line):
            return []
        settled = []
        for each in list(self.state):
            failure = Failure(**each["failure"])
            if _essence(line) == _essence(failure.command):
                settled.append(
                    replace(failure, worked=" && ".join([*each["since"], line]), unchanged=not each["since"])
                )
            elif _is_another_way(failure, line):
                settled.append(replace(failure, worked=line))
            elif each["left"]:
                each.update(since=[*each["since"], clip(line, 120)][-2:], left=each["left"] - 1)
                continue
            self.state.remove(each)
        return settled


def failures_in(steps: Sequence[Step], earlier: Sequence[Step] = ()) -> Iterator[Failure]:
    """A failure comes again, with what worked, once that is known. A hold or a refusal is no failure."""
    watch, turn = Watch([]), 0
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
            case Surprise(kind="failure"):
                found = [replace(failure_of(step.command or "", step.text, step.at), worked=clip(step.fix or "", 400))]
        if position >= len(earlier):
            yield from (replace(failure, turn=turn) for failure in found)


def _kept(command: str) -> str:
    return redact(command.strip()[:_READ_CHARACTERS])[:_COMMAND_CHARACTERS]


def _essence(line: str) -> list[str]:
    """Without quoted text and what is done with the output: two commits differ in these, and are one command."""
    return re.sub(r"""\s(?:"[^"]*"?|'[^']*'?)|\s\d?>.*|\s\|\s.*""", "", line, flags=re.DOTALL).split()


def _cue(command: Command) -> str | None:
    words = [word.text for word in command.arguments if not word.quoted]
    if not re.fullmatch(r"[\w.+-]+", command.program):
        return None
    if _INTERPRETER.fullmatch(command.program):
        # `python -m pytest` comes again as `pytest`, and a script given in the line is never run twice.
        return f"{command.program} {words[0]}" if words and re.fullmatch(r"\w[\w./-]*", words[0]) else None
    kept = words[:2] if words[:1] and words[0] in _RUNS_WHAT_FOLLOWS else words[:1]
    return " ".join([command.program, *filter(_SUBCOMMAND.fullmatch, kept)])


def _is_another_way(failure: Failure, line: str) -> bool:
    """The same job with other options, through a runner, or by another program: `pnpm test` for `npm test`."""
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
    return {text for each in commands for text in (each.program, *(word.text for word in each.arguments))}
