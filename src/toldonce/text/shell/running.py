"""Following a line in order, without running it: its variables, its folder, its pipes and its nested shells."""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from toldonce import limits
from toldonce.text.shell import cmdlets, tools
from toldonce.text.shell.arguments import call_of
from toldonce.text.shell.bash import parse_bash
from toldonce.text.shell.cmd import parse_cmd
from toldonce.text.shell.commands import DEEPEST_NESTING, Command, Word, command_of, unread
from toldonce.text.shell.output import NOTHING, Output, joined, output_of, text_output
from toldonce.text.shell.places import Place
from toldonce.text.shell.powershell import parse_powershell
from toldonce.text.shell.syntax import (
    DEEPEST_BLOCK,
    MOST_COMMANDS,
    Block,
    Dialect,
    Parts,
    Script,
    Simple,
    TooDeep,
    WordPart,
)
from toldonce.text.shell.words import one_word, plain_word, split_value
from toldonce.text.shell.wrappers import forms_of, script_of

_MOST_ROUNDS = 64  # of a loop; past that it is read once, with its variable unknown
_MOST_CHARACTERS = 8 * limits.SHELL_LINE_CHARACTERS  # of all that a line expands to
_MOST_EXPORTED = 64
_DECLARING = ("export", "local", "declare", "readonly", "typeset")
_DEVICES = ("/dev/", "/proc/")


class Invocation(NamedTuple):
    """A simple command, with all filled in that the line tells."""

    forms: tuple[Command, ...]
    text: str
    place: Place  # where its program works
    can_fail_line: bool = True
    piped: Output | None = None
    output: Output = NOTHING
    targets: tuple[tuple[str, str | None], ...] = ()  # each redirection to a file, with its path if that can be told
    is_shown: bool = True  # its output goes to no file or variable
    is_elsewhere: bool = False  # in a container
    only_passes_on: bool = False  # it starts a shell, whose commands follow
    quoted_files: tuple[str, ...] = ()  # those whose text it is given: `"$(cat notes.md)"`


class _Scope(NamedTuple):
    dialect: Dialect
    can_fail_line: bool = True
    is_shown: bool = True
    blocks: int = 0
    shells: int = 0
    outer: Command | None = None  # what started this shell
    is_elsewhere: bool = False


@lru_cache(maxsize=8)
def runs_of(line: str, folder: str | None, dialect: Dialect, home: str) -> tuple[Invocation, ...]:
    """Return the line's commands in order. Past a limit, the whole line follows as one unread command."""
    shell = _Shell(folder, home)
    try:
        shell.run_line(line, _Scope(dialect))
    except TooDeep:
        shell.runs.append(Invocation((unread(line),), line, Place(folder)))
    return tuple(shell.runs)


