"""The handler that checks a hook call: an action before it happens, its result afterwards, and the finish."""

import os
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from toldonce.calls.exposure import saw_nothing_withheld
from toldonce.calls.hook_context import HookContext
from toldonce.calls.lines import Line, line_of
from toldonce.checks import moves
from toldonce.checks.edits import Edit
from toldonce.checks.judge import COMMIT, Judge
from toldonce.checks.rules import Area, Breach
from toldonce.checks.unread import Window
from toldonce.checks.work import Fact, Work
from toldonce.holds import own_commands, sharing_commands
from toldonce.holds.areas import Areas
from toldonce.holds.enforce import Enforcer, When
from toldonce.holds.late import late_breaches, may_be_generated
from toldonce.holds.ledger import Ledger
from toldonce.model import events, times
from toldonce.model.session import Proposed
from toldonce.store.checkout import Checkout, find_checkout
from toldonce.store.redact import redact
from toldonce.text.shell import possible_programs
from toldonce.text.shell.steps import Step

_MOST_PROPOSED = 16
_MOST_FACTS = 400
_MENTION = r"(?<!\S)@([\w./-]*\w)"


def keep_rules(hook: HookContext, event: events.Event) -> None:
    """Check the whole call at its first event, so that all that it breaks comes in one message."""
    if hook.call.events and event is hook.call.main_events[0] and hook.call.session.folder:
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
        proposed = [line_of(hook, event)[1] for event in hook.call.events if isinstance(event, events.CommandProposed)]
        forms = [form for steps in proposed for step in steps for form in step.forms + step.respelled]
        self._areas = Areas(hook, self._programs if forms else set(), forms)
        self._judge = Judge(self._areas, Work(self._ledger.load), self._now + 1)  # after the line's window
        self._judge.waiting_for_commit = hook.notes.put_off
        self._judge.also_at_commit = hook.notes.owed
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
            self._note_uncommitted()
        # A client attaches the files that a prompt mentions.
        for mention in re.findall(_MENTION, text[:20_000])[:20] if "@" in text else ():
            if os.path.isfile(path := os.path.join(self._folder, mention)):
                self._judge.read(path)
        self._keep_work()

    def _note_uncommitted(self) -> None:
        hook = self._hook
        for area in self._areas(self._folder)[:1] if hook.runtime.mode != "fallback" else ():
            if checkout := self._watched_checkout(area):
                from toldonce.holds.uncommitted import Uncommitted  # loads threads' queues

                note = hook.runtime.shared(Uncommitted).note_soon
                hook.writes.append(partial(note, self._ledger.session, area, checkout.commit or "", self._now))

    def _watched_checkout(self, area: Area) -> Checkout | None:
        """Return the area's checkout, if git can tell its changes and a check needs them."""
        checkout = find_checkout(area.root) if area.rulebook.is_about_files else None
        return checkout if checkout and checkout.root == area.root else None

    def _before_action(self, edits: Sequence[events.FileTouched]) -> None:
        judge, called = self._judge, self._hook.call.events
        commands = [event for event in called if isinstance(event, events.CommandProposed)]
        key = _key_of_command(commands[0].command) if commands and not edits else _key_of_edits(edits)
        lines = [line_of(self._hook, command) for command in commands]
        commits = [step.folder or folder for folder, steps in lines for step in steps if self._commits(step)]
        late = self._ask_git([area for folder in commits for area in self._areas(folder)])
        breaches = self._judge_action(edits, lines)
        if roots := {breach.root for breach in breaches if may_be_generated(judge, breach)} - set(self._asked_git):
            judge.work.added = []
            late += self._ask_git([area for root in roots for area in self._areas(root)])
            breaches = self._judge_action(edits, lines)
        breaches = [*late, *(breach for breach in breaches if not self._may_be_a_move(breach))]
        named = self._enforce(breaches, "before")
        if own_commands.PROGRAM in self._programs:
            sharing_commands.guard(self._hook, [step for _, steps in lines for step in steps])
        reply = self._hook.reply
        if reply.asks or not reply.hold:
            # It counts once the client reports it done: the person may yet refuse it.
            effects = [fact for fact in judge.work.added if fact.kind not in ("ran", "met")][-_MOST_FACTS:]
            facts = list(map(list, self._ledger.storable(self._to_keep(effects))))
            proposed = Proposed(key=key, at=self._now, facts=facts, asked=list(named) if reply.asks else [])
            if facts or reply.asks:
                others = [other for other in self._notes.proposed if other["key"] != key]
                self._notes.proposed = [*others, proposed][-_MOST_PROPOSED:]

    def _commits(self, step: Step) -> bool:
        return "git" in self._programs and bool(step.matching_cue([COMMIT]))

    def _judge_action(self, edits: Sequence[events.FileTouched], lines: Sequence[Line]) -> list[Breach]:
        of_tools = [Edit.of_tool(event, self._folder) for event in edits]
        breaches = self._judge.edits(of_tools)
        breaches += own_commands.lifted_by_edits(self._hook, of_tools, [step for _, steps in lines for step in steps])
        for event in self._hook.call.events:
            if isinstance(event, events.ToolProposed):
                breaches += self._judge.call(event.name, event.arguments, self._folder, event.other_names)
                breaches += [] if edits or lines else own_commands.lifted_by_call(self._hook, event)
        for folder, steps in lines:
            for step in steps if own_commands.PROGRAMS & self._programs else ():
                breaches += own_commands.lifted_checks(self._hook, step)
            breaches += self._judge.commands(steps, folder, self._programs)
            self._open_windows(steps, folder)
        return breaches

    def _may_be_a_move(self, breach: Breach) -> bool:
        is_firm = breach.rule.entry.enforce in ("ask", "block")
        if copy := not is_firm and moves.as_copy(breach, self._judge.work, self._now):
            self._judge.work.added.append(copy)
        return bool(copy)

    def _open_windows(self, steps: Sequence[Step], folder: str) -> None:
        """Note when a line with unread writes begins. What a checkout brings cannot be told from those."""
        kinds = {"by_hand" if s.unread == "tool" and self._judge.runs_own_script(s) else s.unread for s in steps}
        kinds.discard("none")
        if "others" in kinds:
            return
        for step in (step for step in steps if step.unread != "none"):
            for area in self._areas(step.folder or folder):
                if checkout := self._watched_checkout(area):
                    window = Window(self._now, self._now, kinds == {"by_hand"}, checkout.commit or "")
                    self._judge.work.added.append(Fact("unread", area.root, window.subject, self._now))

    def _after_command(self, event: events.CommandRan) -> None:
        folder, steps = line_of(self._hook, event)
        self._take_proposed(_key_of_command(event.command))
        for step in steps:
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
        # Also what was changed before an interruption, or by a subagent after the last finish.
        due = [breach for area in areas for breach in judge.steps_due_at_finish(area, notes.finished)]
        is_asking = bool(due) and _asks_the_user(event.text)
        left_owed, due = (due, []) if is_asking or event.awaits_subagent else ([], due)
        notes.owed = list(dict.fromkeys([*notes.owed, *(breach.rule.key for breach in left_owed)]))
        # However the agent goes on, it is the same breach until the turn ends.
        of_turn = [replace(breach, subject=breach.subject and str(notes.turn_began)) for breach in due]
        of_turn += [
            replace(breach, subject=str(notes.turn_began)) for breach in judge.message(event.text, self._folder)
        ]
        self._enforce([*late, *of_turn], "second finish" if event.continued or notes.continued else "finish")
        if notes.held:
            self._enforcer.note_mended([*late, *of_turn, *left_owed])
        if self._hook.reply.continuation:
            notes.continued = True
        elif not event.awaits_subagent:
            notes.finished, notes.round = self._now, notes.round + 1
        notes.proposed = []

    def _ask_git(self, areas: Sequence[Area]) -> list[Breach]:
        breaches = []
        for area in areas:
            if area.root not in self._asked_git and area.rulebook.is_about_files:
                self._asked_git[area.root] = late_breaches(self._hook, self._judge, area)
                breaches += self._asked_git[area.root]
        if areas:
            self._keep_work()
        return breaches

    def _enforce(self, breaches: Sequence[Breach], when: When) -> dict[str, Breach]:
        named = self._enforcer.enforce(breaches, when) if breaches else {}
        is_stopped = self._hook.reply.hold or self._hook.reply.continuation
        for root, late in self._asked_git.items():
            # Git is asked once more after a hold, to see what the agent did about it.
            if not (is_stopped and any(breach in late for breach in named.values())):
                self._ledger.drop_unjudged(root, self._now)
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
            if fact.kind in ("met", "script")
            or (fact.root and any(a.rulebook.is_about_files for a in self._areas(fact.root)))
        ]


def _asks_the_user(message: str) -> bool:
    from toldonce.text.hand_backs import classify  # its patterns take long to compile

    return classify(message).kind == "asks"


def _key_of_edits(edits: Sequence[events.FileTouched]) -> int:
    return zlib.crc32("\0".join(edit.path for edit in edits).encode(errors="replace"))


def _key_of_command(command: str) -> int:
    return zlib.crc32(redact(command[:2000]).encode(errors="replace"))
