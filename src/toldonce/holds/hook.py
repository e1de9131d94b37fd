"""The handler that checks a hook call: an action before it happens, its result afterwards, and the finish."""

import os
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace

from toldonce.calls.exposure import saw_nothing_withheld
from toldonce.calls.hook_context import HookContext
from toldonce.checks.edits import Edit
from toldonce.checks.judge import COMMIT, Judge
from toldonce.checks.rules import Area, Breach
from toldonce.checks.unread import Window
from toldonce.checks.work import Fact, Work
from toldonce.holds import own_commands
from toldonce.holds.areas import Areas
from toldonce.holds.enforce import Enforcer, When
from toldonce.holds.late import late_breaches
from toldonce.holds.ledger import Ledger
from toldonce.model import events, times
from toldonce.model.session import Proposed
from toldonce.store.redact import redact
from toldonce.text.shell import possible_programs
from toldonce.text.shell.steps import Step, read_line

_MOST_PROPOSED = 16
_MOST_FACTS = 400
_MENTION = r"(?<!\S)@([\w./-]*\w)"


def keep_rules(hook: HookContext, event: events.Event) -> None:
    """Check the whole call at its first event, so that all that it breaks comes in one message."""
    if hook.call.events and event is hook.call.events[0] and hook.call.session.folder:
        _Call(hook).check()


