"""The holds that a rule's words plainly ask for: commands that must never run, and files that must never be edited.

A wrong hold costs more than a missed one. So a ban counts only if all around it is known not to narrow it.
"""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from toldonce.calls.new_checks import with_valid_checks
from toldonce.errors import BadInput
from toldonce.exchange import labels
from toldonce.exchange.cues import (
    FENCE,
    MOST_CHARACTERS_READ,
    PACKAGE_MANAGERS,
    PROGRAMS,
    SPAN,
    as_glob,
    capped,
    is_command,
    shell_lines,
    spans_in,
)
from toldonce.text.sentences import sentences
from toldonce.text.shell import matching_cue
from toldonce.text.shell.plain import simple_commands, with_inner


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


def _list_of(one: str) -> str:
    return rf"(?P<list>{one}(?:(?:,? (?:or|and|nor) |, | ?/ ?){one}){{0,11}})"


_NEVER = (
    r"\b(?:never|do not|don't|must not|mustn't|should not|shouldn't|not allowed to"
    r"|(?:under no circumstances?|on no account),?(?: (?:should|may|must) you)?)"
    r"(?:(?:,? | ?[—–(] ?)(?:ever|under any circumstances?|for any reason|on any account|no matter what)"
    r"(?:[,)]| ?[—–])?){0,2}:?"
)
_BANNED = r"(?:forbidden|banned|prohibited|not allowed|disallowed)"
_CODE = r"`[^`]{1,300}`"
_OPTIONS = r"(?: --?[a-z][a-z-]*| \.(?!\S\w))"
_UNQUOTED = (
    rf"\b(?:(?:{'|'.join(PACKAGE_MANAGERS)})(?: (?:install|add|ci|publish))?|sudo|rm -[rf]{{2}}"
    r"|(?:git|terraform|kubectl|cargo|helm) (?!command|directly|[a-z]*[^su]s\b)[a-z]+(?= -| \.|[,.;!)]|$| or ))"
    rf"{_OPTIONS}*(?![\w-]|\.\w|/(?!{'|'.join(PACKAGE_MANAGERS)}))"
)
_ONE = rf"(?:{_CODE}|{_UNQUOTED})"
_COMMANDS = _list_of(_ONE)
_FILLER = r"(?P<filler>(?: (?:the|a|bare|plain|raw|these|them|it|directly|manually|with|commands?|like)){0,3})"
_RUN = r"(?:use|run|do|call|invoke|execute|pass|using|running)"
_RUN_BANS = [
    _pattern(rf"{_NEVER}(?: {_RUN}| install(?: \w+)? (?:with|using|via))?{_FILLER}:? {_COMMANDS}"),
    _pattern(rf"(?:^|(?<=: )){_BANNED}(?: commands)?:? {_COMMANDS}"),
    _pattern(rf"\bno {_COMMANDS}"),
    _pattern(rf"(?:^|(?<=: ))(?:using |running )?{_COMMANDS} (?:is|are) (?:strictly )?{_BANNED}"),
    _pattern(rf"(?:^|(?<=: )){_COMMANDS} (?:must|should|may) (?:never|not) be (?:run|used|executed)"),
    _pattern(
        rf"(?<!not )(?<!n't )\buse {_ONE}(?: only| exclusively| for [\w ]{{1,40}}?)?"
        rf"(?:, | \(| ?[—–-] | and )not {_COMMANDS}"
    ),
]
# Elsewhere "instead of" is advice, but a project has one package manager.
_RIVALS = _pattern(
    rf"(?<!not )(?<!n't )(?<!never )\buse `?{_UNQUOTED}[^,.;]{{0,60}}? (?:instead of|rather than) {_COMMANDS}"
)
# What people say in words, as the command that it means.
_IN_WORDS = [
    (_pattern(words), command)
    for words, command in {
        r"(?<!-)\bforce[- ]push(?:es|ing)?(?: \(`[^`]*`\))?": "`git push --force`",
        r"(?:commit with |the )?(?:`--no-verify`|--no-verify\b)(?: flag| option)?": "`git commit --no-verify`",
        r"\b(?:skip|bypass) (?:the )?(?:pre-commit|git|commit) hooks?": "`git commit --no-verify`",
        r"(?<!git )(?<!-)\bamend(?: commits| a commit)?(?: \(`--amend`\))?|`--amend`": "`git commit --amend`",
        r"(?<!git )\bcommit(?=(?: or push)?(?: directly)? (?:to|on) )": "`git commit`",
        r"(?<!git )\bpush(?=(?: or `git commit`)?(?: directly)? to )": "`git push`",
    }.items()
]
_BRANCH = r"`?(?:main|master|develop|trunk)`?"
_BRANCHES = _pattern(
    rf"(?: directly)? (?:to|on|onto) (?:the )?({_BRANCH}(?:(?:,? or |, | ?/ ?){_BRANCH}){{0,3}})(?: branch(?:es)?)?"
)
_PUSH_OF_THIS_BRANCH = r"push(?: +-\S+)*(?: +[a-z]+)?(?: +HEAD)?(?: +-\S+)*(?: *\d?>.*)?$"

