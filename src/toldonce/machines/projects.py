"""Knowing a project on another machine: by its repository, or by where its folder lies in the user's."""

import os

from toldonce.backup.exclusions import PROJECT
from toldonce.exchange.following.lifted import ask_git
from toldonce.exchange.following.stamps import MOST_FOLLOWED, is_folder, is_in_project
from toldonce.machines.parcels import ProjectSigns
from toldonce.model.entry import GLOBAL
from toldonce.model.graph import derived_id
from toldonce.model.project import Project
from toldonce.store.checkout import find_checkout
from toldonce.store.gate import places
from toldonce.store.regroup.merge import merge, merges
from toldonce.store.store import Store

_IN_HOME = "path:~"


def signs_of(store: Store, project: Project) -> ProjectSigns:
    aliases = [*store.projects.aliases(project.id, "remote:"), *store.projects.aliases(project.id, "root:")]
    folders = (alias.replace(_home(), _IN_HOME + os.sep, 1) for alias in store.projects.aliases(project.id, "path:"))
    return ProjectSigns(name=project.name, aliases=aliases or list(folders), followed=carried_by_git(store, project))


def carried_by_git(store: Store, project: Project) -> dict[str, str]:
    """Return the followed files that every clone has, each with its includer. What others say travels as entries."""
    followed = {path: includer for path, includer in store.followed.includers(project.id).items() if _is_inside(path)}
    if not (followed and project.root and os.path.isdir(project.root)):
        return followed
    if (listed := ask_git(project.root, "ls-files", "-z", "--", *followed)) is None:
        return followed if find_checkout(project.root) else {}
    tracked = set(os.fsdecode(listed).split("\0"))
    return {path: includer for path, includer in followed.items() if path in tracked or is_folder(path)}


def is_paused(store: Store, project: Project) -> bool:
    found = store.projects.find(project.root) if project.root else None  # which knows of a pause above it
    return store.is_paused(project) or store.is_paused(found)


def purged_until(store: Store, signs: ProjectSigns) -> str:
    """Return when the project was last purged here, or nothing."""
    closed = store.gate.closed_places()
    return max((closed.get(place, "") for place in places(_aliases_here(signs))), default="")


def counterpart(store: Store, their_id: str, signs: ProjectSigns) -> Project:
    """Return the project here. One that is not cloned yet is made without a folder, and its clone finds it later."""
    if their_id == GLOBAL:
        return store.projects.get(GLOBAL)
    while store.entries.is_purged(PROJECT + their_id):
        their_id = derived_id("begun anew", their_id)
    aliases, everyone = _aliases_here(signs), {project.id: project for project in store.projects.all()}
    moved = {each.source: each.project for each in merges(store.db)}
    same, alike = everyone.get(their_id) or everyone.get(moved.get(their_id, "")), _alike(store, aliases)
    if same and alike and not same.root and alike.root and alike.id != same.id and not store.projects.aliases(same.id):
        merge(store.db, store.sessions, same, alike)  # it came before its repository had a commit or a remote
        same = None
    project = same or alike or store.projects.create(signs.name, their_id)
    if not (project.root or (alike and alike.id != project.id)):
        for alias in aliases:
            store.projects.add_alias(project.id, alias)
    return project


def follow_their_files(store: Store, project: Project, signs: ProjectSigns, known: list[str]) -> None:
    """Have this machine's checkout read the rules files that the other follows. Each is offered once."""
    here = store.followed.paths(project.id)
    new = {path: includer for path, includer in signs.followed.items() if _is_inside(path) and path not in here}
    keys = dict(zip(new, places(f"{project.id} {path}" for path in new), strict=True))
    if len(here) + len(new) <= MOST_FOLLOWED:
        store.followed.add(project.id, {path: includer for path, includer in new.items() if keys[path] not in known})
    known += set(places(f"{project.id} {path}" for path in signs.followed)).difference(known)


def _alike(store: Store, aliases: list[str]) -> Project | None:
    remotes = {alias for alias in aliases if alias.startswith("remote:")}
    projects = sorted(store.projects.all(), key=lambda project: not project.root)
    known = {project: set(store.projects.aliases(project.id)) for project in projects}
    # Copies of a template share their root commit, so it counts last, and not against different remotes.
    for prefixes in (("remote:", "path:"), ("root:",)):
        for project, own in known.items():
            differ = remotes and any(alias.startswith("remote:") for alias in own) and not remotes & own
            if not differ and any(alias.startswith(prefixes) for alias in own.intersection(aliases)):
                return project
    return None


def _aliases_here(signs: ProjectSigns) -> list[str]:
    return [alias.replace(_IN_HOME + os.sep, _home(), 1) for alias in signs.aliases]


def _home() -> str:
    return f"path:{os.path.join(os.path.realpath(os.path.expanduser('~')), '')}"


def _is_inside(path: str) -> bool:
    return is_in_project(path) and ".." not in path.split("/")
