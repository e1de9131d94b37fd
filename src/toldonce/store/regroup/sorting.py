"""Sorting a project's memory by where it came from: the part that leaves in a split, or the rest."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Literal, NamedTuple

from toldonce.model.session import conversation_of
from toldonce.store.checkout import Checkout, checkout_of_git_dir, upwards
from toldonce.store.regroup.folders import repository_of
from toldonce.store.regroup.merge import Merge
from toldonce.store.regroup.rows import project_tables
from toldonce.store.sessions import Sessions
from toldonce.store.sqlite.database import Database

# both: it quotes the two sides, and so may go with neither.
Side = Literal["leaves", "stays", "both", "unknown"]

_ENTRIES = """
    SELECT e.id, e.name, e.created, v.origin, v.content ->> '$.source.conversation', p.folder,
           (SELECT content ->> 'commit' FROM versions WHERE entry = e.id ORDER BY version LIMIT 1)
    FROM entries e CROSS JOIN versions v ON v.id = e.head LEFT JOIN entry_places p ON p.entry = e.id
    WHERE e.project = ? ORDER BY e.number
"""
_EVIDENCE = """SELECT source, target FROM entries e CROSS JOIN links ON source = e.id
               WHERE e.project = ? AND e.kind = 'lesson' AND type = 'grew_from'"""


class Item(NamedTuple):
    name: str  # an entry's, or a conversation's id
    side: Side


@dataclass
class Sorting:
    """What a split would move. It has changed nothing."""

    project: str
    places: set[str]  # the `git:` and `path:` aliases that leave
    merge: Merge | None  # that it takes back
    side_of: Callable[[str | None], Side]  # a folder
    entries: dict[str, Item] = field(default_factory=dict)  # by id
    conversations: dict[int, Item] = field(default_factory=dict)  # by number
    sessions: list[str] = field(default_factory=list)  # the keys of those that leave
    by_conversation: dict[str, Side] = field(default_factory=dict)  # by id, also of those that only hooks saw


def sort(db: Database, sessions: Sessions, project: str, places: Collection[str], merge: Merge | None) -> Sorting:
    """Sort a project's memory for a split in which those `git:` and `path:` aliases leave."""
    leaving = {*places, *_former_places(db, project, places)}
    folders = _Folders(leaving, set(db.column("SELECT alias FROM aliases WHERE project = ?", project)))
    sorting = Sorting(project, leaving, merge, folders.side)
    by_session = _sort_conversations(db, sessions, sorting)
    writers = {
        written.entry: by_session[written.session]
        for written in sessions.delivered(sessions=list(by_session), moments=["write"])
    }
    came_with_it = "SELECT entry, name FROM merged_entries WHERE source = ?"
    merged: dict[str, str] = dict(db.rows(came_with_it, merge and merge.source))
    for entry, name, created, origin, conversation, folder, commit in db.rows(_ENTRIES, project):
        if entry in merged:
            sorting.entries[entry] = Item(merged[entry], "leaves")
            continue
        clues: list[Side] = [
            "stays" if merge and created <= merge.at else "unknown",
            folders.side(folder),
            sorting.by_conversation.get(conversation, "unknown"),
            writers.get(entry, "unknown"),
            "stays" if origin else "unknown",  # with the folder or team that it came through
        ]
        known = next((side for side in clues if side in ("leaves", "stays")), None)
        sorting.entries[entry] = Item(name, known or folders.side_by_history(commit, created))
    evidence = defaultdict(list)
    for lesson, ground in db.rows(_EVIDENCE, project):
        if ground in sorting.entries:
            evidence[lesson].append(sorting.entries[ground].side)
    for lesson, sides in evidence.items():
        if (side := _combined(sides)) != "unknown":
            sorting.entries[lesson] = sorting.entries[lesson]._replace(side=side)
    return sorting


def _former_places(db: Database, project: str, places: Collection[str]) -> list[str]:
    """Return the aliases of the folders from which those clones were moved."""
    made = {each.made for place in places if (each := checkout_of_git_dir(place.removeprefix("git:")))}
    known = db.rows("SELECT git_dir, made FROM checkouts WHERE project = ? AND made IS NOT NULL", project)
    return [f"git:{git_dir}" for git_dir, time in known if time in made and not os.path.exists(git_dir)]


def _sort_conversations(db: Database, sessions: Sessions, sorting: Sorting) -> dict[str, Side]:
    """Fill in the conversations and sessions. Return the side of each session."""
    merge, sides = sorting.merge, defaultdict(list)

    def side_of(came_with_merge: bool, started: str, folder: str | None) -> Side:
        if came_with_merge:
            return "leaves"
        side = sorting.side_of(folder)
        return "stays" if side == "unknown" and merge and started <= merge.at else side

    for table in (table for table in project_tables(db) if table.holds_conversations):
        merged = {row["number"] for row in merge.moved(table.name)} if merge else set()
        for number, id_, started, folder in table.select(db, sorting.project, ["number", "id", "started", "folder"]):
            sorting.conversations[number] = Item(id_, side_of(number in merged, started, folder))
            sides[id_].append(sorting.conversations[number].side)
    merged_keys = set(merge.before["sessions"] if merge else ())
    by_session: dict[str, Side] = {}
    for session in sessions.select():
        # One that began before the project existed has only its folder.
        is_early = session.project is None and sorting.side_of(session.folder) != "unknown"
        if session.project == sorting.project or is_early:
            by_session[session.key] = side_of(session.key in merged_keys, session.started, session.folder)
            sides[conversation_of(session.key)].append(by_session[session.key])
    sorting.sessions = [key for key, side in by_session.items() if side == "leaves"]
    sorting.by_conversation = {id_: _combined(each) for id_, each in sides.items()}
    return by_session


def _combined(sides: Iterable[Side]) -> Side:
    known = set(sides) - {"unknown"}
    return "both" if len(known) > 1 else next(iter(known), "unknown")


class _Folders:
    """The folders of the two sides."""

    def __init__(self, leaving: set[str], aliases: set[str]) -> None:
        self._sides: dict[str, Side] = {alias: "leaves" if alias in leaving else "stays" for alias in aliases | leaving}
        self._checkouts: list[tuple[Checkout, Side]] = [
            (checkout, side)
            for alias, side in self._sides.items()
            if alias.startswith("git:") and (checkout := checkout_of_git_dir(alias.removeprefix("git:")))
        ]
        self.side = cache(self._side)
        self._holding = cache(self._side_holding)

    def _side(self, folder: str | None) -> Side:
        if not folder:
            return "unknown"
        checkout = repository_of(folder)
        aliases = [f"git:{checkout.common_dir}"] if checkout else []
        for above in upwards(os.path.realpath(folder)):
            aliases += [f"git:{os.path.join(above, '.git')}", f"path:{above}"]
        return next((self._sides[alias] for alias in aliases if alias in self._sides), "unknown")

    def side_by_history(self, commit: str | None, created: str) -> Side:
        """Return the only side that has the commit at which an entry was written, or that existed at the time."""
        if {side for _, side in self._checkouts} != {"leaves", "stays"}:
            return "unknown"
        if commit and (side := self._holding(commit)) in ("leaves", "stays"):
            return side
        time = datetime.fromisoformat(created).timestamp()
        existing = {side for checkout, side in self._checkouts if (checkout.made or 0) <= time}
        if "leaves" not in existing:
            return "stays"
        return "unknown" if "stays" in existing else "leaves"

    def _side_holding(self, commit: str) -> Side:
        return _combined(side for checkout, side in self._checkouts if checkout.has_commit(commit))