_BY_HAND = r"(?: (?:manually|directly))?"
_EDIT = r"(?:hand[- ]edit|edit|modify|change|touch)"
_FILES = _list_of(rf"(?:{_CODE}|[\w.*-]*[/.][\w./*-]*[\w/*])")
_FILE_BAN = _pattern(
    rf"{_NEVER}{_BY_HAND} (?:{_EDIT}(?: or (?:{_EDIT}|delete))?|(?P<creates>create)){_BY_HAND}"
    r"(?: (?:the|an?|any|(?:auto-)?generated|existing|(?:files?|code|anything) (?:in|inside|under|within))){0,4}"
    rf" {_FILES}(?: (?:files?|director(?:y|ies)|folders?))?"
)
_COMMIT_BAN = _pattern(rf"{_NEVER} (?:commit|stage|check in)(?: (?:the|an?|any|your))? {_FILES}(?: files?)?")
# With more words, a cross may as well say that the command fails.
_CROSSED_OUT = _pattern(rf"[❌🚫⛔]\ufe0f? ?{_list_of(_CODE)}(?:\.?$|\W+(?:use|✅) ?{_CODE}(?: instead)?\W*$)")
_OF_RESULTS = _pattern(r"\b(?:status|state|results?|progress|support\w*|works?|working|broken|fail\w*|pass\w*|known)\b")
_TABLE = re.compile(r"^(?P<head>.*+)\n(?=.*\|)[ |:]*+-[ |:-]*+(?P<rows>(?:\n(?=.*\|).*+)++)", re.MULTILINE)
# "`dist/` is generated. Do not edit it."
_DESCRIBED_FILE = _pattern(
    rf"(?:[\w ]{{1,30}}: )?({_CODE})(?: ?[:—–(]| -| is | are )[^`]{{0,100}}?[.;,(—–-] ?{_NEVER}{_BY_HAND} {_EDIT}"
    r"(?: (?:it|them|these(?: files)?|this (?:file|folder|directory)))?"
)

