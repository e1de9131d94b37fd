"""Reads over all the entries of a project, for upkeep and import. Each takes only the fields that it needs."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from toldonce.model.entry import GLOBAL, NOTE_FIELDS, Layer
from toldonce.store.sqlite.database import IN_JSON, Database
from toldonce.store.store import Store

_CURRENT = "entries e CROSS JOIN versions v ON v.id = e.head"
_IS_IN_FORCE = "e.status = 'active' AND coalesce(e.progress, '') NOT IN ('done', 'dropped')"
_CACHE_KIBIBYTES = 256 * 1024


class LayerInputs(NamedTuple):
    id: str
    layer: Layer
    is_in_force: bool  # active, and not a task that is closed
    pinned: bool
    is_pending: bool  # an open task, or a reminder that has not been shown
    weight: float
    written: str  # when a person or an agent last wrote it; for what only toldonce wrote, its latest change


class DeliveryCount(NamedTuple):
    sessions: int
    latest: str


class EntryFields(NamedTuple):
    id: str
    version_id: str
    name: str
    kind: str
    at_commit_since: int  # when it was first written at the commit that it names now, in seconds since 1970
    fields: dict[str, Any]  # None for one at its default


def layer_inputs(db: Database, project: str) -> list[LayerInputs]:
    sql = f"""
        SELECT e.id, e.layer, {_IS_IN_FORCE}, e.pinned,
               coalesce(e.progress IN ('open', 'doing'), 0) OR (e.remind_from IS NOT NULL AND e.reminded IS NULL),
               coalesce(v.content ->> 'weight', 0.5),
               iif(v.author != 'toldonce' OR e.author = 'toldonce', e.updated, coalesce(
                   (SELECT max(recorded) FROM versions WHERE entry = e.id AND author != 'toldonce'), e.created))
        FROM {_CURRENT} WHERE e.project = ?"""
    return list(map(LayerInputs._make, db.rows(sql, project)))


def deliberate_links(db: Database, project: str) -> list[tuple[str, str, float]]:
    """Return the source, target and weight of each link that a person or an agent made, except contradictions.

    Both of its ends are active, and one is in the project.
    """
    sql = """SELECT a.id, b.id, l.weight
             FROM links l JOIN entries a ON a.id = l.source JOIN entries b ON b.id = l.target
             WHERE l.removed IS NULL AND l.type != 'contradicts' AND l.author != 'toldonce'
             AND a.status = 'active' AND b.status = 'active' AND ? IN (a.project, b.project)"""
    return db.rows(sql, project)


def fields_in_force(db: Database, project: str, kinds: Sequence[str], names: Sequence[str]) -> Iterator[EntryFields]:
    """Yield two or more named fields of each entry that is in force and not disproven, one entry at a time."""
    paths = ", ".join(f"'$.{name}'" for name in names)
    sql = f"""
        SELECT e.id, e.head, substr(e.name, 1, instr(e.name || '@', '@') - 1), e.kind,
               unixepoch(iif(v.version = 1, e.created, (
                   SELECT min(recorded) FROM versions
                   WHERE entry = e.id AND content ->> 'commit' IS v.content ->> 'commit'))),
               json_extract(v.content, {paths})
        FROM {_CURRENT} WHERE e.project = ? AND e.kind {IN_JSON}
        AND {_IS_IN_FORCE} AND v.content ->> 'verdict' IS NOT 'disproven'"""
    for *columns, values in db.connection.execute(sql, (project, json.dumps(kinds))):
        yield EntryFields._make([*columns, dict(zip(names, json.loads(values), strict=True))])


def disproven_hypotheses(db: Database, project: str) -> list[str]:
    """Return their ids."""
    sql = f"""SELECT e.id FROM {_CURRENT}
              WHERE e.project = ? AND e.kind = 'hypothesis' AND v.content ->> 'verdict' = 'disproven'"""
    return db.column(sql, project)


def delivery_counts(sessions: Database, after: str, *, except_at: Sequence[str]) -> dict[str, DeliveryCount]:
    """Return in how many sessions each entry was delivered since then, at any moment but those, and when last."""
    sql = f"""SELECT entry, count(DISTINCT session), max(at) FROM deliveries
              WHERE entry IS NOT NULL AND at > ? AND moment NOT {IN_JSON} GROUP BY entry"""
    return {entry: DeliveryCount(*count) for entry, *count in sessions.rows(sql, after, json.dumps(except_at))}


def session_keys(sessions: Database, project: str, active_after: str) -> list[str]:
    return sessions.column("SELECT key FROM sessions WHERE project = ? AND active > ?", project, active_after)


def often_delivered(sessions: Database, project: str, after: str, moments: Sequence[str], at_least: float) -> list[str]:
    """Return the ids of the entries that were delivered at those moments in so many of the project's sessions."""
    sql = f"""SELECT d.entry FROM deliveries d JOIN sessions s ON s.key = d.session
              WHERE s.project = ? AND d.at > ? AND d.moment {IN_JSON} AND d.entry IS NOT NULL
              GROUP BY d.entry HAVING count(DISTINCT d.session) >= ?"""
    return sessions.column(sql, project, after, json.dumps(moments), at_least)


