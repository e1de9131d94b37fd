"""Moving one checkout's reading on, and keeping a project's readings and entries in step."""

import os
from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace

from toldonce.exchange.apply import archive_removed
from toldonce.exchange.following.stamps import is_in_project
from toldonce.model import times
from toldonce.model.entry import Entry
from toldonce.store.changes.followed import Followed, FollowedFiles, Reading
from toldonce.store.changes.weakening import Lifting, lifting_blocks
from toldonce.store.checkout import find_checkout
from toldonce.store.store import Store
from toldonce.text.display import encodable

MOST_READINGS = 40  # of one project; the oldest give way
_RESTLESS_RETURNS = 3  # to one wording within a day


class Readings:
    """A project's readings, seen from one checkout. Make and save it in one transaction."""

    def __init__(self, store: Store, project: str, root: str, branch: str, files: FollowedFiles = "imported") -> None:
        self._store, self._project, self._followed = store, project, Followed(store.db, files)
        root, earlier = encodable(root), self._followed.readings(project)
        # The same checkout and branch, perhaps before a move; else what this checkout had last; else anything.
        same = [r for r in earlier if r.branch == branch and (r.root == root or not os.path.isdir(r.root))]
        same.sort(key=lambda reading: reading.root != root)
        self.before = next(iter([*same, *(r for r in earlier if r.root == root), *earlier]), Reading(root, branch))
        self.is_first, self.is_same_branch = not earlier, bool(same)
        self.now = replace(deepcopy(self.before), root=root, branch=branch, at=times.now())
        self._others = [r for r in earlier if r not in same and _is_live(r, root)][: MOST_READINGS - 1]
        self._known = {entry for reading in earlier for entry in (*reading.entries, *reading.lacks)}

    def knows(self, entry: Entry) -> bool:
        return entry.id in self._known

    def needed_beside(self, files: set[str]) -> set[str]:
        """Return the ids of the entries that another file has, or another branch or checkout."""
        here = [ids for file, ids in self.now.rules.items() if file not in files]
        there = [ids for reading in self._others for file, ids in reading.rules.items() if is_in_project(file)]
        return {entry for ids in (*here, *there) for entry in ids}

    def let_go(self, files: Iterable[str]) -> None:
        """Leave those files' entries to themselves, as they are."""
        for file in files:
            for reading in (self.now, *self._others):
                self._known -= set(reading.rules.pop(file, ()))
                reading.sums.pop(file, None)

    @property
    def had(self) -> set[str]:
        """The ids of the entries that any reading has."""
        return self.now.entries.union(*(reading.entries for reading in self._others))

    def save(self) -> None:
        """Archive what no reading has any more, and store them all."""
        had = self.had
        for entry in self._store.entries.many(self._known - had):
            if entry.status != "active" or entry.enforce == "block" or entry.project != self._project:
                continue
            if is_restless(self._store, entry):
                had.add(entry.id)
                continue
            with lifting_blocks(Lifting(ids={entry.id})):  # the person was told when it left a file of theirs
                archive_removed(self._store, entry)
        self.keep(had)

    def keep(self, had: set[str]) -> None:
        readings = [self.now, *self._others]
        for reading in readings:
            reading.lacks = sorted((had - reading.entries).union(reading.hides))
        self._followed.set_readings(self._project, readings)


def is_restless(store: Store, entry: Entry) -> bool:
    """Return whether its file keeps going back and forth, as with a stash. It then stays as it is, and is only off."""
    history, since = store.entries.history(entry.id), times.shifted(times.now(), days=-1)
    sources = [(version.recorded, version.content.source) for version in history]
    arrivals = Counter(
        (source or {}).get("digest")
        for (_, before), (at, source) in zip([("", None), *sources], sources, strict=False)
        if at > since and source != before and not (source or {}).get("removed")
    )
    return arrivals[(entry.source or {}).get("digest")] >= _RESTLESS_RETURNS


def _is_live(reading: Reading, root: str) -> bool:
    """Return whether anyone may come back to it. The branch of a removed worktree lives on in this one's repository."""
    is_there = os.path.isdir(reading.root)
    checkout = find_checkout(reading.root if is_there else root)
    if reading.branch:
        return bool(checkout and checkout.has_branch(reading.branch))
    return is_there and not (checkout and checkout.root == reading.root and checkout.branch)
