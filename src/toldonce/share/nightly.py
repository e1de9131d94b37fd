"""Syncing without being asked: at each sleep, and whenever a `watching` module finds it due."""

import math
import time

from toldonce.errors import ToldonceError
from toldonce.runtime import Runtime
from toldonce.share.consent.branches import is_carried_by_git, is_off_the_default_branch
from toldonce.share.feeds import Feed, Feeds, Synced

_MOST_SECONDS = 120


def sync_all(runtime: Runtime, *, folders: bool = True) -> list[str]:
    """Sync every project that is not paused, and return lines for the morning report, if anything happened."""
    store, lines = runtime.store, []
    deadline = time.monotonic() + _MOST_SECONDS
    for feed in Feeds(store).select("team", "folder") if folders else Feeds(store).select("team"):
        if feed.sort != "team" or time.monotonic() <= deadline:
            lines += sync_unattended(runtime, feed, deadline)[1]
    return lines


def sync_unattended(runtime: Runtime, feed: Feed, deadline: float = math.inf) -> tuple[Synced | None, list[str]]:
    """Return the report, or None if the sync failed, and lines if anything happened.

    Lessons that quote the user never leave this way.
    """
    project = runtime.store.projects.get(feed.project)
    if runtime.store.is_paused(project) or (feed.sort == "folder" and is_off_the_default_branch(feed.place)):
        return Synced(feed.title), []
    try:
        report = _sync(runtime, feed, deadline)
    except (ToldonceError, OSError) as error:
        return None, [f"{project.name} could not sync with {feed.title}: {error}"]
    return report, [] if report.is_quiet else f"{project.name}, {report.render()}".splitlines()


def _sync(runtime: Runtime, feed: Feed, deadline: float) -> Synced:
    # Most memories have no feed, and their sleep then loads neither cryptography nor httpx2.
    from toldonce.share import folder, team_feed

    if feed.sort == "team":
        return team_feed.sync_team(runtime, feed, deadline=deadline)
    return folder.sync_folder(runtime, feed, restores=not is_carried_by_git(feed.place))
