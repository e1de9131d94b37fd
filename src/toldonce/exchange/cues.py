"""Path and command cues, taken from the words of a rule, and the commands that it plainly prohibits."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from toldonce.text import wordlists
from toldonce.text.sentences import sentences
from toldonce.text.shell import RUNNERS, matching_cue
from toldonce.text.shell.plain import simple_commands

_SPAN = re.compile(r"`([^`]{1,300})`")

_PACKAGE_MANAGERS = tuple(wordlists.PACKAGE_MANAGERS.split())
_PROGRAMS = frozenset((*_PACKAGE_MANAGERS, *wordlists.PROGRAMS.split()))
_ALSO_WORDS = frozenset(wordlists.PROGRAMS_THAT_ARE_WORDS.split())
_TOO_COMMON = _ALSO_WORDS | {"git", "gh", "cargo", "docker", "sudo", "rm", *_PACKAGE_MANAGERS}
_RUNNERS = [f"{program} {verb}".split() for program, verbs in RUNNERS.items() for verb in verbs]
_SCRIPT = re.compile(r"(?:\./|bin/)[\w./-]*\w")
_PLAIN_WORD = re.compile(r"[a-z][a-zA-Z0-9]*(?:[:_-]+[a-zA-Z0-9]+)*")
_NO_SUBCOMMANDS = ("pytest", "rm", "grep", "rg", "find", "sed", "awk", "cat", "cp", "mv", "curl", "wget", "ssh")

_NEVER = r"\b(?:never|do not|don't|must not|mustn't|should not|shouldn't|not allowed to)(?: ever)?"
_BARE = (
    rf"(?:(?:{'|'.join(_PACKAGE_MANAGERS)})(?: (?:install|add|ci))?|sudo|rm -rf"
    r"|(?:git|terraform|kubectl) [a-z]+(?= -|[,.;]|$| or )(?: --?[a-z-]+)*)(?![\w/-]|\.\w)"
)
_ONE = rf"(?:`[^`]{{1,300}}`|{_BARE})"
_LIST = rf"(?P<list>{_ONE}(?:(?:,? (?:or|and|nor) |, | ?/ ?){_ONE}){{0,11}})"
_FILLER = r"(?: (?:the|a|bare|plain|raw|these|them|it|directly|manually|with|commands?|like)){0,3}"
_BANNED = r"(?:forbidden|banned|prohibited|not allowed|disallowed)"
_PROHIBITIONS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_NEVER}:?(?: (?:use|run|do|call|invoke|execute)| install(?: \w+)? (?:with|using|via))?{_FILLER}:? {_LIST}",
        rf"\b{_BANNED}(?: commands)?:? {_LIST}",
        rf"(?:^|: )no {_LIST}",
        rf"{_LIST} (?:is|are) (?:strictly )?{_BANNED}",
        rf"\buse {_ONE}[^,.;(]{{0,60}}(?:, | \(| ?[—–-] | and )not {_LIST}",
    )
]
# Elsewhere "instead of" is advice, but a project has one package manager.
_RIVALS = re.compile(rf"\buse `?{_BARE}[^,.;]{{0,60}}? (?:instead of|rather than) {_LIST}", re.IGNORECASE)
# What may follow a ban without narrowing it.
_NO_CONDITION = re.compile(
    r"(?: (?:directly|here|again|yourself|manually|by hand|anywhere|at all|ever|commands?|syntax|(?:in|for) this \w+))*"
    r"(?:[.!]?$|[;:)]| ?[—–]| --? | \((?!unless|except|only|in |on |for )|, (?!unless|except|but|if|when|only)"
    r"| (?:because|since|as|instead|and always)\b| (?:to|for) (?:install|add|manag|depend|packag)"
    r"| without (?:\w+ )?(?:ask|approval|permission|confirm)|,? unless (?:\w+ ){0,3}(?:ask|told|request))",
    re.IGNORECASE,
)
_CONDITION_BEFORE = re.compile(r"\b(?:if|when|while|unless|for|in(?! this )|on|during|inside|after|before)\b", re.I)
# "Never" must be said to the reader: "Scripts must not call `sudo`" is about the scripts.
_TO_THE_READER = re.compile(
    r"(?:^|[^\w\s]|\b(?:you|we|agents?|claude|please|and|but|so|to))\s*(?:(?:must|should|are) )?$", re.I
)
_PARAGRAPH_OR_ITEM = re.compile(r"\n\s*[-*\n]")
_ON_A_BRANCH = re.compile(r" (?:to|on|onto) ")
_IN_WORDS = {
    rf"{_NEVER} force[- ]push": ["git push --force", "git push -f"],
    rf"{_NEVER} amend(?: commits?)?": ["git commit --amend"],
    rf"{_NEVER} (?:(?:skip|bypass) (?:the )?(?:pre-commit|git) hooks|(?:use|pass|commit with) `?--no-verify`?)": [
        "git commit --no-verify"
    ],
}

_MOST_CUES = 12
_MOST_CHARACTERS_READ = 10_000
_FENCE = re.compile(r"^ *(```+|~~~+) *(\w*)[^\n]*\n(.*?)(?:^ *\1|\Z)", re.MULTILINE | re.DOTALL)
_SHELL_FENCES = ("", "bash", "sh", "shell", "zsh", "console", "powershell")
_ENDING = (
    "py|pyi|ipynb|js|jsx|mjs|cjs|ts|tsx|mts|vue|svelte|astro|go|mod|rs|rb|erb|java|kt|kts|gradle|scala|swift|c|h|cc|cpp"
    "|hpp|cs|csproj|php|ex|exs|dart|lua|zig|sh|ps1|sql|proto|graphql|prisma|tf|css|scss|html|md|mdx|mdc|rst|txt|json"
    "|jsonc|jsonl|yaml|yml|toml|xml|ini|cfg|lock|snap|patch|po|csv|props|properties|mk|cmake|bzl|nix"
)
_FILE = re.compile(rf"[\w*}}]\.(?:{_ENDING}|\{{[\w,]+\}})$")
_WELL_KNOWN_FILE = re.compile(r"(?:Docker|Make|Gem|Rake|[Jj]ust)file|LICENSE|\.env(?:\.\w+)?|\.\w+(?:ignore|rc)")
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
    forbids: list[str]


def infer_cues(text: str) -> Cues:
    """Return the cues in a rule's text. `forbids` has only what it plainly prohibits, as a wrong hold is costly."""
    text = text[:_MOST_CHARACTERS_READ]
    prose = _FENCE.sub("\n\n", text)
    spans, lines = _spans(prose), list(_shell_lines(text))
    forbids = _forbidden_in(prose, spans + lines)
    # A program's bare name may as well be that of a package.
    spans = [span for span in spans if " " in span or "/" in span or _ABOUT_RUNNING.search(prose)]
    commands = [cue for line in spans + lines if _is_command(line, prose) for cue in _command_cues(line)]
    commands += [command for command, words in _IMPLIED_COMMANDS.items() if re.search(words, prose, re.IGNORECASE)]
    return Cues(
        _capped(list(_paths(prose))), _capped([cue for cue in commands if cue not in forbids]), _capped(forbids)
    )


