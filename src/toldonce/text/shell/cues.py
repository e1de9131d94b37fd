"""Matching a command cue, such as `git push --force`, against a command in any of its usual spellings."""

import os
import posixpath
import re
import shlex
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from toldonce.text.shell import cmdlets, tools, wrappers
from toldonce.text.shell.arguments import Call, Option, call_of, look_only, only_lists
from toldonce.text.shell.commands import (
    ASSIGNMENT,
    DEEPEST_NESTING,
    PYTHON,
    UNREAD,
    WILDCARD,
    Command,
    Word,
    command_of,
    fits,
    has_words_of,
    program_key,
)
from toldonce.text.shell.wildcards import unwrapped, with_wildcards

_NAME = re.compile(r"[^\s/\\;&|()`\"'<>={},]+")
_SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]*")
_HOME = re.compile(r"(?:~|\$HOME|\$\{HOME\})(?=/|$)")
_PLACES_TRIED, _WORDS_TRIED = 64, 16
_PYTHONS = ("python", "python3")


class Cue(NamedTuple):
    program: str  # its key in an index: a line that it matches has this among its `possible_programs`
    command: Command
    layers: tuple[Command, ...]  # `uv run pytest -x` is `uv run`, and `pytest -x` behind it
    needs: str  # its first operand, if that is a plain word
    longer: "Cue | None" = None  # `npm run db:*` is `npm run db`, and also any script that starts with `db:`


@lru_cache(maxsize=4096)
def parse_cue(cue: str) -> Cue | None:
    line = unwrapped(cue).strip()
    if not re.search(r"\S:\*$", line):
        return _parsed(line, cue)
    shorter = _parsed(line[:-2], cue)
    return shorter and shorter._replace(longer=_parsed(line, cue))


def _parsed(line: str, cue: str) -> Cue | None:
    typed = re.sub(r"\\(?=[\w.])", "/", line)  # a Windows path
    try:
        words = shlex.split(typed)
    except ValueError:
        words = typed.split()
    start = next((at for at, word in enumerate(words) if not ASSIGNMENT.match(word)), len(words))
    command = command_of([*map(Word, with_wildcards(words[start:], cue))])._replace(environment=tuple(words[:start]))
    if not command.program:
        return None
    layers = [command]
    while len(layers) <= DEEPEST_NESTING and (inners := wrappers.inners_of(outer := layers[-1])):
        # A package's script is matched with the subcommands, as `run` and `exec` may be left out.
        if inners[0].via == "alias" or (outer.program in tools.OWN_SUBCOMMANDS and outer.program != "mise"):
            break
        inner = inners[0]._replace(words=[word for word in inners[0].words if word.is_known])
        layers[-1:] = outer._replace(arguments=outer.arguments[: inner.start]), wrappers.inner_command(outer, inner)
    first = "".join(word.text for word in call_of(layers[0]._replace(any_case=False)).operands[:1])
    return Cue(command.program.lower(), command, tuple(layers), first if first.isalnum() else "")


def matching_cue(
    cues: Sequence[str], commands: Sequence[Command], *, not_behind: Container[str] = (), is_required: bool = False
) -> str | None:
    """Return the first cue that one of the commands matches.

    A command that is required has also run in a form that only checks, such as `cargo fmt --check`.
    """
    return next(matching_cues(cues, commands, not_behind=not_behind, is_required=is_required), None)


def matching_cues(
    cues: Iterable[str], commands: Sequence[Command], *, not_behind: Container[str] = (), is_required: bool = False
) -> Iterator[str]:
    """Yield each cue that one of the commands matches."""
    spelled: dict[int, str] = {}

    def is_met(parsed: Cue) -> bool:
        program = parsed.layers[0].program
        for at, command in enumerate(commands):
            if command.program == UNREAD:
                if has_words_of(command, parsed.command) or _is_among(parsed, command.arguments):
                    return True
                continue
            # Most cues of a program are ruled out by this, which takes a fraction of the time of matching.
            if parsed.needs and command.program == program and not command.any_case:
                spelled[at] = spelled.get(at) or _all_spellings(call_of(command))
                if parsed.needs not in spelled[at]:
                    continue
            if _matches(parsed.layers, command, is_required) and not any(r in not_behind for r in command.behind):
                return True
        return parsed.longer is not None and is_met(parsed.longer)

    return (cue for cue in cues if (parsed := parse_cue(cue)) and is_met(parsed))


