"""What a command has another program run: wrappers such as `sudo`, runners such as `npx`, and interpreters."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toldonce.text.shell import tools
from toldonce.text.shell.arguments import call_of, next_operand
from toldonce.text.shell.commands import (
    ASSIGNMENT,
    DEEPEST_NESTING,
    NUMBERED_PIP,
    Command,
    Via,
    Word,
    command_of,
    unread,
)
from toldonce.text.shell.syntax import Dialect

# Programs that run another in their own environment, each with the words after which they do; "" if they always do.
RUNNERS = {
    **dict.fromkeys(("npx", "pnpx", "bunx", "uvx", "xvfb-run"), ("",)),
    **dict.fromkeys(("uv", "poetry", "pipenv", "pdm", "hatch", "rye", "pixi", "conda", "pipx"), ("run",)),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("exec", "dlx", "x")),
    **dict.fromkeys(("bundle", "mise", "asdf", "composer"), ("exec",)),
}
_WRAPPERS = """sudo doas env time nice ionice nohup setsid exec command builtin stdbuf xargs watch caffeinate unbuffer
chronic noglob winpty rtk cross-env dotenv corepack call start-process"""
# For each program or subcommand that runs the rest of its line: how, and how many operands of its own come first.
_RUNS: dict[str, tuple[Via, int]] = {
    **{f"{program} {verb}".strip(): ("runner", 0) for program, verbs in RUNNERS.items() for verb in verbs},
    **dict.fromkeys(("uv tool run", "go tool", "go run", "rbenv exec", "pyenv exec", "volta run"), ("runner", 0)),
    **dict.fromkeys(("devbox run", "coverage run"), ("runner", 0)),
    **dict.fromkeys(_WRAPPERS.split(), ("wrapper", 0)),
    **dict.fromkeys(("rtk proxy", "dotenv run", "dotenvx run", "doppler run", "op run"), ("wrapper", 0)),
    **dict.fromkeys(("timeout", "flock", "direnv exec"), ("wrapper", 1)),
    **dict.fromkeys(("docker exec", "docker run", "docker compose exec", "docker compose run"), ("container", 1)),
    **dict.fromkeys(("sh", "source", ".", "python", "node", "tsx", "ts-node", "ruby", "perl", "php"), ("script", 0)),
    **dict.fromkeys(("deno", "deno run"), ("script", 0)),
    **dict.fromkeys(("pnpm", "yarn", "yarn run", "bun", "bun run"), ("guess", 0)),
    "rustup run": ("runner", 1),
    "kubectl exec": ("container", 1),
}
_ON_THE_WAY = {" ".join(path.split()[:end]) for path in _RUNS for end in (1, 2, 3)}
_ALIASES = {"docker-compose": ("docker", "compose"), "py.test": ("pytest",), "nodejs": ("node",)}
INLINE_OPTIONS = {
    "python": ("-c",),
    "php": ("-r",),
    **dict.fromkeys(("ruby", "perl"), ("-e", "-E")),
    **dict.fromkeys(("node", "tsx", "ts-node", "bun"), ("--eval", "--print")),
}
FOUND_FILE = Word("{}", is_known=False)  # what `xargs` and `find` fill in


class Inner(NamedTuple):
    via: Via
    start: int  # how many of the outer command's arguments are its own
    words: Sequence[Word]


def other_names(program: str) -> tuple[str, ...]:
    """Return the programs of which this one is an alias."""
    return ("pip",) if NUMBERED_PIP.fullmatch(program) else _ALIASES.get(program, ())[:1]


def forms_of(command: Command, depth: int = 0) -> Iterator[Command]:
    """Yield the command, and then what it runs: `sudo npx jest` also as `npx jest` and `jest`."""
    yield command
    for inner in inners_of(command):
        if depth >= DEEPEST_NESTING:
            yield unread(" ".join(word.text for word in inner.words))._replace(via=inner.via)
            return
        yield from forms_of(inner_command(command, inner), depth + 1)


def inner_command(outer: Command, inner: Inner) -> Command:
    command = command_of(inner.words, any_case=outer.any_case)
    own = (word.text for word in outer.arguments[: inner.start])
    is_runner = inner.via in ("runner", "guess", "container")
    return command._replace(
        program=command.program.partition("@")[0] or command.program,  # as in `npx prisma@latest`
        via=inner.via,
        behind=(*outer.behind, outer.program) if is_runner else outer.behind,
        environment=(*outer.environment, *filter(ASSIGNMENT.match, own)),
    )


def inners_of(command: Command) -> list[Inner]:
    program, arguments = command.program, command.arguments
    if names := other_names(program):
        return [Inner("alias", 0, (*map(Word, _ALIASES.get(program, names)), *arguments))]
    path = tools.tool_of(program)
    if path == "find":
        return _found_commands(arguments)
    if path in ("nix", "powershell"):
        starts = (at + 1 for at, word in enumerate(arguments[:-1]) if _names_what_runs(path, word.text.lower()))
        return [Inner("runner" if path == "nix" else "script", at, arguments[at:]) for at in starts][:1]
    if path not in _ON_THE_WAY:
        return []
    at = next_operand(path, arguments, 0)
    if path == "yarn" and at < len(arguments) and arguments[at].text == "workspace":
        at = next_operand(path, arguments, at + 2)
    while at < len(arguments):
        longer = f"{path} {tools.SUBCOMMAND_NAMES.get((path, arguments[at].text), arguments[at].text)}"
        if longer not in _ON_THE_WAY:
            break
        path, at = longer, next_operand(longer, arguments, at + 1)
    inner = _inner_at(command, path, at) if path in _RUNS else None
    return [inner] if inner and inner.words else []


def script_of(command: Command, piped: str | None, dialect: Dialect) -> tuple[str, Dialect] | None:
    """Return the line that the command has a shell run, as `bash -c` and `eval` do, and the language that it is in."""
    tool, texts = tools.tool_of(command.program), [word.text for word in command.arguments]
    if tool == "eval":
        return " ".join(texts), dialect
    if tool == "sh":
        at = next_operand(tool, command.arguments, 0)
        own = call_of(command._replace(arguments=command.arguments[:at]))
        script = "".join(texts[at : at + 1]) if own.has("-c") else piped if at >= len(texts) or own.has("-s") else None
        return (script, "bash") if script and not own.has("-n") else None
    if tool in ("cmd", "powershell"):
        opening = r"//?[ck]" if tool == "cmd" else r"[-/]c(om(mand)?)?"
        at = next((at + 1 for at, text in enumerate(texts) if re.fullmatch(opening, text, re.IGNORECASE)), 0)
        if not texts[at:] or (not at and (tool == "cmd" or texts[0].startswith("-"))):
            return None
        rest = texts[at:] if len(texts) == at + 1 else [f'"{text}"' if " " in text else text for text in texts[at:]]
        return " ".join(rest), "cmd" if tool == "cmd" else "powershell"
    if tool in ("npx", "npm") and (given := call_of(command).values("--call")):
        return (given[0].text, "bash") if not call_of(command).rest else None
    if tool == "nix-shell" and "--run" in texts[:-1]:
        return texts[texts.index("--run") + 1], "bash"
    if command.via in ("wrapper", "runner") and " " in command.program and not texts:  # watch 'npm test'
        return command.program, dialect
    return None


def _names_what_runs(tool: str, option: str) -> bool:
    return option in (("-c", "--command") if tool == "nix" else ("-f", "-file"))


def _inner_at(command: Command, path: str, at: int) -> Inner | None:
    via, own_operands = _RUNS[path]
    arguments, texts = command.arguments, [word.text for word in command.arguments]
    if path in ("python", "coverage run") and "-m" in texts[:at]:
        at = texts.index("-m") + 1
        return Inner("module", at, arguments[at:])
    if path in ("mise exec", "kubectl exec") and "--" in texts:
        at, own_operands = texts.index("--") + 1, 0
    if own_operands:
        at = next_operand(path, arguments, at + own_operands)
    while via != "script" and at < len(texts) and ASSIGNMENT.match(texts[at]):
        at += 1
    if at >= len(texts):
        return None
    if at:
        own = call_of(command._replace(arguments=arguments[:at]))
        runs_nothing = own.has("--help", *INLINE_OPTIONS.get(path, ())) or (path == "sh" and own.has("-c", "-s"))
        if runs_nothing or any(option.mark == "?" for option in own.options):
            return None
    if via == "script" and (texts[at] == "-" or (path == "deno" and "." not in texts[at])):
        return None
    if via == "guess" and tools.SUBCOMMAND_NAMES.get((path, texts[at]), texts[at]) in tools.OWN_SUBCOMMANDS.get(
        path, ()
    ):
        return None
    if path == "xargs":
        marks = [word.text for word in call_of(command._replace(arguments=arguments[:at])).values("-I", "-J")]
        return Inner(via, at, _filled_in(arguments[at:], marks[0]) if marks else (*arguments[at:], FOUND_FILE))
    return Inner(via, at, arguments[at:])


def _found_commands(arguments: Sequence[Word]) -> list[Inner]:
    found, start = [], 0
    for at, word in enumerate((*arguments, Word(";"))):
        if not start and word.text in ("-exec", "-execdir", "-ok", "-okdir"):
            start = at + 1
        elif start and word.text in (";", "+"):
            found += [Inner("wrapper", start, _filled_in(arguments[start:at], "{}"))] if at > start else []
            start = 0
    return found[:DEEPEST_NESTING]


def _filled_in(words: Sequence[Word], mark: str) -> list[Word]:
    return [word._replace(is_known=False) if mark in word.text else word for word in words]
