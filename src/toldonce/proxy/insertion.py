"""What memory adds to a request.

Whatever was added for a message is stored, and added again whenever that history returns: a prompt cache then finds
the same bytes, and the model keeps what was delivered to it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from toldonce.hooks.pipeline import handle_call
from toldonce.model import events, times
from toldonce.model.events import PREFIX, HookCall
from toldonce.proxy.conversations import CLIENT, Exchange
from toldonce.proxy.facts import facts_for
from toldonce.proxy.formats import Addition, Changes, text_of
from toldonce.runtime import Runtime
from toldonce.store.sqlite.database import Database
from toldonce.store.sqlite.files import new_id

INSERTION_DAYS = 30
_NO_CLIENT_LIMIT = 100_000  # bytes; nothing cuts our text here, so each moment's own budget is the bound


class Insertion(NamedTuple):
    briefing: str | None  # for the system prompt. None but for the message at which the session was briefed
    text: str  # goes after the message
    as_block: bool


Insertions = dict[bytes, Insertion]  # by the hash of their message


def replay(runtime: Runtime, exchange: Exchange) -> Changes:
    """Return what was added to this history before. It only reads, and is quick."""
    return _changes(exchange, _still_valid(exchange, _load(runtime.store.sessions.db, exchange.session)))


def add_memory(runtime: Runtime, exchange: Exchange, is_in_time: Callable[[], bool]) -> Changes:
    """Return the earlier additions and the new one. That is stored only if `is_in_time` says that it will be sent."""
    db, prompt_hash = runtime.store.sessions.db, exchange.hashes[exchange.prompt_position]
    stored = _load(db, exchange.session)
    insertions = _still_valid(exchange, stored)
    is_open = exchange.prompt_position >= exchange.after_answers or not exchange.has_fixed_start
    may_add = is_open and prompt_hash not in insertions and not exchange.location.is_paused
    is_unbriefed = _briefing_in(insertions) is None
    # A prompt that went without memory before keeps its own branch, whose answer may be resent.
    is_second_try = exchange.prompt_position < exchange.first_new and bool(exchange.prompt)
    briefing = ""
    if insertions != stored or (may_add and (is_unbriefed or is_second_try)):
        briefing = _start_session(runtime, exchange, insertions)
    new = None
    if may_add and (exchange.prompt or is_unbriefed):
        new = _new_insertion(runtime, exchange, briefing if is_unbriefed else None, insertions)
    with db.transaction():  # first, so that no request waits for the lock past its time
        if is_in_time() and new:
            insertions[prompt_hash] = new
        _save(db, exchange.session, insertions)
    return _changes(exchange, insertions)


def _new_insertion(runtime: Runtime, exchange: Exchange, briefing: str | None, earlier: Insertions) -> Insertion:
    request, prompt, project = exchange.request, exchange.prompt, exchange.location.project
    texts = []
    if briefing and exchange.has_fixed_start:
        texts, briefing = [] if PREFIX in request.system_prompt else [briefing], ""
    if prompt:
        texts.append(_context_for(runtime, exchange, events.Prompted(prompt)))
    if prompt and project:
        said = [text_of(message.get("content")) for message in request.messages]
        known = "\n".join([*said, *texts, *(insertion.text for insertion in earlier.values())])
        texts.append(facts_for(runtime, project, prompt, known.__contains__))
    return Insertion(briefing, "\n\n".join(filter(None, texts)), request.wants_block(exchange.prompt_position))


def _changes(exchange: Exchange, insertions: Insertions) -> Changes:
    request = exchange.request
    # A system message repeats the hash before it, so the first position counts.
    positions = {digest: position for position, digest in reversed(list(enumerate(exchange.hashes)))}
    after_message = {
        positions[digest]: Addition(added.text, added.as_block)
        for digest, added in insertions.items()
        if added.text and digest in positions
    }
    briefings = (
        Addition(added.briefing, added.as_block and request.api.takes_blocks)
        for added in insertions.values()
        if added.briefing
    )
    # An app that puts `toldonce context` in its system prompt needs no second briefing.
    return Changes(None if PREFIX in request.system_prompt else next(briefings, None), after_message)


def _still_valid(exchange: Exchange, stored: Insertions) -> Insertions:
    """Return the insertions that the model will see again."""
    hashes, valid = set(exchange.hashes), {}
    for digest, added in stored.items():
        # Two chats may open with the same words, and the later one must get the memory as it is now.
        if digest == exchange.hashes[-1] and added.briefing is not None:
            continue
        # A server that keeps the history itself also keeps what was added to it.
        if digest in hashes or exchange.request.history_id:
            valid[digest] = added
        elif added.briefing and exchange.is_continued:  # the app has dropped that message, but not its system prompt
            valid[digest] = added._replace(text="")
    return valid


def _start_session(runtime: Runtime, exchange: Exchange, insertions: Insertions) -> str:
    """Move the exchange to a new session that has seen only `insertions`, and return its briefing.

    This starts a conversation, or a branch of one after an edited message.
    """
    old_key = _session(exchange).key
    exchange.session = new_id()
    if exchange.location.is_paused:
        return ""
    briefing = _context_for(runtime, exchange, events.Started())
    if shown := "".join(insertion.text for insertion in insertions.values()):
        for delivery in runtime.store.sessions.delivered(sessions=[old_key], moments=["prompt"]):
            if f"[{delivery.name}]" in shown:
                runtime.store.sessions.record(replace(delivery, session=_session(exchange).key))
    return briefing


def _briefing_in(insertions: Insertions) -> str | None:
    return next((added.briefing for added in insertions.values() if added.briefing is not None), None)


def _session(exchange: Exchange) -> events.Session:
    return events.Session(client=CLIENT, id=exchange.session, folder=exchange.location.folder, tools=False)


def _context_for(runtime: Runtime, exchange: Exchange, event: events.Event) -> str:
    call = HookCall(session=_session(exchange), events=[event], limit=_NO_CLIENT_LIMIT, notifies=False)
    return handle_call(runtime, call, project=exchange.location.project).text


def _load(db: Database, session: str) -> Insertions:
    rows = db.rows("SELECT mark, briefing, beside, as_block FROM proxy_insertions WHERE session = ?", session)
    return {digest: Insertion(briefing, text, bool(as_block)) for digest, briefing, text, as_block in rows}


def _save(db: Database, session: str, insertions: Insertions) -> None:
    now = times.now()
    rows = [(session, digest, *insertion, now) for digest, insertion in insertions.items()]
    columns = "session, mark, briefing, beside, as_block, at"
    db.run_many(f"INSERT OR IGNORE INTO proxy_insertions ({columns}) VALUES (?, ?, ?, ?, ?, ?)", rows)


def expire_insertions(db: Database) -> None:
    """Delete the insertions of sessions that have had no new message for `INSERTION_DAYS`."""
    db.run(
        """DELETE FROM proxy_insertions WHERE session IN (
               SELECT session FROM proxy_insertions GROUP BY session HAVING max(at) < ?)""",
        times.shifted(times.now(), days=-INSERTION_DAYS),
    )
