"""The memory's side of the proxy. It works on threads of its own, and no fault or delay there stops a request.

Lookups run side by side. Two rules keep a conversation in order:
- A lookup waits for the answers that came before it to be saved, since its request may resend one of them.
- Requests that open with the same message take turns, so that a retry finds what the first attempt stored.

A request whose lookup fails or is late still gets what was added to its history before.
"""

import asyncio
import os
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakValueDictionary

import httpx2

from toldonce.calls.caller import Caller
from toldonce.calls.end_users import EndUsers
from toldonce.errors import BadInput, NotFound, Unavailable
from toldonce.faults import log_fault
from toldonce.history.index import TurnIndex
from toldonce.home import Home
from toldonce.hooks.pipeline import handlers
from toldonce.ingest.record import embed_later, record
from toldonce.ipc import control
from toldonce.model import times
from toldonce.model.conversation import Conversation
from toldonce.proxy.conversations import CLIENT, Exchange, NewMessages, ProjectLocation, SeenMessages, opening_hash
from toldonce.proxy.facts import statements_in
from toldonce.proxy.formats import ApiFormat, Changes, ChatRequest, read_answer
from toldonce.proxy.insertion import add_memory, expire_insertions, replay
from toldonce.proxy.thinking import SignedThinking
from toldonce.proxy.users import user_in
from toldonce.proxy.withheld import withhold
from toldonce.runtime import Runtime
from toldonce.store.sqlite.connections import waiting_at_most

LOOKUP_SECONDS = 2.0
EXPIRY_INTERVAL_SECONDS = 3600.0
_LOOKUP_THREADS = 16
_TURNS_EMBEDDED_AT_ONCE = 16
_REPLAY_SECONDS = 2.0
_WAIT_SECONDS = 1.0  # of a replay, for a lock or for the answer before
_IDLE_SECONDS = 0.1
_LONGEST_RECORDING_DELAY_SECONDS = 10
_DAEMON_CHECK_SECONDS = 60
_MOST_WARNINGS = 100
_MOST_AWAITED_ANSWERS = 1000


@dataclass(frozen=True)
class IncomingRequest:
    api: ApiFormat
    body: bytes
    project: str  # from the headers, as is `user`
    user: str | None
    _decided: threading.Lock = field(default_factory=threading.Lock)

    def decide(self) -> bool:
        """Return True to the first caller alone: the lookup, whose addition is then sent, or whoever gives up on it."""
        return self._decided.acquire(blocking=False)


class SentRequest(NamedTuple):
    request: ChatRequest
    changes: Changes
    exchange: Exchange | None  # None when its messages are not to be saved


class OutgoingRequest(NamedTuple):
    body: bytes
    sent: SentRequest | None = None  # None when memory has no part in the request


