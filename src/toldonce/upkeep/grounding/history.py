"""The commits of one branch: which came after an entry, and what files, names, scripts and values each took away.

What a commit changed is cached in the table `commit_changes` of `sessions.db`.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from graphlib import TopologicalSorter
from typing import Literal, NamedTuple

from toldonce.store.redact import redact
from toldonce.store.sqlite.database import IN_JSON, Database
from toldonce.upkeep.grounding.outline import Outline, file_type_of, is_doc_or_test, outline, runner_of
from toldonce.upkeep.grounding.repository import Commit, FileChange, Repository

MOST_COMMITS = 10_000
FILES_READ_A_COMMIT = 5000
_CACHE_VERSION = 1  # raise it when a commit would give other changes
_COMMITS_A_BATCH = 100
_VALUES_A_FILE = 200
_VALUES_A_SLOT = 8


class CodeChange(NamedTuple):
    """Something that a commit removed, renamed or gave another value. It is cached as a list, in this order."""

    kind: Literal["file", "rename", "name", "member", "script", "value"]
    path: str
    name: str = ""  # of the symbol, script or key; for a rename, the new path
    scope: str = ""
    old: str = ""
    new: str = ""  # empty when the setting is gone


class CommitChange(NamedTuple):
    """A change, with its place in the history."""

    position: int  # of its commit; parents come first
    change: CodeChange


class WrittenAt(NamedTuple):
    """Where an entry was written. The time decides when the commit is unknown here, as after a rebase or an import."""

    ancestors: int | None  # a bit for each position that its commit descends from
    time: int

    def precedes(self, position: int, commit: Commit) -> bool:
        return commit.committed >= self.time if self.ancestors is None else not self.ancestors >> position & 1


class BranchHistory:
    def __init__(self, repository: Repository, tip: str) -> None:
        self._repository = repository
        by_hash = {commit.hash: commit for commit in repository.commits(tip, MOST_COMMITS)}
        order = TopologicalSorter({commit.hash: commit.parents for commit in by_hash.values()}).static_order()
        self.commits = [by_hash[name] for name in order if name in by_hash]
        self._ancestry: dict[str, int] = {}
        for position, commit in enumerate(self.commits):
            bits = 1 << position
            for parent in commit.parents:
                bits |= self._ancestry.get(parent, 0)
            self._ancestry[commit.hash] = bits

    def written_at(self, commit: str | None, time: int) -> WrittenAt:
        return WrittenAt(self._ancestry.get(commit or ""), time)

    def is_after(self, event: CommitChange, since: WrittenAt) -> bool:
        return since.precedes(event.position, self.commits[event.position])

    def events(self, starts: Iterable[WrittenAt], cache: Database, project: str) -> list[CommitChange]:
        """Return the changes after any of the starts, oldest first. Each commit is read once, and then cached."""
        common_ancestors, earliest = -1, 2**62
        for start in starts:
            if start.ancestors is None:
                earliest = min(earliest, start.time)
            else:
                common_ancestors &= start.ancestors
        wanted = {
            commit.hash: position
            for position, commit in enumerate(self.commits)
            if not common_ancestors >> position & 1 or commit.committed >= earliest
        }
        sql = f"SELECT hash, changes FROM commit_changes WHERE project = ? AND edition = ? AND hash {IN_JSON}"
        stored: dict[str, str] = dict(cache.rows(sql, project, _CACHE_VERSION, json.dumps(list(wanted))))
        for batch in self._read([commit for commit in wanted if commit not in stored]):
            stored |= batch
            with cache.transaction():
                rows = [(project, commit, _CACHE_VERSION, changes) for commit, changes in batch.items()]
                cache.run_many("INSERT OR REPLACE INTO commit_changes VALUES (?, ?, ?, ?)", rows)
        return [
            CommitChange(position, CodeChange(*change))
            for commit, position in wanted.items()
            for change in json.loads(stored[commit])
        ]

    def _read(self, commits: list[str]) -> Iterator[dict[str, str]]:
        """Yield batches of commits, each with its changes as JSON."""

        @lru_cache(maxsize=500)  # one commit's new version of a file is the next one's old
        def read(path: str, blob: str) -> Outline | None:
            text = self._repository.text(blob)
            return None if text is None else outline(path, text)

        for start in range(0, len(commits), _COMMITS_A_BATCH):
            batch = self._repository.file_changes(commits[start : start + _COMMITS_A_BATCH])
            yield {commit: json.dumps(_changes_in(files, read)) for commit, files in batch.items()}


def clear_cache(cache: Database) -> None:
    cache.run("DELETE FROM commit_changes")


def _changes_in(files: Sequence[FileChange], read: Callable[[str, str], Outline | None]) -> list[CodeChange]:
    """Return what one commit took away. `read` outlines a file from its path and blob."""
    files = _with_rewritten_moves(files)
    changes = [
        CodeChange("rename" if file.new_path else "file", file.old_path, file.new_path)
        for file in files
        if file.old_path not in ("", file.new_path)
    ]
    edited = [file for file in files if file.old_blob != file.new_blob and file_type_of(file.new_path or file.old_path)]
    if not any(file.old_path for file in edited):
        return changes
    added: set[str] = set()
    for file in sorted(edited, key=lambda file: file_type_of(file.old_path) != "config")[:FILES_READ_A_COMMIT]:
        before = read(file.old_path, file.old_blob) if file.old_path else Outline()
        after = read(file.new_path, file.new_blob) if file.new_path else Outline()
        if before is None or after is None:
            continue
        path = file.new_path or file.old_path
        added |= after.names - before.names
        changes += [
            CodeChange("member" if name in before.members else "name", path, name)
            for name in sorted(before.names - after.names)
        ]
        if runner_of(path):
            changes += [CodeChange("script", path, name) for name in sorted(before.scripts - after.scripts)]
        changes += sorted(_changed_values(path, before, after), key=lambda change: not change.new)[:_VALUES_A_FILE]
    return [change for change in changes if not (change.kind in ("name", "member") and change.name in added)]


def _changed_values(path: str, before: Outline, after: Outline) -> Iterator[CodeChange]:
    is_config, is_minor = file_type_of(path) == "config", is_doc_or_test(path)
    for slot, values in before.settings.items():
        now = after.settings.get(slot, [])
        if values == now or len(values) > _VALUES_A_SLOT:
            continue
        old = ", ".join(value for value in values if value not in now)
        new = ", ".join(value for value in now if value not in values)
        is_setting = not is_minor and (is_config or slot.key.partition(" ")[0].isupper())
        if old and (new or is_setting):
            quoted = f"{slot.scope}\n{slot.key}={old}\n{slot.key}={new}"
            if redact(quoted) == quoted:  # a secret is never cached
                yield CodeChange("value", path, slot.key, slot.scope, old, new)


def _with_rewritten_moves(files: Sequence[FileChange]) -> list[FileChange]:
    """Pair each file that left a folder with its namesake in another, even if git finds it too much changed."""
    unpaired = [file for file in files if not (file.old_path and file.new_path)]
    counts = Counter(_file_name(file) for file in unpaired)
    arrived = {_file_name(file): file for file in unpaired if file.new_path and counts[_file_name(file)] == 2}
    moved = {
        file: FileChange(*file[:2], *arrived[_file_name(file)][2:])
        for file in unpaired
        if file.old_path
        and _file_name(file) in arrived
        and not _file_name(file).startswith(("__init__.", "index.", "mod."))
    }
    taken = {file.new_path for file in moved.values()}
    return [moved.get(file, file) for file in files if file.old_path or file.new_path not in taken]


def _file_name(file: FileChange) -> str:
    return (file.old_path or file.new_path).rpartition("/")[2]
