"""Command cues as evidence. Unlike a hold, this also sees through runners such as `uv run` and `npx`."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from toldonce.text.shell import Command, parse_cue

# The word after which each runs another program; "" for those that do nothing else.
_RUNNERS = {
    **dict.fromkeys(("npx", "pnpx", "bunx", "uvx", "xvfb-run"), ("",)),
    **dict.fromkeys(("uv", "poetry", "pipenv", "pdm", "hatch", "rye", "pixi", "conda", "pipx"), ("run",)),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("exec", "dlx", "x")),
    **dict.fromkeys(("bundle", "mise", "asdf", "composer"), ("exec",)),
}
_TAKES_A_VALUE = {"--with", "--python", "-p", "--package", "--group", "--extra", "--project", "--directory", "--from"}
_ALIASES = {"pip3": "pip", "python3": "python", "gradlew": "gradle", "mvnw": "mvn"}
_MOST_WORDS = 24


def with_inner(commands: Sequence[Command]) -> list[Command]:
    """Each command, and what it runs if it is a runner."""
    return [each for command in commands for each in _forms(command)]


def matching_command(cues: Sequence[str], commands: Sequence[Command]) -> str | None:
    """The longest cue that one of the commands, given `with_inner`, matches."""
    matched = [cue for cue in cues if (form := _cue(cue)) and any(command.matches(form) for command in commands)]
    return max(matched, key=len, default=None)


def cue_key(cue: str) -> str | None:
    """Whatever command the cue matches has this among its `command_keys`."""
    form = _cue(cue)
    return form and f"{form.program} {form.arguments[-1].text.partition('=')[0] if form.arguments else ''}"


def command_keys(commands: Sequence[Command]) -> set[str]:
    return {
        f"{command.program} {word.partition('=')[0]}"
        for command in commands
        for word in ("", *(word.text for word in command.arguments[:_MOST_WORDS] if not word.quoted))
    }


@lru_cache(maxsize=4096)
def _cue(cue: str) -> Command | None:
    """`uv run pytest` bears on pytest however it is run."""
    parsed = parse_cue(cue)
    return parsed and list(_forms(parsed))[-1]


def _forms(command: Command, depth: int = 0) -> Iterator[Command]:
    yield Command(_ALIASES.get(command.program, command.program), command.arguments)
    texts = [word.text for word in command.arguments[:_MOST_WORDS]]
    verbs = ("-m",) if command.program.startswith("python") else _RUNNERS.get(command.program, ())
    start = 0 if verbs == ("",) else next((at + 1 for at, text in enumerate(texts) if text in verbs), len(texts))
    while start < len(texts) and texts[start].startswith("-"):
        start += 2 if texts[start] in _TAKES_A_VALUE else 1
    if start < len(texts) and depth < 2:
        yield from _forms(Command(texts[start].rpartition("/")[2], command.arguments[start + 1 :]), depth + 1)
