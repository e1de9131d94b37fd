"""Keeping out what was said in a pause or before a purge, which a client resends with every request.

A message has no time. It was said between the last one that passed through the proxy and now. If the history is not
recognised, it may have been said at any time, in any project.
"""

from toldonce.calls.end_users import may_have_been_erased
from toldonce.history.turns import Turns
from toldonce.model import times
from toldonce.proxy.conversations import Exchange
from toldonce.store.store import Store
from toldonce.store.tombstones import has_tombstones


def withhold(store: Store, exchange: Exchange) -> None:
    """Keep out of memory what the exchange may hold of a pause or a purge. An answer goes with its prompt."""
    closed, now = store.gate.closed(exchange.location.project, exchange.location.folder), times.now()
    position, last = exchange.prompt_position, exchange.request.last_position
    if 0 <= position < exchange.first_new:  # a retry, or the results of tools
        said, turns = exchange.time_of(position), Turns(store.db)
        exchange.is_withheld |= said in closed if said else _was_anything_withheld(store)
        is_purged = turns.is_purged(exchange.conversation) or turns.step_tombstones(exchange.conversation)
        if exchange.is_withheld or is_purged:
            exchange.prompt = ""
    since = exchange.last_seen.at if exchange.last_seen else ""
    if closed.overlaps(since, now) or (exchange.has_unseen_past and _was_anything_withheld(store)):
        # Only a prompt that ends the request is known to have been typed just now.
        if position >= exchange.first_new and position != last:
            exchange.prompt = ""
        exchange.is_withheld |= position != last
        exchange.first_new = max(exchange.first_new, last)


def _was_anything_withheld(store: Store) -> bool:
    was_closed = has_tombstones(store.db) or store.gate.closed_places() or store.gate.pauses()
    return bool(was_closed) or may_have_been_erased(store.db.home)
