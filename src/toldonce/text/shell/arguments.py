"""A command's arguments as its program reads them: subcommands, options by their usual names, and operands."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from toldonce.text.shell import tools
from toldonce.text.shell.commands import Command, Word

_OPTION = re.compile(r"--?[^\s=-][^\s=]*+(?:=|\Z)|-[A-Za-z]")
_MOST_GROUPED = 4  # in a tool that is not listed; `-force` is one option


class Option(NamedTuple):
    name: str
    value: Word | None  # for an option that is not listed, the next word, which is then an operand too
    place: int  # how many operands come before it
    mark: str = ""


class Call(NamedTuple):
    tool: str
    path: str  # the tool with its subcommands: `git stash push`
    operands: tuple[Word, ...]  # the subcommands first
    depth: int  # how many of them are subcommands
    options: tuple[Option, ...]

    def has(self, *names: str) -> bool:
        return any(option.name in names for option in self.options)

    def values(self, *names: str) -> list[Word]:
        return [option.value for option in self.options if option.name in names and option.value]

    @property
    def rest(self) -> tuple[Word, ...]:
        return self.operands[self.depth :]


def call_of(command: Command) -> Call:
    return _call(command.program, command.arguments, command.any_case)


def next_operand(path: str, arguments: Sequence[Word], at: int) -> int:
    """Return the place of the first argument from `at` on that is neither an option nor an option's value."""
    known = tools.options_of(path)
    while at < len(arguments) and arguments[at].text.startswith("-") and arguments[at].text != "-":
        _, spec, value = _split(arguments[at].text, known, True)[-1]
        at += 2 if spec and spec.mark == "=" and value is None else 1
    return at


def look_only(call: Call) -> set[str]:
    """Return each way in which the command says that it is to change nothing: `help`, `dry run` or `check`."""
    ways = set()
    for option in call.options:
        if option.mark == "!":
            ways.add("check")
        elif option.mark == "?" or option.name in ("--dry-run", "--dryrun", "-whatif"):
            if not (option.value and option.value.text in ("false", "none")):
                ways.add("dry run")
        elif option.name == "--help" or (option.name == "-h" and _asks_for_help(call, option)):
            ways.add("help")
    if len(call.options) == 1 and not call.operands:
        only = call.options[0].name
        if only in ("--version", "-version", "-V") or (only == "-v" and call.tool in tools.V_IS_VERSION):
            ways.add("help")
    words = [word.text for word in call.operands]
    if words[:1] == ["help"] and (call.depth or not tools.is_listed(call.tool)):
        ways.add("help")
    if words == ["version"] or (call.tool == "aws" and words[-1:] == ["help"]):
        ways.add("help")
    return ways


def only_lists(call: Call) -> bool:
    """Return whether it is a form that prints, of a subcommand that otherwise acts: `git stash list`, `git tag`."""
    if call.depth > 1 or call.path == "git config":
        last = call.operands[max(call.depth - 1, 1) :][:1]
        if last and last[0].text in tools.LOOKING_SUBCOMMANDS and call.operands[0].text not in ("run", "exec", "task"):
            return True
    acts = any(option.name.startswith(("--set", "--unset", "--edit", "--remove")) for option in call.options)
    return len(call.rest) <= tools.LISTS_UP_TO.get(call.path, -1) and not acts


def _asks_for_help(call: Call, option: Option) -> bool:
    return option is call.options[-1] and option.value is None and call.tool not in tools.H_IS_NO_HELP


@lru_cache(maxsize=512)
def _call(program: str, arguments: tuple[Word, ...], any_case: bool) -> Call:
    path = tool = tools.tool_of(program)
    known, is_listed = tools.options_of(path), tools.is_listed(tool)
    is_cmdlet = any_case and "-" in tool and not is_listed
    operands: list[Word] = []
    options: list[Option] = []
    at, depth, only_operands = 0, 0, False
    while at < len(arguments):
        word, at = arguments[at], at + 1
        if word.text == "--" and not only_operands:
            options.append(Option("--", None, len(operands)))
            only_operands = tool in tools.FILES_AFTER_DASHES
            # The rest is another program's, to which a letter means something else.
            known, is_listed = {name: spec for name, spec in known.items() if name.startswith("--")}, False
        elif only_operands or not _OPTION.match(word.text):
            if depth == len(operands) and tools.has_subcommands(path) and not only_operands:
                if word.text.startswith("+") and tool == "cargo":
                    options.append(Option(word.text, None, 0))
                    continue
                if path == "yarn" and word.text == "workspace" and at + 1 < len(arguments):
                    options.append(Option("workspace", arguments[at], 0, "="))
                    at += 1
                    continue
                word = word._replace(text=tools.SUBCOMMAND_NAMES.get((path, word.text), word.text))
                path, depth = f"{path} {word.text}", depth + 1
                known = tools.options_of(path) if is_listed else {}
            operands.append(word)
            if tool == "just" or path.startswith("mise run "):
                known, is_listed = {}, False  # the rest is the task's
        else:
            text = word.text.lower() if is_cmdlet else word.text
            groups = tool not in tools.ONE_DASH and not is_cmdlet and (is_listed or len(text) <= _MOST_GROUPED + 1)
            pieces = _split(text, known, groups)
            for number, (name, spec, attached) in enumerate(pieces, 1):
                value = None if attached is None else word._replace(text=attached, pattern="")
                if value is None and number == len(pieces) and at < len(arguments):
                    following = arguments[at]
                    # Quoted text after an option of an unknown tool is a message, not a subcommand.
                    if spec.mark == "=" if spec else following.quoted and not is_listed:
                        value, at = following, at + 1
                    elif not spec and not following.text.startswith("-"):
                        value = following
                for meant in spec.names if spec else (name,):
                    options.append(Option(meant, value, len(operands), spec.mark if spec else ""))
    if path == "git push":
        _read_refspecs(operands, options)
    return Call(tool, path, tuple(operands), depth, tuple(options))


def _split(
    text: str, known: Mapping[str, tools.OptionSpec], groups: bool
) -> list[tuple[str, tools.OptionSpec | None, str | None]]:
    """Return the options in one word, each with what is known of it and any value that the word holds."""
    name, equals, value = text.partition("=")
    if name in known or text.startswith("--") or not groups:
        return [(name, known.get(name), value if equals else None)]
    pieces: list[tuple[str, tools.OptionSpec | None, str | None]] = []
    for at in range(1, len(text)):
        name, rest = "-" + text[at], text[at + 1 : at + 2]
        spec = known.get(name)
        takes_rest = spec and (spec.mark == "=" or spec.names == ("--in-place",))
        if rest and (takes_rest or not rest.isalpha() or (at == 1 and name == "-D" and not spec)):
            return [*pieces, (name, spec, text[at + 1 :].removeprefix("="))]
        pieces.append((name, spec, None))
    return pieces


def _read_refspecs(operands: list[Word], options: list[Option]) -> None:
    """Reduce each refspec to the branch that it pushes to. `+main` forces, and `:main` deletes."""
    for at, word in enumerate(operands):
        if at == 1 and ("@" in word.text or "://" in word.text):
            continue
        if word.text.startswith(("+", ":")):
            options.append(Option("--force" if word.text[0] == "+" else "--delete", None, at))
        operands[at] = word._replace(text=word.text.lstrip("+").rpartition(":")[2].removeprefix("refs/heads/"))
