"""Path and command cues, taken from the words of a rule."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toldonce.text import wordlists
from toldonce.text.shell import RUNNERS

SPAN = re.compile(r"`([^`]{1,300})`")

PACKAGE_MANAGERS = tuple(wordlists.PACKAGE_MANAGERS.split())
PROGRAMS = frozenset((*PACKAGE_MANAGERS, *wordlists.PROGRAMS.split()))
_ALSO_WORDS = frozenset(wordlists.PROGRAMS_THAT_ARE_WORDS.split())
_TOO_COMMON = _ALSO_WORDS | {"git", "gh", "cargo", "docker", "sudo", "rm", *PACKAGE_MANAGERS}
_RUNNERS = [f"{program} {verb}".split() for program, verbs in RUNNERS.items() for verb in verbs]
_SCRIPT = re.compile(r"(?:\./|bin/)[\w./-]*\w")
_PLAIN_WORD = re.compile(r"[a-z][a-zA-Z0-9]*(?:[:_-]+[a-zA-Z0-9]+)*")
_NO_SUBCOMMANDS = ("pytest", "rm", "grep", "rg", "find", "sed", "awk", "cat", "cp", "mv", "curl", "wget", "ssh")

_MOST_CUES = 12
MOST_CHARACTERS_READ = 10_000
FENCE = re.compile(r"^ *+(`{3,}+|~{3,}+) *+(\w*+)[^\n]*+\n(.*?)(?:^ *\1|\Z)", re.MULTILINE | re.DOTALL)
_SHELL_FENCES = ("", "bash", "sh", "shell", "zsh", "console", "powershell")
_ENDING = (
    "py|pyi|ipynb|js|jsx|mjs|cjs|ts|tsx|mts|vue|svelte|astro|go|mod|rs|rb|erb|java|kt|kts|gradle|scala|swift|c|h|cc|cpp"
    "|hpp|cs|csproj|php|ex|exs|dart|lua|zig|sh|ps1|sql|proto|graphql|prisma|tf|css|scss|html|md|mdx|mdc|rst|txt|json"
    "|jsonc|jsonl|yaml|yml|toml|xml|ini|cfg|lock|snap|patch|po|csv|props|properties|mk|cmake|bzl|nix"
)
_FILE = re.compile(rf"[\w*}}]\.(?:{_ENDING}|\{{[\w,]+\}})$")
_WELL_KNOWN_FILE = re.compile(
    r"(?:Docker|Make|Gem|Rake|[Jj]ust)file|LICENSE|go\.(?:sum|work)|\.env(?:\.\w+)?|\.\w+(?:ignore|rc)"
)
_USUAL_FOLDER = re.compile(
    r"(?:\.?/|\.[a-z]+/|(?:src|lib|app|apps|packages|crates|pkg|cmd|internal|docs?|tests?|spec|scripts|tools|config"
    r"|db|migrations|examples|vendor|public|modules|services|infra)/)"
)
_PATH_SHAPE = re.compile(r"[\w.*/{},\[\]+-]{2,200}")
_NOT_IN_A_PROJECT = re.compile(r"\.\.|/(?:usr|etc|tmp|var|home|Users|opt|dev)/|\w+\.(?:com|org|io|dev)/|.*path/to/")
_ABOUT_RUNNING = re.compile(r"\b(?:run|use|using|with|via|avoid)\b", re.IGNORECASE)
# Commands that a rule implies without naming them.
_IMPLIED_COMMANDS = {
    "git commit": r"before (?:you |each |every |any |a )?commit|commit (?:message|title|subject|prefix)|when committing"
    r"|conventional commit|(?:never|not|n't)\W+(?:commit|amend)|committing directly|pre-commit hook",
    "git push": r"before (?:you )?push|when pushing|force[- ]push|(?:never|not|n't)\W+push",
    "gh pr create": r"(?:\bPR|pull[- ]request)[- ](?:bod|description|title|template)"
    r"|(?:open|creat|submit|prepar)\w* (?:a |the )?(?:PR\b|pull request)",
}


class Cues(NamedTuple):
    paths: list[str]
    commands: list[str]


def infer_cues(text: str, forbids: Sequence[str] = ()) -> Cues:
    """Return the cues in a rule's text, without the commands that it forbids."""
    text = text[:MOST_CHARACTERS_READ]
    prose = FENCE.sub("\n\n", text)
    spans, lines = spans_in(prose), list(shell_lines(text))
    # A program's bare name may as well be that of a package.
    is_about_running = _ABOUT_RUNNING.search(prose)
    spans = [span for span in dict.fromkeys(spans) if " " in span or "/" in span or is_about_running]
    commands = [cue for line in spans + lines if is_command(line, prose) for cue in _command_cues(line)]
    commands += [command for command, words in _IMPLIED_COMMANDS.items() if re.search(words, prose, re.IGNORECASE)]
    return Cues(capped(list(_paths(prose))), capped([cue for cue in commands if cue not in forbids]))


