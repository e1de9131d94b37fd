"""The history that waits to be read, as `setup` and `status` tell of it. Nothing here stores or sends any of it."""

import os
from contextlib import suppress

from toldonce.clients.registry import find_client, transcript_readers
from toldonce.history.turns import Turns
from toldonce.learn.ledger import JobLedger
from toldonce.learn.messages import messages_of
from toldonce.model.project import Project
from toldonce.store.store import Store
from toldonce.text.display import counted


def past_sessions(store: Store | None = None) -> dict[str, int]:
    """Return how many sessions each client keeps on this machine, by name, less the files that `store` has read."""
    found: dict[str, int] = {}
    for reader in transcript_readers():
        for path in reader.find():
            with suppress(OSError):  # `ingest` says what is wrong with it
                if path.stat().st_size and not (store and Turns(store.db).file_state(os.path.realpath(path))):
                    found[reader.client] = found.get(reader.client, 0) + reader.count_sessions(path)
    return {client: found[client] for client in sorted(found, key=found.__getitem__, reverse=True) if found[client]}


def describe(sessions: dict[str, int]) -> str:
    titles = [find_client(name).title for name in sessions]
    each = ", ".join(f"{number:,} of {title}" for title, number in zip(titles, sessions.values(), strict=True))
    return counted(sum(sessions.values()), "past session") + (f" ({each})" if titles[1:] else f" of {titles[0]}")


def unlearned_sessions(store: Store, project: Project | None) -> int:
    """Return how many of the project's recorded sessions hold messages that `learn` has yet to read."""
    read, waiting = JobLedger(store.db).read(), set[int]()
    for message in messages_of(store, project) if project else ():
        session = message.typed.conversation_number
        if session not in waiting and message.key not in read and message.is_worth_reading:
            waiting.add(session)
    return len(waiting)
