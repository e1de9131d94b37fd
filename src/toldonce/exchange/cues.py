"""Path and command cues, taken from the words of a rule."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from toldonce.exchange.commands import SPAN, as_cues, is_command
from toldonce.exchange.prohibitions import forbidden_in

_MOST_OF_A_SORT = 12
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
# What a rule speaks of without naming the command.
_OCCASIONS = {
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
    """`forbids` has only what the text plainly prohibits, as a wrong hold is costly."""
    text = text[:_MOST_CHARACTERS_READ]
    prose = _FENCE.sub("\n\n", text)
    spans, lines = _spans(prose), list(_shell_lines(text))
    forbids = forbidden_in(prose, spans + lines)
    # A program's bare name may as well be that of a package.
    spans = [span for span in spans if " " in span or "/" in span or _ABOUT_RUNNING.search(prose)]
    commands = [cue for line in spans + lines if is_command(line, prose) for cue in as_cues(line)]
    commands += [command for command, words in _OCCASIONS.items() if re.search(words, prose, re.IGNORECASE)]
    return Cues(_few(list(_paths(prose))), _few([each for each in commands if each not in forbids]), _few(forbids))


def _few(cues: list[str]) -> list[str]:
    return list(dict.fromkeys(cues))[:_MOST_OF_A_SORT]


def _spans(prose: str) -> list[str]:
    return [" ".join(span.split()) for span in SPAN.findall(prose)]


def _shell_lines(text: str) -> Iterator[str]:
    for _, language, code in _FENCE.findall(text):
        for line in code.splitlines() if language.lower() in _SHELL_FENCES else ():
            yield from (part.strip().removeprefix("$ ") for part in line.partition("#")[0].split("&&"))


def _paths(prose: str) -> Iterator[str]:
    for span in _spans(prose):
        if not is_command(span) and (glob := _as_glob(span)):
            yield glob
    for word in SPAN.sub(" ", re.sub(r"\]\([^)\n]{0,300}\)", "]", prose)).split():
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
