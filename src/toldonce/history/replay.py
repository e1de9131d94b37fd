"""Replaying checks over a project's recorded sessions: where each would have fired, and out of how many chances.

The recorded agent does not react, so each action is judged as if nothing before it had been stopped. All is told from
the record: of today's disk, only where a session's checkout lies is asked.
"""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from toldonce.checks import message
from toldonce.checks.code import NotChecked, code_search
from toldonce.checks.edits import Disk, Edit
from toldonce.checks.judge import STEP_VERBS, Judge
from toldonce.checks.rules import Area, Breach, Rule, Rulebook
from toldonce.checks.work import Work
from toldonce.clients.tool_calls import proposed
from toldonce.history.quotes import quotes_of
from toldonce.history.turns import Turns
from toldonce.model.checks import FINISH
from toldonce.model.conversation import Action, Conversation, Step, ToolCall, Turn
from toldonce.model.entry import Entry
from toldonce.model.events import ToolProposed
from toldonce.model.project import Project
from toldonce.store.checkout import find_checkout
from toldonce.store.graph.reasoning import Reasoning
from toldonce.store.store import Store
from toldonce.text.lines import lines_of
from toldonce.text.shell import possible_programs, steps
from toldonce.text.shell.places import without_disk

_FEWEST_STEPS = 300  # that are replayed however slow the machine is
_MOST_SECONDS_OVER = 2  # for the sake of those, as a code pattern may be slow on each
_NEARLY_ALL = 0.8
_FEWEST_CHANCES, _FEWEST_SESSIONS = 5, 10  # to tell a share from
_ONCE_A_SESSION = ("must_read", "must_confirm")
_UNITS = {"never_run": "command", "never_call": "tool call", "never_say": "closing message"}
_UNITS |= dict.fromkeys(STEP_VERBS, "due point") | dict.fromkeys(_ONCE_A_SESSION, "session with edits")


@dataclass(frozen=True)
class Firing:
    session: str  # the conversation's id
    at: str
    place: str  # a path, a command, a tool, a sentence or "the finish"
    quote: str = ""  # beside a path, the line or code
    changed: str = ""  # the latest file whose change made a step due
    was_refused: bool = False  # by the person, so it did not go through


@dataclass(kw_only=True)
class CheckReplay:
    name: str  # the entry's
    check: str  # in words
    key: str  # of the rule, as in the log of breaches
    verb: str
    # What `chances` counts: command, edit, tool call, closing message, session with edits, or due point, which is a
    # finish or a command of `before` that follows a change which the check counts.
    unit: str
    chances: int = 0
    firings: list[Firing] = field(default_factory=list)  # the latest session first, each in order
    sessions: list[str] = field(default_factory=list)  # in which it fired
    sessions_with_chances: int = 0
    start: str = ""  # of a rule that is a change of mind: what came before was no breach
    unknown: str | None = None  # why some or all of the record could not be judged

    @property
    def is_too_wide(self) -> bool:
        """Whether it fires at nearly every chance, or in nearly every session. `must_confirm` is meant to."""
        is_usual = self.chances >= _FEWEST_CHANCES and len(self.firings) >= _NEARLY_ALL * self.chances
        return (is_usual and self.verb not in _ONCE_A_SESSION) or self.is_in_most_sessions

    @property
    def is_in_most_sessions(self) -> bool:
        whole = self.sessions_with_chances
        return whole >= _FEWEST_SESSIONS and len(self.sessions) >= _NEARLY_ALL * whole and self.verb != "must_confirm"


@dataclass(frozen=True)
class Replay:
    checks: list[CheckReplay]
    sessions: int  # that were covered, from the latest back; the last of them perhaps in part
    recorded: int  # that the project has


OnChance = Callable[[Sequence[Rule], str, str], None]  # the rules that one action could break, its session and its time


def replay(
    store: Store,
    project: Project | None,
    entries: Iterable[Entry],
    seconds: float = math.inf,
    *,
    since: str = "",
    starts: Mapping[str, str] | None = None,
    on_chance: OnChance = lambda rules, session, at: None,
) -> Replay:
    """Replay the entries' checks, as if each had always been in force. `since` leaves out whole sessions.

    A change of mind counts from its first quote. `starts` gives that time, by id, for one that is only proposed.
    """
    always = (replace(entry, status="active", until=None, remind_from=None, progress=None) for entry in entries)
    rulebook, turns = Rulebook(always), Turns(store.db)
    results = {rule.key: _blank(rule) for rule in rulebook.rules}
    reasoning = Reasoning(store, None)
    for rule in rulebook.rules:
        said = first_said(store, rule.entry)
        own = said if said and reasoning.is_change_of_mind(rule.entry) else ""
        results[rule.key].start = (starts or {}).get(rule.entry.id, own)
    recorded = turns.latest_sessions(project.id, since) if project and results else []
    if not (project and recorded):
        return Replay(list(results.values()), 0, 0)
    _warm_up(rulebook)
    deadline, covered, done = time.monotonic() + seconds, 0, 0

    def has_time() -> bool:
        return time.monotonic() < deadline + _MOST_SECONDS_OVER * (done < _FEWEST_STEPS)

    with without_disk():
        for number, conversation in recorded:
            if not has_time():
                break
            session = _Session(conversation, _root(conversation, project), rulebook, results, on_chance)
            for step in turns.by_time(number):
                session.take(step)
                done += 1
                if not has_time():
                    break
            else:
                session.finish()
            covered += 1
    return Replay(list(results.values()), covered, len(recorded))