_CONDITION = (
    r"\b(?:if|when|whenever|while|unless|until|except|without|only|for|(?:in|on)(?! this )|to|against|during"
    r"|inside|outside|from|after|before|where|once|but|with)\b"
)
_REASON = r"(?:because|since|as (?:it|they|this|that|these|we)|instead(?! of)|(?:and )?always)\b"
_ADVERBS = _pattern(
    r"(?:,? (?:directly|here|again|yourself|manually|by hand|anywhere|at all|ever|commands?|syntax"
    r"|under any circumstances?|for any reason|(?:in|for) this (?:repo\w*|project|codebase|workspace|monorepo)"
    r"|(?:to|for) (?:install|add|manag|depend|packag)\w*(?: packages| dependencies| management| anything)?)\b)*"
)
_END = _pattern(rf"[.!]*$|[;:)]| ?[—–→]| --? | \(|, | {_REASON}| and (?:never|do not|don't) ")
_EXPLAINS = _pattern(rf"\W*(?:{_REASON}|(?:it|they|this|that|these|which|we|use|run|prefer|even|never|no|not even)\b)")
_NARROWS = _pattern(rf"\W*(?:(?:especially|at least|or|not) )?{_CONDITION}")
_EXCEPTION = _pattern(
    r"\b(?:unless|except|exceptions?(?<!no exception)(?<!no exceptions)|only (?:if|when|after)|you (?:may|can)\b"
    r"|(?:is|are|it's) (?:fine|ok|okay|allowed|acceptable|permitted)|last resort"
    r"|if (?:you (?:must|have to|need)|needed)"
    r"|without (?:\w+ ){0,3}(?:ask|approv|permi|confirm|consent)\w*|ask (?:\w+ ){0,2}first)\b"
)
_SETS_A_SCENE = _pattern(r"(?:^|[:;] )\W*(?:if|when|while|until|during|after|before|once|for|(?:in|on)(?! this ))\b")
_GIVES_AN_ORDER = _pattern(r"\W*(?:always |only |we )?(?:use|install|leave|keep|never|no|do not|don't)\b")
# "Never" must be said to the reader: "Scripts must not call `sudo`" is about the scripts.
_TO_THE_READER = _pattern(
    r"(?:^|[^\w\s\"'“`]|\b(?:you|we|agents?|claude|please|so|sure to|remember to))\s*(?:(?:must|should|are) )?$"
)
_ITEM = re.compile(r"( *)(?:[-*+]|\d+[.)]) +")
_PLACEHOLDER = re.compile(r"<[^<>]*>|\[[^\]]*\]|\{[^}]*\}|(?<!\S)\.\.\.(?!\S)|…")
_TEXT_TOOLS = ("grep", "sed", "awk")
# These more often name a script of the project or a subcommand, or are too wide to be meant alone.
_NO_LONE_PROGRAMS = ("git", "gh", "test", "install", "watch", "sync", "time", "start", "build", "dev", "lint", "format")
_OTHER_SPELLINGS = {
    "pip": "pip3",
    "pip install": "pip3 install",
    "npm install": "npm i",
    "git push --force": "git push -f",
}


class Bans(NamedTuple):
    forbids: list[str]
    checks: list[dict[str, Any]]


class _Ban(NamedTuple):
    verb: str
    value: str
    is_bare: bool = False  # only with nothing after it
    branches: tuple[str, ...] = ()


def bans_in(text: str, above: Sequence[str] = (), prescribed: Sequence[str] = ()) -> Bans:
    """Return the text's holds. `above` has its headings, and `prescribed` the commands that its file asks for."""
    text = re.sub(r"~~[^~\n]+~~|<!--.*?-->", "", text[:MOST_CHARACTERS_READ], flags=re.DOTALL)
    if not labels.may_ban(" ".join([*above, text])):
        return Bans([], [])
    found = list(dict.fromkeys(_found_in(text, [_plain(heading) for heading in above])))
    banned = {ban.value for ban in found}
    beside = [line for line in _commands_in(text) if _as_cue(line) not in banned]
    forbids: list[str] = []
    checks: list[dict[str, Any]] = []
    for ban in found:
        if ban.verb != "never_run":
            continue
        if narrowed := _narrowed(ban, beside, prescribed):
            checks += narrowed
        elif not any(matching_cue([ban.value], simple_commands(line)) for line in beside):
            forbids += filter(None, [ban.value, _OTHER_SPELLINGS.get(ban.value)])
    named = [glob for span in spans_in(text) if (glob := as_glob(span)) and glob not in banned]
    for verb in ("never_edit", "never_create"):
        if globs := capped([ban.value for ban in found if ban.verb == verb and not _has_part(ban.value, named)]):
            checks.append({verb: globs})
    return Bans(capped(forbids), [valid for check in checks[:12] for valid in _if_valid(check)])


def prescribed_in(text: str) -> list[str]:
    """Return the commands that a text plainly gives as ones to run."""
    text = text[:MOST_CHARACTERS_READ]
    prose = [sentence for sentence in sentences(FENCE.sub("\n", text)) if not labels.may_ban(sentence)]
    asked = " ".join(sentence for sentence in prose if re.search(r"(?i)\b(?:run|use|with|via)\b|: `", sentence))
    lines = spans_in(asked) + ([] if labels.may_ban(text) else list(shell_lines(text)))
    return [line for line in lines if is_command(line)]


def _has_part(glob: str, named: list[str]) -> bool:
    """Return whether a file within the ban is named apart from it, and so may be an exception."""
    return any(fnmatchcase(path, f"{glob}*" if glob.endswith("/") else glob) for path in named)


