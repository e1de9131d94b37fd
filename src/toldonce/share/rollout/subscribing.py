"""Subscribing with no command: each project whose repository the team has, now or when it is first worked in."""

from collections.abc import Iterable
from contextlib import suppress

from toldonce.errors import ToldonceError
from toldonce.share import choices
from toldonce.share.feeds import Feed, Feeds
from toldonce.share.membership import remember, remembered
from toldonce.share.team_feed import same_repository
from toldonce.share.team_protocol import Overview
from toldonce.store.checkout import find_checkout
from toldonce.store.store import Store

_RECENT_SESSIONS = 200


def subscribe_matching(store: Store, overview: Overview, folders: Iterable[str] = ()) -> list[Feed]:
    """Subscribe the projects that never had a team feed, those of `folders` too, and return the new feeds."""
    if not (remembered(store, "follows") and overview.projects):
        return []
    feeds, made = Feeds(store), []
    taken = {feed.place for feed in feeds.select("team")}
    if taken >= {listing.name for listing in overview.projects}:
        return []
    for folder in {*folders, *(session.folder for session in store.sessions.select(limit=_RECENT_SESSIONS))}:
        with suppress(ToldonceError, OSError):
            if folder and find_checkout(folder) and not store.is_paused(store.projects.find(folder)):
                store.projects.ensure(folder)
    for project in store.projects.all():
        if store.is_paused(project) or feeds.select("team", project=project.id):
            continue
        if (place := same_repository(store, project.id, overview)) and not feeds.at("team", place):
            with store.transaction():
                made.append(feeds.update(feeds.add(project.id, "team", place).id, listening=True))
                # What was chosen for a folder, or for another team, must not leave by a subscription that nobody typed.
                if choices.chosen_kinds(store, project.id) or choices.chosen(store, project.id):
                    remember(store, "silent", [*(remembered(store, "silent") or []), made[-1].id])
    return made
