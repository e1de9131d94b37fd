"""The looser match that ranking uses: whether a cue bears on a command, and their keys in the search index."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

from toldonce.text.shell.commands import WILDCARD, Command, has_words_of
from toldonce.text.shell.cues import parse_cue
from toldonce.text.shell.wrappers import forms_of

# Near enough for an entry to bear on a command, but not to hold it: some rules want python3 in place of python.
_RELATED_PROGRAMS = {"pip3": "pip", "python3": "python", "gradlew": "gradle", "mvnw": "mvn"}
_MOST_WORDS = 24


def related_cue(cues: Sequence[str], commands: Sequence[Command]) -> str | None:
    """Return the longest cue that bears on one of the commands: `uv run pytest` does on pytest, however it is run."""
    loose = list(map(_loosened, commands))
    matched = [cue for cue in cues if (form := _loose_cue(cue)) and any(has_words_of(each, form) for each in loose)]
    return max(matched, key=len, default=None)


def cue_key(cue: str) -> str | None:
    """Return the cue's key in the index. Any command that it bears on has this among its `command_keys`."""
    form = _loose_cue(cue)
    if not form:
        return None
    plain = [word.text for word in form.arguments if WILDCARD not in word.text]
    return f"{form.program} {plain[-1].partition('=')[0] if plain else ''}"


def command_keys(commands: Sequence[Command]) -> set[str]:
    return {
        f"{command.program} {word.partition('=')[0]}"
        for command in map(_loosened, commands)
        for word in ("", *(word.text for word in command.arguments[:_MOST_WORDS] if not word.quoted))
    }


@lru_cache(maxsize=4096)
def _loose_cue(cue: str) -> Command | None:
    if not (parsed := parse_cue(cue)):
        return None
    *_, innermost = takewhile(lambda form: form.via in ("typed", "alias", "module", "runner"), forms_of(parsed.command))
    return _loosened(innermost)


def _loosened(command: Command) -> Command:
    program = command.program.lower()
    return Command(_RELATED_PROGRAMS.get(program, program), command.arguments)
