"""Refusing a glob or a command cue that nothing can match."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from toldonce.checks.languages import LANGUAGES
from toldonce.errors import BadInput, TooLarge
from toldonce.text import globs
from toldonce.text.shell import parse_cue
from toldonce.text.shell.wildcards import is_regex, unwrapped

MOST_PATTERNS = 256
# A leading slash anchors a glob at the project's root, so only these are taken for places on the disk.
_ON_THE_DISK = r"~/|\$HOME\b|[A-Za-z]:[/\\]|\\\\|/(home|Users|root|etc|usr|opt|mnt|private|Volumes|workspaces)/."


def require_paths(cues: Sequence[str], new: Sequence[str], called: str = "The path cue") -> None:
    """Judge the `new` ones among the cues."""
    for glob in new:
        patterns = globs.alternatives(glob.removeprefix("!"))
        if not 0 < len(patterns) <= MOST_PATTERNS:
            raise TooLarge(
                f"{called} {glob[:60]!r} expands to more than {MOST_PATTERNS} patterns, so it can never "
                "match. Use a wildcard, such as *."
            )
        if all({"", ".."} & {pattern.strip("/").split("/")[0]} for pattern in patterns):
            raise BadInput(f"{called} {glob[:60]!r} names nothing inside the project, so it can never match.")
    if new and all(cue.startswith("!") for cue in cues):
        raise BadInput(
            f"{called} {new[0][:60]!r} only takes files out, so it can never match. "
            "Put one before it that takes them in, such as **."
        )


def require_globs(cues: Sequence[str]) -> None:
    """As `require_paths`, and refuse what was plainly meant as something else than a glob from the project's root."""
    require_paths(cues, cues, "The glob")
    for glob in (cue.removeprefix("!") for cue in cues):
        if re.match(_ON_THE_DISK, glob) or glob.startswith(f"{Path.home().as_posix()}/"):
            fault = "is a place on the disk. Write it from the project's root, such as src/ or ./etc/"
        elif re.search(r"^\^|\$$|\.\*\\\.|\(.*\|.*\)", glob):
            fault = "is a regex. Write a glob, such as src/**/*.{ts,tsx}"
        elif re.search(r"\\\w|\w\\(\*|$)", glob):
            fault = "has a backslash between folders. Write /"
        elif glob[:1] == "." and glob[1:] in LANGUAGES:
            fault = f"names a file called just that. For the ending, write *{glob}"
        elif glob == ".":
            fault = "names no file. For all of them, write **"
        else:
            continue
        raise BadInput(f"The glob {glob[:60]!r} {fault}.")


def require_program(cue: str) -> None:
    if parse_cue(cue) is None:
        raise BadInput(f"The command cue {cue[:60]!r} names no program, so it can never match.")


def require_one_command(cue: str) -> None:
    """As `require_program`, and refuse a whole shell line: a cue is matched against one simple command at a time."""
    require_program(cue)
    if is_regex(cue):
        raise BadInput(
            f"The command cue {cue[:60]!r} is a regex, so it can never match. A cue is a program and some of its "
            "words, with * for any text. A regex goes in `matching`: "
            '{"never_run": ["git push"], "matching": "--force"}.'
        )
    words = shlex.shlex(unwrapped(cue), punctuation_chars=True)
    words.whitespace_split, words.commenters = True, ""
    try:
        signs = [word for word in words if not word.strip("();<>|&")]
    except ValueError:
        signs = []
    if signs or "\n" in cue:
        raise BadInput(
            f"The command cue {cue[:60]!r} holds {signs[0] if signs else 'a line break'}, so it can never match. "
            "A cue is one program and some of its words, such as `git push --force`: give each command its own."
        )
    if re.search(r"[*?^]", unwrapped(cue).split()[0].removesuffix(":*")):
        raise BadInput(f"The command cue {cue[:60]!r} has a wildcard for its program. List each program by its name.")
