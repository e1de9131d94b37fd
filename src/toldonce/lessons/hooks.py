"""Following a session for what can be learned from it: the user's remarks.

A hook with no daemon runs this too, so it imports little. What needs more is in `detection`.
"""

import os
from collections.abc import Callable
from typing import Literal

from toldonce.calls.exposure import is_clean
from toldonce.calls.hook_context import HookContext
from toldonce.lessons import pending
from toldonce.lessons.remarks import KEPT_CHARACTERS, Remark, states_a_request
from toldonce.lessons.sections import rendered_lessons, section_files
from toldonce.model import events
from toldonce.store.redact import redact

Heard = Literal["correction", "notable", "other"]  # notable: it may correct, state a rule, or take one back
# Given the remark and the whole prompt that it was cut from.
Detector = Callable[[HookContext, Remark, str], Heard]

NUDGE = (
    "If the user just corrected you and it lasts beyond this task, you owe one call: "
    "remember(kind, name, text, why, when). If not, ignore this."
)
_MOST_NUDGES = 2
_READ_CHARACTERS = 20_000  # redacted before the cut, which could halve a secret
_TRANSCRIPT_BYTES = 500_000


def observe(hook: HookContext, event: events.Event, detect: Detector | None = None) -> None:
    """Keep each remark for learning. With a detector, also ask the agent to save what seems to be a correction."""
    notes = hook.notes.learning
    match event:
        case events.Prompted(text, by_human=True) if not (hook.is_subagent or hook.call.session.is_scripted):
            _note_remark(hook, text, detect)
        case events.HandingBack(text):
            notes.at_work, notes.hands_back = False, True
            if text.strip() and not hook.is_subagent and is_clean(hook):
                notes.agent = redact(text.rstrip()[-_READ_CHARACTERS:])[-KEPT_CHARACTERS:]
                notes.agent_at = hook.session.active
        case events.Interrupted():
            notes.interrupted = True
        case events.CommandProposed() | events.FileTouched():
            notes.at_work = True
    if not isinstance(event, events.Started) or event.source in ("resume", "compact"):
        notes.under_way = True


def leave_to_files(hook: HookContext, event: events.Event) -> None:
    """Keep out of the briefing the lessons in a file that the client loads, and those whose page was deleted."""
    if (not hook.notes.briefed or isinstance(event, events.Started)) and (shown := rendered_lessons(hook.store)):
        loaded = {*hook.notes.loaded.files, *hook.notes.loaded.expected_files}
        own = {file.path for file in section_files(hook.store) if redact(str(file.path)) in loaded}
        hook.unbriefed = {each.lesson for each in shown if each.section in own or each.page_was_deleted()}


def _note_remark(hook: HookContext, text: str, detect: Detector | None) -> None:
    notes = hook.notes.learning
    remark = Remark.typed(
        redact(text.strip()[:_READ_CHARACTERS]),
        at=hook.session.active,
        agent=notes.agent,
        agent_at=notes.agent_at,
        request=notes.request,
        opening=not (notes.under_way or _agent_has_replied(hook.call.session.transcript)),
        # Some clients report no interruption, and it shows only as work that was never handed back.
        interrupts=notes.interrupted or (notes.at_work and notes.hands_back),
    )
    notes.agent, notes.agent_at, notes.interrupted, notes.at_work = "", "", False, False
    if not (remark.agent or hook.call.session.tools):
        return  # a caller that shows us only one side, as the proxy does, records the conversation itself
    if states_a_request(remark.text):
        notes.request = remark.own_words[:240]
    heard = detect(hook, remark, text) if detect else None
    pending.add_remark(hook, remark, urgent=heard != "other" if heard else not remark.opening)
    if heard == "correction" and not hook.heads_for_dead_end:
        hook.nudge("correction", NUDGE, most=_MOST_NUDGES)


def _agent_has_replied(transcript: str | None) -> bool:
    """Return whether the transcript holds a reply, as when the session began before any hook of ours ran."""
    if not (transcript and os.path.isfile(transcript)):
        return False
    with open(transcript, "rb") as file:
        return b'"assistant"' in (head := file.read(_TRANSCRIPT_BYTES)) or b'"assistant.message"' in head
