"""Learning while a session runs: noting remarks and failures, the correction nudge, and lessons at their moment.

A hook with no daemon only notes the remarks, and so loads little.
"""

import os
from typing import Any

from toldonce.calls.hook_context import HookContext
from toldonce.lessons.pending import learn_pending, note
from toldonce.lessons.remarks import KEPT_CHARACTERS, Remark, digest, states_a_request
from toldonce.model import events
from toldonce.store.redact import redact

NUDGE = (
    "If the user just corrected you and it lasts beyond this task, you owe one call: "
    "remember(kind, name, text, why, when). If not, ignore this."
)
_READ_CHARACTERS = 20_000  # redacted before the cut, which could halve a secret
_NOTES_AT_A_START = 4
_TRANSCRIPT_BYTES = 500_000


def look_ahead(hook: HookContext, event: events.Event) -> None:
    """Called first, so that another core embeds what the detector will need while entries are ranked."""
    if isinstance(event, events.Prompted) and event.by_human and hook.runtime.mode == "daemon":
        from toldonce.lessons.corrections import opening_of, trained

        embedder, opening = hook.runtime.index.embedder, opening_of(event.text[:KEPT_CHARACTERS])
        if embedder and embedder.name == trained()["embedder"] and opening != event.text:
            embedder.prepare(opening)


def on_event(hook: HookContext, event: events.Event) -> None:
    """Called for every event, after written entries were delivered."""
    state: dict[str, Any] = hook.session.notes.setdefault("learning", {})
    is_subagent = bool(hook.call.session.agent)
    _note_reaction(hook, event, state)
    match event:
        case events.Prompted(text, by_human=True) if not is_subagent:
            _at_remark(hook, text, state)
        case events.HandingBack(text) if text.strip() and not is_subagent:
            said = redact(text.rstrip()[-_READ_CHARACTERS:])[-KEPT_CHARACTERS:]
            state.update(agent=said, agent_at=hook.session.active)
        case events.Interrupted():
            state["interrupted"] = True
        case events.CommandRan() if hook.runtime.mode != "fallback":
            _at_outcome(hook, event, state)
    if isinstance(event, events.CommandProposed | events.FileTouched):
        state["at_work"] = True
    elif isinstance(event, events.HandingBack):
        state.update(at_work=False, hands_back=True)
    if not isinstance(event, events.Started) or event.source in ("resume", "compact"):
        state["under_way"] = True
    if hook.runtime.mode == "fallback":
        return
    if not state.get("caught_up") and not hook.dry:
        # The session before may have ended a moment ago, ahead of its job.
        state["caught_up"] = True
        if learn_pending(hook.runtime, urgent=_NOTES_AT_A_START) and not hook.project:
            hook.project = hook.store.projects.find(hook.call.session.folder)
    from toldonce.lessons.delivery import remind

    remind(hook, event)
    if isinstance(event, events.HandingBack) and "agent" in state:
        _prepare_for_answer(hook, state["agent"])


def _at_remark(hook: HookContext, text: str, state: dict[str, Any]) -> None:
    remark = Remark(
        text=redact(text.strip()[:_READ_CHARACTERS])[:KEPT_CHARACTERS],
        at=hook.session.active,
        agent=state.pop("agent", ""),
        agent_at=state.pop("agent_at", ""),
        request=state.get("request", ""),
        opening=not (state.get("under_way") or _has_spoken(hook.call.session.transcript)),
        # Some clients report no interruption, and it shows only as work that was never handed back.
        interrupts=state.pop("interrupted", False) or (state.get("at_work", False) and "hands_back" in state),
    )
    state.pop("at_work", None)
    if not (remark.agent or hook.call.session.tools):
        return  # a caller that shows us only one side, as the proxy does, records the conversation itself
    if states_a_request(remark.text):
        state["request"] = remark.text[:240]
    if hook.runtime.mode == "fallback":
        note(hook, "remark", remark, urgent=not remark.opening)
        return
    from toldonce.lessons.corrections import judge

    is_probable = judge(remark, hook.runtime.index.embedder, whole=text).probable
    note(hook, "remark", remark, urgent=is_probable)
    if is_probable:
        hook.nudge("correction", NUDGE, most=2)


def _has_spoken(transcript: str | None) -> bool:
    """Whether the agent has, in a session that was under way before any hook of ours ran."""
    if not (transcript and os.path.isfile(transcript)):
        return False
    with open(transcript, "rb") as file:
        return b'"assistant"' in file.read(_TRANSCRIPT_BYTES)


def _at_outcome(hook: HookContext, event: events.CommandRan, state: dict[str, Any]) -> None:
    if not (event.failed or state.get("failing")):
        return
    from toldonce.lessons.failures import Watch, failure_of

    watch = Watch(state.setdefault("failing", []))
    if event.failed:
        failures = [failure_of(event.command, event.output, hook.session.active)]
        watch.failed(failures[0])
    else:
        failures = watch.passed(event.command)
    for failure in failures:
        note(hook, "failure", failure, urgent=failure.can_teach)


def _prepare_for_answer(hook: HookContext, message: str) -> None:
    """Nobody waits now, and the embedder keeps the vector for the user's next prompt."""
    from toldonce.lessons.corrections import agent_vector, trained

    embedder = hook.runtime.index.embedder
    if embedder and embedder.name == trained()["embedder"]:
        agent_vector(message, embedder)


def _note_reaction(hook: HookContext, event: events.Event, state: dict[str, Any]) -> None:
    """For `measure`: a held command that is sent again, and work that goes on after a hand-back."""
    moment = None
    match event:
        case events.CommandProposed(command) if hook.reply.hold:
            state["held"] = digest(command)
        case events.CommandProposed(command) if "held" in state and state["held"] == digest(command):
            del state["held"]
            moment = "hold"
        case events.CommandProposed() | events.FileTouched() if state.pop("stopped", False):
            moment = "hand_back" if hook.session.notes.get("sent_back") else None
        case events.HandingBack():
            state["stopped"] = True
        case events.Prompted():
            state.pop("stopped", None)
    if moment and not hook.dry:
        sql = "INSERT OR IGNORE INTO reactions VALUES (?, ?, ?)"
        hook.store.sessions.db.run(sql, hook.session.key, hook.session.active, moment)
