"""The times at which nothing that was said may enter the memory: during a pause, and before a project's purge.

A purged project leaves only hashes of where it was, so that a transcript that is read later cannot bring it back.
"""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from toldonce.model.entry import GLOBAL
from toldonce.model.project import Project, visible_from
from toldonce.store.projects import Projects
from toldonce.store.regroup.folders import folders_above, is_collection, repository_of
from toldonce.store.sqlite.database import IN_JSON, Database
from toldonce.system.per_call import real_path
from toldonce.text.display import encodable

# Times sort as text, and these two sort before and after them all.
_EVER, _FOR_EVER = "", "now"


@dataclass(frozen=True)
class Spans:
    """Stretches of time, each with its start and its end."""

    spans: tuple[tuple[str, str], ...] = ()

    def __contains__(self, time: str) -> bool:
        return self.overlaps(time, time)

    def __bool__(self) -> bool:
        return bool(self.spans)

    def overlaps(self, start: str, end: str) -> bool:
        return any(began <= end and start <= ended for began, ended in self.spans)


class Pause(NamedTuple):
    project: str
    began: str
    ended: str | None


class Gate:
    def __init__(self, db: Database, projects: Projects) -> None:
        self._db = db
        self._projects = projects

    def closed(self, project: Project | None, folder: str | None = None) -> Spans:
        """Return when the gate was closed to a project and to a folder, which need not exist or have a project."""
        here = self._projects.find(folder) if folder else None
        projects = [found for found in (project, here) if found]
        # A plain folder below a paused one may since have become a project of its own.
        above = self._projects.above(where) if (where := folder or (project and project.root)) else []
        ids = [GLOBAL, *(seen for found in projects for seen in visible_from(found)), *(found.id for found in above)]
        # A pause's times are cut to milliseconds, so its end is rounded up.
        sql = f"SELECT began, ifnull(substr(ended, 1, 23) || '999Z', ?) FROM pauses WHERE project {IN_JSON}"
        spans = self._db.rows(sql, _FOR_EVER, json.dumps(ids))
        if self._db.value("SELECT 1 FROM purged_places LIMIT 1"):
            aliases = {alias for found in projects for alias in self.aliases_of(found)}
            aliases.update(_aliases_around(folder, here) if folder else ())
            sql = f"SELECT ?, until FROM purged_places WHERE place {IN_JSON}"
            spans += self._db.rows(sql, _EVER, json.dumps(places(aliases)))
        return Spans(tuple(spans))

    def aliases_of(self, project: Project) -> set[str]:
        """Return the aliases by which a project's place is known again, also once its folders are gone."""
        # Other projects that began from the same template share a root commit.
        aliases = {alias for alias in self._projects.aliases(project.id) if not alias.startswith("root:")}
        git_folders = [alias.removeprefix("git:") for alias in aliases if alias.startswith("git:")]
        roots = [project.root, *(os.path.dirname(git) for git in git_folders if os.path.basename(git) == ".git")]
        return aliases | {f"path:{root}" for root in roots if root}

    def pauses(self) -> list[Pause]:
        return list(map(Pause._make, self._db.rows("SELECT project, began, ended FROM pauses ORDER BY began")))

    def add_pauses(self, added: Iterable[Pause]) -> None:
        """Add pauses from another copy of the store, or end those that it has ended. Call it in a transaction."""
        pauses = {(pause.project, pause.began): pause for pause in self.pauses()}
        for pause in added:
            known = pauses.get((pause.project, pause.began))
            pauses[pause.project, pause.began] = pause._replace(ended=pause.ended or (known and known.ended))
        paused = {pause.project for pause in pauses.values() if not pause.ended}
        for project in {pause.project for pause in pauses.values()}:
            self._projects.set_paused(project, project in paused)
        self._db.run("DELETE FROM pauses")  # with the rows that the change of state has just made
        self._db.run_many("INSERT INTO pauses VALUES (?, ?, ?)", pauses.values())

    def tombstones(self) -> set[str]:
        return set(self._db.column("SELECT id FROM tombstones"))

    def close_places(self, closed: Iterable[tuple[str, str]]) -> None:
        """Keep out what was said at each place up to its time."""
        sql = "INSERT INTO purged_places VALUES (?, ?) ON CONFLICT DO UPDATE SET until = max(until, excluded.until)"
        self._db.run_many(sql, closed)

    def closed_places(self) -> dict[str, str]:
        return dict(self._db.rows("SELECT place, until FROM purged_places"))


def places(aliases: Iterable[str]) -> list[str]:
    """Return the aliases as they are kept after a purge, which leaves no name behind."""
    from hashlib import sha256  # a hook does without it until something has been purged

    return [sha256(encodable(alias).encode()).hexdigest()[:32] for alias in aliases]


def _aliases_around(folder: str, project: Project | None) -> list[str]:
    """Return the aliases that the project of this folder has, or had if it is gone."""
    path, checkout = real_path(folder), repository_of(folder)
    root = checkout.root if checkout else project and project.root
    aliases = [f"git:{checkout.common_dir}", f"remote:{checkout.remote}"] if checkout else []
    for above in (path, *(above for above in folders_above(path) if not is_collection(above))):
        aliases.append(f"path:{above}")
        if above == root and not (checkout and checkout.superproject):
            break
    return aliases
