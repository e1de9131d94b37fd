"""What memory adds to a request.

Whatever was added for a message is kept, and added again whenever that history returns: a prompt cache then finds
the same bytes, and the model does not lose what it was told.
"""

from dataclasses import replace

from toldonce.clients.transcripts.chat import steps_of
from toldonce.hooks.pipeline import handle_call
from toldonce.model import events
from toldonce.model.conversation import Turn
from toldonce.model.events import MARK, HookCall
from toldonce.proxy.answers import Json
from toldonce.proxy.conversations import Insertion
from toldonce.proxy.exchange import CLIENT, Exchange
from toldonce.runtime import Runtime
from toldonce.store.database import new_id

_NO_CLIENT_LIMIT = 100_000  # bytes; nothing cuts our text here, so each moment's own budget is the bound
Insertions = dict[bytes, Insertion]  # by the mark of their message


def with_memory(runtime: Runtime, exchange: Exchange) -> bytes | None:
    """The request's new body, or None when there is nothing to add."""
    chat = exchange.chat
    positions = {mark: position for position, mark in reversed(list(enumerate(exchange.marks)))}
    stored = exchange.ledger.insertions(exchange.session)
    kept = _still_standing(exchange, stored, positions)
    opening = _branch_off(runtime, exchange, kept) if not kept or kept != stored else ""
    position, prompt = _latest_prompt(chat.messages)
    if (mark := exchange.marks[position]) not in kept and (prompt or not kept):
        beside = _say(runtime, exchange, events.Prompted(prompt)) if prompt else ""
        kept[mark] = Insertion(None if kept else opening, beside)
    exchange.ledger.keep(exchange.session, kept)
    # An app that puts `toldonce context` in its system prompt needs no second briefing.
    briefing = "" if MARK in chat.system else _briefing(kept) or ""
    besides = {positions[mark]: each.beside for mark, each in kept.items() if each.beside and mark in positions}
    return chat.with_memory(briefing, besides) if briefing or besides else None


def _still_standing(exchange: Exchange, stored: Insertions, positions: dict[bytes, int]) -> Insertions:
    """Those whose message the model will see again. Without the briefing there are none: the session starts anew."""
    # A server that keeps the history itself also keeps what was added to it.
    kept = {mark: each for mark, each in stored.items() if mark in positions or exchange.chat.anchor}
    # Two chats may open with the same words, and the later one must get the memory as it is now.
    opens_anew = exchange.marks[-1] in kept and kept[exchange.marks[-1]].briefing is not None
    return {} if opens_anew or _briefing(kept) is None else kept


def _branch_off(runtime: Runtime, exchange: Exchange, kept: Insertions) -> str:
    """Move to a new session, which has seen only what is kept, as after an edited message. Returns its briefing."""
    earlier, exchange.session = _session(exchange).key, new_id()
    briefing = _say(runtime, exchange, events.Started())
    if shown := "".join(each.beside for each in kept.values()):
        for delivery in runtime.store.sessions.deliveries("session = ? AND moment = 'prompt'", earlier):
            if f"[{delivery.name}]" in shown:
                runtime.store.sessions.record(replace(delivery, session=_session(exchange).key))
    return briefing


def _briefing(insertions: Insertions) -> str | None:
    return next((each.briefing for each in insertions.values() if each.briefing is not None), None)


def _latest_prompt(messages: list[Json]) -> tuple[int, str]:
    """The position and the words of the last message that the human typed. Tool results come as `user` too."""
    for position in reversed(range(len(messages))):
        if messages[position].get("role") == "user":
            typed = [step.text for step in steps_of([messages[position]]) if isinstance(step, Turn)]
            if typed:
                return position, "\n".join(typed)
    return -1, ""


def _session(exchange: Exchange) -> events.Session:
    return events.Session(client=CLIENT, id=exchange.session, folder=exchange.where.folder, tools=False)


def _say(runtime: Runtime, exchange: Exchange, event: events.Event) -> str:
    call = HookCall(session=_session(exchange), events=[event], limit=_NO_CLIENT_LIMIT, notifies=False)
    return handle_call(runtime, call, project=exchange.where.project).text
