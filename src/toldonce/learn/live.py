"""Learning while a session runs: noting remarks and failures, the correction nudge, and lessons at their moment.

A hook with no daemon only notes the remarks, and so loads little.
"""

import os
from typing import Any

from toldonce.deliver.visit import Visit
from toldonce.learn.noted import learn_noted, note
from toldonce.learn.remarks import KEPT_CHARACTERS, Remark, digest, states_a_request
from toldonce.model import events
from toldonce.store.redact import redact

NUDGE = (
    "If the user just corrected you and it lasts beyond this task, you owe one call: "
    "remember(kind, name, text, why, when). If not, ignore this."
)
_READ_CHARACTERS = 20_000  # redacted before the cut, which could halve a secret
_NOTES_AT_A_START = 4
_TRANSCRIPT_BYTES = 500_000


def look_ahead(visit: Visit, event: events.Event) -> None:
    """Called first, so that another core embeds what the detector will need while entries are ranked."""
    if isinstance(event, events.Prompted) and event.by_human and visit.runtime.resident:
        from toldonce.learn.corrections import opening_of, trained

        embedder, opening = visit.runtime.index.embedder, opening_of(event.text[:KEPT_CHARACTERS])
        if embedder and embedder.name == trained()["embedder"] and opening != event.text:
            embedder.prepare(opening)


def on_event(visit: Visit, event: events.Event) -> None:
    """Called for every event, after written entries were delivered."""
    state: dict[str, Any] = visit.session.notes.setdefault("learning", {})
    is_subagent = bool(visit.call.session.agent)
    _note_reaction(visit, event, state)
    match event:
        case events.Prompted(text, by_human=True) if not is_subagent:
            _at_remark(visit, text, state)
        case events.HandingBack(text) if text.strip() and not is_subagent:
            said = redact(text.rstrip()[-_READ_CHARACTERS:])[-KEPT_CHARACTERS:]
            state.update(agent=said, agent_at=visit.session.active)
        case events.Interrupted():
            state["interrupted"] = True
        case events.CommandRan() if not visit.runtime.hurried:
            _at_outcome(visit, event, state)
    if isinstance(event, events.CommandProposed | events.FileTouched):
        state["at_work"] = True
    elif isinstance(event, events.HandingBack):
        state.update(at_work=False, hands_back=True)
    if not isinstance(event, events.Started) or event.source in ("resume", "compact"):
        state["under_way"] = True
    if visit.runtime.hurried:
        return
    if not state.get("caught_up") and not visit.dry:
        # The session before may have ended a moment ago, ahead of its job.
        state["caught_up"] = True
        if learn_noted(visit.runtime, urgent=_NOTES_AT_A_START) and not visit.project:
            visit.project = visit.store.projects.find(visit.call.session.folder)
    from toldonce.learn.reminding import remind

    remind(visit, event)
    if isinstance(event, events.HandingBack) and "agent" in state:
        _prepare_for_answer(visit, state["agent"])


def _at_remark(visit: Visit, text: str, state: dict[str, Any]) -> None:
    remark = Remark(
        text=redact(text.strip()[:_READ_CHARACTERS])[:KEPT_CHARACTERS],
        at=visit.session.active,
        agent=state.pop("agent", ""),
        agent_at=state.pop("agent_at", ""),
        request=state.get("request", ""),
        opening=not (state.get("under_way") or _has_spoken(visit.call.session.transcript)),
        # Some clients report no interruption, and it shows only as work that was never handed back.
        interrupts=state.pop("interrupted", False) or (state.get("at_work", False) and "hands_back" in state),
    )
    state.pop("at_work", None)
    if not (remark.agent or visit.call.session.tools):
        return  # a caller that shows us only one side, as the proxy does, records the conversation itself
    if states_a_request(remark.text):
        state["request"] = remark.text[:240]
    if visit.runtime.hurried:
        note(visit, "remark", remark, urgent=not remark.opening)
        return
    from toldonce.learn.corrections import judge

    is_probable = judge(remark, visit.runtime.index.embedder, whole=text).probable
    note(visit, "remark", remark, urgent=is_probable)
    if is_probable:
        visit.nudge("correction", NUDGE, most=2)


def _has_spoken(transcript: str | None) -> bool:
    """Whether the agent has, in a session that was under way before any hook of ours ran."""
    if not (transcript and os.path.isfile(transcript)):
        return False
    with open(transcript, "rb") as file:
        return b'"assistant"' in file.read(_TRANSCRIPT_BYTES)


def _at_outcome(visit: Visit, event: events.CommandRan, state: dict[str, Any]) -> None:
    if not (event.failed or state.get("failing")):
        return
    from toldonce.learn.failures import Watch, failure_of

    watch = Watch(state.setdefault("failing", []))
    if event.failed:
        failures = [failure_of(event.command, event.output, visit.session.active)]
        watch.failed(failures[0])
    else:
        failures = watch.passed(event.command)
    for failure in failures:
        note(visit, "failure", failure, urgent=failure.can_teach)


def _prepare_for_answer(visit: Visit, message: str) -> None:
    """Nobody waits now, and the embedder keeps the vector for the user's next prompt."""
    from toldonce.learn.corrections import agent_vector, trained

    embedder = visit.runtime.index.embedder
    if embedder and embedder.name == trained()["embedder"]:
        agent_vector(message, embedder)


def _note_reaction(visit: Visit, event: events.Event, state: dict[str, Any]) -> None:
    """For `measure`: a held command that is sent again, and work that goes on after a hand-back."""
    moment = None
    match event:
        case events.CommandProposed(command) if visit.reply.hold:
            state["held"] = digest(command)
        case events.CommandProposed(command) if "held" in state and state["held"] == digest(command):
            del state["held"]
            moment = "hold"
        case events.CommandProposed() | events.FileTouched() if state.pop("stopped", False):
            moment = "hand_back" if visit.session.notes.get("sent_back") else None
        case events.HandingBack():
            state["stopped"] = True
        case events.Prompted():
            state.pop("stopped", None)
    if moment and not visit.dry:
        sql = "INSERT OR IGNORE INTO reactions VALUES (?, ?, ?)"
        visit.store.sessions.db.run(sql, visit.session.key, visit.session.active, moment)
