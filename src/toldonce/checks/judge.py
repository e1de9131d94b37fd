"""Judging an agent's actions, in the order in which it takes them. Each adds what it does to the session's work."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from toldonce.checks import content, regex
from toldonce.checks.code import NotChecked
from toldonce.checks.edits import Disk, Edit
from toldonce.checks.languages import language_of
from toldonce.checks.rules import Area, Breach, Rule
from toldonce.checks.runners import words_asked_for
from toldonce.checks.tool_names import matches_tool
from toldonce.checks.unread import changed_at
from toldonce.checks.work import Fact, FactKind, Work, digest
from toldonce.model.checks import FINISH
from toldonce.system.per_call import real_path
from toldonce.text.display import possible_path
from toldonce.text.globs import matching_glob
from toldonce.text.lines import lines_of
from toldonce.text.sentences import sentences
from toldonce.text.shell.steps import Step

COMMIT = "git commit"
STEP_VERBS = ("must_run", "must_change", "must_confirm")
_HEADER_CHARACTERS = 400


class Judge:
    def __init__(self, areas: Callable[[str], Sequence[Area]], work: Work, now: int) -> None:
        """`areas` gives those that a folder lies in, nearest first. `now` is in microseconds."""
        self.areas = areas
        self.work = work
        self.now = now
        # Keys of rules whose step falls due at the commit: in place of the finish, and as well as there.
        self.waiting_for_commit: Sequence[str] = ()
        self.also_at_commit: Sequence[str] = ()
        self.unchecked: list[Breach] = []  # each with the reason as its quote
        # A replay puts its own in place of these two, which look at the disk.
        self.new_disk: Callable[[], Disk] = Disk
        self.resolve: Callable[[str], str] = real_path
        self.fingerprint = content.fingerprint  # short, since a session stores it

    def read(self, path: str) -> None:
        for area, relative in self._places(path):
            self._note("read", area, relative)

    def edits(self, edits: Sequence[Edit], *, branch: str | None = None) -> list[Breach]:
        """Judge the edits of one call together, as a line may move from one file to another."""
        added = [line for edit in edits for line in edit.added or ()] if len(edits) > 1 else []
        breaches: list[Breach] = []
        found = []
        for edit in edits:
            if edit.is_new and edit.by_hand and not edit.is_late:
                self.work.added.append(Fact("script", "", _name_of(edit.path), self.now))
            for area, path in self._places(edit.path):
                rules = area._replace(branch=branch or area.branch).in_force(area.rulebook.for_file(path))
                breaches += self._at_path(rules, area, path, edit)
                found += [(area, path, edit, finding) for finding in self._in_text(rules, area, path, edit, added)]
                self._note_edit(area, path, edit)
        for area, path, edit, (rule, text, line) in found:
            known = self.fingerprint(rule, text)
            was_dirty = edit.is_late and self.work.has("dirty", area.root, digest(f"{known} {path}"))
            if not (was_dirty or self.work.has("stood", area.root, known)):
                # The count tells a second, equal line from the one that was let through.
                subject = f"{path} {known} {(edit.after or '').count(text.strip())}"
                breaches.append(Breach(rule, area.root, subject, path, line, text, edit=edit, is_late=edit.is_late))
        return breaches

    def runs_own_script(self, step: Step) -> bool:
        """Return whether the agent wrote the program itself. What that does is done by hand."""
        return any(self.work.has("script", "", _name_of(form.program)) for form in step.forms)

    def commands(self, steps: Sequence[Step], folder: str, programs: set[str]) -> list[Breach]:
        """Judge a shell line that is about to run, as if each of its commands succeeded."""
        breaches, disk = [], self.new_disk()
        for step in steps:
            for area in self.areas(step.folder or folder):
                breaches += self._at_command(area._replace(branch=step.branch or area.branch), step, programs)
            for path in step.reads:
                self.read(path)
            places = [place for write in step.writes for place in self._places(write.path)]
            wants_text = any(needs_text(rule) for area, path in places for rule in area.rulebook.for_file(path))
            breaches += self.edits(list(disk.apply(step, wants_text=wants_text)), branch=step.branch)
            self.ran(step, folder, programs)
        return breaches

    def ran(self, step: Step, folder: str, programs: set[str], *, has_succeeded: bool = True) -> None:
        """Note a command, after what it wrote: a required one does not make itself due."""
        self.now += 1
        for area in self.areas(step.folder or folder) if has_succeeded else ():
            required = [rule for rule in area.rulebook.for_programs(programs) if rule.check.verb == "must_run"]
            cues = {cue for rule in required if (cue := step.matching_cue(rule.check.items, is_required=True))}
            for cue in cues:
                self._note("met", area, cue)
            if step.unread == "tool":
                self._note("ran", area, step.text)
        self.now += 1

    def call(self, name: str, arguments: Any, folder: str, other_names: Sequence[str] = ()) -> list[Breach]:
        breaches = []
        for area in self.areas(folder):
            named = [rule for rule in area.rulebook.with_verb("never_call") if names_tool(rule, (name, *other_names))]
            for rule in area.in_force(named):
                if rule.applies_to(given := json.dumps(arguments, ensure_ascii=False)):
                    breaches.append(Breach(rule, area.root, f"{name} {given}", quote=name))
        return breaches

    def message(self, text: str, folder: str) -> list[Breach]:
        """Judge the agent's closing message."""
        breaches = []
        for area in self.areas(folder):
            for rule in area.in_force(area.rulebook.with_verb("never_say")):
                pattern = str(rule.check.pattern)
                # Models write typographic apostrophes, and people write patterns with plain ones.
                for said in dict.fromkeys((text, text.replace("’", "'"))):
                    if regex.search(pattern, said) and rule.applies_to(said):
                        quote = next(iter(regex.matching_lines(pattern, sentences(said))), "")
                        breaches.append(Breach(rule, area.root, "", quote=quote))
                        break
        return breaches

    def steps_due_at_finish(self, area: Area, turn_began: int) -> list[Breach]:
        rules = [rule for rule in area.rulebook.with_verb(*STEP_VERBS) if FINISH in self._moments(rule)]
        return self.work.due(area, area.in_force(rules), since=turn_began)

    def _at_command(self, area: Area, step: Step, programs: set[str]) -> list[Breach]:
        rules, breaches = area.rulebook.for_programs(programs), []
        for rule in area.in_force([rule for rule in rules if rule.check.verb == "never_run" and _bans(rule, step)]):
            cue = step.matching_cue(rule.check.items) or ""
            breaches.append(Breach(rule, area.root, " ".join(step.text.split()), quote=step.text, cue=cue))
        if (self.waiting_for_commit or self.also_at_commit) and "git" in programs:
            rules = area.rulebook.with_verb(*STEP_VERBS)
        falling_due = [
            rule
            for rule in rules
            if rule.check.verb in STEP_VERBS
            and step.matching_cue([cue for cue in self._moments(rule) if cue != FINISH])
        ]
        return breaches + [replace(due, quote=step.text) for due in self.work.due(area, area.in_force(falling_due))]

    def _moments(self, rule: Rule) -> list[str]:
        is_put_off = rule.key in self.waiting_for_commit
        moments = [COMMIT if is_put_off and moment == FINISH else moment for moment in rule.check.before]
        return [*moments, COMMIT] if rule.key in self.also_at_commit else moments

    def _at_path(self, rules: Sequence[Rule], area: Area, path: str, edit: Edit) -> Iterator[Breach]:
        """Yield what the edit breaks by the file that it touches."""
        for rule in rules if edit.by_hand else ():
            match rule.check.verb:
                case "never_create":
                    is_broken = edit.is_new is True
                case "never_edit":  # a file that the session has just made is not yet an old one
                    is_broken = edit.is_new is False and not self.work.has("created", area.root, path)
                case "must_read":
                    is_exempt = edit.deletes or edit.is_late or bool(matching_glob(rule.check.items, path))
                    is_broken = not (is_exempt or self.work.has_touched(area.root, rule.check.items))
                case _:
                    continue
            if is_broken and _meets_text(rule, edit):
                subject = f"{path} {edit.deletes} {edit.added} {edit.removed}"
                yield Breach(rule, area.root, subject, path, is_late=edit.is_late)

    def _in_text(
        self, rules: Sequence[Rule], area: Area, path: str, edit: Edit, added: Sequence[str]
    ) -> list[content.Finding]:
        if edit.added is None:
            # Git will show the result against the last commit, from which the file may differ already.
            for rule in (rule for rule in rules if rule.check.verb == "never_write"):
                for line in content.matching_lines(rule, lines_of(edit.before)):
                    self._note("dirty", area, digest(f"{self.fingerprint(rule, line)} {path}"))
            return []
        if not edit.by_hand and _is_generated(area, path, edit):
            return []
        new, gone = content.in_lines(rules, edit, added_elsewhere=added)
        about_code = [rule for rule in rules if rule.check.verb == "never_code"]
        try:
            in_code = content.in_code(about_code, edit)
            new, gone = new + in_code.new, gone + in_code.gone
        except NotChecked as error:
            self.unchecked += [Breach(rule, area.root, path, path, quote=str(error)) for rule in about_code]
        for rule, text, _ in gone:
            self._note("stood", area, self.fingerprint(rule, text))
        return new

    def _note_edit(self, area: Area, path: str, edit: Edit) -> None:
        if edit.deletes and self.work.has("created", area.root, path):
            self._note("withdrawn", area, path)
            return
        if edit.is_new:
            self._note("created", area, path)
        if not edit.by_hand and not language_of(path) and self.work.has("created", area.root, path):
            self._note("output", area, path)
            return
        is_counted = any(rule.check.verb in STEP_VERBS for rule in area.rulebook.for_file(path))
        if (
            is_counted
            and edit.is_new is False
            and edit.before is not None
            and not self.work.has("changed", area.root, path)
        ):
            self._note("original", area, f"{digest(edit.before)}:{changed_at(edit.path)} {path}")
        self._note("changed", area, path)
        for rule in area.rulebook.for_file(path):
            if rule.check.verb in STEP_VERBS and rule.reads_text and _meets_text(rule, edit):
                self._note("matched", area, f"{rule.key} {path}")

    def _note(self, kind: FactKind, area: Area, subject: str) -> None:
        self.work.added.append(Fact(kind, area.root, subject, self.now))

    def _places(self, path: str) -> Iterator[tuple[Area, str]]:
        """Yield each area that a file lies in, with its path from there."""
        whole = self.resolve(possible_path(path))
        for area in self.areas(os.path.dirname(whole)):
            relative = whole.removeprefix(os.path.join(area.root, ""))
            if relative != whole and not relative.startswith(".git" + os.sep):
                yield area, relative.replace(os.sep, "/")


