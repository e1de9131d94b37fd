"""The commands that a rule plainly prohibits. Advice, and a ban that holds only sometimes, prohibit nothing."""

import re
from collections.abc import Iterator

from toldonce.exchange.commands import KNOWN, PACKAGE_MANAGERS, SPAN, is_command, words_of
from toldonce.text.shell import matching_cue, simple_commands

_NEVER = r"\b(?:never|do not|don't|must not|mustn't|should not|shouldn't|not allowed to)(?: ever)?"
_BARE = (
    rf"(?:(?:{'|'.join(PACKAGE_MANAGERS)})(?: (?:install|add|ci))?|sudo|rm -rf"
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
_ON_A_BRANCH = re.compile(r" (?:to|on|onto) ")
_IN_WORDS = {
    rf"{_NEVER} force[- ]push": ["git push --force", "git push -f"],
    rf"{_NEVER} amend(?: commits?)?": ["git commit --amend"],
    rf"{_NEVER} (?:(?:skip|bypass) (?:the )?(?:pre-commit|git) hooks|(?:use|pass|commit with) `?--no-verify`?)": [
        "git commit --no-verify"
    ],
}


def forbidden_in(prose: str, mentioned: list[str]) -> list[str]:
    """`mentioned` is all the code in the rule: a cue that would also hold what the rule recommends is dropped."""
    plain = re.sub(r"\*\*|(?<![\w`])[*_](?=\w)|(?<=\w)[*_](?![\w`])", "", prose).replace("’", "'")
    sentences = [" ".join(each.split()) for each in re.split(r"(?<=[a-z`)][.!?])\s+(?=[A-Z`])|\n\s*[-*\n]", plain)]
    banned = [line for sentence in sentences for line in _banned_in(sentence)]
    recommended = [
        command for line in mentioned if line not in banned and is_command(line) for command in simple_commands(line)
    ]
    cues = [cue for line in banned for cue in _spellings(line)]
    return [cue for cue in cues if not matching_cue([cue], recommended)]


def _banned_in(sentence: str) -> Iterator[str]:
    for pattern in (*_PROHIBITIONS, _RIVALS):
        for match in pattern.finditer(sentence):
            lines = [" ".join(each.strip("`").split()) for each in re.findall(_ONE, match["list"], re.IGNORECASE)]
            lines = [line if f"`{line}`" in sentence else line.lower() for line in lines]
            if _is_unconditional(match, is_force_push=bool(re.match(r"git push (-f|--force)", lines[-1]))):
                yield from (line for line in lines if is_command(line, sentence) and _is_specific(line, pattern))
    for words, commands in _IN_WORDS.items():
        said = re.search(words, sentence, re.IGNORECASE)
        if said and _is_unconditional(said, is_force_push="push" in words):
            yield from commands


def _is_unconditional(ban: re.Match[str], *, is_force_push: bool) -> bool:
    """A force push is rare and hard to undo, so it is worth a hold even if only some branches are meant."""
    before, after = ban.string[: ban.start()], ban.string[ban.end() :]
    if re.match(_NEVER, ban[0], re.IGNORECASE) and not _TO_THE_READER.search(before[-40:]):
        return False
    if is_force_push:
        return bool(_NO_CONDITION.match(after) or _ON_A_BRANCH.match(after))
    clause = SPAN.sub("", re.split(r"[;:—]", before)[-1])
    # "Use uv for everything, never pip" sets no condition; "For docs, never run the tests" does.
    if _CONDITION_BEFORE.search(clause) and not re.match(r"\s*(?:always |only |we )?use\b", clause, re.IGNORECASE):
        return False
    return bool(_NO_CONDITION.match(after))


def _is_specific(line: str, pattern: re.Pattern[str]) -> bool:
    program, *arguments = words_of(line)
    if pattern is _RIVALS:
        return program in PACKAGE_MANAGERS
    return bool(arguments) or (program in KNOWN and program not in ("git", "gh")) or program.endswith(".sh")


def _spellings(line: str) -> list[str]:
    words = words_of(line)
    if any(re.search(r"[<\"'$*]|\.\.\.|…", word) for word in words[1:2]):
        return [words[0]] if words[0] in PACKAGE_MANAGERS and words[1].startswith(("<", ".", "…")) else []
    cue = " ".join(word for word in words if not re.search(r"[<>\[\]\"'$]|\.\.\.|…", word))
    others = {"pip": "pip3", "pip install": "pip3 install", "npm install": "npm i", "git push --force": "git push -f"}
    return [cue, *([others[cue]] if cue in others else [])]
