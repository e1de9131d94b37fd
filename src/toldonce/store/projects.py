"""Finding the project that a folder belongs to, through its aliases."""

import json
import os
from dataclasses import replace
from typing import Any

from toldonce.errors import BadInput, Conflict, NotFound, Unavailable
from toldonce.model.entry import GLOBAL, WRITTEN_KINDS
from toldonce.model.project import Project
from toldonce.store.checkout import Checkout, checkout_of_git_dir
from toldonce.store.flags import Flags
from toldonce.store.regroup import moves
from toldonce.store.regroup.clones import Clone, have_left_behind, repository_name, separate_copies
from toldonce.store.regroup.folders import folders_above, has_manifest, is_collection, repository_of
from toldonce.store.regroup.openings import Openings
from toldonce.store.regroup.rows import add_project
from toldonce.store.sessions import Sessions
from toldonce.store.sqlite.connections import waiting_at_most
from toldonce.store.sqlite.database import FAILURES, IN_JSON, Database, placeholders
from toldonce.system.per_call import real_path
from toldonce.text.display import clip, encodable, slug

_SECONDS_TO_PART = 1  # how long a lookup waits for the lock, when it has copies of a starter to part


class Projects:
    def __init__(self, db: Database, sessions: Sessions | None = None) -> None:
        self._db = db
        self._sessions = sessions
        self.openings = Openings(db)

    def all(self) -> list[Project]:
        """Return every project but the global one."""
        return self._where("id != ? ORDER BY name", GLOBAL)

    def get(self, name_or_id: str) -> Project:
        if found := self._where("? IN (id, name)", slug(name_or_id)):
            return found[0]
        known = ", ".join(project.name for project in self.all()) or "none yet"
        raise NotFound(f"No project is named {clip(name_or_id, 100)!r}. Known projects: {known}.")

    def any_paused(self, ids: list[str]) -> bool:
        return bool(self._db.value(f"SELECT 1 FROM projects WHERE paused AND id IN ({placeholders(ids)})", *ids))

    def aliases(self, project_id: str, prefix: str = "") -> list[str]:
        sql = "SELECT alias FROM aliases WHERE project = ? AND alias LIKE ? ORDER BY alias"
        return self._db.column(sql, project_id, f"{prefix}%")

    def find(self, path: str) -> Project | None:
        """Return the project of a file or folder, if it has one yet.

        It runs no git, and writes only once: when it finds that copies of a starter have become separate projects.
        """
        path = real_path(path)
        if checkout := repository_of(path):
            own = self._parted(self._of_checkout(checkout), checkout)
            own = own and replace(own, root=checkout.root)
            outer = self.find(checkout.superproject.root) if checkout.superproject else None
        else:
            own, outer = self._of_plain_folder(path)
            # A pause reaches all below its folder, whoever's project that is.
            if paused := next((project for project in self.above(path) if project.paused), None):
                return replace(own, parent=paused.id) if own and own.id != paused.id else paused
        if own is None or outer is None or outer.id == own.id:
            return own or outer
        return replace(own, parent=outer.id, grandparents=tuple(filter(None, (outer.parent, *outer.grandparents))))

    def above(self, path: str) -> list[Project]:
        """Return the projects of the plain folders above a plain one, nearest first, whether or not they cover it."""
        path = real_path(path)
        found = () if repository_of(path) else ((self._of_folder(up), up) for up in folders_above(path))
        return [replace(project, root=folder) for project, folder in found if project]

    def ensure(self, folder: str, *, run_git: bool = True) -> Project:
        """Return the folder's project, made if there is none, and store its aliases.

        Only git can tell the root commit. Without it, that alias is added by a later call.
        """
        checkout = repository_of(folder)
        known = self._own(folder, checkout)
        if checkout and (parted := self._parted(known, checkout)) is not known:
            if parted and known and parted.id == known.id and parted.paused and not known.paused:
                raise Unavailable(f"{known.name} has become two projects, and the store is busy. Try again.")
            known = parted
        aliases = self._aliases_of(folder, checkout, known, run_git)
        root = encodable(checkout.root if checkout else (known and known.root) or real_path(folder))
        plain = None if checkout else (known and known.root) or real_path(folder)
        if plain and known and known.id in moves.past_of(self._db, plain).strangers and known.paused:
            plain = None  # it is only under the pause of the folder that was here
        is_noted = not plain or moves.is_noted(self._db, plain)
        if known and not is_noted:
            aliases |= {f"{kind}:{root}" for kind in (("path", "under") if self._is_part(known) else ("path",))}
        if not (known and known.root == root and is_noted and aliases <= set(self.aliases(known.id))):
            with self._db.transaction():
                name = os.path.basename(checkout.main_root if checkout else root)
                project = self._own(folder, checkout) or self.create(name)
                self._db.run("UPDATE projects SET root = ? WHERE id = ?", root, project.id)
                if checkout and encodable(f"git:{checkout.common_dir}") not in self.aliases(project.id, "git:"):
                    self._note_clone(project.id, checkout)
                for alias in aliases:
                    self.add_alias(project.id, alias)
                if plain:
                    moves.note(self._db, project.id, plain)
        found = self.find(folder)
        assert found is not None
        return found

    def without_folder(self) -> list[Project]:
        """Return the projects of plain folders that hold entries, and whose folder is gone or is another by now."""
        in_git = "SELECT project FROM aliases WHERE alias BETWEEN 'git:' AND 'git;'"
        has_entries = "EXISTS (SELECT 1 FROM entries WHERE project = projects.id AND status = 'active')"
        return [
            project
            for project in self._where(f"root NOT NULL AND id NOT IN ({in_git}) AND {has_entries} ORDER BY name")
            if not any(
                os.path.isdir(path) and project.id not in moves.past_of(self._db, path).strangers
                for path in (alias.removeprefix("path:") for alias in self.aliases(project.id, "path:"))
            )
        ]

    def create(self, name: str, project_id: str | None = None) -> Project:
        """Add a project with no folder yet. A taken name gets a number."""
        return self._where("id = ?", add_project(self._db, name, project_id))[0]

    def note_written_in(self, folder: str, entry_ids: list[str]) -> None:
        """Keep the folder from which entries were written, for a later split."""
        checkout = repository_of(folder)
        place = encodable(checkout.main_root if checkout else real_path(folder))
        with self._db.transaction():
            sql = f"INSERT OR IGNORE INTO entry_places SELECT id, ? FROM entries WHERE id {IN_JSON}"
            self._db.run(sql, place, json.dumps(entry_ids))

    def take_notices(self, project: Project | None) -> list[str]:
        """Return, once, the line that tells the person that this project was parted from another copy of a starter."""
        flag = f"parted:{project and project.id}"
        if not (project and (parted := Flags(self._db).get(flag))):
            return []
        self._db.run("DELETE FROM flags WHERE name = ?", flag)
        line = f"Copies of one starter got their own remotes, so {project.name} is now a project of its own."
        for aside in self._where("id = ?", parted["unsorted"]):
            line += f" What may be of either waits in {aside.name}: `toldonce list --project {aside.name}` shows it,"
            line += f" and `toldonce projects split --entry {aside.name}/NAME` moves an entry here."
        return [f"{line} If they are one project after all: `toldonce projects merge`."]

    def add_alias(self, project_id: str, alias: str) -> None:
        if alias.startswith(("git:", "path:")):
            self._db.run("DELETE FROM aliases WHERE alias = ?", alias)
        self._db.run("INSERT OR IGNORE INTO aliases VALUES (?, ?)", alias, project_id)

    def rename(self, project_id: str, name: str) -> None:
        if project_id == GLOBAL or not slug(name):
            raise BadInput("The global project keeps its name, and another's needs a letter or digit.")
        if self._where("name = ? AND id != ?", slug(name), project_id):
            raise Conflict(f"A project is already named {slug(name)}. To join the two, use `toldonce projects merge`.")
        self._db.run("UPDATE projects SET name = ? WHERE id = ?", slug(name), project_id)

    def set_paused(self, project_id: str, paused: bool) -> None:
        self._db.run("UPDATE projects SET paused = ? WHERE id = ?", paused, project_id)

    def set_shared(self, project_id: str, shared: bool) -> None:
        self._db.run("UPDATE projects SET shared = ? WHERE id = ?", shared, project_id)

    def _where(self, condition: str, *parameters: Any) -> list[Project]:
        rows = self._db.rows(f"SELECT id, name, root, paused, shared FROM projects WHERE {condition}", *parameters)
        return [Project(id=i, name=name, root=root, paused=bool(p), shared=bool(s)) for i, name, root, p, s in rows]

    def _by_alias(self, alias: str) -> Project | None:
        return next(iter(self._where("id IN (SELECT project FROM aliases WHERE alias = ?)", encodable(alias))), None)

    def _own(self, folder: str, checkout: Checkout | None) -> Project | None:
        return self._of_checkout(checkout) if checkout else self._of_plain_folder(real_path(folder))[0]

    def _of_plain_folder(self, path: str) -> tuple[Project | None, Project | None]:
        """Return the folder's project, and the one above it whose entries apply too."""
        exact = self._of_folder(path)
        found = [*([replace(exact, root=path)] if exact else []), *self.above(path)]
        own = found[0] if exact else next(filter(self._covers_subfolders, found), None)
        if own is None or not self._is_part(own):
            return own, None
        return own, next(filter(self._covers_subfolders, found[found.index(own) + 1 :]), None)

    def _of_folder(self, folder: str) -> Project | None:
        """Return the project of that very folder, wherever it was before. Its path alone counts only for a pause."""
        named, past = self._by_alias(f"path:{folder}"), moves.past_of(self._db, folder)
        has_moved_in = past.project and encodable(folder) not in past.paths
        if named and not has_moved_in and named.id not in past.strangers:
            return named
        return self.get(past.project) if past.project else named if named and named.paused else None

    def _is_part(self, project: Project) -> bool:
        """Return whether its plain folder lay below another project's when it got its own."""
        if not (project.root and (parts := self.aliases(project.id, "under:"))):
            return False
        paths = (project.root, *moves.past_of(self._db, project.root).paths)
        return any(encodable(f"under:{path}") in parts for path in paths)

    def _covers_subfolders(self, project: Project) -> bool:
        """Return whether a plain folder is one piece of work. That someone once talked in it does not show that."""
        if not project.root or is_collection(project.root):
            return False
        written = f"""SELECT 1 FROM entries WHERE project = ? AND kind IN ({placeholders(WRITTEN_KINDS)})
                      AND (author != 'toldonce' OR status = 'active') LIMIT 1"""
        return bool(self._db.value(written, project.id, *WRITTEN_KINDS)) or has_manifest(project.root)

    def _of_checkout(self, checkout: Checkout) -> Project | None:
        here = self._by_alias(f"git:{checkout.common_dir}")
        if here and not self._was_swapped(here, checkout):
            return here
        if moved := self._before_its_move(checkout):
            return self.get(moved[0])
        with_alias = "id IN (SELECT project FROM aliases WHERE alias = ?)"
        candidates = self._where(with_alias, encodable(f"remote:{checkout.remote}")) if checkout.remote else []
        if not candidates:
            roots = self._db.rows("SELECT alias, project FROM aliases WHERE alias BETWEEN 'root:' AND 'root;'")
            related = {project for alias, project in roots if checkout.has_commit(alias.removeprefix("root:"))}
            candidates = [self.get(project) for project in related if self._remotes_agree(project, checkout)]
        candidates = [each for each in candidates if not have_left_behind(self._clones(each.id), checkout)]
        if len(candidates) > 1:
            # They were split. This is a clone of one of them, or one that has moved, or else a new copy.
            source = checkout.local_source and self._by_alias(f"git:{checkout.local_source.common_dir}")
            candidates = [each for each in candidates if (each == source if source else not self._clones(each.id))]
        return candidates[0] if len(candidates) == 1 else self._of_folder(checkout.root)

    def _remotes_agree(self, project: str, checkout: Checkout) -> bool:
        """Return whether a checkout that shares the project's root commit is more than a copy of the same template."""
        known = {alias.removeprefix("remote:") for alias in self.aliases(project, "remote:")}
        if not (checkout.remote and known):
            return True
        # A remote that was renamed since the last write, or the upstream of a fork.
        current = {clone.checkout.remote for clone in self._clones(project)}
        name = repository_name(checkout.remote)
        return checkout.remote in current or name in map(repository_name, known & checkout.remotes)

    def _clones(self, project: str) -> list[Clone]:
        """Return the project's repositories that are still on the disk."""
        sql = "SELECT git_dir, first_remote FROM checkouts WHERE project = ?"
        noted: dict[str, str | None] = dict(self._db.rows(sql, project))
        clones = []
        for git_dir in (alias.removeprefix("git:") for alias in self.aliases(project, "git:")):
            if checkout := checkout_of_git_dir(git_dir):
                first = noted[git_dir] if git_dir in noted else _first_remote_by_its_log(checkout)
                clones.append(Clone(checkout, first))
        return clones

    def _note_clone(self, project: str, checkout: Checkout) -> None:
        _, first = self._before_its_move(checkout) or (project, _first_remote_by_its_log(checkout))
        row = (encodable(checkout.common_dir), project, first and encodable(first), checkout.made)
        self._db.run("INSERT OR REPLACE INTO checkouts VALUES (?, ?, ?, ?)", *row)

    def _before_its_move(self, checkout: Checkout) -> tuple[str, str | None] | None:
        """Return the project and first remote of the clone that this one was, in a folder that is gone."""
        sql = "SELECT git_dir, project, first_remote FROM checkouts WHERE made = ?"
        for git_dir, project, first_remote in self._db.rows(sql, checkout.made):
            roots = (alias.removeprefix("root:") for alias in self.aliases(project, "root:"))
            if not os.path.exists(git_dir) and any(map(checkout.has_commit, roots)):
                return project, first_remote
        return None

    def _copies_to_part(self, project: Project, here: Checkout) -> list[list[Checkout]]:
        """Return the clones that leave the project, as a group for each new one. What a person merged stays one."""
        if len(self.aliases(project.id, "git:")) < 2:
            return []
        clones = self._clones(project.id)
        if moved := self._before_its_move(here):
            clones = [*(each for each in clones if each.checkout.git_dir != here.common_dir), Clone(here, moved[1])]
        groups = separate_copies(clones)
        if not groups or self._db.value("SELECT 1 FROM merges WHERE project = ?", project.id):
            return []
        if sum(map(len, groups)) < len(clones):
            return groups  # the starter itself keeps the project
        groups.sort(key=lambda group: min((_has_other_name(each, project), each.made or 0) for each in group))
        return groups[1:]

    def _parted(self, project: Project | None, checkout: Checkout) -> Project | None:
        """Return the checkout's project, after parting it if its clones have gone their own ways."""
        if (
            not (project and self._sessions and self._copies_to_part(project, checkout))
            or self._db.connection.in_transaction
        ):
            return project
        from toldonce.store.regroup.copies import part_copies  # it is needed once, and every hook comes here

        try:
            with waiting_at_most(_SECONDS_TO_PART):
                part_copies(self._db, self._sessions, project, lambda: self._copies_to_part(project, checkout))
        except (*FAILURES, Unavailable):
            return replace(project, paused=True)  # silent for this one call, rather than told another's words
        return self._of_checkout(checkout)

    def _was_swapped(self, project: Project, checkout: Checkout) -> bool:
        """Return whether another repository now sits where the project's was."""
        if not checkout.remote or f"remote:{checkout.remote}" in (remotes := self.aliases(project.id, "remote:")):
            return False
        roots = [alias.removeprefix("root:") for alias in self.aliases(project.id, "root:")]
        return bool(remotes and roots) and not any(map(checkout.has_commit, roots))

    def _aliases_of(self, folder: str, checkout: Checkout | None, known: Project | None, run_git: bool) -> set[str]:
        if checkout is None:
            # Should the folder above turn out to be one piece of work, this is a part of it.
            kinds = () if known else ("path", "under") if self.above(folder) else ("path",)
            return {encodable(f"{kind}:{real_path(folder)}") for kind in kinds}
        aliases = {f"git:{checkout.common_dir}"}
        if checkout.remote:
            aliases.add(f"remote:{checkout.remote}")
        if run_git and checkout.commit and not (known and self.aliases(known.id, "root:")):
            aliases.update(f"root:{commit}" for commit in checkout.root_commits())
        return set(map(encodable, aliases))


def _first_remote_by_its_log(checkout: Checkout) -> str | None:
    return checkout.cloned_from if checkout.is_clone else checkout.remote


def _has_other_name(checkout: Checkout, project: Project) -> bool:
    return slug(os.path.basename(checkout.root)) != project.name
