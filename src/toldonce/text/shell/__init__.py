"""Shell lines as the simple commands that they would run, and command cues matched against those.

What lies past a limit of the reader is not dropped: it becomes one unread command, in which a cue's words are searched.
"""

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
# Programs that run another in their own environment, each with the words after which they do; "" if they always do.
RUNNERS = {
    **dict.fromkeys(("npx", "pnpx", "bunx", "uvx", "xvfb-run"), ("",)),
    **dict.fromkeys(("uv", "poetry", "pipenv", "pdm", "hatch", "rye", "pixi", "conda", "pipx"), ("run",)),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("exec", "dlx", "x")),
    **dict.fromkeys(("bundle", "mise", "asdf", "composer"), ("exec",)),
}
# A runner's options that take a value. Short ones differ by runner: `-n` names conda's environment, and is uv's switch.
_LONG_WITH_VALUE = {
    *("--with", "--with-editable", "--with-requirements", "--from", "--spec", "--package", "--group", "--extra"),
    *("--python", "--project", "--directory", "--dir", "--cwd", "--prefix", "--manifest-path", "--filter"),
    *("--workspace", "--name", "--env", "--environment", "--env-file", "--index", "--server-args", "--server-num"),
}
_SHORT_WITH_VALUE = {
    **dict.fromkeys(("uv", "uvx", "npm", "npx"), ("-p", "-w")),
    **dict.fromkeys(("pixi", "hatch"), ("-e",)),
    **dict.fromkeys(("pnpm", "poetry", "mise"), ("-C", "-F", "-P")),
    "conda": ("-n", "-p"),
    "xvfb-run": ("-n", "-s", "-e", "-f"),
}
# Near enough for an entry to bear on a command, but not to hold it: some rules want python3 in place of python.
_RELATED_PROGRAMS = {"pip3": "pip", "python3": "python", "gradlew": "gradle", "mvnw": "mvn"}
_MOST_WORDS = 24
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PYTHON = re.compile(r"python[\d.]*|py")
_NUMBERED_PIP = re.compile(r"pip[\d.]+")  # python is not treated so: some rules want python3 in its place
_READERS = {"cat", "head", "tail", "less", "more", "bat", "nl", "sed", "awk", "grep", "rg", "wc", "type", "get-content"}
_SCRIPT_COMES_FIRST = {"sed", "awk", "grep", "rg"}
_DEEPEST_NESTING = 8
_ALWAYS_QUICK_BYTES, _CHUNK_BYTES, _MOST_READINGS = 8192, 512, 32
_UNREAD = "\0"  # in place of a program
_PLAIN_WORD = re.compile(r"[^\s;&|()`<>{}]+")
_QUOTING = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\(.)|(['"].*)""", re.DOTALL)


class Word(NamedTuple):
    text: str
    quoted: bool = False


class Command(NamedTuple):
    program: str  # without its folder
    arguments: tuple[Word, ...]

    def matches(self, cue: "Command") -> bool:
        """Return whether the cue's words follow its program in order, with any between. Quoted text is no word."""
        if self.program not in (cue.program, _UNREAD):
            return False
        rest = (word.text for word in self.arguments if not word.quoted)
        if self.program == _UNREAD and not any(_may_run(text, cue.program) for text in rest):
            return False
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
    """Return the first cue that one of the commands matches."""
    for cue in cues:
        parsed = parse_cue(cue)
        if parsed and any(command.matches(parsed) for command in commands):
            return cue
    return None


@lru_cache(maxsize=8)
def simple_commands(line: str) -> tuple[Command, ...]:
    """Return every command of the line. A wrapped one comes twice: `sudo pip install` also as `pip install`."""
    return (_unread(line),) if len(line) > limits.SHELL_LINE_CHARACTERS else tuple(_commands_in(line, 0))


def with_inner(commands: Sequence[Command]) -> list[Command]:
    """Return each command, followed by what it runs if it is a runner such as `uv run` or `npx`."""
    return [form for command in commands for form in _behind_runners(command)]


def related_cue(cues: Sequence[str], commands: Sequence[Command]) -> str | None:
    """Return the longest cue that bears on one of the commands: `uv run pytest` does on pytest, however it is run."""
    loose = list(map(_loosened, commands))
    matched = [cue for cue in cues if (form := _loose_cue(cue)) and any(command.matches(form) for command in loose)]
    return max(matched, key=len, default=None)


def cue_key(cue: str) -> str | None:
    """Return the cue's key in the index. Any command that it bears on has this among its `command_keys`."""
    form = _loose_cue(cue)
    return form and f"{form.program} {form.arguments[-1].text.partition('=')[0] if form.arguments else ''}"


def command_keys(commands: Sequence[Command]) -> set[str]:
    return {
        f"{command.program} {word.partition('=')[0]}"
        for command in map(_loosened, commands)
        for word in ("", *(word.text for word in command.arguments[:_MOST_WORDS] if not word.quoted))
    }


def possible_programs(line: str) -> set[str]:
    """Return every program that the line may run, and more, without loading the grammar."""
    words = set(re.findall(r"[^\s/\\;&|()`\"'<>={}]+", line.replace(".exe", "")))
    words |= {word.partition("@")[0] for word in words if "@" in word}
    return words | {"pip"} if _NUMBERED_PIP.search(line) else words


def may_match(cue: str, line: str) -> bool:
    """Return False when the line plainly lacks the cue's last word, which spares parsing both."""
    _, space, last = cue.rpartition(" ")
    return not (space and last.replace("-", "").isalnum()) or last in line


def files_read(line: str) -> list[str]:
    """Return the arguments that may be files which the line prints, as by `cat` or `sed -n`."""
    found = []
    for command in simple_commands(line):
        if command.program.lower() in _READERS:
            operands = [word.text for word in command.arguments if not word.text.startswith("-")]
            found += operands[1:] if command.program in _SCRIPT_COMES_FIRST else operands
    return [path for path in dict.fromkeys(found) if path and not path.isdigit()]


@lru_cache(maxsize=4096)
def _loose_cue(cue: str) -> Command | None:
    parsed = parse_cue(cue)
    return parsed and _loosened(with_inner([parsed])[-1])


def _loosened(command: Command) -> Command:
    return Command(_RELATED_PROGRAMS.get(command.program, command.program), command.arguments)


def _behind_runners(command: Command, depth: int = 0) -> Iterator[Command]:
    yield command
    if not (verbs := ("-m",) if command.program.startswith("python") else RUNNERS.get(command.program, ())):
        return
    texts = [word.text for word in command.arguments]
    start = 0 if verbs == ("",) else next((at + 1 for at, text in enumerate(texts) if text in verbs), len(texts))
    short = _SHORT_WITH_VALUE.get(command.program, ("-p",))
    while start < len(texts) and texts[start].startswith("-"):
        start += 2 if texts[start] in _LONG_WITH_VALUE or texts[start] in short else 1
    if start < len(texts) and depth >= _DEEPEST_NESTING:
        yield _unread(" ".join(texts[start:]))
    elif start < len(texts):
        program = texts[start].rpartition("/")[2].partition("@")[0]  # as in `npx prisma@latest`
        yield from _behind_runners(Command(program, command.arguments[start + 1 :]), depth + 1)
        if _NUMBERED_PIP.fullmatch(program):
            yield Command("pip", command.arguments[start + 1 :])


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _commands_in(line: str, depth: int) -> Iterator[Command]:
    from tree_sitter import Parser

    source = line.encode(errors="replace")
    if len(source) > _ALWAYS_QUICK_BYTES and not _parses_in_proportion(source):
        yield _unread(line)
        return
    root = Parser(_bash()).parse(source).root_node
    # Each node comes with its parent, which the library would search for from the root.
    pending: list[tuple[Node, Node | None, int]] = [(root, None, depth)]
    while pending:
        node, parent, nesting = pending.pop()
        if node.type == "command" and (name := node.child_by_field_name("name")):
            if nesting > _DEEPEST_NESTING:
                yield _unread(line)
                return
            yield from _unwrapped([_word(name), *map(_word, _arguments(node, parent))], nesting)
            nesting += 1
        pending.extend((child, node, nesting) for child in reversed(node.named_children))


def _parses_in_proportion(source: bytes) -> bool:
    """Return whether the grammar reads it a few times at most. It goes back for each `$` in a line of a heredoc."""
    from tree_sitter import Parser

    left = _MOST_READINGS * len(source)

    def read(offset: int, _: object) -> bytes:
        nonlocal left
        left -= _CHUNK_BYTES
        return source[offset : offset + _CHUNK_BYTES] if left > 0 else b""

    Parser(_bash()).parse(read)
    return left > 0


def _arguments(command: "Node", statement: "Node | None") -> list["Node"]:
    arguments = command.children_by_field_name("argument")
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
    return Word(_QUOTING.sub(_unquoted, text), quoted)  # shlex takes the square of a long word's length


def _unquoted(found: re.Match[str]) -> str:
    return re.sub(r'\\(["\\])', r"\1", found[2]) if found[2] else found[1] or found[3] or found[4] or ""


def _unread(text: str) -> Command:
    """Return all words of a text that is past a limit, quoted or not."""
    plain = re.sub(r"""\\\n|(?<!\\)\\*+["']""", "", text)
    return Command(_UNREAD, tuple(map(Word, _PLAIN_WORD.findall(plain))))


def _may_run(word: str, program: str) -> bool:
    if program not in word:
        return False
    name = _program(word).partition("@")[0]
    return name == program or (program == "pip" and bool(_NUMBERED_PIP.fullmatch(name)))


def _program(text: str) -> str:
    return re.split(r"[/\\]", text)[-1].removesuffix(".exe")


def _unwrapped(words: Sequence[Word], depth: int) -> Iterator[Command]:
    if not words:
        return
    if depth > _DEEPEST_NESTING:
        yield _unread(" ".join(word.text for word in words))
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