class EntryWords(NamedTuple):
    id: str
    version: int
    file: str | None  # that it was imported from
    text: str
    notes: list[str]


def latest_words(db: Database, projects: Sequence[str], kinds: Sequence[str], most: int) -> list[EntryWords]:
    """Return the words of the active entries that were changed last, so many of each kind in each project."""
    latest = "e.project = ? AND e.kind = ? AND e.status = 'active' ORDER BY e.updated DESC LIMIT ?"
    return [words for project in projects for kind in kinds for words in _words_where(db, latest, project, kind, most)]


def words_of(db: Database, ids: Iterable[str]) -> list[EntryWords]:
    return _words_where(db, f"e.id {IN_JSON}", json.dumps(list(ids)))


def _words_where(db: Database, condition: str, *parameters: Any) -> list[EntryWords]:
    notes = ", ".join(f"content ->> '{name}'" for name in NOTE_FIELDS)
    sql = f"""SELECT e.id, v.version, content ->> '$.source.file', content ->> 'text', {notes}
              FROM {_CURRENT} WHERE {condition}"""
    return [EntryWords._make([*row[:4], list(filter(None, row[4:]))]) for row in db.rows(sql, *parameters)]


class EntrySource(NamedTuple):
    """An entry's name, and the file that it was imported from, if any."""

    id: str
    project: str
    name: str
    file: str | None
    digest: str | None  # of what the file said
    removed: bool  # archived because it left its file
    redactor: int | None  # the one that masked a part of it, if any did


def entry_sources(store: Store, project: str) -> list[EntrySource]:
    """Return a row for each entry of the project and each global one, oldest first, without loading contents."""
    rows = store.db.rows(
        """SELECT e.id, e.project, e.name, content ->> '$.source.file', content ->> '$.source.digest',
                  e.status = 'archived' AND content ->> '$.source.removed',
                  iif(instr(content, '[REDACTED:'), ifnull(content ->> '$.source.redactor', 1), NULL)
           FROM entries e CROSS JOIN versions v ON v.id = e.head WHERE e.project IN (?, ?) ORDER BY e.number""",
        project,
        GLOBAL,
    )
    return [EntrySource._make(row) for row in rows]


@contextmanager
def large_transaction(store: Store) -> Iterator[None]:
    """Run a transaction with room for its pages in memory, so that other writers wait as little as possible."""
    connection = store.db.connection
    usual = connection.pragma("cache_size")
    connection.pragma("cache_size", -_CACHE_KIBIBYTES)
    try:
        with store.transaction():
            yield
    finally:
        connection.pragma("cache_size", usual)
