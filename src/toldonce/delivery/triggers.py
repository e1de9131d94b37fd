"""Keeping with each delivery the prompt, file or command that brought it, as far as `calls.exposure` allows."""

import os
from dataclasses import replace

from toldonce.calls.exposure import is_clean, may_name
from toldonce.calls.hook_context import HookContext
from toldonce.calls.whereabouts import place_of_action, place_of_words
from toldonce.delivery.moments import locate
from toldonce.model import events
from toldonce.model.not_here import TEXT_CHARACTERS
from toldonce.model.session import Trigger
from toldonce.store.redact import redact
from toldonce.text.display import clip, encodable
from toldonce.text.pasted import LEFT_OUT, own_words

_READ_CHARACTERS = 20_000


def note_trigger(hook: HookContext, event: events.Event) -> None:
    """Say what the event's deliveries are for, in its raw words. Most events bring none, so `screen` comes later."""
    hook.trigger = _trigger_of(event)


def screen(hook: HookContext) -> None:
    """Leave of each trigger what may be stored. Call it after the handlers, and before the commit."""
    screened = {each.trigger: _screened(hook, each.trigger) for each in hook.deliveries if each.trigger}
    hook.deliveries = [replace(each, trigger=each.trigger and screened[each.trigger]) for each in hook.deliveries]


def as_compared(text: str) -> str:
    """Return a prompt or a message as it is kept and compared: redacted, short, and without what was pasted into it."""
    masked = redact(text[:_READ_CHARACTERS])
    own = own_words(masked)
    return clip(own if own.replace(LEFT_OUT, "").strip() else masked, TEXT_CHARACTERS)


def _trigger_of(event: events.Event) -> Trigger | None:
    match event:
        case events.Prompted(text, by_human):
            return Trigger("prompt", text if by_human else event.from_teammate or text)
        case events.FileTouched(path):
            return Trigger("file", path)
        case events.CommandProposed(command) | events.CommandRan(command):
            return Trigger("command", command)
        case events.ToolProposed(name):
            return Trigger("tool", name)
        case events.HandingBack(text):
            return Trigger("message", text[-_READ_CHARACTERS:])
    return None


def _screened(hook: HookContext, trigger: Trigger) -> Trigger:
    kind, text, folder = trigger.kind, "", place_of_words(hook)
    if kind == "prompt":
        is_persons = not hook.is_subagent and any(getattr(event, "by_human", False) for event in hook.call.events)
        text = as_compared(trigger.text) if is_persons or is_clean(hook) else ""
    elif kind == "file":
        project, path = locate(hook, trigger.text)
        given = os.path.expanduser(encodable(trigger.text).replace("\0", ""))
        whole = os.path.join(hook.session.folder, given)
        folder = place_of_action(hook, os.path.dirname(whole))
        is_open = not hook.store.is_paused(project) and may_name(hook, whole, is_file=True)
        text = redact(path)[:TEXT_CHARACTERS] if is_open and not _is_cut_from_a_secret(hook, path) else ""
    elif is_clean(hook):
        masked = redact(trigger.text[:_READ_CHARACTERS])
        if kind == "message":
            text = as_compared(masked[-TEXT_CHARACTERS:])
        else:  # line breaks part commands, so they stay
            text, folder = masked.strip()[:TEXT_CHARACTERS], place_of_action(hook)
    return Trigger(kind, encodable(text if kind == "command" else clip(text, TEXT_CHARACTERS)), encodable(folder))


def _is_cut_from_a_secret(hook: HookContext, path: str) -> bool:
    """Return whether the path was read out of a part of a shell line that is masked."""
    called = (event for event in hook.call.events if isinstance(event, events.CommandProposed | events.CommandRan))
    lines = [(line, redact(line)) for line in (event.command[:_READ_CHARACTERS] for event in called)]
    return any(part in line and part not in masked for line, masked in lines for part in path.split("/"))
