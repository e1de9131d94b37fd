"""Keeping signed thinking valid. Claude refuses a thinking block unless all before it is as when it was made.

Additions are repeated, so that holds as a rule. Where one is gone, as after a purge, the blocks that were made under it
are left out, which the API allows. To know which, each signature is stored with a hash of our changes to its request.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace

from toldonce.model import times
from toldonce.proxy.formats import Changes, ChatRequest, Json, signatures_in
from toldonce.store.sessions import SESSION_DAYS
from toldonce.store.sqlite.database import Database


class SignedThinking:
    """It serves all end users too, and holds no text, so a chat can go on after its user's memory was erased."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def without_broken(self, request: ChatRequest, changes: Changes) -> Changes:
        """Return the changes, and the signatures to leave out because of them."""
        dropped: list[str] = []
        for position, message in enumerate(request.messages):
            before = replace(changes, dropped=tuple(dropped))
            for signature in signatures_in(message):
                made_under = self._db.value("SELECT changes FROM proxy_thinking WHERE signature = ?", _hash(signature))
                if (made_under != _digest(signature, before, position)) if made_under else dropped:
                    dropped.append(signature)
        return replace(changes, dropped=tuple(dropped))

    def save(self, request: ChatRequest, changes: Changes, answer: Iterable[Json]) -> None:
        rows = [
            (_hash(signature), _digest(signature, changes, len(request.messages)), times.now())
            for message in answer
            for signature in signatures_in(message)
        ]
        if rows:
            with self._db.transaction():
                self._db.run_many("INSERT OR REPLACE INTO proxy_thinking VALUES (?, ?, ?)", rows)

    def expire(self) -> None:
        self._db.run("DELETE FROM proxy_thinking WHERE at < ?", times.shifted(times.now(), days=-SESSION_DAYS))


def _digest(signature: str, changes: Changes, position: int) -> bytes:
    """Hash the changes before that position. With the signature in it, nobody can try guesses of their text."""
    added = [addition.text for at, addition in sorted(changes.after_message.items()) if at < position]
    return _hash(signature, changes.briefing and changes.briefing.text, added, changes.dropped)


def _hash(*values: object) -> bytes:
    return hashlib.sha256(json.dumps(values).encode()).digest()[:16]
