"""Deleting for good. Only ids stay, as tombstones, so that no import or ingest brings anything back.

It names no other package's table or key: `tables` says how the text in each table is reached.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence

from toldonce.model.entry import WRITTEN_KINDS, Entry
from toldonce.model.project import Project
from toldonce.store.graph.erased import erase_from_versions
from toldonce.store.redact import strings_in
from toldonce.store.sessions import Sessions
from toldonce.store.sqlite.database import IN_JSON, Database
from toldonce.store.store import Store
from toldonce.store.tables import MEMORY_TABLES, SESSION_TABLES, Table

CONVERSATION = "conversation:"  # before an id, in a tombstone


def delete_from_memory(store: Store, tombstones: Iterable[str], projects: Sequence[Project] = ()) -> list[Entry]:
    """Lay the tombstones, and delete the entries that they name and the projects, with every row that refers to them.

    Return the entries, with those that quote them or a purged conversation. Call it in a transaction.
    """
    db, tombstones = store.db, set(tombstones)
    entries = entries_taken_by(store, tombstones, projects)
    ids = [entry.id for entry in entries]
    laid = json.dumps([*tombstones, *ids])
    db.run("INSERT OR REPLACE INTO tombstones SELECT value, ? FROM json_each(?)", store.flags.next_sequence(), laid)
    db.run(f"DELETE FROM entries WHERE id {IN_JSON}", json.dumps(ids))
    db.run(f"DELETE FROM projects WHERE id {IN_JSON}", json.dumps([project.id for project in projects]))
    conversations = [name.removeprefix(CONVERSATION) for name in tombstones if name.startswith(CONVERSATION)]
    store.exceptions.purge(tombstones, conversations)
    erase_from_versions(store, tombstones)
    _empty_caches(db, MEMORY_TABLES)
    return entries


def entries_taken_by(store: Store, tombstones: Collection[str], projects: Sequence[Project] = ()) -> list[Entry]:
    """Return the entries that a purge takes: those named, and what toldonce made of them or of a conversation."""
    entries = store.entries.many(tombstones) + store.entries.select([p.id for p in projects], statuses=None)
    for tombstone in tombstones:
        if tombstone.startswith(CONVERSATION):
            entries += store.entries.recorded_from(tombstone.removeprefix(CONVERSATION))
    found = {entry.id: entry for entry in entries}
    pending = [entry for entry in entries if entry.kind in ("correction", "failure", "lesson")]
    while pending:
        links = store.links.select(target=pending.pop().id, type="grew_from", removed=True)
        for entry in store.entries.many(link.source for link in links):
            if entry.kind == "lesson" and entry.id not in found:
                found[entry.id] = entry
                pending.append(entry)
    return list(found.values())


def folders_of(store: Store, project: Project) -> list[str]:
    """Return the folders in `sessions.db` that belong to the project. What began before it existed has only those."""
    db = store.sessions.db
    folders = {folder for session in store.sessions.select() for folder in session.notes.folders}
    for name in SESSION_TABLES:
        if "folder" in _columns(db, name):
            folders.update(db.column(f'SELECT DISTINCT folder FROM "{name}"'))
    return [
        folder
        for folder in folders
        if folder == project.root or (folder and (found := store.projects.find(folder)) and found.id == project.id)
    ]


def raw_state(sessions: Sessions) -> Iterator[tuple[str, str, str]]:
    """Yield the session, time and text of each row that `delete_from_sessions` takes from one of its `sources`."""
    for name, table in SESSION_TABLES.items():
        columns = _columns(sessions.db, name)
        if table.text == "cascade" and "session" in columns and "entry" not in columns:
            for values in sessions.db.rows(f'SELECT * FROM "{name}"'):
                row = dict(zip(columns, values, strict=True))
                said = json.loads(row["detail"]) if "detail" in row else row
                at = row.get("at") or said.get("at")
                yield row["session"], at if isinstance(at, str) else "", "\n".join(strings_in(said))


def delete_from_sessions(
    sessions: Sessions,
    entries: Sequence[Entry],
    conversation: str | None,
    project: Project | None,
    folders: Sequence[str],
    sources: Sequence[str] = (),
    *,
    entries_alone: bool = False,
) -> None:
    """Delete what the sessions hold of the entries, the conversation, and the project with its folders.

    `sources` are further sessions whose raw state holds the words. A table is reached by its columns `entry`,
    `session`, `project` and `folder`. `entries_alone` says that the purge takes nothing but the entries.
    """
    db, ids = sessions.db, json.dumps([entry.id for entry in entries])
    conversations = {str(entry.source.get("conversation")) for entry in entries if entry.source}
    with db.transaction():
        # A session that an entry was learned from, or that worked in the project and moved on, keeps its log.
        # Its raw state still holds the words.
        sources = [*sources, *(key for source in conversations for key in sessions.of_conversation(source))]
        sources += [session.key for session in sessions.select() if set(session.notes.folders) & set(folders)]
        _empty_caches(db, SESSION_TABLES)
        # Quotes first, while the log of deliveries still has the names.
        for name, table in sorted(SESSION_TABLES.items(), key=lambda item: item[1].text != "quotes"):
            columns = _columns(db, name)
            if table.text == "quotes":
                is_named = entries_alone and all(entry.kind in WRITTEN_KINDS for entry in entries)
                _delete_quotes(sessions, name, entries if is_named else None)
            elif "entry" in columns:
                db.run(f'DELETE FROM "{name}" WHERE entry {IN_JSON}', ids)
            elif "session" in columns and table.text != "none":
                db.run(f'DELETE FROM "{name}" WHERE session {IN_JSON}', json.dumps(sources))
            if project and "project" in columns:
                db.run(f'DELETE FROM "{name}" WHERE project = ?', project.id)
            if "folder" in columns:
                db.run(f'DELETE FROM "{name}" WHERE folder {IN_JSON}', json.dumps(list(folders)))
        if conversation:
            db.run(f"DELETE FROM sessions WHERE key {IN_JSON}", json.dumps(sessions.of_conversation(conversation)))
        sessions.clear_text_from_notes()


def _columns(db: Database, table: str) -> list[str]:
    return db.column("SELECT name FROM pragma_table_info(?)", table)


def _delete_quotes(sessions: Sessions, table: str, entries: Sequence[Entry] | None) -> None:
    """Delete the rows that show one of the entries, under any name that it has had. With None, delete all."""
    if entries is None:
        sessions.db.run(f'DELETE FROM "{table}"')
        return
    for column in sessions.db.column("SELECT name FROM pragma_table_info(?) WHERE type = 'TEXT'", table):
        sql = f'DELETE FROM "{table}" WHERE EXISTS (SELECT 1 FROM json_each(?) WHERE instr("{column}", value))'
        sessions.db.run(sql, json.dumps(sorted(_signs_of(sessions, entries))))


def _signs_of(sessions: Sessions, entries: Sequence[Entry]) -> set[str]:
    shown_as = {delivery.name for entry in entries for delivery in sessions.delivered(entry=entry.id)}
    return shown_as | {sign for entry in entries for sign in (entry.name, entry.text[:40]) if sign}


def _empty_caches(db: Database, tables: dict[str, Table]) -> None:
    for name, table in tables.items():
        if table.text == "cache":
            db.run(f'DELETE FROM "{name}"')