def _words_of(line: str) -> list[str]:
    """Return the words of the line's first command, from the program on."""
    words = re.split(r"\s(?:&&|\|\|?|>+|#)\s|;", line.removeprefix("$ "))[0].split()
    while words and re.match(r"[A-Z_][A-Z0-9_]*=", words[0]):
        del words[0]
    return words


def _is_command(line: str, prose: str = "") -> bool:
    """Return whether code is a command. An unknown program needs an option, or `prose` that says to run it."""
    program, *arguments = _words_of(line) or [""]
    if program in _PROGRAMS:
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
        run = [word for word in words[len(runner) :] if word in _PROGRAMS][:1] or words[len(runner) :][:1]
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


def _forbidden_in(prose: str, mentioned: list[str]) -> list[str]:
    """Return the cues that the prose bans outright. Advice and conditional bans give none.

    `mentioned` is all the code in the rule: a cue that would also hold what the rule recommends is dropped.
    """
    plain = re.sub(r"\*\*|(?<![\w`])[*_](?=\w)|(?<=\w)[*_](?![\w`])", "", prose).replace("’", "'")
    paragraphs = [" ".join(paragraph.split()) for paragraph in _PARAGRAPH_OR_ITEM.split(plain)]
    banned = [line for paragraph in paragraphs for sentence in sentences(paragraph) for line in _banned_in(sentence)]
    recommended = [
        command for line in mentioned if line not in banned and _is_command(line) for command in simple_commands(line)
    ]
    cues = [cue for line in banned for cue in _spellings(line)]
    return [cue for cue in cues if not matching_cue([cue], recommended)]


