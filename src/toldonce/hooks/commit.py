"""Loading a hook call's session, and storing all that the call did in one transaction.

A reply never waits for a lock. While another process writes, commits are kept in memory and a thread stores them;
later calls of the same session start from what is kept. If nothing can be stored, as on a full disk, `markers` sees
to it that each thing is said only once.
"""

import json
import os
import threading
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial

from toldonce.calls.hook_context import HookContext
from toldonce.errors import Unavailable
from toldonce.faults import log_fault
from toldonce.hooks import markers
from toldonce.hooks.troubles import shows_notice
from toldonce.model import events, times
from toldonce.model.events import HookCall, Session
from toldonce.model.project import Project
from toldonce.model.session import SessionNotes, SessionState
from toldonce.runtime import Runtime
from toldonce.store.sqlite.connections import waiting_at_most
from toldonce.store.sqlite.database import FAILURES, Locked
from toldonce.text.display import encodable

# A hook with no daemon ends with its reply, so it cannot put its commit off. This outlasts another hook's commit.
_FALLBACK_SECONDS = 0.1
_MOST_DEFERRED = 1000
_FLUSH_SECONDS = 1


class SessionWriter:
    """One for each runtime: get it from `runtime.shared`. Calls of one session must take turns."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._sessions = runtime.store.sessions
        self._deferred: list[HookContext] = []  # oldest first
        self._mutex = threading.Lock()  # for the list, and held only for a moment
        self._flushing = threading.Lock()
        self._thread: threading.Thread | None = None
        self._closed = False

    def begin(self, call: HookCall, project: Project | None) -> HookContext:
        """Return the context for a call, with its session as the earlier calls left it."""
        given, now = call.session, times.now()
        deferred = self._deferred_of(given.key)
        with self._mutex:
            unstored = [fact for earlier in self._deferred for fact in earlier.facts]
        if deferred:
            latest = deferred[-1].session
            found: tuple[SessionState, str] | None = deepcopy(latest), json.dumps(latest.notes.to_stored())
        else:
            found = self._sessions.with_stored_notes(given.key)
        session, loaded = found or (self._new_session(given, now), None)
        left_a_project = session.folder and not (project and project.id == session.project)
        if left_a_project and session.folder not in (encodable(given.folder), *session.notes.folders):
            session.notes.folders.append(session.folder)
        session.active = now
        session.folder = encodable(given.folder)
        session.project = project.id if project else session.project
        session.transcript = encodable(given.transcript) if given.transcript else session.transcript
        hook = HookContext(self._runtime, call, project, session)
        hook.loaded_notes, hook.unstored_facts = loaded, unstored
        session.notes.process = given.process
        hook.is_first = loaded is None or (session.notes.awaits_start and not session.notes.places)
        is_report = any(isinstance(event, events.RulesLoaded) for event in call.events)
        session.notes.awaits_start = hook.is_first and is_report
        for delivery in (delivery for earlier in deferred for delivery in earlier.deliveries):
            if delivery.entry and delivery.epoch == session.epoch:
                hook.seen.add(delivery.entry)
        return hook

    def commit(self, hook: HookContext) -> Exception | None:
        """Store the call, now or once the file is free. If that fails, make the reply safe to repeat, and say why."""
        self._take_notices_and_start_reminders(hook)
        try:
            if self._runtime.mode == "fallback":
                with waiting_at_most(_FALLBACK_SECONDS):
                    self._store(hook)
            elif self._deferred_of(hook.session.key) or not self._store_if_free(hook):
                self._defer(hook)
            hold = None if hook.reply.is_firm else hook.reply.hold
            if hold and markers.is_marked(self._runtime.home, hook.session.key, hold):
                hook.reply.hold = None  # an earlier call gave it, and could not be stored
        except Locked:
            _drop_repeats(hook)
        except Exception as error:
            log_fault(self._runtime.home, "saving a session")
            _drop_repeats(hook)
            return error
        finally:
            _tell_of_stop(hook)
        return None

    def is_stored(self, hook: HookContext) -> bool:
        return not self._deferred_of(hook.session.key)

    def flush(self) -> None:
        """Store the deferred commits. It waits for the lock, and raises `Locked` if that takes too long."""
        with self._flushing, waiting_at_most(_FLUSH_SECONDS):
            while self._deferred:
                try:
                    self._store(self._deferred[0])
                except Locked:
                    raise
                except Exception:
                    log_fault(self._runtime.home, "saving a session")
                with self._mutex:
                    del self._deferred[0]

    def close(self) -> None:
        """Store what is deferred, if the lock comes free in a moment."""
        self._closed = True
        if thread := self._thread:
            thread.join()
        with suppress(Locked):
            self.flush()

    def _store(self, hook: HookContext) -> None:
        sessions, session = self._sessions, hook.session
        with sessions.db.transaction():
            if sessions.stored_notes(session.key) != hook.loaded_notes:
                if not (current := sessions.find(session.key)):
                    return  # it was purged meanwhile
                # A purge, or a parallel hook with no daemon, has changed it since it was loaded.
                before = SessionNotes.from_stored(json.loads(hook.loaded_notes or "{}"))
                notes = current.notes.with_changes(before, session.notes)
                session = replace(session, notes=notes, epoch=max(session.epoch, current.epoch))
            sessions.save(session)
            for delivery in hook.deliveries:
                sessions.record(delivery)
            # A subagent's edits are part of its parent's work.
            parent = sessions.find(hook.call.session.parent_key) if hook.is_subagent else None
            for kind, detail in hook.activity:
                sessions.add_activity((parent or session).key, kind, detail, session.active)
            for write in hook.writes:
                write()
            for job, arguments, delay in hook.jobs:
                hook.store.jobs.add(job, arguments, folder=session.folder, delay=delay)

    def _store_if_free(self, hook: HookContext) -> bool:
        with suppress(Locked), waiting_at_most(0):
            self._store(hook)
            return True
        return False

    def _defer(self, hook: HookContext) -> None:
        with self._mutex:
            if len(self._deferred) >= _MOST_DEFERRED:
                raise Unavailable("The sessions' file has been locked for too long.")
            self._deferred.append(hook)
            if self._thread is None:
                self._thread = threading.Thread(target=self._flush_until_done, daemon=True)
                self._thread.start()

    def _flush_until_done(self) -> None:
        while True:
            with suppress(Locked):
                self.flush()
            with self._mutex:
                if self._closed or not self._deferred:
                    self._thread = None
                    return

    def _deferred_of(self, key: str) -> list[HookContext]:
        with self._mutex:
            return [hook for hook in self._deferred if hook.session.key == key]

    def _new_session(self, given: Session, now: str) -> SessionState:
        parent = None
        if given.agent:
            deferred = self._deferred_of(given.parent_key)
            parent = deferred[-1].session if deferred else self._sessions.find(given.parent_key)
        inherited = parent.notes if parent else SessionNotes()
        in_trial = bool(self._runtime.store.flags.get("trial"))
        return SessionState(
            key=given.key,
            client=given.client,
            project=None,
            folder="",
            transcript=None,
            started=now,
            active=now,
            withheld=parent.withheld if parent else in_trial and os.urandom(1)[0] < 128,
            notes=SessionNotes(prompts=list(inherited.prompts), not_this_turn=list(inherited.not_this_turn)),
        )

    def _take_notices_and_start_reminders(self, hook: HookContext) -> None:
        """Make the two changes that a hook owes `memory.db`, if it is free. Otherwise a later call makes them."""
        store, call = hook.store, hook.call
        with suppress(Unavailable, *FAILURES), waiting_at_most(0):
            store.write.start_reminders(hook.reminders)
            if shows_notice(call):
                # Each goes into the reply as soon as it is taken, since taking the next may fail.
                _add_notices(hook, store.projects.take_notices(hook.project))
                _add_notices(hook, store.lifecycle.take_notices(hook.visible))


def _tell_of_stop(hook: HookContext) -> None:
    """Give the person the line about a breach, if the agent is still stopped for it."""
    reply = hook.reply
    if reply.stop_notice and (reply.hold or reply.objection or reply.continuation):
        hook.tell_person(reply.stop_notice)


def _add_notices(hook: HookContext, notices: list[str]) -> None:
    for notice in notices:
        hook.tell_person(notice)


def _drop_repeats(hook: HookContext) -> None:
    """Take from the reply what was said before. A hold or a hand-back that came without end would trap the agent."""
    reply, mark = hook.reply, partial(markers.mark, hook.runtime.home, hook.session.key)
    is_new_context = any(isinstance(event, events.Started | events.Compacted) for event in hook.call.events)
    reply.context = [text for text in reply.context if mark(text) is not False or is_new_context]
    reply.hold = reply.hold if reply.is_firm or (reply.hold and mark(reply.hold)) else None
    reply.continuation = reply.continuation if reply.continuation and mark("hand-back") else None
