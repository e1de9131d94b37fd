"""Deciding on a hold: refusing a command once, when an entry forbids it."""

import re

from toldonce.calls.hook_context import HookContext, Pick
from toldonce.model import events, wording
from toldonce.model.entry import Entry, is_in_force
from toldonce.text import shell

HOLD_OPENING = f"{events.PREFIX} Held once, and not run."
_CLOSING = "Follow this. If it truly does not apply here, send the command again and it will run."
_REASON_CHARACTERS = 6000
_MOST_ENTRIES = 40


def hold_forbidden_command(hook: HookContext, event: events.Event) -> None:
    """Refuse a command that an entry forbids, unless each such entry has already held one in this session."""
    if not isinstance(event, events.CommandProposed):
        return
    picks = _entries_that_forbid(hook, event.command)
    if hook.runtime.settings.general.hold == "never":
        hook.show("command", picks, "Saved notes that forbid this command:")
        return
    if all(pick.entry.id in hook.notes.held for pick in picks):
        return
    hook.notes.held = sorted({*hook.notes.held, *(pick.entry.id for pick in picks)})
    picks = picks[:_MOST_ENTRIES]
    shown = []
    for pick, line in zip(picks, wording.fit([pick.entry for pick in picks], _REASON_CHARACTERS), strict=True):
        (hook.log_delivery if line.is_shown else hook.log_naming)("hold", pick, len(line.text))
        if pick.entry.pinned or not hook.session.withheld:
            shown.append(line.text)
    if shown:
        hook.reply.hold = "\n".join([f"{HOLD_OPENING} It goes against:", *shown, _CLOSING])


def _entries_that_forbid(hook: HookContext, line: str) -> list[Pick]:
    """Return the entries that forbid one of the line's commands, oldest first. It reads the store, never the index."""
    # Most lines name no forbidden program, and so never load the shell grammar.
    cues: dict[str, list[str]] = {}
    for entry_id, cue in hook.store.entries.forbidding(shell.possible_programs(line)):
        if shell.may_match(cue, line) and shell.matching_cue([cue], shell.with_inner(shell.simple_commands(line))):
            cues.setdefault(entry_id, []).append(cue)
    picks = []
    for entry in sorted(hook.store.entries.many(cues), key=lambda entry: entry.created) if cues else ():
        applies = entry.project in hook.visible and is_in_force(entry)
        if applies and (broken := shell.matching_cue(cues[entry.id], _commands_judged_by(entry, line))):
            picks.append(Pick(entry, f"forbids `{broken}`"))
    return picks


def _commands_judged_by(entry: Entry, line: str) -> list[shell.Command]:
    """Return the line's commands, and what its runners run, unless the entry itself names the runner.

    "Use `uv run pytest`, never bare pytest" forbids `pytest`, and must not hold the very command that it asks for.
    """
    words = set(re.findall(r"[\w-]+", " ".join([entry.text, *entry.notes.values()]).lower()))
    commands = shell.simple_commands(line)
    return [*commands, *shell.with_inner([outer for outer in commands if outer.program not in words])]
