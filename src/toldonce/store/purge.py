"""Deleting for good. Only ids stay, as tombstones, so that no import or ingest brings anything back."""

import json
from collections.abc import Sequence

from toldonce.history.turns import Turns
from toldonce.model.entry import Entry
from toldonce.model.project import Project
from toldonce.store.store import Store

_TABLES_WITH_A_PROJECT = "SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE c.name = 'project'"


def with_what_quotes_them(store: Store, entries: Sequence[Entry]) -> list[Entry]:
    """A lesson quotes the corrections and failures that it grew from, and a theme its lessons."""
    found = {entry.id: entry for entry in entries}
    pending = [entry for entry in entries if entry.kind in ("correction", "failure", "lesson")]
    while pending:
        links = store.links.where("l.target = ? AND l.type = 'grew_from'", pending.pop().id)
        for entry in store.entries.many(link.source for link in links):
            if entry.kind == "lesson" and entry.id not in found:
                found[entry.id] = entry
                pending.append(entry)
    return list(found.values())


def recorded_from(store: Store, conversation: str) -> list[Entry]:
    """What toldonce took from a conversation by itself, and nobody has adopted since."""
    return store.entries.where(
        """e.author = 'toldonce' AND v.content ->> '$.source.conversation' = ?
           AND (e.kind IN ('episode', 'correction', 'failure', 'lesson') OR e.status != 'active')""",
        conversation,
    )


def sessions_of(store: Store, conversation: str) -> list[str]:
    """Their keys, subagents included."""
    sql = "SELECT key FROM sessions WHERE instr(key || '/', ':' || ? || '/')"
    return store.sessions.db.column(sql, conversation)


def purge(
    store: Store, entries: Sequence[Entry], *, conversation: str | None = None, project: Project | None = None
) -> None:
    """The text is off the disk only after each file has erased its traces."""
    ids = json.dumps([entry.id for entry in entries])
    with store.transaction():
        sequence = store.flags.next_sequence()
        store.db.run("INSERT OR REPLACE INTO tombstones SELECT value, ? FROM json_each(?)", sequence, ids)
        store.db.run("DELETE FROM entries WHERE id IN (SELECT value FROM json_each(?))", ids)
        if conversation:
            store.db.run("INSERT OR IGNORE INTO tombstones VALUES (?, ?)", f"conversation:{conversation}", sequence)
            Turns(store.db).purge(conversation)
        if project:
            store.db.run("DELETE FROM projects WHERE id = ?", project.id)
            Turns(store.db).drop_deleted_words()
    state = store.sessions.db
    with state.transaction():
        state.run("DELETE FROM deliveries WHERE entry IN (SELECT value FROM json_each(?))", ids)
        # These hold worded entries, or words taken from them, with nothing to say which.
        state.run("UPDATE sessions SET notes = json_remove(notes, '$.waiting', '$.trail')")
        state.run("DELETE FROM proxy_insertions")
        for source in {str(entry.source.get("conversation")) for entry in entries if entry.source}:
            for key in sessions_of(store, source):  # its raw state still holds the words that were learned from
                state.run(
                    "UPDATE sessions SET notes = json_remove(notes, '$.prompts', '$.learning') WHERE key = ?", key
                )
                state.run("DELETE FROM activity WHERE session = ?", key)
        for key in sessions_of(store, conversation) if conversation else ():
            state.run("DELETE FROM sessions WHERE key = ?", key)
        if project:
            for table in state.column(_TABLES_WITH_A_PROJECT):
                state.run(f'DELETE FROM "{table}" WHERE project = ?', project.id)
            # A session that began before its project existed is known only by its folder.
            state.run("DELETE FROM sessions WHERE project IS NULL AND folder = ?", project.root)
            state.run("DELETE FROM jobs WHERE folder = ?", project.root)
