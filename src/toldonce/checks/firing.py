"""Refusing a check that could never fire, or that misses its own example."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from toldonce.checks import regex
from toldonce.checks.code import NotChecked, is_installed, patient_search
from toldonce.checks.languages import LANGUAGES, contexts, language_of
from toldonce.checks.matchable import require_globs, require_one_command
from toldonce.checks.tool_names import matches_tool
from toldonce.errors import BadInput
from toldonce.model.checks import FINISH, VERBS, Check
from toldonce.text.globs import alternatives, matching_glob
from toldonce.text.shell.steps import read_line

_ANYTHING = "q7zq"  # a name or a text that no check is about
_OCCASIONS = """merge merging deploy deploying deployment release releasing publish publishing ship build building test
tests testing edit editing write save review start always"""
_NO_COMMANDS = frozenset(_OCCASIONS.split())
_SECONDS = 5  # for a code pattern on its example. No hook waits for it


def require_able_to_fire(stored: dict[str, Any]) -> None:
    """Take a check in its normalised form, and raise `BadInput` with the reason if it could never be broken."""
    check = Check.from_stored(stored)
    if check is None:
        raise BadInput('A check is an object with one verb, such as {"never_run": ["git push --force"]}.')
    _require_regexes(check)
    _require_files(check)
    _require_commands(check)
    _require_names(check)
    if VERBS[check.verb].value in ("regex", "code") and not check.example.strip():
        what = {"never_say": "a message", "never_code": "some code"}.get(check.verb, "a line")
        raise BadInput(f'{check.verb} needs an example, to show that it works. Add "example": {what} that breaks it.')
    if check.example and (reason := _why_missed(check)):
        raise BadInput(f"This {check.verb} check misses its own example: {reason}.")


def _require_regexes(check: Check) -> None:
    if check.matching:
        regex.search(check.matching, "")
    if check.unless and _is_always_found(check.unless):
        raise BadInput(f"`unless` {_shown(check.unless)} is found in any text, even none, so the check can never fire.")
    if check.unless and check.unless == check.matching:
        raise BadInput("`matching` and `unless` are the same, so the check can never fire. Keep one of them.")
    is_regex = VERBS[check.verb].value == "regex"
    if is_regex and _is_always_found(str(check.pattern)) and not (check.matching or check.unless):
        raise BadInput(
            f"The regex {_shown(str(check.pattern))} is found in any text, even none. "
            r"Look for a stray | or *. To mean any text, write \S."
        )


def _is_always_found(pattern: str) -> bool:
    return regex.search(pattern, "") and regex.search(pattern, _ANYTHING)


def _require_files(check: Check) -> None:
    own = check.items if VERBS[check.verb].value == "globs" else ()
    for globs in (own, check.within, check.not_in):
        require_globs(globs)
    counted = {"in": check.within or ("**",), check.verb: own if check.verb.startswith("never") else ()}
    for key, globs in counted.items():
        if globs and _covers(check.not_in, globs):
            raise BadInput(f"`not_in` takes out every file of `{key}`, so the check can never fire.")
    if check.verb == "must_change" and _covers(own, counted["in"]):
        raise BadInput(
            "Every file that counts is itself one of must_change, so the check can never fire. "
            "Put in `in` the files whose change calls for the other."
        )


def _covers(outer: Sequence[str], inner: Sequence[str]) -> bool:
    """Return whether the outer globs match all that the inner ones do, going by paths that stand for those."""
    if not outer or any(glob.startswith("!") for glob in outer):
        return False
    rest = [glob for glob in inner if glob not in outer and not glob.startswith("!")]
    return all("[" not in glob and all(matching_glob(outer, path) for path in _paths_like(glob)) for glob in rest)


def _paths_like(glob: str) -> Iterator[str]:
    for choice in alternatives(glob):
        anywhere = choice if "/" in choice.rstrip("/") else f"**/{choice}"
        for folders in ("", f"{_ANYTHING}/{_ANYTHING}/"):
            path = re.sub(r"\*+", _ANYTHING, anywhere.replace("**/", folders)).replace("?", "q").lstrip("/")
            yield path + _ANYTHING if path.endswith("/") else path


def _require_commands(check: Check) -> None:
    own = check.items if VERBS[check.verb].value == "commands" else ()
    before = [cue for cue in check.before if cue != FINISH]
    for cue in (*own, *before):
        require_one_command(cue)
    for cue in before:
        if cue.lower() in _NO_COMMANDS or re.match(r"(?i)(before|after|when|each|every|any|the) ", cue):
            raise BadInput(
                f"{_shown(cue)} in `before` is no command, so the check would never fall due. Name the command, such "
                'as "git merge", "npm publish" or "./deploy", or write "finish".'
            )
    if before and own and (set(own) & set(before) or all(_commands(cue, before) for cue in own)):
        raise BadInput(
            "The command of must_run is also in `before`, so it would be due before itself. "
            'In `before`, name what must wait for it, such as "git commit" or "finish".'
        )
    if check.verb == "never_run" and check.unless:
        spellings = [text for cue in own for text in (cue, f"{_ANYTHING}/{cue} {_ANYTHING}")]
        if all(regex.search(check.unless, text) for text in spellings):
            raise BadInput(f"`unless` {_shown(check.unless)} is found in the cue itself, so the check can never fire.")


def _commands(line: str, cues: Sequence[str]) -> list[str]:
    """Return the text of each command of the line that a cue matches, in either shell."""
    steps = [step for shell in (False, True) for step in read_line(line, f"/{_ANYTHING}", is_powershell=shell)]
    return [step.text for step in steps if step.matching_cue(cues)]


def _require_names(check: Check) -> None:
    for name in check.items if check.verb == "never_call" else ():
        if re.search(r"[\s(){|^$\\]", name):
            raise BadInput(
                f"{_shown(name)} is no glob of a tool's name, such as mcp__github__merge*. "
                "For a shell command use never_run, and for a tool's input `matching`."
            )
    for name in check.branches:
        if re.search(r"[\s~^:|\\]", name):
            raise BadInput(f'{_shown(name)} is no glob of a branch. Write such as ["main", "release/*"].')


def _why_missed(check: Check) -> str | None:
    example, pattern = check.example, str(check.pattern)
    match check.verb:
        case "never_write" | "never_remove":
            if lines := regex.matching_lines(pattern, example.splitlines()):
                return _why_narrowed(check, lines)
            if regex.search(pattern, example):
                return "the regex sees one line at a time. For code over several lines, use never_code"
            return _not_found(pattern, example)
        case "never_say":
            return _why_narrowed(check, [example]) if regex.search(pattern, example) else _not_found(pattern, example)
        case "never_code":
            return _why_code_is_missed(check)
        case "never_run":
            if commands := _commands(example.removeprefix("$ "), check.items):
                return _why_narrowed(check, commands)
            return f"{_shown(example)} runs no command that a cue matches. A cue is a program and some of its words"
        case "never_call":
            return _why_call_is_missed(check)
    return _why_file_is_missed(check)


def _not_found(pattern: str, example: str) -> str:
    reason = f"{_shown(pattern)} is not found in {_shown(example)}"
    if re.fullmatch(r"/.+/[gims]*", pattern):
        return f"{reason}. Write a regex without slashes around it"
    if regex.search(f"(?i){pattern}", example):
        return f"{reason}. Case counts, unless it starts with (?i)"
    if pattern in example:
        return f"{reason}. It is a regex: put a backslash before each of ( ) [ . * + ? $ that means itself"
    return f"{reason}. Its backslashes seem to be doubled" if "\\\\" in pattern else reason


def narrowed_by(check: Check, texts: Sequence[str]) -> tuple[Literal["matching", "unless"] | None, list[str]]:
    """Return the key that leaves none of the texts, if one does, and the texts that `matching` keeps."""
    kept = [text for text in texts if not check.matching or regex.search(check.matching, text)]
    if not kept:
        return "matching", kept
    return "unless" if check.unless and all(regex.search(check.unless, text) for text in kept) else None, kept


def _why_narrowed(check: Check, texts: Sequence[str]) -> str | None:
    key, kept = narrowed_by(check, texts)
    if key == "matching":
        return f"`matching` {_shown(check.matching)} is not found in {_shown(texts[0])}"
    return key and f"`unless` {_shown(check.unless)} is found in {_shown(kept[0])}. The example must break the rule"


def _why_call_is_missed(check: Check) -> str | None:
    """The example is a tool's name, its input, or both."""
    words, brace, rest = check.example.partition("{")
    names = re.findall(r"[\w./-]+", words)
    if names and not matches_tool(check.items, names):
        return f"no glob matches the tool's name in {_shown(words.strip())}"
    return _why_narrowed(check, [brace + rest]) if brace else None


