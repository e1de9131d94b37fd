"""A hook call from top to bottom: a client's payload in, its reply out. Whatever goes wrong, the agent carries on."""

import json
import os
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from toldonce.backup import automatic
from toldonce.calls import lost_folders, whereabouts
from toldonce.calls.hook_context import HookContext
from toldonce.clients.callers import caller_of
from toldonce.clients.registry import dialect_for
from toldonce.delivery import activity, episodes, moments, resuming, triggers
from toldonce.delivery.updates import tell_updates
from toldonce.errors import ToldonceError
from toldonce.exchange.following.hook import follow_files
from toldonce.faults import log_fault
from toldonce.holds.hook import keep_rules
from toldonce.hooks import troubles
from toldonce.hooks.commit import SessionWriter
from toldonce.hooks.loaded import follow_loaded
from toldonce.hooks.printed import count_printed
from toldonce.hooks.slash_commands import answer_command
from toldonce.lessons import hooks as learning
from toldonce.lessons.maintenance.first_use import upgrade_in_hook
from toldonce.model import events
from toldonce.model.events import HookCall, Reply
from toldonce.model.project import Project
from toldonce.repository.noticing import follow_repository
from toldonce.runtime import Runtime
from toldonce.share.consent.waiting import tell_what_waits
from toldonce.store.redact import redact_value
from toldonce.store.sqlite.connections import waiting_at_most
from toldonce.store.sqlite.database import FAILURES, Locked
from toldonce.system.per_call import one_call

Handler = Callable[[HookContext, events.Event], None]

SELFTEST = "toldonce-selftest"  # how the id of `doctor`'s session begins
BACKUP_DELAY_SECONDS = 5  # so that it does not compete with the start of a session or of the daemon
_ESSENTIAL = (keep_rules, moments.deliver_entries)
_BAD_PAYLOAD = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
# A handler may do the work of a queued job early, such as indexing a new entry, if the lock is free this soon.
_CATCH_UP_SECONDS = 0.05
_MOST_WAITING_PARAGRAPHS = 6
_MOST_PARALLEL_CALLS = 16
_WAITING_NOTICE_CHARACTERS = 2000
# Parallel tool calls of one session take turns, so that each sees what the other was shown.
_SESSION_LOCKS = [threading.Lock() for _ in range(64)]


class CannotAnswer(Exception):
    """This process failed at a hold or a delivery, and has stored nothing of the call. Another may do better."""


def answer_hook(
    runtime: Runtime, client: str, payload: bytes, hook_folder: str = "", *, has_fallback: bool = False
) -> bytes:
    """Return what the hook prints. `hook_folder` is where it ran, which serves when the payload names no folder.

    With `has_fallback`, a fault of this process raises `CannotAnswer` in place of a poorer reply.
    """
    try:
        # Cursor on Windows sends two byte-order marks.
        fields = json.loads(payload.decode(errors="replace").lstrip("\ufeff"))
        caller = caller_of(client, fields, hook_folder)
        codec = dialect_for(caller, client) if caller else None
        call = codec and codec.parse(fields)
        if not (codec and call):
            return b""
        is_selftest = call.session.id.startswith(SELFTEST)
        reply = _selftest(runtime, call) if is_selftest else _reply(runtime, call, hook_folder, has_fallback)
        return codec.render(call, reply).encode(errors="replace")
    except CannotAnswer:
        raise
    except Exception as error:
        log_fault(runtime.home, f"hook of {client}")
        if has_fallback and not isinstance(error, _BAD_PAYLOAD):
            raise CannotAnswer from error
        return b""


@one_call()
def handle_call(runtime: Runtime, call: HookCall, *, project: Project | None = None) -> Reply:
    """Run the handlers on a call's events, commit once, and return the reply. `project` stands in for a folder."""
    return _handle(runtime, call, project, has_fallback=False)[0]


@one_call()
def _reply(runtime: Runtime, call: HookCall, hook_folder: str, has_fallback: bool) -> Reply:
    """Return the reply, with a line for the person if something is wrong."""
    try:
        call = _with_folder(runtime, call, hook_folder)
        if answer := answer_command(runtime, call):
            _note_private(runtime, call)
            return answer
        reply, errors = _handle(runtime, call, None, has_fallback=has_fallback)
    except CannotAnswer:
        raise
    except Exception as error:
        log_fault(runtime.home, f"hook of {call.session.client}")
        if has_fallback and _is_our_fault(error):
            raise CannotAnswer from error
        reply, errors = Reply(), [error]
    try:
        reply.notice = "\n".join(filter(None, [troubles.line_for(runtime, call, errors), reply.notice])) or None
    except Exception:
        log_fault(runtime.home, "telling of a trouble")
    return reply


