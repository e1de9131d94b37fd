"""Trying checks by hand, with no agent. Nothing is recorded, and nothing is run."""

import json
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from toldonce.calls.caller import Caller
from toldonce.calls.new_checks import root_for, with_valid_checks
from toldonce.checks import message
from toldonce.checks.rules import Breach, Rulebook
from toldonce.clients.tool_calls import IS_POWERSHELL_USUAL
from toldonce.errors import BadInput
from toldonce.history import replay_wording
from toldonce.history.replay import Replay, replay
from toldonce.holds.trying import Trying
from toldonce.holds.why_not import why_not, why_not_in_force
from toldonce.model import times
from toldonce.model.checks import FINISH
from toldonce.model.entry import GLOBAL, Entry, checks_of
from toldonce.model.wording import as_code

_UNSAVED = "unsaved"
_REPLAY_SECONDS = 2  # more than a write takes, as the person has asked for it
_NO_CHECKS = "No entry of this project has a check. `toldonce remember --help` shows how to add one."


@dataclass(frozen=True)
class Outcome:
    name: str  # the entry's
    check: str  # in words
    says: str  # what is wrong, what would be due, or why the check did not fire
    path: str = ""
    line: int | None = None
    before: list[str] = field(default_factory=list)  # when a step falls due: command cues, or "finish"


@dataclass(frozen=True, kw_only=True)
class Tried:
    text: str = ""  # exactly what the agent would be told
    breaches: list[Outcome] = field(default_factory=list)
    due: list[Outcome] = field(default_factory=list)  # steps that the change makes due later
    not_fired: list[Outcome] = field(default_factory=list)  # only of a named entry, or of the given checks
    not_checked: list[Outcome] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    replay: Replay | None = None  # over recent sessions, where no action was given; `notes` has it in words

    @property
    def exit_code(self) -> int:
        return 1 if self.breaches else 0

    def render(self) -> str:
        if self.replay:
            return "\n".join(self.notes)
        verdict = f"Nothing is broken{' yet' if self.due else ''}{', as far as checked' if self.not_checked else ''}."
        lines = [
            *(f"Due before {_moments(each.before)}, by [{each.name}]: {each.says}" for each in self.due),
            *(f"Did not fire ({each.check}): {each.says}." for each in self.not_fired),
            *(f"[{each.name}] could not be checked in {each.path}: {each.says}." for each in self.not_checked),
            *self.notes,
        ]
        return "\n".join([self.text + "\n" * bool(lines) if self.text else verdict, *lines])


def try_(
    caller: Caller,
    name: Annotated[str | None, "only this entry's checks; by default, all of this project"] = None,
    run: Annotated[str | None, "a command; it is not run"] = None,
    file: Annotated[str | None, "a file, as if the agent had written its text; it need not exist"] = None,
    text: Annotated[str | None, "what the agent writes in place of the file's text"] = None,
    say: Annotated[str | None, "a closing message"] = None,
    call: Annotated[str | None, "a tool's name"] = None,
    input: Annotated[str | None, "the tool's input, as JSON"] = None,
    checks: Annotated[list[dict[str, Any]] | None, "unsaved ones, in place of the entry's or the project's"] = None,
) -> Tried:
    """Try checks on a command, a file, a closing message or a tool call, and see what an agent would be told.
    With none of them, try the checks on the recent sessions. It records nothing and runs nothing."""
    if text is not None and not file:
        raise BadInput("--text needs --file, the file that gets the text. The file need not exist.")
    if input is not None and not call:
        raise BadInput("--input needs --call, the tool that gets it.")
    only = _entry_to_try(caller, name, checks)
    if not (run or file or call or say):
        entries = [only] if only else caller.store.entries.many(_checking(caller))
        replayed = replay(caller.store, caller.project, entries, _REPLAY_SECONDS)
        return Tried(replay=replayed, notes=replay_wording.lines(replayed, named=not only) if entries else [_NO_CHECKS])

    def tried_in(*, is_powershell: bool) -> Tried:
        trying = Trying(caller, run or "", only)
        if file:
            trying.edit(file, text)
        if run:
            trying.run(run, is_powershell=is_powershell)
        if call:
            trying.call(call, _tool_input(input))
        if say:
            trying.finish(say)
        return _result(caller, trying, only)

    # An agent may have either shell, on any system.
    usual = tried_in(is_powershell=IS_POWERSHELL_USUAL)
    if run and len((other := tried_in(is_powershell=not IS_POWERSHELL_USUAL)).breaches) > len(usual.breaches):
        shell = "bash" if IS_POWERSHELL_USUAL else "PowerShell"
        return replace(other, notes=[f"That is if {shell} runs the line.", *other.notes])
    return usual


