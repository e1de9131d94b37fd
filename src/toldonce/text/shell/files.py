"""The files that a command writes and prints."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from toldonce.text.shell.arguments import Call
from toldonce.text.shell.commands import Word
from toldonce.text.shell.output import NOTHING, Output
from toldonce.text.shell.places import FileListing, Place, exists, is_folder, start_of
from toldonce.text.shell.running import Invocation

_READERS = {"cat", "head", "tail", "less", "more", "bat", "nl", "tac", "sed", "awk", "grep", "rg", "jq", "yq"}
_SCRIPT_COMES_FIRST = {"sed", "awk", "grep", "rg", "jq", "yq", "perl", "ruby"}
_REMOVERS = {"rm", "git rm", "unlink", "shred", "rimraf", "trash"}
_COPIERS = {"cp", "mv", "git mv", "install", "ln"}
_WRITERS = {"tee", "sponge", "touch", "mkdir", "truncate", "dd"}
_OUTPUT_OPTIONS = {"curl": "--output", "wget": "--output-document", "sort": "--output"}
SCRIPTED_EDITORS = ("ed", "ex", "vi", "vim", "nvim")
_ALWAYS_IN_PLACE = ("sd", "fastmod", "rpl", "dos2unix", "unix2dos", "recode")
# The options or first operands with which each edits in place.
_IN_PLACE_WITH = {
    **dict.fromkeys(("perl", "ruby"), ("-i",)),
    "sed": ("--in-place",),
    "yq": ("--inplace",),
    "ast-grep": ("--update-all", "--interactive"),
    "comby": ("-i", "-in-place"),
    "xmlstarlet": ("-L", "--inplace"),
    "crudini": ("--set", "--del", "--merge"),
    "plutil": ("-replace", "-insert", "-remove"),
    "json": ("-I", "--in-place"),
    "mlr": ("-I",),
    "dasel": ("put", "delete"),
    "toml": ("set", "unset", "add_section"),
}
_SAVES = re.compile(r"(?m)(?:^|[|:+])\s*(?:w|wq|wqa|wa|write|x|xa|xit|up|update)\b")
_PATCHED = re.compile(r"^--- (\S++)[^\n]*+\n\+\+\+ (\S++)", re.MULTILINE)
_PROGRAM_OUTPUT = Output()


class Write(NamedTuple):
    path: str  # absolute and normalised
    how: Literal["replace", "append", "change", "delete"]  # a move is a replace with `source`, then a delete
    text: str | None = None  # what is written, where the line says it
    source: str | None = None  # the file whose content it gets
    by_hand: bool = True  # False for a program's output: `generate > out.ts`


def printed_operands(call: Call) -> Sequence[Word]:
    """Return the words that name files which the command prints."""
    if call.tool not in _READERS or edits_in_place(call):
        return ()
    if call.tool in ("grep", "rg") and call.has("--files-with-matches", "--count", "--quiet", "--files"):
        return ()
    return [word for word in _files_of(call) if word.text not in ("", "-") and not word.text.lstrip("+-").isdigit()]


def edits_in_place(call: Call) -> bool:
    if call.tool == "awk":
        return any(word.text.removesuffix(".awk") == "inplace" for word in call.values("--include"))
    if call.tool == "dasel" and call.has("--out"):
        return False
    switches = _IN_PLACE_WITH.get(call.tool, ())
    return (
        call.tool in _ALWAYS_IN_PLACE or call.has(*switches) or any(word.text in switches for word in call.operands[:1])
    )


def _saved_files(call: Call, piped: Output | None) -> Sequence[Word]:
    """Return the files that an editor such as `ed` is given, unless its script plainly saves none."""
    commands = [word for word in call.operands if word.text.startswith("+")]
    script = [(piped and piped.text) or "", *(word.text for word in (*commands, *call.values("-c", "--cmd")))]
    saves = (piped and piped.text is None) or call.has("-S") or _SAVES.search("\n".join(script))
    return [word for word in call.operands if word not in commands] if saves else ()


def is_file_command(call: Call) -> bool:
    """Return whether all that the command writes is named by its words."""
    return call.path in _REMOVERS or call.path in _COPIERS or call.tool in _WRITERS


def _files_of(call: Call) -> Sequence[Word]:
    operands = call.operands
    if call.tool == "sd":
        return operands[2:]
    if call.tool == "sed" and operands and operands[0].text in ("", ".bak") and call.has("--in-place"):
        operands = operands[1:]  # the backup's ending, as macOS takes it
    if call.tool == "yq" and operands and operands[0].text in ("e", "eval", "ea", "eval-all"):
        operands = operands[1:]
    if call.tool == "yq" and call.has("--inplace") and (len(operands) == 1 or call.has("--from-file")):
        return operands
    script_options = ("-e", "-E") if call.tool in ("perl", "ruby") else ("--expression", "--file", "--regexp")
    return operands[1:] if call.tool in _SCRIPT_COMES_FIRST and not call.has(*script_options) else operands


class LineFiles:
    """Tells what each command of one line writes, and keeps what the earlier ones wrote."""

    def __init__(self) -> None:
        self.disk = FileListing()
        self._written: dict[str, Output] = {}
        self._made_folders: set[str] = set()

    def text_of(self, path: str) -> str:
        """Return the text that a file has by now."""
        content = self._written.get(path) or Output(source=path)
        return content.text or (start_of(content.source) if content.source else "")

    def redirected(self, run: Invocation) -> Iterator[Write]:
        for operator, path in run.targets:
            output = run.output if operator[0] == ">" else _PROGRAM_OUTPUT
            if path:
                yield self._write(path, output, appends=operator.endswith(">>"))
            else:
                self.disk.missed += output.by_hand

    def written(self, call: Call, run: Invocation) -> Iterator[Write]:
        place = run.place
        if call.path in _REMOVERS and not call.has("--cached"):
            is_recursive = call.has("--recursive", "-r") or call.tool in ("rimraf", "trash")
            for path in self._paths(call.rest, place):
                for file in self._files_under(path) if is_recursive else () if _is_folder(path) else [path]:
                    yield self._delete(file)
        elif call.path in _COPIERS and not call.has("--directory"):
            yield from self._copied(call, place)
        elif call.tool in ("tee", "sponge"):
            output = run.piped or Output(by_hand=True)
            if call.tool == "sponge":  # which is for writing a file over with what was made of it
                output = output._replace(by_hand=True)
            for path in self._paths(call.rest, place):
                yield self._write(path, output, appends=call.has("--append", "-a"))
        elif call.tool == "touch" and not call.has("--no-create"):
            new = [path for path in self._paths(call.rest, place) if not self._exists(path)]
            yield from (self._write(path, NOTHING) for path in new)
        elif call.tool == "mkdir":
            self._made_folders.update(filter(None, map(place.path, call.rest)))
        elif call.tool == "truncate":
            empties = all(size.text == "0" for size in call.values("--size"))
            yield from (self._write(p, NOTHING) if empties else self._change(p) for p in self._paths(call.rest, place))
        elif call.tool == "dd":
            targets = [word._replace(text=word.text[3:]) for word in call.rest if word.text.startswith("of=")]
            yield from map(self._change, self._paths(targets, place))
        elif edits_in_place(call):
            yield from map(self._change, self._edited(call, place))
        elif call.tool in SCRIPTED_EDITORS:
            yield from map(self._change, self._paths(_saved_files(call, run.piped), place))
        elif call.path in ("patch", "git apply") and not call.has("--cached"):
            yield from self._patched(call, run)
        elif call.tool in _OUTPUT_OPTIONS:
            for path in self._paths(call.values(_OUTPUT_OPTIONS[call.tool]), place):
                yield self._write(path, Output(by_hand=call.tool == "sort"))

    def _paths(self, words: Iterable[Word], place: Place) -> list[str]:
        named = (word for word in words if word.text != "-" and not word.text.startswith("/dev/"))
        return [path for word in named for path in self.disk.paths(word, place)]

    def _edited(self, call: Call, place: Place) -> list[str]:
        if call.tool in _SCRIPT_COMES_FIRST or call.tool == "sd":
            return self._paths(_files_of(call), place)
        # Among the words of the others, only the disk tells a file from a pattern or a key.
        paths = self._paths([*call.operands, *call.values("--file")], place)
        return [path for path in paths if self._exists(path) and not is_folder(path)]

    def _exists(self, path: str) -> bool:
        return path in self._written or exists(path)

    def _files_under(self, path: str) -> list[str]:
        return self.disk.files_in(path) if _is_folder(path) else [path]

    def _write(self, path: str, output: Output, *, appends: bool = False) -> Write:
        output = self._written.get(output.source or "", output)
        self.disk.missed += output.by_hand and not output.is_exact
        if appends:
            earlier = self.text_of(path) if path in self._written else None
            text = None if earlier is None or output.text is None else earlier + output.text
            self._written[path] = Output(text, None, output.by_hand)
        else:
            self._written[path] = output
        return Write(path, "append" if appends else "replace", output.text, output.source, output.by_hand)

    def _change(self, path: str) -> Write:
        self._written[path] = Output(by_hand=True)
        self.disk.missed += 1
        return Write(path, "change")

    def _delete(self, path: str) -> Write:
        self._written.pop(path, None)
        return Write(path, "delete")

    def _copied(self, call: Call, place: Place) -> Iterator[Write]:
        into = call.values("--target-directory")
        words = [*call.rest, *into[:1]]
        if len(words) == 1 and "{" in words[0].pattern:  # mv a.{js,ts}
            words = [Word(path) for path in self.disk.paths(words[0], place)]
        if len(words) < 2:
            return
        sources, target = self._paths(words[:-1], place), place.path(words[-1])
        self.disk.missed += target is None
        is_into = bool(target) and not call.has("--no-target-directory") and not words[0].text.endswith("/.")
        is_into &= bool(into or words[-1].text.endswith("/") or target in self._made_folders or is_folder(target or ""))
        moves = call.path.endswith("mv")
        for source in sources:
            if _is_folder(source) and not (moves or call.has("--recursive")):
                continue
            root = os.path.join(target, os.path.basename(source)) if target and is_into else target
            for file in self._files_under(source):
                copy = root and root + file[len(source.rstrip(os.sep)) :]
                if copy == file or (copy and call.has("--no-clobber") and self._exists(copy)):
                    continue
                if copy:
                    yield self._write(os.path.normpath(copy), Output(None, file, True, True))
                if moves:
                    yield self._delete(file)

    def _patched(self, call: Call, run: Invocation) -> Iterator[Write]:
        named = call.rest if call.tool == "git" else [*call.values("--input"), *call.rest[1:]]
        files = [*self._paths(named, run.place), *filter(None, [run.piped and run.piped.source])]
        patch = "\n".join([(run.piped and run.piped.text) or "", *map(self.text_of, files[:4])])
        if call.tool == "patch" and call.rest:
            yield from map(self._change, self._paths(call.rest[:1], run.place))
            return
        for old, new in _PATCHED.findall(patch):
            name = re.sub(r"^[ab]/", "", old if new == "/dev/null" else new)
            if path := run.place.path(Word(name)):
                yield self._delete(path) if new == "/dev/null" else self._change(path)


def _is_folder(path: str) -> bool:
    return is_folder(path) and not os.path.islink(path)