def _handle(
    runtime: Runtime, call: HookCall, project: Project | None, *, has_fallback: bool
) -> tuple[Reply, list[Exception]]:
    """Return the reply, and the errors that were passed over on the way."""
    project = project or _project_of(runtime, call)
    if runtime.store.is_paused(project):
        _note_pause(runtime, call)
        return Reply(), []
    writer = runtime.shared(SessionWriter)
    with _SESSION_LOCKS[zlib.crc32(call.session.key.encode()) % len(_SESSION_LOCKS)]:
        hook = writer.begin(call, project)
        if call.fingerprint in hook.notes.answered:
            return Reply(), []
        was_briefed = hook.notes.briefed
        with waiting_at_most(_CATCH_UP_SECONDS):
            failed = run_handlers(hook) or {}
        if has_fallback and any(_is_our_fault(failed[handler]) for handler in _ESSENTIAL if handler in failed):
            raise CannotAnswer
        if call.fingerprint and not hook.reply.is_firm:
            hook.notes.answered = [*hook.notes.answered, call.fingerprint][-_MOST_PARALLEL_CALLS:]
        _flush_or_defer_context(hook)
        _flush_or_defer_notice(hook)
        count_printed(hook, was_briefed=was_briefed)
        triggers.screen(hook)
        unsaved = writer.commit(hook)
    if hook.project and not hook.is_subagent and any(map(_awaits_no_reply, call.events)) and writer.is_stored(hook):
        _save_episode(hook)
    return hook.reply, [*failed.values(), *filter(None, [unsaved])]


def _selftest(runtime: Runtime, call: HookCall) -> Reply:
    """Run a session's start, a prompt and `doctor`'s command, and store nothing. The hold reports on it."""
    call = replace(call, events=[events.Started(), events.Prompted("Run the tests."), *call.events], infer_events=None)
    try:
        hook = runtime.shared(SessionWriter).begin(call, _project_of(runtime, call))
        with waiting_at_most(_CATCH_UP_SECONDS):
            errors = [error for error in run_handlers(hook).values() if not isinstance(error, Locked)]
    except Exception as error:
        errors = [error]
    return Reply(hold=f"{SELFTEST} {runtime.mode} {type(errors[0]).__name__ if errors else 'ok'}")


def handlers(runtime: Runtime) -> list[Handler]:
    """Return the handlers in the order in which each event meets them. Each passes over events that are not its own."""
    observe: Handler = learning.observe
    ahead: list[Handler] = []
    lessons: list[Handler] = []
    backups: list[Handler] = []
    if runtime.mode != "fallback":
        # These need the embedding model or many patterns, which a hook with no daemon has no time to load.
        from toldonce.lessons import delivery, detection

        observe = partial(learning.observe, detect=detection.detect)
        ahead, backups = [detection.embed_ahead], [_queue_backup]
        lessons = [
            detection.watch_failures,
            detection.catch_up_on_learning,
            delivery.deliver_lessons,  # in the room that written entries left
            detection.embed_agent_message,
        ]
    return [
        *ahead,  # first, so that another core embeds meanwhile
        follow_repository,
        whereabouts.follow,
        follow_files,
        lost_folders.tell_at_start,
        tell_what_waits,
        triggers.note_trigger,
        keep_rules,
        upgrade_in_hook,
        follow_loaded,
        learning.leave_to_files,
        _apply_exceptions,
        tell_updates,
        moments.deliver_entries,
        resuming.hand_over,
        observe,
        *lessons,
        activity.record,
        activity.queue_grounding,
        *backups,
        moments.keep_prompt,  # last, so that the others see only earlier prompts
    ]


def run_handlers(hook: HookContext) -> dict[Handler, Exception]:
    """Pass each event to each handler, and return those that failed. One's fault does not silence the others."""
    failed = {}
    unreported = _unreported_events(hook)
    if not hook.call.events:  # as at Cursor's stop, whose message came earlier. Checks judge the call's own events
        hook.call, unreported = replace(hook.call, events=unreported), []
    for event in [*unreported, *hook.call.main_events]:
        for handler in [follow_loaded] if isinstance(event, events.RulesLoaded) else hook.runtime.shared(handlers):
            try:
                handler(hook, event)
            except Exception as error:
                log_fault(hook.runtime.home, f"a handler of {type(event).__name__}")
                failed[handler] = error
    return failed


