"""A simple command, and the command that stands for text past a limit of the reader."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

DEEPEST_NESTING = 8
UNREAD = "\0"  # in place of a program
WILDCARD = "\x01"  # in a cue's word, in place of a star that stands for any text
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
PYTHON = re.compile(r"python[\d.]*|py")
NUMBERED_PIP = re.compile(r"pip[\d.]+")
_WINDOWS_ENDINGS = (".exe", ".cmd", ".bat", ".ps1")
_PLAIN_WORD = re.compile(r"[^\s;&|()`<>{}]+")

# How a command is reached from the one before it. A guess is a package's script or its program: `pnpm prisma`.
Via = Literal["typed", "alias", "wrapper", "module", "runner", "guess", "container", "script"]


class Word(NamedTuple):
    text: str
    quoted: bool = False
    is_known: bool = True  # if not, `text` holds a variable or a substitution as it was typed
    pattern: str = ""  # the glob that the shell would expand, if it is one


class Command(NamedTuple):
    program: str  # without its folder and Windows ending; empty for a redirection alone
    arguments: tuple[Word, ...]
    via: Via = "typed"
    behind: tuple[str, ...] = ()  # the runners that run it
    environment: tuple[str, ...] = ()  # each NAME=value that the line sets for it
    any_case: bool = False  # it runs on Windows, and `program` is in lower case


def command_of(words: Sequence[Word], *, any_case: bool = False) -> Command:
    name = words[0].text if words else ""
    any_case = any_case or os.name == "nt" or name[-4:].lower() in _WINDOWS_ENDINGS
    return Command(program_key(name) if any_case else program_name(name), tuple(words[1:]), any_case=any_case)


def program_name(path: str) -> str:
    name = path.rpartition("/")[2].rpartition("\\")[2]
    return name[:-4] if len(name) > 4 and name[-4:].lower() in _WINDOWS_ENDINGS else name


def program_key(path: str) -> str:
    """Return the name that all spellings of a program share, on any system."""
    return program_name(path).lower()


def unread(text: str) -> Command:
    """Return all words of a text that is past a limit, quoted or not."""
    plain = re.sub(r"""\\\n|(?<!\\)\\*+["']""", "", text)
    return Command(UNREAD, tuple(map(Word, _PLAIN_WORD.findall(plain))))


def fits(typed: str, word: str) -> bool:
    """Return whether it is the cue's word, or one that its wildcards allow."""
    if WILDCARD not in word:
        return typed == word
    return fnmatchcase(typed, re.sub(r"[*?[]", r"[\g<0>]", word).replace(WILDCARD, "*"))


def has_words_of(command: Command, cue: Command) -> bool:
    """Return whether the cue's words follow its program in order, with any between. Quoted text is no word."""
    if command.program not in (cue.program, UNREAD):
        return False
    rest = (word.text for word in command.arguments if not word.quoted)
    if command.program == UNREAD and not any(_may_run(text, cue.program.lower()) for text in rest):
        return False
    return all(any(fits(text, w.text) or text.startswith(w.text + "=") for text in rest) for w in cue.arguments)


def _may_run(word: str, key: str) -> bool:
    if key not in word.lower():
        return False
    name = program_key(word).partition("@")[0]
    return name == key or (key == "pip" and bool(NUMBERED_PIP.fullmatch(name)))