def _commands_in(text: str) -> list[str]:
    return [line for line in (*spans_in(FENCE.sub("\n\n", text)), *shell_lines(text)) if is_command(line)]


def _narrowed(ban: _Ban, beside: list[str], prescribed: Sequence[str]) -> list[dict[str, Any]]:
    """Return the checks for a ban that `forbids` would make too wide."""
    cue, words = ban.value, ban.value.split()
    if ban.branches:
        here = {"never_run": [cue], "branches": list(ban.branches)}
        if words[1] != "push":
            return [here]
        return [{"never_run": [f"{cue} {name}" for name in ban.branches]}, here | {"matching": _PUSH_OF_THIS_BRANCH}]
    means_no_runner = not words[1:] or words[0] in ("pip", "pip3") or any(line.endswith(f" {cue}") for line in beside)
    if ban.is_bare and not means_no_runner:
        return [{"never_run": [cue], "matching": rf"{_literal(cue)}(?: *\d?>.*)?$"}]
    if any(matching_cue([cue], simple_commands(line)) for line in beside):
        return []
    longer = [
        " ".join(_start_of(line.split(), len(words)))
        for line in prescribed
        if set(words) < set(line.split()) and line not in beside and _differs(line, words)
        if matching_cue([cue], with_inner(simple_commands(line)))
    ]
    return [{"never_run": [cue], "unless": "|".join(map(_literal, capped(longer)))}] if longer else []


def _differs(line: str, words: list[str]) -> bool:
    """Return whether a line is another use of the command. Files often list the banned one itself, for people."""
    return not line.startswith(words[0]) or any(word.startswith("-") and word not in words for word in line.split())


def _start_of(words: list[str], least: int) -> list[str]:
    """Return the words up to the first option past the cue: what follows differs from one use to the next."""
    return words[: next((at for at, word in enumerate(words) if at >= least and word[0] == "-"), least + 1) + 1]


def _literal(text: str) -> str:
    return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text)


def _if_valid(check: dict[str, Any]) -> list[dict[str, Any]]:
    try:
        return list(with_valid_checks({"checks": [check]})["checks"])
    except BadInput:  # nobody wrote it, so there is nobody to tell
        return []


def _plain(text: str) -> str:
    text = re.sub(rf"({_CODE})|\*\*|(?<![\w`/.])[*_](?=\w)|(?<=\w)[*_](?![\w`/.])", lambda found: found[1] or "", text)
    return " ".join(text.replace("’", "'").split())


def _found_in(text: str, above: list[str]) -> Iterator[_Ban]:
    if _EXCEPTION.search(SPAN.sub("", FENCE.sub("", text))):
        return
    statements = list(_statements(_TABLE.sub(_as_sentences, text)))
    said = [sentence for _, statement in statements for sentence in sentences(statement)]
    remarks = [part for sentence in said for part in re.split(r"[;(—–]| - ", SPAN.sub("code", sentence))]
    first = next((at for at, remark in enumerate(remarks) if labels.may_ban(remark)), 0)
    if labels.is_qualified(remarks[first + 1 :]) or labels.cancels(" ".join(remarks[:first])):
        return
    for leads, statement in statements:
        context = [*above, *leads]
        if any(map(labels.narrows, context)):
            continue
        if ban := labels.ban_over(context):
            yield from _listed(statement, ban)
        if (crossed := _CROSSED_OUT.match(statement)) and not _OF_RESULTS.search(" ".join(context)):
            yield from _in_sentence(f"Never {crossed['list']}")
        if (described := _DESCRIBED_FILE.match(statement)) and _ends_plainly(statement[described.end() :]):
            yield from _files("never_edit", described[1])
        for sentence in sentences(statement):
            yield from _in_sentence(sentence)
            if _SETS_A_SCENE.search(SPAN.sub("", sentence)):
                break  # "If the tests fail, stop. Do not commit."


