"""Telling a session that an entry which it was given has been reworded or has stopped holding, or of a new pin."""

import re

from toldonce.calls.branches import holds_in
from toldonce.calls.hook_context import HookContext, Pick
from toldonce.model import events, times, wording
from toldonce.model.entry import REPOSITORY, WRITTEN_KINDS, Entry, is_lacking
from toldonce.text.display import clip, first_few

_MOST_CHANGES = 2000
_MOST_NAMED = 6
_PINNED_CHARACTERS = 4000
_AT = (events.Started, events.Prompted, events.CommandProposed, events.CommandRan, events.FileTouched)
_OWN_WRITE = r"\btoldonce (?:remember|revise|chain|replace|forget|resolve)\b"


def tell_updates(hook: HookContext, event: events.Event) -> None:
    if not isinstance(event, _AT):
        return
    changed, lacking = _changed_since_last_call(hook), hook.lacking_in(hook.project)
    if changed and isinstance(event, events.CommandRan) and re.search(_OWN_WRITE, event.command):
        _note_own_writes(hook, changed)
    elif (ids := {*changed, *lacking, *hook.notes.withdrawn}) and not _clears_the_context(event):
        _tell(hook, hook.store.entries.many(sorted(hook.store.sessions.seen(hook.session) & ids)), lacking)
    if changed and hook.notes.briefed and not _clears_the_context(event):
        tell_pinned(hook, _newly_pinned(hook, set(changed) - lacking))


def tell_pinned(hook: HookContext, due: list[Entry]) -> None:
    """Give pinned entries as the briefing would have."""
    if pinned := [entry for entry in due if holds_in(entry, hook.session.folder)]:
        lines = wording.fit(pinned, _PINNED_CHARACTERS)
        hook.reply.context.append("\n".join([f"{events.PREFIX} Always:", *(line.text for line in lines)]))
        for entry, line in zip(pinned, lines, strict=True):
            if line.is_shown:
                hook.log_delivery("briefing", Pick(entry, "always"), len(line.text))


def _newly_pinned(hook: HookContext, changed: set[str]) -> list[Entry]:
    """Return the changed, pinned entries that the session neither has nor wrote."""
    pinned = (entry for entry in hook.store.entries.pinned(hook.visible) if entry.id in changed)
    return [entry for entry in pinned if entry.id not in hook.seen and not _is_own_change(hook, entry)]


def _changed_since_last_call(hook: HookContext) -> list[str]:
    before, now = hook.notes.sequence, hook.sequence
    hook.notes.sequence = now
    if before is None or before >= now:
        return []
    return [head.id for head in hook.store.entries.changed_between(before, now, _MOST_CHANGES)]


def _clears_the_context(event: events.Event) -> bool:
    return isinstance(event, events.Started) and event.source in ("compact", "clear")


def _note_own_writes(hook: HookContext, changed: list[str]) -> None:
    """In the agent's shell our command passes for the person, who would otherwise not hear of what it saved."""
    for entry in hook.store.entries.many(changed[:_MOST_NAMED]):
        if entry.kind in WRITTEN_KINDS and entry.status == "active" and entry.project in hook.visible:
            hook.tell_person(f"Saved [{entry.name}]: {clip(entry.text, 80)}")
            hook.log_delivery("write", Pick(entry, "written in this session"), 0)


def _tell(hook: HookContext, entries: list[Entry], lacking: set[str]) -> None:
    notes, reworded, ended = hook.notes, [], []
    for entry in (entry for entry in entries if entry.kind in WRITTEN_KINDS and entry.project in hook.visible):
        then = entry if _is_own_change(hook, entry) else _as_given(hook, entry)
        holds = entry.status == "active" and not is_lacking(entry, lacking)
        if not holds and entry.id not in notes.withdrawn and then.status == "active":
            ended.append(entry)
        elif holds and (entry.id in notes.withdrawn or then.text != entry.text):
            reworded.append(entry)
    notes.withdrawn = sorted({*notes.withdrawn, *(entry.id for entry in ended)} - {entry.id for entry in reworded})
    for entry in list(ended):
        # A file of the repository now stands for it, or words it otherwise on this branch.
        heir = hook.store.repository.named(hook.project, entry.name)
        if heir and heir.id not in lacking and (entry.origin == REPOSITORY or entry.status == "active"):
            ended.remove(entry)
            if heir.text == entry.text:
                hook.log_delivery("write", Pick(heir, "given before in the same words"), 0)
            elif heir not in reworded:
                reworded.append(heir)
    if ended and not hook.session.withheld:
        names = first_few([entry.name for entry in ended], _MOST_NAMED)
        hook.reply.context.append(f"{events.PREFIX} No longer in force here: {names}.")
    hook.seen -= {entry.id for entry in reworded}
    hook.show("update", [Pick(entry, "changed since it was given") for entry in reworded])


def _as_given(hook: HookContext, entry: Entry) -> Entry:
    """Return the entry as the session last saw or wrote it."""
    if any(each.entry == entry.id for each in hook.deliveries):
        return entry
    sessions = hook.store.sessions
    stored = (
        each
        for moments in (None, ["write"])
        for each in sessions.delivered(sessions=[hook.session.key], entry=entry.id, moments=moments)
    )
    return hook.store.entries.as_of(entry, max(each.at for each in stored)) or entry


def _is_own_change(hook: HookContext, entry: Entry) -> bool:
    """Return whether an agent changed it while this one was at work. Our tools' calls do not pass the hooks."""
    idle_from, idle_until = map(times.from_microseconds, (hook.notes.finished, hook.notes.turn_began))
    head = hook.store.entries.history(entry.id)[-1]
    return head.author == "agent" and not head.origin and not idle_from < entry.updated < idle_until
