"""What a purge takes out of the history of an entry that stays: a version's note, or its whole wording.

Each has a tombstone that names the version, so a backup and an archive lose it too. The version keeps its id.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile

from toldonce.model.entry import GLOBAL, Entry, Version
from toldonce.model.project import Project
from toldonce.store.checkout import find_checkout
from toldonce.store.graph.rewrite import amend
from toldonce.store.sqlite.database import IN_JSON
from toldonce.store.store import Store
from toldonce.store.tombstones import tombstones_with_prefix

NOTE, WORDING = "note:", "wording:"  # before a version's id, in a tombstone


def version_tombstones(store: Store) -> set[str]:
    return {*tombstones_with_prefix(store.db, NOTE), *tombstones_with_prefix(store.db, WORDING)}


def without_erased(versions: Sequence[Version], tombstones: Collection[str]) -> list[Version]:
    """Return an entry's versions, oldest first. An erased wording gives way to the next; with none, it is left out."""
    kept: list[Version] = []
    for version in reversed(versions):
        if f"{WORDING}{version.id}" not in tombstones:
            kept.append(replace(version, note=None) if f"{NOTE}{version.id}" in tombstones else version)
        elif kept:
            kept.append(replace(version, note=None, content=kept[-1].content))
    return kept[::-1]


def erase_from_versions(store: Store, tombstones: Collection[str]) -> None:
    """Take out of the stored versions what the tombstones name. Call it in a transaction."""
    ids = [tombstone.partition(":")[2] for tombstone in tombstones if tombstone.startswith((NOTE, WORDING))]
    for entry_id in store.db.column(f"SELECT DISTINCT entry FROM versions WHERE id {IN_JSON}", json.dumps(ids)):
        history = store.entries.history(entry_id)
        for version in without_erased(history, tombstones):
            if version not in history:
                amend(store, version)


def former_wordings(store: Store, history: Sequence[Version]) -> dict[str, str | None]:
    """Return the versions that an entry had in a project before it became global, each with that project if known."""
    last_global = max((n for n, version in enumerate(history) if version.content.scope == "global"), default=0)
    if not (former := [version.id for version in history[:last_global] if version.content.scope == "project"]):
        return {}
    sql = """SELECT before ->> 0, project FROM effects
             WHERE entry = ? AND kind = 'entry' AND project != ?2 AND after ->> 4 = ?2"""
    left_with: dict[str, str] = dict(store.db.rows(sql, history[0].entry, GLOBAL))
    projects: dict[str, str | None] = dict.fromkeys(former)
    for place, version in enumerate(history[:last_global]):
        if project := left_with.get(version.id):
            stay = takewhile(lambda earlier: earlier.content.scope == "project", history[place::-1])
            projects.update((earlier.id, project) for earlier in stay)
    return projects


def wordings_left_by(store: Store, project: Project) -> list[Version]:
    """Return the versions that entries had in the project before they became global."""
    checkout, found = find_checkout(project.root) if project.root else None, []
    sql = """SELECT DISTINCT entry FROM versions JOIN entries e ON e.id = entry
             WHERE content ->> 'scope' = 'global' AND version > 1 AND e.project != ?"""
    for entry_id in store.db.column(sql, project.id):
        history = store.entries.history(entry_id)
        former = former_wordings(store, history)
        for version in (version for version in history if version.id in former):
            # Where the move is not on record, as after an import, the commit at which it was written tells.
            commit = version.content.commit
            is_its_commit = not former[version.id] and checkout and commit and checkout.has_commit(commit)
            if former[version.id] == project.id or is_its_commit:
                found.append(version)
    return found


def notes_in(store: Store, projects: Sequence[str]) -> list[tuple[str, str, str]]:
    """Return the id, time and note of each version that has one."""
    sql = f"""SELECT v.id, recorded, note FROM entries e JOIN versions v ON v.entry = e.id
              WHERE note IS NOT NULL AND e.project {IN_JSON}"""
    return store.db.rows(sql, json.dumps(list(projects)))


def reasons_for(store: Store, successor: Entry) -> list[Version]:
    """Return the versions whose note says why this entry replaced theirs."""
    found = []
    for link in store.links.select(source=successor.id, type="replaces", removed=True):
        until_then = [version for version in store.entries.history(link.target) if version.recorded <= link.created]
        found += [version for version in until_then[-1:] if version.note and version.content.status == "replaced"]
    return found