def _statements(text: str) -> Iterator[tuple[list[str], str]]:
    """Yield each paragraph or item as one line, with the lines that introduce it."""
    leads: list[tuple[int, str]] = []
    for block in re.split(r"\n(?=\s*(?:\n|(?:[-*+]|\d+[.)]) ))", FENCE.sub(_as_items, text)):
        if not (block := re.sub(r"(?m)^ *> ?", "", block).strip("\n")):
            continue
        item = _ITEM.match(block)
        depth, statement = (len(item[1]), _plain(block[item.end() :])) if item else (-1, _plain(block))
        leads = [lead for lead in leads if lead[0] < depth or not item]
        yield [lead for _, lead in leads], statement
        leads += [(depth, last) for last in sentences(statement)[-1:]]


def _as_sentences(table: re.Match[str]) -> str:
    """Return a table such as "Don't | Do" as one ban for each row."""
    if (column := labels.banned_column(table["head"])) is None:
        return table[0]
    verb = ban.verb if (ban := labels.as_ban(labels.cells_of(table["head"])[column])) else ""
    rows = [cells for cells in map(labels.cells_of, table["rows"].split("\n")[1:]) if cells[column:]]
    return "".join(f"\n- Never {verb} {row.pop(column)}; {'; '.join(row)}" for row in rows)


def _as_items(fence: re.Match[str]) -> str:
    """Return a code block as a list of its lines, unless it shows the right way too."""
    if re.search(r"(?i)✅|✓|#\W*(?:good|correct|right|use|do|ok|safe)\b|\binstead\b", fence[3]):
        return "\n\n"
    before = fence.string[: fence.start()].strip().rpartition("\n")[2]
    is_listed = not before or labels.ban_over([_plain(before)])
    lines = [line.partition("#")[0].strip() for line in fence[3].splitlines()] if is_listed else []
    return "\n\n" + "".join(f"- `{line}`\n" for line in lines if line and "`" not in line) + "\n"


def _listed(item: str, ban: labels.Ban) -> Iterator[_Ban]:
    """Yield the bans of an item under a heading such as "Never do these"."""
    item = re.sub(r"^[^\w`]+", "", item)
    first = next(iter(sentences(item)), "")
    if re.search(r"(?i)^[^;—–.]*\binstead\W*$|\b(?:allowed|safe|fine|ok|preferred)\b", SPAN.sub("", first)):
        return
    if first.startswith("`"):
        yield from _in_sentence(f"Never {ban.verb or 'run'} {first}")
    elif ban.takes_verbs:
        yield from _in_sentence(f"Never {ban.verb} {first}" if ban.verb else f"Never {first}")


def _in_sentence(sentence: str) -> Iterator[_Ban]:
    for found in _FILE_BAN.finditer(sentence):
        if _begins_plainly(found) and _ends_plainly(sentence[found.end() :]):
            yield from _files("never_create" if found["creates"] else "never_edit", found["list"])
    for found in _COMMIT_BAN.finditer(sentence):
        if _begins_plainly(found) and _ends_plainly(sentence[found.end() :]):
            paths = [ban.value for ban in _files("", found["list"]) if re.fullmatch(r"[\w./-]+", ban.value)]
            yield from (_Ban("never_run", f"git add {path}") for path in paths)
    for words, command in _IN_WORDS:
        sentence = _outside_code(words, command, sentence)
    for pattern in (*_RUN_BANS, _RIVALS):
        for found in pattern.finditer(sentence):
            after = sentence[found.end() :]
            on = _BRANCHES.match(after)
            if not (_begins_plainly(found) and _ends_plainly(after[on.end() if on else 0 :])):
                continue
            if not on and re.search(rf"(?i){_BRANCH} (?:is|are|branch)", sentence[: found.start()]):
                continue  # "main is protected: never force-push"
            branches = tuple(re.findall(r"main|master|develop|trunk", on[1].lower())) if on else ()
            is_bare = bool(re.search(r"(?i)bare|plain|raw", found.groupdict().get("filler", "")))
            for code in re.findall(_ONE, found["list"], re.IGNORECASE):
                line = code.strip("`") if code[0] == "`" else re.sub(r"(?<!\S)\w+", lambda word: word[0].lower(), code)
                cue = _as_cue(line) if is_command(line, f"run `{line}`" if " " in line else "") else ""
                cue = cue or _lone_program(line, found[0])
                if not cue or (pattern is _RIVALS and cue.split()[0] not in PACKAGE_MANAGERS):
                    continue
                is_known = is_command(line, sentence) or re.search(r"(?i)\b(?:use|run|running|execute)\b", found[0])
                if is_known and _is_a_program(cue, sentence) and (not on or re.match("git (push|commit)", cue)):
                    yield _Ban("never_run", cue, is_bare, branches)