def first_said(store: Store, entry: Entry) -> str:
    return next((quote.at for quote in quotes_of(store.db, entry.id)), "")


def _blank(rule: Rule) -> CheckReplay:
    verb = rule.check.verb
    unknown = "the input of tools is not recorded" if verb == "never_call" and rule.reads_text else None
    unit, check = _UNITS.get(verb, "edit"), rule.check.describe()
    return CheckReplay(name=rule.entry.name, check=check, key=rule.key, verb=verb, unit=unit, unknown=unknown)


def _warm_up(rulebook: Rulebook) -> None:
    """Start the worker for code before the clock."""
    if rules := rulebook.with_verb("never_code"):
        with suppress(NotChecked):
            code_search().find([rules[0].check.pattern], "a.py", "a")


def _root(conversation: Conversation, project: Project) -> str:
    """Return the folder from which the session's globs count, spelled as its record spells it."""
    folder = os.path.normpath(conversation.folder or "")
    if not os.path.isdir(folder):
        return folder  # a worktree that is gone, or a checkout that has moved
    checkout, real = find_checkout(folder), os.path.realpath(folder)
    root = checkout.root if checkout else project.root or real
    return folder.removesuffix(real.removeprefix(root)) if _is_within(real, root) else folder


def _is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


class _PastDisk(Disk):
    """Knows of a file only whether the session has met it."""

    def __init__(self, known: set[str]) -> None:
        self._known = known

    def apply(self, step: steps.Step, *, wants_text: bool) -> Iterator[Edit]:
        for write in step.writes:
            is_new = False if write.how in ("delete", "change") or write.path in self._known else None
            added = tuple(lines_of(write.text)) if write.text is not None or write.how == "delete" else None
            yield Edit(
                path=write.path, is_new=is_new, deletes=write.how == "delete", added=added, by_hand=write.by_hand
            )


