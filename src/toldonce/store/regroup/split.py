"""Parting a project, as it was sorted. What may stay with neither side goes to a third project, which has no folder."""

import json
import os
from collections.abc import Collection

from toldonce.model import times
from toldonce.store.checkout import checkout_of_git_dir
from toldonce.store.regroup.merge import restore_rows
from toldonce.store.regroup.rows import add_project, move_entries, move_sessions, project_tables
from toldonce.store.regroup.sorting import Side, Sorting
from toldonce.store.sessions import Sessions
from toldonce.store.sqlite.database import IN_JSON, Database
from toldonce.text.display import encodable


def split(db: Database, sorting: Sorting, root: str | None, *, is_asked: bool = True) -> str:
    """Make the part that leaves a project, and return its id. Call it in a transaction, and then `hand_over`.

    What is of unknown origin stays only if a person `is_asked`, and so has seen it.
    """
    set_aside: list[Side] = ["both"] if is_asked else ["both", "unknown"]
    source, merge = sorting.project, sorting.merge
    if merge:
        target = add_project(db, merge.name, merge.source)
        restore_rows(db, merge)
    else:
        target = add_project(db, os.path.basename(root or ""))
        db.run("UPDATE projects SET root = ? WHERE id = ?", root and encodable(root), target)
    _part_pauses(db, sorting, target)
    _part_folders(db, sorting, target)
    move(db, sorting, ["leaves"], target)
    if any(item.side in set_aside for item in (*sorting.entries.values(), *sorting.conversations.values())):
        name = unsorted_name(db.value("SELECT name FROM projects WHERE id = ?", source))
        aside = db.value("SELECT id FROM projects WHERE name = ? AND root IS NULL", name) or add_project(db, name)
        move(db, sorting, set_aside, aside)
    return target


def hand_over(sessions: Sessions, sorting: Sorting, target: str) -> None:
    """Move the sessions, which lie in another file."""
    move_sessions(sessions.db, sorting.project, target, sorting.sessions)


def unsorted_name(project_name: str) -> str:
    return f"{project_name[:50].rstrip('-')}-unsorted"


def move(db: Database, sorting: Sorting, sides: Collection[Side], target: str) -> None:
    """Move the entries and conversations of those sides, with the rows that name them."""
    source = sorting.project
    entries = {id_: item.name for id_, item in sorting.entries.items() if item.side in sides}
    numbers = [[number] for number, item in sorting.conversations.items() if item.side in sides]
    ids = [[id_] for id_, side in sorting.by_conversation.items() if side in sides and side != "both"]
    move_entries(db, target, entries)
    for table in project_tables(db):
        if table.text == "cache":
            table.clear(db, source)
        elif table.holds_conversations:
            table.move(db, source, target, ["number"], numbers)
        elif "conversation" in table.columns:
            table.move(db, source, target, ["conversation"], ids)
        elif "entry" in table.columns:
            moved = json.dumps(list(entries))
            if {"other", "evidence"} <= set(table.columns):  # it quotes a pair, and cannot outlive their parting
                parted = f"other IN (SELECT id FROM entries WHERE project != 'global') AND (entry {IN_JSON})"
                sql = f'DELETE FROM "{table.name}" WHERE "{table.column}" = ? AND {parted} != (other {IN_JSON})'
                db.run(sql, source, moved, moved)
            table.move(db, source, target, ["entry"], [[id_] for id_ in entries])


def _part_pauses(db: Database, sorting: Sorting, target: str) -> None:
    """Keep every pause for the folders that it covered."""
    source, merge = sorting.project, sorting.merge
    since = merge.at if merge else ""
    is_paused = db.value("SELECT paused FROM projects WHERE id = ?", source)
    opened = db.value("SELECT min(began) FROM pauses WHERE project IN (?, ?) AND ended IS NULL", source, target)
    db.run(
        """INSERT INTO pauses SELECT ?1, max(began, ?2), ended FROM pauses
           WHERE project = ?3 AND ifnull(ended, 'now') > ?2""",
        *(target, since, source),
    )
    db.run("UPDATE projects SET paused = ? WHERE id = ?", is_paused, target)
    if merge and is_paused and (opened or times.now()) <= since:
        # It is the pause that one of the two brought to the merge.
        for project, before in ((target, merge.before["source"]), (source, merge.before["target"])):
            db.run("UPDATE projects SET paused = ? WHERE id = ?", before["paused"], project)


def _part_folders(db: Database, sorting: Sorting, target: str) -> None:
    source = sorting.project
    for alias in sorting.places:
        db.run("DELETE FROM aliases WHERE alias = ?", alias)
        db.run("INSERT INTO aliases VALUES (?, ?)", alias, target)
        db.run("UPDATE checkouts SET project = ? WHERE 'git:' || git_dir = ?", target, alias)
    if sorting.merge:
        root = db.value("SELECT root FROM projects WHERE id = ?", source)
        root = sorting.merge.before["target"]["root"] if _has_left(root, sorting) else root
        db.run("UPDATE projects SET root = ? WHERE id = ?", root, source)
        return
    leaving, staying = (
        [checkout for alias in _aliases(db, project, "git:") if (checkout := checkout_of_git_dir(alias[4:]))]
        for project in (target, source)
    )
    roots = [alias for alias in _aliases(db, source, "root:") if any(each.has_commit(alias[5:]) for each in leaving)]
    remotes = [encodable(f"remote:{checkout.remote}") for checkout in leaving if checkout.remote]
    db.run_many("INSERT OR IGNORE INTO aliases VALUES (?, ?)", [(alias, target) for alias in (*roots, *remotes)])
    in_use = [encodable(f"remote:{checkout.remote}") for checkout in staying if checkout.remote]
    db.run_many("INSERT OR IGNORE INTO aliases VALUES (?, ?)", [(alias, source) for alias in in_use])
    in_use += [alias for alias in roots if not staying or any(each.has_commit(alias[5:]) for each in staying)]
    gone = [(alias, source) for alias in (*roots, *remotes) if alias not in in_use]
    db.run_many("DELETE FROM aliases WHERE alias = ? AND project = ?", gone)
    if _has_left(db.value("SELECT root FROM projects WHERE id = ?", source), sorting):
        folders = [*(checkout.root for checkout in staying), *(alias[5:] for alias in _aliases(db, source, "path:"))]
        db.run("UPDATE projects SET root = ? WHERE id = ?", encodable(folders[0]) if folders else None, source)


def _has_left(folder: str | None, sorting: Sorting) -> bool:
    return folder is not None and sorting.side_of(folder) == "leaves"


def _aliases(db: Database, project: str, prefix: str) -> list[str]:
    return db.column("SELECT alias FROM aliases WHERE project = ? AND alias LIKE ?", project, f"{prefix}%")
