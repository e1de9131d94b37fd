"""Deleting for good. Only ids stay, as tombstones, so that no import or ingest brings anything back.

It names no other package's table or key: `tables` says how the text in each table is reached.
"""

import json
from collections.abc import Sequence

from toldonce.model.entry import Entry
from toldonce.model.project import Project
from toldonce.store.sessions import Sessions
from toldonce.store.sqlite.database import IN_JSON, Database
from toldonce.store.store import Store
from toldonce.store.tables import MEMORY_TABLES, SESSION_TABLES, Table


def delete_from_memory(
    store: Store, entries: Sequence[Entry], conversation: str | None, project: Project | None
) -> None:
    """Delete the entries and the project, with every row that refers to them. Call it in a transaction."""
    db, ids, sequence = store.db, json.dumps([entry.id for entry in entries]), store.flags.next_sequence()
    db.run("INSERT OR REPLACE INTO tombstones SELECT value, ? FROM json_each(?)", sequence, ids)
    db.run(f"DELETE FROM entries WHERE id {IN_JSON}", ids)
    if conversation:
        db.run("INSERT OR IGNORE INTO tombstones VALUES (?, ?)", f"conversation:{conversation}", sequence)
    if project:
        db.run("DELETE FROM projects WHERE id = ?", project.id)
    _empty_caches(db, MEMORY_TABLES)


def delete_from_sessions(
    sessions: Sessions, entries: Sequence[Entry], conversation: str | None, project: Project | None
) -> None:
    """Delete what the sessions hold of the entries, the conversation and the project."""
    db, ids = sessions.db, json.dumps([entry.id for entry in entries])
    # A session that an entry was learned from still holds the words in its raw state.
    conversations = {str(entry.source.get("conversation")) for entry in entries if entry.source}
    sources = json.dumps([key for source in conversations for key in sessions.of_conversation(source)])
    with db.transaction():
        _empty_caches(db, SESSION_TABLES)
        for name, table in SESSION_TABLES.items():
            columns = db.column("SELECT name FROM pragma_table_info(?)", name)
            if "entry" in columns:
                db.run(f'DELETE FROM "{name}" WHERE entry {IN_JSON}', ids)
            elif "session" in columns and table.text != "none":
                db.run(f'DELETE FROM "{name}" WHERE session {IN_JSON}', sources)
            if project and "project" in columns:
                db.run(f'DELETE FROM "{name}" WHERE project = ?', project.id)
            # What began before its project existed is known only by its folder.
            if project and "folder" in columns:
                db.run(f'DELETE FROM "{name}" WHERE folder = ?', project.root)
        if conversation:
            db.run(f"DELETE FROM sessions WHERE key {IN_JSON}", json.dumps(sessions.of_conversation(conversation)))
        sessions.clear_text_from_notes()


def _empty_caches(db: Database, tables: dict[str, Table]) -> None:
    for name, table in tables.items():
        if table.text == "cache":
            db.run(f'DELETE FROM "{name}"')