def names_tool(rule: Rule, names: Sequence[str]) -> bool:
    return matches_tool(rule.check.items, names)


def _bans(rule: Rule, step: Step) -> bool:
    cues = rule.check.items
    if not (step.matching_cue(cues) and rule.applies_to(step.text)):
        return False
    is_behind_a_runner = any(form.behind for form in step.forms)
    return not is_behind_a_runner or bool(step.matching_cue(cues, not_behind=words_asked_for(rule.entry)))


def _name_of(path: str) -> str:
    return digest(os.path.basename(path).lower())


def _is_generated(area: Area, path: str, edit: Edit) -> bool:
    """Return whether a program's lines are in a file that is its own, where the agent could not mend them."""
    is_protected = any(rule.check.verb == "never_edit" for rule in area.rulebook.for_file(path))
    head = (edit.after or "")[:_HEADER_CHARACTERS].lower()
    return bool(edit.is_new) or is_protected or "generated" in head or "do not edit" in head


def _meets_text(rule: Rule, edit: Edit) -> bool:
    """Return whether the added text meets `matching` and `unless`. Text that is not known yet does not."""
    return not rule.reads_text or (edit.text is not None and rule.applies_to(edit.text))


def needs_text(rule: Rule) -> bool:
    return rule.reads_text or rule.check.verb in ("never_write", "never_remove", "never_code")
