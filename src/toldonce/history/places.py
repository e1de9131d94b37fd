"""Whose words they are when a session changes folder. Hooks and the reading of transcripts both ask here.

A conversation is at the place where the person last spoke. A place is a folder that stands for its project, which need
not exist yet. Subfolders, submodules, worktrees and scratch folders are no places of their own.
"""

import os
from collections.abc import Sequence

from toldonce.model.project import visible_from
from toldonce.store.projects import Projects
from toldonce.store.regroup.folders import folders_above, is_collection, repository_of
from toldonce.system.per_call import real_path


def place_of(projects: Projects, folder: str | None, places: Sequence[str], *, is_prompt: bool) -> str:
    """Return the place of what happens in a folder. `places` are the conversation's so far, the present one last.

    A prompt moves the conversation there. An agent's action does not, and founds no project.
    """
    present = places[-1]
    if not folder or folder == present or not (os.path.isabs(folder) and os.path.isabs(present)):
        return present
    for place in reversed(places):
        if _is_part_of(projects, folder, place):
            return place
    project = projects.find(folder)
    if checkout := repository_of(folder):
        return checkout.root if project or is_prompt else present
    root = project and project.root
    return root if root and _is_one_piece_of_work(root) and not _is_under(present, root) else present


def moved_to(places: Sequence[str], place: str) -> list[str]:
    return [*(other for other in places if other != place), place]


def _is_part_of(projects: Projects, folder: str, place: str) -> bool:
    if folder == place:
        return True
    own, other = projects.find(folder), projects.find(place)
    if own and other and other.id in visible_from(own):
        return True
    inner, outer = repository_of(folder), repository_of(place)
    if not inner:
        return not own and _is_under(folder, place) and _is_one_piece_of_work(place)
    while inner and outer:
        is_clone = not (own or other) and inner.remote and inner.remote == outer.remote
        if is_clone or inner.common_dir == outer.common_dir:
            return True
        inner = inner.superproject
    return False


def _is_under(folder: str, top: str) -> bool:
    return os.path.join(real_path(folder), "").startswith(os.path.join(real_path(top), ""))


def _is_one_piece_of_work(folder: str) -> bool:
    """The home, the temporary folder and the like have a project as soon as someone talks there."""
    real = real_path(folder)
    return real in folders_above(os.path.join(real, "file")) and not is_collection(real)