def _banned_in(sentence: str) -> Iterator[str]:
    for pattern in (*_PROHIBITIONS, _RIVALS):
        for match in pattern.finditer(sentence):
            lines = [" ".join(code.strip("`").split()) for code in re.findall(_ONE, match["list"], re.IGNORECASE)]
            lines = [line if f"`{line}`" in sentence else line.lower() for line in lines]
            if _is_unconditional(match, is_force_push=bool(re.match(r"git push (-f|--force)", lines[-1]))):
                yield from (line for line in lines if _is_command(line, sentence) and _is_specific(line, pattern))
    for words, commands in _IN_WORDS.items():
        ban = re.search(words, sentence, re.IGNORECASE)
        if ban and _is_unconditional(ban, is_force_push="push" in words):
            yield from commands


def _is_unconditional(ban: re.Match[str], *, is_force_push: bool) -> bool:
    """Return whether a ban holds always. A force push is hard to undo, so a ban for some branches counts too."""
    before, after = ban.string[: ban.start()], ban.string[ban.end() :]
    if re.match(_NEVER, ban[0], re.IGNORECASE) and not _TO_THE_READER.search(before[-40:]):
        return False
    if is_force_push:
        return bool(_NO_CONDITION.match(after) or _ON_A_BRANCH.match(after))
    clause = _SPAN.sub("", re.split(r"[;:—]", before)[-1])
    # "Use uv for everything, never pip" sets no condition; "For docs, never run the tests" does.
    if _CONDITION_BEFORE.search(clause) and not re.match(r"\s*(?:always |only |we )?use\b", clause, re.IGNORECASE):
        return False
    return bool(_NO_CONDITION.match(after))


def _is_specific(line: str, pattern: re.Pattern[str]) -> bool:
    program, *arguments = _words_of(line)
    if pattern is _RIVALS:
        return program in _PACKAGE_MANAGERS
    return bool(arguments) or (program in _PROGRAMS and program not in ("git", "gh")) or program.endswith(".sh")


def _spellings(line: str) -> list[str]:
    words = _words_of(line)
    if any(re.search(r"[<\"'$*]|\.\.\.|…", word) for word in words[1:2]):
        return [words[0]] if words[0] in _PACKAGE_MANAGERS and words[1].startswith(("<", ".", "…")) else []
    cue = " ".join(word for word in words if not re.search(r"[<>\[\]\"'$]|\.\.\.|…", word))
    others = {"pip": "pip3", "pip install": "pip3 install", "npm install": "npm i", "git push --force": "git push -f"}
    return [cue, *([others[cue]] if cue in others else [])]


def _capped(cues: list[str]) -> list[str]:
    return list(dict.fromkeys(cues))[:_MOST_CUES]


def _spans(prose: str) -> list[str]:
    return [" ".join(span.split()) for span in _SPAN.findall(prose)]


def _shell_lines(text: str) -> Iterator[str]:
    for _, language, code in _FENCE.findall(text):
        for line in code.splitlines() if language.lower() in _SHELL_FENCES else ():
            yield from (part.strip().removeprefix("$ ") for part in line.partition("#")[0].split("&&"))


def _paths(prose: str) -> Iterator[str]:
    for span in _spans(prose):
        if not _is_command(span) and (glob := _as_glob(span)):
            yield glob
    for word in _SPAN.sub(" ", re.sub(r"\]\([^)\n]{0,300}\)", "]", prose)).split():
        word = re.sub(r"^\*\*(?!/)|(?<!/)\*\*$", "", word.strip("\"'()[],;:!?").rstrip(".")).strip("\"'()")
        is_product = re.fullmatch(r"(?:[A-Z]\w*|node)\.js", word)
        if not is_product and (glob := _as_glob(word)):
            yield glob


def _as_glob(text: str) -> str | None:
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
