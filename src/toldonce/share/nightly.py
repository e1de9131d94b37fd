"""Syncing without being asked: at each sleep, and with a team whenever `team/watching.py` finds it due."""

import time

from toldonce.errors import ToldonceError
from toldonce.runtime import Runtime
from toldonce.share.feeds import Feed, Feeds, Synced

_MOST_SECONDS = 120


def sync_all(runtime: Runtime, *, folders: bool = True) -> list[str]:
    """Sync every project that is not paused, and return lines for the morning report, if anything happened.

    Lessons that quote the user never leave this way.
    """
    store, lines = runtime.store, []
    deadline = time.monotonic() + _MOST_SECONDS
    for feed in Feeds(store).select("team", "folder") if folders else Feeds(store).select("team"):
        project = store.projects.get(feed.project)
        if store.is_paused(project) or (feed.sort == "team" and time.monotonic() > deadline):
            continue
        try:
            report = _sync(runtime, feed, deadline)
        except (ToldonceError, OSError) as error:
            lines.append(f"{project.name} could not sync with {feed.title}: {error}")
        else:
            lines += [] if report.is_quiet else f"{project.name}, {report.render()}".splitlines()
    return lines


def _sync(runtime: Runtime, feed: Feed, deadline: float) -> Synced:
    # Most memories have no feed, and their sleep then loads neither cryptography nor httpx2.
    from toldonce.share import folder, team_feed

    if feed.sort == "team":
        return team_feed.sync_team(runtime, feed, deadline=deadline)
    return folder.sync_folder(runtime, feed)
