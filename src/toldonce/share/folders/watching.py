"""Deciding when to sync a shared folder: at once after a change here, and when others' folders in it have changed."""

import os
import time
from contextlib import suppress
from typing import Literal

from toldonce.calls.caller import Caller, Message
from toldonce.runtime import Runtime
from toldonce.share import choices
from toldonce.share.feeds import Feed, Feeds, Synced
from toldonce.share.folder import RECORDS
from toldonce.share.identity import own_identity
from toldonce.share.nightly import sync_unattended
from toldonce.share.peers import Peers
from toldonce.share.push import Pusher
from toldonce.share.records import SHARED_KINDS
from toldonce.store.checkout import find_checkout
from toldonce.store.store import Store

LOOK_SECONDS = 10
_SETTLE_SECONDS = 45  # a file may still be growing when its name appears, and that leaves its folder's time alone


class FolderWatch:
    """Remembers what was last seen, here and in each folder. The daemon calls `step` every few seconds."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._seen: dict[int, object] = {}
        self._again_at: dict[int, float] = {}
        self._next_look = 0.0
        self._sequence = runtime.store.flags.sequence()
        self._choices: object = None

    def step(self) -> list[str]:
        """Sync the folders that have news or lack ours, and return what that reports."""
        store, now, lines = self._runtime.store, time.monotonic(), []
        is_look_due, changed = now >= self._next_look, self._projects_changed()
        self._next_look = now + LOOK_SECONDS if is_look_due else self._next_look
        for feed in Feeds(store).select("folder") if is_look_due or changed != set() else ():
            seen = _look(store, feed) if is_look_due else self._seen.get(feed.id)
            has_news, is_again = seen != self._seen.get(feed.id), now >= self._again_at.get(feed.id, now + 1)
            if has_news or is_again or ((changed is None or feed.project in changed) and _has_unsent(store, feed)):
                self._seen[feed.id] = seen
                self._again_at.pop(feed.id, None)
                report, told = sync_unattended(self._runtime, feed)
                if not is_again and (report is None or report.damaged):
                    self._again_at[feed.id] = now + _SETTLE_SECONDS
                lines += told
        return lines

    def _projects_changed(self) -> set[str] | None:
        """Return the projects with a changed entry since the last step, or None if the choices have changed."""
        store = self._runtime.store
        last, self._sequence = self._sequence, store.flags.sequence()
        had, self._choices = self._choices, choices.summary(store)
        heads = store.entries.changed_between(last, self._sequence, -1) if last != self._sequence else []
        return {head.project for head in heads if head.kind in SHARED_KINDS} if had == self._choices else None


def sync_folders(caller: Caller, when: Literal["due", "unsent"] = "due") -> Message:
    """Sync the shared folders: those that the daemon's watch finds due, or those for which a change waits."""
    if when == "due":
        return Message("\n".join(caller.runtime.shared(FolderWatch).step()))
    feeds = [feed for feed in Feeds(caller.store).select("folder") if _has_unsent(caller.store, feed)]
    return Message("\n".join(line for feed in feeds for line in sync_unattended(caller.runtime, feed)[1]))


def _has_unsent(store: Store, feed: Feed) -> bool:
    return bool(Pusher(store, feed, Synced(feed.title)).pending())


def _look(store: Store, feed: Feed) -> object:
    """Return a value that changes when a sync may have something to do. It costs one `stat` for each member."""
    times, own_id = {}, own_identity(store).id
    with suppress(OSError), os.scandir(os.path.join(feed.place, RECORDS)) as members:
        times = {member.name: member.stat().st_mtime_ns for member in members if member.name != own_id}
    checkout, project = find_checkout(feed.place), store.projects.get(feed.project)
    trusted = [peer.id for peer in Peers(store).all() if peer.trusted]
    return times, checkout and checkout.branch, trusted, project.shared, store.is_paused(project)
