"""Deciding when to sync with the team: at once after a change here, and when the server's pulse has changed."""

import time

from toldonce.errors import ToldonceError, Unavailable
from toldonce.model import times
from toldonce.runtime import Runtime
from toldonce.share import choices
from toldonce.share.feeds import Feed, Feeds, one_sync_at_a_time
from toldonce.share.membership import membership
from toldonce.share.nightly import sync_all
from toldonce.share.rollout.subscribing import subscribe_matching
from toldonce.share.team import calls
from toldonce.share.team.check_in import check_in
from toldonce.share.team_client import OldServer, TeamClient
from toldonce.share.team_feed import count_pending
from toldonce.store.store import Store

POLL_SECONDS = 15
LONGEST_WAIT_SECONDS = 300  # between tries, while they fail
_PULSE_SECONDS = 3
_NEWEST_SESSIONS = 5


class TeamWatch:
    """Remembers what was last seen, here and on the server. The daemon calls `step` every few seconds."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._synced_at_stamp: str | None = None
        self._state_here: object = None
        self._sessions: set[str] = set()
        self._folders: set[str] = set()
        self._next_poll = 0.0
        self._failures = 0

    def step(self) -> list[str]:
        """Poll if it is time, sync if either side has news, and return what the sync reports."""
        store = self._runtime.store
        sessions, state = store.sessions.select(limit=_NEWEST_SESSIONS), _state_here(store)
        keys, folders = {session.key for session in sessions}, {session.folder for session in sessions}
        is_due = time.monotonic() >= self._next_poll or not keys <= self._sessions
        if state != self._state_here or not folders <= self._folders:
            self._synced_at_stamp, is_due = None, True
        self._sessions, self._folders, self._state_here = keys, self._folders | folders, state
        if not is_due:
            return []
        self._failures += 1  # until it has worked
        try:
            lines, stamp = [], _stamp(store)
            if stamp != self._synced_at_stamp:
                started, lines = times.now(), sync_everything(self._runtime)
                if not all(_has_caught_up(store, feed, started) for feed in Feeds(store).select("team")):
                    return lines
            self._synced_at_stamp, self._failures = stamp, 0
            return lines
        except ToldonceError as error:
            return [str(error)]
        finally:
            wait = min(POLL_SECONDS * 2 ** min(self._failures, 10), LONGEST_WAIT_SECONDS)
            self._next_poll = time.monotonic() + wait


def sync_everything(runtime: Runtime, folders: tuple[str, ...] = ()) -> list[str]:
    """Subscribe what newly matches, sync every project, and return what happened."""
    with one_sync_at_a_time(runtime), TeamClient.of(runtime.store) as client:
        subscribe_matching(runtime.store, check_in(runtime.store, client), folders)
    return sync_all(runtime, folders=False)


def send_unsent(runtime: Runtime) -> list[str]:
    """Sync if a change waits to be sent. A server that is slow to answer is left for the daemon."""
    store = runtime.store
    if not any(count_pending(store, feed) for feed in Feeds(store).select("team")):
        return []
    try:
        _stamp(store)
    except Unavailable as error:
        raise Unavailable(f"{error} The change is sent when it is back.") from None
    return sync_all(runtime, folders=False)


def _stamp(store: Store) -> str:
    with TeamClient.of(store, seconds=_PULSE_SECONDS) as client:
        try:
            return calls.pulse(client).stamp
        except OldServer:
            return calls.overview(client).model_dump_json()


def _state_here(store: Store) -> object:
    """Return a value that changes whenever this memory may have something new to send or to report."""
    projects = [store.projects.get(feed.project) for feed in Feeds(store).select("team")]
    sharing = [(project.id, project.shared, store.is_paused(project)) for project in projects]
    return membership(store), sharing, choices.summary(store), store.flags.sequence()


def _has_caught_up(store: Store, feed: Feed, started: str) -> bool:
    if store.is_paused(store.projects.get(feed.project)):
        return True
    return (feed.synced or "") >= started and not (feed.listening and feed.cursor < feed.highest)
