"""The stars of a cue: which stand for any text, as in a client's permission rules, and which for themselves."""

import re
from collections.abc import Sequence
from itertools import dropwhile

from toldonce.text.shell.arguments import call_of
from toldonce.text.shell.commands import WILDCARD, Word, command_of
from toldonce.text.shell.wrappers import forms_of

_PERMISSION = re.compile(r"\s*(?:Bash|PowerShell|Shell)\((.*)\)\s*", re.DOTALL)
_ALL_FILES = re.compile(r"(?:.*/)?[.*]+")
_REGEX_SIGNS = re.compile(r"^\^|\w\$$|\\[sdwS][+*]|^\\b|\\b$|[\])][+*?]|\.\+|\.\*-|\(\?|\(.*\|.*\)")
# People hand these a star for "everything here", and a rule bans just that.
_GIVEN_FILES = """rm rmdir unlink shred rimraf trash del erase rd ri remove-item mv cp ln scp rsync tar zip chmod chown
chgrp touch truncate cat less more head tail bat get-content source ls du grep rg find sed perl prettier eslint black
isort gofmt rustfmt clang-format redis-cli git/add git/rm git/mv git/checkout git/restore git/clean svn"""
_TAKE_FILES = frozenset(name.replace("/", " ") for name in _GIVEN_FILES.split())


def unwrapped(cue: str) -> str:
    """Return the command of a permission rule such as `Bash(git push *)`, and any other cue as it is."""
    rule = _PERMISSION.fullmatch(cue)
    return rule[1] if rule else cue


def with_wildcards(words: Sequence[str], cue: str) -> list[str]:
    """Return a command's words with `WILDCARD` for each star that is one. A cue allows more words anyway."""
    if "*" not in cue or not words:
        return [*words]
    takes_files, is_rule = _takes_files(words), unwrapped(cue) != cue

    def marked(word: str) -> str:
        is_all_files = takes_files and _ALL_FILES.fullmatch(word) and not (is_rule and word == "*")
        return word if is_all_files or _is_quoted(word, cue) else word.replace("*", WILDCARD)

    rest = [marked(word) for word in words[1:]]
    last = len([*dropwhile(lambda word: word == WILDCARD or word.startswith("-"), reversed(rest))])
    return [words[0], *rest[:last], *(word for word in rest[last:] if word != WILDCARD)]


def is_regex(cue: str) -> bool:
    """Return whether the cue was plainly written as a regex."""
    words = re.sub(r"""'[^']*'|"[^"]*\"""", "''", unwrapped(cue)).split()
    if any(map(_REGEX_SIGNS.search, words)):
        return True
    starred = [word for word in words if ".*" in word and not re.search(r"/|^\.\w", word)]
    return bool(starred) and not _takes_files(words)


def _takes_files(words: Sequence[str]) -> bool:
    # What a runner is given may be no program at all, so each form counts.
    calls = map(call_of, forms_of(command_of([*map(Word, words)])))
    return any(call.path.lower() in _TAKE_FILES for call in calls)


def _is_quoted(word: str, cue: str) -> bool:
    value = word.partition("=")[2] or word
    return any(f"{quote}{text}{quote}" in cue for quote in "'\"" for text in (word, value))
