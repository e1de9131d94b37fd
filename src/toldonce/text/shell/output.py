"""What a command prints, as far as its line says."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from toldonce import limits
from toldonce.text.shell.arguments import call_of
from toldonce.text.shell.bash import unescaped
from toldonce.text.shell.commands import Command, Word
from toldonce.text.shell.places import Place, repository_of
from toldonce.text.shell.syntax import TooDeep
from toldonce.text.shell.tools import tool_of

_SILENT = {"", "cd", "pushd", "popd", "export", "set", "true", ":", "test", "mkdir", "rm", "cp", "mv", "touch"}
# What these print is their input, edited by hand.
_FILTERS = {"cat", "sed", "awk", "grep", "rg", "head", "tail", "sort", "uniq", "cut", "tr", "paste", "jq", "yq", "perl"}
_CONVERSION = re.compile(r"%(%|[-+ #\d.]{0,9}[a-zA-Z])")


class Output(NamedTuple):
    text: str | None = None
    source: str | None = None  # the file that it is a copy of
    by_hand: bool = False
    is_exact: bool = False  # if not, any text holds variables as they were typed


NOTHING = Output("", None, True, True)


def text_output(word: Word, ending: str = "") -> Output:
    return _written(word.text + ending, [word])


def _written(text: str, words: Sequence[Word]) -> Output:
    """Return the text, unless a word is a value that is not known, as in `echo "$content"`."""
    unknown = [word.text for word in words if not word.is_known]
    return Output(None if any(text[:1] in "$`%{" for text in unknown) else text, None, True, not unknown)


def joined(outputs: Sequence[Output]) -> Output:
    outputs = [output for output in outputs if output != NOTHING]
    if len(outputs) < 2:
        return outputs[0] if outputs else NOTHING
    texts = [output.text for output in outputs if output.text is not None]
    is_exact = len(texts) == len(outputs) and all(output.is_exact for output in outputs)
    by_hand = all(output.by_hand for output in outputs)
    return Output("".join(texts) if texts and by_hand else None, None, by_hand, is_exact)


def output_of(command: Command, piped: Output | None, place: Place) -> Output:
    tool, arguments = tool_of(command.program), command.arguments
    if tool in _SILENT:
        return NOTHING
    if tool in ("echo", "printf"):
        texts = [word.text for word in arguments]
        return _written((_echoed if tool == "echo" else _formatted)(texts), arguments)
    if tool == "tee" or (tool == "cat" and [word.text for word in arguments] in ([], ["-"])):
        return piped or Output(by_hand=True)
    if tool == "cat" and len(arguments) == 1 and not arguments[0].pattern and (path := place.path(arguments[0])):
        return NOTHING if path == "/dev/null" else Output(None, path, True, True)
    if tool in _FILTERS:
        return Output(by_hand=piped is None or piped.by_hand)
    if tool in ("pwd", "get-location") and place.folder:
        return text_output(Word(place.folder), "\n")
    if tool == "which" and len(arguments) == 1:
        return Output(arguments[0].text, None, False, arguments[0].is_known)
    if tool == "git" and place.folder and call_of(command).has("--show-toplevel") and len(arguments) == 2:
        root = repository_of(place.folder)
        return Output(root, None, False, root is not None)
    return Output()


def _echoed(texts: list[str]) -> str:
    start = next((at for at, text in enumerate(texts) if not re.fullmatch(r"-[neE]+", text)), len(texts))
    options, text = "".join(texts[:start]), " ".join(texts[start:])
    return (unescaped(text) if "e" in options else text) + ("" if "n" in options else "\n")


def _formatted(texts: list[str]) -> str:
    form, *values = (texts[1:] if texts[:1] == ["--"] else texts) or [""]
    form, rest = unescaped(form), iter(values)

    def convert(found: re.Match[str]) -> str:
        return "%" if found[1] == "%" else unescaped(next(rest, "")) if found[1] == "b" else next(rest, "")

    taken = sum(conversion != "%" for conversion in _CONVERSION.findall(form))
    rounds = max(-(-len(values) // taken), 1) if taken else 1
    if rounds * len(form) > limits.SHELL_LINE_CHARACTERS:
        raise TooDeep
    return "".join(_CONVERSION.sub(convert, form) for _ in range(rounds))
