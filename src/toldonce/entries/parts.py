"""Finding the part of a project that a person names for a split."""

import os
from typing import NamedTuple

from toldonce.errors import BadInput, NotFound
from toldonce.model.project import Project
from toldonce.store.checkout import checkout_of_git_dir, find_checkout
from toldonce.store.regroup.folders import repository_of
from toldonce.store.regroup.merge import Merge, merges
from toldonce.store.regroup.rows import names_in
from toldonce.store.store import Store
from toldonce.text.display import clip, encodable, slug


class Part(NamedTuple):
    project: Project
    places: set[str]  # its `git:` and `path:` aliases; none if it is the whole project
    root: str | None = None
    merge: Merge | None = None  # by which it came


def part_named(store: Store, name: str | None, here: str | None, project: Project | None) -> Part:
    """Return the part for a merged project's name, or for a folder. With no name, it is `project`'s or `here`."""
    standing = merges(store.db)
    if merge := next((merge for merge in standing if name and name == merge.name), None):
        return _of_merge(store, merge)
    if project and not name:
        here = project.root
    folder = os.path.realpath(os.path.join(here or "", os.path.expanduser(name or "")))
    if not os.path.isdir(folder) or not (name or here):
        known = next((each for each in store.projects.all() if each.name == slug(name or "")), project)
        if known and not known.root:
            return Part(known, set())
        if known:
            places = [alias.partition(":") for alias in store.projects.aliases(known.id)]
            folders = {place.removesuffix(f"{os.sep}.git") for kind, _, place in places if kind in ("git", "path")}
            raise BadInput(f"Name the folder that should leave {known.name}. It has: {', '.join(sorted(folders))}.")
        merged = ", ".join(merge.name for merge in standing) or "none"
        raise NotFound(f"{clip(name or '', 200)!r} is no folder, and no project that was merged ({merged}).")
    return _of_folder(store, folder, standing)


def renamed_by_merge(store: Store, source: Project, target: Project) -> list[tuple[str, str]]:
    """Return the old and the new name of each entry whose name is taken in the target."""
    names = {head.id: head.name for head in store.entries.heads([source.id], statuses=None)}
    return [(names[id_], new) for id_, new in names_in(store.db, target.id, names).items() if new != names[id_]]


def _of_merge(store: Store, merge: Merge) -> Part:
    aliases = store.projects.aliases(merge.project)
    places = {alias for alias in merge.aliases.intersection(aliases) if alias.startswith(("git:", "path:"))}
    # With the clones that were made of it since.
    own_remotes = {row["alias"] for row in merge.moved("aliases") if "project" not in row}
    for alias in aliases:
        checkout = checkout_of_git_dir(alias[4:]) if alias.startswith("git:") else None
        if checkout and f"remote:{checkout.remote}" in own_remotes:
            places.add(alias)
    return Part(store.projects.get(merge.project), places, merge=merge)


def _of_folder(store: Store, folder: str, standing: list[Merge]) -> Part:
    checkout, projects = repository_of(folder), store.projects
    root = checkout.main_root if checkout else folder
    project = projects.find(folder)
    if project is None and not checkout:
        # What was said here may lie with a folder above, which no longer covers this one.
        outer = find_checkout(folder)
        project = next(iter(projects.above(folder)), None) or (projects.find(outer.root) if outer else None)
    if project is None:
        raise BadInput(f"{folder} belongs to no project, so there is nothing to part it from.")
    aliases = {alias for alias in projects.aliases(project.id) if alias.startswith(("git:", "path:"))}
    places = {encodable(f"git:{checkout.common_dir}" if checkout else f"path:{root}")}
    places |= aliases & {encodable(f"path:{root}")}
    if aliases <= places:
        return Part(project, set())
    if merge := next((merge for merge in standing if merge.project == project.id and merge.aliases & places), None):
        return _of_merge(store, merge)
    came_by_merge = [merge for merge in standing if merge.project == project.id]
    if len(came_by_merge) == 1 and aliases - came_by_merge[0].aliases <= places:
        return _of_merge(store, came_by_merge[0])  # asked from the other side
    return Part(project, places, root)
