"""The commits of one branch, which of them came after an entry, and what they changed."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from graphlib import TopologicalSorter
from typing import NamedTuple

from toldonce.store.database import Database
from toldonce.upkeep.grounding.changes import EDITION, CodeChange, changes_in
from toldonce.upkeep.grounding.outline import Outline, outline
from toldonce.upkeep.grounding.repository import Commit, Repository

MOST_COMMITS = 10_000
_COMMITS_A_BATCH = 100


class Event(NamedTuple):
    position: int  # of its commit; parents come first
    change: CodeChange


class Since(NamedTuple):
    """Where an entry was written. The time decides when the commit is unknown here, as after a rebase or an import."""

    known: int | None  # a bit for each position that its commit descends from
    time: int

    def precedes(self, position: int, commit: Commit) -> bool:
        return commit.committed >= self.time if self.known is None else not self.known >> position & 1


class BranchHistory:
    def __init__(self, repository: Repository, tip: str) -> None:
        self._repository = repository
        by_hash = {commit.hash: commit for commit in repository.commits(tip, MOST_COMMITS)}
        order = TopologicalSorter({each: commit.parents for each, commit in by_hash.items()}).static_order()
        self.commits = [by_hash[each] for each in order if each in by_hash]
        self._ancestry: dict[str, int] = {}
        for position, commit in enumerate(self.commits):
            bits = 1 << position
            for parent in commit.parents:
                bits |= self._ancestry.get(parent, 0)
            self._ancestry[commit.hash] = bits

    def since(self, commit: str | None, time: int) -> Since:
        return Since(self._ancestry.get(commit or ""), time)

    def follows(self, event: Event, since: Since) -> bool:
        return since.precedes(event.position, self.commits[event.position])

    def events(self, starts: Iterable[Since], cache: Database, project: str) -> list[Event]:
        """All that came after any of the starts, oldest first. Each commit is read once, and then kept in `cache`."""
        known_to_all, earliest = -1, 2**62
        for start in starts:
            if start.known is None:
                earliest = min(earliest, start.time)
            else:
                known_to_all &= start.known
        wanted = {
            commit.hash: position
            for position, commit in enumerate(self.commits)
            if not known_to_all >> position & 1 or commit.committed >= earliest
        }
        sql = """SELECT hash, changes FROM commit_changes
                 WHERE project = ? AND edition = ? AND hash IN (SELECT value FROM json_each(?))"""
        stored: dict[str, str] = dict(cache.rows(sql, project, EDITION, json.dumps(list(wanted))))
        for batch in self._read([commit for commit in wanted if commit not in stored]):
            stored |= batch
            with cache.transaction():
                rows = [(project, commit, EDITION, changes) for commit, changes in batch.items()]
                cache.run_many("INSERT OR REPLACE INTO commit_changes VALUES (?, ?, ?, ?)", rows)
        return [Event(at, CodeChange(*each)) for commit, at in wanted.items() for each in json.loads(stored[commit])]

    def _read(self, commits: list[str]) -> Iterator[dict[str, str]]:
        @lru_cache(maxsize=500)  # one commit's new version of a file is the next one's old
        def read(path: str, blob: str) -> Outline | None:
            text = self._repository.text(blob)
            return None if text is None else outline(path, text)

        for start in range(0, len(commits), _COMMITS_A_BATCH):
            batch = self._repository.file_changes(commits[start : start + _COMMITS_A_BATCH])
            yield {commit: json.dumps(changes_in(files, read)) for commit, files in batch.items()}