class _Call:
    def __init__(self, hook: HookContext) -> None:
        self._hook = hook
        self._notes = hook.notes
        self._folder = hook.call.session.folder
        lines = [e.command for e in hook.call.events if isinstance(e, events.CommandProposed | events.CommandRan)]
        self._programs = {program for line in lines for program in possible_programs(line)}
        self._now = times.microseconds()
        self._ledger = Ledger(hook)
        self._areas = Areas(hook, self._programs)
        self._judge = Judge(self._areas, Work(self._ledger.load), self._now + 1)  # after the line's window
        self._judge.waiting_for_commit = hook.notes.put_off
        self._enforcer = Enforcer(hook)
        self._asked_git: dict[str, list[Breach]] = {}  # by root

    def check(self) -> None:
        called = self._hook.call.events
        for event in called:
            match event:
                case events.Prompted(text):
                    self._at_prompt(text, event.by_human)
                case events.FileTouched(path, edits=False):
                    self._judge.read(os.path.join(self._folder, os.path.expanduser(path)))
                    self._keep_work()
                case events.CommandRan():
                    self._after_command(event)
                case events.HandingBack(through_tool=False):
                    self._at_finish(event)
                case events.Ended():
                    self._ledger.close()
                    if self._notes.held:
                        self._enforcer.note_mended([])
        edits = [event for event in called if isinstance(event, events.FileTouched) and event.edits]
        if edits and edits[0].done:
            self._after_edits(edits)
        elif edits or any(isinstance(event, events.CommandProposed | events.ToolProposed) for event in called):
            self._before_action(edits)
        self._enforcer.note_unchecked(self._judge.unchecked)

    def _at_prompt(self, text: str, by_human: bool) -> None:
        # Some clients deliver our continuation as a prompt, which begins no turn.
        if by_human or not (events.PREFIX in text[:200] and self._notes.continued):
            self._notes.turn_began, self._notes.continued, self._notes.proposed = self._now, False, []
        # A client attaches the files that a prompt mentions.
        for mention in re.findall(_MENTION, text[:20_000])[:20] if "@" in text else ():
            if os.path.isfile(path := os.path.join(self._folder, mention)):
                self._judge.read(path)
        self._keep_work()

    def _before_action(self, edits: Sequence[events.FileTouched]) -> None:
        judge, key = self._judge, _key_of_edits(edits)
        breaches = judge.edits([Edit.of_tool(event, self._folder) for event in edits])
        for event in self._hook.call.events:
            if isinstance(event, events.ToolProposed):
                breaches += judge.call(event.name, event.arguments, self._folder, event.other_names)
            elif isinstance(event, events.CommandProposed):
                breaches += self._before_command(event)
                key = key if edits else _key_of_command(event.command)
        named = self._enforce(breaches, "before")
        reply = self._hook.reply
        if reply.asks or not reply.hold:
            # It counts once the client reports it done: the person may yet refuse it.
            facts = [
                list(fact) for fact in dict.fromkeys(self._to_keep(judge.work.added)) if fact.kind not in ("ran", "met")
            ]
            facts = facts[-_MOST_FACTS:]
            proposed = Proposed(key=key, at=self._now, facts=facts, asked=list(named) if reply.asks else [])
            if facts or reply.asks:
                others = [other for other in self._notes.proposed if other["key"] != key]
                self._notes.proposed = [*others, proposed][-_MOST_PROPOSED:]

    def _before_command(self, event: events.CommandProposed) -> list[Breach]:
        folder = os.path.join(self._folder, event.folder)
        steps = read_line(event.command, folder, is_powershell=event.is_powershell)
        breaches: list[Breach] = []
        for step in steps:
            if own_commands.PROGRAM in self._programs:
                breaches += own_commands.lifted_checks(self._hook, step)
            if "git" in self._programs and step.matching_cue([COMMIT]):
                breaches += self._ask_git(self._areas(step.folder or folder))
        breaches += self._judge.commands(steps, folder, self._programs)
        self._open_windows(steps, folder)
        return breaches

    def _open_windows(self, steps: Sequence[Step], folder: str) -> None:
        """Note when a line with unread writes begins. What a checkout brings cannot be told from those."""
        kinds = {step.unread for step in steps} - {"none"}
        if "others" in kinds:
            return
        for step in (step for step in steps if step.unread != "none"):
            for area in self._areas(step.folder or folder):
                checkout = self._hook.checkout_at(area.root) if area.rulebook.is_about_files else None
                if checkout and checkout.root == area.root:
                    window = Window(self._now, self._now, kinds == {"by_hand"}, checkout.commit or "")
                    self._judge.work.added.append(Fact("unread", area.root, window.subject, self._now))

    def _after_command(self, event: events.CommandRan) -> None:
        folder = os.path.join(self._folder, event.folder)
        self._take_proposed(_key_of_command(event.command))
        for step in read_line(event.command, folder, is_powershell=event.is_powershell):
            self._judge.ran(step, folder, self._programs, has_succeeded=not (event.failed and step.can_fail_line))
        self._keep_work()

    def _after_edits(self, edits: Sequence[events.FileTouched]) -> None:
        if not self._take_proposed(_key_of_edits(edits)):
            # This client did not ask beforehand.
            self._enforce(self._judge.edits([Edit.of_tool(event, self._folder) for event in edits]), "after")
        self._keep_work()

    def _at_finish(self, event: events.HandingBack) -> None:
        judge, notes = self._judge, self._notes
        areas = [self._areas(root)[0] for root in self._ledger.roots() if self._areas(root)]
        late = self._ask_git(areas)
        due = [breach for area in areas for breach in judge.steps_due_at_finish(area, notes.turn_began)]
        said = judge.message(event.text, self._folder)
        is_second = event.continued or notes.continued
        if due and _asks_the_user(event.text):
            # The step is not due yet, and not done either.
            still_broken, due = due, []
        else:
            still_broken = []
        # However the agent goes on, it is the same breach until the turn ends.
        of_turn = [replace(b, subject=b.subject and str(notes.turn_began)) for b in due]
        of_turn += [replace(breach, subject=str(notes.turn_began)) for breach in said]
        self._enforce([*late, *of_turn], "second finish" if is_second else "finish")
        if notes.held:
            self._enforcer.note_mended([*late, *of_turn, *still_broken])
        notes.continued, notes.proposed = notes.continued or bool(self._hook.reply.continuation), []

    def _ask_git(self, areas: Sequence[Area]) -> list[Breach]:
        breaches = []
        for area in areas:
            if area.root not in self._asked_git and area.rulebook.is_about_files:
                self._asked_git[area.root] = late_breaches(self._hook, self._judge, area)
                breaches += self._asked_git[area.root]
        self._keep_work()
        return breaches

    def _enforce(self, breaches: Sequence[Breach], when: When) -> dict[str, Breach]:
        named = self._enforcer.enforce(breaches, when) if breaches else {}
        is_stopped = self._hook.reply.hold or self._hook.reply.continuation
        for root, late in self._asked_git.items():
            # Git is asked once more after a hold, to see what the agent did about it.
            if not (is_stopped and any(breach in late for breach in named.values())):
                self._ledger.drop_windows(root, self._now)
        return named

    def _take_proposed(self, key: int) -> bool:
        """Add to the work what an action was to do, now that it is done. Return whether it was seen beforehand."""
        proposed = next((each for each in self._notes.proposed if each["key"] == key), None)
        if proposed:
            self._notes.proposed = [other for other in self._notes.proposed if other is not proposed]
            facts = map(Fact._make, proposed["facts"])
            self._judge.work.added += [fact._replace(at=fact.at - proposed["at"] + self._now) for fact in facts]
            self._enforcer.note_allowed(proposed["asked"])
        return bool(proposed)

    def _keep_work(self) -> None:
        """Store what has been added to the work so far, whatever comes of this call."""
        self._ledger.add(self._to_keep(self._judge.work.settle()))

    def _to_keep(self, facts: list[Fact]) -> list[Fact]:
        """An agent may make a path of withheld words. Then it is kept only where a check may need it."""
        if not facts or saw_nothing_withheld(self._hook):
            return facts
        return [
            fact
            for fact in facts
            if fact.kind == "met" or (fact.root and any(a.rulebook.is_about_files for a in self._areas(fact.root)))
        ]


def _asks_the_user(message: str) -> bool:
    from toldonce.text.hand_backs import classify  # its patterns take long to compile

    return classify(message).kind == "asks"


def _key_of_edits(edits: Sequence[events.FileTouched]) -> int:
    return zlib.crc32("\0".join(edit.path for edit in edits).encode(errors="replace"))


def _key_of_command(command: str) -> int:
    return zlib.crc32(redact(command[:2000]).encode(errors="replace"))
