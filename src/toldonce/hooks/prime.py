"""Trying a moment by hand."""

import os
from dataclasses import dataclass
from typing import Annotated

from toldonce.calls.caller import Caller
from toldonce.calls.hook_context import HookContext
from toldonce.errors import BadInput
from toldonce.hooks.pipeline import run_handlers
from toldonce.model import events
from toldonce.model.entry import Entry, is_in_force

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
        for each in self.explanation:
            score = "" if each.score is None else f", score {each.score:.2f}"
            lines.append(f"{'shown    ' if each.shown else 'not shown'} {each.name} ({each.moment}{score}): {each.why}")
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
    moments += [events.FileTouched(file, edits=True)] if file else []
    moments += [events.CommandProposed(command)] if command else []
    if not moments:
        raise BadInput("prime needs a prompt, --file or --command.")
    if caller.store.is_paused(caller.project):
        return Primed("Nothing would be delivered: memory is paused. Run `toldonce resume`.", False, [], [])
    folder = (caller.project.root if caller.project and caller.project_name else caller.folder) or os.sep
    call = events.HookCall(session=events.Session(client="prime", id="", folder=folder), events=moments)
    hook = HookContext(caller.runtime, call, dry=True, project=caller.project)
    hook.session.notes["briefed"] = True
    pinned = caller.store.entries.pinned(hook.visible)
    hook.seen = {entry.id for entry in pinned}
    run_handlers(hook)
    shown = caller.store.entries.many(each.entry for each in hook.deliveries if each.entry)
    said = "\n\n".join(filter(None, [hook.reply.hold, hook.reply.text]))
    return Primed(said, bool(hook.reply.hold), shown, _explanation(hook) if explain else [])


def _explanation(hook: HookContext) -> list[Explanation]:
    from toldonce.delivery.ranking import judge

    shown = {each.entry: each for each in hook.deliveries if each.entry}
    verdicts = {key: Explanation(each.name, each.moment, True, None, each.why) for key, each in shown.items()}
    for situation in hook.situations:
        judged = {each.entry: each for each in judge(hook.runtime, situation, set(), explain=True)[:_NEAR_MISSES]}
        for entry in hook.store.entries.many(judged):
            _, score, speaks, why = judged[entry.id]
            if entry.id in shown:
                if shown[entry.id].moment == situation.moment:
                    verdicts[entry.id] = Explanation(entry.name, situation.moment, True, score, why)
            elif (entry.remind_from or "") <= hook.session.active:
                verdicts[entry.id] = Explanation(
                    entry.name, situation.moment, False, score, f"{_obstacle(entry, speaks)}; {why}"
                )
    return sorted(verdicts.values(), key=lambda each: (not each.shown, -(each.score or 0)))


def _obstacle(entry: Entry, speaks: bool) -> str:
    if entry.pinned:
        return "pinned, so the briefing has it"
    if not is_in_force(entry):
        return f"it is {entry.progress or entry.status}"
    return "better entries took the room" if speaks else "under the bar"