@lru_cache(maxsize=8)
def possible_programs(line: str) -> frozenset[str]:
    """Return the key of every program that the line may run, and more, without loading the grammar."""
    words = {*_NAME.findall(line), *_NAME.findall(re.sub(r"""\\\n|["'\\^`]""", "", line))}
    words |= {piece for word in words if "@" in word for piece in word.split("@")}
    keys = set(map(program_key, words))
    for key in tuple(keys):
        keys.update(wrappers.other_names(key), cmdlets.other_names(key), _PYTHONS if PYTHON.fullmatch(key) else ())
    return frozenset(keys)


def may_match(cue: str, line: str) -> bool:
    """Return False when the line plainly lacks the cue's program, which spares parsing it."""
    parsed = parse_cue(cue)
    return parsed is not None and parsed.program in possible_programs(line)


def _is_among(cue: Cue, words: Sequence[Word]) -> bool:
    """Return whether words past a limit of the reader hold another spelling of the cue."""
    starts = (at for at, word in enumerate(words) if word.text == cue.command.program)
    commands = (command_of(words[at : at + _WORDS_TRIED]) for at in islice(starts, _PLACES_TRIED))
    return any(_matches(cue.layers, command, False) for command in commands)


def _matches(layers: Sequence[Command], command: Command, is_required: bool) -> bool:
    cue = layers[0]
    # Alone, `python` is not `python3`: some rules want one in place of the other.
    is_python = len(layers) > 1 and cue.program in _PYTHONS and PYTHON.fullmatch(command.program)
    if not fits(command.program, cue.program.lower() if command.any_case else cue.program) and not is_python:
        return False
    if command.any_case and "-" in command.program and command.program in cmdlets.CMDLET_OF:
        cue = cmdlets.spellings(cue._replace(program=command.program), "powershell")[0][0]
    wanted, call = call_of(cue._replace(program=command.program, any_case=command.any_case)), call_of(command)
    if not (_has_options(call, wanted) and _has_operands(call, wanted) and _has_environment(command, cue)):
        return False
    if len(layers) == 1:
        return not _only_looks(call, wanted, is_required)
    _, *inner = wrappers.forms_of(command)
    return any(_matches(layers[1:], form, is_required) for form in inner)


def _only_looks(call: Call, wanted: Call, is_required: bool) -> bool:
    """Return whether the command changes nothing, in a way that the cue does not name."""
    if look_only(call) - look_only(wanted) - ({"check"} if is_required else set()):
        return True
    return len(wanted.operands) == 1 and not wanted.options and only_lists(call)


def _has_environment(command: Command, cue: Command) -> bool:
    return all(assignment in command.environment for assignment in cue.environment)


def _has_options(call: Call, wanted: Call) -> bool:
    return all(
        any(_is_option(option, one, wanted) for option in call.options)
        for one in wanted.options
        # `--` only sets apart what follows it, and is asked for where it ends the cue: `git checkout --`.
        if one.name != "--" or (one is wanted.options[-1] and one.place == len(wanted.operands))
    )


def _is_option(option: Option, one: Option, wanted: Call) -> bool:
    if not fits(option.name, one.name):
        return False
    if wanted.tool == "git" and bool(option.place) != bool(one.place) and wanted.depth:
        return False
    if one.value is None or one.value.text == WILDCARD or _is_operand_too(one, wanted):
        return True
    return option.value is not None and _is_same(option.value.text, one.value.text)


def _is_operand_too(option: Option, call: Call) -> bool:
    return option.place < len(call.operands) and call.operands[option.place] is option.value


