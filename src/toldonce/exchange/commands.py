"""Telling a shell command from other code in a rule's text."""

import re

from toldonce.text import wordlists

SPAN = re.compile(r"`([^`]{1,300})`")

PACKAGE_MANAGERS = tuple(wordlists.PACKAGE_MANAGERS.split())
KNOWN = frozenset((*PACKAGE_MANAGERS, *wordlists.PROGRAMS.split()))
_ALSO_WORDS = frozenset(wordlists.PROGRAMS_THAT_ARE_WORDS.split())
_TOO_COMMON = _ALSO_WORDS | {"git", "gh", "cargo", "docker", "sudo", "rm", *PACKAGE_MANAGERS}
_RUNNERS = ("uv run", "poetry run", "pdm run", "pipenv run", "bundle exec", "pnpm exec", "npx", "uvx", "bunx")
_SCRIPT = re.compile(r"(?:\./|bin/)[\w./-]*\w")
_PLAIN_WORD = re.compile(r"[a-z][a-zA-Z0-9]*(?:[:_-]+[a-zA-Z0-9]+)*")
_NO_SUBCOMMANDS = ("pytest", "rm", "grep", "rg", "find", "sed", "awk", "cat", "cp", "mv", "curl", "wget", "ssh")


def words_of(line: str) -> list[str]:
    """Those of its first command, from the program on."""
    words = re.split(r"\s(?:&&|\|\|?|>+|#)\s|;", line.removeprefix("$ "))[0].split()
    while words and re.match(r"[A-Z_][A-Z0-9_]*=", words[0]):
        del words[0]
    return words


def is_command(line: str, prose: str = "") -> bool:
    """An unknown program counts if it is given an option, or if the `prose` says to run it."""
    program, *arguments = words_of(line) or [""]
    if program in KNOWN:
        return True
    if _SCRIPT.fullmatch(program):
        return bool(arguments) or program.endswith((".sh", "gradlew")) or "bin/" in program
    if not arguments or re.search(r"[({]|\s:?=\s", line):
        return False
    has_option = any(re.fullmatch(r"--?[a-z][\w=-]*", word) for word in arguments)
    is_run = f"run `{line}`".lower() in prose.lower()
    return program in _ALSO_WORDS or bool((has_option or is_run) and _PLAIN_WORD.fullmatch(program))


def as_cues(line: str) -> list[str]:
    """The program with its subcommands, so that the cue fits the command however it is run."""
    words = words_of(line)
    program = words[0].rpartition("/")[2]
    if words[1:2] == ["-m"] and program.startswith("python") and words[2:]:
        return as_cues(" ".join(words[2:]))
    if runner := next((each.split() for each in _RUNNERS if words[: each.count(" ") + 1] == each.split()), None):
        run = [word for word in words[len(runner) :] if word in KNOWN][:1] or words[len(runner) :][:1]
        if not (run and _PLAIN_WORD.fullmatch(run[0])) or run[0] in _TOO_COMMON:
            return []
        return [" ".join(runner + run), *run]
    cue = [program]
    for word in words[1:3] if program not in _NO_SUBCOMMANDS else ():
        is_last = (
            len(cue) > 1 and program not in ("gh", "docker", "aws") and cue[1] not in ("run", "exec", "pip", "mod")
        )
        if is_last or not (_PLAIN_WORD.fullmatch(word) or word == "manage.py"):
            break
        cue.append(word)
    joined = " ".join(cue)
    return [] if joined in _TOO_COMMON else [joined]
