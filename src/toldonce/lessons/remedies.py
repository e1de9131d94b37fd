"""What mended a failure: the commands, each as it was run, after which the same job passed.

If a file was edited meanwhile, or much else was run, nobody can tell what did it, and there is no remedy.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from toldonce.lessons.failures import COMMAND_CHARACTERS, Failure, cue_of, failure_of
from toldonce.model.conversation import Action, ReportedEvent, Step, ToolCall, Turn
from toldonce.model.stored import from_known_keys
from toldonce.store.redact import redact
from toldonce.text import wordlists
from toldonce.text.display import clip
from toldonce.text.shell import Command
from toldonce.text.shell.plain import simple_commands

_MOST_STEPS = 2
_WINDOW = 12  # commands after a failure, within which its job must pass
_MOST_OPEN = 4
_SETTING_UP = frozenset({"export", "source", "."})
_IDLE = frozenset([*wordlists.LOOKING_PROGRAMS.split(), *wordlists.INCIDENTAL_PROGRAMS.split()]) - _SETTING_UP
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
# Passing by switching a check off is no fix to hand on.
_BYPASS = re.compile(r"--no-verify|--force\b|--insecure|\|\| *true|\bpush\b.* -f\b")
_EDITS = re.compile(
    r"\b(?:sed|perl) .*-\w*i\b|(?<![\d&])>>? *(?!&|/dev/|/tmp/)[\w.~/$]|<<|\btee\b|\bpatch\b"
    r"|\b(?:python[\d.]*|node) -[ce] |\bgit (?:apply|stash|restore|revert|reset|checkout)\b"
)
_HIDES_ITS_STATUS = re.compile(r"\||; *echo\b")
_ONLY_LOOKS = re.compile(r"git (?:status|diff|log|show|branch|blame|grep|ls-files|rev-parse)|gh\b.*|ps|lsof|curl|du|df")
_RECORDS = re.compile(r"git (?:add|commit|push|tag)")
_CHECKS = re.compile(r"(?:test|lint|check|vet|spec|jest|mypy|tsc|clippy)s?(?![a-z])")
_REPAIRS = re.compile(r"fix|write|update|install")
_LOUDNESS = re.compile(r"-[vqxs]+|--verbose|--quiet")


class FixWatcher:
    """Follows a session, to see what mends each failure. Its state is plain JSON, for a hook to keep."""

    def __init__(self, state: list[dict[str, Any]]) -> None:
        # For each open failure: "failure", the commands "since" that can have mended it, and the tries "left".
        self.state = state

    def failed(self, failure: Failure) -> None:
        """Start to look for the remedy of a failure."""
        if failure.cue:
            others = [watched for watched in self.state if watched["failure"]["error"] != failure.error]
            self.state[:] = [*others, {"failure": vars(failure), "since": [], "left": _WINDOW}][-_MOST_OPEN:]

    def edited(self) -> None:
        self.state.clear()

    def passed(self, line: str) -> list[Failure]:
        """Return the failures that this command shows to be mended, each with what worked."""
        if not self.state:
            return []
        line = line.strip()
        fixed, still_open = [], []
        for watched in self.state:
            failure, since = from_known_keys(Failure, watched["failure"]), watched["since"]
            does_the_job = _does_the_job(failure, line)
            if _differs(failure, line) if does_the_job else _can_mend(failure, line):
                if not _is_quotable(line):
                    continue
                since = [*since, redact(line)]
            elif _EDITS.search(_QUOTED.sub("x", line)) and not does_the_job:
                continue
            if does_the_job:
                fixed += [replace(failure, worked="\n".join(since))] if since else []
            elif watched["left"] and len(since) <= _MOST_STEPS:
                still_open.append(watched | {"since": since, "left": watched["left"] - 1})
        self.state[:] = still_open
        return fixed


def failures_in(steps: Sequence[Step], earlier: Sequence[Step] = ()) -> Iterator[Failure]:
    """Yield each failure, and again with its remedy once that is known. A hold or a refusal is no failure."""
    watch, turn = FixWatcher([]), 0
    for position, step in enumerate([*earlier, *steps]):
        found: list[Failure] = []
        match step:
            case Turn():
                turn = step.index
            case Action(how="create" | "change" | "write" | "delete"):
                watch.edited()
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


def _is_quotable(line: str) -> bool:
    bare = _QUOTED.sub("x", line)
    return len(line) < COMMAND_CHARACTERS and "\n" not in line and not (_BYPASS.search(bare) or _EDITS.search(bare))


def _does_the_job(failure: Failure, line: str) -> bool:
    """Return whether a line does all that the failed one did, and its exit status says so."""
    if _HIDES_ITS_STATUS.search(_QUOTED.sub("", line)) and not _HIDES_ITS_STATUS.search(failure.command):
        return False
    failed, passed = _at_work(failure.command), _at_work(line)
    return bool(failed) and all(any(_stands_for(new, old) for new in passed) for old in failed)


def _stands_for(new: Command, old: Command) -> bool:
    """Return whether a command is the old one with other options, behind a runner, or by a like program."""
    operands, old_operands = ([w for w in _words(each)[1:] if not w.startswith("-")] for each in (new, old))
    is_akin = (
        new.program.startswith(old.program)
        or old.program.startswith(f"{new.program}-")
        or {new.program, old.program} <= set(wordlists.PACKAGE_MANAGERS.split())
    )
    if old.program in operands:
        operands = operands[operands.index(old.program) + 1 :]
    elif not is_akin:
        return False
    # A check that is given more operands runs only a part of itself.
    return operands == old_operands if _is_a_check(old) else set(old_operands) <= set(operands)


def _differs(failure: Failure, line: str) -> bool:
    """Return whether a line that does the job has anything that the failed one lacked, or drops one of its options."""

    def words(text: str) -> set[str]:
        commands = (command for command in simple_commands(text) if command.program == "cd" or is_relevant(command))
        return {word for command in commands for word in (*command.environment, *_words(command))}

    def is_relevant(command: Command) -> bool:
        return _has_effect(failure, command) or any(_stands_for(command, old) for old in _at_work(failure.command))

    old, new = words(failure.command), words(line)
    return bool(new - old) or any(word.startswith("-") for word in old - new)


def _can_mend(failure: Failure, line: str) -> bool:
    return any(_has_effect(failure, command) and cue_of(command) != failure.cue for command in _at_work(line))


def _has_effect(failure: Failure, command: Command) -> bool:
    """Return False for a command that only looks, checks, or records the work in git."""
    cue = cue_of(command) or ""
    if _RECORDS.fullmatch(cue):
        return (failure.cue or "").startswith("git ")
    return not (_is_idle(command) or _ONLY_LOOKS.fullmatch(cue) or _is_a_check(command))


def _is_a_check(command: Command) -> bool:
    words = " ".join(_words(command))
    return bool(_CHECKS.search(cue_of(command) or command.program) or " --check" in words) and not _REPAIRS.search(
        words
    )


def _is_idle(command: Command) -> bool:
    runs_a_script = command.program in ("sh", "bash", "zsh") and any(word.endswith(".sh") for word in _words(command))
    return command.program in _IDLE and not runs_a_script


def _at_work(line: str) -> list[Command]:
    return [command for command in simple_commands(line) if not _is_idle(command)]


def _words(command: Command) -> list[str]:
    """Return its words but for those that change nothing: how much it prints, and a commit's message."""
    words = (word for word in command.arguments if not (word.quoted and command.program in ("git", "gh")))
    return [command.program, *(word.text for word in words if not _LOUDNESS.fullmatch(word.text))]
