"""Telling copies of a starter from clones of one project.

One clone that gets another remote looks just like a renamed repository. Two that each get their own, and have
exchanged no work, are two projects.
"""

import os
from typing import NamedTuple

from toldonce.store.checkout import Checkout

_COMMITS_TRIED = 10  # of a clone's first, and as many of its last


class Clone(NamedTuple):
    checkout: Checkout
    first_remote: str | None

    @property
    def has_left(self) -> bool:
        """Whether it now belongs to another repository than at first. A fork or a mirror keeps the name."""
        remote = self.checkout.remote
        return remote is not None and repository_name(remote) != repository_name(self.first_remote)


def repository_name(remote: str | None) -> str | None:
    return remote and os.path.basename(remote).removesuffix(".git").lower()


def separate_copies(clones: list[Clone]) -> list[list[Checkout]]:
    """Return the groups of clones that have become projects of their own, or nothing if all are still one."""
    if len({clone.checkout.remote for clone in clones if clone.has_left}) < 2:
        return []
    groups: list[list[Clone]] = []
    for clone in clones:
        related = [group for group in groups if any(_belong_together(clone, other) for other in group)]
        groups = [group for group in groups if group not in related]
        groups.append([*(other for group in related for other in group), clone])
    departed = [[clone.checkout for clone in group] for group in groups if all(clone.has_left for clone in group)]
    return departed if len(departed) > 1 else []


def have_left_behind(clones: list[Clone], newcomer: Checkout) -> bool:
    """Return whether a project only began where the newcomer comes from, and has since gone its own way."""
    began_there = [
        clone
        for clone in clones
        if clone.has_left and clone.first_remote == newcomer.remote and (newcomer.remote or clone.checkout.is_clone)
    ]
    return bool(began_there) and not any(
        newcomer.remote in (clone.checkout.remote, *clone.checkout.remotes) or _share_work(clone.checkout, newcomer)
        for clone in clones
    )


def _belong_together(one: Clone, other: Clone) -> bool:
    a, b = one.checkout, other.checkout
    if _without_host(a.remote) == _without_host(b.remote):
        return True
    if one.has_left != other.has_left:
        return False  # a copy holds its starter's commits, and may keep it as a remote
    return not one.has_left or a.remote in b.remotes or b.remote in a.remotes or _share_work(a, b)


def _without_host(remote: str | None) -> str | None:
    """Return the path alone, since one host goes by several names in SSH settings."""
    return remote and (remote.partition("/")[2] or remote)


def _share_work(one: Checkout, other: Checkout) -> bool:
    for maker, holder in ((one, other), (other, one)):
        since = int(maker.made or 0)
        made = [commit for commit, time in maker.committed.items() if time >= since and commit not in holder.committed]
        if any(map(holder.has_commit, {*made[:_COMMITS_TRIED], *made[-_COMMITS_TRIED:]})):
            return True
    return False
