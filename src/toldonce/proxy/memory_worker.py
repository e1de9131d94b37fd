"""The memory's side of the proxy. It works on threads of its own, and no fault or delay there stops a request."""

import asyncio
import os
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor

import httpx2

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput
from toldonce.faults import log_fault
from toldonce.hooks.pipeline import listeners
from toldonce.ingest.record import embed_later, record
from toldonce.ipc import control
from toldonce.model.conversation import Conversation
from toldonce.proxy.answers import Answer, events_in
from toldonce.proxy.conversations import Conversations
from toldonce.proxy.dialects import Chat, RequestFormat
from toldonce.proxy.exchange import CLIENT, Exchange, News, ProjectLocation
from toldonce.proxy.insertion import with_memory
from toldonce.runtime import Runtime

PATIENCE_SECONDS = 2.0
_LULL_SECONDS = 0.1
_LONGEST_WAIT_SECONDS = 10
_DAEMON_CHECK_SECONDS = 60


class MemoryWorker:
    def __init__(self, runtime: Runtime, project: str) -> None:
        """`project`, a name or a folder, serves the requests that name none."""
        self._runtime = runtime
        self._project = project
        self._ledger = Conversations(runtime.store.sessions.db)
        # One thread, so that an answer is always noted before the request that resends it.
        self._front = ThreadPoolExecutor(1, "toldonce-front")
        self._back = ThreadPoolExecutor(1, "toldonce-back")
        self._warned: set[str] = set()
        self._next_daemon_check = 0.0
        self._last_request = 0.0

    def warm(self) -> str:
        """Returns what to call the default project. One that does not exist is an error."""
        return self._front.submit(self._warm).result()

    async def consult(self, dialect: RequestFormat, body: bytes, project: str) -> tuple[Exchange | None, bytes]:
        """The body to send, and the exchange to settle afterwards."""
        self._last_request = time.monotonic()
        work = self._front.submit(self._consult, dialect, body, project or self._project)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(work), PATIENCE_SECONDS)
        except TimeoutError:
            work.add_done_callback(self._settle_unattended)
            self._warn("Memory took too long, so a request went through without it.")
            return None, body
        except asyncio.CancelledError:
            work.add_done_callback(self._settle_unattended)
            raise

    def settle(self, exchange: Exchange, headers: httpx2.Headers | None, answer: bytes) -> None:
        """`headers` is None when there is no answer to read."""
        self._front.submit(self._settle, exchange, headers, answer)

    def close(self) -> None:
        """Returns when all that was settled is recorded."""
        self._front.shutdown()
        self._back.shutdown()

    def _warm(self) -> str:
        try:
            where = _whereabouts(self._runtime, self._project)
            self._ledger.expire()
            self._runtime.shared(listeners)
            self._runtime.index.warm()
            return where.project.name if where.project else where.folder
        except BadInput:
            raise
        except Exception:
            self._fault("starting")
            return self._project

    def _consult(self, dialect: RequestFormat, body: bytes, project: str) -> tuple[Exchange | None, bytes]:
        if (chat := Chat.read(dialect, body)) is None:
            return None, body  # the upstream will say what is wrong with it
        try:
            exchange = Exchange(self._ledger, _whereabouts(self._runtime, project), chat)
            changed = None if exchange.where.is_paused else with_memory(self._runtime, exchange)
            exchange.note_request()
            return exchange, changed or body
        except BadInput as error:
            self._warn(f"{error} Its requests go through without memory.")
        except Exception:
            self._fault("adding to a request")
        return None, body

    def _settle(self, exchange: Exchange, headers: httpx2.Headers | None, answer: bytes) -> None:
        try:
            news = exchange.note_answer(_read(exchange.chat.dialect, headers, answer) if headers else None)
            if not news.where.is_paused and news.first < len(news.messages):
                self._back.submit(self._record, news, time.monotonic() + _LONGEST_WAIT_SECONDS)
        except Exception:
            self._fault("noting an answer")

    def _settle_unattended(self, work: Future[tuple[Exchange | None, bytes]]) -> None:
        """Its messages count as seen, so nobody else would record them."""
        if not work.cancelled() and (exchange := work.result()[0]):
            self._settle(exchange, None, b"")

    def _record(self, news: News, latest: float) -> None:
        # Learning competes with requests for the interpreter, so it waits for a lull.
        while (wait := min(self._last_request + _LULL_SECONDS, latest) - time.monotonic()) > 0:
            time.sleep(wait)
        try:
            if steps := news.steps():
                project = news.where.project or self._runtime.store.projects.ensure(news.where.folder)
                conversation = Conversation(id=news.conversation, client=CLIENT, folder=project.root)
                record(self._runtime, project, conversation, steps)
                embed_later(self._runtime)
                self._see_to_daemon()
        except Exception:
            self._fault("recording a conversation")

    def _see_to_daemon(self) -> None:
        """It embeds the turns, at low priority and outside this process."""
        if time.monotonic() >= self._next_daemon_check:
            self._next_daemon_check = time.monotonic() + _DAEMON_CHECK_SECONDS
            if control.daemon_state(self._runtime.home).condition == "stopped":
                control.spawn(self._runtime.home)

    def _fault(self, doing: str) -> None:
        log_fault(self._runtime.home, f"proxy, {doing}")
        self._warn(f"Memory failed while {doing}. Requests still go through. Run `toldonce doctor`.")

    def _warn(self, text: str) -> None:
        if text not in self._warned and len(self._warned) < 100:
            self._warned.add(text)
            print(f"toldonce: {text}", file=sys.stderr, flush=True)


def _whereabouts(runtime: Runtime, project: str) -> ProjectLocation:
    caller = Caller(runtime=runtime)
    caller.point_at(project)
    found = caller.project
    folder = caller.folder or (found and found.root) or os.fspath(runtime.home.root)
    return ProjectLocation(found, folder, caller.folder or project, runtime.store.is_paused(found))


def _read(dialect: RequestFormat, headers: httpx2.Headers, raw: bytes) -> Answer | None:
    """An answer that cannot be read is recorded later, when the client resends it."""
    try:
        decoded = httpx2.Response(200, headers=headers, content=raw)
        if "event-stream" in headers.get("content-type", ""):
            return dialect.streamed(events_in(decoded.content))
        return dialect.whole(decoded.json())
    except (httpx2.DecodingError, ValueError, LookupError, TypeError, AttributeError):
        return None
