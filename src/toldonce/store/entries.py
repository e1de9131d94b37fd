"""Reading entries and their history."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from toldonce.errors import NotFound
from toldonce.model import times
from toldonce.model.entry import GLOBAL, LESSON_KEY, REPOSITORY, Content, Entry, Status, Version, from_stored
from toldonce.store.sqlite.database import IN_JSON, Database, Row, placeholders
from toldonce.text.display import clip, slug
from toldonce.text.hidden import without_hidden

_JOINED = "entries e CROSS JOIN versions v ON v.id = e.head"
_SELECT = f"""
    SELECT v.content, e.id, e.project, v.version, v.id, e.author, v.origin, e.created, e.updated,
           e.layer, e.stale, e.accepted, e.name, e.pinned
    FROM {_JOINED}
"""
_COLUMNS = ("id", "project", "version", "version_id", "author", "origin", "created", "updated", "layer", "stale")
_ACTION_CUES = ("paths", "commands", "forbids", "checks")
_STATED_KINDS = ("rule", "rejection", "decision")
_STATED = f"""e.kind IN {_STATED_KINDS} AND e.author = 'toldonce' AND v.origin IS NULL
    AND v.content ->> '$.source.turn' IS NOT NULL AND v.content ->> '$.source.learned' IS NULL"""
_SESSIONS = f"v.content ->> '$.details.{LESSON_KEY}.sessions'"
_REPEATED = f"""{_SESSIONS} >= ifnull(v.content ->> '$.details.{LESSON_KEY}.needs', 2)
    AND v.content ->> '$.details.{LESSON_KEY}.quotes' IS NOT NULL"""
_SELECT_VERSIONS = "SELECT id, entry, version, parents, author, origin, recorded, note, content FROM versions"


class Head(NamedTuple):
    """An entry without its content, which is much quicker to read."""

    id: str
    project: str
    name: str
    kind: str
    status: Status
    accepted: bool
    version_id: str
    created: str
    sequence: int  # of its latest change


class OpenTask(NamedTuple):
    id: str
    progress: str
    due: str | None
    created: str


class Entries:
    """The named queries on entries. In every filter, None means any."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def _where(self, condition: str, *parameters: Any) -> list[Entry]:
        """Return the entries for SQL over `entries e` and its head `versions v`."""
        return [_entry(row) for row in self._db.rows(f"{_SELECT} WHERE {condition}", *parameters)]

    def find(self, entry_id: str) -> Entry | None:
        return next(iter(self._where("e.id = ?", entry_id)), None)

    def get(self, entry_id: str) -> Entry:
        if entry := self.find(entry_id):
            return entry
        raise NotFound(f"No entry has the id {clip(entry_id, 80)}.")

    def many(self, ids: Iterable[str]) -> list[Entry]:
        """Return the entries in the order given, without those that are gone."""
        if not (ids := list(ids)):
            return []
        found = {entry.id: entry for entry in self._where(f"e.id {IN_JSON}", json.dumps(ids))}
        return [found[entry_id] for entry_id in ids if entry_id in found]

    def named(self, project: str, name: str) -> Entry | None:
        return next(iter(self._where("e.project = ? AND e.name = ?", project, slug(name))), None)

    def wordings(self, project: str, name: str | None = None) -> list[Entry]:
        """Return the repository's entries, or those of one name: one for each wording that its branches have."""
        if name is None:
            return self._where("e.project = ? AND e.name LIKE '%@%' AND v.origin = ?", project, REPOSITORY)
        return self._where("e.project = ?1 AND e.name BETWEEN ?2 || '@' AND ?2 || '@~'", project, name)

    def resolve(self, visible: Sequence[str], handle: str, within: Sequence[str] | None = None) -> Entry:
        """Return the entry for a name, looked for in the `visible` projects in order, or `project/name`, or an id.

        Projects that are not `within` the list are treated as if they did not exist.
        """
        project_name, _, name = handle.strip().strip("[]").rpartition("/")
        if project_name:
            visible = self._db.column("SELECT id FROM projects WHERE ? IN (name, id)", slug(project_name))
        visible = [project for project in visible if within is None or project in within]
        for project in visible:
            if entry := self.named(project, name):
                return entry
        if wordings := [each for project in visible for each in self.wordings(project, slug(name))]:
            return max(wordings, key=lambda each: (each.status == "active", each.updated))
        if (entry := self.find(slug(handle))) and (within is None or entry.project in within):
            return entry
        # A stored name may hold a hidden character, and is shown without it.
        unusual = f"SELECT id, name FROM entries WHERE project IN ({placeholders(visible)}) AND name GLOB '*[^ -~]*'"
        for entry_id, stored in self._db.rows(unusual, *visible):
            if slug(without_hidden(stored)) == slug(name):
                return self.get(entry_id)
        raise NotFound(f"No entry is named {clip(handle, 100)!r}. {self._suggestion(visible, slug(name), within)}")

    def select(
        self,
        projects: Sequence[str] | None,
        *,
        kinds: Sequence[str] | None = None,
        statuses: Sequence[str] | None = ("active",),
        progress: str | None = None,
        updated_after: str | None = None,
        limit: int = -1,
        offset: int = 0,
    ) -> list[Entry]:
        """Return the matching entries, the most recently changed first."""
        condition, values = _filter(projects, kinds, statuses, progress)
        if updated_after:
            condition, values = f"{condition} AND e.updated > ?", [*values, updated_after]
        # The cut comes before the join, so that only the chosen entries' contents are read.
        order = "ORDER BY e.updated DESC, e.number DESC"
        chosen = f"SELECT number FROM entries e WHERE {condition} {order} LIMIT ? OFFSET ?"
        return self._where(f"e.number IN ({chosen}) {order}", *values, limit, offset)

    def heads(
        self,
        projects: Sequence[str] | None,
        *,
        kinds: Sequence[str] | None = None,
        statuses: Sequence[str] | None = ("active",),
    ) -> list[Head]:
        """Return the matching entries without their content, in the order in which they were added."""
        condition, values = _filter(projects, kinds, statuses)
        return self._heads(f"{condition} ORDER BY number", *values)

    def heads_of(self, ids: Iterable[str]) -> dict[str, Head]:
        """Return those of the entries that exist, by id and without their content."""
        return {head.id: head for head in self._heads(f"id {IN_JSON}", json.dumps(list(ids)))}

    def changed_between(self, after: int, up_to: int, limit: int) -> list[Head]:
        """Return the entries whose latest change has a sequence number in that range, oldest change first."""
        return self._heads("sequence > ? AND sequence <= ? ORDER BY sequence LIMIT ?", after, up_to, limit)

    def count(
        self,
        projects: Sequence[str] | None = None,
        *,
        kinds: Sequence[str] | None = None,
        statuses: Sequence[str] | None = ("active",),
    ) -> int:
        condition, values = _filter(projects, kinds, statuses)
        return int(self._db.value(f"SELECT count(*) FROM entries e WHERE {condition}", *values))

    def count_active_by(self, column: Literal["kind", "project"], projects: Sequence[str] | None) -> dict[str, int]:
        condition, values = _filter(projects, None, ["active"])
        return dict(self._db.rows(f"SELECT {column}, count(*) FROM entries e WHERE {condition} GROUP BY 1", *values))

    def count_changed_since(self, sequence: int) -> int:
        return int(self._db.value("SELECT count(*) FROM entries WHERE sequence > ?", sequence))

    def last_change(self, project: str, ids: Sequence[str]) -> int | None:
        """Return the sequence number of the latest change to those of the entries that are the project's."""
        sql = "SELECT max(sequence) FROM json_each(?) j CROSS JOIN entries e ON e.id = j.value WHERE project = ?"
        sequence: int | None = self._db.value(sql, json.dumps(ids), project)
        return sequence

    def last_number(self) -> int:
        """Return a number above which all entries lie that are added from now on."""
        return int(self._db.value("SELECT ifnull(max(number), 0) FROM entries"))

    def added_after(self, number: int, project: str) -> list[str]:
        """Return the ids of the entries that were written to a project since then, and not recorded by toldonce."""
        sql = "SELECT id FROM entries WHERE number > ? AND +project = ? AND author != 'toldonce'"
        return self._db.column(sql, number, project)

    def is_empty(self) -> bool:
        return not self._db.value("SELECT 1 FROM entries LIMIT 1")

    def unaccepted(self, projects: Sequence[str] | None) -> list[Entry]:
        """Return the active entries that came from elsewhere and are not accepted, oldest first."""
        heads = self._heads("NOT accepted AND status = 'active' ORDER BY number")
        return self.many(head.id for head in heads if projects is None or head.project in projects)

    def awaiting_acceptance(self, projects: Sequence[str]) -> list[Head]:
        """Return those of them that would be pinned or check something."""
        enforces = """SELECT 1 FROM versions v WHERE v.id = head
                      AND coalesce(content -> 'pinned', content -> 'forbids', content -> 'checks') IS NOT NULL"""
        among = f"SELECT id FROM entries INDEXED BY entries_unaccepted WHERE project {IN_JSON}"
        sql = f"id IN ({among} AND NOT accepted AND status = 'active') AND EXISTS ({enforces}) ORDER BY number"
        return self._heads(sql, json.dumps(list(projects)))

    def began_here(self, ids: Iterable[str]) -> set[str]:
        """Return the ids of those whose first version was written in this memory."""
        sql = f"SELECT entry FROM versions WHERE entry {IN_JSON} AND version = 1 AND origin IS NULL"
        return set(self._db.column(sql, json.dumps(list(ids))))

    def last_written(self) -> str | None:
        """Return the time of the newest version of any entry."""
        time: str | None = self._db.value("SELECT max(recorded) FROM versions")
        return time

    def written_by_agents(self, since: str) -> list[tuple[str, int, str]]:
        """Return the time, version number and project of each version that an agent wrote since then."""
        sql = """SELECT recorded, version, project FROM entries e JOIN versions v ON v.entry = e.id
                 WHERE v.author = 'agent' AND updated >= ?1 AND recorded >= ?1"""
        return self._db.rows(sql, since)

    def pinned(self, projects: Sequence[str]) -> list[Entry]:
        condition = f"""e.number IN (SELECT number FROM entries INDEXED BY entries_pinned
                                     WHERE pinned AND project IN ({placeholders(projects)}) AND status = 'active')"""
        return sorted(self._where(condition, *projects), key=lambda e: (e.origin == REPOSITORY, -e.weight, e.created))

    def latest(self, project: str, kind: str, *, updated_after: str, limit: int) -> list[Entry]:
        """Return a project's most recently changed active entries of one kind, straight from an index."""
        condition = "e.project = ? AND e.kind = ? AND e.status = 'active' AND e.updated > ?"
        return self._where(f"{condition} ORDER BY e.updated DESC LIMIT ?", project, kind, updated_after, limit)

    def rules_without_action_cues(self, projects: Sequence[str], limit: int) -> list[Entry]:
        """Return the unpinned rules that no file, command or check would bring, the most recently changed first."""
        cues = " + ".join(f"ifnull(json_array_length(v.content, '$.{name}'), 0)" for name in _ACTION_CUES)
        condition = f"e.project = ? AND e.kind = 'rule' AND e.status = 'active' AND NOT e.pinned AND {cues} = 0"
        last = f"SELECT e.updated FROM {_JOINED} WHERE {condition} ORDER BY e.updated DESC LIMIT 1 OFFSET ?"
        found: list[Entry] = []
        # Each query follows an index, and so reads few rules. Of an import's, which share a time, the first count.
        for project in projects:
            since = self._db.value(last, project, limit - 1) or ""
            newer = self._where(f"{condition} AND e.updated > ? ORDER BY e.updated, e.number", project, since)
            tied = f"{condition} AND e.updated = ? ORDER BY e.number LIMIT ?"
            found += newer + self._where(tied, project, since, limit - len(newer))
        return sorted(found, key=lambda rule: rule.updated, reverse=True)[:limit]

    def open_tasks(self, projects: Sequence[str] | None) -> list[OpenTask]:
        """Return the tasks that are open or being done, in the order in which they were added."""
        projects = self._db.column("SELECT id FROM projects") if projects is None else projects
        sql = f"SELECT id, progress, due, created FROM entries WHERE number IN ({_open_tasks(projects)})"
        return [OpenTask(*row) for row in self._db.rows(f"{sql} ORDER BY number", *projects)]

    def overdue_tasks(self, projects: Sequence[str], today: str, limit: int) -> list[Entry]:
        chosen = f"{_open_tasks(projects)} AND due < ? ORDER BY due LIMIT ?"
        return self._where(f"e.number IN ({chosen}) ORDER BY e.due", *projects, today, limit)

    def due_reminders(self, projects: Sequence[str], limit: int) -> list[Entry]:
        """Return the reminders whose date has come, and whose days since their first display have not run out."""
        condition = f"""e.number IN (SELECT number FROM entries INDEXED BY entries_reminders
                                     WHERE project IN ({placeholders(projects)}) AND remind_from <= ?)
            AND e.status = 'active'
            AND (e.reminded IS NULL OR julianday(?) - julianday(e.reminded) < v.content ->> 'remind_days')
            ORDER BY e.remind_from LIMIT ?"""
        return self._where(condition, *projects, times.today(), times.now(), limit)

    def expired(self, project: str) -> list[Entry]:
        """Return the active entries whose last day has passed."""
        return self._where(
            "e.project = ? AND e.status = 'active' AND v.content ->> 'until' < ?", project, times.today()
        )

    def stale(self, projects: Sequence[str], limit: int) -> list[Entry]:
        condition = f"""e.number IN (SELECT number FROM entries INDEXED BY entries_stale
            WHERE project IN ({placeholders(projects)}) AND status = 'active' AND stale IS NOT NULL LIMIT ?)"""
        return self._where(condition, *projects, limit)

    def first_candidates(self, project: str) -> list[Entry]:
        """Return the entries that began as a user's quoted statement, in any status."""
        return self._where(f"e.project = ? AND {_STATED}", project)

    def repeated_lessons(self, projects: Sequence[str], limit: int) -> list[Entry]:
        """Return the active or replaced lessons of what the user said in several sessions, the most said first."""
        condition, values = _filter(projects, ["lesson"], ["active", "replaced"])
        return self._where(
            f"{condition} AND {_REPEATED} ORDER BY {_SESSIONS} DESC, e.updated DESC LIMIT ?", *values, limit
        )

    def guesses_near_changes(self, since: int) -> list[Entry]:
        """Return the quoted candidates and repeated lessons of the projects changed after a sequence number."""
        changed = self._db.column("SELECT DISTINCT project FROM entries WHERE sequence > ?", since)
        projects = self._db.column("SELECT id FROM projects") if GLOBAL in changed else changed
        lessons, values = _filter(projects, ["lesson"], ["active"])
        candidates, more = _filter(projects, _STATED_KINDS, ["candidate"])
        return self._where(f"{lessons} AND {_REPEATED}", *values) + self._where(f"{candidates} AND {_STATED}", *more)

    def changed_by_agents(self, project: str, start: str, end: str, limit: int) -> list[Entry]:
        """Return the active entries whose latest version an agent wrote in that time."""
        condition = "e.project = ? AND e.updated BETWEEN ? AND ? AND v.author = 'agent' AND e.status = 'active' LIMIT ?"
        return self._where(condition, project, start, end, limit)

    def recorded_from(self, conversation: str) -> list[Entry]:
        """Return what toldonce took from a conversation by itself, and nobody has adopted since."""
        condition = """e.author = 'toldonce' AND v.content ->> '$.source.conversation' = ?
                       AND (e.kind IN ('episode', 'correction', 'failure', 'lesson') OR e.status != 'active')"""
        return self._where(condition, conversation)

    def forbidding(self, programs: Iterable[str]) -> list[tuple[str, str]]:
        """Return the entry's id and the cue for each `forbids` cue in force that names one of the programs."""
        sql = "SELECT entry, cue FROM json_each(?) CROSS JOIN forbidden ON program = value"
        return self._db.rows(sql, json.dumps(list(programs)))

    def with_forbids(self, projects: Sequence[str]) -> list[str]:
        """Return the id of each entry whose `forbids` are in force."""
        sql = f"""SELECT DISTINCT id FROM forbidden CROSS JOIN entries ON id = entry
                  WHERE project IN ({placeholders(projects)})"""
        return self._db.column(sql, *projects)

    def checked(self, projects: Sequence[str]) -> list[tuple[str, str]]:
        """Return the id and the version's id of each active, accepted entry that has `checks`, oldest first."""
        sql = f"""SELECT id, head FROM checked CROSS JOIN entries ON id = entry
                  WHERE project IN ({placeholders(projects)}) ORDER BY number"""
        return self._db.rows(sql, *projects)

    def history(self, entry_id: str) -> list[Version]:
        """Return the versions, oldest first. A version always follows its parents."""
        rows = self._db.rows(f"{_SELECT_VERSIONS} WHERE entry = ? ORDER BY version, recorded, id", entry_id)
        return [_version(row) for row in rows]

    def as_of(self, entry: Entry, time: str) -> Entry | None:
        """Return the entry as it was at that time, or None if it was not yet written."""
        earlier = [version for version in self.history(entry.id) if version.recorded <= time]
        if not earlier:
            return None
        then = earlier[-1]
        if then.id == entry.version_id:
            return entry
        versioned = {"version": then.version, "version_id": then.id, "origin": then.origin, "updated": then.recorded}
        changes: dict[str, Any] = {**vars(then.content), **versioned, "name": entry.name, "stale": None}
        return replace(entry, **changes)

    def is_purged(self, tombstone: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM tombstones WHERE id = ?", tombstone))

    def purged(self, after: int = -1, up_to: int | None = None) -> list[str]:
        """Return the tombstones, or those in a range of sequence numbers, without any whose entry exists again."""
        sql = """SELECT id FROM tombstones WHERE sequence > ? AND sequence <= ifnull(?, sequence)
                 AND id NOT IN (SELECT id FROM entries)"""
        return self._db.column(sql, after, up_to)

    def _heads(self, condition: str, *parameters: Any) -> list[Head]:
        columns = "id, project, name, kind, status, accepted, head, created, sequence"
        return list(map(Head._make, self._db.rows(f"SELECT {columns} FROM entries e WHERE {condition}", *parameters)))

    def _suggestion(self, projects: Sequence[str], name: str, within: Sequence[str] | None) -> str:
        from difflib import get_close_matches

        condition, values = _filter(within, None, None)
        elsewhere = f"""SELECT p.name || '/' || e.name FROM projects p
                        CROSS JOIN entries e ON e.project = p.id AND e.name = ? WHERE {condition}"""
        recent = f"SELECT name FROM entries WHERE project IN ({placeholders(projects)}) ORDER BY number DESC LIMIT 2000"
        close = self._db.column(elsewhere, name, *values) or get_close_matches(name, self._db.column(recent, *projects))
        close = list(dict.fromkeys(each.partition("@")[0] for each in close))
        return f"Did you mean {', '.join(close[:3])}?" if close else "Find its name with recall."


def _open_tasks(projects: Sequence[str]) -> str:
    return f"""SELECT number FROM entries INDEXED BY entries_open_tasks
               WHERE project IN ({placeholders(projects)}) AND progress IN ('open', 'doing') AND status = 'active'"""


def _filter(
    projects: Sequence[str] | None,
    kinds: Sequence[str] | None,
    statuses: Sequence[str] | None,
    progress: str | None = None,
) -> tuple[str, list[str]]:
    filters = {"project": projects, "kind": kinds, "status": statuses, "progress": progress and [progress]}
    given = {column: values for column, values in filters.items() if values is not None}
    condition = " AND ".join(f"e.{column} IN ({placeholders(values)})" for column, values in given.items())
    return condition or "1", [value for values in given.values() for value in values]


def _entry(row: Row) -> Entry:
    fields = from_stored(json.loads(without_hidden(row[0])))
    fields.update(zip(_COLUMNS, row[1:], strict=False), accepted=bool(row[-3]), pinned=bool(row[-1]))
    fields["name"] = row[-2].partition("@")[0]  # see `Writer.place`
    return Entry(**fields)


def _version(row: Row) -> Version:
    version_id, entry, version, parents, author, origin, recorded, note, content = row
    return Version(
        id=version_id,
        entry=entry,
        version=version,
        parents=json.loads(parents),
        author=author,
        origin=origin,
        recorded=recorded,
        note=note,
        content=Content(**from_stored(json.loads(content))),
    )
