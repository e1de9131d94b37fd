"""Judging actions that a person gives by hand, as the hook would in a new session: file, command, tool, finish."""

import json
import os
from collections.abc import Sequence
from typing import Any

from toldonce.calls.caller import Caller
from toldonce.calls.rehearsal import rehearsal
from toldonce.checks.edits import Disk, Edit
from toldonce.checks.judge import STEP_VERBS, Judge
from toldonce.checks.rules import Area, Breach, Rulebook
from toldonce.checks.work import Work
from toldonce.clients import tool_calls
from toldonce.errors import BadInput
from toldonce.holds import own_commands
from toldonce.holds.areas import Areas
from toldonce.holds.enforce import Enforcer, When
from toldonce.holds.why_not import Actions, Called
from toldonce.model import events, times
from toldonce.model.entry import Entry
from toldonce.text.lines import FILE_BYTES, read_text, with_line_feeds
from toldonce.text.shell import possible_programs
from toldonce.text.shell.steps import read_line


class Trying:
    def __init__(self, caller: Caller, line: str, only: Entry | None) -> None:
        """`line` is the shell line that will be tried. `only` stands in for all the project's entries."""
        self._caller = caller
        self._hook = rehearsal(caller, [])
        self._folder = self._hook.session.folder
        self._programs = set(possible_programs(line))
        self._all_areas = Areas(self._hook, self._programs)
        self._only = Rulebook([only] if only.accepted else []) if only else None
        self._is_global = bool(only and only.scope == "global")
        here = self._all_areas(self._folder)
        # The globs of an entry of an outer project count from that project's root.
        holding = (area for area in here if only and any(rule.entry.id == only.id for rule in area.rulebook.rules))
        self.home = next(holding, here[0])
        self.judge = Judge(self._areas, Work(), times.microseconds())
        self.actions = Actions()
        self.breaches: list[Breach] = []
        self.told: list[str] = []

    def edit(self, file: str, text: str | None) -> None:
        if "\0" in file:
            raise BadInput("A file's name cannot hold a NUL character.")
        path = os.path.join(self._folder, os.path.expanduser(file))
        is_new = not os.path.lexists(path)
        if os.path.isdir(path):
            raise BadInput(f"{file[:200]} is a folder. Name a file in it; the file need not exist.")
        if (present := "" if is_new else read_text(path)) is None:
            raise BadInput(f"{file[:200]} cannot be read, or is over the limit of {FILE_BYTES:,} bytes.")
        if len(text or "") > FILE_BYTES:
            raise BadInput(f"The text is over the limit of {FILE_BYTES:,} characters.")
        before, after = ("", present) if text is None else (present, with_line_feeds(text))
        edit = Edit.between(path, before, after, is_new=is_new)
        self._note([edit])
        self._answer(self.judge.edits([edit]), "before")

    def run(self, line: str, *, is_powershell: bool) -> None:
        proposed = events.CommandProposed(line, is_powershell=is_powershell)
        steps, disk = read_line(line, self._folder, is_powershell=proposed.is_powershell), Disk()
        touched = [event for event in tool_calls.command(proposed, self._folder) if event is not proposed]
        patches = [Edit.of_tool(event, self._folder) for event in touched if isinstance(event, events.FileTouched)]
        self.actions.steps += steps
        self._note([*(edit for step in steps for edit in disk.apply(step, wants_text=True)), *patches])
        self.judge.now += 1
        lifting = steps if own_commands.PROGRAMS & self._programs and not self._only else ()
        breaches = [breach for step in lifting for breach in own_commands.lifted_checks(self._hook, step)]
        breaches += self.judge.commands(steps, self._folder, self._programs)
        self._answer(breaches + self.judge.edits(patches), "before")

    def call(self, name: str, arguments: Any) -> None:
        self.actions.call = Called([name], json.dumps(arguments, ensure_ascii=False))
        for event in tool_calls.proposed(name, arguments):
            if isinstance(event, events.ToolProposed):
                self.actions.call = self.actions.call._replace(names=[name, *event.other_names])
                lifted = [] if self._only else list(own_commands.lifted_by_call(self._hook, event))
                self._answer([*lifted, *self.judge.call(name, arguments, self._folder, event.other_names)], "before")

    def finish(self, message: str) -> None:
        from toldonce.text.hand_backs import classify  # its patterns take long to compile

        self.actions.message = message
        areas = self._changed_areas() if classify(message).kind != "asks" else []
        due = [breach for area in areas for breach in self.judge.steps_due_at_finish(area, 0)]
        self._answer([*due, *self.judge.message(message, self._folder)], "finish")

    def falling_due(self) -> list[Breach]:
        """Return the steps that are owed, and whose moment has not come."""
        work, broken = self.judge.work, {breach.rule.key for breach in self.breaches}
        areas = self._changed_areas()
        owed = [due for area in areas for due in work.due(area, area.in_force(area.rulebook.with_verb(*STEP_VERBS)))]
        return [due for due in owed if due.rule.key not in broken]

    def _changed_areas(self) -> list[Area]:
        roots = dict.fromkeys(fact.root for fact in self.judge.work.added if fact.kind == "changed")
        return [area for root in roots for area in self._areas(root)[:1]]

    def _areas(self, folder: str) -> Sequence[Area]:
        areas = self._all_areas(folder)
        if self._only is None:
            return areas
        fitting = [area for area in areas if self._is_global or area.root == self.home.root]
        return [area._replace(rulebook=self._only) for area in fitting[:1]]

    def _note(self, edits: Sequence[Edit]) -> None:
        for edit in edits:
            whole = os.path.realpath(edit.path)
            relative = whole.removeprefix(os.path.join(self.home.root, ""))
            is_inside = relative != whole and not relative.startswith(".git" + os.sep)
            self.actions.edits.append((relative.replace(os.sep, "/") if is_inside else None, edit))

    def _answer(self, breaches: list[Breach], when: When) -> None:
        hook = rehearsal(self._caller, [])
        self.breaches += Enforcer(hook).enforce(breaches, when).values()
        self.told += filter(None, [hook.reply.hold, hook.reply.continuation, hook.reply.text, *hook.notes.waiting])