def _words_of(line: str) -> list[str]:
    """Return the words of the line's first command, from the program on."""
    words = re.split(r"\s(?:&&|\|\|?|>+|#)\s|;", line.removeprefix("$ "))[0].split()
    while words and re.match(r"[A-Z_][A-Z0-9_]*=", words[0]):
        del words[0]
    return words


def is_command(line: str, prose: str = "") -> bool:
    """Return whether code is a command. An unknown program needs an option, or `prose` that says to run it."""
    program, *arguments = _words_of(line) or [""]
    if program in PROGRAMS:
        return True
    if _SCRIPT.fullmatch(program):
        return bool(arguments) or program.endswith((".sh", "gradlew")) or "bin/" in program
    if not arguments or re.search(r"[({]|\s:?=\s", line):
        return False
    has_option = any(re.fullmatch(r"--?[a-z][\w=-]*", word) for word in arguments)
    is_run = f"run `{line}`".lower() in prose.lower()
    return program in _ALSO_WORDS or bool((has_option or is_run) and _PLAIN_WORD.fullmatch(program))


def _command_cues(line: str) -> list[str]:
    """Return the program with its subcommands, so that the cue fits the command however it is run."""
    words = _words_of(line)
    program = words[0].rpartition("/")[2]
    if words[1:2] == ["-m"] and program.startswith("python") and words[2:]:
        return _command_cues(" ".join(words[2:]))
    if runner := next((runner for runner in _RUNNERS if words[: len(runner)] == runner), None):
        run = [word for word in words[len(runner) :] if word in PROGRAMS][:1] or words[len(runner) :][:1]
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


def capped(cues: list[str]) -> list[str]:
    return list(dict.fromkeys(cues))[:_MOST_CUES]


def spans_in(prose: str) -> list[str]:
    return [" ".join(span.split()) for span in SPAN.findall(prose)]


def shell_lines(text: str) -> Iterator[str]:
    for _, language, code in FENCE.findall(text):
        for line in code.splitlines() if language.lower() in _SHELL_FENCES else ():
            yield from (part.strip().removeprefix("$ ") for part in line.partition("#")[0].split("&&"))


def _paths(prose: str) -> Iterator[str]:
    for span in dict.fromkeys(spans_in(prose)):
        if not is_command(span) and (glob := as_glob(span)):
            yield glob
    for word in SPAN.sub(" ", re.sub(r"\]\([^)\n]{0,300}\)", "]", prose)).split():
        word = re.sub(r"^\*\*(?!/)|(?<!/)\*\*$", "", word.strip("\"'()[],;:!?").rstrip(".")).strip("\"'()")
        is_product = re.fullmatch(r"(?:[A-Z]\w*|node)\.js", word)
        if not is_product and (glob := as_glob(word)):
            yield glob


def as_glob(text: str) -> str | None:
    text = re.sub(r"<[\w -]+>|\{[\w-]+\}", "*", text).replace("/...", "/**")
    text = re.sub(r":\d+$", "", text)
    if not _PATH_SHAPE.fullmatch(text) or _NOT_IN_A_PROJECT.match(text) or not re.search(r"[A-Za-z]", text):
        return None
    if text.count("{") != text.count("}") or text.count(",") > 7 or ("," in text and "{" not in text):
        return None
    if re.fullmatch(rf"(?:\.(?:d|test|spec|min))?\.(?:{_ENDING})", text):
        return f"*{text}"
    is_path = _FILE.search(text) or _WELL_KNOWN_FILE.fullmatch(text) or _USUAL_FOLDER.match(text)
    if not (is_path or text.endswith(("/", "/*", "/**"))):
        return None
    return text.removeprefix("./").replace("[", r"\[").replace("]", r"\]")