class _Session:
    """Judges one conversation's steps in order, and adds what it finds to the results."""

    def __init__(
        self,
        conversation: Conversation,
        root: str,
        rulebook: Rulebook,
        results: dict[str, CheckReplay],
        on_chance: OnChance,
    ) -> None:
        self._id, self._folder = conversation.id, conversation.folder or root
        self._area = Area(root, None, rulebook)
        self._results, self._on_chance = results, on_chance
        self._at = ""  # of what is being judged
        self._known: set[str] = set()  # files
        self._judge = Judge(lambda folder: [self._area] if _is_within(folder, root) else [], Work(), 1)
        self._judge.new_disk, self._judge.resolve = lambda: _PastDisk(self._known), os.path.normpath
        self._recorded_branch: str | None = None
        self._turn_began = 0
        self._has_edits = False
        self._last_change: dict[str, int] = {}  # that a rule counts, by its key
        self._last_said: Turn | None = None
        self._had_chance: set[str] = set()
        self._once: set[tuple[str, str]] = set()
        self._by_unit: dict[str, list[Rule]] = {}
        for rule in rulebook.rules:
            if not (rule.check.verb == "never_call" and rule.reads_text):
                self._by_unit.setdefault(results[rule.key].unit, []).append(rule)

    def take(self, step: Step) -> None:
        self._judge.now += 1
        if isinstance(step, Turn) and step.role == "human":
            if not {"mid-turn", "refusal", "answer"}.intersection(step.tags):
                self.finish()
                self._turn_began = self._judge.now
            elif "answer" not in step.tags:
                return
        elif isinstance(step, Action) or (isinstance(step, ToolCall) and step.outcome != "held"):
            self._act(step)
        self._last_said = step if isinstance(step, Turn) and step.role == "agent" else None

    def finish(self) -> None:
        """Judge the end of a turn, unless the agent was stopped before its closing message."""
        if not (said := self._last_said):
            return
        self._at = said.at
        self._count("closing message")
        breaches = self._judge.message(said.text, self._area.root)
        if "asks" not in said.tags:
            self._count("due point", [r for r in self._with_changes(self._turn_began) if FINISH in r.check.before])
            breaches += self._judge.steps_due_at_finish(self._area, self._turn_began)
        self._note(breaches)

    def _act(self, step: Action | ToolCall) -> None:
        judge, self._at = self._judge, step.at
        # Some clients record only the branch at the start, so a switch holds until the record names another.
        if step.branch != self._recorded_branch and step.branch:
            self._recorded_branch, self._area = step.branch, self._area._replace(branch=step.branch)
        breaches = self._call(step.tool) if self._rules("tool call") else []
        if isinstance(step, ToolCall):
            breaches += self._command(step, step.command) if step.command else []
        elif step.path:
            breaches += self._file(step, step.path)
        if changed := [fact.subject for fact in judge.work.settle() if fact.kind == "changed"]:
            self._count("edit")
            if not self._has_edits:
                self._count("session with edits")
            self._has_edits = True
            self._last_change |= {
                rule.key: judge.now for path in changed for rule in self._area.rulebook.for_file(path)
            }
        self._note(breaches, was_refused=isinstance(step, ToolCall) and step.outcome == "refused")

    def _call(self, tool: str) -> list[Breach]:
        self._count("tool call")
        events = [event for event in proposed(tool, {}) if isinstance(event, ToolProposed)]
        found = [each for event in events for each in self._judge.call(tool, {}, self._area.root, event.other_names)]
        return [breach for breach in found if not breach.rule.reads_text]

    def _file(self, action: Action, path: str) -> list[Breach]:
        is_new = {"create": True, "write": False if path in self._known else None}.get(action.how, False)
        self._known.add(path)
        if action.how == "read":
            self._judge.read(path)
            return []
        added, removed = tuple(lines_of(action.added)), tuple(lines_of(action.removed))
        edit = Edit(path=path, is_new=is_new, deletes=action.how == "delete", added=added, removed=removed)
        return self._judge.edits([edit])

    def _command(self, call: ToolCall, line: str) -> list[Breach]:
        judge, rulebook, folder = self._judge, self._area.rulebook, call.folder or self._folder
        self._count("command")
        programs = set(possible_programs(line))
        wants_branch = "git" in programs and any(rule.check.branches or rule.entry.branches for rule in rulebook.rules)
        if not (rulebook.is_about_files or rulebook.for_programs(programs) or wants_branch):
            return []
        parts = steps.read_line(line, folder, is_powershell=call.tool == "PowerShell")
        own = [part for part in parts if _is_within(part.folder or folder, self._area.root)]
        cued = ((rule, [cue for cue in rule.check.before if cue != FINISH]) for rule in self._with_changes(0))
        self._count("due point", [rule for rule, cues in cued if cues and any(part.matching_cue(cues) for part in own)])
        breaches = judge.commands(parts, folder, programs)
        # The judge took each command to succeed.
        dropped = ("ran",) if call.outcome == "ok" else ("ran", "met")
        judge.work.added = [fact for fact in judge.work.added if fact.kind not in dropped and call.outcome != "refused"]
        if call.outcome == "failed":
            for part in (part for part in parts if not part.can_fail_line):
                judge.ran(part, folder, programs)
            judge.work.added = [fact for fact in judge.work.added if fact.kind != "ran"]
        elif call.outcome == "ok" and (switched := [part.branch for part in own if part.branch]):
            self._area = self._area._replace(branch=switched[-1])
        return breaches

    def _rules(self, unit: str) -> Sequence[Rule]:
        return self._by_unit.get(unit, ())

    def _with_changes(self, since: int) -> list[Rule]:
        return [rule for rule in self._rules("due point") if self._last_change.get(rule.key, 0) > since]

    def _count(self, unit: str, rules: Sequence[Rule] | None = None) -> None:
        counted = []
        for rule in self._rules(unit) if rules is None else rules:
            result = self._results[rule.key]
            if self._at < result.start:
                continue
            if self._area.branch is None and (rule.check.branches or rule.entry.branches):
                result.unknown = "the branch is not recorded"
                continue
            result.chances += 1
            result.sessions_with_chances += rule.key not in self._had_chance
            self._had_chance.add(rule.key)
            counted.append(rule)
        self._on_chance(counted, self._id, self._at)

    def _note(self, breaches: Sequence[Breach], *, was_refused: bool = False) -> None:
        """Note at most one firing of each check. What is owed fires once, until it is owed anew."""
        for breach in self._judge.unchecked:
            self._results[breach.rule.key].unknown = breach.quote
        self._judge.unchecked.clear()
        for key, breach in {breach.rule.key: breach for breach in reversed(breaches)}.items():
            verb, result = breach.rule.check.verb, self._results[key]
            if self._at < result.start:
                continue
            if verb.startswith("must"):
                if (owed := (key, "" if verb in _ONCE_A_SESSION else breach.subject)) in self._once:
                    continue
                if not was_refused:
                    self._once.add(owed)
            place = message.place(replace(breach, line=None))
            quote = breach.quote.strip()[:200] if breach.path else ""
            result.firings.append(Firing(self._id, self._at, place, quote, next(iter(breach.files), ""), was_refused))
            result.chances = max(result.chances, len(result.firings))
            if self._id not in result.sessions[-1:]:
                result.sessions.append(self._id)
