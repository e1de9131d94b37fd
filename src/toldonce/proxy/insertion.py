"""What memory adds to a request.

Whatever was added for a message is stored, and added again whenever that history returns: a prompt cache then finds
the same bytes, and the model keeps what was delivered to it.
"""

from dataclasses import replace
from typing import NamedTuple

from toldonce.hooks.pipeline import handle_call
from toldonce.model import events, times
from toldonce.model.events import PREFIX, HookCall
from toldonce.proxy.conversations import CLIENT, Exchange
from toldonce.runtime import Runtime
from toldonce.store.sqlite.database import Database
from toldonce.store.sqlite.files import new_id

INSERTION_DAYS = 30
_NO_CLIENT_LIMIT = 100_000  # bytes; nothing cuts our text here, so each moment's own budget is the bound


class Insertion(NamedTuple):
    briefing: str | None  # None but for the message at which the session began
    text: str  # goes after the message


Insertions = dict[bytes, Insertion]  # by the hash of their message


def add_memory(runtime: Runtime, exchange: Exchange) -> bytes | None:
    """Return the request's new body, or None when there is nothing to add."""
    db, request = runtime.store.sessions.db, exchange.request
    # A system message repeats the hash before it, so the first position counts.
    positions = {digest: position for position, digest in reversed(list(enumerate(exchange.hashes)))}
    stored = _load(db, exchange.session)
    insertions = _still_valid(exchange, stored, positions)
    new_briefing = _start_session(runtime, exchange, insertions) if not insertions or insertions != stored else ""

    prompt, prompt_hash = exchange.prompt, exchange.hashes[exchange.prompt_position]
    if prompt_hash not in insertions and (prompt or not insertions):
        text = _context_for(runtime, exchange, events.Prompted(prompt)) if prompt else ""
        insertions[prompt_hash] = Insertion(None if insertions else new_briefing, text)
    _save(db, exchange.session, insertions)

    # An app that puts `toldonce context` in its system prompt needs no second briefing.
    briefing = "" if PREFIX in request.system_prompt else _briefing_in(insertions) or ""
    texts = {positions[digest]: text for digest, (_, text) in insertions.items() if text and digest in positions}
    return request.with_additions(briefing, texts) if briefing or texts else None


def _still_valid(exchange: Exchange, stored: Insertions, positions: dict[bytes, int]) -> Insertions:
    """Return the insertions whose message the model will see again, or none if the session must start anew."""
    # A server that keeps the history itself also keeps what was added to it.
    valid = {digest: added for digest, added in stored.items() if digest in positions or exchange.request.history_id}
    # Two chats may open with the same words, and the later one must get the memory as it is now.
    last = valid.get(exchange.hashes[-1])
    is_opening = last is not None and last.briefing is not None
    return {} if is_opening or _briefing_in(valid) is None else valid


def _start_session(runtime: Runtime, exchange: Exchange, insertions: Insertions) -> str:
    """Move the exchange to a new session that has seen only `insertions`, and return its briefing.

    This starts a conversation, or a branch of one after an edited message.
    """
    old_key = _session(exchange).key
    exchange.session = new_id()
    briefing = _context_for(runtime, exchange, events.Started())
    if shown := "".join(insertion.text for insertion in insertions.values()):
        for delivery in runtime.store.sessions.delivered(sessions=[old_key], moments=["prompt"]):
            if f"[{delivery.name}]" in shown:
                runtime.store.sessions.record(replace(delivery, session=_session(exchange).key))
    return briefing


def _briefing_in(insertions: Insertions) -> str | None:
    return next((briefing for briefing, _ in insertions.values() if briefing is not None), None)


def _session(exchange: Exchange) -> events.Session:
    return events.Session(client=CLIENT, id=exchange.session, folder=exchange.location.folder, tools=False)


def _context_for(runtime: Runtime, exchange: Exchange, event: events.Event) -> str:
    call = HookCall(session=_session(exchange), events=[event], limit=_NO_CLIENT_LIMIT, notifies=False)
    return handle_call(runtime, call, project=exchange.location.project).text


def _load(db: Database, session: str) -> Insertions:
    rows = db.rows("SELECT mark, briefing, beside FROM proxy_insertions WHERE session = ?", session)
    return {digest: Insertion(briefing, text) for digest, briefing, text in rows}


def _save(db: Database, session: str, insertions: Insertions) -> None:
    now = times.now()
    rows = [(session, digest, *insertion, now) for digest, insertion in insertions.items()]
    with db.transaction():
        db.run_many("INSERT OR IGNORE INTO proxy_insertions VALUES (?, ?, ?, ?, ?)", rows)


def expire_insertions(db: Database) -> None:
    """Delete the insertions of sessions that have had no new message for `INSERTION_DAYS`."""
    db.run(
        """DELETE FROM proxy_insertions WHERE session IN (
               SELECT session FROM proxy_insertions GROUP BY session HAVING max(at) < ?)""",
        times.shifted(times.now(), days=-INSERTION_DAYS),
    )