class MemoryWorker:
    def __init__(self, runtime: Runtime, project: str, *, user_fields: bool = True) -> None:
        """`project`, a name or a folder, serves the requests that name none, and no user."""
        self._runtime = runtime
        self._project = project
        self._user_fields = user_fields
        self._users = EndUsers(runtime)
        self._thinking = SignedThinking(runtime.store.sessions.db)
        self._facts_to_record: dict[Home | None, tuple[str, Future[None]]] = {}  # by user, with the conversation
        self._replays = ThreadPoolExecutor(4, "toldonce-replay")
        self._lookups = ThreadPoolExecutor(_LOOKUP_THREADS, "toldonce-lookup")
        self._answers = ThreadPoolExecutor(1, "toldonce-answer")
        self._recorder = ThreadPoolExecutor(1, "toldonce-record")
        self._expiry = threading.Thread(target=self._expire_regularly, name="toldonce-expiry", daemon=True)
        self._closed = threading.Event()
        self._latest_answer: Future[None] | None = None
        self._opening_locks: WeakValueDictionary[bytes, threading.Lock] = WeakValueDictionary()
        self._opening_locks_guard = threading.Lock()
        self._awaiting: dict[str, SentRequest] = {}  # by the answer's id, oldest first
        self._warnings: set[str] = set()
        self._next_daemon_check = 0.0
        self._last_request = 0.0

    def start(self) -> str:
        """Load what lookups need, and return the default project's name. One that does not exist is an error."""
        name = self._lookups.submit(self._warm_up).result()
        self._expiry.start()
        return name

    async def prepare(self, incoming: IncomingRequest) -> OutgoingRequest:
        """Return the request to send upstream. Pass its `sent`, if it has one, to `finish` afterwards."""
        self._last_request = time.monotonic()
        lookup = self._lookups.submit(self._look_up, incoming, self._latest_answer)
        waiting = asyncio.wrap_future(lookup)
        try:
            await asyncio.wait([waiting], timeout=LOOKUP_SECONDS)
            if not incoming.decide() or lookup.done():
                return await asyncio.shield(waiting) or await self.repeat(incoming)
        except asyncio.CancelledError:
            incoming.decide()
            self._abandon(lookup)
            raise
        self._abandon(lookup)
        self.warn("Memory took too long, so a request went through with nothing new from it.")
        return await self.repeat(incoming)

    async def repeat(self, incoming: IncomingRequest) -> OutgoingRequest:
        """Return the request with what was added to its history before. Nothing is looked up or saved."""
        with suppress(TimeoutError):
            replayed = self._replays.submit(self._replay, incoming, self._latest_answer)
            return await asyncio.wait_for(asyncio.wrap_future(replayed), _REPLAY_SECONDS)
        return OutgoingRequest(incoming.body)

    def finish(self, sent: SentRequest, headers: httpx2.Headers | None, answer: bytes) -> None:
        """Have the exchange saved and recorded. `headers` is None when there is no answer to read."""
        self._latest_answer = self._answers.submit(self._save_answer, sent, headers, answer)

    async def awaiting(self, answer_id: str) -> SentRequest | None:
        """Return the request whose answer the upstream is still making under that id."""
        # On the thread that saves answers, and so after the one that gave out the id.
        with suppress(TimeoutError):
            found = asyncio.wrap_future(self._answers.submit(self._awaiting.get, answer_id))
            return await asyncio.wait_for(found, LOOKUP_SECONDS)
        return None

    def warn(self, text: str) -> None:
        """Print a warning, once."""
        if text not in self._warnings and len(self._warnings) < _MOST_WARNINGS:
            self._warnings.add(text)
            print(f"toldonce: {text}", file=sys.stderr, flush=True)

    def close(self) -> None:
        """Return once every finished exchange is recorded."""
        self._closed.set()
        if self._expiry.is_alive():
            self._expiry.join()
        # In this order, as each hands work to those after it.
        for pool in (self._replays, self._lookups, self._answers, self._recorder):
            pool.shutdown()
        self._users.close()

    def _warm_up(self) -> str:
        try:
            location = _locate(self._runtime, self._project)
            self._expire()
            self._runtime.shared(handlers)
            self._runtime.index.warm()
            return location.project.name if location.project else location.folder
        except BadInput:
            raise
        except Exception:
            self._report_fault("starting")
            return self._project

    def _look_up(self, incoming: IncomingRequest, answer_before: Future[None] | None) -> OutgoingRequest | None:
        """Return None after a fault."""
        try:
            request = ChatRequest.parse(incoming.api, incoming.body)
            if request is None:
                return OutgoingRequest(incoming.body)  # the upstream will say what is wrong with it
            with self._memory_for(incoming, request) as (runtime, location):
                if answer_before:
                    answer_before.result()
                with self._lock_for(opening_hash(location, request)):
                    exchange = Exchange(SeenMessages(runtime.store.sessions.db), location, request)
                    withhold(runtime.store, exchange)
                    self._await_facts(exchange)
                    changes = add_memory(runtime, exchange, incoming.decide)
                    exchange.save_request()
            return self._outgoing(incoming, request, changes, exchange)
        except BadInput as error:
            self.warn(f"{error} Its requests go through without memory.")
        except Exception:
            self._report_fault("adding to a request")
        return None

    def _replay(self, incoming: IncomingRequest, answer_before: Future[None] | None) -> OutgoingRequest:
        changes = Changes()
        wait(filter(None, [answer_before]), _WAIT_SECONDS)
        # The lookup has reported what is wrong.
        with suppress(Exception), waiting_at_most(_WAIT_SECONDS):
            if request := ChatRequest.parse(incoming.api, incoming.body):
                with suppress(Exception), self._memory_for(incoming, request) as (runtime, location):
                    changes = replay(runtime, Exchange(SeenMessages(runtime.store.sessions.db), location, request))
                return self._outgoing(incoming, request, changes, None)
        return OutgoingRequest(incoming.body)

    def _outgoing(
        self, incoming: IncomingRequest, request: ChatRequest, changes: Changes, exchange: Exchange | None
    ) -> OutgoingRequest:
        changes = self._thinking.without_broken(request, changes)
        return OutgoingRequest(request.changed(changes) or incoming.body, SentRequest(request, changes, exchange))

    @contextmanager
    def _memory_for(self, incoming: IncomingRequest, request: ChatRequest) -> Iterator[tuple[Runtime, ProjectLocation]]:
        user = user_in(request.body) if incoming.user is None and self._user_fields else incoming.user
        if user is None:
            yield self._runtime, _locate(self._runtime, incoming.project or self._project)
            return
        with self._users.caller(user) as caller:
            store, home = caller.store, caller.runtime.home
            is_paused = store.is_paused(caller.project) or self._runtime.store.is_paused(None)
            yield caller.runtime, ProjectLocation(caller.project, "", "", is_paused, home, store.flags.get("store"))

    @contextmanager
    def _memory_at(self, location: ProjectLocation) -> Iterator[Runtime]:
        """Yield the memory again in which a request was looked up. Raise `NotFound` if it has been erased since."""
        own = nullcontext(Caller(runtime=self._runtime))
        with self._users.caller(location.user, create=False) if location.user else own as caller:
            if location.user and caller.store.flags.get("store") != location.store_id:
                raise NotFound("The user's memory was erased.")
            yield caller.runtime

    def _await_facts(self, exchange: Exchange) -> None:
        """Wait for what the user has just said in another chat, since this one may ask about it."""
        pending = self._facts_to_record.get(exchange.location.user)
        if pending and pending[0] != exchange.conversation:
            wait([pending[1]], LOOKUP_SECONDS / 2)

    def _lock_for(self, opening: bytes) -> threading.Lock:
        with self._opening_locks_guard:
            return self._opening_locks.setdefault(opening, threading.Lock())

    def _save_answer(self, sent: SentRequest, headers: httpx2.Headers | None, raw: bytes) -> None:
        try:
            answer = read_answer(sent.request.api, headers, raw) if headers else None
            self._thinking.save(sent.request, sent.changes, answer.messages if answer else ())
            if not (exchange := sent.exchange):
                return
            if answer and answer.id and answer.is_pending:
                self._awaiting[answer.id] = sent
                if len(self._awaiting) > _MOST_AWAITED_ANSWERS:
                    del self._awaiting[next(iter(self._awaiting))]
            elif answer and answer.id:
                self._awaiting.pop(answer.id, None)
            with self._memory_at(exchange.location) as runtime:
                new = exchange.save_answer(SeenMessages(runtime.store.sessions.db), answer)
            if not exchange.is_withheld and new.first < len(new.messages):
                self._queue_recording(new, has_fact=any(statements_in(exchange.prompt).values()))
        except NotFound:
            pass
        except Exception:
            self._report_fault("saving an answer")

    def _queue_recording(self, new: NewMessages, *, has_fact: bool) -> None:
        latest_start = time.monotonic() + _LONGEST_RECORDING_DELAY_SECONDS
        recording = self._recorder.submit(self._record, new, latest_start, has_fact)
        if has_fact:
            pending = {user: each for user, each in self._facts_to_record.items() if not each[1].done()}
            self._facts_to_record = pending | {new.location.user: (new.conversation, recording)}

    def _abandon(self, lookup: Future[OutgoingRequest | None]) -> None:
        """Record a request that did not wait for its lookup. Its messages count as seen, so no later one would."""

        def finish(_: object) -> None:
            if not lookup.cancelled() and (outgoing := lookup.result()) and outgoing.sent:
                self._save_answer(outgoing.sent, None, b"")

        if not lookup.cancel():
            lookup.add_done_callback(finish)

    def _record(self, new: NewMessages, latest_start: float, has_fact: bool) -> None:
        # Learning competes with requests for the interpreter, so it waits until the proxy is idle.
        while (delay := min(self._last_request + _IDLE_SECONDS, latest_start) - time.monotonic()) > 0:
            if has_fact or not all(recording.done() for _, recording in self._facts_to_record.values()):
                break
            time.sleep(delay)
        try:
            with self._memory_at(new.location) as runtime:
                self._record_in(runtime, new, has_fact)
        except NotFound:
            pass
        except Exception:
            self._report_fault("recording a conversation")

    def _record_in(self, runtime: Runtime, new: NewMessages, has_fact: bool) -> None:
        # An answer repeats its question, so a pause or a purge that came in between takes both.
        closed = runtime.store.gate.closed(new.location.project, new.location.folder)
        if closed.overlaps(new.asked, times.now()) or not (steps := new.steps()):
            return
        project = new.location.project or runtime.store.projects.ensure(new.location.folder)
        record(runtime, project, Conversation(id=new.conversation, client=CLIENT, folder=project.root), steps)
        # No daemon serves an end user's store.
        if (has_fact or new.location.user) and (embedder := runtime.index.embedder):
            with suppress(Unavailable):
                TurnIndex(runtime.store).add_vectors(embedder, lambda *_: None, _TURNS_EMBEDDED_AT_ONCE)
        if not new.location.user:
            embed_later(runtime)
            self._ensure_daemon()

    def _ensure_daemon(self) -> None:
        """Start the daemon if it is stopped. It embeds the turns, at low priority and outside this process."""
        if time.monotonic() >= self._next_daemon_check:
            self._next_daemon_check = time.monotonic() + _DAEMON_CHECK_SECONDS
            if control.daemon_state(self._runtime.home).condition == "stopped":
                control.spawn(self._runtime.home)

    def _expire_regularly(self) -> None:
        while not self._closed.wait(EXPIRY_INTERVAL_SECONDS):
            try:
                # Expiry alone must not bring back a home that the user deleted.
                if self._runtime.home.root.exists():
                    self._expire()
                    self._expire_for_users()
            except Exception:
                self._report_fault("deleting old additions")

    def _expire(self) -> None:
        _expire_in(self._runtime)
        self._thinking.expire()

    def _expire_for_users(self) -> None:
        for home in self._users.homes():
            if self._closed.is_set():
                return
            with suppress(NotFound), self._users.caller(home, create=False) as caller:
                _expire_in(caller.runtime)

    def _report_fault(self, doing: str) -> None:
        log_fault(self._runtime.home, f"proxy, {doing}")
        self.warn(f"Memory failed while {doing}. Requests still go through. Run `toldonce doctor`.")


def _expire_in(runtime: Runtime) -> None:
    expire_insertions(runtime.store.sessions.db)
    SeenMessages(runtime.store.sessions.db).expire()


def _locate(runtime: Runtime, name_or_folder: str) -> ProjectLocation:
    caller = Caller(runtime=runtime)
    caller.point_at(name_or_folder)
    project = caller.project
    folder = caller.folder or (project and project.root) or os.fspath(runtime.home.root)
    return ProjectLocation(project, folder, caller.folder or name_or_folder, runtime.store.is_paused(project))
