"""Noticing that a checkout's `.toldonce/` has changed. Every hook does, so it only looks at times."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from toldonce.errors import Unavailable
from toldonce.exchange.following.stamps import stamp_of
from toldonce.lazy import LazyPackage
from toldonce.model import times
from toldonce.model.entry import Entry
from toldonce.model.project import Project, visible_from
from toldonce.repository.place import FOLDER, MOST_RULE_FILES, is_rule_name, listed, name_of
from toldonce.runtime import Runtime
from toldonce.share.consent.received import received_by_name, received_stamp
from toldonce.store.changes.followed import branch_at
from toldonce.store.checkout import Checkout, find_checkout
from toldonce.store.sqlite.connections import waiting_at_most
from toldonce.store.sqlite.database import FAILURES
from toldonce.store.store import Store
from toldonce.system.per_call import real_path
from toldonce.text.display import encodable, possible_path

if TYPE_CHECKING:
    import toldonce.repository.reading
    from toldonce.calls.hook_context import HookContext  # every command comes here, and needs none
else:
    toldonce = LazyPackage("toldonce")

_LOCK_SECONDS = 1  # the hooks of a session's start come together, and one of them is storing the same files
_SECONDS_IN_A_HOOK = 2  # the files that are not read by then wait for the next

_Listing = Sequence[os.DirEntry[str]] | None


def follow_repository(hook: "HookContext", event: object) -> None:
    """Follow the folder of each checkout that the call asks about. One that has no project yet gets one."""
    if hook.repository is None and (folder := hook.call.session.folder):
        hook.repository = follower = _Follower(hook)
        hook.project = follower.project_at(real_path(possible_path(folder)), hook.project)
        hook.session.project = hook.project.id if hook.project else hook.session.project


class _Follower:
    def __init__(self, hook: "HookContext") -> None:
        self._hook = hook
        self._listings: dict[str, _Listing] = {}

    def project_at(self, folder: str, known: Project | None) -> Project | None:
        root = _root_of(folder, find_checkout(folder), known)
        return _adopted(self._hook.store, root, known, self._listing(root))

    def follow(self, project: Project) -> None:
        if project.root and _follow(self._hook.runtime, project, self._listing(project.root), _SECONDS_IN_A_HOOK):
            self._hook.session.active = times.now()  # by which a delivery tells what wording it gave

    def displaced(self, project: Project, file: str) -> list[str]:
        entry = received_by_name(self._hook.store, project.id).get(name_of(file)) if is_rule_name(file) else None
        return [entry] if entry else []

    def weakens(self, entry: Entry, text: str) -> bool:
        return toldonce.repository.reading.weakens(entry, text)

    def _listing(self, root: str) -> _Listing:
        if root not in self._listings:
            self._listings[root] = listed(root, str(self._hook.runtime.home.root))
        return self._listings[root]


def follow_folder(runtime: Runtime, project: Project | None, folder: str | None) -> Project | None:
    """Bring in what has changed, for an operation. Return the folder's project, which may be new."""
    folder = folder and real_path(folder)
    if root := _root_of(folder, find_checkout(folder), project) if folder else project and project.root:
        listing = listed(root, str(runtime.home.root))
        if project := _adopted(runtime.store, root, project, listing):
            _follow(runtime, project, listing, float("inf"))
    return project


def _root_of(folder: str, checkout: Checkout | None, project: Project | None) -> str:
    return checkout.root if checkout else (project and project.root) or folder


def _adopted(store: Store, root: str, project: Project | None, listing: _Listing) -> Project | None:
    has_rules = any(is_rule_name(item.name) for item in listing or ())
    if has_rules and not (project and project.root == root) and not store.is_paused(project):
        with suppress(Unavailable, *FAILURES), waiting_at_most(_LOCK_SECONDS):
            return store.projects.ensure(root, run_git=False)
    return project


def _follow(runtime: Runtime, project: Project, listing: _Listing, seconds: float) -> bool:
    """Return whether the files had to be read."""
    store, root = runtime.store, project.root or ""
    if not (listing or store.repository.followed.has_readings(project.id)):
        return False
    branch = branch_at(root)
    files = [item for item in listing or () if is_rule_name(item.name)][: MOST_RULE_FILES + 1]
    stamps = {f"{FOLDER}/{encodable(item.name)}": _stamp(item) for item in files}
    stamps |= _circumstances(store, project, list(stamps))
    is_known = stamps == store.repository.followed.stamps(project.id, root, branch)
    if not (is_known or store.is_paused(project)) and os.path.isdir(root):
        with suppress(Unavailable, *FAILURES), waiting_at_most(_LOCK_SECONDS):
            toldonce.repository.reading.read_again(runtime, project, branch, stamps, seconds)
    return not is_known


def _stamp(item: os.DirEntry[str]) -> str:
    return "link" if item.is_symlink() else stamp_of(item.path)


def _circumstances(store: Store, project: Project, files: list[str]) -> dict[str, str]:
    """Return stamps for all but the files that decides which entries hold."""
    stamps = store.repository.namesakes(visible_from(project), map(name_of, files))
    stamps["trust"] = str(store.repository.trust_changes(project.id))
    published = store.repository.published(project.id)
    heads = store.entries.heads_of(each.entry for each in published) if published else {}
    stamps |= {each.entry: f"{heads[each.entry].version_id} {each.version}" for each in published}
    if shared := received_stamp(store, project.id):
        stamps["shared"] = str(shared)
    may_be_removed = shared or any(each.file not in files for each in published)
    if may_be_removed and (checkout := find_checkout(project.root or "")):
        stamps["HEAD"] = checkout.commit or ""
    return stamps
