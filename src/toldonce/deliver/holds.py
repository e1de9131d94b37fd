"""Refusing a command once, when an entry forbids it."""

import json

from toldonce.deliver import wording
from toldonce.deliver.visit import Pick, Visit, is_in_force
from toldonce.model.events import MARK
from toldonce.model.shell import matching_cue, possible_programs, simple_commands
from toldonce.store.database import marks

HOLD_OPENING = f"{MARK} Held once, and not run."
_REASON_CHARACTERS = 6000


def forbidding(visit: Visit, line: str) -> list[Pick]:
    """The entries that forbid one of the line's commands."""
    # Most lines name no forbidden program, and so never load the shell grammar.
    rows = visit.store.db.rows(
        f"""SELECT entry, cue FROM json_each(?) CROSS JOIN forbidden ON program = value
            CROSS JOIN entries e ON e.id = entry WHERE e.project IN ({marks(visit.visible)}) ORDER BY e.number""",
        json.dumps(list(possible_programs(line))),
        *visit.visible,
    )
    cues = {entry: cue for entry, cue in rows if matching_cue([cue], simple_commands(line))}
    entries = visit.store.entries.many(cues) if cues else []
    return [(entry, f"forbids `{cues[entry.id]}`") for entry in entries if is_in_force(entry)]


def hold_if_forbidden(visit: Visit, line: str) -> None:
    picks = forbidding(visit, line)
    if visit.runtime.settings.general.hold == "never":
        visit.tell("command", picks, "Saved notes that forbid this command:")
        return
    held_before = visit.session.notes.get("held", [])
    if all(entry.id in held_before for entry, _ in picks):
        return
    visit.session.notes["held"] = sorted({*held_before, *(entry.id for entry, _ in picks)})
    entries = [entry for entry, _ in picks[:40]]
    lines = wording.lines(entries, _REASON_CHARACTERS)
    for (entry, why), text in zip(picks, lines, strict=False):
        visit.record("hold", entry, why, len(text))
    shown = [text for entry, text in zip(entries, lines, strict=True) if entry.pinned or not visit.session.withheld]
    if shown:
        closing = "Follow this. If it truly does not apply here, send the command again and it will run."
        visit.reply.hold = "\n".join([f"{HOLD_OPENING} It goes against:", *shown, closing])
