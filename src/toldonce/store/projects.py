"""Finding the project that a folder belongs to, through its aliases."""

import os
from dataclasses import replace
from typing import Any

from toldonce.errors import BadInput, Conflict, NotFound
from toldonce.model.entry import GLOBAL
from toldonce.model.project import Project
from toldonce.store.checkout import Checkout, find_checkout, upwards
from toldonce.store.sqlite.database import Database
from toldonce.store.sqlite.files import new_id
from toldonce.text.display import clip, encodable, slug


class Projects:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[Project]:
        """Return every project but the global one."""
        return self._where("id != ? ORDER BY name", GLOBAL)

    def get(self, name_or_id: str) -> Project:
        if found := self._where("? IN (id, name)", slug(name_or_id)):
            return found[0]
        known = ", ".join(project.name for project in self.all()) or "none yet"
        raise NotFound(f"No project is named {clip(name_or_id, 100)!r}. Known projects: {known}.")

    def aliases(self, project_id: str, prefix: str = "") -> list[str]:
        sql = "SELECT alias FROM aliases WHERE project = ? AND alias LIKE ? ORDER BY alias"
        return self._db.column(sql, project_id, f"{prefix}%")

    def find(self, path: str) -> Project | None:
        """Return the project of a file or folder, if it has one yet. It writes nothing and runs no git."""
        checkout = find_checkout(path)
        if checkout is None:
            return self._of_plain_folder(os.path.realpath(path))
        project = self._of_checkout(checkout)
        parent = self.find(os.path.dirname(checkout.root)) if checkout.is_submodule else None
        if project is None:
            return parent
        return replace(project, root=checkout.root, parent=parent.id if parent else None)

    def ensure(self, folder: str, *, run_git: bool = True) -> Project:
        """Return the folder's project, made if there is none, and store its aliases.

        Only git can tell the root commit. Without it, that alias is added by a later call.
        """
        checkout = find_checkout(folder)
        known = self._own(folder, checkout)
        aliases = self._aliases_of(folder, checkout, known, run_git)
        root = encodable(checkout.root if checkout else (known and known.root) or os.path.realpath(folder))
        if not (known and known.root == root and aliases <= set(self.aliases(known.id))):
            with self._db.transaction():
                name = os.path.basename(checkout.main_root if checkout else root)
                project = self._own(folder, checkout) or self.create(name)
                self._db.run("UPDATE projects SET root = ? WHERE id = ?", root, project.id)
                for alias in aliases:
                    self.add_alias(project.id, alias)
        found = self.find(folder)
        assert found is not None
        return found

    def create(self, name: str, project_id: str | None = None) -> Project:
        """Add a project with no folder yet. A taken name gets a number."""
        taken = set(self._db.column("SELECT name FROM projects"))
        stem = slug(name)[:60] or "project"
        free = next(name for name in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 3))) if name not in taken)
        project = Project(id=project_id or new_id(), name=free, root=None)
        self._db.run("INSERT INTO projects (id, name) VALUES (?, ?)", project.id, project.name)
        return project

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

    def pauses(self, project_id: str) -> list[tuple[str, str]]:
        """Return the start and end of each pause that covered the project. An open one ends after every time."""
        return self._db.rows(
            "SELECT began, ifnull(ended, 'now') FROM pauses WHERE project IN (?, ?)", project_id, GLOBAL
        )

    def set_shared(self, project_id: str, shared: bool) -> None:
        self._db.run("UPDATE projects SET shared = ? WHERE id = ?", shared, project_id)

    def _where(self, condition: str, *parameters: Any) -> list[Project]:
        rows = self._db.rows(f"SELECT id, name, root, paused, shared FROM projects WHERE {condition}", *parameters)
        return [Project(id=i, name=name, root=root, paused=bool(p), shared=bool(s)) for i, name, root, p, s in rows]

    def _by_alias(self, alias: str) -> Project | None:
        return next(iter(self._where("id IN (SELECT project FROM aliases WHERE alias = ?)", encodable(alias))), None)

    def _own(self, folder: str, checkout: Checkout | None) -> Project | None:
        return self._of_checkout(checkout) if checkout else self._of_plain_folder(os.path.realpath(folder))

    def _of_plain_folder(self, path: str) -> Project | None:
        # Working once in the home or the temporary folder must not make it the project of all below.
        too_wide = {os.path.expanduser("~"), "/tmp", "/private/tmp", os.environ.get("TMPDIR", "").rstrip("/")}
        for folder in upwards(path):
            if folder != path and (folder in too_wide or folder == os.path.dirname(folder)):
                return None
            if project := self._by_alias(f"path:{folder}"):
                return replace(project, root=folder)
        return None

    def _of_checkout(self, checkout: Checkout) -> Project | None:
        here = self._by_alias(f"git:{checkout.common_dir}")
        if here and not self._was_swapped(here, checkout):
            return here
        if checkout.remote and (same_remote := self._by_alias(f"remote:{checkout.remote}")):
            return same_remote
        for alias, project in self._db.rows(
            "SELECT alias, project FROM aliases WHERE alias BETWEEN 'root:' AND 'root;'"
        ):
            remotes_differ = checkout.remote and self.aliases(project, "remote:")
            if not remotes_differ and checkout.has_commit(alias.removeprefix("root:")):
                return self.get(project)
        return self._by_alias(f"path:{checkout.root}")

    def _was_swapped(self, project: Project, checkout: Checkout) -> bool:
        """Return whether another repository now sits where the project's was."""
        if not checkout.remote or f"remote:{checkout.remote}" in (remotes := self.aliases(project.id, "remote:")):
            return False
        roots = [alias.removeprefix("root:") for alias in self.aliases(project.id, "root:")]
        return bool(remotes and roots) and not any(map(checkout.has_commit, roots))

    def _aliases_of(self, folder: str, checkout: Checkout | None, known: Project | None, run_git: bool) -> set[str]:
        if checkout is None:
            return set() if known else {encodable(f"path:{os.path.realpath(folder)}")}
        aliases = {f"git:{checkout.common_dir}"}
        if checkout.remote:
            aliases.add(f"remote:{checkout.remote}")
        if run_git and checkout.commit and not (known and self.aliases(known.id, "root:")):
            aliases.update(f"root:{commit}" for commit in checkout.root_commits())
        return set(map(encodable, aliases))
