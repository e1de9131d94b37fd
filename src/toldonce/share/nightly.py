"""Syncing without being asked: at each sleep, soon after a choice, and every so often with a team."""

import time

from toldonce.errors import ToldonceError
from toldonce.runtime import Runtime
from toldonce.store.store import Store

TEAM_EVERY_SECONDS = 15 * 60
_MOST_SECONDS = 120


def sync_all(runtime: Runtime, *, folders: bool = True) -> list[str]:
    """Lines for the morning report; none after a quiet night. Lessons that quote the user never leave this way."""
    store = runtime.store
    if not store.db.value("SELECT 1 FROM feeds WHERE sort != 'file'"):
        return []
    from toldonce.share.feeds import Feeds
    from toldonce.share.folder import sync_folder
    from toldonce.share.team_feed import sync_team

    lines, deadline = [], time.monotonic() + _MOST_SECONDS
    for feed in Feeds(store).where("sort = 'team' OR sort = 'folder' AND ?", folders):
        project = store.projects.get(feed.project)
        if store.is_paused(project) or (feed.sort == "team" and time.monotonic() > deadline):
            continue
        try:
            report = sync_team(runtime, feed, deadline=deadline) if feed.sort == "team" else sync_folder(runtime, feed)
            lines += [] if report.is_quiet else f"{project.name}, {report.render()}".splitlines()
        except (ToldonceError, OSError) as error:
            lines.append(f"{project.name} could not sync with {feed.title}: {error}")
    sync_team_later(store, TEAM_EVERY_SECONDS)
    return lines


def sync_team_later(store: Store, seconds: float) -> None:
    if store.db.value("SELECT 1 FROM feeds WHERE sort = 'team'"):
        store.jobs.add("sync_with_team", {}, delay=seconds)
