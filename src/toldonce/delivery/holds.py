"""Refusing a command once, when an entry forbids it."""

import json

from toldonce.calls.hook_context import HookContext, Pick
from toldonce.model import wording
from toldonce.model.entry import is_in_force
from toldonce.model.events import MARK
from toldonce.text.shell import matching_cue, may_match, possible_programs, simple_commands

HOLD_OPENING = f"{MARK} Held once, and not run."
_REASON_CHARACTERS = 6000


def forbidding(hook: HookContext, line: str) -> list[Pick]:
    """The entries that forbid one of the line's commands."""
    # Most lines name no forbidden program, and so never load the shell grammar.
    sql = "SELECT entry, cue FROM json_each(?) CROSS JOIN forbidden ON program = value"
    rows = hook.store.db.rows(sql, json.dumps(list(possible_programs(line))))
    cues = {entry: cue for entry, cue in rows if may_match(cue, line) and matching_cue([cue], simple_commands(line))}
    entries = sorted(hook.store.entries.many(cues), key=lambda entry: entry.created) if cues else []
    here = [entry for entry in entries if entry.project in hook.visible and is_in_force(entry)]
    return [(entry, f"forbids `{cues[entry.id]}`") for entry in here]


def hold_if_forbidden(hook: HookContext, line: str) -> None:
    picks = forbidding(hook, line)
    if hook.runtime.settings.general.hold == "never":
        hook.tell("command", picks, "Saved notes that forbid this command:")
        return
    held_before = hook.session.notes.get("held", [])
    if all(entry.id in held_before for entry, _ in picks):
        return
    hook.session.notes["held"] = sorted({*held_before, *(entry.id for entry, _ in picks)})
    entries = [entry for entry, _ in picks[:40]]
    lines = wording.lines(entries, _REASON_CHARACTERS)
    for (entry, why), text in zip(picks, lines, strict=False):
        hook.record("hold", entry, why, len(text))
    shown = [text for entry, text in zip(entries, lines, strict=True) if entry.pinned or not hook.session.withheld]
    if shown:
        closing = "Follow this. If it truly does not apply here, send the command again and it will run."
        hook.reply.hold = "\n".join([f"{HOLD_OPENING} It goes against:", *shown, closing])
