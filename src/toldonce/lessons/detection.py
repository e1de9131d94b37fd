"""Detecting corrections and failures while a session runs. A hook with no daemon leaves this out."""

from contextlib import suppress
from typing import TYPE_CHECKING

from toldonce.calls.exposure import is_clean
from toldonce.calls.hook_context import HookContext
from toldonce.lessons import corrections, pending
from toldonce.lessons.failures import failure_of
from toldonce.lessons.hooks import Heard
from toldonce.lessons.remarks import KEPT_CHARACTERS, Remark
from toldonce.lessons.remedies import FixWatcher
from toldonce.lessons.wording.retractions import split_retractions
from toldonce.lessons.wording.statements import statements
from toldonce.model import events
from toldonce.store.sqlite.database import Locked

if TYPE_CHECKING:
    from toldonce.search.embedder import Embedder


def detect(hook: HookContext, remark: Remark, prompt: str) -> Heard:
    verdict = corrections.NO_CORRECTION
    if corrections.can_teach(remark):
        verdict = corrections.judge(remark, hook.runtime.index.embedder, whole=prompt)
    states_a_rule = any(statements(remark.own_words))
    if corrections.is_worth_asking(verdict, states_a_rule=states_a_rule):
        return "correction"
    return "notable" if verdict.probable or states_a_rule or split_retractions(remark.own_words)[0] else "other"


def watch_failures(hook: HookContext, event: events.Event) -> None:
    """Keep each failed command for learning, and keep it again with its fix once another command settles it."""
    if isinstance(event, events.FileTouched) and event.edits:
        FixWatcher(hook.notes.learning.failing).edited()
    if not isinstance(event, events.CommandRan) or not is_clean(hook):
        return
    watch = FixWatcher(hook.notes.learning.failing)
    if event.failed:
        failures = [failure_of(event.command, event.output, hook.session.active)]
        watch.failed(failures[0])
    else:
        failures = watch.passed(event.command)
    for failure in failures:
        pending.add_failure(hook, failure)


def catch_up_on_learning(hook: HookContext, event: events.Event) -> None:
    """Once a session, do some of the queued learning early: the session before may have ended a moment ago."""
    if hook.notes.learning.caught_up:
        return
    hook.notes.learning.caught_up = True
    with suppress(Locked):
        if pending.learn_pending(hook.runtime, in_a_hook=True) and not hook.project:
            hook.project = hook.store.projects.find(hook.call.session.folder)


def embed_ahead(hook: HookContext, event: events.Event) -> None:
    """Start embedding, on another core, a prompt and its opening, which ranking and `detect` will need."""
    if not (isinstance(event, events.Prompted) and event.by_human and hook.runtime.mode == "daemon"):
        return
    if embedder := _trained_embedder(hook):
        embedder.prepare(event.text, corrections.opening_of(event.text[:KEPT_CHARACTERS]))


def embed_agent_message(hook: HookContext, event: events.Event) -> None:
    """Embed the agent's message while the user reads it, so that the next prompt finds the vector cached."""
    if isinstance(event, events.HandingBack) and hook.notes.learning.agent and (embedder := _trained_embedder(hook)):
        embedder.prepare(corrections.ending_of(hook.notes.learning.agent))


def _trained_embedder(hook: HookContext) -> "Embedder | None":
    """Return the embedder if it is the one that the detector was trained with."""
    embedder = hook.runtime.index.embedder
    return embedder if embedder and embedder.name == corrections.trained()["embedder"] else None
