"""Shell lines as the simple commands that they would run, and command cues matched against those."""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from toldonce import limits

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish"}
# Programs that run the rest of their line unchanged, each with its options that take a value.
_WRAPPERS = {
    "sudo": {"-u", "-g", "-h", "-p", "-C", "-D", "-R", "-T", "-U", "--user", "--group"},
    "doas": {"-u", "-C"},
    "env": {"-u", "-C", "--unset", "--chdir"},
    "time": {"-f", "-o"},
    "nice": {"-n"},
    "nohup": set(),
    "exec": {"-a"},
    "command": set(),
    "stdbuf": {"-i", "-o", "-e"},
    "timeout": {"-s", "-k", "--signal", "--kill-after"},
    "xargs": {"-I", "-n", "-P", "-d", "-L", "-s", "-a", "-E"},
}
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PYTHON = re.compile(r"python[\d.]*|py")
_NUMBERED_PIP = re.compile(r"pip[\d.]+")  # python is not treated so: some rules want python3 in its place
_READERS = {"cat", "head", "tail", "less", "more", "bat", "nl", "sed", "awk", "grep", "rg", "wc", "type", "get-content"}
_SCRIPT_COMES_FIRST = {"sed", "awk", "grep", "rg"}
_DEEPEST_NESTING = 8


class Word(NamedTuple):
    text: str
    quoted: bool = False


class Command(NamedTuple):
    program: str  # without its folder
    arguments: tuple[Word, ...]

    def matches(self, cue: "Command") -> bool:
        """The cue's words must follow the program in order, with any others between. Quoted text is no word."""
        if self.program != cue.program:
            return False
        rest = (word.text for word in self.arguments if not word.quoted)
        return all(
            any(text == word.text or text.startswith(word.text + "=") for text in rest) for word in cue.arguments
        )


@lru_cache(maxsize=4096)
def parse_cue(cue: str) -> Command | None:
    try:
        words = shlex.split(cue)
    except ValueError:
        words = cue.split()
    while words and _ASSIGNMENT.match(words[0]):
        del words[0]
    return Command(_program(words[0]), tuple(map(Word, words[1:]))) if words else None


def matching_cue(cues: Sequence[str], commands: Sequence[Command]) -> str | None:
    """The first cue that one of the commands matches."""
    for cue in cues:
        parsed = parse_cue(cue)
        if parsed and any(command.matches(parsed) for command in commands):
            return cue
    return None


@lru_cache(maxsize=8)
def simple_commands(line: str) -> tuple[Command, ...]:
    """Every command of the line. A wrapped one comes twice: `sudo pip install` also as `pip install`."""
    return tuple(_commands_in(line[: limits.SHELL_LINE_CHARACTERS], 0))


def possible_programs(line: str) -> set[str]:
    """More than `simple_commands` finds, without loading the grammar."""
    words = set(re.findall(r"[^\s/\\;&|()`\"'<>={}]+", line[: limits.SHELL_LINE_CHARACTERS].replace(".exe", "")))
    return words | {"pip"} if _NUMBERED_PIP.search(line) else words


def may_match(cue: str, line: str) -> bool:
    """False when the line plainly lacks the cue's last word, which spares parsing both."""
    _, space, last = cue.rpartition(" ")
    return not (space and last.replace("-", "").isalnum()) or last in line


def files_read(line: str) -> list[str]:
    """The arguments that may be files which the line prints, as by `cat` or `sed -n`."""
    found = []
    for command in simple_commands(line):
        if command.program.lower() in _READERS:
            operands = [word.text for word in command.arguments if not word.text.startswith("-")]
            found += operands[1:] if command.program in _SCRIPT_COMES_FIRST else operands
    return [each for each in dict.fromkeys(found) if each and not each.isdigit()]


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _commands_in(line: str, depth: int) -> Iterator[Command]:
    from tree_sitter import Parser

    pending = [Parser(_bash()).parse(line.encode(errors="replace")).root_node]
    while pending:
        node = pending.pop()
        if node.type == "command" and (name := node.child_by_field_name("name")):
            yield from _unwrapped([_word(name), *map(_word, _arguments(node))], depth)
        pending.extend(reversed(node.named_children))


def _arguments(command: "Node") -> list["Node"]:
    arguments = command.children_by_field_name("argument")
    statement = command.parent
    if statement and statement.type == "redirected_statement":
        # The grammar files words that follow a redirection (`git push 2>&1 --force`) under it.
        for redirect in statement.children_by_field_name("redirect"):
            arguments += redirect.children_by_field_name("destination")[1:]
    return arguments


def _word(node: "Node") -> Word:
    text = (node.text or b"").decode(errors="replace")
    if "'" not in text and '"' not in text:
        return Word(text)
    # `--message="a b"` still names its option.
    quoted = not re.match(r"""[\w-]+=""", text)
    if text[0] == text[-1] == "'" and text.count("'") == 2:
        return Word(text[1:-1], quoted)
    try:
        return Word(" ".join(shlex.split(text)), quoted)
    except ValueError:
        return Word(text, quoted)


def _program(text: str) -> str:
    return re.split(r"[/\\]", text)[-1].removesuffix(".exe")


def _unwrapped(words: Sequence[Word], depth: int) -> Iterator[Command]:
    if not words or depth > _DEEPEST_NESTING:
        return
    program, rest = _program(words[0].text), words[1:]
    yield Command(program, tuple(rest))
    texts = [word.text for word in rest]
    if _NUMBERED_PIP.fullmatch(program):
        yield Command("pip", tuple(rest))
    elif program in _WRAPPERS and not (program == "command" and texts[:1] in (["-v"], ["-V"])):
        yield from _unwrapped(rest[_wrapped_start(program, texts) :], depth + 1)
    elif program == "eval":
        yield from _commands_in(" ".join(texts), depth + 1)
    elif program in _SHELLS:
        for option, script in pairwise(texts):
            if re.fullmatch(r"-[a-z]*c[a-z]*", option):
                yield from _commands_in(script, depth + 1)
                break
    elif _PYTHON.fullmatch(program) and "-m" in texts and all(t.startswith("-") for t in texts[: texts.index("-m")]):
        yield from _unwrapped(rest[texts.index("-m") + 1 :], depth + 1)


def _wrapped_start(wrapper: str, texts: Sequence[str]) -> int:
    position = 0
    while position < len(texts) and (texts[position].startswith("-") or _ASSIGNMENT.match(texts[position])):
        position += 2 if texts[position] in _WRAPPERS[wrapper] else 1
    return position + 1 if wrapper == "timeout" else position