def _has_operands(call: Call, wanted: Call) -> bool:
    # `--env prod` is also spelled `--env=prod`, and `pnpm api build` names `pnpm --filter api build`.
    joined = {(option.name, option.value.text) for option in call.options if option.value}
    given = {
        one.place
        for one in wanted.options
        if one.value and _is_operand_too(one, wanted) and (one.name, one.value.text) in joined
    }
    words = [word.text for at, word in enumerate(wanted.operands) if at not in given or at < wanted.depth]
    if call.tool == "yarn" and words[:1] == ["workspace"] and call.has("workspace"):
        del words[0]
    early = [option.value.text for option in call.options if option.value and not option.place and option.mark == "="]
    if len(words) > 1 and any(_is_same(value, words[0]) for value in early):
        words = [tools.SUBCOMMAND_NAMES.get((call.tool, words[1]), words[1]), *words[2:]]
    if not words:
        return True
    if call.tool in tools.TASK_RUNNERS:
        tasks = [word.text for word in call.operands]
        if call.tool == "gradle":
            tasks += [task.rpartition(":")[2] for task in tasks] + [task.lstrip(":") for task in tasks]
        return all(any(_is_same(task, word) for task in tasks) for word in words)
    return any(
        _starts_with(operands, words[:depth]) and _in_order(words[depth:], operands[depth:])
        for operands, depth in _readings(call, words)
    )


def _all_spellings(call: Call) -> str:
    """Return a text that holds the first operand of every cue for which `_has_operands` is true of the call."""
    words = (*call.operands, *(option.value for option in call.options if option.value))
    supplied = ("add", "run", "exec", "workspace", tools.DEFAULT_SUBCOMMANDS.get(call.path, ""))
    return " ".join([*supplied, *(word.text for word in words)])


def _readings(call: Call, words: list[str]) -> Iterator[tuple[list[str], int]]:
    """Yield the command's operands in each spelling, with how many of them must stand exactly where they do."""
    operands = [word.text for word in call.operands]
    if not tools.is_listed(call.tool) and _SUBCOMMAND.fullmatch(words[0].replace(WILDCARD, "")):
        # Its subcommand is the first plain word, unless that is an option's value.
        values = {option.place for option in call.options if _is_operand_too(option, call)}
        for at, operand in enumerate(operands):
            if fits(operand, words[0]):
                yield operands[at:], 1
                return
            if at not in values and _SUBCOMMAND.fullmatch(operand):
                return
    if default := tools.DEFAULT_SUBCOMMANDS.get(call.path):
        yield [*operands[: call.depth], default, *operands[call.depth :]], call.depth + 1
    yield operands, call.depth
    if call.path in ("pnpm install", "bun install") and call.rest:
        yield ["add", *operands[1:]], 1
    if operands and (own := tools.OWN_SUBCOMMANDS.get(call.tool)):
        if operands[0] not in own and words[1:]:
            yield from (([verb, *operands], 2) for verb in ("run", "exec"))
        elif operands[0] in ("run", "exec") and operands[1:] and operands[1] not in own:
            yield operands[1:], 1


def _starts_with(operands: Sequence[str], words: Sequence[str]) -> bool:
    return len(operands) >= len(words) and all(map(fits, operands, words))


def _in_order(words: Sequence[str], operands: Sequence[str]) -> bool:
    rest = iter(operands)
    return all(any(_is_same(operand, word) for operand in rest) for word in words)


def _is_same(typed: str, word: str) -> bool:
    """Return whether it is the cue's word, be it with a value or a version, or as another spelling of the path."""
    if fits(typed, word) or typed.startswith((word + "=", word + "@")):
        return True
    typed = typed.replace("\\", "/")
    if home := _HOME.match(word):  # as it is filled in when a line is read
        word = os.path.expanduser("~").replace("\\", "/") + word[home.end() :]
    return "/" in typed + word and fits(posixpath.normpath(typed), posixpath.normpath(word))
