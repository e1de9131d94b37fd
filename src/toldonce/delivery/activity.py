"""Noting what a session does, and queueing the background work that it calls for."""

import re

from toldonce.calls.exposure import is_clean
from toldonce.calls.hook_context import HookContext
from toldonce.delivery.moments import locate
from toldonce.model import events
from toldonce.store.checkout import find_checkout
from toldonce.store.redact import redact
from toldonce.text.display import clip
from toldonce.text.pasted import own_words
from toldonce.text.sentences import sentences

IDLE_SECONDS = 30 * 60
_GROUNDING_DELAY_SECONDS = 20
_MOVES_HEAD = re.compile(r"\bgit (?:commit|merge|pull|rebase|revert)\b")
_SUMMARY_CHARACTERS = 60_000
_DEFINITION = re.compile(r"\b(?:def|class|function|func|fn|interface|struct|enum|trait|type)[ \t]+([A-Za-z_]\w{2,60})")


def record(hook: HookContext, event: events.Event) -> None:
    """Note the event in the session's activity. At a pause in the work, queue its episode and its transcript."""
    notes = hook.notes
    notes.is_clean = is_clean(hook) and not _touches_paused_project(hook, event)
    if not notes.is_clean:
        notes.trail.terms = []
    if not hook.call.session.tools:
        return
    match event:
        case events.Prompted(text, by_human=True) if not hook.is_subagent:
            kind, words = ("script", text) if hook.call.session.is_scripted else ("prompt", own_words(text[:20_000]))
            _note(hook, kind, text=_short(words, 240), branch=_branch(hook))
        case events.Answered():
            _note(hook, "answered")
        case events.FileTouched(path, True, text, added, removed, done=True):
            project, relative = locate(hook, path)
            if not (project and project.paused):
                symbols = _DEFINITION.findall(text[:20_000])[:10] if notes.is_clean else []
                _note(hook, "edit", path=relative, added=added, removed=removed, symbols=symbols, branch=_branch(hook))
        case events.CommandRan(command, failed=True) if notes.is_clean:
            _note(hook, "failed", command=_short(command, 160))
        case events.HandingBack(text, through_tool) if not hook.is_subagent:
            if notes.is_clean:
                _note(hook, "reply", text=_short(text, 600))
                if question := _closing_question(text):
                    _note(hook, "question", text=question, through_tool=through_tool)
            _close_episode(hook, after=IDLE_SECONDS)
        case events.Compacted(summary):
            kept = (
                redact(summary[: _SUMMARY_CHARACTERS * 2])[:_SUMMARY_CHARACTERS] if summary and notes.is_clean else None
            )
            _note(hook, "compacted", summary=kept)
            _close_episode(hook)
        case events.Started("compact"):
            # The summary may follow in an event of its own.
            _note(hook, "compacted", summary=None)
            _close_episode(hook, after=5)
        case events.Ended():
            _note(hook, "ended")
            _close_episode(hook)


def queue_grounding(hook: HookContext, event: events.Event) -> None:
    """Queue a check of the entries against the repository, which a pull or a commit may have outdated."""
    starts = isinstance(event, events.Started) and event.source == "startup"
    moves = isinstance(event, events.CommandRan) and _MOVES_HEAD.search(event.command[:2000])
    if hook.project and (starts or moves):
        hook.queue_job("ground", {}, delay=_GROUNDING_DELAY_SECONDS)


def _touches_paused_project(hook: HookContext, event: events.Event) -> bool:
    project = locate(hook, event.path)[0] if isinstance(event, events.FileTouched) else None
    return bool(project and project.paused)


def _note(hook: HookContext, kind: str, **detail: object) -> None:
    hook.activity.append((kind, detail))


def _closing_question(message: str) -> str | None:
    last = "".join(sentences(redact(message[-4000:])[-600:])[-1:]).rstrip(")*_\"'” ")
    return clip(last, 200) if last.endswith(("?", "？")) and 8 < len(last) <= 300 else None


def _short(text: str, characters: int) -> str:
    return clip(redact(text[:20_000]), characters)


def _branch(hook: HookContext) -> str | None:
    checkout = find_checkout(hook.call.session.folder)
    return checkout.branch if checkout else None


def _close_episode(hook: HookContext, after: float = 0) -> None:
    if not hook.is_subagent:
        hook.queue_job("close_session", {"session": hook.session.key}, delay=after)
        if hook.session.transcript:
            hook.queue_job("ingest_transcript", {"path": hook.session.transcript}, delay=after)