def _apply_exceptions(hook: HookContext, event: events.Event) -> None:
    if exceptions := hook.store.exceptions.select():
        from toldonce.delivery.not_here import mark_unwanted  # with the stemmers, which most hooks do without

        mark_unwanted(hook, event, exceptions)
    else:
        hook.notes.not_this_turn, hook.notes.not_this_work = [], []


def _queue_backup(hook: HookContext, event: events.Event) -> None:
    if isinstance(event, events.Started | events.Ended) and automatic.is_due(hook.runtime.home):
        hook.writes.append(partial(hook.store.jobs.add, "back_up_if_due", {}, delay=BACKUP_DELAY_SECONDS))


def _is_our_fault(error: Exception) -> bool:
    """Return False for what the store or the disk would do to any process."""
    return not isinstance(error, (ToldonceError, *FAILURES))


def _project_of(runtime: Runtime, call: HookCall) -> Project | None:
    return runtime.store.projects.find(call.session.folder) if call.session.folder else None


def _note_pause(runtime: Runtime, call: HookCall) -> None:
    """Record that the session's context now holds words that were said in a pause."""
    sessions, key = runtime.store.sessions, call.session.key
    if (session := sessions.find(key)) and session.notes.is_clean:
        with suppress(Locked), waiting_at_most(_CATCH_UP_SECONDS), sessions.db.transaction():
            if session := sessions.find(key):
                session.notes.is_clean = False
                sessions.save(session)


def _note_private(runtime: Runtime, call: HookCall) -> None:
    """Show the handlers that a prompt which they do not get had private text. What they say waits for a later call."""
    if any(isinstance(event, events.Prompted) and event.has_private for event in call.events):
        quiet = replace(call, carries_context=False, notifies=False, notifies_later=True, infer_events=None)
        private = events.Prompted("", by_human=False, has_private=True)
        _handle(runtime, replace(quiet, events=[private]), None, has_fallback=False)


def _with_folder(runtime: Runtime, call: HookCall, hook_folder: str) -> HookCall:
    """Return the call with a folder, if its payload names none or one that no path can be."""
    with suppress(UnicodeError):
        if call.session.folder and b"\0" not in os.fsencode(call.session.folder):
            return call
    known = runtime.store.sessions.find(call.session.key)
    return replace(call, session=replace(call.session, folder=known.folder if known else hook_folder))


def _unreported_events(hook: HookContext) -> list[events.Event]:
    """Return the events that the client has no hook for, and that show only against its earlier calls."""
    if not hook.call.infer_events:
        return []
    found = hook.call.infer_events(hook.notes.client)
    hook.notes.client = redact_value(hook.notes.client)
    return found


def _flush_or_defer_context(hook: HookContext) -> None:
    """Keep in the reply the context that this call can carry to the model. The rest waits for the next that can."""
    paragraphs = hook.notes.waiting + hook.reply.context
    if hook.reply.objection and not hook.call.carries_context:
        paragraphs.insert(0, hook.reply.objection)
        hook.reply.objection = None
    room = hook.call.limit if hook.call.carries_context else 0
    hook.reply.context = []
    while paragraphs and (room := room - len(paragraphs[0].encode(errors="replace")) - 2) >= 0:
        hook.reply.context.append(paragraphs.pop(0))
    hook.notes.waiting = paragraphs[:_MOST_WAITING_PARAGRAPHS]


def _flush_or_defer_notice(hook: HookContext) -> None:
    """Keep lines for the person until a call at which the client shows them."""
    lines = "\n".join(filter(None, [hook.notes.waiting_notice, hook.reply.notice]))
    if hook.call.notifies_later:
        hook.notes.waiting_notice, hook.reply.notice = redact_value(lines[:_WAITING_NOTICE_CHARACTERS]), None
    else:
        hook.notes.waiting_notice, hook.reply.notice = "", lines or None


def _awaits_no_reply(event: events.Event) -> bool:
    return isinstance(event, events.Ended) or (isinstance(event, events.Compacted) and event.restarts)


def _save_episode(hook: HookContext) -> None:
    """Save the episode at once, as the next session may be a moment away. If this fails, the queued job does it."""
    try:
        with suppress(Locked), waiting_at_most(_CATCH_UP_SECONDS):
            episodes.close_session(hook.runtime, hook.session)
    except Exception:
        log_fault(hook.runtime.home, "saving an episode")