def _why_file_is_missed(check: Check) -> str | None:
    """The example is a path, or words with one. Where the check looks at the added text, it may be that text."""
    own = check.items if check.verb.startswith("never") else ()
    words = re.findall(r"""[^\s"'`,:]+""", check.example)
    paths = [word.removeprefix("./").lstrip("/") for word in words]
    for path in (*paths, *(path.rstrip(".") for path in paths), check.example):
        is_in = all(matching_glob(globs, path) for globs in (own, check.within) if globs)
        if is_in and not matching_glob(check.not_in, path):
            return None
    is_path = len(words) == 1 and bool(re.fullmatch(r"[\w@.-]*[./][\w@./-]+", words[0]))
    if check.matching or (check.unless and not is_path):
        return _why_narrowed(check, [check.example])
    # A step that was left out can be told in any words.
    return f"{_shown(check.example)} is not the path of a file that it counts" if own or is_path else None


def _why_code_is_missed(check: Check) -> str | None:
    endings = _endings(check.within)
    if not is_installed():
        return None  # it may be for a teammate's machine, and a hook here logs that it was not checked
    faults: dict[str, str] = {}
    with patient_search(_SECONDS) as search:
        for language, ending in endings.items():
            # The example may be a fragment too.
            for before, after in dict.fromkeys([("", ""), *contexts(language)]):
                try:
                    [found] = search.answers([check.pattern], f"example.{ending}", before + check.example + after)
                except NotChecked as error:
                    return str(error)
                if isinstance(found, str):
                    faults[language] = found
                    break
                if texts := [match.text for match in found if match.text.strip("\n;") in _unix(check.example)]:
                    return _why_narrowed(check, texts)
    where = "any language" if len(endings) > 5 else " or ".join(endings)
    if len(faults) == len(endings):
        return f"the pattern is not valid in {where}: {' '.join(next(iter(faults.values())).split()).rstrip('.')}"
    return (
        f"the pattern matches nothing of {_shown(check.example)} in {where}. A pattern is one whole piece of code, "
        "with $A (in capitals) for any one part and $$$A for any number; for plain text, use never_write"
    )


def _endings(within: Sequence[str]) -> dict[str, str]:
    """Return the languages that the globs allow, each with an ending of its own."""
    choices = [choice for glob in within if not glob.startswith("!") for choice in alternatives(glob)]
    languages = set(map(language_of, choices))
    # A name with a dot may be a folder, such as `next.js` or `App.Core`, unless a wildcard leads up to the dot.
    only_endings = [choice for choice in choices if re.search(r"\*[^/]*\.\w+$", choice)]
    if choices and languages == {None} and len(only_endings) == len(choices):
        raise BadInput(f"never_code has no grammar for {_shown(choices[0])}, so it can never fire. Use never_write.")
    is_open = not choices or any(not language_of(choice) and choice not in only_endings for choice in choices)
    endings: dict[str, str] = {}
    for ending, language in LANGUAGES.items():
        if is_open or language in languages:
            endings.setdefault(language, ending)
    return endings


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n")


def _shown(text: str) -> str:
    line = " ".join(text.splitlines())
    return f"`{line[:80]}{'…' if len(line) > 80 else ''}`"
