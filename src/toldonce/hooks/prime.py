"""Trying a moment by hand: the handlers run, and nothing is committed."""

import os
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Annotated

from toldonce.calls.branches import holds_in
from toldonce.calls.caller import Caller
from toldonce.calls.hook_context import HookContext
from toldonce.calls.rehearsal import folder_of, rehearsal
from toldonce.errors import BadInput
from toldonce.hooks.pipeline import run_handlers
from toldonce.model import events
from toldonce.model.entry import Entry, has_expired, is_in_force

_NEAR_MISSES = 12


@dataclass(frozen=True)
class Explanation:
    name: str
    moment: str
    shown: bool
    score: float | None
    why: str


@dataclass(frozen=True)
class Primed:
    text: str  # exactly what the agent would be told
    held: bool
    entries: list[Entry]
    explanation: list[Explanation]

    def render(self) -> str:
        lines = [self.text or "Nothing would be delivered."]
        if self.explanation:
            lines.append("")
        for item in self.explanation:
            score = "" if item.score is None else f", score {item.score:.2f}"
            lines.append(f"{'shown    ' if item.shown else 'not shown'} {item.name} ({item.moment}{score}): {item.why}")
        return "\n".join(lines)


def prime(
    caller: Caller,
    text: Annotated[str, "a prompt"] = "",
    file: Annotated[str | None, "a file that the agent then edits"] = None,
    command: Annotated[str | None, "a command that the agent then runs"] = None,
    explain: Annotated[bool, "say why each entry was or was not shown"] = False,
) -> Primed:
    """What a new session would be told at this prompt, file or command, after its briefing. It records nothing."""
    moments: list[events.Event] = []
    moments += [events.Prompted(text)] if text.strip() else []
    if file:
        is_new = not os.path.lexists(os.path.join(folder_of(caller), os.path.expanduser(file)))
        moments.append(events.FileTouched(file, edits=True, is_new=is_new))
    moments += [events.CommandProposed(command)] if command else []
    if not moments:
        raise BadInput("prime needs a prompt, --file or --command.")
    if caller.store.is_paused(caller.project):
        return Primed("Nothing would be delivered: memory is paused. Run `toldonce resume`.", False, [], [])
    hook = rehearsal(caller, moments)
    hook.seen = {entry.id for entry in caller.store.entries.pinned(hook.visible)}
    hook.explanations = [] if explain else None
    run_handlers(hook)
    shown = caller.store.entries.many(item.entry for item in hook.deliveries if item.entry)
    told = "\n\n".join(filter(None, [hook.reply.hold, hook.reply.text]))
    return Primed(told, bool(hook.reply.hold), shown, _explanation(hook) if explain else [])


def _explanation(hook: HookContext) -> list[Explanation]:
    """Return why each entry was shown, and why each near miss was not."""
    shown = {delivery.entry: delivery for delivery in hook.deliveries if delivery.entry}
    found = {key: Explanation(item.name, item.moment, True, None, item.why) for key, item in shown.items()}
    for moment, group in groupby(hook.explanations or (), key=lambda pair: pair[0]):
        ranked = {entry.id: entry for _, entry in islice(group, _NEAR_MISSES)}
        for entry in hook.store.entries.many(ranked):
            _, score, above_threshold, why, *_ = ranked[entry.id]
            if entry.id in shown:
                if shown[entry.id].moment == moment:
                    found[entry.id] = Explanation(entry.name, moment, True, score, why)
            elif (entry.remind_from or "") <= hook.session.active:
                is_excepted = entry.id in (*hook.notes.not_this_turn, *hook.unwanted)
                obstacle = "“not here”" if is_excepted else _obstacle(entry, above_threshold, hook.session.folder)
                reason = f"{obstacle}; {why}"
                found[entry.id] = Explanation(entry.name, moment, False, score, reason)
    return sorted(found.values(), key=lambda item: (not item.shown, -(item.score or 0)))


def _obstacle(entry: Entry, above_threshold: bool, folder: str) -> str:
    if has_expired(entry):
        return f"it ended on {entry.until}"
    if is_in_force(entry) and not holds_in(entry, folder):
        return "it is for other branches"
    if entry.pinned:
        return "pinned, so the briefing has it"
    if not is_in_force(entry):
        return f"it is {entry.progress or entry.status}"
    return "better entries took the room" if above_threshold else "under the bar"
