"""Conversations whose agent was shown an entry that has since been purged.

No transcript need hold that entry, and its words are gone. So nothing can tell whether the agent repeats it.
"""

import hashlib
from collections.abc import Iterable

from toldonce.history.turns import Turns
from toldonce.model import times
from toldonce.model.conversation import Conversation
from toldonce.model.entry import Entry
from toldonce.model.session import conversation_of
from toldonce.store.sqlite.database import Database
from toldonce.store.store import Store
from toldonce.store.tombstones import add_tombstone, tombstones_with_prefix


def conversations_told(store: Store, entries: Iterable[Entry]) -> set[str]:
    """Return the ids of the conversations to which one of the entries was delivered, or whose agent wrote it."""
    keys = {
        delivery.session
        for entry in entries
        for moments in (None, ["write"])
        for delivery in store.sessions.delivered(entry=entry.id, moments=moments)
        if not delivery.withheld
    }
    given = {conversation_of(key) for key in keys}
    parents = {conversation.rpartition("/")[0] for conversation in given} - {""}  # a subagent reports to its parent
    return {Turns(store.db).as_stored(Conversation(id=each)).id for each in given | parents}


def withhold_agents(db: Database, conversations: Iterable[str]) -> None:
    """Keep out all that their agents say from now on."""
    for conversation in conversations:
        if not withheld_since(db, conversation):
            add_tombstone(db, _prefix(conversation) + times.now())


def withheld_since(db: Database, conversation: str) -> str | None:
    prefix = _prefix(conversation)
    return min((name.removeprefix(prefix) for name in tombstones_with_prefix(db, prefix)), default=None)


def _prefix(conversation: str) -> str:
    return f"told:{hashlib.sha256(conversation.encode()).hexdigest()[:16]}:"