def _lone_program(word: str, ban: str) -> str:
    """Return a word that is banned as a program. One that we do not know counts if the ban is on running it."""
    is_run = re.search(r"(?i)\b(?:run|running|execute)\b", ban) and re.fullmatch(r"[a-z][a-z0-9-]+", word)
    return word if word in _TEXT_TOOLS or (is_run and word not in _NO_LONE_PROGRAMS) else ""


def _is_a_program(cue: str, sentence: str) -> bool:
    """Return whether it is no code, as `import os` and `as any` are."""
    return is_command(cue, sentence) or not labels.KEYWORDS.intersection(cue.split())


def _outside_code(words: re.Pattern[str], command: str, sentence: str) -> str:
    def replaced(found: re.Match[str]) -> str:
        return found[0] if sentence.count("`", 0, found.start()) % 2 else command

    return words.sub(replaced, sentence)


def _files(verb: str, listed: str) -> Iterator[_Ban]:
    for name in re.findall(rf"{_CODE}|[^\s,`]{{2,}}", listed):
        if not re.search(r"<|\{[\w-]+\}", name) and (glob := as_glob(name.strip("`"))) and ".git/" not in glob:
            yield _Ban(verb, glob)


def _begins_plainly(ban: re.Match[str]) -> bool:
    before = ban.string[: ban.start()]
    if len(re.findall(r'["“”]', before)) % 2:
        return False
    is_an_order = bool(_GIVES_AN_ORDER.match(clause := SPAN.sub("", re.split(r"[;:—]", before)[-1])))
    if ban[0].lower().startswith("no "):
        # "Runs natively (no `docker`)" describes.
        return not re.search(r"[\w`]", before) or (
            (before.endswith(("(", ", ")) and is_an_order) or (before.endswith(": ") and "`git " in ban[0])
        )
    is_joined = is_an_order and before.endswith((" and ", " but "))
    if re.match(_NEVER, ban[0], re.IGNORECASE) and not (is_joined or _TO_THE_READER.search(before[-40:])):
        return False
    if _SETS_A_SCENE.search(SPAN.sub("", before)) or any(map(labels.narrows, before.split(": ")[:-1])):
        return False
    # "Use uv for everything, never pip" sets no condition; "Use `rg` in scripts, never `grep`" does.
    clause = re.sub(
        r"(?i)\b(?:for (?:all|every|any|packag|depend)\w*|sure to|remember to|only|but|with(?= \w*, ))\b", "", clause
    )
    return not re.search(_CONDITION, clause, re.IGNORECASE)


def _ends_plainly(after: str) -> bool:
    after = _ADVERBS.sub("", after, count=1)
    if not (end := _END.match(after)):
        return False
    rest = SPAN.sub("code", after[end.end() :])
    if end[0].strip() in (",", "("):
        clause = re.split(r"[;—–)]", rest)[0]
        return bool(_EXPLAINS.match(rest)) or not re.search(_CONDITION, clause, re.IGNORECASE)
    return end[0].strip()[:1].isalpha() or not _NARROWS.match(rest)


def _as_cue(line: str) -> str:
    """Return the cue that bans just this line, or none if a cue would ban more."""
    line = re.sub(r"\s+#.*", "", line.removeprefix("$ ")).strip()
    line = re.sub(r"^(?=(?:commit|push|reset|rebase|checkout) [-.])", "git ", line)
    words = line.split()
    kept = _PLACEHOLDER.sub("", line).split()
    if not kept or re.search(r"[|&;<>$(]|[\"'](?:\.\.\.)?[\"']|=(?: |$)", " ".join(kept)):
        return ""
    if not set(kept) <= set(words):  # a placeholder within a word
        return ""
    if kept != words and (
        kept[-1] in ("checkout", "reset", "restore") or not (kept[1:] or kept[0] in PACKAGE_MANAGERS)
    ):
        return ""  # the placeholder says which use is meant
    is_specific = kept[1:] or (kept[0] in PROGRAMS and kept[0] not in ("git", "gh")) or kept[0].endswith(".sh")
    return " ".join(kept) if is_specific else ""