def _entry_to_try(caller: Caller, name: str | None, checks: list[dict[str, Any]] | None) -> Entry | None:
    entry = caller.entry(name) if name else None
    if entry and entry.project not in caller.visible:
        project = caller.store.projects.get(entry.project).name
        raise BadInput(f"[{entry.name}] belongs to another project. Try it there, with --project {project}.")
    if checks is not None:
        valid = with_valid_checks({"checks": checks}, entry, root_for(caller, None))["checks"]
        entry = replace(entry or _unsaved(caller), checks=valid, forbids=[])
    if entry and not checks_of(entry):
        lacks = "no check that this version can read" if entry.checks else "no check"
        raise BadInput(f"[{entry.name}] has {lacks}. Give one to try, as in --never-edit GLOB.")
    return entry


def _unsaved(caller: Caller) -> Entry:
    now = times.now()
    return Entry(
        id=_UNSAVED,
        name=_UNSAVED,
        kind="rule",
        text="(The rule's text stands here.)",
        project=caller.project.id if caller.project else GLOBAL,
        version=1,
        version_id=_UNSAVED,
        author="person",
        origin=None,
        created=now,
        updated=now,
    )


def _tool_input(text: str | None) -> Any:
    try:
        return json.loads(text or "{}")
    except (ValueError, RecursionError):
        raise BadInput("""--input is not JSON. Write it like '{"branch": "main"}'.""") from None


def _result(caller: Caller, trying: Trying, only: Entry | None) -> Tried:
    due, unchecked = trying.falling_due(), trying.judge.unchecked
    answered = {breach.rule.key for breach in (*trying.breaches, *due, *unchecked)}
    silent = [rule for rule in Rulebook([only] if only else []).rules if rule.key not in answered]
    reasons = [why_not_in_force(rule.entry) or why_not(rule, trying.actions, trying.home.branch) for rule in silent]
    notes = []
    if caller.store.is_paused(caller.project):
        notes.append("Memory is paused, so no agent is checked now. Run `toldonce resume`.")
    if not (only or trying.breaches or _checking(caller)):
        notes.append(_NO_CHECKS)
    return Tried(
        text="\n\n".join(trying.told),
        breaches=[_outcome(breach, message.explain(breach)) for breach in trying.breaches],
        due=[replace(_outcome(each, message.explain(each)), before=list(each.rule.check.before)) for each in due],
        not_fired=[Outcome(r.entry.name, r.check.describe(), why) for r, why in zip(silent, reasons, strict=True)],
        not_checked=[_outcome(breach, breach.quote) for breach in unchecked],
        notes=notes,
    )


def _checking(caller: Caller) -> list[str]:
    """Return the ids of the entries that check something here."""
    entries = caller.store.entries
    with_checks = [entry for entry, _ in entries.checked(caller.visible)]
    return list(dict.fromkeys([*with_checks, *entries.with_forbids(caller.visible)]))


def _outcome(breach: Breach, says: str) -> Outcome:
    return Outcome(breach.rule.entry.name, breach.rule.check.describe(), says, breach.path, breach.line)


def _moments(before: list[str]) -> str:
    return " or ".join("the finish" if moment == FINISH else as_code(moment) for moment in before)
