"""Noting what a session does, and queueing the background work that it calls for."""

import re

from toldonce.deliver.moments import locate
from toldonce.deliver.visit import Visit
from toldonce.model import events
from toldonce.model.text import clip
from toldonce.store.checkout import find_checkout
from toldonce.store.redact import redact

IDLE_SECONDS = 30 * 60
_GROUNDING_DELAY_SECONDS = 20
_MOVES_HEAD = re.compile(r"\bgit (?:commit|merge|pull|rebase|revert)\b")
_SUMMARY_CHARACTERS = 60_000
_DEFINITION = re.compile(r"\b(?:def|class|function|func|fn|interface|struct|enum|trait|type)[ \t]+([A-Za-z_]\w{2,60})")
_LAST_QUESTION = re.compile(r"(?:^|[.!?]\s|\n)([^.!?\n]{8,300}\?)\W{0,4}$")


def on_event(visit: Visit, event: events.Event) -> None:
    if visit.dry or not visit.call.session.tools:
        return
    match event:
        case events.Prompted(text, by_human=True) if not visit.call.session.agent:
            _note(visit, "prompt", text=_short(text, 240), branch=_branch(visit))
        case events.FileTouched(path, True, text, added, removed, done=True):
            project, relative = locate(visit, path)
            if not (project and project.paused):
                symbols = _DEFINITION.findall(text[:20_000])[:10]
                _note(
                    visit, "edit", path=relative, added=added, removed=removed, symbols=symbols, branch=_branch(visit)
                )
        case events.CommandRan(command, failed=True):
            _note(visit, "failed", command=_short(command, 160))
        case events.HandingBack(text) if not visit.call.session.agent:
            _note(visit, "reply", text=_short(text, 600))
            if question := _LAST_QUESTION.search(redact(text[-4000:])[-600:]):
                _note(visit, "question", text=clip(question[1], 200))
            _close_episode(visit, after=IDLE_SECONDS)
        case events.Compacted(summary):
            _note(
                visit, "compacted", summary=summary and redact(summary[: _SUMMARY_CHARACTERS * 2])[:_SUMMARY_CHARACTERS]
            )
            _close_episode(visit)
        case events.Started("compact"):
            # The summary may follow in an event of its own.
            _note(visit, "compacted", summary=None)
            _close_episode(visit, after=5)
        case events.Ended():
            _note(visit, "ended")
            _close_episode(visit)


def ask_for_grounding(visit: Visit, event: events.Event) -> None:
    """A pull or a commit may have outdated an entry. Git runs in the background, never here."""
    starts = isinstance(event, events.Started) and event.source == "startup"
    moves = isinstance(event, events.CommandRan) and _MOVES_HEAD.search(event.command[:2000])
    if visit.project and (starts or moves):
        visit.later("ground", {}, delay=_GROUNDING_DELAY_SECONDS)


def _note(visit: Visit, kind: str, **detail: object) -> None:
    visit.activity.append((kind, detail))


def _short(text: str, characters: int) -> str:
    return clip(redact(text[:20_000]), characters)


def _branch(visit: Visit) -> str | None:
    checkout = find_checkout(visit.call.session.folder)
    return checkout.branch if checkout else None


def _close_episode(visit: Visit, after: float = 0) -> None:
    if not visit.call.session.agent:
        visit.later("close_session", {"session": visit.session.key}, delay=after)
        if visit.session.transcript:
            visit.later("ingest_transcript", {"path": visit.session.transcript}, delay=after)
