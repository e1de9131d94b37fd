"""The memory's side of the proxy. It works on threads of its own, and no fault or delay there stops a request.

Lookups run side by side. Two rules keep a conversation in order:
- A lookup waits for the answers that came before it to be saved, since its request may resend one of them.
- Requests that open with the same message take turns, so that a retry finds what the first attempt stored.
"""

import asyncio
import os
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakValueDictionary

import httpx2

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput
from toldonce.faults import log_fault
from toldonce.hooks.pipeline import handlers
from toldonce.ingest.record import embed_later, record
from toldonce.ipc import control
from toldonce.model import times
from toldonce.model.conversation import Conversation
from toldonce.proxy.conversations import CLIENT, Exchange, NewMessages, ProjectLocation, SeenMessages, opening_hash
from toldonce.proxy.formats import ApiFormat, ChatRequest, read_answer
from toldonce.proxy.insertion import add_memory, expire_insertions
from toldonce.proxy.withheld import withhold
from toldonce.runtime import Runtime

LOOKUP_SECONDS = 2.0
EXPIRY_INTERVAL_SECONDS = 3600.0
_LOOKUP_THREADS = 16
_IDLE_SECONDS = 0.1
_LONGEST_RECORDING_DELAY_SECONDS = 10
_DAEMON_CHECK_SECONDS = 60
_MOST_WARNINGS = 100
_MOST_AWAITED_ANSWERS = 1000


class OutgoingRequest(NamedTuple):
    body: bytes
    exchange: Exchange | None = None  # None when memory has no part in the request


class MemoryWorker:
    def __init__(self, runtime: Runtime, project: str) -> None:
        """`project`, a name or a folder, serves the requests that name none."""
        self._runtime = runtime
        self._project = project
        self._seen = SeenMessages(runtime.store.sessions.db)
        self._lookups = ThreadPoolExecutor(_LOOKUP_THREADS, "toldonce-lookup")
        self._answers = ThreadPoolExecutor(1, "toldonce-answer")
        self._recorder = ThreadPoolExecutor(1, "toldonce-record")
        self._expiry = threading.Thread(target=self._expire_regularly, name="toldonce-expiry", daemon=True)
        self._closed = threading.Event()
        self._latest_answer: Future[None] | None = None
        self._opening_locks: WeakValueDictionary[bytes, threading.Lock] = WeakValueDictionary()
        self._opening_locks_guard = threading.Lock()
        self._awaiting: dict[str, Exchange] = {}  # by the answer's id, oldest first
        self._warnings: set[str] = set()
        self._next_daemon_check = 0.0
        self._last_request = 0.0

    def start(self) -> str:
        """Load what lookups need, and return the default project's name. One that does not exist is an error."""
        name = self._lookups.submit(self._warm_up).result()
        self._expiry.start()
        return name

    async def prepare(self, api: ApiFormat, body: bytes, project: str) -> OutgoingRequest:
        """Return the request to send upstream. Pass its exchange, if it has one, to `finish` afterwards."""
        self._last_request = time.monotonic()
        lookup = self._lookups.submit(self._look_up, api, body, project or self._project, self._latest_answer)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(lookup), LOOKUP_SECONDS)
        except TimeoutError:
            lookup.add_done_callback(self._finish_abandoned)
            self.warn("Memory took too long, so a request went through without it.")
            return OutgoingRequest(body)
        except asyncio.CancelledError:
            lookup.add_done_callback(self._finish_abandoned)
            raise

    def finish(self, exchange: Exchange, headers: httpx2.Headers | None, answer: bytes) -> None:
        """Have the exchange saved and recorded. `headers` is None when there is no answer to read."""
        self._latest_answer = self._answers.submit(self._save_answer, exchange, headers, answer)

    async def awaiting(self, answer_id: str) -> Exchange | None:
        """Return the exchange whose answer the upstream is still making under that id."""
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
        for pool in (self._lookups, self._answers, self._recorder):
            pool.shutdown()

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

    def _look_up(
        self, api: ApiFormat, body: bytes, project: str, answer_before: Future[None] | None
    ) -> OutgoingRequest:
        try:
            request = ChatRequest.parse(api, body)
            if request is None:
                return OutgoingRequest(body)  # the upstream will say what is wrong with it
            location = _locate(self._runtime, project)
            if answer_before:
                answer_before.result()
            with self._lock_for(opening_hash(location, request)):
                exchange = Exchange(self._seen, location, request)
                withhold(self._runtime.store, exchange)
                new_body = None if location.is_paused else add_memory(self._runtime, exchange)
                exchange.save_request()
            return OutgoingRequest(new_body or body, exchange)
        except BadInput as error:
            self.warn(f"{error} Its requests go through without memory.")
        except Exception:
            self._report_fault("adding to a request")
        return OutgoingRequest(body)

    def _lock_for(self, opening: bytes) -> threading.Lock:
        with self._opening_locks_guard:
            return self._opening_locks.setdefault(opening, threading.Lock())

    def _save_answer(self, exchange: Exchange, headers: httpx2.Headers | None, raw: bytes) -> None:
        try:
            answer = read_answer(exchange.request.api, headers, raw) if headers else None
            if answer and answer.id and answer.is_pending:
                self._awaiting[answer.id] = exchange
                if len(self._awaiting) > _MOST_AWAITED_ANSWERS:
                    del self._awaiting[next(iter(self._awaiting))]
            elif answer and answer.id:
                self._awaiting.pop(answer.id, None)
            new = exchange.save_answer(answer)
            if not exchange.is_withheld and new.first < len(new.messages):
                self._recorder.submit(self._record, new, time.monotonic() + _LONGEST_RECORDING_DELAY_SECONDS)
        except Exception:
            self._report_fault("saving an answer")

    def _finish_abandoned(self, lookup: Future[OutgoingRequest]) -> None:
        """Record a request that did not wait for its lookup. Its messages count as seen, so no later one would."""
        if not lookup.cancelled() and (exchange := lookup.result().exchange):
            self._save_answer(exchange, None, b"")

    def _record(self, new: NewMessages, latest_start: float) -> None:
        # Learning competes with requests for the interpreter, so it waits until the proxy is idle.
        while (delay := min(self._last_request + _IDLE_SECONDS, latest_start) - time.monotonic()) > 0:
            time.sleep(delay)
        try:
            # An answer repeats its question, so a pause or a purge that came in between takes both.
            closed = self._runtime.store.gate.closed(new.location.project, new.location.folder)
            if not closed.overlaps(new.asked, times.now()) and (steps := new.steps()):
                project = new.location.project or self._runtime.store.projects.ensure(new.location.folder)
                conversation = Conversation(id=new.conversation, client=CLIENT, folder=project.root)
                record(self._runtime, project, conversation, steps)
                embed_later(self._runtime)
                self._ensure_daemon()
        except Exception:
            self._report_fault("recording a conversation")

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
            except Exception:
                self._report_fault("deleting old additions")

    def _expire(self) -> None:
        expire_insertions(self._runtime.store.sessions.db)
        self._seen.expire()

    def _report_fault(self, doing: str) -> None:
        log_fault(self._runtime.home, f"proxy, {doing}")
        self.warn(f"Memory failed while {doing}. Requests still go through. Run `toldonce doctor`.")


def _locate(runtime: Runtime, name_or_folder: str) -> ProjectLocation:
    caller = Caller(runtime=runtime)
    caller.point_at(name_or_folder)
    project = caller.project
    folder = caller.folder or (project and project.root) or os.fspath(runtime.home.root)
    return ProjectLocation(project, folder, caller.folder or name_or_folder, runtime.store.is_paused(project))