class _Shell:
    def __init__(self, folder: str | None, home: str) -> None:
        self.runs: list[Invocation] = []
        self._folder = folder
        self._earlier_folder: str | None = None
        self._pushed: tuple[str | None, ...] = ()
        self._exported: tuple[str, ...] = ()
        self._home = Word(home or "~", True, bool(home))
        self._variables: dict[str, Sequence[Word]] = {
            name: [self._home] for name in ("HOME", "home", "env:home", "env:userprofile") if home
        }
        self._characters_left, self._commands_left = _MOST_CHARACTERS, MOST_COMMANDS

    def run_line(self, line: str, scope: _Scope) -> Output:
        if len(line) > limits.SHELL_LINE_CHARACTERS or scope.shells > DEEPEST_NESTING:
            raise TooDeep
        parsers: dict[Dialect, Callable[[str], Script]] = {
            "bash": parse_bash,
            "powershell": parse_powershell,
            "cmd": parse_cmd,
        }
        return self._script(parsers[scope.dialect](line), scope, None)

    def _spend(self, characters: int, commands: int = 0) -> None:
        self._characters_left -= characters
        self._commands_left -= commands
        if self._characters_left < 0 or self._commands_left < 0:
            raise TooDeep

    def _script(self, script: Script, scope: _Scope, given: Output | None) -> Output:
        if scope.blocks > DEEPEST_BLOCK:
            raise TooDeep
        # Only the last chain of `&&` decides the exit code.
        last_break = max((at for at, (_, then) in enumerate(script[:-1]) if then in (";", "||", "&")), default=-1)
        if script and script[-1].then == "&":
            last_break = len(script)
        outputs, piped = [], given
        for at, (node, then) in enumerate(script):
            self._spend(0, 1)
            can_fail_line = scope.can_fail_line and at > last_break and then != "|"
            inner = scope._replace(can_fail_line=can_fail_line, blocks=scope.blocks + 1)
            saved = self._saved() if then in ("|", "&") and scope.dialect == "bash" else None
            output = self._simple(node, inner, piped) if isinstance(node, Simple) else self._block(node, inner, piped)
            self._restore(saved)
            self._spend(len(output.text or ""))
            piped = output if then == "|" else None
            outputs += [] if then == "|" else [output]
        return joined(outputs)

    def _saved(self) -> dict[str, object]:
        """Return the state that a subshell cannot change."""
        self._spend(len(self._variables))
        kept = {name: vars(self)[name] for name in ("_folder", "_earlier_folder", "_pushed", "_exported")}
        return kept | {"_variables": dict(self._variables)}

    def _restore(self, saved: dict[str, object] | None) -> None:
        vars(self).update(saved or ())

    def _block(self, block: Block, scope: _Scope, piped: Output | None) -> Output:
        place = Place(self._folder, scope.dialect != "bash")
        piped, targets, is_diverted = self._redirections(block, scope, piped, [])
        inner = scope._replace(is_shown=False) if is_diverted else scope
        saved = self._saved() if block.is_subshell else None
        values = self._words(block.values, scope, [])
        outputs = []
        for value in values if 0 < len(values) <= _MOST_ROUNDS else [Word("$" + block.variable, is_known=False)]:
            if block.variable:
                self._variables[block.variable] = [value]
            outputs.append(self._script(block.script, inner, piped))
        self._restore(saved)
        if targets:
            run = Invocation((Command("", ()),), "", place, scope.can_fail_line, None, joined(outputs), targets)
            self.runs.append(run._replace(is_elsewhere=scope.is_elsewhere))
        return NOTHING if is_diverted else joined(outputs)

    def _simple(self, simple: Simple, scope: _Scope, piped: Output | None) -> Output:
        self._spend(len(simple.text))
        used: list[Output] = [piped] if piped else []  # what it is given besides its own text
        words = self._words(simple.words, scope, used)
        environment = self._assign(simple, words, scope)
        piped, targets, is_diverted = self._redirections(simple, scope, piped, used)
        if not words and not targets:
            return NOTHING
        command = command_of(words, any_case=scope.dialect != "bash")._replace(environment=environment)
        if scope.outer:
            command = command._replace(behind=scope.outer.behind, environment=scope.outer.environment + environment)
        spelled = [command]
        if scope.dialect != "bash" and command.program in cmdlets.CMDLET_OF:
            others, value = cmdlets.spellings(command, scope.dialect)
            spelled, piped = [command, *others], text_output(value, "\n") if value else piped
        forms = (*spelled[:-1], *forms_of(spelled[-1], scope.shells))
        place = _place_of(forms, Place(self._folder, scope.dialect != "bash"))
        is_elsewhere = scope.is_elsewhere or any(form.via == "container" for form in forms)
        script = script_of(forms[-1], piped and piped.text, scope.dialect)
        added = [each.text for each in used if each.text and each.text.strip() not in simple.text]
        run = Invocation(
            forms,
            "\n".join([simple.text, *added]),
            place,
            scope.can_fail_line,
            piped,
            output_of(forms[-1], piped, place),
            targets,
            scope.is_shown and not is_diverted,
            is_elsewhere,
            script is not None,
            tuple(each.source for each in used if each.source),
        )
        at = len(self.runs)
        self.runs.append(run)
        if script:
            saved = None if forms[-1].program == "eval" else self._saved()
            self._folder = place.folder
            inner = scope._replace(dialect=script[1], shells=scope.shells + 1, outer=forms[-1], is_shown=run.is_shown)
            output = self.run_line(script[0], inner._replace(is_elsewhere=is_elsewhere))
            run = self.runs[at] = run._replace(output=output)
            self._restore(saved)
        elif not forms[-1].behind or scope.outer:
            self._take_effect(forms[-1], place)
        return NOTHING if is_diverted else run.output

    def _assign(self, simple: Simple, words: Sequence[Word], scope: _Scope) -> tuple[str, ...]:
        """Set the variables that stay set, and return the command's environment."""
        environment = self._exported
        for name, values in simple.assignments:
            value = [self._word(values[0], scope, [])] if len(values) == 1 else self._words(values, scope, [])
            if not words or words[0].text in _DECLARING:
                self._variables[name] = value
            if (words or name.startswith("env:")) and value:
                assignment = f"{name[4:].upper() if name.startswith('env:') else name}={value[0].text}"
                environment = (*environment, assignment)[-_MOST_EXPORTED:]
        if not words or words[0].text == "export":
            self._exported = environment
        return environment

    def _take_effect(self, command: Command, place: Place) -> None:
        if command.program in ("read", "unset", "mapfile"):
            for word in command.arguments:
                self._variables.pop(word.text, None)
        elif command.program == "popd":
            self._folder, self._pushed = (self._pushed or (self._folder,))[-1], self._pushed[:-1]
        elif command.program in ("cd", "pushd"):
            if command.program == "pushd":
                self._pushed = (*self._pushed, self._folder)
            target = next(iter(call_of(command).operands), self._home)
            folder = self._earlier_folder if target.text == "-" else place.moved(target).folder
            self._earlier_folder, self._folder = self._folder, folder

    def _redirections(
        self, node: Simple | Block, scope: _Scope, piped: Output | None, used: list[Output]
    ) -> tuple[Output | None, tuple[tuple[str, str | None], ...], bool]:
        """Return its input, the files that it writes to, and whether its output is redirected."""
        targets, is_diverted = [], False
        for operator, parts in node.redirects:
            word = self._word(parts, scope, used)
            if operator == "<<":
                piped = text_output(word)
                continue
            path = Place(self._folder, scope.dialect != "bash").path(word)
            if operator == "<":
                used.append(piped := Output(None, path, True, path is not None))
                continue
            is_diverted |= operator[0] == ">"
            if not word.text.startswith((*_DEVICES, ">(")) and word.text.lower() not in ("nul", "$null"):
                targets.append((operator, path))
        return piped, tuple(targets), is_diverted

    def _words(self, words: Sequence[Parts], scope: _Scope, used: list[Output]) -> list[Word]:
        found: list[Word] = []
        for parts in words:
            alone = parts[0] if len(parts) == 1 else WordPart("")
            if len(values := self._variables.get(alone.variable or "", ())) > 1:
                self._spend(sum(len(value.text) + 1 for value in values))
                found += values
            elif not alone.quoted and (alone.variable or alone.script):
                found += split_value(self._word(parts, scope, used))
            else:
                found.append(self._word(parts, scope, used))
        return found

    def _word(self, parts: Parts, scope: _Scope, used: list[Output]) -> Word:
        pieces = [self._piece(part, scope, used) for part in parts] or [Word("")]
        if parts and pieces[0].text[:2] in ("~", "~/", "~\\") and not parts[0].quoted:
            pieces[:1] = self._home, plain_word(pieces[0].text[1:], False)
        self._spend(sum(len(piece.text) + 1 for piece in pieces))
        return one_word(pieces)

    def _piece(self, part: WordPart, scope: _Scope, used: list[Output]) -> Word:
        if part.script is not None:
            saved = self._saved()
            inner = scope._replace(can_fail_line=False, is_shown=False)
            output = self._script(part.script, inner, None)
            self._restore(saved)
            used.append(output)
            if part.variable is None and output.text is not None:
                return Word(output.text.rstrip("\n"), part.quoted, output.is_exact)
        elif part.variable is None:
            return plain_word(part.text, part.quoted)
        elif part.variable in ("PWD", "pwd") and self._folder:
            return Word(self._folder, True)
        elif len(values := self._variables.get(part.variable, ())) == 1:
            if values[0] is not self._home:
                used.append(text_output(values[0]))
            return values[0]._replace(quoted=part.quoted)
        return Word(part.text, part.quoted, False)


def _place_of(forms: Sequence[Command], place: Place) -> Place:
    """Return where the innermost command works, after options such as `git -C` and `npm --prefix`."""
    for form in forms:
        if name := tools.FOLDER_OPTIONS.get(tools.tool_of(form.program)):
            call = call_of(form)
            # Later ones belong to the subcommand, or to what is run.
            last = 0 if call.tool == "git" else len(call.operands) if form is forms[-1] else call.depth
            for option in call.options:
                if option.value and option.place <= last:
                    if option.name in (name, "--work-tree"):
                        place = place.moved(option.value)
                    elif option.name == "--manifest-path":
                        place = place.moved(option.value._replace(text=os.path.dirname(option.value.text) or "."))
    return place
